//! Values as `PRINT` shows them.

use std::fmt::{self, Display, Formatter, Write};

use super::{Array, FormatCode, Value, is_plain_name};

/// An array with more elements than this is elided.
const MOST_ELEMENTS: usize = 100;
/// The items kept at each end of an elided axis.
const EDGE: usize = 3;

/// One line, as `PRINT` shows it.
impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.formatted(&FormatCode::default()).fmt(f)
    }
}

impl Value {
    /// As `{value:code}` shows it. The code applies to each element, and whatever of it does not suit an element is
    /// left aside: see [`FormatCode::check`].
    #[doc(hidden)]
    pub fn formatted<'a>(&'a self, code: &'a FormatCode) -> impl Display + 'a {
        Shown { value: self, code: Some(code), quote: self.as_str().is_none() }
    }

    /// As `PRINT` shows it, but with quotes around a single text too.
    pub fn quoted(&self) -> impl Display + '_ {
        Shown { value: self, code: None, quote: true }
    }
}

/// One element, for a message.
pub(super) fn element(array: &Array, index: usize) -> String {
    let in_full = |number| {
        let mut digits = Vec::new();
        super::write_in_full(&mut digits, number).map(|()| String::from_utf8_lossy(&digits).into_owned())
    };
    match array.parts(index) {
        (number, None) => in_full(number).unwrap_or_default(),
        (re, Some(im)) => FormatCode::default().complex(re, im),
    }
}

struct Shown<'a> {
    value: &'a Value,
    code: Option<&'a FormatCode>,
    quote: bool,
}

impl Display for Shown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.part(f, self.value, 0, 0)
    }
}

impl Shown<'_> {
    /// Shows the part of `value` at the row-major position `index` of its first `axis` axes.
    fn part(&self, f: &mut Formatter<'_>, value: &Value, axis: usize, index: usize) -> fmt::Result {
        if let Some(&size) = value.shape().get(axis) {
            let is_long = value.shape().iter().map(|&size| size.max(1)).product::<usize>() > MOST_ELEMENTS;
            let (head, tail) = if is_long && size > 2 * EDGE { (EDGE, size - EDGE) } else { (size, size) };
            let positions = (0..head).map(Some).chain((head < tail).then_some(None)).chain((tail..size).map(Some));
            return list(f, ['[', ']'], positions, |f, position| match position {
                Some(k) => self.part(f, value, axis + 1, index * size + k),
                None => f.write_str("..."),
            });
        }
        let plain = FormatCode::default();
        let code = self.code.unwrap_or(&plain);
        match value {
            Value::Array(array) => f.write_str(&match array.parts(index) {
                (number, None) => code.number(number),
                (re, Some(im)) => code.complex(re, im),
            }),
            Value::Text(text) => {
                let text = code.text(text.get(index).unwrap_or_default());
                if self.quote { write_quoted(f, &text) } else { f.write_str(&text) }
            }
            Value::Record(record) => list(f, ['{', '}'], record.fields(), |f, (name, field)| {
                if is_plain_name(name) { f.write_str(name) } else { write_quoted(f, name) }?;
                f.write_str(": ")?;
                self.part(f, field, axis, index)
            }),
            Value::Tuple(tuple) => list(f, ['(', ')'], tuple.items(), |f, item| self.part(f, item, axis, index)),
        }
    }
}

fn list<T>(
    f: &mut Formatter<'_>,
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    show: impl Fn(&mut Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    f.write_char(open)?;
    for (k, item) in items.into_iter().enumerate() {
        if k > 0 {
            f.write_str(", ")?;
        }
        show(f, item)?;
    }
    f.write_char(close)
}

/// Unlike `{:?}`, this leaves accents and vowel signs as they are.
fn write_quoted(f: &mut Formatter<'_>, text: &str) -> fmt::Result {
    f.write_char('"')?;
    for c in text.chars() {
        if c.is_control() || matches!(c, '"' | '\\') { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }?;
    }
    f.write_char('"')
}
