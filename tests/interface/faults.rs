//! Disks, caches and files that fail.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::shell::{Shell, finish, npy};

/// Its kernel goes through the cache, where Shimmer is built with LLVM.
const SUM: &str = "ATTN n → 100_000\nx := [k mod 7 ∀ k ∈ 0..<n]\nPRINT ∑(x × reverse(x))";
const RUN: &str = "main.shm --device cpu";

fn sum() -> String {
    format!("{}\n", (0..100_000).map(|k| (k % 7) * ((99_999 - k) % 7)).sum::<i64>())
}

fn with_cache(shell: &Shell, cache: &str) -> Command {
    let mut command = shell.command(&RUN.split(' ').collect::<Vec<_>>());
    command.env("SHIMMER_CACHE_DIR", shell.path(cache));
    command
}

#[test]
#[cfg_attr(not(feature = "llvm"), ignore = "only machine code is cached without a GPU")]
fn a_cache_is_private_and_may_be_shared_or_damaged() {
    let shell = Shell::with(SUM);
    let runs: Vec<_> = (0..20).map(|_| with_cache(&shell, "cache").spawn().unwrap()).collect();
    for run in runs {
        let output = run.wait_with_output().unwrap();
        assert_eq!((output.stdout, output.stderr), (sum().into_bytes(), Vec::new()));
    }
    assert_eq!(fs::metadata(shell.path("cache/cpu")).unwrap().permissions().mode() & 0o777, 0o700);
    let entries: Vec<_> = fs::read_dir(shell.path("cache/cpu")).unwrap().map(|entry| entry.unwrap().path()).collect();
    let whole: Vec<_> = entries.iter().map(|entry| fs::read(entry).unwrap()).collect();
    assert!(!entries.is_empty());
    let damages: [fn(&mut Vec<u8>); 3] = [|code| code.truncate(100), Vec::clear, |code| code[200] ^= 1];
    for damage in damages {
        for (entry, mut code) in entries.iter().zip(whole.clone()) {
            damage(&mut code);
            fs::write(entry, code).unwrap();
        }
        assert_eq!(finish(&mut with_cache(&shell, "cache"), "").ok(), sum());
        assert!(entries.iter().zip(&whole).all(|(entry, code)| fs::read(entry).unwrap() == *code));
    }
}

#[test]
#[cfg_attr(not(feature = "llvm"), ignore = "only machine code is cached without a GPU")]
fn a_cache_that_cannot_be_written_only_costs_time() {
    let shell = Shell::with(SUM);
    // Not even root can make these.
    for cache in ["main.shm/cache", "/proc/cache"] {
        assert_eq!(finish(&mut with_cache(&shell, cache), "").ok(), sum());
    }
    let mut full = shell.limited(RUN, libc::RLIMIT_FSIZE as _, 100);
    assert_eq!(finish(full.env("SHIMMER_CACHE_DIR", shell.path("cache")), "").ok(), sum());
    assert_eq!(fs::read_dir(shell.path("cache/cpu")).unwrap().count(), 0);
}

#[test]
fn a_full_disk_is_an_error_and_keeps_the_old_file() {
    let program = "x:=uniform(9999)\nsave(\"old.npy\", x)\n".to_owned() + &"// filler\n".repeat(200);
    let shell = Shell::with(&program).file("old.npy", "precious").file("main.shmc", "");
    for (line, words) in
        [("main.shm", "old.npy"), ("fmt main.shm", "main.shm"), ("compile main.shm -o new.shmc", "new.shmc")]
    {
        finish(&mut shell.limited(line, libc::RLIMIT_FSIZE as _, 1000), "").fails(1, &[words]);
    }
    assert_eq!(fs::read(shell.path("old.npy")).unwrap(), b"precious");
    assert_eq!(fs::read_to_string(shell.path("main.shm")).unwrap(), program);
    assert_eq!(fs::read_dir(shell.path("")).unwrap().count(), 3);

    for program in ["PRINT 1", "⭐ y := 1"] {
        let shell = Shell::with(program);
        let mut command = shell.command(&["main.shm"]);
        finish(command.stdout(File::create("/dev/full").unwrap()), "").fails(1, &["cannot be", "disk is full"]);
    }
}

#[test]
fn an_array_too_large_for_the_gpu_is_named() {
    let program = "PRINT \"start\"\nwalk := cumsum(uniform([10^6, 10^6]), axis: 1)\nPRINT ∑(walk × reverse(walk))\n";
    let Some(shell) = Shell::with_cuda("an_array_too_large_for_the_gpu_is_named", program) else { return };
    shell.run("main.shm --device cuda").fails(1, &["no room on the GPU", "`walk`", "main.shm:2:", "8.0 TB"]);
}

