//! The routines of linear algebra inside parallel loops: lifted out into one batch, or else as loops of ordinary IR.

use std::f64::consts::TAU;

use crate::ir::{Algebra, Binary, Factors, Graph, Id, Library, Loop, Number, Op, Reducer, Scalar, Unary};

/// The factors that a node solves with.
pub fn factors_of(graph: &Graph, id: Id) -> Option<Id> {
    matches!(graph[id].op, Op::Library(Library::Algebra(Algebra::Substitute { .. }))).then(|| graph[id].operands[1])
}

/// An element of a routine's result, read from one batch that has all the `axes` that it depends on. Where the factors
/// are the same along an axis, the axis only adds vectors to solve for.
pub fn read_lifted(graph: &mut Graph, id: Id, routine: Algebra, axes: &[Id], indices: &[Id]) -> Id {
    let Some(factors) = factors_of(graph, id) else {
        let data = stacked(graph, graph[id].operands[0], axes, 0, &[]);
        let lifted = graph.algebra(routine, data, None);
        return graph.index(lifted, &[axes, indices].concat());
    };
    let (early, late): (Vec<Id>, Vec<Id>) = axes.iter().partition(|&&axis| graph[factors].depends_on(axis));
    let batch_rank = Factors::of(graph, factors, routine.is_complex()).batch.len();
    let data = stacked(graph, graph[id].operands[0], &early, batch_rank, &late);
    let factors = match graph[factors].op {
        Op::Library(Library::Algebra(factor)) if !early.is_empty() => {
            let matrices = stacked(graph, graph[factors].operands[0], &early, 0, &[]);
            graph.algebra(factor, matrices, None)
        }
        _ => stacked(graph, factors, &early, 0, &[]),
    };
    let lifted = graph.algebra(routine, data, Some(factors));
    graph.index(lifted, &[&early, &indices[..batch_rank], &late, &indices[batch_rank..]].concat())
}

/// The array with `early` axes before its own, and `late` ones after the first `between` of its own.
fn stacked(graph: &mut Graph, array: Id, early: &[Id], between: usize, late: &[Id]) -> Id {
    if early.is_empty() && late.is_empty() {
        return array;
    }
    let (node, shape) = (graph[array].clone(), graph.shape(array));
    // With its own indices, an array that is stacked twice is one node.
    let keeps_indices = node.op == Op::Build && late.is_empty() && early.iter().all(|&axis| node.depends_on(axis));
    let own = if keeps_indices { node.binders().to_vec() } else { graph.new_indices(&shape) };
    let element = if node.op == Op::Build {
        graph.substitute(node.body(), node.binders(), &own)
    } else {
        graph.index(array, &own)
    };
    graph.build(&[early, &own[..between], late, &own[between..]].concat(), element)
}

/// A node with the value of a routine, for one lane to compute, unless it is one for large matrices only.
pub fn expand(graph: &mut Graph, id: Id, routine: Algebra) -> Option<Id> {
    graph.span = graph[id].span;
    let (data, shape) = (graph[id].operands[0], graph.shape_in_numbers(id, routine.is_complex()));
    let (at, size) = (graph.new_indices(&shape), shape[shape.len() - 1]);
    let (outer, inner) = at.split_at(at.len() - if matches!(routine, Algebra::Factor { .. }) { 2 } else { 1 });
    let item = Number::read(graph, data, &at).build(graph, inner);
    let result = match routine {
        Algebra::Factor { complex } => factor(graph, item, complex),
        Algebra::Substitute { complex, adjoint } => {
            let factors = Factors::of(graph, graph[id].operands[1], complex);
            substitute(graph, &factors, &outer[..factors.batch.len()], item, adjoint)
        }
        Algebra::Fourier { inverse } => fourier(graph, item, size, inverse),
        Algebra::Decompose { .. } => return None,
    };
    Some(if outer.is_empty() { result } else { Number::read(graph, result, inner).build(graph, &at) })
}

/// Replaces the array `count` times. `next` is given the array and the turn.
fn in_steps(graph: &mut Graph, first: Id, count: Id, next: impl FnOnce(&mut Graph, Id, Id) -> Id) -> Id {
    let shape = graph.shape(first);
    let (state, counter) = (graph.new_state(graph[first].ty, &shape), graph.new_index(count));
    let (next, condition) = (vec![next(graph, state, counter)], graph.bool(true));
    graph.repeat(&Loop { counter, states: vec![state], initial: vec![first], condition, next })[0]
}

/// Where `row` is taken from when rows `a` and `b` are swapped.
fn swapped(graph: &mut Graph, row: Id, a: Id, b: Id) -> Id {
    let (is_a, is_b) = (graph.equal(row, a), graph.equal(row, b));
    let unless_a = graph.select(is_b, a, row);
    graph.select(is_a, b, unless_a)
}

