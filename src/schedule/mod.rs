//! From IR to kernels and a plan.
//!
//! `host` walks the nodes that stand outside every parallel loop, in the order that `agenda` gives. `reshape` first
//! rewrites those that would not fill the machine, `mapping` lays each over groups and lanes, and `lower` writes the
//! kernel. What cannot be a kernel becomes a loop on the host, around smaller ones.

mod agenda;
mod chains;
mod finish;
mod host;
mod layout;
mod lifetimes;
mod linear;
mod lower;
mod machine;
mod mapping;
mod moves;
mod patch;
mod regroup;
mod reshape;
mod scan;
mod scoped;
mod serialize;
mod sort;
mod survey;
mod team;
mod window;

use shimmer_runtime::plan::Plan;

use crate::ir::{Fault, Graph, Id, Scalar};
use crate::kernel::Kernel;
use crate::source::Span;

/// Where a program's array work runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Cpu,
    /// An NVIDIA GPU.
    Gpu,
    /// Any GPU that is within Metal's limits.
    Portable,
}

impl Target {
    pub fn is_gpu(self) -> bool {
        self != Target::Cpu
    }
}

#[derive(Clone, Debug, Default)]
pub struct Schedule {
    pub plan: Plan,
    /// What the plan's `Launch` steps run.
    pub kernels: Vec<Scheduled>,
    /// What the kernels' `Fail` statements record.
    pub failures: Vec<FailureSite>,
    /// The place that each `Origin` stands for.
    pub origins: Vec<Span>,
}

#[derive(Clone, Debug)]
pub struct Scheduled {
    pub kernel: Kernel,
    /// Scalar code runs on the CPU under either target.
    pub runs_on: Target,
    /// A rough count of the scalar operations in one launch.
    pub work: f64,
    /// False for scalar code on the host with no loop.
    pub is_kernel: bool,
    pub origin: u32,
    /// The places whose work it does.
    pub places: Vec<Span>,
    /// How its loops are laid over the machine, in words.
    pub description: String,
}

#[derive(Clone, Debug)]
pub struct FailureSite {
    pub fault: Fault,
    pub span: Span,
    /// The types of the values that the kernel records.
    pub reported: Vec<Scalar>,
}

/// Schedules `roots`: a token, and then the leaves that become the plan's outputs. Without `merge`, each array is a
/// kernel of its own. It recurses as deeply as the graph is, so it wants a large stack.
pub fn schedule(graph: Graph, roots: &[Id], target: Target, merge: bool) -> Schedule {
    let mut schedule = host::schedule(graph, roots, target, merge);
    lifetimes::free_when_dead(&mut schedule.plan);
    schedule
}
