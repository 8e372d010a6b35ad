//! `shimmer compile`.

use std::path::Path;

use shimmer_runtime::plan::Code;

use super::arguments::{Emission, Form, Gpu, ProgramFlags};
use super::load::{self, Source};
use super::terminal::{Terminal, to_file, to_stdout};
use crate::driver::{Build, Device, Error, Kind, Program, Unset, to_ptx};
use crate::schedule::Target;

/// The compute capability that PTX is written for. A driver compiles it for that and for every later GPU.
const PTX_ARCHITECTURE: u32 = 80;

pub fn compile(file: &Path, flags: &ProgramFlags, emission: &Emission, terminal: &Terminal) -> Result<(), Error> {
    let not_built = |what: &str| {
        Err(Error::new(Kind::Call, format!("{what} is not built yet"))
            .advise("use `--emit ir`, `--emit cuda` or `--emit ptx`, or run the source with `shimmer run`"))
    };
    let form = match (emission.gpu, emission.emit) {
        (Some(Gpu::Metal), _) => return not_built("compiling for Metal"),
        (_, None) => return not_built("compiling to a `.shmc` file"),
        (_, Some(form @ (Form::Ir | Form::Cuda | Form::Ptx))) => form,
        (_, Some(form)) => return not_built(&format!("`--emit {form:?}`").to_lowercase()),
    };
    let program = load::program(Source::File(file), flags, terminal)?;
    let binding = load::inputs(&program, flags, Unset::StandIn)?;

    let mut text = load::stand_in_note(&binding).map_or(String::new(), |note| comment(&note) + "\n");
    text += &if form == Form::Ir {
        let for_gpu = emission.gpu.is_some() || matches!(flags.device, Device::Cuda(_));
        program.optimized(&binding.known, if for_gpu { Target::Gpu } else { Target::Cpu })
    } else {
        kernels(&program, &program.build(&binding.known, Target::Gpu), form)?
    };
    match emission.output.as_deref().filter(|path| *path != Path::new("-")) {
        Some(path) => to_file(path, &text),
        None => to_stdout(|out| out.write_all(text.as_bytes())),
    }
}

/// Each kernel is a whole translation unit, under a comment that says where it came from.
fn kernels(program: &Program, build: &Build, form: Form) -> Result<String, Error> {
    let on_gpu = build.routines().iter().zip(&build.schedule.kernels).filter_map(|(routine, scheduled)| {
        let Code::Accelerator(source) = &routine.code else { return None };
        let place = build.place(scheduled.origin, &program.sources);
        Some((source, comment(&format!("{}, from {place}: {}.", source.name, scheduled.description))))
    });
    let (sources, headings): (Vec<_>, Vec<_>) = on_gpu.unzip();
    if sources.is_empty() {
        return Ok(comment("The program has no kernel of its own for the GPU."));
    }
    let texts = match form {
        Form::Ptx => to_ptx(&sources, PTX_ARCHITECTURE).map_err(Error::from_device)?,
        _ => sources.iter().map(|source| source.text.clone()).collect(),
    };
    let parts: Vec<String> =
        headings.iter().zip(texts).map(|(head, text)| format!("{head}{}\n", text.trim())).collect();
    Ok(parts.join("\n"))
}

/// One line, whatever a file's name holds.
fn comment(text: &str) -> String {
    format!("// {}\n", text.replace(char::is_control, " "))
}
