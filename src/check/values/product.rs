//! Linear algebra: contractions, transposes and norms.

use super::{Arithmetic, Kind};
use crate::check::checker::{Checked, Checker};
use crate::check::path::Complaint;
use crate::check::value::{Operand, Tensor, Value};
use crate::ir::{Id, Monoid, Unary};
use crate::source::Span;
use crate::syntax::tree::Reducer;

impl Checker<'_> {
    /// `left ⊗ right`, as NumPy's `@`.
    pub fn contract(&mut self, left: &Operand, right: &Operand) -> Checked<Value> {
        let (a, b) = (self.numbers(left, "⊗")?, self.numbers(right, "⊗")?);
        let (left_text, right_text) = (self.quote(left.span), self.quote(right.span));
        let (mut left_batch, mut right_batch) = (self.graph.shape(a.re), self.graph.shape(b.re));
        let columns = if right_batch.len() > 1 { right_batch.pop() } else { None };
        let (Some(left_depth), Some(right_depth)) = (left_batch.pop(), right_batch.pop()) else {
            let scalar = if self.graph[a.re].rank == 0 { &left_text } else { &right_text };
            let help = format!("to scale, write `{left_text} × {right_text}`");
            return self.refuse(format!("`⊗` contracts two arrays, but `{scalar}` is a scalar"), help);
        };
        let rows = left_batch.pop();
        let start = format!("cannot contract the last axis of `{left_text}`, of size ");
        let middle = format!(", with `{right_text}`, which has ");
        let end = if columns.is_some() { " rows" } else { " items" };
        let depth = self.agree(left_depth, right_depth, Complaint::new(&[&start, &middle, end]))?;
        let batch = self.broadcast(&[left_batch.clone(), right_batch.clone()])?;
        let shape: Vec<Id> = batch.iter().copied().chain(rows).chain(columns).collect();
        self.generate(&shape, |this, indices| {
            let (outer, own) = indices.split_at(batch.len());
            let (row, column) = own.split_at(usize::from(rows.is_some()));
            let k = this.graph.new_index(depth);
            let at = [this.stretch(&left_batch, outer), row.to_vec(), vec![this.confine(k, left_depth)]].concat();
            let x = a.map(|node| this.element(node, &at));
            let at = [this.stretch(&right_batch, outer), vec![this.confine(k, right_depth)], column.to_vec()].concat();
            let y = b.map(|node| this.element(node, &at));
            Ok(this.sum_of_products(k, x, y)?.into())
        })
    }

    /// Each part of a complex result is made of real contractions, which a library can do.
    fn sum_of_products(&mut self, index: Id, x: Tensor, y: Tensor) -> Checked<Tensor> {
        let kind = self.meeting("⊗", x, y)?.numeric();
        let [x, y] = [x, y].map(|side| self.convert(side, Kind { is_complex: side.im.is_some(), ..kind.computed() }));
        let terms = self.every_term(&[index]);
        let mut sum = |p: Option<Id>, q: Option<Id>| {
            let (p, q) = (p?, q?);
            let product = self.within(&[index], |this| this.on_reals(Arithmetic::Multiply, p, q));
            Some(self.fold_checked(Monoid::Add, &terms, product))
        };
        let (real, both) = (sum(Some(x.re), Some(y.re)).unwrap_or(x.re), sum(x.im, y.im));
        let crossed = [sum(Some(x.re), y.im), sum(x.im, Some(y.re))];
        let re = both.map_or(real, |both| self.graph.sub(real, both));
        let im = crossed.into_iter().flatten().reduce(|p, q| self.graph.add(p, q));
        Ok(self.convert(Tensor { re, im, ..x }, kind))
    }

    /// `left · right`
    pub fn dot(&mut self, left: &Operand, right: &Operand) -> Checked<Value> {
        let is_scalar = |side: &Operand| side.value.as_tensor().is_some() && side.value.rank(&self.graph) == 0;
        if is_scalar(left) || is_scalar(right) {
            return self.arithmetic(Arithmetic::Multiply, &left.value, &right.value);
        }
        let (a, b) = (self.numbers(left, "·")?, self.numbers(right, "·")?);
        let (x, y) = (self.quote(left.span), self.quote(right.span));
        if self.graph[a.re].rank > 1 || self.graph[b.re].rank > 1 {
            let help =
                format!("write `{x} ⊗ {y}` for the matrix product, or `{x} × {y}` to multiply element by element");
            let fixes = self.product_fixes(left.span, right.span, ["⊗", "×"]);
            return self.refuse_with(self.here(), "`·` of a matrix could mean two things", help, fixes);
        }
        if a.im.is_some() || b.im.is_some() {
            let help = format!("write `vdot({x}, {y})` to conjugate the first, or `{x} ⊗ {y}` not to");
            let fixes = self.product_fixes(left.span, right.span, ["vdot", "⊗"]);
            return self.refuse_with(self.here(), "`·` of complex vectors could mean two things", help, fixes);
        }
        self.contract(left, right)
    }

    /// Swaps the last two axes. `partner` is the other side of the product that it is in.
    pub fn transpose(&mut self, operand: &Operand, partner: Option<Span>) -> Checked<Value> {
        let (mut shape, text) = (self.shape(&operand.value), self.quote(operand.span));
        let rank = shape.len();
        if rank == 0 {
            return self
                .fail(format!("only a matrix has a transpose, and `{text}` is {}", self.a_value(&operand.value)));
        }
        if rank == 1 {
            let (a, b) = match partner {
                Some(other) if other.start < operand.span.start => (self.quote(other), text.clone()),
                Some(other) => (text.clone(), self.quote(other)),
                None => (text.clone(), text.clone()),
            };
            let is_complex = operand.value.tensors().iter().any(|tensor| tensor.im.is_some());
            let inner = if is_complex { format!("vdot({a}, {b})") } else { format!("{a} · {b}") };
            let help = format!("write `outer({a}, {b})` for a matrix, or `{inner}` for a number");
            let message = format!("`{text}` is a vector, which is neither a row nor a column");
            return self.refuse_with(
                self.here(),
                message,
                help,
                self.transpose_fixes(operand.span, partner, is_complex),
            );
        }
        shape.swap(rank - 2, rank - 1);
        let binders = self.graph.new_indices(&shape);
        let mut indices = binders.clone();
        indices.swap(rank - 2, rank - 1);
        Ok(self.reindex(&operand.value, &binders, &indices))
    }

    /// `‖x‖²`
    pub fn squared_norm(&mut self, value: &Value) -> Checked<Value> {
        let squares = self.squared_sizes(value)?;
        self.reduce_whole(Reducer::Sum, &squares)
    }

    /// `|x|²`
    pub fn squared_sizes(&mut self, value: &Value) -> Checked<Value> {
        self.each_scalar(value, |this, x| this.computing("‖x‖", x, |this, x| Tensor::fixed(this.squared_size(x))))
    }

    /// `‖x‖`
    pub fn norm(&mut self, value: &Value) -> Checked<Value> {
        let floats = self.each_scalar(value, |this, x| {
            let kind = this.meeting("‖x‖", x, x)?.fractional();
            Ok(this.convert(x, kind.computed()))
        })?;
        let sum = self.squared_norm(&floats)?;
        let root = self.root_of_squares(&sum)?;
        let half = value.as_tensor().map(|tensor| self.kind(tensor)).filter(|kind| kind.scalar.is_float());
        let narrowed = half.filter(|kind| *kind != kind.computed());
        Ok(narrowed.map_or(root.clone(), |kind| root.map(0, |tensor| self.convert(tensor, kind))))
    }

    /// The root of a sum of squared floats, with slope 0 at 0.
    pub fn root_of_squares(&mut self, sum: &Value) -> Checked<Value> {
        self.each_scalar(sum, |this, sum| {
            this.computing("‖x‖", sum, |this, sum| {
                let root = this.graph.unary(Unary::Sqrt, sum.re);
                Tensor::fixed(this.flat_at_zero(sum.re, root))
            })
        })
    }
}
