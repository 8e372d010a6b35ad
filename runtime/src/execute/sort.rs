//! Sorts rows of keys, and gives either their positions or the keys themselves.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::texts::Texts;
use crate::bytes::OutOfMemory;
use crate::scalar::{Constant, Scalar};

/// Fewer keys than this are sorted on the calling thread.
const PARALLEL_KEYS: usize = 1 << 15;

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
    let (sign, word) = (sign_bit(ty), |bits: u64| Word::try_from(bits).unwrap_or_default());
    let (all, ranking) = (sign | (sign - 1), ranking(ty));
    let rank_of = |key: Word| ranking(key.into());
    out.iter_mut().zip(keys).for_each(|(rank, &key)| *rank = word(rank_of(key)));
    sort_rows(out, row);
    if !ty.is_float() {
        // The ranking of integers undoes itself.
        return out.iter_mut().for_each(|rank| *rank = word(rank_of(*rank)));
    }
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

fn sign_bit(ty: Scalar) -> u64 {
    1 << (8 * ty.bytes() - 1)
}

/// From the bits of a key to an unsigned number as wide, which is ordered as the keys are.
fn ranking(ty: Scalar) -> impl Fn(u64) -> u64 {
    let (sign, infinity) = (sign_bit(ty), ty.is_float().then(|| Constant::from_float(ty, f64::INFINITY).bits));
    let flip = if ty.is_signed() { sign } else { 0 };
    move |key| match (infinity, key & (sign - 1)) {
        (None, _) => key ^ flip,
        (Some(infinity), size) if size > infinity => sign | (sign - 1),
        (_, size) if key & sign == 0 => sign + size,
        (_, size) => sign - size,
    }
}

fn ranks<Word: bytemuck::Pod + Into<u64>>(keys: &[u8], ty: Scalar) -> impl Iterator<Item = u64> {
    bytemuck::cast_slice::<u8, Word>(keys).iter().map(|&key| key.into()).map(ranking(ty))
}

fn text_ranks(codes: &[u32], texts: &Texts) -> FxHashMap<u32, u64> {
    let mut ranks: FxHashMap<u32, u64> = codes.iter().map(|&code| (code, 0)).collect();
    let mut distinct: Vec<u32> = ranks.keys().copied().collect();
    // UTF-8 orders bytes as Unicode orders code points.
    distinct.sort_unstable_by_key(|&code| texts.get(code));
    ranks.extend(distinct.into_iter().zip(0..));
    ranks
}
