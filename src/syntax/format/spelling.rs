//! How each word is spelled in a style.

use super::Style;
use super::words::Word;
use crate::syntax::glyphs::{GLYPHS, KEYWORDS, LETTERS, SUPERSCRIPTS};
use crate::syntax::literals::lowered;
use crate::syntax::names::normalize;
use crate::syntax::token::{Bracket, FOR_ALL, Kind, OPLUS, slice};
use crate::syntax::tree::{BinaryOp, ExprKind, MarkKind, UnaryOp};

/// A word whose text becomes empty has been taken into the one before it.
pub fn respell(source: &str, words: &mut [Word], style: Style) {
    let is_plain = style == Style::Plain;
    for word in words.iter_mut() {
        if let Some(text) = spelled(word, is_plain) {
            word.text = text;
        }
    }
    if is_plain {
        name_tangled_norms(words);
    }
    for at in 0..words.len() {
        match words[at].kind {
            Kind::Superscript if is_plain => lower_power(words, at),
            Kind::Caret if !is_plain => raise_power(source, words, at),
            _ => {}
        }
    }
}

/// `None` for a word that stays as it is.
fn spelled(word: &Word, is_plain: bool) -> Option<String> {
    let name = |written: &str| if is_plain { in_latex(&normalize(written)) } else { normalize(written).to_string() };
    let (kind, in_full) = match word.kind {
        Kind::Name => return Some(name(&word.text)),
        Kind::Float | Kind::Duration => return Some(name(&word.text.replace('−', "-"))),
        Kind::Characters => return Some(if is_plain { escaped(&word.text) } else { unescaped(&word.text) }),
        Kind::FormatCode => return Some(format!(":{}", word.text)),
        Kind::Caret => return Some("^".to_owned()),
        Kind::Update(op) => return Some(format!("{}=", symbol(Kind::Binary(op), is_plain, false)?)),
        // `sum` may be a name of the program's own, so neither it nor `∑` stands for the other.
        Kind::Reducer(_) if word.kind != FOR_ALL && word.text.starts_with(|c: char| c.is_ascii_alphabetic()) => {
            return None;
        }
        Kind::Then if !word.text.starts_with(':') => (Kind::Arrow, false),
        Kind::NormOpen | Kind::NormClose => (Kind::DoubleBar, false),
        Kind::Mark(MarkKind::Label) => (OPLUS, true),
        FOR_ALL => (FOR_ALL, matches!(word.form(), Some(ExprKind::Reduction { .. } | ExprKind::Pipeline(_)))),
        kind => (kind, false),
    };
    let keyword = || KEYWORDS.iter().find(|keyword| keyword.2 == kind).map(|keyword| keyword.0);
    symbol(kind, is_plain, in_full).or_else(keyword).map(str::to_owned)
}

/// `in_full` asks for the LaTeX name, where the usual word would mislead.
fn symbol(kind: Kind, is_plain: bool, in_full: bool) -> Option<&'static str> {
    let glyph = GLYPHS.iter().find(|glyph| glyph.kind == kind)?;
    match is_plain {
        true => glyph.plain.iter().copied().find(|plain| !in_full || plain.starts_with('\\')),
        false => Some(glyph.usual()),
    }
}

fn in_latex(name: &str) -> String {
    let mut spelled = String::with_capacity(name.len());
    for c in name.chars() {
        match LETTERS.iter().find(|(letter, _)| *letter == c) {
            Some((_, latex)) => spelled.push_str(latex),
            None => spelled.push(if c == '′' { '\'' } else { c }),
        }
    }
    spelled
}

/// An escape has four digits, so what needs more stays.
fn escaped(characters: &str) -> String {
    let each = |c: char| if matches!(c as u32, 0x80..=0xffff) { format!("\\u{:04x}", c as u32) } else { c.into() };
    characters.chars().map(each).collect()
}

/// An escape stays if its character is ASCII, or could not be seen.
fn unescaped(characters: &str) -> String {
    let (mut text, mut rest) = (String::new(), characters);
    while let Some(backslash) = rest.find('\\') {
        let (before, escape) = rest.split_at(backslash);
        let code = escape.strip_prefix("\\u").and_then(|code| u32::from_str_radix(code.get(..4)?, 16).ok());
        text.push_str(before);
        let length = match code.and_then(char::from_u32).filter(|c| !c.is_ascii() && c.escape_debug().len() == 1) {
            Some(visible) => {
                text.push(visible);
                6
            }
            None => {
                text.push_str(&escape[..2]);
                2
            }
        };
        rest = &escape[length..];
    }
    text + rest
}

