//! Runs each program under `tests/programs/` through the binary, and holds it to the expectations at its end.
//!
//! A program runs on every device present, at `-O0` and `-O2`. With no GPU, the GPU's schedule is still rehearsed on
//! the interpreter, and its CUDA kernels compiled. Its kernels are also translated for Metal.
//! This needs no cargo once it is built: `SHIMMER_BINARY` and `SHIMMER_PROGRAMS` name the binary and the folder.

mod case;
mod expectations;
mod nvrtc;
mod portable;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};

use self::case::Case;
use self::expectations::Expectations;

const LEVELS: [&str; 2] = ["-O0", "-O2"];

type Test = Box<dyn FnOnce(&Case) -> Result<(), Failed> + Send>;

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    let path = |variable: &str, default: &str| {
        let path = env::var_os(variable).map_or_else(|| default.into(), PathBuf::from);
        path.canonicalize().unwrap_or_else(|error| panic!("{}: {error}; set {variable}", path.display()))
    };
    let binary = path("SHIMMER_BINARY", env!("CARGO_BIN_EXE_shimmer"));
    let folder = path("SHIMMER_PROGRAMS", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs"));
    let cache = tempfile::tempdir().expect("there is a temporary folder");

    let has_gpu = nvrtc::has_gpu();
    let missing_compiler = if has_gpu { None } else { nvrtc::why_missing() };
    if !has_gpu && !arguments.list {
        eprintln!("skipped: running on CUDA, as there is no GPU");
        missing_compiler.iter().for_each(|why| eprintln!("skipped: compiling for CUDA, as {why}"));
    }

    let is_software = portable::is_software();
    match &is_software {
        _ if arguments.list => {}
        Err(why) => eprintln!("skipped: running on {}, as {why}", portable::DEVICE),
        Ok(true) => eprintln!(
            "skipped: most programs on {}, as its driver is software; `--include-ignored` runs them",
            portable::DEVICE
        ),
        Ok(false) => {}
    }

    let mut trials = Vec::new();
    for path in programs(&folder) {
        let name = path.strip_prefix(&folder).unwrap().with_extension("").display().to_string();
        let read = fs::read(&path).map_err(|error| error.to_string());
        let expected = match read.and_then(|bytes| Expectations::parse(&String::from_utf8_lossy(&bytes))) {
            Ok(expected) => expected,
            Err(why) => {
                trials.push(Trial::test(name, move || Err(why.into())));
                continue;
            }
        };
        let case = Arc::new(Case { binary: binary.clone(), cache: cache.path().to_owned(), path, expected });
        let trial = |variant: &str, test: Test| {
            let case = case.clone();
            let is_left_out = case.expected.is_heavy && (variant.ends_with("-O0") || variant.starts_with("nvrtc"));
            let is_left_out = is_left_out || variant == "nvrtc-O0";
            let is_left_out = is_left_out || (variant.starts_with("nvrtc") && missing_compiler.is_some());
            Trial::test(format!("{name}::{variant}"), move || test(&case)).with_ignored_flag(is_left_out)
        };
        if !case.expected.diagnostics.is_empty() {
            trials.push(trial("check", Box::new(Case::check)));
        }
        for level in LEVELS.into_iter().filter(|_| !case.expected.is_refused()) {
            trials.push(trial(&format!("interp{level}"), Box::new(move |case| case.run("interp", level))));
            // Unfused, a program is many small kernels that show the JIT little, and take it long.
            if level != "-O0" {
                let compiled = trial(&format!("cpu{level}"), Box::new(move |case| case.run("cpu", level)));
                trials.push(compiled.with_ignored_flag(!cfg!(feature = "llvm")));
            }
            trials.push(trial(&format!("rehearsal{level}"), Box::new(move |case| case.run("rehearsal", level))));
            trials.push(if has_gpu {
                trial(&format!("cuda{level}"), Box::new(move |case| case.run("cuda", level)))
            } else {
                let source = move |case: &Case| case.source(&["--gpu", "--emit", "cuda", level]);
                trial(&format!("nvrtc{level}"), Box::new(move |case| nvrtc::compile(&source(case)?)))
            });
            let translation = trial(&format!("msl{level}"), Box::new(move |case| portable::translate(case, level)));
            trials.push(translation.with_ignored_flag(!portable::IS_BUILT || level == "-O0"));
            let (case, name) = (case.clone(), format!("{name}::{}{level}", portable::DEVICE));
            let is_left_out = level == "-O0" || !is_software.as_ref().is_ok_and(|&is| !is || portable::is_quick(&name));
            trials
                .push(Trial::ignorable_test(name, move || portable::run(&case, level)).with_ignored_flag(is_left_out));
        }
    }
    assert!(!trials.is_empty(), "there are no programs in {}", folder.display());
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// A folder named `lib` holds modules that programs use.
fn programs(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    let within = |path: PathBuf| match path {
        _ if path.is_dir() && !path.ends_with("lib") => programs(&path),
        _ if path.extension().is_some_and(|extension| extension == "shm") => vec![path],
        _ => Vec::new(),
    };
    entries.into_iter().flat_map(within).collect()
}
