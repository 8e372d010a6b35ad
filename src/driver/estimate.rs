//! How long a schedule would take, well enough to choose between the CPU and a GPU.
//!
//! The rates are in the units of `Scheduled::work`, and most come from timing the workloads in `benches/` on an H200
//! and its host. docs/command-line.md says how far off they were.

use shimmer_runtime::algebra::Algebra;
use shimmer_runtime::attention::Extents;
use shimmer_runtime::plan::{Figure, Size, Step, Tensor};

use crate::schedule::{Schedule, Scheduled, Target};

/// What one core of the interpreter gets through in a second: over many lanes, over one, and in a library.
const CORE_RATE: f64 = 3e9;
const SCALAR_RATE: f64 = 4e8;
const CORE_LIBRARY_RATE: f64 = 1.5e10;
/// The same for a whole GPU, one of its threads, and its libraries.
const GPU_RATE: f64 = 3e13;
const THREAD_RATE: f64 = 1.5e8;
const GPU_LIBRARY_RATE: f64 = 2e13;
/// A key to sort counts as this many multiplications.
const SORT_WORK: f64 = 1.5e3;
const BUS_BYTES_PER_SECOND: f64 = 1.5e10;
/// In seconds. Starting counts the context, its end, and the part of compiling that does not overlap with it.
const GPU_START: f64 = 0.42;
const LAUNCH: f64 = 2.5e-6;
const ROUND_TRIP: f64 = 1.5e-5;
/// How much slower a GPU behind Metal or Vulkan is: twice on the same card, and a guess of ten more for a laptop's.
const PORTABLE_SLOWDOWN: f64 = 20.0;
/// Stand for what is known only as the program runs.
const UNKNOWN_TURNS: u64 = 64;
const UNKNOWN_SIZE: u64 = 1 << 10;

fn slowdown(target: Target) -> f64 {
    if target == Target::Portable { PORTABLE_SLOWDOWN } else { 1.0 }
}

/// The least that using a GPU can cost, in seconds.
pub fn gpu_overhead(is_started: bool) -> f64 {
    if is_started { 10.0 * ROUND_TRIP } else { GPU_START }
}

/// The seconds that it takes to send the inputs to a GPU and fetch the outputs.
pub fn transfers(schedule: &Schedule, input_bytes: usize) -> f64 {
    let bytes = |tensor: &Tensor| elements(&tensor.shape) * tensor.element.bytes() as f64;
    (input_bytes as f64 + schedule.plan.outputs.iter().map(bytes).sum::<f64>()) / BUS_BYTES_PER_SECOND
}

/// The seconds of one run.
pub fn run(schedule: &Schedule, target: Target, cores: usize) -> f64 {
    Estimate { schedule, target, cores: cores as f64 }.steps(&schedule.plan.steps)
}

/// How often one run launches each kernel.
pub fn launches(schedule: &Schedule) -> Vec<f64> {
    fn count(steps: &[Step], times: f64, counts: &mut [f64]) {
        for step in steps {
            match step {
                Step::Launch { kernel, .. } => counts[*kernel] += times,
                Step::If { then, otherwise, .. } => {
                    [then, otherwise].into_iter().for_each(|side| count(side, times, counts))
                }
                Step::Loop { limit, head, condition, body, .. } => {
                    [head, body]
                        .into_iter()
                        .for_each(|part| count(part, times * turns(*limit, condition.is_some()), counts));
                }
                _ => {}
            }
        }
    }
    let mut counts = vec![0.0; schedule.kernels.len()];
    count(&schedule.plan.steps, 1.0, &mut counts);
    schedule.plan.functions.iter().for_each(|function| count(&function.body, UNKNOWN_TURNS as f64, &mut counts));
    counts
}

fn turns(limit: Size, has_condition: bool) -> f64 {
    let most = if let Size::Fixed(turns) = limit { turns } else { UNKNOWN_TURNS };
    (if has_condition { most.min(UNKNOWN_TURNS) } else { most }) as f64
}

struct Estimate<'a> {
    schedule: &'a Schedule,
    target: Target,
    cores: f64,
}

impl Estimate<'_> {
    fn steps(&self, steps: &[Step]) -> f64 {
        steps.iter().map(|step| self.step(step)).sum()
    }

    fn step(&self, step: &Step) -> f64 {
        let look = if self.target.is_gpu() { ROUND_TRIP * slowdown(self.target) } else { 0.0 };
        match step {
            Step::Launch { kernel, groups, .. } => self.launch(&self.schedule.kernels[*kernel], elements(&[*groups])),
            Step::Multiply { product: p, .. } => {
                self.library([p.batch, p.rows, p.columns, p.depth].iter().map(|size| likely(size) as f64).product())
            }
            Step::Attend { attention, figures, .. } => {
                let extents = Extents::from_figures(&figures.iter().map(likely).collect::<Vec<_>>());
                let pairs = extents.items() as f64 * extents.queries as f64 * extents.keys as f64;
                self.library(pairs * (attention.depth + attention.width) as f64)
            }
            Step::Algebra { routine, data, .. } => {
                let length = elements(&[data.shape[data.shape.len() - 1 - usize::from(routine.is_complex())]]);
                let each =
                    if matches!(routine, Algebra::Fourier { .. }) { 16.0 * length.max(2.0).log2() } else { length };
                self.library(each * elements(&data.shape))
            }
            Step::Sort { keys, .. } => self.library(SORT_WORK * elements(&keys.shape)),
            Step::If { then, otherwise, .. } => self.steps(then).max(self.steps(otherwise)),
            Step::Loop { limit, head, condition, body, .. } => {
                let look = if condition.is_some() { look } else { 0.0 };
                turns(*limit, condition.is_some()) * (self.steps(head) + self.steps(body) + look)
            }
            // A function's calls of itself are counted here, and not within it.
            Step::Call { function, .. } if !self.is_within(step, *function) => {
                UNKNOWN_TURNS as f64 * self.steps(&self.schedule.plan.functions[*function].body)
            }
            Step::Act { .. } => look,
            _ => 0.0,
        }
    }

    /// Whether the call stands in that function, or in one that it encloses. Those have higher numbers.
    fn is_within(&self, call: &Step, function: usize) -> bool {
        let mut is_within = false;
        for step in self.schedule.plan.functions[function..].iter().flat_map(|function| &function.body) {
            step.each(&mut |step| is_within |= std::ptr::eq(step, call));
        }
        is_within
    }

    fn launch(&self, Scheduled { kernel, runs_on, work, .. }: &Scheduled, groups: f64) -> f64 {
        let groups = groups.max(1.0);
        match runs_on {
            Target::Cpu => work / if kernel.lanes > 1 { CORE_RATE } else { SCALAR_RATE } / groups.min(self.cores),
            Target::Gpu | Target::Portable => {
                let threads = groups * f64::from(kernel.lanes) * f64::from(kernel.most_blocks.max(1));
                LAUNCH * slowdown(*runs_on) + work / (GPU_RATE / slowdown(*runs_on)).min(threads * THREAD_RATE)
            }
        }
    }

    /// `work` counts multiplications.
    fn library(&self, work: f64) -> f64 {
        match self.target {
            Target::Cpu => work / CORE_LIBRARY_RATE / self.cores,
            target => (LAUNCH + work / GPU_LIBRARY_RATE) * slowdown(target),
        }
    }
}

fn likely(figure: &Figure) -> i64 {
    figure.or(UNKNOWN_SIZE as i64)
}

fn elements(shape: &[Size]) -> f64 {
    shape.iter().map(|size| if let Size::Fixed(size) = *size { size } else { UNKNOWN_SIZE } as f64).product()
}
