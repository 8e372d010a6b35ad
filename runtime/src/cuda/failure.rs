//! The record of the first failure. `cuda/failure.cuh` lays out the same two structures.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::queue::{Pinned, Queue};
use crate::device::{Address, Brake, DeviceError, FAILURE_VALUES, Failure};

/// What the first thread to fail writes, straight into the host's memory.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Report {
    failed: u32,
    fault: u32,
    values: [u64; FAILURE_VALUES],
}

/// On the device: two words that threads use, and the addresses of the report and of the brake, which follows it.
type Record = [u64; 3];

pub const RECORD_BYTES: usize = size_of::<Record>();

pub struct Failures {
    queue: Arc<Queue>,
    record: Address,
    report: Arc<Pinned>,
}

impl Failures {
    /// `record` is a block of [`RECORD_BYTES`] that outlives every launch.
    pub fn new(queue: &Arc<Queue>, record: Address) -> Result<Failures, DeviceError> {
        let report = Arc::new(Pinned::new(queue, size_of::<Report>() + size_of::<u32>())?);
        let mut failures = Failures { queue: queue.clone(), record, report };
        failures.brake()(false);
        failures.clear()?;
        Ok(failures)
    }

    pub fn record(&self) -> Address {
        self.record
    }

    pub fn brake(&self) -> Brake {
        let report = self.report.clone();
        Box::new(move |is_on| {
            // SAFETY: the word after the report is aligned, and the host touches it only here.
            let brake = unsafe { AtomicU32::from_ptr(report.start().add(size_of::<Report>()).cast()) };
            brake.store(is_on.into(), Ordering::SeqCst);
        })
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
        let Address(report) = self.report.address()?;
        let record: Record = [0, report, report + size_of::<Report>() as u64];
        // SAFETY: no kernel is running, and `record` lives until the copy has run.
        unsafe {
            self.report.start().cast::<Report>().write_volatile(Report::default());
            self.queue.send(record.as_ptr().cast(), self.record, RECORD_BYTES)?;
        }
        self.queue.wait()
    }
}
