//! Kernels as WGSL, for Metal and Vulkan. `shimmer_runtime::wgsl` says how they get their parameters.
//!
//! WGSL lacks `f64`, which is worked out in integers, and types under 32 bits, which are held in words. Its compilers
//! may assume that no float is NaN or infinite, so whatever looks for those looks at bits.

mod elementary;
mod expression;
mod library;
mod memory;
mod statement;
mod types;

use shimmer_runtime::device::KernelSource;
use shimmer_runtime::wgsl::{bound_buffers, declare_parameters};

use self::memory::Layouts;
use super::facts::{Facts, holds};
use super::text::Text;
use crate::kernel::{Kernel, Stmt};

/// `number` names the kernel, and is what it reports if the driver cuts its loops short.
pub fn emit(kernel: &Kernel, number: usize) -> KernelSource {
    let (name, layouts) = (format!("shimmer_kernel_{number}"), Layouts::of(kernel));
    let combines =
        holds(&kernel.body, |statement| matches!(statement, Stmt::Combine(..) | Stmt::While { is_brief: false, .. }));
    let packed = kernel.buffers.len() - bound_buffers(kernel.buffers.len());

    let mut text = Text::default();
    text.line(declare_parameters(kernel.scalars.len() + packed));
    layouts.declare_common(&mut text);
    text.line(format!("const LANES = {}u;\n\n@compute @workgroup_size(LANES)", kernel.lanes));
    let more = if combines { ", own_subgroup: Subgroup" } else { "" };
    text.open(format!(
        "fn {name}(@builtin(workgroup_id) block: vec3<u32>, @builtin(local_invocation_index) lane: u32{more})"
    ));
    if combines {
        text.line("subgroup = Place(own_subgroup.size, own_subgroup.count, own_subgroup.number, own_subgroup.lane);");
    }
    layouts.declare_private(&mut text);
    let has_loops = statement::write(kernel, &Facts::of(kernel), &layouts, &mut text);
    if has_loops {
        text.line(format!("check_turns({number}u);"));
    }
    text.close();

    let writes = kernel.buffers.iter().map(|buffer| buffer.written).collect();
    KernelSource { writes, ..KernelSource::new(&name, library::complete(text.finish()), kernel.lanes, 1) }
}
