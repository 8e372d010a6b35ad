//! Values as the REPL shows them: arrays as grids under their type, and arrays of records as tables.

use shimmer_runtime::bytes::Bytes;
use shimmer_runtime::value::{Array, FormatCode, Record, TextArray, Tuple, Value};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const MOST_ROWS: usize = 12;
const MOST_SLICES: usize = 4;
const MOST_FIELDS: usize = 40;
const WIDEST_CELL: usize = 32;
const MARGIN: &str = "  ";
const GAP: &str = "  ";

/// The lines, which fit in `width` columns as far as they can.
pub fn show(value: &Value, width: usize) -> Vec<String> {
    let (shape, inner) = (value.shape(), width.saturating_sub(MARGIN.len()));
    let body = match (value, shape) {
        (Value::Record(_) | Value::Tuple(_), []) => return fields(value, width),
        (_, []) => return vec![value.quoted().to_string()],
        _ if shape.contains(&0) => Vec::new(),
        (Value::Record(_) | Value::Tuple(_), [_, ..]) => table(value, inner),
        (_, &[columns]) => matrix(value, 0, 1, columns, inner),
        (_, [.., rows, columns]) => slices(value, *rows, *columns, inner),
    };
    std::iter::once(clipped(&value.type_name(), width)).chain(indented(body)).collect()
}

fn indented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| [MARGIN, &line].concat())
}

/// The positions to show of `count`, with `None` for those left out.
fn kept(count: usize, most: usize) -> Vec<Option<usize>> {
    let (head, tail) = if count <= most + 1 { (count, count) } else { (most.div_ceil(2), count - most / 2) };
    (0..head).map(Some).chain((head < tail).then_some(None)).chain((tail..count).map(Some)).collect()
}

/// The fields of a record, or the items of a tuple.
fn parts(value: &Value) -> Vec<(String, &Value)> {
    let named = value.as_record().into_iter().flat_map(Record::fields).map(|(name, part)| (name.to_owned(), part));
    let items = value.as_tuple().into_iter().flat_map(|tuple| tuple.items().iter().enumerate());
    named.chain(items.map(|(position, part)| (format!("[{position}]"), part))).collect()
}

/// One record or tuple: on a line if it is small, or else a part at a time.
fn fields(value: &Value, width: usize) -> Vec<String> {
    fn is_small(value: &Value) -> bool {
        value.shape().is_empty() && parts(value).into_iter().all(|(_, part)| is_small(part))
    }
    if let Some(line) = is_small(value).then(|| value.quoted().to_string()).filter(|line| line.width() <= width) {
        return vec![line];
    }
    let (parts, brackets) = (parts(value), if value.as_record().is_some() { ["{", "}"] } else { ["(", ")"] });
    let lines = kept(parts.len(), MOST_FIELDS).into_iter().flat_map(|position| {
        let Some((name, part)) = position.map(|position| &parts[position]) else { return vec!["⋮".to_owned()] };
        let mut lines = show(part, width.saturating_sub(MARGIN.len()));
        lines[0] = format!("{}: {}", clipped(name, WIDEST_CELL), lines[0]);
        lines
    });
    [brackets[0].to_owned()].into_iter().chain(indented(lines.collect())).chain([brackets[1].to_owned()]).collect()
}

fn slices(value: &Value, rows: usize, columns: usize, width: usize) -> Vec<String> {
    let outer = &value.shape()[..value.shape().len() - 2];
    let slice = |position: Option<usize>| {
        let Some(position) = position else { return vec!["⋮".to_owned()] };
        let grid = matrix(value, position * rows * columns, rows, columns, width.saturating_sub(MARGIN.len()));
        [format!("[{}]", indices(position, outer))].into_iter().chain(indented(grid)).collect()
    };
    match outer {
        [] => matrix(value, 0, rows, columns, width),
        _ => kept(outer.iter().product(), MOST_SLICES).into_iter().flat_map(slice).collect(),
    }
}

fn indices(mut position: usize, shape: &[usize]) -> String {
    let mut indices = vec![String::new(); shape.len()];
    for (index, size) in indices.iter_mut().zip(shape).rev() {
        (*index, position) = ((position % size).to_string(), position / size);
    }
    indices.join(", ")
}

fn matrix(value: &Value, start: usize, rows: usize, columns: usize, width: usize) -> Vec<String> {
    let (rows, rank) = (kept(rows, MOST_ROWS), value.shape().len());
    let column = |column: usize| {
        let cell = |row: &Option<usize>| row.map(|row| item(value, rank, start + row * columns + column));
        aligned(None, &rows.iter().map(cell).collect::<Vec<_>>())
    };
    side_by_side(columns, width, column)
}

