//! Writes one kernel, given its nodes and how they are laid over the machine.
//!
//! Each loop gets a new parameter, and its body is rewritten in terms of that. So the elements of a packet, or the
//! rows of a lane, are ordinary nodes that share whatever they have in common.

mod bins;
mod common;
mod control;
mod grid;
mod memory;
mod passes;
mod reduce;
mod scalar;
mod scan;
mod window;

use super::FailureSite;
use super::agenda::{Planner, agenda, plain_inputs};
use super::linear::expand;
use super::machine::Machine;
use super::mapping::Mapping;
use super::scoped::Scoped;
use super::sort::{by_positions, merge_sort};
use crate::ir::{Graph, Id, IdMap, IdSet, Library, Op, Scalar};
use crate::kernel::{Block, Buffer, Expr, Kernel, Memory, Reg, Stmt};
pub use grid::group_count;
use memory::Access;
use passes::Pass;

/// The nodes need the host, or more memory than a lane has.
#[derive(Debug)]
pub struct Unfit;

type Lowered<T = ()> = Result<T, Unfit>;

/// Where a kernel finds a node that was computed before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passed {
    ByValue,
    InBuffer,
}

/// A kernel, and what to launch it with.
pub struct Launch {
    pub kernel: Kernel,
    /// The node that each buffer holds.
    pub buffers: Vec<Id>,
    pub scalars: Vec<Id>,
    /// Those of the buffers that only the kernel uses.
    pub scratch: Vec<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Value {
    Reg(Reg),
    Array(Memory),
    /// A position in `Lowering::loop_results`.
    Results(usize),
}

pub struct Lowering<'a> {
    graph: &'a mut Graph,
    machine: &'static Machine,
    mapping: Mapping,
    passed: &'a dyn Fn(Id) -> Option<Passed>,
    failures: &'a mut Vec<FailureSite>,
    launch: Launch,
    /// The open blocks, outermost first. The first holds only what the host passes.
    blocks: Vec<Block>,
    /// What the host passes, which every block can see.
    arguments: IdMap<Value>,
    values: Scoped<Id, Value>,
    /// Constants, and nodes in another type than they were computed in.
    converted: Scoped<(Id, Scalar), Reg>,
    /// The base of the kernel's update, and the memory that takes its place.
    updated: Option<(Id, Memory)>,
    /// The arrays whose memory the current block may overwrite once they are dead.
    owned: IdSet,
    /// For the next value of each open loop's state, that state.
    replaces: IdMap<Id>,
    accesses: IdMap<Access>,
    loop_results: Vec<Vec<Value>>,
    /// The finished passes over a row whose values are still in reach.
    passes: Vec<Pass>,
    /// The index of each extent that lanes run across. Passes share it, and so their nodes.
    lane_indices: IdMap<Id>,
    lane: Option<Lane>,
}

/// The enclosing `Across`.
#[derive(Clone, Copy)]
struct Lane {
    index: Id,
    turn: Reg,
    /// How many blocks are open directly inside it.
    depth: usize,
}

/// Loops of one extent run as one, and reads of one packet are one load.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    Reductions(Id),
    Arrays(Vec<Id>),
    Packet(Id, Id, i64),
}

impl<'a> Lowering<'a> {
    pub fn new(
        graph: &'a mut Graph,
        machine: &'static Machine,
        mapping: Mapping,
        passed: &'a dyn Fn(Id) -> Option<Passed>,
        failures: &'a mut Vec<FailureSite>,
    ) -> Self {
        let kernel = Kernel { lanes: mapping.lanes, most_blocks: mapping.team().unwrap_or(1), ..Kernel::default() };
        Lowering {
            graph,
            machine,
            mapping,
            passed,
            failures,
            launch: Launch { kernel, buffers: Vec::new(), scalars: Vec::new(), scratch: Vec::new() },
            blocks: vec![Block::new(), Block::new()],
            arguments: IdMap::default(),
            values: Scoped::default(),
            converted: Scoped::default(),
            updated: None,
            owned: IdSet::default(),
            replaces: IdMap::default(),
            accesses: IdMap::default(),
            loop_results: Vec::new(),
            passes: Vec::new(),
            lane_indices: IdMap::default(),
            lane: None,
        }
    }

