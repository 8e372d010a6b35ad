//! Arrays, data files, devices and the executor of plans. Nothing here knows of syntax or types.
//!
//! This crate is the inside of `shimmer-lang`. Only what that crate re-exports is kept stable.

pub mod algebra;
pub mod attention;
pub mod bytes;
pub mod cache;
pub mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
pub mod data;
pub mod device;
pub mod execute;
pub mod layout;
pub mod monitor;
pub mod picture;
pub mod plan;
#[cfg(feature = "metal")]
pub mod portable;
pub mod precompiled;
pub mod scalar;
pub mod value;
pub mod wgsl;
