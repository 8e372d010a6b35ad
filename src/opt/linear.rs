//! Writes out the factors and solves of tiny matrices as scalars, which then stay in registers, and turns each
//! determinant into a product of pivots.

use crate::ir::{Algebra, Binary, Factors, Graph, Id, Library, Loop, Number, Op, Rule, Scalar};

/// The most rows that a matrix may have to be written out. The entries then fill half of a GPU lane's registers.
const MOST_REAL_ROWS: i64 = 8;
const MOST_COMPLEX_ROWS: i64 = 5;

pub struct WriteOut;

impl Rule for WriteOut {
    fn after(&mut self, graph: &mut Graph, original: Id, id: Id) -> Id {
        let operands = graph[id].operands.clone();
        let is_factors = |id: Id| matches!(graph[id].op, Op::Library(Library::Factors { .. }));
        let written = match graph[id].op {
            Op::Library(Library::Factors { complex }) => Some(match Tiny::of(graph, id, complex) {
                Some(tiny) => tiny.factor(graph),
                None => as_routine(graph, id, complex),
            }),
            Op::Library(Library::Algebra(Algebra::Substitute { complex, adjoint })) => {
                Tiny::of(graph, operands[1], complex).map(|tiny| tiny.substitute(graph, operands[0], adjoint))
            }
            Op::Library(Library::Determinant { complex }) => Some(determinant(graph, operands[0], complex)),
            Op::Index if graph[original].op == Op::Index && is_factors(graph[original].operands[0]) => {
                Some(look_inside(graph, id))
            }
            _ => None,
        };
        written.unwrap_or(id)
    }
}

fn as_routine(graph: &mut Graph, id: Id, complex: bool) -> Id {
    let (factors, shape) = (Factors::of(graph, id, complex), graph.shape(id));
    let at = graph.new_indices(&shape);
    // What the column for the swaps starts with does not matter.
    let (mut source, last) = (at.clone(), graph.with(Binary::Sub, factors.size, 1));
    let column = graph.binary(Binary::Min, at[factors.batch.len()], last);
    source[factors.batch.len()] = graph.with(Binary::Max, column, 0);
    let element = graph.index(factors.matrix(graph), &source);
    let data = graph.build(&at, element);
    graph.algebra(Algebra::Factor { complex }, data, None)
}

/// A read of factors that were written out, as the scalar itself.
fn look_inside(graph: &mut Graph, read: Id) -> Id {
    let operands = graph[read].operands.clone();
    if graph[read].op != Op::Index || graph[operands[0]].op != Op::Build {
        return read;
    }
    let array = graph[operands[0]].clone();
    graph.substitute(array.body(), array.binders(), &operands[1..])
}

/// One item of a batch of tiny matrices.
struct Tiny {
    factors: Factors,
    item: Vec<Id>,
    /// A constant for each row.
    rows: Vec<Id>,
}

impl Tiny {
    fn of(graph: &mut Graph, id: Id, complex: bool) -> Option<Self> {
        let factors = Factors::of(graph, id, complex);
        let most = if complex { MOST_COMPLEX_ROWS } else { MOST_REAL_ROWS };
        let count = graph.known_int(factors.size).filter(|count| (1..=most).contains(count))?;
        Some(Tiny {
            item: graph.new_indices(&factors.batch),
            rows: (0..count).map(|row| graph.int(row)).collect(),
            factors,
        })
    }

    fn factor(&self, graph: &mut Graph) -> Id {
        let (n, matrix) = (self.rows.len(), Factors { id: self.factors.matrix(graph), ..self.factors.clone() });
        let read = |&column: &Id| self.rows.iter().map(|&row| matrix.entry(graph, &self.item, row, column)).collect();
        let (mut columns, mut swaps): (Vec<Vec<Number>>, _) = (self.rows.iter().map(read).collect(), Vec::new());
        for step in 0..n {
            let mut swap = columns[0][0].like(graph, self.rows[step]);
            let mut greatest = columns[step][step].size(graph);
            for (entry, &row) in columns[step].iter().zip(&self.rows).skip(step + 1) {
                let (size, row) = (entry.size(graph), swap.like(graph, row));
                let is_better = graph.less(greatest, size);
                (swap, greatest) =
                    (Number::select(graph, is_better, row, swap), graph.select(is_better, size, greatest));
            }
            swaps.push(swap);
            columns.iter_mut().for_each(|column| exchange(graph, column, step, swap.re));
            let pivot = columns[step][step].as_divisor(graph);
            for row in step + 1..n {
                let multiplier = columns[step][row].over(graph, pivot);
                columns[step][row] = multiplier;
                for column in &mut columns[step + 1..] {
                    let product = multiplier.times(graph, column[step]);
                    column[row] = column[row].minus(graph, product);
                }
            }
        }
        columns.push(swaps);
        let at = [n + 1, n].map(|count| {
            let count = graph.int(count as i64);
            graph.new_index(count)
        });
        let entries: Vec<Number> = columns.iter().map(|column| Number::pick(graph, at[1], column)).collect();
        Number::pick(graph, at[0], &entries).build(graph, &[&self.item[..], &at].concat())
    }

