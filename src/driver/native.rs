//! Which of a build's kernels become machine code, and when.

use shimmer_runtime::cache::Cache;
use shimmer_runtime::cpu;
use shimmer_runtime::device::DeviceError;

use super::build::Build;
use super::device::Device;
use super::estimate;
use super::program::Program;
use crate::kernel::{Stmt, walk};
use crate::schedule::{Schedule, Scheduled, Target};
use crate::{codegen, jit};

/// The work that the interpreter's lanes do while LLVM starts on a kernel, and while it takes one more statement.
const WORK_OF_START: f64 = 6e7;
const WORK_OF_STATEMENT: f64 = 2e6;
/// How much slower than that it is with a single lane.
const SCALAR_SLOWDOWN: f64 = 20.0;
/// A loop that ends on a condition may run for any time. If it is this short, compiling it costs little.
const SHORT_KERNEL: f64 = 100.0;
/// Past this many statements, LLVM's time grows with their square, and a kernel has to repay it on any device.
const LONG_KERNEL: f64 = 4000.0;

impl Program {
    /// For each kernel, whether a single run would compile it.
    pub(crate) fn compiles(&self, build: &Build) -> Vec<bool> {
        chosen(&build.schedule, self.settings.device, 1, false)
    }
}

/// For each kernel, whether to compile it now. The choice is made once, so it takes in those that are nearly worth it,
/// and more if the program has been run before and so is likely to be again.
pub fn chosen(schedule: &Schedule, device: Device, runs: u64, has_run: bool) -> Vec<bool> {
    let now = wanted(schedule, device, runs as f64);
    if now.contains(&true) { wanted(schedule, device, runs as f64 * if has_run { 64.0 } else { 4.0 }) } else { now }
}

fn wanted(schedule: &Schedule, device: Device, runs: f64) -> Vec<bool> {
    let kernels = schedule.kernels.iter().zip(estimate::launches(schedule));
    kernels.map(|(scheduled, launches)| is_wanted(scheduled, device, runs * launches)).collect()
}

fn is_wanted(scheduled: &Scheduled, device: Device, launches: f64) -> bool {
    if !jit::IS_BUILT || scheduled.runs_on != Target::Cpu || !scheduled.is_kernel {
        return false;
    }
    let (mut statements, mut has_while, is_scalar) = (0.0, false, scheduled.kernel.lanes == 1);
    walk(&scheduled.kernel.body, &mut |statement| {
        statements += 1.0;
        has_while |= matches!(statement, Stmt::While { .. });
    });
    let work = launches * scheduled.work * if is_scalar { SCALAR_SLOWDOWN } else { 1.0 };
    match device {
        Device::Interp | Device::Rehearsal => false,
        Device::Cpu if statements <= LONG_KERNEL => true,
        _ => {
            work > WORK_OF_START + statements * WORK_OF_STATEMENT * (statements / LONG_KERNEL).max(1.0)
                || (has_while && is_scalar && statements <= SHORT_KERNEL)
        }
    }
}

pub fn compile<'a>(kernels: impl Iterator<Item = &'a Scheduled>) -> Result<Vec<cpu::Program>, DeviceError> {
    let processor = jit::host_processor();
    let modules: Vec<_> = kernels.map(|scheduled| codegen::llvm::emit(&scheduled.kernel, processor)).collect();
    Ok(jit::load(&modules, Cache::open("cpu").as_ref())?.into_iter().map(cpu::Program::native).collect())
}
