//! Values and data files. `fixtures/make.py` wrote the fixtures.

mod arrays;
mod json;
mod saving;
mod tables;
mod values;

use std::path::{Path, PathBuf};

use shimmer_runtime::data::{self, DataError};
use shimmer_runtime::value::Value;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/fixtures").join(name)
}

/// Reads `content` from a file with this name.
fn load(name: &str, content: impl AsRef<[u8]>) -> Result<Value, DataError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    data::read(&path)
}

fn literal(text: &str) -> Value {
    data::parse_literal(text).unwrap()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, DataError>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "expected `{words}` in: {message}");
}
