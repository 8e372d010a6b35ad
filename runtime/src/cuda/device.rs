//! A GPU as the executor sees it.
//!
//! Launches, copies and products gather in a batch, which goes to the driver when something waits for it, when the
//! stream changes, or when the executor says so. A batch that has come before goes as one graph.

use std::sync::Arc;

use super::algebra::Libraries;
use super::attention::Attentions;
use super::batch::{Batch, Order};
use super::blas::{Blas, WORKSPACE_BYTES};
use super::compiler::Compiler;
use super::driver::Gpu;
use super::failure::{Failures, RECORD_BYTES};
use super::kernels::Kernels;
use super::module::MEETING_BYTES;
use super::pool::{Pool, Taken};
use super::product::{self, Tiled};
use super::queue::Queue;
use super::stream::Stream;
use super::transfer::{Bus, LARGE_SLOT};
use crate::algebra::Job;
use crate::attention::{Arrays, Attention, Extents};
use crate::device::{
    Accelerator, Address, Brake, DeviceError, Failure, KernelHandle, KernelSource, Product, STREAMS, Sort,
};

/// One NVIDIA GPU, with streams of its own.
pub struct Cuda {
    name: String,
    architecture: u32,
    cuda_major: u32,
    streams: Vec<Stream>,
    current: usize,
    batch: Batch,
    /// Set while a library calls the driver itself, so that our own launches keep their place among its calls.
    is_direct: bool,
    /// The block last allocated, as long as no queued work uses it.
    idle_block: Option<Address>,
    /// Taken out while in use, as they allocate and launch through the device.
    attentions: Attentions,
    products: product::Loaded,
    bus: Bus,
    kernels: Kernels,
    failures: Failures,
    pool: Pool<Vec<Arc<Queue>>>,
}

impl Cuda {
    /// Needs only the driver. NVRTC is opened on the first miss in the cache, and cuBLAS for the first product.
    pub fn open(ordinal: usize) -> Result<Cuda, DeviceError> {
        let gpu = Gpu::find(ordinal)?;
        Cuda::start(&gpu, Compiler::new(&gpu))
    }

    pub(super) fn start(gpu: &Gpu, compiler: Compiler) -> Result<Cuda, DeviceError> {
        let context = gpu.context()?;
        let queues: Vec<_> = (0..=STREAMS).map(|_| Queue::new(context)).collect::<Result<_, _>>()?;
        let mut pool = Pool::new(queues.clone());
        Ok(Cuda {
            name: format!("cuda:{} ({})", gpu.ordinal, gpu.name),
            architecture: gpu.architecture,
            cuda_major: gpu.cuda_major,
            streams: queues[..STREAMS].iter().cloned().map(Stream::new).collect(),
            current: 0,
            batch: Batch::default(),
            is_direct: false,
            idle_block: None,
            attentions: Attentions::new(gpu.architecture),
            products: product::Loaded::default(),
            bus: Bus::new(&queues[STREAMS])?,
            kernels: Kernels::new(&queues[0], gpu.capacity, compiler),
            failures: Failures::new(&queues[0], pool.allocate(RECORD_BYTES, 0)?.address)?,
            pool,
        })
    }

    fn stream(&mut self) -> &mut Stream {
        &mut self.streams[self.current]
    }

    /// The current stream's queue, with all that was ordered so far on it.
    fn queue(&mut self) -> Result<Arc<Queue>, DeviceError> {
        self.submit()?;
        Ok(self.stream().queue().clone())
    }

    /// The driver and cuBLAS allocate too, so a call that they refuse is tried again without the pool's spare blocks.
    fn with_room<T>(&mut self, work: impl Fn(&mut Self) -> Result<T, DeviceError>) -> Result<T, DeviceError> {
        match work(self) {
            Err(DeviceError::Failed(_)) if self.pool.free_spares() => work(self),
            result => result,
        }
    }

    fn with_algebra<T>(
        &mut self,
        work: impl FnOnce(&mut Libraries, &mut Self) -> Result<T, DeviceError>,
    ) -> Result<T, DeviceError> {
        let queue = self.queue()?;
        let mut libraries = self.stream().algebra.take().unwrap_or_else(|| Libraries::new(&queue, self.cuda_major));
        (self.is_direct, self.idle_block) = (true, None);
        let result = work(&mut libraries, self);
        (self.is_direct, self.stream().algebra) = (false, Some(libraries));
        result
    }

    pub(super) fn open_blas(&mut self) -> Result<(), DeviceError> {
        let (queue, workspace) = (self.queue()?, self.allocate(WORKSPACE_BYTES)?);
        let blas = self.with_room(|cuda| Blas::load(&queue, cuda.cuda_major, workspace));
        self.stream().blas = Some(blas.inspect_err(|_| self.release(workspace))?);
        Ok(())
    }

