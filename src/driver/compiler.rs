//! From source to a checked program.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use shimmer_runtime::data::DataError;

use super::archive::{Archive, is_archive};
use super::compiled::Noting;
use super::device::Device;
use super::error::{Error, Kind};
use super::files::{Disk, read_program};
use super::program::Program;
use crate::check::{self, Files};
use crate::diagnostic::Diagnostic;
use crate::source::{Sources, Span};
use crate::syntax::{self, DecodeError};

/// A style in which source is written. Every style means the same to the compiler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CompressionLevel {
    /// With glyphs.
    #[default]
    T1,
    /// With glyphs, and compact.
    T3,
    /// In ASCII only.
    T4,
}

/// How programs are compiled and run. Fields may be added, so end a literal with `..Default::default()`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShimmerConfig {
    /// From 0, which fuses nothing, to 3. The default is 2.
    pub optimization_level: u8,
    /// Whether a GPU is used for work that repays starting it. Without one the CPU is used. The default is `true`.
    pub gpu_acceleration: bool,
    /// The style in which source is formatted. It has no bearing on compilation.
    pub compression_level: CompressionLevel,
    /// Whether `real` is `f32`, as after `PRECISION f32`.
    pub single_precision: bool,
    /// The seed of the program's random numbers.
    pub seed: u64,
    #[doc(hidden)]
    pub __non_exhaustive: (),
}

impl Default for ShimmerConfig {
    fn default() -> Self {
        ShimmerConfig {
            optimization_level: 2,
            gpu_acceleration: true,
            compression_level: CompressionLevel::default(),
            single_precision: false,
            seed: 0,
            __non_exhaustive: (),
        }
    }
}

/// Turns source into [`Program`]s.
#[derive(Clone, Debug, Default)]
pub struct ShimmerCompiler {
    config: ShimmerConfig,
}

impl ShimmerCompiler {
    /// A compiler with the default configuration.
    pub fn new() -> Self {
        Self::default()
    }

    /// A compiler whose programs are compiled and run as `config` says.
    pub fn with_config(config: ShimmerConfig) -> Self {
        ShimmerCompiler { config }
    }

    /// Checks a program. The relative paths in it start in the current folder.
    pub fn compile(&self, source: impl AsRef<str>) -> Result<Program, Error> {
        self.settings().compile("<source>", source.as_ref().as_bytes())
    }

    /// Reads and checks a program. The relative paths in it start in its own folder.
    ///
    /// The file may be source, or a `.shmc` from `shimmer compile`. That brings its own precision, seed and level of
    /// optimization.
    pub fn compile_file(&self, path: impl AsRef<Path>) -> Result<Program, Error> {
        let path = path.as_ref();
        self.settings().open(&path.display().to_string(), &read_source(path)?, |stored| stored)
    }

    /// Formats a program in the style of [`ShimmerConfig::compression_level`], as `shimmer fmt` does. Its comments and
    /// its meaning are kept. Only a syntax error is an error.
    ///
    /// ```
    /// let formatted = shimmer_lang::ShimmerCompiler::new().format(r"y:=\sum k in 1..=3:k^2")?;
    /// assert_eq!(formatted, "y := ∑ k ∈ 1..=3: k²\n");
    /// # Ok::<(), shimmer_lang::Error>(())
    /// ```
    pub fn format(&self, source: impl AsRef<str>) -> Result<String, Error> {
        super::format("<source>", source.as_ref().as_bytes(), self.config.compression_level.into())
    }

    pub(super) fn settings(&self) -> Settings {
        let ShimmerConfig { optimization_level, gpu_acceleration, single_precision, seed, .. } = self.config;
        Settings {
            check: check::Options { single_precision, seed, ..Default::default() },
            level: optimization_level.min(3),
            device: if gpu_acceleration { Device::Auto } else { Device::Cpu },
            memory_limit: None,
        }
    }
}

/// All that the library's configuration or the command line decides.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub check: check::Options,
    pub level: u8,
    pub device: Device,
    pub memory_limit: Option<usize>,
}

impl Settings {
    /// Source, or a compiled program. `adjust` has the last word on the settings that one holds.
    pub fn open(self, name: &str, bytes: &[u8], adjust: impl FnOnce(Settings) -> Settings) -> Result<Program, Error> {
        if !is_archive(bytes) && !name.ends_with(".shmc") {
            return self.compile(name, bytes);
        }
        let archive = Archive::read(name, bytes)?;
        let settings = adjust(archive.settings(self));
        archive.into_program(name, settings)
    }

    /// Relative paths start in the folder that `name` names.
    pub fn compile(self, name: &str, bytes: &[u8]) -> Result<Program, Error> {
        self.compile_with(name, bytes, &Disk)
    }

    pub(super) fn compile_with(self, name: &str, bytes: &[u8], files: &dyn Files) -> Result<Program, Error> {
        let (mut sources, files) = (Sources::default(), Noting { files, uses: Default::default() });
        let main = sources.add(name, decode(name, bytes)?);
        let (program, diagnostics) = check::check(&mut sources, main, &self.check, &files);
        let sources = Arc::new(sources);
        let diagnostics: Vec<Error> = diagnostics.into_iter().map(|each| Error::located(each, &sources)).collect();
        match program {
            Some(program) => {
                let mut program = Program::new(program, sources, diagnostics, self);
                program.uses = files.uses.into_inner();
                Ok(program)
            }
            None => Err(Error::all(diagnostics)),
        }
    }
}

pub(crate) fn read_source(path: &Path) -> Result<Vec<u8>, Error> {
    let unreadable = |error| Error::new(Kind::Call, format!("{}: {}", path.display(), DataError::from(error).message));
    fs::File::open(path).and_then(read_program).map_err(unreadable)
}

pub(crate) fn decode(name: &str, bytes: &[u8]) -> Result<String, Error> {
    syntax::decode(bytes).map_err(|error| undecodable(name, bytes, &error))
}

/// Shows what can be read of the line, and none of the control characters that a binary file is full of.
fn undecodable(name: &str, bytes: &[u8], error: &DecodeError) -> Error {
    let &DecodeError::NotText { line: number, .. } = error else {
        return Error::new(Kind::Fault, format!("{name}: {error}")).advise(error.help());
    };
    let line = bytes.split(|&byte| byte == b'\n').nth(number - 1).unwrap_or_default();
    let line = String::from_utf8_lossy(&line[..line.len().min(100)]).replace(char::is_control, " ");
    let mut sources = Sources::default();
    let text = "\n".repeat(number - 1) + line.trim_end();
    let (start, end) = (number as u32 - 1, text.len() as u32);
    let span = Span { file: sources.add(name, text), start, end };
    Error::located(Diagnostic::error(span, error.to_string()).help(error.help()), &Arc::new(sources))
}
