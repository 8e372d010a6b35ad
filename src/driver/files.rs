//! The files that a program names, as they lie on the disk.

use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use shimmer_runtime::data::{self, DataError};
use shimmer_runtime::value::Value;

use super::archive::is_archive;
use super::error::{Error, Kind};
use crate::check::Files;
use crate::syntax::MOST_SOURCE_BYTES;

pub struct Disk;

/// What `path` means in the source file named `from`.
pub fn resolve(from: &str, path: &str) -> PathBuf {
    let folder = Path::new(from).parent().unwrap_or(Path::new(""));
    let joined = folder.join(path);
    if !joined.components().any(|part| part == Component::ParentDir) || folder.is_dir() {
        return joined;
    }
    // The folder of a compiled program's module need not exist, and the system cannot go up from one that does not.
    joined.components().fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::ParentDir if plain.file_name().is_some() && !plain.is_dir() => drop(plain.pop()),
            _ => plain.push(part),
        }
        plain
    })
}

/// A data file's value, and whether its floats have a precision of their own.
pub fn read(from: &str, path: &str, text_columns: &[String]) -> Result<(Value, bool), DataError> {
    let (path, text_columns) = (resolve(from, path), text_columns.iter().map(String::as_str).collect::<Vec<_>>());
    Ok((data::read_with_text_columns(&path, &text_columns)?, data::fixes_precision(&path)))
}

/// A compiled program whole, or no more of any other file than shows that it is too large to be source.
pub fn read_program(mut file: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.by_ref().take(MOST_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if is_archive(&bytes) {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

impl Files for Disk {
    fn module(&self, from: &str, path: &str) -> Result<(String, Vec<u8>), String> {
        let path = resolve(from, path);
        let bytes = fs::File::open(&path).and_then(read_program).map_err(|error| DataError::from(error).message)?;
        Ok((one_name(path).display().to_string(), bytes))
    }

    fn data(&self, from: &str, path: &str, text_columns: &[String]) -> Result<(Value, bool), DataError> {
        read(from, path, text_columns)
    }
}

/// Modules are told apart by name, so a path that goes out and back in must not make a new one each time round.
fn one_name(path: PathBuf) -> PathBuf {
    let plain: PathBuf = path.components().collect();
    if !plain.components().any(|part| part == Component::ParentDir) {
        return plain;
    }
    let Ok(full) = plain.canonicalize() else { return plain };
    let here = std::env::current_dir().and_then(fs::canonicalize).ok();
    here.and_then(|here| Some(full.strip_prefix(here).ok()?.to_owned())).unwrap_or(full)
}

pub(crate) fn is_program(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "shm" || ending == "shimmer")
}

/// The source files in a folder and below it, in order. What is hidden or linked to is left out.
pub(crate) fn programs_under(folder: &Path) -> Vec<Result<PathBuf, Error>> {
    let mut entries = match fs::read_dir(folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>()) {
        Ok(entries) => entries,
        Err(error) => {
            return vec![Err(Error::new(
                Kind::Call,
                format!("{}: {}", folder.display(), DataError::from(error).message),
            ))];
        }
    };
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    let programs = |entry: fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => programs_under(&entry.path()),
        Ok(kind) if kind.is_file() && is_program(&entry.path()) => vec![Ok(entry.path())],
        _ => Vec::new(),
    };
    entries.into_iter().flat_map(programs).collect()
}
