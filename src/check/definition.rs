//! What can be said of a function where it is defined. Its body is checked only when it is called, which may be never.

use super::checker::{Checked, Checker};
use super::mentions::{bare_name, binds, statement_reads, without_parentheses};
use crate::source::Span;
use crate::syntax::tree::{Expr, ExprKind, Function, Name, StmtKind};

impl Checker<'_> {
    pub fn inspect_definition(&mut self, name: Option<&Name>, function: &Function) {
        let parameters: Vec<_> = function.parameters.iter().map(|own| (&own.name.name, own.name.span)).collect();
        let _ = self.refuse_repeated_names(&parameters);
        if self.frame.call.is_none() {
            self.report_unknown_names(name, function);
        }
        let Some((last, earlier)) = function.body.statements.split_last() else { return };
        let is_one_line = !self.sources.text(function.span).trim().contains('\n');
        let is_used_at_once = is_one_line
            && !matches!(last.kind, StmtKind::If { .. } | StmtKind::Expr(Expr { kind: ExprKind::If { .. }, .. }))
            && name.is_some_and(|name| statement_reads(last, name));
        for statement in earlier {
            let StmtKind::Expr(expr) = &statement.kind else { continue };
            if is_one_line && (is_used_at_once || self.surely_has_value(expr, function)) {
                let help = "a function's body takes the rest of its line; start a new line in place of the `;`";
                let _ = self.refuse_at::<()>(statement.span, "this value is thrown away", help);
            } else if self.surely_has_value(expr, function) {
                let _ = self.at(statement.span, |this| this.thrown_away::<()>(Some(expr)));
            }
        }
    }

    /// A call of the user's own function may only print.
    fn surely_has_value(&self, expr: &Expr, function: &Function) -> bool {
        match &without_parentheses(expr).kind {
            ExprKind::Call { callee, .. } => bare_name(callee).is_some_and(|name| {
                let is_own = function.parameters.iter().any(|own| own.name.name == *name)
                    || binds(&function.body.statements, name)
                    || self.find(name).is_some();
                !is_own
                    && self.is_predefined(name)
                    && !matches!(&**name, "save" | "plot" | "scatter" | "heatmap" | "all_streams_complete")
            }),
            ExprKind::If { .. } | ExprKind::Braces(_) | ExprKind::Error => false,
            _ => true,
        }
    }

    /// Of names that are bound side by side, the second of a kind would hide the first.
    pub fn refuse_repeated_names(&mut self, names: &[(&Name, Span)]) -> Checked<()> {
        let is_repeated = |&position: &usize| {
            let name = names[position].0;
            &**name != "_" && names[..position].iter().any(|(earlier, _)| *earlier == name)
        };
        match (0..names.len()).find(is_repeated).map(|position| names[position]) {
            Some((name, span)) => self.fail_at(span, format!("`{name}` is bound twice here")),
            None => Ok(()),
        }
    }
}
