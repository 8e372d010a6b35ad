//! What routines run on: steps, slots, the state of a group, and the instruction sets.
//!
//! Every `unsafe fn` of the interpreter has one *contract* with its caller: the step was linked from valid bytecode, for
//! an instruction set that this processor has; the slots were prepared for its program; and addresses are in bounds.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::bytecode::CHUNK;

/// Runs a step, and perhaps those after it. Gives the step to go on with, or null at the end of the group.
pub type Run = unsafe fn(*const Step, Slots, &mut State) -> *const Step;

#[derive(Clone, Copy)]
pub struct Step {
    pub run: Run,
    pub out: Operand,
    pub inputs: [Operand; 4],
    /// The distance of a jump, the number of a check, or one more operand.
    pub extra: u32,
}

/// A slot, and whether it holds the address of lanes instead of a value.
#[derive(Clone, Copy, Default)]
pub struct Operand(pub u32);

impl Operand {
    const VARIES: u32 = 1 << 31;

    pub fn new(slot: u32, varies: bool) -> Self {
        Operand(if varies { slot | Self::VARIES } else { slot })
    }

    #[inline(always)]
    pub fn varies(self) -> bool {
        self.0 & Self::VARIES != 0
    }

    #[inline(always)]
    pub fn slot(self) -> usize {
        (self.0 & !Self::VARIES) as usize
    }
}

pub struct State<'a> {
    pub lanes: usize,
    pub active: usize,
    /// The index of lane 0.
    pub first: i64,
    pub group: u64,
    pub lowest_failed_group: &'a AtomicU64,
    pub is_stopped: &'a AtomicBool,
    /// The check that failed, and the lane.
    pub failure: Option<(u32, usize)>,
    /// These are here since a routine that must align its stack frame cannot end in a jump.
    pub spares: [Spare; 3],
}

/// A type as it lies in a lane. In a slot a signed integer is extended by its sign, so an `i32` reads as an `int`.
pub trait Element: Copy + Default + 'static {
    fn from_slot(bits: u64) -> Self;
    fn to_slot(self) -> u64;
}

macro_rules! elements {
    ($($ty:ty: |$bits:pat_param| $from:expr, |$value:pat_param| $to:expr;)*) => {$(
        impl Element for $ty {
            #[inline(always)]
            fn from_slot($bits: u64) -> Self {
                $from
            }

            #[inline(always)]
            fn to_slot(self) -> u64 {
                let $value = self;
                $to
            }
        }
    )*};
    ($($ty:ty),*) => { elements!($($ty: |bits| bits as $ty, |value| value as u64;)*); };
}

elements!(i8, i16, i32, i64, u8, u16, u32);
elements! {
    u64: |bits| bits, |value| value;
    f32: |bits| f32::from_bits(bits as u32), |value| u64::from(value.to_bits());
    f64: |bits| f64::from_bits(bits), |value| value.to_bits();
    Absent: |_| Absent, |_| 0;
}

/// The type of an operand that a function does not have.
#[derive(Clone, Copy, Default)]
pub struct Absent;

pub type Chunk<T> = [T; CHUNK];

#[derive(Clone, Copy)]
pub struct Slots(pub *mut u64);

impl Slots {
    /// The value of an operand that is uniform.
    #[inline(always)]
    pub unsafe fn get<T: Element>(self, operand: Operand) -> T {
        // SAFETY: by the contract, the slot exists.
        T::from_slot(unsafe { *self.0.wrapping_add(operand.0 as usize) })
    }

    #[inline(always)]
    pub unsafe fn set<T: Element>(self, operand: Operand, value: T) {
        // SAFETY: by the contract, the slot exists.
        unsafe { *self.0.wrapping_add(operand.0 as usize) = value.to_slot() }
    }

    /// The first element of a memory, or the first lane of an operand that varies.
    #[inline(always)]
    pub unsafe fn address<T>(self, operand: Operand) -> *mut T {
        // SAFETY: by the contract, the slot exists.
        std::ptr::with_exposed_provenance_mut(unsafe { *self.0.wrapping_add(operand.slot()) } as usize)
    }

    #[inline(always)]
    pub unsafe fn point<T>(self, operand: Operand, at: *mut T) {
        // SAFETY: by the contract, the slot exists.
        unsafe { *self.0.wrapping_add(operand.slot()) = at.expose_provenance() as u64 }
    }

    /// Walks an operand chunk by chunk. A uniform one is spread over `spare`, and its walk stands still, so that one
    /// loop serves every mix of operands.
    #[inline(always)]
    pub unsafe fn chunks<T: Element>(self, operand: Operand, spare: &mut Spare) -> Walk<Chunk<T>> {
        // SAFETY: a spare has the size and alignment of the widest chunk, and the slot exists.
        unsafe {
            if size_of::<T>() == 0 || !operand.varies() {
                let at = spare.0.as_mut_ptr().cast::<Chunk<T>>();
                *at = [self.get(operand); CHUNK];
                Walk { at, step: 0 }
            } else {
                Walk { at: self.address(operand), step: 1 }
            }
        }
    }

