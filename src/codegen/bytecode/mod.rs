//! Kernels to programs for the lane interpreter.

use shimmer_runtime::cpu::Program;

use crate::kernel::Kernel;

pub fn emit(_kernel: &Kernel) -> Program {
    Program {}
}
