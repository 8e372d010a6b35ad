//! Matrix products.

use super::{Draft, Portable, groups_for};
use crate::cpu;
use crate::device::{Address, DeviceError, KernelSource, Product};
use crate::scalar::Scalar;
use crate::wgsl::multiplies;

/// With fewer tiles than this, they are the small ones, and the sums are split among groups.
const ENOUGH_GROUPS: usize = 256;
/// The terms in one part of a sum.
const TERMS: std::ops::RangeInclusive<usize> = 256..=32_768;

struct Tiling {
    side: usize,
    tiles: usize,
    terms: usize,
    parts: usize,
}

impl Tiling {
    fn of(product: &Product) -> Self {
        let count = |side| product.batch * product.rows.div_ceil(side) * product.columns.div_ceil(side);
        let is_large = count(128) * product.depth.div_ceil(2 * TERMS.start()) >= ENOUGH_GROUPS / 2;
        let side = if product.rows.min(product.columns) > 64 && is_large { 128 } else { 64 };
        let (tiles, wanted) = (count(side), (ENOUGH_GROUPS / count(side).max(1)).max(1));
        let terms = product.depth.div_ceil(wanted).next_multiple_of(16).clamp(*TERMS.start(), *TERMS.end());
        Tiling { side, tiles, terms, parts: product.depth.div_ceil(terms) }
    }
}

/// The product and, if it is split, the sum of its parts.
pub fn kernels(product: &Product) -> Vec<KernelSource> {
    if !multiplies(product.element) {
        return Vec::new();
    }
    let Tiling { side, parts, .. } = Tiling::of(product);
    let result = if parts > 1 { Scalar::F32 } else { product.result };
    let tiles = Draft::new("product", Product::<usize>::FIGURES + 1)
        .constant("SIDE", format!("{side}u"))
        .input("left", product.element)
        .input("right", product.element)
        .output(result, Scalar::F32)
        .line(include_str!("tiles.wgsl"))
        .finish(include_str!("product.wgsl"));
    let total = (parts > 1).then(|| {
        let draft = Draft::new("product_total", 2).input("partial", Scalar::F32).output(product.result, Scalar::F32);
        draft.finish(include_str!("total.wgsl"))
    });
    [tiles].into_iter().chain(total).collect()
}

pub fn run(gpu: &mut Portable, product: &Product, [left, right, out]: [Address; 3]) -> Result<(), DeviceError> {
    let Tiling { tiles, terms, parts, .. } = Tiling::of(product);
    let (figures, count) = ([product.figures(), vec![terms]].concat(), product.batch * product.rows * product.columns);
    match &kernels(product)[..] {
        [whole] => gpu.run_own(whole, tiles, &[left, right, out], &figures),
        [split, total] => gpu.with_block(4 * parts * count, |gpu, partial| {
            gpu.run_own(split, tiles * parts, &[left, right, partial], &figures)?;
            gpu.run_own(total, groups_for(count), &[partial, out], &[count, parts])
        }),
        _ => gpu.on_host([left, right, out], |_, [left, right, out]| {
            // SAFETY: these are whole copies of the blocks that the plan gives the product.
            unsafe { cpu::multiply(product, left.address(), right.address(), out.address()) }
        }),
    }
}
