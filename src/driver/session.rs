//! A program on a device: the choice of that device, and runs there.

use std::sync::Arc;

use shimmer_runtime::device::DeviceError;
use shimmer_runtime::execute::{Leaf, Profile, Run, RunError, Sink, Statistics, Workspace};
use shimmer_runtime::monitor::Monitor;
use shimmer_runtime::wgsl::Api;

use super::bind::Binding;
use super::build::Build;
use super::device::{Device, Starting, has_cuda, open_cuda};
use super::error::{Error, Kind};
use super::portable::{has_portable, may_have_portable, open_portable};
use super::program::Program;
use super::values::Outputs;
use super::{estimate, failure};
use crate::schedule::Target;

/// What the caller means to do, and wants to hear.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// How many times the program will run.
    pub runs: u32,
    /// Told when `auto` gives up on a GPU.
    pub warn: &'a dyn Fn(&Error),
}

impl Default for Request<'_> {
    fn default() -> Self {
        Request { runs: 1, warn: &|_| {} }
    }
}

pub struct Session<'p> {
    program: &'p Program,
    pub build: Arc<Build>,
    target: Target,
    workspace: Workspace,
}

impl Program {
    /// Starts a GPU in the background, if the program will want it whatever its inputs are. Keep this until it runs.
    pub(crate) fn start_gpu(&self) -> Option<Starting> {
        match self.settings.device {
            Device::Cuda(ordinal) => Some(Starting::begin(ordinal)),
            Device::Auto if self.ir.prefers_gpu && has_cuda() => Some(Starting::begin(0)),
            _ => None,
        }
    }

    /// The likely seconds of so many runs on a target, with all that it takes to begin them.
    pub(crate) fn estimate(&self, binding: &Binding, runs: u32, target: Target) -> f64 {
        let schedule = &self.build(&binding.known, target).schedule;
        let running = estimate::run(schedule, target, rayon::current_num_threads()) * f64::from(runs);
        if target == Target::Cpu {
            return running;
        }
        let on_host = |leaf: &Leaf| if let Leaf::Numbers(array) = leaf { array.as_bytes().len() } else { 0 };
        let transfers = estimate::transfers(schedule, binding.leaves.iter().map(on_host).sum());
        estimate::gpu_overhead(self.has_idle(target)) + transfers + running
    }

    fn wants(&self, gpu: Target, binding: &Binding, runs: u32) -> bool {
        if self.ir.prefers_gpu {
            return true;
        }
        // Small work needs neither the GPU's schedule nor the number of threads, to ask for which starts them.
        let overhead = estimate::gpu_overhead(self.has_idle(gpu));
        let on_one_core = estimate::run(&self.build(&binding.known, Target::Cpu).schedule, Target::Cpu, 1);
        let on_cpu = || self.estimate(binding, runs, Target::Cpu);
        on_one_core * f64::from(runs) > overhead && on_cpu() > overhead && on_cpu() > self.estimate(binding, runs, gpu)
    }

    /// Where the program would run. This opens no GPU, and one that was asked for by name need not be there.
    pub(crate) fn target(&self, binding: &Binding, runs: u32) -> Result<Target, Error> {
        match self.settings.device {
            Device::Auto => Ok(match self.wanted_gpu(binding, runs) {
                Some(Target::Portable) if self.why_not_portable(binding).is_some() => Target::Cpu,
                wanted => wanted.unwrap_or(Target::Cpu),
            }),
            Device::Cpu | Device::Interp => Ok(Target::Cpu),
            Device::Cuda(_) | Device::Rehearsal => Ok(Target::Gpu),
            Device::Metal | Device::Vulkan => {
                self.refuse_f64(&self.build(&binding.known, Target::Portable), self.api()).map(|()| Target::Portable)
            }
        }
    }

