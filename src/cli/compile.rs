//! `shimmer compile`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use shimmer_runtime::precompiled::Image;

use super::arguments::{Emission, Form, Gpu, ProgramFlags};
use super::emit;
use super::load::{self, Source};
use super::progress::Meter;
use super::terminal::{self, Terminal, to_file, to_stdout};
use crate::driver::{self, Binding, Device, Error, Kind, Program, Unset};
use crate::ir::InputSource;
use crate::schedule::Target;

pub fn compile(file: &Path, flags: &ProgramFlags, emission: &Emission, terminal: &Terminal) -> Result<(), Error> {
    let target = target(flags, emission)?;
    let (path, meter) = (destination(file, emission)?, Meter::start("compiling"));
    let mut program = load::program(Source::File(file), flags, terminal)?;
    let binding = load::inputs(&program, flags, Unset::StandIn)?;

    let for_gpu = emission.gpu.is_some() || !emission.arch.is_empty();
    let bytes = if let Some(form) = emission.emit {
        emit::text(&program, &binding, form, target, emission.arch.first().copied())?.into_bytes()
    } else {
        let mut notes = keep_literals(&mut program, flags)?;
        let mut archive = program.archive();
        if for_gpu && target == Target::Portable {
            // The system compiles these kernels, and keeps them. It is enough to know that it will take them.
            emit::text(&program, &binding, Form::Msl, target, None)?;
            archive.prefers_gpu = true;
        } else if for_gpu {
            (archive.prefers_gpu, archive.images) =
                (true, kernels(&program, binding, flags, &emission.arch, &mut notes)?);
        }
        notes.extend(path.as_deref().and_then(|path| data_note(&program, path)));
        notes.iter().for_each(|note| terminal.report(note));
        archive.to_bytes()
    };
    drop(meter);
    let Some(path) = path else { return to_stdout(|out| out.write_all(&bytes)) };
    to_file(&path, &bytes)?;
    terminal.detail(format_args!("wrote {} to {}", terminal::bytes(bytes.len() as f64), path.display()));
    Ok(())
}

/// The machine that the flags speak of.
fn target(flags: &ProgramFlags, emission: &Emission) -> Result<Target, Error> {
    let is_nvidia = |form| matches!(form, Form::Cuda | Form::Ptx);
    let for_cuda = emission.gpu == Some(Gpu::Cuda) || !emission.arch.is_empty() || emission.emit.is_some_and(is_nvidia);
    let for_metal = emission.gpu == Some(Gpu::Metal) || matches!(emission.emit, Some(Form::Msl | Form::Wgsl));
    // `--gpu` alone means CUDA, unless the form says otherwise.
    let is_torn = for_metal && (!emission.arch.is_empty() || emission.emit.is_some_and(is_nvidia));
    match flags.device {
        _ if is_torn => {
            let error = Error::new(Kind::Call, "the flags ask for both CUDA and Metal");
            Err(error.advise("`--arch`, `cuda` and `ptx` go with `--gpu=cuda`; `msl` and `wgsl` with `--gpu=metal`"))
        }
        _ if for_metal => Ok(Target::Portable),
        _ if for_cuda => Ok(Target::Gpu),
        Device::Cuda(_) => Ok(Target::Gpu),
        Device::Metal | Device::Vulkan => Ok(Target::Portable),
        _ => Ok(Target::Cpu),
    }
}

/// `None` is standard output.
fn destination(file: &Path, emission: &Emission) -> Result<Option<PathBuf>, Error> {
    let path = match &emission.output {
        Some(path) if path == Path::new("-") => return Ok(None),
        Some(path) => path.clone(),
        None if emission.emit.is_some() => return Ok(None),
        None if file == Path::new("-") => {
            return Err(Error::new(Kind::Call, "the compiled program has no name").advise("give one with `-o`"));
        }
        None => file.with_extension("shmc"),
    };
    // A compiled program holds its source, so it may take its own place.
    let is_kept = emission.emit.is_none() && file.extension().is_some_and(|extension| extension == "shmc");
    if !is_kept && path.canonicalize().is_ok_and(|path| file.canonicalize().is_ok_and(|file| file == path)) {
        let error = Error::new(Kind::Call, format!("{} is the program itself", path.display()));
        return Err(error.advise("give `-o` another name"));
    }
    Ok(Some(path))
}

fn warning(message: String, help: &str) -> Error {
    Error::new(Kind::Warning, message).advise(help)
}

/// Makes each literal of `--set` the input's default. Warns where a run would silently go without a file.
fn keep_literals(program: &mut Program, flags: &ProgramFlags) -> Result<Vec<Error>, Error> {
    let mut notes = Vec::new();
    for (name, text) in &flags.set {
        let (_, input) = program.input(name)?;
        let (name, has_default) = (input.name.clone(), input.is_optional());
        program.defaults.retain(|(_, argument)| argument.name != name);
        if !text.starts_with('@') {
            program.defaults.push((text.clone(), program.argument(&name, text)?));
        } else if has_default {
            let message = format!("the data for `{name}` is not kept, so a run that does not set it takes its default");
            notes.push(warning(message, &format!("run it with `--set {name}={text}`")));
        }
    }
    Ok(notes)
}

fn kernels(
    program: &Program,
    binding: Binding,
    flags: &ProgramFlags,
    architectures: &[u32],
    notes: &mut Vec<Error>,
) -> Result<Vec<Image>, Error> {
    if !binding.stand_ins.is_empty() {
        let message = format!("the file holds no kernels, as nothing fixes {}", binding.stand_ins.join(", "));
        notes.push(warning(message, "give inputs of the right sizes with `--set`; otherwise a run needs NVRTC"));
        return Ok(Vec::new());
    }
    let mut arguments = program.constant_defaults();
    arguments.extend(program.defaults.iter().map(|(_, argument)| argument.clone()));
    arguments.extend(load::arguments(program, flags)?);
    let all_given = program.bind(arguments, Unset::StandIn)?;
    let mut builds = program.gpu_builds(&all_given);
    // Otherwise a run fills in the rest of the constants, and so is as above.
    if !binding.known.given.iter().zip(&program.ir.inputs).any(|(&given, input)| given && input.is_optional()) {
        builds.extend(program.gpu_builds(&binding));
    }
    let (images, libraries) = driver::precompile(&builds, architectures).map_err(Error::from_device)?;
    if !libraries.is_empty() {
        let message = format!("beside the driver, this program may need {}", libraries.join(" and "));
        notes.push(warning(message, "`shimmer doctor` says whether a machine has what it needs"));
    }
    Ok(images)
}

/// Data is not kept, as it may be large and may change. That surprises only where the file goes to another folder.
fn data_note(program: &Program, destination: &Path) -> Option<Error> {
    let folder = |file: &Path| Path::new(".").join(file).parent()?.canonicalize().ok();
    let read = program.ir.inputs.iter().filter(|input| matches!(input.source, InputSource::Loaded(_)));
    let names: BTreeSet<String> =
        read.filter(|input| Path::new(&input.name).is_relative()).map(|input| format!("`{}`", input.name)).collect();
    (!names.is_empty() && folder(destination) != folder(Path::new(program.name()))).then(|| {
        let message =
            format!("{} does not hold the data in {}", destination.display(), Vec::from_iter(names).join(", "));
        warning(message, "each run reads it afresh, and its relative paths start in the compiled file's folder")
    })
}
