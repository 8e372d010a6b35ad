//! One program, put through the binary.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use libtest_mimic::Failed;
use serde_json::Value;

use crate::expectations::{Expectations, same};

/// Not a measure of speed: it only ends a program that would never end.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Case {
    pub binary: PathBuf,
    pub cache: PathBuf,
    pub path: PathBuf,
    pub expected: Expectations,
}

struct Streams {
    stdout: String,
    stderr: String,
}

impl Case {
    pub fn check(&self) -> Result<(), Failed> {
        let done = self.shimmer("check", &["--json"], i32::from(self.expected.is_refused()))?;
        let found: Vec<Value> = serde_json::from_str(&done.stdout)?;
        for (severity, remark) in &self.expected.diagnostics {
            let there = found.iter().filter(|each| each["severity"] == *severity && each["line"] == remark.line);
            let said: Vec<&str> =
                there.flat_map(|each| ["message", "help"].map(|key| each[key].as_str())).flatten().collect();
            require(!said.is_empty(), || format!("no {severity} on line {}: {}", remark.line, done.stdout))?;
            has_words(&said.join(" "), &remark.words)?;
        }
        Ok(())
    }

    pub fn run(&self, device: &str, level: &str) -> Result<(), Failed> {
        let Expectations { outputs, stdout, failures, limits, tolerance, .. } = &self.expected;
        let shimmer = |command, more: &[&str], status| {
            self.shimmer(command, &[&["--device", device, level], more].concat(), status)
        };
        if !stdout.is_empty() || outputs.is_empty() || !failures.is_empty() {
            let done = shimmer("run", &[], i32::from(!failures.is_empty()))?;
            require(stdout.is_empty() || done.stdout.lines().eq(stdout), || format!("it printed:\n{}", done.stdout))?;
            // A report quotes the source, where the expected words stand too.
            let said: Vec<&str> = done.stderr.lines().filter(|line| !line.contains("// expect")).collect();
            let said = said.join("\n").replace(&*self.path.file_name().unwrap().to_string_lossy(), "FILE");
            for failure in failures {
                has_words(&said, &[format!("FILE:{}:", failure.line)])?;
                has_words(&said, &failure.words)?;
            }
        }
        if !outputs.is_empty() {
            let got: Value = serde_json::from_str(&shimmer("run", &["--json"], 0)?.stdout)?;
            for (name, want) in outputs {
                require(same(&got[name], want, *tolerance), || format!("{name} is {}, not {want}", got[name]))?;
            }
        }
        if !limits.is_empty() && level != "-O0" {
            let figures: Value = serde_json::from_str(&shimmer("bench", &["--runs", "1", "--json"], 0)?.stdout)?;
            for (name, limit) in limits {
                let name = match name.strip_prefix("gpu_") {
                    Some(_) if ["interp", "cpu"].contains(&device) => continue,
                    own => own.unwrap_or(name),
                };
                let is_within = figures[name].as_f64().is_some_and(|figure| figure <= *limit);
                require(is_within, || format!("{name} is {}, over {limit}", figures[name]))?;
            }
        }
        Ok(())
    }

    pub fn source(&self, flags: &[&str]) -> Result<String, Failed> {
        Ok(self.shimmer("compile", flags, 0)?.stdout)
    }

    fn shimmer(&self, command: &str, flags: &[&str], status: i32) -> Result<Streams, Failed> {
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut child = Command::new(&self.binary)
            .arg(command)
            .arg(self.path.file_name().unwrap())
            .args(flags)
            .args(&self.expected.arguments)
            .current_dir(self.path.parent().unwrap())
            .env("SHIMMER_CACHE_DIR", &self.cache)
            .env("MESA_SHADER_CACHE_DIR", &self.cache)
            .env_remove("SHIMMER_DEVICE")
            .stdin(Stdio::null())
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?)
            .spawn()?;
        let start = Instant::now();
        while child.try_wait()?.is_none() {
            if start.elapsed() > PATIENCE {
                child.kill()?;
            }
            thread::sleep(Duration::from_millis(2));
        }
        let (ended, streams) = (child.wait()?, Streams { stdout: text(stdout)?, stderr: text(stderr)? });
        require(ended.code() == Some(status), || format!("`{command}` ended with {ended}\n{}", streams.stderr))?;
        Ok(streams)
    }
}

fn text(mut file: File) -> Result<String, Failed> {
    let mut text = String::new();
    file.rewind()?;
    file.read_to_string(&mut text)?;
    Ok(text)
}

fn has_words(said: &str, words: &[String]) -> Result<(), Failed> {
    words.iter().try_for_each(|word| require(said.contains(word), || format!("{word:?} is not in:\n{said}")))
}

fn require(holds: bool, why: impl FnOnce() -> String) -> Result<(), Failed> {
    if holds { Ok(()) } else { Err(why().into()) }
}
