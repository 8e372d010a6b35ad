//! Kernels as LLVM IR, in explicit vectors.
//!
//! An `Across` runs a vector of lanes at a time from its first statement to its last, so what its body defines stays in
//! registers. Only what outlives it lies in an array with an element for each lane. Divergent control becomes masks, as in
//! the interpreter: a block runs if any lane enters it, and whatever has an effect takes the mask.

mod arithmetic;
mod control;
mod elementary;
mod memory;
mod rare;
mod text;
mod width;

pub use self::rare::{RARE_SYMBOL, evaluate_rare};
use crate::kernel::Kernel;

/// The function that runs a group, as `shimmer_runtime::cpu::native::Entry`.
pub const ENTRY_SYMBOL: &str = "shimmer_kernel";

/// What the code may count on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Processor {
    pub vector_bytes: u32,
    /// Whether a multiplication and an addition can be rounded once.
    pub has_fma: bool,
    /// Whether it converts between `f16` and `f32`.
    pub has_halves: bool,
}

impl Processor {
    pub const AVX512: Self = Processor { vector_bytes: 64, has_fma: true, has_halves: true };
    pub const AVX2: Self = Processor { vector_bytes: 32, has_fma: true, has_halves: true };
    pub const NEON: Self = Processor { vector_bytes: 16, has_fma: true, has_halves: true };
    pub const BASELINE: Self = Processor { vector_bytes: 16, has_fma: false, has_halves: false };
}

pub struct Module {
    pub text: String,
    pub scratch_bytes: usize,
}

/// The kernel is one for the CPU: its lanes never wait for each other.
pub fn emit(kernel: &Kernel, processor: Processor) -> Module {
    control::write(kernel, processor)
}
