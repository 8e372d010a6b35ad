//! Snapshots that pair a program with its reports. Review changes with `cargo insta review`.

use crate::shell::Shell;

/// `place` is where the first report must point, which a snapshot alone would take on trust.
#[track_caller]
fn snapshot(name: &str, program: impl AsRef<[u8]>, flags: &str, place: &str) {
    let done = Shell::with(&program).run(&format!("run main.shm {flags}"));
    let first = done.stderr.lines().find(|line| line.contains("main.shm:"));
    assert!(first.is_some_and(|line| line.contains(&format!("main.shm:{place}"))), "{}", done.stderr);
    let source = String::from_utf8_lossy(program.as_ref()).replace('\r', "");
    let call = format!("shimmer run main.shm {flags}");
    let shown = format!("{}\n\n$ {}\n{}exit {}", source.trim_end(), call.trim_end(), done.stderr, done.status.unwrap());
    insta::with_settings!({omit_expression => true, prepend_module_to_snapshot => false}, {
        insta::assert_snapshot!(name, shown);
    });
}

#[test]
fn a_misspelt_name() {
    snapshot("misspelt_name", "velocity := 3\n⭐ y := velocty + 1\n", "", "2:8 ");
}

#[test]
fn wide_characters_tabs_and_crlf() {
    snapshot("wide_characters", "\u{feff}||| 計算 |||\r\n\t速度 := 3\r\n\t⭐ y := 速度 + 距離\r\n|||\r\n", "", "3:14 ");
}

#[test]
fn an_error_at_the_end_of_the_file() {
    snapshot("end_of_file", "⭐ y := 1 +", "", "1:");
}

#[test]
fn several_errors_in_source_order() {
    snapshot("several_errors", "a := first\nb := 1..5\nc := third\n", "", "1:6 ");
}

#[test]
fn a_warning_lets_the_program_run() {
    snapshot("warning", "n := 9\n⭐ half := n // 2\n", "", "2:13 ");
}

#[test]
fn a_file_that_is_not_utf8() {
    snapshot("not_utf8", b"x := 1\nPRINT \"caf\xe9\"\n", "", "2:1 ");
}

#[test]
fn an_index_out_of_range_in_a_kernel() {
    snapshot("index_out_of_range", "ATTN x: real[n]\n⭐ y := ∑ i ∈ 0..<n: x[i + 1]\n", "--set x=[1,2,3]", "2:");
}

#[test]
fn an_index_is_not_blamed_for_a_mistake_on_the_right() {
    let found = Shell::with("x := ones(3)\nx[i] += (∑ k: x[k] - x[i])\n").run("check main.shm --json");
    assert_eq!(found.stdout.matches("severity").count(), 1, "{}", found.stdout);
}

#[test]
fn missing_inputs() {
    snapshot("missing_inputs", "ATTN x: real[n]\nATTN scale: real\n⭐ y := scale × x\n", "", "1:");
}

#[test]
fn inputs_whose_sizes_disagree() {
    let program = "ATTN x: real[n]\nATTN w: real[n]\n⭐ y := x · w\n";
    snapshot("sizes_disagree", program, "--set x=[1,2,3] --set w=[1,2]", "2:");
}

#[test]
fn an_input_of_the_wrong_type() {
    snapshot("wrong_input_type", "ATTN rate → 1\n⭐ y := 2 × rate\n", "--set rate=0.5", "1:");
}
