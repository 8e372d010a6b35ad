//! Data files.

mod error;

use std::path::{Path, PathBuf};

pub use error::DataError;

use crate::value::Value;

/// Reads a file by its extension, or by its first bytes where the extension says nothing.
pub fn read(path: &Path) -> Result<Value, DataError> {
    Err(DataError::new("no format can be read yet").in_file(path))
}

/// Whether the file's floats have a precision of their own. Those of tables and JSON do not: they are read as `f64`,
/// and stand for the program's `real`.
pub fn fixes_precision(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["npy", "npz", "safetensors"].iter().any(|known| extension == *known))
}

/// Writes a file in the format that its extension names. A failure leaves the old file whole.
pub fn write(path: &Path, _value: &Value) -> Result<(), DataError> {
    Err(DataError::new("no format can be written yet").in_file(path))
}

/// Writes an output into `folder`, which is made if need be, in the format that suits it. Gives the file's path.
pub fn write_output(folder: &Path, name: &str, value: &Value) -> Result<PathBuf, DataError> {
    let path = folder.join(format!("{name}.npy"));
    write(&path, value).map(|()| path)
}

/// Reads the `VALUE` of `--set NAME=VALUE`.
pub fn parse_literal(_text: &str) -> Result<Value, DataError> {
    Err(DataError::new("no literal can be read yet"))
}
