//! `.shmc` files.

use std::fs;

use serde_json::{Value, json};
use shimmer_lang::{Inputs, ShimmerCompiler};

use crate::shell::Shell;

/// Made by release 0.1.0, and never to be made again. It is
/// `shimmer compile main.shm --gpu --arch 9.0 --seed 5 --set n=1000`, and holds its own sources.
const FORMAT_1: &[u8] = include_bytes!("fixtures/format1.shmc");

/// The manifest and the code, read as the page on the format says.
fn unpacked(bytes: &[u8]) -> (Value, &[u8]) {
    let (body, checksum) = bytes.split_at(bytes.len() - 32);
    assert_eq!((&body[..12], checksum), (&b"\x89SHMC\r\n\x1a\x01\0\0\0"[..], &blake3::hash(body).as_bytes()[..]));
    let (manifest, code) = body[28..].split_at(u64::from_le_bytes(body[12..20].try_into().unwrap()) as usize);
    assert_eq!(body[20..28], (code.len() as u64).to_le_bytes());
    (serde_json::from_slice(manifest).unwrap(), code)
}

#[test]
fn a_file_of_format_1_still_runs() {
    let shell = Shell::with("").file("old.shmc", FORMAT_1);
    assert_eq!(shell.run("old.shmc --json").json()["total"], 999 * 1000 * 1999 / 6);
    let program = ShimmerCompiler::new().compile_file(shell.path("old.shmc")).unwrap();
    assert_eq!(program.run(Inputs::new().with("n", 4i64)).unwrap()["total"].as_scalar(), Some(14i64));
    assert_eq!(unpacked(FORMAT_1).0["kernels"][0]["form"], "cubin");
}

#[test]
fn it_runs_without_its_source_or_its_modules() {
    let main = "USE \"lib/a.shm\"\nUSE \"b.shm\"\nATTN k → 1\n⭐ y := f(0..<1000)[k] + base\n";
    let shell = Shell::with("").file("src/main.shm", main).file("src/b.shm", "base := 7");
    let shell = shell.file("src/lib/a.shm", "USE \"../b.shm\"\nf(x) := cumsum(x) × base");
    assert_eq!(shell.run("compile src/main.shm").ok(), "");
    let bytes = fs::read(shell.path("src/main.shmc")).unwrap();
    let names: Vec<Value> =
        unpacked(&bytes).0["files"].as_array().unwrap().iter().map(|file| file["name"].clone()).collect();
    assert_eq!(names, ["main.shm", "lib/a.shm", "lib/../b.shm"]);

    let shell = Shell::with("PRINT 0").file("p.shmc", &bytes).file("renamed.bin", &bytes).file("b.shm", "base := 0");
    assert_eq!(shell.run("p.shmc").ok(), "y = 14\n");
    assert_eq!(shell.run("run renamed.bin --set k=3").ok(), "y = 49\n");
    assert!(shell.run("bench p.shmc --runs 1 --json").json()["median_s"].is_f64());
    assert!(shell.run("explain p.shmc").ok().contains(".shm:"));
    shell.run("p.shmc --set k=1000").fails(1, &["main.shm:4:", "f(0..<1000)[k]"]);
    shell.run("compile p.shmc -o again.shmc").ok();
    assert_eq!(fs::read(shell.path("again.shmc")).unwrap(), bytes);
}

#[test]
fn flags_are_kept_until_a_run_gives_others() {
    let shell = Shell::with("ATTN n → 1\nATTN who: text\nPRINT who, 1 / 3 + zeros(n), uniform()\n");
    let flags = "--precision f32 --seed 9 --set n=2 --set who=Ada";
    shell.run(&format!("compile main.shm {flags}")).ok();
    assert!(shell.run("main.shmc").ok().starts_with("Ada [0.333333, 0.333333] "));
    assert_eq!(shell.run("main.shmc").ok(), shell.run(&format!("main.shm {flags}")).ok());
    let others = "--precision f64 --seed 0 --set n=1 --set who=Bo";
    assert_eq!(shell.run(&format!("main.shmc {others}")).ok(), shell.run(&format!("main.shm {others}")).ok());
}

#[test]
fn data_is_read_afresh_from_beside_the_file() {
    let shell = Shell::with("USE \"lib/m.shm\"\n⭐ y := ∑ t.a\n").file("lib/m.shm", "t := load(\"../t.csv\")");
    let shell = shell.file("t.csv", "a\n1\n2\n").file("out/keep", "");
    shell.run("compile main.shm -o out/p.shmc").fails(0, &["warning", "t.csv"]);
    shell.run("out/p.shmc").fails(1, &["t.csv", "no such file"]);
    let shell = shell.file("out/t.csv", "b,a\n0,10\n0,20\n0,30\n");
    assert_eq!(shell.run("out/p.shmc").ok(), "y = 60.0\n");
    shell.file("out/t.csv", "b\n1\n").run("out/p.shmc").fails(1, &["main.shm:2:", "no field `a`"]);
}

