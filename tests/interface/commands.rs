//! Each command's output and exit status.

use std::fs;
use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::shell::{Shell, finish};

const SQUARES: &str = "ATTN x: real[n]\n⭐ total := ∑ x²\n";
const GREETING: &str = "PRINT \"hello\"\n⭐ n := 6 × 7\n⭐ halves := [1, 3] / 2\n⭐ word := \"done\"\n";
const ENDLESS: &str = "∀ k ∈ 0..<1_000_000_000_000:\n    PRINT k\n";

#[test]
fn run_prints_lines_and_then_outputs() {
    let shell = Shell::with(GREETING);
    let expected = "hello\nn = 42\nhalves = [0.5, 1.5]\nword = \"done\"\n";
    for line in ["run main.shm", "main.shm", "-O0 --threads 2 main.shm", "--color never run main.shm --device cpu"] {
        let done = shell.run(line);
        assert_eq!((done.ok(), &*done.stderr), (expected, ""), "{line}");
    }
    assert_eq!(finish(&mut shell.command(&["-"]), GREETING).ok(), expected);
}

#[test]
fn json_has_standard_output_to_itself() {
    let done = Shell::with(GREETING).run("run main.shm --json");
    assert_eq!(done.json(), json!({"n": 42, "halves": [0.5, 1.5], "word": "done"}));
    assert_eq!(done.stderr, "hello\n");
}

#[test]
fn eval_prints_its_value() {
    let shell = Shell::with("");
    let eval = |words: &[&str]| finish(&mut shell.command(&[&["eval"], words].concat()), "").ok().to_owned();
    assert_eq!(eval(&["∑ k ∈ 1..=100: k"]), "5050\n");
    assert_eq!(eval(&["-O0", "-1 + 3"]), "2\n");
    assert_eq!(eval(&["1 / 3", "--precision", "f32"]), "0.333333\n");
    assert_eq!(eval(&["1 / 4", "--json"]), "{\"value\": 0.25}\n");
}

#[test]
fn out_writes_files_in_place_of_printing() {
    let shell = Shell::with(GREETING);
    assert_eq!(shell.run("run main.shm --out results/today").ok(), "hello\n");
    let read = |name: &str| fs::read(shell.path("results/today").join(name)).unwrap();
    assert!(read("n.npy").ends_with(&42i64.to_le_bytes()));
    assert!(String::from_utf8_lossy(&read("n.npy")).contains("'shape': ()"));
    assert!(read("halves.npy").ends_with(&[0.5f64, 1.5].map(f64::to_le_bytes).concat()));
    assert_eq!(read("word.json"), b"\"done\"\n");
    shell.run("run main.shm --out main.shm/results").fails(1, &["main.shm/results", "cannot be made"]);
}

#[test]
fn paths_start_in_the_programs_folder() {
    let program = "rows := load(\"in.csv\")\nsave(\"out.json\", 2 × rows.x)\n";
    let shell = Shell::with("").file("work/double.shm", program).file("work/in.csv", "x,y\n1,0\n2.5,0\n");
    shell.run("work/double.shm").ok();
    let saved: Value = serde_json::from_slice(&fs::read(shell.path("work/out.json")).unwrap()).unwrap();
    assert_eq!(saved, json!([2.0, 5.0]));
}

#[test]
fn trace_shows_watched_bindings() {
    let shell = Shell::with("◊ watched := 40 + 2\n⭐ y := watched\n");
    assert_eq!(shell.run("main.shm").stderr, "");
    shell.run("main.shm --trace").fails(0, &["watched", "42"]);
}

#[test]
fn check_lists_diagnostics_for_each_file() {
    let shell = Shell::with(SQUARES).file("bad.shm", "α := 1\n⭐ β := α + missing\n");
    assert_eq!(shell.run("check main.shm --json").json(), json!([]));
    let done = shell.run("check main.shm bad.shm --json");
    done.fails(1, &[]);
    let found: Vec<Value> = serde_json::from_str(&done.stdout).unwrap();
    let [error] = &found[..] else { panic!("{found:?}") };
    let place = ["severity", "file", "line", "column"].map(|key| error[key].clone());
    assert_eq!(place, [json!("error"), json!("bad.shm"), json!(2), json!(12)]);
    assert!(error["message"].as_str().unwrap().contains("missing") && error.get("help").is_some());
}

#[test]
fn bench_gives_its_figures_and_repeats_no_effect() {
    let shell = Shell::with("ATTN x: real[n]\nPRINT \"once\"\n⭐ y := 2x\n");
    let x = format!("x=[{}]", vec!["1.5"; 1000].join(","));
    let done = shell.run(&format!("bench main.shm --runs 4 --json --out out --set {x}"));
    let figures = done.json();
    assert_eq!((&figures["device"], &figures["runs"], &figures["launches"]), (&json!("interp"), &json!(4), &json!(1)));
    assert!((16_000..17_000).contains(&figures["peak_bytes"].as_u64().unwrap()), "{figures}");
    let seconds = |key: &str| figures[key].as_f64().unwrap();
    assert!(seconds("min_s") <= seconds("median_s") && seconds("compile_s") > 0.0);
    assert_eq!(done.stderr, "once\n");
    assert!(fs::read(shell.path("out/y.npy")).unwrap().ends_with(&3f64.to_le_bytes()));
}

