//! NumPy's archives: a ZIP file of NPY files.

use std::io::{BufReader, Cursor, Read, Seek, Write};

use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::error::excerpt;
use super::{DataError, Source, names, npy};
use crate::bytes::machine_bytes;
use crate::value::Value;

/// Deflate shrinks nothing by more than this.
const BEST_RATIO: usize = 1032;

impl From<ZipError> for DataError {
    fn from(error: ZipError) -> Self {
        match error {
            ZipError::Io(error) => error.into(),
            ZipError::InvalidArchive(_) => DataError::new("this is not an NPZ file, or it was cut short"),
            _ => DataError::new(error.to_string()),
        }
    }
}

pub(super) fn read(source: Source) -> Result<Value, DataError> {
    let len = source.len();
    match source {
        Source::File { file, .. } => read_archive(BufReader::new(file), len),
        Source::Memory(bytes) => read_archive(Cursor::new(bytes), len),
    }
}

fn read_archive(reader: impl Read + Seek, len: usize) -> Result<Value, DataError> {
    let mut archive = ZipArchive::new(reader)?;
    let mut room = len.saturating_mul(BEST_RATIO);
    let mut entries = Vec::new();
    if let Some(unpacked) =
        archive.decompressed_size().filter(|&all| all <= room as u128 && all > machine_bytes() as u128)
    {
        return Err(DataError::new(format!("it unpacks to {unpacked} bytes, which is more than memory holds")));
    }
    for index in 0..archive.len() {
        let mut member = archive.by_index(index)?;
        if member.is_dir() || member.name().starts_with("__MACOSX/") {
            continue;
        }
        let Some(name) = member.name().strip_suffix(".npy").map(str::to_owned) else {
            return Err(DataError::new(format!("this is not an NPZ file: it holds {}", excerpt(member.name())))
                .with_help("export a workbook as CSV, and a PyTorch checkpoint as safetensors"));
        };
        let size = usize::try_from(member.size()).ok().filter(|&size| size <= room);
        let size = size.ok_or_else(|| DataError::new("the size is more than the file can hold").in_part(&name))?;
        room -= size;
        let value = npy::read_stream(&mut member, size).map_err(|error| error.in_part(&name))?;
        entries.push((name, value));
    }
    names::nest(entries)
}

pub(super) fn write(out: &mut (impl Write + Seek), value: &Value) -> Result<(), DataError> {
    let entries = names::flatten(value, false)?;
    let mut archive = ZipWriter::new(out);
    // The 64-bit sizes are what NumPy writes too, whatever an array's size.
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for entry in entries {
        archive.start_file(format!("{}.npy", entry.name), options)?;
        npy::write(&mut archive, entry.value).map_err(|error| error.in_part(&entry.name))?;
    }
    archive.finish()?;
    Ok(())
}
