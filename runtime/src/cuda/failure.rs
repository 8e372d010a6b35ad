//! The record of the first failure. `cuda/failure.cuh` lays out the same two structures.

use std::sync::Arc;

use super::queue::{Pinned, Queue};
use crate::device::{Address, DeviceError, FAILURE_VALUES, Failure};

/// What the first thread to fail writes, straight into the host's memory.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Report {
    failed: u32,
    fault: u32,
    values: [u64; FAILURE_VALUES],
}

/// On the device: a word that a failing thread claims, and the address of the report.
type Record = [u64; 2];

pub const RECORD_BYTES: usize = size_of::<Record>();

pub struct Failures {
    queue: Arc<Queue>,
    record: Address,
    report: Pinned,
}

impl Failures {
    /// `record` is a block of [`RECORD_BYTES`] that outlives every launch.
    pub fn new(queue: &Arc<Queue>, record: Address) -> Result<Failures, DeviceError> {
        let mut failures = Failures { queue: queue.clone(), record, report: Pinned::new(queue, size_of::<Report>())? };
        failures.clear()?;
        Ok(failures)
    }

    pub fn record(&self) -> Address {
        self.record
    }

    /// Gives and clears the failure. No kernel may be running.
    pub fn take(&mut self) -> Result<Option<Failure>, DeviceError> {
        // SAFETY: `clear` initialised the report, and no kernel is running.
        let report = unsafe { self.report.start().cast::<Report>().read_volatile() };
        if report.failed == 0 {
            return Ok(None);
        }
        self.clear()?;
        Ok(Some(Failure { fault: report.fault, values: report.values }))
    }

    fn clear(&mut self) -> Result<(), DeviceError> {
        let record: Record = [0, self.report.address()?.0];
        // SAFETY: no kernel is running, and `record` lives until the copy has run.
        unsafe {
            self.report.start().cast::<Report>().write_volatile(Report::default());
            self.queue.send(record.as_ptr().cast(), self.record, RECORD_BYTES)?;
        }
        self.queue.wait()
    }
}