    /// A kernel of one group that computes scalars, and stores some of them.
    pub fn scalars(mut self, nodes: &[Id], stored: &[Id]) -> Lowered<Launch> {
        self.compute(nodes)?;
        for &id in stored {
            let value = self.reg_as(id, self.graph[id].ty);
            self.store_scalar(id, value);
        }
        Ok(self.finish())
    }

    /// A kernel that runs a whole loop. Each array among `results` has a buffer that holds its first state.
    pub fn whole_loop(mut self, id: Id, results: &[Id]) -> Lowered<Launch> {
        let buffers: Vec<Option<Memory>> =
            results.iter().map(|&result| (self.graph[result].rank > 0).then(|| self.buffer(result, true))).collect();
        let mut places = buffers.clone();
        for (&result, place) in results.iter().zip(&mut places) {
            let Some(buffer) = place.filter(|_| self.is_together()) else { continue };
            let nearer =
                if self.makes_together(result) { self.shared_array(result) } else { Some(self.new_array(result)?) };
            *place = nearer.or(*place);
            self.copy(nearer.unwrap_or(buffer), buffer, result)?;
        }
        let last = self.repeat(id, &places)?;
        for ((&result, value), buffer) in results.iter().zip(last).zip(buffers) {
            match (value, buffer) {
                (Value::Array(place), Some(buffer)) => self.copy(buffer, place, result)?,
                (Value::Reg(value), _) => self.store_scalar(result, value),
                _ => {}
            }
        }
        Ok(self.finish())
    }

    fn finish(mut self) -> Launch {
        self.launch.kernel.body = self.blocks.concat();
        self.launch.kernel.prune();
        if self.mapping.team().is_some() || self.mapping.is_scan() {
            self.launch.kernel.insert_barriers();
        }
        self.launch
    }

    fn buffer(&mut self, id: Id, written: bool) -> Memory {
        self.launch.kernel.buffers.push(Buffer { element: self.graph[id].ty, written });
        self.launch.buffers.push(id);
        Memory::Buffer(self.launch.buffers.len() as u32 - 1)
    }

    fn new_reg(&mut self, ty: Scalar) -> Reg {
        self.launch.kernel.registers.push(ty);
        Reg(self.launch.kernel.registers.len() as u32 - 1)
    }

    fn type_of(&self, reg: Reg) -> Scalar {
        self.launch.kernel.type_of(reg)
    }

    fn push(&mut self, statement: Stmt) {
        self.blocks.last_mut().expect("the kernel's own block is never closed").push(statement);
    }

    fn define(&mut self, ty: Scalar, expr: Expr) -> Reg {
        let reg = self.new_reg(ty);
        self.push(Stmt::Let(reg, expr));
        reg
    }

    fn variable(&mut self, first: Reg) -> Reg {
        let variable = self.new_reg(self.type_of(first));
        self.push(Stmt::Var(variable, first));
        variable
    }