    /// The GPU that is there, if the work would repay it.
    fn wanted_gpu(&self, binding: &Binding, runs: u32) -> Option<Target> {
        let gpu = if has_cuda() { Target::Gpu } else { may_have_portable().then_some(Target::Portable)? };
        let is_wanted = self.gpu_fault.get().is_none() && self.wants(gpu, binding, runs);
        (is_wanted && (gpu == Target::Gpu || has_portable())).then_some(gpu)
    }

    pub(crate) fn api(&self) -> Api {
        self.settings.device.api().unwrap_or(Api::NATIVE)
    }
}

impl<'p> Session<'p> {
    pub fn open(program: &'p Program, binding: &Binding, request: Request<'_>) -> Result<Self, Error> {
        let (session, device) = (Self::on_device(program, binding, request)?, program.settings.device);
        match session.build.expect_runs(device, request.runs).map_err(Error::from_device) {
            Err(error) if device == Device::Cpu => {
                session.close();
                return Err(error);
            }
            Err(error) => (request.warn)(&Error::new(Kind::Warning, format!("running in the interpreter: {error}"))),
            Ok(()) => {}
        }
        Ok(session)
    }

    fn on_device(program: &'p Program, binding: &Binding, request: Request<'_>) -> Result<Self, Error> {
        if program.settings.device == Device::Rehearsal {
            let build =
                Arc::new(Build::new(&program.ir, &binding.known, program.settings.level, Target::Gpu).rehearsed());
            return Ok(Session { program, build, target: Target::Cpu, workspace: Workspace::default() });
        }
        match (program.settings.device, program.target(binding, request.runs)?) {
            (Device::Auto, Target::Cpu) => {
                if !has_cuda()
                    && program.wanted_gpu(binding, request.runs).is_some()
                    && let Some(why) = program.why_not_portable(binding)
                {
                    (request.warn)(&why);
                }
            }
            (_, Target::Cpu) => {}
            // Until the program has done anything, a missing compiler or library can still mean the CPU.
            (Device::Auto, gpu) => {
                match Self::on_gpu(program, binding, gpu).and_then(|session| session.tried_out(binding, request)) {
                    Ok(session) => return Ok(session),
                    Err(error) => {
                        (request.warn)(program.gpu_fault.get_or_init(|| fell_back("running on the CPU", error)))
                    }
                }
            }
            (_, gpu) => {
                let session = Self::on_gpu(program, binding, gpu);
                let is_compiled = !program.images.is_empty();
                let session = session
                    .and_then(|session| if is_compiled { session.tried_out(binding, request) } else { Ok(session) });
                return session.map_err(Error::from_device);
            }
        }
        let workspace = program.take_idle(Target::Cpu).unwrap_or_default();
        Ok(Session { program, build: program.build(&binding.known, Target::Cpu), target: Target::Cpu, workspace })
    }

    fn on_gpu(program: &'p Program, binding: &Binding, target: Target) -> Result<Self, DeviceError> {
        let workspace = match program.take_idle(target) {
            Some(workspace) => workspace,
            None if target == Target::Portable => Workspace::with_accelerator(open_portable(program.api())?),
            None => {
                let ordinal = if let Device::Cuda(ordinal) = program.settings.device { ordinal } else { 0 };
                let (starting, images) = (Starting::begin(ordinal), program.images.clone());
                Workspace::with_accelerator(open_cuda(starting, &program.build(&binding.known, target), images)?)
            }
        };
        Ok(Session { program, build: program.build(&binding.known, target), target, workspace })
    }

    /// Loads all that the GPU needs. A compiled program also holds kernels that do without cuBLAS.
    fn tried_out(mut self, binding: &Binding, request: Request<'_>) -> Result<Self, DeviceError> {
        let mut try_out = |build: &Build| self.workspace.try_out(&build.schedule.plan, build.routines());
        let Err(error) = try_out(&self.build) else { return Ok(self) };
        let has_spares = !self.program.images.is_empty() && self.target == Target::Gpu;
        let spares = if has_spares { self.program.gpu_builds(binding) } else { Vec::new() };
        if let Some(own) = spares.get(1).filter(|own| try_out(own).is_ok()) {
            (request.warn)(&fell_back("multiplying matrices with slower kernels", error));
            return Ok(Session { build: own.clone(), ..self });
        }
        // Earlier runs may have left arrays there.
        self.close();
        Err(error)
    }

