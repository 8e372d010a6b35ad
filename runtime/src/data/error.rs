//! What goes wrong with a data file.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::bytes::OutOfMemory;
use crate::value::ValueError;

/// A file or a literal that cannot be read or written. It displays as `FILE:LINE: message`, with what is known of the
/// place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataError {
    pub message: String,
    pub help: Option<String>,
    pub path: Option<PathBuf>,
    /// Counted from 1.
    pub line: Option<usize>,
    /// The file does not exist, so a compiler may go by an annotation instead.
    pub is_missing: bool,
}

impl DataError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        DataError { message: message.into(), help: None, path: None, line: None, is_missing: false }
    }

    pub(crate) fn with_help(self, help: impl Into<String>) -> Self {
        DataError { help: Some(help.into()), ..self }
    }

    pub(super) fn at_line(self, line: usize) -> Self {
        DataError { line: Some(line), ..self }
    }

    pub(crate) fn in_file(self, path: &Path) -> Self {
        DataError { path: Some(path.to_owned()), ..self }
    }

    /// Names the part of the file that is at fault.
    pub(super) fn in_part(self, part: &str) -> Self {
        DataError { message: format!("in {}, {}", excerpt(part), self.message), ..self }
    }
}

impl fmt::Display for DataError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(f, "{}:{line}: {}", path.display(), self.message),
            (Some(path), None) => write!(f, "{}: {}", path.display(), self.message),
            (None, _) => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for DataError {}

impl From<io::Error> for DataError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => DataError { is_missing: true, ..Self::new("there is no such file") },
            io::ErrorKind::IsADirectory => Self::new("this is a folder, not a file"),
            io::ErrorKind::StorageFull => Self::new("the disk is full"),
            io::ErrorKind::UnexpectedEof => Self::new("the file ends too soon"),
            _ => {
                let text = error.to_string();
                Self::new(text.split(" (os error").next().unwrap_or(&text).to_lowercase())
            }
        }
    }
}

impl From<ValueError> for DataError {
    fn from(error: ValueError) -> Self {
        Self::new(error.to_string())
    }
}

impl From<OutOfMemory> for DataError {
    fn from(error: OutOfMemory) -> Self {
        Self::new(error.to_string())
    }
}

/// A piece of a file, in backticks, cut and cleaned to fit in a message.
pub(super) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 40;
    let shown: String = text.chars().take(LONGEST).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(LONGEST).is_some() { "…" } else { "" })
}
