//! Each program under `examples/`, at a small size, beside theory or a plain version of its method.

mod agents;
mod inference;
mod networks;
mod physics;
mod search;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::shell::Shell;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples")
}

fn source(file: &str) -> String {
    fs::read_to_string(folder().join(file)).unwrap()
}

struct Example {
    shell: Shell,
    flags: String,
}

/// `settings` are as for `--set`, parted by spaces. Each of the `probes` is an expression of the example's own names, and
/// becomes an item of the output `probes`.
fn example(name: &str, settings: &str, probes: &[&str]) -> Example {
    let probes: String = probes.iter().map(|probe| format!("{probe}, ")).collect();
    let output = if probes.is_empty() { String::new() } else { format!("⭐ probes := ({probes})\n") };
    let flags = settings.split_whitespace().map(|setting| format!(" --set {setting}")).collect();
    Example { shell: Shell::with(source(&format!("{name}.shm")) + &output), flags }
}

impl Example {
    fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        Example { shell: self.shell.file(name, contents), ..self }
    }

    /// Holds the outputs to `check`, with the CPU's schedule and with the GPU's.
    fn holds(&self, check: impl Fn(&Value)) {
        for device in ["interp", "rehearsal"] {
            println!("on {device}");
            check(&self.shell.run(&format!("run main.shm --json --device {device}{}", self.flags)).json());
        }
    }
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// All the numbers of an array or a record, in order.
fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        Value::Object(fields) => fields.values().flat_map(numbers).collect(),
        _ => vec![number(value)],
    }
}

fn rows(value: &Value) -> Vec<Vec<f64>> {
    value.as_array().unwrap().iter().map(numbers).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// A vector times a matrix whose rows lie end to end.
fn times(x: &[f64], matrix: &[f64]) -> Vec<f64> {
    let width = matrix.len() / x.len();
    (0..width).map(|j| x.iter().enumerate().map(|(i, x)| x * matrix[i * width + j]).sum()).collect()
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

#[track_caller]
fn near(got: &Value, wanted: &[f64], tolerance: f64) {
    let got = numbers(got);
    let agrees = got.len() == wanted.len() && got.iter().zip(wanted).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(agrees, "{got:?} is not within {tolerance} of {wanted:?}");
}

#[test]
fn every_example_is_tested_and_shown() {
    let here = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/interface/gallery");
    let tests: String =
        fs::read_dir(here).unwrap().map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let page = source("README.md");
    let files = fs::read_dir(folder()).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    for name in files.filter_map(|file| Some(file.strip_suffix(".shm")?.to_owned())) {
        assert!(tests.contains(&format!("example(\"{name}\"")), "{name} has no test");
        assert!(page.contains(&format!("({name}.shm)")), "{name} is not in the gallery");
    }
}
