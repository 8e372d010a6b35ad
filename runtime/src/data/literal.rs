//! Literals, as `--set` takes them. Python's spellings are read too, which is all that an NPY header needs.

use unicode_normalization::UnicodeNormalization;

use super::DataError;
use super::error::excerpt;
use super::tree::Node;
use crate::value::Value;

const DEEPEST: usize = 64;
const FORMS: &str = "write a number, `true`, `false`, `\"text\"`, `[1, 2]` or `{a: 1}`, or `@FILE` for a data file";

/// Reads the `VALUE` of `--set NAME=VALUE`. Whole numbers are `int` and others `f64`, as is `1e6`:
/// [`Array::convert`](crate::value::Array::convert) fits them to the input.
pub fn parse_literal(text: &str) -> Result<Value, DataError> {
    parse(text).map_err(|error| error.with_help(FORMS))?.to_value(false)
}

/// Reads the `VALUE` for an input that is a single text, where quotes are optional.
pub fn parse_text(text: &str) -> Value {
    match parse(text) {
        Ok(Node::Text(unquoted)) if text.starts_with('"') => unquoted.into(),
        _ => text.into(),
    }
}

pub(super) fn parse(text: &str) -> Result<Node, DataError> {
    let mut parser = Parser { rest: text };
    let node = parser.node(0)?;
    if parser.rest.trim().is_empty() { Ok(node) } else { Err(parser.expected("the end")) }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> DataError {
        match self.rest.trim() {
            "" => DataError::new(format!("expected {what}, but there is nothing more")),
            rest => DataError::new(format!("expected {what} at {}", excerpt(rest))),
        }
    }

    fn eat(&mut self, among: &str) -> Option<char> {
        self.rest = self.rest.trim_start();
        let c = self.rest.chars().next().filter(|&c| among.contains(c))?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn node(&mut self, depth: usize) -> Result<Node, DataError> {
        if depth > DEEPEST {
            return Err(DataError::new("the value is nested too deeply"));
        }
        match self.eat("[({\"'") {
            Some('[') => Ok(Node::List(self.items("]", |parser| parser.node(depth + 1))?.0)),
            Some('(') => match self.items(")", |parser| parser.node(depth + 1))? {
                (mut items, false) if items.len() == 1 => Ok(items.remove(0)),
                (items, _) => Ok(Node::Tuple(items)),
            },
            Some('{') => Node::object(self.items("}", |parser| parser.field(depth))?.0).map_err(DataError::new),
            Some(quote) => self.text(quote).map(Node::Text),
            None => self.scalar(),
        }
    }

    /// The items up to `close`, and whether a comma followed any.
    fn items<T>(
        &mut self,
        close: &str,
        item: impl Fn(&mut Self) -> Result<T, DataError>,
    ) -> Result<(Vec<T>, bool), DataError> {
        let (mut items, mut commas) = (Vec::new(), 0);
        while self.eat(close).is_none() {
            if items.len() > commas {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
            commas += usize::from(self.eat(",").is_some());
        }
        Ok((items, commas > 0))
    }

    fn field(&mut self, depth: usize) -> Result<(String, Node), DataError> {
        let name = match self.eat("\"'") {
            Some(quote) => self.text(quote)?,
            None => self.word().ok_or_else(|| self.expected("a field's name"))?.nfc().collect(),
        };
        self.eat(":").ok_or_else(|| self.expected("`:`"))?;
        Ok((name, self.node(depth + 1)?))
    }

    fn text(&mut self, quote: char) -> Result<String, DataError> {
        let mut text = String::new();
        let mut chars = self.rest.chars();
        loop {
            text.push(match chars.next() {
                None => return Err(DataError::new("a text has no closing quote")),
                Some(c) if c == quote => break,
                Some('\\') => unescape(&mut chars).ok_or_else(|| self.expected("`\\\\`, `\\\"`, `\\n` or `\\t`"))?,
                Some(c) => c,
            });
        }
        self.rest = chars.as_str();
        Ok(text)
    }

    /// A name or an unsigned number.
    fn word(&mut self) -> Option<&'a str> {
        let rest = self.rest.trim_start();
        let is_decimal = rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') && !rest.starts_with("0x");
        let ends = |&(at, c): &(usize, char)| match c {
            '+' | '-' => !(is_decimal && rest[..at].ends_with(['e', 'E'])),
            _ => c.is_whitespace() || ",:()[]{}\"−".contains(c),
        };
        let (word, rest) = rest.split_at(rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at));
        self.rest = rest;
        Some(word).filter(|word| !word.is_empty())
    }

    fn scalar(&mut self) -> Result<Node, DataError> {
        let first = self.signed()?;
        let Some(re) = first.real().filter(|_| self.rest.trim_start().starts_with(['+', '-', '−'])) else {
            return Ok(first);
        };
        let unexpected = self.expected("one value, not arithmetic,");
        if let Ok(Node::Complex(_, im)) = self.signed() { Ok(Node::Complex(re, im)) } else { Err(unexpected) }
    }

    fn signed(&mut self) -> Result<Node, DataError> {
        let sign = self.eat("+-−");
        let word = self.word().ok_or_else(|| self.expected("a value"))?;
        match (sign, unsigned(word)?) {
            (Some(_), Node::Bool(_)) => Err(DataError::new(format!("`{word}` takes no sign"))),
            (Some('-' | '−'), Node::Int(value)) => integer(word, Some(-value)),
            (Some('-' | '−'), Node::Float(value)) => Ok(Node::Float(-value)),
            (Some('-' | '−'), Node::Complex(re, im)) => Ok(Node::Complex(re, -im)),
            (_, node) => Ok(node),
        }
    }
}

