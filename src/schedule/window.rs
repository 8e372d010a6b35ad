//! Finds the sums that look up their terms all over one vector. A GPU serves about one scattered read of memory in each
//! cycle, and many of shared memory. So a group copies the vector there, a window at a time.

use super::machine::{Machine, power_of_two};
use super::survey::{Survey, step_in_memory};
use crate::ir::{Graph, Id, Op, Reducer};

/// The largest window. A GPU with less shared memory takes more of them.
pub const WINDOW_BYTES: i64 = 208 << 10;
/// A shorter vector lies in few lines of the cache, and each window of a longer one would repeat too much.
const VECTOR_BYTES: std::ops::RangeInclusive<i64> = 8 << 10..=3 * WINDOW_BYTES;
/// Each window repeats all of a term's work.
const MAX_NODES: usize = 48;
/// A longer sum would have to run in blocks.
const MAX_TERMS: f64 = 128.0;
const LEAST_GROUPS: f64 = 128.0;

/// The read to serve from shared memory, for reductions that run as one loop.
pub fn lookup(graph: &mut Graph, reductions: &[Id]) -> Option<Id> {
    let mut within = Vec::new();
    for &id in reductions {
        let nodes = graph.nodes_within(id);
        let is_light = nodes.len() <= MAX_NODES && nodes.iter().all(|&inner| !graph[inner].op.is_heavy());
        let is_alike = graph[id].operands[0] == graph[reductions[0]].operands[0];
        (is_light && is_alike && matches!(graph[id].op, Op::Reduce(Reducer::Fold(_)))).then_some(())?;
        within.extend(nodes.into_iter().map(|inner| (inner, graph[id].operands[0])));
    }
    let (read, _) = within.iter().copied().find(|&(read, term)| {
        let (Op::Index, &[vector, _]) = (graph[read].op, &graph[read].operands[..]) else { return false };
        let bytes =
            graph.known_int(graph.shape(vector)[0]).map(|length| length.saturating_mul(graph[read].ty.bytes() as i64));
        let looks_up = graph.reachable(&graph[read].operands[1..], |id| graph[id].depends_on(term));
        bytes.is_some_and(|bytes| VECTOR_BYTES.contains(&bytes))
            && looks_up.into_iter().any(|id| graph[id].op == Op::Index)
            && step_in_memory(graph, read, term, term) == u64::MAX
    })?;
    // Outside the window the read gives any element, which no check may see.
    let checks: Vec<Id> = within.iter().map(|&(id, _)| id).filter(|&id| matches!(graph[id].op, Op::Check(_))).collect();
    (!graph.reachable(&checks, |id| !graph[id].free.is_empty()).contains(&read)).then_some(read)
}

/// The lanes of a group, if the rows of a map look up enough to repay a copy for each group.
pub fn lanes(graph: &mut Graph, machine: &Machine, id: Id, survey: &Survey) -> Option<u32> {
    let is_plain = survey.loops == survey.reductions && survey.columns.is_empty() && survey.tail.is_empty();
    if !machine.has_large_shared
        || graph[id].op != Op::Build
        || !is_plain
        || survey.reads_along > 0
        || survey.length > MAX_TERMS
    {
        return None;
    }
    let vector = lookup(graph, &survey.reductions).map(|read| graph[read].operands[0])?;
    let rows = graph.estimate_count(&survey.rows);
    let lanes = power_of_two(rows / LEAST_GROUPS).clamp(128.0, 1024.0);
    let is_repaid = 4.0 * lanes * survey.length >= graph.estimate_elements(&graph.shape(vector));
    (is_repaid && rows >= 64.0 * lanes && !graph[vector].depends_on_any(&survey.rows)).then_some(lanes as u32)
}
