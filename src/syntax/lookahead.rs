//! Tells apart the constructs that start alike, so that the parser never has to go back.

use super::glyphs::{operator_named, reducer_named};
use super::token::{Bracket, FOR_ALL, Form, IN, Kind, Token, slice};
use super::tree::{Reducer, StageOp, UnaryOp};

/// Whether the line that `tokens` start can only be a statement, and not the rest of an expression.
pub fn starts_statement(tokens: &[Token]) -> bool {
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate() {
        match token.kind {
            Kind::Semicolon | Kind::Comma if depth <= 0 => break,
            Kind::Line(_) => break,
            Kind::Open(_) => depth += 1,
            Kind::Close(_) => depth -= 1,
            Kind::Define | Kind::Update(_) if depth == 0 => return true,
            kind if at == 0 && kind.only_starts_statement() => return true,
            _ => {}
        }
    }
    false
}

pub fn stage_op(kind: Kind) -> Option<StageOp> {
    Some(match kind {
        FOR_ALL => return None,
        Kind::Binary(op) => StageOp::Binary(op),
        Kind::Reducer(reducer) => StageOp::Reduce(reducer),
        Kind::Root => StageOp::Unary(UnaryOp::Root),
        Kind::Not => StageOp::Unary(UnaryOp::Not),
        Kind::Nabla => StageOp::Unary(UnaryOp::Gradient),
        Kind::Transpose => StageOp::Unary(UnaryOp::Transpose),
        Kind::Dagger => StageOp::Unary(UnaryOp::Adjoint),
        _ => return None,
    })
}

/// Tokens with balanced brackets, in which a whole bracket can be stepped over at once.
pub struct Lookahead<'s> {
    pub text: &'s str,
    pub tokens: &'s [Token],
    /// The position after each token, or after the partner of an opening bracket.
    next: Vec<usize>,
}

impl<'s> Lookahead<'s> {
    pub fn new(text: &'s str, tokens: &'s [Token]) -> Self {
        let mut next: Vec<usize> = (1..=tokens.len()).collect();
        let mut open = Vec::new();
        for (at, token) in tokens.iter().enumerate() {
            match token.kind {
                Kind::Open(_) => open.push(at),
                Kind::Close(_) => next[open.pop().expect("brackets are balanced")] = at + 1,
                _ => {}
            }
        }
        Lookahead { text, tokens, next }
    }

    pub fn kind(&self, at: usize) -> Kind {
        self.tokens.get(at).map_or(Kind::EndOfFile, |token| token.kind)
    }

    fn name(&self, at: usize) -> Option<&'s str> {
        (self.kind(at) == Kind::Name).then(|| slice(self.text, self.tokens[at].span))
    }

    /// The operator that the word at `at` is, if it comes after a value.
    pub fn operator_word(&self, at: usize) -> Option<Kind> {
        self.name(at).and_then(operator_named)
    }

    /// What the statement at `at` is, after its marks. In braces, `name:` and `name,` start fields.
    pub fn statement(&self, at: usize, in_braces: bool) -> Option<Form> {
        let after = self.next[at];
        match (self.kind(at), self.kind(after)) {
            (Kind::Open(_) | Kind::Name, Kind::Define) => Some(Form::Binding),
            (Kind::Open(_) | Kind::Name, Kind::Colon) => {
                (!in_braces || self.kind(self.after_type(after + 1)) == Kind::Define).then_some(Form::Binding)
            }
            (Kind::Name, Kind::Open(Bracket::Round)) => {
                (self.kind(self.next[after]) == Kind::Define).then_some(Form::Function)
            }
            (Kind::Name, Kind::Comma) if !in_braces => {
                (self.kind(self.after_names(at)) == Kind::Define).then_some(Form::Binding)
            }
            (Kind::Name, _) => {
                matches!(self.kind(self.after_steps(after)), Kind::Define | Kind::Update(_)).then_some(Form::Assignment)
            }
            _ => None,
        }
    }

    /// What the value at `at` is.
    pub fn value(&self, at: usize) -> Option<Form> {
        match self.kind(at) {
            Kind::Name | Kind::Open(Bracket::Round) if self.kind(self.next[at]) == Kind::MapsTo => Some(Form::Lambda),
            Kind::Name => self.reduction(reducer_named(self.name(at)?)?, at),
            Kind::Int | Kind::Float => {
                let factor = matches!(self.kind(at + 1), Kind::Name | Kind::Open(Bracket::Round));
                (factor && self.tokens[at].touches(self.tokens[at + 1])).then_some(Form::Coefficient)
            }
            Kind::Reducer(reducer @ (Reducer::All | Reducer::Any)) => Some(Form::Binder(reducer)),
            Kind::Reducer(reducer) => self.reduction(reducer, at),
            _ => None,
        }
    }

    /// The position after the `◈` of the pipeline at `at`, if one starts there.
    pub fn pipeline_end(&self, mut at: usize) -> Option<usize> {
        loop {
            while self.kind(at) == FOR_ALL {
                at += 1;
            }
            stage_op(self.kind(at))?;
            match self.kind(at + 1) {
                Kind::PipelineEnd => return Some(at + 2),
                Kind::Arrow => at += 2,
                _ => return None,
            }
        }
    }

    fn reduction(&self, reducer: Reducer, at: usize) -> Option<Form> {
        let first = at + 1;
        let binds = match self.kind(first) {
            FOR_ALL if self.kind(first + 1) == Kind::Name => {
                let called = self.kind(self.after_steps(first + 2)) == Kind::Open(Bracket::Round);
                return called.then_some(Form::Shorthand(reducer));
            }
            Kind::Name => {
                let end = self.after_names(first);
                matches!(self.kind(end), Kind::Colon | IN) || self.operator_word(end) == Some(Kind::Where)
            }
            // `count[i] ∈ S` indexes a variable, and `max(x) ∈ S` has no pattern.
            Kind::Open(Bracket::Square)
                if self.kind(at) == Kind::Name && self.tokens[at].touches(self.tokens[first]) =>
            {
                false
            }
            Kind::Open(Bracket::Round) if self.next[first] == first + 3 => false,
            Kind::Open(_) => self.kind(self.next[first]) == IN && self.is_pattern(first),
            _ => false,
        };
        binds.then_some(Form::Binder(reducer))
    }

    fn is_pattern(&self, opener: usize) -> bool {
        self.tokens[opener..self.next[opener]].windows(2).all(|pair| match pair[1].kind {
            Kind::Open(_) => pair[0].kind != Kind::Name,
            kind => matches!(kind, Kind::Name | Kind::Comma | Kind::Close(_)),
        })
    }

    /// Steps over `a, b, c`.
    fn after_names(&self, mut at: usize) -> usize {
        while self.kind(at + 1) == Kind::Comma && self.kind(at + 2) == Kind::Name {
            at += 2;
        }
        at + 1
    }

    /// Steps over `.field` and `[index]`.
    fn after_steps(&self, mut at: usize) -> usize {
        loop {
            match self.kind(at) {
                Kind::Dot if self.kind(at + 1) == Kind::Name => at += 2,
                Kind::Open(Bracket::Square) => at = self.next[at],
                _ => return at,
            }
        }
    }

    fn after_type(&self, at: usize) -> usize {
        match self.kind(at) {
            Kind::Name | Kind::Open(_) => self.after_steps(self.next[at]),
            _ => at,
        }
    }
}
