//! Shimmer: a compiler for a notation in which the formula is the program.
//!
//! A program is a function from its `ATTN` inputs to its `⭐` outputs. Compile it once, and run it as often as you
//! like, from any thread.
//!
//! ```
//! use shimmer_lang::{Inputs, ShimmerCompiler, ShimmerConfig};
//!
//! let compiler = ShimmerCompiler::with_config(ShimmerConfig { optimization_level: 3, ..Default::default() });
//! let program = compiler.compile("ATTN x: real[n]\n⭐ energy := ∑ x²")?;
//! let outputs = program.run(Inputs::new().with("x", vec![1.0, 2.0, 3.0]))?;
//! assert_eq!(outputs["energy"].as_scalar(), Some(14.0));
//! # Ok::<(), shimmer_lang::Error>(())
//! ```

#[allow(dead_code, reason = "the REPL and the language server are about to use it")]
mod catalogue;
mod check;
#[doc(hidden)]
pub mod cli;
mod codegen;
#[cfg(test)]
mod corpus;
mod diagnostic;
mod diff;
mod driver;
mod ir;
mod kernel;
mod opt;
mod repl;
mod schedule;
mod source;
mod syntax;

pub use driver::{CompressionLevel, Error, Inputs, Outputs, Program, ShimmerCompiler, ShimmerConfig};
pub use shimmer_runtime::value::Value;

/// The parts of a [`Value`].
pub mod value {
    pub use shimmer_runtime::value::{Array, Complex, Element, Item, Record, TextArray, Tuple, ValueError, bf16, f16};
}
