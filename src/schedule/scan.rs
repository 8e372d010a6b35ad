//! Rewrites a scan so that it fills the machine, and so that neighbouring lanes touch neighbouring elements.

use super::machine::Machine;
use super::survey::step_in_memory;
use crate::ir::{Binary, Graph, Id, Interval, Monoid, Op, Scalar};

/// The terms that a lane takes of a GPU's tile. It is odd, so that lanes do not meet in one bank of shared memory.
pub const TERMS_PER_LANE: i64 = 9;
/// With this many rows side by side in memory, each lane does well to scan one.
const LEAST_COLUMNS: f64 = 16.0;
/// Less than this is not worth another layout.
const LEAST_ELEMENTS: f64 = 16_384.0;
const LEAST_GROUPS: f64 = 256.0;
const MAX_SLIGHT_NODES: usize = 24;

#[derive(Clone, Copy)]
pub enum Change {
    /// Scan chunks of this length, then their totals, and combine the two.
    InChunks(i64, Totals),
    /// Store the scanned axis first.
    Rotate,
}

/// Where the totals of chunks come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Totals {
    /// The ends of their scans, which are therefore stored.
    Ends,
    /// A pass of their own over the terms. The scans then go straight to their reader.
    Ahead,
}

/// The scan that an array merely holds with its last axis first. One kernel makes both.
pub fn rotated(graph: &Graph, id: Id) -> Option<Id> {
    let (Op::Build, [first, others @ .., element]) = (graph[id].op, &graph[id].operands[..]) else { return None };
    let (Op::Index, [scan, at @ .., last]) = (graph[*element].op, &graph[*element].operands[..]) else { return None };
    let is_whole = matches!(graph[*scan].op, Op::Scan(_)) && !graph[*scan].depends_on_any(graph[id].binders());
    let is_rotation = is_whole && !others.is_empty() && at == others && last == first;
    (is_rotation && graph.shape(*scan) == graph.extents(&graph[*element].operands[1..])).then_some(*scan)
}

/// Whether a scan's next row is nearer in memory than its next term.
pub fn runs_down_columns(graph: &mut Graph, id: Id) -> bool {
    let &[.., row, term] = graph[id].binders() else { return false };
    let reads =
        graph.nodes_within(id).into_iter().filter(|&read| graph[read].op == Op::Index && graph[read].depends_on(term));
    let votes = reads.collect::<Vec<_>>().into_iter().map(|read| {
        let [along, across] = [term, row].map(|index| step_in_memory(graph, read, index, term));
        if across == 0 { 0 } else { along.cmp(&across) as i32 }
    });
    votes.sum::<i32>() > 0 && graph.estimate_count(&[row]) >= LEAST_COLUMNS
}

/// Whether a GPU's group takes the scan through shared memory.
pub fn is_in_tiles(graph: &mut Graph, machine: &Machine, id: Id) -> bool {
    let is_light = graph.nodes_within(id).into_iter().all(|inner| !graph[inner].op.is_heavy());
    let is_long = graph.estimate_count(&graph[id].binders()[graph[id].rank - 1..]) > 4.0;
    let is_large = graph.estimate_count(graph[id].binders()) > 32.0;
    machine.is_gpu() && is_light && is_long && is_large && !runs_down_columns(graph, id)
}

/// Whether computing the terms twice is cheaper than storing and reading the results.
fn has_slight_terms(graph: &Graph, id: Id) -> bool {
    let within = graph.nodes_within(id);
    let mut arrays = within.iter().filter(|&&read| graph[read].op == Op::Index).map(|&read| graph[read].operands[0]);
    let first = arrays.next();
    within.len() <= MAX_SLIGHT_NODES && arrays.all(|other| Some(other) == first)
}

