//! Entries, each compiled against the values that the earlier ones left, and run by the one pipeline.

use std::sync::Arc;

use shimmer_runtime::bytes::machine_bytes;
use shimmer_runtime::execute::{Leaf, Workspace};
use shimmer_runtime::layout::Layout;

use super::held::{Held, Wanted};
use crate::check::{Context, Entry, Names};
use crate::diagnostic::Diagnostic;
use crate::driver::{
    self, Binding, Build, Device, Disk, Error, Kept, Kind, Outputs, Prepared, Program, Request, Settings, Unset,
    on_deep_stack,
};
use crate::ir::{Id, IdMap, IdSet, Output};
use crate::opt;
use crate::schedule::Target;
use crate::source::{FileId, Sources};

pub struct Session {
    context: Context<Disk>,
    held: Held,
    settings: Settings,
    /// Each entry borrows these, so the GPU starts once and its arrays stay there.
    workspaces: Vec<(Target, Workspace)>,
    gpu_fault: Option<Error>,
}

/// An entry that is ready to run.
pub struct Compiled {
    pub program: Program,
    pub binding: Binding,
    /// What to show for a last line that is a function, or holds one.
    pub abstract_type: Option<String>,
    /// The node that each of the last input leaves stands for.
    inputs: Vec<Id>,
    /// The nodes that the last outputs stand for.
    wanted: Wanted,
    names: Names,
}

/// Runs a prepared entry, on the device of that name.
pub type Execute<'a> = dyn FnMut(&Program, &Build, &str, &mut Prepared<'_>) -> Result<(), Error> + 'a;

impl Session {
    pub fn new(settings: Settings) -> Self {
        let (held, workspaces, gpu_fault) = Default::default();
        Session { context: Context::new(Disk, settings.check), held, settings, workspaces, gpu_fault }
    }

    pub fn names(&self) -> &Names {
        &self.context.names
    }

    pub fn sources(&self) -> &Sources {
        &self.context.sources
    }

    pub fn device(&self) -> Device {
        self.settings.device
    }

    /// The GPU that has been started, and how many of the arrays that are held lie on it.
    pub fn gpu(&self) -> Option<(String, usize)> {
        let name = self.workspaces.iter().find_map(|(_, workspace)| workspace.accelerator_name())?;
        Some((name, self.held.leaves().filter(|leaf| matches!(leaf, Leaf::Resident(_))).count()))
    }

    /// Fails, and changes nothing, unless an entry can run there.
    pub fn set_device(&mut self, device: Device) -> Result<(), Error> {
        let mut trial = Session::new(Settings { device, ..self.settings });
        let compiled = trial.compile("<device>", "")?;
        trial.run(compiled, &|_| {}, &mut |program, _, _, run| run.execute(&mut program.console(false)).map(drop))?;
        let ordinal = |device| match device {
            Device::Auto => Some(0),
            Device::Cuda(ordinal) => Some(ordinal),
            _ => None,
        };
        if ordinal(device) != ordinal(self.settings.device) || self.gpu().is_none() {
            self.leave_gpu();
            self.workspaces = trial.workspaces;
        }
        (self.settings.device, self.gpu_fault) = (device, None);
        Ok(())
    }

    /// The type of an expression, which is not run.
    pub fn type_name(&mut self, name: &str, code: &str) -> Result<String, Error> {
        let (_, entry, _) = self.check(name, code)?;
        Ok(self.type_of(&entry))
    }

    fn type_of(&mut self, entry: &Entry) -> String {
        on_deep_stack(|| self.context.type_name(entry, |graph, nodes| self.held.settle(graph, nodes)))
    }

    /// Also gives the warnings.
    fn check(&mut self, name: &str, code: &str) -> Result<(FileId, Entry, Vec<Diagnostic>), Error> {
        let file = self.context.sources.add(name, code);
        let (entry, diagnostics) = self.context.check(file);
        let Some(mut entry) = entry else { return Err(failure(diagnostics, self.sources().clone())) };
        let no_arguments = vec![None; entry.program.inputs.len()];
        let files = driver::bind(&entry.program, &no_arguments, &[], Unset::Refuse);
        let files = files.map_err(|faults| failure(faults, self.sources().clone()))?;
        self.held.add_inputs(&mut entry.program, &files);
        Ok((file, entry, diagnostics))
    }

