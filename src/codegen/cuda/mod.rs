//! Kernels as CUDA C++.

use shimmer_runtime::device::KernelSource;

use crate::kernel::Kernel;

/// Spells a kernel as CUDA C++ that needs no header.
pub fn emit(kernel: &Kernel, name: &str) -> KernelSource {
    let text = "#error the CUDA emitter is not written yet\n".to_owned();
    KernelSource { name: name.to_owned(), text, threads_per_block: kernel.lanes, groups_per_block: 1 }
}
