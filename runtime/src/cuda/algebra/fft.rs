//! Fourier transforms on cuFFT.

use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::CUstream;

use crate::algebra::Job;
use crate::cuda::library::{Library, Package};
use crate::cuda::queue::Queue;
use crate::device::{Address, DeviceError};
use crate::scalar::Scalar;

pub const PACKAGE: Package = Package {
    title: "cuFFT",
    purpose: "take large Fourier transforms on an NVIDIA GPU",
    stem: "cufft",
    version_lag: 1,
    windows_suffix: "",
    companions: &["nvJitLink"],
    wheel: "cufft",
};

/// Each plan holds tables on the GPU.
const MOST_PLANS: usize = 16;
const SINGLE_COMPLEX: c_int = 0x29;
const DOUBLE_COMPLEX: c_int = 0x69;

/// 0 is success.
type Status = c_int;
type Handle = c_int;
type Execute = unsafe extern "C" fn(Handle, u64, u64, c_int) -> Status;

/// After the rank and the lengths, the input and the output each have a layout that null leaves dense.
#[rustfmt::skip]
type MakePlan = unsafe extern "C" fn(
    Handle, c_int, *mut i64,
    *mut i64, i64, i64,
    *mut i64, i64, i64,
    c_int, i64, *mut usize,
) -> Status;

struct Functions {
    create: unsafe extern "C" fn(*mut Handle) -> Status,
    destroy: unsafe extern "C" fn(Handle) -> Status,
    set_stream: unsafe extern "C" fn(Handle, CUstream) -> Status,
    set_allocation: unsafe extern "C" fn(Handle, c_int) -> Status,
    set_work_area: unsafe extern "C" fn(Handle, u64) -> Status,
    make_plan: MakePlan,
    single: Execute,
    double: Execute,
}

impl Functions {
    fn bind(library: &Library) -> Result<Functions, String> {
        // SAFETY: the types are those of cufft.h.
        unsafe {
            Ok(Functions {
                create: library.function("cufftCreate")?,
                destroy: library.function("cufftDestroy")?,
                set_stream: library.function("cufftSetStream")?,
                set_allocation: library.function("cufftSetAutoAllocation")?,
                set_work_area: library.function("cufftSetWorkArea")?,
                make_plan: library.function("cufftMakePlanMany64")?,
                single: library.function("cufftExecC2C")?,
                double: library.function("cufftExecZ2Z")?,
            })
        }
    }
}

#[derive(Clone, Copy)]
pub struct Plan {
    /// The element, the batch and the length. A plan serves both directions.
    key: (Scalar, usize, usize),
    handle: Handle,
    pub work_bytes: usize,
}

pub struct Fft {
    queue: Arc<Queue>,
    functions: Functions,
    /// The most recently used last.
    plans: Vec<Plan>,
}

impl Fft {
    pub fn load(queue: &Arc<Queue>, cuda_major: u32) -> Result<Fft, DeviceError> {
        Ok(Fft { queue: queue.clone(), functions: PACKAGE.open(Some(cuda_major), Functions::bind)?, plans: Vec::new() })
    }

    /// It stays valid until the next is asked for.
    pub fn plan(&mut self, job: &Job) -> Result<Plan, DeviceError> {
        let key = (job.element, job.batch, job.length);
        let plan = match self.plans.iter().position(|plan| plan.key == key) {
            Some(position) => self.plans.remove(position),
            None => self.make_plan(key)?,
        };
        self.plans.push(plan);
        if self.plans.len() > MOST_PLANS {
            let oldest = self.plans.remove(0);
            self.destroy(oldest.handle);
        }
        Ok(plan)
    }

    fn make_plan(&self, key @ (element, batch, length): (Scalar, usize, usize)) -> Result<Plan, DeviceError> {
        let (functions, mut handle, mut work_bytes, mut length) = (&self.functions, 0, 0, length as i64);
        let (kind, dense) = (if element == Scalar::F32 { SINGLE_COMPLEX } else { DOUBLE_COMPLEX }, ptr::null_mut());
        // SAFETY: the pointer is to a local.
        check(self.queue.enter(|| unsafe { (functions.create)(&mut handle) }))?;
        // SAFETY: the handle and the stream are live, and the pointers are to locals.
        let made = self.queue.enter(|| unsafe {
            check((functions.set_allocation)(handle, 0))?;
            let (make, batch) = (functions.make_plan, batch as i64);
            check(make(handle, 1, &mut length, dense, 1, 0, dense, 1, 0, kind, batch, &mut work_bytes))?;
            check((functions.set_stream)(handle, self.queue.stream()))
        });
        made.inspect_err(|_| self.destroy(handle)).map(|()| Plan { key, handle, work_bytes })
    }

    pub fn transform(
        &self,
        plan: Plan,
        job: &Job,
        data: Address,
        work: Address,
        inverse: bool,
    ) -> Result<(), DeviceError> {
        let execute = if job.element == Scalar::F32 { self.functions.single } else { self.functions.double };
        // SAFETY: the plan is live, and no pointer is into the host.
        self.queue.enter(|| unsafe {
            check((self.functions.set_work_area)(plan.handle, work.0))?;
            check(execute(plan.handle, data.0, data.0, if inverse { 1 } else { -1 }))
        })
    }

    fn destroy(&self, handle: Handle) {
        // Queued work may still use the plan's tables.
        let _ = self.queue.wait();
        // SAFETY: nothing uses the handle after this.
        self.queue.enter(|| unsafe { (self.functions.destroy)(handle) });
    }
}

impl Drop for Fft {
    fn drop(&mut self) {
        self.plans.iter().for_each(|plan| self.destroy(plan.handle));
    }
}

fn check(status: Status) -> Result<(), DeviceError> {
    let reason = match status {
        0 => return Ok(()),
        2 => "the GPU has no room".to_owned(),
        8 => "it does not take this length".to_owned(),
        _ => format!("its status was {status}"),
    };
    Err(DeviceError::Failed(format!("cuFFT could not take a Fourier transform: {reason}")))
}
