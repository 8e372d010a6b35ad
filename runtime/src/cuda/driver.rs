//! Finding the NVIDIA driver and a GPU.

use std::env;
use std::ffi::{CStr, c_int};
use std::path::Path;
use std::ptr;

use cudarc::driver::sys::{self, CUcontext, CUdevice, CUdevice_attribute, CUgraph, CUgraphNode, CUresult, CUstream};

use crate::device::DeviceError;

/// cudarc panics on a symbol that the driver lacks. So we call only these, and look for them all first.
macro_rules! entry_points {
    ($($name:ident)*) => {
        pub mod calls {
            pub use cudarc::driver::sys::{$($name),*};
        }
        const ENTRY_POINTS: &[&str] = &[$(stringify!($name)),*];
    };
}

entry_points! {
    cuInit cuDriverGetVersion cuGetErrorString
    cuDeviceGet cuDeviceGetCount cuDeviceGetName cuDeviceGetAttribute cuDevicePrimaryCtxRetain
    cuCtxPushCurrent_v2 cuCtxPopCurrent_v2
    cuStreamCreate cuStreamSynchronize cuStreamWaitEvent cuStreamDestroy_v2
    cuStreamBeginCapture_v2 cuStreamEndCapture cuGraphInstantiateWithFlags cuGraphExecKernelNodeSetParams_v2
    cuGraphLaunch cuGraphExecDestroy cuGraphDestroy
    cuEventCreate cuEventRecord cuEventSynchronize cuEventDestroy_v2
    cuMemGetInfo_v2 cuMemAlloc_v2 cuMemFree_v2 cuMemHostAlloc cuMemFreeHost cuMemHostGetDevicePointer_v2
    cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpyDtoDAsync_v2 cuMemsetD8Async
    cuModuleLoadData cuModuleUnload cuModuleGetFunction cuModuleGetGlobal_v2 cuFuncSetAttribute cuLaunchKernel
    cuLaunchCooperativeKernel
}

const OLDEST_CUDA: u32 = 12;
const OLDEST_ARCHITECTURE: u32 = 70;
const UPDATE: &str = "install release 525 or later of the NVIDIA driver, from https://www.nvidia.com/drivers";

/// Whether this machine seems to have an NVIDIA GPU. It looks at a few file names, and starts nothing.
pub fn is_present() -> bool {
    // Whoever names a GPU there expects one, and wants to hear if its driver is missing.
    if let Ok(devices) = env::var("CUDA_VISIBLE_DEVICES") {
        return !matches!(devices.trim(), "" | "-1");
    }
    if cfg!(windows) {
        env::var_os("SystemRoot").is_some_and(|root| Path::new(&root).join("System32/nvcuda.dll").exists())
    } else {
        let signs = ["/dev/nvidiactl", "/proc/driver/nvidia/version", "/usr/lib/wsl/lib/libcuda.so.1"];
        signs.iter().any(|sign| Path::new(sign).exists())
    }
}

#[derive(Clone, Copy)]
pub struct Capacity {
    pub multiprocessors: u32,
    /// The most that one block may have.
    pub shared_bytes: u32,
}

/// A GPU that can run our kernels.
pub struct Gpu {
    pub name: String,
    /// The compute capability without its dot.
    pub architecture: u32,
    pub capacity: Capacity,
    /// The newest major version of CUDA that the driver runs.
    pub cuda_major: u32,
    pub ordinal: usize,
    device: CUdevice,
}

impl Gpu {
    pub fn find(ordinal: usize) -> Result<Gpu, DeviceError> {
        let cuda_major = load_driver()?;
        start_driver()?;
        let device = find_device(ordinal)?;
        let (name, architecture, capacity) = describe(device)?;
        if architecture < OLDEST_ARCHITECTURE {
            let message = format!("the {name} is too old: its compute capability is {}", dotted(architecture));
            return Err(unavailable(message, format!("use a GPU of {} or later", dotted(OLDEST_ARCHITECTURE))));
        }
        Ok(Gpu { name, architecture, capacity, cuda_major, ordinal, device })
    }

    /// The device's primary context. It is kept until the process ends, as making one takes a third of a second.
    pub fn context(&self) -> Result<CUcontext, DeviceError> {
        let (Gpu { name, device, .. }, mut context) = (self, ptr::null_mut());
        // SAFETY: the device is valid, and the pointer is to a local.
        match unsafe { calls::cuDevicePrimaryCtxRetain(&mut context, *device) } {
            CUresult::CUDA_SUCCESS => Ok(context),
            refusal => Err(unavailable(
                format!("the {name} cannot be started: {}", reason(refusal)),
                "see with `nvidia-smi` whether another program holds the GPU or its memory",
            )),
        }
    }
}

pub fn dotted(architecture: u32) -> String {
    format!("{}.{}", architecture / 10, architecture % 10)
}

/// `action` completes "the GPU could not …".
pub fn check(result: CUresult, action: &str) -> Result<(), DeviceError> {
    match result {
        CUresult::CUDA_SUCCESS => Ok(()),
        _ => Err(DeviceError::Failed(format!("the GPU could not {action}: {}", reason(result)))),
    }
}

