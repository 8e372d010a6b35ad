//! The devices that can be asked for.

use std::fmt;
use std::str::FromStr;

#[cfg(feature = "cuda")]
use shimmer_runtime::cuda;
use shimmer_runtime::device::{Accelerator, DeviceError, KernelSource};

/// What one core of the interpreter gets through in a second, roughly, in the units of `Schedule::work`.
const WORK_PER_CORE_SECOND: f64 = 2e9;
/// What it takes to start a GPU, load its compiler and send it the inputs, roughly.
const GPU_START_SECONDS: f64 = 1.0;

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

/// Whether the CPU would take longer over this work than a GPU takes to start.
pub fn repays_gpu(work: f64) -> bool {
    let seconds_on_one_core = work / WORK_PER_CORE_SECOND;
    // Asking for the number of threads starts them, which small work never needs.
    seconds_on_one_core > GPU_START_SECONDS
        && seconds_on_one_core / rayon::current_num_threads() as f64 > GPU_START_SECONDS
}

#[cfg(feature = "cuda")]
pub fn has_cuda() -> bool {
    cuda::is_present()
}

#[cfg(feature = "cuda")]
pub fn open_cuda(ordinal: usize) -> Result<Box<dyn Accelerator>, DeviceError> {
    Ok(Box::new(cuda::Cuda::open(ordinal)?))
}

/// Compiles kernels for a compute capability, written without its dot. This needs no GPU.
#[cfg(feature = "cuda")]
pub fn to_ptx(kernels: &[&KernelSource], architecture: u32) -> Result<Vec<String>, DeviceError> {
    let nvrtc = cuda::Nvrtc::load()?;
    kernels.iter().map(|kernel| nvrtc.ptx(kernel, architecture)).collect()
}

#[cfg(not(feature = "cuda"))]
pub fn has_cuda() -> bool {
    false
}

#[cfg(not(feature = "cuda"))]
pub fn open_cuda(_: usize) -> Result<Box<dyn Accelerator>, DeviceError> {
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
