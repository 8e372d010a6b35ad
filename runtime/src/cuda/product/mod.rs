//! Large products of `f32` on Hopper, in a kernel that is twice as fast as cuBLAS and rounds less. See `multiply.cuh`.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::algebra::with_block;
use super::headers::{BASICS, HOPPER};
use crate::device::{Accelerator, Address, DeviceError, KernelHandle, KernelSource, Product, Strides};
use crate::scalar::Scalar;

/// As in `multiply.cuh`.
const THREADS: u32 = 256;
const SIDE: usize = 128;
const TERMS: usize = 64;
/// A smaller product would have to run for very long to repay the second that the kernel takes to compile.
const MIN_MULTIPLIES: f64 = 1e9;
const MIN_TERMS: usize = 2 * TERMS;
/// The most work that whole tiles may come to, against the work that is needed.
const MAX_PADDING: f64 = 1.5;
const MULTIPROCESSORS: usize = 132;
const MAX_SPLITS: usize = 64;

/// For each operand, whether it is the rows or columns of the result that lie together in it, and not the terms.
type Orientation = [bool; 2];

/// A product that suits the kernel.
pub struct Tiled<'a> {
    product: &'a Product,
    orientation: Orientation,
    /// The stride of each operand that is not 1.
    strides: [usize; 2],
}

/// The two kernels of each orientation that has been used.
pub type Loaded = FxHashMap<Orientation, Vec<KernelHandle>>;

impl<'a> Tiled<'a> {
    pub fn choose(product: &'a Product, architecture: u32) -> Option<Self> {
        let &Product { element, batch, rows, columns, depth, .. } = product;
        let work = |sizes: [usize; 3]| sizes.iter().fold(batch as f64, |work, &size| work * size as f64);
        let padded = [rows.next_multiple_of(SIDE), columns.next_multiple_of(SIDE), depth.next_multiple_of(TERMS)];
        let needed = work([rows, columns, depth]);
        let pays = needed >= MIN_MULTIPLIES && depth >= MIN_TERMS && work(padded) <= MAX_PADDING * needed;
        (architecture == 90 && element == Scalar::F32 && pays).then(|| Tiled::new(product))?
    }

    /// The kernel reads four numbers at a time, and writes two.
    pub(super) fn new(product: &'a Product) -> Option<Self> {
        let &Product { rows, columns, depth, left, right, .. } = product;
        let lie = |Strides { offset, batch, .. }: Strides, count: usize, along: usize, across: usize| {
            let (is_across, length, stride) = if along == 1 { (false, depth, across) } else { (true, count, along) };
            [offset, batch, length, stride].iter().all(|figure| figure % 4 == 0).then_some((is_across, stride))
        };
        let (left, right) = (lie(left, rows, left.column, left.row)?, lie(right, columns, right.row, right.column)?);
        let fits = columns % 2 == 0 && rows.max(columns).max(depth) < 1 << 30;
        fits.then_some(Tiled { product, orientation: [left.0, right.0], strides: [left.1, right.1] })
    }

    pub fn sources(&self) -> Vec<KernelSource> {
        let [left, right] = self.orientation.map(u8::from);
        let multiply = include_str!("multiply.cuh");
        let multiply = format!("#define LEFT_ACROSS {left}\n#define RIGHT_ACROSS {right}\n{BASICS}{HOPPER}{multiply}");
        vec![
            KernelSource::new("multiply", multiply, THREADS, 1),
            KernelSource::new("add_parts", [BASICS, include_str!("add_parts.cuh")].concat(), THREADS, THREADS),
        ]
    }

    pub fn run(&self, gpu: &mut dyn Accelerator, loaded: &mut Loaded, arrays: [Address; 3]) -> Result<(), DeviceError> {
        if let Entry::Vacant(entry) = loaded.entry(self.orientation) {
            entry.insert(gpu.load(&self.sources().iter().collect::<Vec<_>>())?);
        }
        let (kernels, &Product { batch, rows, columns, depth, left, right, .. }) =
            (&loaded[&self.orientation], self.product);
        let blocks = batch * rows.div_ceil(SIDE) * columns.div_ceil(SIDE);
        let share = share_of_terms(blocks, depth);
        let (splits, results) = (depth.div_ceil(share), batch * rows * columns);
        let operands = [[left.offset, left.batch, self.strides[0]], [right.offset, right.batch, self.strides[1]]];
        let figures = operands
            .as_flattened()
            .iter()
            .chain(&[batch, rows, columns, depth, share])
            .map(|&n| n as u64)
            .collect::<Vec<_>>();
        if splits == 1 {
            return gpu.launch(kernels[0], blocks as u64, &arrays, &figures);
        }
        with_block(gpu, splits * results * size_of::<f32>(), |gpu, parts| {
            let pairs = results as u64 / 2;
            gpu.launch(kernels[0], (blocks * splits) as u64, &[arrays[0], arrays[1], parts], &figures)?;
            gpu.launch(kernels[1], pairs, &[parts, arrays[2]], &[pairs, splits as u64])
        })
    }
}

