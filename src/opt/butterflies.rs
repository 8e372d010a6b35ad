//! Writes out a short loop whose turn decides which bits of an index to flip. Each turn then pairs elements that are a
//! known way apart, so that the scheduler can do several in one pass.

use crate::ir::{Binary, Graph, Id, IdMap, Loop, Op, Rule};

const MAX_TURNS: i64 = 64;
const MAX_NODES: usize = 16_000;
/// Over fewer elements a pass costs less than compiling it does.
const LEAST_ELEMENTS: f64 = 262_144.0;

#[derive(Default)]
pub struct Butterflies {
    /// The last states of each loop that has been looked at, if it is written out.
    results: IdMap<Option<Vec<Id>>>,
}

impl Rule for Butterflies {
    fn before(&mut self, graph: &mut Graph, id: Id) -> Option<Id> {
        let Op::Get(position) = graph[id].op else { return None };
        let source = graph[id].operands[0];
        let results = self.results.entry(source).or_insert_with(|| written_out(graph, source));
        results.as_ref().map(|results| results[position as usize])
    }

    fn after(&mut self, graph: &mut Graph, _original: Id, id: Id) -> Id {
        own_or_partner(graph, id).unwrap_or(id)
    }
}

/// A read at an index with one bit set or cleared, as a choice between the index and its partner.
fn own_or_partner(graph: &mut Graph, read: Id) -> Option<Id> {
    let (Op::Index, &[array, index]) = (graph[read].op, &graph[read].operands[..]) else { return None };
    let (Op::Binary(op @ (Binary::And | Binary::Or)), &[own, mask]) = (graph[index].op, &graph[index].operands[..])
    else {
        return None;
    };
    let (bit, length) =
        (graph.known_int(mask)? ^ if op == Binary::And { -1 } else { 0 }, graph.known_int(graph.shape(array)[0])?);
    let is_pair = bit > 0 && bit.count_ones() == 1 && length.trailing_zeros() > bit.trailing_zeros();
    if !is_pair || (length as f64) < LEAST_ELEMENTS || !graph.proves_within(own, graph.shape(array)[0]) {
        return None;
    }
    let (own_bit, partner) = (graph.with(Binary::And, own, bit), graph.with(Binary::Xor, own, bit));
    let is_clear = graph.with(Binary::Eq, own_bit, 0);
    let [own, partner] = [own, partner].map(|index| graph.index(array, &[index]));
    Some(if op == Binary::And { graph.select(is_clear, own, partner) } else { graph.select(is_clear, partner, own) })
}

fn written_out(graph: &mut Graph, id: Id) -> Option<Vec<Id>> {
    let repeat = graph[id].as_loop().filter(|repeat| graph.as_bool(repeat.condition) == Some(true))?;
    let turns = graph.known_int(graph.extent(repeat.counter)).filter(|&turns| turns <= MAX_TURNS)?;
    let within = graph.nodes_within(id);
    let is_large =
        |&map: &Id| graph[map].op == Op::Build && graph.estimate_count(graph[map].binders()) >= LEAST_ELEMENTS;
    let flips = |index: Id, own: Id| {
        let node = &graph[index];
        matches!(node.op, Op::Binary(Binary::Xor | Binary::And | Binary::Or))
            && node.operands.contains(&own)
            && node.depends_on(repeat.counter)
    };
    let is_butterfly = |&map: &Id| {
        let reads = graph.reachable(&[graph[map].body()], |inner| graph[inner].depends_on(graph[map].operands[0]));
        let indices = reads.into_iter().filter(|&read| graph[read].op == Op::Index).map(|read| graph[read].operands[1]);
        let parts =
            graph.reachable(&indices.collect::<Vec<_>>(), |inner| graph[inner].depends_on(graph[map].operands[0]));
        parts.into_iter().any(|part| flips(part, graph[map].operands[0]))
    };
    if within.len() * turns as usize > MAX_NODES || !within.iter().filter(|id| is_large(id)).any(is_butterfly) {
        return None;
    }
    let (repeat, zero) = (Loop::from_operands(&graph.open(id)), graph.int(0));
    let last = graph.several_turns(&repeat, zero, turns);
    Some(graph.substitute_all(&last, &repeat.states, &repeat.initial))
}
