//! Attention on the `gemm` crate, a tile of queries against a tile of keys at a time.
//!
//! How the work is cut depends on its sizes alone, so the result has the same bits with any number of threads.

#[cfg(test)]
pub mod cases;
mod softmax;

use std::ops::Range;

use half::{bf16, f16};

use self::softmax::{Float, Row};
use super::multiply::{Matrix, product};
use super::{InstructionSet, team};
use crate::attention::{Arrays, Attention, BATCH_AXES, Band, Extents, Rows};
use crate::scalar::Scalar;

/// The scores of one tile stay in the second cache.
const QUERIES: usize = 96;
const KEYS: usize = 512;
/// With fewer tiles of queries than this, the keys are shared out too, in parts of at least `PART_KEYS`.
const ENOUGH_TASKS: usize = 64;
const PART_KEYS: usize = 4 * KEYS;

/// Runs on all cores.
///
/// # Safety
/// Each array is aligned and has every element that `extents` names, and `out` overlaps none of the others. The batch
/// and the queries are not empty, and the band is [tightened](Extents::tightened).
pub unsafe fn attend(attention: &Attention, extents: &Extents, arrays: Arrays<*mut u8>) {
    let job = Job { attention, extents, arrays, instructions: InstructionSet::widest() };
    if attention.real() == Scalar::F64 { job.run::<f64>() } else { job.run::<f32>() }
}

/// Its methods rely on the promise made to [`attend`].
struct Job<'a> {
    attention: &'a Attention,
    extents: &'a Extents,
    arrays: Arrays<*mut u8>,
    instructions: InstructionSet,
}

// SAFETY: the operands are only read, and tasks write disjoint rows of the result.
unsafe impl Sync for Job<'_> {}

type Item = [i64; BATCH_AXES];

/// What some keys have added up to, for a tile of queries.
struct Sums<T> {
    item: Item,
    queries: Range<usize>,
    rows: Vec<Row<T>>,
    totals: Vec<T>,
}

