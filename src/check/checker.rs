//! The state of a check, and how it reports.

use rustc_hash::{FxHashMap, FxHashSet};

use super::boundary::Boundary;
use super::flow::Flow;
use super::history::{History, Nudge};
use super::insight::Note;
use super::loops::{Guarded, Update};
use super::modules::Modules;
use super::recursion::Recursion;
use super::scope::{Frame, ScopeKind};
use super::{Files, Options};
use crate::diagnostic::{Diagnostic, Fix};
use crate::ir::{Constant, Graph, Id, IdMap, IdSet, LoopVerdict, Scalar};
use crate::source::{Sources, Span};
use crate::syntax::tree::Name;

/// No more errors than this are given, and no more warnings.
pub const MOST_DIAGNOSTICS: usize = 100;

/// There is no value, and the reason has been reported.
#[derive(Clone, Copy, Debug)]
pub struct Failed;

pub type Checked<T> = Result<T, Failed>;

pub struct Checker<'a> {
    pub graph: Graph,
    pub sources: &'a mut Sources,
    pub files: &'a dyn Files,
    pub options: Options,
    /// The type that `real` names.
    pub real: Scalar,
    pub diagnostics: Vec<Diagnostic>,
    pub frame: Frame,
    /// The frames under the current one, outermost first.
    pub callers: Vec<Frame>,
    /// The last link in the chain of effects and assertions.
    pub token: Id,
    /// Each effect met so far: its place, and its name unless it is only a trace.
    pub effects: Vec<(Span, Option<&'static str>)>,
    /// Effects are noted but not made, as another pass over this code will make them.
    pub muted: bool,
    /// The counters of the loops, binders and mapped calls around this point, outermost first.
    pub turns: Vec<Id>,
    /// Indices whose range is being looked for, with the size of each axis that they index.
    pub probes: IdMap<Vec<(Id, Span)>>,
    pub recursions: Vec<Recursion>,
    pub nudges: Vec<Nudge>,
    /// Of the open loops that a derivative must be followed through, outermost first.
    pub histories: Vec<History>,
    pub facts: Facts,
    /// Of each `∀`, for each time that it was checked.
    pub verdicts: Vec<LoopVerdict>,
    /// As in [`crate::ir::Remarks`].
    pub array_names: FxHashMap<Span, String>,
    pub doubles: FxHashSet<Span>,
    pub boundary: Boundary,
    pub modules: Modules,
    /// Statements that could not be read, any of whose words may have been a binding.
    pub garbled: Vec<Span>,
    /// The names that the program binds outside any block, loop or function, wherever it does.
    pub top_level: Vec<(Name, Span)>,
    /// The pattern and the first statement of each open `∀` that has one binder and no filter.
    pub simple_loops: Vec<(Span, Span)>,
    /// Kept only for an editor.
    pub notes: Option<Vec<Note>>,
    /// How many calls have been inlined.
    pub calls: usize,
}

/// What is known of a node beyond what the graph says.
#[derive(Default)]
pub struct Facts {
    /// The start and the step of each array that is a range.
    pub ranges: IdMap<(Id, Id)>,
    /// The elements of each array literal that is constant.
    pub literals: IdMap<Vec<Constant>>,
    /// Integers that are the size of some array.
    pub sizes: IdSet,
    /// How each result of `+=` or `×=` was made.
    pub updates: IdMap<Update>,
    /// The term inside each overflow check of an update at an index.
    pub unchecked: IdMap<Id>,
    pub guarded: IdMap<Guarded>,
    /// The arrays that loops have collected.
    pub collected: IdSet,
}

/// A point to which a check can go back, so as to look at the same code again.
pub struct Checkpoint {
    frame: Frame,
    token: Id,
    notes: usize,
    pub diagnostics: usize,
    pub effects: usize,
    pub nudges: usize,
    verdicts: usize,
}

