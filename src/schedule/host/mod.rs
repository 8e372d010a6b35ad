//! Turns the nodes that stand outside every parallel loop into the steps of a plan.

mod control;
mod kernels;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use shimmer_runtime::attention::ATTENTION_INPUTS;
use shimmer_runtime::bytes::Bytes;
use shimmer_runtime::plan::{Figure, Origin, Size, Slot, Step, Tensor};

use super::agenda::{Planner, agenda, plain_inputs};
use super::chains::fuse_chains;
use super::finish::{self, Finish};
use super::layout::TransposeAhead;
use super::linear::factors_of;
use super::machine::Machine;
use super::mapping::Mapping;
use super::reshape::reshape;
use super::scan::rotated;
use super::scoped::Scoped;
use super::sort::by_positions;
use super::{Schedule, Target};
use crate::ir::{Constant, Costs, Graph, Id, IdMap, Library, Op, rewrite};

pub fn schedule(graph: Graph, roots: &[Id], target: Target, merge: bool) -> Schedule {
    let mut host = Host {
        machine: Machine::of(target),
        merge,
        schedule: Schedule::default(),
        steps: Vec::new(),
        slots: Scoped::default(),
        results: IdMap::default(),
        params: Vec::new(),
        functions: FxHashMap::default(),
        constants: FxHashMap::default(),
        on_accelerator: IdMap::default(),
        mappings: IdMap::default(),
        finishes: IdMap::default(),
        epochs: IdMap::default(),
        costs: Costs::default(),
        graph,
    };
    host.schedule.plan.constants = host.graph.tables.clone();
    let mut roots = roots.to_vec();
    if merge && target.is_gpu() {
        roots = fuse_chains(&mut host.graph, &roots);
    }
    if merge {
        roots = rewrite(&mut host.graph, &roots, &mut TransposeAhead);
    }
    let roots = host.compute(&roots);
    let outputs = roots[1..].iter().map(|&root| host.tensor(root)).collect();
    let Host { mut schedule, steps, graph, .. } = host;
    let plan = &mut schedule.plan;
    (plan.steps, plan.outputs) = (steps, outputs);
    (plan.texts, plan.actions, plan.templates) = (graph.texts.items, graph.actions, graph.templates.items);
    schedule
}

struct Host {
    graph: Graph,
    machine: &'static Machine,
    merge: bool,
    schedule: Schedule,
    /// The steps of the open block.
    steps: Vec<Step>,
    slots: Scoped<Id, Slot>,
    /// The slots of each loop's or call's results.
    results: IdMap<Vec<Slot>>,
    /// The parameters of the open loops and functions.
    params: Vec<Id>,
    /// The open recursive functions, by their numbers in the graph.
    functions: FxHashMap<u32, control::OpenFunction>,
    constants: FxHashMap<Constant, usize>,
    /// Whether a node is likely to be in the accelerator's memory. A wrong guess costs a transfer.
    on_accelerator: IdMap<bool>,
    mappings: IdMap<Mapping>,
    /// The arrays that are made by the kernel of a scan that they read.
    finishes: IdMap<Finish>,
    /// For each node of the open block, how many effects come before the first that needs it.
    epochs: IdMap<u32>,
    costs: Costs,
}

/// Work that can fail merges only within its epoch, so that what is printed before a fault is printed.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Scalars { on_accelerator: bool, epoch: u32 },
    Arrays { mapping: Mapping, epoch: u32 },
}

impl Host {
    /// Adds the steps that compute `roots` and their shapes. Gives the nodes that stand for them.
    fn compute(&mut self, roots: &[Id]) -> Vec<Id> {
        let slots = &self.slots;
        let roots = reshape(&mut self.graph, self.machine, &self.params, &|id| slots.contains(id), roots);
        let mut wanted = roots.clone();
        roots.iter().for_each(|&root| wanted.extend(self.graph.shape(root)));
        self.compute_as_is(&wanted);
        roots
    }

