//! Whether a space stands between two words of a line.

use super::Style;
use super::words::Word;
use crate::source::FileId;
use crate::syntax::Node;
use crate::syntax::lexer::lex;
use crate::syntax::names::name_length;
use crate::syntax::token::{Bracket, Kind};
use crate::syntax::tree::{BinaryOp, ExprKind, StmtKind};

/// Whether one stands before the word at `at`.
pub fn has_space(words: &[Word], at: usize, style: Style) -> bool {
    let (left, right) = (&words[at - 1], &words[at]);
    if let Some(forced) = forced(left, right) {
        return forced;
    }
    let is_wanted = match style {
        Style::Compact => is_set_off(words, at),
        Style::Glyphs => is_roomy(words, at),
        Style::Plain => is_roomy(words, at) || is_crowded(left, right),
    };
    is_wanted || would_fuse(left, right)
}

/// Where a space has a meaning.
fn forced(left: &Word, right: &Word) -> Option<bool> {
    use Bracket::*;
    use Kind::*;
    let ends_in_number = matches!(left.kind, Int | Float) || left.kind == Superscript && left.text.is_ascii();
    Some(match (left.kind, right.kind) {
        (Open(Hole), Open(Curly)) | (Close(Curly), Close(Hole)) => true,
        (Open(Text | Hole) | Close(Hole) | Characters, _) | (_, Close(Hole) | FormatCode) => false,
        _ if left.is_coefficient => false,
        (_, Name | Open(Round)) if ends_in_number && !left.text.ends_with(')') => true,
        // Two that touch may be a norm.
        (AbsOpen, AbsOpen) | (AbsClose, AbsClose) => left.span.end != right.span.start,
        _ => return None,
    })
}

fn is_roomy(words: &[Word], at: usize) -> bool {
    use Kind::*;
    let (left, right) = (&words[at - 1], &words[at]);
    let in_derivative = |word: &Word| matches!(word.form(), Some(ExprKind::Derivative { .. }));
    let in_pipeline = |word: &Word| matches!(word.form(), Some(ExprKind::Pipeline(_)));
    match (left.kind, right.kind) {
        _ if in_pipeline(right) && !right.leads() => false,
        (Open(Bracket::Curly), Close(_)) => false,
        (Open(Bracket::Curly), _) => holds_statements(words, at - 1),
        (_, Close(Bracket::Curly)) => holds_statements(words, right.partner),
        _ if left.opens() || right.closes() => false,
        (Comma, _) => true,
        (_, Then) => right.text != ":",
        (_, Comma | Semicolon | Colon | Superscript | Transpose | Dagger) => false,
        (Dot | Caret | UpTo | Through, _) | (_, Dot | Caret | UpTo | Through) => false,
        (Colon, _) => !matches!(left.owner, Some(Node::Subscript(_))),
        (Not | Root | Nabla | Partial, _) => false,
        (Binary(_), _) => !in_derivative(left) && !matches!(left.form(), Some(ExprKind::Unary { .. })),
        (_, Binary(_) | Partial) if in_derivative(right) && !right.leads() => false,
        // The order in `∂²y`.
        (Superscript, _) if in_derivative(left) && words[at - 2].kind == Partial => false,
        (Reducer(_), _) => !matches!(
            left.form(),
            Some(ExprKind::Reduce { parenthesised: true, .. } | ExprKind::Reduction { shorthand: true, .. })
        ),
        (_, Open(Bracket::Round | Bracket::Square)) => !left.kind.ends_value(),
        _ => true,
    }
}

/// Whether the braces that open at `at` are a body or a scope, and not a record, a pattern, a type or a hint.
fn holds_statements(words: &[Word], at: usize) -> bool {
    match words[at].form() {
        Some(ExprKind::Braces(items)) => items.iter().any(|item| !matches!(item.kind, StmtKind::Field { .. })),
        _ => at.checked_sub(1).is_some_and(|before| {
            matches!(words[before].kind, Kind::Then | Kind::Else) && !words[at].follows_end && !words[at].leads()
        }),
    }
}

/// What is clear in glyphs, but not spelled out.
fn is_crowded(left: &Word, right: &Word) -> bool {
    let is_spelled = |word: &Word| word.kind != Kind::Name && word.text.ends_with(|c: char| c.is_ascii_alphabetic());
    match right.form() {
        Some(ExprKind::Pipeline(_)) if !right.leads() => true,
        _ if left.kind == Kind::Not || is_spelled(left) && left.opens() || is_spelled(right) && right.closes() => true,
        _ if right.kind == Kind::Partial && left.kind.ends_value() => true,
        _ if matches!(right.kind, Kind::Reducer(_)) && matches!(left.kind, Kind::Reducer(_)) => true,
        _ => {
            is_spelled(left)
                && !left.kind.ends_value()
                && right.text.starts_with(|c: char| c.is_alphanumeric() || c == '\\')
        }
    }
}

/// The spaces that the compact style keeps: beside words, and in `2e - 1`, which is not `2e-1`.
fn is_set_off(words: &[Word], at: usize) -> bool {
    use Kind::*;
    let (left, right) = (&words[at - 1], &words[at]);
    let is_word = |word: &Word| !matches!(word.kind, Name | Int | Float | Duration) && name_length(&word.text) > 0;
    let is_like_exponent = |sign: usize| {
        matches!(words[sign].kind, Binary(BinaryOp::Add | BinaryOp::Subtract))
            && sign >= 2
            && words[sign - 2].is_coefficient
            && words[sign - 1].text.eq_ignore_ascii_case("e")
    };
    let is_loose = is_word(left)
        || is_word(right)
        || [left.kind, right.kind].contains(&BlockMark)
        || left.kind.ends_value() && right.kind == Name;
    is_loose && is_roomy(words, at) || is_like_exponent(at) || is_like_exponent(at - 1)
}

fn would_fuse(left: &Word, right: &Word) -> bool {
    let is_quote = |word: &Word| matches!(word.kind, Kind::Open(Bracket::Text) | Kind::Close(Bracket::Text));
    let stands_alone = |word: &Word| matches!(&*word.text, "(" | ")" | "[" | "]" | "{" | "}" | "," | ";");
    if [left, right].into_iter().any(|word| is_quote(word) || stands_alone(word)) {
        return false;
    }
    // The bracket keeps bars from starting a line, where three are a block's mark.
    let joined = format!("({}{}", left.text, right.text);
    !lex(FileId::default(), &joined).tokens.iter().any(|token| token.span.end as usize == 1 + left.text.len())
}
