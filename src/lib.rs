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
//!
//! # Values
//!
//! An input is anything that converts to a [`Value`]: a number, a text, a slice, a vector, or with the `ndarray` feature
//! an array or a view. Converting copies the elements once, and a `Value` is then shared by every run that takes it.
//!
//! ```
//! # #[cfg(feature = "ndarray")] {
//! use ndarray::{Ix2, array};
//! use shimmer_lang::{Inputs, ShimmerCompiler};
//!
//! let program = ShimmerCompiler::new().compile("ATTN A: real[m, n]\n⭐ gram := Aᵀ ⊗ A")?;
//! let outputs = program.run(Inputs::new().with("A", array![[1.0, 2.0], [3.0, 4.0]]))?;
//! assert_eq!(outputs["gram"].as_ndarray::<f64, Ix2>().unwrap(), array![[10.0, 14.0], [14.0, 20.0]]);
//! # }
//! # Ok::<(), shimmer_lang::Error>(())
//! ```
//!
//! # Errors
//!
//! An [`Error`] is a [`miette::Diagnostic`]. It displays as its message, and `{:?}` gives the whole report.
//!
//! ```
//! let error = shimmer_lang::ShimmerCompiler::new().compile("⭐ y := sqr(2)").unwrap_err();
//! assert_eq!(error.to_string(), "`sqr` is not defined");
//! assert!(format!("{error:?}").contains("did you mean `sqrt`?"));
//! ```
//!
//! # Features
//!
//! | feature | gives | default |
//! |---|---|---|
//! | `cuda` | NVIDIA GPUs. Their libraries are opened at run time, so building needs none of them | yes |
//! | `gpu` | every kind of GPU | yes |
//! | `ndarray` | conversions to and from the arrays of `ndarray` 0.17 | yes |

#![warn(missing_docs)]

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
mod jit;
mod kernel;
mod lsp;
mod opt;
mod repl;
mod schedule;
mod source;
mod syntax;

#[cfg(fuzzing)]
#[doc(hidden)]
pub use driver::fuzzing;
pub use driver::{CompressionLevel, Error, Inputs, Outputs, Program, ShimmerCompiler, ShimmerConfig};
pub use shimmer_runtime::value::Value;

/// The parts of a [`Value`].
pub mod value {
    pub use shimmer_runtime::value::{Array, Complex, Element, Item, Record, TextArray, Tuple, ValueError, bf16, f16};
}
