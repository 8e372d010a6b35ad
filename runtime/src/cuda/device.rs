//! A GPU as the executor sees it.

use std::sync::Arc;

use super::algebra::Libraries;
use super::attention::Attentions;
use super::blas::Blas;
use super::driver::Gpu;
use super::failure::{Failures, RECORD_BYTES};
use super::kernels::Kernels;
use super::module::MEETING_BYTES;
use super::pool::Pool;
use super::product::{self, Tiled};
use super::queue::Queue;
use super::transfer::Transfers;
use crate::algebra::Job;
use crate::attention::{Arrays, Attention, Extents};
use crate::device::{Accelerator, Address, DeviceError, Failure, KernelHandle, KernelSource, Product, Sort};

/// One NVIDIA GPU, with a queue of its own.
pub struct Cuda {
    name: String,
    architecture: u32,
    cuda_major: u32,
    queue: Arc<Queue>,
    kernels: Kernels,
    blas: Option<Blas>,
    /// Taken out while in use, as they allocate and launch through the device.
    algebra: Option<Libraries>,
    attentions: Attentions,
    products: product::Loaded,
    transfers: Transfers,
    failures: Failures,
    pool: Pool<Arc<Queue>>,
}

impl Cuda {
    /// Needs only the driver. NVRTC is opened on the first miss in the cache, and cuBLAS for the first product.
    pub fn open(ordinal: usize) -> Result<Cuda, DeviceError> {
        let gpu = Gpu::open(ordinal)?;
        let queue = Queue::new(gpu.context)?;
        let mut pool = Pool::new(queue.clone());
        Ok(Cuda {
            name: format!("cuda:{ordinal} ({})", gpu.name),
            architecture: gpu.architecture,
            cuda_major: gpu.cuda_major,
            kernels: Kernels::new(&queue, &gpu),
            blas: None,
            algebra: None,
            attentions: Attentions::new(gpu.architecture),
            products: product::Loaded::default(),
            transfers: Transfers::new(&queue),
            failures: Failures::new(&queue, pool.allocate(RECORD_BYTES)?)?,
            pool,
            queue,
        })
    }

    /// The driver and cuBLAS allocate too, so a call that they refuse is tried again without the pool's spare blocks.
    fn with_room<T>(&mut self, work: impl Fn(&mut Self) -> Result<T, DeviceError>) -> Result<T, DeviceError> {
        match work(self) {
            Err(DeviceError::Failed(_)) if self.pool.free_spares() => work(self),
            result => result,
        }
    }

    fn launch_team(&mut self, kernel: KernelHandle, buffers: &[Address], scalars: &[u64]) -> Result<(), DeviceError> {
        let meeting = self.allocate(MEETING_BYTES)?;
        let launched = self.with_room(|cuda| {
            cuda.queue.clear(meeting, MEETING_BYTES)?;
            cuda.kernels.get(kernel)?.launch(cuda.failures.record(), 0..1, buffers, &[scalars, &[meeting.0]].concat())
        });
        self.release(meeting);
        launched
    }

    fn with_algebra<T>(&mut self, work: impl FnOnce(&mut Libraries, &mut Self) -> T) -> T {
        let mut libraries = self.algebra.take().unwrap_or_else(|| Libraries::new(&self.queue, self.cuda_major));
        let result = work(&mut libraries, self);
        self.algebra = Some(libraries);
        result
    }
}

impl Accelerator for Cuda {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn load(&mut self, kernels: &[&KernelSource]) -> Result<Vec<KernelHandle>, DeviceError> {
        self.with_room(|cuda| cuda.kernels.load(kernels))
    }

    fn allocate(&mut self, bytes: usize) -> Result<Address, DeviceError> {
        self.pool.allocate(bytes)
    }

    fn release(&mut self, block: Address) {
        self.pool.release(block);
    }

    fn upload(&mut self, from: &[u8], to: Address) -> Result<(), DeviceError> {
        self.transfers.upload(from, to)
    }

    fn download(&mut self, from: Address, to: &mut [u8]) -> Result<(), DeviceError> {
        self.transfers.download(from, to)
    }

    fn copy(&mut self, from: Address, to: Address, bytes: usize) -> Result<(), DeviceError> {
        if bytes == 0 { Ok(()) } else { self.queue.copy(from, to, bytes) }
    }

    fn launch(
        &mut self,
        kernel: KernelHandle,
        groups: u64,
        buffers: &[Address],
        scalars: &[u64],
    ) -> Result<(), DeviceError> {
        if self.kernels.get(kernel)?.is_team() {
            return self.launch_team(kernel, buffers, scalars);
        }
        let most = self.kernels.get(kernel)?.most_groups();
        let mut first = 0;
        while first < groups {
            let end = first + most.min(groups - first);
            self.with_room(|cuda| {
                cuda.kernels.get(kernel)?.launch(cuda.failures.record(), first..end, buffers, scalars)
            })?;
            first = end;
        }
        Ok(())
    }

    fn product_kernels(&self, product: &Product) -> Vec<KernelSource> {
        Tiled::choose(product, self.architecture).map_or(Vec::new(), |tiled| tiled.sources())
    }

    fn multiply(&mut self, product: &Product, left: Address, right: Address, out: Address) -> Result<(), DeviceError> {
        if let Some(tiled) = Tiled::choose(product, self.architecture) {
            let mut loaded = std::mem::take(&mut self.products);
            let result = tiled.run(self, &mut loaded, [left, right, out]);
            self.products = loaded;
            return result;
        }
        self.with_room(|cuda| {
            let blas = match &mut cuda.blas {
                Some(blas) => blas,
                absent => absent.insert(Blas::load(&cuda.queue, cuda.cuda_major)?),
            };
            blas.multiply(product, left, right, out)
        })
    }

    fn sort(&mut self, sort: &Sort, keys: Address, positions: Address) -> Result<(), DeviceError> {
        super::sort::run(self, sort, keys, positions)
    }

    fn attention_kernels(&self, attention: &Attention) -> Vec<KernelSource> {
        self.attentions.sources(attention)
    }

    fn attend(&mut self, attention: &Attention, extents: &Extents, arrays: Arrays<Address>) -> Result<(), DeviceError> {
        let mut attentions = std::mem::take(&mut self.attentions);
        let result = attentions.run(self, attention, extents, arrays);
        self.attentions = attentions;
        result
    }

    fn prepare(&mut self, job: &Job) -> Result<(), DeviceError> {
        self.with_room(|cuda| cuda.with_algebra(|libraries, _| libraries.prepare(job)))
    }

    fn algebra(&mut self, job: &Job, factors: Option<Address>, data: Address) -> Result<(), DeviceError> {
        self.with_room(|cuda| cuda.with_algebra(|libraries, _| libraries.plan(job)))?;
        // Work in place cannot be tried again.
        self.with_algebra(|libraries, cuda| libraries.run(cuda, job, factors, data))
    }

    fn finish(&mut self) -> Result<Option<Failure>, DeviceError> {
        self.failures.take()
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // Queued work still uses the kernels and the memory that are about to go.
        let _ = self.queue.wait();
    }
}