fn table(value: &Value, width: usize) -> Vec<String> {
    let (shape, parts) = (value.shape(), parts(value));
    let rows = kept(shape.iter().product(), MOST_ROWS);
    let labels = rows.iter().map(|row| row.map_or("⋮".to_owned(), |row| indices(row, shape)));
    let labels = padded([String::new()].into_iter().chain(labels).collect(), true);
    let column = |column: usize| {
        let (name, part) = &parts[column];
        aligned(Some(name), &rows.iter().map(|row| row.map(|row| item(part, shape.len(), row))).collect::<Vec<_>>())
    };
    let lines = side_by_side(parts.len(), width.saturating_sub(labels[0].width() + GAP.len()), column);
    labels.iter().zip(lines).map(|(label, line)| [label, GAP, &line].concat()).collect()
}

/// As many columns as fit, taken from both ends in turn.
fn side_by_side(count: usize, width: usize, column: impl Fn(usize) -> Vec<String>) -> Vec<String> {
    let (mut left, mut right, mut used) = (Vec::new(), Vec::new(), 0);
    while left.len() + right.len() < count {
        let is_left = left.len() <= right.len();
        let next = column(if is_left { left.len() } else { count - 1 - right.len() });
        let is_last = left.len() + right.len() + 1 == count;
        used += next[0].width() + GAP.len();
        if used + if is_last { 0 } else { 1 + GAP.len() } > width + GAP.len() && !left.is_empty() {
            left.push(vec!["…".to_owned(); next.len()]);
            break;
        }
        if is_left { &mut left } else { &mut right }.push(next);
    }
    left.extend(right.into_iter().rev());
    let line = |row: usize| left.iter().map(|column| &*column[row]).collect::<Vec<_>>().join(GAP).trim_end().to_owned();
    (0..left.first().map_or(0, Vec::len)).map(line).collect()
}

/// The cells of a column, all of one width. Numbers line up on their points.
fn aligned(heading: Option<&str>, items: &[Option<Value>]) -> Vec<String> {
    let is_number = items.iter().flatten().all(|item| item.as_array().is_some() && item.shape().is_empty());
    let mut cells: Vec<String> = items.iter().map(|item| item.as_ref().map_or("⋮".to_owned(), cell)).collect();
    if is_number {
        let tail = |cell: &str| {
            cell.find(['.', 'e']).filter(|_| cell.contains(char::is_numeric)).map_or(0, |at| cell.len() - at)
        };
        let longest = cells.iter().map(|cell| tail(cell)).max().unwrap_or(0);
        cells.iter_mut().for_each(|cell| *cell += &" ".repeat(longest - tail(cell)));
    }
    padded(heading.map(|name| clipped(name, WIDEST_CELL)).into_iter().chain(cells).collect(), is_number)
}

fn padded(cells: Vec<String>, to_the_right: bool) -> Vec<String> {
    let width = cells.iter().map(|cell| cell.width()).max().unwrap_or(0);
    let pad = |cell: String| {
        let space = " ".repeat(width - cell.width());
        if to_the_right { space + &cell } else { cell + &space }
    };
    cells.into_iter().map(pad).collect()
}

/// Floats have six digits, so that a grid has room for many.
fn cell(item: &Value) -> String {
    let short = FormatCode::parse(".6").expect("this is a format code");
    match item {
        Value::Array(array) if array.element().scalar().is_float() => {
            clipped(&item.formatted(&short).to_string(), if item.shape().is_empty() { usize::MAX } else { WIDEST_CELL })
        }
        _ => clipped(&item.quoted().to_string(), WIDEST_CELL),
    }
}

fn clipped(text: &str, width: usize) -> String {
    let text = text.replace(char::is_control, " ");
    if text.width() <= width {
        return text;
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// The item at a row-major position of the first `axes` axes.
fn item(value: &Value, axes: usize, position: usize) -> Value {
    let shape = &value.shape()[axes..];
    let count: usize = shape.iter().product();
    let item = match value {
        Value::Array(array) => {
            let len = count * array.element().bytes();
            let bytes = Bytes::from_slice(&array.as_bytes()[position * len..][..len]);
            bytes.ok().and_then(|bytes| Array::from_bytes(array.element(), shape, bytes).ok()).map(Value::from)
        }
        Value::Text(text) => {
            TextArray::new(shape, (0..count).filter_map(|k| text.get(position * count + k))).ok().map(Value::from)
        }
        Value::Record(record) => {
            let fields = record.fields().map(|(name, field)| (name, item(field, axes, position)));
            Record::new(shape, fields).ok().map(Value::from)
        }
        _ => {
            let items = parts(value).into_iter().map(|(_, part)| item(part, axes, position));
            Tuple::new(shape, items).ok().map(Value::from)
        }
    };
    item.unwrap_or_else(|| "…".into())
}
