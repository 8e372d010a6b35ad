//! Sorts rows of keys, and gives either their positions or the keys themselves.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::texts::Texts;
use crate::bytes::OutOfMemory;
use crate::scalar::{Constant, Scalar};

/// Fewer keys than this are sorted on the calling thread.
const PARALLEL_KEYS: usize = 1 << 15;
const SIGN: u64 = 1 << 63;

/// Sorts each `row` keys stably, with NaN last and -0 as 0. `out` has one position for each key, and is not empty.
pub fn positions(keys: &[u8], ty: Scalar, row: usize, texts: &Texts, out: &mut [i64]) -> Result<(), OutOfMemory> {
    let mut pairs: Vec<(u64, i64)> = Vec::new();
    let bytes = out.len().saturating_mul(size_of::<(u64, i64)>());
    pairs.try_reserve_exact(out.len()).map_err(|_| OutOfMemory { bytes })?;

    let places = (0..row as i64).cycle();
    match ty.bytes() {
        _ if ty == Scalar::Text => {
            let codes: &[u32] = bytemuck::cast_slice(keys);
            let ranks = text_ranks(codes, texts);
            pairs.extend(codes.iter().map(|code| ranks[code]).zip(places));
        }
        1 => pairs.extend(ranks::<u8>(keys, ty).zip(places)),
        2 => pairs.extend(ranks::<u16>(keys, ty).zip(places)),
        4 => pairs.extend(ranks::<u32>(keys, ty).zip(places)),
        _ => pairs.extend(ranks::<u64>(keys, ty).zip(places)),
    }

    // The position breaks ties, which makes the sort stable.
    sort_rows(&mut pairs, row);
    out.iter_mut().zip(pairs).for_each(|(slot, (_, position))| *slot = position);
    Ok(())
}

fn sort_rows<T: Ord + Send>(items: &mut [T], row: usize) {
    if items.len() < PARALLEL_KEYS {
        items.chunks_mut(row).for_each(<[_]>::sort_unstable);
    } else if row < PARALLEL_KEYS {
        items.par_chunks_mut(row).for_each(<[_]>::sort_unstable);
    } else {
        items.par_chunks_mut(row).for_each(|row| row.par_sort_unstable());
    }
}

/// Writes the keys in the order that [`positions`] gives. They are not text.
pub fn in_order(keys: &[u8], ty: Scalar, row: usize, out: &mut [u8]) {
    use bytemuck::{cast_slice, cast_slice_mut};
    match ty.bytes() {
        1 => words_in_order::<u8>(keys, ty, row, out),
        2 => words_in_order::<u16>(cast_slice(keys), ty, row, cast_slice_mut(out)),
        4 => words_in_order::<u32>(cast_slice(keys), ty, row, cast_slice_mut(out)),
        _ => words_in_order::<u64>(cast_slice(keys), ty, row, cast_slice_mut(out)),
    }
}

fn words_in_order<Word>(keys: &[Word], ty: Scalar, row: usize, out: &mut [Word])
where
    Word: Copy + Default + Ord + Send + Into<u64> + TryFrom<u64>,
{
    let sign = 1u64 << (8 * size_of::<Word>() - 1);
    let (all, word) = (sign | (sign - 1), |bits: u64| Word::try_from(bits).unwrap_or_default());
    if !ty.is_float() {
        let flip = if ty.is_signed() { sign } else { 0 };
        out.iter_mut().zip(keys).for_each(|(rank, &key)| *rank = word(key.into() ^ flip));
        sort_rows(out, row);
        return out.iter_mut().for_each(|rank| *rank = word((*rank).into() ^ flip));
    }
    let infinity = Constant::from_float(ty, f64::INFINITY).bits;
    let rank_of = |key: Word| match key.into() & (sign - 1) {
        size if size > infinity => all,
        size if key.into() & sign == 0 => sign + size,
        size => sign - size,
    };
    out.iter_mut().zip(keys).for_each(|(rank, &key)| *rank = word(rank_of(key)));
    sort_rows(out, row);
    for (keys, out) in keys.chunks(row).zip(out.chunks_mut(row)) {
        // Zeros share a rank, and so do NaNs. They are taken as they came.
        let [mut zeros, mut nans] =
            [sign, all].map(|rank| keys.iter().copied().filter(move |&key| rank_of(key) == rank));
        for slot in out {
            *slot = match (*slot).into() {
                rank if rank == sign => zeros.next().unwrap_or_default(),
                rank if rank == all => nans.next().unwrap_or_default(),
                rank => word(if rank > sign { rank - sign } else { sign + (sign - rank) }),
            };
        }
    }
}

/// Unsigned numbers that are ordered as the keys are.
fn ranks<Bits: bytemuck::Pod + Into<u64>>(keys: &[u8], ty: Scalar) -> impl Iterator<Item = u64> {
    bytemuck::cast_slice::<u8, Bits>(keys).iter().map(move |&bits| {
        let key = Constant { ty, bits: bits.into() };
        if ty.is_float() {
            // Adding 0 turns -0 into 0.
            let number = key.to_float() + 0.0;
            match number.to_bits() {
                _ if number.is_nan() => u64::MAX,
                bits if bits & SIGN == 0 => bits | SIGN,
                bits => !bits,
            }
        } else if ty.is_signed() {
            key.to_int() as u64 ^ SIGN
        } else {
            key.bits
        }
    })
}

fn text_ranks(codes: &[u32], texts: &Texts) -> FxHashMap<u32, u64> {
    let mut ranks: FxHashMap<u32, u64> = codes.iter().map(|&code| (code, 0)).collect();
    let mut distinct: Vec<u32> = ranks.keys().copied().collect();
    // UTF-8 orders bytes as Unicode orders code points.
    distinct.sort_unstable_by_key(|&code| texts.get(code));
    ranks.extend(distinct.into_iter().zip(0..));
    ranks
}
