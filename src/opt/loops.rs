//! Removes the states of a loop that nothing needs, or that never change.

use std::collections::BTreeMap;

use crate::ir::{Graph, Id, IdMap, Loop, Op};

/// Replacements for the results of each loop that can be made smaller.
pub fn prune(graph: &mut Graph, roots: &[Id]) -> IdMap<Id> {
    let mut results: BTreeMap<Id, Vec<(usize, Id)>> = BTreeMap::new();
    for id in graph.reachable(roots, |_| true) {
        if let Op::Get(position) = graph[id].op {
            results.entry(graph[id].operands[0]).or_default().push((position as usize, id));
        }
    }
    let mut replacements = IdMap::default();
    for (source, results) in results {
        graph.span = graph[source].span;
        let wanted: Vec<usize> = results.iter().map(|&(position, _)| position).collect();
        if let Some(last) = graph[source].as_loop().and_then(|repeat| smaller(graph, &repeat, wanted)) {
            replacements.extend(results.into_iter().map(|(position, id)| (id, last[position])));
        }
    }
    replacements
}

/// The last value of each wanted state, from a smaller loop if there is one.
fn smaller(graph: &mut Graph, repeat: &Loop, wanted: Vec<usize>) -> Option<Vec<Id>> {
    let mut last = repeat.initial.clone();
    if graph.known_int(graph.extent(repeat.counter)) == Some(0) || graph.as_bool(repeat.condition) == Some(false) {
        return Some(last);
    }
    if graph.known_int(graph.extent(repeat.counter)) == Some(1) && graph.as_bool(repeat.condition) == Some(true) {
        let (params, values) = ([&[repeat.counter], &repeat.states[..]].concat(), [vec![graph.int(0)], last].concat());
        return Some(graph.substitute_all(&repeat.next, &params, &values));
    }
    let positions = 0..repeat.states.len();
    let is_fixed =
        |&position: &usize| [repeat.states[position], repeat.initial[position]].contains(&repeat.next[position]);
    let (fixed, changing): (Vec<usize>, Vec<usize>) = positions.partition(is_fixed);
    let needed = needed_states(graph, repeat, wanted);
    let kept: Vec<usize> = changing.into_iter().filter(|position| needed.contains(position)).collect();
    if kept.len() == repeat.states.len() {
        return None;
    }
    let of = |list: &[Id], positions: &[usize]| positions.iter().map(|&position| list[position]).collect::<Vec<_>>();
    let parts = [of(&repeat.states, &kept), of(&repeat.next, &kept), vec![repeat.condition]].concat();
    let parts = graph.substitute_all(&parts, &of(&repeat.states, &fixed), &of(&repeat.initial, &fixed));
    let pruned = Loop {
        counter: repeat.counter,
        states: parts[..kept.len()].to_vec(),
        initial: of(&repeat.initial, &kept),
        condition: parts[2 * kept.len()],
        next: parts[kept.len()..2 * kept.len()].to_vec(),
    };
    for (position, result) in kept.into_iter().zip(graph.repeat(&pruned)) {
        last[position] = result;
    }
    Some(last)
}

fn needed_states(graph: &Graph, repeat: &Loop, mut needed: Vec<usize>) -> Vec<usize> {
    let mut readers = vec![repeat.condition];
    readers.extend(needed.iter().flat_map(|&position| [repeat.next[position], repeat.states[position]]));
    while let Some(reader) = readers.pop() {
        for (position, &state) in repeat.states.iter().enumerate() {
            if graph[reader].depends_on(state) && !needed.contains(&position) {
                needed.push(position);
                readers.push(repeat.next[position]);
            }
        }
    }
    needed
}
