//! The error for something that is missing, with advice for the usual slips.

use super::context::Context;
use crate::diagnostic::Diagnostic;
use crate::syntax::token::{Bracket, Kind, Token};
use crate::syntax::tree::BinaryOp;

impl Context<'_> {
    /// Reports that `what` should stand at the token `at`.
    pub fn expected(&mut self, at: usize, what: &str) {
        if self.broken || self.already_reported(at) {
            self.broken = true;
            return;
        }
        let at = (at..).find(|&at| !matches!(self.token(at).kind, Kind::Ahead(_))).unwrap_or(at);
        let (found, previous) = (self.token(at), self.previous(at));
        let written = self.text(found.span);
        let error = match previous.filter(|previous| written.is_empty() || !self.is_far(*previous, found)) {
            Some(previous) if written.is_empty() => {
                Diagnostic::error(previous.span, format!("expected {what} after `{}`", self.quote(previous.span)))
            }
            Some(previous) if !previous.kind.ends_value() => {
                let previous = self.quote(previous.span);
                Diagnostic::error(found.span, format!("expected {what} after `{previous}`, found `{written}`"))
            }
            _ => Diagnostic::error(found.span, format!("expected {what}, found `{written}`")),
        };
        let help = previous.and_then(|previous| self.advice(previous, found));
        self.give_up(Diagnostic { help, ..error });
    }

    fn is_far(&self, previous: Token, found: Token) -> bool {
        self.text(previous.span.to(found.span)).contains('\n')
    }

    fn advice(&self, previous: Token, found: Token) -> Option<String> {
        use Kind::*;
        let (before, written) = (self.text(previous.span), self.text(found.span));
        if written.is_empty() {
            let help = "to compute a value in several lines, put them in braces: `x := { … }`";
            return (previous.kind == Define && found.kind == EndOfLine).then(|| help.to_owned());
        }
        if self.is_far(previous, found) {
            return None;
        }
        let is_keyword = |kind: Kind, word: &str| kind != Name && word.chars().all(|c| c.is_ascii_alphabetic());
        let help = match (previous.kind, found.kind) {
            (kind, Define | Equals) if is_keyword(kind, before) => {
                return Some(format!("`{before}` is a keyword, so choose another name"));
            }
            (Name, _) if before == "elif" => "write `ELSE IF`",
            (Name, Name) if matches!(before, "def" | "fn" | "function") => "a function is written `f(x) := body`",
            (Name, Name) if matches!(before, "let" | "var" | "const") => "a binding is written `x := value`",
            (Name, Name) if before == "import" => "a module is brought in by `USE name`",
            (Name, _) if before == "lambda" => "a function without a name is written `x ↦ body`",
            (Binary(BinaryOp::BitAnd), Binary(BinaryOp::BitAnd)) => "for a logical and write `∧` or `and`",
            (Open(Bracket::Hole), _) => "in a text, write `{{` and `}}` for braces",
            (_, Not) => "put the `¬` and what it negates in parentheses",
            (kind, _) if !kind.ends_value() && is_keyword(found.kind, written) => {
                return Some(format!("`{written}` is a keyword, and cannot be a name"));
            }
            (kind, _) if !kind.ends_value() => return None,
            (_, AbsOpen) => "for a logical or write `∨` or `or`, for bits `bit_or(a, b)`, and to multiply `×`",
            (_, Arrow) => "a function without a name is written `x ↦ body`, or `x => body`",
            (_, If) => "a choice is written `IF c → a ELSE b`, and a filter `where c`",
            (_, Define | Update(_)) => "only a statement can bind or update, and only a name or a part of one",
            (_, Float) if written.starts_with('.') => "take a tuple apart with `(a, b) := pair`",
            (_, Name | Int | Float | Root | Partial | Integral | NormOpen | Open(Bracket::Floor | Bracket::Ceil)) => {
                "an operator or a comma may be missing; to multiply write `×` or `*`"
            }
            _ => return None,
        };
        Some(help.to_owned())
    }
}
