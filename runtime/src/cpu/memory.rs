//! The routines that read and write memories. They touch no element on behalf of a lane that is inactive or masked.

use std::marker::PhantomData;
use std::ptr;

use super::bytecode::CHUNK;
use super::control::{active_flags, all};
use super::machine::{Element, InstructionSet, Operand, Routine, Run, Slots, State, Step, baseline};
use crate::scalar::{Monoid, Scalar};

/// Evaluates `$run` with `$T` as the unsigned integer that is as wide as `$ty`.
macro_rules! by_width {
    ($ty:expr, |$T:ident| $run:expr) => {
        match $ty.bytes() {
            1 => by_width!(u8 as $T, $run),
            2 => by_width!(u16 as $T, $run),
            4 => by_width!(u32 as $T, $run),
            _ => by_width!(u64 as $T, $run),
        }
    };
    ($width:ty as $T:ident, $run:expr) => {{
        type $T = $width;
        $run
    }};
}

pub fn read(ty: Scalar) -> Run {
    match ty {
        Scalar::I8 => baseline::<Read<i8>>,
        Scalar::I16 => baseline::<Read<i16>>,
        Scalar::I32 => baseline::<Read<i32>>,
        _ => by_width!(ty, |T| baseline::<Read<T>>),
    }
}

pub fn write(ty: Scalar) -> Run {
    by_width!(ty, |T| baseline::<Write<T>>)
}

pub fn load(set: InstructionSet, ty: Scalar, stride: Option<i64>, masked: bool) -> Run {
    match (ty.bytes(), stride, masked) {
        (_, Some(1), _) => by_width!(ty, |T| set.vector::<LoadAdjacent<T, false>>()),
        (4, Some(2), false) => set.vector::<LoadSpaced<u32, 2>>(),
        (4, Some(3), false) => set.vector::<LoadSpaced<u32, 3>>(),
        (4, Some(4), false) => set.vector::<LoadSpaced<u32, 4>>(),
        (8, Some(2), false) => set.vector::<LoadSpaced<u64, 2>>(),
        (8, Some(3), false) => set.vector::<LoadSpaced<u64, 3>>(),
        _ => by_width!(ty, |T| baseline::<LoadStrided<T>>),
    }
}

/// The step's extra is a slot with the address of the result's own lanes, as it is for [`aim`].
pub fn borrow(set: InstructionSet, ty: Scalar) -> Run {
    by_width!(ty, |T| set.vector::<LoadAdjacent<T, true>>())
}

pub fn aim(ty: Scalar) -> Run {
    by_width!(ty, |T| baseline::<Aim<T>>)
}

/// The step's extra is the value.
pub fn store(set: InstructionSet, ty: Scalar, stride: Option<i64>, varies: bool) -> Run {
    match (stride, varies) {
        (Some(1), true) => by_width!(ty, |T| set.vector::<StoreAdjacent<T>>()),
        _ => by_width!(ty, |T| baseline::<StoreStrided<T>>),
    }
}

pub fn gather(ty: Scalar, offsets: Scalar) -> Run {
    match offsets {
        Scalar::I32 => by_width!(ty, |T| baseline::<Gather<T, i32>>),
        _ => by_width!(ty, |T| baseline::<Gather<T, i64>>),
    }
}

pub fn scatter(ty: Scalar, offsets: Scalar) -> Run {
    match offsets {
        Scalar::I32 => by_width!(ty, |T| baseline::<Scatter<T, i32, Replace>>),
        _ => by_width!(ty, |T| baseline::<Scatter<T, i64, Replace>>),
    }
}

pub fn accumulate(monoid: Monoid, ty: Scalar) -> Option<Run> {
    use Scalar::*;
    Some(match (monoid, ty) {
        (Monoid::Add | Monoid::Or | Monoid::Max, Bool) => baseline::<Scatter<u8, i64, Or>>,
        (_, Bool) => baseline::<Scatter<u8, i64, And>>,
        (_, F16 | Bf16 | Text) | (Monoid::And | Monoid::Or, F32 | F64) => return None,
        (Monoid::Add, F32) => baseline::<Scatter<f32, i64, Add>>,
        (Monoid::Add, F64) => baseline::<Scatter<f64, i64, Add>>,
        (Monoid::Mul, F32) => baseline::<Scatter<f32, i64, Mul>>,
        (Monoid::Mul, F64) => baseline::<Scatter<f64, i64, Mul>>,
        (Monoid::Add, _) => by_width!(ty, |T| baseline::<Scatter<T, i64, WrappingAdd>>),
        (Monoid::Mul, _) => by_width!(ty, |T| baseline::<Scatter<T, i64, WrappingMul>>),
        (Monoid::And, _) => by_width!(ty, |T| baseline::<Scatter<T, i64, And>>),
        (Monoid::Or, _) => by_width!(ty, |T| baseline::<Scatter<T, i64, Or>>),
        (Monoid::Min, _) => extreme::<false>(ty),
        (Monoid::Max, _) => extreme::<true>(ty),
    })
}

