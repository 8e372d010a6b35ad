//! Standard output and standard error.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::time::Duration;
use std::{env, fmt};

use clap::ColorChoice;
use shimmer_runtime::data::DataError;

use crate::driver::{Error, Kind};

pub struct Terminal {
    color: bool,
    verbose: bool,
}

impl Terminal {
    pub fn new(color: ColorChoice, verbose: bool) -> Self {
        let is_plain = || {
            env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
                || env::var_os("TERM").is_some_and(|name| name == "dumb")
        };
        let color = match color {
            ColorChoice::Auto => io::stderr().is_terminal() && !is_plain(),
            choice => choice == ColorChoice::Always,
        };
        Terminal { color, verbose }
    }

    pub fn has_color(&self) -> bool {
        self.color
    }

    pub fn report(&self, error: &Error) {
        note(format_args!("{}", error.report(self.color).trim_end()));
    }

    pub fn is_verbose(&self) -> bool {
        self.verbose
    }

    /// A line for `-v`.
    pub fn detail(&self, line: fmt::Arguments<'_>) {
        if self.verbose {
            note(format_args!("shimmer: {line}"));
        }
    }
}

/// A line on standard error. If that fails, there is nowhere left to say so.
pub fn note(line: fmt::Arguments<'_>) {
    let _ = super::progress::aside(|| io::stderr().write_all(format!("{line}\n").as_bytes()));
}

/// The columns of the terminal that a stream goes to, or else a width that suits a page.
pub fn width(stream: impl IsTerminal) -> usize {
    let size = stream.is_terminal().then(terminal_size::terminal_size).flatten();
    size.map_or(100, |(width, _)| width.0.into())
}

pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let mut out = BufWriter::new(io::stdout().lock());
    write(&mut out).and_then(|()| out.flush()).map_err(|error| {
        let kind = if error.kind() == io::ErrorKind::BrokenPipe { Kind::Closed } else { Kind::Fault };
        Error::new(kind, format!("the output cannot be written: {}", DataError::from(error).message))
    })
}

pub fn to_file(path: &std::path::Path, bytes: impl AsRef<[u8]>) -> Result<(), Error> {
    shimmer_runtime::data::write_bytes(path, bytes.as_ref())
        .map_err(|error| Error::new(Kind::Fault, format!("{} cannot be written: {}", path.display(), error.message)))
}

pub fn time(time: Duration) -> String {
    scaled(time.as_secs_f64() * 1e6, &["μs", "ms", "s"])
}

pub fn bytes(bytes: f64) -> String {
    if bytes < 1000.0 { format!("{bytes:.0} B") } else { scaled(bytes / 1000.0, &["kB", "MB", "GB", "TB"]) }
}

/// To three digits, in the first of the units that leaves less than a thousand.
fn scaled(number: f64, units: &[&str]) -> String {
    match units {
        [_, larger @ ..] if number >= 999.5 && !larger.is_empty() => scaled(number / 1000.0, larger),
        _ => format!("{number:.*} {}", usize::from(number < 99.95) + usize::from(number < 9.995), units[0]),
    }
}

/// Rows of cells as lines, with each column as wide as its widest cell.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let widths: [usize; N] = std::array::from_fn(|k| rows.iter().map(|row| row[k].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: Vec<String> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
