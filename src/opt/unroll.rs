//! Writes out short reductions, so that the parts of a small vector become scalars that loops can share.

use crate::ir::{Graph, Id, Op, Reducer, Rule};

const MAX_TERMS: i64 = 8;
/// The most nodes that the written-out terms may have together.
const MAX_NODES: usize = 256;

pub struct Unroll;

impl Rule for Unroll {
    fn after(&mut self, graph: &mut Graph, _original: Id, id: Id) -> Id {
        let (Op::Reduce(Reducer::Fold(monoid)), &[index, term]) = (graph[id].op, &graph[id].operands[..]) else {
            return id;
        };
        let Some(count @ 1..=MAX_TERMS) = graph.known_int(graph.extent(index)) else { return id };
        if count as usize * graph.nodes_within(id).len() > MAX_NODES {
            return id;
        }
        let term_at = |graph: &mut Graph, position: i64| {
            let position = graph.int(position);
            graph.substitute(term, &[index], &[position])
        };
        let first = term_at(graph, 0);
        (1..count).fold(first, |total, position| {
            let term = term_at(graph, position);
            graph.binary(monoid.binary(), total, term)
        })
    }
}
