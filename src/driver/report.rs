//! Errors as the terminal shows them.

use std::fmt;
use std::ops::Range;

use ariadne::{Cache, Color, Config, Fmt, Label, Report, ReportKind, Source};
use rustc_hash::FxHashMap;

use super::error::{Error, Kind, Place};
use crate::source::{FileId, Sources, Span};

/// Of a line with more bytes, only this many characters are shown.
const LONGEST_LINE: usize = 1000;
const LONGEST_QUOTE: usize = 80;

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
    let notes = notes.iter().map(|(span, note)| (*span, note.as_str(), Color::Blue));
    let mut marks: Vec<_> = std::iter::once((*span, "here", tint)).chain(notes).collect();
    marks.retain(|&(mark, ..)| sources.line(mark).len() <= LONGEST_LINE);
    if sources.line(*span).len() > LONGEST_LINE {
        let (line, column) = sources.position(*span);
        let rest = sources.file(span.file).text.get(span.start as usize..).unwrap_or_default();
        let quote: String = rest.chars().take_while(|c| !c.is_control()).take(LONGEST_QUOTE).collect();
        return format!("   ╭─[ {}:{line}:{column} ]\n   ╰─ …{quote}…\n", sources.file(span.file).name);
    }
    // In this order each file is drawn once, and the error's own comes first.
    marks.sort_by_key(|&(mark, ..)| (mark.file != span.file, mark));
    let labels = marks.into_iter().zip(0..).map(|((mark, message, tint), order)| {
        Label::new(characters(sources, mark)).with_message(message).with_color(tint).with_order(order)
    });
    let report = Report::build(ReportKind::Error, characters(sources, *span));
    let report = report.with_config(Config::new().with_color(color)).with_labels(labels).finish();
    let mut drawn = Vec::new();
    report.write(Shown { sources, files: FxHashMap::default() }, &mut drawn).expect("a vector takes any bytes");
    // The first line is ariadne's own heading.
    String::from_utf8_lossy(&drawn).lines().skip(1).flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// The first line of a span, counted in characters. It has at least one, so that there is something to mark.
fn characters(sources: &Sources, span: Span) -> (FileId, Range<usize>) {
    let text = &sources.file(span.file).text;
    let start = text.char_indices().take_while(|&(offset, _)| offset < span.start as usize).count();
    let length = sources.text(span).chars().take_while(|&c| c != '\n').count();
    (span.file, start..start + length.max(1))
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
