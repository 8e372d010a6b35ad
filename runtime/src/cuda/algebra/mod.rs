//! Factors, solves and Fourier transforms: small ones in kernels of our own, and large ones on cuSOLVER and cuFFT.

mod decompose;
mod fft;
mod solver;

use std::sync::Arc;

use self::fft::Fft;
pub use self::fft::PACKAGE as FFT;
pub use self::solver::PACKAGE as SOLVER;
use self::solver::Solver;
use super::queue::Queue;
use crate::algebra::{Algebra, Job};
use crate::device::{Accelerator, Address, DeviceError, KernelSource};
use crate::scalar::Scalar;

/// Up to this size one block is about as fast as cuSOLVER, which takes long to load.
const SMALL_MATRIX: usize = 96;
/// cuSOLVER takes one matrix at a time, so with a batch of at least `MANY` our kernels win up to this size.
const MEDIUM_MATRIX: usize = 512;
const MANY: usize = 32;
/// Transforms that are this short and this few take microseconds as plain sums, and cuFFT takes far longer to load.
const SHORT_SIGNAL: usize = 256;
const FEW_SAMPLES: usize = 1 << 14;
const WARP: u32 = 32;
const THREADS: u32 = 256;

/// The libraries, each opened when a job first needs it.
pub struct Libraries {
    queue: Arc<Queue>,
    cuda_major: u32,
    fft: Option<Fft>,
    solver: Option<Solver>,
}

impl Libraries {
    pub fn new(queue: &Arc<Queue>, cuda_major: u32) -> Self {
        Libraries { queue: queue.clone(), cuda_major, fft: None, solver: None }
    }

    /// Opens the library that the job needs, if any.
    pub fn prepare(&mut self, job: &Job) -> Result<(), DeviceError> {
        match job.routine {
            _ if is_small(job) => Ok(()),
            Algebra::Fourier { .. } => self.fft().map(drop),
            _ => self.solver().map(drop),
        }
    }

    /// Does all that allocates outside the pool, and that may be tried again if it fails.
    pub fn plan(&mut self, job: &Job) -> Result<(), DeviceError> {
        match job.routine {
            Algebra::Fourier { .. } if !is_small(job) => self.fft()?.plan(job).map(drop),
            _ => self.prepare(job),
        }
    }

    fn fft(&mut self) -> Result<&mut Fft, DeviceError> {
        Ok(match &mut self.fft {
            Some(fft) => fft,
            absent => absent.insert(Fft::load(&self.queue, self.cuda_major)?),
        })
    }

    fn solver(&mut self) -> Result<&mut Solver, DeviceError> {
        Ok(match &mut self.solver {
            Some(solver) => solver,
            absent => absent.insert(Solver::load(&self.queue, self.cuda_major)?),
        })
    }

    /// `gpu` gives memory and launches kernels, on the queue that the libraries use.
    pub fn run(
        &mut self,
        gpu: &mut dyn Accelerator,
        job: &Job,
        factors: Option<Address>,
        data: Address,
    ) -> Result<(), DeviceError> {
        let (batch, vectors, n) = (job.batch as u64, job.vectors as u64, job.length as u64);
        let factors = factors.unwrap_or(data);
        match (job.routine, is_small(job)) {
            (Algebra::Fourier { inverse }, true) => {
                launch(gpu, source(job, "fourier", THREADS, 1), batch, &[data], &[n, inverse.into()])
            }
            (Algebra::Factor { .. }, true) => {
                let threads = if n <= WARP.into() { WARP } else { THREADS };
                launch(gpu, source(job, "factor", threads, 1), batch, &[data], &[n])
            }
            (Algebra::Substitute { adjoint, .. }, true) => {
                let source = source(job, "substitute", THREADS, THREADS / WARP);
                launch(gpu, source, batch * vectors, &[factors, data], &[n, vectors, adjoint.into()])
            }
            (Algebra::Fourier { inverse }, false) => {
                let fft = self.fft()?;
                let plan = fft.plan(job)?;
                with_block(gpu, plan.work_bytes, |_, work| fft.transform(plan, job, data, work, inverse))
            }
            (Algebra::Decompose { kind, .. }, _) => decompose::run(gpu, self.solver()?, job, kind, data),
            (_, false) => eliminate(gpu, self.solver()?, job, factors, data),
        }
    }
}