#[test]
fn compile_needs_no_gpu_and_no_inputs() {
    let shell = Shell::with(SQUARES);
    let ir = shell.run("compile main.shm --emit ir");
    assert!(ir.ok().starts_with("// 1024 stands in for n") && ir.ok().contains("total := "), "{}", ir.ok());
    assert!(!shell.run("compile main.shm --emit ir --set x=[1,2]").ok().contains("stands in"));
    assert_eq!(shell.run("compile --gpu main.shm --emit cuda -o kernels.cu").ok(), "");
    let source = fs::read_to_string(shell.path("kernels.cu")).unwrap();
    assert!(source.contains("__global__") && source.contains("main.shm:2"), "{source}");
}

#[cfg(feature = "cuda")]
#[test]
fn compile_writes_ptx() {
    use std::io::Write;

    let done = Shell::with(SQUARES).run("compile main.shm --gpu=cuda --emit ptx");
    if let Err(why) = shimmer_runtime::cuda::Nvrtc::load() {
        writeln!(std::io::stderr(), "compile_writes_ptx: skipped: {why}").unwrap();
        return done.fails(1, &["NVRTC"]);
    }
    assert!(done.ok().contains(".entry shimmer_kernel_"), "{}", done.ok());
}

#[test]
fn explain_names_each_kernels_line_and_device() {
    let shell = Shell::with(SQUARES);
    for (device, shown) in [("auto", "interp"), ("cuda", "cuda")] {
        let kernels = shell.run(&format!("explain main.shm --json --device {device}")).json();
        assert_eq!((&kernels[0]["line"], &kernels[0]["device"]), (&json!(2), &json!(shown)));
    }
    assert!(shell.run("explain main.shm").ok().starts_with("main.shm:2  interp  "));
}

#[test]
fn explain_says_why_a_loop_is_sequential_and_an_array_is_kept() {
    let shell = Shell::with(concat!(
        "ATTN x: f64[500]\n",
        "w := exp(sin(x))\n",
        "gaps := x²\n",
        "⭐ near := [∑ j: w[j] × |gaps[i] - x[j]| ∀ i ∈ 0..<500]\n",
        "y := x\n",
        "∀ i ∈ 1..<500:\n",
        "    y[i] := y[i - 1] / 2\n",
        "total := 0.0\n",
        "∀ v ∈ y: total += v\n",
        "⭐ result := total\n",
    ));
    let done = shell.run("explain main.shm");
    let lines: Vec<String> =
        done.ok().lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for expected in [
        "main.shm:4 interp",
        "main.shm:6 ∀ i ∈ 1..<500 sequential one turn writes `y[i]`, and another reads it in `y[i - 1]` (main.shm:7)",
        "main.shm:9 ∀ v ∈ y parallel `total` only accumulates",
        "main.shm:2 w f64[500] computing it where it is read would take 500 times the work (main.shm:4)",
        "main.shm:4 near f64[500] it is an output",
    ] {
        assert!(lines.iter().any(|line| line.starts_with(expected)), "{expected:?} is not in {lines:#?}");
    }
    assert!(done.ok().contains("; from main.shm:3-4\n") && !done.ok().contains("gaps"));
    assert!(shell.run("explain main.shm -O0").ok().contains("-O0 fuses nothing"));
    let kernels = shell.run("explain main.shm --json").json();
    let near = kernels.as_array().unwrap().iter().find(|kernel| kernel["line"] == 4).unwrap();
    assert_eq!((&near["lines"], &near["arrays"][0]["name"]), (&json!([3, 4]), &json!("near")));
}

#[test]
fn profile_writes_a_trace() {
    let shell = Shell::with("x := linspace(0, 1, 5000)\n⭐ y := exp(x)\n");
    shell.run("run main.shm --profile=trace.json").fails(0, &["bandwidth", "main.shm:2"]);
    let trace: Value = serde_json::from_slice(&fs::read(shell.path("trace.json")).unwrap()).unwrap();
    let event = &trace["traceEvents"][0];
    assert_eq!((&event["name"], &event["ph"]), (&json!("main.shm:2"), &json!("X")));
    assert_eq!(event["args"]["bytes"], 40_000);
}

#[test]
fn doctor_tries_what_is_there_and_says_how_to_get_the_rest() {
    let done = Shell::with("").run("doctor");
    let lines: Vec<&str> = done.ok().lines().collect();
    assert!(lines[0].ends_with(env!("CARGO_PKG_VERSION")) && lines[1].starts_with("cpu") && lines[2].contains("ok:"));
    let missing: Vec<_> = lines.windows(2).filter(|pair| pair[0].contains("missing:")).collect();
    assert!(!missing.is_empty() && missing.iter().all(|pair| pair[1].contains("to mend it:")), "{}", done.ok());
    #[cfg(feature = "cuda")]
    {
        let nvrtc = lines.iter().find(|line| line.starts_with("NVRTC")).unwrap();
        assert_eq!(nvrtc.contains("missing"), shimmer_runtime::cuda::Nvrtc::load().is_err(), "{nvrtc}");
    }
}

