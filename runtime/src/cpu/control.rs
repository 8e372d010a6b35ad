//! The routines of jumps, turns and checks.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering;

use super::bytecode::CHUNK;
use super::machine::{Chunk, Element, Operand, Routine, Slots, State, Step, end_chunk, jump, proceed};

pub unsafe fn end(_: *const Step, _: Slots, _: &mut State) -> *const Step {
    ptr::null()
}

/// Returns to the loop that runs the steps.
pub unsafe fn unwind(step: *const Step, _: Slots, _: &mut State) -> *const Step {
    step.wrapping_add(1)
}

pub unsafe fn always(step: *const Step, _: Slots, _: &mut State) -> *const Step {
    // SAFETY: by the contract, the jump lands on a step.
    unsafe { jump(step) }
}

/// Jumps if the uniform condition equals the third operand, which is 0 or 1 and no slot.
pub unsafe fn branch(step: *const Step, slots: Slots, state: &mut State) -> *const Step {
    // SAFETY: by the contract, the condition is a prepared slot, and both ways on are steps.
    unsafe {
        let [condition, _, when, _] = (*step).inputs;
        if slots.get::<u32>(condition) == when.0 { jump(step) } else { proceed(step, slots, state) }
    }
}

pub unsafe fn active_flags<'a>(flags: Operand, slots: Slots, state: &State) -> &'a [u8] {
    // SAFETY: flags that vary have a byte for each lane.
    unsafe { std::slice::from_raw_parts(slots.address(flags), state.active) }
}

/// Looks at every flag, since a loop with no early exit compiles to vector code.
pub fn all(flags: &[u8]) -> bool {
    flags.iter().fold(1, |all, flag| all & flag) != 0
}

pub unsafe fn unless_any(step: *const Step, slots: Slots, state: &mut State) -> *const Step {
    // SAFETY: by the contract, the operand is a set of flags, and both ways on are steps.
    unsafe {
        let flags = active_flags((*step).inputs[0], slots, state);
        if flags.iter().fold(0, |any, flag| any | flag) == 0 { jump(step) } else { proceed(step, slots, state) }
    }
}

pub unsafe fn next(step: *const Step, slots: Slots, state: &mut State) -> *const Step {
    // SAFETY: by the contract, the operands are prepared slots of this program.
    unsafe {
        let [counter, count, ..] = (*step).inputs;
        let counter = slots.get::<i64>(counter).wrapping_add(1);
        slots.set((*step).out, counter);
        if counter < slots.get(count) { again(step, state) } else { proceed(step, slots, state) }
    }
}

pub unsafe fn repeat(step: *const Step, _: Slots, state: &mut State) -> *const Step {
    if state.lowest_failed_group.load(Ordering::Relaxed) < state.group {
        ptr::null()
    } else {
        // SAFETY: by the contract, the jump lands on a step.
        unsafe { again(step, state) }
    }
}

/// Starts another turn of a loop, unless the run has been stopped.
#[inline(always)]
unsafe fn again(step: *const Step, state: &State) -> *const Step {
    // SAFETY: by the contract, the jump lands on a step.
    if state.is_stopped.load(Ordering::Relaxed) { ptr::null() } else { unsafe { jump(step) } }
}

pub unsafe fn turn(step: *const Step, slots: Slots, state: &mut State) -> *const Step {
    // SAFETY: by the contract, the operands are prepared slots of this program.
    unsafe {
        let [turn, count, ..] = (*step).inputs;
        let (first, count) = (slots.get::<i64>(turn).saturating_mul(state.lanes as i64), slots.get::<i64>(count));
        if first >= count {
            return jump(step);
        }
        state.first = first;
        state.active = (count - first).min(state.lanes as i64) as usize;
        slots.set((*step).out, first);
        proceed(step, slots, state)
    }
}

pub unsafe fn end_turns(step: *const Step, slots: Slots, state: &mut State) -> *const Step {
    (state.first, state.active) = (0, state.lanes);
    // SAFETY: by the contract, a step follows.
    unsafe { proceed(step, slots, state) }
}

pub unsafe fn if_whole(step: *const Step, slots: Slots, state: &mut State) -> *const Step {
    // SAFETY: by the contract, both ways on are steps.
    unsafe { if state.active.is_multiple_of(CHUNK) { jump(step) } else { proceed(step, slots, state) } }
}

/// The step's extra is the width of an element.
pub unsafe fn copy_tail(step: *const Step, slots: Slots, state: &mut State) -> *const Step {
    // SAFETY: scratch memory is in whole chunks, so both tails lie within it.
    unsafe {
        let Step { out, inputs: [from, ..], extra, .. } = *step;
        let (start, end) = (state.active * extra as usize, state.active.next_multiple_of(CHUNK) * extra as usize);
        ptr::copy(slots.address::<u8>(from).add(start), slots.address::<u8>(out).add(start), end - start);
        proceed(step, slots, state)
    }
}

pub unsafe fn group(step: *const Step, slots: Slots, state: &mut State) -> *const Step {
    // SAFETY: by the contract, the operands are prepared slots of this program.
    unsafe {
        slots.set((*step).out, state.group);
        proceed(step, slots, state)
    }
}

pub unsafe fn fail(step: *const Step, _: Slots, state: &mut State) -> *const Step {
    // SAFETY: by the contract, the step is live.
    state.failure = Some((unsafe { (*step).extra }, 0));
    ptr::null()
}

pub unsafe fn check_lanes(step: *const Step, slots: Slots, state: &mut State) -> *const Step {
    // SAFETY: by the contract, the operand is a set of flags, and a step follows.
    unsafe {
        let ok = active_flags((*step).inputs[0], slots, state);
        if all(ok) {
            return proceed(step, slots, state);
        }
        state.failure = Some(((*step).extra, ok.iter().position(|&ok| ok == 0).unwrap_or(0)));
        ptr::null()
    }
}

pub struct Ramp<T>(PhantomData<T>);

macro_rules! ramps {
    ($($ty:ty),*) => {$(
        impl Routine for Ramp<$ty> {
            #[inline(always)]
            unsafe fn run<const FMA: bool>(step: &Step, slots: Slots, state: &mut State) {
                // SAFETY: the output has room for every active lane, in whole chunks.
                unsafe {
                    let (base, stride) = (slots.get::<$ty>(step.inputs[0]), slots.get::<$ty>(step.inputs[1]));
                    let start = base.wrapping_add(stride.wrapping_mul(<$ty>::from_slot(state.first as u64)));
                    let mut chunk: Chunk<$ty> = [0; CHUNK];
                    for lane in 0..CHUNK {
                        chunk[lane] = start.wrapping_add(stride.wrapping_mul(lane as $ty));
                    }
                    let out = slots.address::<Chunk<$ty>>(step.out);
                    for number in 0..state.active.div_ceil(CHUNK) {
                        let advance = stride.wrapping_mul((number * CHUNK) as $ty);
                        let out = &mut *out.wrapping_add(number);
                        for lane in 0..CHUNK {
                            out[lane] = chunk[lane].wrapping_add(advance);
                        }
                        end_chunk();
                    }
                }
            }
        }
    )*};
}

ramps!(i32, i64);
