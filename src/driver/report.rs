//! Errors as the terminal shows them.

use std::fmt;
use std::ops::Range;

use ariadne::{Cache, Color, Config, Fmt, Label, Report, ReportKind, Source};
use rustc_hash::FxHashMap;

use super::error::{Error, Kind, Place};
use crate::source::{FileId, Sources, Span};

impl Error {
    /// This and the related errors, each with the source that it points at. The text ends in a line end.
    pub(crate) fn report(&self, color: bool) -> String {
        self.each().into_iter().map(|error| error.report_alone(color)).collect()
    }

    fn report_alone(&self, color: bool) -> String {
        let (title, tint) =
            if self.kind() == Kind::Warning { ("warning", Color::Yellow) } else { ("error", Color::Red) };
        let paint = |word: &str, tint: Color| format!("{word}:").fg(color.then_some(tint)).to_string();
        let mut text = format!("{} {self}\n", paint(title, tint));
        if let Some(place) = &self.0.place {
            text += &excerpt(place, tint, color);
        }
        if let Some(help) = self.advice() {
            text += &format!("{} {}\n", paint("help", Color::Cyan), help.replace('\n', "\n      "));
        }
        text
    }
}

/// The lines of a place under `FILE:LINE:COLUMN`, with the place marked.
fn excerpt(Place { sources, span, notes }: &Place, tint: Color, color: bool) -> String {
    let label = |span: Span, tint: Color| Label::new(characters(sources, span)).with_color(tint);
    // Notes are left to a second drawing, as ariadne heads each part of one file with the same line and column.
    let primary = std::iter::once((*span, label(*span, tint).with_message("")));
    let notes = notes.iter().map(|(span, note)| (*span, label(*span, Color::Blue).with_message(note)));
    let mut cache = Shown { sources, files: FxHashMap::default() };
    let mut text = String::new();
    for (span, label) in primary.chain(notes) {
        let report = Report::build(ReportKind::Error, characters(sources, span));
        let report = report.with_config(Config::new().with_color(color)).with_label(label);
        let mut drawn = Vec::new();
        report.finish().write(&mut cache, &mut drawn).expect("a vector takes any bytes");
        // The first line is ariadne's own heading.
        text.extend(String::from_utf8_lossy(&drawn).lines().skip(1).flat_map(|line| [line.trim_end(), "\n"]));
    }
    text
}

/// A span counted in characters. It has at least one, so that there is something to mark.
fn characters(sources: &Sources, span: Span) -> (FileId, Range<usize>) {
    let text = &sources.file(span.file).text;
    let count = |end: u32| text.char_indices().take_while(|&(offset, _)| offset < end as usize).count();
    let start = count(span.start);
    (span.file, start..count(span.end).max(start + 1))
}

struct Shown<'a> {
    sources: &'a Sources,
    files: FxHashMap<FileId, Source>,
}

impl Cache<FileId> for Shown<'_> {
    type Storage = String;

    fn fetch(&mut self, id: &FileId) -> Result<&Source, impl fmt::Debug> {
        // ariadne would end a line at these, and a terminal would obey some of them.
        let is_hidden = |c: char| c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{2028}' | '\u{2029}');
        // The last space is what an error at the end of the file points at.
        let shown = || Source::from(self.sources.file(*id).text.replace(is_hidden, " ") + " ");
        Ok::<_, ()>(&*self.files.entry(*id).or_insert_with(shown))
    }

    fn display<'a>(&self, id: &'a FileId) -> Option<impl fmt::Display + 'a> {
        Some(self.sources.file(*id).name.clone())
    }
}
