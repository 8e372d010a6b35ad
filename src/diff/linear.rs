//! The derivatives of solves, determinants and Fourier transforms, in terms of the same nodes, so that they nest.

use super::slopes::Change;
use crate::ir::{Algebra, Binary, Factors, Graph, Id, Library, Monoid, Number, Op, Scatter};

/// Up to this many rows, cofactors always come from minors.
const FEW_ROWS: i64 = 3;

/// A node of linear algebra, as a function of a matrix and of vectors.
pub struct Linear {
    id: Id,
    kind: Kind,
}

enum Kind {
    Fourier { inverse: bool },
    Solve { factors: Factors, adjoint: bool },
    Determinant(Factors),
}

impl Linear {
    pub fn of(graph: &mut Graph, id: Id) -> Option<Self> {
        let Op::Library(library) = graph[id].op else { return None };
        let kind = match library {
            Library::Algebra(Algebra::Fourier { inverse }) => Kind::Fourier { inverse },
            Library::Algebra(Algebra::Substitute { complex, adjoint }) => {
                Kind::Solve { factors: Factors::of(graph, graph[id].operands[1], complex), adjoint }
            }
            Library::Determinant { complex } => Kind::Determinant(Factors::of(graph, graph[id].operands[0], complex)),
            _ => return None,
        };
        Some(Linear { id, kind })
    }

    /// The matrix and the vectors, for those that it has.
    pub fn arguments(&self, graph: &Graph) -> [Option<Id>; 2] {
        let vectors = Some(graph[self.id].operands[0]);
        match &self.kind {
            Kind::Fourier { .. } => [None, vectors],
            Kind::Solve { factors, .. } => [Some(factors.matrix(graph)), vectors],
            Kind::Determinant(factors) => [Some(factors.matrix(graph)), None],
        }
    }

    /// The change in the node, given those in its arguments.
    pub fn forward(&self, graph: &mut Graph, [matrix, vectors]: [Option<Change>; 2]) -> Option<Change> {
        Some(match self.kind {
            Kind::Fourier { inverse } => transform(graph, vectors?, inverse),
            Kind::Solve { ref factors, adjoint } => {
                let Some(matrix) = matrix else { return Some(solve(graph, factors, vectors?, adjoint)) };
                // dx = A⁻¹ (db - dA x)
                let shape = graph.shape_in_numbers(self.id, factors.complex);
                let (at, other) = (graph.new_indices(&shape), graph.new_index(factors.size));
                let (item, outer, row) = (&at[..factors.batch.len()], &at[..at.len() - 1], at[at.len() - 1]);
                let entry =
                    Factors { id: matrix.value, ..factors.clone() }.oriented_entry(graph, item, row, other, adjoint);
                let x = Number::read(graph, self.id, &[outer, &[other]].concat());
                let product = entry.sum_of_products(graph, multiply(matrix), x, &[other]);
                let side = match vectors {
                    Some(vectors) => Number::read(graph, vectors.value, &at).minus(graph, product),
                    None => product.negated(graph),
                };
                let masked = matrix.masked && vectors.is_none_or(|vectors| vectors.masked);
                let side = Change { value: side.build(graph, &at), masked };
                solve(graph, factors, side, adjoint)
            }
            Kind::Determinant(ref factors) => {
                let (matrix, cofactors) = (matrix?, cofactors(graph, factors));
                let at = graph.new_indices(&[&factors.batch[..], &[factors.size; 2]].concat());
                let (item, place) = at.split_at(factors.batch.len());
                let [entry, cofactor] = [matrix.value, cofactors].map(|array| Number::read(graph, array, &at));
                let sum = entry.sum_of_products(graph, multiply(matrix), cofactor, place);
                Change { value: sum.build(graph, item), ..matrix }
            }
        })
    }

    /// The cotangents of its arguments, given its own.
    pub fn backward(&self, graph: &mut Graph, change: Change) -> [Option<Change>; 2] {
        match self.kind {
            Kind::Fourier { inverse } => [None, Some(transform(graph, change, !inverse))],
            Kind::Solve { ref factors, adjoint } => {
                // b̄ = A⁻ᴴ x̄, and Ā = -b̄ xᴴ
                let (side, shape) =
                    (solve(graph, factors, change, !adjoint), graph.shape_in_numbers(self.id, factors.complex));
                let outer = graph.new_indices(&shape[..shape.len() - 1]);
                let ((item, more), place) =
                    (outer.split_at(factors.batch.len()), graph.new_indices(&[factors.size; 2]));
                let (of_x, of_side) = if adjoint { (place[1], place[0]) } else { (place[0], place[1]) };
                let x = Number::read(graph, self.id, &[&outer[..], &[of_x]].concat()).conjugate(graph);
                let entry = Number::read(graph, side.value, &[&outer[..], &[of_side]].concat());
                let entry = entry.sum_of_products(graph, multiply(side), x, more).negated(graph);
                let entry = if adjoint { entry.conjugate(graph) } else { entry };
                [Some(Change { value: entry.build(graph, &[item, &place].concat()), ..side }), Some(side)]
            }
            Kind::Determinant(ref factors) => {
                let (cofactors, at) =
                    (cofactors(graph, factors), graph.new_indices(&[&factors.batch[..], &[factors.size; 2]].concat()));
                let cofactor = Number::read(graph, cofactors, &at).conjugate(graph);
                let weight = Number::read(graph, change.value, &at[..factors.batch.len()]);
                let entry = weight.sum_of_products(graph, multiply(change), cofactor, &[]);
                [Some(Change { value: entry.build(graph, &at), ..change }), None]
            }
        }
    }
}

