//! The CPU device: the lane interpreter, and matrix products.

mod multiply;

pub use multiply::multiply;

use crate::device::Failure;

/// A kernel in the form that the lane interpreter runs.
pub struct Program {}

impl Program {
    /// Runs `groups` groups: on the current rayon pool if `parallel`, or else on this thread.
    ///
    /// # Safety
    /// `buffers` and `scalars` are those that the kernel declares, and every address that it forms is in bounds.
    pub unsafe fn launch(
        &self,
        _groups: u64,
        _buffers: &[*mut u8],
        _scalars: &[u64],
        _parallel: bool,
    ) -> Result<(), Failure> {
        todo!()
    }
}
