//! Writes and accumulations into arrays, with the checks that `int` needs.

use super::{Arithmetic, Kind};
use crate::check::checker::Checker;
use crate::check::loops::Update;
use crate::check::path::Complaint;
use crate::check::value::Tensor;
use crate::ir::{Binary, Id, Monoid, Scalar, Scatter, Unary};

impl Checker<'_> {
    /// `base` plus or times `term`, which has its type and shape.
    pub fn accumulate(&mut self, base: Id, monoid: Monoid, term: Id) -> Id {
        let indices = self.graph.new_indices(&self.graph.shape(base));
        self.accumulate_over(&indices, base, monoid, term)
    }

    /// The same under given indices, which the path may mention.
    fn accumulate_over(&mut self, indices: &[Id], base: Id, monoid: Monoid, term: Id) -> Id {
        let (ty, op) =
            (self.graph[base].ty, if monoid == Monoid::Add { Arithmetic::Add } else { Arithmetic::Multiply });
        let [old, new] = [base, term].map(|array| {
            let element = self.graph.index(array, indices);
            self.graph.cast(element, Kind::plain(ty).computed().scalar)
        });
        let element = self.within(indices, |this| this.on_reals(op, old, new));
        let element = self.graph.cast(element, ty);
        let result = self.graph.build(indices, element);
        self.note_update(result, Update { base, monoid, term });
        result
    }

    pub fn note_update(&mut self, result: Id, update: Update) {
        if result > update.base {
            self.facts.updates.insert(result, update);
        }
    }

    /// The result of a scatter. One that visits every element in place becomes a new array.
    pub fn write(&mut self, mut scatter: Scatter) -> Id {
        let Scatter { combine, ref binders, base, when, value, ref indices } = scatter;
        if binders == indices && self.graph.same_shape(&self.graph.extents(binders), &self.graph.shape(base)) {
            let Some(monoid) = combine else {
                let old = self.graph.index(base, binders);
                let element = self.graph.select(when, value, old);
                return self.graph.build(binders, element);
            };
            let term = self.masked(monoid, when, value);
            let term = self.graph.build(binders, term);
            return self.accumulate_over(binders, base, monoid, term);
        }
        if let Some(monoid) = combine.filter(|_| self.graph[base].ty == Scalar::I64) {
            let ok = self.stays_in_range(monoid, &scatter);
            let complaint = Complaint::new(&["integer overflow in an update"]);
            let checked =
                self.within(binders, |this| this.assuming(when, |this| this.checked(value, ok, &[], complaint)));
            self.facts.unchecked.insert(checked, value);
            scatter.value = checked;
        }
        let guard = self.store_guard();
        scatter.when = self.graph.and(when, guard);
        let result = self.graph.scatter(scatter);
        self.note_guarded(result, base);
        result
    }

    /// Whether an accumulation into `int` leaves the place of each term in range.
    fn stays_in_range(&mut self, monoid: Monoid, scatter: &Scatter) -> Id {
        let shape = self.graph.shape(scatter.base);
        let place: Vec<Id> =
            scatter.indices.iter().zip(&shape).map(|(&index, &size)| self.confine(index, size)).collect();
        let old = self.graph.index(scatter.base, &place);
        if scatter.binders.is_empty() {
            let wraps = if monoid == Monoid::Add { Binary::AddWraps } else { Binary::MulWraps };
            let wraps = self.graph.binary(wraps, old, scatter.value);
            return self.graph.not(wraps);
        }
        let base = self.convert(Tensor::fixed(scatter.base), Kind::plain(Scalar::F64)).re;
        let value = self.graph.cast(scatter.value, Scalar::F64);
        let (result, shadow) =
            (self.graph.scatter(scatter.clone()), self.graph.scatter(Scatter { base, value, ..scatter.clone() }));
        let every = self.graph.new_indices(&shape);
        let (result, shadow) = (self.graph.index(result, &every), self.graph.index(shadow, &every));
        let (matches, is_nan) = (self.matches_shadow(result, shadow), self.graph.binary(Binary::Ne, shadow, shadow));
        let matches = self.graph.or(matches, is_nan);
        let exact = self.graph.fold(Monoid::And, &every, matches);
        if monoid != Monoid::Add {
            return exact;
        }

        // The shadow is costly, so it is made only if some term, added on every turn, could come near the limit.
        let terms = self.every_term(&scatter.binders);
        let count = self.count_terms(&terms);
        let [start, step, count] = [old, scatter.value, count].map(|integer| {
            let float = self.graph.cast(integer, Scalar::F64);
            self.graph.unary(Unary::Abs, float)
        });
        let half_limit = self.graph.number(Scalar::F64, (1u64 << 62) as f64);
        let room = self.graph.div(half_limit, count);
        let (starts_low, steps_little) = (self.graph.less(start, half_limit), self.graph.less(step, room));
        let is_safe = self.graph.and(starts_low, steps_little);
        let (are_safe, always) = (self.graph.fold(Monoid::And, &scatter.binders, is_safe), self.graph.bool(true));
        self.graph.select(are_safe, always, exact)
    }
}
