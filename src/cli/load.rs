//! What every command starts with: the program, and the inputs that `--set` gives it.

use std::io::{self, Read};
use std::path::Path;
use std::time::Instant;

use shimmer_runtime::data::{self, DataError};
use shimmer_runtime::layout::Layout;

use super::arguments::{Precision, ProgramFlags};
use super::terminal::{self, Terminal};
use crate::check;
use crate::driver::{Argument, Binding, Error, Kind, Program, STAND_IN_SIZE, Settings, Unset};
use crate::ir::{Input, Scalar};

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
    let check = check::Options {
        single_precision: flags.precision == Precision::F32,
        seed: flags.seed,
        trace: flags.trace,
        print_last_value: false,
    };
    Settings { check, level: flags.opt_level, device: flags.device, memory_limit: flags.memory_limit }
}

pub fn compile(source: Source<'_>, flags: &ProgramFlags) -> Result<Program, Error> {
    let mut settings = settings(flags);
    settings.check.print_last_value = matches!(source, Source::Line(_));
    match source {
        Source::Line(code) => settings.compile("<eval>", code.as_bytes()),
        Source::File(path) if path == Path::new("-") => {
            let mut bytes = Vec::new();
            let unreadable = |error| Error::new(Kind::Call, format!("<stdin>: {}", DataError::from(error).message));
            io::stdin().read_to_end(&mut bytes).map_err(unreadable)?;
            settings.compile("<stdin>", &bytes)
        }
        Source::File(path) if path.extension().is_some_and(|extension| extension == "shmc") => {
            Err(Error::new(Kind::Call, "compiled `.shmc` files are not built yet").advise("give the program's source"))
        }
        Source::File(path) => settings.compile_file(path),
    }
}

pub fn inputs(program: &Program, flags: &ProgramFlags, unset: Unset) -> Result<Binding, Error> {
    // Every name is looked up before any file is read.
    let inputs: Vec<_> = flags.set.iter().map(|(name, _)| program.input(name)).collect::<Result<_, _>>()?;
    let arguments = inputs.into_iter().zip(&flags.set).map(|((_, input), (_, text))| {
        argument(input, text).map_err(|error| {
            let message = format!("the value of `{}` cannot be read: {error}", input.name);
            Error::new(Kind::Fault, message).with_help(error.help).at(input.span, &program.sources)
        })
    });
    program.bind(arguments.collect::<Result<_, _>>()?, unset)
}

fn argument(input: &Input, text: &str) -> Result<Argument, DataError> {
    let name = input.name.clone();
    let texts = input.leaves.iter().map(|leaf| leaf.element == Scalar::Text);
    if let Some(path) = text.strip_prefix('@').map(Path::new) {
        let value = data::read_with_text_columns(path, &text_columns(&input.layout, texts))?;
        return Ok(Argument { name, value, is_exact: data::fixes_precision(path) });
    }
    let is_text = input.layout == Layout::Leaf && texts.eq([true]) && input.leaves[0].shape.is_empty();
    let value = if is_text { data::parse_text(text) } else { data::parse_literal(text)? };
    Ok(Argument { name, value, is_exact: false })
}

/// The columns that a table's annotation declares as text, so that a column of codes such as `007` stays text.
fn text_columns(layout: &Layout, is_text: impl Iterator<Item = bool>) -> Vec<&str> {
    match layout {
        Layout::Rows { item, .. } => text_columns(item, is_text),
        Layout::Record(fields) if fields.iter().all(|(_, field)| *field == Layout::Leaf) => {
            fields.iter().zip(is_text).filter_map(|((name, _), is_text)| is_text.then_some(name.as_str())).collect()
        }
        _ => Vec::new(),
    }
}

/// What to say of the sizes that no input fixed, if there are any.
pub fn stand_in_note(binding: &Binding) -> Option<String> {
    let names = binding.stand_ins.join(", ");
    (!names.is_empty())
        .then(|| format!("{STAND_IN_SIZE} stands in for {names}. Give the inputs with --set to fix them."))
}
