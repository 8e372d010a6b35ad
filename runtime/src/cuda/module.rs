//! One kernel, loaded on the GPU.

use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{
    CUDA_KERNEL_NODE_PARAMS, CUfunction, CUfunction_attribute, CUgraphExec, CUgraphNode, CUmodule,
};

use super::driver::{Capacity, calls, check};
use super::queue::Queue;
use crate::device::{Address, DeviceError, KernelSource};

/// The most blocks in one launch.
const GRID_LIMIT: u64 = i32::MAX as u64;
/// A kernel that needs more shared memory than can be declared says how much in this constant.
const SHARED_BYTES: &CStr = c"dynamic_shared_bytes";
/// The pointers to so many parameters lie on the stack.
const FEW_PARAMETERS: usize = 32;

/// Room for the `Meeting` of `cuda/team.cuh`.
pub const MEETING_BYTES: usize = (64 << 10) + 256;

pub struct Module {
    queue: Arc<Queue>,
    handle: CUmodule,
    function: CUfunction,
    threads_per_block: u32,
    groups_per_block: u64,
    team_blocks: Option<u32>,
    dynamic_shared_bytes: u32,
}

// SAFETY: as for `Queue`.
unsafe impl Send for Module {}

impl Module {
    /// `cubin` is what NVRTC made of `source`.
    pub fn load(
        queue: &Arc<Queue>,
        source: &KernelSource,
        cubin: &[u8],
        capacity: Capacity,
    ) -> Result<Module, DeviceError> {
        let action = format!("load `{}`", source.name);
        let (mut handle, mut function) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the image is a whole ELF file, or PTX that ends in a zero byte.
        queue.call(&action, || unsafe { calls::cuModuleLoadData(&mut handle, cubin.as_ptr().cast()) })?;
        let mut module = Module {
            queue: queue.clone(),
            handle,
            function,
            threads_per_block: source.threads_per_block,
            groups_per_block: source.groups_per_block.max(1).into(),
            team_blocks: source.team_blocks.map(|most| most.min(capacity.multiprocessors)),
            dynamic_shared_bytes: 0,
        };
        let name = CString::new(source.name.as_str()).unwrap_or_default();
        // SAFETY: the module is live.
        queue.call(&action, || unsafe { calls::cuModuleGetFunction(&mut function, handle, name.as_ptr()) })?;
        module.function = function;
        if memchr::memmem::find(cubin, SHARED_BYTES.to_bytes_with_nul()).is_some() {
            module.reserve_shared_memory(if source.shared_may_shrink { capacity.shared_bytes } else { u32::MAX })?;
        }
        Ok(module)
    }

    fn reserve_shared_memory(&mut self, most: u32) -> Result<(), DeviceError> {
        let (mut address, name) = (0, SHARED_BYTES.as_ptr());
        // SAFETY: the module is live, and the size is optional.
        let find = || unsafe { calls::cuModuleGetGlobal_v2(&mut address, ptr::null_mut(), self.handle, name) };
        self.queue.call("load a kernel", find)?;
        let mut bytes = [0; 8];
        self.queue.read(Address(address), &mut bytes)?;
        let bytes = u64::from_le_bytes(bytes).min(most.into());
        let asked = i32::try_from(bytes).unwrap_or(i32::MAX);
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function is live.
        let reserve = || unsafe { calls::cuFuncSetAttribute(self.function, attribute, asked) };
        self.queue.call(&format!("give a kernel {bytes} bytes of shared memory"), reserve)?;
        self.dynamic_shared_bytes = asked as u32;
        Ok(())
    }

    /// The most groups that [`Module::launch`] takes at once.
    pub fn most_groups(&self) -> u64 {
        GRID_LIMIT * self.groups_per_block
    }

    pub fn is_team(&self) -> bool {
        self.team_blocks.is_some()
    }

    pub fn blocks(&self, groups: u64) -> u32 {
        self.team_blocks.unwrap_or(groups.div_ceil(self.groups_per_block) as u32)
    }

    /// `parameters` must be those that the kernel declares.
    pub fn launch(&self, queue: &Queue, blocks: u32, parameters: &[u64]) -> Result<(), DeviceError> {
        let (threads, shared, stream) = (self.threads_per_block, self.dynamic_shared_bytes, queue.stream());
        let (function, extra) = (self.function, ptr::null_mut());
        with_pointers(parameters, |parameters| {
            // SAFETY: there is a pointer for each parameter, and the driver copies the values before it returns.
            queue.call("launch a kernel", || unsafe {
                if self.is_team() {
                    // The kernel's launch bounds see to it that a block for each multiprocessor is resident.
                    calls::cuLaunchCooperativeKernel(function, blocks, 1, 1, threads, 1, 1, shared, stream, parameters)
                } else {
                    calls::cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, shared, stream, parameters, extra)
                }
            })
        })
    }

    /// Changes the parameters of a launch in a graph.
    ///
    /// # Safety
    /// `node` is a launch of this kernel in the graph that `executable` was made from, and the context is current.
    pub unsafe fn update(
        &self,
        executable: CUgraphExec,
        node: CUgraphNode,
        blocks: u32,
        parameters: &[u64],
    ) -> Result<(), DeviceError> {
        with_pointers(parameters, |parameters| {
            let launch = CUDA_KERNEL_NODE_PARAMS {
                func: self.function,
                gridDimX: blocks,
                gridDimY: 1,
                gridDimZ: 1,
                blockDimX: self.threads_per_block,
                blockDimY: 1,
                blockDimZ: 1,
                sharedMemBytes: self.dynamic_shared_bytes,
                kernelParams: parameters,
                extra: ptr::null_mut(),
                kern: ptr::null_mut(),
                ctx: ptr::null_mut(),
            };
            // SAFETY: the caller's promise, and as for a launch.
            check(unsafe { calls::cuGraphExecKernelNodeSetParams_v2(executable, node, &launch) }, "update a graph")
        })
    }
}

/// The driver reads as many bytes of each word as its parameter has, and the low ones come first.
fn with_pointers<T>(words: &[u64], work: impl FnOnce(*mut *mut c_void) -> T) -> T {
    let pointers = words.iter().map(|word| ptr::from_ref(word).cast_mut().cast());
    if words.len() > FEW_PARAMETERS {
        return work(pointers.collect::<Vec<_>>().as_mut_ptr());
    }
    let mut few = [ptr::null_mut(); FEW_PARAMETERS];
    few.iter_mut().zip(pointers).for_each(|(place, pointer)| *place = pointer);
    work(few.as_mut_ptr())
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the device waits for its streams before it drops a module that has been launched.
        self.queue.enter(|| unsafe { calls::cuModuleUnload(self.handle) });
    }
}
