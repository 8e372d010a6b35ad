//! What a GPU does with each result of a scan while it has that in hand. A scan that one map or update alone reads,
//! element by element, is never stored.

use super::machine::Machine;
use super::scan::{is_in_tiles, rotated};
use crate::ir::{Graph, Id, IdMap, Op, Scatter};

#[derive(Clone)]
pub struct Finish {
    pub scan: Id,
    /// The parameter that stands for the scan's element at the binders of `writes`.
    pub result: Id,
    /// False where the last chunk of a scan runs past the end.
    pub exists: Id,
    pub writes: Scatter,
}

/// For each of `nodes` that can finish a scan, the node by which it reads that. They come operands first.
pub fn readers(
    graph: &mut Graph,
    machine: &Machine,
    nodes: &[Id],
    roots: &[Id],
    is_here: impl Fn(&Graph, Id) -> bool,
) -> IdMap<Id> {
    let is_scan = |&id: &Id| machine.is_gpu() && matches!(graph[id].op, Op::Scan(_)) && is_here(graph, id);
    let scans: Vec<Id> = nodes.iter().copied().filter(is_scan).collect();
    if scans.is_empty() {
        return IdMap::default();
    }
    let mut sole_users: IdMap<Option<Id>> = roots.iter().map(|&root| (root, None)).collect();
    for &id in nodes.iter().rev() {
        let user = if is_here(graph, id) { Some(id) } else { sole_users[&id] };
        for &operand in &graph[id].operands {
            sole_users.entry(operand).and_modify(|other| *other = user.filter(|_| *other == user)).or_insert(user);
        }
    }
    let reader = |scan: Id| {
        let reader = sole_users[&scan].filter(|_| is_in_tiles(graph, machine, scan))?;
        Some((reader, only_read(graph, reader, scan)?))
    };
    scans.into_iter().filter_map(reader).collect()
}

fn only_read(graph: &mut Graph, reader: Id, scan: Id) -> Option<Id> {
    let node = graph[reader].clone();
    matches!(node.op, Op::Build | Op::Scatter { combine: None, .. }).then_some(())?;
    let within = graph.nodes_within(reader);
    let users: Vec<Id> = within.iter().copied().filter(|&id| graph[id].operands.contains(&scan)).collect();
    let is_light = within.iter().all(|&id| !graph[id].op.is_heavy()) && !node.operands.contains(&scan);
    let (&[read], true, Some((&last, rows))) = (&users[..], is_light, node.binders().split_last()) else { return None };
    let (shape, length) = (graph.shape(scan), graph.extent(last));
    (graph[read].op == Op::Index && shape.starts_with(&graph.extents(rows))).then_some(())?;
    let along = match shape[rows.len()..] {
        [whole] if whole == length => vec![last],
        [parts, chunk] if parts == graph.divide_up(length, chunk) => graph.unflatten(last, &[parts, chunk]),
        _ => return None,
    };
    (graph[read].operands[1..] == [rows, &along].concat()).then_some(read)
}

impl Finish {
    /// For an array that is the scan itself, or holds it with its last axis first.
    pub fn plain(graph: &mut Graph, array: Id) -> Finish {
        let scan = rotated(graph, array).unwrap_or(array);
        let (binders, always) = (graph.new_indices(&graph.shape(scan)), graph.bool(true));
        let (result, mut indices) = (graph.new_state(graph[scan].ty, &[]), binders.clone());
        indices.rotate_right(usize::from(array != scan));
        let writes = Scatter { combine: None, binders, base: array, when: always, value: result, indices };
        Finish { scan, result, exists: always, writes }
    }

    /// For one of [`readers`].
    pub fn by(graph: &mut Graph, reader: Id, read: Id) -> Finish {
        let (node, scan, always) = (graph[reader].clone(), graph[read].operands[0], graph.bool(true));
        let (old, shape) = (node.binders(), graph.shape(scan));
        let (base, parts) = match node.as_scatter() {
            Some(Scatter { base, when, value, indices, .. }) => (base, [&[when, value], &indices[..]].concat()),
            None => (reader, [&[always, node.body()], old].concat()),
        };
        let (binders, result, last) = (graph.new_indices(&shape), graph.new_state(graph[scan].ty, &[]), old.len() - 1);
        let position = graph.flat_position(&binders[last..], &shape[last..]);
        let exists = if shape.len() == old.len() { always } else { graph.less(position, graph.extent(old[last])) };
        let parts = graph.replace_within(&parts, old, [(read, result)].into_iter().collect());
        let parts = graph.substitute_all(&parts, old, &[&binders[..last], &[position]].concat());
        let writes = Scatter::from_operands(None, binders.len(), &[&binders[..], &[base], &parts].concat());
        Finish { scan, result, exists, writes }
    }

    /// What the writes are computed from.
    pub fn operands(&self) -> Vec<Id> {
        [&[self.exists, self.writes.when, self.writes.value], &self.writes.indices[..]].concat()
    }
}