fn multiply(change: Change) -> Binary {
    if change.masked { Binary::Scale } else { Binary::Mul }
}

fn transform(graph: &mut Graph, change: Change, inverse: bool) -> Change {
    Change { value: graph.algebra(Algebra::Fourier { inverse }, change.value, None), ..change }
}

/// A vector that is 0 for not being selected stays 0, even if the matrix is singular.
fn solve(graph: &mut Graph, factors: &Factors, change: Change, adjoint: bool) -> Change {
    let solution = factors.solve(graph, change.value, adjoint);
    if !change.masked {
        return Change { value: solution, ..change };
    }
    let shape = graph.shape_in_numbers(solution, factors.complex);
    let (at, other) = (graph.new_indices(&shape), graph.new_index(factors.size));
    // Testing the vector alone would hide its own slope from a derivative of this one.
    let is_zero = Number::read(graph, change.value, &[&at[..at.len() - 1], &[other]].concat()).is_zero(graph);
    let is_zero = graph.fold(Monoid::And, &[other], is_zero);
    let element = Number::read(graph, solution, &at).map(|part| {
        let (is_nan, zero) = (graph.binary(Binary::Ne, part, part), graph.zero(graph[part].ty));
        let is_spoilt = graph.and(is_nan, is_zero);
        graph.select(is_spoilt, zero, part)
    });
    Change { value: element.build(graph, &at), ..change }
}

/// The slope of the determinant in each entry, by columns. It comes from the inverse, or where there is none, from the
/// determinant of each minor.
fn cofactors(graph: &mut Graph, factors: &Factors) -> Id {
    let (item, size) = (graph.new_indices(&factors.batch), factors.size);
    let place = graph.new_indices(&[size; 2]);
    let at = [&item[..], &place].concat();
    if graph.known_int(size).is_some_and(|rows| (1..=FEW_ROWS).contains(&rows)) {
        return signed_minor(graph, factors, &item, &place).build(graph, &at);
    }
    let (determinant, inverse) = (factors.determinant(graph), factors.inverse(graph));
    let entry = Number::read(graph, inverse, &[&item[..], &[place[1], place[0]]].concat());
    let base = Number::read(graph, determinant, &item).times(graph, entry).build(graph, &at);

    // With no turns to take for a regular matrix, the minors cost nothing however they are scheduled.
    let (is_singular, none) = (factors.is_singular(graph, &item), graph.int(0));
    let count = graph.select(is_singular, size, none);
    let place = graph.new_indices(&[count; 2]);
    let (binders, value) = signed_minor(graph, factors, &item, &place).spread(graph, &[&item[..], &place].concat());
    let when = graph.bool(true);
    graph.scatter(Scatter { combine: None, indices: binders.clone(), binders, base, when, value })
}

/// `place` is the column and the row to leave out.
fn signed_minor(graph: &mut Graph, factors: &Factors, item: &[Id], place: &[Id]) -> Number {
    let (matrix, size) = (factors.matrix(graph), graph.with(Binary::Sub, factors.size, 1));
    let size = graph.with(Binary::Max, size, 0);
    let at = graph.new_indices(&[size; 2]);
    let kept = [0, 1].map(|axis| {
        let (is_before, next) = (graph.less(at[axis], place[axis]), graph.with(Binary::Add, at[axis], 1));
        graph.select(is_before, at[axis], next)
    });
    let minor = Number::read(graph, matrix, &[item, &kept].concat()).build(graph, &at);
    let minor = Factors::new(graph, minor, factors.complex);
    let (determinant, sum) = (minor.determinant(graph), graph.add(place[0], place[1]));
    let (value, parity) = (Number::read(graph, determinant, &[]), graph.with(Binary::And, sum, 1));
    let (is_even, negated) = (graph.with(Binary::Eq, parity, 0), value.negated(graph));
    Number::select(graph, is_even, value, negated)
}
