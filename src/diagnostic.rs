//! What a stage has to say about a program.

use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    Error,
    Warning,
}

/// A short lower-case message in the program's own names, with the advice apart from it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub severity: Severity,
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
    /// Other places that bear on it.
    pub notes: Vec<(Span, String)>,
    pub fixes: Vec<Fix>,
}

/// One way to mend what a diagnostic reports, which an editor can apply.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fix {
    pub title: String,
    /// They do not overlap. Those at one place are in order.
    pub edits: Vec<Edit>,
}

/// Puts `text` in place of `span`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edit {
    pub span: Span,
    pub text: String,
}

impl Fix {
    pub fn new(title: impl Into<String>, mut edits: Vec<Edit>) -> Self {
        edits.sort_by_key(|edit| edit.span);
        Fix { title: title.into(), edits }
    }
}

impl Edit {
    pub fn replace(span: Span, text: impl Into<String>) -> Self {
        Edit { span, text: text.into() }
    }

    pub fn before(span: Span, text: impl Into<String>) -> Self {
        Edit::replace(Span { end: span.start, ..span }, text)
    }

    pub fn after(span: Span, text: impl Into<String>) -> Self {
        Edit::replace(Span { start: span.end, ..span }, text)
    }

    /// The edits must be in source order.
    pub fn apply(source: &str, edits: &[Edit]) -> String {
        let (mut edited, mut kept) = (String::with_capacity(source.len()), 0);
        for Edit { span, text } in edits {
            edited.extend([&source[kept..span.start as usize], text]);
            kept = span.end as usize;
        }
        edited + &source[kept..]
    }
}

impl Diagnostic {
    pub fn error(span: Span, message: impl Into<String>) -> Self {
        let message = message.into();
        Diagnostic { severity: Severity::Error, span, message, help: None, notes: Vec::new(), fixes: Vec::new() }
    }

    pub fn warning(span: Span, message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Warning, ..Self::error(span, message) }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Diagnostic { help: Some(help.into()), ..self }
    }

    pub fn note(mut self, span: Span, note: impl Into<String>) -> Self {
        self.notes.push((span, note.into()));
        self
    }

    pub fn fixes(mut self, fixes: impl IntoIterator<Item = Fix>) -> Self {
        self.fixes.extend(fixes);
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