fn extreme<const GREATEST: bool>(ty: Scalar) -> Run {
    match ty {
        Scalar::I8 => baseline::<Scatter<i8, i64, Extreme<GREATEST>>>,
        Scalar::I16 => baseline::<Scatter<i16, i64, Extreme<GREATEST>>>,
        Scalar::I32 => baseline::<Scatter<i32, i64, Extreme<GREATEST>>>,
        Scalar::I64 => baseline::<Scatter<i64, i64, Extreme<GREATEST>>>,
        Scalar::F32 => baseline::<Scatter<f32, i64, Extreme<GREATEST>>>,
        Scalar::F64 => baseline::<Scatter<f64, i64, Extreme<GREATEST>>>,
        _ => by_width!(ty, |T| baseline::<Scatter<T, i64, Extreme<GREATEST>>>),
    }
}

/// The element `base` of the step's memory. It need not exist if lane 0 is masked.
#[inline(always)]
unsafe fn element<T>(step: &Step, slots: Slots) -> *mut T {
    // SAFETY: by the contract, the operands are prepared slots of this program.
    unsafe { slots.address::<T>(step.inputs[0]).wrapping_offset(slots.get::<i64>(step.inputs[1]) as isize) }
}

/// The element of lane 0.
#[inline(always)]
unsafe fn first_element<T>(step: &Step, slots: Slots, state: &State, stride: i64) -> *mut T {
    // SAFETY: by the contract, the operands are prepared slots of this program.
    unsafe { element::<T>(step, slots).wrapping_offset(stride.wrapping_mul(state.first) as isize) }
}

/// The flags of a mask, unless every active lane is live.
#[inline(always)]
unsafe fn partial<'a>(mask: Operand, slots: Slots, state: &State) -> Option<&'a [u8]> {
    if !mask.varies() {
        return None;
    }
    // SAFETY: the mask varies, so it is a set of flags.
    let flags = unsafe { active_flags(mask, slots, state) };
    if all(flags) { None } else { Some(flags) }
}

#[inline(always)]
unsafe fn copy_live<T: Element>(from: *const T, to: *mut T, count: usize, mask: Option<&[u8]>) {
    // SAFETY: by the contract, the address of each live lane is in bounds.
    unsafe {
        let Some(flags) = mask else { return ptr::copy(from, to, count) };
        for (lane, &live) in flags.iter().enumerate() {
            if live != 0 {
                *to.wrapping_add(lane) = *from.wrapping_add(lane);
            }
        }
    }
}

macro_rules! routine {
    ($name:ident<$T:ident $(, const $constant:ident: $kind:ty)?>, |$step:ident, $slots:ident, $state:pat_param| $body:block) => {
        struct $name<$T $(, const $constant: $kind)?>(PhantomData<$T>);

        impl<$T: Element $(, const $constant: $kind)?> Routine for $name<$T $(, $constant)?> {
            #[inline(always)]
            unsafe fn run<const FMA: bool>($step: &Step, $slots: Slots, $state: &mut State) {
                // SAFETY: by the contract, the address of each live lane is in bounds.
                unsafe { $body }
            }
        }
    };
}

routine!(Read<T>, |step, slots, _| { slots.set(step.out, *element::<T>(step, slots)) });

routine!(Write<T>, |step, slots, _| { *element::<T>(step, slots) = slots.get(step.inputs[2]) });

routine!(LoadAdjacent<T, const BORROW: bool>, |step, slots, state| {
    let from = first_element::<T>(step, slots, state, 1);
    let mask = partial(step.inputs[3], slots, state);
    if BORROW {
        // Routines read whole chunks, which the memory may not have.
        if mask.is_none() && state.active.is_multiple_of(CHUNK) {
            return slots.point(step.out, from);
        }
        slots.point(step.out, slots.address::<T>(Operand(step.extra)));
    }
    copy_live(from, slots.address(step.out), state.active, mask);
});

routine!(LoadSpaced<T, const STRIDE: usize>, |step, slots, state| {
    let from = first_element::<T>(step, slots, state, STRIDE as i64);
    let out = slots.address::<T>(step.out);
    for lane in 0..state.active {
        *out.add(lane) = *from.add(lane.wrapping_mul(STRIDE));
    }
});

routine!(LoadStrided<T>, |step, slots, state| {
    let stride = slots.get::<i64>(step.inputs[2]);
    let (from, out) = (first_element::<T>(step, slots, state, stride), slots.address::<T>(step.out));
    for_live(partial(step.inputs[3], slots, state), state, |lane| {
        *out.wrapping_add(lane) = *from.wrapping_offset(stride.wrapping_mul(lane as i64) as isize);
    });
});

routine!(Aim<T>, |step, slots, state| {
    let whole = state.active.is_multiple_of(CHUNK);
    let at = if whole { first_element::<T>(step, slots, state, 1) } else { slots.address(Operand(step.extra)) };
    slots.point(step.out, at);
});