    fn compute_as_is(&mut self, roots: &[Id]) {
        let (mut epoch, order) = (0, self.graph.reachable(roots, |id| !self.is_done(id)));
        if self.merge {
            self.find_finishes(&order, roots);
        }
        for id in order {
            self.epochs.insert(id, epoch);
            epoch += u32::from(matches!(self.graph[id].op, Op::Effect(_) | Op::Load { .. }));
        }
        let agenda = agenda(self, roots);
        for (position, task) in agenda.tasks.iter().enumerate() {
            let id = task.nodes[0];
            self.graph.span = self.graph[id].span;
            match self.graph[id].op {
                _ if task.is_branch => self.branch(&task.nodes),
                Op::Build | Op::Scan(_) | Op::Scatter { .. } => self.arrays(&task.nodes),
                Op::Loop { .. } => self.repeat(id),
                Op::Recursive { .. } => self.recursive(id),
                Op::Recurse { function } => self.recurse(id, function),
                _ if self.is_scalar_code(id) => {
                    let stored: Vec<Id> =
                        task.nodes.iter().copied().filter(|&id| agenda.outlives(id, position)).collect();
                    self.scalars(&task.nodes, &stored);
                }
                _ => self.step(id),
            }
        }
    }

    fn find_finishes(&mut self, nodes: &[Id], roots: &[Id]) {
        let is_here = |graph: &Graph, id: Id| graph[id].free.iter().all(|param| self.params.contains(param));
        for (reader, read) in finish::readers(&mut self.graph, self.machine, nodes, roots, is_here) {
            // An array that has been laid over the machine stays as it was.
            if !self.mappings.contains_key(&reader) && !self.finishes.contains_key(&reader) {
                self.finishes.insert(reader, Finish::by(&mut self.graph, reader, read));
            }
        }
    }

    /// The node whose loops the kernel for an array runs: the array, or a scan that it holds or finishes.
    fn driver(&self, array: Id) -> Id {
        self.finishes.get(&array).map(|finish| finish.scan).or_else(|| rotated(&self.graph, array)).unwrap_or(array)
    }

    fn is_scalar_code(&self, id: Id) -> bool {
        use Op::*;
        let node = &self.graph[id];
        node.rank == 0 && matches!(node.op, Unary(_) | Binary(_) | Cast | Select | Pick | Index | Reduce(_) | Check(_))
    }

