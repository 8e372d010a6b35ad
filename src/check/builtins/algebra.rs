//! `solve`, `inv`, `det`, `fft` and `ifft`. Leading axes are a batch, as in NumPy.

use shimmer_runtime::algebra::Decomposition;

use super::Builtin;
use crate::check::checker::{Checked, Checker};
use crate::check::path::Complaint;
use crate::check::value::{Grade, Operand, Tensor, Value};
use crate::check::values::Kind;
use crate::ir::{Algebra, Binary, Factors, Id, Number};

pub const TABLE: &[Builtin] = &[
    Builtin::new("solve", &["A", "b"], |checker, call| checker.solve(&call[0], &call[1])),
    Builtin::new("inv", &["A"], |checker, call| checker.inverse(&call[0])),
    Builtin::new("det", &["A"], |checker, call| checker.determinant(&call[0])),
    Builtin::new("_pivots", &["A"], |checker, call| checker.pivots(&call[0])),
    Builtin::new("_decompose", &["kind", "A"], |checker, call| checker.decompose(&call[0], &call[1])),
    Builtin::new("fft", &["x", "axis?"], |checker, call| checker.fourier(&call[0], call.get(1), false)),
    Builtin::new("ifft", &["x", "axis?"], |checker, call| checker.fourier(&call[0], call.get(1), true)),
];

/// A stack of square matrices.
struct Matrices {
    entries: Tensor,
    batch: Vec<Id>,
    size: Id,
}

