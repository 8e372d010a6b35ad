//! What kernels in WGSL and the device that runs them agree on. The limits are Metal's, and hold on Vulkan too.
//!
//! Binding 0 is the parameters, as pairs of words: the number of the dispatch's first group, a zero that no compiler can
//! see, each scalar, and where each packed buffer starts. Binding 1 is the record of failures, and the buffers follow.

use crate::algebra::{Algebra, Job};
use crate::scalar::Scalar;

/// Metal gives a kernel 29, of which the parameters, the record and the buffers' sizes take three.
const MOST_BUFFERS: usize = 26;
pub const SHARED_BYTES: usize = 32 << 10;
pub const MOST_LANES: u32 = 256;
pub const FIRST_BUFFER: usize = 2;
pub const FIRST_SCALAR: usize = 2;
/// The fault of a kernel whose loops the driver ended early. Its value is the kernel's number, if it has one.
pub const CUT_SHORT: u32 = u32::MAX;
/// Each result of a stage of a Fourier transform sums as many terms as that stage's factor of the length.
pub const LARGEST_RADIX: usize = 512;

/// Definitions for any kernel, a paragraph each.
pub const COMMON: &str = include_str!("common.wgsl");

/// How many of a kernel's buffers have a binding of their own. The device copies the rest into one *pack* and back.
pub fn bound_buffers(count: usize) -> usize {
    if count > MOST_BUFFERS { MOST_BUFFERS - 1 } else { count }
}

/// The bytes that so many pairs of words are bound as.
pub fn parameter_bytes(pairs: usize) -> usize {
    (8 * pairs).next_multiple_of(16)
}

/// Declares binding 0, with room for `count` scalars and places in the pack.
pub fn declare_parameters(count: usize) -> String {
    let quads = parameter_bytes(FIRST_SCALAR + count) / 16;
    format!("@group(0) @binding(0) var<uniform> parameters: array<vec4<u32>, {quads}>;")
}

pub fn declare_buffer(number: usize, name: &str, cell: &str, is_written: bool) -> String {
    let (binding, access) = (FIRST_BUFFER + number, if is_written { "read_write" } else { "read" });
    format!("@group(0) @binding({binding}) var<storage, {access}> {name}: array<{cell}>;")
}

/// Whether the device has kernels for products and attention in this type. If not, it has the host do them.
pub fn multiplies(element: Scalar) -> bool {
    element != Scalar::F64
}

/// The factors of the length, one for each stage, if the device has kernels for the job. If not, it has the host do it.
pub fn stages(job: &Job) -> Option<Vec<usize>> {
    if !matches!(job.routine, Algebra::Fourier { .. }) || job.element != Scalar::F32 {
        return None;
    }
    let (mut radices, mut left) = (Vec::new(), job.length);
    while left > 1 {
        let radix = (2..=8).rev().chain(9..=LARGEST_RADIX).find(|radix| left % radix == 0)?;
        radices.push(radix);
        left /= radix;
    }
    Some(radices)
}

/// The interface through which a GPU runs WGSL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Metal,
    Vulkan,
}

impl Api {
    /// The one that this system's GPUs have.
    pub const NATIVE: Api = if cfg!(target_vendor = "apple") { Api::Metal } else { Api::Vulkan };

    /// As `--device` takes it.
    pub const fn name(self) -> &'static str {
        match self {
            Api::Metal => "metal",
            Api::Vulkan => "vulkan",
        }
    }
}
