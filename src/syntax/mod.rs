//! From text to a syntax tree.
//!
//! ```text
//! bytes → decode → lexer → brackets → layout → parser → tree
//! ```
//!
//! Each stage repairs what it reports, so that one mistake gives one error, and each takes linear time.
//! `grammar/shimmer.ebnf` describes the same language.

mod brackets;
mod children;
mod cursor;
mod decode;
mod entries;
mod floor_division;
mod format;
pub mod glyphs;
mod layout;
mod lexer;
mod literals;
mod lookahead;
mod names;
mod outline;
mod parser;
#[cfg(test)]
mod tests;
mod token;
pub mod tree;

pub use children::Node;
pub use cursor::{Cursor, OpenCall, is_name, start_of_last_name};
pub use decode::{DecodeError, MOST_SOURCE_BYTES, decode};
pub use entries::{Class, Ending, classify, continues, ending};
pub use format::{Style, format};
pub use names::{name_length, normalize};
pub use token::slice;

use crate::diagnostic::Diagnostic;
use crate::source::{FileId, Span};

/// Reads a whole file. There is a tree whatever the text, and the diagnostics are in source order.
pub fn parse(file: FileId, text: &str) -> (tree::File, Vec<Diagnostic>) {
    let Parsed { tree, diagnostics, .. } = read(file, text);
    (tree, diagnostics)
}

/// Whether a text has no syntax error.
pub fn parses(text: &str) -> bool {
    !read(FileId::default(), text).diagnostics.iter().any(Diagnostic::is_error)
}

struct Parsed {
    tree: tree::File,
    /// As the parser was given them.
    tokens: Vec<token::Token>,
    diagnostics: Vec<Diagnostic>,
}

fn read(file: FileId, text: &str) -> Parsed {
    if u32::try_from(text.len()).is_err() {
        let error = Diagnostic::error(Span { file, start: 0, end: 0 }, "a source file must be smaller than 4 GiB");
        return Parsed { tree: tree::File::default(), tokens: Vec::new(), diagnostics: vec![error] };
    }
    let lexed = lexer::lex(file, text);
    let mut diagnostics = floor_division::warnings(text, &lexed);
    diagnostics.extend(lexed.diagnostics);
    let tokens = brackets::balance(text, lexed.tokens, &mut diagnostics);
    let tokens = layout::lay_out(text, &tokens, &mut diagnostics);
    let statements = parser::parse(text, &tokens, lexed.docs, &mut diagnostics);
    diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
    Parsed { tree: tree::File { statements, comments: lexed.comments }, tokens, diagnostics }
}
