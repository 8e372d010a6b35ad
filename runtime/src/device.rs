//! What the executor asks of a device.

use crate::algebra::Job;
use crate::attention::{Arrays, Attention, Extents};
use crate::scalar::Scalar;

/// How many values a failing kernel can record.
pub const FAILURE_VALUES: usize = 3;

/// How many queues of work an accelerator has.
pub const STREAMS: usize = 8;

/// What a kernel's `Fail` statement recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure {
    /// An index into the plan's faults.
    pub fault: u32,
    /// The bits of the reported values, as in a `Constant`.
    pub values: [u64; FAILURE_VALUES],
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum DeviceError {
    /// A driver, a library or the hardware is missing or unusable.
    #[error("{message}")]
    Unavailable { message: String, help: String },
    #[error("the GPU has no room for {bytes} bytes")]
    OutOfMemory { bytes: usize },
    #[error("an array of {bytes} bytes is larger than the {most} that this GPU can give a kernel")]
    TooLarge { bytes: usize, most: u64 },
    /// The driver or a library refused a call.
    #[error("{0}")]
    Failed(String),
}

/// Where the elements of a stack of matrices lie, counted in elements. No stride is negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Strides<N = usize> {
    pub offset: N,
    /// 0 if every product of the batch uses one matrix.
    pub batch: N,
    pub row: N,
    pub column: N,
}

/// `out[b, i, j] = ∑ k: left[b, i, k] × right[b, k, j]`, with `out` dense. A device is given no size of 0.
///
/// In each operand one of `row` and `column` is 1, and the other is at least the size of the axis with stride 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product<N = usize> {
    /// Any float. Sums of `F16` and `Bf16` are taken in `F32`.
    pub element: Scalar,
    /// The same, or else `F32` for those two.
    pub result: Scalar,
    pub batch: N,
    pub rows: N,
    pub columns: N,
    pub depth: N,
    pub left: Strides<N>,
    pub right: Strides<N>,
}

impl<N: Copy> Product<N> {
    pub const FIGURES: usize = 12;

    /// The four sizes, and then the strides.
    pub fn figures(&self) -> Vec<N> {
        let strides =
            [self.left, self.right].map(|Strides { offset, batch, row, column }| [offset, batch, row, column]);
        [[self.batch, self.rows, self.columns, self.depth], strides[0], strides[1]].concat()
    }

    pub fn from_figures(element: Scalar, result: Scalar, figures: &[N]) -> Self {
        let [[batch, rows, columns, depth], left, right] =
            [0, 4, 8].map(|start| [0, 1, 2, 3].map(|k| figures[start + k]));
        let [left, right] = [left, right].map(|[offset, batch, row, column]| Strides { offset, batch, row, column });
        Product { element, result, batch, rows, columns, depth, left, right }
    }

    pub fn map<M: Copy>(&self, each: impl FnMut(N) -> M) -> Product<M> {
        Product::from_figures(self.element, self.result, &self.figures().into_iter().map(each).collect::<Vec<_>>())
    }
}

/// The `int` positions that sort each row of some keys: stably, with NaN last and -0 as 0. No size is 0, and no key text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sort {
    pub element: Scalar,
    pub rows: usize,
    pub length: u32,
    /// Whether the keys in that order are wanted instead. Only CUDA is asked for those.
    pub gives_keys: bool,
}

/// The start of a block of an accelerator's memory, aligned to 256 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address(pub u64);

/// A kernel that an accelerator has loaded. It stays valid as long as the accelerator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelHandle(pub usize);

/// The source of one kernel, and how to launch it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KernelSource {
    pub name: String,
    pub text: String,
    pub threads_per_block: u32,
    /// Small groups share a block.
    pub groups_per_block: u32,
    /// If the launch's one group is a team, the most blocks that it can use. Its last parameter is then where they meet.
    pub team_blocks: Option<u32>,
    /// Whether the kernel makes do with less shared memory than it asks for.
    pub shared_may_shrink: bool,
    /// In WGSL, whether the kernel writes each of its buffers.
    pub writes: Vec<bool>,
}

