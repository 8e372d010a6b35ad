//! Running sums and products, and the differences that undo a sum.

use super::{Builtin, Call};
use crate::check::checker::{Checked, Checker};
use crate::check::value::{Grade, Tensor, Value};
use crate::check::values::{Arithmetic, Kind};
use crate::ir::{Binary, Id, Monoid, Scalar};
use crate::syntax::tree::CompareOp;

const HIGHEST_DIFFERENCE: i64 = 64;

pub const TABLE: &[Builtin] = &[
    Builtin::new("cumsum", &["x", "axis?"], |checker, call| running(checker, Monoid::Add, call)),
    Builtin::new("cumprod", &["x", "axis?"], |checker, call| running(checker, Monoid::Mul, call)),
    Builtin::new("diff", &["x", "n?", "axis?"], diff),
];

/// With no axis the array is flattened.
fn running(checker: &mut Checker, monoid: Monoid, call: &Call) -> Checked<Value> {
    checker.each_array(&call[0], call.name, &mut |checker, array| {
        let (array, axis) = match call.get(1) {
            Some(axis) => (array.clone(), checker.axis(axis, array.rank(&checker.graph))?),
            None => (checker.flattened(array), 0),
        };
        array.try_map(0, &mut |field| checker.running_along(call.name, monoid, field, axis))
    })
}

fn diff(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let order = call.get(1).map_or(Ok(1), |order| checker.known_integer(order, "the order of a difference"))?;
    if !(0..=HIGHEST_DIFFERENCE).contains(&order) {
        return checker.fail(format!("the order of a difference lies from 0 to {HIGHEST_DIFFERENCE}, not at {order}"));
    }
    checker.each_array(&call[0], "diff", &mut |checker, array| {
        let rank = array.rank(&checker.graph);
        let axis = call.get(2).map_or(Ok(rank - 1), |axis| checker.axis(axis, rank))?;
        (0..order).try_fold(array.clone(), |array, _| {
            let gaps = checker.graph.with(Binary::Sub, checker.shape(&array)[axis], 1);
            let gaps = checker.size(gaps);
            let [later, earlier] =
                [1, 0].map(|by| checker.resampled(&array, axis, gaps, |this, at| this.graph.with(Binary::Add, at, by)));
            checker.each_pair(&later, &earlier, |checker, a, b| match checker.meeting("diff", a, b)?.scalar {
                Scalar::Bool => checker.compare(CompareOp::NotEqual, a, b).map(Tensor::fixed),
                _ => checker.calculate(Arithmetic::Subtract, a, b),
            })
        })
    })
}

impl Checker<'_> {
    /// The types are those of `∑`.
    fn running_along(&mut self, name: &str, monoid: Monoid, array: Tensor, axis: usize) -> Checked<Value> {
        let own = self.meeting(name, array, array)?;
        let kind = if own.scalar.is_float() || own.scalar == Scalar::U64 { own } else { Kind::plain(Scalar::I64) };
        if kind.is_complex && monoid == Monoid::Mul {
            let rows = self.moved_axis(&array.into(), axis, 0);
            let products = self.call_prelude("_complex_cumprod", &[rows])?;
            return Ok(self.moved_axis(&products, 0, axis));
        }
        let indices = self.graph.new_indices(&self.graph.shape(array.re));
        let turned = [&indices[..axis], &indices[axis + 1..], &[indices[axis]]].concat();
        let term = array.map(|node| self.element(node, &indices));
        let term = self.convert(term, kind.computed());
        let total = self.within(&indices, |this| term.map(|part| this.total_so_far(name, monoid, &turned, part)));
        let total = self.convert(total, Kind { grade: Grade::Fixed, ..kind });
        self.gather(&indices, &total.into())
    }

    /// The terms up to the last of `indices`, combined.
    fn total_so_far(&mut self, name: &str, monoid: Monoid, indices: &[Id], term: Id) -> Id {
        let combined = |this: &mut Self, term: Id| {
            let totals = this.graph.scan(monoid, indices, term);
            this.graph.index(totals, indices)
        };
        let total = combined(self, term);
        if self.graph[term].ty != Scalar::I64 {
            return total;
        }
        let float = self.graph.cast(term, Scalar::F64);
        let shadow = combined(self, float);
        self.shadowed(total, shadow, &format!("`{name}`"))
    }
}
