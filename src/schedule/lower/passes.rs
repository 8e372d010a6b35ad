//! Loops that the lanes of a group share, and the values that one pass over a row keeps for the next.

use super::{Lane, Lowered, Lowering, Value};
use crate::ir::{Binary, Graph, Id, IdMap, Op};
use crate::kernel::{Local, Memory, Place, Reg, Stmt};

/// A group that runs a whole loop has many lanes, and so few registers for each.
const KEPT_IN_LOOPS: i64 = 4;

/// An `Across` that has been written. Stores are added to it when a later one wants its values.
pub struct Pass {
    index: Id,
    turn: Reg,
    turns: u32,
    /// Its block among the open ones, and its position there.
    at: (usize, usize),
    values: IdMap<Reg>,
    kept: IdMap<Memory>,
}

/// One `Across`, in which a lane's `index` stands for the elements `start + index × packet` and on.
pub struct Spread {
    pub index: Id,
    pub start: Id,
    pub packet: i64,
}

impl Spread {
    pub fn positions(&self, graph: &mut Graph) -> Vec<Id> {
        let scaled = graph.with(Binary::Mul, self.index, self.packet);
        let first = graph.add(self.start, scaled);
        (0..self.packet).map(|offset| graph.with(Binary::Add, first, offset)).collect()
    }
}

impl Lowering<'_> {
    /// The loops that cover `count` elements from `start` on: whole packets, and then any elements left over.
    pub(super) fn spread(&mut self, start: Id, count: Id) -> Vec<Spread> {
        let packet = self.mapping.packet;
        let packets = self.graph.with(Binary::Div, count, packet);
        let mut loops = vec![Spread { index: self.lane_index(packets), start, packet }];
        if !is_multiple(self.graph, count, packet) {
            let covered = self.graph.with(Binary::Mul, packets, packet);
            let left = self.graph.sub(count, covered);
            loops.push(Spread { index: self.lane_index(left), start: self.graph.add(start, covered), packet: 1 });
        }
        loops.retain(|spread| self.graph.known_int(self.graph.extent(spread.index)) != Some(0));
        loops
    }

    pub(super) fn lane_index(&mut self, count: Id) -> Id {
        *self.lane_indices.entry(count).or_insert_with(|| self.graph.new_index(count))
    }

    pub(super) fn across(&mut self, index: Id, fill: impl FnOnce(&mut Self) -> Lowered) -> Lowered {
        let count = self.count_of(index)?;
        let (index_reg, turn) = (self.new_reg(self.type_of(count)), self.new_reg(self.type_of(count)));
        let (body, values) = self.nested(Default::default(), |this| {
            let mark = this.values.mark();
            this.values.insert(index, Value::Reg(index_reg));
            this.lane = Some(Lane { index, turn, depth: this.blocks.len() });
            fill(this)?;
            this.lane = None;
            Ok(this.values.since(mark).filter_map(|(id, value)| Some((id, this.worth_keeping(id, value)?))).collect())
        })?;
        let turns =
            (self.graph[self.graph.extent(index)].interval.high.max(1) as u128).div_ceil(self.mapping.lanes.into());
        let most = if self.mapping.team().is_some() { KEPT_IN_LOOPS } else { self.machine.kept_per_lane };
        // A team's number of turns is not known until it is launched.
        if turns * self.mapping.packet as u128 <= most as u128 && !self.launch.kernel.is_team() {
            let at = (self.blocks.len() - 1, self.blocks[self.blocks.len() - 1].len());
            self.passes.push(Pass { index, turn, turns: turns as u32, at, values, kept: IdMap::default() });
        }
        self.push(Stmt::Across { index: index_reg, turn, count, body });
        Ok(())
    }

    /// Integers are cheap to compute again, and so is a load on the CPU.
    fn worth_keeping(&self, id: Id, value: Value) -> Option<Reg> {
        let (node, Value::Reg(reg)) = (&self.graph[id], value) else { return None };
        (node.ty.is_float() && (self.machine.is_gpu() || node.op != Op::Index)).then_some(reg)
    }

    /// The first pass that computed the node for the current lane's elements.
    pub(super) fn keeper(&self, id: Id) -> Option<usize> {
        let lane = self.lane?;
        self.passes.iter().position(|pass| pass.index == lane.index && pass.values.contains_key(&id))
    }

    pub(super) fn kept_value(&mut self, id: Id) -> Option<Reg> {
        let (keeper, lane) = (self.keeper(id)?, self.lane?);
        let memory = match self.passes[keeper].kept.get(&id) {
            Some(&memory) => memory,
            None => {
                let memory =
                    self.local(Local { element: self.graph[id].ty, len: self.passes[keeper].turns, shared: false });
                let pass = &mut self.passes[keeper];
                let Stmt::Across { body, .. } = &mut self.blocks[pass.at.0][pass.at.1] else { return None };
                body.push(Stmt::Store(Place { memory, base: pass.turn, stride: 0 }, vec![pass.values[&id]]));
                pass.kept.insert(id, memory);
                memory
            }
        };
        let reg = self.load(Place { memory, base: lane.turn, stride: 0 }, 1)[0];
        self.values.insert(id, Value::Reg(reg));
        Some(reg)
    }
}

fn is_multiple(graph: &Graph, id: Id, of: i64) -> bool {
    let divides = |(monomial, coefficient): (&[Id], &i64)| {
        coefficient % of == 0
            || monomial.iter().any(|&atom| {
                let node = &graph[atom];
                matches!(node.op, Op::Binary(Binary::Min | Binary::Max))
                    && node.operands.iter().all(|&side| is_multiple(graph, side, of))
            })
    };
    graph.polynomial(id).terms.iter().all(|(monomial, coefficient)| divides((monomial, coefficient)))
}
