//! Programs and files past each limit, and some that are large but within them. All run under a cap on memory.

use crate::shell::{Done, Shell, finish};

const MEMORY: u64 = 2 << 30;

fn run(shell: &Shell) -> Done {
    finish(&mut shell.limited("main.shm --device interp --threads 2", libc::RLIMIT_AS as _, MEMORY), "")
}

#[track_caller]
fn refuses(program: &str, words: &[&str]) {
    let done = run(&Shell::with(program));
    done.fails(1, words);
    assert!(done.stderr.len() < 50_000, "the report has {} bytes", done.stderr.len());
}

/// `#` is the line's number, and `@` that of the line before.
fn lines(count: usize, line: &str) -> String {
    (0..count).map(|k| line.replace('#', &(k + 1).to_string()).replace('@', &k.to_string()) + "\n").collect()
}

#[test]
fn source_has_a_size() {
    refuses(&"// filler\n".repeat(900_000), &["main.shm", "8 MiB"]);
    refuses("USE \"/dev/zero\"", &["main.shm:1:", "8 MiB"]);
    Shell::with("").run("run /dev/zero").fails(1, &["8 MiB"]);
}

#[test]
fn nesting_has_a_depth() {
    for (opener, closer) in [("(", ")"), ("[", "]"), ("-", ""), ("2^", ""), ("x ↦ ", "")] {
        refuses(&format!("y := {}1{}", opener.repeat(20_000), closer.repeat(20_000)), &["main.shm:1:", "200 deep"]);
    }
}

#[test]
fn a_flat_sum_is_not_nesting() {
    let terms: Vec<String> = (1..=5000).map(|k| format!("{k}x")).collect();
    let program = format!("ATTN x → 2.0\ny := {}\nPRINT y, ∂y/∂x", terms.join(" + "));
    assert_eq!(run(&Shell::with(program)).ok(), "25005000.0 12502500.0\n");
}

#[test]
fn a_chain_of_steps_has_a_length() {
    let line = format!("y := y{}\n", " + x".repeat(9000));
    refuses(&format!("ATTN x → 2.0\ny := x\n{}PRINT ∂y/∂x", line.repeat(13)), &["main.shm:14:", "100000 steps"]);
}

#[test]
fn recursion_and_specialization_end() {
    refuses("f(n) := f(n + 1) + 1\nPRINT f(1)", &["main.shm:1:", "100000 deep"]);
    refuses("f(x, n) := IF n = 0 → 0 ELSE f([x], n - 1)\nPRINT f(1, randint(0, 4))", &["main.shm:2:", "calls itself"]);
    refuses(&format!("f0(x) := x\n{}PRINT f40(1.5)", lines(40, "f#(x) := f@(x) + f@(x + 1)")), &["too many"]);
}

#[test]
fn values_cannot_double_for_ever() {
    let doubled = |first: &str, step: &str, times| format!("t := {first}\n{}PRINT t", lines(times, step));
    refuses(&doubled("1", "t := (t, t)", 40), &["main.shm:18:", "100000 fields"]);
    refuses(&doubled("{a: 1}", "t.b# := t", 40), &["100000 fields"]);
    refuses(&doubled("1", "t := (t, 1)", 1000), &["main.shm:202:", "200 deep"]);
    refuses(&doubled("1", "t := [t]", 100), &["main.shm:66:", "64 axes"]);
    refuses(&doubled("\"ab\"", "t := t + t", 50), &["main.shm:27:", "64 MiB"]);
    refuses("t := \"ab\"\n∀ k ∈ 0..<50: t := t + t\nPRINT t", &["main.shm:2:", "64 MiB"]);
    refuses(&doubled("ones(2)", "t := concat(t, t)", 70), &["main.shm:61:", "2⁶⁰ elements"]);
}

#[test]
fn no_size_wraps_around() {
    let late = "n := 4e9 + randint(0, 1)\nPRINT length(flatten(zeros([n, n, n])))";
    for program in ["PRINT mean(ones([4e9, 4e9, 4e9]))", "PRINT length(kron(ones(4e9), ones(4e9)))", late] {
        refuses(program, &["2⁶⁰ elements"]);
    }
}

#[test]
fn arrays_and_data_fit_memory() {
    refuses("x := [1.0]\n⟲: x := concat(x, x + 1); IF x[0] > 2: BREAK\nPRINT x", &["main.shm:2:", "`x`", "no room"]);
    refuses("PRINT load(\"/dev/zero\")", &["main.shm:1:", "a quarter"]);
}

#[test]
fn only_the_first_errors_are_given() {
    let done = run(&Shell::with(lines(3000, "x# := y# + 1")));
    done.fails(1, &["`y100`"]);
    assert_eq!(done.stderr.matches("error: ").count(), 100);
}
