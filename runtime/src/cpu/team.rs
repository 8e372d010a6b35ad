//! Threads that share out one short job after another.
//!
//! Waking a thread costs more than a small kernel does, so the team's members keep looking for the next job for a while
//! before they sleep. A job never waits for a member that has not joined it, so a busy machine only makes the team smaller.

use std::any::Any;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// Threads claim items in batches, this many for each thread: enough to even out the load, too few to contend.
const BATCHES_PER_THREAD: u64 = 32;
/// How long a thread looks for a change before it gives up its core.
const PATIENCE: Duration = Duration::from_micros(300);
const NAP: Duration = Duration::from_micros(100);

/// The fields of [`Team::state`]: how many members are inside the job, whether more may enter, and the job's number.
const INSIDE: u64 = OPEN - 1;
const OPEN: u64 = 1 << 20;
const NEXT_JOB: u64 = OPEN << 1;

static TEAM: Team = Team {
    state: Apart(AtomicU64::new(0)),
    job: AtomicPtr::new(std::ptr::null_mut()),
    members: Mutex::new(Vec::new()),
};

/// In a cache line of its own.
#[repr(align(128))]
struct Apart<T>(T);

struct Team {
    state: Apart<AtomicU64>,
    job: AtomicPtr<Job<'static>>,
    /// Whoever holds this leads the team, as its thread 0.
    members: Mutex<Vec<Member>>,
}

struct Member {
    thread: Thread,
    is_asleep: Arc<AtomicBool>,
}

struct Job<'a> {
    threads: usize,
    work: &'a (dyn Fn(usize) + Sync),
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// The most threads that share a job: as many as the current rayon pool has.
pub fn threads() -> usize {
    rayon::current_num_threads()
}

/// Calls `work` once for each item, on any thread.
pub fn each(items: usize, work: impl Fn(usize) + Sync) {
    share(items as u64, |batches| batches.flatten().for_each(|item| work(item as usize)));
}

/// What `work` gives for each item, in order.
pub fn map<T: Send>(items: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let results: Vec<Mutex<Option<T>>> = (0..items).map(|_| Mutex::new(None)).collect();
    each(items, |item| *results[item].lock().unwrap_or_else(PoisonError::into_inner) = Some(work(item)));
    results.into_iter().filter_map(|result| result.into_inner().unwrap_or_else(PoisonError::into_inner)).collect()
}

/// Calls `work` on several threads, each with the batches of items that it claims. Every item is in one batch.
pub fn share(items: u64, work: impl Fn(&mut dyn Iterator<Item = Range<u64>>) + Sync) {
    let threads = if items > 1 { items.min(threads() as u64) } else { 1 };
    if threads == 1 {
        return work(&mut std::iter::once(0..items));
    }
    // A thread starts on a part of its own, which is still in its cache if the last job was alike. Then it helps.
    let (batch, start) = (items.div_ceil(threads * BATCHES_PER_THREAD), |part: u64| part * items / threads);
    let claimed: Vec<_> = (0..threads).map(|part| Apart(AtomicU64::new(start(part)))).collect();
    let claim = |part: u64| {
        let (next, end) = (&claimed[part as usize].0, start(part + 1));
        let first = if next.load(Relaxed) < end { next.fetch_add(batch, Relaxed) } else { end };
        (first < end).then(|| first..end.min(first + batch))
    };
    let take_part = |own: usize| {
        let parts = (0..threads).map(|further| (own as u64 + further) % threads);
        work(&mut parts.flat_map(|part| std::iter::from_fn(move || claim(part))));
    };
    match TEAM.members.try_lock() {
        Ok(mut members) => {
            let job = Job { threads: threads as usize, work: &take_part, panic: Mutex::new(None) };
            TEAM.lead(&mut members, &job);
            drop(members);
            if let Some(payload) = job.panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
                panic::resume_unwind(payload);
            }
        }
        // Another run has the team.
        Err(_) => rayon::in_place_scope(|scope| {
            (1..threads as usize).for_each(|own| scope.spawn(move |_| take_part(own)));
            take_part(0);
        }),
    }
}

impl Job<'_> {
    fn run(&self, thread: usize) {
        if thread < self.threads
            && let Err(reason) = panic::catch_unwind(AssertUnwindSafe(|| (self.work)(thread)))
        {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(reason);
        }
    }
}

impl Team {
    /// Returns once no member can see the job.
    fn lead(&'static self, members: &mut Vec<Member>, job: &Job) {
        let state = &self.state.0;
        self.job.store(std::ptr::from_ref(job).cast_mut().cast(), Relaxed);
        state.fetch_add(NEXT_JOB + OPEN, SeqCst);
        for member in members.iter().take(job.threads - 1).filter(|member| member.is_asleep.load(SeqCst)) {
            member.thread.unpark();
        }
        while members.len() + 1 < job.threads {
            // With no more threads to be had, those that there are do the work.
            let Some(member) = self.hire(members.len() + 1) else { break };
            members.push(member);
        }
        job.run(0);
        state.fetch_and(!OPEN, Relaxed);
        let is_done = || state.load(Acquire) & INSIDE == 0;
        if !watch(is_done) {
            while !is_done() {
                thread::sleep(NAP);
            }
        }
    }

    fn hire(&'static self, number: usize) -> Option<Member> {
        let is_asleep = Arc::new(AtomicBool::new(false));
        let own = is_asleep.clone();
        let started = thread::Builder::new().name(format!("shimmer-{number}")).spawn(move || self.serve(number, &own));
        Some(Member { thread: started.ok()?.thread().clone(), is_asleep })
    }

    fn serve(&self, number: usize, is_asleep: &AtomicBool) {
        let (state, mut last) = (&self.state.0, 0);
        loop {
            let has_news = || state.load(SeqCst) / NEXT_JOB != last;
            if !watch(has_news) {
                is_asleep.store(true, SeqCst);
                while !has_news() {
                    thread::park();
                }
                is_asleep.store(false, Relaxed);
            }
            let found = state.fetch_add(1, Acquire);
            last = found / NEXT_JOB;
            if found & OPEN != 0 {
                // SAFETY: the leader stored the job before it opened it, and keeps it until no member is inside.
                unsafe { &*self.job.load(Relaxed) }.run(number);
            }
            state.fetch_sub(1, Release);
        }
    }
}

/// Whether the condition comes to hold soon. It does not yield, which would hand the core to other programs for milliseconds.
fn watch(holds: impl Fn() -> bool) -> bool {
    let mut started = None;
    loop {
        for _ in 0..256 {
            if holds() {
                return true;
            }
            std::hint::spin_loop();
        }
        if started.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
    }

    #[test]
    fn every_item_is_done_once_while_other_threads_want_the_team() {
        thread::scope(|scope| {
            for threads in [2, 3, 7] {
                scope.spawn(move || {
                    on_threads(threads, || {
                        for items in (0..400).chain([100_000]) {
                            assert_eq!(
                                map(items, |item| item * 3),
                                (0..items).map(|item| item * 3).collect::<Vec<_>>()
                            );
                            let calls = AtomicU64::new(0);
                            each(items, |_| _ = calls.fetch_add(1, Relaxed));
                            assert_eq!(calls.into_inner(), items as u64);
                        }
                    })
                });
            }
        });
    }

    #[test]
    fn a_panic_reaches_the_caller_and_leaves_the_team_whole() {
        on_threads(3, || {
            assert!(panic::catch_unwind(|| each(50, |item| assert!(item != 49))).is_err());
            assert_eq!(map(50, |item| item).len(), 50);
        });
    }
}
