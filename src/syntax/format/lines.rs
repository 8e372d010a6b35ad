//! Puts the words and the comments on lines, and indents those.

use unicode_width::UnicodeWidthStr;

use super::Style;
use super::spacing::has_space;
use super::words::{BlockMark, Word};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::Parsed;
use crate::syntax::literals::is_format_code;
use crate::syntax::token::{Bracket, Kind, slice};

pub fn write(source: &str, parsed: &Parsed, words: &[Word], style: Style) -> String {
    let mut page = Page {
        source,
        words,
        comments: &parsed.tree.comments,
        warnings: &parsed.diagnostics,
        style,
        unit: if style == Style::Compact { 2 } else { 4 },
        lines: Vec::new(),
        frames: vec![Frame { inner: 0, outer: 0, kind: FrameKind::Statements }],
        levels: Vec::new(),
        texts: 0,
    };
    (0..words.len()).for_each(|at| page.word(at));
    page.comments_before(words.len(), 0);
    page.finish()
}

struct Page<'a> {
    source: &'a str,
    words: &'a [Word<'a>],
    /// Those that are yet to be written.
    comments: &'a [Span],
    warnings: &'a [Diagnostic],
    style: Style,
    unit: usize,
    lines: Vec<Line>,
    frames: Vec<Frame>,
    /// The old and the new indentation of the last statement, and of those around it.
    levels: Vec<(usize, usize)>,
    /// How many texts are open.
    texts: usize,
}

#[derive(Default)]
struct Line {
    indent: usize,
    code: String,
    comment: Option<Span>,
}

/// Something that is open.
#[derive(Clone, Copy)]
struct Frame {
    /// The indentation of the lines inside it.
    inner: usize,
    /// That of a line which starts with its end.
    outer: usize,
    kind: FrameKind,
}

#[derive(Clone, Copy, PartialEq)]
enum FrameKind {
    /// The file, a body, a block, or braces of several lines.
    Statements,
    Bracket,
    /// A bracket whose first item is on its line. The lines below stay under that item, if they were.
    Hanging {
        old_column: usize,
        new_column: usize,
    },
}

impl Line {
    fn width(&self) -> usize {
        self.indent + self.code.width()
    }
}

