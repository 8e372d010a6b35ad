//! LU factors with partial pivoting, and solves with them. Both halve the matrix again and again, which leaves nearly
//! all the work to matrix products.

use super::in_chunks;
use super::matrix::{Number, View, ViewMut};

/// This many columns are not halved further.
const NARROW: usize = 8;
/// Nor is a panel of this many elements, or a triangle of as many with so few vectors.
const SMALL: usize = 24 * 24;
const FEW_VECTORS: usize = 2;
/// Wider solves are cut into two that may run at once.
const MOST_VECTORS: usize = 256;

/// `matrix` has one more column, for the swaps.
pub fn factor<T: Number>(matrix: &mut [T], n: usize) {
    let (matrix, swaps) = matrix.split_at_mut(n * n);
    factor_panel(&mut ViewMut::new(matrix, n), swaps);
}

/// A panel has a column for each of `swaps`, and at least as many rows.
fn factor_panel<T: Number>(panel: &mut ViewMut<T>, swaps: &mut [T]) {
    if swaps.len() <= NARROW || panel.view().rows * swaps.len() <= SMALL {
        return factor_by_columns(panel, swaps);
    }
    let half = half_of(swaps.len());
    let ((mut left, mut right), (early, late)) = (panel.split_columns(half), swaps.split_at_mut(half));
    factor_panel(&mut left, early);
    swap_rows(&mut right, early);
    let ((corner, mut below), (mut beside, mut rest)) = (left.split_rows(half), right.split_rows(half));
    Triangle { matrix: corner.view(), is_lower: true, adjoint: false }.solve(&mut beside);
    rest.subtract_product(below.view(), false, beside.view());
    factor_panel(&mut rest, late);
    swap_rows(&mut below, late);
    late.iter_mut().for_each(|swap| *swap = T::from_count(swap.to_count() + half));
}

fn factor_by_columns<T: Number>(panel: &mut ViewMut<T>, swaps: &mut [T]) {
    let width = swaps.len();
    for (step, swap) in swaps.iter_mut().enumerate() {
        let row = step + pivot_position(&panel.column(step)[step..]);
        *swap = T::from_count(row);
        (0..width).for_each(|column| panel.column(column).swap(step, row));
        let (mut done, mut rest) = panel.split_columns(step + 1);
        let (pivot, multipliers) = done.column(step)[step..].split_first_mut().expect("the panel is not wide");
        if *pivot == T::zeroed() {
            continue;
        }
        // A true division makes the multiplier of a repeated row exactly 1, and so its pivot exactly 0.
        multipliers.iter_mut().for_each(|multiplier| *multiplier = multiplier.over(*pivot));
        for column in 0..width - step - 1 {
            let (above, below) = rest.column(column).split_at_mut(step + 1);
            subtract_multiple(below, multipliers, above[step]);
        }
    }
}

/// The first of the greatest.
fn pivot_position<T: Number>(column: &[T]) -> usize {
    let (mut best, mut greatest) = (0, column[0].size());
    for (position, number) in column.iter().enumerate() {
        if number.size() > greatest {
            (best, greatest) = (position, number.size());
        }
    }
    best
}

pub fn subtract_multiple<T: Number>(from: &mut [T], of: &[T], factor: T) {
    from.iter_mut().zip(of).for_each(|(from, &of)| *from -= of * factor);
}

/// About half, in whole vector registers.
fn half_of(count: usize) -> usize {
    (count / 2).next_multiple_of(NARROW)
}

fn swap_rows<T: Number>(matrix: &mut ViewMut<T>, swaps: &[T]) {
    let columns = matrix.view().columns;
    if columns > MOST_VECTORS {
        let (mut left, mut right) = matrix.split_columns(columns / 2);
        rayon::join(|| swap_rows(&mut left, swaps), || swap_rows(&mut right, swaps));
        return;
    }
    for column in 0..columns {
        let column = matrix.column(column);
        swaps.iter().enumerate().for_each(|(step, swap)| column.swap(step, swap.to_count()));
    }
}

/// Replaces each vector by its solution.
pub fn substitute<T: Number>(factors: &[T], vectors: &mut [T], n: usize, adjoint: bool) {
    let (matrix, swaps) = factors.split_at(n * n);
    let [lower, upper] = [true, false].map(|is_lower| Triangle { matrix: View::new(matrix, n), is_lower, adjoint });
    in_chunks(vectors, n * MOST_VECTORS, n * n * MOST_VECTORS, &|_, vectors| {
        let mut vectors = ViewMut::new(vectors, n);
        if !adjoint {
            swap_rows(&mut vectors, swaps);
            lower.solve(&mut vectors);
            return upper.solve(&mut vectors);
        }
        upper.solve(&mut vectors);
        lower.solve(&mut vectors);
        for column in 0..vectors.view().columns {
            let column = vectors.column(column);
            swaps.iter().enumerate().rev().for_each(|(step, swap)| column.swap(step, swap.to_count()));
        }
    });
}

/// One of the two factors, or its conjugate transpose. The diagonal of the lower one is all 1, and is not stored.
#[derive(Clone, Copy)]
struct Triangle<'a, T> {
    matrix: View<'a, T>,
    is_lower: bool,
    adjoint: bool,
}

impl<T: Number> Triangle<'_, T> {
    fn solve(self, vectors: &mut ViewMut<T>) {
        let (n, count) = (self.matrix.rows, vectors.view().columns);
        if count > MOST_VECTORS {
            let (mut left, mut right) = vectors.split_columns(half_of(count));
            rayon::join(|| self.solve(&mut left), || self.solve(&mut right));
            return;
        }
        if n <= NARROW || (count <= FEW_VECTORS && n * n <= SMALL) {
            return (0..count).for_each(|column| self.solve_one(vectors.column(column)));
        }
        let half = half_of(n);
        let (left, right) = self.matrix.split_columns(half);
        let ((first, below), (beside, second)) = (left.split_rows(half), right.split_rows(half));
        let (top, bottom) = vectors.split_rows(half);
        let mut halves = [(first, top), (second, bottom)];
        if !self.runs_forward() {
            halves.reverse();
        }
        let [(early, mut solved), (late, mut rest)] = halves;
        Triangle { matrix: early, ..self }.solve(&mut solved);
        rest.subtract_product(if self.is_lower { below } else { beside }, self.adjoint, solved.view());
        Triangle { matrix: late, ..self }.solve(&mut rest);
    }

    fn runs_forward(self) -> bool {
        self.is_lower != self.adjoint
    }

    fn solve_one(self, vector: &mut [T]) {
        let n = vector.len();
        for step in 0..n {
            let step = if self.runs_forward() { step } else { n - 1 - step };
            let (column, others) = (self.matrix.column(step), if self.is_lower { step + 1..n } else { 0..step });
            let mut value = vector[step];
            if self.adjoint {
                others.clone().for_each(|other| value -= column[other].conjugate() * vector[other]);
            }
            if !self.is_lower {
                value = value.over(if self.adjoint { column[step].conjugate() } else { column[step] });
            }
            vector[step] = value;
            if !self.adjoint {
                subtract_multiple(&mut vector[others.clone()], &column[others], value);
            }
        }
    }
}
