//! A checked program, and what it keeps from run to run.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use shimmer_runtime::execute::Workspace;
use shimmer_runtime::precompiled::Image;

use super::bind::{self, Argument, Binding, Unset};
use super::build::{Build, Builds, on_deep_stack};
use super::compiled::Use;
use super::compiler::Settings;
use super::console::Console;
use super::error::{Error, Kind};
use super::session::{Request, Session};
use super::values::{Inputs, Outputs};
use crate::opt::{self, Specialization};
use crate::schedule::Target;
use crate::source::{FileId, Sources};
use crate::{ir, syntax};

/// A function from `ATTN` inputs to `⭐` outputs.
///
/// Its kernels are made on the first run with inputs of each shape, and kept. Any number of threads may run it at once.
pub struct Program {
    pub(crate) ir: ir::Program,
    pub(crate) sources: Arc<Sources>,
    /// The file in whose folder the paths of `save` start.
    pub(crate) main: FileId,
    pub(crate) warnings: Vec<Error>,
    pub(crate) settings: Settings,
    pub(super) uses: Vec<Use>,
    /// What a compiled program's inputs are unless they are given, each with its literal.
    pub(crate) defaults: Vec<(String, Argument)>,
    /// The kernels that a compiled program holds.
    pub(super) images: Arc<[Image]>,
    constant_defaults: OnceLock<Vec<Argument>>,
    sizing_leaves: OnceLock<Vec<u32>>,
    builds: Builds,
    /// The memory, and the GPUs, of runs that have ended.
    idle: Mutex<Vec<(Target, Workspace)>>,
    /// Why `auto` gave up on the GPU, if it has.
    pub(crate) gpu_fault: OnceLock<Error>,
}

impl Program {
    /// Runs the program. What it prints goes to standard output.
    ///
    /// An input is converted to its declared type where nothing is lost, and any float serves as a `real`.
    ///
    /// ```
    /// # use shimmer_lang::{Inputs, ShimmerCompiler};
    /// let program = ShimmerCompiler::new().compile("ATTN n → 10\n⭐ total := ∑ k ∈ 1..=n: k")?;
    /// std::thread::scope(|scope| {
    ///     for n in [3i64, 100] {
    ///         let program = &program;
    ///         scope.spawn(move || {
    ///             let outputs = program.run(Inputs::new().with("n", n)).unwrap();
    ///             assert_eq!(outputs["total"].as_scalar(), Some(n * (n + 1) / 2));
    ///         });
    ///     }
    /// });
    /// # Ok::<(), shimmer_lang::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an input is missing, unknown or of the wrong type, or if the run fails. The program can run again after any.
    pub fn run(&self, inputs: Inputs) -> Result<Outputs, Error> {
        let arguments = inputs.0.into_iter().map(|(name, value)| Argument { name, value, is_exact: true });
        let binding = self.bind(arguments.collect(), Unset::Refuse)?;
        let mut session = Session::open(self, &binding, Request::default())?;
        let outputs = session.prepare(&binding).and_then(|mut run| {
            run.execute(&mut self.console(false))?;
            run.outputs()
        });
        if !outputs.as_ref().is_err_and(|error| error.kind() == Kind::Device) {
            session.close();
        }
        outputs
    }

    /// What the compiler doubts about the program, and why a GPU that was found could not be used.
    pub fn warnings(&self) -> impl Iterator<Item = &dyn miette::Diagnostic> {
        self.warnings.iter().chain(self.gpu_fault.get()).map(|warning| warning as _)
    }

    pub(crate) fn new(ir: ir::Program, sources: Arc<Sources>, warnings: Vec<Error>, settings: Settings) -> Self {
        let (sizing_leaves, builds, idle, gpu_fault) = Default::default();
        let (uses, defaults, images, constant_defaults) = Default::default();
        Program {
            uses,
            defaults,
            images,
            constant_defaults,
            ir,
            sources,
            main: FileId(0),
            warnings,
            settings,
            sizing_leaves,
            builds,
            idle,
            gpu_fault,
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.sources.file(self.main).name
    }

    pub(crate) fn console(&self, prints_to_stderr: bool) -> Console<'_> {
        Console { program: self.name(), loads: &self.ir.loads, prints_to_stderr }
    }