    /// A team's launch is long, and has nothing to gain from a graph.
    fn launch_team(&mut self, kernel: KernelHandle, buffers: &[Address], scalars: &[u64]) -> Result<(), DeviceError> {
        let (queue, meeting) = (self.queue()?, self.allocate(MEETING_BYTES)?);
        let launched = queue.clear(meeting, MEETING_BYTES).and_then(|()| {
            self.order_launch(kernel, 1, buffers, &[scalars, &[meeting.0]].concat())?;
            self.submit()
        });
        self.release(meeting);
        launched
    }

    fn order_launch(
        &mut self,
        kernel: KernelHandle,
        groups: u64,
        buffers: &[Address],
        scalars: &[u64],
    ) -> Result<(), DeviceError> {
        let module = self.kernels.get(kernel)?;
        let mut first = 0;
        while first < groups {
            let end = first + module.most_groups().min(groups - first);
            let arguments = buffers.iter().map(|buffer| buffer.0).chain(scalars.iter().copied());
            let hidden = [self.failures.record().0, first, end];
            self.batch.launch(kernel, module.blocks(end - first), hidden.into_iter().chain(arguments));
            first = end;
        }
        self.ordered()
    }

    /// Follows each addition to the batch.
    fn ordered(&mut self) -> Result<(), DeviceError> {
        self.idle_block = None;
        if self.is_direct || self.batch.is_full() { self.submit() } else { Ok(()) }
    }

    fn issue(&mut self, batch: &Batch) -> Result<(), DeviceError> {
        if self.with_room(|cuda| cuda.streams[cuda.current].replay(&cuda.kernels, batch))? {
            return Ok(());
        }
        let mut orders = batch.orders.iter();
        orders
            .try_for_each(|order| self.with_room(|cuda| cuda.streams[cuda.current].issue(&cuda.kernels, batch, order)))
    }

    #[cfg(test)]
    pub(super) fn graphs(&self) -> usize {
        self.streams.iter().map(|stream| stream.graphs.captured()).sum()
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
        let Taken { address, is_idle } = match self.pool.allocate(bytes, self.current) {
            Err(DeviceError::OutOfMemory { .. }) => {
                self.submit().and_then(|()| self.pool.allocate(bytes, self.current))
            }
            outcome => outcome,
        }?;
        self.idle_block = is_idle.then_some(address);
        Ok(address)
    }

    fn release(&mut self, block: Address) {
        self.pool.release(block, self.current);
    }

    fn upload(&mut self, from: &[u8], to: Address) -> Result<(), DeviceError> {
        let (is_idle, queue) = (self.idle_block.take() == Some(to), self.queue()?);
        if from.len() < LARGE_SLOT {
            self.stream().transfers.upload(from, to)
        } else {
            self.bus.upload(from, to, &queue, is_idle)
        }
    }

    fn download(&mut self, from: Address, to: &mut [u8]) -> Result<(), DeviceError> {
        let queue = self.queue()?;
        if to.len() < LARGE_SLOT {
            self.stream().transfers.download(from, to)
        } else {
            self.bus.download(from, to, &queue)
        }
    }

    fn copy(&mut self, from: Address, to: Address, bytes: usize) -> Result<(), DeviceError> {
        self.batch.orders.extend((bytes > 0).then_some(Order::Copy { from, to, bytes }));
        self.ordered()
    }

    fn launch(
        &mut self,
        kernel: KernelHandle,
        groups: u64,
        buffers: &[Address],
        scalars: &[u64],
    ) -> Result<(), DeviceError> {
        if self.kernels.get(kernel)?.is_team() {
            self.launch_team(kernel, buffers, scalars)
        } else {
            self.order_launch(kernel, groups, buffers, scalars)
        }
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
        if self.stream().blas.is_none() {
            self.open_blas()?;
        }
        self.batch.orders.push(Order::Multiply { product: *product, left, right, out });
        self.ordered()
    }

    fn sort(&mut self, sort: &Sort, keys: Address, out: Address) -> Result<(), DeviceError> {
        super::sort::run(self, sort, keys, out)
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

    fn submit(&mut self) -> Result<(), DeviceError> {
        let mut batch = std::mem::take(&mut self.batch);
        let issued = if batch.orders.is_empty() { Ok(()) } else { self.issue(&batch) };
        batch.clear();
        self.batch = batch;
        self.pool.end_batch();
        issued
    }

    fn switch(&mut self, mark: u64, stream: usize) -> Result<(), DeviceError> {
        self.submit()?;
        self.stream().mark(mark)?;
        self.current = stream;
        Ok(())
    }

    fn wait_for(&mut self, stream: usize, mark: u64) -> Result<(), DeviceError> {
        self.queue()?.follow(self.streams[stream].marked(mark))
    }

    fn brake(&self) -> Option<Brake> {
        Some(self.failures.brake())
    }

    fn finish(&mut self) -> Result<Option<Failure>, DeviceError> {
        let submitted = self.submit();
        self.streams.iter_mut().map(Stream::wait).fold(submitted, Result::and)?;
        self.pool.settle();
        self.failures.take()
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // Queued work still uses the kernels and the memory that are about to go.
        self.streams.iter_mut().for_each(|stream| _ = stream.wait());
    }
}
