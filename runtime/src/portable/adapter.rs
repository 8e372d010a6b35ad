//! Finding a GPU, and opening it.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use wgpu::{Adapter, Backends, DeviceType, Features};

use crate::device::DeviceError;
use crate::wgsl::{Api, MOST_LANES, SHARED_BYTES, bound_buffers};

const FEATURES: Features = Features::SHADER_INT64.union(Features::SUBGROUP);

/// A GPU, or a driver that plays one on the CPU.
pub struct Found {
    pub name: String,
    pub driver: String,
    pub is_software: bool,
    /// The bytes of the largest array that a kernel can be given.
    pub largest_array: u64,
    /// What it lacks, if it cannot be used.
    pub lacks: Option<&'static str>,
    adapter: Adapter,
}

/// The best first: those that can be used, and among them cards, then GPUs within a processor, then software.
pub fn survey(api: Api) -> Vec<Found> {
    let backends = if api == Api::Metal { Backends::METAL } else { Backends::VULKAN };
    if !wgpu::Instance::enabled_backend_features().contains(backends) {
        return Vec::new();
    }
    let (flags, rest) = (wgpu::InstanceFlags::empty(), wgpu::InstanceDescriptor::new_without_display_handle());
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor { backends, flags, ..rest });
    let mut found: Vec<Found> = ready(instance.enumerate_adapters(backends)).into_iter().map(Found::new).collect();
    found.sort_by_key(|each| {
        (each.lacks.is_some(), each.is_software, each.adapter.get_info().device_type != DeviceType::DiscreteGpu)
    });
    found
}

pub fn best(api: Api) -> Result<Found, DeviceError> {
    let unavailable = |message: String, help: &str| Err(DeviceError::Unavailable { message, help: help.to_owned() });
    match (survey(api).into_iter().next(), api) {
        (Some(Found { name, lacks: Some(what), .. }), _) => {
            unavailable(format!("{name} lacks {what}"), "update its driver, or use `--device cpu`")
        }
        (Some(found), _) => Ok(found),
        (None, Api::Metal) => unavailable(
            "there is no Metal device".to_owned(),
            "Metal is part of macOS; elsewhere use `--device vulkan`, which runs the same kernels",
        ),
        (None, Api::Vulkan) => unavailable(
            "there is no Vulkan device".to_owned(),
            "install the GPU's Vulkan driver (on Debian, `mesa-vulkan-drivers`); on a Mac use `--device metal`",
        ),
    }
}

impl Found {
    fn new(adapter: Adapter) -> Self {
        let (info, limits, features) = (adapter.get_info(), adapter.limits(), adapter.features());
        let needs = [
            (features.contains(Features::SHADER_INT64), "64-bit integers"),
            (features.contains(Features::SUBGROUP), "subgroup operations"),
            (limits.max_compute_workgroup_storage_size as usize >= SHARED_BYTES, "32 KiB of shared memory"),
            (limits.max_compute_invocations_per_workgroup >= MOST_LANES, "groups of 256 threads"),
            (limits.max_storage_buffers_per_shader_stage as usize >= bound_buffers(usize::MAX) + 2, "enough bindings"),
        ];
        // Kernels count elements in 32 bits.
        let largest = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(u32::MAX.into());
        Found {
            name: info.name,
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            is_software: info.device_type == DeviceType::Cpu,
            largest_array: largest & !15,
            lacks: needs.into_iter().find(|(has, _)| !has).map(|(_, what)| what),
            adapter,
        }
    }

    pub(super) fn open(&self) -> Result<(wgpu::Device, wgpu::Queue), DeviceError> {
        let (required_features, required_limits) = (FEATURES, self.adapter.limits());
        let descriptor = wgpu::DeviceDescriptor { required_features, required_limits, ..Default::default() };
        ready(self.adapter.request_device(&descriptor)).map_err(|error| DeviceError::Unavailable {
            message: format!("{} cannot be opened: {error}", self.name),
            help: "`shimmer doctor` lists the devices".to_owned(),
        })
    }
}

/// Outside a browser, wgpu's futures are done when they are made.
fn ready<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => unreachable!("wgpu waits for nothing on a native device"),
    }
}
