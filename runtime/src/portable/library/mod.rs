//! The device's own kernels, for the steps that other devices give to a library.

pub mod algebra;
pub mod attention;
pub mod product;
pub mod sort;

use rustc_hash::FxHashMap;

use super::Portable;
use crate::bytes::Bytes;
use crate::cpu::Algebraist;
use crate::device::{Accelerator, Address, DeviceError, KernelSource};
use crate::execute::largest_job;
use crate::plan::Step;
use crate::scalar::Scalar;
use crate::wgsl::{self, COMMON, FIRST_SCALAR, MOST_LANES};

/// What the routines keep from call to call.
#[derive(Default)]
pub struct Libraries {
    algebraist: Algebraist,
    /// The roots of unity of each order.
    roots: FxHashMap<usize, Address>,
}

/// The kernels that the device would add for a step.
pub fn own_kernels(step: &Step) -> Vec<KernelSource> {
    match step {
        Step::Multiply { product, .. } => product::kernels(&product.map(|figure| figure.or(0) as usize)),
        Step::Attend { attention, .. } => attention::kernels(attention),
        Step::Sort { keys, .. } if keys.element != Scalar::Text => sort::kernels(keys.element).into(),
        Step::Algebra { routine, factors, data, .. } => {
            let job = largest_job(*routine, factors.as_ref(), data);
            job.as_ref().and_then(wgsl::stages).map(|_| algebra::kernel()).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

/// Puts a kernel together. Its text defines `run(group, lane)`, and finds its scalars as `figure(0)` and so on.
struct Draft {
    name: &'static str,
    text: String,
    writes: Vec<bool>,
}

impl Draft {
    fn new(name: &'static str, scalars: usize) -> Self {
        let text = format!(
            "{}\n{COMMON}
fn figure(k: u32) -> u32 {{
    return parameters[(k + {FIRST_SCALAR}u) / 2u][(k + {FIRST_SCALAR}u) % 2u * 2u];
}}

const LANES = {MOST_LANES}u;

@compute @workgroup_size(LANES)
fn {name}(@builtin(workgroup_id) block: vec3<u32>, @builtin(local_invocation_index) lane: u32) {{
    run(parameters[0].x + block.x, lane);
    check_turns(0xfffffffeu);
}}\n\n",
            wgsl::declare_parameters(scalars)
        );
        Draft { name, text, writes: Vec::new() }
    }

    fn line(mut self, line: &str) -> Self {
        self.text.extend([line, "\n"]);
        self
    }

    fn constant(self, name: &str, value: impl std::fmt::Display) -> Self {
        self.line(&format!("const {name} = {value};"))
    }

    fn buffer(mut self, name: &str, cell: &str, is_written: bool) -> Self {
        let declaration = wgsl::declare_buffer(self.writes.len(), name, cell, is_written);
        self.writes.push(is_written);
        self.line(&declaration)
    }

    /// A buffer of elements of up to 4 bytes, with `NAME_bits(at)`. If they are floats, also `NAME(at)`.
    fn input(self, name: &str, ty: Scalar) -> Self {
        let (each, bits) = (4 / ty.bytes(), 8 * ty.bytes());
        let this = self.buffer(&format!("{name}_words"), "u32", false).line(&format!(
            "fn {name}_bits(at: u32) -> u32 {{ return extractBits({name}_words[at / {each}u], at % {each}u * {bits}u, {bits}u); }}"
        ));
        let widen = if ty == Scalar::F32 { "bitcast<f32>".to_owned() } else { format!("f32_of_{ty}") };
        match ty.is_float() {
            true => this.line(&format!("fn {name}(at: u32) -> f32 {{ return {widen}({name}_bits(at)); }}")),
            false => this,
        }
    }

    /// A buffer of floats, with `put(at, value)`, which first rounds to the type `rounding`.
    fn output(self, ty: Scalar, rounding: Scalar) -> Self {
        let value = match rounding {
            Scalar::F32 => "value".to_owned(),
            _ => format!("f32_of_{rounding}({rounding}_of_f32(value))"),
        };
        let (cell, store) = match ty {
            Scalar::F32 => ("f32", format!("results[at] = {value};")),
            _ => (
                "atomic<u32>",
                format!(
                    "let shift = at % 2u * 16u;
    atomicAnd(&results[at / 2u], ~(0xffffu << shift));
    atomicOr(&results[at / 2u], {ty}_of_f32({value}) << shift);"
                ),
            ),
        };
        self.buffer("results", cell, true).line(&format!("fn put(at: u32, value: f32) {{\n    {store}\n}}"))
    }

    fn finish(self, body: &str) -> KernelSource {
        let Draft { name, text, writes } = self.line("").line(body);
        KernelSource { writes, ..KernelSource::new(name, text, MOST_LANES, 1) }
    }
}

impl Portable {
    fn run_own(
        &mut self,
        source: &KernelSource,
        groups: usize,
        buffers: &[Address],
        figures: &[usize],
    ) -> Result<(), DeviceError> {
        let (handle, scalars) = (self.load(&[source])?[0], figures.iter().map(|&figure| figure as u64));
        self.launch(handle, groups as u64, buffers, &scalars.collect::<Vec<_>>())
    }

    /// Has the host work on copies of the blocks, and takes the last back.
    fn on_host<const N: usize>(
        &mut self,
        blocks: [Address; N],
        work: impl FnOnce(&mut Algebraist, &mut [Bytes; N]),
    ) -> Result<(), DeviceError> {
        let mut copies = Vec::new();
        for block in blocks {
            let bytes = self.pool.block(block).bytes as usize;
            let mut copy = Bytes::zeroed(bytes).map_err(|_| DeviceError::OutOfMemory { bytes })?;
            self.download(block, &mut copy)?;
            copies.push(copy);
        }
        work(&mut self.libraries.algebraist, copies.first_chunk_mut().expect("there is a copy of each"));
        self.upload(&copies[N - 1], blocks[N - 1])
    }
}

/// The groups that give a lane to each element.
fn groups_for(elements: usize) -> usize {
    elements.div_ceil(MOST_LANES as usize)
}
