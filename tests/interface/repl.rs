//! The REPL, from a pipe.

use std::fs;
use std::io::{BufRead, BufReader, Write};

use crate::shell::{Done, Shell, finish};

fn session(shell: &Shell, flags: &[&str], input: &str) -> Done {
    finish(&mut shell.command(&[&["repl"], flags].concat()), input)
}

#[track_caller]
fn shows(input: &str, expected: &str) {
    for device in ["cpu", "rehearsal"] {
        let done = session(&Shell::with(""), &["--device", device], input);
        assert_eq!((done.ok(), &*done.stderr), (expected, ""), "on {device}");
    }
}

/// The launches of each `:time`.
fn launches(done: &Done) -> Vec<u64> {
    let counts = done.ok().lines().filter_map(|line| line.split_once("launches: ")?.1.split_once(';'));
    counts.map(|(count, _)| count.parse().unwrap()).collect()
}

#[test]
fn a_bare_command_is_the_repl() {
    for words in [&[][..], &["--precision", "f32"], &["--color=never"]] {
        assert_eq!(finish(&mut Shell::with("").command(words), "x := 6\nx × 7").ok(), "42\n");
    }
}

#[test]
fn entries_span_lines_as_statements_do_in_a_file() {
    let input = "/// Counts.\nf(n) :=\n    t := 0\n\n    // a comment\n    ∀ k ∈ 0..=n:\n        t += k\n    t\nf(4)\n\
        A := [[1, 2],\n[3, 4]\n]\nA[1, 0]\nIF f(1) > 5 → s := \"big\"\nELSE → s := \"small\"\ns\n\
        y := 1\n    + 2\ny\n||| b |||\nz := y + 1\n\nw := z + 1\n|||\nb.w\nr := {\n  a: 1\n}\nr\n";
    shows(input, "10\n3\n\"small\"\n3\n5\n{a: 1}\n");
}

#[test]
fn a_writer_may_wait_for_each_answer() {
    let shell = Shell::with("");
    let mut child = shell.command(&["repl"]).spawn().unwrap();
    let (mut input, mut lines) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for (question, answer) in [("1 + 1\n", "2"), ("∀ k ∈ [5]:\n    PRINT k\n\n", "5")] {
        input.write_all(question.as_bytes()).unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), answer);
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn derivatives_follow_earlier_entries() {
    shows("x := 3.0\nu := x²\ny := u × x\n∂y/∂x\n∂y/∂u\n∂²y/∂x²\n", "27.0\n3.0\n18.0\n");
    shows("a := [1.0, 2.0]\nx := 2.0\ny := ∑(a × x²)\na := 0\n∂y/∂x\n", "12.0\n");
    shows("k := 2.0\nI := ∫ exp(-k × t) dt from 0 to ∞\nPRINT \"{I:.6f} {∂I/∂k:.6f}\"\n", "0.500000 -0.250000\n");
    shows("x := [-1.0, 2.0, 3.0]\nv := x[x > 0]\ns := ∑ v²\nPRINT ∂s/∂x, length(v)\n", "[0.0, 4.0, 6.0] 2\n");
    session(&Shell::with(""), &[], "x := 1.0\ny := x²\nx := 2.0\n∂y/∂x\n").fails(1, &["bound again"]);
}

#[test]
fn no_effect_is_repeated() {
    let input = "x := 2.0\nf(v) :=\n    PRINT \"called\"\n    v²\ny := f(x)\n\
        p := y\n∀ k ∈ 0..<2:\n    PRINT \"turn\", k\n    p := p × x\np\n∂p/∂x\ny\n";
    shows(input, "called\nturn 0\nturn 1\n16.0\n32.0\n4.0\n");
}

#[test]
fn a_file_is_read_when_its_entry_runs_and_never_again() {
    let shell = Shell::with("").file("d.json", "[1.0, 2.0]");
    let input = "w := 3.0\na := load(\"d.json\")\n\
        g(k) :=\n    v: real[n] := load(\"{k}.json\")\n    ∑(v × w²)\nnames := sort([\"d\"])\ny := g(names[0])\n\
        save(\"d.json\", [10.0, 20.0, 30.0])\nPRINT a, ∂y/∂w\nb := load(\"d.json\")\n:type b[1:]\n∑ b\n";
    assert_eq!(session(&shell, &[], input).ok(), "[1.0, 2.0] 18.0\nreal[2]\n60.0\n");
}

#[test]
fn draws_are_those_of_the_same_lines_in_a_file() {
    let lines =
        "a := normal([3])\nb := uniform()\nPRINT a, b\nc := randint(0, 1000)\ny := ∑(a × b)\nPRINT a, b, c, ∂y/∂a\n";
    let shell = Shell::with(lines);
    let with_asides = lines.replacen("b :=", ":type normal()\n:explain normal()\nq := [normal()][5]\nb :=", 1);
    let done = session(&shell, &["--seed", "7"], &with_asides);
    let printed: Vec<&str> = done.stdout.lines().filter(|line| line.starts_with('[')).collect();
    assert_eq!(printed, shell.run("run main.shm --seed 7").ok().lines().collect::<Vec<_>>());
}

#[test]
fn what_is_bound_is_not_computed_again() {
    let input = "x := linspace(0, 1, 5000)\n:time s := ∑ sin(x)\n:time s\nt := 2s\n:time ∂t/∂s\n\
        n := count(x > 0.5) + 1\n:time n + 1\nmake(v) :=\n    m := ∑ v²\n    k ↦ k × m\nf := make(x)\n:time f(2)\n\
        p := x\n∀ k ∈ 0..<20:\n    loss := ∑ p²\n    p ×= 0.5\n:time loss[-1] + p[3]\n";
    let counts = launches(&session(&Shell::with(""), &[], input));
    assert!(counts[0] > 0 && counts[1..] == [0; 5], "{counts:?}");
}

