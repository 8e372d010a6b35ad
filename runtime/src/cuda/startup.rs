//! Starting a GPU. Making a context, compiling and opening cuBLAS each take tenths of a second, so they overlap.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::attention::Attentions;
use super::blas::Blas;
use super::compiler::Compiler;
use super::device::Cuda;
use super::driver::{Gpu, load_driver};
use super::nvrtc::Nvrtc;
use super::product::Tiled;
use crate::cache::Cache;
use crate::device::{DeviceError, KernelSource};
use crate::plan::{Figure, Plan, Routine, Step};
use crate::precompiled::Image;

/// A GPU whose context is being made on another thread. Dropping this waits for that thread, as the driver must not
/// be starting while the process ends.
pub struct Starting {
    ordinal: usize,
    thread: Option<JoinHandle<()>>,
}

impl Starting {
    /// Returns at once. Whatever goes wrong goes wrong again in [`Starting::finish`], which reports it.
    pub fn begin(ordinal: usize) -> Starting {
        let start = move || _ = Gpu::find(ordinal).and_then(|gpu| gpu.context());
        Starting { ordinal, thread: thread::Builder::new().spawn(start).ok() }
    }

    /// Gets ready what the plan needs while the context is being made.
    pub fn finish(self, plan: &Plan, routines: &[Routine], offered: Arc<[Image]>) -> Result<Cuda, DeviceError> {
        let mut sources: Vec<_> = routines.iter().filter_map(Routine::source).cloned().collect();
        // Which code is wanted is not known until the driver has started, but an empty cache has none of it.
        if !sources.is_empty() && offered.is_empty() && Cache::open("cuda").is_none_or(|cache| cache.is_empty()) {
            Nvrtc::preload(load_driver()?);
        }
        let gpu = Gpu::find(self.ordinal)?;
        let (mut compiler, mut needs_blas) = (Compiler::new(&gpu), false);
        compiler.offered = offered;
        plan.each_step(&mut |step| match step_kernels(step, gpu.architecture) {
            Some(kernels) => sources.extend(kernels),
            None => needs_blas = true,
        });
        thread::scope(|scope| {
            if needs_blas {
                let _ = thread::Builder::new().spawn_scoped(scope, || Blas::preload(gpu.cuda_major));
            }
            compiler.anticipate(&sources);
            let mut cuda = Cuda::start(&gpu, compiler)?;
            if needs_blas {
                let _ = cuda.open_blas();
            }
            Ok(cuda)
        })
    }
}

/// The kernels of our own that attention or a product of fixed sizes launches. `None` if the step is for cuBLAS.
pub fn step_kernels(step: &Step, architecture: u32) -> Option<Vec<KernelSource>> {
    match step {
        Step::Attend { attention, .. } => Some(Attentions::new(architecture).sources(attention)),
        Step::Multiply { product, .. } if product.figures().iter().all(|figure| matches!(figure, Figure::Fixed(_))) => {
            Tiled::choose(&product.map(|figure| figure.or(0) as usize), architecture).map(|tiled| tiled.sources())
        }
        _ => Some(Vec::new()),
    }
}

impl Drop for Starting {
    fn drop(&mut self) {
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