#[test]
fn a_damaged_or_newer_file_says_so() {
    let refused = |bytes: &[u8], words: &str| {
        Shell::with("").file("p.shmc", bytes).run("p.shmc").fails(1, &["p.shmc", words, "help:"]);
    };
    let mut changed = FORMAT_1.to_vec();
    changed[200] ^= 1;
    refused(&changed, "damaged");
    refused(&[FORMAT_1, b"\n"].concat(), "damaged");
    refused(&FORMAT_1[..1000], "cut short");
    refused(b"", "cut short");
    refused(b"PRINT 1", "not a compiled");
    let newer = [&FORMAT_1[..8], &[2, 0, 0, 0], &[0xff; 40][..]].concat();
    refused(&[&newer, &blake3::hash(&newer).as_bytes()[..]].concat(), "format 2");
}

#[test]
fn nothing_is_overwritten_by_mistake() {
    let shell = Shell::with("PRINT oops").file("main.shmc", "old").file("good.shm", "PRINT 1");
    shell.run("compile main.shm").fails(1, &["oops"]);
    shell.run("compile good.shm -o ./good.shm").fails(2, &["itself"]);
    shell.run("compile good.shm -o absent/p.shmc").fails(1, &["absent"]);
    shell.run("compile -").fails(2, &["-o"]);
    assert_eq!(
        [fs::read(shell.path("main.shmc")).unwrap(), fs::read(shell.path("good.shm")).unwrap()],
        [&b"old"[..], b"PRINT 1"]
    );
}

#[cfg(feature = "cuda")]
#[test]
fn gpu_kernels_are_the_same_each_time_and_the_cpu_can_do_without_them() {
    use std::io::Write;

    let shell = Shell::with("ATTN a → 2.0\n⭐ y := (a × linspace(0, 1, 5001))[2500:]\n")
        .file("open.shm", "ATTN x: f32[n]\n⭐ y := 2x");
    shell.run("compile open.shm --gpu").fails(0, &["holds no kernels", "--set"]);
    let done = shell.run("compile main.shm --gpu --arch 8.0,8.6,9.0");
    if let Err(why) = shimmer_runtime::cuda::Nvrtc::load() {
        writeln!(std::io::stderr(), "gpu_kernels_are_the_same_each_time: skipped: {why}").unwrap();
        return done.fails(1, &["NVRTC"]);
    }
    let bytes = fs::read(shell.path("main.shmc")).unwrap();
    let (manifest, code) = unpacked(&bytes);
    let kernels = manifest["kernels"].as_array().unwrap();
    let own = kernels.iter().filter(|kernel| kernel["source"] == kernels[0]["source"]);
    let forms: Value = own.map(|kernel| json!([kernel["form"], kernel["architecture"]])).collect();
    assert_eq!(forms, json!([["cubin", 80], ["cubin", 90], ["ptx", 90]]));
    assert_eq!(kernels.len(), 6, "one set has `a` as a constant, and one takes it");
    assert!(code.starts_with(b"\x7fELF"));
    shell.run("compile main.shm --gpu --arch 80,sm_90 -o again.shmc --threads 3").ok();
    assert!(fs::read(shell.path("again.shmc")).unwrap() == bytes);
    assert_eq!(shell.run("main.shmc --json").json()["y"][0], 1.0);
    shell.run("compile main.shm --arch 7.1").fails(1, &["7.1", "9.0"]);
}

#[test]
fn emitted_code_cites_its_source() {
    let shell = Shell::with("ATTN x: f32[n]\nu := exp(x) // C:\\\n⭐ y := u / ∑(u)\n");
    for form in ["ir", "cuda"] {
        let done = shell.run(&format!("compile main.shm --gpu --emit {form} --set x=[1,2,3] -O0"));
        let comments: Vec<&str> = done.ok().lines().filter(|line| line.trim().starts_with("//")).collect();
        for cited in ["main.shm:2: u := exp(x)", "main.shm:3: ⭐ y := u / ∑(u)"] {
            assert!(comments.iter().any(|line| line.contains(cited)), "{}", done.ok());
        }
    }
    #[cfg(feature = "cuda")]
    if let Ok(nvrtc) = shimmer_runtime::cuda::Nvrtc::load() {
        let text = shell.run("compile main.shm --emit cuda -O0").ok().to_owned();
        let ptx = nvrtc.ptx(&shimmer_runtime::device::KernelSource { text, ..Default::default() }, 80).unwrap();
        assert!(ptx.matches(".entry").count() > 1, "the kernels make one translation unit");
    }
}
