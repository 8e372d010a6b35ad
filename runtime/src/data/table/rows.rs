//! Splitting text into rows of cells, by RFC 4180.
//!
//! The `csv` crate reads on past a quote that is never closed, and takes a quote after a space for text. Either would
//! be a silent misreading here.

use std::borrow::Cow;

/// As a delimiter, this stands for any run of spaces and tabs.
pub(super) const SPACES: u8 = b' ';

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    /// What is between the quotes, or else the cell less the spaces around it.
    pub raw: &'a str,
    pub is_quoted: bool,
}

impl<'a> Cell<'a> {
    pub fn text(self) -> Cow<'a, str> {
        if self.is_quoted && self.raw.bytes().any(|byte| matches!(byte, b'"' | b'\r')) {
            self.raw.replace("\"\"", "\"").replace("\r\n", "\n").into()
        } else {
            self.raw.into()
        }
    }
}

/// A spreadsheet saves an empty row as its delimiters alone.
pub(super) fn is_blank(cells: &[Cell<'_>]) -> bool {
    cells.iter().all(|cell| cell.raw.is_empty() && !cell.is_quoted)
}

/// Each has the offset of the opening quote.
#[derive(Clone, Copy)]
pub(super) enum QuoteFault {
    Unclosed(usize),
    TextAfter(usize),
}

pub(super) struct Rows<'a> {
    pub text: &'a str,
    pub delimiter: u8,
    /// Where the next row starts.
    pub position: usize,
}

/// Where the line after the one that holds `offset` starts.
pub(super) fn next_line(text: &str, offset: usize) -> usize {
    let rest = &text.as_bytes()[offset..];
    match memchr::memchr2(b'\n', b'\r', rest) {
        Some(end) => offset + end + if rest[end..].starts_with(b"\r\n") { 2 } else { 1 },
        None => text.len(),
    }
}

impl<'a> Rows<'a> {
    /// Replaces `cells` with those of the next row. After a fault the position is unchanged.
    pub fn read(&mut self, cells: &mut Vec<Cell<'a>>) -> Result<(), QuoteFault> {
        let bytes = self.text.as_bytes();
        cells.clear();
        let mut at = self.position;
        loop {
            at = self.skip_spaces(at);
            let (cell, end) = if bytes.get(at) == Some(&b'"') { self.quoted(at)? } else { self.bare(at) };
            cells.push(cell);
            at = if self.delimiter == SPACES { self.skip_spaces(end) } else { end };
            self.position = match bytes.get(at) {
                None => at,
                Some(b'\r') if bytes.get(at + 1) == Some(&b'\n') => at + 2,
                Some(b'\n' | b'\r') => at + 1,
                Some(_) => {
                    at += usize::from(self.delimiter != SPACES);
                    continue;
                }
            };
            return Ok(());
        }
    }

    fn skip_spaces(&self, mut at: usize) -> usize {
        while let Some(&byte) = self.text.as_bytes().get(at)
            && (byte == b' ' || (byte == b'\t' && self.delimiter != b'\t'))
        {
            at += 1;
        }
        at
    }

    fn ends_cell(&self, byte: u8) -> bool {
        byte == self.delimiter || matches!(byte, b'\n' | b'\r') || (byte == b'\t' && self.delimiter == SPACES)
    }

    /// Looks at eight bytes at a time: cells are too short to repay a call to `memchr`.
    #[inline]
    fn cell_length(&self, rest: &[u8]) -> usize {
        const ONES: u64 = u64::MAX / 255;
        // The lowest bit that this sets is in the first byte under `bound`.
        let under = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word & (ONES << 7);
        let mut len = 0;
        while let Some(&eight) = rest[len..].first_chunk() {
            let word = u64::from_le_bytes(eight);
            let suspects = under(word, b'\r' + 1) | under(word ^ (ONES * u64::from(self.delimiter)), 1);
            len += suspects.trailing_zeros() as usize / 8;
            if suspects != 0 {
                break;
            }
        }
        len + rest[len..].iter().position(|&byte| self.ends_cell(byte)).unwrap_or(rest.len() - len)
    }

    #[inline]
    fn bare(&self, start: usize) -> (Cell<'a>, usize) {
        let len = self.cell_length(&self.text.as_bytes()[start..]);
        (Cell { raw: trim(&self.text[start..start + len]), is_quoted: false }, start + len)
    }

    fn quoted(&self, open: usize) -> Result<(Cell<'a>, usize), QuoteFault> {
        let bytes = self.text.as_bytes();
        let mut after = open;
        while bytes.get(after) == Some(&b'"') {
            after += 2 + memchr::memchr(b'"', &bytes[after + 1..]).ok_or(QuoteFault::Unclosed(open))?;
        }
        let end = if self.delimiter == SPACES { after } else { self.skip_spaces(after) };
        if bytes.get(end).is_some_and(|&byte| !self.ends_cell(byte)) {
            return Err(QuoteFault::TextAfter(open));
        }
        Ok((Cell { raw: &self.text[open + 1..after - 1], is_quoted: true }, end))
    }
}

/// Takes off spaces of every kind, and those of no width.
#[inline]
pub(super) fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [] | [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => text,
        _ => text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}')),
    }
}
