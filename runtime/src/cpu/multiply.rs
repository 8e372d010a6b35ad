//! Matrix products on the `gemm` crate.
//!
//! How a product is cut depends on its sizes alone, so the result has the same bits with any number of threads.

use std::ops::{AddAssign, Range};

use gemm::Parallelism;
use rayon::prelude::*;

use crate::device::{Product, Strides};
use crate::scalar::{Constant, Scalar};

/// The multiplications that are worth handing to another thread.
const TASK_WORK: usize = 1 << 19;
/// A result with no more elements than this cannot occupy several threads, so its sum is cut instead.
const SMALL_RESULT: usize = 64 * 64;
/// The most pieces that one product is cut into.
const MOST_PIECES: usize = 64;

/// Computes a stack of matrix products, on the current rayon pool if it is large.
///
/// # Safety
/// `left` and `right` must be readable at every element that `product` names, and `out` writable for the whole result.
/// All three are aligned for the element, and `out` overlaps neither operand.
pub unsafe fn multiply(product: &Product, left: *const u8, right: *const u8, out: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe {
        match product.element {
            Scalar::F32 => Job::<f32> { product, left: left.cast(), right: right.cast(), out: out.cast() }.run(),
            Scalar::F64 => Job::<f64> { product, left: left.cast(), right: right.cast(), out: out.cast() }.run(),
            _ => multiply_halves(product, left.cast(), right.cast(), out),
        }
    }
}

/// Only a plan for a GPU asks for this, when it is rehearsed.
unsafe fn multiply_halves(product: &Product, left: *const u16, right: *const u16, out: *mut u8) {
    let &Product { element, result, batch, rows, columns, depth, .. } = product;
    let widened = |array: *const u16, at: Strides, rows: usize, columns: usize| -> Vec<f32> {
        let len = at.offset + (batch - 1) * at.batch + (rows - 1) * at.row + (columns - 1) * at.column + 1;
        // SAFETY: the last of these is the operand's last element.
        let halves = unsafe { std::slice::from_raw_parts(array, len) };
        halves.iter().map(|&bits| Constant { ty: element, bits: bits.into() }.to_float() as f32).collect()
    };
    let (left, right) = (widened(left, product.left, rows, depth), widened(right, product.right, depth, columns));
    let mut sums = vec![0f32; batch * rows * columns];
    // SAFETY: the copies are laid out as the operands are, and `out` has room for each sum as a `result`.
    unsafe {
        Job { product, left: left.as_ptr(), right: right.as_ptr(), out: sums.as_mut_ptr() }.run();
        let out = std::slice::from_raw_parts_mut(out, sums.len() * result.bytes());
        for (bytes, &sum) in out.chunks_exact_mut(result.bytes()).zip(&sums) {
            bytes.copy_from_slice(&Constant::from_float(result, sum.into()).bits.to_le_bytes()[..bytes.len()]);
        }
    }
}

struct Job<'a, T> {
    product: &'a Product,
    left: *const T,
    right: *const T,
    out: *mut T,
}

// SAFETY: the operands are only read, and tasks write disjoint parts of the result.
unsafe impl<T> Sync for Job<'_, T> {}

/// A part of one product of the batch.
#[derive(Clone)]
struct Piece {
    item: usize,
    rows: Range<usize>,
    columns: Range<usize>,
    depth: Range<usize>,
}

impl<T: Copy + From<f32> + AddAssign + Send + 'static> Job<'_, T> {
    unsafe fn run(&self) {
        let &Product { batch, rows, columns, depth, .. } = self.product;
        let work = (rows * columns).saturating_mul(depth);
        let pieces = (work / TASK_WORK).min(MOST_PIECES);
        // SAFETY: each item lies within the batch, and has its own part of the result.
        let item = |item| unsafe { self.item(item, pieces) };
        if batch == 1 || work.saturating_mul(batch) < 2 * TASK_WORK {
            (0..batch).for_each(item);
        } else {
            (0..batch).into_par_iter().with_min_len(TASK_WORK.div_ceil(work)).for_each(item);
        }
    }

    unsafe fn item(&self, item: usize, pieces: usize) {
        let &Product { batch, rows, columns, depth, .. } = self.product;
        let whole = Piece { item, rows: 0..rows, columns: 0..columns, depth: 0..depth };
        // SAFETY: every piece lies within `whole`, and no two write one element.
        unsafe {
            if pieces < 2 {
                self.in_place(&whole, Parallelism::None);
            } else if rows * columns <= SMALL_RESULT && depth > rows.max(columns) {
                let partial = |depth| {
                    let mut sums = vec![T::from(0.0); rows * columns];
                    self.compute(&Piece { depth, ..whole.clone() }, sums.as_mut_ptr(), Parallelism::None);
                    sums
                };
                let partials: Vec<Vec<T>> = cut(depth, pieces).map(partial).collect();
                let out = std::slice::from_raw_parts_mut(self.out.add(item * rows * columns), rows * columns);
                out.copy_from_slice(&partials[0]);
                for sums in &partials[1..] {
                    out.iter_mut().zip(sums).for_each(|(total, &sum)| *total += sum);
                }
            } else if columns == 1 {
                // `gemm` keeps products with a vector on one thread.
                cut(rows, pieces).for_each(|rows| self.in_place(&Piece { rows, ..whole.clone() }, Parallelism::None));
            } else if rows == 1 {
                let piece = |columns| Piece { columns, ..whole.clone() };
                cut(columns, pieces).for_each(|columns| self.in_place(&piece(columns), Parallelism::None));
            } else {
                // `gemm` shares out rows and columns but never the sum, so this choice does not change the bits.
                let batch_fills_pool = batch >= 2 * rayon::current_num_threads();
                self.in_place(&whole, if batch_fills_pool { Parallelism::None } else { Parallelism::Rayon(0) });
            }
        }
    }

