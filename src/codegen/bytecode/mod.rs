//! Kernels to programs for the lane interpreter.
//!
//! `variance` finds what differs between lanes. `lower` writes plain bytecode, with a new register for each value and
//! masks for divergent control. `improve` removes copies and fuses instructions, and `allocate` packs the registers
//! that vary into as little scratch memory as it can, so that they stay in the first-level cache.

mod access;
mod allocate;
mod builder;
mod flow;
mod improve;
mod lower;
#[cfg(test)]
mod tests;

use shimmer_runtime::cpu::bytecode::Bytecode;
use shimmer_runtime::cpu::{InstructionSet, Program};

use crate::kernel::Kernel;

pub fn emit(kernel: &Kernel) -> Program {
    Program::link(&bytecode(kernel), InstructionSet::widest())
}

fn bytecode(kernel: &Kernel) -> Bytecode {
    let mut code = lower::lower(kernel);
    improve::improve(&mut code);
    allocate::allocate(&mut code);
    code
}
