//! `shimmer explain`.

use std::path::Path;

use serde_json::{Value, json};
use shimmer_runtime::device::Product;
use shimmer_runtime::plan::{Origin, Size, Step};

use super::arguments::ProgramFlags;
use super::load::{self, Source};
use super::terminal::{self, Terminal, to_stdout};
use crate::driver::{Binding, Error, Program, Unset};
use crate::schedule::{Schedule, Target};

/// A kernel or a call of a library, or a step of the host that has such work under it.
struct Entry {
    depth: usize,
    origin: Origin,
    /// `None` for a loop, a branch or a function.
    runs_on: Option<Target>,
    description: String,
}

pub fn explain(file: &Path, flags: &ProgramFlags, json: bool, terminal: &Terminal) -> Result<(), Error> {
    let program = load::program(Source::File(file), flags, terminal)?;
    let binding = load::inputs(&program, flags, Unset::StandIn)?;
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

    let device = |target| if target == Target::Gpu { "cuda" } else { "interp" };
    if let Some(note) = load::stand_in_note(binding) {
        terminal::note(format_args!("{note}"));
    }
    if json {
        let entries = lister.entries.iter().filter_map(|entry| {
            let span = schedule.origins[entry.origin as usize];
            let (file, line) = (&program.sources.file(span.file).name, program.sources.position(span).0);
            Some(
                json!({"file": file, "line": line, "device": device(entry.runs_on?), "description": entry.description}),
            )
        });
        return to_stdout(|out| writeln!(out, "{}", entries.collect::<Value>()));
    }
    if lister.entries.is_empty() {
        return to_stdout(|out| writeln!(out, "no kernels: the program is scalar code, which runs on the host"));
    }
    let rows = lister.entries.iter().map(|Entry { depth, origin, runs_on, description }| {
        let place = runs_on.map_or(String::new(), |_| build.place(*origin, &program.sources));
        [place, runs_on.map_or("host", device).to_owned(), "  ".repeat(*depth) + description]
    });
    to_stdout(|out| write!(out, "{}", terminal::table(&rows.collect::<Vec<_>>())))
}

struct Lister<'a> {
    schedule: &'a Schedule,
    target: Target,
    entries: Vec<Entry>,
}

impl Lister<'_> {
    fn steps(&mut self, steps: &[Step], depth: usize) {
        for step in steps {
            let mut add = |origin, runs_on, description| {
                self.entries.push(Entry { depth, origin, runs_on: Some(runs_on), description });
            };
            match *step {
                Step::Launch { kernel, .. } if self.schedule.kernels[kernel].is_kernel => {
                    let kernel = &self.schedule.kernels[kernel];
                    add(kernel.origin, kernel.runs_on, kernel.description.clone());
                }
                Step::Multiply { ref product, origin, .. } => add(origin, self.target, describe(product)),
                Step::ArgSort { ref keys, origin, .. } => {
                    add(origin, Target::Cpu, format!("a sort of {}", keys.element))
                }
                Step::Algebra { routine, ref data, origin, .. } => {
                    add(origin, self.target, format!("{} in {}", routine.describe(), data.element))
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
            self.entries.insert(start, Entry { depth, origin, runs_on: None, description: heading + ":" });
        }
    }
}

fn describe(&Product { element, batch, rows, columns, depth, .. }: &Product) -> String {
    let what = if batch == 1 { "a matrix product".to_owned() } else { format!("{batch} matrix products") };
    format!("{what} in a library: {element}[{rows}, {depth}] ⊗ {element}[{depth}, {columns}]")
}
