//! Fourier transforms. The host does the other routines of linear algebra.

use std::f64::consts::TAU;

use super::{Draft, Portable, groups_for};
use crate::algebra::{Algebra, Job};
use crate::device::{Accelerator, Address, DeviceError, KernelSource};
use crate::wgsl::stages;

/// How many tables of roots are kept.
const MOST_TABLES: usize = 16;

pub fn kernel() -> KernelSource {
    let pairs = "vec2<f32>";
    let draft = Draft::new("fourier", 5).buffer("roots", pairs, false).buffer("signal", pairs, false);
    draft.buffer("spectrum", pairs, true).finish(include_str!("fourier.wgsl"))
}

pub fn run(gpu: &mut Portable, job: &Job, factors: Option<Address>, data: Address) -> Result<(), DeviceError> {
    let (bytes, factor_bytes) = (job.bytes(), job.factor_bytes());
    match (stages(job), factors) {
        (Some(radices), _) => transform(gpu, job, &radices, data),
        (None, None) => gpu.on_host([data], |algebraist, [data]| algebraist.run(job, &[], &mut data[..bytes])),
        (None, Some(factors)) => gpu.on_host([factors, data], |algebraist, [factors, data]| {
            algebraist.run(job, &factors[..factor_bytes], &mut data[..bytes])
        }),
    }
}

fn transform(gpu: &mut Portable, job: &Job, radices: &[usize], data: Address) -> Result<(), DeviceError> {
    let (kernel, roots, count) = (kernel(), roots(gpu, job.length)?, job.batch * job.vectors * job.length);
    let is_inverse = usize::from(job.routine == Algebra::Fourier { inverse: true });
    gpu.with_block(job.bytes(), |gpu, mut to| {
        let (mut from, mut done) = (data, 1);
        for &radix in radices {
            gpu.run_own(&kernel, groups_for(count), &[roots, from, to], &[count, job.length, done, radix, is_inverse])?;
            (from, to, done) = (to, from, done * radix);
        }
        if from == data { Ok(()) } else { gpu.copy(from, data, job.bytes()) }
    })
}

/// `exp(2πi k / order)` for each `k`, rounded once.
fn roots(gpu: &mut Portable, order: usize) -> Result<Address, DeviceError> {
    if let Some(&table) = gpu.libraries.roots.get(&order) {
        return Ok(table);
    }
    if gpu.libraries.roots.len() == MOST_TABLES {
        std::mem::take(&mut gpu.libraries.roots).into_values().for_each(|table| gpu.release(table));
    }
    let root = |k: usize| {
        // Quarter turns are exact.
        let (sin, cos) = (TAU * (4 * k % order) as f64 / (4 * order) as f64).sin_cos();
        [[cos, sin], [-sin, cos], [-cos, -sin], [sin, -cos]][4 * k / order].map(|part| part as f32)
    };
    let (values, table) = ((0..order).map(root).collect::<Vec<_>>(), gpu.allocate(8 * order)?);
    gpu.upload(bytemuck::cast_slice(&values), table).inspect_err(|_| gpu.release(table))?;
    gpu.libraries.roots.insert(order, table);
    Ok(table)
}