impl KernelSource {
    /// A kernel whose blocks do not wait for each other.
    pub fn new(name: &str, text: String, threads_per_block: u32, groups_per_block: u32) -> Self {
        KernelSource { name: name.to_owned(), text, threads_per_block, groups_per_block, ..KernelSource::default() }
    }
}

/// While it is set to `true`, long kernels end early with the fault [`STOPPED`].
pub type Brake = Box<dyn Fn(bool) + Send + Sync>;

/// As in `cuda/failure.cuh`.
pub const STOPPED: u32 = u32::MAX - 1;

/// A device with memory of its own. One run uses it at a time.
///
/// Work is queued on the current one of its [`STREAMS`], at first number 0, and each stream does its work in order.
pub trait Accelerator: Send {
    /// The name that `--device` takes, and the hardware's own: `cuda:0 (NVIDIA H100)`.
    fn name(&self) -> String;

    /// Compiles the kernels, or finds them in the cache. Loading a kernel again gives the same handle.
    fn load(&mut self, kernels: &[&KernelSource]) -> Result<Vec<KernelHandle>, DeviceError>;

    /// Takes a block from the pool. It holds anything, and has at least 16 bytes.
    fn allocate(&mut self, bytes: usize) -> Result<Address, DeviceError>;

    /// Returns a block to the pool. Work that the current stream has queued or waits for may still use it.
    fn release(&mut self, block: Address);

    fn upload(&mut self, from: &[u8], to: Address) -> Result<(), DeviceError>;

    /// Waits for the current stream.
    fn download(&mut self, from: Address, to: &mut [u8]) -> Result<(), DeviceError>;

    fn copy(&mut self, from: Address, to: Address, bytes: usize) -> Result<(), DeviceError>;

    /// Queues `groups > 0` groups of a kernel. Each scalar is given as its bits.
    fn launch(
        &mut self,
        kernel: KernelHandle,
        groups: u64,
        buffers: &[Address],
        scalars: &[u64],
    ) -> Result<(), DeviceError>;

    /// Any kernels that [`Accelerator::multiply`] will need, so that they can be compiled along with the others.
    fn product_kernels(&self, _product: &Product) -> Vec<KernelSource> {
        Vec::new()
    }

    fn multiply(&mut self, product: &Product, left: Address, right: Address, out: Address) -> Result<(), DeviceError>;

    /// Any kernels that [`Accelerator::attend`] will need.
    fn attention_kernels(&self, _attention: &Attention) -> Vec<KernelSource> {
        Vec::new()
    }

    /// The batch and the queries are not empty, and the band is [tightened](Extents::tightened).
    fn attend(&mut self, attention: &Attention, extents: &Extents, arrays: Arrays<Address>) -> Result<(), DeviceError>;

    fn sort(&mut self, sort: &Sort, keys: Address, out: Address) -> Result<(), DeviceError>;

    /// Loads any library that the job needs.
    fn prepare(&mut self, _job: &Job) -> Result<(), DeviceError> {
        Ok(())
    }

    /// Queues a job, which works in place on `data`.
    fn algebra(&mut self, job: &Job, factors: Option<Address>, data: Address) -> Result<(), DeviceError>;

    /// Starts whatever work the device has held back in the hope of more.
    fn submit(&mut self) -> Result<(), DeviceError> {
        Ok(())
    }

    /// Leaves a mark with this number at the end of the current stream, and makes `stream` the current one.
    fn switch(&mut self, mark: u64, stream: usize) -> Result<(), DeviceError>;

    /// Holds the current stream's further work until another has reached one of its marks.
    fn wait_for(&mut self, stream: usize, mark: u64) -> Result<(), DeviceError>;

    /// A way for another thread to stop kernels that are running, if there is one.
    fn brake(&self) -> Option<Brake> {
        None
    }

    /// Waits for every stream, then gives and clears the first failure since the last call.
    fn finish(&mut self) -> Result<Option<Failure>, DeviceError>;
}
