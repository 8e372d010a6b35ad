//! Data files: CSV, TSV, JSON, NPY, NPZ and safetensors, and the literals of the command line.

mod atomic;
mod encoding;
mod error;
mod json;
mod literal;
mod names;
mod npy;
mod npz;
mod safetensors;
mod source;
mod table;
mod tree;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

pub use error::DataError;
pub use literal::{parse_literal, parse_text};
use source::Source;

use crate::value::Value;

const _: () = assert!(cfg!(target_endian = "little"), "elements are read and written as they lie in memory");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Csv,
    Tsv,
    Json,
    JsonLines,
    Npy,
    Npz,
    Safetensors,
}

impl Format {
    fn by_extension(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "csv" => Format::Csv,
            "tsv" | "tab" => Format::Tsv,
            "json" => Format::Json,
            "jsonl" | "ndjson" => Format::JsonLines,
            "npy" => Format::Npy,
            "npz" => Format::Npz,
            "safetensors" => Format::Safetensors,
            _ => return None,
        })
    }

    fn of(path: &Path, source: &Source) -> Result<Self, DataError> {
        if let Some(format) = Self::by_extension(path) {
            return Ok(format);
        }
        let start = source.read(0, source.len().min(256))?;
        // A mark of byte order, and the zeros of UTF-16, may come before the first character.
        let first = start.iter().find(|byte| byte.is_ascii_graphic());
        Ok(match &start[..] {
            start if start.starts_with(npy::MAGIC) => Format::Npy,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Format::Npz,
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Format::Safetensors,
            _ if matches!(first, Some(b'{' | b'[')) => Format::Json,
            _ => Format::Csv,
        })
    }

    fn fixes_precision(self) -> bool {
        matches!(self, Format::Npy | Format::Npz | Format::Safetensors)
    }
}

/// Reads a file by its extension, or by its first bytes where the extension says nothing.
pub fn read(path: &Path) -> Result<Value, DataError> {
    read_with_text_columns(path, &[])
}

/// Like [`read`], but the columns of a table that have these names are text, whatever they hold.
pub fn read_with_text_columns(path: &Path, text_columns: &[&str]) -> Result<Value, DataError> {
    let read = || {
        let source = Source::open(path)?;
        if source.len() == 0 {
            return Err(DataError::new("the file is empty"));
        }
        match Format::of(path, &source)? {
            Format::Csv => table::read(&source, b',', text_columns),
            Format::Tsv => table::read(&source, b'\t', text_columns),
            Format::Json => json::read(&source, false),
            Format::JsonLines => json::read(&source, true),
            Format::Npy => npy::read(&source),
            Format::Npz => npz::read(source),
            Format::Safetensors => safetensors::read(&source),
        }
    };
    read().map_err(|error| error.in_file(path))
}

/// Whether the file's floats have a precision of their own. Those of tables and JSON do not: they are read as `f64`,
/// and stand for the program's `real`.
pub fn fixes_precision(path: &Path) -> bool {
    // Looking into a pipe would use it up.
    let by_content = || Format::of(path, &path.is_file().then(|| Source::open(path))?.ok()?).ok();
    Format::by_extension(path).or_else(by_content).is_some_and(Format::fixes_precision)
}

/// Writes a file in the format that its extension names. A failure leaves the old file whole.
pub fn write(path: &Path, value: &Value) -> Result<(), DataError> {
    let Some(format) = Format::by_extension(path) else {
        let help = "end the name in `.csv`, `.tsv`, `.json`, `.jsonl`, `.npy`, `.npz` or `.safetensors`";
        return Err(DataError::new("the file's name does not say which format to write").with_help(help).in_file(path));
    };
    let written = atomic::replace(path, |out| match format {
        Format::Csv => table::write(out, value, b','),
        Format::Tsv => table::write(out, value, b'\t'),
        Format::Json => Ok(value.write_json(&mut *out).and_then(|()| out.write_all(b"\n"))?),
        Format::JsonLines => json::write_lines(out, value),
        Format::Npy => npy::write(out, value),
        Format::Npz => npz::write(out, value),
        Format::Safetensors => safetensors::write(out, value),
    });
    written.map_err(|error| error.in_file(path))
}

/// Writes any file. A failure leaves the old one whole.
pub fn write_bytes(path: &Path, bytes: &[u8]) -> Result<(), DataError> {
    atomic::replace(path, |out| Ok(out.write_all(bytes)?)).map_err(|error| error.in_file(path))
}

/// Writes an output into `folder`, which is made if need be: numbers as `NAME.npy`, text as `NAME.json`, and records
/// and tuples as `NAME.npz`. Gives the file's path.
pub fn write_output(folder: &Path, name: &str, value: &Value) -> Result<PathBuf, DataError> {
    fs::create_dir_all(folder).map_err(|error| {
        DataError::new(format!("the folder cannot be made: {}", DataError::from(error).message)).in_file(folder)
    })?;
    let extension = match value {
        Value::Array(_) => "npy",
        Value::Text(_) => "json",
        Value::Record(_) | Value::Tuple(_) => "npz",
    };
    let path = folder.join(format!("{name}.{extension}"));
    write(&path, value).map(|()| path)
}
