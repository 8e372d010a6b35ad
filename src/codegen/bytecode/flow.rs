//! Where each register is read and written, and how long it lives. Positions count instructions.

use std::ops::Range;

use rustc_hash::FxHashMap;
use shimmer_runtime::cpu::bytecode::{Bytecode, Op, Slot};
use smallvec::SmallVec;

/// Positions in rising order.
#[derive(Clone, Default)]
pub struct Positions(SmallVec<[u32; 4]>);

impl Positions {
    pub fn push(&mut self, position: usize) {
        self.0.push(position as u32);
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|&position| position as usize)
    }

    pub fn only(&self) -> Option<usize> {
        (self.0.len() == 1).then(|| self.0[0] as usize)
    }

    pub fn last(&self) -> Option<usize> {
        self.0.last().map(|&position| position as usize)
    }

    pub fn any_in(&self, range: Range<usize>) -> bool {
        let first = self.0.partition_point(|&position| (position as usize) < range.start);
        self.0.get(first).is_some_and(|&position| (position as usize) < range.end)
    }
}

struct Loop {
    start: usize,
    end: usize,
    outer: Option<usize>,
}

pub struct Flow {
    reads: Vec<Positions>,
    writes: Vec<Positions>,
    /// The labels and jumps.
    borders: Positions,
    loops: Vec<Loop>,
    /// The innermost loop around each position.
    innermost: Vec<Option<usize>>,
}

impl Flow {
    pub fn of(code: &Bytecode) -> Self {
        let mut reads = vec![Positions::default(); code.registers.len()];
        let (mut writes, mut borders) = (reads.clone(), Positions::default());
        let (mut labels, mut loop_ends) = (FxHashMap::default(), FxHashMap::default());
        for (position, instruction) in code.instructions.iter().enumerate() {
            instruction.inputs.iter().for_each(|input| reads[input.0 as usize].push(position));
            instruction.out.iter().for_each(|out| writes[out.0 as usize].push(position));
            if let Op::Label(label) = instruction.op {
                labels.insert(label, position);
                borders.push(position);
            } else if let Some(target) = instruction.op.target() {
                loop_ends.extend(labels.get(&target).map(|&start| (start, position)));
                borders.push(position);
            }
        }

        let (mut loops, mut innermost, mut current) = (Vec::<Loop>::new(), vec![], None);
        for position in 0..code.instructions.len() {
            if let Some(&end) = loop_ends.get(&position) {
                loops.push(Loop { start: position, end, outer: current });
                current = Some(loops.len() - 1);
            }
            innermost.push(current);
            if let Some(inner) = current.filter(|&inner| loops[inner].end == position) {
                current = loops[inner].outer;
            }
        }
        Flow { reads, writes, borders, loops, innermost }
    }

    pub fn reads(&self, slot: Slot) -> &Positions {
        &self.reads[slot.0 as usize]
    }

    pub fn writes(&self, slot: Slot) -> &Positions {
        &self.writes[slot.0 as usize]
    }

    /// Whether control that reaches `from` goes straight on to `to`, and reaches `to` in no other way.
    pub fn is_straight(&self, from: usize, to: usize) -> bool {
        from < to && !self.borders.any_in(from..to)
    }

    /// The last position at which the register is needed. One that a loop inherits is needed until the loop's end.
    pub fn end(&self, slot: Slot) -> usize {
        let mut end = self.reads(slot).last().max(self.writes(slot).last()).unwrap_or(0);
        let Some(start) = self.writes(slot).iter().next() else { return end };
        let mut around = self.innermost[end];
        while let Some(inner) = around.map(|inner| &self.loops[inner]).filter(|inner| inner.start > start) {
            (end, around) = (inner.end, inner.outer);
        }
        end
    }
}

/// Whether the instruction computes each lane of its result from the same lane of its inputs, and does nothing else.
pub fn is_pure(op: Op) -> bool {
    matches!(op, Op::Copy | Op::Unary(_) | Op::Binary(_) | Op::MulAdd(_) | Op::Cast | Op::Select | Op::Ramp)
}
