//! Metal and Vulkan: what they refuse, and what they say.

use std::io::Write;

use serde_json::json;
use shimmer_runtime::portable::{Found, best};
use shimmer_runtime::wgsl::Api;

use crate::shell::Shell;

const DEVICE: &str = Api::NATIVE.name();
const SINES: &str = "n := 1000\nx := sin(linspace(0, 1, n))\n⭐ total := ∑(x² + cos(linspace(0, 1, n))²)\n";

/// The device, or else a word that the test is skipped, sent round the test runner so that it shows.
fn device() -> Option<Found> {
    let test = std::thread::current().name().unwrap_or("test").to_owned();
    best(Api::NATIVE).inspect_err(|why| _ = writeln!(std::io::stderr(), "{test}: skipped: {why}")).ok()
}

#[test]
fn f64_is_refused_at_its_line_whether_or_not_there_is_a_gpu() {
    let shell = Shell::with(SINES);
    for line in ["run main.shm --device metal", "run main.shm --device vulkan", "compile main.shm --gpu=metal"] {
        shell.run(line).fails(1, &["needs `f64`", "main.shm:2:", "PRECISION f32"]);
    }
}

#[test]
fn integers_keep_their_64_bits_and_need_no_flag() {
    let Some(_) = device() else { return };
    let done = Shell::with("⭐ cubes := ∑ k ∈ 1..=50_000: k³\n").run(&format!("run main.shm --json --device {DEVICE}"));
    assert_eq!(done.json(), json!({"cubes": (50_000i64 * 50_001 / 2).pow(2)}));
}

#[cfg(target_os = "linux")]
#[test]
fn exhausted_memory_names_the_array() {
    // Only a software driver takes its memory from the process, where a limit can be set.
    if !device().is_some_and(|found| found.is_software) {
        _ = writeln!(std::io::stderr(), "exhausted_memory_names_the_array: skipped: it needs lavapipe");
        return;
    }
    let arrays: String = (0..40).map(|k| format!("⭐ a{k} := full(30_000_000, {k}.5)\n")).collect();
    let shell = Shell::with(format!("PRECISION f32\n{arrays}"));
    let mut command = shell.limited("main.shm --device vulkan --threads 1", libc::RLIMIT_AS as _, 3 << 30);
    command.env("LP_NUM_THREADS", "1").env("MALLOC_ARENA_MAX", "1");
    crate::shell::finish(&mut command, "").fails(1, &["no room on the GPU for `a", "main.shm:", " MB"]);
}

#[test]
fn kernels_are_shown_in_both_languages() {
    let shell = Shell::with(SINES);
    for (form, word) in [("wgsl", "@compute"), ("msl", "kernel void")] {
        let done = shell.run(&format!("compile main.shm --gpu=metal --precision f32 --emit {form}"));
        assert!(done.ok().contains(word) && done.ok().contains("main.shm:3"), "{}", done.ok());
    }
    shell.run("compile main.shm --gpu=metal --emit ptx").fails(2, &["both CUDA and Metal"]);
    let kernels = shell.run("explain main.shm --device metal --precision f32 --json").json();
    assert!(kernels.as_array().unwrap().iter().any(|kernel| kernel["device"] == "metal"), "{kernels}");
}

#[test]
fn a_program_compiled_for_metal_runs_anywhere() {
    let shell = Shell::with(format!("PRECISION f32\n{SINES}"));
    shell.run("compile main.shm --gpu=metal").ok();
    for device in ["auto"].into_iter().chain(device().map(|_| DEVICE)) {
        let total = shell.run(&format!("run main.shmc --json --device {device}")).json()["total"].as_f64();
        assert!((total.unwrap() - 1000.0).abs() < 1e-2, "{total:?} on {device}");
    }
}

#[cfg(not(target_vendor = "apple"))]
#[test]
fn metal_is_an_error_off_a_mac() {
    Shell::with(SINES).run("run main.shm --precision f32 --device metal").fails(1, &["no Metal", "--device vulkan"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_missing_driver_is_an_error_and_doctor_says_so() {
    let shell = Shell::with(SINES);
    let without = |words: &[&str]| {
        crate::shell::finish(shell.command(words).env("VK_ICD_FILENAMES", shell.path("none.json")), "")
    };
    without(&["main.shm", "--precision", "f32", "--device", "vulkan"]).fails(1, &["no Vulkan device", "help:"]);
    assert!(without(&["doctor"]).stdout.contains("no GPU was found"));
}

#[test]
fn an_array_too_large_to_bind_is_refused_at_its_line() {
    let Some(found) = device() else { return };
    let program = format!("n := {}\n⭐ x := [f32(k) ∀ k ∈ 0..<n]\n", found.largest_array / 4 + 1);
    let done = Shell::with(program).run(&format!("run main.shm --device {DEVICE}"));
    done.fails(1, &["main.shm:2:", "this GPU can give a kernel"]);
}

#[test]
fn a_long_loop_gives_the_right_number_or_none() {
    let Some(_) = device() else { return };
    let program = "walk(start) :=\n    x := start\n    ∀ k ∈ 0..<100_000: x := (5 × x + 1) mod 65_536\n    x\n\
                   ⭐ ends := ∑ k ∈ 0..<4096: walk(k)\n";
    let (factor, offset) = (0..100_000).fold((1, 0), |(a, b), _| (5 * a % 65_536, (5 * b + 1) % 65_536));
    let ends: i64 = (0..4096).map(|k| (factor * k + offset) % 65_536).sum();
    let done = Shell::with(program).run(&format!("run main.shm --json --device {DEVICE}"));
    match done.status {
        Some(0) => assert_eq!(done.json(), json!({"ends": ends})),
        _ => done.fails(1, &["ended a loop early", "main.shm:"]),
    }
}
