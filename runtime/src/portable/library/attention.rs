//! Attention that stores no scores.

use super::{Draft, Portable, groups_for};
use crate::attention::{Arrays, Attention, Band, Extents};
use crate::cpu;
use crate::device::{Address, DeviceError, KernelSource};
use crate::scalar::Scalar;
use crate::wgsl::multiplies;

/// The queries, keys and columns of a tile.
const SIDE: usize = 64;
/// With fewer tiles than this the keys are split among groups too.
const ENOUGH_GROUPS: usize = 128;
/// The keys in one part.
const KEYS: std::ops::RangeInclusive<usize> = 512..=16_384;
/// The extents, and then the keys in a part and the number of parts.
const FIGURES: usize = Extents::<i64>::FIGURES + 2;

/// The kernel that takes tiles, and the one that merges parts.
pub fn kernels(attention: &Attention) -> Vec<KernelSource> {
    if !multiplies(attention.element) {
        return Vec::new();
    }
    let draft = |name| {
        let draft = Draft::new(name, FIGURES).constant("WIDTH", format!("{}u", attention.width));
        draft.line(include_str!("softmax.wgsl"))
    };
    let tiles = draft("attention")
        .constant("SIDE", format!("{SIDE}u"))
        .constant("DEPTH", format!("{}u", attention.depth))
        .constant("IS_SHIFTED", attention.is_shifted)
        .constant("HAS_BAND", attention.band.is_some())
        .constant("BAND_ENDS_SUM", attention.band == Some(Band::EndsSum))
        .constant("HAS_MASK", attention.hides_where.is_some())
        .constant("HIDING", format!("{}u", u8::from(attention.hides_where == Some(true))))
        .constant("HAS_BIAS", attention.bias.is_some())
        .constant("FILL", format!("{:#x}u", (attention.hidden.fill() as f32).to_bits()))
        .constant("KEEPS_PRODUCT", attention.hidden.keeps_product)
        .constant("KEEPS_BIAS", attention.hidden.keeps_bias)
        .input("query", attention.element)
        .input("key", attention.element)
        .input("value", attention.element)
        .input("scale", Scalar::F32)
        .input("mask", Scalar::Bool)
        .input("bias", attention.bias.unwrap_or(Scalar::F32))
        .output(attention.result, attention.rounding)
        .buffer("partial", "f32", true)
        .line(include_str!("tiles.wgsl"))
        .finish(include_str!("attention.wgsl"));
    let merge = draft("attention_merge").buffer("partial", "f32", false).output(attention.result, attention.rounding);
    vec![tiles, merge.finish(include_str!("merge.wgsl"))]
}

pub fn run(
    gpu: &mut Portable,
    attention: &Attention,
    extents: &Extents,
    arrays: Arrays<Address>,
) -> Result<(), DeviceError> {
    let Arrays { query, key, value, scale, mask, bias, out } = arrays;
    let blocks = [query, key, value, scale, mask, bias, out];
    let [tiles, merge] = &kernels(attention)[..] else {
        return gpu.on_host(blocks, |_, copies| {
            // SAFETY: these are whole copies of the blocks that the plan gives the step.
            unsafe { cpu::attend(attention, extents, copies.each_ref().map(|copy| copy.address()).into()) }
        });
    };
    let (items, queries, keys) = (extents.items() as usize, extents.queries as usize, extents.keys as usize);
    let groups = items * queries.div_ceil(SIDE) * attention.width.div_ceil(SIDE);
    let wanted = ENOUGH_GROUPS.div_ceil(groups.max(1));
    let share = keys.div_ceil(wanted).next_multiple_of(SIDE).max(*KEYS.start());
    // Where the queries fill the GPU, partial results would take more memory than they are worth.
    let share = if wanted > 1 { share.min(*KEYS.end()) } else { share };
    let parts = keys.div_ceil(share).max(1);
    let figures: Vec<usize> =
        extents.figures().into_iter().map(|figure| figure as usize).chain([share, parts]).collect();
    let partial_bytes = if parts > 1 { 4 * parts * items * queries * (attention.width + 2) } else { 0 };
    gpu.with_block(partial_bytes, |gpu, partial| {
        gpu.run_own(tiles, groups * parts, &[&blocks[..], &[partial]].concat(), &figures)?;
        if parts > 1 {
            gpu.run_own(merge, groups_for(items * queries * attention.width), &[partial, out], &figures)?;
        }
        Ok(())
    })
}
