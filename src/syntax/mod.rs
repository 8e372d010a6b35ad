//! From text to a syntax tree.

pub mod tree;

use crate::diagnostic::Diagnostic;
use crate::source::{FileId, Span};

/// Reads a whole file. There is a tree whatever the text, and the diagnostics are in source order.
pub fn parse(file: FileId, text: &str) -> (tree::File, Vec<Diagnostic>) {
    let span = Span { file, start: 0, end: text.len() as u32 };
    (tree::File::default(), vec![Diagnostic::error(span, "the parser is not written yet")])
}
