//! Eigenvalues and singular values: reflections leave two real diagonals, and shifted QR steps then clear the second.

use rayon::prelude::*;

use super::super::TASK_WORK;
use super::reflectors::{Reflectors, reflect};
use super::rotations::{Rotations, aligning};
use super::{Double, Matrix, dot, subtract};

/// About two steps find a value.
const MOST_STEPS_EACH: usize = 40;

/// The ascending values of a Hermitian matrix, and its vectors.
pub(super) fn eigen<T: Double>(mut matrix: Matrix<T>) -> Option<(Vec<f64>, Matrix<T>)> {
    let n = matrix.rows;
    let (mut reflectors, mut diagonal, mut beside) = (Reflectors::new(n, n), Vec::new(), Vec::new());
    // Each step leaves `v wᴴ + w vᴴ` for the next to subtract, which so passes over the matrix only once.
    let (mut v, mut w) = (vec![T::zeroed(); n], vec![T::zeroed(); n]);
    for k in 0..n {
        let update = |column: &mut [T], j: usize| {
            let (by_v, by_w) = (w[j].conjugate(), v[j].conjugate());
            column.iter_mut().zip(v.iter().zip(&w)).for_each(|(element, (&v, &w))| *element -= v * by_v + w * by_w);
        };
        update(&mut matrix.column(k)[k..], 0);
        diagonal.push(matrix.at(k, k).real());
        if k + 1 == n {
            break;
        }
        let (length, weight, next) = reflectors.push(&matrix.column(k)[k + 1..]);
        beside.push(length);
        let product = later_columns(&mut matrix, k).enumerate().map(|(j, column)| {
            update(&mut column[k..], j + 1);
            weight * dot(&column[k + 1..], next)
        });
        let mut product: Vec<T> = product.collect();
        let along = weight * dot(&product, next) * 0.5;
        subtract(&mut product, next, along);
        (v, w) = (next.to_vec(), product);
    }

    let mut rotations = Rotations::new(n);
    deflate(&mut diagonal, &mut beside, |d, e, first| {
        let last = d.len() - 1;
        let (mut x, mut bulge) = (d[0] - wilkinson_shift(d[last - 1], e[last - 1], d[last]), e[0]);
        for k in 0..last {
            let ((cos, sin), length) = aligning(x, bulge);
            if k > 0 {
                e[k - 1] = length;
            }
            let mixed = (d[k + 1] - d[k]) * sin + 2.0 * cos * e[k];
            (d[k], d[k + 1], e[k]) = (d[k] + sin * mixed, d[k + 1] - sin * mixed, cos * mixed - e[k]);
            if k + 1 < last {
                (x, bulge, e[k + 1]) = (e[k], sin * e[k + 1], cos * e[k + 1]);
            }
            rotations.turn(first + k, first + k + 1, (cos, sin));
        }
    })?;
    let order = ascending(n, |k| diagonal[k]);
    Some((order.iter().map(|&k| diagonal[k]).collect(), reflectors.times(rotations.into_matrix(&order, |_| 1.0))))
}

