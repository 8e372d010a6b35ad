//! Reductions and updates as several steps with the same result, for `reshape` to choose from.

use crate::ir::{Binary, Graph, Id, Loop, Monoid, Op, Reducer, Scalar, Scatter};

/// Reduces chunks into an array that has the `axes`, with this many of them after that of the chunks, and then reduces that.
pub fn split(graph: &mut Graph, id: Id, mut axes: Vec<Id>, chunk: i64, axes_after: usize) -> Option<Id> {
    let (Op::Reduce(reducer), &[index, term]) = (graph[id].op, &graph[id].operands[..]) else { return None };
    let length = graph.extent(index);
    // Rows of unequal length all get as many chunks as the longest may need.
    let longest = match graph[length].interval.high {
        _ if !graph[length].depends_on_any(&axes) => length,
        high if high as f64 <= 4.0 * graph.estimate(length) => graph.int(high as i64),
        _ => return None,
    };
    let chunk = graph.int(chunk);
    let parts = graph.divide_up(longest, chunk);
    let part = graph.new_index(parts);
    let (start, count) = graph.chunk(length, part, chunk);
    let within = graph.new_index(count);
    let position = graph.add(start, within);
    let term_within = graph.substitute(term, &[index], &[position]);
    let mut partial = graph.reduce(reducer, within, term_within);
    if !matches!(reducer, Reducer::Fold(_)) {
        let winner = graph.substitute(position, &[within], &[partial]);
        let last = graph.with(Binary::Sub, length, 1);
        partial = graph.binary(Binary::Min, winner, last);
    }
    axes.insert(axes.len().saturating_sub(axes_after), part);
    let partials = graph.build(&axes, partial);
    let partial = graph.index(partials, &axes);
    if let Reducer::Fold(_) = reducer {
        return Some(graph.reduce(reducer, part, partial));
    }
    let partial = graph.binary(Binary::Confine, partial, length);
    let best_of_part = graph.substitute(term, &[index], &[partial]);
    let best_part = graph.reduce(reducer, part, best_of_part);
    Some(graph.substitute(partial, &[part], &[best_part]))
}

/// A sum as a loop that adds so many terms in each turn, to the totals for all settings of `axes`.
pub fn in_turns(graph: &mut Graph, id: Id, axes: &[Id], terms: i64) -> Id {
    let (index, ty, shape) = (graph[id].operands[0], graph[id].ty, graph.extents(axes));
    let (length, terms) = (graph.extent(index), graph.int(terms));
    let turns = graph.divide_up(length, terms);
    let (counter, place) = (graph.new_index(turns), graph.new_indices(&shape));
    let (start, count) = graph.chunk(length, counter, terms);
    let within = graph.new_index(count);
    let position = graph.add(start, within);
    let term = graph.substitute(graph[id].body(), &[axes, &[index]].concat(), &[&place[..], &[position]].concat());
    // The turns are added one after another, which `f32` would not bear.
    let wide = if ty == Scalar::F32 { Scalar::F64 } else { ty };
    let (totals, part) = (graph.new_state(wide, &shape), graph.fold(Monoid::Add, &[within], term));
    let (before, part) = (graph.index(totals, &place), graph.cast(part, wide));
    let after = graph.add(before, part);
    let (initial, next) = (vec![graph.zeros(wide, &shape)], vec![graph.build(&place, after)]);
    let condition = graph.bool(true);
    let totals = graph.repeat(&Loop { counter, states: vec![totals], initial, condition, next })[0];
    let total = graph.index(totals, axes);
    graph.cast(total, ty)
}

