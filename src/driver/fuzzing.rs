//! What the targets of `fuzz/` do with their bytes. Each panics on a bug, and on nothing else.

use std::io;

use shimmer_runtime::data::DataError;
use shimmer_runtime::value::Value;

use super::archive::Archive;
use super::compiler::ShimmerCompiler;
use super::error::Error;
use crate::check::Files;
use crate::syntax::Style;

struct NoFiles;

impl Files for NoFiles {
    fn module(&self, _: &str, _: &str) -> Result<(String, Vec<u8>), String> {
        Err("there is no such file".to_owned())
    }

    fn data(&self, _: &str, _: &str, _: &[String]) -> Result<(Value, bool), DataError> {
        Err(io::Error::from(io::ErrorKind::NotFound).into())
    }
}

fn report(error: &Error) {
    let report = format!("{error:?}");
    assert!(!report.contains("is a bug in Shimmer"), "{report}");
}

/// The lexer, the parser and the formatter, which must leave its own output as it is.
pub fn format(bytes: &[u8]) {
    for style in [Style::Glyphs, Style::Compact, Style::Plain] {
        match super::format("main.shm", bytes, style) {
            Ok(once) => assert_eq!(super::format("main.shm", once.as_bytes(), style).unwrap(), once, "{style:?}"),
            Err(error) => return report(&error),
        }
    }
}

/// The checker, with derivatives and reports.
pub fn check(bytes: &[u8]) {
    if let Err(error) = ShimmerCompiler::new().settings().compile_with("main.shm", bytes, &NoFiles) {
        report(&error);
    }
}

/// The reader of `.shmc` files. The bytes are also tried under a checksum that matches, which no fuzzer could guess.
pub fn archive(bytes: &[u8]) {
    for bytes in [bytes, &[bytes, blake3::hash(bytes).as_bytes()].concat(), &Archive::around(bytes, &[0; 64])] {
        match Archive::read("main.shmc", bytes) {
            Ok(archive) => assert_eq!(Archive::from_bytes(&archive.to_bytes()), Ok(archive)),
            Err(error) => report(&error),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    #[test]
    fn what_fuzzing_has_found_stays_mended() {
        let found = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzzed");
        for entry in fs::read_dir(found).unwrap() {
            let path = entry.unwrap().path();
            println!("{}", path.display());
            let bytes = fs::read(path).unwrap();
            [super::format, super::check, super::archive].iter().for_each(|target| target(&bytes));
        }
    }
}
