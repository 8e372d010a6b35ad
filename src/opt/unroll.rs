//! Writes out short reductions, so that the parts of a small vector become scalars that loops can share.

use crate::ir::{Graph, Id, Op, Reducer, Rule};

const MAX_TERMS: i64 = 8;
/// The most nodes that the written-out terms may have together.
const MAX_NODES: usize = 256;
/// And the most loops, each of which may yet have much fused into it.
const MAX_LOOPS: usize = 24;

pub struct Unroll;

impl Rule for Unroll {
    fn after(&mut self, graph: &mut Graph, _original: Id, id: Id) -> Id {
        let (Op::Reduce(Reducer::Fold(monoid)), &[index, term]) = (graph[id].op, &graph[id].operands[..]) else {
            return id;
        };
        let Some(count @ 1..=MAX_TERMS) = graph.known_int(graph.extent(index)) else { return id };
        let within = graph.nodes_within(id);
        let loops = within.iter().filter(|&&inner| graph[inner].op.is_heavy()).count();
        if count as usize * within.len() > MAX_NODES || count as usize * loops > MAX_LOOPS {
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