    pub fn device_name(&self) -> String {
        let host = if self.build.is_compiled() { Device::Cpu } else { Device::Interp };
        self.workspace.accelerator_name().unwrap_or_else(|| host.to_string())
    }

    pub fn is_on_gpu(&self) -> bool {
        self.target.is_gpu()
    }

    /// `binding` is the one that the session was opened with.
    pub fn prepare(&mut self, binding: &Binding) -> Result<Prepared<'_>, Error> {
        let (program, build) = (self.program, &*self.build);
        let (plan, limit) = (&build.schedule.plan, program.settings.memory_limit);
        assert!(binding.stand_ins.is_empty(), "a program cannot run on stand-ins");
        // SAFETY: the plan and the routines come from one schedule, made for the sizes of these inputs.
        let run = unsafe { Run::prepare(plan, build.routines(), &binding.leaves, &mut self.workspace, limit) };
        let run = run.map_err(|error| failure::explain(error, None, &build.schedule, program))?;
        Ok(Prepared { program, build, run })
    }

    /// Leaves the memory and the device to the program's next run.
    pub fn close(self) {
        self.program.keep_idle(self.target, self.workspace);
    }
}

fn fell_back(remedy: &str, error: DeviceError) -> Error {
    let error = Error::from_device(error);
    Error::new(Kind::Warning, format!("{remedy}: {error}")).with_help(error.advice().map(str::to_owned))
}

/// A program with its inputs, which can run many times.
pub struct Prepared<'a> {
    program: &'a Program,
    build: &'a Build,
    run: Run<'a>,
}

/// What a run leaves to later ones in its workspace.
pub struct Kept {
    pub shown: Outputs,
    /// The leaves of the other outputs.
    pub leaves: Vec<Leaf>,
    /// The input leaves, with the copies that the run made of them.
    pub inputs: Vec<Leaf>,
}

impl Prepared<'_> {
    pub fn watch(&mut self, monitor: &'static Monitor) {
        self.run.watch(monitor);
    }

    pub fn execute(&mut self, sink: &mut dyn Sink) -> Result<Statistics, Error> {
        self.run.execute(sink).map_err(|error| self.explain(error))
    }

    pub fn profile(&mut self, sink: &mut dyn Sink) -> Result<(Statistics, Profile), Error> {
        self.run.profile(sink).map_err(|error| self.explain(error))
    }

    /// Gives back what the last run holds, which the next run otherwise starts by doing.
    pub fn reset(&mut self) {
        self.run.reset();
    }

    /// Those of the last run, which succeeded.
    pub fn outputs(&mut self) -> Result<Outputs, Error> {
        self.first_outputs(self.program.ir.outputs.len())
    }

    /// Brings the first `shown` outputs of the last run to the host, and leaves the rest where they lie.
    pub fn keep(&mut self, shown: usize, binding: &Binding) -> Result<Kept, Error> {
        let first = self.program.ir.outputs[..shown].iter().map(|output| output.leaves.len()).sum();
        let shown = self.first_outputs(shown)?;
        let leaves = self.run.keep_outputs(first).map_err(|error| self.explain(error))?;
        let inputs = binding.leaves.iter().enumerate().map(|(number, leaf)| self.run.keep_input(number, leaf));
        Ok(Kept { shown, leaves, inputs: inputs.collect() })
    }

    fn first_outputs(&mut self, count: usize) -> Result<Outputs, Error> {
        let outputs = &self.program.ir.outputs[..count];
        let values = self.run.outputs(outputs.iter().map(|output| &output.layout)).map_err(|e| self.explain(e))?;
        Ok(Outputs(outputs.iter().map(|output| output.name.clone()).zip(values).collect()))
    }

    fn explain(&self, error: RunError) -> Error {
        failure::explain(error, Some(&self.run), &self.build.schedule, self.program)
    }
}
