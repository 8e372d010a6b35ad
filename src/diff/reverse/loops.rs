//! Reverse mode through a sequential loop: one run keeps what the slopes need of each turn, and a second goes back.

use super::listed::{Listing, shape_of_list};
use super::padded::padded_results;
use super::{Part, Pending, Reverse, tape};
use crate::diff::NoRule;
use crate::diff::slopes::{Change, slope_type};
use crate::ir::{Binary, Graph, Id, Loop};

impl Reverse<'_> {
    /// `results` has the cotangents of the last states, by their positions.
    pub(super) fn transpose_loop(
        &mut self,
        pending: &mut Pending,
        id: Id,
        results: &[(usize, Change)],
    ) -> Result<(), NoRule> {
        let Some(&has_stretches) = self.counted.get(&id) else {
            self.count(pending, id, results);
            return Ok(());
        };
        let (repeat, active) = self.activity.open_loop(self.graph, id);
        if has_stretches {
            self.counted.insert(self.graph[repeat.next[0]].operands[0], false);
        }
        let (mut back, mut within, mut changes) = (Carried::default(), Pending::default(), Vec::new());
        for &position in &active {
            let change = state_like(self.graph, repeat.states[position]);
            self.send_whole(&mut within, repeat.next[position], change);
            changes.push(change.value);
        }
        let params = [&[repeat.counter], &repeat.states[..]].concat();
        let mut leaving = self.sweep(within, Some(&params))?;
        // Each node that the loop passes a whole change to, and the state that holds that.
        let (mut targets, mut listings) = (Vec::new(), Vec::new());
        for (&position, state) in active.iter().zip(changes) {
            let last = results.iter().find(|(result, _)| *result == position).map(|(_, change)| change.value);
            let (first, parts) =
                (last.unwrap_or_else(|| zeros_like(self.graph, state)), leaving.remove(&repeat.states[position]));
            let next = self.total(repeat.states[position], parts.unwrap_or_default()).value;
            targets.push((repeat.initial[position], back.push(state, first, next)));
        }
        // What every turn reads gets a running total, unless the loop runs many times and reads little of it.
        for (outer, all_parts) in leaving {
            let is_repeated = self.graph[id].free.iter().any(|&param| !self.graph[outer].depends_on(param));
            let mut parts = Vec::new();
            for part in all_parts {
                match is_repeated.then(|| shape_of_list(self.graph, &repeat, has_stretches, outer, &part)).flatten() {
                    Some(shape) => {
                        listings.push((outer, Listing::open(self.graph, &mut back, repeat.counter, shape, &part)))
                    }
                    None => parts.push(part),
                }
            }
            if !parts.is_empty() {
                let (so_far, indices) =
                    (state_like(self.graph, outer), self.graph.new_indices(&self.graph.shape(outer)));
                let change = so_far.at(self.graph, &indices);
                parts.push(Part { change, binders: indices.clone(), indices, is_listed: false });
                let (first, next) = (zeros_like(self.graph, so_far.value), self.total(outer, parts).value);
                targets.push((outer, back.push(so_far.value, first, next)));
            }
        }

        let graph = &mut *self.graph;
        let turns = graph.extent(repeat.counter);
        let (counter, last) = (graph.new_index(turns), graph.with(Binary::Sub, turns, 1));
        let turn = graph.sub(last, counter);
        let (next, condition) = (tape::replay(graph, &repeat, &back.next, turn), graph.bool(true));
        let totals = graph.repeat(&Loop { counter, states: back.states, initial: back.initial, condition, next });
        for (target, position) in targets {
            self.send_whole(pending, target, Change { value: totals[position], masked: true });
        }
        for (outer, listing) in listings {
            let part = listing.close(self.graph, &totals);
            pending.add(self.graph, outer, part);
        }
        Ok(())
    }

    /// Passes the cotangents on to an equal loop whose arrays keep their sizes, or else to one whose turns are counted.
    fn count(&mut self, pending: &mut Pending, id: Id, results: &[(usize, Change)]) {
        let repeat = Loop::from_operands(&self.graph.open(id));
        if repeat.changes_sizes(self.graph) {
            let last = padded_results(self.graph, &repeat);
            for &(position, change) in results {
                let indices = self.graph.new_indices(&self.graph.shape(change.value));
                let change = change.at(self.graph, &indices);
                self.send(pending, last[position], &indices, &indices, change);
            }
            return;
        }
        let (last, has_stretches) = tape::in_stretches(self.graph, &repeat);
        self.counted.insert(self.graph[last[0]].operands[0], has_stretches);
        results.iter().for_each(|&(position, change)| self.send_whole(pending, last[position], change));
    }
}

/// The states of the backward loop.
#[derive(Default)]
pub(super) struct Carried {
    states: Vec<Id>,
    initial: Vec<Id>,
    next: Vec<Id>,
}

impl Carried {
    /// Gives the state's position.
    pub fn push(&mut self, state: Id, first: Id, next: Id) -> usize {
        self.states.push(state);
        self.initial.push(first);
        self.next.push(next);
        self.states.len() - 1
    }
}

/// A state for the cotangent of a node.
fn state_like(graph: &mut Graph, id: Id) -> Change {
    Change { value: graph.new_state(slope_type(graph[id].ty), &graph.shape(id)), masked: true }
}

fn zeros_like(graph: &mut Graph, id: Id) -> Id {
    graph.zeros(graph[id].ty, &graph.shape(id))
}
