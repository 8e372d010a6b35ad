//! Emitters. Each spells a scheduled kernel for one device, and decides nothing about the schedule.

pub mod bytecode;
pub mod cuda;
mod facts;
mod flow;
#[cfg_attr(not(feature = "llvm"), allow(dead_code, unused_imports, reason = "without the JIT, the text is only shown"))]
pub mod llvm;
#[cfg(all(test, feature = "gpu"))]
mod tests;
mod text;
mod variance;
pub mod wgsl;
