//! What a prompt needs to know of text that is still being typed: where an entry ends, and how to colour it.

use std::ops::Range;

use super::lexer::lex;
use super::lookahead::starts_statement;
use super::token::{Bracket, Kind, Token};
use crate::source::FileId;

/// From the most finished to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Complete,
    /// It is whole, but its body may have more lines, or its `IF` an `ELSE`.
    Extensible,
    /// It ends in a header, in an operator or in documentation, or inside round or square brackets.
    Dangling,
    /// Inside braces or a block.
    Enclosed,
}

pub fn ending(text: &str) -> Ending {
    let lexed = lex(FileId(0), text);
    let (mut open, mut blocks, mut has_body) = (Vec::new(), 0usize, false);
    let kind = |at: usize| lexed.tokens.get(at).map_or(Kind::EndOfFile, |token| token.kind);
    let mut awaits_else = false;
    for at in 0..lexed.tokens.len() {
        match kind(at) {
            Kind::Open(bracket) => open.push(bracket),
            Kind::Close(_) => drop(open.pop()),
            Kind::Line(_) if kind(at + 1) == Kind::BlockMark => {
                let opens = kind(at + 2) == Kind::Name;
                blocks = if opens { blocks + 1 } else { blocks.saturating_sub(1) };
            }
            Kind::Line(_) if open.is_empty() && blocks == 0 && at > 0 => has_body |= ends_header(kind(at - 1)),
            Kind::If if open.is_empty() && blocks == 0 => {
                awaits_else |= matches!(kind(at - 1), Kind::Line(_) | Kind::Else)
            }
            Kind::Else if open.is_empty() => awaits_else = false,
            _ => {}
        }
    }
    let last = lexed.tokens.len().checked_sub(2).map(kind);
    let dangles = |last: Kind| last.is_infix() || ends_header(last) || matches!(last, Kind::Update(_) | Kind::Comma);
    match last {
        None if text.trim_start().starts_with("///") => Ending::Dangling,
        _ if blocks > 0 || open.contains(&Bracket::Curly) => Ending::Enclosed,
        Some(Kind::Error) => Ending::Complete,
        _ if !open.is_empty() || last.is_some_and(dangles) => Ending::Dangling,
        _ if has_body || awaits_else => Ending::Extensible,
        _ => Ending::Complete,
    }
}

fn ends_header(kind: Kind) -> bool {
    matches!(kind, Kind::Colon | Kind::Arrow | Kind::Define | Kind::MapsTo | Kind::Else)
}

/// Whether `line` belongs to the entry that `text` starts, as it would in a file. A line of no code does not say.
pub fn continues(text: &str, line: &str) -> Option<bool> {
    let first_line = |tokens: &[Token]| if let Kind::Line(indent) = tokens[0].kind { Some(indent) } else { None };
    let next = lex(FileId(0), line).tokens;
    let indent = first_line(&next)?;
    let start = text.lines().find_map(|line| first_line(&lex(FileId(0), line).tokens));
    if start.is_none_or(|start| indent > start) || next[1].kind == Kind::Else {
        return Some(true);
    }
    Some(match ending(text) {
        Ending::Enclosed => true,
        Ending::Dangling => !starts_statement(&next[1..]),
        Ending::Complete | Ending::Extensible => false,
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Comment,
    Number,
    Text,
    /// A keyword, a mark or a big operator.
    Keyword,
    Name,
    Error,
}

/// The parts of a text that are more than punctuation, in order.
pub fn classify(text: &str) -> Vec<(Range<usize>, Class)> {
    use Kind::*;
    let lexed = lex(FileId(0), text);
    let tokens = lexed.tokens.iter().filter_map(|token| {
        let class = match token.kind {
            Name => Class::Name,
            Int | Float | Duration | Infinity => Class::Number,
            Characters | FormatCode | Open(Bracket::Text) | Close(Bracket::Text) => Class::Text,
            // A text that is still being typed.
            Error if text[token.span.start as usize..].starts_with('"') => Class::Text,
            Error => Class::Error,
            If | Else | Reducer(_) | Integral | Partial | Nabla => Class::Keyword,
            kind if kind.only_starts_statement() => Class::Keyword,
            _ => return None,
        };
        Some((token.span, class))
    });
    let mut parts: Vec<_> = tokens.chain(lexed.comments.iter().map(|&span| (span, Class::Comment))).collect();
    parts.sort_by_key(|(span, _)| span.start);
    parts.into_iter().map(|(span, class)| (span.start as usize..span.end as usize, class)).collect()
}
