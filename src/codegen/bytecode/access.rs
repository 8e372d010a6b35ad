//! Loads, stores and accumulations to bytecode, each in the cheapest form that its addresses allow.

use shimmer_runtime::cpu::bytecode::{Op, Slot, Storage};
use shimmer_runtime::scalar::{Binary, Monoid, Scalar};

use super::lower::{Lowering, Ramp};
use crate::kernel::{Memory, Place};

/// The elements that the lanes touch.
#[derive(Clone, Copy)]
enum Elements {
    Same(Slot),
    /// `base + stride × index`.
    Spaced {
        base: Slot,
        stride: Slot,
    },
    Scattered(Slot),
}

impl Lowering<'_> {
    pub fn load(&mut self, place: &Place, element: i64) -> Slot {
        let (memory, elements) = (self.memory(place.memory), self.elements(place, element));
        self.read(memory, elements)
    }

    pub fn store(&mut self, place: &Place, element: i64, value: Slot) {
        let (memory, elements) = (self.memory(place.memory), self.elements(place, element));
        self.write(memory, elements, value);
    }

    pub fn accumulate(&mut self, monoid: Monoid, place: &Place, value: Slot) {
        let (memory, elements) = (self.memory(place.memory), self.elements(place, 0));
        let offsets = match elements {
            Elements::Scattered(offsets) => offsets,
            Elements::Same(base) if self.across.is_some() && self.kernel.lanes > 1 => base,
            // No two lanes meet.
            _ => {
                let old = self.read(memory, elements);
                let new = self.build.binary(monoid.binary(), old, value);
                return self.write(memory, elements, new);
            }
        };
        let (offsets, mask) = (self.build.cast(offsets, Scalar::I64), self.mask_operand());
        self.build.effect(Op::Accumulate(monoid), &[memory, offsets, mask, value]);
    }

    fn read(&mut self, memory: Slot, elements: Elements) -> Slot {
        let (ty, mask) = (self.build.ty(memory), self.mask_operand());
        match elements {
            Elements::Same(base) => self.build.define(ty, false, Op::Read, &[memory, base]),
            Elements::Spaced { base, stride } => self.build.define(ty, true, Op::Load, &[memory, base, stride, mask]),
            Elements::Scattered(offsets) => self.build.define(ty, true, Op::Gather, &[memory, offsets, mask]),
        }
    }

    fn write(&mut self, memory: Slot, elements: Elements, value: Slot) {
        let mask = self.mask_operand();
        match elements {
            Elements::Same(base) if self.build.code.varies(value) => {
                let stride = self.build.integer(Scalar::I64, 0);
                self.build.effect(Op::Store, &[memory, base, stride, mask, value]);
            }
            Elements::Same(base) => self.build.effect(Op::Write, &[memory, base, value]),
            Elements::Spaced { base, stride } => self.build.effect(Op::Store, &[memory, base, stride, mask, value]),
            Elements::Scattered(offsets) => self.build.effect(Op::Scatter, &[memory, offsets, mask, value]),
        }
    }

    fn memory(&mut self, memory: Memory) -> Slot {
        if let Some(&slot) = self.memories.get(&memory) {
            return slot;
        }
        let ty = self.kernel.element_of(memory);
        let storage = match memory {
            Memory::Buffer(buffer) => Storage::Buffer(buffer),
            Memory::Local(local) => {
                let copies = if self.variance.is_interleaved(memory) { self.kernel.lanes as usize } else { 1 };
                let bytes = self.kernel.locals[local as usize].len as usize * copies * ty.bytes();
                Storage::Local { offset: super::allocate::reserve(&mut self.build.code.scratch_bytes, bytes) }
            }
        };
        let slot = self.build.declare(ty, storage);
        self.memories.insert(memory, slot);
        slot
    }

    /// The elements that lie `element` beyond the place.
    fn elements(&mut self, place: &Place, element: i64) -> Elements {
        let ramp = self.ramps.get(&place.base).copied().unwrap_or(Ramp { base: self.slot(place.base), stride: 0 });
        let (mut base, mut stride) = (ramp.base, ramp.stride.wrapping_add(place.stride));
        if element != 0 {
            let element = self.build.integer(Scalar::I64, element);
            base = self.build.offset(base, element, 1);
        }
        if self.variance.is_interleaved(place.memory) {
            (base, stride) = self.interleave(base, stride);
        }
        match (self.build.code.varies(base), stride, self.across) {
            (false, 0, _) => Elements::Same(base),
            (true, 0, _) => Elements::Scattered(base),
            (false, _, Some(across)) if self.kernel.lanes == 1 => {
                Elements::Same(self.build.offset(base, across.first, stride))
            }
            (false, ..) => Elements::Spaced { base, stride: self.build.integer(Scalar::I64, stride) },
            (true, ..) => {
                let inputs = [0, stride].map(|value| self.build.integer(Scalar::I64, value));
                let ramp = self.build.define(self.build.ty(base), true, Op::Ramp, &inputs);
                Elements::Scattered(self.build.binary(Binary::Add, base, ramp))
            }
        }
    }

    /// Element `k` of a lane's private array lies at `k × lanes + lane`, and `lane` is `index - first`.
    fn interleave(&mut self, base: Slot, stride: i64) -> (Slot, i64) {
        let (lanes, zero) = (i64::from(self.kernel.lanes), self.build.integer(Scalar::I64, 0));
        let base = match self.across {
            Some(across) if across.turn == base => zero,
            Some(across) => {
                let shift = self.build.offset(zero, across.first, -1);
                self.build.offset(shift, base, lanes)
            }
            None => self.build.offset(zero, base, lanes),
        };
        (base, stride.wrapping_mul(lanes).wrapping_add(1))
    }
}