/// `is_finished` tells whether its results are used one by one, and for one array only.
pub fn choose(graph: &mut Graph, machine: &Machine, id: Id, is_rotated: bool, is_finished: bool) -> Option<Change> {
    let (rows, term) = graph[id].binders().split_at(graph[id].rank - 1);
    let (rows, length) = (graph.estimate_count(rows).max(1.0), graph.estimate_count(term));
    if is_in_tiles(graph, machine, id) {
        let tile = TERMS_PER_LANE * i64::from(machine.lanes);
        let totals = if is_finished && has_slight_terms(graph, id) { Totals::Ahead } else { Totals::Ends };
        return (rows < LEAST_GROUPS && length > 4.0 * tile as f64).then_some(Change::InChunks(tile, totals));
    }
    let is_down = rows * length >= LEAST_ELEMENTS && runs_down_columns(graph, id);
    let lanes_to_fill = if is_down { machine.lanes_to_fill / 8.0 } else { machine.lanes_to_fill };
    match rows < lanes_to_fill && length > 16.0 * machine.scan_chunk as f64 {
        true => Some(Change::InChunks(machine.scan_chunk, Totals::Ends)),
        false => (is_down && !is_rotated).then_some(Change::Rotate),
    }
}

/// A map with the scan's value, whose elements cost little more than a read.
pub fn apply(graph: &mut Graph, id: Id, change: Change) -> Option<Id> {
    match change {
        Change::InChunks(chunk, totals) => in_chunks(graph, id, chunk, totals),
        Change::Rotate => {
            let mut shape = graph.shape(id);
            let place = graph.new_indices(&shape);
            shape.rotate_right(1);
            let stored = graph.build_with(&shape, |graph, at| graph.index(id, &[&at[1..], &at[..1]].concat()));
            let (rows, term) = place.split_at(place.len() - 1);
            let element = graph.index(stored, &[term, rows].concat());
            Some(graph.build(&place, element))
        }
    }
}

fn in_chunks(graph: &mut Graph, id: Id, chunk: i64, totals: Totals) -> Option<Id> {
    let Op::Scan(monoid) = graph[id].op else { return None };
    let (is_down, ty, operands) = (runs_down_columns(graph, id), graph[id].ty, graph.open(id));
    let [rows @ .., index, term] = &operands[..] else { return None };
    // The rows that lie side by side stay the ones that lanes run across.
    let in_order = |part: Id, within: Id| match is_down {
        true => [&[part], rows, &[within]].concat(),
        false => [rows, &[part, within]].concat(),
    };
    let (length, size) = (graph.extent(*index), graph.int(chunk));
    let (parts, within) = (graph.divide_up(length, size), graph.new_index(size));
    let part = graph.new_index(parts);
    let start = graph.mul(part, size);
    // What the last chunk computes past the end is never read.
    let (position, last) = (graph.add(start, within), graph.with(Binary::Sub, length, 1));
    let position = graph.binary(Binary::Min, position, last);
    let term = graph.substitute(*term, &[*index], &[position]);
    let sums = graph[term].interval.times(Interval { low: 0, high: chunk.into() });
    let is_count = monoid == Monoid::Add && ty == Scalar::I64 && sums.fits(Scalar::I32);
    let term = graph.cast(term, if is_count { Scalar::I32 } else { ty });
    let local = graph.scan(monoid, &in_order(part, within), term);
    let read = |graph: &mut Graph, part: Id, within: Id| {
        let element = graph.index(local, &in_order(part, within));
        graph.cast(element, ty)
    };

    let (before, end) = (graph.with(Binary::Sub, part, 1), graph.int(chunk - 1));
    let before = graph.with(Binary::Max, before, 0);
    let (is_first, identity) = (graph.with(Binary::Eq, part, 0), graph.constant(monoid.identity(ty)));
    let total_before = match totals {
        Totals::Ends => read(graph, before, end),
        Totals::Ahead => {
            let total = graph.fold(monoid, &[within], term);
            let totals = graph.build(&[rows, &[part]].concat(), total);
            let total = graph.index(totals, &[rows, &[before]].concat());
            graph.cast(total, ty)
        }
    };
    let total_before = graph.select(is_first, identity, total_before);
    let carries = graph.scan(monoid, &[rows, &[part]].concat(), total_before);

    let at = graph.unflatten(*index, &[parts, size]);
    let (carry, rest) = (graph.index(carries, &[rows, &at[..1]].concat()), read(graph, at[0], at[1]));
    let element = graph.binary(monoid.binary(), carry, rest);
    Some(graph.build(&operands[..operands.len() - 1], element))
}