fn unescape(chars: &mut std::str::Chars<'_>) -> Option<char> {
    let digits = match chars.next()? {
        'n' => return Some('\n'),
        't' => return Some('\t'),
        'r' => return Some('\r'),
        c @ ('\\' | '"' | '\'') => return Some(c),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    char::from_u32((0..digits).try_fold(0, |code, _| Some(code << 4 | chars.next()?.to_digit(16)?))?)
}

fn integer(word: &str, value: Option<i128>) -> Result<Node, DataError> {
    let value = value.filter(|value| (i128::from(i64::MIN)..=i128::from(u64::MAX)).contains(value));
    value.map(Node::Int).ok_or_else(|| DataError::new(format!("{} does not fit in 64 bits", excerpt(word))))
}

fn unsigned(word: &str) -> Result<Node, DataError> {
    const UNITS: [(&str, f64); 5] = [("ms", 1e3), ("μs", 1e6), ("µs", 1e6), ("us", 1e6), ("ns", 1e9)];
    let not_a_value = || DataError::new(format!("{} is not a value", excerpt(word)));
    match word {
        "true" | "True" => return Ok(Node::Bool(true)),
        "false" | "False" => return Ok(Node::Bool(false)),
        "nan" | "NaN" => return Ok(Node::Float(f64::NAN)),
        "∞" | "inf" | "infinity" => return Ok(Node::Float(f64::INFINITY)),
        "π" | "pi" => return Ok(Node::Float(std::f64::consts::PI)),
        "e" => return Ok(Node::Float(std::f64::consts::E)),
        "im" => return Ok(Node::Complex(0.0, 1.0)),
        _ if !word.starts_with(|c: char| c.is_ascii_digit() || c == '.') => return Err(not_a_value()),
        _ => {}
    }
    let digits = word.replace('_', "");
    let float = |digits: &str| match digits.parse::<f64>() {
        Ok(value) if value.is_finite() => Ok(value),
        Ok(_) => Err(DataError::new(format!("{} is too large for a real", excerpt(word)))),
        Err(_) => Err(not_a_value()),
    };
    // Python 2 ended its long integers in `L`.
    let (whole, radix) = digits.strip_prefix("0x").map_or((digits.trim_end_matches('L'), 10), |hex| (hex, 16));
    if !whole.is_empty() && whole.chars().all(|c| c.is_digit(radix)) {
        integer(word, i128::from_str_radix(whole, radix).ok())
    } else if let Some(im) = digits.strip_suffix("im") {
        Ok(Node::Complex(0.0, float(im)?))
    } else {
        let timed = UNITS.iter().find_map(|&(unit, per_second)| Some((digits.strip_suffix(unit)?, per_second)));
        let (digits, divisor) = timed.unwrap_or((&digits, 1.0));
        Ok(Node::Float(float(digits)? / divisor))
    }
}
