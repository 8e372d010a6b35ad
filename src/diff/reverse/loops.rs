//! Reverse mode through a sequential loop: one run keeps what the slopes need of each turn, and a second goes back.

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
        let (mut back, mut within) = (Carried::default(), Pending::default());
        for &position in &active {
            let last = results.iter().find(|(result, _)| *result == position).map(|(_, change)| change.value);
            let change = back.add(self.graph, repeat.states[position], last);
            self.send_whole(&mut within, repeat.next[position], change);
        }
        let params = [&[repeat.counter], &repeat.states[..]].concat();
        let mut leaving = self.sweep(within, Some(&params))?;
        let mut targets: Vec<Id> = active.iter().map(|&position| repeat.initial[position]).collect();
        let mut next = Vec::new();
        for &position in &active {
            let parts = leaving.remove(&repeat.states[position]).unwrap_or_default();
            next.push(self.total(repeat.states[position], parts).value);
        }
        // What every turn reads gets a running total.
        for (outer, mut parts) in leaving {
            let (so_far, shape) = (back.add(self.graph, outer, None), self.graph.shape(outer));
            let indices = self.graph.new_indices(&shape);
            parts.push(Part { change: so_far.at(self.graph, &indices), binders: indices.clone(), indices });
            next.push(self.total(outer, parts).value);
            targets.push(outer);
        }

        let graph = &mut *self.graph;
        let turns = graph.extent(repeat.counter);
        let (counter, last) = (graph.new_index(turns), graph.with(Binary::Sub, turns, 1));
        let turn = graph.sub(last, counter);
        let (next, condition) = (tape::replay(graph, &repeat, &next, turn), graph.bool(true));
        let totals = graph.repeat(&Loop { counter, states: back.states, initial: back.initial, condition, next });
        for (target, value) in targets.into_iter().zip(totals) {
            self.send_whole(pending, target, Change { value, masked: true });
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
struct Carried {
    states: Vec<Id>,
    initial: Vec<Id>,
}

impl Carried {
    /// A state for the cotangent of `like`, which starts as `first` or as zero.
    fn add(&mut self, graph: &mut Graph, like: Id, first: Option<Id>) -> Change {
        let (ty, shape) = (slope_type(graph[like].ty), graph.shape(like));
        let value = graph.new_state(ty, &shape);
        self.states.push(value);
        self.initial.push(first.unwrap_or_else(|| graph.zeros(ty, &shape)));
        Change { value, masked: true }
    }
}
