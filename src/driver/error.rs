//! The one type of error, which is a miette diagnostic.

use std::fmt;
use std::sync::Arc;

use miette::{LabeledSpan, MietteError, MietteSpanContents, SourceCode, SourceSpan, SpanContents};
use shimmer_runtime::data::DataError;
use shimmer_runtime::device::DeviceError;

use crate::diagnostic::{Diagnostic, Severity};
use crate::source::{Sources, Span};

/// Why a program could not be compiled or run.
///
/// It displays as its message. As a [`miette::Diagnostic`] it also has advice, its place in the source, and the other
/// errors and warnings of the same compilation as related diagnostics.
#[derive(Clone)]
pub struct Error(pub(super) Box<Details>);

#[derive(Clone)]
pub(super) struct Details {
    pub kind: Kind,
    pub message: String,
    pub help: Option<String>,
    pub place: Option<Place>,
    pub related: Vec<Error>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Warning,
    /// A fault in the program or its data.
    Fault,
    /// The caller asked for something that is not there.
    Call,
    /// A device is missing, or can no longer be trusted.
    Device,
    /// Nobody reads the output any more, and so there is nothing to say.
    Closed,
    /// By Ctrl-C.
    Stopped,
}

#[derive(Clone)]
pub(super) struct Place {
    pub sources: Arc<Sources>,
    pub span: Span,
    pub notes: Vec<(Span, String)>,
}

impl Error {
    pub(crate) fn new(kind: Kind, message: impl Into<String>) -> Self {
        Error(Box::new(Details { kind, message: message.into(), help: None, place: None, related: Vec::new() }))
    }

    pub(crate) fn located(diagnostic: Diagnostic, sources: &Arc<Sources>) -> Self {
        let Diagnostic { severity, span, message, help, notes, .. } = diagnostic;
        let kind = if severity == Severity::Error { Kind::Fault } else { Kind::Warning };
        let place = Some(Place { sources: sources.clone(), span, notes });
        Error(Box::new(Details { kind, message, help, place, related: Vec::new() }))
    }

    /// The first error, with all the rest related to it.
    pub(crate) fn all(mut errors: Vec<Error>) -> Self {
        let first = errors.iter().position(|error| error.kind() != Kind::Warning).expect("a failure has an error");
        let mut error = errors.remove(first);
        error.0.related = errors;
        error
    }

    pub(crate) fn from_data(error: DataError) -> Self {
        Error::new(Kind::Fault, error.to_string()).with_help(error.help)
    }

    pub(crate) fn from_device(error: DeviceError) -> Self {
        let message = error.to_string();
        match error {
            DeviceError::Unavailable { help, .. } => Error::new(Kind::Device, message).with_help(help),
            DeviceError::OutOfMemory { .. } | DeviceError::TooLarge { .. } => {
                Error::new(Kind::Fault, message).with_help("use smaller arrays, or the CPU".to_owned())
            }
            DeviceError::Failed(_) => Error::new(Kind::Device, message),
        }
    }

    pub(crate) fn with_help(mut self, help: impl Into<Option<String>>) -> Self {
        self.0.help = help.into();
        self
    }

    pub(crate) fn advise(self, help: &str) -> Self {
        self.with_help(help.to_owned())
    }

    pub(crate) fn at(mut self, span: Span, sources: &Arc<Sources>) -> Self {
        self.0.place = Some(Place { sources: sources.clone(), span, notes: Vec::new() });
        self
    }

    pub(crate) fn kind(&self) -> Kind {
        self.0.kind
    }

    pub(crate) fn advice(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The file, the line and the column.
    pub(crate) fn position(&self) -> Option<(&str, usize, usize)> {
        let Place { sources, span, .. } = self.0.place.as_ref()?;
        let (line, column) = sources.position(*span);
        Some((&sources.file(span.file).name, line, column))
    }

    /// This and the related ones, in the order of their places.
    pub(crate) fn each(&self) -> Vec<&Error> {
        let mut all: Vec<&Error> = std::iter::once(self).chain(&self.0.related).collect();
        all.sort_by_key(|error| error.0.place.as_ref().map(|place| (place.span.file, place.span.start)));
        all
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// The whole report, as that is what `unwrap` and a failing `main` show.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.report(false).trim_end())
    }
}

impl std::error::Error for Error {}

impl miette::Diagnostic for Error {
    fn severity(&self) -> Option<miette::Severity> {
        Some(if self.kind() == Kind::Warning { miette::Severity::Warning } else { miette::Severity::Error })
    }

    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.advice()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self.0.place.as_ref()?)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let Place { span, notes, .. } = self.0.place.as_ref()?;
        let range = |span: &Span| span.start as usize..span.end as usize;
        // A miette diagnostic has one source.
        let notes = notes.iter().filter(|(at, _)| at.file == span.file);
        let notes = notes.map(move |(at, note)| LabeledSpan::new_with_span(Some(note.clone()), range(at)));
        Some(Box::new(std::iter::once(LabeledSpan::new_primary_with_span(None, range(span))).chain(notes)))
    }

    fn related(&self) -> Option<Box<dyn Iterator<Item = &dyn miette::Diagnostic> + '_>> {
        let related = self.0.related.iter().map(|error| error as &dyn miette::Diagnostic);
        (!self.0.related.is_empty()).then(|| Box::new(related) as _)
    }
}

impl SourceCode for Place {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        lines_before: usize,
        lines_after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let file = self.sources.file(self.span.file);
        let part = file.text.read_span(span, lines_before, lines_after)?;
        let (data, line, column, lines) = (part.data(), part.line(), part.column(), part.line_count());
        Ok(Box::new(MietteSpanContents::new_named(file.name.clone(), data, *part.span(), line, column, lines)))
    }
}
