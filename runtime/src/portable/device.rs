//! The accelerator.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use wgpu::BufferBindingType;

use super::adapter::best;
use super::library::{self, Libraries};
use super::pool::Pool;
use super::queue::{Pipeline, Queue};
use crate::algebra::Job;
use crate::attention::{Arrays, Attention, Extents};
use crate::device::{Accelerator, Address, DeviceError, Failure, KernelHandle, KernelSource, Product, Sort};
use crate::wgsl::{Api, bound_buffers};

/// naga recurses as deeply as a kernel's expressions and blocks.
const COMPILER_STACK: usize = 64 << 20;

struct Loaded {
    pipeline: Pipeline,
    writes: Vec<bool>,
}

/// A GPU behind Metal or Vulkan. It has one queue, which serves for all streams.
pub struct Portable {
    name: String,
    is_software: bool,
    pub(super) queue: Queue,
    pub(super) pool: Pool,
    pub(super) libraries: Libraries,
    kernels: Vec<Loaded>,
    handles: FxHashMap<KernelSource, KernelHandle>,
}

impl Portable {
    /// Opens the best device that the interface has.
    pub fn open(api: Api) -> Result<Self, DeviceError> {
        let found = best(api)?;
        let (device, queue) = found.open()?;
        Ok(Portable {
            name: format!("{} ({})", api.name(), found.name),
            is_software: found.is_software,
            queue: Queue::new(device, queue, found.is_software),
            pool: Pool::new(found.largest_array),
            libraries: Libraries::default(),
            kernels: Vec::new(),
            handles: FxHashMap::default(),
        })
    }

    /// Lends a block to some work.
    pub(super) fn with_block<T>(
        &mut self,
        bytes: usize,
        work: impl FnOnce(&mut Self, Address) -> Result<T, DeviceError>,
    ) -> Result<T, DeviceError> {
        let block = self.allocate(bytes)?;
        let outcome = work(self, block);
        self.release(block);
        outcome
    }

    fn dispatch(
        &mut self,
        kernel: KernelHandle,
        groups: u64,
        blocks: &[Address],
        scalars: &[u64],
    ) -> Result<(), DeviceError> {
        let buffers = blocks.iter().map(|&block| self.pool.block(block).buffer.clone()).collect();
        self.queue.dispatch(&self.kernels[kernel.0].pipeline, groups, buffers, scalars)
    }

    fn copy_part(&mut self, from: (Address, u64), to: (Address, u64), bytes: u64) {
        let [from, to] = [from, to].map(|(block, offset)| (&self.pool.block(block).buffer, offset));
        self.queue.copy(from, to, bytes);
    }
}

fn compile(device: &wgpu::Device, source: &KernelSource, is_software: bool) -> Loaded {
    let storage = |&is_written: &bool| BufferBindingType::Storage { read_only: !is_written };
    let (own, packed) = source.writes.split_at(bound_buffers(source.writes.len()));
    let written = [&true].into_iter().chain(own).chain(packed.first().map(|_| &true));
    let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: binding == 0, min_binding_size: None },
        count: None,
    };
    let entries: Vec<_> =
        (0..).zip([BufferBindingType::Uniform].into_iter().chain(written.map(storage))).map(entry).collect();
    let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
    let layouts =
        wgpu::PipelineLayoutDescriptor { label: None, bind_group_layouts: &[Some(&layout)], immediate_size: 0 };

    let label = Some(source.name.as_str());
    let text = wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(source.text.as_str().into()) };
    let checks = wgpu::ShaderRuntimeChecks { bounds_checks: is_software, ..wgpu::ShaderRuntimeChecks::unchecked() };
    // SAFETY: a kernel's addresses are in bounds and its divisors are not 0. The first may not hold once a loop has been
    // cut short, and so addresses are checked on the software drivers that do that.
    let module = unsafe { device.create_shader_module_trusted(text, checks) };
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&device.create_pipeline_layout(&layouts)),
        module: &module,
        entry_point: None,
        compilation_options: wgpu::PipelineCompilationOptions {
            constants: &[],
            zero_initialize_workgroup_memory: false,
        },
        cache: None,
    });
    Loaded { pipeline: Pipeline { pipeline, layout }, writes: source.writes.clone() }
}

