//! The positions that sort rows of keys.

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
    if pairs.len() < PARALLEL_KEYS {
        pairs.chunks_mut(row).for_each(<[_]>::sort_unstable);
    } else if row < PARALLEL_KEYS {
        pairs.par_chunks_mut(row).for_each(<[_]>::sort_unstable);
    } else {
        pairs.par_chunks_mut(row).for_each(|row| row.par_sort_unstable());
    }
    out.iter_mut().zip(pairs).for_each(|(slot, (_, position))| *slot = position);
    Ok(())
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
