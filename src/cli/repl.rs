//! `shimmer repl`.

use std::io::{self, IsTerminal};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use shimmer_runtime::data::DataError;
use shimmer_runtime::execute::Statistics;

use super::arguments::ProgramFlags;
use super::progress::{Aside, MONITOR, Meter};
use super::terminal::{self, Terminal, to_stdout};
use super::{BUG, FAULT, explain, interrupt, load};
use crate::driver::{Device, Error, Kind, decode, read_source};
use crate::repl::{self, COMMANDS, Editor, Entries, Session, Typed};

struct Repl<'a> {
    session: Session,
    terminal: &'a Terminal,
    entries: usize,
    has_quit: bool,
}

/// Gives the exit status: from a pipe, that of a fault if any entry had one.
pub fn repl(files: &[PathBuf], flags: &ProgramFlags, terminal: &Terminal) -> Result<u8, Error> {
    if let Some((name, _)) = flags.set.first() {
        let error = Error::new(Kind::Call, "the REPL has no inputs for `--set` to give");
        return Err(error.advise(&format!("bind the name at the prompt: `{name} := …`")));
    }
    let mut repl = Repl { session: Session::new(load::settings(flags)), terminal, entries: 0, has_quit: false };
    if flags.device != Device::Auto {
        repl.session.set_device(flags.device)?;
    }
    let is_typed = io::stdin().is_terminal();
    if is_typed {
        interrupt::stops_the_run();
        let version = env!("CARGO_PKG_VERSION");
        terminal::note(format_args!("Shimmer {version}. `:help` lists the commands, and Ctrl-D leaves."));
    }
    let status = files.iter().map(|file| repl.attempt(|repl| repl.load(file))).max().unwrap_or(0);
    if is_typed { repl.converse().map(|()| 0) } else { Ok(repl.read_pipe()?.max(status)) }
}