#[test]
fn completions_are_written_for_each_shell() {
    let shell = Shell::with("");
    for name in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let done = shell.run(&format!("completions {name}"));
        assert!(done.ok().contains("doctor") && done.ok().contains("memory-limit"), "{name}");
    }
    shell.run("completions teletype").fails(2, &["zsh"]);
    #[cfg(unix)]
    {
        let ask = "COMP_WORDS=(shimmer run --dev); COMP_CWORD=2; _shimmer shimmer --dev run; echo ${COMPREPLY[@]}";
        let script = format!("{}\n{ask}", shell.run("completions bash").ok());
        let output = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "--device\n");
    }
}

#[test]
fn a_wrong_call_exits_with_2() {
    let shell = Shell::with(GREETING);
    shell.run("run absent.shm").fails(2, &["absent.shm", "no such file"]);
    shell.run("check absent.shm").fails(2, &["absent.shm"]);
    shell.run("run main.shm --device abacus").fails(2, &["abacus", "cuda:N"]);
    shell.run("run main.shm --set n").fails(2, &["NAME=VALUE"]);
    for line in ["rnu main.shm", "run", "run main.shm -O4", "run main.shm --threads 0", "bench main.shm --runs 0"] {
        shell.run(line).fails(2, &[]);
    }
}

#[test]
fn a_device_asked_for_by_name_never_falls_back() {
    let shell = Shell::with(GREETING);
    let done = shell.run("run main.shm --device cuda");
    done.fails(1, &["error:", "help:"]);
    assert_eq!(done.stdout, "");
    finish(shell.command(&["main.shm"]).env("SHIMMER_DEVICE", "cuda"), "").fails(1, &["error:", "help:"]);
    finish(shell.command(&["main.shm", "--device", "auto"]).env("SHIMMER_DEVICE", "cuda"), "").ok();
}

#[test]
fn memory_that_runs_out_is_an_error_at_its_line() {
    let shell = Shell::with("ATTN n → 1000\n⭐ x := linspace(0, 1, n)\n");
    shell.run("main.shm --memory-limit 9kB").ok();
    shell.run("main.shm --memory-limit 7kB").fails(1, &["main.shm:2:", "`x`", "8000 bytes", "7000"]);
    shell.run("main.shm --set n=100000000000000").fails(1, &["main.shm:2:", "`x`", "800.0 TB"]);
}

#[test]
fn colour_is_for_terminals_unless_asked_for() {
    let shell = Shell::with("⭐ y := missing\n");
    assert!(!shell.run("check main.shm").stderr.contains('\x1b'));
    assert!(shell.run("check --color main.shm").stderr.contains('\x1b'));
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let shell = Shell::with(ENDLESS);
    let mut child = shell.command(&["main.shm"]).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "0");
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), &b""[..]));
}

#[cfg(unix)]
#[test]
fn an_interrupt_exits_with_130() {
    use std::os::unix::process::CommandExt;

    let shell = Shell::with(ENDLESS);
    let mut command = shell.command(&["main.shm"]);
    let heed_interrupts = || {
        // SAFETY: `signal` may be called between `fork` and `exec`. Tests that run in the background ignore SIGINT.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        Ok(())
    };
    // SAFETY: as above.
    let mut child = unsafe { command.pre_exec(heed_interrupts) }.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.next().unwrap().unwrap();
    // SAFETY: the process is our child, and has not been waited for.
    unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGINT) };
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

#[test]
fn machine_code_is_shown_and_made_only_where_it_pays() {
    let shell = Shell::with("ATTN n → 100\n⭐ total := ∑ k ∈ 0..<n: exp(-k / n)\n");
    let listing = shell.run("compile main.shm --emit llvm").ok().to_owned();
    assert!(listing.starts_with("; kernel_") && listing.contains(" x double>"), "{listing}");
    if !cfg!(feature = "llvm") {
        shell.run("compile main.shm --emit asm").fails(1, &["without LLVM"]);
        return eprintln!("skipped: the rest, as the `llvm` feature is off");
    }
    assert!(shell.run("compile main.shm --emit asm").ok().contains("shimmer_kernel:"));
    let device = |flags: &str| shell.run(&format!("bench main.shm --runs 1 --json {flags}")).json()["device"].clone();
    assert_eq!(
        [device("--device auto"), device("--device interp"), device("--device cpu")],
        ["interp", "interp", "cpu"]
    );
    assert_eq!(device("--device auto --set n=30000000"), "cpu");
    let total = |threads: u32| {
        shell.run(&format!("run main.shm --json --device cpu --set n=3000001 --threads {threads}")).json()
    };
    let exact = (1.0 - (-1f64).exp()) / -(-1.0 / 3000001f64).exp_m1();
    assert!((total(1)["total"].as_f64().unwrap() / exact - 1.0).abs() < 1e-12);
    assert_eq!(total(1), total(3));
}
