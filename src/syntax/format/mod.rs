//! The formatter.
//!
//! ```text
//! tokens and tree → words → lines, with spacing → text
//! ```
//!
//! It decides spellings, spaces and indentation, and leaves the line breaks to the author. What it has written is
//! parsed again, and thrown away unless it gives the same tree.

mod lines;
mod spacing;
mod spelling;
mod words;

use super::{Parsed, outline, read};
use crate::diagnostic::Diagnostic;
use crate::source::{FileId, Span};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    #[default]
    Glyphs,
    /// Glyphs, with no space or blank line that can be spared.
    Compact,
    /// ASCII, wherever there is a spelling in it.
    Plain,
}

impl Style {
    pub fn named(name: &str) -> Option<Self> {
        let styles = [("glyphs", Style::Glyphs), ("compact", Style::Compact), ("plain", Style::Plain)];
        styles.into_iter().find(|(own, _)| *own == name).map(|(_, style)| style)
    }
}

/// The lines of `text` must end in `\n`. A text with syntax errors gives those instead.
pub fn format(file: FileId, text: &str, style: Style) -> Result<String, Vec<Diagnostic>> {
    let before = read(file, text);
    if before.diagnostics.iter().any(Diagnostic::is_error) {
        return Err(before.diagnostics.into_iter().filter(Diagnostic::is_error).collect());
    }
    let formatted = lines::write(text, &before, &words::of(text, &before, style), style);
    match first_change(&before, &read(file, &formatted)) {
        None => Ok(formatted),
        Some(span) => {
            let error = Diagnostic::error(span, "this cannot be formatted without changing its meaning");
            Err(vec![error.help("nothing was changed; this is a bug in Shimmer, so please report it")])
        }
    }
}

fn first_change(before: &Parsed, after: &Parsed) -> Option<Span> {
    let (old, new) = (&before.tree.statements, &after.tree.statements);
    let changed = old.iter().zip(new).find(|(old, new)| outline::statement(old) != outline::statement(new));
    let is_whole = old.len() == new.len()
        && before.tree.comments.len() == after.tree.comments.len()
        && !after.diagnostics.iter().any(Diagnostic::is_error);
    changed.map(|(old, _)| old.span).or(before.tokens.first().map(|first| first.span).filter(|_| !is_whole))
}
