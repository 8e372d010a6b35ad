//! Householder reflections, applied a panel at a time as matrix products.

use std::ops::Range;

use super::super::matrix::ViewMut;
use super::{Double, Matrix, PANEL, dot, subtract};

/// The product of the reflections `I - τ v vᴴ`. The `v` in column `j` is 0 above row `j`.
pub(super) struct Reflectors<T> {
    vectors: Matrix<T>,
    weights: Vec<T>,
}

impl<T: Double> Reflectors<T> {
    pub fn new(rows: usize, count: usize) -> Self {
        Reflectors { vectors: Matrix::zeros(rows, count), weights: Vec::new() }
    }

    /// Adds the reflection of the last rows whose adjoint takes `x` to a real multiple of its first axis. Gives that
    /// multiple, `τ`, and those rows of `v`.
    pub fn push(&mut self, x: &[T]) -> (f64, T, &[T]) {
        let start = self.vectors.rows - x.len();
        let v = &mut self.vectors.column(self.weights.len())[start..];
        let largest = x.iter().fold(f64::MIN_POSITIVE, |largest, element| element.size().max(largest));
        v.iter_mut().zip(x).for_each(|(v, &x)| *v = x * largest.recip());
        let (head, below) = (v[0], dot(&v[1..], &v[1..]).real());
        let (mut multiple, mut weight) = (x[0].real(), T::zeroed());
        if below > 0.0 || head != T::from(head.real()) {
            let length = -(below + (head.conjugate() * head).real()).sqrt().copysign(head.real());
            let scale = T::from(1.0).over(head - T::from(length));
            v.iter_mut().for_each(|v| *v *= scale);
            (multiple, weight) = (length * largest, (T::from(length) - head) * length.recip());
        }
        v[0] = T::from(1.0);
        self.weights.push(weight);
        (multiple, weight, v)
    }

    /// `Q` and the square `R` of a matrix that is not wide.
    pub fn triangulate(mut matrix: Matrix<T>) -> (Self, Matrix<T>) {
        let (rows, n) = (matrix.rows, matrix.columns());
        let mut reflectors = Reflectors::new(rows, n);
        for first in (0..n).step_by(PANEL) {
            let end = n.min(first + PANEL);
            for j in first..end {
                let (diagonal, weight, v) = reflectors.push(&matrix.column(j)[j..]);
                matrix.column(j)[j] = T::from(diagonal);
                (j + 1..end).for_each(|later| reflect(&mut matrix.column(later)[j..], weight, v));
            }
            if end < n {
                reflectors.apply(first..end, &mut matrix.view_mut().split_columns(end).1, true);
            }
        }
        (reflectors, Matrix::from_fn(n, n, |i, j| if i <= j { matrix.at(i, j) } else { T::zeroed() }))
    }

    pub fn times(&self, mut matrix: Matrix<T>) -> Matrix<T> {
        for first in (0..self.weights.len()).step_by(PANEL).rev() {
            self.apply(first..self.weights.len().min(first + PANEL), &mut matrix.view_mut(), false);
        }
        matrix
    }

    /// Several reflections together are `I - V S Vᴴ`, with `S` upper triangular.
    fn apply(&self, panel: Range<usize>, target: &mut ViewMut<T>, adjoint: bool) {
        let (width, columns) = (panel.len(), target.view().columns);
        let vectors = self.vectors.view().split_rows(panel.start).1.split_columns(panel.start).1.split_columns(width).0;
        let mut target = target.split_rows(panel.start).1;
        let [mut overlaps, mut triangle, mut along, mut mixed] =
            [width, width, columns, columns].map(|columns| Matrix::<T>::zeros(width, columns));
        overlaps.view_mut().subtract_product(vectors, true, vectors);
        for (j, &weight) in self.weights[panel].iter().enumerate() {
            for i in 0..j {
                let sum = (i..j).fold(T::zeroed(), |sum, k| sum + triangle.at(i, k) * overlaps.at(k, j));
                triangle.column(j)[i] = weight * sum;
            }
            triangle.column(j)[j] = weight;
        }
        along.view_mut().subtract_product(vectors, true, target.view());
        mixed.view_mut().subtract_product(triangle.view(), adjoint, along.view());
        target.subtract_product(vectors, false, mixed.view());
    }
}

/// Applies the adjoint of one reflection.
pub(super) fn reflect<T: Double>(x: &mut [T], weight: T, v: &[T]) {
    subtract(x, v, weight.conjugate() * dot(v, x));
}
