//! The devices that can be asked for.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

#[cfg(feature = "cuda")]
use shimmer_runtime::cuda;
#[cfg(feature = "cuda")]
pub use shimmer_runtime::cuda::Starting;
use shimmer_runtime::device::{Accelerator, DeviceError, KernelSource};
use shimmer_runtime::precompiled::Image;
use shimmer_runtime::wgsl::Api;

use super::build::Build;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    Auto,
    Cpu,
    Interp,
    Cuda(usize),
    Metal,
    Vulkan,
    /// The GPU's schedule, run by the interpreter on one core. It is how tests reach that schedule without a GPU.
    Rehearsal,
}

impl Device {
    pub fn api(self) -> Option<Api> {
        match self {
            Device::Metal => Some(Api::Metal),
            Device::Vulkan => Some(Api::Vulkan),
            _ => None,
        }
    }
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Ok(match name {
            "auto" | "" => Device::Auto,
            "cpu" => Device::Cpu,
            "interp" => Device::Interp,
            "cuda" => Device::Cuda(0),
            "rehearsal" => Device::Rehearsal,
            "metal" => Device::Metal,
            "vulkan" => Device::Vulkan,
            _ => {
                let ordinal = name.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok());
                Device::Cuda(ordinal.ok_or("the devices are auto, cpu, interp, cuda, cuda:N, metal and vulkan")?)
            }
        })
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Device::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

#[cfg(feature = "cuda")]
pub fn has_cuda() -> bool {
    // Looking takes system calls, which would outweigh a small run.
    static IS_PRESENT: std::sync::LazyLock<bool> = std::sync::LazyLock::new(cuda::is_present);
    *IS_PRESENT
}

#[cfg(feature = "cuda")]
pub fn open_cuda(starting: Starting, build: &Build, images: Arc<[Image]>) -> Result<Box<dyn Accelerator>, DeviceError> {
    Ok(Box::new(starting.finish(&build.schedule.plan, build.routines(), images)?))
}

/// Compiles kernels for a compute capability, written without its dot. This needs no GPU.
#[cfg(feature = "cuda")]
pub fn to_ptx(kernels: &[&KernelSource], architecture: u32) -> Result<Vec<String>, DeviceError> {
    let nvrtc = cuda::Nvrtc::load()?;
    kernels.iter().map(|kernel| nvrtc.ptx(kernel, architecture)).collect()
}

/// The kernels of the builds for GPUs of these architectures, and the libraries that the builds need beside cuBLAS.
#[cfg(feature = "cuda")]
pub fn precompile(
    builds: &[Arc<Build>],
    architectures: &[u32],
) -> Result<(Vec<Image>, Vec<&'static str>), DeviceError> {
    let plans: Vec<_> = builds.iter().map(|build| (&build.schedule.plan, build.routines())).collect();
    Ok((cuda::precompile(&plans, architectures)?, cuda::libraries(plans[0].0)))
}

#[cfg(not(feature = "cuda"))]
pub fn precompile(_: &[Arc<Build>], _: &[u32]) -> Result<(Vec<Image>, Vec<&'static str>), DeviceError> {
    Err(built_without_cuda())
}

#[cfg(not(feature = "cuda"))]
pub fn has_cuda() -> bool {
    false
}

#[cfg(not(feature = "cuda"))]
pub struct Starting;

#[cfg(not(feature = "cuda"))]
impl Starting {
    pub fn begin(_: usize) -> Starting {
        Starting
    }
}

#[cfg(not(feature = "cuda"))]
pub fn open_cuda(_: Starting, _: &Build, _: Arc<[Image]>) -> Result<Box<dyn Accelerator>, DeviceError> {
    Err(built_without_cuda())
}

#[cfg(not(feature = "cuda"))]
pub fn to_ptx(_: &[&KernelSource], _: u32) -> Result<Vec<String>, DeviceError> {
    Err(built_without_cuda())
}

#[cfg(not(feature = "cuda"))]
fn built_without_cuda() -> DeviceError {
    let (message, help) = ("this Shimmer was built without CUDA", "build it with `--features cuda`");
    DeviceError::Unavailable { message: message.into(), help: help.into() }
}
