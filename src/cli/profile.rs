//! `--profile`.

use std::cmp::Reverse;
use std::path::Path;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use shimmer_runtime::execute::{Profile, Work};

use super::terminal::{self, to_file};
use crate::driver::{Build, Error, Program};

/// Shows each kernel on standard error, slowest first, and writes the launches in Chrome's trace format.
pub fn report(profile: &Profile, program: &Program, build: &Build, trace: Option<&Path>) -> Result<(), Error> {
    let places: FxHashMap<u32, String> =
        profile.totals.keys().map(|&(_, origin)| (origin, build.place(origin, &program.sources))).collect();
    let kernels: Vec<String> =
        (0..build.schedule.kernels.len()).map(|kernel| build.describe(kernel, &program.sources)).collect();
    let describe = |work| match work {
        Work::Kernel(kernel) => kernels[kernel].as_str(),
        Work::Attention => "attention",
        Work::Product => "a matrix product",
        Work::Sort => "a sort",
        Work::Algebra(routine) => routine.describe(),
    };

    let mut totals: Vec<_> = profile.totals.iter().collect();
    totals.sort_by_key(|(_, total)| Reverse(total.time));
    let mut rows = vec![["line", "launches", "time", "bytes", "bandwidth", "work"].map(str::to_owned)];
    rows.extend(totals.into_iter().map(|(&(work, origin), total)| {
        let bandwidth = total.bytes as f64 / total.time.as_secs_f64().max(1e-9);
        [
            places[&origin].clone(),
            total.launches.to_string(),
            terminal::time(total.time),
            terminal::bytes(total.bytes as f64),
            terminal::bytes(bandwidth) + "/s",
            describe(work).to_owned(),
        ]
    }));
    terminal::note(format_args!("{}", terminal::table(&rows).trim_end()));

    let Some(path) = trace else { return Ok(()) };
    let events = profile.events.iter().map(|event| {
        json!({
            "name": places[&event.origin],
            "ph": "X",
            "pid": 1,
            "tid": 1,
            "ts": event.start.as_secs_f64() * 1e6,
            "dur": event.time.as_secs_f64() * 1e6,
            "args": {"work": describe(event.work), "bytes": event.bytes},
        })
    });
    to_file(path, format!("{}\n", json!({"traceEvents": events.collect::<Value>()})))
}