impl Job<'_> {
    fn run<T: Float>(&self) {
        let (items, queries, keys) = (self.extents.items(), self.extents.queries as usize, self.extents.keys as usize);
        let tiles = queries.div_ceil(QUERIES);
        let parts = (ENOUGH_TASKS / (items as usize * tiles)).min(keys / PART_KEYS).max(1);
        let share = keys.div_ceil(parts);
        let item = |number: usize| self.extents.item(number as _);
        let is_finite = match self.attention.band {
            Some(_) => team::map(items as usize, |number| self.is_finite::<T>(item(number))),
            None => vec![false; items as usize],
        };
        let sum = |task: usize| {
            let (number, tile, k) = (task / (tiles * parts), task / parts % tiles, task % parts);
            let queries = tile * QUERIES..queries.min((tile + 1) * QUERIES);
            self.sum::<T>(item(number), queries, k * share..keys.min((k + 1) * share), is_finite[number])
        };
        if parts == 1 {
            return team::each(items as usize * tiles, |task| self.store(&sum(task)));
        }
        let mut sums = team::map(items as usize * tiles * parts, sum).into_iter();
        while let Some(joined) = sums.by_ref().take(parts).reduce(Sums::join) {
            self.store(&joined);
        }
    }

    /// Whether all is finite that would count in spite of a weight of 0.
    fn is_finite<T: Float>(&self, item: Item) -> bool {
        let (Job { attention, extents, arrays, .. }, mut spare) = (self, Vec::<T>::new());
        let mut is_finite = |array, rows: &Rows, count: i64, columns| {
            (0..count as usize).all(|row| {
                let row = self.read(array, attention.element, rows.start(item, row), columns, &mut spare);
                row.iter().fold(true, |so_far, x| so_far & x.wide().is_finite())
            })
        };
        is_finite(arrays.value, &extents.value, extents.keys, attention.width)
            && (!attention.hidden.keeps_product || is_finite(arrays.key, &extents.key, extents.keys, attention.depth))
    }

    fn sum<T: Float>(&self, item: Item, queries: Range<usize>, keys: Range<usize>, is_finite: bool) -> Sums<T> {
        let attention = self.attention;
        let rows = vec![Row::new(attention.is_shifted); queries.len()];
        let totals = vec![T::of(0.0); queries.len() * attention.width];
        let mut sums = Sums { item, queries: queries.clone(), rows, totals };
        let ends_sum = attention.band == Some(Band::EndsSum);
        if !(ends_sum || (attention.can_skip() && is_finite)) {
            self.add(&mut sums, keys, false);
            return sums;
        }
        let seen = self.band(queries.start, &keys).start..self.band(queries.end - 1, &keys).end;
        self.add(&mut sums, seen.clone(), ends_sum && !is_finite);
        if !ends_sum && sums.rows.iter().any(|row| row.would_weigh(attention.hidden.fill())) {
            self.add(&mut sums, keys.start..seen.start, false);
            self.add(&mut sums, seen.end..keys.end, false);
        }
        sums
    }

    /// Those of the keys that are in a query's band.
    fn band(&self, query: usize, keys: &Range<usize>) -> Range<usize> {
        let within = |diagonal: i64| (query as i64 + diagonal).clamp(keys.start as i64, keys.end as i64) as usize;
        within(self.extents.low)..within(self.extents.high + 1)
    }

    /// `row_by_row` leaves the values outside each query's band unread.
    fn add<T: Float>(&self, sums: &mut Sums<T>, keys: Range<usize>, row_by_row: bool) {
        let (&Attention { depth, width, .. }, Job { extents, arrays, .. }) = (self.attention, self);
        let (item, count) = (sums.item, sums.queries.len());
        let [mut query_copy, mut copy] = [Vec::new(), Vec::new()];
        let query = self.matrix(arrays.query, &extents.query, item, &sums.queries, depth, &mut query_copy);
        let scale = self.read::<T>(arrays.scale, T::TYPE, 0, 1, &mut copy)[0];
        let mut scores = vec![T::of(0.0); count * KEYS.min(keys.len())];
        for first in keys.clone().step_by(KEYS) {
            let tile = first..keys.end.min(first + KEYS);
            let length = tile.len();
            let key = self.matrix(arrays.key, &extents.key, item, &tile, depth, &mut copy).transposed();
            // SAFETY: the matrices have these sizes.
            unsafe { product([count, depth, length], query, key, scores.as_mut_ptr(), length, false) };
            let rows = scores.chunks_exact_mut(length).zip(&mut sums.rows).zip(sums.totals.chunks_exact_mut(width));
            for (query, ((scores, row), totals)) in sums.queries.clone().zip(rows) {
                self.hide(scores, scale, (item, query), &tile, &mut copy);
                row.weigh(scores, totals, self.attention.is_shifted, self.instructions);
            }
            let value = self.matrix(arrays.value, &extents.value, item, &tile, width, &mut copy);
            let (weights, totals) = (Matrix::by_rows(scores.as_ptr(), length as isize), sums.totals.as_mut_ptr());
            if !row_by_row {
                // SAFETY: as above.
                unsafe { product([count, length, width], weights, value, totals, width, true) };
                continue;
            }
            for (row, query) in sums.queries.clone().enumerate() {
                let band = self.band(query, &tile);
                let (weights, value) = (weights.from(row, band.start - first), value.from(band.start - first, 0));
                // SAFETY: the band lies within the tile.
                unsafe { product([1, band.len(), width], weights, value, totals.add(row * width), width, true) };
            }
        }
    }

    /// Turns one query's products into scores.
    fn hide<T: Float>(&self, scores: &mut [T], scale: T, at: (Item, usize), keys: &Range<usize>, spare: &mut Vec<T>) {
        let Job { attention, extents, arrays, .. } = self;
        let start = |rows: &Rows| rows.start(at.0, at.1) + keys.start as isize;
        let band = if attention.band.is_some() { self.band(at.1, keys) } else { keys.clone() };
        let band = band.start - keys.start..band.end - keys.start;
        let bias = attention.bias.map(|ty| self.read(arrays.bias, ty, start(&extents.bias), keys.len(), spare));
        let mask = attention.hides_where.map(|hides| {
            // SAFETY: the keys lie within the mask's row.
            (unsafe { row_at::<u8>(arrays.mask, start(&extents.mask), keys.len()) }, u8::from(hides))
        });
        if bias.is_none() && mask.is_none() && band.len() == keys.len() {
            return scores.iter_mut().for_each(|score| *score = *score * scale);
        }
        let (zero, hidden) = (T::of(0.0), attention.hidden);
        let kept = |is_kept: bool, part: T| if is_kept { part } else { zero };
        for (k, score) in scores.iter_mut().enumerate() {
            let (product, added) = (*score * scale, bias.map_or(zero, |bias| bias[k]));
            let is_seen = band.contains(&k) & mask.is_none_or(|(mask, hides)| mask[k] != hides);
            let otherwise = T::of(hidden.fill()) + kept(hidden.keeps_product, product) + kept(hidden.keeps_bias, added);
            *score = if is_seen { product + added } else { otherwise };
        }
        if attention.band == Some(Band::EndsSum) {
            scores[..band.start].fill(T::of(f64::NEG_INFINITY));
            scores[band.end..].fill(T::of(f64::NEG_INFINITY));
        }
    }

    /// Some rows of an operand. If they are of a narrow type, they are widened into `copy`.
    fn matrix<T: Float>(
        &self,
        array: *mut u8,
        layout: &Rows,
        item: Item,
        rows: &Range<usize>,
        columns: usize,
        copy: &mut Vec<T>,
    ) -> Matrix<T> {
        if self.attention.element == T::TYPE {
            return Matrix::by_rows(
                array.cast::<T>().wrapping_offset(layout.start(item, rows.start)),
                layout.step as _,
            );
        }
        let mut spare = Vec::new();
        copy.clear();
        for row in rows.clone() {
            copy.extend(self.read::<T>(array, self.attention.element, layout.start(item, row), columns, &mut spare));
        }
        Matrix::by_rows(copy.as_ptr(), columns as isize)
    }

    /// Part of a row of an operand. If it is of a narrow type, it is widened into `spare`.
    fn read<'a, T: Float>(&self, array: *mut u8, ty: Scalar, at: isize, len: usize, spare: &'a mut Vec<T>) -> &'a [T] {
        spare.clear();
        // SAFETY: the elements lie within the operand, which has this type.
        unsafe {
            match ty {
                Scalar::F16 => spare.extend(row_at::<f16>(array, at, len).iter().map(|x| T::from(x.to_f32()))),
                Scalar::Bf16 => spare.extend(row_at::<bf16>(array, at, len).iter().map(|x| T::from(x.to_f32()))),
                _ => return row_at(array, at, len),
            }
        }
        spare
    }

    fn store<T: Float>(&self, sums: &Sums<T>) {
        let (&Attention { width, rounding, result, .. }, out) = (self.attention, self.arrays.out);
        for ((query, row), totals) in sums.queries.clone().zip(&sums.rows).zip(sums.totals.chunks_exact(width)) {
            for (at, &total) in (self.extents.out.start(sums.item, query)..).zip(totals) {
                let exact = (total / row.sum).wide();
                let rounded = match rounding {
                    Scalar::F16 => f16::from_f32(exact as f32).to_f64(),
                    Scalar::Bf16 => bf16::from_f32(exact as f32).to_f64(),
                    _ => exact,
                };
                // SAFETY: the element lies within the result, and no other task writes it.
                unsafe {
                    match result {
                        Scalar::F16 => *out.cast::<f16>().offset(at) = f16::from_f32(rounded as f32),
                        Scalar::Bf16 => *out.cast::<bf16>().offset(at) = bf16::from_f32(rounded as f32),
                        _ => *out.cast::<T>().offset(at) = T::of(rounded),
                    }
                }
            }
        }
    }
}

