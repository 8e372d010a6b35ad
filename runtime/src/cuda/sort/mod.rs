//! Sorts rows on the GPU: short ones by a network in shared memory, and long ones by radix.

use crate::device::{Accelerator, Address, DeviceError, KernelSource, Sort};
use crate::scalar::{Constant, Scalar};

/// The longest row that one block sorts whole.
const SHORT_ROW: u64 = 4096;
/// As in `kernels.cu`.
const HELD: u32 = 8;
const DIGITS: u64 = 256;
const TILE: u64 = 16 * DIGITS;
/// Up to this many tiles, one thread adds up a digit's counts.
const FEW_TILES: u64 = 32;
const RADIX_KERNELS: [&str; 3] = ["count_digits", "sum_counts", "move_keys"];

pub fn run(gpu: &mut dyn Accelerator, sort: &Sort, keys: Address, out: Address) -> Result<(), DeviceError> {
    let (rows, length) = (sort.rows as u64, u64::from(sort.length));
    if length <= SHORT_ROW {
        let width = length.next_power_of_two();
        let slots = short_slots(length);
        let kernel = gpu.load(&[&source(sort.element, sort.gives_keys, "sort_short", slots as u32 / HELD)])?[0];
        return gpu.launch(kernel, rows.div_ceil(slots / width), &[keys, out], &[rows, length, width]);
    }
    let (count, runs) = (sort.rows * sort.length as usize, sort.rows * DIGITS as usize);
    let (key_bytes, position_bytes) = (count * sort.element.bytes(), if sort.gives_keys { 0 } else { count * 4 });
    let tiles = length.div_ceil(TILE) as usize;
    let sizes = [key_bytes, key_bytes, position_bytes, position_bytes, runs * tiles * 4, runs * 4];
    let mut blocks = Vec::new();
    let allocated = sizes.into_iter().try_for_each(|bytes| gpu.allocate(bytes).map(|block| blocks.push(block)));
    let result = allocated.and_then(|()| by_radix(gpu, sort, keys, out, &blocks));
    blocks.into_iter().for_each(|block| gpu.release(block));
    result
}

/// Every kernel that sorts rows of this length, or of any if it is not known.
pub fn kernels(element: Scalar, gives_keys: bool, length: Option<u64>) -> Vec<KernelSource> {
    let short = |length: u64| source(element, gives_keys, "sort_short", short_slots(length) as u32 / HELD);
    let radix = || RADIX_KERNELS.map(|name| source(element, gives_keys, name, DIGITS as u32));
    match length {
        Some(length @ ..=SHORT_ROW) => vec![short(length)],
        Some(_) => radix().into(),
        None => [SHORT_ROW / 4, SHORT_ROW / 2, SHORT_ROW].map(short).into_iter().chain(radix()).collect(),
    }
}

fn short_slots(length: u64) -> u64 {
    length.next_power_of_two().max(SHORT_ROW / 4)
}

/// `spare` has two blocks for keys, two for positions, and one each for the counts and their totals.
fn by_radix(
    gpu: &mut dyn Accelerator,
    sort: &Sort,
    keys: Address,
    out: Address,
    spare: &[Address],
) -> Result<(), DeviceError> {
    let (rows, length, passes) = (sort.rows as u64, u64::from(sort.length), sort.element.bytes());
    let sources = RADIX_KERNELS.map(|name| source(sort.element, sort.gives_keys, name, DIGITS as u32));
    let (kernels, tiles, counts, totals) = (gpu.load(&sources.each_ref())?, length.div_ceil(TILE), spare[4], spare[5]);
    let (mut keys, mut positions) = (keys, out);
    for pass in 0..passes {
        let [mut keys_out, mut positions_out] = [spare[pass % 2], spare[2 + pass % 2]];
        if pass + 1 == passes {
            *(if sort.gives_keys { &mut keys_out } else { &mut positions_out }) = out;
        }
        let (scalars, are_few) = ([length, tiles, pass as u64], tiles <= FEW_TILES);
        gpu.launch(kernels[0], rows * tiles, &[keys, counts], &scalars)?;
        gpu.launch(
            kernels[1],
            if are_few { rows } else { rows * DIGITS },
            &[counts, totals],
            &[tiles, are_few.into()],
        )?;
        gpu.launch(kernels[2], rows * tiles, &[keys, positions, counts, totals, keys_out, positions_out], &scalars)?;
        (keys, positions) = (keys_out, positions_out);
    }
    Ok(())
}

fn source(element: Scalar, gives_keys: bool, name: &str, threads_per_block: u32) -> KernelSource {
    let infinite = if element.is_float() { Constant::from_float(element, f64::INFINITY).bits } else { 0 };
    let text = format!(
        "#define {}\n#define GIVES_KEYS {gives_keys}\n#define THREADS {threads_per_block}\n#define BYTES {}\n#define IS_SIGNED {}\n#define INFINITE {infinite:#x}ull\n{}",
        name.to_uppercase(),
        element.bytes(),
        element.is_signed(),
        include_str!("kernels.cu"),
    );
    KernelSource { name: name.to_owned(), text, threads_per_block, groups_per_block: 1, ..KernelSource::default() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cuda::Nvrtc;

    #[test]
    fn the_kernels_compile() {
        let Ok(nvrtc) = Nvrtc::load() else { return eprintln!("skipped: NVRTC is not installed") };
        for (element, gives_keys) in
            [(Scalar::Bool, false), (Scalar::Bf16, true), (Scalar::I32, true), (Scalar::F64, false)]
        {
            for name in RADIX_KERNELS.into_iter().chain(["sort_short"]) {
                let ptx = nvrtc.ptx(&source(element, gives_keys, name, DIGITS as u32), 75).unwrap();
                assert!(ptx.contains(&format!(".entry {name}(")));
            }
        }
    }
}
