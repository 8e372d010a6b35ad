//! What a schedule depends on in the loops of one array or reduction: where the costly work is, and how memory is read.

use super::machine::Machine;
use super::moves::Move;
use crate::ir::{Binary, Costs, Graph, Id, IdSet, Op};

/// Trailing axes with this few elements in all are written out, so that they share what they have in common.
const MAX_TAIL: i64 = 4;
/// With loops inside there is more to share.
pub const MAX_TAIL_WITH_LOOPS: i64 = 16;
const MAX_TAIL_NODES: i64 = 2048;
/// With this many columns, lanes do well to run along a row.
pub const WIDE: f64 = 32.0;

/// The leading axes are *rows*, on which the outermost inner loops depend. Then come *columns*, and then a *tail* that
/// each lane runs through by itself. A reduction that stands alone has no axes, and is its own inner loop.
pub struct Survey {
    pub rows: Vec<Id>,
    pub columns: Vec<Id>,
    pub tail: Vec<Id>,
    /// The inner loops that run once for each row.
    pub loops: Vec<Id>,
    /// Those of them that are reductions.
    pub reductions: Vec<Id>,
    /// The terms of the longest of those.
    pub length: f64,
    /// How many of their reads find the next term nearer in memory than the next row, and how many the reverse.
    pub reads_along: usize,
    pub reads_across: usize,
    /// How many of their reads are the same for neighbouring rows.
    pub reads_shared: usize,
    /// Whether every read is of a whole array of this shape, element by element.
    pub is_dense: bool,
    /// Whether most reads run along the last axis, so that a lane could load them in packets.
    pub reads_line_up: bool,
    pub element_bytes: usize,
    pub nodes: usize,
    pub work: f64,
}

impl Survey {
    pub fn of(graph: &mut Graph, costs: &mut Costs, id: Id) -> Self {
        let is_reduction = matches!(graph[id].op, Op::Reduce(_));
        let binders = if is_reduction { Vec::new() } else { graph[id].binders().to_vec() };
        let within = graph.nodes_within(id);
        let mut heavy = if is_reduction { vec![(id, 0)] } else { graph.body_nodes(id) };
        heavy.retain(|&(inner, _)| graph[inner].op.is_heavy());
        let reads: Vec<Id> = within.iter().copied().filter(|&inner| graph[inner].op == Op::Index).collect();
        let is_dense = graph[id].op == Op::Build
            && within.iter().all(|&inner| {
                graph[inner].op == Op::Index || !graph[inner].operands.iter().any(|at| binders.contains(at))
            })
            && reads.iter().all(|&read| {
                graph[read].operands[1..] == binders && graph.shape(graph[read].operands[0]) == graph.shape(id)
            });
        let axes = if is_dense { binders.len() } else { parallel_axes(graph, id, &binders, &heavy, within.len()) };
        let level = heavy.iter().map(|&(_, level)| level).fold(axes, usize::min);
        let loops: Vec<Id> = heavy.iter().filter(|&&(_, at)| at.min(axes) == level).map(|&(inner, _)| inner).collect();
        let reductions: Vec<Id> =
            loops.iter().copied().filter(|&inner| matches!(graph[inner].op, Op::Reduce(_))).collect();
        let stored =
            Some(&id).filter(|_| !matches!(graph[id].op, Op::Scatter { combine: Some(_), .. } | Op::Reduce(_)));
        let mut survey = Survey {
            rows: binders[..level].to_vec(),
            columns: binders[level..axes].to_vec(),
            tail: binders[axes..].to_vec(),
            length: reductions.iter().map(|&inner| graph.estimate_count(graph[inner].binders())).fold(0.0, f64::max),
            loops,
            reductions,
            reads_along: 0,
            reads_across: 0,
            reads_shared: 0,
            is_dense,
            reads_line_up: binders.last().is_none_or(|&last| lines_up(graph, &reads, &binders, last)),
            element_bytes: reads.iter().chain(stored).map(|&read| graph[read].ty.bytes()).max().unwrap_or(8),
            nodes: within.len(),
            work: costs.work(graph, id),
        };
        for reduction in survey.reductions.clone() {
            survey.count_reads(graph, reduction);
        }
        survey
    }

    fn count_reads(&mut self, graph: &mut Graph, reduction: Id) {
        let (Some(&row), term) = (self.rows.last(), graph[reduction].operands[0]) else { return };
        for read in graph.nodes_within(reduction) {
            if graph[read].op != Op::Index || !graph[read].depends_on(term) {
                continue;
            }
            match (step_in_memory(graph, read, term, term), step_in_memory(graph, read, row, term)) {
                (_, 0) => self.reads_shared += 1,
                (u64::MAX, u64::MAX) => {}
                (along, across) if along < across => self.reads_along += 1,
                _ => self.reads_across += 1,
            }
        }
    }

