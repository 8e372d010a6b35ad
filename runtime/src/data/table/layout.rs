//! Finding a table's delimiter and its header, from its first rows.

use std::cmp::Reverse;

use super::number::Reading;
use super::rows::{Cell, Rows, SPACES, next_line, trim};

const SAMPLE_ROWS: usize = 400;
/// With rows this long in all, a few are enough.
const SAMPLE_BYTES: usize = 1 << 20;
const FEWEST_SAMPLE_ROWS: usize = 20;

pub(super) struct Layout {
    pub delimiter: u8,
    /// Where the header starts.
    pub header: usize,
}

pub(super) enum NoHeader {
    Empty,
    /// The first row, at this offset, is data.
    StartsWithData(usize),
}

/// `usual` is the delimiter that the file's name suggests.
pub(super) fn detect(text: &str, usual: u8) -> Result<Layout, NoHeader> {
    // Excel's way to name the delimiter.
    let second_line = next_line(text, 0);
    if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter] =
        text[..second_line].trim_end_matches(['\r', '\n']).trim_matches('"').as_bytes()
    {
        return Sample::take(text, second_line, *delimiter).layout();
    }
    // Commas come last: they are the likeliest to stand inside the cells of a table with another delimiter.
    let samples = [b'\t', b';', b'|', b','].map(|delimiter| Sample::take(text, 0, delimiter));
    let best = samples.iter().filter(|sample| sample.width > 1).min_by_key(|sample| Reverse(sample.fit()));
    match best {
        Some(best) if best.fit().0 => best.layout(),
        Some(best) => {
            // One column with decimal commas has no delimiter at all.
            let whole_lines = &samples[1];
            let is_one_column = whole_lines.width == 1 && whole_lines.is_all_numbers();
            if is_one_column { whole_lines.layout() } else { best.layout() }
        }
        None => {
            let spaced = Sample::take(text, 0, SPACES);
            let plain = Sample::take(text, 0, usual);
            let is_spaced = spaced.numeric.iter().filter(|&&numeric| numeric).count() > 1
                && !plain.numeric.contains(&true)
                && (spaced.fit().0 || spaced.is_data(&spaced.rows[0]));
            if is_spaced { spaced.layout() } else { plain.layout() }
        }
    }
}

struct Row<'a> {
    start: usize,
    /// None, if its quotes are wrong.
    cells: Vec<Cell<'a>>,
    readings: Vec<Reading>,
    follows_blank: bool,
}

impl Row<'_> {
    /// The cells up to the last that is not empty. A spreadsheet pads a title to the table's width.
    fn reach(&self) -> usize {
        self.cells.iter().rposition(|cell| !trim(cell.raw).is_empty()).map_or(0, |last| last + 1)
    }

    fn is_comment(&self) -> bool {
        let is_remark = |cell: &Cell<'_>| cell.raw.starts_with('#') && cell.raw.len() > 1 && !cell.is_quoted;
        self.cells.first().is_some_and(is_remark) && self.readings[0] == Reading::Word
    }

    fn has_numbers(&self) -> bool {
        self.readings.iter().any(|reading| reading.is_number())
    }

    /// As in `country,2019,2020`.
    fn is_years(&self) -> bool {
        let years: Vec<_> = self.readings.iter().filter(|reading| reading.is_number()).collect();
        let follows = |pair: &[&Reading]| match pair {
            [Reading::Plain(a), Reading::Plain(b)] => {
                (1500.0..2200.0).contains(a) && [1.0, 5.0, 10.0].contains(&(b - a))
            }
            _ => false,
        };
        self.readings.first() == Some(&Reading::Word) && years.len() > 1 && years.windows(2).all(follows)
    }
}

/// The first rows that are not blank, as one delimiter splits them.
struct Sample<'a> {
    delimiter: u8,
    rows: Vec<Row<'a>>,
    /// The commonest number of cells.
    width: usize,
    /// For each column, whether it holds mostly numbers.
    numeric: Vec<bool>,
}