/// The one node that the next work on a capturing stream would follow.
pub fn last_captured(stream: CUstream) -> Result<CUgraphNode, DeviceError> {
    type Query = unsafe extern "C" fn(
        CUstream,
        *mut c_int,
        *mut u64,
        *mut CUgraph,
        *mut *const CUgraphNode,
        *mut usize,
    ) -> CUresult;
    let refusal = || DeviceError::Failed("the GPU could not follow a graph's recording".to_owned());
    let (mut status, mut nodes, mut count) = (0, ptr::null(), 0);
    // SAFETY: the type is that of cuda.h, whose later versions of the function not every driver has. The pointers are
    // to locals or optional, and the driver points `nodes` at `count` handles.
    unsafe {
        let query = sys::culib().get::<Query>(b"cuStreamGetCaptureInfo_v2").map_err(|_| refusal())?;
        check(query(stream, &mut status, ptr::null_mut(), ptr::null_mut(), &mut nodes, &mut count), "record a graph")?;
        if count == 1 { Ok(*nodes) } else { Err(refusal()) }
    }
}

fn reason(result: CUresult) -> String {
    let mut text = ptr::null();
    // SAFETY: the driver leaves the pointer null, or points it at a static string.
    unsafe {
        calls::cuGetErrorString(result, &mut text);
        if text.is_null() { format!("{result:?}") } else { CStr::from_ptr(text).to_string_lossy().into_owned() }
    }
}

fn unavailable(message: impl Into<String>, help: impl Into<String>) -> DeviceError {
    DeviceError::Unavailable { message: message.into(), help: help.into() }
}

/// Gives the major version of CUDA that the driver runs. This is quick, as it does not start the driver.
pub fn load_driver() -> Result<u32, DeviceError> {
    driver_version().map(|version| version / 1000)
}

/// As 1000 × major + 10 × minor.
pub fn driver_version() -> Result<u32, DeviceError> {
    // SAFETY: opening the driver runs only its own initialisers.
    if !unsafe { sys::is_culib_present() } {
        let file = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        let help = if cfg!(target_os = "macos") {
            "macOS has no CUDA; choose another device".to_owned()
        } else {
            format!("{UPDATE}; a container must also be given the GPU, as by `docker run --gpus all`")
        };
        return Err(unavailable(format!("CUDA needs the NVIDIA driver, and {file} was not found"), help));
    }
    // SAFETY: the library is present, and the symbols are only looked up.
    let missing = ENTRY_POINTS.iter().find(|name| unsafe { sys::culib().get::<*const ()>(name.as_bytes()).is_err() });
    if let Some(name) = missing {
        return Err(unavailable(format!("the NVIDIA driver is too old: it has no `{name}`"), UPDATE));
    }

    let mut version = 0;
    // SAFETY: the pointer is to a local.
    let asked = unsafe { calls::cuDriverGetVersion(&mut version) };
    // Starting says better what is wrong.
    check(asked, "give its driver's version").map_err(|error| start_driver().err().unwrap_or(error))?;
    match version as u32 / 1000 {
        OLDEST_CUDA.. => Ok(version as u32),
        major => Err(unavailable(format!("the NVIDIA driver is too old: it runs only CUDA {major}"), UPDATE)),
    }
}

pub fn start_driver() -> Result<(), DeviceError> {
    // SAFETY: takes no pointer.
    match unsafe { calls::cuInit(0) } {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_NO_DEVICE => Err(no_gpu()),
        CUresult::CUDA_ERROR_STUB_LIBRARY => {
            let help = "take the toolkit's `stubs` folder off the library path, and install the driver";
            Err(unavailable("the NVIDIA driver that was found is only a stub", help))
        }
        refusal => {
            let help = "see whether `nvidia-smi` works; a driver that was just updated needs a restart";
            Err(unavailable(format!("the NVIDIA driver cannot start: {}", reason(refusal)), help))
        }
    }
}

fn no_gpu() -> DeviceError {
    unavailable("the NVIDIA driver finds no GPU", "check `nvidia-smi`, and that CUDA_VISIBLE_DEVICES hides none")
}

/// Of GPUs, once the driver is loaded.
pub fn count() -> Result<usize, DeviceError> {
    let mut count = 0;
    // SAFETY: the pointer is to a local.
    check(unsafe { calls::cuDeviceGetCount(&mut count) }, "be counted")?;
    Ok(count as usize)
}

fn find_device(ordinal: usize) -> Result<CUdevice, DeviceError> {
    let (count, mut device) = (count()?, 0);
    if ordinal >= count {
        let help = match count {
            0 => return Err(no_gpu()),
            1 => "the only one is cuda:0".to_owned(),
            _ => format!("the GPUs are cuda:0 to cuda:{}", count - 1),
        };
        return Err(unavailable(format!("there is no GPU cuda:{ordinal}"), help));
    }
    // SAFETY: the pointer is to a local.
    check(unsafe { calls::cuDeviceGet(&mut device, ordinal as c_int) }, "be opened")?;
    Ok(device)
}

/// The device's name, architecture and capacity.
fn describe(device: CUdevice) -> Result<(String, u32, Capacity), DeviceError> {
    let mut name = [0u8; 256];
    // SAFETY: the driver writes no more than the given length.
    check(unsafe { calls::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device) }, "give its name")?;
    let name = CStr::from_bytes_until_nul(&name).unwrap_or(c"GPU").to_string_lossy().into_owned();

    let attribute = |attribute| {
        let mut value = 0;
        // SAFETY: the pointer is to a local.
        check(unsafe { calls::cuDeviceGetAttribute(&mut value, attribute, device) }, "describe itself")?;
        Ok(value as u32)
    };
    let major = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let capacity = Capacity {
        multiprocessors: attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        shared_bytes: attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
    };
    Ok((name, 10 * major + minor, capacity))
}
