//! One version of one source file, and what has been found out about it.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::rc::Rc;

use lsp_types::{Location, TextEdit, Uri};

use super::names::Names;
use super::positions::Lines;
use crate::check::{self, Described, Files, Insight};
use crate::diagnostic::{Diagnostic, Edit};
use crate::source::{FileId, Sources, Span};
use crate::syntax::{self, tree};

/// The file of every span in a document's tree.
pub const OWN: FileId = FileId(0);

pub struct Document {
    pub uri: Uri,
    /// With links followed, so that each file has one. It is empty for a document that was never saved.
    pub path: PathBuf,
    pub lines: Lines,
    parsed: OnceCell<(tree::File, Vec<Diagnostic>)>,
    names: OnceCell<Names>,
}

/// What the checker says of a document, while the files that it names stay as they are.
pub struct Analysis {
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
    pub insight: Insight,
}

impl Document {
    pub fn new(uri: Uri, path: PathBuf, text: String) -> Self {
        Document { uri, path, lines: Lines::new(text), parsed: OnceCell::new(), names: OnceCell::new() }
    }

    /// The same file, as it would be with another text.
    pub fn with_text(&self, text: String) -> Self {
        Document::new(self.uri.clone(), self.path.clone(), text)
    }

    pub fn text(&self) -> &str {
        self.lines.text()
    }

    pub fn slice(&self, span: Span) -> &str {
        syntax::slice(self.text(), span)
    }

    fn parsed(&self) -> &(tree::File, Vec<Diagnostic>) {
        self.parsed.get_or_init(|| syntax::parse(OWN, self.text()))
    }

    pub fn statements(&self) -> &[tree::Stmt] {
        &self.parsed().0.statements
    }

    pub fn syntax_errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.parsed().1.iter().filter(|diagnostic| diagnostic.is_error())
    }

    pub fn names(&self) -> &Names {
        self.names.get_or_init(|| Names::of(self.statements(), self.text()))
    }

    pub fn analyse(&self, files: &dyn Files) -> Analysis {
        let mut sources = Sources::default();
        sources.add(self.path.display().to_string(), self.text());
        let (diagnostics, insight) = check::inspect(&mut sources, OWN, self.parsed(), files);
        Analysis { sources, diagnostics, insight }
    }

    pub fn location(&self, span: Span) -> Location {
        Location::new(self.uri.clone(), self.lines.range(span))
    }

    pub fn text_edit(&self, Edit { span, text }: &Edit) -> TextEdit {
        let has_returns = self.text()[self.lines.line_around(0).end..].starts_with("\r\n");
        TextEdit::new(self.lines.range(*span), if has_returns { text.replace('\n', "\r\n") } else { text.clone() })
    }
}

impl Analysis {
    pub fn types(&self, span: Span) -> &[Rc<Described>] {
        self.insight.types(span)
    }

    /// The shortest place with a type that `accepts` takes.
    pub fn innermost(&self, accepts: impl Fn(Span) -> bool) -> Option<Span> {
        let places = self.insight.places.iter().copied().filter(|&span| span.file == OWN && accepts(span));
        places.min_by_key(|span| (span.end - span.start, span.start))
    }
}

/// Such as `int | f64[3]`.
pub fn alternatives(types: &[Rc<Described>]) -> String {
    types.iter().map(|own| &*own.name).collect::<Vec<_>>().join(" | ")
}
