//! What a machine has of NVIDIA's.

use std::ffi::c_int;
use std::path::PathBuf;

use super::driver::{self, Gpu, calls};
use super::library::{Library, Package};
use super::queue::Queue;
use super::{algebra, blas, nvrtc};
use crate::device::DeviceError;

pub struct Survey {
    /// The newest version of CUDA that the driver runs.
    pub driver: Result<String, DeviceError>,
    pub gpus: Vec<Result<GpuFound, DeviceError>>,
    /// NVRTC, cuBLAS, cuSOLVER and cuFFT.
    pub libraries: [LibrarySought; 4],
    /// Where compiled kernels are kept, if there is a private place for them.
    pub cache: Option<PathBuf>,
}

pub struct GpuFound {
    pub name: String,
    pub capability: String,
    pub used_bytes: usize,
    pub total_bytes: usize,
}

pub struct LibrarySought {
    pub title: &'static str,
    /// Completes "It serves to".
    pub purpose: &'static str,
    /// Its version, and its file.
    pub found: Result<(String, PathBuf), DeviceError>,
}

/// Starts every GPU, and opens every library.
pub fn survey() -> Survey {
    let version = driver::driver_version().and_then(|version| driver::start_driver().map(|()| version));
    let count = version.as_ref().map_or(0, |_| driver::count().unwrap_or(0));
    let major = version.as_ref().ok().map(|version| version / 1000);
    let seek = |package: &Package| {
        let found = package.open(major, |library| Ok((version_of(library, package.stem)?, library.path.clone())));
        LibrarySought { title: package.title, purpose: package.purpose, found }
    };
    Survey {
        gpus: (0..count).map(describe).collect(),
        libraries: [&nvrtc::PACKAGE, &blas::PACKAGE, &algebra::SOLVER, &algebra::FFT].map(seek),
        driver: version.map(|version| format!("{}.{}", version / 1000, version % 1000 / 10)),
        cache: crate::cache::Cache::open("cuda").map(|cache| cache.folder),
    }
}

fn describe(ordinal: usize) -> Result<GpuFound, DeviceError> {
    let (gpu, mut free, mut total_bytes) = (Gpu::find(ordinal)?, 0, 0);
    // SAFETY: the pointers are to locals.
    let ask = || unsafe { calls::cuMemGetInfo_v2(&mut free, &mut total_bytes) };
    Queue::new(gpu.context()?)?.call("give its memory", ask)?;
    Ok(GpuFound {
        name: gpu.name,
        capability: driver::dotted(gpu.architecture),
        used_bytes: total_bytes - free,
        total_bytes,
    })
}

fn version_of(library: &Library, stem: &str) -> Result<String, String> {
    type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
    type Property = unsafe extern "C" fn(c_int, *mut c_int) -> c_int;
    let [mut major, mut minor, mut patch] = [0; 3];
    // SAFETY: the types are those of NVIDIA's headers, whose properties 0 to 2 are the parts of the version.
    unsafe {
        if stem == nvrtc::PACKAGE.stem {
            library.function::<Version>("nvrtcVersion")?(&mut major, &mut minor);
            return Ok(format!("{major}.{minor}"));
        }
        let property = library.function::<Property>(&format!("{stem}GetProperty"))?;
        (0..).zip([&mut major, &mut minor, &mut patch]).for_each(|(number, part)| _ = property(number, part));
    }
    Ok(format!("{major}.{minor}.{patch}"))
}
