//! The stages joined up: from source to a checked program, and from that and its inputs to outputs.
//!
//! ```text
//! compiler → program → bind → build → session → runtime
//! ```
//!
//! This is the first layer that touches files, devices and the terminal.

mod archive;
mod argument;
mod bind;
mod build;
mod compiled;
mod compiler;
mod console;
mod convert;
mod device;
mod error;
mod estimate;
mod failure;
mod files;
mod format;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod native;
mod portable;
mod program;
mod report;
mod session;
mod values;

pub(crate) use bind::{Argument, Binding, STAND_IN_SIZE, Unset, bind};
pub(crate) use build::{Build, on_deep_stack};
pub use compiler::{CompressionLevel, ShimmerCompiler, ShimmerConfig};
pub(crate) use compiler::{Settings, decode, read_source};
pub(crate) use console::Silence;
pub(crate) use device::{Device, precompile, to_ptx};
pub use error::Error;
pub(crate) use error::Kind;
pub(crate) use files::read_program;
pub(crate) use files::{Disk, is_program, programs_under};
pub(crate) use format::format;
pub(crate) use portable::{own_kernels, to_msl};
pub use program::Program;
pub(crate) use session::{Kept, Prepared, Request, Session};
pub use values::{Inputs, Outputs};
