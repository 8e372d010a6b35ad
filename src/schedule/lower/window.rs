//! Reductions whose terms look up a vector, which the group holds in shared memory a window at a time. Each term is
//! taken with the window that holds its element.

use super::{Lowered, Lowering, Value};
use crate::ir::{Binary, Id, IdMap, Op, Reducer, Scalar};
use crate::kernel::{Expr, Local, Memory, Stmt};
use crate::schedule::window::WINDOW_BYTES;

impl Lowering<'_> {
    /// Calls `add` in a loop over the windows, with reductions like `ids` that leave out the terms of other windows.
    pub(super) fn each_window(
        &mut self,
        ids: &[Id],
        read: Id,
        lane: Id,
        add: impl FnOnce(&mut Self, &[Id]) -> Lowered,
    ) -> Lowered {
        let (element, vector, index) =
            (self.graph[read].ty, self.graph[read].operands[0], self.graph[read].operands[1]);
        let (length, packet) = (self.graph.shape(vector)[0], self.machine.packet(element.bytes()));
        let most = self.graph.with(Binary::Min, length, WINDOW_BYTES / element.bytes() as i64);
        let most = self.graph.known_int(most).unwrap_or(1).cast_unsigned().next_multiple_of(packet as u64);
        let memory = self.local(Local { element, len: most as u32, shared: true });
        let Memory::Local(local) = memory else { unreachable!("it is a local array") };
        // The length is counted in packets, so that every window plainly starts at one.
        let (room, limit) = (self.define(Scalar::I32, Expr::Room(local)), self.graph.int(most as i64 + 1));
        let elements = self.graph.new_index(limit);
        self.values.insert(elements, Value::Reg(room));
        let packets = self.graph.with(Binary::Div, elements, packet);
        let packets = self.graph.with(Binary::Max, packets, 1);
        let size = self.graph.with(Binary::Mul, packets, packet);
        let (count, window) = (self.graph.divide_up(length, size), self.graph.new_state(element, &[size]));
        self.values.insert(window, Value::Array(memory));
        let number = self.graph.new_index(count);
        let (start, filled) = self.graph.chunk(length, number, size);

        let offset = self.graph.sub(index, start);
        let (confined, zero) = (self.graph.binary(Binary::Confine, offset, size), self.graph.int(0));
        let (from_start, before_end) = (self.graph.binary(Binary::Le, zero, offset), self.graph.less(offset, size));
        let (is_inside, held) = (self.graph.and(from_start, before_end), self.graph.index(window, &[confined]));
        let mut partial = Vec::new();
        for &id in ids {
            let (Op::Reduce(Reducer::Fold(monoid)), &[term_index, term]) =
                (self.graph[id].op, &self.graph[id].operands[..])
            else {
                unreachable!("`lookup` takes only folds")
            };
            let term = self.graph.replace_within(&[term], &[term_index], IdMap::from_iter([(read, held)]))[0];
            let identity = self.graph.constant(monoid.identity(self.graph[id].ty));
            let term = self.graph.select(is_inside, term, identity);
            partial.push(self.graph.fold(monoid, &[term_index], term));
        }
        self.each(number, |this| {
            this.push(Stmt::Barrier);
            this.fill_window(memory, vector, (start, filled), lane)?;
            this.push(Stmt::Barrier);
            add(this, &partial)
        })
    }

    fn fill_window(&mut self, memory: Memory, vector: Id, (start, filled): (Id, Id), lane: Id) -> Lowered {
        let (length, element) = (self.graph.shape(vector)[0], self.graph[vector].ty);
        let widest = self.machine.packet(element.bytes());
        let packet = if self.graph.known_int(length).is_some_and(|length| length % widest == 0) { widest } else { 1 };
        // A lane past the end copies the last packet again.
        let (packets, lanes) = (self.graph.with(Binary::Div, filled, packet), self.graph.extent(lane));
        let (turns, last) = (self.graph.divide_up(packets, lanes), self.graph.with(Binary::Sub, packets, 1));
        let turn = self.graph.new_index(turns);
        let first = self.graph.mul(turn, lanes);
        let own = self.graph.add(first, lane);
        let own = self.graph.binary(Binary::Min, own, last);
        let offset = self.graph.with(Binary::Mul, own, packet);
        let (position, source) = (self.graph.add(start, offset), self.memory(vector));
        self.each(turn, |this| {
            let (from, to) = (this.element_at(source, position, 0)?, this.element_at(memory, offset, 0)?);
            let values = this.load(from, packet as usize);
            this.push(Stmt::Store(to, values));
            Ok(())
        })
    }
}
