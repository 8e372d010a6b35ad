//! From Fortran's order of elements to row-major order.

use rayon::prelude::*;

use crate::bytes::{Bytes, OutOfMemory};

/// Items of the first axis that move together, so that each cache line of the source is used whole.
const TILE: usize = 16;

/// `shape` has at least two axes, and none is empty. `size` is the bytes of one element.
pub(super) fn to_row_major(source: &[u8], shape: &[usize], size: usize) -> Result<Bytes, OutOfMemory> {
    let mut target = Bytes::zeroed(source.len())?;
    let tile_bytes = TILE.min(shape[0]) * (source.len() / shape[0]);
    // A constant size turns each copy into one move.
    target.par_chunks_mut(tile_bytes).enumerate().for_each(|(k, tile)| match size {
        4 => fill_tile(source, shape, 4, k * TILE, tile),
        8 => fill_tile(source, shape, 8, k * TILE, tile),
        _ => fill_tile(source, shape, size, k * TILE, tile),
    });
    Ok(target)
}

#[inline(always)]
fn fill_tile(source: &[u8], shape: &[usize], size: usize, first_row: usize, tile: &mut [u8]) {
    let (rows, middle, last) = (shape[0], &shape[1..shape.len() - 1], shape[shape.len() - 1]);
    let planes: usize = middle.iter().product();
    let row_len = planes * last;
    let tile_rows = tile.len() / (row_len * size);
    for plane in 0..planes {
        // The same position among the middle axes, counted with the first of them fastest.
        let (_, mirrored) = middle.iter().rev().fold((plane, 0), |(rest, at), &n| (rest / n, at * n + rest % n));
        for column in 0..last {
            let from = first_row + rows * (mirrored + planes * column);
            for row in 0..tile_rows {
                let to = row * row_len + plane * last + column;
                tile[to * size..][..size].copy_from_slice(&source[(from + row) * size..][..size]);
            }
        }
    }
}
