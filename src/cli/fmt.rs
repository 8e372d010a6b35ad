//! `shimmer fmt`.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use shimmer_runtime::data::{self, DataError};

use super::terminal::{Terminal, to_stdout};
use super::{FAULT, fail};
use crate::driver::{self, Error, Kind};
use crate::syntax::Style;

#[derive(Debug, Args)]
pub struct Formatting {
    /// Files, folders of `.shm` files, or `-` to go from standard input to standard output
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Change nothing: list the files that would change, and fail if there are any
    #[arg(long)]
    check: bool,
    /// With glyphs such as ∑ and ×, the same with few spaces, or in ASCII
    #[arg(long, default_value = "glyphs")]
    #[arg(value_parser = PossibleValuesParser::new(["glyphs", "compact", "plain"]).map(|name| Style::named(&name).unwrap_or_default()))]
    style: Style,
}

/// Gives the exit status, which is that of the worst file.
pub fn fmt(Formatting { files, check, style }: &Formatting, terminal: &Terminal) -> u8 {
    let is_stdin = |path: &Path| path == Path::new("-");
    let files = files.iter().flat_map(|path| match path.is_dir() && !is_stdin(path) {
        true => driver::programs_under(path),
        false => vec![Ok(path.clone())],
    });
    let status = |file: Result<PathBuf, Error>| {
        let file = file?;
        format_file((!is_stdin(&file)).then_some(&file), *check, *style)
    };
    files.map(|file| status(file).unwrap_or_else(|error| fail(&error, terminal))).max().unwrap_or(0)
}

/// With no file, it is standard input.
fn format_file(file: Option<&Path>, only_checks: bool, style: Style) -> Result<u8, Error> {
    let name = file.map_or("<stdin>".into(), |file| file.display().to_string());
    let mut bytes = Vec::new();
    match file {
        Some(file) => fs::File::open(file).and_then(|mut file| file.read_to_end(&mut bytes)),
        None => io::stdin().read_to_end(&mut bytes),
    }
    .map_err(|error| Error::new(Kind::Call, format!("{name}: {}", DataError::from(error).message)))?;
    let formatted = driver::format(&name, &bytes, style)?;
    let has_changed = formatted.as_bytes() != bytes;
    match file {
        _ if only_checks && has_changed => match to_stdout(|out| writeln!(out, "{name}")) {
            Err(error) if error.kind() != Kind::Closed => return Err(error),
            _ => return Ok(FAULT),
        },
        None if !only_checks => to_stdout(|out| out.write_all(formatted.as_bytes()))?,
        Some(file) if has_changed => data::write_bytes(file, formatted.as_bytes()).map_err(Error::from_data)?,
        _ => {}
    }
    Ok(0)
}