    /// Whether the lanes of a group share one row, or else each takes rows of its own.
    pub fn shares_rows(&self, graph: &Graph, machine: &Machine) -> bool {
        let few_rows = if self.reads_across > 0 { 16.0 } else { machine.few_rows };
        let is_wide = graph.estimate_count(&self.columns) >= WIDE && self.reads_across == 0;
        // With nothing to gain from neighbouring rows, a long row is better shared than split.
        let is_long = self.reads_across + self.reads_shared == 0 && self.length >= machine.lanes.into();
        (self.rows.is_empty() && !self.reductions.is_empty())
            || (self.length >= machine.min_shared_length
                && (self.reads_along > self.reads_across
                    || graph.estimate_count(&self.rows) < few_rows
                    || is_wide
                    || is_long))
    }

    /// Whether rows take their terms from a tile that the group loads together.
    pub fn is_tiled(&self, machine: &Machine) -> bool {
        machine.is_gpu() && self.length >= 128.0 && self.reads_shared > 0 && self.reads_along + self.reads_across == 0
    }

    /// How many rows one lane takes from each tile.
    pub fn rows_per_lane(&self, graph: &Graph, machine: &Machine) -> i64 {
        let nodes = self.nodes as f64 * graph.estimate_count(&self.tail);
        let is_worthwhile =
            self.is_tiled(machine) && graph.estimate_count(&self.rows[self.rows.len().saturating_sub(1)..]) >= 2048.0;
        if is_worthwhile && nodes <= 256.0 { machine.packet(self.element_bytes) } else { 1 }
    }
}

/// How far a read moves as `index` goes up by 1. With an index that its address is not linear in, it leaps anywhere.
pub fn step_in_memory(graph: &mut Graph, read: Id, index: Id, term: Id) -> u64 {
    let (operands, shape) = (graph[read].operands.clone(), graph.shape(graph[read].operands[0]));
    // A clamp to the end of an axis leaves all steps but the last few as they were.
    let unclamped = |&at: &Id| match (graph[at].op, &graph[at].operands[..]) {
        (Op::Binary(Binary::Min | Binary::Max), &[a, b])
            if !graph[b].depends_on(index) && !graph[b].depends_on(term) =>
        {
            a
        }
        _ => at,
    };
    let indices: Vec<Id> = operands[1..].iter().map(unclamped).collect();
    let address = graph.address(&indices, &shape);
    let is_hidden = |atom: &Id| *atom != index && *atom != term && graph[*atom].depends_on(index);
    let linear = address.linear_in(index).filter(|_| !address.atoms().iter().any(is_hidden));
    linear.map_or(u64::MAX, |(step, _)| step.unsigned_abs())
}

fn lines_up(graph: &Graph, reads: &[Id], binders: &[Id], last: Id) -> bool {
    let is_scattered = |read: Id| {
        let is_hidden = |atom: Id| atom != last && graph[atom].depends_on(last);
        Move::of_read(graph, read, binders).is_none()
            && graph[read].operands[1..].iter().any(|&index| graph.polynomial(index).atoms().into_iter().any(is_hidden))
    };
    2 * reads.iter().filter(|&&read| is_scattered(read)).count() <= reads.len()
}

/// How many leading axes can be spread over the machine, and are worth it.
fn parallel_axes(graph: &Graph, id: Id, binders: &[Id], loops: &[(Id, usize)], nodes: usize) -> usize {
    if matches!(graph[id].op, Op::Scan(_)) {
        return binders.len() - 1;
    }
    if let Some(dependent) = binders.iter().position(|&binder| graph[graph.extent(binder)].depends_on_any(binders)) {
        return dependent;
    }
    let (most, least_axes) = if loops.is_empty() { (MAX_TAIL, 1) } else { (MAX_TAIL_WITH_LOOPS, 0) };
    // Loops that differ along an axis gain from running as one only if they read the same or neighbouring elements.
    let gains = |axis: Id, inner: Id| {
        let is_near =
            |read: Id| graph[read].op == Op::Index && (!graph[read].depends_on(axis) || graph[read].body() == axis);
        !graph[inner].depends_on(axis) || graph.nodes_within(inner).into_iter().any(is_near)
    };
    let (mut axes, mut tail) = (binders.len(), 1i64);
    while axes > least_axes && loops.iter().all(|&(inner, _)| gains(binders[axes - 1], inner)) {
        tail = tail.saturating_mul(graph.known_int(graph.extent(binders[axes - 1])).unwrap_or(i64::MAX).max(1));
        if tail > most || tail * nodes as i64 > MAX_TAIL_NODES {
            break;
        }
        axes -= 1;
    }
    axes
}

/// The nodes within a loop that it computes whichever way its choices go.
pub fn unconditional(graph: &Graph, id: Id) -> IdSet {
    let (mut found, mut stack) = (IdSet::default(), vec![id]);
    while let Some(inner) = stack.pop() {
        let node = &graph[inner];
        if (inner == id || node.free.iter().any(|&param| !graph[id].depends_on(param))) && found.insert(inner) {
            stack.extend(if node.op == Op::Select { &node.operands[..1] } else { &node.operands[..] });
        }
    }
    found
}
