//! Floats as decimal digits.

use std::io::{self, Write};

use serde_json::ser::{CompactFormatter, Formatter};

use crate::scalar::{Constant, Scalar};

/// The digits of `x` with `decimals` of them after the first, and its power of ten.
fn split(x: f64, decimals: usize) -> (String, i32) {
    let text = format!("{x:.decimals$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), exponent.parse().unwrap_or(0))
}

/// C's `%f` of a finite number. `point` is its `#` flag.
pub(super) fn fixed(x: f64, decimals: usize, point: bool) -> String {
    format!("{x:.decimals$}{}", if point && decimals == 0 { "." } else { "" })
}

/// C's `%e`.
pub(super) fn scientific(x: f64, decimals: usize, point: bool) -> String {
    let (digits, exponent) = split(x, decimals);
    format!("{digits}{}e{exponent:+03}", if point && decimals == 0 { "." } else { "" })
}

/// C's `%g`, but with an exponent from `10^limit` on.
pub(super) fn general(x: f64, significant: usize, limit: usize, keep_zeros: bool) -> String {
    let finish = |mut digits: String| {
        match (digits.contains('.'), keep_zeros) {
            (true, false) => digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len()),
            (false, true) => digits.push('.'),
            _ => {}
        }
        digits
    };
    let (digits, exponent) = split(x, significant - 1);
    if (-4..limit as i32).contains(&exponent) {
        finish(fixed(x, (significant as i32 - 1 - exponent) as usize, false))
    } else {
        format!("{}e{exponent:+03}", finish(digits))
    }
}

/// Keeps a whole float from reading as an integer.
pub(super) fn with_point(digits: String) -> String {
    match digits.find(['.', 'e']) {
        None => digits + ".0",
        Some(_) if digits.ends_with('.') => digits + "0",
        Some(_) => digits,
    }
}

/// A finite float as `PRINT` shows it.
pub(super) fn shown(x: f64, ty: Scalar) -> String {
    let significant = if ty == Scalar::F64 { 12 } else { 6 };
    with_point(general(x, significant, significant, false))
}

pub(super) fn non_finite(x: f64) -> Option<&'static str> {
    match x {
        f64::INFINITY => Some("inf"),
        f64::NEG_INFINITY => Some("-inf"),
        _ => x.is_nan().then_some("nan"),
    }
}

/// The shortest form that reads back as the same number. A float always has a point or an exponent.
pub(crate) fn write_in_full(out: &mut (impl Write + ?Sized), number: Constant) -> io::Result<()> {
    match number.ty {
        Scalar::Bool => CompactFormatter.write_bool(out, number.bits != 0),
        ty if ty.is_float() => match (non_finite(number.to_float()), ty) {
            (Some(word), _) => out.write_all(word.as_bytes()),
            (None, Scalar::F64) => CompactFormatter.write_f64(out, number.to_float()),
            (None, _) => CompactFormatter.write_f32(out, number.to_float() as f32),
        },
        ty if ty.is_signed() => CompactFormatter.write_i64(out, number.to_int() as i64),
        _ => CompactFormatter.write_u64(out, number.bits),
    }
}
