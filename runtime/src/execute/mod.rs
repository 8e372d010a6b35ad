//! The executor of plans.
//!
//! A [`Workspace`] outlives runs: it is the host's pool of memory and, if there is one, an accelerator. A [`Run`] binds
//! a plan and its inputs to a workspace, and can be executed many times.

mod algebra;
mod assemble;
mod attention;
mod error;
mod hazards;
mod keep;
mod load;
mod memory;
mod pool;
mod profile;
mod sort;
mod steps;
mod strands;
#[cfg(test)]
mod tests;
mod texts;
mod workspace;

use std::sync::Arc;

pub use algebra::largest_job;
pub use error::{Cause, RunError, SinkError};
pub use keep::Resident;
pub use load::Loaded;
pub use profile::{Event, Profile, Total, Work};
pub use steps::MAX_CALL_DEPTH;
pub use texts::MAX_TEXT_BYTES;
pub use workspace::Workspace;

use self::memory::{BufferId, Memory};
use self::strands::Switch;
use self::texts::Texts;
use crate::bytes::Bytes;
use crate::device::{Address, KernelHandle};
use crate::layout::Layout;
use crate::monitor::Monitor;
use crate::plan::{Plan, Routine};
use crate::value::{Array, TextArray, Value};

/// Where a program's effects go, and where the files that it reads as it runs come from.
pub trait Sink {
    fn print(&mut self, line: &str) -> Result<(), SinkError>;

    fn trace(&mut self, line: &str) -> Result<(), SinkError>;

    /// `path` is as the program wrote it.
    fn save(&mut self, path: &str, value: &Value) -> Result<(), SinkError>;

    fn save_picture(&mut self, path: &str, bytes: &[u8]) -> Result<(), SinkError>;

    /// Whether pictures are worth drawing for it.
    fn takes_pictures(&self) -> bool {
        true
    }

    /// Reads a file for the `load` of that number.
    fn load(&mut self, load: usize, path: &str) -> Result<Loaded, SinkError>;
}

/// The elements of one input leaf.
#[derive(Clone, Debug, Default)]
pub enum Leaf {
    /// Of an input that the caller left to its default. It is an empty buffer.
    #[default]
    Absent,
    Numbers(Array),
    Text(TextArray),
    /// What an earlier run left on the accelerator.
    Resident(Resident),
}

/// What one execution did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Kernels, products and sorts.
    pub launches: u64,
    /// The most that buffers held at once, with inputs and constants. A buffer that lies on both sides counts once.
    pub peak_bytes: usize,
}

/// A plan with its inputs. Inputs and constants are never written, and go to the accelerator at most once.
pub struct Run<'a> {
    plan: &'a Plan,
    routines: &'a [Routine],
    handles: Vec<Option<KernelHandle>>,
    switches: Vec<Switch>,
    memory: Memory<'a>,
    inputs: Vec<BufferId>,
    constants: Vec<BufferId>,
    texts: Texts,
    slots: Vec<Option<BufferId>>,
    /// What is between slots: the sources of a `Share`, and the arguments, results and callers' frames of calls.
    held: Vec<Option<BufferId>>,
    depth: usize,
    arguments: Arguments,
    launches: u64,
    profile: Option<Profile>,
    monitor: Option<&'a Monitor>,
}

/// Kept from launch to launch, so that a launch allocates nothing.
#[derive(Default)]
struct Arguments {
    scalars: Vec<u64>,
    host: Vec<*mut u8>,
    device: Vec<Address>,
}