    /// Relative paths start in the folder that `name` names.
    pub fn compile(&mut self, name: &str, code: &str) -> Result<Compiled, Error> {
        let (file, entry, mut diagnostics) = self.check(name, code)?;
        let abstract_type = entry.is_abstract().then(|| self.type_of(&entry));
        let Entry { mut program, names, first_action, unused_leaf, .. } = entry;

        let (named, before) = (self.context.nodes(&names), self.named());
        let most_bytes = self.settings.memory_limit.unwrap_or_else(|| machine_bytes() / 2) as f64;
        let (wanted, inputs) = on_deep_stack(|| {
            let wanted = self.held.choose(&mut program, &named, &before, most_bytes);
            program.outputs.extend(wanted.nodes.iter().map(|&node| Output {
                name: String::new(),
                layout: Layout::Leaf,
                leaves: vec![node],
            }));
            let inputs = self.held.substitute(&mut program, first_action, unused_leaf);
            (wanted, inputs)
        });
        diagnostics.extend(wanted.too_large.iter().map(|&(node, bytes)| {
            let message = format!("this array would take {bytes:.1e} bytes, so it is kept as a formula");
            Diagnostic::warning(self.context.graph[node].span, message)
                .help("each entry that uses it computes the elements that it reads")
        }));
        let (sources, later) = on_deep_stack(|| self.context.write_out_integrals(&mut program));
        if later.iter().any(Diagnostic::is_error) {
            return Err(failure(later, sources));
        }

        let (inputs, leaves): (Vec<Id>, Vec<Leaf>) = inputs.into_iter().unzip();
        program.prefers_gpu |= leaves.iter().any(|leaf| matches!(leaf, Leaf::Resident(_)));
        let leaves = [vec![Leaf::Absent; unused_leaf as usize], leaves].concat();
        let binding = Binding::of_leaves(leaves, &on_deep_stack(|| opt::sizing_leaves(&program)));
        let sources = Arc::new(sources);
        let warnings = diagnostics.into_iter().map(|warning| Error::located(warning, &sources)).collect();
        let mut program = Program::new(program, sources, warnings, self.settings);
        program.main = file;
        program.gpu_fault = self.gpu_fault.clone().map(Into::into).unwrap_or_default();
        Ok(Compiled { program, binding, abstract_type, inputs, wanted, names })
    }

    /// Gives what the entry shows. If it fails, it binds nothing.
    pub fn run(&mut self, entry: Compiled, warn: &dyn Fn(&Error), execute: &mut Execute) -> Result<Outputs, Error> {
        let Compiled { program, mut binding, inputs, wanted, names, .. } = entry;
        self.workspaces.drain(..).for_each(|(target, workspace)| program.keep_idle(target, workspace));
        let kept = run_and_keep(&program, &mut binding, wanted.nodes.len(), warn, execute);
        let idle = |target| Some((target, program.take_idle(target)?));
        self.workspaces.extend([Target::Cpu, Target::Gpu, Target::Portable].into_iter().filter_map(idle));
        self.gpu_fault = program.gpu_fault.get().cloned();

        let outcome = kept.map(|Kept { shown, leaves, inputs: mut placed }| {
            let mut placed: IdMap<Leaf> =
                inputs.iter().copied().zip(placed.drain(placed.len() - inputs.len()..)).collect();
            self.held.relocate(|node, leaf| placed.remove(&node).or_else(|| Some(leaf.clone())));
            for (node, leaf) in wanted.nodes.into_iter().zip(leaves) {
                self.held.add(&self.context.graph, node, leaf, wanted.is_pinned);
            }
            self.context.names = names;
            shown
        });
        if self.gpu_fault.is_some() || outcome.as_ref().is_err_and(|error| error.kind() == Kind::Device) {
            self.leave_gpu();
        }
        drop(binding);
        self.held.trim(&self.context.graph, &self.named());
        self.workspaces.iter_mut().for_each(|(_, workspace)| workspace.release_unkept());
        outcome
    }

    /// Brings every array to the host, and closes the GPU. What a broken GPU cannot give is computed again on demand.
    pub fn leave_gpu(&mut self) {
        let gpu = self.workspaces.iter().position(|(target, _)| target.is_gpu());
        let mut workspace = gpu.map(|position| self.workspaces.remove(position).1).unwrap_or_default();
        self.held.relocate(|_, leaf| workspace.fetch(leaf).ok());
    }

    fn named(&self) -> IdSet {
        self.context.nodes(self.names()).into_iter().map(|(node, _)| node).collect()
    }
}

fn run_and_keep(
    program: &Program,
    binding: &mut Binding,
    kept: usize,
    warn: &dyn Fn(&Error),
    execute: &mut Execute,
) -> Result<Kept, Error> {
    let mut session = driver::Session::open(program, binding, Request { runs: 1, warn })?;
    if !session.is_on_gpu()
        && let Some((target, mut gpu)) =
            [Target::Gpu, Target::Portable].into_iter().find_map(|target| Some((target, program.take_idle(target)?)))
    {
        let fetched: Result<Vec<Leaf>, _> = binding.leaves.iter().map(|leaf| gpu.fetch(leaf)).collect();
        program.keep_idle(target, gpu);
        binding.leaves = fetched.map_err(Error::from_device)?;
    }
    let (device, build) = (session.device_name(), session.build.clone());
    let kept = session.prepare(binding).and_then(|mut run| {
        execute(program, &build, &device, &mut run)?;
        run.keep(program.ir.outputs.len() - kept, binding)
    });
    session.close();
    kept
}

fn failure(diagnostics: Vec<Diagnostic>, sources: Sources) -> Error {
    let sources = Arc::new(sources);
    Error::all(diagnostics.into_iter().map(|each| Error::located(each, &sources)).collect())
}
