//! How `auto` chooses.

use serde_json::json;

use crate::shell::{Done, Shell, finish};

/// A GPU is named that no machine has, so one seems present and none can be used.
fn with_broken_gpu(program: &str, line: &str) -> Done {
    let shell = Shell::with(program);
    finish(shell.command(&line.split(' ').collect::<Vec<_>>()).env("CUDA_VISIBLE_DEVICES", "4095"), "")
}

fn choice(program: &str) -> String {
    let kernels = with_broken_gpu(program, "explain main.shm --json --threads 4").json();
    let is_on_gpu = kernels.as_array().unwrap().iter().any(|kernel| kernel["device"] == "cuda");
    if is_on_gpu { "gpu" } else { "cpu" }.to_owned()
}

#[test]
fn auto_weighs_the_work_against_the_start_and_the_transfers() {
    let pairs = |n: u32| format!("x := linspace(0, 1, {n})\n⭐ y := [∑ j: exp(x[i] × x[j]) ∀ i ∈ 0..<{n}]\n");
    assert_eq!(choice(&pairs(1000)), "cpu");
    assert_eq!(choice(&pairs(300_000)), "gpu");
    assert_eq!(choice("⭐ y := linspace(0, 1, 4_000_000_000)\n"), "cpu", "fetching it takes longer than making it");
    assert_eq!(choice("⭐ y := ∑(sin(linspace(0, 1, 4_000_000_000)))\n"), "gpu");
}

#[test]
fn auto_honours_every_mark() {
    for program in [
        "ATTN_GPU y := sin(linspace(0, 1, 100))\n⭐ z := y\n",
        "INTER_AGENT_ATTENTION_GPU y := sin(linspace(0, 1, 100))\n⭐ z := y\n",
        "∀ x ∈ linspace(0, 1, 100) {PARALLEL_GPU}:\n    y := sin(x)\n⭐ z := y\n",
        "∀ x ∈ linspace(0, 1, 100) {CUDA_PARALLEL}:\n    y := sin(x)\n⭐ z := y\n",
    ] {
        assert_eq!(choice(program), "gpu", "{program}");
    }
    assert_eq!(choice("∀ x ∈ linspace(0, 1, 100) {PARALLEL}:\n    y := sin(x)\n⭐ z := y\n"), "cpu");
}

#[test]
fn auto_falls_back_and_says_why_but_a_named_device_does_not() {
    let program = "PRINT \"once\"\nATTN_GPU y := ∑ k ∈ 1..=1000: k\n⭐ z := y\n";
    let done = with_broken_gpu(program, "run main.shm --json");
    assert_eq!((done.json(), done.stderr.matches("once").count()), (json!({"z": 500_500}), 1));
    done.fails(0, &["warning: running on the CPU: ", "NVIDIA driver", "help: "]);
    with_broken_gpu(program, "run main.shm --device cuda").fails(1, &["error: ", "NVIDIA driver"]);
    assert_eq!(with_broken_gpu("⭐ z := ∑ k ∈ 1..=1000: k\n", "run main.shm").stderr, "", "small work asks for no GPU");
}
