//! Runs the groups of a launch, on one thread or on many.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use super::bytecode::Bytecode;
use super::link::{Linked, Preset, slot_bits};
use super::machine::{InstructionSet, Operand, Slots, Spare, State};
use super::native::{Frame, Native};
use super::team;
use crate::device::{FAILURE_VALUES, Failure};
use crate::monitor::Monitor;
use crate::scalar::{Constant, Scalar};

static NEVER: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine {
    _bytes: [u8; 64],
}

thread_local! {
    /// The lanes, locals and slots of the last launch on this thread, kept for the next.
    static SCRATCH: Cell<Vec<CacheLine>> = const { Cell::new(Vec::new()) };
}

/// A kernel that the CPU can run.
pub struct Program(Form);

enum Form {
    Interpreted(Linked),
    Native(Native),
}

struct Launch<'a> {
    program: &'a Program,
    buffers: &'a [*mut u8],
    scalars: &'a [u64],
    monitor: Option<&'a Monitor>,
    lowest_failed_group: AtomicU64,
    failure: Mutex<Option<Failure>>,
}

// SAFETY: the groups of a launch are independent, so threads may share the addresses of its buffers.
unsafe impl Sync for Launch<'_> {}

impl Program {
    /// # Panics
    /// If an instruction has operands of a type that it does not take.
    pub fn link(code: &Bytecode, set: InstructionSet) -> Self {
        Program(Form::Interpreted(Linked::link(code, set)))
    }

    pub fn native(code: Native) -> Self {
        Program(Form::Native(code))
    }

    /// Runs `groups` groups: on all cores if `parallel`, or else on this thread. Scalars are given as their
    /// bits. The failure is the first of the lowest group that fails.
    ///
    /// # Safety
    /// The code is valid. `buffers` and `scalars` are those that it declares, each buffer is aligned for its
    /// elements, every address that a live lane forms is in bounds, and no group writes what another touches.
    pub unsafe fn launch(
        &self,
        groups: u64,
        buffers: &[*mut u8],
        scalars: &[u64],
        parallel: bool,
    ) -> Result<(), Failure> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_watched(groups, buffers, scalars, parallel, None) }
    }

    /// The same, but the monitor counts the groups, and may end the launch part of the way through.
    ///
    /// # Safety
    /// As for [`Program::launch`].
    pub unsafe fn launch_watched(
        &self,
        groups: u64,
        buffers: &[*mut u8],
        scalars: &[u64],
        parallel: bool,
        monitor: Option<&Monitor>,
    ) -> Result<(), Failure> {
        let lowest_failed_group = AtomicU64::new(u64::MAX);
        let launch =
            Launch { program: self, buffers, scalars, monitor, lowest_failed_group, failure: Mutex::new(None) };
        // SAFETY: the caller's promise.
        let work = |batches: &mut dyn Iterator<Item = Range<u64>>| unsafe { launch.work(batches) };
        if parallel {
            team::share(groups, work)
        } else {
            work(&mut std::iter::once(0..groups))
        }
        launch.failure.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), Err)
    }
}

