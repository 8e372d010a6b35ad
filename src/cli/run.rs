//! `shimmer run` and `shimmer eval`.

use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use shimmer_runtime::data;
use shimmer_runtime::execute::Statistics;

use super::arguments::{ProgramFlags, RunFlags};
use super::load::{self, Source};
use super::profile;
use super::progress::{Aside, Meter};
use super::terminal::{self, Terminal, to_stdout};
use crate::driver::{Error, Outputs, Request, Session, Unset};

pub fn run(source: Source<'_>, flags: &ProgramFlags, running: &RunFlags, terminal: &Terminal) -> Result<(), Error> {
    let meter = Meter::start("compiling");
    let program = load::program(source, flags, terminal)?;
    let _starting = program.start_gpu();
    let binding = load::inputs(&program, flags, Unset::Refuse)?;

    let start = Instant::now();
    let mut session = Session::open(&program, &binding, Request { runs: 1, warn: &|fault| terminal.report(fault) })?;
    let (device, build) = (session.device_name(), session.build.clone());
    let mut prepared = session.prepare(&binding)?;
    terminal.detail(format_args!("compiled for {device} in {}", terminal::time(start.elapsed())));

    meter.follow(&mut prepared, &device, &build, &program.sources);
    let (start, console) = (Instant::now(), &mut Aside(program.console(running.json)));
    let Statistics { launches, peak_bytes } = match &running.profile {
        None => prepared.execute(console)?,
        Some(trace) => {
            let (statistics, profile) = prepared.profile(console)?;
            profile::report(&profile, &program, &build, trace.as_deref())?;
            statistics
        }
    };
    let (time, peak) = (terminal::time(start.elapsed()), terminal::bytes(peak_bytes as f64));
    terminal.detail(format_args!("ran in {time}; launches: {launches}; peak memory: {peak}"));

    let outputs = prepared.outputs()?;
    drop(meter);
    match &running.out {
        Some(folder) if running.json => save(&outputs, folder).and_then(|()| to_stdout(|out| writeln!(out, "{{}}"))),
        Some(folder) => save(&outputs, folder),
        None if running.json => to_stdout(|out| write_json(&outputs, out)),
        None => to_stdout(|out| {
            outputs.iter().try_for_each(|(name, value)| match source {
                Source::Line(_) if name == "value" => writeln!(out, "{value}"),
                _ => writeln!(out, "{name} = {}", value.quoted()),
            })
        }),
    }
}

pub fn save(outputs: &Outputs, folder: &Path) -> Result<(), Error> {
    std::fs::create_dir_all(folder).map_err(|error| {
        let message = format!("the folder cannot be made: {}", data::DataError::from(error).message);
        Error::new(crate::driver::Kind::Fault, format!("{}: {message}", folder.display()))
    })?;
    outputs
        .iter()
        .try_for_each(|(name, value)| data::write_output(folder, name, value).map(drop))
        .map_err(Error::from_data)
}

fn write_json(outputs: &Outputs, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "{{")?;
    for (position, (name, value)) in outputs.iter().enumerate() {
        write!(out, "{}{}: ", if position > 0 { ", " } else { "" }, serde_json::Value::from(name))?;
        value.write_json(&mut *out)?;
    }
    writeln!(out, "}}")
}
