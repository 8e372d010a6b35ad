//! Puts the nodes of one block in order, on the host and inside kernels alike.
//!
//! It merges loops that can run as one, leaves to a branch what only that branch needs, and lets an array's readers go
//! before the update that would overwrite it.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::ir::{Costs, Graph, Id, IdMap, IdSet, Op};

/// More loops than this in one would run short of registers.
const MAX_MERGED: usize = 64;

/// What differs between the host and a kernel.
pub trait Planner {
    /// Nodes with one key run together if none waits for another.
    type Key: Clone + Eq + Hash;

    /// The work that is worth a branch to avoid.
    const BRANCH_WORK: f64;

    fn graph(&mut self) -> &mut Graph;

    fn is_done(&self, id: Id) -> bool;

    /// Whether the block has all the parameters that the node depends on.
    fn is_here(&self, id: Id) -> bool;

    /// What a node of this block is computed from.
    fn inputs(&mut self, id: Id) -> Vec<Id> {
        plain_inputs(self.graph(), id)
    }

    fn key(&mut self, id: Id, needs: &[Id]) -> Option<Self::Key>;

    /// Whether nodes with this key run together even if one needs another.
    fn chains(_key: &Self::Key) -> bool {
        false
    }

    /// Whether the node must be finished before a task that needs it can begin.
    fn is_awaited(op: Op) -> bool;
}

/// Nodes to compute together, operands first.
pub struct Task {
    pub nodes: Vec<Id>,
    /// Whether they are choices on one condition, whose sides are still to be computed.
    pub is_branch: bool,
    /// What they use that is computed before them.
    pub needs: Vec<Id>,
}

pub struct Agenda {
    pub tasks: Vec<Task>,
    last_use: IdMap<usize>,
}

impl Agenda {
    /// Whether the node is a root, or is needed by a task after this one.
    pub fn outlives(&self, id: Id, task: usize) -> bool {
        self.last_use.get(&id).is_some_and(|&last| last > task)
    }
}

/// The operands, with the shape of each array among them.
pub fn plain_inputs(graph: &Graph, id: Id) -> Vec<Id> {
    let operands = &graph[id].operands;
    match graph[id].op {
        // A side's shape belongs to that side, and a result's own shape to its users.
        Op::Select => operands[..3].to_vec(),
        Op::Get(_) => operands[..1].to_vec(),
        _ => operands.iter().copied().chain(operands.iter().flat_map(|&operand| graph.shape(operand))).collect(),
    }
}

