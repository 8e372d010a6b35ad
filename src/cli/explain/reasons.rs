//! Why each `∀` runs as it does, and why each array is kept in memory.

use rustc_hash::FxHashSet;
use serde_json::{Value, json};
use shimmer_runtime::plan::{Size, Step, Tensor};

use crate::driver::Program;
use crate::ir::LoopVerdict;
use crate::opt::{Need, Refusal, Stored};
use crate::schedule::Schedule;
use crate::source::{Sources, Span};

/// A longer expression is cut short where it stands for an array that has no name.
const LONGEST_QUOTE: usize = 40;

pub struct Reason {
    /// All the code that it is about.
    pub span: Span,
    pub subject: String,
    /// `parallel` or `sequential`, or an array's type.
    pub state: String,
    pub why: String,
}

impl Reason {
    pub fn row(&self, sources: &Sources) -> [String; 4] {
        [sources.lines([self.span]), self.subject.clone(), self.state.clone(), self.why.clone()]
    }

    /// `state` is the key of that field.
    pub fn json(&self, state: &str, sources: &Sources) -> Value {
        json!({"line": sources.position(self.span).0, "name": self.subject, state: self.state, "reason": self.why})
    }
}

pub fn loops(program: &Program) -> Vec<Reason> {
    let sources = &*program.sources;
    let reason = |LoopVerdict { statement, binder, is_parallel, reason, places }: &LoopVerdict| {
        let lines = other_lines(places.iter().map(|&(span, _)| span), *binder, sources);
        let state = if *is_parallel { "parallel" } else { "sequential" }.to_owned();
        Reason {
            span: *statement,
            subject: format!("∀ {}", quote(*binder, sources)),
            state,
            why: reason.clone() + &lines,
        }
    };
    program.ir.remarks.loops.iter().map(reason).collect()
}

/// Those of `stored` that the plan takes memory for. The others lie within a kernel, or are inputs.
pub fn arrays(program: &Program, schedule: &Schedule, stored: &[Stored]) -> Vec<Reason> {
    let (sources, mut reasons, mut seen) = (&*program.sources, Vec::new(), FxHashSet::default());
    schedule.plan.each_step(&mut |step| {
        let (Step::Allocate { tensor, origin } | Step::Own { tensor, origin }) = step else { return };
        let span = schedule.origins[*origin as usize];
        let known = |size: &Size| if let Size::Fixed(size) = *size { Some(size as i64) } else { None };
        let shape: Vec<_> = tensor.shape.iter().map(known).collect();
        let found =
            stored.iter().filter(|array| (array.span, array.element, &array.shape) == (span, tensor.element, &shape));
        for Stored { need, .. } in found {
            let name = program.ir.remarks.array_names.get(&span).cloned();
            let (subject, state) = (name.unwrap_or_else(|| quote(span, sources)), type_of(tensor));
            let why = describe(need, span, sources);
            if seen.insert((span, state.clone(), why.clone())) {
                reasons.push(Reason { span, subject, state, why });
            }
        }
    });
    reasons.sort_by_key(|reason| (reason.span.file, reason.span.start));
    reasons
}

fn describe(need: &Need, array: Span, sources: &Sources) -> String {
    let at = |text: &str, places: &[Span]| text.to_owned() + &other_lines(places.iter().copied(), array, sources);
    match need {
        Need::Output => "it is an output".to_owned(),
        Need::FromLibrary => "a library makes it whole".to_owned(),
        Need::ForLibrary(user) => at("a library needs it whole", &[*user]),
        Need::Running => "each element builds on the one before".to_owned(),
        Need::Scattered => "it is updated at indices".to_owned(),
        Need::Carried => "a loop or a recursion carries it from step to step".to_owned(),
        Need::Effect(user) => at("it is printed or saved", &[*user]),
        Need::Branch(user) => at("a branch chooses between it and another array", &[*user]),
        Need::Unfused(Refusal::NotAsked) => "-O0 fuses nothing".to_owned(),
        Need::Unfused(Refusal::NeededWhole) => "it is needed whole".to_owned(),
        Need::Unfused(Refusal::TooMuchCode) => "fusing it would make too large a kernel".to_owned(),
        Need::Unfused(Refusal::Repeats { times, reads }) => {
            let digits = usize::from(*times < 9.95 && (times - times.round()).abs() >= 0.05);
            at(&format!("computing it where it is read would take {times:.digits$} times the work"), reads)
        }
    }
}

/// The lines of the places in parentheses, unless all are on the line of `subject`.
fn other_lines(places: impl Iterator<Item = Span>, subject: Span, sources: &Sources) -> String {
    let lines = sources.lines(places);
    if lines.is_empty() || lines == sources.lines([subject]) { String::new() } else { format!(" ({lines})") }
}

fn quote(span: Span, sources: &Sources) -> String {
    sources.quote(span, LONGEST_QUOTE)
}

fn type_of(Tensor { element, shape, .. }: &Tensor) -> String {
    let size = |size: &Size| if let Size::Fixed(size) = size { size.to_string() } else { "_".to_owned() };
    format!("{element}[{}]", shape.iter().map(size).collect::<Vec<_>>().join(", "))
}
