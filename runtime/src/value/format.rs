//! Python's format codes, as in `{x:.3f}`.

use std::fmt;
use std::iter::{Peekable, repeat_n};
use std::str::Chars;

use super::{Element, digits};
use crate::scalar::{Constant, Scalar};

/// The greatest width and precision.
const LIMIT: usize = 10_000;
const FORMS: &str = "a code is `[[fill]align][sign][z][#][0][width][,][.precision][type]`, as in `.3f`, `>8` or `,d`";

/// `[[fill]align][sign][z][#][0][width][grouping][.precision][type]`. The default is the empty code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FormatCode {
    written: String,
    fill: Option<char>,
    align: Option<char>,
    sign: Option<char>,
    no_negative_zero: bool,
    alternate: bool,
    zero_padded: bool,
    width: usize,
    grouping: Option<char>,
    precision: Option<usize>,
    style: Option<char>,
}

/// What a code is applied to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FormatKind {
    Text,
    Bool,
    Integer,
    Float,
    Complex,
}

impl From<Scalar> for FormatKind {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Text => FormatKind::Text,
            Scalar::Bool => FormatKind::Bool,
            _ if scalar.is_float() => FormatKind::Float,
            _ => FormatKind::Integer,
        }
    }
}

impl From<Element> for FormatKind {
    fn from(element: Element) -> Self {
        if element.is_complex() { FormatKind::Complex } else { element.scalar().into() }
    }
}

/// A code that is malformed, or does not suit its value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct FormatError {
    pub message: String,
    pub help: String,
}

fn take(chars: &mut Peekable<Chars<'_>>, among: &str) -> Option<char> {
    chars.next_if(|&c| among.contains(c))
}

fn take_number(chars: &mut Peekable<Chars<'_>>) -> Option<usize> {
    let mut number = None;
    while let Some(digit) = take(chars, "0123456789") {
        number = Some((number.unwrap_or(0) * 10 + (digit as usize - '0' as usize)).min(LIMIT + 1));
    }
    number
}

impl FormatCode {
    /// Reads what follows the `:`.
    pub fn parse(written: &str) -> Result<Self, FormatError> {
        let malformed =
            |help: &str| FormatError { message: format!("`{written}` is not a format code"), help: help.to_owned() };
        let chars = &mut written.chars().peekable();
        let has_fill = written.chars().nth(1).is_some_and(|c| "<>^=".contains(c));
        let code = FormatCode {
            written: written.to_owned(),
            fill: chars.next_if(|_| has_fill),
            align: take(chars, "<>^="),
            sign: take(chars, "+- "),
            no_negative_zero: take(chars, "z").is_some(),
            alternate: take(chars, "#").is_some(),
            zero_padded: take(chars, "0").is_some(),
            width: take_number(chars).unwrap_or(0),
            grouping: take(chars, ",_"),
            precision: match take(chars, ".") {
                Some(_) => Some(take_number(chars).ok_or_else(|| malformed("put a precision after the point"))?),
                None => None,
            },
            style: take(chars, "bcdeEfFgGnosxX%"),
        };
        if chars.next().is_some() {
            return Err(malformed(FORMS));
        }
        if code.width.max(code.precision.unwrap_or(0)) > LIMIT {
            return Err(malformed(&format!("a width or a precision is at most {LIMIT}")));
        }
        match (code.grouping, code.style) {
            (Some(mark @ ','), Some(style @ ('b' | 'o' | 'x' | 'X')))
            | (Some(mark), Some(style @ ('c' | 'n' | 's'))) => {
                Err(malformed(&format!("`{mark}` does not go with `{style}`")))
            }
            _ => Ok(code),
        }
    }

    /// Whether the code suits such a value, by Python's rules. A `bool` takes the codes of text and of integers.
    pub fn check(&self, kind: FormatKind) -> Result<(), FormatError> {
        let floats = "use `f`, `e` or `g`, as in `.3f`";
        let (suits, what, help) = match kind {
            FormatKind::Text => (self.suits_text(), "text", "text takes a fill, an alignment and a width, as in `>8`"),
            FormatKind::Bool if self.suits_text() => return Ok(()),
            FormatKind::Bool => (self.suits_integer(), "a bool", "use a width, as in `>5`, or `d` for 0 or 1"),
            FormatKind::Integer => (self.suits_integer(), "an integer", "use `d`, or `f`, `e` or `g` with a precision"),
            FormatKind::Float => (self.style_among("eEfFgGn%"), "a real number", floats),
            FormatKind::Complex => {
                let suits = self.style_among("eEfFgGn") && self.align != Some('=') && self.fill() != '0';
                (suits, "a complex number", "use `f`, `e` or `g`, as in `.3f`, and no padding with zeros")
            }
        };
        if suits {
            return Ok(());
        }
        Err(FormatError { message: format!("the format code `{self}` does not suit {what}"), help: help.to_owned() })
    }

    fn style_among(&self, styles: &str) -> bool {
        self.style.is_none_or(|style| styles.contains(style))
    }

    fn is_float_style(&self) -> bool {
        self.style.is_some_and(|style| "eEfFgG%".contains(style))
    }

    fn suits_text(&self) -> bool {
        let is_numeric = self.sign.is_some() || self.no_negative_zero || self.alternate || self.grouping.is_some();
        self.style_among("s") && !is_numeric && self.align != Some('=')
    }

    fn suits_integer(&self) -> bool {
        match self.style {
            _ if self.is_float_style() => true,
            _ if self.precision.is_some() || self.no_negative_zero => false,
            Some('c') => self.sign.is_none() && !self.alternate,
            style => style != Some('s'),
        }
    }

