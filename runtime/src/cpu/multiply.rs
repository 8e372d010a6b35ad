//! Matrix products on the `gemm` crate.
//!
//! How a sum is cut depends on the sizes alone, so the result has the same bits with any number of threads.

use std::ops::{AddAssign, Range};

use gemm::Parallelism;

use super::team;
use crate::device::{Product, Strides};
use crate::scalar::{Constant, Scalar};

/// The multiplications that are worth handing to another thread, and the same if each waits for memory.
const TASK_WORK: usize = 1 << 18;
const VECTOR_TASK_WORK: usize = 1 << 15;
/// A result with no more elements than this cannot occupy several threads, so its sum is cut instead.
const SMALL_RESULT: usize = 64 * 64;
const MOST_PARTS: usize = 64;
/// `gemm` adds up this many terms in order whatever the size of the tile. It would cut a longer sum by that size.
const SLAB: usize = 512;
/// It sums a tile of up to 256 elements in another order, so a side is at least this, or the second if the result is thin.
const LEAST_SIDES: [usize; 2] = [32, 288];
const TILES_PER_THREAD: usize = 2;

/// Computes a stack of matrix products, on all cores if it is large.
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
        let tasks = work / if rows.min(columns) == 1 { VECTOR_TASK_WORK } else { TASK_WORK };
        let whole = |item| Piece { item, rows: 0..rows, columns: 0..columns, depth: 0..depth };
        // SAFETY: every piece lies within the result, and no two write one element.
        unsafe {
            if work.saturating_mul(batch) < 2 * VECTOR_TASK_WORK {
                (0..batch).for_each(|item| self.in_place(&whole(item)));
            } else if tasks >= 2 && rows * columns <= SMALL_RESULT && depth > rows.max(columns) && batch < MOST_PARTS {
                (0..batch).for_each(|item| self.in_parts(&whole(item), tasks.min(MOST_PARTS)));
            } else {
                let tiles = tiles(rows, columns, tasks.min((TILES_PER_THREAD * team::threads()).div_ceil(batch)));
                team::each(batch * tiles.len(), |number| {
                    let [rows, columns] = tiles[number % tiles.len()].clone();
                    self.in_place(&Piece { rows, columns, ..whole(number / tiles.len()) });
                });
            }
        }
    }

    /// Shares out the sum.
    unsafe fn in_parts(&self, whole: &Piece, parts: usize) {
        let (len, parts) = (whole.rows.len() * whole.columns.len(), cut(whole.depth.len(), parts, 256));
        let partials = team::map(parts.len(), |part| {
            let mut sums = vec![T::from(0.0); len];
            // SAFETY: the part lies within `whole`.
            unsafe { self.compute(&Piece { depth: parts[part].clone(), ..whole.clone() }, sums.as_mut_ptr()) };
            sums
        });
        // SAFETY: this is the item's own part of the result.
        let out = unsafe { std::slice::from_raw_parts_mut(self.out.add(whole.item * len), len) };
        out.copy_from_slice(&partials[0]);
        for sums in &partials[1..] {
            out.iter_mut().zip(sums).for_each(|(total, &sum)| *total += sum);
        }
    }

    unsafe fn in_place(&self, piece: &Piece) {
        let first = (piece.item * self.product.rows + piece.rows.start) * self.product.columns + piece.columns.start;
        // SAFETY: the piece lies within the result.
        unsafe { self.compute(piece, self.out.add(first)) }
    }

    /// Writes the piece at `out`, whose rows are as long as the result's.
    unsafe fn compute(&self, piece: &Piece, out: *mut T) {
        let Product { left, right, rows, columns, .. } = self.product;
        let matrix = |array: *const T, strides: &Strides| Matrix {
            start: array.wrapping_add(strides.offset + piece.item * strides.batch),
            row: strides.row as isize,
            column: strides.column as isize,
        };
        let left = matrix(self.left, left).from(piece.rows.start, piece.depth.start);
        let right = matrix(self.right, right).from(piece.depth.start, piece.columns.start);
        let slabs = if *rows.min(columns) == 1 { 1 } else { piece.depth.len().div_ceil(SLAB) };
        for slab in cut(piece.depth.len(), slabs, 1) {
            let (sizes, first) = ([piece.rows.len(), slab.len(), piece.columns.len()], slab.start);
            // SAFETY: the piece lies within the operands.
            unsafe { product(sizes, left.from(0, first), right.from(first, 0), out, *columns, first > 0) }
        }
    }
}

/// About `count` parts of a result, as near to square as they can be.
fn tiles(rows: usize, columns: usize, count: usize) -> Vec<[Range<usize>; 2]> {
    let (mut down, mut along, least) = (1, 1, LEAST_SIDES[usize::from(rows.min(columns) < LEAST_SIDES[0])]);
    while down * along < count {
        match (rows / down, columns / along) {
            (height, width) if height.max(width) < 2 * least => break,
            (height, width) if height >= width => down *= 2,
            _ => along *= 2,
        }
    }
    let columns = cut(columns, along, least);
    let strip = |rows: Range<usize>| columns.iter().map(move |columns| [rows.clone(), columns.clone()]);
    cut(rows, down, least).into_iter().flat_map(strip).collect()
}

/// Cuts `0..len` into at most `pieces` ranges. Each starts at a multiple of `unit`, and is that long unless it is all.
fn cut(len: usize, pieces: usize, unit: usize) -> Vec<Range<usize>> {
    let (units, pieces) = (len / unit, pieces.min(len / unit).max(1));
    let start = |piece: usize| if piece == pieces { len } else { piece * units / pieces * unit };
    (0..pieces).map(|piece| start(piece)..start(piece + 1)).collect()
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
#[rustfmt::skip]
pub unsafe fn product<T: From<f32> + 'static>(
    [rows, depth, columns]: [usize; 3], left: Matrix<T>, right: Matrix<T>, out: *mut T, pitch: usize, adds: bool,
) {
    // SAFETY: the caller's promise.
    unsafe {
        gemm::gemm(
            rows, columns, depth,
            out, 1, pitch as isize, adds,
            left.start, left.column, left.row,
            right.start, right.column, right.row,
            T::from(f32::from(u8::from(adds))), T::from(1.0),
            false, false, false, Parallelism::None,
        );
    }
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
            (1, 333, 65, 1500),
            (1, 700, 3, 1100),
            (1, 2, 2100, 700),
        ];
        for (batch, rows, columns, depth) in shapes {
            for transposed in [false, true] {
                let (left, right) = (dense(rows, depth, transposed), dense(depth, columns, !transposed));
                let product =
                    Product { element: Scalar::F32, result: Scalar::F32, batch, rows, columns, depth, left, right };
                let values = |len: usize| (0..len + 3).map(|i| (i * 7919 % 1009) as f32 / 1009.0).collect::<Vec<_>>();
                let (a, b) = (values(batch * rows * depth), values(batch * depth * columns));
                let out = on_threads(1, &product, &a, &b);
                assert!([3, 16].iter().all(|&threads| out == on_threads(threads, &product, &a, &b)), "{product:?}");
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
