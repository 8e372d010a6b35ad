//! Text files, in the encodings that they are saved in.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::DataError;

const AS_UTF_8: &str = "save the file as UTF-8";

/// Reads UTF-8 and UTF-16, with or without a mark of byte order, and else Windows-1252.
pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, DataError> {
    refuse_binary(bytes)?;
    let marked = Encoding::for_bom(bytes);
    let (encoding, mark) = marked.unwrap_or_else(|| (unmarked_encoding(bytes), 0));
    let bytes = &bytes[mark..];
    let text = match encoding.decode_without_bom_handling_and_without_replacement(bytes) {
        Some(text) => text,
        None if encoding != UTF_8 => return Err(DataError::new("the file's UTF-16 is broken").with_help(AS_UTF_8)),
        None if marked.is_some() || is_mostly_utf_8(bytes) => {
            let line = line_at(bytes, Encoding::utf8_valid_up_to(bytes));
            let message = "this line is not UTF-8, though the rest of the file is";
            return Err(DataError::new(message).at_line(line).with_help(AS_UTF_8));
        }
        None => WINDOWS_1252.decode_without_bom_handling(bytes).0,
    };
    match memchr::memchr(0, text.as_bytes()) {
        None => Ok(text),
        Some(offset) => Err(DataError::new("there is a zero byte here, which text does not have")
            .at_line(line_at(text.as_bytes(), offset))
            .with_help(format!("if this is a text file, {AS_UTF_8}"))),
    }
}

/// UTF-16 has a zero in every other byte of digits, punctuation and Latin letters.
fn unmarked_encoding(bytes: &[u8]) -> &'static Encoding {
    let start = &bytes[..bytes.len().min(4096)];
    let is_zero_at =
        |side: usize| 8 * start.iter().skip(side).step_by(2).filter(|&&b| b == 0).count() > start.len().max(8);
    match (is_zero_at(0), is_zero_at(1)) {
        (true, false) => UTF_16BE,
        (false, true) => UTF_16LE,
        _ => UTF_8,
    }
}

/// Text in a one-byte encoding seldom forms a UTF-8 sequence by chance.
fn is_mostly_utf_8(bytes: &[u8]) -> bool {
    let (mut sequences, mut faults) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        sequences += chunk.valid().bytes().filter(|&byte| byte >= 0xc0).count();
        faults += usize::from(!chunk.invalid().is_empty());
    }
    sequences >= faults
}

fn refuse_binary(bytes: &[u8]) -> Result<(), DataError> {
    let (what, help) = match bytes {
        [b'P', b'K', 3, 4, ..] => ("a workbook or a ZIP archive", "export the sheet as CSV, or unpack the archive"),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("an Excel workbook", "export the sheet as CSV"),
        [0x1f, 0x8b, ..] => ("compressed with gzip", "unpack it first"),
        [0x89, b'H', b'D', b'F', ..] => ("an HDF5 file", "save its arrays as NPY or NPZ"),
        [b'P', b'A', b'R', b'1', 0x15, ..] => ("a Parquet file", "save the table as CSV"),
        _ if bytes.starts_with(super::npy::MAGIC) => ("an NPY file", "end its name in `.npy`"),
        _ => return Ok(()),
    };
    Err(DataError::new(format!("this is not text: it is {what}")).with_help(help))
}

/// The line that holds a byte, counted from 1. Lines end in LF, CRLF or CR.
pub(super) fn line_at(text: &[u8], offset: usize) -> usize {
    let ends = memchr::memchr2_iter(b'\n', b'\r', &text[..offset]);
    1 + ends.filter(|&end| !text[end..].starts_with(b"\r\n")).count()
}
