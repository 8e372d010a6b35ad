//! Writing tables.

use std::io::{self, Write};

use super::rows::trim;
use crate::data::DataError;
use crate::data::error::excerpt;
use crate::value::{Value, write_in_full};

/// Row `r` holds the element at `r × stride + offset`.
struct Column<'a> {
    name: String,
    value: &'a Value,
    stride: usize,
    offset: usize,
}

pub(in crate::data) fn write(out: &mut impl Write, value: &Value, delimiter: u8) -> Result<(), DataError> {
    let (columns, rows) = columns(value)?;
    let end_of = |k: usize| [if k + 1 == columns.len() { b'\n' } else { delimiter }];
    for (k, column) in columns.iter().enumerate() {
        write_text(out, &column.name)?;
        out.write_all(&end_of(k))?;
    }
    for row in 0..rows {
        for (k, column) in columns.iter().enumerate() {
            let index = row * column.stride + column.offset;
            match column.value {
                Value::Array(array) => write_in_full(out, array.constant(index))?,
                other => write_text(out, other.as_text().and_then(|text| text.get(index)).unwrap_or_default())?,
            }
            out.write_all(&end_of(k))?;
        }
    }
    Ok(())
}

/// The columns, and the number of rows.
fn columns(value: &Value) -> Result<(Vec<Column<'_>>, usize), DataError> {
    let unfit = |what: String| {
        DataError::new(format!("a table cannot hold {what}"))
            .with_help("each cell is one real number, bool or text; `.npz` and `.json` hold anything")
    };
    let whole = |(name, value)| Column { name, value, stride: 1, offset: 0 };
    let numbered = |k: usize| format!("column{}", k + 1);
    let columns: Vec<_> = match (value, value.shape()) {
        (Value::Record(record), _) => record.fields().map(|(name, field)| whole((name.to_owned(), field))).collect(),
        (Value::Tuple(tuple), _) => (0..).map(numbered).zip(tuple.items()).map(whole).collect(),
        (_, &[_, width]) => (0..width).map(|k| Column { name: numbered(k), value, stride: width, offset: k }).collect(),
        _ => vec![whole(("value".to_owned(), value))],
    };
    let is_group = matches!(value, Value::Record(_) | Value::Tuple(_));
    let Some(first) = columns.first() else { return Err(unfit(value.type_name())) };
    for Column { name, value: column, .. } in &columns {
        let has_cells = column.as_text().is_some() || column.as_array().is_some_and(|a| !a.element().is_complex());
        if !has_cells || column.shape().len() > if is_group { 1 } else { 2 } {
            let field = if is_group { format!("{}: ", excerpt(name)) } else { String::new() };
            return Err(unfit(field + &column.type_name()));
        }
        if column.shape() != first.value.shape() {
            let (a, b) = (first.value.type_name(), column.type_name());
            let message =
                format!("columns differ in length: {} is {a}, but {} is {b}", excerpt(&first.name), excerpt(name));
            return Err(DataError::new(message).with_help("save it as `.npz` or `.json`"));
        }
    }
    let rows = first.value.shape().first().copied().unwrap_or(1);
    Ok((columns, rows))
}

/// Whether a spreadsheet would run the text as a formula, once any apostrophes before it are gone.
fn needs_guard(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

/// Takes off the apostrophe that keeps a text from opening as a formula.
pub(super) fn unguard(text: &str) -> &str {
    text.strip_prefix('\'').filter(|text| needs_guard(text)).unwrap_or(text)
}

fn write_text(out: &mut impl Write, text: &str) -> io::Result<()> {
    let guard = if needs_guard(text) { "'" } else { "" };
    // Whichever delimiter a reader takes the file to have, the cell stays whole.
    let needs_quotes = text.is_empty()
        || text.starts_with('#')
        || trim(text).len() < text.len()
        || text.contains([',', ';', '|', '\t', '"', '\n', '\r']);
    if needs_quotes { write!(out, "\"{guard}{}\"", text.replace('"', "\"\"")) } else { write!(out, "{guard}{text}") }
}
