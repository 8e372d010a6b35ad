//! `shimmer explain`.

mod reasons;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use shimmer_runtime::device::Product;
use shimmer_runtime::execute::largest_job;
use shimmer_runtime::plan::{Figure, Origin, Size, Step};
use shimmer_runtime::scalar::Scalar;
use shimmer_runtime::wgsl::{self, Api};

use self::reasons::Reason;
use super::arguments::ProgramFlags;
use super::load::{self, Source};
use super::terminal::{self, Terminal, to_stdout};
use crate::driver::{Binding, Build, Error, Program, Unset};
use crate::schedule::{Schedule, Target};
use crate::source::Sources;

/// A kernel or a call of a library, or a step of the host that has such work under it.
struct Entry {
    depth: usize,
    origin: Origin,
    kernel: Option<usize>,
    /// `None` for a loop, a branch or a function.
    runs_on: Option<Target>,
    description: String,
}

pub fn explain(file: &Path, flags: &ProgramFlags, json: bool, terminal: &Terminal) -> Result<(), Error> {
    let program = load::program(Source::File(file), flags, terminal)?;
    let binding = load::inputs(&program, flags, Unset::StandIn)?;
    if terminal.is_verbose() {
        let [cpu, gpu] = [Target::Cpu, Target::Gpu].map(|target| program.estimate(&binding, 1, target));
        let [cpu, gpu] = [cpu, gpu].map(|seconds| terminal::time(Duration::from_secs_f64(seconds.min(1e15))));
        terminal.detail(format_args!("a run is likely to take {cpu} on the CPU, and {gpu} on a GPU with its start"));
    }
    list(&program, &binding, json)
}

pub fn list(program: &Program, binding: &Binding, json: bool) -> Result<(), Error> {
    let target = program.target(binding, 1)?;
    let build = program.build(&binding.known, target);
    let schedule = &build.schedule;

    let mut lister = Lister { schedule, target, entries: Vec::new() };
    lister.steps(&schedule.plan.steps, 0);
    for function in &schedule.plan.functions {
        lister.group("in each call of a recursive function".to_owned(), &[&function.body], 0);
    }

    if let Some(note) = load::stand_in_note(binding) {
        terminal::note(format_args!("{note}"));
    }
    let explanation = Explanation {
        build: &build,
        api: program.api(),
        is_compiled: program.compiles(&build),
        sources: &program.sources,
        entries: lister.entries,
        loops: reasons::loops(program),
        arrays: reasons::arrays(program, schedule, &program.stored_arrays(&binding.known, target)),
    };
    to_stdout(|out| if json { writeln!(out, "{}", explanation.json()) } else { write!(out, "{}", explanation.text()) })
}

struct Explanation<'a> {
    build: &'a Build,
    api: Api,
    /// For each kernel, whether it becomes machine code.
    is_compiled: Vec<bool>,
    sources: &'a Sources,
    entries: Vec<Entry>,
    loops: Vec<Reason>,
    arrays: Vec<Reason>,
}

impl Explanation<'_> {
    fn device(&self, target: Target, kernel: Option<usize>) -> &'static str {
        match target {
            Target::Gpu => "cuda",
            Target::Portable => self.api.name(),
            Target::Cpu if kernel.map_or(self.is_compiled.contains(&true), |kernel| self.is_compiled[kernel]) => "cpu",
            Target::Cpu => "interp",
        }
    }

    fn text(&self) -> String {
        let rows = self.entries.iter().map(|Entry { depth, origin, kernel, runs_on, description }| {
            let place = runs_on.map_or(String::new(), |_| self.build.place(*origin, self.sources));
            let description = kernel.map_or(description.clone(), |kernel| self.build.describe(kernel, self.sources));
            [
                place,
                runs_on.map_or("host", |target| self.device(target, *kernel)).to_owned(),
                "  ".repeat(*depth) + &description,
            ]
        });
        let mut text = terminal::table(&rows.collect::<Vec<_>>());
        if text.is_empty() {
            text += "no kernels: the program is scalar code, which runs on the host\n";
        }
        for (heading, reasons) in [("loops", &self.loops), ("arrays in memory", &self.arrays)] {
            if !reasons.is_empty() {
                let rows: Vec<_> = reasons.iter().map(|reason| reason.row(self.sources)).collect();
                text += &format!("\n{heading}:\n{}", terminal::table(&rows));
            }
        }
        text
    }

    /// Each kernel, with the loops that its work stands in and the arrays that it fills.
    fn json(&self) -> Value {
        let kernel = |Entry { origin, kernel, runs_on, description, .. }: &Entry| {
            let span = self.build.schedule.origins[*origin as usize];
            let places = kernel.map_or(vec![span], |kernel| self.build.schedule.kernels[kernel].places.clone());
            let in_file = places.iter().filter(|place| place.file == span.file);
            let loops = self.loops.iter().filter(|each| places.iter().any(|&place| each.span.contains(place)));
            let arrays = self.arrays.iter().filter(|each| places.contains(&each.span));
            Some(json!({
                "file": self.sources.file(span.file).name,
                "line": self.sources.position(span).0,
                "lines": in_file.map(|&place| self.sources.position(place).0).collect::<BTreeSet<_>>(),
                "device": self.device((*runs_on)?, *kernel),
                "description": description,
                "loops": loops.map(|each| each.json("order", self.sources)).collect::<Value>(),
                "arrays": arrays.map(|each| each.json("type", self.sources)).collect::<Value>(),
            }))
        };
        self.entries.iter().filter_map(kernel).collect()
    }
}

