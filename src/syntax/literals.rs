//! The values of numbers, superscripts and texts.

use unicode_normalization::UnicodeNormalization;

use super::names::{name_length, normalize};
use super::tree::{Expr, ExprKind, UnaryOp};
use crate::diagnostic::Diagnostic;
use crate::source::Span;

pub fn integer(written: &str, span: Span) -> Result<ExprKind, Diagnostic> {
    let digits = written.replace('_', "");
    let value = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    value.map(ExprKind::Int).map_err(|_| {
        Diagnostic::error(span, "this integer does not fit in 64 bits").help("write it as a real, as in `1e20`")
    })
}

pub fn float(written: &str, span: Span) -> Result<ExprKind, Diagnostic> {
    real(written, span).map(|value| ExprKind::Float { value, whole: value.fract() == 0.0 })
}

pub fn duration(written: &str, span: Span) -> Result<ExprKind, Diagnostic> {
    let (digits, unit) = written.split_at(written.rfind(|c: char| c.is_ascii_digit()).map_or(0, |last| last + 1));
    real(digits, span)
        .map(|count| ExprKind::Float { value: count / seconds_divisor(unit).unwrap_or(1.0), whole: false })
}

fn real(written: &str, span: Span) -> Result<f64, Diagnostic> {
    let value = written.replace('_', "").replace('−', "-").parse().ok().filter(|value: &f64| value.is_finite());
    value.ok_or_else(|| Diagnostic::error(span, "this number is too large for a real").help("for infinity write `∞`"))
}

/// How many of a unit make a second.
pub fn seconds_divisor(unit: &str) -> Option<f64> {
    match &*normalize(unit) {
        "ms" => Some(1e3),
        "μs" => Some(1e6),
        "ns" => Some(1e9),
        _ => None,
    }
}

/// A superscript, in ordinary characters.
pub fn lowered(written: &str) -> String {
    written.nfkc().collect::<String>().replace('−', "-")
}

/// The exponent that `²`, `⁻¹` or `ⁿ` stands for.
pub fn superscript(written: &str, span: Span) -> Result<ExprKind, Diagnostic> {
    let lowered = lowered(written);
    let unsigned = lowered.strip_prefix(['+', '-']).unwrap_or(&lowered);
    let kind = if !unsigned.is_empty() && unsigned.bytes().all(|byte| byte.is_ascii_digit()) {
        integer(unsigned, span)?
    } else if unsigned.chars().count() == 1 && name_length(unsigned) > 0 {
        ExprKind::Name(normalize(unsigned))
    } else {
        let help = format!("a superscript is a whole number or one letter; for more write `^({lowered})`");
        return Err(Diagnostic::error(span, format!("cannot read `{written}` as a power")).help(help));
    };
    Ok(match lowered.starts_with('-') {
        true => ExprKind::Unary { op: UnaryOp::Negate, operand: Box::new(Expr { kind, span }) },
        false => kind,
    })
}

/// Resolves the escapes and the doubled braces in a part of a text.
pub fn characters(written: &str, span: Span) -> Result<String, Diagnostic> {
    let mut text = String::with_capacity(written.len());
    let mut rest = written;
    while let Some(special) = rest.find(['\\', '{', '}']) {
        text.push_str(&rest[..special]);
        rest = &rest[special..];
        let Some((c, length)) = escape(rest) else {
            let shown: String = rest.chars().take(2).collect();
            let start = span.end - rest.len() as u32;
            let span = Span { start, end: start + shown.len() as u32, ..span };
            return Err(Diagnostic::error(span, format!("`{shown}` is not an escape")).help(
                r#"write `\\` for a backslash; the others are `\n`, `\t`, `\r`, `\"` and `\u` with four digits"#,
            ));
        };
        text.push(c);
        rest = &rest[length..];
    }
    Ok(text + rest)
}

fn escape(text: &str) -> Option<(char, usize)> {
    Some(match text.as_bytes() {
        [b'\\', b'n', ..] => ('\n', 2),
        [b'\\', b't', ..] => ('\t', 2),
        [b'\\', b'r', ..] => ('\r', 2),
        [b'\\', b'u', ..] => (char::from_u32(u32::from_str_radix(text.get(2..6)?, 16).ok()?)?, 6),
        [b'\\', c @ (b'\\' | b'"' | b'\''), ..] | [c @ (b'{' | b'}'), _, ..] => (char::from(*c), 2),
        _ => return None,
    })
}

/// Whether it has the form of Python's: `[[fill]align][sign][z][#][width][,][.precision][type]`.
pub fn is_format_code(code: &str) -> bool {
    fn skip<'a>(text: &'a str, any_of: &str) -> &'a str {
        text.strip_prefix(|c| any_of.contains(c)).unwrap_or(text)
    }
    let digit = |c: char| c.is_ascii_digit();
    let after_fill = code.strip_prefix(|_| true).filter(|rest| rest.starts_with(['<', '>', '^', '=']));
    let rest = ["<>^=", "+- ", "z", "#"].iter().fold(after_fill.unwrap_or(code), |rest, any_of| skip(rest, any_of));
    let rest = skip(rest.trim_start_matches(digit), ",_");
    let rest = rest.strip_prefix('.').map_or(rest, |precision| precision.trim_start_matches(digit));
    skip(rest, "bcdeEfFgGnosxX%").is_empty()
}