#[test]
fn a_file_that_lies_about_its_size_is_refused() {
    let header = br#"{"a":{"dtype":"F64","shape":[100000000000],"data_offsets":[0,800000000000]}}"#;
    let files = [
        ("short.npy", npy("<f8", "(3,)", &[0; 16])),
        ("huge.npy", npy("<f8", "(100000000000,)", &[0; 16])),
        ("wraps.npy", npy("<f8", "(4294967296, 4294967296)", &[])),
        ("huge.safetensors", [&(header.len() as u64).to_le_bytes()[..], header, &[0; 16]].concat()),
        ("header.safetensors", [&u64::MAX.to_le_bytes()[..], header].concat()),
        ("cut.npz", b"PK\x03\x04\x14\x00\x00\x00".to_vec()),
        ("cut.json", b"{\"a\": [1, 2".to_vec()),
        ("cut.csv", b"a,b\n1,\"two".to_vec()),
    ];
    for (name, bytes) in files {
        let shell = Shell::with(format!("PRINT load(\"{name}\")")).file(name, bytes);
        finish(&mut shell.limited("main.shm", libc::RLIMIT_AS as _, 1 << 30), "").fails(1, &["main.shm:1:", name]);
    }
}

#[test]
fn names_and_texts_never_become_code() {
    let program = "rows := load(\"rows.csv\") // INJECTED */ \\\n\
                   INJECTED_name := rows[\"INJECTED\\\"); }}\"] // ??/\n\
                   ⭐ INJECTED_sum := ∑ i: sin(INJECTED_name[i]) × (rows.kind[i] = \"INJECTED\\n#error\") // \\ \n\
                   ASSERT INJECTED_name > 0, \"INJECTED\\n#error\"\n";
    let rows = "kind,\"INJECTED\"\"); }\"\n".to_owned() + &"\"INJECTED\n#error\",1.5\n".repeat(500);
    let shell = Shell::with(program).file("rows.csv", rows);
    for (flags, comment) in [("--gpu --emit cuda", "//"), ("--emit llvm", ";")] {
        let done = shell.run(&format!("compile main.shm {flags}"));
        let mentions: Vec<&str> = done.ok().lines().filter(|line| line.contains("INJECTED")).collect();
        assert!(!mentions.is_empty(), "the source is cited");
        for line in mentions {
            assert!(line.trim_start().starts_with(comment), "{line}");
            // C++ would take the next line into the comment.
            assert!(!line.trim_end().ends_with('\\') && !line.trim_end().ends_with("??/"), "{line}");
        }
    }
}

/// Runs on CUDA with a stand-in for the driver, which has one GPU, can describe it, and does nothing else.
#[cfg(feature = "cuda")]
fn with_driver(version: u32) -> crate::shell::Done {
    let table = include_str!("../../runtime/src/cuda/driver.rs").split("entry_points! {").nth(1).unwrap();
    let answers = [
        ("cuDriverGetVersion", format!("(int *version) {{ *version = {version}; return 0; }}")),
        ("cuMemHostAlloc", "(void **at, long n) { void *calloc(); *at = calloc(n, 1L); return 0; }".to_owned()),
        ("cuDeviceGetCount", "(int *count) { *count = 1; return 0; }".to_owned()),
        ("cuDeviceGetAttribute", "(int *value, int which) { *value = which == 76 ? 0 : 8; return 0; }".to_owned()),
    ];
    let define = |name: &str| {
        let answer = answers.iter().find(|(known, _)| *known == name);
        format!("int {name}{}\n", answer.map_or("() { return 0; }", |(_, answer)| answer))
    };
    let source: String = table.split('}').next().unwrap().split_whitespace().map(define).collect();
    let shell = Shell::with("PRINT ∑(sin(linspace(0, 1, 1000)))").file("driver.c", source);
    let shell = shell.file("toolkit/lib/libnvrtc.so.13", "");
    let flags = ["-shared", "-fPIC", "driver.c", "-o", "libcuda.so"];
    assert!(Command::new("cc").args(flags).current_dir(shell.path("")).status().unwrap().success());
    let mut command = shell.command(&["main.shm", "--device", "cuda"]);
    command.env_clear().env("LD_LIBRARY_PATH", shell.path("")).env("CUDA_HOME", shell.path("toolkit"));
    finish(command.env("SHIMMER_CACHE_DIR", shell.path("cache")), "")
}

#[test]
#[cfg(feature = "cuda")]
fn an_old_driver_is_named_with_its_remedy() {
    with_driver(11080).fails(1, &["driver is too old", "525 or later"]);
    if fs::exists("/usr/local/cuda").unwrap() {
        return eprintln!("skipped: a driver too old for its NVRTC, as a toolkit here may have one that suits it");
    }
    with_driver(12040).fails(1, &["libnvrtc.so.13", "needs a newer NVIDIA driver", "nvidia-cuda-nvrtc-cu12"]);
}
