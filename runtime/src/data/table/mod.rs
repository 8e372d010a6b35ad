//! CSV and TSV, as people and spreadsheets save them.

mod column;
mod layout;
mod number;
mod rows;
mod write;

use column::{Doubt, Kind, Piece, Tally};
use layout::NoHeader;
use rayon::prelude::*;
use rows::{QuoteFault, Rows, SPACES, is_blank, next_line, trim};
use rustc_hash::FxHashSet;
use unicode_normalization::UnicodeNormalization;
pub(super) use write::write;

use super::error::excerpt;
use super::{DataError, Source, encoding};
use crate::value::{Record, Value};

/// The bytes that one thread reads at a time.
const STRETCH: usize = 1 << 21;
/// The bytes from which the types of the columns are first guessed.
const TRIAL: usize = 1 << 16;

/// `usual` is the delimiter that the file's name suggests.
pub(super) fn read(source: &Source, usual: u8, text_columns: &[&str]) -> Result<Value, DataError> {
    source.view(|bytes| Table::find(&encoding::decode(bytes)?, usual, text_columns)?.read())
}

struct Table<'a> {
    text: &'a str,
    delimiter: u8,
    header: usize,
    /// Where the first row under the header starts.
    body: usize,
    columns: Vec<Heading>,
}

struct Heading {
    name: String,
    is_unnamed: bool,
    must_be_text: bool,
}

/// The rows that start in some range of bytes.
struct Stretch<'a> {
    end: usize,
    rows: usize,
    pieces: Vec<Piece<'a>>,
}

enum Fault {
    Quote(QuoteFault),
    Width { row: usize, cells: usize },
}

impl<'a> Table<'a> {
    fn find(text: &'a str, usual: u8, text_columns: &[&str]) -> Result<Self, DataError> {
        let layout = layout::detect(text, usual).map_err(|fault| match fault {
            NoHeader::Empty => DataError::new("the file holds no table"),
            NoHeader::StartsWithData(row) => DataError::new("the table has no header: its first row holds numbers")
                .at_line(encoding::line_at(text.as_bytes(), row))
                .with_help("put a line above it that names the columns"),
        })?;
        let mut table =
            Table { text, delimiter: layout.delimiter, header: layout.header, body: 0, columns: Vec::new() };
        let mut rows = table.rows(layout.header);
        let mut cells = Vec::new();
        rows.read(&mut cells).map_err(|fault| table.report(Fault::Quote(fault)))?;
        table.body = rows.position;
        // NumPy writes the header as a comment.
        match cells[0].raw.strip_prefix('#').filter(|_| !cells[0].is_quoted) {
            Some("") if layout.delimiter == SPACES && cells.len() > 1 => _ = cells.remove(0),
            Some("") | None => {}
            Some(name) => cells[0].raw = name,
        }
        let names: Vec<String> = cells.iter().map(|cell| write::unguard(trim(&cell.text())).nfc().collect()).collect();
        let mut taken = FxHashSet::default();
        if let Some(name) = names.iter().find(|name| !name.is_empty() && !taken.insert(name.as_str())) {
            let error = DataError::new(format!("two columns are named {}", excerpt(name)));
            return Err(table.at(layout.header, error.with_help("give each column a name of its own")));
        }
        for (k, written) in names.iter().enumerate() {
            let mut name = if written.is_empty() { format!("column{}", k + 1) } else { written.clone() };
            while written.is_empty() && taken.contains(name.as_str()) {
                name.push('_');
            }
            let must_be_text = text_columns.contains(&name.as_str());
            table.columns.push(Heading { name, is_unnamed: written.is_empty(), must_be_text });
        }
        Ok(table)
    }

