//! Warns of `n // 2`, which divides in Python and is a comment here.

use rustc_hash::FxHashMap;

use super::lexer::{Lexed, lex};
use super::names::normalize;
use super::token::{Bracket, Kind, Token, slice};
use super::tree::Name;
use crate::diagnostic::Diagnostic;
use crate::source::Span;

pub fn warnings(text: &str, lexed: &Lexed) -> Vec<Diagnostic> {
    let mut first_uses = None;
    let mut found = Vec::new();
    for &comment in &lexed.comments {
        let Some(words) = slice(text, comment).strip_prefix("//") else { continue };
        let before = &lexed.tokens[..lexed.tokens.partition_point(|token| token.span.start < comment.start)];
        if !before.last().is_some_and(|&last| could_be_dividend(text, last, comment)) {
            continue;
        }
        // A word counts as a name if the program used it above. What this line binds is what its comment describes.
        let line = before.iter().rposition(|token| matches!(token.kind, Kind::Line(_))).unwrap_or(0);
        let bound = before[line..].iter().find(|token| token.kind == Kind::Name).map(|token| token.span.start);
        let first_uses = first_uses.get_or_insert_with(|| first_use_of_each_name(text, &lexed.tokens));
        let known =
            |name: &str| first_uses.get(&normalize(name)).is_some_and(|&at| at < comment.start && Some(at) != bound);
        if reads_as_arithmetic(words, &lex(comment.file, words).tokens, known) {
            found.push(
                Diagnostic::warning(comment, "`//` starts a comment, and does not divide")
                    .help("to divide and round down write `div(a, b)`; to keep the comment, start it with `#`"),
            );
        }
    }
    found
}

/// Nobody sets an operator off by two spaces, as they do a comment.
fn could_be_dividend(text: &str, last: Token, comment: Span) -> bool {
    let gap = slice(text, Span { start: last.span.end, end: comment.start, ..comment });
    let whole = matches!(last.kind, Kind::Name | Kind::Int | Kind::Superscript | Kind::Bar | Kind::DoubleBar)
        || matches!(last.kind, Kind::Close(bracket) if !matches!(bracket, Bracket::Text | Bracket::Curly));
    whole && matches!(gap, "" | " ")
}

fn first_use_of_each_name(text: &str, tokens: &[Token]) -> FxHashMap<Name, u32> {
    let names = tokens.iter().rev().filter(|token| token.kind == Kind::Name);
    names.map(|token| (normalize(slice(text, token.span)), token.span.start)).collect()
}

/// Whether values and operators alternate, up to the end or to a bracket that the code opened.
fn reads_as_arithmetic(words: &str, tokens: &[Token], known: impl Fn(&str) -> bool) -> bool {
    let (mut after_value, mut depth) = (false, 0);
    for window in tokens.windows(3) {
        let (last, token, next) = (window[0], window[1], window[2]);
        let called = next.kind == Kind::Open(Bracket::Round) && token.touches(next);
        let fits = match token.kind {
            Kind::Name if !(called || last.kind == Kind::Dot || known(slice(words, token.span))) => false,
            Kind::Name => !after_value || last.kind == Kind::Int && last.touches(token),
            Kind::Int | Kind::Float => !after_value,
            Kind::Open(Bracket::Round | Bracket::Square) => {
                depth += 1;
                !after_value || last.touches(token)
            }
            Kind::Close(_) if depth == 0 => return after_value,
            Kind::Close(_) => {
                depth -= 1;
                true
            }
            Kind::Arrow | Kind::Colon if next.kind == Kind::EndOfFile => return after_value,
            Kind::Superscript | Kind::Dot | Kind::Comma => after_value,
            kind => kind.is_infix() && (after_value || slice(words, token.span) == "-"),
        };
        if !fits {
            return false;
        }
        after_value = token.kind.ends_value();
    }
    after_value
}
