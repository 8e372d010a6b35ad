//! Gathering a column's cells, and judging from them what type it has.

use super::number::{Reading, is_dressed_number};
use super::rows::Cell;
use super::write::unguard;
use crate::bytes::Bytes;
use crate::data::DataError;
use crate::data::error::excerpt;
use crate::value::{Array, Element, Interner, TextArray, Value};

/// With more distinct words than this, and one cell in ten a word, a column holds codes and not faulty numbers.
const FEW_WORDS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Text,
    /// With this decimal mark.
    Number(u8),
}

/// A cell that a message may have to name.
#[derive(Clone, Copy)]
pub(super) struct Witness<'a> {
    /// Where its row starts.
    pub row: usize,
    pub text: &'a str,
}

/// What was seen in a column. Each witness is the first of its kind.
#[derive(Clone, Default)]
pub(super) struct Tally<'a> {
    numbers: usize,
    words: usize,
    first_words: Vec<Witness<'a>>,
    has_plain_word: bool,
    point: Option<Witness<'a>>,
    comma: Option<Witness<'a>>,
    unclear_point: Option<Witness<'a>>,
    unclear_comma: Option<Witness<'a>>,
}

/// A column that cannot be read as it stands.
pub(super) struct Doubt {
    pub row: usize,
    pub error: DataError,
}

impl<'a> Tally<'a> {
    #[inline]
    fn note(&mut self, reading: Reading, cell: Witness<'a>) {
        self.numbers += usize::from(reading.is_number());
        let first = match reading {
            Reading::Missing | Reading::Plain(_) => return,
            Reading::Word => {
                self.words += 1;
                self.has_plain_word = self.has_plain_word || !is_dressed_number(cell.text);
                return self.note_word(cell);
            }
            Reading::Point(_) => &mut self.point,
            Reading::Comma(_) => &mut self.comma,
            Reading::Either { mark: b'.', .. } => &mut self.unclear_point,
            Reading::Either { .. } => &mut self.unclear_comma,
        };
        first.get_or_insert(cell);
    }

    fn note_word(&mut self, cell: Witness<'a>) {
        if self.first_words.len() <= FEW_WORDS && self.first_words.iter().all(|seen| seen.text != cell.text) {
            self.first_words.push(cell);
        }
    }

    pub fn add(&mut self, later: &Self) {
        self.numbers += later.numbers;
        self.words += later.words;
        later.first_words.iter().for_each(|&word| self.note_word(word));
        self.has_plain_word |= later.has_plain_word;
        self.point = self.point.or(later.point);
        self.comma = self.comma.or(later.comma);
        self.unclear_point = self.unclear_point.or(later.unclear_point);
        self.unclear_comma = self.unclear_comma.or(later.unclear_comma);
    }

    /// Whether cells gathered as `gathered` hold what they would as `judged`.
    pub fn agrees(&self, gathered: Kind, judged: Kind) -> bool {
        match (gathered, judged) {
            (Kind::Number(_), Kind::Number(_)) if self.unclear_point.or(self.unclear_comma).is_none() => true,
            _ => gathered == judged,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.numbers + self.words == 0
    }

    pub fn is_text(&self) -> bool {
        let words_are_few = self.first_words.len() <= FEW_WORDS || 10 * self.words <= self.numbers + self.words;
        let words_are_strays = !self.has_plain_word || (self.numbers >= self.words && words_are_few);
        self.words > 0 && (self.numbers == 0 || !words_are_strays)
    }

    /// `table` is the tally of all numeric columns, which settles what this one leaves open.
    pub fn judge(&self, name: &str, table: &Tally<'_>, delimiter: u8) -> Result<Kind, Doubt> {
        let doubt = |cell: Witness<'_>, fault: &str, help: &str| {
            let message = format!("{} in column {} {fault}", excerpt(cell.text), excerpt(name));
            Err(Doubt { row: cell.row, error: DataError::new(message).with_help(help) })
        };
        if self.is_text() {
            return Ok(Kind::Text);
        }
        if let Some(&word) = self.first_words.first() {
            let help = "write a plain number there, or leave the cell empty or `NA`; remove a row of units or totals";
            return doubt(word, "is not a number, though others in the column are", help);
        }
        let mark = match (self.point, self.comma) {
            (Some(point), Some(comma)) => {
                let (first, second) = if point.row < comma.row { (point, comma) } else { (comma, point) };
                let fault = format!("has another decimal mark than {} above it", excerpt(first.text));
                return doubt(second, &fault, "use one decimal mark throughout");
            }
            (Some(_), None) => b'.',
            (None, Some(_)) => b',',
            (None, None) => match self.settle_mark(table, delimiter) {
                Ok(mark) => mark,
                Err(cell) => {
                    let (decimal, grouped) = (cell.text.replace(',', "."), cell.text.replace([',', '.'], ""));
                    let help = format!("write `{grouped}`, or `{}0` for the fraction", cell.text);
                    return doubt(cell, &format!("could be {decimal} or {grouped}"), &help);
                }
            },
        };
        Ok(Kind::Number(mark))
    }

