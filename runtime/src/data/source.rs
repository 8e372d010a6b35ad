//! A file's bytes, read at any place straight into array memory.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rayon::prelude::*;

use super::DataError;
use crate::bytes::{Bytes, machine_bytes};

/// Bytes that one thread reads at a time. Most of a read's cost is in faulting pages in, which threads can share.
const BLOCK: usize = 1 << 23;
const LARGE: usize = 1 << 26;

pub(super) enum Source {
    File {
        file: File,
        len: usize,
    },
    /// All that a pipe held.
    Memory(Vec<u8>),
}

impl Source {
    pub fn open(path: &Path) -> Result<Self, DataError> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() && metadata.len() > 0 {
            let len = usize::try_from(metadata.len()).map_err(|_| DataError::new("the file is too large"))?;
            return Ok(Source::File { file, len });
        }
        // A device may never end. The table that is read from a pipe needs room beside its text.
        let (mut bytes, most) = (Vec::new(), machine_bytes() / 4);
        if file.take(most as u64 + 1).read_to_end(&mut bytes)? > most {
            return Err(DataError::new("this pipe or device holds more than a quarter of what memory does")
                .with_help("write the data to a file first"));
        }
        Ok(Source::Memory(bytes))
    }

    pub fn len(&self) -> usize {
        match self {
            Source::File { len, .. } => *len,
            Source::Memory(bytes) => bytes.len(),
        }
    }

    /// Shows the whole file to `parse`. A large one is mapped, which spares a copy as costly as parsing it.
    pub fn view<T>(&self, parse: impl FnOnce(&[u8]) -> Result<T, DataError>) -> Result<T, DataError> {
        if let Source::File { file, len: LARGE.. } = self
            // SAFETY: as for any mapping, another program must not rewrite the file meanwhile. Our `save` never does.
            && let Ok(mapped) = unsafe { memmap2::Mmap::map(file) }
        {
            return parse(&mapped);
        }
        parse(&self.read(0, self.len())?)
    }

    /// Allocates nothing unless the file is long enough.
    pub fn read(&self, start: usize, len: usize) -> Result<Bytes, DataError> {
        if start.checked_add(len).is_none_or(|end| end > self.len()) {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = Bytes::zeroed(len)?;
        match self {
            Source::Memory(all) => bytes.copy_from_slice(&all[start..][..len]),
            Source::File { file, .. } if len <= BLOCK => read_at(file, start, &mut bytes)?,
            Source::File { file, .. } => {
                let blocks = bytes.par_chunks_mut(BLOCK).enumerate();
                blocks.try_for_each(|(k, block)| read_at(file, start + k * BLOCK, block))?;
            }
        }
        Ok(bytes)
    }
}

#[cfg(unix)]
fn read_at(file: &File, start: usize, block: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, block, start as u64)
}

#[cfg(windows)]
fn read_at(file: &File, start: usize, block: &mut [u8]) -> io::Result<()> {
    let mut done = 0;
    while done < block.len() {
        match std::os::windows::fs::FileExt::seek_read(file, &mut block[done..], (start + done) as u64)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => done += count,
        }
    }
    Ok(())
}
