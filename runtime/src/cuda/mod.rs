//! The CUDA device. Every library is opened at run time, and only when it is needed.

mod algebra;
mod attention;
mod blas;
mod cache;
mod device;
mod driver;
mod failure;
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
#[cfg(test)]
mod tests;
mod transfer;

pub use self::device::Cuda;
pub use self::driver::is_present;
pub use self::nvrtc::Nvrtc;
