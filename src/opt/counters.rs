//! Finds the states of a loop that only count its turns. As functions of the loop's own counter they have bounds, so
//! they need no check for overflow and can be narrow, and a test of one becomes the loop's extent.

use crate::ir::{Binary, Graph, Id, Interval, Loop, Op, Rule, Scalar};

pub struct Counters;

impl Rule for Counters {
    /// The last count of a loop that takes all its turns needs no loop.
    fn before(&mut self, graph: &mut Graph, id: Id) -> Option<Id> {
        let Op::Get(position) = graph[id].op else { return None };
        let repeat =
            graph[graph[id].operands[0]].as_loop().filter(|repeat| graph.as_bool(repeat.condition) == Some(true))?;
        let turns = graph.with(Binary::Max, graph.extent(repeat.counter), 0);
        let step = step(graph, &repeat, position as usize)?;
        count_after(graph, repeat.initial[position as usize], step, turns, turns)
    }

    fn after(&mut self, graph: &mut Graph, _original: Id, id: Id) -> Id {
        let counts = |repeat: &Loop| (0..repeat.states.len()).any(|position| step(graph, repeat, position).is_some());
        if !graph[id].as_loop().is_some_and(|repeat| counts(&repeat)) {
            return id;
        }
        let repeat = Loop::from_operands(&graph.open(id));
        let steps: Vec<(usize, i64)> =
            (0..repeat.states.len()).filter_map(|position| Some((position, step(graph, &repeat, position)?))).collect();
        let mut extent = graph.extent(repeat.counter);
        for &(position, _) in steps.iter().filter(|(_, step)| *step == 1) {
            if let Some(turns) = turns_allowed(graph, &repeat, position) {
                extent = graph.binary(Binary::Min, extent, turns);
            }
        }
        let counter = graph.new_index(extent);
        let (mut params, mut values) = (vec![repeat.counter], vec![counter]);
        for (position, step) in steps {
            if let Some(count) = count_after(graph, repeat.initial[position], step, counter, extent) {
                params.push(repeat.states[position]);
                values.push(count);
            }
        }
        let mut next = graph.substitute_all(&[&repeat.next[..], &[repeat.condition]].concat(), &params, &values);
        let condition = next.pop().unwrap_or(repeat.condition);
        let results = graph.repeat(&Loop { counter, condition, next, ..repeat });
        graph[results[0]].operands[0]
    }
}

/// `first + step × turns`, if that cannot overflow in up to `most` turns.
fn count_after(graph: &mut Graph, first: Id, step: i64, turns: Id, most: Id) -> Option<Id> {
    let added = Interval { low: 0, ..graph[most].interval }.times(Interval::point(step.into()));
    graph[first].interval.plus(added).fits(Scalar::I64).then(|| {
        let counted = graph.with(Binary::Mul, turns, step);
        graph.add(first, counted)
    })
}

/// What every turn adds to an `int` state.
fn step(graph: &Graph, repeat: &Loop, position: usize) -> Option<i64> {
    let (state, next) = (repeat.states[position], repeat.next[position]);
    let is_size = || repeat.states.iter().any(|&other| other != state && graph[other].depends_on(state));
    let is_int = graph[state].ty == Scalar::I64 && graph[state].rank == 0;
    (is_int && !is_size()).then(|| graph.difference(next, state)).flatten().filter(|&step| step != 0)
}

/// How many turns the condition allows a state that counts up by 1, if it holds it under a fixed bound.
fn turns_allowed(graph: &mut Graph, repeat: &Loop, position: usize) -> Option<Id> {
    let (state, first) = (repeat.states[position], repeat.initial[position]);
    let mut parts = vec![repeat.condition];
    while let Some(part) = parts.pop() {
        match (graph[part].op, &graph[part].operands[..]) {
            (Op::Binary(Binary::And), &[a, b]) => parts.extend([a, b]),
            (Op::Binary(op @ (Binary::Lt | Binary::Le)), &[left, bound])
                if left == state
                    && !graph[bound].depends_on_any(&repeat.states)
                    && !graph[bound].depends_on(repeat.counter)
                    && graph[bound]
                        .interval
                        .minus(graph[first].interval)
                        .plus(Interval::point(1))
                        .fits(Scalar::I64)
                    && cannot_fail(graph, bound) =>
            {
                let span = graph.sub(bound, first);
                let turns = graph.with(Binary::Add, span, (op == Binary::Le).into());
                return Some(graph.with(Binary::Max, turns, 0));
            }
            _ => {}
        }
    }
    None
}

fn cannot_fail(graph: &Graph, id: Id) -> bool {
    graph.reachable(&[id], |_| true).into_iter().all(|inner| !matches!(graph[inner].op, Op::Check(_)))
}