#[test]
fn what_is_too_large_stays_a_formula() {
    let input = "k := 0..<10^12\nk[7]\nA[i ∈ 0..<2000, j ∈ 0..<2000] := i × j\nA[3, 5]\n\
        ∀ n ∈ 1..<4: v := zeros(n)\np := zeros(10_000)\n∀ n ∈ 0..<1000:\n    g := p + 1\n    p := g\np[0]\n";
    let done = session(&Shell::with(""), &["--memory-limit", "1M"], input);
    assert_eq!(done.ok(), "7\n15\n1000.0\n");
    assert_eq!(done.stderr.matches("kept as a formula").count(), 1, "{}", done.stderr);
}

#[test]
fn a_failed_entry_binds_nothing_and_loses_nothing() {
    let input = "x := [1, 2]\nk := ∑ x\nx := oops\nx := 5; y := [7, 8][k]\nx := (\nz := 1\n:nonsense\nPRINT x, z\ny\n";
    let done = session(&Shell::with(""), &[], input);
    done.fails(1, &["`oops` is not defined", "<entry 4>:1:", "never closed", "`:nonsense`", "`y` is not defined"]);
    assert_eq!(done.stdout, "[1, 2] 1\n");
}

#[test]
fn arrays_are_grids() {
    shows("[[1.5, -20.25], [300.0, 1/3]]", "real[2, 2]\n    1.5  -20.25\n  300.0    0.333333\n");
    shows("zeros([0, 3])\n[true, false]", "real[0, 3]\nbool[2]\n  true  false\n");
    shows("reshape(0..<4, [2, 1, 2])", "int[2, 1, 2]\n  [0]\n    0  1\n  [1]\n    2  3\n");
    shows("{a: 1, v: [1, 2]}", "{\n  a: 1\n  v: int[2]\n    1  2\n}\n");

    let done = session(&Shell::with(""), &[], "reshape(0..<1e6, [1000, 1000])");
    let rows: Vec<&str> = done.ok().lines().skip(1).collect();
    assert!(rows.len() < 20 && rows.iter().all(|row| row.chars().count() == rows[0].chars().count()), "{rows:#?}");
    assert!(rows[0].trim().starts_with("0 ") && rows[0].contains('…') && rows[0].chars().count() <= 100);
    assert!(rows.iter().any(|row| row.contains('⋮')) && rows[rows.len() - 1].ends_with("999999"));
}

#[test]
fn arrays_of_records_are_tables() {
    let shell = Shell::with("").file("t.csv", "city,km\n東京,2.5\nOslo,100\n");
    let table = "{city: text, km: real}[2]\n     city       km\n  0  \"東京\"    2.5\n  1  \"Oslo\"  100.0\n";
    assert_eq!(session(&shell, &[], "load(\"t.csv\")").ok(), table);
}

#[test]
fn type_and_explain_run_nothing() {
    let input = "x := f32([1, 2, 3])\nf(v) :=\n    PRINT \"ran\"\n    v[v > 1]\n:type f(x)\n:type {x, f}\nf\n\
        y := x[x > 1]\n:names\n:explain x := f(x)\nlength(x)\n";
    let done = session(&Shell::with(""), &[], input);
    let start = "f32[_]\n{x: f32[3], f: function}\nfunction\nx  f32[3]\nf  function\ny  f32[2]\n";
    assert!(done.ok().starts_with(start) && done.ok().ends_with("\n3\n"), "{}", done.ok());
    assert!(done.ok().contains("<entry") && !done.ok().lines().any(|line| line == "ran"));
}

#[test]
fn help_knows_built_ins_glyphs_and_own_names() {
    let input =
        ":help\n:help linspace\n:help \\sum\n/// Twice as much.\ndouble(x) := 2x\n:help double\n:help linspase\n";
    let done = session(&Shell::with(""), &[], input);
    done.fails(1, &["did you mean `linspace`?"]);
    for words in [":explain CODE", "linspace(start, stop", "Evenly spaced", "∑", "Twice as much.\ndouble(x) := 2x"] {
        assert!(done.stdout.contains(words), "{words} is not in {}", done.stdout);
    }
}

#[test]
fn load_runs_a_program_from_its_own_folder_and_keeps_its_names() {
    let model = "USE \"unit.shm\"\nATTN x: real[n]\nATTN k → 2\n⭐ y := k × unit × (∑ x)\nsave(\"y.json\", y)\n";
    let shell = Shell::with("").file("m/model.shm", model).file("m/unit.shm", "unit := 10");
    let done = session(
        &shell,
        &[],
        ":load m/model.shm\nx := [1.0, 2.0]\n:load m/model.shm\n:load m/model.shm\nPRINT ∂y/∂k, n\n",
    );
    done.fails(1, &["`x` has no default", "m/model.shm:2"]);
    assert_eq!(done.stdout, "y = 60.0\ny = 60.0\n30.0 2\n");
    assert_eq!(fs::read_to_string(shell.path("m/y.json")).unwrap().trim(), "60.0");
    assert_eq!(session(&shell, &["m/unit.shm"], "unit").ok(), "10\n");
}

#[test]
fn a_device_that_is_missing_changes_nothing() {
    let done = session(&Shell::with(""), &[], "x := [1, 2] × 2\n:device cuda\n:device\n:device cpu\n∑ x\n:quit\n1\n");
    assert_eq!((done.status, &*done.stdout), (Some(1), "auto\ncpu\n6\n"));
}
