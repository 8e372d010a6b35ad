//! The CPU device: the lane interpreter, launches of machine code, matrix products, attention and linear algebra.
//!
//! [`bytecode`] is what the compiler writes. `link` turns each instruction into a step that points at a routine for its
//! types and for this processor, and `launch` runs the steps for each group. A value that is the same on all lanes lies
//! in a slot. One that varies lies in scratch memory, its slot holds the address, and a step loops over its lanes.

mod algebra;
mod arithmetic;
mod attention;
pub mod bytecode;
mod cast;
mod control;
mod function;
mod launch;
mod link;
mod machine;
pub mod math;
mod memory;
mod multiply;
pub mod native;
mod team;

pub use algebra::Algebraist;
pub use attention::attend;
#[cfg(all(test, feature = "cuda"))]
pub(crate) use attention::cases as attention_cases;
pub use launch::Program;
pub use machine::InstructionSet;
pub use multiply::multiply;
