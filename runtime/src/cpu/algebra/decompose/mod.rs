//! Cholesky, QR, eigenvalue and singular value decompositions of large matrices, always worked in double precision.

mod reflectors;
mod rotations;
mod spectral;

use std::ops::{Add, Mul, Sub};

use num_complex::Complex;

use self::reflectors::Reflectors;
use super::lu::subtract_multiple as subtract;
use super::matrix::{Number, View, ViewMut};
use crate::algebra::Decomposition;

/// So many columns are done one by one, and what they do to the rest is a matrix product.
const PANEL: usize = 32;

/// `f64` or `Complex<f64>`.
pub trait Double: Number + Add<Output = Self> + Sub<Output = Self> + From<f64> + Mul<f64, Output = Self> {
    fn real(self) -> f64;
}

impl Double for f64 {
    fn real(self) -> f64 {
        self
    }
}

impl Double for Complex<f64> {
    fn real(self) -> f64 {
        self.re
    }
}

/// By columns.
#[derive(Clone)]
struct Matrix<T> {
    elements: Vec<T>,
    rows: usize,
}

impl<T: Double> Matrix<T> {
    fn from_fn(rows: usize, columns: usize, element: impl Fn(usize, usize) -> T) -> Self {
        let element = &element;
        Matrix { elements: (0..columns).flat_map(|j| (0..rows).map(move |i| element(i, j))).collect(), rows }
    }

    fn zeros(rows: usize, columns: usize) -> Self {
        Matrix { elements: vec![T::zeroed(); rows * columns], rows }
    }

    fn columns(&self) -> usize {
        self.elements.len() / self.rows
    }

    fn at(&self, row: usize, column: usize) -> T {
        self.elements[column * self.rows + row]
    }

    fn column(&mut self, column: usize) -> &mut [T] {
        &mut self.elements[column * self.rows..][..self.rows]
    }

    fn view(&self) -> View<'_, T> {
        View::new(&self.elements, self.rows)
    }

    fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::new(&mut self.elements, self.rows)
    }

    /// With rows of zeros added.
    fn lengthened(&self, rows: usize) -> Self {
        Matrix::from_fn(rows, self.columns(), |i, j| if i < self.rows { self.at(i, j) } else { T::zeroed() })
    }
}

/// Works in place on `n` columns, which are laid out as [`Decomposition`] says.
pub fn decompose<T: Double>(kind: Decomposition, data: &mut [T], n: usize) {
    let length = data.len() / n;
    let mut matrix = Matrix::from_fn(kind.matrix_rows(length, n), n, |i, j| data[j * length + i]);
    // An even power of two keeps squares in range, and has an exact root.
    let largest = matrix.elements.iter().fold(0.0, |largest, element| element.size().max(largest));
    let unit = 4f64.powi((largest.log2() / 2.0).clamp(-500.0, 500.0) as i32);
    matrix.elements.iter_mut().for_each(|element| *element = *element * unit.recip());
    let row = |values: &[f64]| Matrix::from_fn(1, n, |_, j| T::from(values[j]));
    let parts = match kind {
        _ if !matrix.elements.iter().all(|element| element.size().is_finite()) => None,
        Decomposition::Cholesky => cholesky(matrix).map(|lower| vec![(lower, unit.sqrt()), (Matrix::zeros(1, n), 1.0)]),
        Decomposition::Qr => {
            let (rows, (reflectors, upper)) = (matrix.rows, Reflectors::triangulate(matrix));
            let identity = Matrix::from_fn(rows, n, |i, j| T::from_count(usize::from(i == j)));
            Some(vec![(reflectors.times(identity), 1.0), (upper, unit), (Matrix::zeros(1, n), 1.0)])
        }
        Decomposition::Eigen => {
            spectral::eigen(matrix).map(|(values, vectors)| vec![(vectors, 1.0), (row(&values), unit)])
        }
        Decomposition::Singular => spectral::singular(matrix).map(|(left, values, right)| {
            let adjoint = Matrix::from_fn(n, n, |i, j| right.at(j, i).conjugate());
            vec![(left, 1.0), (adjoint, 1.0), (row(&values), unit)]
        }),
    };
    let Some(parts) = parts else { return data.fill(T::from(f64::NAN)) };
    for (j, column) in data.chunks_mut(length).enumerate() {
        let elements = parts.iter().flat_map(|(part, scale)| part.view().column(j).iter().map(|&x| x * *scale));
        column.iter_mut().zip(elements).for_each(|(place, element)| *place = element);
    }
}

/// Only the lower triangle of the result counts.
fn cholesky<T: Double>(mut matrix: Matrix<T>) -> Option<Matrix<T>> {
    let n = matrix.rows;
    for first in (0..n).step_by(PANEL) {
        let width = PANEL.min(n - first);
        if first > 0 {
            let beside = Matrix::from_fn(first, width, |i, j| matrix.at(first + j, i).conjugate());
            let mut whole = matrix.view_mut();
            let mut below = whole.split_rows(first).1;
            let (done, mut rest) = below.split_columns(first);
            rest.split_columns(width).0.subtract_product(done.view(), false, beside.view());
        }
        for j in first..first + width {
            let (done, rest) = matrix.elements.split_at_mut(j * n);
            let column = &mut rest[j..n];
            done[first * n..].chunks(n).for_each(|earlier| subtract(column, &earlier[j..], earlier[j].conjugate()));
            let pivot = Some(column[0].real()).filter(|&square| square > 0.0)?.sqrt();
            column.iter_mut().for_each(|element| *element = *element * pivot.recip());
            column[0] = T::from(pivot);
        }
    }
    Some(matrix)
}

/// The sum of the products, with `a` conjugated. Several running sums let it be vector code.
fn dot<T: Double>(a: &[T], b: &[T]) -> T {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [T::zeroed(); 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane].conjugate() * b[lane]);
    }
    a_rest.iter().zip(b_rest).map(|(a, &b)| a.conjugate() * b).chain(sums).fold(T::zeroed(), T::add)
}
