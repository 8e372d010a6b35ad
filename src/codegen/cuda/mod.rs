//! Kernels as CUDA C++.
//!
//! A kernel's parameters are the failure record, the number of the launch's first group, the number after its last,
//! the buffers, the scalars and, for a team, where its blocks meet. `shimmer_runtime::cuda` passes them in that order.

mod checks;
mod expression;
mod frame;
mod latency;
mod library;
mod statement;
mod unroll;

use shimmer_runtime::device::KernelSource;

use self::frame::Frame;
pub use self::library::parts as library_parts;
use crate::codegen::facts::Facts;
use crate::codegen::text::Text;
use crate::kernel::Kernel;

/// Spells a kernel as CUDA C++ that needs no header. Its function is called `shimmer_` and then `name`, with `_` for
/// each character that C++ would not take.
pub fn emit(kernel: &Kernel, name: &str) -> KernelSource {
    let plain = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    let name: String = "shimmer_".chars().chain(plain).collect();
    let frame = Frame::of(kernel);

    let mut text = Text::default();
    library::parts(kernel).for_each(|part| text.line(part));
    frame.open(&name, &mut text);
    statement::write(kernel, &Facts::of(kernel), &mut text);
    text.close();

    KernelSource {
        name,
        text: text.finish(),
        threads_per_block: frame.threads_per_block(),
        groups_per_block: frame.groups_per_block(),
        team_blocks: kernel.is_team().then_some(kernel.most_blocks),
        shared_may_shrink: frame.asks_for_room(),
        writes: Vec::new(),
    }
}