impl Accelerator for Portable {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn load(&mut self, kernels: &[&KernelSource]) -> Result<Vec<KernelHandle>, DeviceError> {
        let new: Vec<_> = kernels.iter().copied().filter(|&source| !self.handles.contains_key(source)).collect();
        let (device, is_software) = (&self.queue.device, self.is_software);
        let each = |source: &&KernelSource| stacker::grow(COMPILER_STACK, || compile(device, source, is_software));
        let compiled: Vec<Loaded> = new.par_iter().map(each).collect();
        self.queue.check()?;
        for (source, loaded) in new.into_iter().zip(compiled) {
            self.handles.insert(source.clone(), KernelHandle(self.kernels.len()));
            self.kernels.push(loaded);
        }
        Ok(kernels.iter().map(|&source| self.handles[source]).collect())
    }

    fn allocate(&mut self, bytes: usize) -> Result<Address, DeviceError> {
        self.pool.take(&mut self.queue, bytes)
    }

    fn release(&mut self, block: Address) {
        self.pool.give(block);
    }

    fn upload(&mut self, from: &[u8], to: Address) -> Result<(), DeviceError> {
        self.queue.upload(from, &self.pool.block(to).buffer)
    }

    fn download(&mut self, from: Address, to: &mut [u8]) -> Result<(), DeviceError> {
        self.queue.download(&self.pool.block(from).buffer, to)
    }

    fn copy(&mut self, from: Address, to: Address, bytes: usize) -> Result<(), DeviceError> {
        self.copy_part((from, 0), (to, 0), bytes as u64);
        Ok(())
    }

    fn launch(
        &mut self,
        kernel: KernelHandle,
        groups: u64,
        buffers: &[Address],
        scalars: &[u64],
    ) -> Result<(), DeviceError> {
        let (own, packed) = buffers.split_at(bound_buffers(buffers.len()));
        if packed.is_empty() {
            return self.dispatch(kernel, groups, own, scalars);
        }
        let (mut places, mut end) = (Vec::new(), 0);
        for (&block, &is_written) in packed.iter().zip(&self.kernels[kernel.0].writes[own.len()..]) {
            let bytes = self.pool.block(block).bytes;
            places.push((block, end, bytes, is_written));
            end += bytes;
        }
        self.with_block(end as usize, |this, pack| {
            places.iter().for_each(|&(block, start, bytes, _)| this.copy_part((block, 0), (pack, start), bytes));
            let scalars: Vec<u64> = scalars.iter().copied().chain(places.iter().map(|place| place.1 / 4)).collect();
            this.dispatch(kernel, groups, &[own, &[pack]].concat(), &scalars)?;
            let written = places.iter().filter(|(.., is_written)| *is_written);
            written.for_each(|&(block, start, bytes, _)| this.copy_part((pack, start), (block, 0), bytes));
            Ok(())
        })
    }

    fn product_kernels(&self, product: &Product) -> Vec<KernelSource> {
        library::product::kernels(product)
    }

    fn multiply(&mut self, product: &Product, left: Address, right: Address, out: Address) -> Result<(), DeviceError> {
        library::product::run(self, product, [left, right, out])
    }

    fn attention_kernels(&self, attention: &Attention) -> Vec<KernelSource> {
        library::attention::kernels(attention)
    }

    fn attend(&mut self, attention: &Attention, extents: &Extents, arrays: Arrays<Address>) -> Result<(), DeviceError> {
        library::attention::run(self, attention, extents, arrays)
    }

    fn sort(&mut self, sort: &Sort, keys: Address, positions: Address) -> Result<(), DeviceError> {
        library::sort::run(self, sort, keys, positions)
    }

    fn algebra(&mut self, job: &Job, factors: Option<Address>, data: Address) -> Result<(), DeviceError> {
        library::algebra::run(self, job, factors, data)
    }

    fn submit(&mut self) -> Result<(), DeviceError> {
        self.queue.submit()
    }

    fn switch(&mut self, _mark: u64, _stream: usize) -> Result<(), DeviceError> {
        Ok(())
    }

    fn wait_for(&mut self, _stream: usize, _mark: u64) -> Result<(), DeviceError> {
        Ok(())
    }

    fn finish(&mut self) -> Result<Option<Failure>, DeviceError> {
        self.queue.finish()
    }
}