routine!(StoreAdjacent<T>, |step, slots, state| {
    let (from, to) = (slots.address::<T>(Operand(step.extra)), first_element::<T>(step, slots, state, 1));
    if from != to {
        copy_live(from, to, state.active, partial(step.inputs[3], slots, state));
    }
});

routine!(StoreStrided<T>, |step, slots, state| {
    let (stride, value) = (slots.get::<i64>(step.inputs[2]), Operand(step.extra));
    let to = first_element::<T>(step, slots, state, stride);
    let at = |lane: usize| to.wrapping_offset(stride.wrapping_mul(lane as i64) as isize);
    let mask = partial(step.inputs[3], slots, state);
    if value.varies() {
        let from = slots.address::<T>(value);
        for_live(mask, state, |lane| *at(lane) = *from.wrapping_add(lane));
    } else if stride == 1 && mask.is_none() {
        std::slice::from_raw_parts_mut(to, state.active).fill(slots.get(value));
    } else {
        let value = slots.get(value);
        for_live(mask, state, |lane| *at(lane) = value);
    }
});

#[inline(always)]
fn for_live(mask: Option<&[u8]>, state: &State, mut visit: impl FnMut(usize)) {
    match mask {
        None => (0..state.active).for_each(visit),
        Some(flags) => flags.iter().enumerate().filter(|(_, live)| **live != 0).for_each(|(lane, _)| visit(lane)),
    }
}

struct Gather<T, I>(PhantomData<(T, I)>);

impl<T: Element, I: Element + Into<i64>> Routine for Gather<T, I> {
    #[inline(always)]
    unsafe fn run<const FMA: bool>(step: &Step, slots: Slots, state: &mut State) {
        let [memory, offsets, mask, _] = step.inputs;
        // SAFETY: by the contract, the offset of each live lane is in bounds.
        unsafe {
            let (memory, offsets) = (slots.address::<T>(memory), slots.address::<I>(offsets));
            let out = slots.address::<T>(step.out);
            for_live(partial(mask, slots, state), state, |lane| {
                *out.wrapping_add(lane) = *memory.wrapping_offset((*offsets.wrapping_add(lane)).into() as isize);
            });
        }
    }
}

struct Scatter<T, I, U>(PhantomData<(T, I, U)>);

impl<T: Element, I: Element + Into<i64>, U: Update<T>> Routine for Scatter<T, I, U> {
    #[inline(always)]
    unsafe fn run<const FMA: bool>(step: &Step, slots: Slots, state: &mut State) {
        let [memory, offsets, mask, values] = step.inputs;
        let mut spares = (I::default(), T::default(), 0u8);
        // SAFETY: by the contract, the offset of each live lane is in bounds.
        unsafe {
            let memory = slots.address::<T>(memory);
            let mut offsets = slots.lanes(offsets, &mut spares.0);
            let mut values = slots.lanes(values, &mut spares.1);
            let mut mask = slots.lanes(mask, &mut spares.2);
            for _ in 0..state.active {
                let (offset, value) = (*offsets.next(), *values.next());
                if *mask.next() != 0 {
                    let at = memory.wrapping_offset(offset.into() as isize);
                    U::update(at, value);
                }
            }
        }
    }
}

/// How a scattered value joins an element.
trait Update<T> {
    unsafe fn update(at: *mut T, value: T);
}

struct Replace;

impl<T> Update<T> for Replace {
    #[inline(always)]
    unsafe fn update(at: *mut T, value: T) {
        // SAFETY: the caller gives an element that no other thread touches.
        unsafe { at.write(value) }
    }
}

struct Extreme<const GREATEST: bool>;

impl<T: Element + PartialOrd, const GREATEST: bool> Update<T> for Extreme<GREATEST> {
    #[inline(always)]
    unsafe fn update(at: *mut T, value: T) {
        // SAFETY: the caller gives an element that no other thread touches.
        let old = unsafe { &mut *at };
        let is_nan = value.partial_cmp(&value).is_none();
        if is_nan || if GREATEST { value > *old } else { value < *old } {
            *old = value;
        }
    }
}

macro_rules! updates {
    ($name:ident for $($ty:ty),*: |$old:ident, $value:ident| $new:expr) => {
        struct $name;
        $(impl Update<$ty> for $name {
            #[inline(always)]
            unsafe fn update(at: *mut $ty, $value: $ty) {
                // SAFETY: the caller gives an element that no other thread touches.
                let $old = unsafe { *at };
                // SAFETY: as above.
                unsafe { *at = $new }
            }
        })*
    };
}

updates!(Add for f32, f64: |old, value| old + value);
updates!(Mul for f32, f64: |old, value| old * value);
updates!(WrappingAdd for u8, u16, u32, u64: |old, value| old.wrapping_add(value));
updates!(WrappingMul for u8, u16, u32, u64: |old, value| old.wrapping_mul(value));
updates!(And for u8, u16, u32, u64: |old, value| old & value);
updates!(Or for u8, u16, u32, u64: |old, value| old | value);
