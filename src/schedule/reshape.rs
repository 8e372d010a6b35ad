//! Rewrites the arrays and reductions of a block until each fills the machine and repeats no costly work.

use rustc_hash::FxHashSet;

use super::linear::{factors_of, read_lifted};
use super::machine::{Machine, power_of_two};
use super::mapping::{own_axes, shared_bins};
use super::regroup::{for_all, in_turns, interchange, part_grain, privatize, split, stored_update};
use super::serialize::is_long_update;
use super::survey::{MAX_TAIL_WITH_LOOPS, Survey, WIDE, unconditional};
use super::{finish, scan};
use crate::ir::{Costs, Graph, Id, IdMap, IdSet, Library, Monoid, Op, Reducer, Rule, rewrite};

/// Each round can make new arrays that want another, but no change is ever undone.
const MAX_ROUNDS: usize = 16;
/// An array that the program did not write may always have this many elements.
const SPARE_ELEMENTS: f64 = 1_048_576.0;
/// And this many, if each lane would otherwise make its part for itself.
const MOST_STORED: f64 = 64.0 * SPARE_ELEMENTS;
/// Less work than this is not worth an array.
const WORTH_STORING: f64 = 48.0;
/// A term with this much work has a loop of its own.
const COSTLY_TERM: f64 = 1000.0;
/// A larger array does badly in each lane's own memory.
const MAX_PRIVATE: f64 = 64.0;

/// The most sums that a lane keeps at once.
const MAX_SUMS: i64 = 1024;

/// A change to one node.
#[derive(Clone, Copy)]
enum Change {
    /// Compute it ahead, for every setting of the parallel loops that it depends on.
    Store,
    /// Read from an array that was made ahead in that way.
    ReadStored,
    /// Make a long update ahead in that way, so that the host's loop holds nothing else.
    StoreUpdate,
    /// Reduce chunks first, into an array with this many of the old axes after the new one.
    Split {
        chunk: i64,
        axes_after: usize,
    },
    /// Sum for every value of its last axis at once, into an array of the lane's own, in this many parts.
    Interchange(i64),
    /// Sum this many terms at a time, for every setting of its axes, in a loop on the host.
    InTurns(i64),
    Scan(scan::Change),
    /// Add into this many copies first.
    Privatize(i64),
}

/// What `roots` become. `params` are those that the block has, and `is_done` tells what it must leave alone.
pub fn reshape(
    graph: &mut Graph,
    machine: &Machine,
    params: &[Id],
    is_done: &dyn Fn(Id) -> bool,
    roots: &[Id],
) -> Vec<Id> {
    let mut reshaper = Reshaper {
        machine,
        params,
        is_done,
        costs: Costs::default(),
        changes: IdMap::default(),
        rotated: IdSet::default(),
        finished: IdSet::default(),
        views: IdSet::default(),
    };
    let (mut roots, mut settled) = (roots.to_vec(), IdSet::default());
    for _ in 0..MAX_ROUNDS {
        let nodes = graph.reachable(&roots, |id| !is_done(id));
        reshaper.rotated = nodes.iter().filter_map(|&id| scan::rotated(graph, id)).collect();
        let is_here = |graph: &Graph, id: Id| graph[id].free.iter().all(|param| params.contains(param));
        let reads = finish::readers(graph, machine, &nodes, &roots, is_here).into_values();
        reshaper.finished = reads.map(|read| graph[read].operands[0]).chain(roots.iter().copied()).collect();
        for id in nodes {
            let is_parallel = matches!(graph[id].op, Op::Build | Op::Reduce(_) | Op::Scan(_) | Op::Scatter { .. });
            if is_parallel && reshaper.own_params(graph, id).is_empty() && !settled.contains(&id) {
                let changes = reshaper.changes_for(graph, id);
                settled.extend(changes.is_empty().then_some(id));
                reshaper.changes.extend(changes);
            }
        }
        if reshaper.changes.is_empty() {
            break;
        }
        roots = rewrite(graph, &roots, &mut reshaper);
        reshaper.changes.clear();
    }
    roots
}

struct Reshaper<'a> {
    machine: &'a Machine,
    params: &'a [Id],
    is_done: &'a dyn Fn(Id) -> bool,
    costs: Costs,
    changes: IdMap<Change>,
    /// The scans that are stored with their last axis first.
    rotated: IdSet,
    /// The roots, and the scans that only one map or update reads.
    finished: IdSet,
    /// Maps that were made in this round, and that cost too little to store for a reader.
    views: IdSet,
}

