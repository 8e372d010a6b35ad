//! Compiles and runs kernels, as far as this machine allows.

use std::io::Write;

use shimmer_runtime::cuda::{Cuda, Nvrtc, is_present};
use shimmer_runtime::device::{Accelerator, DeviceError, Failure, KernelSource};
use shimmer_runtime::portable::{Portable, to_msl};
use shimmer_runtime::scalar::{Constant, Scalar};
use shimmer_runtime::wgsl::{Api, MOST_LANES};

use crate::codegen::cuda::emit;
use crate::codegen::wgsl;
use crate::driver::on_deep_stack;
use crate::kernel::Kernel;

pub const INTEGERS: [Scalar; 8] =
    [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64, Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64];

pub fn ints(ty: Scalar, values: impl IntoIterator<Item = i128>) -> Vec<Constant> {
    values.into_iter().map(|value| Constant::from_int(ty, value)).collect()
}

pub fn zeros(ty: Scalar, len: usize) -> Vec<Constant> {
    vec![Constant { ty, bits: 0 }; len]
}

pub struct Harness {
    nvrtc: Option<Nvrtc>,
    gpu: Option<Box<dyn Accelerator>>,
    pub is_portable: bool,
}

/// Goes round the test runner, which hides what a passing test prints.
fn say_skipped(part: &str, why: &str) {
    let thread = std::thread::current();
    let _ = writeln!(std::io::stderr(), "{}: skipped {part}: {why}", thread.name().unwrap_or("test"));
}

impl Harness {
    pub fn new() -> Self {
        let nvrtc = match Nvrtc::load() {
            Err(DeviceError::Unavailable { message, .. }) => {
                say_skipped("all of it", &message);
                return Harness { nvrtc: None, gpu: None, is_portable: false };
            }
            loaded => loaded.unwrap(),
        };
        let opened = if is_present() { Cuda::open(0).map_err(|why| why.to_string()) } else { Err("no GPU".into()) };
        let gpu = opened.inspect_err(|why| say_skipped("running", why)).ok();
        Harness { nvrtc: Some(nvrtc), gpu: gpu.map(|gpu| Box::new(gpu) as _), is_portable: false }
    }

    pub fn portable() -> Self {
        let gpu = Portable::open(Api::NATIVE).inspect_err(|why| say_skipped("running WGSL", &why.to_string())).ok();
        Harness { nvrtc: None, gpu: gpu.map(|gpu| Box::new(gpu) as _), is_portable: true }
    }

    /// Each emitter's harness, with each of the cases.
    pub fn for_each<T: Clone>(cases: impl IntoIterator<Item = T>, mut test: impl FnMut(&mut Harness, T)) {
        let cases: Vec<T> = cases.into_iter().collect();
        for mut harness in [Harness::new(), Harness::portable()] {
            cases.iter().for_each(|case| test(&mut harness, case.clone()));
        }
    }

    /// As many of these lanes as a group can have.
    pub fn lanes(&self, wanted: u32) -> u32 {
        if self.is_portable { wanted.min(MOST_LANES) } else { wanted }
    }

    pub fn ptx(&self, kernel: &Kernel, architecture: u32) -> Option<String> {
        let nvrtc = self.nvrtc.as_ref().filter(|nvrtc| nvrtc.supports(architecture))?;
        Some(nvrtc.ptx(&emit(kernel, "test"), architecture).unwrap())
    }

    /// Compiles for the oldest GPU that NVRTC knows, where the device code takes its other branches.
    pub fn compile_for_oldest(&self, kernel: &Kernel) {
        if let Some(nvrtc) = &self.nvrtc {
            compile(nvrtc, &emit(kernel, "test"), if nvrtc.supports(70) { 70 } else { 75 });
        }
    }

    /// Gives what the buffers hold afterwards, if there is a GPU.
    pub fn run(
        &mut self,
        kernel: &Kernel,
        groups: u64,
        buffers: &[Vec<Constant>],
        scalars: &[u64],
    ) -> Option<Vec<Vec<Constant>>> {
        let buffers = self.queue(kernel, groups, buffers, scalars)?;
        assert_eq!(self.failure(), None);
        Some(buffers)
    }

    pub fn failure(&mut self) -> Option<Failure> {
        self.gpu.as_mut()?.finish().unwrap()
    }

    /// As `run`, but leaves any failure on record.
    pub fn queue(
        &mut self,
        kernel: &Kernel,
        groups: u64,
        buffers: &[Vec<Constant>],
        scalars: &[u64],
    ) -> Option<Vec<Vec<Constant>>> {
        let source = if self.is_portable { wgsl::emit(kernel, 0) } else { emit(kernel, "test") };
        if self.is_portable {
            on_deep_stack(|| to_msl(&source)).unwrap_or_else(|error| panic!("{error}"));
        }
        let Some(gpu) = &mut self.gpu else {
            compile(self.nvrtc.as_ref()?, &source, 90);
            return None;
        };
        let handle = gpu.load(&[&source]).unwrap()[0];
        let upload = |values: &Vec<Constant>| {
            let bytes: Vec<u8> =
                values.iter().flat_map(|x| x.bits.to_le_bytes().into_iter().take(x.ty.bytes())).collect();
            let block = gpu.allocate(bytes.len()).unwrap();
            gpu.upload(&bytes, block).unwrap();
            block
        };
        let blocks: Vec<_> = buffers.iter().map(upload).collect();
        gpu.launch(handle, groups, &blocks, scalars).unwrap();

        let download = |((&block, before), ty): ((_, &Vec<Constant>), Scalar)| {
            let mut bytes = vec![0; before.len() * ty.bytes()];
            gpu.download(block, &mut bytes).unwrap();
            gpu.release(block);
            let bits = |element: &[u8]| element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            bytes.chunks(ty.bytes()).map(|element| Constant { ty, bits: bits(element) }).collect()
        };
        Some(blocks.iter().zip(buffers).zip(kernel.buffers.iter().map(|buffer| buffer.element)).map(download).collect())
    }
}

fn compile(nvrtc: &Nvrtc, source: &KernelSource, architecture: u32) {
    match nvrtc.cubin(source, architecture) {
        Ok(cubin) => assert!(cubin.starts_with(b"\x7fELF")),
        Err(error) => panic!("{error}"),
    }
}