    /// The decimal mark of a column that shows no more than `1.234` or `1,234`, or else the cell in doubt.
    fn settle_mark(&self, table: &Tally<'_>, delimiter: u8) -> Result<u8, Witness<'a>> {
        // Semicolons are what spreadsheets use where the comma is the decimal mark.
        let usual = if delimiter == b';' { b',' } else { b'.' };
        let shown = match (table.point, table.comma) {
            (Some(_), None) => Some(b'.'),
            (None, Some(_)) => Some(b','),
            _ => None,
        };
        let settle = |cell, mark: u8| match shown {
            Some(shown) if shown == mark || shown == usual => Ok(shown),
            None if mark == usual => Ok(usual),
            _ => Err(cell),
        };
        let by_point = self.unclear_point.map(|cell| settle(cell, b'.')).transpose()?;
        let by_comma = self.unclear_comma.map(|cell| settle(cell, b',')).transpose()?;
        Ok(by_point.or(by_comma).unwrap_or(b'.'))
    }
}

/// The cells of a column in one stretch of rows.
pub(super) struct Piece<'a> {
    pub tally: Tally<'a>,
    kind: Kind,
    numbers: Vec<f64>,
    texts: Interner,
    codes: Vec<u32>,
    /// By code, so that a word is examined once.
    is_word: Vec<bool>,
}

impl<'a> Piece<'a> {
    pub fn new(kind: Kind) -> Self {
        Piece {
            tally: Tally::default(),
            kind,
            numbers: Vec::new(),
            texts: Interner::default(),
            codes: Vec::new(),
            is_word: Vec::new(),
        }
    }

    /// What a cell that does not suit the column's kind adds is of no account: the tally will tell.
    #[inline]
    pub fn push(&mut self, cell: Cell<'a>, row: usize) {
        match self.kind {
            Kind::Text => self.push_text(cell, row),
            Kind::Number(mark) => self.push_number(cell, row, mark),
        }
    }

    fn read(&mut self, cell: Cell<'a>, row: usize) -> Reading {
        let reading = Reading::of(cell.raw);
        self.tally.note(reading, Witness { row, text: cell.raw });
        reading
    }

    fn push_text(&mut self, cell: Cell<'a>, row: usize) {
        let code = self.texts.code(unguard(&cell.text()));
        self.codes.push(code);
        match self.is_word.get(code as usize) {
            Some(true) => self.tally.words += 1,
            Some(false) => _ = self.read(cell, row),
            None => {
                let reading = self.read(cell, row);
                self.is_word.push(reading == Reading::Word);
            }
        }
    }

    #[inline]
    fn push_number(&mut self, cell: Cell<'a>, row: usize, decimal_mark: u8) {
        // Once a column has shown its decimal point, a number in the usual form tells nothing new.
        if decimal_mark == b'.'
            && self.tally.point.is_some()
            && let Ok(value) = cell.raw.parse::<f64>()
            && value.is_finite()
        {
            self.tally.numbers += 1;
            return self.numbers.push(value);
        }
        let value = match self.read(cell, row) {
            Reading::Missing | Reading::Word => f64::NAN,
            Reading::Plain(value) | Reading::Point(value) | Reading::Comma(value) => value,
            Reading::Either { mark, decimal, .. } if mark == decimal_mark => decimal,
            Reading::Either { grouped, .. } => grouped,
        };
        self.numbers.push(value);
    }
}

/// The whole column.
pub(super) fn join(kind: Kind, pieces: Vec<Piece<'_>>, rows: usize) -> Result<Value, DataError> {
    if kind != Kind::Text {
        let mut bytes = Bytes::zeroed(rows * size_of::<f64>())?;
        let mut start = 0;
        for piece in pieces {
            bytes.items_mut()[start..][..piece.numbers.len()].copy_from_slice(&piece.numbers);
            start += piece.numbers.len();
        }
        return Ok(Array::from_bytes(Element::F64, &[rows], bytes)?.into());
    }
    let (mut table, mut codes) = (Vec::new(), Vec::with_capacity(rows));
    for piece in pieces {
        let first = table.len();
        table.extend(piece.texts.into_table());
        u32::try_from(table.len()).map_err(|_| DataError::new("a column has too many distinct texts"))?;
        codes.extend(piece.codes.iter().map(|code| first as u32 + code));
    }
    Ok(TextArray::from_codes(&[rows], table, codes)?.into())
}

/// The column as `bool`, if it holds nothing but `true` and `false`.
pub(super) fn as_bools(column: &Value) -> Option<Value> {
    let text = column.as_text()?;
    let truth = |word: &String| [false, true].into_iter().find(|truth| word.eq_ignore_ascii_case(&truth.to_string()));
    let truths = text.table().iter().map(truth).collect::<Option<Vec<_>>>()?;
    Some(text.codes().iter().map(|&code| truths[code as usize]).collect::<Vec<_>>().into())
}
