//! Reverse mode through a call of a recursive function: a forward sweep of the call alone, for each number that enters it.

use super::{Pending, Reverse};
use crate::diff::slopes::{Change, Step};
use crate::diff::{NoRule, forward, unit_change};
use crate::ir::{Binary, Graph, Id, IdSet, Monoid, Op};

impl Reverse<'_> {
    /// `results` has each result that matters, with its cotangent.
    pub(super) fn transpose_call(
        &mut self,
        pending: &mut Pending,
        call: Id,
        results: &[(Id, Change)],
    ) -> Result<(), NoRule> {
        let inputs = self.entering(call);
        let count = |ids: &[Id]| ids.iter().map(|&id| self.graph.estimate_elements(&self.graph.shape(id))).sum::<f64>();
        // The rule for a factorisation looks past it, to its matrix.
        let is_opaque = |&input: &Id| matches!(self.graph[input].op, Op::Library(_));
        if count(&inputs) > count(self.variables) || inputs.iter().any(is_opaque) {
            return Err(NoRule);
        }
        let (values, cotangents): (Vec<Id>, Vec<Change>) = results.iter().copied().unzip();
        for &input in &inputs {
            let (columns, seed) = unit_change(self.graph, input);
            let seeds: Vec<_> = inputs.iter().map(|&other| (other, (other == input).then_some(seed))).collect();
            for (tangent, &cotangent) in forward::tangents(self.graph, &values, &seeds).into_iter().zip(&cotangents) {
                let Some(tangent) = tangent else { continue };
                let change = inner_product(self.graph, cotangent, tangent);
                self.send(pending, input, &columns, &columns, change);
            }
        }
        Ok(())
    }

    /// What the call is given or captures, that changes with the variables.
    fn entering(&mut self, call: Id) -> Vec<Id> {
        let within = self.graph.nodes_within(call);
        let mut seen: IdSet = within.iter().copied().collect();
        let operands = within.iter().chain([&call]).flat_map(|&id| self.graph[id].operands.iter().copied());
        operands.filter(|&id| seen.insert(id) && self.activity.is_active(self.graph, id)).collect()
    }
}

/// Either factor may be 0 for not being selected, and then wins over a NaN.
fn inner_product(graph: &mut Graph, cotangent: Change, tangent: Change) -> Change {
    let indices = graph.new_indices(&graph.shape(cotangent.value));
    let slope = graph.index(tangent.value, &indices);
    let product = cotangent.at(graph, &indices).through(graph, &[Step::Times(slope)]);
    let zero = graph.zero(graph[slope].ty);
    let is_selected = graph.binary(Binary::Ne, slope, zero);
    let is_number = graph.binary(Binary::Eq, product.value, product.value);
    let counts = graph.or(is_selected, is_number);
    let term = product.through(graph, &[Step::OnlyIf(counts)]);
    Change { value: graph.fold(Monoid::Add, &indices, term.value), masked: true }
}
