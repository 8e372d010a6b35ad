//! Why a `∀` is parallel or sequential, in the user's own words.

use super::parallel::Obstacle;
use crate::check::checker::Checker;
use crate::diagnostic::Diagnostic;
use crate::ir::LoopVerdict;
use crate::source::Span;
use crate::syntax::tree::{Binder, LoopHint};

/// How the independent turns of a loop change a variable from before it.
pub struct Change {
    pub write: Span,
    /// Otherwise they accumulate.
    pub is_in_own_slice: bool,
}

impl Checker<'_> {
    pub(super) fn note_verdict(&mut self, binder: &Binder, outcome: &Result<Vec<Change>, Obstacle>) {
        if self.modules.is_standard(binder.pattern.span.file) {
            return;
        }
        let (reason, places) = match outcome {
            Ok(changes) => self.describe_changes(changes),
            Err(obstacle) => self.describe_obstacle(obstacle),
        };
        let binder = binder.source.as_ref().map_or(binder.pattern.span, |source| binder.pattern.span.to(source.span));
        self.verdicts.push(LoopVerdict {
            statement: self.here(),
            binder,
            is_parallel: outcome.is_ok(),
            reason,
            places,
        });
    }

    /// One verdict for each binder, however often it was checked.
    pub fn settled_verdicts(&mut self) -> Vec<LoopVerdict> {
        let mut verdicts = std::mem::take(&mut self.verdicts);
        verdicts.sort_by_key(|verdict| (verdict.binder, verdict.is_parallel));
        verdicts.dedup_by_key(|verdict| verdict.binder);
        verdicts
    }

    pub(super) fn explain_obstacle(&self, hint: LoopHint, obstacle: &Obstacle) -> Diagnostic {
        let (reason, places) = self.describe_obstacle(obstacle);
        let error = Diagnostic::error(hint.span, format!("this loop cannot be parallel: {reason}"));
        let help = format!("remove `{}` to run the turns one after another", self.quote(hint.span));
        places.into_iter().fold(error, |error, (span, label)| error.note(span, label)).help(help)
    }

    fn describe_obstacle(&self, obstacle: &Obstacle) -> (String, Vec<(Span, &'static str)>) {
        match *obstacle {
            Obstacle::Effect(span, name) => {
                (format!("its `{}` must happen in order", name.unwrap_or("◊")), vec![(span, "here")])
            }
            Obstacle::Jump => ("`BREAK` or `RETURN` makes a turn depend on those before it".to_owned(), Vec::new()),
            Obstacle::Dependence { write, read: Some(read) } if read != write => (
                format!("one turn writes `{}`, and another reads it in `{}`", self.quote(write), self.quote(read)),
                vec![(write, "written here"), (read, "read here")],
            ),
            Obstacle::Dependence { write, .. } => (
                format!("several turns may write `{}`, so their order matters", self.quote(write)),
                vec![(write, "written here")],
            ),
        }
    }

    fn describe_changes(&self, changes: &[Change]) -> (String, Vec<(Span, &'static str)>) {
        let (mut reasons, mut places) = (Vec::new(), Vec::new());
        for &Change { write, is_in_own_slice } in changes {
            if !places.contains(&(write, "written here")) {
                let how = if is_in_own_slice { "writes what no other turn touches" } else { "only accumulates" };
                reasons.push(format!("`{}` {how}", self.quote(write)));
                places.push((write, "written here"));
            }
        }
        if reasons.is_empty() {
            reasons.push("no turn changes anything that another can see".to_owned());
        }
        (reasons.join(", and "), places)
    }
}
