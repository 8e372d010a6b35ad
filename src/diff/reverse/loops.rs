//! Reverse mode through a sequential loop: one run keeps the states of every turn, and a second goes back over them.
//!
//! Every state gets a tape. The optimizer removes those that no slope reads.

use super::{Part, Pending, Reverse};
use crate::diff::NoRule;
use crate::diff::slopes::{Change, slope_type};
use crate::ir::{Binary, Graph, Id, Loop, Scatter};

impl Reverse<'_> {
    /// `results` has the cotangents of the last states, by their positions.
    pub(super) fn transpose_loop(
        &mut self,
        pending: &mut Pending,
        id: Id,
        results: &[(usize, Change)],
    ) -> Result<(), NoRule> {
        let (repeat, active) = self.activity.open_loop(self.graph, id);
        if repeat.changes_sizes(self.graph) {
            return Err(NoRule { span: self.graph[id].span, what: "a loop in which an array changes its size" });
        }
        let (mut back, mut within) = (Carried::default(), Pending::new());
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
        let turns = count_turns(graph, &repeat);
        let (counter, last) = (graph.new_index(turns), graph.with(Binary::Sub, turns, 1));
        let turn = graph.sub(last, counter);
        let mut values = vec![turn];
        for (tape, &state) in record(graph, &repeat, turns).into_iter().zip(&repeat.states) {
            let shape = graph.shape(state);
            values.push(graph.build_with(&shape, |graph, at| graph.index(tape, &[&[turn], at].concat())));
        }
        let (next, condition) = (graph.substitute_all(&next, &params, &values), graph.bool(true));
        let totals = graph.repeat(&Loop { counter, states: back.states, initial: back.initial, condition, next });
        for (target, value) in targets.into_iter().zip(totals) {
            self.send_whole(pending, target, Change { value, masked: true });
        }
        Ok(())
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

fn count_turns(graph: &mut Graph, repeat: &Loop) -> Id {
    let limit = graph.extent(repeat.counter);
    if graph.as_bool(repeat.condition) == Some(true) {
        return limit;
    }
    let (mut counting, count) = (repeat.clone(), graph.new_size_state());
    counting.states.push(count);
    counting.initial.push(graph.int(0));
    counting.next.push(graph.with(Binary::Add, count, 1));
    let count = graph.repeat(&counting)[repeat.states.len()];
    graph.binary(Binary::Min, count, limit)
}

/// For each state, the array of its values at the start of each turn.
fn record(graph: &mut Graph, repeat: &Loop, turns: Id) -> Vec<Id> {
    let (counter, always) = (graph.new_index(turns), graph.bool(true));
    let next = graph.substitute_all(&repeat.next, &[repeat.counter], &[counter]);
    let mut taping = Loop { counter, condition: always, next, ..repeat.clone() };
    for &state in &repeat.states {
        let (ty, shape) = (graph[state].ty, graph.shape(state));
        let (tape_shape, binders) = ([&[turns], &shape[..]].concat(), graph.new_indices(&shape));
        let (base, value, indices) =
            (graph.new_state(ty, &tape_shape), graph.index(state, &binders), [&[counter], &binders[..]].concat());
        taping.states.push(base);
        taping.initial.push(graph.zeros(ty, &tape_shape));
        taping.next.push(graph.scatter(Scatter { combine: None, binders, base, when: always, value, indices }));
    }
    graph.repeat(&taping).split_off(repeat.states.len())
}