fn factor(graph: &mut Graph, matrix: Id, complex: bool) -> Id {
    let (shape, size) = (graph.shape_in_numbers(matrix, complex), Factors::of(graph, matrix, complex).size);
    in_steps(graph, matrix, size, |graph, matrix, step| {
        let entry = |graph: &mut Graph, row: Id, column: Id| Number::read(graph, matrix, &[column, row]);
        let candidate = graph.new_index(size);
        let (is_done, its_size) = (graph.less(candidate, step), entry(graph, candidate, step).size(graph));
        let least = graph.number(graph[matrix].ty, -1.0);
        let its_size = graph.select(is_done, least, its_size);
        let best = graph.reduce(Reducer::ArgMax, candidate, its_size);
        let best = graph.binary(Binary::Max, best, step);
        let pivot = entry(graph, best, step).as_divisor(graph);

        let (column, row) = (graph.new_index(shape[0]), graph.new_index(size));
        let source = swapped(graph, row, step, best);
        let (moved, multiplier) = (entry(graph, source, column), entry(graph, source, step).over(graph, pivot));
        let product = entry(graph, best, column).times(graph, multiplier);
        let (reduced, is_right, is_own) =
            (moved.minus(graph, product), graph.less(step, column), graph.equal(step, column));
        let below = Number::select(graph, is_right, reduced, moved);
        let (below, is_below) = (Number::select(graph, is_own, multiplier, below), graph.less(step, row));
        let factor = Number::select(graph, is_below, below, moved);

        let (old_swap, new_swap, is_step) =
            (entry(graph, row, column), moved.like(graph, best), graph.equal(row, step));
        let (swap, is_swap) = (Number::select(graph, is_step, new_swap, old_swap), graph.equal(column, size));
        Number::select(graph, is_swap, swap, factor).build(graph, &[column, row])
    })
}

fn substitute(graph: &mut Graph, factors: &Factors, item: &[Id], vector: Id, adjoint: bool) -> Id {
    let (size, last) = (factors.size, graph.with(Binary::Sub, factors.size, 1));
    let permute = |graph: &mut Graph, vector: Id| {
        in_steps(graph, vector, size, |graph, vector, turn| {
            let (step, row) = (if adjoint { graph.sub(last, turn) } else { turn }, graph.new_index(size));
            let swap = factors.swap(graph, item, step);
            let swap = graph.cast(swap, Scalar::I64);
            let swap = graph.binary(Binary::Confine, swap, size);
            let source = swapped(graph, row, step, swap);
            Number::read(graph, vector, &[source]).build(graph, &[row])
        })
    };
    let eliminate = |graph: &mut Graph, vector: Id, forward: bool| {
        in_steps(graph, vector, size, |graph, vector, turn| {
            let (step, row) = (if forward { turn } else { graph.sub(last, turn) }, graph.new_index(size));
            let mut value = Number::read(graph, vector, &[step]);
            if forward == adjoint {
                let pivot = factors.oriented_entry(graph, item, step, step, adjoint);
                value = value.over(graph, pivot);
            }
            let product = factors.oriented_entry(graph, item, row, step, adjoint).times(graph, value);
            let old = Number::read(graph, vector, &[row]);
            let is_later = if forward { graph.less(step, row) } else { graph.less(row, step) };
            let (reduced, is_step) = (old.minus(graph, product), graph.equal(row, step));
            let other = Number::select(graph, is_later, reduced, old);
            Number::select(graph, is_step, value, other).build(graph, &[row])
        })
    };
    let vector = if adjoint { vector } else { permute(graph, vector) };
    let vector = eliminate(graph, vector, true);
    let vector = eliminate(graph, vector, false);
    if adjoint { permute(graph, vector) } else { vector }
}

/// Stockham's transform, with a stage for each factor of the length. After each, element `k × apart + r` is frequency
/// `k` of the samples that lie `apart` from each other, starting at `r`.
fn fourier(graph: &mut Graph, mut signal: Id, length: Id, inverse: bool) -> Id {
    let radices = match graph.known_int(length) {
        Some(length) => radices(length).into_iter().map(|radix| graph.int(radix)).collect(),
        None => vec![length],
    };
    let (ty, mut done) = (graph[signal].ty, graph.int(1));
    for (stage, &radix) in radices.iter().enumerate() {
        let (frequencies, apart) = (graph.mul(done, radix), graph.product(&radices[stage + 1..]));
        let (position, term) = (graph.new_index(length), graph.new_index(radix));
        let place = graph.unflatten(position, &[frequencies, apart]);
        let earlier = graph.binary(Binary::Mod, place[0], done);
        let source = graph.flat_position(&[earlier, term, place[1]], &[done, radix, apart]);
        let turns = graph.mul(place[0], term);
        let turns = graph.binary(Binary::Mod, turns, frequencies);
        let [turns, whole] = [turns, frequencies].map(|count| graph.cast(count, Scalar::F64));
        let circle = graph.number(Scalar::F64, if inverse { TAU } else { -TAU });
        let unit = graph.div(circle, whole);
        let angle = graph.mul(turns, unit);
        let root = Number { re: graph.unary(Unary::Cos, angle), im: Some(graph.unary(Unary::Sin, angle)) };
        let (root, sample) = (root.map(|part| graph.cast(part, ty)), Number::read(graph, signal, &[source]));
        signal = sample.sum_of_products(graph, Binary::Mul, root, &[term]).build(graph, &[position]);
        done = frequencies;
    }
    signal
}

/// Factors of a length. Each stage is an array, so small ones go together.
fn radices(mut length: i64) -> Vec<i64> {
    let mut radices = Vec::new();
    while length > 1 {
        let larger = (9..).take_while(|radix| radix * radix <= length);
        let radix = (2..=8).rev().chain(larger).find(|radix| length % radix == 0).unwrap_or(length);
        radices.push(radix);
        length /= radix;
    }
    radices
}
