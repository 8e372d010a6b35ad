//! What every command starts with: the program, and the inputs that `--set` gives it.

use std::io;
use std::path::Path;
use std::time::Instant;

use shimmer_runtime::data::DataError;

use super::arguments::{Precision, ProgramFlags};
use super::terminal::{self, Terminal};
use crate::check;
use crate::driver::{
    Argument, Binding, Error, Kind, Program, STAND_IN_SIZE, Settings, Unset, read_program, read_source,
};

#[derive(Clone, Copy)]
pub enum Source<'a> {
    File(&'a Path),
    /// The code of `eval`.
    Line(&'a str),
}

/// Checks the program, and reports its warnings.
pub fn program(source: Source<'_>, flags: &ProgramFlags, terminal: &Terminal) -> Result<Program, Error> {
    let start = Instant::now();
    let program = compile(source, flags)?;
    program.warnings.iter().for_each(|warning| terminal.report(warning));
    terminal.detail(format_args!("checked in {}", terminal::time(start.elapsed())));
    Ok(program)
}

/// Also sets the number of threads.
pub fn settings(flags: &ProgramFlags) -> Settings {
    if let Some(threads) = flags.threads {
        // This fails only for a second file, when the pool has that many threads already.
        let _ = rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global();
    }
    let check = check::Options { trace: flags.trace, ..Default::default() };
    overridden(Settings { check, level: 2, device: flags.device, memory_limit: flags.memory_limit }, flags)
}

/// The flags that were given count for more than a default, or than what a compiled program holds.
fn overridden(mut settings: Settings, flags: &ProgramFlags) -> Settings {
    let check = &mut settings.check;
    check.single_precision = flags.precision.map_or(check.single_precision, |precision| precision == Precision::F32);
    check.seed = flags.seed.unwrap_or(check.seed);
    Settings { level: flags.opt_level.unwrap_or(settings.level), ..settings }
}

pub fn compile(source: Source<'_>, flags: &ProgramFlags) -> Result<Program, Error> {
    let mut settings = settings(flags);
    let (name, bytes) = match source {
        Source::Line(code) => {
            settings.check.print_last_value = true;
            return settings.compile("<eval>", code.as_bytes());
        }
        Source::File(path) if path == Path::new("-") => {
            let unreadable = |error| Error::new(Kind::Call, format!("<stdin>: {}", DataError::from(error).message));
            ("<stdin>".to_owned(), read_program(io::stdin()).map_err(unreadable)?)
        }
        Source::File(path) => (path.display().to_string(), read_source(path)?),
    };
    settings.open(&name, &bytes, |stored| overridden(stored, flags))
}

pub fn arguments(program: &Program, flags: &ProgramFlags) -> Result<Vec<Argument>, Error> {
    // Every name is looked up before any file is read.
    flags.set.iter().try_for_each(|(name, _)| program.input(name).map(drop))?;
    flags.set.iter().map(|(name, text)| program.argument(name, text)).collect()
}

pub fn inputs(program: &Program, flags: &ProgramFlags, unset: Unset) -> Result<Binding, Error> {
    program.bind(arguments(program, flags)?, unset)
}

/// What to say of the sizes that no input fixed, if there are any.
pub fn stand_in_note(binding: &Binding) -> Option<String> {
    let names = binding.stand_ins.join(", ");
    (!names.is_empty())
        .then(|| format!("{STAND_IN_SIZE} stands in for {names}. Give the inputs with --set to fix them."))
}