/// How many terms each block takes, so that the last wave of blocks ends soonest.
fn share_of_terms(blocks: usize, depth: usize) -> usize {
    let tiles = depth.div_ceil(TERMS);
    // A block's start and end cost about two tiles, and its part of a sum one more.
    let time = |&splits: &usize| {
        (blocks * splits).div_ceil(MULTIPROCESSORS) * (tiles.div_ceil(splits) + 2 + usize::from(splits > 1))
    };
    let most = (4 * MULTIPROCESSORS / blocks).clamp(1, MAX_SPLITS);
    tiles.div_ceil((1..=most).min_by_key(time).unwrap_or(1)) * TERMS
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cuda::driver::Gpu;
    use crate::cuda::tests::{available, fetch, send};
    use crate::cuda::{Cuda, Nvrtc};

    fn product([batch, rows, columns, depth]: [usize; 4], [left, right]: [bool; 2]) -> Product {
        let strides = |rows: usize, columns: usize, is_transposed: bool| {
            let (row, column) = if is_transposed { (1, rows + 4) } else { (columns + 4, 1) };
            Strides { offset: 8, batch: (rows + 4) * (columns + 4), row, column }
        };
        let (left, right) = (strides(rows, depth, left), strides(depth, columns, right));
        Product { element: Scalar::F32, result: Scalar::F32, batch, rows, columns, depth, left, right }
    }

    #[test]
    fn only_large_aligned_products_are_taken_and_their_kernels_compile() {
        let is_taken = |sizes, architecture| Tiled::choose(&product(sizes, [false; 2]), architecture).is_some();
        assert!(is_taken([1, 1000, 1000, 1000], 90) && !is_taken([1, 1000, 1000, 1000], 80));
        assert!(![[1, 500, 500, 500], [1, 1000, 1000, 1001], [1, 100_000, 16, 1000]].iter().any(|&s| is_taken(s, 90)));
        let Some(nvrtc) = available(Nvrtc::load()) else { return };
        for source in Tiled::new(&product([1, 4, 4, 4], [true; 2])).unwrap().sources() {
            nvrtc.cubin(&source, 90).unwrap();
        }
    }

    #[test]
    fn products_are_as_accurate_as_plain_sums() {
        let Some(card) = available(Gpu::find(0)) else { return };
        if card.architecture != 90 {
            return eprintln!("skipped: the GPU is not a Hopper");
        }
        let (mut gpu, mut loaded) = (Cuda::open(0).unwrap(), Loaded::default());
        // Each case scales the left operand, and may put one odd number in it.
        let cases = [
            ([2, 132, 260, 76], 1.0, 0.5),
            ([1, 1100, 8, 700], 1.0, f32::NAN),
            ([3, 36, 140, 2000], 1e20, f32::INFINITY),
            ([1, 36, 20, 100], 1e-36, 0.0),
        ];
        for (sizes, scale, odd) in cases {
            for transposes in [[false, false], [false, true], [true, false], [true, true]] {
                let product @ Product { batch, rows, columns, depth, left, right, .. } = product(sizes, transposes);
                let numbers = |at: Strides| (0..8 + batch * at.batch).map(|k| (k * 7919 % 1009 + 1) as f32 / 1009.0);
                let (mut a, b): (Vec<f32>, Vec<f32>) =
                    (numbers(left).map(|x| x * scale).collect(), numbers(right).collect());
                a[left.offset] = odd;
                let out = vec![-1.0; batch * rows * columns];
                let arrays = [&a, &b, &out].map(|array| send(&mut gpu, bytemuck::cast_slice(array)));
                let Some(()) = available(Tiled::new(&product).unwrap().run(&mut gpu, &mut loaded, arrays)) else {
                    return;
                };
                let bytes = fetch(&mut gpu, arrays[2], size_of_val(&out[..]));
                for (position, got) in bytes.chunks(4).map(bytemuck::pod_read_unaligned::<f32>).enumerate() {
                    let (item, i, j) = (position / (rows * columns), position / columns % rows, position % columns);
                    let at = |s: Strides, row, column| s.offset + item * s.batch + row * s.row + column * s.column;
                    let want: f64 =
                        (0..depth).map(|k| f64::from(a[at(left, i, k)]) * f64::from(b[at(right, k, j)])).sum();
                    let is_close = (f64::from(got) / want - 1.0).abs() < 1e-6;
                    assert!(is_close || got.to_string() == want.to_string(), "{got} for {want} in {product:?}");
                }
            }
        }
    }
}
