//! Matrix products on cuBLAS.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::Arc;

use cudarc::cublas::sys::{
    cublasComputeType_t as Compute, cublasGemmAlgo_t as Algorithm, cublasHandle_t as Handle, cublasMath_t as Math,
    cublasOperation_t as Operation, cudaDataType as Data,
};
use cudarc::driver::sys::CUstream;

use super::library::{Library, Package};
use super::queue::Queue;
use crate::device::{Address, DeviceError, Product, Strides};
use crate::scalar::Scalar;

pub const PACKAGE: Package = Package {
    title: "cuBLAS",
    purpose: "multiply matrices on an NVIDIA GPU",
    stem: "cublas",
    version_lag: 0,
    windows_suffix: "",
    companions: &["cublasLt"],
    wheel: "cublas",
};

/// What NVIDIA advises for its largest GPUs.
pub const WORKSPACE_BYTES: usize = 32 << 20;

/// 0 is success.
type Status = c_int;

/// After the sizes and α, each matrix is an address, a type, a leading dimension and a batch stride.
#[rustfmt::skip]
type Gemm = unsafe extern "C" fn(
    Handle, Operation, Operation, i64, i64, i64, *const c_void,
    u64, Data, i64, i64,
    u64, Data, i64, i64,
    *const c_void,
    u64, Data, i64, i64,
    i64, Compute, Algorithm,
) -> Status;

struct Functions {
    create: unsafe extern "C" fn(*mut Handle) -> Status,
    destroy: unsafe extern "C" fn(Handle) -> Status,
    set_stream: unsafe extern "C" fn(Handle, CUstream) -> Status,
    set_workspace: unsafe extern "C" fn(Handle, u64, usize) -> Status,
    set_math: unsafe extern "C" fn(Handle, Math) -> Status,
    describe: unsafe extern "C" fn(Status) -> *const c_char,
    gemm: Gemm,
}

impl Functions {
    fn bind(library: &Library) -> Result<Functions, String> {
        // SAFETY: the types are those of cublas_api.h.
        unsafe {
            Ok(Functions {
                create: library.function("cublasCreate_v2")?,
                destroy: library.function("cublasDestroy_v2")?,
                set_stream: library.function("cublasSetStream_v2")?,
                set_workspace: library.function("cublasSetWorkspace_v2")?,
                set_math: library.function("cublasSetMathMode")?,
                describe: library.function("cublasGetStatusString")?,
                gemm: library.function("cublasGemmStridedBatchedEx_64")?,
            })
        }
    }

    fn check(&self, status: Status, action: &str) -> Result<(), DeviceError> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: cuBLAS gives a static string for any status.
        let reason = unsafe { CStr::from_ptr((self.describe)(status)) }.to_string_lossy();
        Err(DeviceError::Failed(format!("cuBLAS could not {action}: {reason}")))
    }
}

pub struct Blas {
    queue: Arc<Queue>,
    functions: Functions,
    handle: Handle,
}

// SAFETY: a cuBLAS handle may move between threads.
unsafe impl Send for Blas {}

impl Blas {
    /// Only brings the library into memory, which needs no GPU and is most of the time that [`Blas::load`] takes.
    pub fn preload(cuda_major: u32) {
        let _ = PACKAGE.open(Some(cuda_major), Functions::bind);
    }

    /// Without a `workspace` of [`WORKSPACE_BYTES`], cuBLAS would allocate inside each graph.
    pub fn load(queue: &Arc<Queue>, cuda_major: u32, workspace: Address) -> Result<Blas, DeviceError> {
        let functions = PACKAGE.open(Some(cuda_major), Functions::bind)?;
        let mut handle = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        functions.check(queue.enter(|| unsafe { (functions.create)(&mut handle) }), "start")?;
        let blas = Blas { queue: queue.clone(), functions, handle };
        let functions = &blas.functions;
        // SAFETY: the handle and the stream are live. This mode rounds neither `f32` to TF32 nor partial sums to halves.
        queue.enter(|| unsafe {
            functions.check((functions.set_stream)(handle, queue.stream()), "start")?;
            functions.check((functions.set_workspace)(handle, workspace.0, WORKSPACE_BYTES), "start")?;
            functions
                .check((functions.set_math)(handle, Math::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "start")
        })?;
        Ok(blas)
    }

    pub fn multiply(&self, product: &Product, left: Address, right: Address, out: Address) -> Result<(), DeviceError> {
        let (data, result) = (data_type(product.element)?, data_type(product.result)?);
        let (compute, one) = match product.element {
            Scalar::F64 => (Compute::CUBLAS_COMPUTE_64F, 1f64.to_bits()),
            _ => (Compute::CUBLAS_COMPUTE_32F, u64::from(1f32.to_bits())),
        };
        let zero = 0u64;
        let (alpha, beta) = (ptr::from_ref(&one).cast(), ptr::from_ref(&zero).cast());
        // cuBLAS stores by columns, so it sees every matrix transposed: outᵀ = rightᵀ leftᵀ.
        let a = Operand::new(right, product.element, product.right, product.columns);
        let b = Operand::new(left, product.element, product.left, product.depth);
        let [m, n, k, batch] = [product.columns, product.rows, product.depth, product.batch].map(|size| size as i64);
        // SAFETY: the handle is live, and the only pointers into the host are to the two factors.
        #[rustfmt::skip]
        let status = self.queue.enter(|| unsafe {
            (self.functions.gemm)(
                self.handle, a.operation, b.operation, m, n, k, alpha,
                a.address, data, a.leading, a.batch,
                b.address, data, b.leading, b.batch,
                beta,
                out.0, result, m, m * n,
                batch, compute, Algorithm::CUBLAS_GEMM_DEFAULT,
            )
        });
        self.functions.check(status, "multiply matrices")
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        // SAFETY: nothing uses the handle after this.
        self.queue.enter(|| unsafe { (self.functions.destroy)(self.handle) });
    }
}

fn data_type(ty: Scalar) -> Result<Data, DeviceError> {
    match ty {
        Scalar::F16 => Ok(Data::CUDA_R_16F),
        Scalar::Bf16 => Ok(Data::CUDA_R_16BF),
        Scalar::F32 => Ok(Data::CUDA_R_32F),
        Scalar::F64 => Ok(Data::CUDA_R_64F),
        other => Err(DeviceError::Failed(format!("cuBLAS cannot multiply matrices of {other}"))),
    }
}

/// The transpose of a matrix, in cuBLAS's terms.
struct Operand {
    address: u64,
    operation: Operation,
    leading: i64,
    batch: i64,
}

impl Operand {
    fn new(block: Address, element: Scalar, strides: Strides, columns: usize) -> Operand {
        // Both strides are 1 in a single row or column, and then only one reading has a valid leading dimension.
        let (operation, leading) = if strides.column == 1 && strides.row >= columns {
            (Operation::CUBLAS_OP_N, strides.row)
        } else {
            (Operation::CUBLAS_OP_T, strides.column)
        };
        let address = block.0 + (strides.offset * element.bytes()) as u64;
        Operand { address, operation, leading: leading as i64, batch: strides.batch as i64 }
    }
}
