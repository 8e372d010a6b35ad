//! Metal and Vulkan, through wgpu. All but wgpu's last translation of a kernel is the same code on both.

mod adapter;
mod device;
mod library;
mod pool;
mod queue;
#[cfg(test)]
mod tests;
mod translate;

pub use adapter::{Found, best, survey};
pub use device::Portable;
pub use library::own_kernels;
pub use translate::to_msl;