    fn rows(&self, position: usize) -> Rows<'a> {
        Rows { text: self.text, delimiter: self.delimiter, position }
    }

    /// Gathers the columns under a guess at their types, and again only if the whole table shows the guess wrong.
    fn read(&self) -> Result<Value, DataError> {
        let numbers = vec![Kind::Number(b'.'); self.columns.len()];
        let trial = self.stretch(self.body, self.body + TRIAL, &numbers).map_err(|fault| self.report(fault))?;
        let guesses = self.judge(&self.tally(&[trial]));
        let guesses: Vec<_> = guesses.into_iter().map(|kind| kind.unwrap_or(Kind::Number(b'.'))).collect();
        let mut stretches = self.stretches(&guesses)?;
        let tallies = self.tally(&stretches);
        let (mut kinds, mut doubts) = (Vec::new(), Vec::new());
        for judgement in self.judge(&tallies) {
            judgement.map_or_else(|doubt| doubts.push(doubt), |kind| kinds.push(kind));
        }
        if let Some(Doubt { row, error }) = doubts.into_iter().min_by_key(|doubt| doubt.row) {
            return Err(self.at(row, error));
        }
        if !(0..kinds.len()).all(|k| tallies[k].agrees(guesses[k], kinds[k])) {
            stretches.clear();
            stretches = self.stretches(&kinds)?;
        }

        let rows = stretches.iter().map(|stretch| stretch.rows).sum();
        let mut columns: Vec<Vec<Piece<'_>>> = kinds.iter().map(|_| Vec::new()).collect();
        for stretch in stretches {
            columns.iter_mut().zip(stretch.pieces).for_each(|(column, piece)| column.push(piece));
        }
        let is_kept = |&(k, _): &(usize, _)| !(self.columns[k].is_unnamed && tallies[k].is_empty());
        let field = |(k, pieces): (usize, _)| {
            let Heading { name, must_be_text, .. } = &self.columns[k];
            let column = column::join(kinds[k], pieces, rows)?;
            Ok((name, if *must_be_text { None } else { column::as_bools(&column) }.unwrap_or(column)))
        };
        let fields: Result<Vec<_>, DataError> = if self.text.len() > STRETCH {
            columns.into_par_iter().enumerate().filter(is_kept).map(field).collect()
        } else {
            columns.into_iter().enumerate().filter(is_kept).map(field).collect()
        };
        Ok(Record::new(&[rows], fields?)?.into())
    }

    fn tally(&self, stretches: &[Stretch<'a>]) -> Vec<Tally<'a>> {
        let mut tallies = vec![Tally::default(); self.columns.len()];
        for stretch in stretches {
            tallies.iter_mut().zip(&stretch.pieces).for_each(|(tally, piece)| tally.add(&piece.tally));
        }
        tallies
    }

    fn judge(&self, tallies: &[Tally<'a>]) -> Vec<Result<Kind, Doubt>> {
        let columns = || self.columns.iter().zip(tallies);
        let mut numeric = Tally::default();
        columns().filter(|(column, tally)| !column.must_be_text && !tally.is_text()).for_each(|(_, t)| numeric.add(t));
        let judge = |(column, tally): (&Heading, &Tally<'_>)| {
            if column.must_be_text { Ok(Kind::Text) } else { tally.judge(&column.name, &numeric, self.delimiter) }
        };
        columns().map(judge).collect()
    }

    /// Each thread starts at a line's start, in the hope that it is not inside quotes. Where the stretch before shows
    /// that it was, its work is done again.
    fn stretches(&self, kinds: &[Kind]) -> Result<Vec<Stretch<'a>>, DataError> {
        let mut bounds = Vec::new();
        let mut start = self.body;
        while start < self.text.len() {
            let end = next_line(self.text, (start + STRETCH).min(self.text.len()));
            bounds.push((start, end));
            start = end;
        }
        let attempt = |&(start, end): &(usize, usize)| self.stretch(start, end, kinds);
        let attempts: Vec<_> = if bounds.len() > 1 {
            bounds.par_iter().map(attempt).collect()
        } else {
            bounds.iter().map(attempt).collect()
        };
        let (mut stretches, mut position) = (Vec::new(), self.body);
        for ((start, end), attempt) in bounds.into_iter().zip(attempts) {
            let stretch = if start == position { attempt } else { self.stretch(position, end, kinds) };
            let stretch = stretch.map_err(|fault| self.report(fault))?;
            position = stretch.end;
            stretches.push(stretch);
        }
        Ok(stretches)
    }

    fn stretch(&self, start: usize, end: usize, kinds: &[Kind]) -> Result<Stretch<'a>, Fault> {
        let mut pieces: Vec<_> = kinds.iter().map(|&kind| Piece::new(kind)).collect();
        let (mut reader, mut cells, mut rows) = (self.rows(start), Vec::new(), 0);
        while reader.position < end.min(self.text.len()) {
            let row = reader.position;
            reader.read(&mut cells).map_err(Fault::Quote)?;
            if is_blank(&cells) {
                continue;
            }
            if cells.len() != pieces.len() {
                if self.text[row..].starts_with("# ") {
                    continue;
                }
                return Err(Fault::Width { row, cells: cells.len() });
            }
            pieces.iter_mut().zip(&cells).for_each(|(piece, &cell)| piece.push(cell, row));
            rows += 1;
        }
        Ok(Stretch { end: reader.position, rows, pieces })
    }

    fn line(&self, offset: usize) -> usize {
        encoding::line_at(self.text.as_bytes(), offset)
    }

    fn at(&self, offset: usize, error: DataError) -> DataError {
        error.at_line(self.line(offset))
    }

    fn report(&self, fault: Fault) -> DataError {
        let quotes = "inside a quoted cell, write a quote twice: `\"5\"\" disk\"`";
        let (offset, message, help) = match fault {
            Fault::Quote(QuoteFault::Unclosed(open)) => {
                (open, "a quote opens here and never closes".to_owned(), quotes)
            }
            Fault::Quote(QuoteFault::TextAfter(open)) => {
                let cell = excerpt(self.text[open..next_line(self.text, open)].trim_end());
                (open, format!("the quoted cell at {cell} goes on after its closing quote"), quotes)
            }
            Fault::Width { row, cells } => {
                let (width, header) = (self.columns.len(), self.line(self.header));
                let noun = if cells == 1 { "cell" } else { "cells" };
                let help = if cells > width {
                    "put quotes around a cell that holds the delimiter, or name every column"
                } else {
                    "keep the delimiters around an empty cell, and remove notes under the table"
                };
                (row, format!("this row has {cells} {noun}, but the header on line {header} has {width}"), help)
            }
        };
        self.at(offset, DataError::new(message).with_help(help))
    }
}
