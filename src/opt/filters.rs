//! Writes the items that a mask keeps straight to their places, where their positions serve only to fetch them.

use super::sites::users;
use crate::ir::{Binary, Graph, Id, IdMap, Monoid, Op, Reducer, Scatter};

/// An item is then computed whether it is kept or not, so it must be slight.
const MAX_ITEM_NODES: usize = 12;

/// An update, for each vector that is made from a list of positions.
pub fn find(graph: &mut Graph, roots: &[Id]) -> IdMap<Id> {
    let (nodes, users) = (graph.reachable(roots, |_| true), users(graph, roots));
    nodes.into_iter().filter_map(|id| Some((id, written_in_place(graph, id, &users)?))).collect()
}

fn written_in_place(graph: &mut Graph, id: Id, users: &IdMap<usize>) -> Option<Id> {
    let (Op::Build, &[index, item]) = (graph[id].op, &graph[id].operands[..]) else { return None };
    matches!(graph[graph.extent(index)].op, Op::Reduce(_)).then_some(())?;
    let within: Vec<Id> = graph.nodes_within(id).into_iter().filter(|&inner| inner != index).collect();
    let (&read, rest) = within.split_first().filter(|_| within.len() <= MAX_ITEM_NODES)?;
    let (Op::Index, &[positions, at]) = (graph[read].op, &graph[read].operands[..]) else { return None };
    let is_plain = |&inner: &Id| {
        let node = &graph[inner];
        !node.op.is_heavy() && !matches!(node.op, Op::Check(_)) && !node.operands.contains(&index)
    };
    // Equal loops share their nodes, so another loop may read the positions through one of these.
    let operands = within.iter().flat_map(|&inner| &graph[inner].operands);
    let is_alone = within.iter().map(|inner| users[inner]).sum::<usize>()
        == 1 + operands.filter(|operand| within.contains(operand)).count();
    (at == index && users[&positions] == 1 && is_alone && rest.iter().all(is_plain)).then_some(())?;

    let scatter = filled_in_order(graph, positions).filter(|_| graph.shape(positions) == graph.shape(id))?;
    graph.span = graph[id].span;
    let value = graph.replace_within(&[item], &[index], [(read, scatter.value)].into_iter().collect())[0];
    let base = graph.zeros(graph[id].ty, &graph.shape(id));
    Some(graph.scatter(Scatter { base, value, ..scatter }))
}

/// An update that puts each value after the last, in a vector just long enough. So nothing is left of its base.
fn filled_in_order(graph: &mut Graph, id: Id) -> Option<Scatter> {
    (graph[id].op == Op::Scatter { combine: None, binders: 1 }).then_some(())?;
    let scatter = Scatter::from_operands(None, 1, &graph.open(id));
    let (&[slot], &[length], position) = (&scatter.indices[..], &graph.shape(id)[..], scatter.binders[0]) else {
        return None;
    };
    let so_far = graph.with(Binary::Add, slot, 1);
    let (Op::Index, &[running, at]) = (graph[so_far].op, &graph[so_far].operands[..]) else { return None };
    let counted = graph.cast(scatter.when, graph[slot].ty);
    let mut counts = |node: Id, op: Op| {
        let (Some(&[index, term]), true) = (graph[node].operands.get(..), graph[node].op == op) else { return false };
        graph.extent(index) == graph.extent(position) && graph.substitute(term, &[index], &[position]) == counted
    };
    (at == position && counts(running, Op::Scan(Monoid::Add)) && counts(length, Op::Reduce(Reducer::Fold(Monoid::Add))))
        .then_some(scatter)
}
