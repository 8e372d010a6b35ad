//! `shimmer check`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::arguments::ProgramFlags;
use super::load::{self, Source};
use super::status;
use super::terminal::{Terminal, to_stdout};
use crate::driver::{Error, Kind, Unset};

/// Gives the exit status, which is that of the worst file.
pub fn check(files: &[PathBuf], flags: &ProgramFlags, json: bool, terminal: &Terminal) -> Result<u8, Error> {
    let (mut worst, mut entries) = (0, Vec::new());
    for file in files {
        for finding in findings(file, flags) {
            worst = worst.max(status(&finding));
            if json {
                entries.extend(finding.each().into_iter().map(|each| entry(each, file)));
            } else {
                terminal.report(&finding);
            }
        }
    }
    match json.then(|| to_stdout(|out| writeln!(out, "{}", Value::from(entries)))) {
        Some(Err(error)) if error.kind() != Kind::Closed => Err(error),
        _ => Ok(worst),
    }
}

fn findings(file: &Path, flags: &ProgramFlags) -> Vec<Error> {
    match load::compile(Source::File(file), flags) {
        Ok(program) => {
            let unfit = (!flags.set.is_empty()).then(|| load::inputs(&program, flags, Unset::StandIn).err());
            program.warnings.iter().cloned().chain(unfit.flatten()).collect()
        }
        Err(error) => vec![error],
    }
}

/// What is wrong with a file as a whole stands at its start.
fn entry(error: &Error, file: &Path) -> Value {
    let file = file.to_string_lossy();
    let (file, line, column) = error.position().unwrap_or((&file, 1, 1));
    json!({
        "severity": if error.kind() == Kind::Warning { "warning" } else { "error" },
        "message": error.to_string(),
        "help": error.advice(),
        "file": file,
        "line": line,
        "column": column,
    })
}