    /// A node that needs no kernel.
    fn step(&mut self, id: Id) {
        let node = self.graph[id].clone();
        let (operands, origin) = (&node.operands, self.origin(id));
        let slot = match node.op {
            Op::Input(leaf) => self.fill(|to| Step::Input { to, leaf: leaf as usize }),
            Op::Table(table) => self.fill(|to| Step::Constant { to, constant: table as usize }),
            Op::Get(position) => self.results[&operands[0]][position as usize],
            Op::Grow => self.own(id, operands[0]),
            Op::Library(Library::Product) => {
                let product = self.graph.library_product(id).map(|figure| self.figure(figure));
                let (left, right, out) = (self.slot(operands[0]), self.slot(operands[1]), self.allocate(id));
                self.steps.push(Step::Multiply { product, left, right, out, origin });
                out
            }
            Op::Library(Library::Attention(attention)) => {
                let figures =
                    self.graph.attention_extents(id).figures().into_iter().map(|id| self.figure(id)).collect();
                let mut arrays = [self.allocate(id); ATTENTION_INPUTS + 1];
                (0..ATTENTION_INPUTS).for_each(|input| arrays[input] = self.slot(operands[input]));
                self.steps.push(Step::Attend { attention, arrays, figures, origin });
                arrays[ATTENTION_INPUTS]
            }
            Op::Library(Library::Sort) if self.machine.target == Target::Portable => {
                let fetched = by_positions(&mut self.graph, id);
                let fetched = self.compute(&[fetched])[0];
                self.slot(fetched)
            }
            Op::Library(sort @ (Library::ArgSort | Library::Sort)) => {
                let (keys, out) = (self.tensor(operands[0]), self.allocate(id));
                self.steps.push(Step::Sort { keys, gives_keys: sort == Library::Sort, out, origin });
                out
            }
            Op::Library(Library::Algebra(routine)) => {
                let factors = factors_of(&self.graph, id).map(|factors| self.tensor(factors));
                let slot = self.own(id, operands[0]);
                let data = self.tensor_in(slot, id);
                self.steps.push(Step::Algebra { routine, factors, data, origin });
                slot
            }
            Op::Format(template) => {
                let leaves = operands.iter().map(|&leaf| self.tensor(leaf)).collect();
                self.fill(|to| Step::Format { to, template: template as usize, leaves, origin })
            }
            Op::Effect(action) => {
                let leaves = operands[2..].iter().map(|&leaf| self.tensor(leaf)).collect();
                let act = Step::Act { action: action as usize, leaves, origin };
                let step = match self.graph.as_bool(operands[1]) {
                    Some(true) => act,
                    _ => Step::If { condition: self.slot(operands[1]), then: vec![act], otherwise: Vec::new() },
                };
                self.steps.push(step);
                let token = self.graph.bool(true);
                self.slot(token)
            }
            Op::Load { load, sizes, leaves } => {
                let (when, path) = (self.slot(operands[1]), self.slot(operands[2]));
                let [sizes, leaves] = [sizes, leaves].map(|count| self.new_slots(count as usize));
                self.results.insert(id, [&sizes[..], &leaves].concat());
                self.steps.push(Step::Load { load: load as usize, when, path, sizes, leaves, origin });
                let token = self.graph.bool(true);
                self.slot(token)
            }
            op => unreachable!("{op:?} does not outlive specialization"),
        };
        self.slots.insert(id, slot);
    }

    fn new_slot(&mut self) -> Slot {
        self.schedule.plan.slots += 1;
        Slot(self.schedule.plan.slots - 1)
    }

    fn fill(&mut self, step: impl FnOnce(Slot) -> Step) -> Slot {
        let slot = self.new_slot();
        self.steps.push(step(slot));
        slot
    }

    /// The slot of a constant, or of a node that is done.
    fn slot(&mut self, id: Id) -> Slot {
        let Some(value) = self.graph.as_constant(id) else {
            return self.slots.get(id).expect("the agenda computes a node before its users");
        };
        let constants = &mut self.schedule.plan.constants;
        let constant = *self.constants.entry(value).or_insert_with(|| {
            let bytes = Bytes::from_slice(&value.bits.to_le_bytes()[..value.ty.bytes()]);
            constants.push(Arc::new(bytes.expect("there is room for one number")));
            constants.len() - 1
        });
        self.fill(|to| Step::Constant { to, constant })
    }

    fn size(&mut self, id: Id) -> Size {
        if let Some(size) = self.graph.as_constant(id) {
            return Size::Fixed(size.to_int().max(0) as u64);
        }
        self.compute_as_is(&[id]);
        Size::Late(self.slot(id))
    }

    fn figure(&mut self, id: Id) -> Figure {
        match self.graph.as_constant(id) {
            Some(figure) => Figure::Fixed(figure.to_int() as i64),
            None => Figure::Late(self.slot(id)),
        }
    }

    fn tensor_in(&mut self, slot: Slot, id: Id) -> Tensor {
        let shape = self.graph.shape(id).into_iter().map(|size| self.size(size)).collect();
        Tensor { slot, element: self.graph[id].ty, shape }
    }

    fn tensor(&mut self, id: Id) -> Tensor {
        let slot = self.slot(id);
        self.tensor_in(slot, id)
    }

    fn allocate(&mut self, id: Id) -> Slot {
        let slot = self.new_slot();
        let (tensor, origin) = (self.tensor_in(slot, id), self.origin(id));
        self.steps.push(Step::Allocate { tensor, origin });
        slot
    }

