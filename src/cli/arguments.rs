//! The commands and their flags.

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};

use clap::{Args, ColorChoice, CommandFactory, Parser, Subcommand, ValueEnum, value_parser};
use clap_complete::Shell;

use crate::driver::Device;

/// A compiler for a notation in which the formula is the program
#[derive(Debug, Parser)]
#[command(
    name = "shimmer",
    version,
    after_help = "`shimmer FILE` is short for `shimmer run FILE`, and `shimmer` alone for `shimmer repl`."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// When to colour diagnostics
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "always")]
    pub color: ColorChoice,
    /// Say which device runs the program, and how long each stage takes
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

#[derive(Debug, Subcommand)]
#[command(args_override_self = true)]
pub enum Command {
    /// Compile and run a program
    Run {
        /// The program, a `.shmc` file, or `-` for standard input
        file: PathBuf,
        #[command(flatten)]
        program: ProgramFlags,
        #[command(flatten)]
        running: RunFlags,
    },
    /// Run a line and print its value
    Eval {
        #[arg(allow_hyphen_values = true)]
        code: String,
        #[command(flatten)]
        program: ProgramFlags,
        #[command(flatten)]
        running: RunFlags,
    },
    /// Report errors and warnings, and run nothing
    Check {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        program: ProgramFlags,
        /// Write the diagnostics to standard output as one JSON list
        #[arg(long)]
        json: bool,
    },
    /// Format programs in place
    Fmt(super::fmt::Formatting),
    /// Serve an editor, with the Language Server Protocol on standard input and output
    Lsp {
        /// Changes nothing. Some editors pass it
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Show which kernels a program becomes
    Explain {
        file: PathBuf,
        #[command(flatten)]
        program: ProgramFlags,
        /// Write the kernels as one JSON list
        #[arg(long)]
        json: bool,
    },
    /// Build a `.shmc` file, or write a program's IR or its kernels' source. Needs no GPU
    Compile {
        file: PathBuf,
        #[command(flatten)]
        emission: Emission,
        #[command(flatten)]
        program: ProgramFlags,
    },
    /// Time warm runs, with inputs and outputs left on the device
    Bench {
        file: PathBuf,
        /// How many runs to time [default: those that fit in half a second, and at least 3]
        #[arg(long, value_name = "N")]
        runs: Option<NonZeroU32>,
        #[command(flatten)]
        program: ProgramFlags,
        #[command(flatten)]
        running: RunFlags,
    },
    /// Run statements as they are typed, or as they come down a pipe
    Repl {
        /// Programs to load first
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        program: ProgramFlags,
    },
    /// List the devices and libraries that were found, try each, and say how to mend what is missing
    Doctor,
    /// Write a script that completes these commands in a shell
    Completions { shell: Shell },
}

#[derive(Debug, Args)]
pub struct ProgramFlags {
    /// auto, cpu, interp, cuda[:N], metal or vulkan
    #[arg(long, env = "SHIMMER_DEVICE", default_value = "auto")]
    pub device: Device,
    /// Give an input: a literal, or `@` and a data file
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// What `real` is, unless the program says `PRECISION f32` [default: f64]
    #[arg(long)]
    pub precision: Option<Precision>,
    /// The seed of the random numbers [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// The most threads to compute with [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// From 0, which fuses nothing, to 3 [default: 2]
    #[arg(short = 'O', long, value_name = "LEVEL", value_parser = value_parser!(u8).range(0..=3))]
    pub opt_level: Option<u8>,
    /// Print each `◊` binding to standard error as it is bound
    #[arg(long)]
    pub trace: bool,
    /// The most that arrays may hold at once, such as 512M or 4GiB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub memory_limit: Option<usize>,
}

#[derive(Debug, Args)]
pub struct RunFlags {
    /// Make standard output one JSON value; PRINT goes to standard error
    #[arg(long)]
    pub json: bool,
    /// Write each output to a file in this folder, and do not print it
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Show the time and bytes of each kernel, and write a trace that Perfetto opens
    #[arg(long, value_name = "TRACE.json", num_args = 0..=1, require_equals = true)]
    pub profile: Option<Option<PathBuf>>,
}

#[derive(Debug, Args)]
pub struct Emission {
    /// Compile for a GPU, and keep the kernels in the file
    #[arg(long, value_name = "KIND", num_args = 0..=1, require_equals = true, default_missing_value = "cuda")]
    pub gpu: Option<Gpu>,
    /// The compute capabilities to compile for, such as 8.0,9.0 [default: from 7.0 to 12.0]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = architecture)]
    pub arch: Vec<u32>,
    /// Write this for people to read, in place of a `.shmc` file
    #[arg(long, value_name = "FORM")]
    pub emit: Option<Form>,
    /// Where to write [default: FILE.shmc, or with --emit, standard output]
    #[arg(short, long, value_name = "PATH")]
    pub output: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Precision {
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Gpu {
    Cuda,
    Metal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Form {
    Ir,
    Cuda,
    Ptx,
    Msl,
    Wgsl,
    Llvm,
    Asm,
}

impl Arguments {
    /// Ends the process after `--help`, `--version` or a wrong call.
    pub fn from_command_line() -> Self {
        Self::parse_from(spelled_out(std::env::args_os().collect()))
    }

    pub fn completions(shell: Shell) -> Vec<u8> {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Self::command(), "shimmer", &mut script);
        script
    }
}

/// Rewrites the short forms that clap cannot tell from something else.
fn spelled_out(mut words: Vec<OsString>) -> Vec<OsString> {
    let mut position = 1;
    while position < words.len() && words[position] != "--" {
        let next = words.get(position + 1).and_then(|word| word.to_str());
        match (words[position].to_str(), next) {
            (Some(flag @ "--color"), Some(value @ ("auto" | "always" | "never")))
            | (Some(flag @ "--gpu"), Some(value @ ("cuda" | "metal"))) => {
                words[position] = format!("{flag}={value}").into();
                words.remove(position + 1);
            }
            // The code of `eval` may start with a hyphen too.
            (Some(flag @ ("-O0" | "-O1" | "-O2" | "-O3")), _) => {
                words[position] = format!("--opt-level={}", &flag[2..]).into();
            }
            _ => {}
        }
        position += 1;
    }

    let is_global = |word: &str| word == "-v" || word == "--verbose" || word.starts_with("--color");
    let first = words.iter().skip(1).map(|word| word.to_string_lossy()).find(|word| !is_global(word));
    if first.is_none() || has_only_flags(&words) {
        words.insert(1, "repl".into());
        return words;
    }
    let means_run = first.is_some_and(|word| match &*word {
        "-h" | "--help" | "-V" | "--version" | "help" => false,
        word if word.starts_with('-') || word.contains(['.', '/']) => true,
        word => Path::new(word).is_file() && Arguments::command().find_subcommand(word).is_none(),
    });
    if means_run {
        words.insert(1, "run".into());
    }
    words
}

/// Whether the words are flags that the REPL takes, with no program among them.
fn has_only_flags(words: &[OsString]) -> bool {
    let starts_with_flag = words.get(1).is_some_and(|word| word.as_encoded_bytes().starts_with(b"--"));
    let as_repl = || Arguments::try_parse_from(["shimmer".into(), "repl".into()].iter().chain(&words[1..]));
    starts_with_flag
        && matches!(as_repl(), Ok(Arguments { command: Command::Repl { files, .. }, .. }) if files.is_empty())
}

/// A compute capability without its dot.
fn architecture(text: &str) -> Result<u32, &'static str> {
    let number = text.trim().trim_start_matches("sm_").replacen('.', "", 1).parse().ok();
    number.filter(|number| *number >= 70).ok_or("write a compute capability of 7.0 or later, as 9.0, 90 or sm_90")
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE or NAME=@FILE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

/// `kB`, `MB`, `GB` and `TB` count in thousands. `K` and `KiB` and their like count in 1024s.
fn size(text: &str) -> Result<usize, &'static str> {
    const HELP: &str = "write a number of bytes, or one with a unit, such as 512M, 2GB or 1.5GiB";
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(['k', 'm', 'g', 't', 'b']).unwrap_or(lower.len()));
    let power = "kmgt".chars().position(|prefix| unit.starts_with(prefix)).map_or(0, |position| position + 1);
    let base: f64 = match &unit[power.min(1)..] {
        "b" => 1000.0,
        "" | "ib" => 1024.0,
        _ => return Err(HELP),
    };
    let number = number.trim().parse::<f64>().ok().filter(|number| number.is_finite() && *number >= 0.0);
    Ok((number.ok_or(HELP)? * base.powi(power as i32)) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commands_are_consistent() {
        Arguments::command().debug_assert();
    }

    #[test]
    fn reads_sizes() {
        let sizes = [("100", 100), ("1e6", 1_000_000), ("2kB", 2000), ("512M", 512 << 20), ("1.5 GiB", 3 << 29)];
        for (text, bytes) in sizes {
            assert_eq!(size(text), Ok(bytes), "{text}");
        }
        for text in ["", "G", "-1", "1x", "1kk", "nan"] {
            assert!(size(text).is_err(), "{text}");
        }
    }
}
