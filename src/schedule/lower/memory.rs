//! Addresses, loads and stores. An address that is not proved to be in bounds is confined, so none ever leaves its array.

use super::{Lowered, Lowering, Unfit, Value};
use crate::ir::{Binary, Constant, Id, Op, Polynomial, Scalar};
use crate::kernel::{Local, Memory, Place, Reg, Stmt};

/// The most bytes of arrays that each lane of a group may have to itself.
const PRIVATE_BYTES: usize = 32 << 10;
/// The same for a kernel of one lane on the CPU.
const SERIAL_BYTES: usize = 1 << 20;

/// The address `base + stride × lane + offset`, where all but `offset` is a multiple of `packet`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub base: Id,
    pub stride: i64,
    pub offset: i64,
    pub packet: i64,
    /// A type that holds the whole address.
    ty: Scalar,
}

impl Lowering<'_> {
    pub(super) fn read_access(&mut self, read: Id) -> Access {
        if let Some(&access) = self.accesses.get(&read) {
            return access;
        }
        let operands = self.graph[read].operands.clone();
        let shape = self.graph.shape(operands[0]);
        let (element, in_buffer) = (self.graph[read].ty, (self.passed)(operands[0]).is_some());
        let (mut indices, last) = (operands[1..].to_vec(), shape.len() - 1);
        indices[last] =
            self.wrapped_by_packets(indices[last], self.machine.packet(element.bytes())).unwrap_or(indices[last]);
        let access = self.access(&indices, &shape, element, in_buffer);
        self.accesses.insert(read, access);
        access
    }

    /// An index that goes round an end, or is clamped there, as one that does so by whole packets. Its neighbours are
    /// then plainly next to it. Only a read that the clamp moves is changed, and that is never used.
    fn wrapped_by_packets(&mut self, index: Id, packet: i64) -> Option<Id> {
        let graph = &mut *self.graph;
        let (Op::Binary(op @ (Binary::Confine | Binary::Mod | Binary::Rem)), &[inner, size]) =
            (graph[index].op, &graph[index].operands[..])
        else {
            return None;
        };
        let packets = graph.known_int(size).filter(|size| size % packet == 0)? / packet;
        let polynomial =
            Some(graph.polynomial(inner)).filter(|polynomial| polynomial.interval(graph).fits(Scalar::I64))?;
        let (number, rest) = graph.divided(&polynomial, packet)?;
        let (number, rest) = (graph.evaluate(&number), rest.as_constant()?);
        let number = graph.with(op, number, packets);
        let start = graph.with(Binary::Mul, number, packet);
        Some(graph.with(Binary::Add, start, rest))
    }

    pub(super) fn access(&mut self, indices: &[Id], shape: &[Id], element: Scalar, in_buffer: bool) -> Access {
        let graph = &mut *self.graph;
        let mut address = graph.address(indices, shape);
        if !indices.iter().zip(shape).all(|(&index, &size)| graph.proves_within(index, size)) {
            let (position, size) = (graph.evaluate(&address), graph.product(shape));
            let confined = graph.binary(Binary::Confine, position, size);
            address = graph.polynomial(confined);
        }
        let fits = address.interval(graph).fits(Scalar::I32);
        let (stride, rest) = self.lane.and_then(|lane| address.linear_in(lane.index)).unwrap_or((0, address));
        let divides = |packet: &i64| {
            stride % packet == 0
                && rest.terms.iter().all(|(monomial, coefficient)| monomial.is_empty() || coefficient % packet == 0)
        };
        let widest = if in_buffer { self.machine.packet(element.bytes()) } else { 1 };
        let packet = [4, 2].into_iter().filter(|&packet| packet <= widest).find(divides).unwrap_or(1);
        let offset = rest.constant_term().rem_euclid(packet);
        let base = graph.evaluate(&rest.plus(-offset, &Polynomial::constant(1)));
        let ty = if fits { self.narrow_type(base) } else { Scalar::I64 };
        Access { base, stride, offset, packet, ty }
    }

    pub(super) fn place(&mut self, memory: Memory, access: Access) -> Place {
        let mut base = self.reg_as(access.base, access.ty);
        if access.offset != 0 {
            let offset = self.integer(access.ty, access.offset);
            base = self.apply(Binary::Add, base, offset);
        }
        Place { memory, base, stride: access.stride }
    }

    /// Sorts accesses to one memory into whole packets and single elements, as lists of their positions.
    pub(super) fn packets(accesses: &[Access]) -> Vec<Vec<usize>> {
        let mut left: Vec<usize> = (0..accesses.len()).collect();
        let mut runs = Vec::new();
        while let Some(&first) = left.first() {
            let at = |offset: i64| {
                left.iter().copied().find(|&other| accesses[other] == Access { offset, ..accesses[first] })
            };
            let run = (0..accesses[first].packet).map(at).collect::<Option<Vec<_>>>().unwrap_or_else(|| vec![first]);
            left.retain(|position| !run.contains(position));
            runs.push(run);
        }
        runs
    }

    /// Reads of one array.
    pub(super) fn loads(&mut self, reads: &[Id]) {
        let (array, free) = (self.graph[reads[0]].operands[0], &self.graph[reads[0]].free);
        let is_own_element = free.iter().any(|&param| self.values.contains(param));
        let memory = self.updated.filter(|&(base, _)| base == array && is_own_element);
        let memory = memory.map_or_else(|| self.memory(array), |(_, memory)| memory);
        let accesses: Vec<Access> = reads.iter().map(|&read| self.read_access(read)).collect();
        // The reads lie in one packet. Loading all of it is quicker than loading two of its elements.
        let (first, shape) = (accesses[0], self.graph.shape(array));
        let size = self.graph.product(&shape);
        let is_whole = self.graph.known_int(size).is_some_and(|size| size > 0 && size % first.packet == 0);
        if is_whole && accesses.iter().any(|access| access.offset != first.offset) {
            let place = self.place(memory, Access { offset: 0, ..first });
            let regs = self.load(place, first.packet as usize);
            let values = accesses.iter().map(|access| Value::Reg(regs[access.offset as usize]));
            return reads.iter().zip(values).for_each(|(&read, value)| self.values.insert(read, value));
        }
        for run in Self::packets(&accesses) {
            let place = self.place(memory, accesses[run[0]]);
            let regs = self.load(place, run.len());
            run.iter().zip(regs).for_each(|(&position, reg)| self.values.insert(reads[position], Value::Reg(reg)));
        }
    }

    pub(super) fn load(&mut self, place: Place, count: usize) -> Vec<Reg> {
        let regs: Vec<Reg> = (0..count).map(|_| self.new_reg(self.launch.kernel.element_of(place.memory))).collect();
        self.push(Stmt::Load(regs.clone(), place));
        regs
    }

    fn start_of(&mut self, memory: Memory) -> Place {
        Place { memory, base: self.integer(Scalar::I32, 0), stride: 0 }
    }

    /// The element at the lane's index.
    pub(super) fn own_element(&mut self, memory: Memory) -> Place {
        Place { stride: 1, ..self.start_of(memory) }
    }

    /// The element `position + stride × lane` of a small array. It must be in bounds.
    pub(super) fn element_at(&mut self, memory: Memory, position: Id, stride: i64) -> Lowered<Place> {
        self.compute(&[position])?;
        Ok(Place { memory, base: self.reg_as(position, Scalar::I32), stride })
    }

    pub(super) fn load_scalar(&mut self, id: Id) -> Reg {
        let memory = self.buffer(id, false);
        let place = self.start_of(memory);
        self.load(place, 1)[0]
    }

    pub(super) fn store_scalar(&mut self, id: Id, value: Reg) {
        let memory = self.buffer(id, true);
        let place = self.start_of(memory);
        self.push(Stmt::Store(place, vec![value]));
    }

    /// The memory of an array that is done.
    pub(super) fn memory(&mut self, array: Id) -> Memory {
        match self.value(array) {
            Value::Array(memory) => memory,
            other => unreachable!("an array is held as {other:?}"),
        }
    }

    pub(super) fn local(&mut self, local: Local) -> Memory {
        self.launch.kernel.locals.push(local);
        Memory::Local(self.launch.kernel.locals.len() as u32 - 1)
    }

    pub(super) fn new_array(&mut self, like: Id) -> Lowered<Memory> {
        if self.makes_together(like) { self.common_array(like) } else { self.private_array(like) }
    }

    /// Memory of the lane's own, for the most elements that the array may have.
    fn private_array(&mut self, like: Id) -> Lowered<Memory> {
        let (element, shape) = (self.graph[like].ty, self.graph.shape(like));
        let size = self.graph.product(&shape);
        let bounds = self.graph[size].interval;
        let taken: usize = self
            .launch
            .kernel
            .locals
            .iter()
            .filter(|local| !local.shared)
            .map(|local| local.len as usize * local.element.bytes())
            .sum();
        let room = if self.mapping.lanes == 1 && !self.machine.is_gpu() { SERIAL_BYTES } else { PRIVATE_BYTES };
        if bounds.high > (room.saturating_sub(taken) / element.bytes()) as i128 {
            return Err(Unfit);
        }
        let memory = self.local(Local { element, len: bounds.high.max(1) as u32, shared: false });
        if bounds.low < 1 {
            let (place, zero) = (self.start_of(memory), self.constant(Constant { ty: element, bits: 0 }));
            self.push(Stmt::Store(place, vec![zero]));
        }
        Ok(memory)
    }

    /// Copies as many elements as `like` has.
    pub(super) fn copy(&mut self, to: Memory, from: Memory, like: Id) -> Lowered {
        if to == from {
            return Ok(());
        }
        let shape = self.graph.shape(like);
        let size = self.graph.product(&shape);
        let index = self.graph.new_index(size);
        let copy_element = |this: &mut Self, base: Reg, stride: i64| {
            let element = this.load(Place { memory: from, base, stride }, 1);
            this.push(Stmt::Store(Place { memory: to, base, stride }, element));
            Ok(())
        };
        if self.makes_together(like) {
            let start = self.start_of(to).base;
            return self.across(index, |this| copy_element(this, start, 1));
        }
        self.each(index, |this| {
            let base = this.reg(index);
            copy_element(this, base, 0)
        })
    }

    pub(super) fn grown(&mut self, id: Id) -> Lowered {
        let array = self.graph[id].operands[0];
        let (to, from) = (self.new_array(id)?, self.memory(array));
        self.copy(to, from, array)?;
        self.values.insert(id, Value::Array(to));
        self.owned.insert(id);
        Ok(())
    }

    /// Memory that holds the array and may be overwritten: its own if `is_spent`, or else a copy.
    pub(super) fn writable(&mut self, array: Id, is_spent: bool) -> Lowered<Memory> {
        let memory = self.memory(array);
        if is_spent {
            return Ok(memory);
        }
        let copy = self.new_array(array)?;
        self.copy(copy, memory, array)?;
        Ok(copy)
    }
}
