//! Between bytes and the protocol's positions, whose columns count UTF-16 units.

use lsp_types::{Position, Range};

use crate::source::Span;

/// A text, and where each of its lines starts.
pub struct Lines {
    text: String,
    starts: Vec<usize>,
}

impl Lines {
    pub fn new(text: String) -> Self {
        let bytes = text.as_bytes();
        let ends_line = |&at: &usize| bytes[at] == b'\n' || bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n');
        let starts = std::iter::once(0).chain((0..bytes.len()).filter(ends_line).map(|at| at + 1)).collect();
        Lines { text, starts }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The bytes of the line that holds `offset`, without its end.
    pub fn line_around(&self, offset: usize) -> std::ops::Range<usize> {
        let start = self.starts[self.line_of(offset)];
        start..self.text[start..].find(['\r', '\n']).map_or(self.text.len(), |length| start + length)
    }

    fn line_of(&self, offset: usize) -> usize {
        self.starts.partition_point(|&start| start <= offset) - 1
    }

    /// A position past the end of its line, or of the text, is that end.
    pub fn offset(&self, position: Position) -> usize {
        let Some(&start) = self.starts.get(position.line as usize) else { return self.text.len() };
        let (line, mut units) = (self.line_around(start), 0);
        let is_past = |&(_, c): &(usize, char)| {
            units += c.len_utf16();
            units > position.character as usize
        };
        self.text[line.clone()].char_indices().find(is_past).map_or(line.end, |(at, _)| start + at)
    }

    pub fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.line_of(offset);
        Position::new(line as u32, self.text[self.starts[line]..offset].encode_utf16().count() as u32)
    }

    pub fn range(&self, span: Span) -> Range {
        Range::new(self.position(span.start as usize), self.position(span.end as usize))
    }

    pub fn span(&self, range: Range) -> Span {
        let [start, end] = [range.start, range.end].map(|position| self.offset(position) as u32);
        Span { start: start.min(end), end: start.max(end), ..Span::default() }
    }
}
