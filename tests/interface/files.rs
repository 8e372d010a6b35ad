//! Programs that read what they save, and so need a folder of their own.

use serde_json::json;

use crate::shell::Shell;

#[test]
fn a_load_sees_the_saves_before_it_and_none_after() {
    let program = "\
        save(\"x.npy\", [1, 2])\n\
        ⭐ first: int[n] := load(\"x.npy\")\n\
        save(\"x.npy\", [3 + 4im])\n\
        second: complex[m] := load(\"x.npy\")\n\
        ⭐ size := |second|\n";
    let shell = Shell::with(program);
    for line in ["main.shm --json", "main.shm --json -O0", "main.shm --json --device rehearsal"] {
        assert_eq!(shell.run(line).json(), json!({"first": [1, 2], "size": [5.0]}), "{line}");
    }
}

#[test]
fn a_turn_loads_what_the_last_one_saved() {
    let program = "∀ k ∈ 0..<3:\n    x: int[n] := load(\"x.json\")\n    PRINT x\n    save(\"x.json\", append(x, k))\n";
    let shell = Shell::with(program).file("x.json", "[7]");
    assert_eq!(shell.run("main.shm").ok(), "[7]\n[7, 0]\n[7, 0, 1]\n");
}

#[test]
fn bench_reads_in_every_run() {
    let shell = Shell::with("save(\"x.npy\", [1, 2])\nx: int[n] := load(\"x.npy\")\nASSERT ∑(x) = 3\n");
    assert_eq!(shell.run("bench main.shm --runs 3 --json").json()["runs"], 3);
}
