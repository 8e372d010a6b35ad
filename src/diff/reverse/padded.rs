//! A loop in which arrays change their sizes, as one in which each lies at the start of an array of fixed size.

use crate::ir::{Binary, Graph, Id, IdMap, Loop, Op, Scatter};

/// The last states of the equal loop. Those that changed their sizes hold zeros or stale elements past their ends.
pub fn padded_results(graph: &mut Graph, repeat: &Loop) -> Vec<Id> {
    let changes = |&position: &usize| repeat.resizes(graph, repeat.states[position]);
    let changing: Vec<usize> = (0..repeat.states.len()).filter(changes).collect();
    let (mut padded, mut replacements) = (repeat.clone(), IdMap::default());
    let params = [&[repeat.counter], &repeat.states[..]].concat();
    let within =
        graph.reachable(&[&repeat.next[..], &[repeat.condition]].concat(), |id| graph[id].depends_on_any(&params));
    for position in changing {
        let (state, room) = (repeat.states[position], greatest_shape(graph, repeat, position));
        let (ty, shape) = (graph[state].ty, graph.shape(state));
        let (whole, empty) = (graph.new_state(ty, &room), graph.zeros(ty, &room));
        padded.states[position] = whole;
        padded.initial[position] = copied_into(graph, empty, repeat.initial[position]);
        let mut versions = IdMap::from_iter([(state, whole)]);
        padded.next[position] = updated(graph, repeat.next[position], state, &mut versions);
        replacements.insert(state, graph.build_with(&shape, |graph, at| graph.index(whole, at)));
        // A read through the view would cost a pass over it, on the way back.
        for &read in &within {
            if graph[read].op == Op::Index && holds_in_place(graph, graph[read].operands[0], state) {
                let version = updated(graph, graph[read].operands[0], state, &mut versions);
                replacements.insert(read, graph.index(version, &graph[read].operands.clone()[1..]));
            }
        }
    }
    padded.next.push(padded.condition);
    padded.next = graph.replace_within(&padded.next, &params, replacements);
    padded.condition = padded.next.pop().unwrap_or(padded.condition);
    graph.repeat(&padded)
}

/// The greatest size that each axis of a state reaches.
fn greatest_shape(graph: &mut Graph, repeat: &Loop, position: usize) -> Vec<Id> {
    let [mut shape, first, next] =
        [&repeat.states, &repeat.initial, &repeat.next].map(|list| graph.shape(list[position]));
    for (axis, size) in shape.iter_mut().enumerate() {
        if graph[*size].depends_on_any(&repeat.states) {
            let (mut measuring, most) = (repeat.clone(), graph.new_size_state());
            measuring.states.push(most);
            measuring.initial.push(first[axis]);
            measuring.next.push(graph.binary(Binary::Max, most, next[axis]));
            *size = graph.repeat(&measuring)[repeat.states.len()];
        }
    }
    shape
}

/// The padded form of `array`. `versions` has those found so far, of which the first is that of `state`.
fn updated(graph: &mut Graph, array: Id, state: Id, versions: &mut IdMap<Id>) -> Id {
    if let Some(&version) = versions.get(&array) {
        return version;
    }
    let version = match graph[array].op {
        _ if !holds_in_place(graph, array, state) => copied_into(graph, versions[&state], array),
        Op::Scatter { combine, binders } => {
            let scatter = Scatter::from_operands(combine, binders as usize, &graph.open(array));
            let base = updated(graph, scatter.base, state, versions);
            graph.scatter(Scatter { base, ..scatter })
        }
        _ => updated(graph, graph[array].operands[0], state, versions),
    };
    versions.insert(array, version);
    version
}

/// Whether the array is the state, but for being grown and updated.
fn holds_in_place(graph: &Graph, array: Id, state: Id) -> bool {
    match graph[array].op {
        Op::Grow | Op::Binding(_) => holds_in_place(graph, graph[array].operands[0], state),
        Op::Scatter { binders, .. } => holds_in_place(graph, graph[array].operands[binders as usize], state),
        _ => array == state,
    }
}

fn copied_into(graph: &mut Graph, base: Id, array: Id) -> Id {
    let binders = graph.new_indices(&graph.shape(array));
    let (when, value) = (graph.bool(true), graph.index(array, &binders));
    graph.scatter(Scatter { combine: None, indices: binders.clone(), binders, base, when, value })
}
