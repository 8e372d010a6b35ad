//! The product of very many plane rotations.

use rayon::prelude::*;

use super::{Double, Matrix};

/// So many rows of every column stay in the cache while rotations pass over them.
const STRIP: usize = 16;
const MOST_WAITING: usize = 1 << 15;

/// Starts as the identity.
pub(super) struct Rotations {
    size: usize,
    /// For each strip of rows, each column.
    strips: Vec<[f64; STRIP]>,
    waiting: Vec<([usize; 2], f64, f64)>,
}

impl Rotations {
    pub fn new(size: usize) -> Self {
        let mut strips = vec![[0.0; STRIP]; size.div_ceil(STRIP) * size];
        (0..size).for_each(|k| strips[k / STRIP * size + k][k % STRIP] = 1.0);
        Rotations { size, strips, waiting: Vec::new() }
    }

    /// The columns `a` and `b` become `cos × a + sin × b` and `cos × b - sin × a`.
    pub fn turn(&mut self, a: usize, b: usize, (cos, sin): (f64, f64)) {
        self.waiting.push(([a, b], cos, sin));
        if self.waiting.len() == MOST_WAITING {
            self.catch_up();
        }
    }

    fn catch_up(&mut self) {
        self.strips.par_chunks_mut(self.size).for_each(|strip| {
            for &([a, b], cos, sin) in &self.waiting {
                let (x, y) = (strip[a], strip[b]);
                strip[a] = std::array::from_fn(|row| cos * x[row] + sin * y[row]);
                strip[b] = std::array::from_fn(|row| cos * y[row] - sin * x[row]);
            }
        });
        self.waiting.clear();
    }

    /// The columns in this order, each times its `sign`.
    pub fn into_matrix<T: Double>(mut self, order: &[usize], sign: impl Fn(usize) -> f64) -> Matrix<T> {
        self.catch_up();
        let element = |i: usize, j: usize| sign(order[j]) * self.strips[i / STRIP * self.size + order[j]][i % STRIP];
        Matrix::from_fn(self.size, self.size, |i, j| T::from(element(i, j)))
    }
}

/// The cosine and sine that take `(x, y)` to `(length, 0)`, and that length.
pub(super) fn aligning(x: f64, y: f64) -> ((f64, f64), f64) {
    let length = x.hypot(y);
    (if length < f64::MIN_POSITIVE { (1.0, 0.0) } else { (x / length, y / length) }, length)
}
