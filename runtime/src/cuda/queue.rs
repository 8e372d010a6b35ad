//! One stream of work on a GPU, and the events and pinned memory that belong with it.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUcontext, CUevent, CUevent_flags, CUresult, CUstream, CUstream_flags};

use super::driver::{calls, check};
use crate::device::{Address, DeviceError};

pub struct Queue {
    context: CUcontext,
    stream: CUstream,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current, and `enter` sees to that.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

impl Queue {
    pub fn new(context: CUcontext) -> Result<Arc<Queue>, DeviceError> {
        let mut queue = Queue { context, stream: ptr::null_mut() };
        let mut stream = ptr::null_mut();
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the pointer is to a local.
        queue.call("make a queue", || unsafe { calls::cuStreamCreate(&mut stream, flags) })?;
        queue.stream = stream;
        Ok(Arc::new(queue))
    }

    pub fn stream(&self) -> CUstream {
        self.stream
    }

    /// Runs `work` with our context current, and leaves the thread as it was for any other user of CUDA.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        // SAFETY: the context is never released. Should the push fail, the calls in `work` report it.
        let pushed = unsafe { calls::cuCtxPushCurrent_v2(self.context) };
        let result = work();
        if pushed == CUresult::CUDA_SUCCESS {
            // SAFETY: pops what was pushed above.
            unsafe { calls::cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
        }
        result
    }

    /// Makes one call of the driver. `action` completes "the GPU could not …".
    pub fn call(&self, action: &str, call: impl FnOnce() -> CUresult) -> Result<(), DeviceError> {
        check(self.enter(call), action)
    }

    pub fn wait(&self) -> Result<(), DeviceError> {
        // SAFETY: the stream lives as long as `self`.
        self.call("finish its work", || unsafe { calls::cuStreamSynchronize(self.stream) })
    }

    /// Holds further work until the event's queue has got to where the event is now.
    pub fn follow(&self, event: &Event) -> Result<(), DeviceError> {
        // SAFETY: both handles are live.
        self.call("order its work", || unsafe { calls::cuStreamWaitEvent(self.stream, event.handle, 0) })
    }

    /// # Safety
    /// `from` must hold `bytes` bytes. If they are pinned, they must not change until the copy has run.
    pub unsafe fn send(&self, from: *const u8, to: Address, bytes: usize) -> Result<(), DeviceError> {
        // SAFETY: the caller's promise.
        self.call("receive data", || unsafe { calls::cuMemcpyHtoDAsync_v2(to.0, from.cast(), bytes, self.stream) })
    }

    /// # Safety
    /// `to` must have room for `bytes` bytes, which nothing else uses until the copy has run.
    pub unsafe fn fetch(&self, from: Address, to: *mut u8, bytes: usize) -> Result<(), DeviceError> {
        // SAFETY: the caller's promise.
        self.call("return data", || unsafe { calls::cuMemcpyDtoHAsync_v2(to.cast(), from.0, bytes, self.stream) })
    }

    /// Copies to ordinary memory, and waits for the queue.
    pub fn read(&self, from: Address, to: &mut [u8]) -> Result<(), DeviceError> {
        // SAFETY: `to` stays borrowed until the copy has run.
        unsafe { self.fetch(from, to.as_mut_ptr(), to.len())? };
        self.wait()
    }

    pub fn clear(&self, at: Address, bytes: usize) -> Result<(), DeviceError> {
        // SAFETY: touches no memory of the host.
        self.call("clear memory", || unsafe { calls::cuMemsetD8Async(at.0, 0, bytes, self.stream) })
    }

    pub fn copy(&self, from: Address, to: Address, bytes: usize) -> Result<(), DeviceError> {
        // SAFETY: touches no memory of the host.
        self.call("copy data", || unsafe { calls::cuMemcpyDtoDAsync_v2(to.0, from.0, bytes, self.stream) })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if !self.stream.is_null() {
            // SAFETY: nothing uses the stream after this.
            self.enter(|| unsafe { calls::cuStreamDestroy_v2(self.stream) });
        }
    }
}

/// A point in the queue that the host, or another queue, can wait for.
pub struct Event {
    queue: Arc<Queue>,
    handle: CUevent,
}

// SAFETY: as for `Queue`.
unsafe impl Send for Event {}

impl Event {
    pub fn new(queue: &Arc<Queue>) -> Result<Event, DeviceError> {
        let mut handle = ptr::null_mut();
        let flags = CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: the pointer is to a local.
        queue.call("make an event", || unsafe { calls::cuEventCreate(&mut handle, flags) })?;
        Ok(Event { queue: queue.clone(), handle })
    }

    /// Moves the event to the present end of the queue.
    pub fn record(&self) -> Result<(), DeviceError> {
        self.record_on(&self.queue)
    }

    /// The same for another queue of the same GPU.
    pub fn record_on(&self, queue: &Queue) -> Result<(), DeviceError> {
        // SAFETY: both handles are live.
        queue.call("mark its queue", || unsafe { calls::cuEventRecord(self.handle, queue.stream) })
    }

    /// Returns at once if the event was never recorded.
    pub fn wait(&self) -> Result<(), DeviceError> {
        // SAFETY: the handle is live.
        self.queue.call("finish its work", || unsafe { calls::cuEventSynchronize(self.handle) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: nothing uses the handle after this.
        self.queue.enter(|| unsafe { calls::cuEventDestroy_v2(self.handle) });
    }
}

/// Memory of the host that the GPU can reach directly.
pub struct Pinned {
    queue: Arc<Queue>,
    start: *mut u8,
}

// SAFETY: `Pinned` owns its allocation.
unsafe impl Send for Pinned {}
// SAFETY: it hands out only a raw pointer.
unsafe impl Sync for Pinned {}

impl Pinned {
    pub fn new(queue: &Arc<Queue>, bytes: usize) -> Result<Pinned, DeviceError> {
        let mut start = ptr::null_mut();
        let flags = sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the pointer is to a local.
        queue.call("pin memory", || unsafe { calls::cuMemHostAlloc(&mut start, bytes, flags) })?;
        Ok(Pinned { queue: queue.clone(), start: start.cast() })
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    /// Where kernels see this memory.
    pub fn address(&self) -> Result<Address, DeviceError> {
        let mut address = 0;
        // SAFETY: the memory was allocated as mapped.
        let map = || unsafe { calls::cuMemHostGetDevicePointer_v2(&mut address, self.start.cast(), 0) };
        self.queue.call("map memory", map)?;
        Ok(Address(address))
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: nothing uses the memory once the queue is empty.
        self.queue.enter(|| unsafe {
            calls::cuStreamSynchronize(self.queue.stream);
            calls::cuMemFreeHost(self.start.cast())
        });
    }
}