    /// The input that a caller means by a name.
    pub(crate) fn input(&self, name: &str) -> Result<(usize, &ir::Input), Error> {
        let wanted = syntax::normalize(name);
        let inputs = self.ir.inputs.iter().enumerate();
        let inputs = inputs.filter(|(_, input)| !matches!(input.source, ir::InputSource::Loaded(_)));
        inputs.clone().find(|(_, input)| *input.name == *wanted).ok_or_else(|| {
            let names: Vec<String> = inputs.map(|(_, input)| format!("`{}`", input.name)).collect();
            let help = match names.as_slice() {
                [] => format!("it has no inputs: declare one with `ATTN {name} → default`"),
                [only] => format!("its only input is {only}"),
                [first @ .., last] => format!("its inputs are {} and {last}", first.join(", ")),
            };
            Error::new(Kind::Call, format!("{} has no input named `{name}`", self.name())).with_help(help)
        })
    }

    /// Of several arguments with one name, the last counts.
    pub(crate) fn bind(&self, arguments: Vec<Argument>, unset: Unset) -> Result<Binding, Error> {
        let mut given = vec![None; self.ir.inputs.len()];
        for argument in self.defaults.iter().map(|(_, argument)| argument.clone()).chain(arguments) {
            let (position, _) = self.input(&argument.name)?;
            given[position] = Some(argument);
        }
        let overrides = |(input, given): (&ir::Input, &Option<Argument>)| input.is_optional() && given.is_some();
        if !self.images.is_empty() && self.ir.inputs.iter().zip(&given).any(overrides) {
            for default in self.constant_defaults.get_or_init(|| self.constant_defaults()) {
                given[self.input(&default.name)?.0].get_or_insert_with(|| default.clone());
            }
        }
        let sizing = self.sizing_leaves.get_or_init(|| {
            if self.ir.inputs.is_empty() { Vec::new() } else { on_deep_stack(|| opt::sizing_leaves(&self.ir)) }
        });
        bind::bind(&self.ir, &given, sizing, unset)
            .map_err(|faults| Error::all(faults.into_iter().map(|each| Error::located(each, &self.sources)).collect()))
    }

    pub(crate) fn build(&self, known: &Specialization, target: Target) -> Arc<Build> {
        self.builds.get_or_make(known, target, || Build::new(&self.ir, known, self.settings.level, target))
    }

    /// The optimized IR, as text.
    pub(crate) fn optimized(&self, known: &Specialization, target: Target) -> String {
        let names = self.ir.outputs.iter().flat_map(|output| {
            let count = output.leaves.len();
            (0..count).map(move |leaf| if count == 1 { output.name.clone() } else { format!("{}.{leaf}", output.name) })
        });
        on_deep_stack(|| {
            let (graph, roots) = opt::optimize(&self.ir, known, self.settings.level, target.is_gpu());
            let named: Vec<_> = std::iter::once("effects".to_owned()).chain(names).zip(roots).collect();
            ir::print(&graph, &named, &self.sources)
        })
    }

    pub(crate) fn stored_arrays(&self, known: &Specialization, target: Target) -> Vec<opt::Stored> {
        on_deep_stack(|| opt::stored_arrays(&self.ir, known, self.settings.level, target.is_gpu()))
    }

    pub(super) fn has_idle(&self, target: Target) -> bool {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).iter().any(|(own, _)| *own == target)
    }

    pub(crate) fn take_idle(&self, target: Target) -> Option<Workspace> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let position = idle.iter().rposition(|(own, _)| *own == target)?;
        Some(idle.remove(position).1)
    }

    pub(crate) fn keep_idle(&self, target: Target, workspace: Workspace) {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).push((target, workspace));
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("name", &self.name()).finish_non_exhaustive()
    }
}
