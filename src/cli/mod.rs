//! The `shimmer` command.

mod arguments;
mod bench;
mod check;
mod compile;
mod doctor;
mod emit;
mod explain;
mod fmt;
mod interrupt;
mod load;
mod profile;
mod progress;
mod repl;
mod run;
mod terminal;

use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;

use self::arguments::{Arguments, Command};
use self::load::Source;
use self::terminal::Terminal;
use crate::driver::{Error, Kind};

const FAULT: u8 = 1;
const WRONG_CALL: u8 = 2;
/// What Rust itself gives for a panic.
const BUG: u8 = 101;
const INTERRUPTED: u8 = 130;

pub fn main() -> ExitCode {
    quiet_mesa();
    interrupt::exits();
    interrupt::survives_full_files();
    report_panics();
    let Arguments { command, color, verbose } = Arguments::from_command_line();
    let terminal = Terminal::new(color, verbose);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| perform(command, &terminal)));
    ExitCode::from(outcome.map_or(BUG, |done| done.unwrap_or_else(|error| fail(&error, &terminal))))
}

fn perform(command: Command, terminal: &Terminal) -> Result<u8, Error> {
    match command {
        Command::Run { file, program, running } => run::run(Source::File(&file), &program, &running, terminal),
        Command::Eval { code, program, running } => run::run(Source::Line(&code), &program, &running, terminal),
        Command::Check { files, program, json } => return check::check(&files, &program, json, terminal),
        Command::Fmt(formatting) => return Ok(fmt::fmt(&formatting, terminal)),
        Command::Lsp { .. } => return Ok(if crate::lsp::serve().unwrap_or(false) { 0 } else { FAULT }),
        Command::Explain { file, program, json } => explain::explain(&file, &program, json, terminal),
        Command::Compile { file, program, emission } => compile::compile(&file, &program, &emission, terminal),
        Command::Doctor => return doctor::doctor(),
        Command::Completions { shell } => terminal::to_stdout(|out| out.write_all(&Arguments::completions(shell))),
        Command::Repl { files, program } => return repl::repl(&files, &program, terminal),
        Command::Bench { file, runs, program, running } => bench::bench(&file, runs, &program, &running, terminal),
    }
    .map(|()| 0)
}

/// Reports an error, and gives the exit status.
fn fail(error: &Error, terminal: &Terminal) -> u8 {
    if error.kind() != Kind::Closed {
        terminal.report(error);
    }
    status(error)
}

fn status(error: &Error) -> u8 {
    match error.kind() {
        Kind::Warning | Kind::Closed => 0,
        Kind::Fault | Kind::Device => FAULT,
        Kind::Call => WRONG_CALL,
        Kind::Stopped => INTERRUPTED,
    }
}

fn report_panics() {
    panic::set_hook(Box::new(|panic| {
        let payload = panic.payload();
        let message = payload.downcast_ref().copied().or_else(|| payload.downcast_ref().map(String::as_str));
        // That is how wgpu says that a GPU is lost, and the device makes an error of it.
        if message.is_some_and(|message| message.contains("Device::poll")) {
            return;
        }
        let place = panic.location().map_or(String::new(), |place| format!(", at {place}"));
        let version = env!("CARGO_PKG_VERSION");
        terminal::note(format_args!("error: this is a bug in Shimmer {version}{place}: {}", message.unwrap_or("?")));
        terminal::note(format_args!("help: please report it, with the program that caused it"));
        let backtrace = std::backtrace::Backtrace::capture();
        if backtrace.status() == std::backtrace::BacktraceStatus::Captured {
            terminal::note(format_args!("{backtrace}"));
        }
    }));
}

/// With no desktop, a layer of Mesa's that only orders GPUs for the screen prints errors as Vulkan starts.
fn quiet_mesa() {
    let is_unset = |name| std::env::var_os(name).is_none();
    if cfg!(target_os = "linux") && ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"].into_iter().all(is_unset)
    {
        // SAFETY: this is the first thing that the process does, so it has no other thread.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}
