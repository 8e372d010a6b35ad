//! Values as JSON.

use std::io::{self, Write};

use super::{Value, write_in_full};
use crate::scalar::Constant;

impl Value {
    /// Writes the value as one line of JSON, with no line end, in many small writes. Floats are written in full and
    /// always with a point or an exponent, or as `"nan"`, `"inf"` and `"-inf"`. A complex number is `{"re": …, "im": …}`,
    /// arrays and tuples are lists, and records are objects.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        write_part(&mut out, self, 0, 0)
    }

    /// Writes one item of the first axis.
    pub(crate) fn write_json_item(&self, out: &mut impl Write, index: usize) -> io::Result<()> {
        write_part(out, self, 1, index)
    }
}

/// Writes the part of `value` at the row-major position `index` of its first `axis` axes.
fn write_part(out: &mut dyn Write, value: &Value, axis: usize, index: usize) -> io::Result<()> {
    if let Some(&size) = value.shape().get(axis) {
        return write_items(out, b"[]", 0..size, |out, k| write_part(out, value, axis + 1, index * size + k));
    }
    match value {
        Value::Array(array) => match array.parts(index) {
            (number, None) => write_number(out, number),
            (re, Some(im)) => write_items(out, b"{}", [("re", re), ("im", im)], |out, (name, part)| {
                write!(out, "\"{name}\": ")?;
                write_number(out, part)
            }),
        },
        Value::Text(text) => Ok(serde_json::to_writer(out, &text.get(index))?),
        Value::Record(record) => write_items(out, b"{}", record.fields(), |out, (name, field)| {
            serde_json::to_writer(&mut *out, name)?;
            out.write_all(b": ")?;
            write_part(out, field, axis, index)
        }),
        Value::Tuple(tuple) => write_items(out, b"[]", tuple.items(), |out, item| write_part(out, item, axis, index)),
    }
}

fn write_items<T>(
    out: &mut dyn Write,
    brackets: &[u8; 2],
    items: impl IntoIterator<Item = T>,
    write_item: impl Fn(&mut dyn Write, T) -> io::Result<()>,
) -> io::Result<()> {
    out.write_all(&brackets[..1])?;
    for (k, item) in items.into_iter().enumerate() {
        if k > 0 {
            out.write_all(b", ")?;
        }
        write_item(out, item)?;
    }
    out.write_all(&brackets[1..])
}

fn write_number(out: &mut dyn Write, number: Constant) -> io::Result<()> {
    match super::digits::non_finite(number.to_float()) {
        Some(word) => write!(out, "\"{word}\""),
        None => write_in_full(out, number),
    }
}
