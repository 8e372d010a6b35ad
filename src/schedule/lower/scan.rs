//! A scan on a GPU, through a tile in shared memory. Lanes fill and empty the tile side by side, and in between each scans
//! a run of its own.

use super::{Launch, Lowered, Lowering, Unfit, Value};
use crate::ir::{Binary, Id, Monoid, Op};
use crate::kernel::{Block, Local, Memory, Place, Reg, Stmt};
use crate::schedule::finish::Finish;
use crate::schedule::mapping::Manner;
use crate::schedule::scan::TERMS_PER_LANE;

/// The lanes' totals are scanned in segments of this many.
const SEGMENT: i64 = 16;

/// What all parts of the kernel share.
struct Tile {
    scan: Id,
    monoid: Monoid,
    /// The array that is stored, and how it comes of the scan.
    array: Id,
    finish: Finish,
    buffer: Memory,
    memory: Memory,
    /// The terms of a lane's run, and how far apart runs start.
    run: i64,
    pitch: i64,
}

impl Lowering<'_> {
    pub fn scan(mut self, array: Id, finish: Finish) -> Lowered<Launch> {
        let scan = finish.scan;
        let (Op::Scan(monoid), shape) = (self.graph[scan].op, self.graph.shape(scan)) else { return Err(Unfit) };
        let whole_rows = self.mapping.manner == Manner::ShortScans;
        let run = if whole_rows { self.graph.known_int(shape[shape.len() - 1]).ok_or(Unfit)? } else { TERMS_PER_LANE };
        let (lanes, pitch, (group, _)) = (i64::from(self.mapping.lanes), run | 1, self.group());
        let (buffer, memory) = (self.buffer(array, true), self.shared_like(scan, lanes * pitch));
        let (tile, size) =
            (Tile { scan, monoid, array, finish, buffer, memory, run, pitch }, self.graph.int(lanes * run));
        if whole_rows {
            let count = self.graph.product(&shape);
            let (start, length) = self.graph.chunk(count, group, size);
            let index = self.graph.new_index(length);
            let position = self.graph.add(start, index);
            let place = self.graph.unflatten(position, &shape);
            self.scan_runs(&tile, index, &place, None)?;
            self.empty_tile(&tile, index, &place, None)?;
        } else {
            let (rows, length) = shape.split_at(shape.len() - 1);
            let tiles = self.graph.divide_up(length[0], size);
            let (row, number) = (self.graph.unflatten(group, rows), self.graph.new_index(tiles));
            let (start, length) = self.graph.chunk(length[0], number, size);
            let index = self.graph.new_index(length);
            let place = [row, vec![self.graph.add(start, index)]].concat();
            let (totals, identity) = (self.shared_like(scan, lanes), self.identity_of(&tile));
            let carry = self.variable(identity);
            self.each(number, |this| {
                this.scan_runs(&tile, index, &place, Some(totals))?;
                this.scan_totals(&tile, totals, carry)?;
                this.empty_tile(&tile, index, &place, Some(totals))
            })?;
        }
        Ok(self.finish())
    }

    fn shared_like(&mut self, like: Id, len: i64) -> Memory {
        self.local(Local { element: self.graph[like].ty, len: len as u32, shared: true })
    }

    fn identity_of(&mut self, tile: &Tile) -> Reg {
        self.constant(tile.monoid.identity(self.graph[tile.scan].ty))
    }

    fn counting_to(&mut self, count: i64) -> Id {
        let count = self.graph.int(count);
        self.graph.new_index(count)
    }

    /// Where the tile holds one of its terms, and whose run that is.
    fn slot_of(&mut self, tile: &Tile, index: Id) -> (Id, Id) {
        let lane = self.graph.with(Binary::Div, index, tile.run);
        let padding = self.graph.with(Binary::Mul, lane, tile.pitch - tile.run);
        (self.graph.add(index, padding), lane)
    }

    /// Combines a value into a variable, and gives the result.
    fn step(&mut self, tile: &Tile, total: Reg, value: Reg) -> Reg {
        let next = self.apply(tile.monoid.binary(), total, value);
        self.push(Stmt::Set(total, next));
        next
    }

    /// Fills the tile, and scans each run. Slots past the last term hold anything, and reach no result.
    fn scan_runs(&mut self, tile: &Tile, index: Id, place: &[Id], totals: Option<Memory>) -> Lowered {
        let node = self.graph[tile.scan].clone();
        let (term, (slot, _)) = (self.graph.substitute(node.body(), node.binders(), place), self.slot_of(tile, index));
        self.compute(&[term])?;
        self.across(index, |this| {
            this.compute(&[term])?;
            let (value, to) = (this.reg_as(term, node.ty), this.element_at(tile.memory, slot, 0)?);
            this.push(Stmt::Store(to, vec![value]));
            Ok(())
        })?;
        let (lane, within) = (self.counting_to(self.mapping.lanes.into()), self.counting_to(tile.run));
        self.across(lane, |this| {
            let identity = this.identity_of(tile);
            let total = this.variable(identity);
            this.each(within, |this| {
                let at = this.element_at(tile.memory, within, tile.pitch)?;
                let term = this.load(at, 1)[0];
                let sum = this.step(tile, total, term);
                this.push(Stmt::Store(at, vec![sum]));
                Ok(())
            })?;
            if let Some(totals) = totals {
                let own = this.own_element(totals);
                this.push(Stmt::Store(own, vec![total]));
            }
            Ok(())
        })
    }

    /// Replaces each lane's total by that of all before it, from `carry` on, and moves `carry` past the tile.
    fn scan_totals(&mut self, tile: &Tile, totals: Memory, carry: Reg) -> Lowered {
        let count = i64::from(self.mapping.lanes) / SEGMENT;
        let (sums, segment, within) =
            (self.shared_like(tile.scan, count), self.counting_to(count), self.counting_to(SEGMENT));
        let exclusive = |this: &mut Self, total: Reg, at: Place| {
            let value = this.load(at, 1)[0];
            this.push(Stmt::Store(at, vec![total]));
            this.step(tile, total, value);
        };
        self.across(segment, |this| {
            let identity = this.identity_of(tile);
            let total = this.variable(identity);
            this.each(within, |this| this.element_at(totals, within, SEGMENT).map(|at| exclusive(this, total, at)))?;
            let own = this.own_element(sums);
            this.push(Stmt::Store(own, vec![total]));
            Ok(())
        })?;
        let add_sums = |this: &mut Self, total: Reg, segment: Id| {
            this.each(segment, |this| {
                let at = this.element_at(sums, segment, 0)?;
                let sum = this.load(at, 1)[0];
                this.step(tile, total, sum);
                Ok(())
            })
        };
        let lane = self.counting_to(self.mapping.lanes.into());
        let earlier = self.graph.with(Binary::Div, lane, SEGMENT);
        let earlier = self.graph.new_index(earlier);
        self.across(lane, |this| {
            let (total, own) = (this.variable(carry), this.own_element(totals));
            add_sums(this, total, earlier)?;
            let in_segment = this.load(own, 1)[0];
            let before = this.step(tile, total, in_segment);
            this.push(Stmt::Store(own, vec![before]));
            Ok(())
        })?;
        add_sums(self, carry, segment)
    }

    fn empty_tile(&mut self, tile: &Tile, index: Id, place: &[Id], totals: Option<Memory>) -> Lowered {
        let (Finish { result, exists, writes, .. }, (slot, lane)) = (&tile.finish, self.slot_of(tile, index));
        let exists = self.graph.substitute(*exists, &writes.binders, place);
        let operands = self.graph.substitute_all(&tile.finish.operands(), &writes.binders, place);
        self.compute(&operands)?;
        self.across(index, |this| {
            let from = this.element_at(tile.memory, slot, 0)?;
            let mut value = this.load(from, 1)[0];
            if let Some(totals) = totals {
                let at = this.element_at(totals, lane, 0)?;
                let before = this.load(at, 1)[0];
                value = this.apply(tile.monoid.binary(), before, value);
            }
            let write = |this: &mut Self| {
                this.values.insert(*result, Value::Reg(value));
                this.write_one(tile.array, tile.buffer, writes, place)
            };
            if this.graph.as_bool(exists) == Some(true) {
                return write(this);
            }
            this.compute(&[exists])?;
            let (condition, then) = (this.reg(exists), this.block(write)?);
            this.push(Stmt::If { condition, then, otherwise: Block::new() });
            Ok(())
        })
    }
}
