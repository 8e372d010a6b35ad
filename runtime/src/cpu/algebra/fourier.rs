//! Fourier transforms on the `rustfft` crate.

use num_complex::Complex;
use rustc_hash::FxHashSet;
use rustfft::{FftDirection, FftNum, FftPlanner};

use super::in_chunks;

/// A planner keeps the tables of every length that it has seen, so it is dropped when they come to more than this.
const MOST_KEPT: usize = 1 << 24;

#[derive(Default)]
pub struct Plans<T: FftNum> {
    planner: Option<FftPlanner<T>>,
    lengths: FxHashSet<usize>,
}

impl<T: FftNum> Plans<T> {
    pub fn transform(&mut self, data: &mut [Complex<T>], length: usize, inverse: bool) {
        if self.lengths.insert(length) && self.lengths.iter().sum::<usize>() > MOST_KEPT {
            (self.planner, self.lengths) = (None, FxHashSet::from_iter([length]));
        }
        let direction = if inverse { FftDirection::Inverse } else { FftDirection::Forward };
        let plan = self.planner.get_or_insert_with(FftPlanner::new).plan_fft(length, direction);
        in_chunks(data, length, length * (length.ilog2() as usize + 1), &|_, rows| plan.process(rows));
    }
}
