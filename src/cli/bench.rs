//! `shimmer bench`.

use std::num::NonZeroU32;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::json;
use shimmer_runtime::execute::Statistics;

use super::arguments::{ProgramFlags, RunFlags};
use super::load::{self, Source};
use super::progress::{Aside, Meter};
use super::terminal::{self, Terminal, to_stdout};
use super::{profile, run};
use crate::driver::{Error, Request, Session, Silence, Unset};

/// Unless the number of runs is given: how long they go on, and how few and how many there may be.
const TIMED: Duration = Duration::from_millis(500);
const FEWEST_RUNS: u32 = 3;
const MOST_RUNS: u32 = 100_000;
/// Pools fill in the first run, but a processor's clock takes a little longer to rise.
const WARM_UP: Duration = Duration::from_millis(50);

pub fn bench(
    file: &Path,
    runs: Option<NonZeroU32>,
    flags: &ProgramFlags,
    running: &RunFlags,
    terminal: &Terminal,
) -> Result<(), Error> {
    let (start, meter) = (Instant::now(), Meter::start("compiling"));
    let program = load::program(Source::File(file), flags, terminal)?;
    let checking = start.elapsed();
    let binding = load::inputs(&program, flags, Unset::Refuse)?;

    let start = Instant::now();
    let fewest = runs.map_or(FEWEST_RUNS, NonZeroU32::get);
    let request = Request { runs: fewest.saturating_add(1), warn: &|fault| terminal.report(fault) };
    let mut session = Session::open(&program, &binding, request)?;
    let (device, build) = (session.device_name(), session.build.clone());
    let mut prepared = session.prepare(&binding)?;
    let compiling = checking + start.elapsed();

    // The program prints and saves once, here.
    meter.say("warming up".to_owned());
    let Statistics { launches, peak_bytes } = prepared.execute(&mut Aside(program.console(running.json)))?;
    let (mut times, mut silence) = (Vec::new(), Silence(program.console(false)));
    let (start, mut timed) = (Instant::now(), Duration::ZERO);
    while times.len() < fewest as usize || runs.is_none() && timed < TIMED && times.len() < MOST_RUNS as usize {
        if times.len() < fewest as usize {
            meter.say(format!("timing run {} of {fewest}", times.len() + 1));
        }
        prepared.reset();
        let began = Instant::now();
        prepared.execute(&mut silence)?;
        let time = began.elapsed();
        if runs.is_some() || start.elapsed() > WARM_UP {
            times.push(time);
            timed += time;
        }
    }
    if let Some(folder) = &running.out {
        run::save(&prepared.outputs()?, folder)?;
    }
    if let Some(trace) = &running.profile {
        profile::report(&prepared.profile(&mut silence)?.1, &program, &build, trace.as_deref())?;
    }

    drop(meter);

    times.sort_unstable();
    let (median, least) = ((times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2, times[0]);
    if running.json {
        let figures = json!({
            "device": device,
            "median_s": median.as_secs_f64(),
            "min_s": least.as_secs_f64(),
            "compile_s": compiling.as_secs_f64(),
            "launches": launches,
            "peak_bytes": peak_bytes,
            "runs": times.len(),
        });
        return to_stdout(|out| writeln!(out, "{figures}"));
    }
    let rows = [
        ("device", device),
        ("median", terminal::time(median)),
        ("fastest", terminal::time(least)),
        ("runs", times.len().to_string()),
        ("compiling", terminal::time(compiling)),
        ("launches", launches.to_string()),
        ("peak memory", terminal::bytes(peak_bytes as f64)),
    ];
    to_stdout(|out| write!(out, "{}", terminal::table(&rows.map(|(name, figure)| [name.to_owned(), figure]))))
}