    fn entry(&self, graph: &mut Graph, row: usize, column: usize, adjoint: bool) -> Number {
        let (row, column) = if adjoint { (column, row) } else { (row, column) };
        let column = graph.int(column as i64);
        let entry = self.factors.entry(graph, &self.item, self.rows[row], column).map(|part| look_inside(graph, part));
        if adjoint { entry.conjugate(graph) } else { entry }
    }

    fn substitute(&self, graph: &mut Graph, vectors: Id, adjoint: bool) -> Id {
        let (n, shape) = (self.rows.len(), graph.shape_in_numbers(vectors, self.factors.complex));
        let outer = [self.item.clone(), graph.new_indices(&shape[self.item.len()..shape.len() - 1])].concat();
        let read = |&row: &Id| Number::read(graph, vectors, &[&outer[..], &[row]].concat());
        let mut x: Vec<Number> = self.rows.iter().map(read).collect();
        let swaps: Vec<Id> = (0..n).map(|step| self.entry(graph, step, n, false).re).collect();
        if !adjoint {
            (0..n).for_each(|step| exchange(graph, &mut x, step, swaps[step]));
        }
        let forward = (0..n).map(|step| (step, step + 1..n, adjoint));
        for (step, others, divides) in forward.chain((0..n).rev().map(|step| (step, 0..step, !adjoint))) {
            if divides {
                let pivot = self.entry(graph, step, step, adjoint);
                x[step] = x[step].over(graph, pivot);
            }
            for row in others {
                let product = self.entry(graph, row, step, adjoint).times(graph, x[step]);
                x[row] = x[row].minus(graph, product);
            }
        }
        if adjoint {
            (0..n).rev().for_each(|step| exchange(graph, &mut x, step, swaps[step]));
        }
        let row = graph.new_index(self.factors.size);
        Number::pick(graph, row, &x).build(graph, &[&outer[..], &[row]].concat())
    }
}

/// Swaps the entry at `step` with the one that the float `swap` names, which is no earlier.
fn exchange(graph: &mut Graph, entries: &mut [Number], step: usize, swap: Id) {
    let old = entries[step];
    for row in step + 1..entries.len() {
        let name = graph.number(graph[swap].ty, row as f64);
        let is_named = graph.equal(swap, name);
        entries[step] = Number::select(graph, is_named, entries[row], entries[step]);
        entries[row] = Number::select(graph, is_named, old, entries[row]);
    }
}

fn determinant(graph: &mut Graph, id: Id, complex: bool) -> Id {
    let (ty, factors, tiny) = (graph[id].ty, Factors::of(graph, id, complex), Tiny::of(graph, id, complex));
    let item = graph.new_indices(&factors.batch);
    let signed_pivot = |graph: &mut Graph, step: Id| {
        let pivot = factors.entry(graph, &item, step, step).map(|part| look_inside(graph, part));
        let (swap, own) = (factors.swap(graph, &item, step), graph.cast(step, ty));
        let swap = look_inside(graph, swap);
        let (stays, negated) = (graph.equal(swap, own), pivot.negated(graph));
        Number::select(graph, stays, pivot, negated)
    };
    let (product, is_singular) = match tiny {
        Some(tiny) => {
            let first = signed_pivot(graph, tiny.rows[0]);
            tiny.rows[1..].iter().fold((first, first.is_zero(graph)), |(product, is_singular), &step| {
                let pivot = signed_pivot(graph, step);
                let is_zero = pivot.is_zero(graph);
                (product.times(graph, pivot), graph.or(is_singular, is_zero))
            })
        }
        None => {
            let step = graph.new_index(factors.size);
            let pivot = signed_pivot(graph, step).map(|part| graph.cast(part, Scalar::F64));
            (long_product(graph, step, pivot).map(|part| graph.cast(part, ty)), factors.is_singular(graph, &item))
        }
    };
    let zero = product.constant_like(graph, 0);
    Number::select(graph, is_singular, zero, product).build(graph, &item)
}

/// The product of `f64` numbers. Their powers of two are added up apart, so that only the result can leave the range.
fn long_product(graph: &mut Graph, index: Id, factor: Number) -> Number {
    use crate::ir::Unary::{Exp2, Floor, Log2, Neg};
    let power_of = |graph: &mut Graph, number: Number| {
        let size = number.size(graph);
        let power = graph.unary(Log2, size);
        let power = graph.unary(Floor, power);
        let power = graph.with(Binary::Max, power, -1022);
        graph.with(Binary::Min, power, 1022)
    };
    let scaled = |graph: &mut Graph, number: Number, power: Id| {
        let scale = graph.unary(Exp2, power);
        number.map(|part| graph.mul(part, scale))
    };
    let (state, total) = (factor.map(|_| graph.new_state(Scalar::F64, &[])), graph.new_state(Scalar::F64, &[]));
    let product = state.times(graph, factor);
    let power = power_of(graph, product);
    let down = graph.unary(Neg, power);
    let list = |total: Id, number: Number| [total, number.re].into_iter().chain(number.im).collect::<Vec<_>>();
    let repeat = Loop {
        counter: index,
        states: list(total, state),
        initial: list(graph.zero(Scalar::F64), factor.constant_like(graph, 1)),
        condition: graph.bool(true),
        next: list(graph.add(total, power), scaled(graph, product, down)),
    };
    let last = graph.repeat(&repeat);
    scaled(graph, Number { re: last[1], im: last.get(2).copied() }, last[0])
}
