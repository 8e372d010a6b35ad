//! What stands around a place in a text, judged by its tokens alone, since a line that is being typed seldom parses.

use super::lexer::lex;
use super::lookahead::starts_statement;
use super::names::{name_length, normalize};
use super::token::{Bracket, Kind, Token, slice};
use super::tree::{Name, Reducer};
use crate::source::{FileId, Span};

/// The call whose parentheses are open.
#[derive(Debug, PartialEq)]
pub struct OpenCall {
    pub callee: Name,
    /// The `stats` of `stats.cov(`.
    pub module: Option<Name>,
    /// How many arguments come before the one at hand.
    pub position: usize,
    /// The `axis` of `axis: `.
    pub label: Option<Name>,
}

pub struct Cursor<'s> {
    text: &'s str,
    offset: u32,
    /// Up to the end of its line.
    tokens: Vec<Token>,
    comments: Vec<Span>,
}

impl<'s> Cursor<'s> {
    pub fn new(text: &'s str, offset: usize) -> Self {
        let end = text[offset..].find(['\r', '\n']).map_or(text.len(), |rest| offset + rest);
        let lexed = lex(FileId::default(), &text[..end]);
        Cursor { text, offset: offset as u32, tokens: lexed.tokens, comments: lexed.comments }
    }

    /// The token that holds the character after it.
    pub fn token(&self) -> Option<Span> {
        self.tokens.iter().rev().map(|token| token.span).find(|span| (span.start..span.end).contains(&self.offset))
    }

    pub fn is_in_comment(&self) -> bool {
        self.comments.last().is_some_and(|comment| comment.start < self.offset && self.offset <= comment.end)
    }

    /// Whether it is among the characters of a text, and not in its braces. The text need not be closed.
    pub fn is_in_text(&self) -> bool {
        match self.before().last() {
            Some(&Token { kind: Kind::Error, span }) if slice(self.text, span).starts_with('"') => {
                let written = slice(self.text, Span { end: self.offset, ..span });
                written.matches('{').count() <= written.matches('}').count()
            }
            last => last.is_some_and(|last| {
                use Kind::*;
                matches!(last.kind, Open(Bracket::Text) | Characters | Close(Bracket::Hole) | FormatCode)
            }),
        }
    }

    /// The brackets that would close those which its line leaves open.
    pub fn closers(&self) -> String {
        let line = self.tokens.iter().rposition(|token| matches!(token.kind, Kind::Line(_))).unwrap_or(0);
        let line = &self.tokens[line..];
        let closer = |at: usize| if let Kind::Open(bracket) = line[at].kind { bracket.closer() } else { "" };
        open_brackets(line).into_iter().rev().map(|(at, _)| closer(at)).collect()
    }

    pub fn open_call(&self) -> Option<OpenCall> {
        let tokens = self.before();
        let name = |at: usize| {
            tokens.get(at).filter(|token| token.kind == Kind::Name).map(|token| normalize(slice(self.text, token.span)))
        };
        let call = |(opener, commas): (usize, Vec<usize>)| {
            let before = opener.checked_sub(1).filter(|_| tokens[opener].kind == Kind::Open(Bracket::Round))?;
            let callee = match tokens[before].kind {
                Kind::Reducer(Reducer::Sum) => "sum".into(),
                Kind::Reducer(Reducer::Product) => "prod".into(),
                _ => name(before)?,
            };
            let module = before.checked_sub(2).filter(|_| tokens[before - 1].kind == Kind::Dot).and_then(name);
            let after = commas.last().unwrap_or(&opener) + 1;
            let first = after + usize::from(tokens.get(after).is_some_and(|own| matches!(own.kind, Kind::Line(_))));
            let label = name(first).filter(|_| tokens.get(first + 1).is_some_and(|next| next.kind == Kind::Colon));
            Some(OpenCall { callee, module, position: commas.len(), label })
        };
        open_brackets(tokens).into_iter().rev().find_map(call)
    }

    fn before(&self) -> &[Token] {
        &self.tokens[..self.tokens.partition_point(|token| token.span.start < self.offset)]
    }
}

/// The position of each bracket that is still open after `tokens`, and those of its own commas.
fn open_brackets(tokens: &[Token]) -> Vec<(usize, Vec<usize>)> {
    let mut open: Vec<(usize, Vec<usize>)> = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        match token.kind {
            Kind::Open(_) => open.push((at, Vec::new())),
            Kind::Close(_) => drop(open.pop()),
            Kind::Comma => open.last_mut().into_iter().for_each(|(_, commas)| commas.push(at)),
            // What an earlier statement forgot to close is not open here.
            Kind::Line(_) if starts_statement(&tokens[at + 1..]) => {
                while open.pop_if(|(opener, _)| tokens[*opener].kind != Kind::Open(Bracket::Curly)).is_some() {}
            }
            _ => {}
        }
    }
    open
}

/// Where the name that ends `text` starts, which is its length if none does. The `x` of `2x` is a name.
pub fn start_of_last_name(text: &str) -> usize {
    let word = text.trim_end_matches(|c: char| name_length(&format!("a{c}")) > 1).len();
    let first = text[word..].char_indices().find(|&(at, _)| name_length(&text[word + at..]) > 0);
    first.map_or(text.len(), |(at, _)| word + at)
}

/// Whether a variable could have this name.
pub fn is_name(text: &str) -> bool {
    let tokens = lex(FileId::default(), text).tokens;
    matches!(tokens[..], [_, Token { kind: Kind::Name, span }, _] if slice(text, span) == text)
}
