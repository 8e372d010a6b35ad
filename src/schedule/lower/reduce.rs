//! Reductions inside a kernel: shared among a group's lanes, or run by each lane, in blocks and through tiles.

use super::{Lowered, Lowering, Planner, Value};
use crate::ir::{Binary, Constant, Id, IdSet, Monoid, Op, Reducer, Scalar};
use crate::kernel::{Local, Memory, Place, Reg, Stmt};
use crate::schedule::mapping::Manner;
use crate::schedule::team::is_many;
use crate::schedule::window::lookup;

/// A float sum takes at most about this many terms in a row, which keeps it as accurate as a pairwise one.
const BLOCK: i64 = 128;
/// A small GPU holds this many blocks of a team.
const FEWEST_BLOCKS: u32 = 16;
/// With more values for each term, a tile would crowd groups out of shared memory.
const MAX_TILE_VALUES: usize = 24;

/// The variables of one reduction.
#[derive(Clone, Copy)]
struct Total {
    monoid: Monoid,
    value: Reg,
    /// Where the best value so far was, if that is what is wanted.
    position: Option<Reg>,
}

impl Lowering<'_> {
    /// Reductions of one extent, as one loop.
    pub(super) fn reductions(&mut self, ids: &[Id]) -> Lowered {
        let count = self.graph.extent(self.graph[ids[0]].operands[0]);
        let is_long = if self.is_together() { is_many(self.graph, &[count]) } else { self.graph.estimate(count) > 2.0 };
        let is_shared = self.lane.is_none() && self.mapping.lanes > 1 && is_long;
        let results = if is_shared { self.reduce_together(ids, count)? } else { self.reduce_alone(ids, count)? };
        for (&id, result) in ids.iter().zip(results) {
            let result = self.convert(result, self.narrow_type(id));
            self.values.insert(id, Value::Reg(result));
        }
        Ok(())
    }

    /// With `widen`, a sum of `f32` is kept in `f64`.
    fn start(&mut self, id: Id, widen: bool) -> Total {
        let (Op::Reduce(reducer), term) = (self.graph[id].op, self.graph[id].body()) else {
            unreachable!("it is a reduction")
        };
        let (monoid, ty) = match reducer {
            Reducer::Fold(Monoid::Add) if widen && self.graph[id].ty == Scalar::F32 => (Monoid::Add, Scalar::F64),
            Reducer::Fold(monoid) => (monoid, self.narrow_type(id)),
            Reducer::ArgMax => (Monoid::Max, self.graph[term].ty),
            Reducer::ArgMin => (Monoid::Min, self.graph[term].ty),
        };
        let identity = self.constant(monoid.identity(ty));
        let position = (!matches!(reducer, Reducer::Fold(_))).then(|| {
            let zero = self.integer(self.narrow_type(id), 0);
            self.variable(zero)
        });
        Total { monoid, value: self.variable(identity), position }
    }

    /// For each reduction, its term at each position.
    fn terms(&mut self, ids: &[Id], positions: &[Id]) -> Vec<Id> {
        let mut terms = Vec::new();
        for &id in ids {
            let (index, term) = (self.graph[id].operands[0], self.graph[id].body());
            terms.extend(positions.iter().map(|&position| self.graph.substitute(term, &[index], &[position])));
        }
        terms
    }

    fn add_terms(&mut self, totals: &[Total], terms: &[Id], positions: &[Id]) -> Lowered {
        let wants_positions = totals.iter().any(|total| total.position.is_some());
        self.compute(&[terms, if wants_positions { positions } else { &[] }].concat())?;
        for (&total, terms) in totals.iter().zip(terms.chunks(positions.len())) {
            let ty =
                if self.graph[terms[0]].ty.is_float() { self.graph[terms[0]].ty } else { self.type_of(total.value) };
            let values: Vec<Reg> = terms.iter().map(|&term| self.reg_as(term, ty)).collect();
            let Some(best_position) = total.position else {
                let value = self.pairwise(total.monoid, &values);
                self.add_to(total, value);
                continue;
            };
            for (value, &position) in values.into_iter().zip(positions) {
                let (lesser, greater) =
                    if total.monoid == Monoid::Max { (total.value, value) } else { (value, total.value) };
                let (is_better, position) =
                    (self.apply(Binary::Lt, lesser, greater), self.reg_as(position, self.type_of(best_position)));
                for (variable, new) in [(total.value, value), (best_position, position)] {
                    let chosen = self.choose(is_better, new, variable);
                    self.push(Stmt::Set(variable, chosen));
                }
            }
        }
        Ok(())
    }

    fn pairwise(&mut self, monoid: Monoid, values: &[Reg]) -> Reg {
        let (left, right) = values.split_at(values.len() / 2);
        if left.is_empty() {
            return right[0];
        }
        let (left, right) = (self.pairwise(monoid, left), self.pairwise(monoid, right));
        self.apply(monoid.binary(), left, right)
    }

    fn add_to(&mut self, total: Total, value: Reg) {
        let value = self.convert(value, self.type_of(total.value));
        let sum = self.apply(total.monoid.binary(), total.value, value);
        self.push(Stmt::Set(total.value, sum));
    }

    pub(super) fn may_exceed(&self, count: Id, most: i64) -> bool {
        self.graph[count].interval.high > most.into()
    }

    fn reduce_together(&mut self, ids: &[Id], count: Id) -> Lowered<Vec<Reg>> {
        let least_lanes = i64::from(self.mapping.lanes * self.launch.kernel.most_blocks.min(FEWEST_BLOCKS));
        let widen = self.may_exceed(count, BLOCK / 2 * least_lanes * self.mapping.packet);
        let totals: Vec<Total> = ids.iter().map(|&id| self.start(id, widen)).collect();
        let zero = self.graph.int(0);
        for spread in self.spread(zero, count) {
            let positions = spread.positions(self.graph);
            let terms = self.terms(ids, &positions);
            self.compute(&terms)?;
            self.across(spread.index, |this| this.add_terms(&totals, &terms, &positions))?;
        }
        let combined: Vec<Reg> = totals.iter().map(|total| self.combine(total.monoid, total.value)).collect();
        totals.into_iter().zip(combined).map(|(total, combined)| self.first_holder(total, combined)).collect()
    }

    fn combine(&mut self, monoid: Monoid, value: Reg) -> Reg {
        let result = self.new_reg(self.type_of(value));
        self.push(Stmt::Combine(result, monoid, value));
        result
    }

    /// The least position at which a lane found the best value, if a position is wanted.
    fn first_holder(&mut self, total: Total, best: Reg) -> Lowered<Reg> {
        let Some(position) = total.position else { return Ok(best) };
        let lanes = self.graph.int((self.mapping.lanes * self.launch.kernel.most_blocks).into());
        let (lane, nowhere) = (self.graph.new_index(lanes), Monoid::Min.identity(self.type_of(position)));
        self.across(lane, |this| {
            let (holds_best, nowhere) = (this.apply(Binary::Eq, total.value, best), this.constant(nowhere));
            let candidate = this.choose(holds_best, position, nowhere);
            this.push(Stmt::Set(position, candidate));
            Ok(())
        })?;
        Ok(self.combine(Monoid::Min, position))
    }

    fn reduce_alone(&mut self, ids: &[Id], count: Id) -> Lowered<Vec<Reg>> {
        let is_float_sum = |this: &Self, id: Id| {
            this.graph[id].op == Op::Reduce(Reducer::Fold(Monoid::Add)) && this.graph[id].ty.is_float()
        };
        // Tiles need barriers, which every lane must reach equally often.
        let lane = self.lane.filter(|lane| {
            matches!(self.mapping.manner, Manner::Tiles | Manner::Windows)
                && lane.depth == self.blocks.len()
                && !self.graph[count].depends_on(lane.index)
        });
        let in_blocks = self.may_exceed(count, BLOCK) && ids.iter().any(|&id| is_float_sum(self, id));
        let widen = in_blocks && self.may_exceed(count, 16 * BLOCK);
        let totals: Vec<Total> = ids.iter().map(|&id| self.start(id, widen)).collect();
        let results = totals.iter().map(|total| total.position.unwrap_or(total.value)).collect();
        let in_one_loop = |this: &mut Self, ids: &[Id]| {
            let index = this.graph.new_index(count);
            let terms = this.terms(ids, &[index]);
            this.compute(&terms)?;
            this.each(index, |this| this.add_terms(&totals, &terms, &[index]))
        };
        let has_room = self.launch.kernel.locals.iter().all(|local| !local.shared);
        if let (Manner::Windows, Some(lane), false, true) = (&self.mapping.manner, lane, in_blocks, has_room)
            && let Some(read) = lookup(self.graph, ids)
            && (self.passed)(self.graph[read].operands[0]).is_some()
        {
            return self.each_window(ids, read, lane.index, in_one_loop).map(|()| results);
        }
        let lane = lane.filter(|_| self.mapping.manner == Manner::Tiles);
        if !in_blocks && lane.is_none() {
            return in_one_loop(self, ids).map(|()| results);
        }
        let size = self.graph.int(if lane.is_some() { self.mapping.lanes.into() } else { BLOCK });
        let blocks = self.graph.divide_up(count, size);
        let block = self.graph.new_index(blocks);
        let (start, length) = self.graph.chunk(count, block, size);
        let within = self.graph.new_index(length);
        let position = self.graph.add(start, within);
        let terms = self.terms(ids, &[position]);
        self.compute(&terms)?;
        self.each(block, |this| {
            let tile = lane.map_or(Ok(Vec::new()), |lane| this.fill_tile(&terms, within, lane.index))?;
            let subtotal =
                |(&id, &total): (&Id, &Total)| if is_float_sum(this, id) { this.start(id, false) } else { total };
            let subtotals: Vec<Total> = ids.iter().zip(&totals).map(subtotal).collect();
            this.each(within, |this| {
                this.read_tile(&tile, within);
                this.add_terms(&subtotals, &terms, &[position])
            })?;
            for (&total, subtotal) in
                totals.iter().zip(subtotals).filter(|(total, subtotal)| total.value != subtotal.value)
            {
                this.add_to(total, subtotal.value);
            }
            Ok(())
        })?;
        Ok(results)
    }

    /// The largest parts of the terms that read memory and are the same on every lane.
    fn shared_parts(&self, terms: &[Id], within: Id, lane: Id) -> Vec<Id> {
        let graph = &*self.graph;
        let is_shared = |id: Id| {
            let node = &graph[id];
            node.rank == 0
                && node.binders().is_empty()
                && node.free.iter().all(|&param| param == within || (param != lane && self.is_done(param)))
        };
        let nodes = graph.reachable(terms, |id| graph[id].depends_on(within));
        let mut reading = IdSet::default();
        for &id in &nodes {
            if graph[id].op == Op::Index || graph[id].operands.iter().any(|operand| reading.contains(operand)) {
                reading.insert(id);
            }
        }
        let mut seen = IdSet::default();
        let used_by_lanes =
            nodes.iter().filter(|&&id| !is_shared(id)).flat_map(|&id| graph[id].operands.iter().copied());
        used_by_lanes.filter(|&id| reading.contains(&id) && is_shared(id) && seen.insert(id)).collect()
    }

    /// Each lane computes the shared parts of one term, for all to read.
    fn fill_tile(&mut self, terms: &[Id], within: Id, lane: Id) -> Lowered<Vec<TileRow>> {
        let mut parts = self.shared_parts(terms, within, lane);
        if parts.is_empty() || parts.len() > MAX_TILE_VALUES {
            return Ok(Vec::new());
        }
        parts.sort_by_key(|&part| self.graph[part].ty);
        let last = self.graph.with(Binary::Sub, self.graph.extent(within), 1);
        let last = self.graph.with(Binary::Max, last, 0);
        let own = self.graph.binary(Binary::Min, lane, last);
        let own_parts = self.graph.substitute_all(&parts, &[within], &[own]);
        self.compute(&own_parts)?;
        self.push(Stmt::Barrier);
        let (mut tile, mut own_parts) = (Vec::new(), own_parts.into_iter());
        let of_one_type: Vec<&[Id]> = parts.chunk_by(|&a, &b| self.graph[a].ty == self.graph[b].ty).collect();
        for parts in of_one_type {
            let element = self.graph[parts[0]].ty;
            for parts in parts.chunks(self.machine.packet(element.bytes()) as usize) {
                let width = parts.len().next_power_of_two();
                let memory = self.local(Local { element, len: self.mapping.lanes * width as u32, shared: true });
                let mut values: Vec<Reg> =
                    own_parts.by_ref().take(parts.len()).map(|part| self.reg_as(part, element)).collect();
                values.resize(width, values[0]);
                let base = self.constant(Constant::from_int(Scalar::I32, 0));
                self.push(Stmt::Store(Place { memory, base, stride: width as i64 }, values));
                tile.push(TileRow { memory, parts: parts.to_vec() });
            }
        }
        self.push(Stmt::Barrier);
        Ok(tile)
    }

    fn read_tile(&mut self, tile: &[TileRow], within: Id) {
        for TileRow { memory, parts } in tile {
            let width = parts.len().next_power_of_two();
            let (position, step) = (self.reg_as(within, Scalar::I32), self.integer(Scalar::I32, width as i64));
            let base = self.apply(Binary::Mul, position, step);
            let values = self.load(Place { memory: *memory, base, stride: 0 }, width);
            parts.iter().zip(values).for_each(|(&part, value)| self.values.insert(part, Value::Reg(value)));
        }
    }
}

/// A shared array with one packet for each term of a tile.
struct TileRow {
    memory: Memory,
    parts: Vec<Id>,
}