impl Repl<'_> {
    fn converse(&mut self) -> Result<(), Error> {
        let broken = |error| Error::new(Kind::Fault, format!("the terminal cannot be read: {error}"));
        let mut editor = Editor::new(self.terminal.has_color(), self.session.names()).map_err(broken)?;
        while !self.has_quit {
            match editor.read(self.session.names()).map_err(broken)? {
                // What was pasted after a mistake may rely on it.
                Typed::Text(text) => drop(
                    repl::split(&text)
                        .iter()
                        .all(|entry| self.attempt(|repl| repl.enter(entry.as_bytes())) == 0 && !self.has_quit),
                ),
                Typed::Cancelled => {}
                Typed::End => break,
            }
        }
        Ok(())
    }

    fn read_pipe(&mut self) -> Result<u8, Error> {
        let (mut entries, mut status) = (Entries::from_stdin(), 0);
        while !self.has_quit
            && let Some(entry) = entries.next()
        {
            let entry =
                entry.map_err(|error| Error::new(Kind::Call, format!("<stdin>: {}", DataError::from(error))))?;
            status = status.max(self.attempt(|repl| repl.enter(&entry)));
        }
        Ok(status)
    }

    /// Reports what goes wrong, and gives an exit status. Not even a bug ends the session.
    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Error>) -> u8 {
        MONITOR.reset();
        match panic::catch_unwind(AssertUnwindSafe(|| work(self))) {
            Ok(Ok(())) => 0,
            Ok(Err(error)) if error.kind() == Kind::Closed => {
                self.has_quit = true;
                0
            }
            Ok(Err(error)) if error.kind() == Kind::Stopped => {
                terminal::note(format_args!("\rinterrupted: this entry bound nothing"));
                FAULT
            }
            Ok(Err(error)) => {
                self.terminal.report(&error);
                FAULT
            }
            Err(_) => {
                self.session.leave_gpu();
                BUG
            }
        }
    }

    fn enter(&mut self, entry: &[u8]) -> Result<(), Error> {
        self.entries += 1;
        let name = format!("<entry {}>", self.entries);
        let entry = decode(&name, entry)?;
        let Some(command) = entry.trim().strip_prefix(':') else { return self.statement(&name, &entry) };
        let (command, argument) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
        let text = match (command, argument.trim()) {
            ("help" | "h" | "?", "") => repl::overview(),
            ("help" | "h" | "?", topic) => repl::describe(topic, &mut self.session)?,
            ("quit" | "q" | "exit", "") => {
                self.has_quit = true;
                return Ok(());
            }
            ("names", "") => self.names()?,
            ("device", "") => self.device(),
            ("device", device) => {
                let device = device.parse().map_err(|help| unknown("device", device).advise(help))?;
                self.session.set_device(device)?;
                self.device()
            }
            ("load", path) if !path.is_empty() => return self.load(&unquoted(path)),
            ("type", code) if !code.is_empty() => self.session.type_name(&name, code)? + "\n",
            ("time", code) if !code.is_empty() => self.run(&name, code)?,
            ("explain", code) if !code.is_empty() => {
                let entry = self.session.compile(&name, code)?;
                return explain::list(&entry.program, &entry.binding, false);
            }
            _ => return Err(misused(command)),
        };
        to_stdout(|out| out.write_all(text.as_bytes()))
    }

    fn statement(&mut self, name: &str, code: &str) -> Result<(), Error> {
        match (self.run(name, code), code.trim()) {
            (Err(error), "help") => Err(error.advise("`:help` lists the commands")),
            (Err(error), "exit" | "quit" | "exit()" | "quit()") => Err(error.advise("`:quit` or Ctrl-D leaves")),
            (outcome, _) => outcome.map(|timing| self.terminal.detail(format_args!("{}", timing.trim_end()))),
        }
    }

    fn load(&mut self, path: &Path) -> Result<(), Error> {
        let name = path.display().to_string();
        if name.ends_with(".shmc") {
            return Err(Error::new(Kind::Call, format!("{name} is compiled")).advise("the REPL loads only source"));
        }
        self.run(&name, &decode(&name, &read_source(path)?)?).map(drop)
    }

    /// Shows the entry's values, and gives a line on what it took.
    fn run(&mut self, name: &str, code: &str) -> Result<String, Error> {
        let (start, meter, terminal) = (Instant::now(), Meter::start("compiling"), self.terminal);
        let mut entry = self.session.compile(name, code)?;
        entry.program.warnings.iter().for_each(|warning| terminal.report(warning));
        let (abstract_type, mut timing) = (entry.abstract_type.take(), String::new());
        let shown = self.session.run(entry, &|fault| terminal.report(fault), &mut |program, build, device, run| {
            meter.follow(run, device, build, &program.sources);
            run.watch(&MONITOR);
            let (compiling, start) = (start.elapsed(), Instant::now());
            let statistics = run.execute(&mut Aside(program.console(false)))?;
            timing = timing_line(start.elapsed(), compiling, device, statistics);
            Ok(())
        })?;
        drop(meter);

        let width = terminal::width(io::stdout());
        to_stdout(|out| {
            for (name, value) in shown.iter() {
                let label = if name.is_empty() { String::new() } else { format!("{name} = ") };
                writeln!(out, "{label}{}", repl::show(value, width).join("\n"))?;
            }
            abstract_type.iter().try_for_each(|ty| writeln!(out, "{ty}"))
        })?;
        Ok(timing)
    }

    fn names(&mut self) -> Result<String, Error> {
        let names: Vec<String> = self.session.names().own().into_iter().map(str::to_owned).collect();
        let rows = names.into_iter().map(|name| self.session.type_name("<names>", &name).map(|ty| [name, ty]));
        Ok(terminal::table(&rows.collect::<Result<Vec<_>, _>>()?))
    }

    fn device(&self) -> String {
        let device = self.session.device();
        match self.session.gpu() {
            Some((gpu, 1)) => format!("{device}; {gpu} holds 1 array\n"),
            Some((gpu, arrays)) => format!("{device}; {gpu} holds {arrays} arrays\n"),
            None => format!("{device}\n"),
        }
    }
}

fn timing_line(running: Duration, compiling: Duration, device: &str, statistics: Statistics) -> String {
    let (running, compiling) = (terminal::time(running), terminal::time(compiling));
    let (launches, peak) = (statistics.launches, terminal::bytes(statistics.peak_bytes as f64));
    format!("ran in {running} on {device}; compiled in {compiling}; launches: {launches}; peak memory: {peak}\n")
}

/// As a shell would read it, and as Tab completes it.
fn unquoted(path: &str) -> PathBuf {
    let path = match path.strip_prefix('"') {
        Some(rest) => rest.strip_suffix('"').unwrap_or(rest).to_owned(),
        None => path.replace("\\ ", " "),
    };
    path.strip_prefix("~/").and_then(|rest| Some(dirs::home_dir()?.join(rest))).unwrap_or_else(|| path.into())
}

fn unknown(what: &str, name: &str) -> Error {
    Error::new(Kind::Call, format!("there is no {what} `{name}`"))
}

fn misused(name: &str) -> Error {
    match COMMANDS.iter().min_by_key(|command| strsim::osa_distance(command.name, name)) {
        Some(command) if command.name == name => {
            Error::new(Kind::Call, format!("this command is written `{}`", command.usage()))
        }
        Some(command) if strsim::osa_distance(command.name, name) <= 2 => {
            unknown("command", &format!(":{name}")).advise(&format!("did you mean `{}`?", command.usage()))
        }
        _ => unknown("command", &format!(":{name}")).advise("`:help` lists the commands"),
    }
}