impl<'a> Sample<'a> {
    fn take(text: &'a str, start: usize, delimiter: u8) -> Self {
        let mut reader = Rows { text, delimiter, position: start };
        let (mut rows, mut follows_blank, mut counted) = (Vec::new(), false, 0);
        while reader.position < text.len()
            && counted < SAMPLE_ROWS
            && (reader.position < SAMPLE_BYTES || counted < FEWEST_SAMPLE_ROWS)
        {
            let (start, mut cells) = (reader.position, Vec::new());
            if reader.read(&mut cells).is_err() {
                cells.clear();
                reader.position = next_line(text, start);
            } else if cells.iter().all(|cell| cell.raw.is_empty()) {
                follows_blank = true;
                continue;
            }
            // NumPy writes a header as `# x y`.
            if delimiter == SPACES && cells.len() > 1 && cells[0].raw == "#" {
                cells[0].raw = "# ";
                cells.remove(1);
            }
            let readings = cells.iter().map(|cell| Reading::of(cell.raw)).collect();
            let row = Row { start, cells, readings, follows_blank: std::mem::take(&mut follows_blank) };
            // Comments may run to any length, but so may a first column of `#ff0000`.
            counted += usize::from(!row.is_comment() || rows.len() > 25 * SAMPLE_ROWS);
            rows.push(row);
        }
        // Titles come first, so the later rows speak for the table.
        let mut body: Vec<&Row<'_>> = rows.iter().filter(|row| !row.is_comment() && !row.cells.is_empty()).collect();
        if body.len() < 2 {
            body = rows.iter().collect();
        }
        let body = &body[if body.len() > 5 { body.len() / 2 } else { usize::from(body.len() > 1) }..];
        let count = |width: &usize| body.iter().filter(|row| row.cells.len() == *width).count();
        let width = body.iter().rev().take(SAMPLE_ROWS).map(|row| row.cells.len()).max_by_key(count).unwrap_or(0);
        let is_numeric = |column: usize| {
            let readings = body.iter().filter(|row| row.cells.len() == width).map(|row| row.readings[column]);
            let numbers = readings.clone().filter(|reading| reading.is_number()).count();
            numbers > 0 && numbers >= readings.filter(|&reading| reading == Reading::Word).count()
        };
        let numeric = (0..width).map(is_numeric).collect();
        Sample { delimiter, rows, width, numeric }
    }

    /// What a row holds in the numeric columns.
    fn under_numbers(&self, row: &Row<'_>) -> impl Iterator<Item = Reading> + Clone {
        row.readings.iter().zip(&self.numeric).filter(|(_, numeric)| **numeric).map(|(reading, _)| *reading)
    }

    fn is_data(&self, row: &Row<'_>) -> bool {
        let mut readings = self.under_numbers(row);
        row.cells.len() == self.width
            && readings.clone().any(Reading::is_number)
            && readings.all(|reading| reading != Reading::Word)
    }

    /// The position of the header among the rows, if one is as wide as the table.
    fn header(&self) -> Option<usize> {
        let is_full = |k: &usize| self.rows[*k].cells.len() == self.width;
        let Some(first_data) = self
            .rows
            .iter()
            .position(|row| self.is_data(row) && !row.is_years())
            .or_else(|| self.rows.iter().rposition(|row| self.is_data(row)))
        else {
            return self.header_of_words();
        };
        let rank = |k: &usize| {
            let row = &self.rows[*k];
            let has_names = row.is_years() || !self.under_numbers(row).any(Reading::is_number);
            (has_names, row.reach(), !row.is_comment(), !row.has_numbers())
        };
        let best = (0..first_data).filter(is_full).map(|k| rank(&k)).max()?;
        let mut candidates = (0..first_data).filter(is_full).filter(|k| rank(k) == best);
        let mut header = candidates.next()?;
        // A second such row is data with a stray word, unless a blank line sets the first apart as a title.
        for k in candidates {
            let is_set_apart = self.rows[header + 1..=k].iter().any(|row| row.follows_blank);
            if self.rows[k].is_comment() || (is_set_apart && !self.rows[first_data].follows_blank) {
                header = k;
            }
        }
        Some(header)
    }

    /// Without numbers, nothing but its place tells a header from data.
    fn header_of_words(&self) -> Option<usize> {
        let is_remark = |row: &Row<'_>| row.is_comment() && row.cells[0].raw.starts_with("# ");
        let full = || self.rows.iter().enumerate().filter(|(_, row)| row.cells.len() == self.width && !is_remark(row));
        let (header, row) = full().find(|(_, row)| row.reach() > 1).or_else(|| full().next())?;
        // Several cells right above may as well be a header of the wrong width.
        let above = header.checked_sub(1).map(|k| &self.rows[k]);
        let is_contested = above.is_some_and(|above| above.reach() > 1 && !above.is_comment() && !row.follows_blank);
        (!is_contested).then_some(header)
    }

    /// Whether a header stands right above the table, and how many rows are as wide as that.
    fn fit(&self) -> (bool, usize) {
        let header = self.header();
        let rows = &self.rows[header.unwrap_or(0)..];
        let is_full = |row: &&Row<'_>| row.cells.len() == self.width;
        let is_headed = header.is_some() && rows.get(1).is_none_or(|row| is_full(&row) || row.is_comment());
        (is_headed, rows.iter().filter(is_full).count())
    }

    fn is_all_numbers(&self) -> bool {
        let is_all = |header: usize| self.rows[header + 1..].iter().all(|row| !row.readings.contains(&Reading::Word));
        self.numeric.contains(&true) && self.header().is_some_and(is_all)
    }

    fn layout(&self) -> Result<Layout, NoHeader> {
        let layout = |row: &Row<'_>| Layout { delimiter: self.delimiter, header: row.start };
        if let Some(header) = self.header() {
            return Ok(layout(&self.rows[header]));
        }
        // Names above rows of another width: reading on will report the first of those.
        let first = self.rows.iter().position(|row| row.cells.len() == self.width && !row.is_comment());
        let first = first.ok_or(NoHeader::Empty)?;
        let names = self.rows[..first].iter().rfind(|row| !row.has_numbers() && !row.is_comment());
        names.map(layout).ok_or(NoHeader::StartsWithData(self.rows[first].start))
    }
}
