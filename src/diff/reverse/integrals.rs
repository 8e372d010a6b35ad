//! Reverse mode through an integral: what leaves the integrand is integrated in turn, all of it together.

use super::{Part, Pending, Reverse};
use crate::diff::slopes::Change;
use crate::diff::{NoRule, leibniz};
use crate::ir::{Id, Integral};

impl Reverse<'_> {
    /// `results` has the cotangents of the integral's results, by their positions.
    pub(super) fn transpose_integral(
        &mut self,
        pending: &mut Pending,
        id: Id,
        results: &[(usize, Change)],
    ) -> Result<(), NoRule> {
        let integral = Integral::from_operands(&self.graph.open(id));
        self.send_to_limits(pending, &integral, results);
        let mut within = Pending::default();
        for &(position, change) in results {
            self.send_whole(&mut within, integral.terms[position], change);
        }
        let (mut targets, mut terms) = (Vec::new(), Vec::new());
        for (outer, parts) in self.sweep(within, Some(&[integral.variable]))? {
            for part in self.in_fixed_places(outer, parts, integral.variable) {
                terms.push(self.graph.build(&part.binders, part.change.value));
                targets.push((outer, part));
            }
        }
        self.graph.span = self.graph[id].span;
        for ((outer, part), total) in targets.into_iter().zip(self.graph.integral(&Integral { terms, ..integral })) {
            let change = Change { value: self.graph.index(total, &part.binders), ..part.change };
            pending.add(self.graph, outer, Part { change, ..part });
        }
        Ok(())
    }

    fn send_to_limits(&mut self, pending: &mut Pending, integral: &Integral, results: &[(usize, Change)]) {
        for (limit, is_lower) in leibniz::limits(integral) {
            if !self.activity.is_active(self.graph, limit) {
                continue;
            }
            let there = integral.terms_at(self.graph, limit);
            for &(position, change) in results {
                let indices = self.graph.new_indices(&self.graph.shape(there[position]));
                let element = self.graph.index(there[position], &indices);
                let steps = leibniz::limit_steps(self.graph, limit, is_lower, element);
                let change = change.at(self.graph, &indices).through(self.graph, &steps);
                self.send(pending, limit, &indices, &[], change);
            }
        }
    }

    /// The same sum, as parts that are rectangular and whose places do not move with the variable.
    ///
    /// Parts that are so already stay apart, so that reading one row of a matrix integrates one row.
    fn in_fixed_places(&mut self, outer: Id, parts: Vec<Part>, variable: Id) -> Vec<Part> {
        let graph = &*self.graph;
        let is_fixed = |part: &Part| {
            let is_rectangular = |&binder: &Id| !graph[graph.extent(binder)].depends_on_any(&part.binders);
            let is_used = |&binder: &Id| part.indices.iter().any(|&index| graph[index].depends_on(binder));
            part.binders.iter().all(|binder| is_rectangular(binder) && is_used(binder))
                && !part.binders.iter().chain(&part.indices).any(|&id| graph[id].depends_on(variable))
        };
        if graph[outer].rank > 0 && parts.iter().all(is_fixed) {
            return parts;
        }
        let indices = self.graph.new_indices(&self.graph.shape(outer));
        let change = self.total(outer, parts).at(self.graph, &indices);
        vec![Part { binders: indices.clone(), indices, change, is_listed: false }]
    }
}