impl Checker<'_> {
    /// `right` is one vector if it has one axis, and otherwise a stack of matrices.
    fn solve(&mut self, left: &Operand, right: &Operand) -> Checked<Value> {
        let (matrices, sides) = (self.square(left, "solve")?, self.numbers(right, "solve")?);
        let (left_text, right_text) = (self.quote(left.span), self.quote(right.span));
        let mut side_batch = self.graph.shape(sides.re);
        let columns = if side_batch.len() > 1 { side_batch.pop() } else { None };
        let Some(rows) = side_batch.pop() else {
            let message = format!("`solve` needs a vector or a matrix to solve for, but `{right_text}` is a scalar");
            return self.refuse_at(right.span, message, "make a vector of it with `full(n, value)`");
        };
        let (start, middle) = (format!("`{left_text}` has "), format!(" rows, but `{right_text}` has "));
        let parts = [&start[..], &middle, if columns.is_some() { "" } else { " items" }];
        let help = "with more than one axis it holds matrices, so give a stack of vectors as `b[:, :, newaxis]`";
        let help = (columns.is_some() && !matrices.batch.is_empty()).then_some(help);
        self.agree(matrices.size, rows, Complaint { parts: &parts, help })?;
        let batch = self.broadcast(&[matrices.batch.clone(), side_batch.clone()])?;
        let kind = self.meeting("solve", matrices.entries, sides)?;
        let kind = self.float_kind(kind);

        // Along an axis that only the right side has, each matrix is factored once.
        let missing = batch.len() - matrices.batch.len();
        let is_own = |&axis: &usize| axis >= missing && !self.stretches(matrices.batch[axis - missing]);
        let (own, others): (Vec<usize>, Vec<usize>) = (0..batch.len()).partition(is_own);
        let of = |list: &[Id], axes: &[usize]| axes.iter().map(|&axis| list[axis]).collect::<Vec<_>>();
        let outer = self.graph.new_indices(&batch);
        let at = self.stretch(&matrices.batch, &outer);
        let factors = self.factors(&matrices, kind, &of(&outer, &own), &at);

        let (row, column) = (self.graph.new_index(matrices.size), self.graph.new_indices(columns.as_slice()));
        let at = [self.stretch(&side_batch, &outer), vec![self.confine(row, rows)], column.clone()].concat();
        let place = [of(&outer, &own), of(&outer, &others), column.clone(), vec![row]].concat();
        let vectors = self.number_at(sides, &at, kind).build(&mut self.graph, &place);
        let solutions = factors.solve(&mut self.graph, vectors, false);
        let element = Number::read(&mut self.graph, solutions, &place);
        let element = self.unless_singular(element, &factors, &of(&outer, &own), left);
        Ok(self.array_of(element, &[outer, vec![row], column].concat(), kind))
    }

    fn inverse(&mut self, operand: &Operand) -> Checked<Value> {
        let (factors, item, kind) = self.factors_of(operand, "inv")?;
        let (inverse, place) = (factors.inverse(&mut self.graph), self.graph.new_indices(&[factors.size; 2]));
        let element = Number::read(&mut self.graph, inverse, &[&item[..], &[place[1], place[0]]].concat());
        let element = self.unless_singular(element, &factors, &item, operand);
        Ok(self.array_of(element, &[item, place].concat(), kind))
    }

    fn determinant(&mut self, operand: &Operand) -> Checked<Value> {
        let (factors, item, kind) = self.factors_of(operand, "det")?;
        let determinant = factors.determinant(&mut self.graph);
        let element = Number::read(&mut self.graph, determinant, &item);
        Ok(self.array_of(element, &item, kind))
    }

    /// The pivots of the LU factors, negated where rows were swapped, so that their product is the determinant.
    fn pivots(&mut self, operand: &Operand) -> Checked<Value> {
        let (factors, item, kind) = self.factors_of(operand, "logdet")?;
        let (graph, step) = (&mut self.graph, factors.size);
        let step = graph.new_index(step);
        let (pivot, swap) = (factors.entry(graph, &item, step, step), factors.swap(graph, &item, step));
        let (own, negated) = (graph.cast(step, kind.scalar), pivot.negated(graph));
        let stays = graph.equal(swap, own);
        let element = Number::select(graph, stays, pivot, negated);
        Ok(self.array_of(element, &[item, vec![step]].concat(), kind))
    }

    /// The results of a [`Decomposition`] of one matrix, each under the last. It has no derivative of its own.
    fn decompose(&mut self, name: &Operand, operand: &Operand) -> Checked<Value> {
        let decomposition = match self.known_word(Some(name), "kind", &["cholesky", "qr", "eigh", "svd"])? {
            "cholesky" => Decomposition::Cholesky,
            "qr" => Decomposition::Qr,
            "eigh" => Decomposition::Eigen,
            _ => Decomposition::Singular,
        };
        let matrix = self.numbers(operand, "a decomposition")?.map(|part| self.graph.stop_gradient(part));
        let (kind, shape) = (self.float_kind(self.kind(matrix)), self.graph.shape(matrix.re));
        let length = if decomposition.has_second_factor() { self.graph.add(shape[0], shape[1]) } else { shape[0] };
        let length = self.graph.with(Binary::Add, length, 1);
        let place = self.graph.new_indices(&[shape[1], length]);
        // What the further rows start with does not matter.
        let row = self.confine(place[1], shape[0]);
        let data = self.number_at(matrix, &[row, place[0]], kind).build(&mut self.graph, &place);
        let routine = Algebra::Decompose { kind: decomposition, complex: kind.is_complex };
        let results = self.graph.algebra(routine, data, None);
        let element = Number::read(&mut self.graph, results, &place);
        Ok(self.array_of(element, &[place[1], place[0]], kind))
    }

    fn fourier(&mut self, operand: &Operand, axis: Option<&Operand>, inverse: bool) -> Checked<Value> {
        let name = if inverse { "ifft" } else { "fft" };
        let (signal, shape) = (self.numbers(operand, name)?, self.array_shape(operand, name)?);
        let axis = axis.map_or(Ok(shape.len() - 1), |axis| self.axis(axis, shape.len()))?;
        let kind = self.float_kind(self.kind(signal));
        let (at, kind) = (self.graph.new_indices(&shape), Kind { is_complex: true, ..kind });
        let place = [&at[..axis], &at[axis + 1..], &[at[axis]]].concat();
        let data = self.number_at(signal, &at, kind).build(&mut self.graph, &place);
        let spectrum = self.graph.algebra(Algebra::Fourier { inverse }, data, None);
        let mut element = Number::read(&mut self.graph, spectrum, &place);
        if inverse {
            let length = self.graph.cast(shape[axis], kind.scalar);
            element = element.map(|part| self.graph.div(part, length));
        }
        Ok(self.array_of(element, &at, kind))
    }

    fn square(&mut self, operand: &Operand, user: &str) -> Checked<Matrices> {
        let (entries, text) = (self.numbers(operand, user)?, self.quote(operand.span));
        let mut batch = self.graph.shape(entries.re);
        let (Some(columns), Some(rows)) = (batch.pop(), batch.pop()) else {
            let found = self.a_value(&operand.value);
            return self.fail_at(operand.span, format!("`{user}` needs a square matrix, but `{text}` is {found}"));
        };
        let start = format!("`{user}` needs a square matrix, but `{text}` has ");
        let parts = [&start[..], " rows and ", " columns"];
        let help = match user {
            "solve" => Some("a least-squares fit is `lstsq(A, b)`, after `USE linalg`"),
            "inv" => Some("the pseudo-inverse is `pinv(A)`, after `USE linalg`"),
            _ => None,
        };
        let size = self.agree(rows, columns, Complaint { parts: &parts, help })?;
        Ok(Matrices { entries, batch, size })
    }

    /// The factors of the matrices at `at`, for each setting of `item`.
    fn factors(&mut self, matrices: &Matrices, kind: Kind, item: &[Id], at: &[Id]) -> Factors {
        let (place, shape) = (self.graph.new_indices(&[matrices.size; 2]), self.graph.shape(matrices.entries.re));
        let within = [self.confine(place[1], shape[at.len()]), self.confine(place[0], shape[at.len() + 1])];
        let entry = self.number_at(matrices.entries, &[at, &within].concat(), kind);
        let matrix = entry.build(&mut self.graph, &[item, &place].concat());
        Factors::new(&mut self.graph, matrix, kind.is_complex)
    }

    /// The factors, indices over their batch, and their type.
    fn factors_of(&mut self, operand: &Operand, user: &str) -> Checked<(Factors, Vec<Id>, Kind)> {
        let matrices = self.square(operand, user)?;
        let (kind, item) = (self.float_kind(self.kind(matrices.entries)), self.graph.new_indices(&matrices.batch));
        Ok((self.factors(&matrices, kind, &item, &item), item, kind))
    }

    fn unless_singular(&mut self, element: Number, factors: &Factors, item: &[Id], matrix: &Operand) -> Number {
        let (is_singular, text) = (factors.is_singular(&mut self.graph, item), self.quote(matrix.span));
        let message =
            if item.is_empty() { format!("`{text}` is singular") } else { format!("a matrix in `{text}` is singular") };
        let (ok, parts) = (self.graph.not(is_singular), [&message[..]]);
        let complaint = Complaint::new(&parts)
            .help("its rows are not independent; `lstsq` and `pinv`, after `USE linalg`, allow that");
        // As a factor the check is in every derivative too, even where the solution itself is not needed.
        let one = self.graph.number(self.graph[element.re].ty, 1.0);
        let one = self.checked(one, ok, &[], complaint);
        element.map(|part| self.graph.mul(part, one))
    }

    /// The type that these routines work in and give.
    fn float_kind(&self, kind: Kind) -> Kind {
        let scalar =
            if kind.scalar.is_float() && kind.grade == Grade::Fixed { kind.computed().scalar } else { self.real };
        Kind { scalar, grade: Grade::Fixed, ..kind }
    }

    fn number_at(&mut self, array: Tensor, indices: &[Id], kind: Kind) -> Number {
        let element = array.map(|node| self.element(node, indices));
        let Tensor { re, im, .. } = self.convert(element, kind);
        Number { re, im }
    }

    fn array_of(&mut self, Number { re, im }: Number, indices: &[Id], kind: Kind) -> Value {
        Tensor { re, im, grade: kind.grade }.map(|part| self.graph.build(indices, part)).into()
    }
}
