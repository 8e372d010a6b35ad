//! LU factors, and solves with them, on cuSOLVER.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::CUstream;

use super::decompose::Routines;
use crate::algebra::Job;
use crate::cuda::library::{Library, Package};
use crate::cuda::queue::Queue;
use crate::device::{Address, DeviceError};
use crate::scalar::Scalar;

pub const PACKAGE: Package = Package {
    title: "cuSOLVER",
    purpose: "factor large matrices on an NVIDIA GPU",
    stem: "cusolver",
    version_lag: 1,
    windows_suffix: "",
    companions: &["nvJitLink", "cublasLt", "cublas"],
    wheel: "cusolver",
};

const AS_IT_IS: c_int = 0;
const TRANSPOSED: c_int = 1;
const ADJOINT: c_int = 2;
/// The most elements that one call is given to solve for, as it counts in 32 bits.
const MOST_ELEMENTS: usize = 1 << 30;

/// 0 is success.
pub type Status = c_int;
pub type Handle = *mut c_void;

/// The functions for one type of number. Each matrix is an address and a leading dimension.
struct Typed {
    work_size: unsafe extern "C" fn(Handle, c_int, c_int, u64, c_int, *mut c_int) -> Status,
    factor: unsafe extern "C" fn(Handle, c_int, c_int, u64, c_int, u64, u64, u64) -> Status,
    substitute: unsafe extern "C" fn(Handle, c_int, c_int, c_int, u64, c_int, u64, u64, c_int, u64) -> Status,
    routines: Routines,
}

struct Functions {
    create: unsafe extern "C" fn(*mut Handle) -> Status,
    destroy: unsafe extern "C" fn(Handle) -> Status,
    set_stream: unsafe extern "C" fn(Handle, CUstream) -> Status,
    /// Real and then complex, each in single and then double precision.
    typed: [Typed; 4],
}

impl Functions {
    fn bind(library: &Library) -> Result<Functions, String> {
        // SAFETY: the types are those of cusolverDn.h.
        unsafe {
            let typed = |letter: char| -> Result<Typed, String> {
                Ok(Typed {
                    work_size: library.function(&format!("cusolverDn{letter}getrf_bufferSize"))?,
                    factor: library.function(&format!("cusolverDn{letter}getrf"))?,
                    substitute: library.function(&format!("cusolverDn{letter}getrs"))?,
                    routines: Routines::bind(library, letter)?,
                })
            };
            Ok(Functions {
                create: library.function("cusolverDnCreate")?,
                destroy: library.function("cusolverDnDestroy")?,
                set_stream: library.function("cusolverDnSetStream")?,
                typed: [typed('S')?, typed('D')?, typed('C')?, typed('Z')?],
            })
        }
    }
}

pub struct Solver {
    queue: Arc<Queue>,
    functions: Functions,
    handle: Handle,
}

// SAFETY: a cuSOLVER handle may move between threads.
unsafe impl Send for Solver {}

impl Solver {
    pub fn load(queue: &Arc<Queue>, cuda_major: u32) -> Result<Solver, DeviceError> {
        let (functions, mut handle) = (PACKAGE.open(Some(cuda_major), Functions::bind)?, ptr::null_mut());
        // SAFETY: the pointer is to a local.
        check(queue.enter(|| unsafe { (functions.create)(&mut handle) }), "start")?;
        let solver = Solver { queue: queue.clone(), functions, handle };
        // SAFETY: the handle and the stream are live.
        check(queue.enter(|| unsafe { (solver.functions.set_stream)(handle, queue.stream()) }), "start")?;
        Ok(solver)
    }

    /// Room for the swaps of one matrix, and after them for a status that the pivots make needless.
    pub fn swap_bytes(job: &Job) -> usize {
        (job.length + 1) * size_of::<c_int>()
    }

    fn status_in(job: &Job, swaps: Address) -> u64 {
        swaps.0 + (job.length * size_of::<c_int>()) as u64
    }

    fn typed(&self, job: &Job) -> &Typed {
        &self.functions.typed[2 * usize::from(job.routine.is_complex()) + usize::from(job.element == Scalar::F64)]
    }

    pub fn routines(&self, job: &Job) -> &Routines {
        &self.typed(job).routines
    }

    /// `action` says what failed, if it does.
    pub fn call(&self, function: impl FnOnce(Handle) -> Status, action: &str) -> Result<(), DeviceError> {
        check(self.queue.enter(|| function(self.handle)), action)
    }

    pub fn work_bytes(&self, job: &Job, matrix: Address) -> Result<usize, DeviceError> {
        let (n, mut count) = (job.length as c_int, 0);
        // SAFETY: the handle is live, and the only pointer into the host is to a local.
        let status =
            self.queue.enter(|| unsafe { (self.typed(job).work_size)(self.handle, n, n, matrix.0, n, &mut count) });
        check(status, "factor a matrix")?;
        let count =
            usize::try_from(count).map_err(|_| DeviceError::Failed("the matrix is too large for cuSOLVER".into()))?;
        Ok(count * job.number_bytes())
    }

    pub fn factor(&self, job: &Job, matrix: Address, swaps: Address, work: Address) -> Result<(), DeviceError> {
        let (n, factor, status) = (job.length as c_int, self.typed(job).factor, Self::status_in(job, swaps));
        // SAFETY: the handle is live, and no pointer is into the host.
        check(
            self.queue.enter(|| unsafe { factor(self.handle, n, n, matrix.0, n, work.0, swaps.0, status) }),
            "factor a matrix",
        )
    }

    pub fn substitute(
        &self,
        job: &Job,
        adjoint: bool,
        factors: Address,
        swaps: Address,
        vectors: Address,
    ) -> Result<(), DeviceError> {
        let operation = match (adjoint, job.routine.is_complex()) {
            (false, _) => AS_IT_IS,
            (true, false) => TRANSPOSED,
            (true, true) => ADJOINT,
        };
        let (n, substitute, status) = (job.length as c_int, self.typed(job).substitute, Self::status_in(job, swaps));
        let most = MOST_ELEMENTS / job.length;
        (0..job.vectors).step_by(most).try_for_each(|first| {
            let count = most.min(job.vectors - first) as c_int;
            let start = vectors.0 + (first * job.length * job.number_bytes()) as u64;
            // SAFETY: the handle is live, and no pointer is into the host.
            let solve =
                || unsafe { substitute(self.handle, operation, n, count, factors.0, n, swaps.0, start, n, status) };
            check(self.queue.enter(solve), "solve")
        })
    }
}

impl Drop for Solver {
    fn drop(&mut self) {
        // SAFETY: nothing uses the handle after this.
        self.queue.enter(|| unsafe { (self.functions.destroy)(self.handle) });
    }
}

fn check(status: Status, action: &str) -> Result<(), DeviceError> {
    let reason = match status {
        0 => return Ok(()),
        2 => "the GPU has no room".to_owned(),
        _ => format!("its status was {status}"),
    };
    Err(DeviceError::Failed(format!("cuSOLVER could not {action}: {reason}")))
}