    /// Runs `fill` with a new block open, in which it owns only the given arrays.
    fn nested<T>(&mut self, owned: IdSet, fill: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<(Block, T)> {
        let (values, converted, passes) = (self.values.mark(), self.converted.mark(), self.passes.len());
        let outer_owned = std::mem::replace(&mut self.owned, owned);
        self.blocks.push(Block::new());
        let result = fill(self)?;
        self.values.forget_since(values);
        self.converted.forget_since(converted);
        self.passes.truncate(passes);
        self.owned = outer_owned;
        Ok((self.blocks.pop().unwrap_or_default(), result))
    }

    fn block(&mut self, fill: impl FnOnce(&mut Self) -> Lowered) -> Lowered<Block> {
        Ok(self.nested(IdSet::default(), fill)?.0)
    }

    /// Computes all that `roots` need and that the open loops allow. For the body of a loop that is not yet open, that
    /// is what the loop does not change. Nothing that is here already is overwritten.
    fn compute(&mut self, roots: &[Id]) -> Lowered {
        let owned = std::mem::take(&mut self.owned);
        self.compute_last(roots)?;
        self.owned = owned;
        Ok(())
    }

    /// As `compute`, where nothing later in the block needs an array that it owns, unless through `roots`.
    fn compute_last(&mut self, roots: &[Id]) -> Lowered {
        self.compute_for(roots, true)
    }

    fn compute_for(&mut self, roots: &[Id], may_overwrite: bool) -> Lowered {
        let agenda = agenda(self, roots);
        for (position, task) in agenda.tasks.iter().enumerate() {
            let is_spent = |need: &Id| may_overwrite && self.owned.contains(need) && !agenda.outlives(*need, position);
            let spent: IdSet = task.needs.iter().copied().filter(is_spent).collect();
            let id = task.nodes[0];
            match self.graph[id].op {
                _ if task.is_branch => self.branch(&task.nodes, spent)?,
                Op::Reduce(_) => self.reductions(&task.nodes)?,
                Op::Build | Op::Scan(_) => self.local_arrays(&task.nodes, &spent)?,
                Op::Scatter { .. } => self.local_update(id, &spent)?,
                Op::Loop { .. } => self.local_loop(id, &spent)?,
                Op::Library(library) => {
                    let equal = match library {
                        Library::ArgSort => merge_sort(self.graph, id).ok_or(Unfit)?,
                        Library::Sort => by_positions(self.graph, id),
                        Library::Algebra(routine) => expand(self.graph, id, routine).ok_or(Unfit)?,
                        _ => return Err(Unfit),
                    };
                    self.compute(&[equal])?;
                    let value = self.value(equal);
                    self.values.insert(id, value);
                }
                Op::Grow => self.grown(id)?,
                Op::Index => self.loads(&task.nodes),
                Op::Get(result) => {
                    let Value::Results(results) = self.value(self.graph[id].operands[0]) else { return Err(Unfit) };
                    self.values.insert(id, self.loop_results[results][result as usize]);
                    self.owned.extend((self.graph[id].rank > 0).then_some(id));
                }
                _ => self.scalar(id)?,
            }
        }
        Ok(())
    }

    /// The value of a node that is done.
    fn value(&mut self, id: Id) -> Value {
        if let Some(value) = self.values.get(id).or_else(|| self.arguments.get(&id).copied()) {
            return value;
        }
        if self.graph.as_constant(id).is_some() {
            return Value::Reg(self.reg_as(id, self.narrow_type(id)));
        }
        self.kept_value(id).map_or_else(|| self.argument(id), Value::Reg)
    }

    fn argument(&mut self, id: Id) -> Value {
        let ty = self.graph[id].ty;
        let inner_blocks = self.blocks.split_off(1);
        let value = match (self.passed)(id).expect("the agenda computes a node before its users") {
            _ if self.graph[id].rank > 0 => Value::Array(self.buffer(id, false)),
            Passed::InBuffer => Value::Reg(self.load_scalar(id)),
            Passed::ByValue => {
                self.launch.kernel.scalars.push(ty);
                self.launch.scalars.push(id);
                Value::Reg(self.define(ty, Expr::Scalar(self.launch.scalars.len() as u32 - 1)))
            }
        };
        self.blocks.extend(inner_blocks);
        self.arguments.insert(id, value);
        value
    }
}

impl Planner for Lowering<'_> {
    type Key = Key;

    const BRANCH_WORK: f64 = 32.0;

    fn graph(&mut self) -> &mut Graph {
        self.graph
    }

    fn is_done(&self, id: Id) -> bool {
        self.values.contains(id)
            || self.graph.as_constant(id).is_some()
            || (self.passed)(id).is_some()
            || self.keeper(id).is_some()
    }

    fn is_here(&self, id: Id) -> bool {
        self.graph[id].free.iter().all(|&param| self.values.contains(param) || (self.passed)(param).is_some())
    }

    fn inputs(&mut self, id: Id) -> Vec<Id> {
        match self.graph[id].op {
            Op::Index => vec![self.graph[id].operands[0], self.read_access(id).base],
            _ => plain_inputs(self.graph, id),
        }
    }

    fn key(&mut self, id: Id, _needs: &[Id]) -> Option<Key> {
        let first = *self.graph[id].operands.first()?;
        match self.graph[id].op {
            Op::Reduce(_) => Some(Key::Reductions(self.graph.extent(first))),
            Op::Build => Some(Key::Arrays(self.graph.shape(id))),
            Op::Index => Some(self.read_access(id))
                .filter(|access| access.packet > 1)
                .map(|at| Key::Packet(first, at.base, at.stride)),
            _ => None,
        }
    }

    fn is_awaited(op: Op) -> bool {
        op.is_heavy()
    }
}
