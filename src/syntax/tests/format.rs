use rayon::prelude::*;

use super::each;
use super::robustness::PROGRAM;
use crate::corpus;
use crate::source::FileId;
use crate::syntax::Style::{self, Compact, Glyphs, Plain};
use crate::syntax::{format, parse, slice};

fn formatted(source: &str, style: Style) -> Result<String, String> {
    format(FileId(0), source, style).map_err(|errors| format!("{source}\ngave {errors:?} in {style:?}"))
}

/// Each source gives its text, which gives itself.
#[track_caller]
fn formats(style: Style, cases: &[(&str, &str)]) {
    each(cases, |(source, expected)| {
        let expected = format!("{expected}\n");
        let wrong = [source, &*expected]
            .map(|text| formatted(text, style))
            .into_iter()
            .find(|text| *text != Ok(expected.clone()));
        wrong.map(|text| format!("{source}\ngave\n{}", text.unwrap_or_else(|error| error)))
    });
}

#[test]
fn spellings() {
    let pairs = [
        ("y := ∑ k ∈ 1..=n: x[k]² × θ⁻¹", r"y := \sum k in 1..=n: x[k]^2 * \theta^-1"),
        ("y := ∂²f/∂x∂z + ∂g/∂[a, b]", r"y := \partial^2 f/\partial x \partial z + \partial g/\partial[a, b]"),
        ("y := ∫ √x dθ from -∞ to 2π", r"y := \int \sqrt x d\theta from -\infty to 2\pi"),
        ("⭐ y := ‖Aᵀ ⊗ v‖ ≈ ⌊f′⌋ ± 5μs", r"\star y := ||A\top @ v|| ~= \lfloor f' \rfloor +/- 5\mus"),
        (
            "⊕ y := ¬a ∧ b ∉ c ∨ (∀ x ∈ xs: x ⊕ 1 ≠ 0)",
            r"\oplus y := not a and b not in c or (\forall x in xs: x xor 1 != 0)",
        ),
        ("∀ x ∈ [i ∀ i ∈ I]: IF x ≤ 1 → t ×= x", "for x in [i for i in I]: IF x <= 1 -> t *= x"),
        ("f := ∀⊗→∑◈; g := x ↦ ∑∀xs(x)", r"f := \forall @ -> \sum \Diamond; g := x => \sum \forall xs(x)"),
        ("y := ‖x - |y|‖", r"y := \Vert x - |y| \Vert"),
        (r#"PRINT "θ \\u03b8 \u200b {Δt²:.2f}""#, r#"PRINT "\u03b8 \\u03b8 \u200b {\Deltat^2:.2f}""#),
    ];
    formats(Plain, &pairs);
    formats(Glyphs, &pairs.map(|(glyphs, plain)| (plain, glyphs)));
    formats(Glyphs, &[("if a ÷ b − c ⊙ d**n: print Σ(x), sum(x), pi", "IF a / b - c × d^n: PRINT ∑(x), sum(x), pi")]);
    formats(Glyphs, &[("y := 2^3^4 + x^0x2 + x^2[0]", "y := 2^3^4 + x^0x2 + x^2[0]")]);
    formats(Plain, &[("y := f(x)²[0] + A²ᵀ + xⁿ + 1e−3", r"y := (f(x)^2)[0] + (A^2)\top + x^n + 1e-3")]);
}

#[test]
fn spaces() {
    formats(
        Glyphs,
        &[
            ("y:=f (a,-b ,axis :0) [ 1 : -1,: ] . z", "y := f(a, -b, axis: 0)[1:-1, :].z"),
            ("f( x:real[ n ],t:=1 ):={ a:x,b }", "f(x: real[n], t := 1) := {a: x, b}"),
            ("⟲ go:={x+=1;BREAK go;};", "⟲ go := { x += 1; BREAK go }"),
            ("∀ i∈0 ..< n{ PARALLEL }:{a,b}:=3 ( i )", "∀ i ∈ 0..<n {PARALLEL}: {a, b} := 3 (i)"),
            ("y := | |a| | + ||a| - |b|| + max |x|", "y := | |a| | + ||a| - |b|| + max |x|"),
            (r#"PRINT "{ {a:1} } {a+b:>5} {∑ k∈K:n }""#, r#"PRINT "{ {a: 1} } {a + b:>5} {∑ k ∈ K: n }""#),
        ],
    );
    formats(
        Compact,
        &[
            ("⭐ y := ∑ k ∈ 1..=n: a × x[k]² - -k", "⭐y:=∑k∈1..=n:a×x[k]²--k"),
            ("y := 2e - 1 + 7 mod 2 + ∫ 2 dx from 0 to 1.", "y:=2e - 1+7 mod 2+∫2 dx from 0 to 1."),
            ("/// a\n\nIF a:\n\n    b := 1\n\nPRINT b", "/// a\n\nIF a:\n  b:=1\nPRINT b"),
        ],
    );
}

#[test]
fn indentation() {
    formats(
        Glyphs,
        &[
            (
                "\n\n∀ x ∈ xs:\n\n\tIF x:\n\t\ty := 1\n\n\n\tELSE:\n\t  y := 2",
                "∀ x ∈ xs:\n    IF x:\n        y := 1\n\n    ELSE:\n        y := 2",
            ),
            ("||| a ||| x := 1; y := 2 |||", "||| a |||\n    x := 1; y := 2\n|||"),
            ("y := a +\nb\n        - c", "y := a +\n    b\n    - c"),
            ("p := {a: 1,\n      b: 2}", "p := {\n    a: 1,\n    b: 2\n}"),
            ("y := f(\n a, [\n b\n ]\n   )", "y := f(\n    a, [\n        b\n    ]\n)"),
            ("A:=[[1, 2],\n    [3, 4]]", "A := [[1, 2],\n      [3, 4]]"),
            ("y := IF a → 1\nELSE 2", "y := IF a → 1\n    ELSE 2"),
        ],
    );
}

#[test]
fn comments() {
    formats(
        Glyphs,
        &[
            ("#! a*b  \nx:=1 # one\nlong:=2     // two", "#! a*b\nx := 1     # one\nlong := 2  // two"),
            ("f(x) :=\n # a\n  x\n  # b\n # c\ny := 1\n  # d", "f(x) :=\n    # a\n    x\n    # b\n# c\ny := 1\n# d"),
            ("y := [ # a\n1,\n# b\n]", "y := [  # a\n    1,\n    # b\n]"),
            ("n := 5\nhalf := n // 2", "n := 5\nhalf := n // 2"),
        ],
    );
    assert_eq!(formatted(" \n\n", Glyphs), Ok(String::new()));
}

/// The formatter has compared the trees. This holds it to all else that it promises.
fn fault(source: &str) -> Option<String> {
    let comments = |text: &str| -> Vec<String> {
        parse(FileId(0), text).0.comments.iter().map(|&span| slice(text, span).trim_end().to_owned()).collect()
    };
    let judge = |style| {
        let once = formatted(source, style)?;
        match formatted(&once, style)? {
            twice if twice != once => Err(format!("{source}\nis unstable in {style:?}:\n{once}\n{twice}")),
            _ if comments(&once) != comments(source) => Err(format!("{source}\nlost a comment:\n{once}")),
            _ => Ok(()),
        }
    };
    [Glyphs, Compact, Plain].map(judge).into_iter().find_map(Result::err)
}

#[test]
fn every_program_keeps_its_comments_and_is_stable() {
    let faults: Vec<String> = corpus::well_formed().par_iter().filter_map(|sample| fault(&sample.text)).collect();
    each(&faults, |fault| Some(fault.clone()));
}

#[test]
fn any_gap_may_be_closed_widened_or_broken() {
    let edits = PROGRAM.char_indices().flat_map(|(at, c)| {
        let (before, after) = PROGRAM.split_at(at);
        let deleted = [before, &after[c.len_utf8()..]].concat();
        [" ", " # a\n            "].map(|gap| [before, gap, after].concat()).into_iter().chain([deleted])
    });
    let edits: Vec<String> = edits.filter(|text| crate::syntax::parses(text)).step_by(3).collect();
    assert!(edits.len() > 100);
    each(&edits, |text| fault(text));
}

#[test]
fn a_long_formula_is_no_trouble() {
    let source = format!("s := {}\n", vec!["x²"; 3_000].join(" + "));
    assert_eq!(formatted(&source, Glyphs), Ok(source));
}