    /// A slot for `id` that starts with the elements of `from`, and takes their memory if nothing else needs it.
    fn own(&mut self, id: Id, from: Id) -> Slot {
        let (slot, from) = (self.new_slot(), self.slot(from));
        let (tensor, origin) = (self.tensor_in(slot, id), self.origin(id));
        self.steps.extend([Step::Share(vec![(slot, from)]), Step::Own { tensor, origin }]);
        slot
    }

    fn origin(&mut self, id: Id) -> Origin {
        self.schedule.origins.push(self.graph[id].span);
        self.schedule.origins.len() as Origin - 1
    }

    fn is_on_accelerator(&self, id: Id) -> bool {
        self.machine.is_gpu() && (self.graph[id].rank > 0 || self.on_accelerator.get(&id) == Some(&true))
    }

    /// Whether a loop has work on arrays within it. A handful of elements is no more worth a launch than a scalar is.
    fn has_array_work(&self, id: Id) -> bool {
        const HANDFUL: i64 = 16;
        let graph = &self.graph;
        let is_many = |sizes: &[Id]| {
            let count = sizes.iter().try_fold(1i64, |count, &size| count.checked_mul(graph.known_int(size)?));
            count.is_none_or(|count| count > HANDFUL)
        };
        graph.nodes_within(id).into_iter().any(|inner| match graph[inner].op {
            Op::Library(_) => true,
            Op::Reduce(_) | Op::Scatter { .. } if is_many(&graph.extents(graph[inner].binders())) => true,
            _ => is_many(&graph.shape(inner)),
        })
    }
}

impl Planner for Host {
    type Key = Key;

    const BRANCH_WORK: f64 = f64::INFINITY;

    fn graph(&mut self) -> &mut Graph {
        &mut self.graph
    }

    fn is_done(&self, id: Id) -> bool {
        self.slots.contains(id) || self.graph.as_constant(id).is_some()
    }

    fn is_here(&self, id: Id) -> bool {
        self.graph[id].free.iter().all(|param| self.params.contains(param))
    }

    fn inputs(&mut self, id: Id) -> Vec<Id> {
        let mut inputs = plain_inputs(&self.graph, self.driver(id));
        if let Some(finish) = self.finishes.get(&id) {
            let base = self.graph[id].as_scatter().map(|scatter| scatter.base);
            inputs.extend(finish.operands().into_iter().chain(base).chain(self.graph.shape(id)));
        }
        inputs
    }

    fn key(&mut self, id: Id, needs: &[Id]) -> Option<Key> {
        let op = self.graph[id].op;
        let on_accelerator = self.machine.is_gpu()
            && match op {
                Op::Reduce(_) => true,
                Op::Loop { .. } => self.has_array_work(id) && !self.is_small_loop(id),
                Op::Effect(_) | Op::Format(_) | Op::Recursive { .. } | Op::Recurse { .. } | Op::Load { .. } => false,
                _ => needs.iter().any(|&need| self.is_on_accelerator(need)),
            };
        self.on_accelerator.insert(id, on_accelerator);
        let epoch = self.epochs.get(&id).copied().unwrap_or(0);
        match op {
            Op::Build | Op::Scan(_) if self.merge && !self.mapping(id).is_scan() => {
                let can_fail = self
                    .graph
                    .nodes_within(self.driver(id))
                    .into_iter()
                    .any(|inner| matches!(self.graph[inner].op, Op::Check(_)));
                Some(Key::Arrays { mapping: self.mapping(id).kernel_key(), epoch: if can_fail { epoch } else { 0 } })
            }
            Op::Reduce(_) if !self.merge => None,
            _ => self.is_scalar_code(id).then_some(Key::Scalars { on_accelerator, epoch }),
        }
    }

    fn chains(key: &Key) -> bool {
        matches!(key, Key::Scalars { .. })
    }

    fn is_awaited(op: Op) -> bool {
        !matches!(op, Op::Input(_) | Op::Table(_) | Op::Get(_))
    }
}
