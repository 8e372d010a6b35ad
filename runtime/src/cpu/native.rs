//! A kernel as machine code, and how it is called.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::device::FAILURE_VALUES;

/// What one thread passes to each group that it runs. Generated code knows the offsets: every field has 8 bytes.
#[repr(C)]
pub struct Frame {
    pub buffers: *const *mut u8,
    pub scalars: *const u64,
    /// Aligned to 64 bytes, and holds anything.
    pub scratch: *mut u8,
    /// A long loop ends once this is set, and an endless one also once a lower group has failed.
    pub is_stopped: *const AtomicBool,
    pub lowest_failed_group: *const AtomicU64,
    /// Written by a group that fails.
    pub fault: u64,
    pub values: [u64; FAILURE_VALUES],
}

/// Runs one group, and gives 1 if it failed or else 0.
pub type Entry = unsafe extern "C" fn(frame: *mut Frame, group: u64) -> u32;

pub struct Native {
    pub entry: Entry,
    pub scratch_bytes: usize,
    /// Whatever keeps the code in memory.
    pub owner: Arc<dyn Any + Send + Sync>,
}