impl Rule for Reshaper<'_> {
    fn keeps(&self, id: Id) -> bool {
        (self.is_done)(id)
    }

    fn after(&mut self, graph: &mut Graph, original: Id, id: Id) -> Id {
        if let (Op::Index, [view, indices @ ..]) = (graph[id].op, &graph[id].operands.clone()[..])
            && self.views.contains(view)
        {
            return graph.substitute(graph[*view].body(), &graph[*view].operands.clone()[..indices.len()], indices);
        }
        let Some(&change) = self.changes.get(&original).filter(|_| graph[original].op == graph[id].op) else {
            return id;
        };
        let changed = match change {
            Change::Store => self.stored(graph, id, &[]),
            Change::ReadStored => self.stored(graph, graph[id].operands[0], &graph[id].operands.clone()[1..]),
            Change::StoreUpdate => self.axes(graph, id).map(|axes| stored_update(graph, id, &axes)),
            Change::Split { chunk, axes_after } => {
                self.axes(graph, id).and_then(|axes| split(graph, id, axes, chunk, axes_after))
            }
            Change::Interchange(parts) => self.axes(graph, id).and_then(|axes| interchange(graph, id, &axes, parts)),
            Change::InTurns(terms) => self.axes(graph, id).map(|axes| in_turns(graph, id, &axes, terms)),
            Change::Scan(change) => scan::apply(graph, id, change).inspect(|&view| _ = self.views.insert(view)),
            Change::Privatize(copies) => privatize(graph, id, copies),
        };
        changed.unwrap_or(id)
    }
}

