//! Where a running program prints, saves and loads.

use std::io::{self, Write};

use shimmer_runtime::data::{self, DataError};
use shimmer_runtime::execute::{Loaded, Sink, SinkError};
use shimmer_runtime::value::Value;

use super::bind::bind_file;
use super::files::{read, resolve};
use crate::ir::Load;

/// The process's own streams, and the disk.
pub struct Console<'a> {
    /// The name of the program's file, in whose folder relative paths start.
    pub program: &'a str,
    pub loads: &'a [Load],
    /// For when standard output is kept for something else.
    pub prints_to_stderr: bool,
}

impl Sink for Console<'_> {
    fn print(&mut self, line: &str) -> Result<(), SinkError> {
        if self.prints_to_stderr { self.trace(line) } else { write_line(io::stdout(), line) }
    }

    fn trace(&mut self, line: &str) -> Result<(), SinkError> {
        write_line(io::stderr(), line)
    }

    fn save(&mut self, path: &str, value: &Value) -> Result<(), SinkError> {
        data::write(&resolve(self.program, path), value).map_err(SinkError::Save)
    }

    fn save_picture(&mut self, path: &str, bytes: &[u8]) -> Result<(), SinkError> {
        data::write_bytes(&resolve(self.program, path), bytes).map_err(SinkError::Save)
    }

    fn load(&mut self, load: usize, path: &str) -> Result<Loaded, SinkError> {
        let load = &self.loads[load];
        let (value, is_exact) = read(&load.from, path, &load.text_columns)
            .map_err(|error| SinkError::Load { message: error.to_string(), help: error.help })?;
        bind_file(load, &value, is_exact).map_err(|error| SinkError::Load {
            message: format!("{}: {}", resolve(&load.from, path).display(), error.message),
            help: error.help,
        })
    }
}

/// In one write, so that the lines of several threads do not mix.
fn write_line(mut stream: impl Write, line: &str) -> Result<(), SinkError> {
    stream.write_all([line, "\n"].concat().as_bytes()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => SinkError::Closed,
        _ => SinkError::Print(DataError::from(error).message),
    })
}

/// Reads files, but prints and saves nothing, for runs that only repeat an earlier one.
pub struct Silence<'a>(pub Console<'a>);

impl Sink for Silence<'_> {
    fn load(&mut self, load: usize, path: &str) -> Result<Loaded, SinkError> {
        self.0.load(load, path)
    }

    fn print(&mut self, _: &str) -> Result<(), SinkError> {
        Ok(())
    }

    fn trace(&mut self, _: &str) -> Result<(), SinkError> {
        Ok(())
    }

    fn save_picture(&mut self, _: &str, _: &[u8]) -> Result<(), SinkError> {
        Ok(())
    }

    fn takes_pictures(&self) -> bool {
        false
    }

    fn save(&mut self, _: &str, _: &Value) -> Result<(), SinkError> {
        Ok(())
    }
}