/// Among other bars, `||` could be read as two.
fn name_tangled_norms(words: &mut [Word]) {
    let bars: Vec<usize> = (0..words.len()).filter(|&at| words[at].is_bar()).collect();
    let mut depth = 0;
    for (position, &at) in bars.iter().enumerate() {
        let partner = words[at].partner;
        if words[at].kind == Kind::NormOpen && (depth > 0 || bars[position + 1] != partner) {
            let name = symbol(Kind::DoubleBar, true, true).unwrap_or_default();
            (words[at].text, words[partner].text) = (name.to_owned(), name.to_owned());
        }
        depth += if words[at].opens() { 1 } else { -1 };
    }
}

/// `x²` becomes `x^2`, and `x²[i]` becomes `(x^2)[i]`.
fn lower_power(words: &mut [Word], at: usize) {
    let mut text = format!("^{}", in_latex(&normalize(lowered(&words[at].text).trim_start_matches('+'))));
    let has_suffix = words.get(at + 1).is_some_and(|next| {
        use Kind::*;
        !next.follows_end && matches!(next.kind, Open(Bracket::Round | Bracket::Square) | Dot | Transpose | Dagger)
    });
    if has_suffix && !matches!(words[at].form(), Some(ExprKind::Derivative { .. })) {
        let first = start_of_base(words, at);
        // A parenthesis there would make `∑ x²[i]` a call of `∑`.
        let is_prefix = |word: &Word| {
            word.leads()
                && matches!(word.form(), Some(ExprKind::Reduce { .. } | ExprKind::Unary { op: UnaryOp::Root, .. }))
        };
        if first.checked_sub(1).is_some_and(|before| is_prefix(&words[before])) {
            return;
        }
        words[first].text.insert(0, '(');
        text.push(')');
    }
    words[at].text = text;
}

/// The first word of what the power at `at` raises.
fn start_of_base(words: &[Word], at: usize) -> usize {
    let mut last = at - 1;
    // A superscript is a node of its own, and every other last word belongs to the whole of its operand.
    while words[last].kind == Kind::Superscript && !matches!(words[last].form(), Some(ExprKind::Derivative { .. })) {
        last -= 1;
    }
    let start = words[last].owner.map_or(words[last].span, |base| base.span()).start;
    words.partition_point(|word| word.span.start < start)
}

/// `x^2` becomes `x²`, and `x^-1` becomes `x⁻¹`.
fn raise_power(source: &str, words: &mut [Word], at: usize) {
    let number = at + 1 + usize::from(words[at + 1].kind == Kind::Binary(BinaryOp::Subtract));
    let fits = match words[at].form() {
        Some(ExprKind::Derivative { .. }) => true,
        Some(ExprKind::Power { base, exponent, .. }) => {
            let first = words.partition_point(|word| word.span.start < base.span.start);
            let is_exponent = first.checked_sub(1).is_some_and(|before| words[before].kind == Kind::Caret);
            let ends_raised = matches!(words[at - 1].form(), Some(ExprKind::Derivative { .. }))
                || words[at - 1].kind == Kind::Superscript
                || matches!(base.kind, ExprKind::Derivative { .. });
            exponent.span.end == words[number].span.end && !is_exponent && !ends_raised
        }
        _ => false,
    };
    let whole = words[at].span.to(words[number].span);
    let is_decimal = words[number].kind == Kind::Int && words[number].text.bytes().all(|byte| byte.is_ascii_digit());
    if !fits || !is_decimal || slice(source, words[at - 1].span.to(whole)).contains('\n') {
        return;
    }
    let exponent: String = words[at + 1..=number].iter_mut().map(|word| std::mem::take(&mut word.text)).collect();
    let raised = |c: char| c.to_digit(10).and_then(|digit| SUPERSCRIPTS.chars().nth(digit as usize)).unwrap_or('⁻');
    let caret = &mut words[at];
    (caret.kind, caret.span, caret.text) = (Kind::Superscript, whole, exponent.chars().map(raised).collect());
}