    unsafe fn in_place(&self, piece: &Piece, parallelism: Parallelism) {
        let first = (piece.item * self.product.rows + piece.rows.start) * self.product.columns + piece.columns.start;
        // SAFETY: the piece lies within the result.
        unsafe { self.compute(piece, self.out.add(first), parallelism) }
    }

    /// Writes the piece at `out`, whose rows are as long as the result's.
    unsafe fn compute(&self, piece: &Piece, out: *mut T, parallelism: Parallelism) {
        let Product { left, right, columns, .. } = self.product;
        let matrix = |array: *const T, strides: &Strides| Matrix {
            start: array.wrapping_add(strides.offset + piece.item * strides.batch),
            row: strides.row as isize,
            column: strides.column as isize,
        };
        let left = matrix(self.left, left).from(piece.rows.start, piece.depth.start);
        let right = matrix(self.right, right).from(piece.depth.start, piece.columns.start);
        let sizes = [piece.rows.len(), piece.depth.len(), piece.columns.len()];
        // SAFETY: the piece lies within the operands.
        unsafe { product_on(parallelism, sizes, left, right, out, *columns, false) }
    }
}

/// A matrix in memory, with the distances between its rows and between its columns.
#[derive(Clone, Copy)]
pub struct Matrix<T> {
    start: *const T,
    row: isize,
    column: isize,
}

impl<T> Matrix<T> {
    pub fn by_rows(start: *const T, row: isize) -> Self {
        Matrix { start, row, column: 1 }
    }

    pub fn transposed(self) -> Self {
        Matrix { row: self.column, column: self.row, ..self }
    }

    /// The part from this row and column on.
    pub fn from(self, row: usize, column: usize) -> Self {
        Matrix { start: self.start.wrapping_offset(row as isize * self.row + column as isize * self.column), ..self }
    }
}

/// Writes or adds one product, on this thread, to rows that are `pitch` apart.
///
/// # Safety
/// The three matrices must have the `sizes`, which are the rows, the terms and the columns.
pub unsafe fn product<T: From<f32> + 'static>(
    sizes: [usize; 3],
    left: Matrix<T>,
    right: Matrix<T>,
    out: *mut T,
    pitch: usize,
    adds: bool,
) {
    // SAFETY: the caller's promise.
    unsafe { product_on(Parallelism::None, sizes, left, right, out, pitch, adds) }
}

#[rustfmt::skip]
unsafe fn product_on<T: From<f32> + 'static>(
    parallelism: Parallelism, [rows, depth, columns]: [usize; 3],
    left: Matrix<T>, right: Matrix<T>, out: *mut T, pitch: usize, adds: bool,
) {
    // SAFETY: as for `product`.
    unsafe {
        gemm::gemm(
            rows, columns, depth,
            out, 1, pitch as isize, adds,
            left.start, left.column, left.row,
            right.start, right.column, right.row,
            T::from(f32::from(u8::from(adds))), T::from(1.0),
            false, false, false, parallelism,
        );
    }
}

/// Cuts `0..len` into at most `pieces` ranges, none of them short.
fn cut(len: usize, pieces: usize) -> impl IndexedParallelIterator<Item = Range<usize>> {
    let step = len.div_ceil(pieces).next_multiple_of(256);
    (0..len.div_ceil(step)).into_par_iter().map(move |piece| piece * step..len.min((piece + 1) * step))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dense(rows: usize, columns: usize, transposed: bool) -> Strides {
        let (row, column) = if transposed { (1, rows) } else { (columns, 1) };
        Strides { offset: 3, batch: rows * columns, row, column }
    }

    fn on_threads(threads: usize, product: &Product, left: &[f32], right: &[f32]) -> Vec<f32> {
        let mut out = vec![f32::NAN; product.batch * product.rows * product.columns];
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        // SAFETY: the operands and the result have the product's sizes.
        pool.install(|| unsafe {
            multiply(product, left.as_ptr().cast(), right.as_ptr().cast(), out.as_mut_ptr().cast())
        });
        out
    }

    #[test]
    fn products_match_plain_sums_and_ignore_the_thread_count() {
        let shapes = [
            (1, 3, 4, 5),
            (900, 9, 11, 13),
            (1, 5, 7, 40_000),
            (1, 5000, 1, 300),
            (1, 1, 5000, 300),
            (1, 150, 170, 600),
            (3, 130, 70, 200),
        ];
        for (batch, rows, columns, depth) in shapes {
            for transposed in [false, true] {
                let (left, right) = (dense(rows, depth, transposed), dense(depth, columns, !transposed));
                let product =
                    Product { element: Scalar::F32, result: Scalar::F32, batch, rows, columns, depth, left, right };
                let values = |len: usize| (0..len + 3).map(|i| (i * 7919 % 1009) as f32 / 1009.0).collect::<Vec<_>>();
                let (a, b) = (values(batch * rows * depth), values(batch * depth * columns));
                let out = on_threads(1, &product, &a, &b);
                assert!(out == on_threads(3, &product, &a, &b), "{product:?}");
                for (position, &got) in out.iter().enumerate() {
                    let (item, i, j) = (position / (rows * columns), position / columns % rows, position % columns);
                    let at = |s: Strides, row, column| s.offset + item * s.batch + row * s.row + column * s.column;
                    let sum: f64 = (0..depth).map(|k| f64::from(a[at(left, i, k)] * b[at(right, k, j)])).sum();
                    assert!((f64::from(got) - sum).abs() <= 1e-5 * sum, "{product:?} at {position}");
                }
            }
        }
    }
}
