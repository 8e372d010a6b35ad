//! Commands, their submission, and what comes back: data, failures and the driver's errors.

use std::num::NonZeroU64;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use wgpu::{BindGroup, BindingResource, Buffer, BufferUsages, ComputePipeline};

use crate::device::{DeviceError, Failure};
use crate::wgsl::{CUT_SHORT, parameter_bytes};

const MOST_GROUPS: u64 = 65_535;
/// The parameters of all dispatches in one submission.
const PARAMETER_BYTES: usize = 128 << 10;
/// No device wants a binding more aligned.
const ALIGNMENT: usize = 256;
/// A transfer goes in parts of this size, so that it needs little memory of its own.
const TRANSFER_BYTES: usize = 16 << 20;
const RECORD_WORDS: usize = 10;
const RECORD_BYTES: usize = 48;
const MOST_BINDINGS: usize = 4096;
/// Beside a longer wait, it matters little that waking takes a tenth of a millisecond.
const PATIENCE: Duration = Duration::from_millis(4);

pub struct Pipeline {
    pub pipeline: ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

enum Command {
    Dispatch { pipeline: ComputePipeline, bindings: BindGroup, parameters: u32, groups: u32 },
    Copy { from: (Buffer, u64), to: (Buffer, u64), bytes: u64 },
}

/// The first error that the driver has reported, and nobody has asked for.
#[derive(Clone, Default)]
struct Trouble(Arc<Mutex<Option<DeviceError>>>);

impl Trouble {
    fn slot(&self) -> MutexGuard<'_, Option<DeviceError>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, error: DeviceError) {
        self.slot().get_or_insert(error);
    }
}

pub struct Queue {
    pub device: wgpu::Device,
    queue: wgpu::Queue,
    trouble: Trouble,
    /// How long to keep asking whether work is done, before sleeping until it is.
    patience: Duration,
    commands: Vec<Command>,
    parameters: Vec<u8>,
    parameter_buffer: Buffer,
    record: Buffer,
    /// What the record holds, if no kernel has been queued since it was read.
    recorded: Option<[u32; RECORD_WORDS]>,
    /// The record and then data, on their way to the host.
    staging: Option<Buffer>,
    bindings: FxHashMap<(ComputePipeline, Vec<Buffer>), BindGroup>,
}

fn lost(why: &str) -> DeviceError {
    DeviceError::Unavailable {
        message: format!("the GPU was lost: {why}"),
        help: "the system may stop a kernel that runs for seconds; use smaller steps, or `--device cpu`".to_owned(),
    }
}

fn new_buffer(device: &wgpu::Device, size: u64, usage: BufferUsages) -> Buffer {
    device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
}