/// Orders every node of the block that `roots` need. A root that is not of this block is only searched.
pub fn agenda<P: Planner>(planner: &mut P, roots: &[Id]) -> Agenda {
    let mut survey = Survey::default();
    roots.iter().for_each(|&root| survey.visit(planner, root));
    let (deferred, branches) = survey.branches(planner, roots);
    let is_item = |id: &Id| survey.here.contains(id) && !deferred.contains(id);
    let mut ordering = Ordering::default();
    let mut groups: FxHashMap<(Merge<P::Key>, u32), usize> = FxHashMap::default();
    let mut keys: IdMap<P::Key> = IdMap::default();
    for &id in survey.order.iter().filter(|id| is_item(id)) {
        let needs = survey.frontier(&survey.inputs[&id], is_item);
        let is_branch = branches.contains(&id);
        let key = planner.key(id, &needs).filter(|_| !is_branch);
        let chain = key.as_ref().filter(|key| P::chains(key));
        let wave_after = |need: &Id| {
            let is_awaited = branches.contains(need) || P::is_awaited(planner.graph()[*need].op);
            Some(ordering.items.get(need)?.wave + u32::from(is_awaited && (chain.is_none() || keys.get(need) != chain)))
        };
        let wave = needs.iter().filter_map(wave_after).max().unwrap_or(0);
        let merge = match &key {
            _ if is_branch => Merge::Branch(planner.graph()[id].operands[0]),
            Some(key) => Merge::Key(key.clone()),
            None => Merge::Alone(id),
        };
        let group = groups.entry((merge, wave)).or_insert(usize::MAX);
        if ordering.groups.get(*group).is_none_or(|group| chain.is_none() && group.nodes.len() == MAX_MERGED) {
            *group = ordering.groups.len();
            ordering.groups.push(Task { nodes: Vec::new(), is_branch, needs: Vec::new() });
        }
        ordering.groups[*group].nodes.push(id);
        needs.iter().for_each(|&need| ordering.users.entry(need).or_default().push(id));
        let graph = planner.graph();
        let may_overwrite = is_branch || matches!(graph[id].op, Op::Scatter { .. } | Op::Grow | Op::Loop { .. });
        let overwrites = needs.iter().copied().filter(|&need| may_overwrite && graph[need].rank > 0).collect();
        ordering.items.insert(id, Item { wave, group: *group, needs, overwrites });
        keys.extend(key.map(|key| (id, key)));
    }
    let wanted = survey.frontier(roots, is_item);
    wanted.iter().for_each(|&root| ordering.force(root));
    let mut last_use = IdMap::default();
    for (position, task) in ordering.tasks.iter().enumerate() {
        last_use.extend(task.needs.iter().map(|&need| (need, position)));
    }
    last_use.extend(wanted.into_iter().map(|root| (root, usize::MAX)));
    Agenda { tasks: ordering.tasks, last_use }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Merge<K> {
    Alone(Id),
    Branch(Id),
    Key(K),
}

/// Everything that is needed and not done, whether of this block or of a loop within it.
#[derive(Default)]
struct Survey {
    order: Vec<Id>,
    inputs: IdMap<Vec<Id>>,
    here: IdSet,
}

/// A condition, and whether it holds.
type Side = (Id, bool);

impl Survey {
    fn visit<P: Planner>(&mut self, planner: &mut P, id: Id) {
        if self.inputs.contains_key(&id) || planner.is_done(id) {
            return;
        }
        let is_here = planner.is_here(id);
        let inputs = if is_here { planner.inputs(id) } else { plain_inputs(planner.graph(), id) };
        self.inputs.insert(id, inputs.clone());
        inputs.into_iter().for_each(|input| self.visit(planner, input));
        self.order.push(id);
        self.here.extend(is_here.then_some(id));
    }

    /// The nodes that are left to one side of a branch, and the choices that are branches.
    fn branches<P: Planner>(&self, planner: &mut P, roots: &[Id]) -> (IdSet, IdSet) {
        let graph = &*planner.graph();
        let mut sides: IdMap<Option<Side>> = roots.iter().map(|&root| (root, None)).collect();
        let mut savings: IdMap<f64> = IdMap::default();
        let mut choices = Vec::new();
        for &id in self.order.iter().rev() {
            let (node, side, is_here) = (&graph[id], sides[&id], self.here.contains(&id));
            let is_choice = side.is_none() && is_here && node.op == Op::Select;
            for (position, &input) in self.inputs[&id].iter().enumerate() {
                let side = if is_choice && position > 0 { Some((node.operands[0], position == 1)) } else { side };
                sides.entry(input).and_modify(|other| *other = side.filter(|_| *other == side)).or_insert(side);
            }
            let is_costly = node.op.is_heavy() || (node.op == Op::Select && node.rank > 0);
            let work = if is_costly { f64::INFINITY } else { Costs::default().work(graph, id) };
            match side {
                Some((condition, _)) if is_here => *savings.entry(condition).or_default() += work,
                _ if is_choice && is_costly => *savings.entry(node.operands[0]).or_default() += work,
                _ => {}
            }
            choices.extend(is_choice.then_some(id));
        }
        let is_worthwhile = |condition: Id| savings.get(&condition).is_some_and(|&saving| saving >= P::BRANCH_WORK);
        let is_deferred = |id: &Id| sides[id].is_some_and(|(condition, _)| is_worthwhile(condition));
        let deferred = self.order.iter().copied().filter(is_deferred).collect();
        (deferred, choices.into_iter().filter(|&id| is_worthwhile(graph[id].operands[0])).collect())
    }

    /// The first nodes on each path that are done, or are items of this block.
    fn frontier(&self, from: &[Id], is_item: impl Fn(&Id) -> bool) -> Vec<Id> {
        let (mut found, mut seen) = (Vec::new(), IdSet::default());
        let mut stack: Vec<Id> = from.iter().rev().copied().collect();
        while let Some(id) = stack.pop() {
            match self.inputs.get(&id) {
                _ if !seen.insert(id) => {}
                Some(inputs) if !is_item(&id) => stack.extend(inputs.iter().rev()),
                _ => found.push(id),
            }
        }
        found
    }
}

struct Item {
    /// How many awaited nodes lie on the longest path to it. Those of one wave do not wait for each other.
    wave: u32,
    group: usize,
    needs: Vec<Id>,
    overwrites: Vec<Id>,
}

#[derive(Default)]
struct Ordering {
    items: IdMap<Item>,
    users: IdMap<Vec<Id>>,
    /// A group is emptied once it is begun.
    groups: Vec<Task>,
    tasks: Vec<Task>,
}

impl Ordering {
    fn force(&mut self, id: Id) {
        let Some(&Item { wave, group, .. }) = self.items.get(&id) else { return };
        let nodes = std::mem::take(&mut self.groups[group].nodes);
        if nodes.is_empty() {
            return;
        }
        let mut seen: IdSet = nodes.iter().copied().collect();
        let needs: Vec<Id> =
            nodes.iter().flat_map(|node| self.items[node].needs.clone()).filter(|&need| seen.insert(need)).collect();
        needs.iter().for_each(|&need| self.force(need));
        let overwritten = nodes.iter().flat_map(|node| &self.items[node].overwrites);
        let readers = overwritten.flat_map(|array| &self.users[array]).copied();
        let independent: Vec<Id> = readers.filter(|reader| self.items[reader].wave <= wave).collect();
        independent.into_iter().for_each(|reader| self.force(reader));
        self.tasks.push(Task { nodes, is_branch: self.groups[group].is_branch, needs });
    }
}
