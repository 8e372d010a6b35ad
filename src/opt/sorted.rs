//! Sorts keys themselves, where their positions serve only to fetch them.

use super::sites::users;
use crate::ir::{Binary, Graph, Id, IdMap, Library, Op, Scalar};

/// A read of the sorted keys, for each read of a key at its sorted position.
pub fn find(graph: &mut Graph, roots: &[Id]) -> IdMap<Id> {
    let (mut fetches, mut found) = (IdMap::<Vec<(Id, Id)>>::default(), IdMap::default());
    let nodes = graph.reachable(roots, |_| true);
    if !nodes.iter().any(|&id| graph[id].op == Op::Library(Library::ArgSort)) {
        return found;
    }
    let users = users(graph, roots);
    for read in nodes {
        if let Some(position) = position_fetched(graph, read, &users) {
            fetches.entry(graph[position].operands[0]).or_default().push((read, position));
        }
    }
    for (order, reads) in fetches.into_iter().filter(|(order, reads)| users[order] == reads.len()) {
        graph.span = graph[order].span;
        let sorted = graph.sorted(graph[order].operands[0]);
        for (read, position) in reads {
            found.insert(read, graph.index(sorted, &graph[position].operands.clone()[1..]));
        }
    }
    found
}

/// The element of `argsort(keys)` at which `read` takes one of those keys, if nothing else uses it.
fn position_fetched(graph: &mut Graph, read: Id, users: &IdMap<usize>) -> Option<Id> {
    (graph[read].op == Op::Index && graph[read].ty != Scalar::Text).then_some(())?;
    let index = graph[read].body();
    let position = if graph[index].op == Op::Binary(Binary::Confine) { graph[index].operands[0] } else { index };
    let (Op::Index, [order, at @ ..]) = (graph[position].op, &graph[position].operands.clone()[..]) else {
        return None;
    };
    (graph[*order].op == Op::Library(Library::ArgSort) && users[&index] == 1 && users[&position] == 1).then_some(())?;
    let (keys, at) = (graph[*order].operands[0], [&at[..at.len() - 1], &[index]].concat());
    let is_key = graph[read].operands[0] == keys && graph[read].operands[1..] == at
        || graph[keys].op == Op::Build
            && graph.substitute(graph[keys].body(), &graph[keys].operands.clone()[..at.len()], &at) == read;
    is_key.then_some(position)
}