impl Launch<'_> {
    /// Runs batches of groups on this thread.
    unsafe fn work(&self, batches: impl Iterator<Item = Range<u64>>) {
        let lines = |bytes: usize| bytes.div_ceil(size_of::<CacheLine>());
        let (slots_at, slot_count) = match &self.program.0 {
            Form::Interpreted(code) => (lines(code.scratch_bytes), code.slot_count),
            Form::Native(code) => (lines(code.scratch_bytes), 0),
        };
        let (mut scratch, all_lines) = (SCRATCH.take(), slots_at + lines(slot_count * size_of::<u64>()));
        if scratch.len() < all_lines {
            scratch = vec![CacheLine { _bytes: [0; 64] }; all_lines];
        }
        let start = scratch.as_mut_ptr();

        let lowest_failed_group = &self.lowest_failed_group;
        let is_stopped = self.monitor.map_or(&NEVER, |monitor| &monitor.is_stopped);
        let counting = self.monitor.filter(|monitor| !monitor.is_in_loop());
        let goes_on =
            |&group: &u64| group < lowest_failed_group.load(Ordering::Relaxed) && !is_stopped.load(Ordering::Relaxed);
        let groups = batches.flat_map(|batch| batch.take_while(goes_on));
        match &self.program.0 {
            Form::Interpreted(code) => {
                let (slots, lanes) = (Slots(start.wrapping_add(slots_at).cast()), code.lanes);
                // SAFETY: the slots and the scratch memory were laid out for this code, and are this thread's own.
                unsafe { self.prepare(code, slots, start.cast()) };
                for group in groups {
                    let spares = [Spare::EMPTY; 3];
                    let mut state = State {
                        lanes,
                        active: lanes,
                        first: 0,
                        group,
                        lowest_failed_group,
                        is_stopped,
                        failure: None,
                        spares,
                    };
                    let mut step = code.steps.as_ptr();
                    while !step.is_null() {
                        // SAFETY: the steps were linked for this processor, their slots are prepared, and each gives the next or null.
                        step = unsafe { ((*step).run)(step, slots, &mut state) };
                    }
                    if let Some((check, lane)) = state.failure {
                        // SAFETY: the slots still hold what the check saw, and the lane is an active one.
                        self.record(group, unsafe { failure_of(code, check, lane, slots) });
                    }
                    counting.inspect(|monitor| monitor.advance());
                }
            }
            Form::Native(code) => {
                let (buffers, scalars, scratch) = (self.buffers.as_ptr(), self.scalars.as_ptr(), start.cast());
                let mut frame = Frame {
                    buffers,
                    scalars,
                    scratch,
                    is_stopped,
                    lowest_failed_group,
                    fault: 0,
                    values: [0; FAILURE_VALUES],
                };
                for group in groups {
                    // SAFETY: the code was compiled for this frame, and confines its accesses to the buffers in it.
                    if unsafe { (code.entry)(&mut frame, group) } != 0 {
                        self.record(group, Failure { fault: frame.fault as u32, values: frame.values });
                    }
                    counting.inspect(|monitor| monitor.advance());
                }
            }
        }
        SCRATCH.set(scratch);
    }

    unsafe fn prepare(&self, code: &Linked, slots: Slots, scratch: *mut u8) {
        for &(slot, preset) in &code.presets {
            let slot = Operand(slot);
            // SAFETY: the caller laid out a slot for each preset, and the scratch memory that they point into.
            unsafe {
                match preset {
                    Preset::Bits(bits) => slots.set(slot, bits),
                    Preset::Scalar(number, ty) => {
                        slots.set(slot, slot_bits(Constant { ty, bits: low_bits(self.scalars[number as usize], ty) }));
                    }
                    Preset::Buffer(number) => slots.point(slot, self.buffers[number as usize]),
                    Preset::Scratch(offset) => slots.point(slot, scratch.wrapping_add(offset)),
                }
            }
        }
    }

    #[cold]
    fn record(&self, group: u64, found: Failure) {
        let mut failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        if group < self.lowest_failed_group.fetch_min(group, Ordering::Relaxed) {
            *failure = Some(found);
        }
    }
}

#[cold]
unsafe fn failure_of(code: &Linked, check: u32, lane: usize, slots: Slots) -> Failure {
    let check = &code.checks[check as usize];
    let mut values = [0; FAILURE_VALUES];
    for (bits, &(operand, ty)) in values.iter_mut().zip(&check.values) {
        // SAFETY: each value is a prepared slot of the type given, and one that varies has this lane.
        *bits = unsafe {
            match ty.bytes() {
                _ if !operand.varies() => low_bits(slots.get(operand), ty),
                1 => (*slots.address::<u8>(operand).add(lane)).into(),
                2 => (*slots.address::<u16>(operand).add(lane)).into(),
                4 => (*slots.address::<u32>(operand).add(lane)).into(),
                _ => *slots.address::<u64>(operand).add(lane),
            }
        };
    }
    Failure { fault: check.fault, values }
}

fn low_bits(bits: u64, ty: Scalar) -> u64 {
    bits & (u64::MAX >> (64 - 8 * ty.bytes()))
}