    /// Walks an operand lane by lane. A uniform one is put in `spare`.
    #[inline(always)]
    pub unsafe fn lanes<T: Element>(self, operand: Operand, spare: &mut T) -> Walk<T> {
        // SAFETY: by the contract, the slot exists.
        unsafe {
            if operand.varies() {
                Walk { at: self.address(operand), step: 1 }
            } else {
                *spare = self.get(operand);
                Walk { at: spare, step: 0 }
            }
        }
    }
}

/// Room for a chunk of any type.
#[repr(align(64))]
pub struct Spare(MaybeUninit<Chunk<u64>>);

impl Spare {
    pub const EMPTY: Self = Spare(MaybeUninit::uninit());
}

pub struct Walk<T> {
    at: *const T,
    step: usize,
}

impl<T> Walk<T> {
    #[inline(always)]
    pub unsafe fn next<'a>(&mut self) -> &'a T {
        // SAFETY: the caller takes no more items than the operand has.
        let item = unsafe { &*self.at };
        self.at = self.at.wrapping_add(self.step);
        item
    }
}

/// Goes straight on to the next step. Optimized, this is a jump; `link` bounds the depth for builds where it is not.
#[inline(always)]
pub unsafe fn proceed(step: *const Step, slots: Slots, state: &mut State) -> *const Step {
    let next = step.wrapping_add(1);
    // SAFETY: valid bytecode ends in a step that does not proceed, so there is a next.
    unsafe { ((*next).run)(next, slots, state) }
}

#[inline(always)]
pub unsafe fn jump(step: *const Step) -> *const Step {
    // SAFETY: by the contract, the step is live.
    step.wrapping_offset(unsafe { (*step).extra } as i32 as isize)
}

/// Ends a turn of a loop over chunks. The work within a chunk is what should become vector code, and this keeps the
/// optimizer from trying to make vectors across chunks instead.
#[inline(always)]
pub fn end_chunk() {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: it is empty.
    unsafe {
        std::arch::asm!("", options(nomem, nostack, preserves_flags));
    }
}

/// A step that never jumps, written once for all instruction sets.
pub trait Routine {
    /// `FMA` says whether a multiplication and an addition can be fused.
    unsafe fn run<const FMA: bool>(step: &Step, slots: Slots, state: &mut State);
}

/// Other work that is written once for all instruction sets. It must be inlined to take them on.
pub trait Vectorized {
    fn run<const FMA: bool>(self);
}

/// The vector instructions that a program uses. A value exists only if this processor has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstructionSet(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl InstructionSet {
    /// Those of this processor, the widest last.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let wider = {
            use std::arch::is_x86_feature_detected as has;
            let avx2 = has!("avx2") && has!("fma");
            let avx512 = avx2 && has!("avx512f") && has!("avx512vl") && has!("avx512bw") && has!("avx512dq");
            [avx2.then_some(Level::Avx2), avx512.then_some(Level::Avx512)]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let wider: [Option<Level>; 0] = [];
        [Level::Baseline].into_iter().chain(wider.into_iter().flatten()).map(InstructionSet)
    }

    pub fn widest() -> Self {
        Self::available().last().unwrap_or(InstructionSet(Level::Baseline))
    }

    pub fn vector_bytes(self) -> usize {
        match self.0 {
            Level::Baseline => 16,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => 32,
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => 64,
        }
    }

    /// The copy of a routine for this instruction set.
    pub(super) fn vector<R: Routine>(self) -> Run {
        match self.0 {
            Level::Baseline => baseline::<R>,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => avx2::<R>,
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => avx512::<R>,
        }
    }

    pub(super) fn run(self, work: impl Vectorized) {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2(work: impl Vectorized) {
            work.run::<true>();
        }

        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma,avx512f,avx512vl,avx512bw,avx512dq")]
        fn with_avx512(work: impl Vectorized) {
            work.run::<true>();
        }

        match self.0 {
            Level::Baseline => work.run::<BASELINE_FMA>(),
            // SAFETY: the processor has these instructions, or `self` would not exist.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { with_avx2(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { with_avx512(work) },
        }
    }

    /// A copy of a scalar routine that rounds as this instruction set does.
    pub(super) fn scalar<R: Routine>(self) -> Run {
        match self.0 {
            Level::Baseline => baseline::<R>,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 | Level::Avx512 => avx2::<R>,
        }
    }
}

const BASELINE_FMA: bool = cfg!(any(target_arch = "aarch64", target_feature = "fma"));

pub unsafe fn baseline<R: Routine>(step: *const Step, slots: Slots, state: &mut State) -> *const Step {
    // SAFETY: the routine has the same contract.
    unsafe {
        R::run::<BASELINE_FMA>(&*step, slots, state);
        proceed(step, slots, state)
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
unsafe fn avx2<R: Routine>(step: *const Step, slots: Slots, state: &mut State) -> *const Step {
    // SAFETY: the routine has the same contract, which includes these instructions.
    unsafe {
        R::run::<true>(&*step, slots, state);
        proceed(step, slots, state)
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,avx512f,avx512vl,avx512bw,avx512dq")]
unsafe fn avx512<R: Routine>(step: *const Step, slots: Slots, state: &mut State) -> *const Step {
    // SAFETY: the routine has the same contract, which includes these instructions.
    unsafe {
        R::run::<true>(&*step, slots, state);
        proceed(step, slots, state)
    }
}
