//! How another thread, or a handler of signals, follows a run and stops it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::device::Brake;
use crate::plan::Origin;

const BRAKE_DELAY: Duration = Duration::from_millis(20);
const NOWHERE: Origin = Origin::MAX;

/// Follows one run at a time. Its figures are only for showing, so they need not agree with each other.
#[derive(Debug)]
pub struct Monitor {
    pub(crate) is_stopped: AtomicBool,
    origin: AtomicU32,
    stage: AtomicU64,
    counts_turns: AtomicBool,
    done: AtomicU64,
    total: AtomicU64,
}

/// How far a run is through its present stage: an outermost loop, or a launch that stands in no loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// Changes with each stage.
    pub stage: u64,
    /// Of the latest launch.
    pub origin: Option<Origin>,
    /// Whether the counts are a loop's turns, and not a launch's groups.
    pub counts_turns: bool,
    pub done: u64,
    /// 0 if it is not known.
    pub total: u64,
}

impl Monitor {
    pub const fn new() -> Self {
        Monitor {
            is_stopped: AtomicBool::new(false),
            origin: AtomicU32::new(NOWHERE),
            stage: AtomicU64::new(0),
            counts_turns: AtomicBool::new(false),
            done: AtomicU64::new(0),
            total: AtomicU64::new(0),
        }
    }

    /// Ends the run, and any later one until [`Monitor::reset`]. A handler of signals may call this.
    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Relaxed)
    }

    /// For between runs.
    pub fn reset(&self) {
        self.is_stopped.store(false, Relaxed);
        self.origin.store(NOWHERE, Relaxed);
        self.begin(false, 0);
    }

    pub fn progress(&self) -> Progress {
        Progress {
            stage: self.stage.load(Relaxed),
            origin: Some(self.origin.load(Relaxed)).filter(|&origin| origin != NOWHERE),
            counts_turns: self.counts_turns.load(Relaxed),
            done: self.done.load(Relaxed),
            total: self.total.load(Relaxed),
        }
    }

    /// Does work that may wait for an accelerator, while another thread stands ready to stop its kernels.
    pub(crate) fn passing_on_to<T>(&self, brake: &Brake, work: impl FnOnce() -> T) -> T {
        let outcome = thread::scope(|scope| {
            let (_is_working, has_ended) = mpsc::channel::<()>();
            // With no thread to spare, the run stops between kernels.
            _ = thread::Builder::new().spawn_scoped(scope, move || {
                while has_ended.recv_timeout(BRAKE_DELAY) == Err(RecvTimeoutError::Timeout) {
                    brake(self.is_stopped());
                }
            });
            work()
        });
        brake(false);
        outcome
    }

    /// Whether a loop's turns are being counted, so that what it holds is no stage.
    pub(crate) fn is_in_loop(&self) -> bool {
        self.counts_turns.load(Relaxed)
    }

    pub(crate) fn begin(&self, counts_turns: bool, total: u64) {
        self.stage.fetch_add(1, Relaxed);
        self.counts_turns.store(counts_turns, Relaxed);
        self.done.store(0, Relaxed);
        self.total.store(total, Relaxed);
    }

    pub(crate) fn begin_launch(&self, origin: Origin, groups: u64) {
        self.origin.store(origin, Relaxed);
        if !self.is_in_loop() {
            self.begin(false, groups);
        }
    }

    pub(crate) fn advance(&self) {
        self.done.fetch_add(1, Relaxed);
    }
}

impl Default for Monitor {
    fn default() -> Self {
        Self::new()
    }
}