struct Lister<'a> {
    schedule: &'a Schedule,
    target: Target,
    entries: Vec<Entry>,
}

impl Lister<'_> {
    fn steps(&mut self, steps: &[Step], depth: usize) {
        let target = self.target;
        for step in steps {
            let mut add = |origin, runs_on, description| {
                let kernel = if let Step::Launch { kernel, .. } = *step { Some(kernel) } else { None };
                self.entries.push(Entry { depth, origin, kernel, runs_on: Some(runs_on), description });
            };
            let unless = |is_on_host: bool| if is_on_host && target == Target::Portable { Target::Cpu } else { target };
            match *step {
                Step::Launch { kernel, .. } if self.schedule.kernels[kernel].is_kernel => {
                    let kernel = &self.schedule.kernels[kernel];
                    add(kernel.origin, kernel.runs_on, kernel.description.clone());
                }
                Step::Multiply { ref product, origin, .. } => {
                    add(origin, unless(!wgsl::multiplies(product.element)), describe(product))
                }
                Step::Attend { ref attention, origin, .. } => add(
                    origin,
                    unless(!wgsl::multiplies(attention.element)),
                    format!("attention that stores no scores: {}", attention.describe()),
                ),
                Step::Sort { ref keys, origin, .. } => {
                    let runs_on = if keys.element == Scalar::Text { Target::Cpu } else { self.target };
                    add(origin, runs_on, format!("a sort of {}", keys.element))
                }
                Step::Algebra { routine, ref factors, ref data, origin } => {
                    let stages = largest_job(routine, factors.as_ref(), data).as_ref().and_then(wgsl::stages);
                    add(origin, unless(stages.is_none()), format!("{} in {}", routine.describe(), data.element))
                }
                Step::If { ref then, ref otherwise, .. } => {
                    self.group("if a condition holds".to_owned(), &[then], depth);
                    self.group("unless a condition holds".to_owned(), &[otherwise], depth);
                }
                Step::Loop { limit, condition, ref head, ref body, .. } => {
                    let heading = match (limit, condition) {
                        (Size::Fixed(turns), None) => format!("in each of {turns} turns, one after another"),
                        _ => "in each turn of a loop, one after another".to_owned(),
                    };
                    self.group(heading, &[head, body], depth);
                }
                _ => {}
            }
        }
    }

    /// Lists the work in the blocks under a heading, if there is any.
    fn group(&mut self, heading: String, blocks: &[&[Step]], depth: usize) {
        let start = self.entries.len();
        blocks.iter().for_each(|block| self.steps(block, depth + 1));
        if let Some(&Entry { origin, .. }) = self.entries.get(start) {
            let entry = Entry { depth, origin, kernel: None, runs_on: None, description: heading + ":" };
            self.entries.insert(start, entry);
        }
    }
}

fn describe(&Product { element, batch, rows, columns, depth, .. }: &Product<Figure>) -> String {
    let what =
        if batch == Figure::Fixed(1) { "a matrix product".to_owned() } else { format!("{batch} matrix products") };
    format!("{what} in a library: {element}[{rows}, {depth}] ⊗ {element}[{depth}, {columns}]")
}
