//! A loop that updates the same part of an array on each turn, from other parts of it, would copy the array on each turn.
//! The rest never changes, so the array of two turns ago has it too, and the update can go there.

use crate::ir::{Graph, Id, Loop, Rule, Scatter};

/// A smaller array may lie in one lane, where two states cannot change places without copies.
const LEAST_ELEMENTS: f64 = 4096.0;
const LEAST_TURNS: f64 = 4.0;

pub struct Margins;

impl Rule for Margins {
    fn after(&mut self, graph: &mut Graph, _original: Id, id: Id) -> Id {
        let wants_copy = |graph: &Graph, repeat: &Loop, position: usize| {
            let (next, params) = (repeat.next[position], [&[repeat.counter], &repeat.states[..]].concat());
            let scatter = graph[next]
                .as_scatter()
                .filter(|scatter| scatter.combine.is_none() && scatter.base == repeat.states[position])?;
            let place = [&scatter.binders[..], &scatter.indices, &[scatter.when]].concat();
            let is_fixed = place.iter().all(|&part| !graph[part].depends_on_any(&params));
            (is_fixed && graph.estimate_count(&scatter.binders) >= LEAST_ELEMENTS && !graph.can_update_in_place(next))
                .then_some(scatter)
        };
        let has_copies =
            |repeat: &Loop| (0..repeat.states.len()).any(|position| wants_copy(graph, repeat, position).is_some());
        if !graph[id].as_loop().is_some_and(|repeat| !repeat.changes_sizes(graph) && has_copies(&repeat))
            || graph.estimate_turns(id) < LEAST_TURNS
        {
            return id;
        }
        let mut repeat = Loop::from_operands(&graph.open(id));
        for position in 0..repeat.states.len() {
            let (state, next) = (repeat.states[position], repeat.next[position]);
            let mut others = repeat.next.clone();
            others.remove(position);
            // Whatever else reads the update would keep the old one alive beside the new.
            let is_read = graph.reachable(&others, |inner| graph[inner].depends_on(state)).contains(&next);
            if let Some(scatter) = wants_copy(graph, &repeat, position).filter(|_| !is_read) {
                let older = graph.new_state(graph[state].ty, &graph.shape(state));
                repeat.next[position] = graph.scatter(Scatter { base: older, ..scatter });
                repeat.states.push(older);
                repeat.initial.push(repeat.initial[position]);
                repeat.next.push(state);
            }
        }
        let results = graph.repeat(&repeat);
        graph[results[0]].operands[0]
    }
}
