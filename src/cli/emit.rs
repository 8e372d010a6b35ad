//! `shimmer compile --emit`: what a program becomes, for people to read.

use std::collections::BTreeSet;

use shimmer_runtime::device::KernelSource;
use shimmer_runtime::plan::Code;
use shimmer_runtime::wgsl::Api;

use super::arguments::Form;
use super::load;
use crate::driver::{Binding, Build, Error, Program, on_deep_stack, own_kernels, to_msl, to_ptx};
use crate::schedule::{Scheduled, Target};
use crate::source::Sources;
use crate::{codegen, jit};

/// The compute capability that PTX is written for unless another is asked for.
const PTX_ARCHITECTURE: u32 = 80;

pub fn text(
    program: &Program,
    binding: &Binding,
    form: Form,
    target: Target,
    architecture: Option<u32>,
) -> Result<String, Error> {
    let note = load::stand_in_note(binding).map_or(String::new(), |note| comment(&note) + "\n");
    if form == Form::Ir {
        return Ok(note + &program.optimized(&binding.known, target));
    }
    if matches!(form, Form::Llvm | Form::Asm) {
        let text = note + &machine_code(program, &program.build(&binding.known, Target::Cpu), form)?;
        let mark = if form == Form::Asm && cfg!(target_arch = "x86_64") {
            "#"
        } else if form == Form::Asm {
            "//"
        } else {
            ";"
        };
        return Ok(text
            .lines()
            .map(|line| line.strip_prefix("//").map_or(format!("{line}\n"), |said| format!("{mark}{said}\n")))
            .collect());
    }
    let build = program.build(&binding.known, target);
    if target == Target::Portable {
        program.refuse_f64(&build, program.settings.device.api().unwrap_or(Api::Metal))?;
        return Ok(note + &modules(program, &build, form)?);
    }
    Ok(note + &kernels(program, &build, form, architecture.unwrap_or(PTX_ARCHITECTURE))?)
}

/// Each kernel is a module of its own, for this machine's processor.
fn machine_code(program: &Program, build: &Build, form: Form) -> Result<String, Error> {
    let mut parts = Vec::new();
    for (number, scheduled) in build.schedule.kernels.iter().enumerate().filter(|(_, scheduled)| scheduled.is_kernel) {
        let module = codegen::llvm::emit(&scheduled.kernel, jit::host_processor());
        let code = if form == Form::Asm { jit::assembly(&module).map_err(Error::from_device)? } else { module.text };
        parts.push(
            heading(&format!("kernel_{number}"), scheduled, build, &program.sources) + code.trim_end_matches('\0'),
        );
    }
    Ok(if parts.is_empty() { comment("The program has no kernel of its own.") } else { parts.join("\n") })
}

/// Each kernel is a module of its own. The device's own kernels come last.
fn modules(program: &Program, build: &Build, form: Form) -> Result<String, Error> {
    let mut headed = Vec::new();
    for (routine, scheduled) in build.routines().iter().zip(&build.schedule.kernels) {
        let head = |source: &KernelSource| heading(&source.name, scheduled, build, &program.sources);
        headed.extend(routine.source().map(|source| (head(source), source.clone())));
    }
    build.schedule.plan.each_step(&mut |step| {
        for source in own_kernels(step) {
            if headed.iter().all(|(_, earlier)| *earlier != source) {
                headed.push((comment(&format!("{}: one of the device's own.", source.name)), source));
            }
        }
    });
    if headed.is_empty() {
        return Ok(comment("The program has no kernel for the GPU."));
    }
    let spell = |(head, source): (String, KernelSource)| match form {
        Form::Msl => on_deep_stack(|| to_msl(&source)).map(|text| head + &text).map_err(Error::from_device),
        _ => Ok(head + &source.text),
    };
    Ok(headed.into_iter().map(spell).collect::<Result<Vec<_>, _>>()?.join("\n"))
}

fn kernels(program: &Program, build: &Build, form: Form, architecture: u32) -> Result<String, Error> {
    let on_gpu = build.routines().iter().zip(&build.schedule.kernels).filter_map(|(routine, scheduled)| {
        let Code::Accelerator(source) = &routine.code else { return None };
        Some((source, scheduled))
    });
    let (sources, scheduled): (Vec<_>, Vec<_>) = on_gpu.unzip();
    if sources.is_empty() {
        return Ok(comment("The program has no kernel of its own for the GPU."));
    }
    let headings =
        sources.iter().zip(&scheduled).map(|(source, own)| heading(&source.name, own, build, &program.sources));
    if form == Form::Ptx {
        let texts = to_ptx(&sources, architecture).map_err(Error::from_device)?;
        return Ok(headings
            .zip(texts)
            .map(|(head, text)| format!("{head}{}\n", text.trim()))
            .collect::<Vec<_>>()
            .join("\n"));
    }
    // Each kernel is compiled alone, after the device code that it uses. Here that code stands once.
    let (mut shared, mut bodies): (Vec<&str>, String) = Default::default();
    for (head, (source, own)) in headings.zip(sources.iter().zip(&scheduled)) {
        let mut body = source.text.clone();
        for part in codegen::cuda::library_parts(&own.kernel) {
            body = body.replacen(part, "", 1);
            shared.extend((!shared.contains(&part)).then_some(part));
        }
        bodies += &match body.trim() {
            body if body.starts_with("extern") => format!("\n{head}{body}\n"),
            // Its constants have the same names as another's.
            body => format!("\n{head}namespace {}_scope {{\n{body}\n}}\n", source.name),
        };
    }
    Ok(shared.join("\n") + &bodies)
}

/// How the kernel is laid out, and the lines that it came from.
fn heading(name: &str, kernel: &Scheduled, build: &Build, sources: &Sources) -> String {
    let spans = [&kernel.places[..], &[build.schedule.origins[kernel.origin as usize]]].concat();
    let lines: BTreeSet<_> =
        spans.iter().map(|&span| (span.file, sources.position(span).0, sources.cite(span))).collect();
    let lines = lines.into_iter().map(|(.., line)| comment(&format!("  {line}")));
    comment(&format!("{name}: {}.", kernel.description)) + &lines.collect::<String>()
}

/// One line, whatever a file's name holds. C++ would go on to the next after a last backslash.
fn comment(text: &str) -> String {
    format!("// {}\n", text.replace(char::is_control, " ").trim_end_matches(['\\', ' ']))
}
