//! Gives each varying register its place in scratch memory, which it passes on when it dies.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use shimmer_runtime::cpu::bytecode::{Bytecode, Op, Storage};

use super::flow::{Flow, is_pure};

/// Registers share places only within one pool.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Pool {
    bytes: usize,
    /// The register mostly points into a memory. Its own place is then out of the cache, and no use to the others.
    is_view: bool,
}

/// Extends scratch memory, and gives the offset of the new part.
pub fn reserve(scratch_bytes: &mut usize, bytes: usize) -> usize {
    let offset = *scratch_bytes;
    *scratch_bytes += bytes.next_multiple_of(64);
    offset
}

pub fn allocate(code: &mut Bytecode) {
    if code.lanes == 1 {
        return;
    }
    let flow = Flow::of(code);
    let mut placed = vec![false; code.registers.len()];
    let mut living = BinaryHeap::<Reverse<(usize, Pool, usize)>>::new();
    let mut free = FxHashMap::<Pool, Vec<usize>>::default();
    for (position, instruction) in code.instructions.iter().enumerate() {
        // A pure instruction may put its result where an input dies.
        let dead_before = position + usize::from(is_pure(instruction.op));
        while let Some(&Reverse((_, pool, offset))) = living.peek().filter(|next| next.0.0 < dead_before) {
            free.entry(pool).or_default().push(offset);
            living.pop();
        }
        for &slot in instruction.inputs.iter().chain(&instruction.out) {
            let register = &mut code.registers[slot.0 as usize];
            if let Storage::Varying { offset } = &mut register.storage
                && !std::mem::replace(&mut placed[slot.0 as usize], true)
            {
                let is_view = matches!(instruction.op, Op::Borrow | Op::Aim);
                let pool = Pool { bytes: register.ty.bytes() * code.lanes as usize, is_view };
                let reused = free.get_mut(&pool).and_then(Vec::pop);
                *offset = reused.unwrap_or_else(|| reserve(&mut code.scratch_bytes, pool.bytes));
                living.push(Reverse((flow.end(slot), pool, *offset)));
            }
        }
    }
    // What no instruction names needs no setting up.
    for (register, placed) in code.registers.iter_mut().zip(placed) {
        if !placed && matches!(register.storage, Storage::Varying { .. }) {
            register.storage = Storage::Uniform;
        }
    }
}
