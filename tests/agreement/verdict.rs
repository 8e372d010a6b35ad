//! Runs a program in several ways, and compares what they give.

use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use serde_json::Value;
use tempfile::TempDir;

use crate::statements::MUST_VANISH;

/// What the others are held to.
const PLAINEST: &str = "--device interp -O0";
const WAYS: &str = "--device interp -O3,--device cpu -O3,--device rehearsal -O3";
/// Not a measure of speed: it only ends a program that would never end.
const PATIENCE: Duration = Duration::from_secs(60);
const NO_END: &str = "it did not end";

pub struct Verdict {
    pub way: String,
    pub what: String,
    pub detail: String,
}

impl Verdict {
    pub fn is_like(&self, other: &Verdict) -> bool {
        (&self.way, &self.what) == (&other.way, &other.what)
    }

    pub fn is_slow(&self) -> bool {
        self.what == NO_END
    }
}

pub struct Judge {
    binary: PathBuf,
    ways: Vec<String>,
    is_single: bool,
    cache: TempDir,
}

impl Judge {
    pub fn new() -> Self {
        let ways = env::var("SHIMMER_WAYS").unwrap_or_else(|_| WAYS.to_owned());
        Judge {
            binary: env::var_os("SHIMMER_BINARY").map_or_else(|| env!("CARGO_BIN_EXE_shimmer").into(), PathBuf::from),
            is_single: ways.contains("--precision f32"),
            ways: ways.split(',').map(str::to_owned).collect(),
            cache: tempfile::tempdir().expect("there is a temporary folder"),
        }
    }

    /// Leaves out the ways that had no part in a verdict.
    pub fn keep_to(&mut self, verdict: &Verdict) {
        self.ways.retain(|way| *way == verdict.way);
    }

    pub fn judge(&self, program: &str) -> Result<(), Verdict> {
        let (precision, tolerance) = if self.is_single { ("f32", 5e-3) } else { ("f64", 1e-7) };
        let plainest = format!("{PLAINEST} --precision {precision}");
        let wanted = self.run(program, &plainest)?;
        let outputs = wanted.as_object().expect("outputs are a record");
        let verdict = |way: &str, what: &str, detail| Verdict { way: way.to_owned(), what: what.to_owned(), detail };
        for (name, value) in outputs.iter().filter(|(name, _)| name.starts_with(MUST_VANISH)) {
            if let Some(detail) = difference(name, value, &0.0.into(), tolerance) {
                return Err(verdict(&plainest, "forward and reverse derivatives differ", detail));
            }
        }
        for way in &self.ways {
            let found = self.run(program, way)?;
            if let Some(detail) =
                outputs.iter().find_map(|(name, value)| difference(name, &found[name], value, tolerance))
            {
                return Err(verdict(way, "the result differs", detail));
            }
        }
        Ok(())
    }

    fn run(&self, program: &str, way: &str) -> Result<Value, Verdict> {
        let [mut stdin, mut stdout, mut stderr] = [(); 3].map(|()| tempfile::tempfile().unwrap());
        stdin.write_all(program.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
        let mut child = Command::new(&self.binary)
            .args(["run", "-", "--json"])
            .args(way.split_whitespace())
            .env("SHIMMER_CACHE_DIR", self.cache.path())
            .env("RUST_BACKTRACE", "0")
            .stdin(stdin)
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap())
            .spawn()
            .unwrap();
        let start = Instant::now();
        while child.try_wait().unwrap().is_none() && start.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(1));
        }
        let is_late = child.try_wait().unwrap().is_none() && child.kill().is_ok();
        let status = child.wait().unwrap();
        let [out, said] = [&mut stdout, &mut stderr].map(|file| {
            let mut text = String::new();
            file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
            text
        });
        if status.success() {
            return Ok(serde_json::from_str(&out).expect("the output is JSON"));
        }
        let error = said.lines().find(|line| line.starts_with("error"));
        let what = if is_late { NO_END.to_owned() } else { error.map_or(status.to_string(), str::to_owned) };
        // Names and sizes change as a program shrinks.
        let what = what.replace(|letter: char| letter.is_ascii_digit(), "");
        Err(Verdict { way: way.to_owned(), what, detail: error.unwrap_or(&said).to_owned() })
    }
}

fn difference(name: &str, found: &Value, wanted: &Value, tolerance: f64) -> Option<String> {
    match (found, wanted) {
        (Value::Array(found), Value::Array(wanted)) if found.len() == wanted.len() => {
            let mut pairs = found.iter().zip(wanted).enumerate();
            pairs.find_map(|(at, (found, wanted))| difference(&format!("{name}[{at}]"), found, wanted, tolerance))
        }
        _ => {
            let floats = found.as_f64().zip(wanted.as_f64()).filter(|_| found.is_f64() && wanted.is_f64());
            let is_near =
                floats.is_some_and(|(found, wanted)| (found - wanted).abs() <= tolerance * (1.0 + wanted.abs()));
            (!is_near && found != wanted).then(|| format!("{name} is {found:.200}, and not {wanted:.200}"))
        }
    }
}