    fn fill(&self) -> char {
        self.fill.unwrap_or(if self.zero_padded { '0' } else { ' ' })
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match self.sign {
            _ if is_negative => "-",
            Some('+') => "+",
            Some(' ') => " ",
            _ => "",
        }
    }

    pub(super) fn text(&self, text: &str) -> String {
        let end = self.precision.and_then(|count| text.char_indices().nth(count)).map_or(text.len(), |(end, _)| end);
        self.pad("", &text[..end], self.align.unwrap_or('<'))
    }

    pub(super) fn number(&self, number: Constant) -> String {
        if number.ty == Scalar::Bool && self.suits_text() && !self.zero_padded {
            self.text(if number.bits != 0 { "true" } else { "false" })
        } else if number.ty.is_float() || self.is_float_style() {
            let (is_negative, magnitude) = self.float(number);
            let (whole, rest) = split_whole(&magnitude);
            self.lay_out(self.sign(is_negative), whole, rest, 3)
        } else {
            self.integer(number.to_int())
        }
    }

    pub(super) fn complex(&self, re: Constant, im: Constant) -> String {
        let [(re_negative, re), (im_negative, im)] = [re, im].map(|part| {
            let (is_negative, magnitude) = self.float(part);
            let (whole, rest) = split_whole(&magnitude);
            (is_negative, self.grouped(whole, 3, 0) + rest)
        });
        let times = if im.starts_with(char::is_alphabetic) { " × " } else { "" };
        let text = format!("{re} {} {im}{times}im", if im_negative { '-' } else { '+' });
        self.pad(self.sign(re_negative), &text, self.align.unwrap_or('>'))
    }

    fn integer(&self, value: i128) -> String {
        let magnitude = value.unsigned_abs();
        let (base, whole) = match self.style {
            Some('b') => ("0b", format!("{magnitude:b}")),
            Some('o') => ("0o", format!("{magnitude:o}")),
            Some('x') => ("0x", format!("{magnitude:x}")),
            Some('X') => ("0X", format!("{magnitude:X}")),
            Some('c') => {
                let letter = u32::try_from(value).ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
                return self.lay_out("", "", &letter.to_string(), 3);
            }
            _ => ("", magnitude.to_string()),
        };
        let prefix = format!("{}{}", self.sign(value < 0), if self.alternate { base } else { "" });
        self.lay_out(&prefix, &whole, "", if base.is_empty() { 3 } else { 4 })
    }

    /// Whether the number shows as negative, and its magnitude.
    fn float(&self, number: Constant) -> (bool, String) {
        let x = number.to_float() * if self.style == Some('%') { 100.0 } else { 1.0 };
        let precision = self.precision.unwrap_or(6);
        let significant = precision.max(1);
        let mut text = match (digits::non_finite(x.abs()), self.style) {
            (Some(word), _) => word.to_owned(),
            (_, Some('f' | 'F' | '%')) => digits::fixed(x.abs(), precision, self.alternate),
            (_, Some('e' | 'E')) => digits::scientific(x.abs(), precision, self.alternate),
            (_, Some('g' | 'G' | 'n')) => digits::general(x.abs(), significant, significant, self.alternate),
            _ if self.precision.is_none() => digits::shown(x.abs(), number.ty),
            _ => digits::with_point(digits::general(x.abs(), significant, significant - 1, self.alternate)),
        };
        let hides_sign = x.is_nan() || (self.no_negative_zero && text.parse() == Ok(0.0));
        match self.style {
            Some('%') => text.push('%'),
            Some('E' | 'F' | 'G') => text.make_ascii_uppercase(),
            _ => {}
        }
        (x.is_sign_negative() && !hides_sign, text)
    }

    fn lay_out(&self, prefix: &str, whole: &str, rest: &str, group: usize) -> String {
        let align = self.align.unwrap_or(if self.zero_padded { '=' } else { '>' });
        // Zeros that pad a number are grouped along with its digits.
        let pads_digits = align == '=' && self.fill() == '0' && !whole.is_empty();
        let least = if pads_digits { self.width.saturating_sub(prefix.len() + rest.len()) } else { 0 };
        self.pad(prefix, &(self.grouped(whole, group, least) + rest), align)
    }

    /// Separates groups of digits, and adds zeros until there are `least` characters.
    fn grouped(&self, whole: &str, group: usize, least: usize) -> String {
        let Some(mark) = self.grouping else { return whole.to_owned() };
        let mut reversed = String::new();
        for (k, digit) in whole.chars().rev().chain(std::iter::repeat('0')).enumerate() {
            if k >= whole.len() && reversed.len() >= least {
                break;
            }
            if k > 0 && k % group == 0 {
                reversed.push(mark);
            }
            reversed.push(digit);
        }
        reversed.chars().rev().collect()
    }

    fn pad(&self, prefix: &str, body: &str, align: char) -> String {
        let room = self.width.saturating_sub(prefix.len() + body.chars().count());
        let (before, between, after) = match align {
            '<' => (0, 0, room),
            '^' => (room / 2, 0, room - room / 2),
            '=' => (0, room, 0),
            _ => (room, 0, 0),
        };
        let fill = |count| repeat_n(self.fill(), count);
        fill(before).chain(prefix.chars()).chain(fill(between)).chain(body.chars()).chain(fill(after)).collect()
    }
}

/// The digits before the point, and the rest.
fn split_whole(magnitude: &str) -> (&str, &str) {
    magnitude.split_at(magnitude.find(|c: char| !c.is_ascii_digit()).unwrap_or(magnitude.len()))
}

/// The code as it was written.
impl fmt::Display for FormatCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}
