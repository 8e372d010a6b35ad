//! Attention in kernels of our own. `attend.cuh` is the place to start reading them.

#[cfg(test)]
mod tests;
mod tiling;

use rustc_hash::FxHashMap;

use self::tiling::Tiling;
use super::algebra::with_block;
use crate::attention::{Arrays, Attention, Extents};
use crate::device::{Accelerator, Address, DeviceError, KernelHandle, KernelSource};

/// Keys are shared out among blocks only in parts of at least this many.
const PART_KEYS: u64 = 256;
const MAX_PARTS: u64 = 128;

#[derive(Default)]
pub struct Attentions {
    architecture: u32,
    /// In the order of [`Attentions::sources`].
    loaded: FxHashMap<Attention, Vec<KernelHandle>>,
}

impl Attentions {
    pub fn new(architecture: u32) -> Self {
        Attentions { architecture, loaded: FxHashMap::default() }
    }

    /// The fast kernel, the one that merges parts, and the exact one if it is needed.
    pub fn sources(&self, attention: &Attention) -> Vec<KernelSource> {
        let fast = Tiling::fastest(attention, self.architecture);
        [fast.source(), fast.merge_source()].into_iter().chain(fast.exact().map(|exact| exact.source())).collect()
    }

    pub fn run(
        &mut self,
        gpu: &mut dyn Accelerator,
        attention: &Attention,
        extents: &Extents,
        arrays: Arrays<Address>,
    ) -> Result<(), DeviceError> {
        if !self.loaded.contains_key(attention) {
            self.loaded.insert(*attention, gpu.load(&self.sources(attention).iter().collect::<Vec<_>>())?);
        }
        let (kernels, fast) = (&self.loaded[attention], Tiling::fastest(attention, self.architecture));
        let [items, queries, keys] = [extents.items(), extents.queries, extents.keys].map(|count| count as u64);
        let parts = (fast.blocks_to_fill() / (items * fast.blocks(queries))).min(keys / PART_KEYS).clamp(1, MAX_PARTS);
        let (blocks, width) = (fast.blocks(queries) * parts, attention.width as u64);
        let partial_bytes = match parts {
            1 => 0,
            _ => (items * queries * parts * (width + 2)) as usize * attention.real().bytes(),
        };

        let [_, middle, inner] = extents.batch.map(|count| count as u64);
        let scalars = |parts: u64, doubts: u64| -> Vec<u64> {
            let rows = extents.rows().into_iter().flat_map(|rows| rows.figures()).map(|figure| figure as u64);
            rows.chain([middle, inner, queries, keys, extents.low as u64, extents.high as u64, parts, doubts]).collect()
        };
        with_block(gpu, partial_bytes + (items * blocks) as usize, |gpu, scratch| {
            let Arrays { query, key, value, scale, mask, bias, out } = arrays;
            let buffers =
                [query, key, value, scale, mask, bias, out, scratch, Address(scratch.0 + partial_bytes as u64)];
            gpu.launch(kernels[0], items * blocks, &buffers, &scalars(parts, 0))?;
            if parts > 1 {
                let rows = extents.out.figures().map(|figure| figure as u64);
                let scalars: Vec<u64> = rows.chain([middle, inner, queries, parts]).collect();
                gpu.launch(kernels[1], items * queries * width, &[scratch, out], &scalars)?;
            }
            let Some(exact) = fast.exact() else { return Ok(()) };
            gpu.launch(kernels[2], items * exact.blocks(queries), &buffers, &scalars(1, blocks))
        })
    }
}
