//! One kernel, loaded on the GPU.

use std::ffi::{CString, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{CUfunction, CUfunction_attribute, CUmodule, CUresult};

use super::driver::{Capacity, calls, check};
use super::queue::Queue;
use crate::device::{Address, DeviceError, KernelSource};

/// The most blocks in one launch.
const GRID_LIMIT: u64 = i32::MAX as u64;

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
        // SAFETY: the image is a whole ELF file.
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
        module.reserve_shared_memory(if source.shared_may_shrink { capacity.shared_bytes } else { u32::MAX })?;
        Ok(module)
    }

    /// A kernel that needs more shared memory than can be declared says how much in a constant.
    fn reserve_shared_memory(&mut self, most: u32) -> Result<(), DeviceError> {
        let (mut address, name) = (0, c"dynamic_shared_bytes".as_ptr());
        // SAFETY: the module is live, and the size is optional.
        match self
            .queue
            .enter(|| unsafe { calls::cuModuleGetGlobal_v2(&mut address, ptr::null_mut(), self.handle, name) })
        {
            CUresult::CUDA_ERROR_NOT_FOUND => return Ok(()),
            result => check(result, "load a kernel")?,
        }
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

    /// `buffers` and `scalars` must be those that the kernel declares.
    pub fn launch(
        &self,
        record: Address,
        groups: Range<u64>,
        buffers: &[Address],
        scalars: &[u64],
    ) -> Result<(), DeviceError> {
        let blocks = (groups.end - groups.start).div_ceil(self.groups_per_block) as u32;
        // The driver reads as many bytes as each parameter has, and the low ones come first.
        let values = [&record.0, &groups.start, &groups.end].into_iter().chain(buffers.iter().map(|buffer| &buffer.0));
        let mut parameters: Vec<*mut c_void> =
            values.chain(scalars).map(|value| ptr::from_ref(value).cast_mut().cast()).collect();
        let (threads, shared, stream) = (self.threads_per_block, self.dynamic_shared_bytes, self.queue.stream());
        let (parameters, extra) = (parameters.as_mut_ptr(), ptr::null_mut());
        // SAFETY: there is a pointer for each parameter, and the driver copies the values before it returns.
        self.queue.call("launch a kernel", || unsafe {
            match self.team_blocks {
                // The kernel's launch bounds see to it that a block for each multiprocessor is resident.
                Some(blocks) => calls::cuLaunchCooperativeKernel(
                    self.function,
                    blocks,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    shared,
                    stream,
                    parameters,
                ),
                None => {
                    calls::cuLaunchKernel(self.function, blocks, 1, 1, threads, 1, 1, shared, stream, parameters, extra)
                }
            }
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the device waits for its queue before it drops a module that has been launched.
        self.queue.enter(|| unsafe { calls::cuModuleUnload(self.handle) });
    }
}
