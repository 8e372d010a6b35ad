//! Source files, and places in them.

use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub u32);

/// A range of bytes in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// Whether a cursor at this offset is in it, or at one of its ends.
    pub fn touches(self, offset: usize) -> bool {
        (self.start as usize..=self.end as usize).contains(&offset)
    }

    /// From the start of `self` to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { end: last.end.max(self.end), ..self }
    }

    pub fn contains(self, inner: Span) -> bool {
        self.file == inner.file && self.start <= inner.start && inner.end <= self.end
    }
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    /// The path as the user gave it.
    pub name: String,
    pub text: String,
}

/// Every file of one compilation. The program itself is the first.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<SourceFile>,
}

impl Sources {
    pub fn add(&mut self, name: impl Into<String>, text: impl Into<String>) -> FileId {
        self.files.push(SourceFile { name: name.into(), text: text.into() });
        FileId(self.files.len() as u32 - 1)
    }

    pub fn file(&self, id: FileId) -> &SourceFile {
        &self.files[id.0 as usize]
    }

    pub fn files(&self) -> impl Iterator<Item = &SourceFile> {
        self.files.iter()
    }

    /// `FILE:LINE: ` and the line on which a span starts, with nothing in it that would end a comment or continue one.
    pub fn cite(&self, span: Span) -> String {
        let cited = format!("{}:{}: {}", self.file(span.file).name, self.position(span).0, self.line(span).trim());
        // WGSL also ends a line at these separators, and C++ goes on after a backslash or its trigraph.
        let cited = cited.replace(|letter: char| letter.is_control() || "\u{2028}\u{2029}".contains(letter), " ");
        cited.trim_end_matches([' ', '\\', '/']).to_owned()
    }

    /// The whole line on which a span starts.
    pub fn line(&self, span: Span) -> &str {
        let text = &self.file(span.file).text;
        let (before, after) = text.split_at_checked(span.start as usize).unwrap_or((text, ""));
        &text[before.rfind('\n').map_or(0, |end| end + 1)..before.len() + after.find('\n').unwrap_or(after.len())]
    }

    pub fn text(&self, span: Span) -> &str {
        self.file(span.file).text.get(span.start as usize..span.end as usize).unwrap_or_default()
    }

    /// The text on one line, cut short after so many characters.
    pub fn quote(&self, span: Span, longest: usize) -> String {
        let text = self.text(span).split_whitespace().collect::<Vec<_>>().join(" ");
        match text.char_indices().nth(longest) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text,
        }
    }

    /// The lines on which the spans start, as `main.shm:2,4-6 other.shm:1`.
    pub fn lines(&self, spans: impl IntoIterator<Item = Span>) -> String {
        let lines: BTreeSet<_> = spans.into_iter().map(|span| (span.file, self.position(span).0)).collect();
        let in_file = |lines: &[(FileId, usize)]| {
            let runs = lines.chunk_by(|a, b| a.1 + 1 == b.1).map(|run| match run {
                [first, .., last] => format!("{}-{}", first.1, last.1),
                _ => run[0].1.to_string(),
            });
            format!("{}:{}", self.file(lines[0].0).name, runs.collect::<Vec<_>>().join(","))
        };
        Vec::from_iter(lines).chunk_by(|a, b| a.0 == b.0).map(in_file).collect::<Vec<_>>().join(" ")
    }

    /// The line and the column, in characters, at which a span starts. Both count from 1.
    pub fn position(&self, span: Span) -> (usize, usize) {
        let before = self.text(Span { start: 0, end: span.start, ..span });
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1)
    }
}
