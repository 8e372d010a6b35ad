//! What the rules share while they run.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::names::normalize;
use crate::syntax::token::{Kind, Token, slice};
use crate::syntax::tree::{Expr, ExprKind, Ident};

/// How deep brackets, bodies and prefix operators may stand inside each other.
pub const MAX_NESTING: usize = 200;
/// How many operators may be applied one to the result of another. Later stages recurse this deep.
pub const MAX_CHAIN: usize = 10_000;

pub struct Context<'s> {
    text: &'s str,
    tokens: &'s [Token],
    /// For each token, whether an `Error` comes before the end of its line.
    reported: Vec<bool>,
    pub docs: FxHashMap<u32, Arc<str>>,
    pub diagnostics: Vec<Diagnostic>,
    /// The statement at hand has an error that leaves its shape in doubt.
    pub broken: bool,
    /// The statement before it could not be recognised.
    pub after_wreck: bool,
    pub nesting: usize,
    pub height: Height,
    /// How many integrals are waiting for their differential.
    pub integrands: usize,
    pub within: Within,
}

/// A bound on the height of the expression at hand, which is the sum of the two.
#[derive(Clone, Copy, Default)]
pub struct Height {
    pub operators: usize,
    pub tallest_part: usize,
}

/// What the statement at hand stands in.
#[derive(Clone, Copy, Default)]
pub struct Within {
    /// Commas part statements.
    pub braces: bool,
    /// Right inside them, so that `name: e` is a field.
    pub record: bool,
    /// Right inside a block, so that `|||` closes it.
    pub block: bool,
    /// On the line of an `IF`, to which an `ELSE` below belongs.
    pub line_of_if: bool,
}

impl<'s> Context<'s> {
    pub fn new(text: &'s str, tokens: &'s [Token], docs: FxHashMap<u32, Arc<str>>) -> Self {
        let mut reported = vec![false; tokens.len()];
        for at in (0..tokens.len() - 1).rev() {
            reported[at] = match tokens[at].kind {
                Kind::EndOfLine | Kind::Semicolon | Kind::Indent | Kind::Then => false,
                kind => kind == Kind::Error || reported[at + 1],
            };
        }
        Context {
            text,
            tokens,
            reported,
            docs,
            diagnostics: Vec::new(),
            broken: false,
            after_wreck: false,
            nesting: 0,
            height: Height::default(),
            integrands: 0,
            within: Within::default(),
        }
    }

    /// Past the end, it is the end of the file.
    pub fn token(&self, at: usize) -> Token {
        self.tokens[at.min(self.tokens.len() - 1)]
    }

    /// The last token before `at` that was written.
    pub fn previous(&self, at: usize) -> Option<Token> {
        self.tokens[..at].iter().rev().find(|token| token.span.start < token.span.end).copied()
    }

    /// The span of some tokens. That of none is empty, and follows the token before.
    pub fn span(&self, tokens: Range<usize>) -> Span {
        let first = self.token(tokens.start).span;
        let end = self.previous(tokens.end).map_or(first.start, |last| last.span.end);
        Span { start: first.start.min(end), end, ..first }
    }

    pub fn text(&self, span: Span) -> &'s str {
        slice(self.text, span)
    }

    pub fn ident(&self, span: Span) -> Ident {
        Ident { name: normalize(self.text(span)), span }
    }

    /// The user's own text, made fit for a message.
    pub fn quote(&self, span: Span) -> String {
        const LONGEST: usize = 120;
        let lines: Vec<&str> = self.text(span).split('\n').collect();
        let last = lines.len() - 1;
        let mut chars = Vec::new();
        for (number, line) in lines.into_iter().enumerate() {
            let line = if number > 0 { line.trim_start() } else { line };
            match number < last {
                true => chars.extend(line.trim_end().chars().chain([' '])),
                false => chars.extend(line.chars()),
            }
        }
        if chars.len() > LONGEST {
            chars.splice(LONGEST / 2..chars.len() - LONGEST / 2, " … ".chars());
        }
        chars.into_iter().collect()
    }

    /// Reports an error that leaves the shape of the statement clear.
    pub fn report(&mut self, error: Diagnostic) {
        if !self.broken {
            self.diagnostics.push(error);
        }
    }

    /// Reports an error after which nothing more is said about the statement.
    pub fn give_up(&mut self, error: Diagnostic) {
        self.report(error);
        self.broken = true;
    }

    /// Reports an error, and gives what stands for the expression.
    pub fn refuse(&mut self, span: Span, error: Diagnostic) -> Expr {
        self.report(error);
        error_at(span)
    }

    /// Whether an earlier stage has reported the rest of the statement, from the token `at`.
    pub fn already_reported(&self, at: usize) -> bool {
        self.reported[at.min(self.tokens.len() - 1)]
    }

    /// Counts one more operator in a row.
    pub fn chained(&mut self, expr: Expr) -> Expr {
        self.height.operators += 1;
        if self.height.operators + self.height.tallest_part <= MAX_CHAIN {
            return expr;
        }
        let error = Diagnostic::error(expr.span, format!("this formula has more than {MAX_CHAIN} operators"));
        self.give_up(error.help("give its parts names, or put the terms in an array and use `∑`"));
        error_at(expr.span)
    }

    pub fn ends_statement(&self, kind: Kind) -> bool {
        use Kind::*;
        matches!(kind, EndOfLine | Semicolon | Dedent | Close(_) | EndOfFile | Else | BlockMark)
            || kind == Comma && self.within.braces
    }
}

pub fn error_at(span: Span) -> Expr {
    Expr { kind: ExprKind::Error, span }
}
