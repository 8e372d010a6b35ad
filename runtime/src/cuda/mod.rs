//! The CUDA device. Every library is opened at run time, and only when it is needed.

mod ahead;
mod algebra;
mod attention;
mod batch;
mod blas;
mod compiler;
mod device;
mod driver;
mod failure;
mod graph;
mod headers;
mod kernels;
mod library;
mod module;
mod nvrtc;
mod pool;
mod product;
mod queue;
mod search;
mod sort;
mod startup;
mod stream;
mod survey;
#[cfg(test)]
mod tests;
mod transfer;

pub use self::ahead::{libraries, precompile};
pub use self::device::Cuda;
pub use self::driver::is_present;
pub use self::nvrtc::Nvrtc;
pub use self::startup::Starting;
pub use self::survey::{GpuFound, LibrarySought, Survey, survey};
