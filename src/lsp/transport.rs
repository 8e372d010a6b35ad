//! Reads the protocol's frames. `lsp_server`'s own reader stops at the first that is malformed.

use std::io::{BufRead, Read};

/// The body of the next frame, or `None` at the end of the input. What is no frame is skipped.
pub fn read(input: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line).ok().filter(|&count| count > 0)?;
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        // After a body with the wrong length, the header does not start its line.
        if let Some((_, digits)) = line.rsplit_once("content-length:") {
            length = digits.trim().parse::<u64>().ok();
        } else if let Some(length) = length.filter(|_| line.trim().is_empty()) {
            let mut body = Vec::new();
            input.take(length).read_to_end(&mut body).ok()?;
            return Some(body);
        }
    }
}