impl<'a> Run<'a> {
    /// `memory_limit` bounds what [`Statistics::peak_bytes`] counts.
    ///
    /// # Safety
    /// The plan gives each routine and product the buffers that it expects, with room for every address that it forms
    /// on these inputs, and on whatever a sink loads.
    pub unsafe fn prepare(
        plan: &'a Plan,
        routines: &'a [Routine],
        inputs: &[Leaf],
        workspace: &'a mut Workspace,
        memory_limit: Option<usize>,
    ) -> Result<Self, RunError> {
        let handles = workspace.load(plan, routines)?;
        let mut memory = Memory::new(workspace, memory_limit.unwrap_or(usize::MAX));
        let switches = if memory.has_accelerator() { strands::switches(plan, routines) } else { Vec::new() };
        if !switches.is_empty() {
            memory.use_streams();
        }
        let mut texts = Texts::new(&plan.texts);
        let inputs = inputs.iter().map(|leaf| match leaf {
            Leaf::Absent => memory.adopt(None, 0),
            Leaf::Numbers(array) => memory.adopt(Some(array.buffer().clone()), array.as_bytes().len()),
            Leaf::Resident(resident) => memory.adopt_resident(resident),
            Leaf::Text(text) => {
                let codes: Bytes = texts.encode(text)?;
                let len = codes.len();
                memory.adopt(Some(Arc::new(codes)), len)
            }
        });
        let inputs = inputs.collect::<Result<_, _>>()?;
        let constants = plan.constants.iter().map(|bytes| memory.adopt(Some(bytes.clone()), bytes.len()));
        let constants = constants.collect::<Result<_, _>>()?;
        texts.keep();
        Ok(Run {
            plan,
            routines,
            handles,
            switches,
            memory,
            inputs,
            constants,
            texts,
            slots: vec![None; plan.slots as usize],
            held: Vec::new(),
            depth: 0,
            arguments: Arguments::default(),
            launches: 0,
            profile: None,
            monitor: None,
        })
    }

    /// Lets another thread follow the executions, and stop them.
    pub fn watch(&mut self, monitor: &'a Monitor) {
        self.monitor = Some(monitor);
    }

    /// Takes every step, and waits for the accelerator. The outputs stay where they were computed.
    pub fn execute(&mut self, sink: &mut dyn Sink) -> Result<Statistics, RunError> {
        self.reset();
        let watch = self.monitor.and_then(|monitor| Some((monitor, self.memory.brake()?)));
        let mut work = || {
            let outcome = self.outermost_steps(sink);
            // What the accelerator has queued came before whatever stopped the host.
            self.memory.settle().and(outcome)
        };
        let outcome = match watch {
            Some((monitor, brake)) => monitor.passing_on_to(&brake, work),
            None => work(),
        };
        self.go_on().and(outcome)?;
        Ok(Statistics { launches: self.launches, peak_bytes: self.memory.peak_bytes() })
    }

    /// A kernel that was stopped leaves anything in its buffers, so no step may follow it.
    fn go_on(&self) -> Result<(), RunError> {
        if self.monitor.is_some_and(Monitor::is_stopped) { Err(Cause::Stopped.into()) } else { Ok(()) }
    }

    fn outermost_steps(&mut self, sink: &mut dyn Sink) -> Result<(), RunError> {
        let (steps, mut done) = (&self.plan.steps, 0);
        let outcome = (0..self.switches.len()).try_for_each(|number| {
            let Switch { position, stream } = self.switches[number];
            self.steps(&steps[std::mem::replace(&mut done, position)..position], sink)?;
            self.memory.switch(stream)
        });
        let outcome = outcome.and_then(|()| self.steps(&steps[done..], sink));
        if self.switches.is_empty() { outcome } else { outcome.and(self.memory.switch(0)) }
    }

    /// The text that an element of the last execution stands for, such as one that a failure reports.
    pub fn text(&self, code: u32) -> &str {
        self.texts.get(code)
    }

    /// Like [`Run::execute`], but waits for each kernel and times it.
    pub fn profile(&mut self, sink: &mut dyn Sink) -> Result<(Statistics, Profile), RunError> {
        self.profile = Some(Profile::default());
        let outcome = self.execute(sink);
        let profile = self.profile.take().unwrap_or_default();
        Ok((outcome?, profile))
    }

    /// The outputs of the last execution, which succeeded. Each layout takes its leaves in turn.
    pub fn outputs<'l>(&mut self, layouts: impl IntoIterator<Item = &'l Layout>) -> Result<Vec<Value>, RunError> {
        let mut leaves = self.plan.outputs.as_slice();
        layouts.into_iter().map(|layout| self.assemble(layout, &mut leaves)).collect()
    }

    /// Gives back what the last execution held.
    pub fn reset(&mut self) {
        for buffer in self.slots.iter_mut().map(Option::take).chain(self.held.drain(..)) {
            self.memory.release(buffer);
        }
        self.memory.forget_peak();
        self.texts.reset();
        (self.depth, self.launches) = (0, 0);
    }
}
