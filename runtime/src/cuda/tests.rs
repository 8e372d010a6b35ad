//! The device as the executor uses it. The emitter's tests cover generated kernels and their failures.

use std::io::Write;

use super::*;
use crate::device::{Accelerator, Address, DeviceError, KernelSource, Product, Strides};
use crate::scalar::{Constant, Scalar};

/// What was opened, or else a word that the test is skipped, sent round the test runner so that it shows.
pub fn available<T>(opened: Result<T, DeviceError>) -> Option<T> {
    match opened {
        Err(DeviceError::Unavailable { message, .. }) => {
            let thread = std::thread::current();
            let _ = writeln!(std::io::stderr(), "{}: skipped: {message}", thread.name().unwrap_or("test"));
            None
        }
        opened => Some(opened.unwrap()),
    }
}

fn source(body: &str) -> KernelSource {
    let text = format!("extern \"C\" __global__ void test(void*, long long, long long, int* out, int x) {{ {body} }}");
    KernelSource { name: "test".into(), text, threads_per_block: 1, groups_per_block: 1, ..KernelSource::default() }
}

pub fn send(gpu: &mut Cuda, bytes: &[u8]) -> Address {
    let block = gpu.allocate(bytes.len()).unwrap();
    gpu.upload(bytes, block).unwrap();
    block
}

pub fn fetch(gpu: &mut Cuda, block: Address, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    gpu.download(block, &mut bytes).unwrap();
    bytes
}

#[test]
fn a_gpu_that_is_not_there_is_an_error_with_advice() {
    assert!(matches!(Cuda::open(usize::MAX), Err(DeviceError::Unavailable { help, .. }) if !help.is_empty()));
}

#[test]
fn nvrtc_compiles_on_several_threads_and_explains_refusals() {
    let Some(nvrtc) = available(Nvrtc::load()) else { return };
    std::thread::scope(|scope| {
        scope.spawn(|| assert!(nvrtc.ptx(&source("*out = x;"), 80).unwrap().contains(".target sm_80")));
        scope.spawn(|| assert!(nvrtc.cubin(&source("*out = x;"), 90).unwrap().starts_with(b"\x7fELF")));
    });
    assert!(nvrtc.cubin(&source("*out = unheard_of;"), 90).unwrap_err().to_string().contains("unheard_of"));
    assert!(nvrtc.ptx(&source(""), 11).unwrap_err().to_string().ends_with("compute capability 1.1"));
}

#[test]
fn kernels_keep_their_handles_and_run_from_any_thread() {
    let Some(mut gpu) = available(Cuda::open(0)) else { return };
    let (add, double) = (source("*out += x;"), source("*out *= 2;"));
    let Some(handles) = available(gpu.load(&[&add, &double, &add])) else { return };
    assert!(handles[0] == handles[2] && handles[0] != handles[1]);
    assert_eq!(gpu.load(&[&double]).unwrap(), [handles[1]]);
    assert!(gpu.load(&[&source("nonsense")]).is_err());

    let block = send(&mut gpu, &1i32.to_le_bytes());
    for handle in handles {
        std::thread::scope(|scope| _ = scope.spawn(|| gpu.launch(handle, 1, &[block], &[10]).unwrap()));
    }
    assert_eq!(fetch(&mut gpu, block, 4), 32i32.to_le_bytes());
    assert_eq!(gpu.finish().unwrap(), None);
}

#[test]
fn bytes_of_any_length_come_back_whole() {
    let Some(mut gpu) = available(Cuda::open(0)) else { return };
    // The run of small ones goes round the ring of slots twice before anything is read.
    let lens = [0, 1, 256 << 10, (3 << 20) + 1, 4 << 20, (37 << 20) + 5].into_iter().chain(9000..9250);
    let pattern = |len: usize| (len..2 * len).map(|at| (at % 251) as u8).collect::<Vec<_>>();
    let sent: Vec<_> = lens.map(|len| (len, send(&mut gpu, &pattern(len)))).collect();
    for (len, block) in sent {
        let copy = gpu.allocate(len).unwrap();
        assert_eq!(copy.0 % 256, 0);
        gpu.copy(block, copy, len).unwrap();
        gpu.release(block);
        assert!(fetch(&mut gpu, copy, len) == pattern(len), "{len} bytes");
    }
}