impl<'a> Checker<'a> {
    pub fn new(sources: &'a mut Sources, files: &'a dyn Files, options: Options) -> Self {
        let mut graph = Graph::default();
        let token = graph.bool(true);
        let frame = Frame::new(Flow::new(&mut graph, token));
        let mut checker = Checker {
            graph,
            sources,
            files,
            options,
            real: if options.single_precision { Scalar::F32 } else { Scalar::F64 },
            diagnostics: Vec::new(),
            frame,
            callers: Vec::new(),
            token,
            effects: Vec::new(),
            muted: false,
            turns: Vec::new(),
            probes: IdMap::default(),
            recursions: Vec::new(),
            nudges: Vec::new(),
            histories: Vec::new(),
            facts: Facts::default(),
            verdicts: Vec::new(),
            array_names: FxHashMap::default(),
            doubles: FxHashSet::default(),
            boundary: Boundary::default(),
            modules: Modules::default(),
            garbled: Vec::new(),
            top_level: Vec::new(),
            simple_loops: Vec::new(),
            notes: None,
            calls: 0,
        };
        checker.open_scope(ScopeKind::File);
        checker
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            frame: self.frame.clone(),
            token: self.token,
            notes: self.notes.as_ref().map_or(0, Vec::len),
            diagnostics: self.diagnostics.len(),
            effects: self.effects.len(),
            nudges: self.nudges.len(),
            verdicts: self.verdicts.len(),
        }
    }

    pub fn rewind(&mut self, to: &Checkpoint) {
        self.frame = to.frame.clone();
        self.token = to.token;
        self.notes.iter_mut().for_each(|notes| notes.truncate(to.notes));
        self.diagnostics.truncate(to.diagnostics);
        self.effects.truncate(to.effects);
        self.nudges.truncate(to.nudges);
        self.verdicts.truncate(to.verdicts);
    }

    /// What has been reported, in source order.
    pub fn finish_diagnostics(&mut self) -> Vec<Diagnostic> {
        // A function's body is checked for each call, and says the same each time.
        let (mut diagnostics, mut seen) = (std::mem::take(&mut self.diagnostics), FxHashSet::default());
        diagnostics.retain(|diagnostic| seen.insert((diagnostic.span, diagnostic.message.clone())));
        diagnostics.sort_by_key(|diagnostic| (diagnostic.span.file, diagnostic.span.start));
        let mut kept = [0, 0];
        diagnostics.retain(|diagnostic| {
            kept[usize::from(diagnostic.is_error())] += 1;
            kept[usize::from(diagnostic.is_error())] <= MOST_DIAGNOSTICS
        });
        diagnostics
    }

    pub fn has_errors_since(&self, checkpoint: &Checkpoint) -> bool {
        self.diagnostics[checkpoint.diagnostics..].iter().any(Diagnostic::is_error)
    }

    /// The innermost place in the user's own code.
    pub fn here(&self) -> Span {
        self.graph.span
    }

    /// Runs `work` with new nodes and errors placed at `span`, unless that is in the standard library.
    pub fn at<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.graph.span;
        if !self.modules.is_standard(span.file) {
            self.graph.span = span;
        }
        let result = self.with_stack(work);
        self.graph.span = outer;
        result
    }

    /// The argument that a parameter of the standard library stands for. Any other span is itself.
    pub fn as_the_user_wrote(&self, span: Span) -> Span {
        let call = self.frame.call.iter().filter(|_| self.modules.is_standard(span.file));
        let argument = call.flat_map(|call| &call.arguments).find(|(name, _)| **name == *self.sources.text(span));
        argument.map_or(span, |&(_, written)| written)
    }

    /// The source text, on one line and not too long for a message.
    pub fn quote(&self, span: Span) -> String {
        self.sources.quote(self.as_the_user_wrote(span), 60)
    }

    /// A mistake inside the standard library is shown at the user's call, and one inside a function names the call.
    pub fn report(&mut self, mut diagnostic: Diagnostic) -> Failed {
        let is_standard = |span: Span| self.modules.is_standard(span.file);
        let frames = || self.callers.iter().chain([&self.frame]);
        let mut user_calls = frames().filter_map(|frame| frame.call.as_ref()).filter(|call| call.is_users);
        diagnostic.notes.retain(|(span, _)| !is_standard(*span));
        diagnostic.fixes.retain(|fix| fix.edits.iter().all(|edit| edit.span.file == diagnostic.span.file));
        if is_standard(diagnostic.span) {
            diagnostic.fixes.clear();
            diagnostic.span = self.graph.span;
        }
        if self.frame.is_standard
            && let Some(call) = user_calls.next_back()
            && !call.name.starts_with('_')
        {
            diagnostic.message = format!("in `{}`, {}", call.name, diagnostic.message);
        }
        if let Some(call) = user_calls.next().filter(|call| call.span != diagnostic.span) {
            diagnostic.notes.push((call.span, format!("in this call of `{}`", call.name)));
        }
        self.diagnostics.push(diagnostic);
        Failed
    }

    pub fn fail<T>(&mut self, message: impl Into<String>) -> Checked<T> {
        self.fail_at(self.here(), message)
    }

    pub fn fail_at<T>(&mut self, span: Span, message: impl Into<String>) -> Checked<T> {
        Err(self.report(Diagnostic::error(span, message)))
    }

    /// Fails with advice.
    pub fn refuse<T>(&mut self, message: impl Into<String>, help: impl Into<String>) -> Checked<T> {
        self.refuse_at(self.here(), message, help)
    }

    pub fn refuse_at<T>(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) -> Checked<T> {
        Err(self.report(Diagnostic::error(span, message).help(help)))
    }

    /// Fails with advice, and with the edits that would follow it.
    pub fn refuse_with<T>(
        &mut self,
        span: Span,
        message: impl Into<String>,
        help: String,
        fixes: Vec<Fix>,
    ) -> Checked<T> {
        Err(self.report(Diagnostic::error(span, message).help(help).fixes(fixes)))
    }

    pub fn warn(&mut self, message: impl Into<String>, help: impl Into<String>) {
        if !self.frame.is_standard {
            self.report(Diagnostic::warning(self.here(), message).help(help));
        }
    }

    /// Checks every item, so that each mistake is reported, and fails if any did.
    pub fn all<I, T>(
        &mut self,
        items: impl IntoIterator<Item = I>,
        mut check: impl FnMut(&mut Self, I) -> Checked<T>,
    ) -> Checked<Vec<T>> {
        let results: Vec<Checked<T>> = items.into_iter().map(|item| check(self, item)).collect();
        results.into_iter().collect()
    }
}