/// # Safety
/// The elements must exist, and not change while they are in use.
unsafe fn row_at<'a, T>(array: *mut u8, at: isize, len: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(array.cast::<T>().offset(at), len) }
}

impl<T: Float> Sums<T> {
    fn join(mut self, other: Self) -> Self {
        let width = self.totals.len() / self.rows.len();
        let totals = self.totals.chunks_exact_mut(width).zip(other.totals.chunks_exact(width));
        for ((row, other), (totals, others)) in self.rows.iter_mut().zip(&other.rows).zip(totals) {
            let [own, theirs] = row.join(other);
            totals.iter_mut().zip(others).for_each(|(total, &other)| *total = *total * own + other * theirs);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attention_matches_its_formula_and_ignores_the_thread_count() {
        let mut faults = Vec::new();
        for mut case in cases::all() {
            let outputs = [1, 3].map(|threads| {
                let arrays = Arrays::from(case.arrays.each_mut().map(|array| array.as_mut_ptr().cast::<u8>()));
                let (attention, extents) = (&case.attention, &case.extents);
                let job = Job { attention, extents, arrays, instructions: InstructionSet::widest() };
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
                pool.install(|| if attention.real() == Scalar::F64 { job.run::<f64>() } else { job.run::<f32>() });
                case.arrays[6].clone()
            });
            assert!(outputs[0] == outputs[1], "{:?}", case.attention);
            faults.extend(case.fault(&outputs[0]));
        }
        assert!(faults.is_empty(), "{faults:#?}");
    }
}
