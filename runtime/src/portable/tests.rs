//! The device as the executor uses it. The emitter's tests cover generated kernels and their failures.

use std::io::Write;

use super::*;
use crate::cpu::attention_cases;
use crate::device::{Accelerator, Address, DeviceError, Product, Sort, Strides};
use crate::scalar::{Constant, Scalar};
use crate::wgsl::Api;

/// The device, or else a word that the test is skipped, sent round the test runner so that it shows.
fn open() -> Option<Portable> {
    let test = std::thread::current().name().unwrap_or("test").to_owned();
    Portable::open(Api::NATIVE).inspect_err(|why| _ = writeln!(std::io::stderr(), "{test}: skipped: {why}")).ok()
}

fn send(gpu: &mut Portable, bytes: &[u8]) -> Address {
    let block = gpu.allocate(bytes.len()).unwrap();
    gpu.upload(bytes, block).unwrap();
    block
}

fn fetch(gpu: &mut Portable, block: Address, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    gpu.download(block, &mut bytes).unwrap();
    assert_eq!(gpu.finish().unwrap(), None);
    gpu.release(block);
    bytes
}

fn encode(values: impl Iterator<Item = Constant>) -> Vec<u8> {
    values.flat_map(|value| value.bits.to_le_bytes().into_iter().take(value.ty.bytes())).collect()
}

#[test]
fn bytes_of_any_length_come_back_whole() {
    let Some(mut gpu) = open() else { return };
    for len in [0, 1, 7, 4096, (33 << 20) + 5] {
        let pattern: Vec<u8> = (len..2 * len).map(|at| (at % 251) as u8).collect();
        let (block, copy) = (send(&mut gpu, &pattern), gpu.allocate(len).unwrap());
        gpu.copy(block, copy, len).unwrap();
        gpu.release(block);
        // This takes the block that the copy has yet to read.
        send(&mut gpu, &vec![0xff; len]);
        assert!(fetch(&mut gpu, copy, len) == pattern, "{len} bytes");
    }
}

#[test]
fn too_large_an_array_and_a_lost_device_are_errors() {
    let Some(mut gpu) = open() else { return };
    assert!(matches!(gpu.allocate(1 << 32), Err(DeviceError::TooLarge { bytes, .. }) if bytes == 1 << 32));
    let block = send(&mut gpu, b"still here");
    assert_eq!(fetch(&mut gpu, block, 10), b"still here");

    let block = send(&mut gpu, b"gone");
    gpu.queue.device.destroy();
    assert!(gpu.download(block, &mut [0; 4]).unwrap_err().to_string().contains("lost"));
}

#[test]
fn products_are_exact_in_every_layout() {
    let Some(mut gpu) = open() else { return };
    let layouts = |rows: usize, columns: usize| {
        let by_rows = Strides { offset: 1, batch: 5, row: columns + 1, column: 1 };
        [by_rows, Strides { offset: 3, batch: 0, row: 1, column: rows }]
    };
    let (left_value, right_value) = (|at: usize| at as i128 % 13 - 6, |at: usize| at as i128 % 11 - 4);
    // One tile, several, a split sum, and the large tiles.
    let shapes = [[3, 5, 7, 9], [2, 70, 131, 33], [1, 9, 3, 3001], [64, 130, 66, 18]];
    let types = [
        (Scalar::F32, Scalar::F32),
        (Scalar::F16, Scalar::F16),
        (Scalar::Bf16, Scalar::F32),
        (Scalar::F64, Scalar::F64),
    ];
    for (element, result) in types {
        let [a, b] = [left_value, right_value]
            .map(|value| send(&mut gpu, &encode((0..30_000).map(|at| Constant::from_int(element, value(at))))));
        for &[batch, rows, columns, depth] in &shapes[..if element == Scalar::F32 { 4 } else { 3 }] {
            for (left, right) in
                layouts(rows, depth).into_iter().flat_map(|left| layouts(depth, columns).map(|right| (left, right)))
            {
                let product = Product { element, result, batch, rows, columns, depth, left, right };
                let at = |s: Strides, b, i, j| s.offset + b * s.batch + i * s.row + j * s.column;
                let entry = |n: usize| {
                    let (b, i, j) = (n / columns / rows, n / columns % rows, n % columns);
                    (0..depth).map(|k| left_value(at(left, b, i, k)) * right_value(at(right, b, k, j))).sum()
                };
                let expected = encode((0..batch * rows * columns).map(|n| Constant::from_int(result, entry(n))));
                let out = send(&mut gpu, &vec![0xff; expected.len()]);
                gpu.product_kernels(&product).iter().for_each(|kernel| _ = to_msl(kernel).unwrap());
                gpu.multiply(&product, a, b, out).unwrap();
                assert!(fetch(&mut gpu, out, expected.len()) == expected, "{product:?}");
            }
        }
    }
}

#[test]
#[ignore = "lavapipe takes long to compile its kernels"]
fn attention_matches_its_formula() {
    let Some(mut gpu) = open() else { return };
    let mut faults = Vec::new();
    // Each case is a kernel to compile, so the other types take turns.
    let cases = attention_cases::all().into_iter().enumerate();
    for (_, case) in cases.filter(|(turn, case)| case.attention.element == Scalar::F32 || turn % 8 == 0) {
        let blocks = case.arrays.each_ref().map(|array| send(&mut gpu, bytemuck::cast_slice(array)));
        gpu.attend(&case.attention, &case.extents, blocks.into()).unwrap();
        let out = fetch(&mut gpu, blocks[6], size_of_val(&case.arrays[6][..]));
        faults.extend(case.fault(&out.chunks(8).map(bytemuck::pod_read_unaligned).collect::<Vec<_>>()));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn sorts_are_stable_with_nan_last() {
    use Scalar::*;
    let Some(mut gpu) = open() else { return };
    for (element, length) in
        [(Bool, 70), (I8, 31), (U16, 33), (F16, 200), (I32, 1), (F32, 5000), (I64, 777), (U64, 64), (F64, 300)]
    {
        let key = |at: usize| match (at * 7919 % 211, element.is_float()) {
            (special @ ..5, true) => {
                Constant::from_float(element, [-0.0, 0.0, f64::NAN, -f64::NAN, f64::INFINITY][special])
            }
            (plain, _) => Constant::from_int(element, (plain as i128 - 100) << (element.bytes() / 8 * 29)),
        };
        let keys: Vec<Constant> = (0..3 * length).map(key).collect();
        let order = |row: &[Constant]| {
            let rank = |at: usize| (row[at].to_float().is_nan(), row[at].to_int());
            let mut positions: Vec<usize> = (0..length).collect();
            positions.sort_by_key(|&at| rank(at));
            encode(positions.into_iter().map(|at| Constant::from_int(I64, at as i128)))
        };
        let (from, to) = (send(&mut gpu, &encode(keys.iter().copied())), gpu.allocate(8 * keys.len()).unwrap());
        gpu.sort(&Sort { element, rows: 3, length: length as u32, gives_keys: false }, from, to).unwrap();
        assert!(
            fetch(&mut gpu, to, 8 * keys.len()) == keys.chunks(length).flat_map(order).collect::<Vec<_>>(),
            "{element}"
        );
    }
}