/// `U`, the descending values and `V` of a matrix that is not wide.
pub(super) fn singular<T: Double>(mut matrix: Matrix<T>) -> Option<(Matrix<T>, Vec<f64>, Matrix<T>)> {
    let (rows, n) = (matrix.rows, matrix.columns());
    if rows > n {
        let (reflectors, upper) = Reflectors::triangulate(matrix);
        return singular(upper).map(|(left, values, right)| (reflectors.times(left.lengthened(rows)), values, right));
    }
    let (mut from_left, mut from_right) = (Reflectors::new(n, n), Reflectors::new(n, n));
    let (mut diagonal, mut beside) = (Vec::new(), Vec::new());
    for k in 0..n {
        let (length, weight, v) = from_left.push(&matrix.column(k)[k..]);
        diagonal.push(length);
        if k + 1 == n {
            break;
        }
        let row = later_columns(&mut matrix, k).map(|column| {
            reflect(&mut column[k..], weight, v);
            column[k].conjugate()
        });
        let (length, weight, v) = from_right.push(&row.collect::<Vec<T>>());
        beside.push(length);
        let mut product = vec![T::zeroed(); n - k - 1];
        (k + 1..).zip(v).for_each(|(j, &v)| subtract(&mut product, &matrix.column(j)[k + 1..], -(weight * v)));
        later_columns(&mut matrix, k)
            .zip(v)
            .for_each(|(column, v)| subtract(&mut column[k + 1..], &product, v.conjugate()));
    }

    let (mut left, mut right) = (Rotations::new(n), Rotations::new(n));
    let negligible = f64::EPSILON * diagonal.iter().chain(&beside).fold(0.0, |largest, x| x.abs().max(largest));
    deflate(&mut diagonal, &mut beside, |d, e, first| {
        let last = d.len() - 1;
        // A 0 on the diagonal would stop the step. Its row is rotated away instead, which splits the matrix.
        if let Some(zero) = d[..last].iter().position(|x| x.abs() <= negligible) {
            let mut bulge = std::mem::take(&mut e[zero]);
            d[zero] = 0.0;
            for k in zero + 1..=last {
                let ((cos, sin), length) = aligning(d[k], bulge);
                d[k] = length;
                if k < last {
                    (bulge, e[k]) = (-sin * e[k], cos * e[k]);
                }
                left.turn(first + k, first + zero, (cos, sin));
            }
            return;
        }
        let square = |k: usize| d[k].powi(2) + if k > 0 { e[k - 1].powi(2) } else { 0.0 };
        let shift = wilkinson_shift(square(last - 1), d[last - 1] * e[last - 1], square(last));
        let (mut x, mut bulge) = (square(0) - shift, d[0] * e[0]);
        for k in 0..last {
            let ((cos, sin), length) = aligning(x, bulge);
            if k > 0 {
                e[k - 1] = length;
            }
            (x, e[k], bulge, d[k + 1]) =
                (cos * d[k] + sin * e[k], cos * e[k] - sin * d[k], sin * d[k + 1], cos * d[k + 1]);
            right.turn(first + k, first + k + 1, (cos, sin));
            let ((cos, sin), length) = aligning(x, bulge);
            (d[k], x, d[k + 1]) = (length, cos * e[k] + sin * d[k + 1], cos * d[k + 1] - sin * e[k]);
            if k + 1 < last {
                (bulge, e[k + 1]) = (sin * e[k + 1], cos * e[k + 1]);
            }
            left.turn(first + k, first + k + 1, (cos, sin));
        }
        e[last - 1] = x;
    })?;
    let order = ascending(n, |k| -diagonal[k].abs());
    let left = from_left.times(left.into_matrix(&order, |k| diagonal[k].signum()));
    Some((
        left,
        order.iter().map(|&k| diagonal[k].abs()).collect(),
        from_right.times(right.into_matrix(&order, |_| 1.0)),
    ))
}

fn later_columns<T: Double>(matrix: &mut Matrix<T>, k: usize) -> impl IndexedParallelIterator<Item = &mut [T]> {
    let n = matrix.rows;
    matrix.elements[(k + 1) * n..].par_chunks_mut(n).with_min_len(TASK_WORK / 4 / (n - k) + 1)
}

/// Takes steps on the last unbroken stretch of the two diagonals, until the second is only rounding error. A step is also
/// told where its stretch starts.
fn deflate(
    diagonal: &mut [f64],
    beside: &mut [f64],
    mut step: impl FnMut(&mut [f64], &mut [f64], usize),
) -> Option<()> {
    let largest = diagonal.iter().chain(&*beside).fold(0.0, |largest, x| x.abs().max(largest));
    let is_negligible = |x: &f64| x.abs() <= f64::EPSILON / 2.0 * largest;
    for _ in 0..MOST_STEPS_EACH * diagonal.len() {
        let Some(end) = beside.iter().rposition(|x| !is_negligible(x)) else { return Some(()) };
        let first = beside[..end].iter().rposition(is_negligible).map_or(0, |gap| gap + 1);
        step(&mut diagonal[first..=end + 1], &mut beside[first..=end], first);
    }
    None
}

/// The eigenvalue of `[[a, b], [b, c]]` that is nearer to `c`. `b` is not 0.
fn wilkinson_shift(a: f64, b: f64, c: f64) -> f64 {
    let half = (a - c) / 2.0;
    c - b * (b / (half + half.hypot(b).copysign(half)))
}

fn ascending(count: usize, key: impl Fn(usize) -> f64) -> Vec<usize> {
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by(|&a, &b| key(a).total_cmp(&key(b)));
    order
}