impl Page<'_> {
    fn frame(&self) -> Frame {
        self.frames[self.frames.len() - 1]
    }

    fn line(&mut self) -> &mut Line {
        self.lines.last_mut().expect("the first word starts a line")
    }

    fn open_statements(&mut self, outer: usize) {
        self.frames.push(Frame { inner: outer + self.unit, outer, kind: FrameKind::Statements });
    }

    /// Whether the word at `at` was the first of its line.
    fn was_first(&self, at: usize) -> bool {
        at == 0 || self.source[self.words[at - 1].span.end as usize..self.words[at].span.start as usize].contains('\n')
    }

    fn old_column(&self, span: Span) -> usize {
        let before = self.source[..span.start as usize].rsplit('\n').next().unwrap_or_default();
        before.split('\t').map(str::width).reduce(|column, next| (column / 4 + 1) * 4 + next).unwrap_or(0)
    }

    /// Whether a line starts right inside the bracket that opens at `at`.
    fn has_own_lines(&self, at: usize) -> bool {
        let next = |&inner: &usize| {
            let word = &self.words[inner];
            (inner < self.words[at].partner).then(|| if word.opens() { word.partner + 1 } else { inner + 1 })
        };
        let starts_line = |inner| self.was_first(inner) || self.words[inner].kind == Kind::BlockMark;
        std::iter::successors(Some(at + 1), next).any(starts_line)
    }

    fn word(&mut self, at: usize) {
        let word = &self.words[at];
        if word.deepens > 0 {
            self.open_statements(self.frame().inner);
        }
        self.frames.truncate(self.frames.len().saturating_add_signed(word.deepens.min(0)));
        let mark = word.block_mark();
        let closes = matches!(word.kind, Kind::Close(_)) || mark == Some(BlockMark::Closing);
        let opens_statements =
            |last: &Word| last.kind == Kind::Open(Bracket::Curly) || last.block_mark() == Some(BlockMark::AfterName);
        let must_start_line = mark == Some(BlockMark::BeforeName)
            || self.frame().kind == FrameKind::Statements
                && (closes || at > 0 && opens_statements(&self.words[at - 1]));
        if must_start_line || self.was_first(at) {
            self.start_line(at, closes, must_start_line || word.follows_end);
        } else if self.needs_space(at) {
            self.line().code.push(' ');
        }
        self.line().code.push_str(&word.text);

        let outer = self.line().indent;
        match word.kind {
            _ if closes => drop(self.frames.pop()),
            Kind::BlockMark if mark == Some(BlockMark::AfterName) => self.open_statements(outer),
            Kind::Open(Bracket::Curly) if self.has_own_lines(at) => self.open_statements(outer),
            Kind::Open(_) => {
                let kind = match self.was_first(at + 1) || !self.has_own_lines(at) {
                    true => FrameKind::Bracket,
                    false => FrameKind::Hanging {
                        old_column: self.old_column(self.words[at + 1].span),
                        new_column: self.line().width() + usize::from(self.needs_space(at + 1)),
                    },
                };
                self.frames.push(Frame { inner: outer + self.unit, outer, kind });
            }
            _ => {}
        }
        self.texts += usize::from(word.kind == Kind::Open(Bracket::Text));
        self.texts -= usize::from(word.kind == Kind::Close(Bracket::Text));
    }

    /// Inside a text, nothing after a colon may come to look like a format code.
    fn needs_space(&mut self, at: usize) -> bool {
        let word = &self.words[at];
        if word.kind == Kind::Close(Bracket::Hole) && self.words[at - 1].kind != Kind::FormatCode {
            let has_colon = self.words[word.partner..at].iter().any(|inner| inner.kind == Kind::Colon);
            if has_colon && self.line().code.rsplit(':').next().is_some_and(is_format_code) {
                return true;
            }
        }
        has_space(
            self.words,
            at,
            if self.texts > 0 && self.style == Style::Compact { Style::Glyphs } else { self.style },
        )
    }

    fn start_line(&mut self, at: usize, closes: bool, starts_statement: bool) {
        let (column, mut frame) = (self.old_column(self.words[at].span), self.frame());
        if let FrameKind::Hanging { old_column, new_column } = frame.kind {
            let inner = if column == old_column && !closes { new_column } else { frame.inner };
            frame = Frame { inner, kind: FrameKind::Bracket, ..frame };
            self.frames.pop();
            self.frames.push(frame);
        }
        let continues = frame.kind == FrameKind::Statements && !starts_statement;
        let inner = frame.inner + if continues { self.unit } else { 0 };
        let has_gap = self.comments_before(at, inner);
        if has_gap && !closes {
            self.leave_gap(at);
        }
        let indent = if closes { frame.outer } else { inner };
        if starts_statement {
            self.levels.retain(|&(_, new)| new < indent);
            self.levels.push((column, indent));
        }
        self.lines.push(Line { indent, ..Line::default() });
    }

    /// Writes the comments before the word at `at`, or before the end. Says whether a blank line came after them.
    fn comments_before(&mut self, at: usize, least_indent: usize) -> bool {
        let next = self.words.get(at).map(|next| next.span);
        let end = next.map_or(self.source.len() as u32, |next| next.start);
        let mut start = at.checked_sub(1).map_or(0, |last| self.words[last].span.end);
        let breaks = |start: u32, end: u32| self.source[start as usize..end as usize].matches('\n').count();
        let mut most_indent = usize::MAX;
        while let [comment, rest @ ..] = self.comments
            && comment.start < end
        {
            let breaks = breaks(start, comment.start);
            if breaks > 1 {
                self.leave_gap(at);
            }
            if breaks > 0 || self.lines.is_empty() {
                // A comment that was as deep as the body above it stays in that body.
                let column = self.old_column(*comment);
                let is_deeper = column > next.map_or(0, |next| self.old_column(next));
                let level = self.levels.iter().rev().find(|&&(old, _)| is_deeper && old <= column);
                most_indent = level.map_or(0, |&(_, new)| new).clamp(least_indent, most_indent);
                self.lines.push(Line { indent: most_indent, ..Line::default() });
            }
            self.line().comment = Some(*comment);
            (start, self.comments) = (comment.end, rest);
        }
        breaks(start, end) > 1
    }

    /// Adds a blank line before the word at `at` or its comments, unless something has only just opened. The compact
    /// style keeps one only where it parts a comment from what follows.
    fn leave_gap(&mut self, at: usize) {
        let Some(last) = self.lines.last() else { return };
        let has_just_opened = || {
            self.words[at - 1].opens()
                || self.words[at - 1].block_mark() == Some(BlockMark::AfterName)
                || self.words.get(at).is_some_and(|word| word.deepens > 0)
        };
        if last.code.is_empty() || self.style != Style::Compact && !has_just_opened() {
            self.lines.push(Line::default());
        }
    }

    fn finish(self) -> String {
        let is_annotated = |line: &Line| line.comment.is_some() && !line.code.is_empty();
        let mut text = String::with_capacity(self.source.len());
        for run in self.lines.chunk_by(|a, b| is_annotated(a) && is_annotated(b) && self.style != Style::Compact) {
            let column = run.iter().map(Line::width).max().unwrap_or(0) + 2;
            for line in run {
                text.extend(std::iter::repeat_n(' ', line.indent));
                text.push_str(&line.code);
                if let Some(comment) = line.comment {
                    // Set off further, `n // 2` would lose its warning.
                    let is_suspect = self.warnings.iter().any(|warning| warning.span == comment);
                    let gap = if is_suspect { 1 } else { column - line.width() };
                    text.extend(std::iter::repeat_n(' ', if line.code.is_empty() { 0 } else { gap }));
                    text.push_str(slice(self.source, comment).trim_end());
                }
                text.push('\n');
            }
        }
        text
    }
}
