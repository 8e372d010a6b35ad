//! The derivative of a solution, from its equations and never from the steps that found it.
//!
//! A response is written in terms of the solution's own node, so derivatives of every order are exact.

use super::activity::Activity;
use super::slopes::Change;
use super::{NoRule, forward, reverse};
use crate::ir::{Graph, Id, Implicit, Op};

/// One value of a solution, as a function of the residuals.
pub struct Solution {
    equations: Implicit,
    solved: Vec<Id>,
    which: usize,
    /// The residuals, where this derivative takes the solution for a constant. A later one does not.
    pub residuals: Vec<Id>,
}

impl Solution {
    pub fn of(graph: &mut Graph, activity: &mut Activity, id: Id) -> Option<Self> {
        let (equations, which) = Implicit::open(graph, id)?;
        let Op::Implicit { unknowns, changes, is_symmetric, .. } = graph[id].op else { return None };
        let operands = graph[id].operands.clone();
        let sibling = |(which, &value): (u32, &Id)| {
            graph.make(Op::Implicit { unknowns, changes, which, is_symmetric }, graph[value].ty, &operands)
        };
        let solved: Vec<Id> = (0..).zip(&equations.values).map(sibling).collect();
        let held: Vec<Id> = solved.iter().map(|&value| activity.hold(graph, value)).collect();
        let residuals = graph.substitute_all(&equations.residuals, &equations.unknowns, &held);
        Some(Solution { equations, solved, which, residuals })
    }

    /// The change in the value, given those in the residuals.
    pub fn forward(&self, graph: &mut Graph, changes: &[Option<Change>]) -> Option<Change> {
        if self.equations.is_symmetric {
            return Some(self.solve_linearised(graph, changes[0]?));
        }
        let (response, variables) = self.response(graph);
        let seeds = variables.iter().zip(changes).filter_map(|(&variable, &change)| Some((variable, change?)));
        forward::tangent(graph, response, &seeds.collect::<Vec<_>>())
    }

    /// The cotangents of the residuals, given the value's.
    pub fn backward(&self, graph: &mut Graph, change: Change) -> Result<Vec<Option<Change>>, NoRule> {
        if self.equations.is_symmetric {
            return Ok(vec![Some(self.solve_linearised(graph, change))]);
        }
        let (response, variables) = self.response(graph);
        reverse::cotangents(graph, response, change, &variables)
    }

    /// The response, and the variables in which it is linear.
    fn response(&self, graph: &mut Graph) -> (Id, Vec<Id>) {
        let Implicit { unknowns, changes, responses, .. } = &self.equations;
        let variable = |&change: &Id| {
            let zeros = graph.zeros(graph[change].ty, &graph.shape(change));
            graph.binding(zeros)
        };
        let variables: Vec<Id> = changes.iter().map(variable).collect();
        let (params, values) = ([&unknowns[..], changes].concat(), [&self.solved[..], &variables].concat());
        (graph.substitute(responses[self.which], &params, &values), variables)
    }

    /// The `y` of `change + J y = 0`, which is a solution in its turn.
    fn solve_linearised(&self, graph: &mut Graph, change: Change) -> Change {
        let Implicit { unknowns, changes, residuals, responses, .. } = &self.equations;
        let place = graph.binding(self.solved[0]);
        let residual = graph.substitute(residuals[0], unknowns, &[place]);
        let y = graph.new_state(graph[place].ty, &graph.shape(place));
        let moved = forward::tangent(graph, residual, &[(place, Change { value: y, masked: false })]);
        let residual = graph.build_with(&graph.shape(change.value), |graph, at| {
            let (own, moved) = (change.at(graph, at), moved.map(|moved| moved.at(graph, at)));
            moved.map_or(own, |moved| own.plus(graph, moved)).value
        });
        let response = graph.substitute(responses[0], unknowns, &self.solved);
        let value = graph.substitute(response, changes, &[change.value]);
        let linearised = Implicit {
            unknowns: vec![y],
            changes: changes.clone(),
            values: vec![graph.stop_gradient(value)],
            residuals: vec![residual],
            responses: vec![response],
            is_symmetric: true,
        };
        Change { value: graph.implicit(&linearised)[0], ..change }
    }
}
