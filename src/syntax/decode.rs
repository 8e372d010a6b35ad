//! From the bytes of a source file to its text.

pub const MOST_SOURCE_BYTES: usize = 8 << 20;

/// Why some bytes are not a program.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The line is counted from 1.
    #[error("line {line} is not {encoding} text")]
    NotText { line: usize, encoding: &'static str },
    #[error("the source is larger than {} MiB", MOST_SOURCE_BYTES >> 20)]
    TooLarge,
}

impl DecodeError {
    pub fn help(&self) -> &'static str {
        match self {
            DecodeError::NotText { .. } => "save the file as UTF-8",
            DecodeError::TooLarge => "keep numbers in a data file, and `load` it",
        }
    }

    fn after(good: &str, encoding: &'static str) -> Self {
        DecodeError::NotText { line: good.matches('\n').count() + 1, encoding }
    }
}

/// Reads UTF-8, or UTF-16 with a byte order mark. The text has no such mark, and its lines end in `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    let (text, encoding) = match bytes {
        _ if bytes.len() > MOST_SOURCE_BYTES => return Err(DecodeError::TooLarge),
        [0xff, 0xfe, rest @ ..] => (utf16(rest, u16::from_le_bytes)?, "UTF-16"),
        [0xfe, 0xff, rest @ ..] => (utf16(rest, u16::from_be_bytes)?, "UTF-16"),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => (utf8(rest)?, "UTF-8"),
    };
    // Zero bytes are valid, but they mean a binary file, UTF-32, or UTF-16 without its mark.
    if let Some(zero) = text.find('\0') {
        return Err(DecodeError::after(&text[..zero], encoding));
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

fn utf8(bytes: &[u8]) -> Result<String, DecodeError> {
    match str::from_utf8(bytes) {
        Ok(text) => Ok(text.to_owned()),
        Err(error) => Err(DecodeError::after(&String::from_utf8_lossy(&bytes[..error.valid_up_to()]), "UTF-8")),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, DecodeError> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::new();
    for c in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(c.map_err(|_| DecodeError::after(&text, "UTF-16"))?);
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(DecodeError::after(&text, "UTF-16")) }
}