#[test]
fn the_device_works_on_after_running_out_of_memory() {
    let Some(mut gpu) = available(Cuda::open(0)) else { return };
    assert!(matches!(gpu.allocate(1 << 42), Err(DeviceError::OutOfMemory { bytes }) if bytes == 1 << 42));
    let block = send(&mut gpu, b"still here");
    assert_eq!(fetch(&mut gpu, block, 10), b"still here");
}

#[test]
fn products_are_exact_in_every_layout() {
    let Some(mut gpu) = available(Cuda::open(0)) else { return };
    let layouts = |rows: usize, columns: usize| {
        let batch = (rows + 1) * (columns + 1);
        let by_rows = Strides { offset: 0, batch, row: columns, column: 1 };
        let by_columns = Strides { offset: 3, batch: 0, row: 1, column: rows };
        [by_rows, by_columns, Strides { offset: 1, row: columns + 1, ..by_rows }]
    };
    // The left operand has 13 significant bits, of which TF32 would keep 11.
    let (left_value, right_value) = (|at: usize| 4097 + at as i128 % 13, |at: usize| at as i128 % 11 + 1);
    for element in [Scalar::F32, Scalar::F64] {
        let encode = |value| Constant::from_int(element, value).bits.to_le_bytes().into_iter().take(element.bytes());
        let a = send(&mut gpu, &(0..20_000).map(left_value).flat_map(encode).collect::<Vec<_>>());
        let b = send(&mut gpu, &(0..20_000).map(right_value).flat_map(encode).collect::<Vec<_>>());
        for [batch, rows, columns, depth] in [[1, 64, 64, 64], [3, 5, 7, 9], [2, 1, 6, 4], [2, 6, 1, 4], [1, 3, 5, 1]] {
            for (left, right) in
                layouts(rows, depth).into_iter().flat_map(|left| layouts(depth, columns).map(|right| (left, right)))
            {
                let product = Product { element, result: element, batch, rows, columns, depth, left, right };
                let at = |s: Strides, b, i, j| s.offset + b * s.batch + i * s.row + j * s.column;
                let entry = |n: usize| {
                    let (b, i, j) = (n / columns / rows, n / columns % rows, n % columns);
                    (0..depth).map(|k| left_value(at(left, b, i, k)) * right_value(at(right, b, k, j))).sum()
                };
                let expected: Vec<u8> = (0..batch * rows * columns).map(entry).flat_map(encode).collect();
                let out = send(&mut gpu, &vec![0xff; expected.len()]);
                let Some(()) = available(gpu.multiply(&product, a, b, out)) else { return };
                assert!(fetch(&mut gpu, out, expected.len()) == expected, "{product:?}");
            }
        }
    }
}

#[test]
fn a_batch_that_comes_again_is_a_graph_with_its_own_parameters() {
    let Some(mut gpu) = available(Cuda::open(0)) else { return };
    let Some(handles) = available(gpu.load(&[&source("*out = (*out * 3 + x) % 1000003;")])) else { return };
    let (blocks, mut expected) = ([0; 2].map(|_| send(&mut gpu, &[0; 4])), [0; 2]);
    for turn in 0..500 {
        for step in 0..10 {
            let (which, x) = (turn / 3 % 2, if step % 2 == 0 { turn } else { step });
            gpu.launch(handles[0], 1, &[blocks[which]], &[x as u64]).unwrap();
            expected[which] = (expected[which] * 3 + x as i32) % 1_000_003;
        }
        gpu.submit().unwrap();
    }
    assert_eq!(blocks.map(|block| fetch(&mut gpu, block, 4)), expected.map(i32::to_le_bytes));
    assert_eq!(gpu.graphs(), 1);
}

#[test]
fn a_stream_waits_for_the_mark_of_another() {
    let Some(mut gpu) = available(Cuda::open(0)) else { return };
    let (slow, add) = (source("for (int k = 0; k < 200; ++k) __nanosleep(1000000); *out *= x;"), source("*out += x;"));
    let Some(handles) = available(gpu.load(&[&slow, &add])) else { return };
    let [shared, own] = [1i32; 2].map(|start| send(&mut gpu, &start.to_le_bytes()));
    gpu.finish().unwrap();
    gpu.launch(handles[0], 1, &[shared], &[10]).unwrap();
    gpu.switch(1, 1).unwrap();
    gpu.launch(handles[1], 1, &[own], &[5]).unwrap();
    gpu.wait_for(0, 1).unwrap();
    gpu.launch(handles[1], 1, &[shared], &[2]).unwrap();
    assert_eq!([shared, own].map(|block| fetch(&mut gpu, block, 4)), [12i32, 6].map(i32::to_le_bytes));
}