impl Reshaper<'_> {
    /// The parameters of a node that the block does not have, outermost first.
    fn own_params(&self, graph: &Graph, id: Id) -> Vec<Id> {
        let mut params: Vec<Id> = graph[id].free.iter().copied().filter(|param| !self.params.contains(param)).collect();
        params.sort_by_key(|&param| graph.level(param));
        params
    }

    /// Those parameters, if they can be the axes of an array.
    fn axes(&self, graph: &Graph, id: Id) -> Option<Vec<Id>> {
        let params = self.own_params(graph, id);
        let is_axis = |&param: &Id| {
            graph[param].rank == 0 && graph[param].operands.len() == 1 && self.own_params(graph, param).len() == 1
        };
        params.iter().all(is_axis).then_some(params)
    }

    fn changes_for(&mut self, graph: &mut Graph, id: Id) -> Vec<(Id, Change)> {
        let room = if graph[id].op == Op::Build { 4.0 * graph.estimate_count(graph[id].binders()) } else { 0.0 };
        let mut changes = Vec::new();
        self.find_repeats(graph, id, &[], room.max(SPARE_ELEMENTS), &mut FxHashSet::default(), &mut changes);
        if !changes.is_empty() {
            return changes;
        }
        let (machine, survey) = (self.machine, Survey::of(graph, &mut self.costs, id));
        let rows = graph.estimate_count(&survey.rows).max(1.0);
        match graph[id].op {
            Op::Scan(_) => {
                match scan::choose(graph, machine, id, self.rotated.contains(&id), self.finished.contains(&id)) {
                    Some(change) => vec![(id, Change::Scan(change))],
                    None if survey.work < 4.0 * machine.share_of(survey.work) => Vec::new(),
                    None => self.fill_machine(graph, id, &survey, rows),
                }
            }
            _ if survey.work < 4.0 * machine.share_of(survey.work) => Vec::new(),
            Op::Scatter { .. } if shared_bins(graph, machine, id, &survey).is_some() => Vec::new(),
            Op::Scatter { .. } if own_axes(graph, id) == Some(0) && !survey.rows.is_empty() => {
                let bins = graph.estimate_elements(&graph.shape(id));
                // A lone part would be the same update again.
                let parts = graph.estimate_count(&graph[id].binders()[..1]) / part_grain(graph, id) as f64;
                let most = (graph.estimate_count(graph[id].binders()) / (4.0 * bins)).min(parts);
                let copies = most.min(machine.histogram_copies) as i64;
                if copies > 1 { vec![(id, Change::Privatize(copies))] } else { Vec::new() }
            }
            _ => self.fill_machine(graph, id, &survey, rows),
        }
    }

    /// Finds loops that an outer loop would repeat unchanged, and arrays too large for a lane.
    fn find_repeats(
        &mut self,
        graph: &mut Graph,
        owner: Id,
        outer: &[Id],
        room: f64,
        seen: &mut FxHashSet<(Id, usize)>,
        changes: &mut Vec<(Id, Change)>,
    ) {
        let nest = [outer, graph[owner].binders()].concat();
        for inner in graph.nodes_within(owner) {
            let (node, params) = (graph[inner].clone(), self.own_params(graph, inner));
            let Some(depth) = nest.iter().rposition(|param| params.contains(param)) else { continue };
            if !(node.op.is_heavy() || node.op == Op::Index || matches!(node.op, Op::Get(_)))
                || !params.iter().all(|param| nest.contains(param))
                || !seen.insert((inner, nest.len()))
            {
                continue;
            }
            let count = self.axes(graph, inner).map_or(f64::INFINITY, |axes| graph.estimate_count(&axes));
            let ignored: Vec<Id> = nest[..depth].iter().copied().filter(|param| !params.contains(param)).collect();
            let repeats = graph.estimate_count(&ignored);
            let source = if matches!(node.op, Op::Get(_)) { node.operands[0] } else { inner };
            match node.op {
                Op::Index if matches!(graph[node.operands[0]].op, Op::Get(_) | Op::Scatter { .. } | Op::Select) => {
                    changes.extend(self.instead_of_remaking(graph, owner, &nest, inner, room))
                }
                Op::Index => changes.extend(
                    self.is_better_stored(graph, node.operands[0], room).then_some((inner, Change::ReadStored)),
                ),
                Op::Reduce(_) | Op::Get(_)
                    if node.rank == 0
                        && repeats > MAX_TAIL_WITH_LOOPS as f64
                        && count <= room
                        && self.costs.work(graph, source) >= WORTH_STORING =>
                {
                    changes.push((guarded(graph, owner, inner), Change::Store));
                }
                Op::Reduce(Reducer::Fold(Monoid::Add)) if self.repeats_along_last_axis(graph, inner, room) => {
                    let rows = count / graph.estimate_count(&params[params.len() - 1..]);
                    let parts =
                        (self.machine.lanes_to_fill / 4.0 / rows).min(graph.estimate_count(node.binders()) / 128.0);
                    changes.push((inner, Change::Interchange(parts.min(room / count).max(1.0) as i64)));
                }
                Op::Scatter { .. } if is_long_update(graph, inner, &params) => {
                    let (shape, body) = (graph.shape(inner), &graph[graph[owner].body()]);
                    let is_stored = body.op == Op::Index && body.operands[0] == inner;
                    let is_rectangular = shape.iter().all(|&size| !graph[size].depends_on_any(&params));
                    let fits = count * graph.estimate_elements(&shape) <= room;
                    changes.extend((fits && is_rectangular && !is_stored).then_some((inner, Change::StoreUpdate)));
                }
                Op::Reduce(_) | Op::Build | Op::Scan(_) => {
                    self.find_repeats(graph, inner, &nest[..=depth], room, seen, changes)
                }
                _ => {}
            }
        }
    }

    /// An array that cannot be fused, such as a loop's result, is made whole for any one element that is read. This is the
    /// change that keeps outer loops from having it made again for each, if they would.
    fn instead_of_remaking(
        &self,
        graph: &mut Graph,
        owner: Id,
        nest: &[Id],
        read: Id,
        room: f64,
    ) -> Option<(Id, Change)> {
        let array = graph[read].operands[0];
        let (axes, shape) = (self.axes(graph, array)?, graph.shape(array));
        let depth = nest.iter().rposition(|param| axes.contains(param))?;
        let ignored: Vec<Id> = nest[..depth].iter().copied().filter(|param| !axes.contains(param)).collect();
        let is_rectangular = shape.iter().all(|&size| !graph[size].depends_on_any(&axes));
        (is_rectangular && graph.estimate_count(&ignored) > MAX_TAIL_WITH_LOOPS as f64).then_some(())?;
        let (elements, room) = (graph.estimate_count(&axes) * graph.estimate_elements(&shape), room.max(MOST_STORED));
        let is_term =
            graph[owner].op == Op::Reduce(Reducer::Fold(Monoid::Add)) && axes.contains(&graph[owner].operands[0]);
        if is_term {
            let terms = graph.estimate_count(graph[owner].binders());
            let at_once = (room / 2.0 / (elements / terms)).clamp(1.0, self.machine.lanes_to_fill);
            if terms > 2.0 * at_once || (terms > 1.0 && elements > room) {
                return Some((owner, Change::InTurns(at_once as i64)));
            }
        }
        (elements <= room).then_some((read, Change::ReadStored))
    }

    /// Whether most of a sum's term is the same along the last axis around it, and too large to store.
    fn repeats_along_last_axis(&mut self, graph: &Graph, sum: Id, room: f64) -> bool {
        let axes = self.axes(graph, sum).unwrap_or_default();
        let Some((axis, rows)) = axes.split_last() else { return false };
        let (index, length) = (graph[sum].operands[0], graph.known_int(graph.extent(*axis)).unwrap_or(0));
        if !(MAX_TAIL_WITH_LOOPS + 1..=MAX_SUMS).contains(&length)
            || graph[index].depends_on(*axis)
            || graph.estimate_count(&[rows, &[index]].concat()) <= room
        {
            return false;
        }
        let (mut same, mut varying) = (0.0, 0.0);
        for (inner, _) in graph.body_nodes(sum) {
            *(if graph[inner].depends_on(*axis) { &mut varying } else { &mut same }) += self.costs.work(graph, inner);
        }
        same >= WORTH_STORING / 2.0 && same > 2.0 * varying
    }

    /// Whether an array that each lane would make for itself is better made for all at once.
    fn is_better_stored(&self, graph: &mut Graph, array: Id, room: f64) -> bool {
        let (Some(axes), shape) = (self.axes(graph, array).filter(|axes| !axes.is_empty()), graph.shape(array)) else {
            return false;
        };
        let size = graph.estimate_elements(&shape);
        let is_rectangular = shape.iter().all(|&size| !graph[size].depends_on_any(&axes));
        let elements = size * graph.estimate_count(&axes);
        match graph[array].op {
            Op::Build | Op::Scan(_) => is_rectangular && size > MAX_PRIVATE && elements <= room.max(MOST_STORED),
            Op::Library(Library::ArgSort | Library::Sort | Library::Algebra(_)) => {
                let factors = factors_of(graph, array).filter(|&factors| graph[factors].depends_on_any(&axes));
                is_rectangular
                    && elements <= room.max(MOST_STORED)
                    && factors.is_none_or(|factors| self.is_better_stored(graph, factors, room))
            }
            _ => false,
        }
    }

    /// Finds more parallel work where there are too few rows, in the columns or in the rows' own reductions.
    fn fill_machine(&mut self, graph: &mut Graph, id: Id, survey: &Survey, rows: f64) -> Vec<(Id, Change)> {
        let (machine, always) = (self.machine, unconditional(graph, id));
        let shares_rows = survey.shares_rows(graph, machine);
        let columns = graph.estimate_count(&survey.columns);
        let terms = rows * survey.length;
        let least_chunk = power_of_two(machine.share_of(survey.work) * terms / survey.work).max(machine.lanes.into());
        // Groups that are few and long would leave most of a GPU idle in their last wave.
        let is_costly = machine.is_gpu() && survey.work >= COSTLY_TERM * terms;
        let waves = if is_costly || (!shares_rows && survey.is_tiled(machine)) { 4.0 } else { 1.0 };
        let chunk = match shares_rows {
            true => power_of_two(terms / (waves * machine.groups_to_fill)).min(machine.max_chunk).max(least_chunk),
            false => {
                // A GPU's lane waits for memory every few terms, so where lanes are few, each should have few terms.
                let least = if machine.is_gpu() && !survey.is_tiled(machine) { 32.0 } else { 128.0 };
                power_of_two(terms / (waves * machine.lanes_to_fill * survey.rows_per_lane(graph, machine) as f64))
                    .max(least)
            }
        };
        let is_long = |graph: &Graph, reduction: Id| graph.estimate_count(graph[reduction].binders()) >= 4.0 * chunk;
        let wants_split = survey.length >= 4.0 * chunk;
        let has_idle_columns =
            columns >= WIDE && (!shares_rows || (rows < machine.groups_to_fill && columns > 4.0 * chunk));
        if has_idle_columns || (wants_split && !survey.columns.is_empty()) {
            let is_row_value = |&(inner, level): &(Id, usize)| {
                let node = &graph[inner];
                let is_result = matches!(node.op, Op::Reduce(_) | Op::Get(_)) && node.rank == 0;
                is_result && level == survey.rows.len() && always.contains(&inner)
            };
            return graph
                .body_nodes(id)
                .into_iter()
                .filter(is_row_value)
                .map(|(inner, _)| (inner, Change::Store))
                .collect();
        }
        let reductions: Vec<Id> =
            survey.reductions.iter().copied().filter(|reduction| always.contains(reduction)).collect();
        // A term that is a long reduction or loop itself gets a kernel, and so a schedule, of its own.
        let mut changes = Vec::new();
        for &reduction in reductions.iter().filter(|_| shares_rows && terms <= SPARE_ELEMENTS) {
            let always = unconditional(graph, reduction);
            for (inner, _) in graph.body_nodes(reduction) {
                let is_long = match graph[inner].op {
                    Op::Reduce(_) => self.costs.work(graph, inner) >= WORTH_STORING,
                    // With few terms, few groups would run them all.
                    Op::Get(_) => {
                        (!wants_split || terms <= machine.lanes_to_fill / 8.0)
                            && self.costs.work(graph, graph[inner].operands[0]) >= WORTH_STORING
                    }
                    _ => false,
                };
                changes.extend(
                    (is_long && always.contains(&inner) && self.axes(graph, inner).is_some())
                        .then_some((inner, Change::Store)),
                );
            }
        }
        // Loops within a single term may build on each other, and so stay together.
        if let (&[only], false) = (&reductions[..], changes.is_empty()) {
            return vec![(graph[only].body(), Change::Store)];
        }
        if changes.is_empty() {
            for reduction in reductions.into_iter().filter(|&reduction| is_long(graph, reduction)) {
                let after = if shares_rows { &survey.tail[..] } else { graph[id].binders() };
                let axes_after = after.iter().filter(|&&axis| graph[reduction].depends_on(axis)).count();
                changes.push((reduction, Change::Split { chunk: chunk as i64, axes_after }));
            }
        }
        changes
    }

    /// An element of `id`, or `id` itself, read from an array that has an axis for each of its parameters too.
    fn stored(&self, graph: &mut Graph, id: Id, indices: &[Id]) -> Option<Id> {
        let (axes, node) = (self.axes(graph, id)?, graph[id].clone());
        let array = match node.op {
            Op::Build => graph.build(&[&axes, node.binders()].concat(), node.body()),
            Op::Scan(monoid) => graph.scan(monoid, &[&axes, node.binders()].concat(), node.body()),
            Op::Library(sort @ (Library::ArgSort | Library::Sort)) => {
                let positions = graph.new_indices(&node.operands[1..]);
                let key = match graph[node.operands[0]].clone() {
                    keys if keys.op == Op::Build => graph.substitute(keys.body(), keys.binders(), &positions),
                    _ => graph.index(node.operands[0], &positions),
                };
                let keys = graph.build(&[&axes[..], &positions].concat(), key);
                if sort == Library::Sort { graph.sorted(keys) } else { graph.argsort(keys) }
            }
            Op::Library(Library::Algebra(routine)) => return Some(read_lifted(graph, id, routine, &axes, indices)),
            _ if indices.len() != node.rank => return None,
            _ => for_all(graph, id, &axes),
        };
        Some(graph.index(array, &[&axes, indices].concat()))
    }
}

/// The outermost choice that may spare a loop within `owner`, and that varies only as it does, or else the loop itself.
/// Stored without that choice, the loop would always run.
fn guarded(graph: &Graph, owner: Id, inner: Id) -> Id {
    if unconditional(graph, owner).contains(&inner) {
        return inner;
    }
    let guards = |&choice: &Id| {
        let node = &graph[choice];
        let needs_inner = || graph.reachable(&node.operands[1..], |id| id >= inner).contains(&inner);
        node.op == Op::Select && node.rank == 0 && node.free == graph[inner].free && needs_inner()
    };
    graph.nodes_within(owner).into_iter().rfind(guards).unwrap_or(inner)
}
