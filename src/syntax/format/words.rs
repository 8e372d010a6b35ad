//! The tokens that are to be written, each with what the tree knows of it.

use super::{Style, spelling};
use crate::source::Span;
use crate::syntax::token::{Bracket, Form, Kind, Token, slice};
use crate::syntax::tree::{Expr, ExprKind, Stmt, StmtKind};
use crate::syntax::{Node, Parsed};

pub struct Word<'t> {
    pub kind: Kind,
    pub span: Span,
    pub text: String,
    /// The innermost node that it is part of.
    pub owner: Option<Node<'t>>,
    /// Whether a line break has ended the statement before it.
    pub follows_end: bool,
    /// How many indented bodies start before it, or if negative, end.
    pub deepens: isize,
    /// Whether it is the `2` of `2x`.
    pub is_coefficient: bool,
    /// For a bracket or a bar, the position of the other of the pair.
    pub partner: usize,
}

/// Which of the three marks of `||| name |||` … `|||` a word is.
#[derive(Clone, Copy, PartialEq)]
pub enum BlockMark {
    BeforeName,
    AfterName,
    Closing,
}

impl<'t> Word<'t> {
    /// What kind of expression it is part of, if it is.
    pub fn form(&self) -> Option<&'t ExprKind> {
        if let Some(Node::Expr(Expr { kind, .. })) = self.owner { Some(kind) } else { None }
    }

    /// Whether the node that it is part of starts with it.
    pub fn leads(&self) -> bool {
        self.owner.is_some_and(|owner| owner.span().start == self.span.start)
    }

    pub fn opens(&self) -> bool {
        matches!(self.kind, Kind::Open(_) | Kind::AbsOpen | Kind::NormOpen)
    }

    pub fn closes(&self) -> bool {
        matches!(self.kind, Kind::Close(_) | Kind::AbsClose | Kind::NormClose)
    }

    pub fn is_bar(&self) -> bool {
        matches!(self.kind, Kind::AbsOpen | Kind::AbsClose | Kind::NormOpen | Kind::NormClose)
    }

    pub fn block_mark(&self) -> Option<BlockMark> {
        match self.owner? {
            Node::Stmt(Stmt { kind: StmtKind::Block { .. }, span, .. }) if self.kind == Kind::BlockMark => {
                Some(match self.span {
                    own if own.start == span.start => BlockMark::BeforeName,
                    own if own.end == span.end => BlockMark::Closing,
                    _ => BlockMark::AfterName,
                })
            }
            _ => None,
        }
    }
}

pub fn of<'t>(text: &str, parsed: &'t Parsed, style: Style) -> Vec<Word<'t>> {
    let mut words = written(text, &parsed.tokens);
    find_owners(&mut words, &parsed.tree.statements);
    let mut words = without_idle_semicolons(text, words);
    pair(&mut words);
    spelling::respell(text, &mut words, style);
    words.retain(|word| !word.text.is_empty() || word.kind == Kind::FormatCode);
    pair(&mut words);
    words
}

/// The tokens that take room, with what those before each say of it.
fn written<'t>(text: &str, tokens: &[Token]) -> Vec<Word<'t>> {
    let mut words = Vec::with_capacity(tokens.len());
    let (mut follows_end, mut deepens, mut is_coefficient) = (true, 0, false);
    for &Token { kind, span } in tokens {
        match kind {
            Kind::EndOfLine => follows_end = true,
            Kind::Indent => (follows_end, deepens) = (true, deepens + 1),
            Kind::Dedent => deepens -= 1,
            Kind::Ahead(form) => is_coefficient |= form == Form::Coefficient,
            _ if span.start == span.end && kind != Kind::FormatCode => {}
            _ => {
                let text = slice(text, span).to_owned();
                words.push(Word { kind, span, text, owner: None, follows_end, deepens, is_coefficient, partner: 0 });
                (follows_end, deepens, is_coefficient) = (false, 0, false);
            }
        }
    }
    words
}

/// Gives each node the words that lie between its children.
fn find_owners<'t>(words: &mut [Word<'t>], statements: &'t [Stmt]) {
    let mut pending: Vec<Node> = statements.iter().map(Node::Stmt).collect();
    while let Some(node) = pending.pop() {
        let (Span { mut start, end, .. }, children) = (node.span(), node.children());
        for (gap_end, next) in children.iter().map(|child| (child.span().start, child.span().end)).chain([(end, end)]) {
            let first = words.partition_point(|word| word.span.start < start);
            for word in words[first..].iter_mut().take_while(|word| word.span.start < gap_end) {
                word.owner = Some(node);
            }
            start = start.max(next);
        }
        pending.extend(children);
    }
}

/// A `;` that parts nothing on its line is left out.
fn without_idle_semicolons<'t>(text: &str, words: Vec<Word<'t>>) -> Vec<Word<'t>> {
    let mut kept: Vec<Word> = Vec::with_capacity(words.len());
    let mut words = words.into_iter().peekable();
    while let Some(word) = words.next() {
        let starts_line =
            |last: &Word| last.kind == Kind::Open(Bracket::Curly) || last.block_mark() == Some(BlockMark::AfterName);
        let ends_line = |next: &Word| {
            matches!(next.kind, Kind::Semicolon | Kind::Close(_) | Kind::BlockMark)
                || slice(text, word.span.to(next.span)).contains('\n')
        };
        let is_idle = || word.follows_end || kept.last().is_none_or(starts_line);
        if word.kind != Kind::Semicolon || !(is_idle() || words.peek().is_none_or(ends_line)) {
            kept.push(word);
        } else if let Some(next) = words.peek_mut() {
            next.follows_end |= word.follows_end;
            next.deepens += word.deepens;
        }
    }
    kept
}

fn pair(words: &mut [Word]) {
    let mut open = Vec::new();
    for at in 0..words.len() {
        if words[at].opens() {
            open.push(at);
        } else if let Some(opener) = open.pop_if(|_| words[at].closes()) {
            (words[opener].partner, words[at].partner) = (at, opener);
        }
    }
}
