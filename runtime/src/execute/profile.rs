//! Where the time of an execution went.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::algebra::Algebra;
use crate::plan::Origin;

/// Later launches are only added to the totals.
const MOST_EVENTS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// One of the routines.
    Kernel(usize),
    Product,
    Attention,
    Sort,
    Algebra(Algebra),
}

/// One launch.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub work: Work,
    pub origin: Origin,
    /// Since the execution began.
    pub start: Duration,
    pub time: Duration,
    /// The sizes of the buffers that it was given.
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Total {
    pub launches: u64,
    pub time: Duration,
    pub bytes: u64,
}

#[derive(Clone, Debug)]
pub struct Profile {
    began: Instant,
    /// The first launches, in order.
    pub events: Vec<Event>,
    pub totals: BTreeMap<(Work, Origin), Total>,
}

impl Default for Profile {
    fn default() -> Self {
        Profile { began: Instant::now(), events: Vec::new(), totals: BTreeMap::new() }
    }
}

impl Profile {
    /// Records a launch that ends now.
    pub(super) fn record(&mut self, work: Work, origin: Origin, start: Instant, bytes: u64) {
        let time = start.elapsed();
        let total = self.totals.entry((work, origin)).or_default();
        *total = Total { launches: total.launches + 1, time: total.time + time, bytes: total.bytes + bytes };
        if self.events.len() < MOST_EVENTS {
            self.events.push(Event { work, origin, start: start - self.began, time, bytes });
        }
    }
}
