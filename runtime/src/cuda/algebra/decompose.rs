//! Cholesky, QR, eigenvalue and singular value decompositions on cuSOLVER.

use std::ffi::{c_int, c_schar};

use super::solver::{Handle, Solver, Status};
use super::{THREADS, launch, source, with_block};
use crate::algebra::{Decomposition, Job};
use crate::cuda::library::Library;
use crate::device::{Accelerator, Address, DeviceError};

const LOWER: c_int = 0;
const WITH_VECTORS: c_int = 1;
const THIN: c_schar = b'S' as c_schar;

type Int = c_int;
type Count = *mut c_int;

/// The functions for one type of number, each after the one that says how much work space it needs.
#[rustfmt::skip]
pub struct Routines {
    cholesky_size: unsafe extern "C" fn(Handle, Int, Int, u64, Int, Count) -> Status,
    cholesky: unsafe extern "C" fn(Handle, Int, Int, u64, Int, u64, Int, u64) -> Status,
    reflect_size: unsafe extern "C" fn(Handle, Int, Int, u64, Int, Count) -> Status,
    reflect: unsafe extern "C" fn(Handle, Int, Int, u64, Int, u64, u64, Int, u64) -> Status,
    multiply_size: unsafe extern "C" fn(Handle, Int, Int, Int, u64, Int, u64, Count) -> Status,
    multiply: unsafe extern "C" fn(Handle, Int, Int, Int, u64, Int, u64, u64, Int, u64) -> Status,
    eigen_size: unsafe extern "C" fn(Handle, Int, Int, Int, u64, Int, u64, Count) -> Status,
    eigen: unsafe extern "C" fn(Handle, Int, Int, Int, u64, Int, u64, u64, Int, u64) -> Status,
    singular_size: unsafe extern "C" fn(Handle, Int, Int, Count) -> Status,
    singular: unsafe extern "C" fn(Handle, c_schar, c_schar, Int, Int, u64, Int, u64, u64, Int, u64, Int, u64, Int, u64, u64) -> Status,
}

impl Routines {
    /// `letter` is LAPACK's for the type.
    pub fn bind(library: &Library, letter: char) -> Result<Self, String> {
        let (multiply, eigen) = if matches!(letter, 'S' | 'D') { ("orgqr", "syevd") } else { ("ungqr", "heevd") };
        let name = |routine| format!("cusolverDn{letter}{routine}");
        let size = |routine| name(routine) + "_bufferSize";
        // SAFETY: the types are those of cusolverDn.h.
        unsafe {
            Ok(Routines {
                cholesky_size: library.function(&size("potrf"))?,
                cholesky: library.function(&name("potrf"))?,
                reflect_size: library.function(&size("geqrf"))?,
                reflect: library.function(&name("geqrf"))?,
                multiply_size: library.function(&size(multiply))?,
                multiply: library.function(&name(multiply))?,
                eigen_size: library.function(&size(eigen))?,
                eigen: library.function(&name(eigen))?,
                singular_size: library.function(&size("gesvd"))?,
                singular: library.function(&name("gesvd"))?,
            })
        }
    }
}

/// Decomposes each item of the batch in turn.
pub fn run(
    gpu: &mut dyn Accelerator,
    solver: &Solver,
    job: &Job,
    kind: Decomposition,
    data: Address,
) -> Result<(), DeviceError> {
    let too_large = || DeviceError::Failed("the matrix is too large for cuSOLVER".into());
    c_int::try_from(job.length * job.vectors).map_err(|_| too_large())?;
    let (number, routines) = (job.number_bytes() as u64, solver.routines(job));
    let (m, n, stride) = (kind.matrix_rows(job.length, job.vectors) as Int, job.vectors as Int, job.length as Int);
    let room = |numbers: Int| (numbers as u64 * number).next_multiple_of(256);
    let factors = if kind == Decomposition::Singular { [room(m * n), room(n * n)] } else { [0, 0] };
    let bytes = room(1) + 2 * room(n) + factors[0] + factors[1];

    let copy = |gpu: &mut dyn Accelerator, from: u64, from_stride: Int, to: u64, rows: Int| {
        let scalars = [rows, from_stride, stride].map(|size| size as u64);
        let source = source(job, "copy_columns", THREADS, THREADS);
        launch(gpu, source, (rows * n) as u64, &[Address(from), Address(to)], &scalars)
    };
    let with_work = |gpu: &mut dyn Accelerator,
                     size: &dyn Fn(Handle, Count) -> Status,
                     routine: &dyn Fn(Handle, u64, Int) -> Status| {
        let mut count = 0;
        solver.call(|handle| size(handle, &mut count), "decompose a matrix")?;
        let bytes = usize::try_from(count).map_err(|_| too_large())?.max(1) * job.number_bytes();
        with_block(gpu, bytes, |_, work| solver.call(|handle| routine(handle, work.0, count), "decompose a matrix"))
    };
    with_block(gpu, bytes as usize, |gpu, Address(status)| {
        let (values, spare) = (status + room(1), status + room(1) + room(n));
        let (left, right) = (spare + room(n), spare + room(n) + factors[0]);
        (0..job.batch as u64).try_for_each(|item| {
            let a = data.0 + item * (stride * n) as u64 * number;
            let row = |row: Int| a + row as u64 * number;
            // SAFETY: the handle is live, each address has the room that the routine needs, and the only pointer into
            // the host is to the count.
            #[rustfmt::skip]
            unsafe {
                match kind {
                    Decomposition::Cholesky => with_work(
                        gpu,
                        &|handle, count| (routines.cholesky_size)(handle, LOWER, n, a, stride, count),
                        &|handle, work, size| (routines.cholesky)(handle, LOWER, n, a, stride, work, size, status),
                    )?,
                    Decomposition::Qr => {
                        with_work(
                            gpu,
                            &|handle, count| (routines.reflect_size)(handle, m, n, a, stride, count),
                            &|handle, work, size| (routines.reflect)(handle, m, n, a, stride, spare, work, size, status),
                        )?;
                        copy(gpu, a, stride, row(m), n)?;
                        with_work(
                            gpu,
                            &|handle, count| (routines.multiply_size)(handle, m, n, n, a, stride, spare, count),
                            &|handle, work, size| (routines.multiply)(handle, m, n, n, a, stride, spare, work, size, status),
                        )?;
                    }
                    Decomposition::Eigen => with_work(
                        gpu,
                        &|handle, count| (routines.eigen_size)(handle, WITH_VECTORS, LOWER, n, a, stride, values, count),
                        &|handle, work, size| (routines.eigen)(handle, WITH_VECTORS, LOWER, n, a, stride, values, work, size, status),
                    )?,
                    Decomposition::Singular => {
                        with_work(
                            gpu,
                            &|handle, count| (routines.singular_size)(handle, m, n, count),
                            &|handle, work, size| (routines.singular)(handle, THIN, THIN, m, n, a, stride, values, left, m, right, n, work, size, spare, status),
                        )?;
                        copy(gpu, left, m, a, m)?;
                        copy(gpu, right, n, row(m), n)?;
                    }
                }
            };
            let has_values = matches!(kind, Decomposition::Eigen | Decomposition::Singular);
            let buffers = [status, values, row(stride - 1)].map(Address);
            let source = source(job, "put_values", THREADS, THREADS);
            launch(gpu, source, n as u64, &buffers, &[has_values.into(), stride as u64])
        })
    })
}