/// Every kernel that a routine launches, at one size or another.
pub fn kernels(routine: Algebra, element: Scalar) -> Vec<KernelSource> {
    let source = |name, threads| source(&Job { routine, element, batch: 1, vectors: 1, length: 1 }, name, threads, 1);
    match routine {
        Algebra::Fourier { .. } => vec![source("fourier", THREADS)],
        Algebra::Factor { .. } => {
            vec![source("factor", WARP), source("factor", THREADS), source("convert_swaps", THREADS)]
        }
        Algebra::Substitute { .. } => vec![source("substitute", THREADS), source("convert_swaps", THREADS)],
        Algebra::Decompose { .. } => vec![source("copy_columns", THREADS), source("put_values", THREADS)],
    }
}

/// The title of the library that a job needs, if any.
pub fn library(job: &Job) -> Option<&'static str> {
    (!is_small(job)).then_some(if matches!(job.routine, Algebra::Fourier { .. }) { FFT.title } else { SOLVER.title })
}

fn is_small(&Job { routine, batch, length, .. }: &Job) -> bool {
    match routine {
        Algebra::Fourier { .. } => length == 1 || (length <= SHORT_SIGNAL && batch <= FEW_SAMPLES / length),
        // Small ones are written in Shimmer.
        Algebra::Decompose { .. } => false,
        _ => length <= SMALL_MATRIX || (length <= MEDIUM_MATRIX && batch >= MANY),
    }
}

/// Runs cuSOLVER on each item of the batch. When factoring, `factors` is `data`.
fn eliminate(
    gpu: &mut dyn Accelerator,
    solver: &Solver,
    job: &Job,
    factors: Address,
    data: Address,
) -> Result<(), DeviceError> {
    let n = job.length as u64;
    let at = |start: Address, vectors: u64| Address(start.0 + vectors * n * job.number_bytes() as u64);
    let convert = |gpu: &mut dyn Accelerator, matrix: Address, swaps: Address, to_theirs: bool| {
        launch(gpu, source(job, "convert_swaps", THREADS, THREADS), n, &[at(matrix, n), swaps], &[to_theirs.into()])
    };
    with_block(gpu, Solver::swap_bytes(job), |gpu, swaps| {
        (0..job.batch as u64).try_for_each(|item| {
            let matrix = at(factors, item * (n + 1));
            if let Algebra::Substitute { adjoint, .. } = job.routine {
                convert(gpu, matrix, swaps, true)?;
                return solver.substitute(job, adjoint, matrix, swaps, at(data, item * job.vectors as u64));
            }
            with_block(gpu, solver.work_bytes(job, matrix)?, |_, work| solver.factor(job, matrix, swaps, work))?;
            convert(gpu, matrix, swaps, false)
        })
    })
}

pub(super) fn with_block(
    gpu: &mut dyn Accelerator,
    bytes: usize,
    work: impl FnOnce(&mut dyn Accelerator, Address) -> Result<(), DeviceError>,
) -> Result<(), DeviceError> {
    let block = gpu.allocate(bytes)?;
    let result = work(gpu, block);
    gpu.release(block);
    result
}

fn source(job: &Job, name: &str, threads_per_block: u32, groups_per_block: u32) -> KernelSource {
    let real = if job.element == Scalar::F32 { "float" } else { "double" };
    let text = format!(
        "typedef {real} Real;\n#define COMPLEX {}\n#define THREADS {threads_per_block}\n#define {}\n{}",
        u8::from(job.routine.is_complex()),
        name.to_uppercase(),
        include_str!("kernels.cu"),
    );
    KernelSource { name: name.to_owned(), text, threads_per_block, groups_per_block, ..KernelSource::default() }
}

fn launch(
    gpu: &mut dyn Accelerator,
    source: KernelSource,
    groups: u64,
    buffers: &[Address],
    scalars: &[u64],
) -> Result<(), DeviceError> {
    let kernel = gpu.load(&[&source])?[0];
    gpu.launch(kernel, groups, buffers, scalars)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cuda::Nvrtc;

    #[test]
    fn the_kernels_compile() {
        let Ok(nvrtc) = Nvrtc::load() else { return eprintln!("skipped: NVRTC is not installed") };
        for (element, complex) in [(Scalar::F32, false), (Scalar::F64, false), (Scalar::F32, true), (Scalar::F64, true)]
        {
            let job = Job { routine: Algebra::Factor { complex }, element, batch: 1, vectors: 2, length: 1 };
            for name in ["factor", "substitute", "convert_swaps", "copy_columns", "put_values"]
                .into_iter()
                .chain(complex.then_some("fourier"))
            {
                let ptx = nvrtc.ptx(&source(&job, name, THREADS, 1), 80).unwrap();
                assert!(ptx.contains(&format!(".entry {name}(")));
            }
        }
    }
}