/// Moves the loop over the last of `axes` inside a sum, so that what its terms have in common is computed once.
pub fn interchange(graph: &mut Graph, id: Id, axes: &[Id], parts: i64) -> Option<Id> {
    let ((&axis, rows), index, ty) = (axes.split_last()?, graph[id].operands[0], graph[id].ty);
    let (length, parts, when) = (graph.extent(index), graph.int(parts), graph.bool(true));
    let (part, chunk) = (graph.new_index(parts), graph.divide_up(length, parts));
    let (start, count) = graph.chunk(length, part, chunk);
    let (within, column) = (graph.new_index(count), graph.new_index(graph.extent(axis)));
    let position = graph.add(start, within);
    let term = graph.substitute(graph[id].body(), &[index, axis], &[position, column]);
    // The terms are added one after another, which `f32` would not bear.
    let wide = if ty == Scalar::F32 { Scalar::F64 } else { ty };
    let (value, base) = (graph.cast(term, wide), graph.zeros(wide, &[graph.extent(axis)]));
    let sums = graph.scatter(Scatter {
        combine: Some(Monoid::Add),
        binders: vec![within, column],
        base,
        when,
        value,
        indices: vec![column],
    });
    let (at, sum) = ([&[part], rows, &[axis]].concat(), graph.index(sums, &[axis]));
    let partials = graph.build(&at, sum);
    let partial = graph.index(partials, &at);
    let total = graph.fold(Monoid::Add, &[part], partial);
    Some(graph.cast(total, ty))
}

/// What the length of a part of an update's outermost loop is a multiple of. Lanes run along the last loop, in whole packets.
pub fn part_grain(graph: &Graph, id: Id) -> i64 {
    if graph[id].binders().len() == 1 { 16 } else { 1 }
}

/// Gives each part of the outermost loop an array of its own to add into, and then adds those up.
pub fn privatize(graph: &mut Graph, id: Id, copies: i64) -> Option<Id> {
    let old = graph[id].as_scatter()?;
    let (monoid, shape, length): (Monoid, _, _) = (old.combine?, graph.shape(id), graph.extent(old.binders[0]));
    let grain = part_grain(graph, id);
    let copies = graph.int(copies * grain);
    let chunk = graph.divide_up(length, copies);
    let chunk = graph.with(Binary::Max, chunk, 1);
    let chunk = graph.with(Binary::Mul, chunk, grain);
    let parts = graph.divide_up(length, chunk);
    // A full-length inner loop keeps the two independent, so that both can be spread.
    let (part, within) = (graph.new_index(parts), graph.new_index(chunk));
    let start = graph.mul(part, chunk);
    let (position, last) = (graph.add(start, within), graph.with(Binary::Sub, length, 1));
    let (exists, position) = (graph.less(position, length), graph.binary(Binary::Min, position, last));
    let operands = graph.substitute_all(&graph[id].operands.clone()[1..], &old.binders[..1], &[position]);
    let inner = Scatter::from_operands(old.combine, old.binders.len() - 1, &operands);

    let (place, identity) = (graph.new_indices(&shape), graph.constant(monoid.identity(graph[id].ty)));
    let all_axes = [&[part], &place[..]].concat();
    let (base, when) = (graph.build(&all_axes, identity), graph.and(exists, inner.when));
    let (binders, indices) = ([&[part, within], &inner.binders[..]].concat(), [&[part], &inner.indices[..]].concat());
    let partials = graph.scatter(Scatter { binders, base, when, indices, ..inner });
    let (partial, before) = (graph.index(partials, &all_axes), graph.index(old.base, &place));
    let total = graph.fold(monoid, &[part], partial);
    let element = graph.binary(monoid.binary(), before, total);
    Some(graph.build(&place, element))
}

/// A node for every setting of `axes`, as one array that has those before its own.
pub fn for_all(graph: &mut Graph, id: Id, axes: &[Id]) -> Id {
    let place = graph.new_indices(&graph.shape(id));
    let element = graph.index(id, &place);
    graph.build(&[axes, &place].concat(), element)
}

/// The same array, read from one that has the `axes` before its own.
pub fn stored_update(graph: &mut Graph, id: Id, axes: &[Id]) -> Id {
    let all = for_all(graph, id, axes);
    graph.build_with(&graph.shape(id), |graph, at| graph.index(all, &[axes, at].concat()))
}