impl Queue {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue, is_software: bool) -> Self {
        let trouble = Trouble::default();
        let (of_errors, of_loss) = (trouble.clone(), trouble.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            of_errors.note(match error {
                wgpu::Error::OutOfMemory { .. } => DeviceError::OutOfMemory { bytes: TRANSFER_BYTES },
                other => DeviceError::Failed(format!("the GPU's driver refused a call: {other}")),
            })
        }));
        // What else goes wrong then is only a consequence.
        device.set_device_lost_callback(move |_, why| *of_loss.slot() = Some(lost(&why)));
        let copies = BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        Queue {
            parameter_buffer: new_buffer(&device, PARAMETER_BYTES as u64, BufferUsages::UNIFORM | copies),
            record: new_buffer(&device, RECORD_BYTES as u64, BufferUsages::STORAGE | copies),
            device,
            queue,
            trouble,
            // A software driver needs the core.
            patience: if is_software { Duration::ZERO } else { PATIENCE },
            commands: Vec::new(),
            parameters: Vec::new(),
            recorded: Some([0; RECORD_WORDS]),
            staging: None,
            bindings: FxHashMap::default(),
        }
    }

    /// Gives the driver's first error since the last call.
    pub fn check(&self) -> Result<(), DeviceError> {
        self.trouble.slot().take().map_or(Ok(()), Err)
    }

    pub fn buffer(&self, size: u64, usage: BufferUsages) -> Result<Buffer, DeviceError> {
        let buffer = new_buffer(&self.device, size, usage);
        match self.check() {
            Err(DeviceError::OutOfMemory { .. }) => Err(DeviceError::OutOfMemory { bytes: size as usize }),
            outcome => outcome.map(|()| buffer),
        }
    }

    /// Bindings keep their buffers alive.
    pub fn forget_bindings(&mut self) {
        self.bindings.clear();
    }

    pub fn dispatch(
        &mut self,
        kernel: &Pipeline,
        groups: u64,
        buffers: Vec<Buffer>,
        scalars: &[u64],
    ) -> Result<(), DeviceError> {
        let bytes = parameter_bytes(crate::wgsl::FIRST_SCALAR + scalars.len());
        let bindings = self.bind(kernel, buffers, bytes);
        for first in (0..groups).step_by(MOST_GROUPS as usize) {
            if self.parameters.len() + bytes > PARAMETER_BYTES {
                self.submit()?;
            }
            let start = self.parameters.len();
            self.parameters.extend([first, 0].iter().chain(scalars).flat_map(|pair| pair.to_le_bytes()));
            self.parameters.resize((start + bytes).next_multiple_of(ALIGNMENT), 0);
            self.commands.push(Command::Dispatch {
                pipeline: kernel.pipeline.clone(),
                bindings: bindings.clone(),
                parameters: start as u32,
                groups: (groups - first).min(MOST_GROUPS) as u32,
            });
        }
        self.recorded = None;
        Ok(())
    }

    fn bind(&mut self, kernel: &Pipeline, buffers: Vec<Buffer>, parameter_bytes: usize) -> BindGroup {
        if self.bindings.len() == MOST_BINDINGS {
            self.forget_bindings();
        }
        let made = self.bindings.entry((kernel.pipeline.clone(), buffers)).or_insert_with_key(|(_, buffers)| {
            let size = NonZeroU64::new(parameter_bytes as u64);
            let parameters =
                BindingResource::Buffer(wgpu::BufferBinding { buffer: &self.parameter_buffer, offset: 0, size });
            let whole = [&self.record].into_iter().chain(buffers).map(Buffer::as_entire_binding);
            let resources = (0..).zip([parameters].into_iter().chain(whole));
            let entries: Vec<_> =
                resources.map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
            self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &kernel.layout,
                entries: &entries,
            })
        });
        made.clone()
    }

    /// Copies whole words.
    pub fn copy(&mut self, from: (&Buffer, u64), to: (&Buffer, u64), bytes: u64) {
        let [from, to] = [from, to].map(|(buffer, offset)| (buffer.clone(), offset));
        self.commands.push(Command::Copy { from, to, bytes: bytes.next_multiple_of(4) });
    }

    pub fn upload(&mut self, from: &[u8], to: &Buffer) -> Result<(), DeviceError> {
        // A write goes before the next submission, whose commands may still need what the block held.
        if !self.commands.is_empty() {
            self.submit()?;
        }
        let (words, rest) = from.split_at(from.len() & !3);
        for (offset, part) in (0..).step_by(TRANSFER_BYTES).zip(words.chunks(TRANSFER_BYTES)) {
            if offset > 0 {
                self.wait()?;
            }
            self.queue.write_buffer(to, offset, part);
        }
        if !rest.is_empty() {
            let last: [u8; 4] = std::array::from_fn(|byte| rest.get(byte).copied().unwrap_or(0));
            self.queue.write_buffer(to, words.len() as u64, &last);
        }
        self.check()
    }

    pub fn download(&mut self, from: &Buffer, to: &mut [u8]) -> Result<(), DeviceError> {
        let mut parts = (0..).step_by(TRANSFER_BYTES).zip(to.chunks_mut(TRANSFER_BYTES));
        parts.try_for_each(|(offset, part)| self.fetch((from, offset), part))
    }

    /// Brings the record along, which spares `finish` a second wait.
    fn fetch(&mut self, from: (&Buffer, u64), to: &mut [u8]) -> Result<(), DeviceError> {
        let bytes = (RECORD_BYTES + to.len()).next_multiple_of(8) as u64;
        let staging = match self.staging.take().filter(|staging| staging.size() >= bytes) {
            Some(staging) => staging,
            None => self.buffer(bytes.max(1 << 16), BufferUsages::MAP_READ | BufferUsages::COPY_DST)?,
        };
        self.copy((&self.record.clone(), 0), (&staging, 0), RECORD_BYTES as u64);
        self.copy(from, (&staging, RECORD_BYTES as u64), to.len() as u64);
        self.submit()?;
        staging.map_async(wgpu::MapMode::Read, ..bytes, drop);
        self.poll()?;
        let view = staging.get_mapped_range(..bytes).map_err(|error| lost(&error.to_string()))?;
        self.recorded = Some(bytemuck::pod_read_unaligned(&view[..4 * RECORD_WORDS]));
        to.copy_from_slice(&view[RECORD_BYTES..][..to.len()]);
        drop(view);
        staging.unmap();
        self.staging = Some(staging);
        Ok(())
    }

    pub fn submit(&mut self) -> Result<(), DeviceError> {
        if !self.parameters.is_empty() {
            self.queue.write_buffer(&self.parameter_buffer, 0, &self.parameters);
            self.parameters.clear();
        }
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass: Option<wgpu::ComputePass> = None;
        for command in self.commands.drain(..) {
            match command {
                Command::Dispatch { pipeline, bindings, parameters, groups } => {
                    let pass =
                        pass.get_or_insert_with(|| encoder.begin_compute_pass(&Default::default()).forget_lifetime());
                    pass.set_pipeline(&pipeline);
                    pass.set_bind_group(0, &bindings, &[parameters]);
                    pass.dispatch_workgroups(groups, 1, 1);
                }
                Command::Copy { bytes: 0, .. } => {}
                Command::Copy { from, to, bytes } => {
                    pass = None;
                    encoder.copy_buffer_to_buffer(&from.0, from.1, &to.0, to.1, bytes);
                }
            }
        }
        drop(pass);
        self.queue.submit([encoder.finish()]);
        self.check()
    }

    pub fn wait(&mut self) -> Result<(), DeviceError> {
        self.submit().and_then(|()| self.poll())
    }

    fn poll(&self) -> Result<(), DeviceError> {
        // wgpu panics if the device is lost while it waits.
        let waited = catch_unwind(AssertUnwindSafe(|| {
            let start = Instant::now();
            while start.elapsed() < self.patience {
                if self.device.poll(wgpu::PollType::Poll)?.is_queue_empty() {
                    return Ok(wgpu::PollStatus::QueueEmpty);
                }
                std::hint::spin_loop();
            }
            self.device.poll(wgpu::PollType::wait_indefinitely())
        }));
        self.check()?;
        waited.ok().and_then(Result::ok).map(drop).ok_or_else(|| lost("it stopped answering"))
    }

    /// Waits for all work, then gives and clears the first failure.
    pub fn finish(&mut self) -> Result<Option<Failure>, DeviceError> {
        match self.recorded {
            None => self.fetch((&self.record.clone(), 0), &mut [])?,
            Some(_) if self.commands.is_empty() => {}
            Some(_) => self.wait()?,
        }
        let words = self.recorded.replace([0; RECORD_WORDS]).unwrap_or_default();
        let [failed, fault, cut, ..] = words;
        if failed == 0 {
            return Ok(None);
        }
        self.queue.write_buffer(&self.record, 0, &[0; RECORD_BYTES]);
        // Any other failure may come of the numbers that were left wrong.
        Ok(Some(match cut {
            0 => Failure { fault, values: bytemuck::pod_read_unaligned(bytemuck::cast_slice(&words[4..])) },
            _ => Failure { fault: CUT_SHORT, values: [(!cut).into(), 0, 0] },
        }))
    }
}
