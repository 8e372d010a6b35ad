//! A program optimized, scheduled and emitted for one kind of run, and the cache of those.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use shimmer_runtime::cpu;
use shimmer_runtime::device::DeviceError;
use shimmer_runtime::plan::{Code, Routine};

use super::device::Device;
use super::native;
use crate::opt::{self, Specialization};
use crate::schedule::{self, Schedule, Scheduled, Target};
use crate::source::Sources;
use crate::{codegen, ir};

/// The passes recurse as deeply as the program's longest chain of steps. Only the part that they touch takes memory.
const DEEP_STACK: usize = 256 << 20;
/// The scalar operations in a launch that repay sharing it among cores.
const PARALLEL_WORK: f64 = 6e4;
/// How many builds a program keeps.
const MOST_BUILDS: usize = 32;

pub fn on_deep_stack<T>(pass: impl FnOnce() -> T) -> T {
    stacker::grow(DEEP_STACK, pass)
}

#[derive(Default)]
pub struct Build {
    pub schedule: Schedule,
    /// Emitted when first needed, as a schedule may be made only to learn its work.
    routines: OnceLock<Vec<Routine>>,
    /// The same with machine code for some, once the runs so far repay that.
    compiled: OnceLock<Vec<Routine>>,
    runs: AtomicU64,
}

impl Build {
    pub fn new(program: &ir::Program, known: &Specialization, level: u8, target: Target) -> Self {
        let schedule = on_deep_stack(|| {
            let (graph, roots) = opt::optimize(program, known, level, target.is_gpu());
            schedule::schedule(graph, &roots, target, level > 0)
        });
        Build { schedule, ..Build::default() }
    }

    /// The same kernels for the interpreter. With no work to their name, groups run in turn and need no atomics.
    pub fn rehearsed(mut self) -> Self {
        self.schedule.kernels.iter_mut().for_each(|kernel| (kernel.runs_on, kernel.work) = (Target::Cpu, 0.0));
        self
    }

    /// One for each of the schedule's kernels.
    pub fn routines(&self) -> &[Routine] {
        self.compiled.get().unwrap_or_else(|| self.routines.get_or_init(|| self.emit_all(|_| None)))
    }

    fn emit_all(&self, mut native: impl FnMut(usize) -> Option<cpu::Program>) -> Vec<Routine> {
        let kernels = self.schedule.kernels.iter().enumerate();
        on_deep_stack(|| kernels.map(|(number, scheduled)| emit(number, scheduled, native(number))).collect())
    }

    /// Notes that some runs are about to start, and compiles what has come to be worth it.
    pub fn expect_runs(&self, device: Device, runs: u32) -> Result<(), DeviceError> {
        let before = self.runs.fetch_add(runs.into(), Ordering::Relaxed);
        let all = before + u64::from(runs);
        // Looking again only when the count has doubled keeps a short call short.
        if self.is_compiled() || (before.checked_ilog2() == all.checked_ilog2() && device != Device::Cpu) {
            return Ok(());
        }
        let (kernels, wanted) = (&self.schedule.kernels, native::chosen(&self.schedule, device, all, before > 0));
        if !wanted.contains(&true) {
            return Ok(());
        }
        let chosen = kernels.iter().zip(&wanted).filter(|(_, wanted)| **wanted).map(|(kernel, _)| kernel);
        let mut programs = on_deep_stack(|| native::compile(chosen))?.into_iter();
        _ = self.compiled.set(self.emit_all(|number| wanted[number].then(|| programs.next()).flatten()));
        Ok(())
    }

    pub fn is_compiled(&self) -> bool {
        self.compiled.get().is_some()
    }

    /// How a kernel is laid over the machine, and its lines if it has several.
    pub fn describe(&self, kernel: usize, sources: &Sources) -> String {
        let Scheduled { description, places, origin, .. } = &self.schedule.kernels[kernel];
        match sources.lines(places.iter().copied()) {
            lines if lines == self.place(*origin, sources) => description.clone(),
            lines => format!("{description}; from {lines}"),
        }
    }

    /// `FILE:LINE`.
    pub fn place(&self, origin: u32, sources: &Sources) -> String {
        let span = self.schedule.origins[origin as usize];
        format!("{}:{}", sources.file(span.file).name, sources.position(span).0)
    }
}

fn emit(number: usize, scheduled: &Scheduled, native: Option<cpu::Program>) -> Routine {
    let &Scheduled { ref kernel, runs_on, work, is_kernel, origin, .. } = scheduled;
    let code = match runs_on {
        Target::Cpu => Code::Host {
            program: native.unwrap_or_else(|| codegen::bytecode::emit(kernel)),
            parallel: work >= PARALLEL_WORK,
        },
        Target::Gpu => Code::Accelerator(codegen::cuda::emit(kernel, &format!("kernel_{number}"))),
        Target::Portable => Code::Accelerator(codegen::wgsl::emit(kernel, number)),
    };
    Routine { code, writes: kernel.buffers.iter().map(|buffer| buffer.written).collect(), is_kernel, work, origin }
}

type Entry = (Specialization, Target, Arc<OnceLock<Arc<Build>>>);

/// The builds of one program, the most recently used last.
#[derive(Default)]
pub struct Builds(Mutex<Vec<Entry>>);

impl Builds {
    /// Threads that want the same build wait for one of them to make it. Others do not wait.
    pub fn get_or_make(&self, known: &Specialization, target: Target, make: impl FnOnce() -> Build) -> Arc<Build> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = match entries.iter().position(|entry| entry.1 == target && entry.0 == *known) {
            Some(position) => entries.remove(position),
            None => (known.clone(), target, Arc::default()),
        };
        if entries.len() == MOST_BUILDS {
            entries.remove(0);
        }
        let cell = entry.2.clone();
        entries.push(entry);
        drop(entries);
        cell.get_or_init(|| Arc::new(make())).clone()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn keeps_the_most_recently_used_builds() {
        let (builds, made) = (Builds::default(), Cell::new(0));
        let get = |size: usize, target| {
            builds.get_or_make(&Specialization { sizes: vec![size as u64], ..Default::default() }, target, || {
                made.set(made.get() + 1);
                Build::default()
            });
            made.get()
        };
        for size in 1..=MOST_BUILDS {
            get(0, Target::Cpu);
            assert_eq!(get(size, Target::Cpu), size + 1);
        }
        assert_eq!(get(0, Target::Cpu), MOST_BUILDS + 1);
        assert_eq!(get(1, Target::Cpu), MOST_BUILDS + 2);
        assert_eq!(get(1, Target::Gpu), MOST_BUILDS + 3);
    }
}
