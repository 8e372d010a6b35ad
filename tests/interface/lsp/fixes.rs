//! Every refused form has quick fixes, and each gives a program that prints what its reading should.

use serde_json::json;

use super::client::{Client, edited, whole_file};
use crate::shell::finish;

/// Each program, and what it prints after each of its fixes.
fn fixed(cases: &[(&str, &[&str])]) {
    let mut client = Client::new();
    for (text, expected) in cases {
        let actions =
            client.show(text).ask("codeAction", json!({"range": whole_file(), "context": {"diagnostics": []}}));
        let programs =
            actions.as_array().unwrap().iter().map(|own| edited(text, &own["edit"]["changes"][client.uri("main.shm")]));
        let programs: Vec<String> = programs.collect();
        let printed = programs.iter().map(|program| {
            let done = finish(&mut client.shell.command(&["run", "-"]), program);
            done.stderr + done.stdout.trim_end()
        });
        assert_eq!(printed.collect::<Vec<_>>(), *expected, "{programs:#?}");
    }
}

#[test]
fn forms_that_the_parser_refuses() {
    fixed(&[
        ("PRINT 1..3", &["[1, 2]", "[1, 2, 3]"]),
        ("w := [1, 2]; PRINT ∑ w × w", &["5", "[3, 6]"]),
        ("w := [1, 2]; PRINT ∑(w + 1)²", &["13", "25"]),
        ("PRINT 2²^3", &["256", "64"]),
        ("w := [1, 2]; PRINT ∑ k: w[k] +  # a comment\n    10", &["23", "13"]),
        ("w := [1, 2, 3]; PRINT ∑ i, j ∈ 0..<2: w[i] × j", &["3", "6"]),
        ("PRINT 12/2(1 + 2)", &["2.0", "18.0"]),
        ("y := 2; PRINT 3^2y", &["81", "18"]),
        ("y := 9; PRINT √4y", &["6.0", "18.0"]),
        ("PRINT 1 << 3 - 1", &["7", "4"]),
        ("PRINT 4 & 6 ⊕ 1", &["5", "4"]),
        ("f(tol) := tol\ntol := 2; PRINT f(tol = 1)", &["1", "false"]),
        ("x = 1\nPRINT x", &["1"]),
        ("PRINT ∫ 2x dx from 0 to 1 + ∫ 1 dy from 0 to 2", &["3.0", "9.0"]),
        ("x := 1.0; y := x³; PRINT ∂y/∂x²", &["6.0", "9.0"]),
    ]);
}

#[test]
fn forms_that_the_checker_refuses() {
    fixed(&[
        ("1 + 2", &["3"]),
        ("xs := [1]\nappend(xs, 2)\nPRINT xs", &["[1, 2]"]),
        ("A := [[2.0, 2.0], [2.0, 4.0]]; PRINT (4 / A⁻¹)[0]", &["[4.0, -8.0]", "[8.0, 8.0]"]),
        ("A := [[1, 2], [3, 4]]; PRINT (A · A)[0]", &["[7, 10]", "[1, 4]"]),
        ("v := [1, 2]; PRINT vᵀ ⊗ v", &["[[1, 2], [2, 4]]", "5"]),
        ("v := [1, 2]; PRINT vᵀ", &["[1, 2]"]),
        ("ψ := [2im]; PRINT re(ψ · ψ)", &["4.0", "-4.0"]),
        ("ψ := [2im]; PRINT re(ψ ⊗ ψ†)", &["[[4.0]]", "4.0"]),
        ("x := 0\n∀ i ∈ 0..<3: x := 5 - i\nPRINT max(x)", &["5", "3"]),
        ("p := 0\n||| b |||\n    ∀ i ∈ 1..=3: p -= i\n|||\nPRINT p, b.p", &["0 -6", "-6 -6"]),
        ("p := [0]\nf(v) := p[0] := v; p\nPRINT f(7), p", &["[7] [0]"]),
        ("xs := [1, 2]\n∀ x ∈ xs:\n    x := 2x\nPRINT xs", &["[2, 4]", "[1, 2]"]),
        ("t := 0\n∀ x ∈ 1..=2: x += 1; t += x\nPRINT t", &["5"]),
        ("out := full([2, 2], 0); i := 0\nout[i, j] := j\nPRINT out", &["[[0, 1], [0, 0]]", "[[0, 1], [0, 1]]"]),
        ("t := [0.0, 1.0]; v := [4.0, 2.0]\nPRINT ∫ t × v dt from 0 to 1", &["1.0", "[2.0, 1.0]"]),
    ]);
}

#[test]
fn misspelt_names() {
    fixed(&[
        ("speed := 2\nPRINT sped", &["2"]),
        ("r := {mass: 3}\nPRINT r.mas", &["3"]),
        ("PRINT \\sqrtt 4", &["2.0"]),
    ]);
}

#[test]
fn a_module_that_is_not_used() {
    fixed(&[
        ("PRECISION f32\n/// A half.\np := normal_cdf(0)\nPRINT p", &["0.5"]),
        ("PRINT stats.normal_cdf(0)", &["0.5"]),
    ]);
}
