//! Factors, solves and Fourier transforms. How one is cut depends on its sizes alone, and so do its bits.

mod decompose;
mod fourier;
mod lu;
mod matrix;
#[cfg(test)]
mod tests;

use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::Complex;
use rayon::prelude::*;

use self::decompose::{Double, decompose};
use self::fourier::Plans;
use self::matrix::Number;
use crate::algebra::{Algebra, Decomposition, Job};
use crate::scalar::Scalar;

/// The multiplications that are worth handing to another thread.
const TASK_WORK: usize = 1 << 17;

/// Runs jobs, and keeps what the next may need again.
#[derive(Default)]
pub struct Algebraist {
    single: Plans<f32>,
    double: Plans<f64>,
}

impl Algebraist {
    /// Both arrays are aligned for their elements, and exactly as long as the job says.
    pub fn run(&mut self, job: &Job, factors: &[u8], data: &mut [u8]) {
        match (job.routine, job.element == Scalar::F32, job.routine.is_complex()) {
            (Algebra::Fourier { inverse }, true, _) => self.single.transform(cast_slice_mut(data), job.length, inverse),
            (Algebra::Fourier { inverse }, ..) => self.double.transform(cast_slice_mut(data), job.length, inverse),
            (Algebra::Decompose { kind, .. }, _, false) => decompose_each::<f64>(job, kind, data),
            (Algebra::Decompose { kind, .. }, _, true) => decompose_each::<Complex<f64>>(job, kind, data),
            (_, true, false) => eliminate::<f32>(job, factors, data),
            (_, false, false) => eliminate::<f64>(job, factors, data),
            (_, true, true) => eliminate::<Complex<f32>>(job, factors, data),
            (_, false, true) => eliminate::<Complex<f64>>(job, factors, data),
        }
    }
}

fn eliminate<T: Number>(job: &Job, factors: &[u8], data: &mut [u8]) {
    let (n, item_len) = (job.length, job.vectors * job.length);
    in_chunks(cast_slice_mut::<u8, T>(data), item_len, item_len * n, &|first, items| {
        for (position, item) in (first..).zip(items.chunks_mut(item_len)) {
            match job.routine {
                Algebra::Substitute { adjoint, .. } => {
                    lu::substitute(&cast_slice(factors)[position * (n + 1) * n..][..(n + 1) * n], item, n, adjoint)
                }
                _ => lu::factor(item, n),
            }
        }
    });
}

fn decompose_each<T: Double>(job: &Job, kind: Decomposition, data: &mut [u8]) {
    let item_len = job.vectors * job.length;
    let run = |numbers: &mut [f64]| {
        in_chunks(cast_slice_mut::<f64, T>(numbers), item_len, item_len * job.vectors, &|_, items| {
            items.chunks_mut(item_len).for_each(|item| decompose(kind, item, job.vectors))
        })
    };
    if job.element == Scalar::F64 {
        return run(cast_slice_mut(data));
    }
    let singles: &mut [f32] = cast_slice_mut(data);
    let mut doubles: Vec<f64> = singles.iter().map(|&single| single.into()).collect();
    run(&mut doubles);
    singles.iter_mut().zip(doubles).for_each(|(single, double)| *single = double as f32);
}

/// Gives `run` runs of whole items, each with the position of its first. It uses other threads if the work repays them.
fn in_chunks<T: Send>(data: &mut [T], item_len: usize, item_work: usize, run: &(dyn Fn(usize, &mut [T]) + Sync)) {
    let items = TASK_WORK.div_ceil(item_work.max(1));
    if data.len() < 2 * items * item_len {
        return run(0, data);
    }
    data.par_chunks_mut(items * item_len).enumerate().for_each(|(chunk, data)| run(chunk * items, data));
}
