//! Replacing a file all at once.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use super::DataError;

/// Has `write` fill a file beside `path`, which then takes its place.
pub(super) fn replace(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> Result<(), DataError>,
) -> Result<(), DataError> {
    let fill = |file: &File| {
        let mut out = BufWriter::with_capacity(1 << 18, file);
        write(&mut out)?;
        Ok::<(), DataError>(out.flush()?)
    };
    // A link keeps pointing at the file that it names.
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let old = fs::metadata(&target).ok();
    match &old {
        // A pipe or a device is written to, never replaced.
        Some(old) if !old.is_file() => return fill(&File::options().write(true).open(&target)?),
        Some(old) if old.permissions().readonly() => return Err(DataError::new("the file is read-only")),
        _ => {}
    }
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if !folder.is_dir() {
        return Err(DataError::new(format!("there is no folder `{}`", folder.display())));
    }
    // Made by hand so that it gets the permissions of any new file.
    let temporary = tempfile::Builder::new().prefix(".shimmer-").make_in(folder, |path| File::create_new(path))?;
    if let Some(old) = &old {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    fill(temporary.as_file())?;
    if old.is_some() {
        // Else a power cut could leave neither the old content nor the new.
        temporary.as_file().sync_data()?;
    }
    temporary.persist(&target).map_err(|failure| failure.error)?;
    Ok(())
}
