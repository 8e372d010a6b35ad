use super::read;
use crate::source::FileId;
use crate::syntax::parse;

fn messages(source: &str) -> Vec<String> {
    parse(FileId(0), source).1.into_iter().map(|diagnostic| diagnostic.message).collect()
}

#[test]
fn long_formulas_have_a_limit() {
    let sum = |terms: usize| format!("s := {}", vec!["x × y[0]"; terms].join(" + "));
    assert_eq!(messages(&sum(5_000)), [""; 0]);
    assert_eq!(messages(&sum(30_000)), ["this formula has more than 10000 operators"]);
    assert_eq!(messages(&format!("s := [{}]", "1 + 2, ".repeat(30_000))), [""; 0]);
}

#[test]
fn nesting_has_a_limit() {
    let forms = [("(", ")"), ("[", "]"), ("f(", ")"), ("{a: ", "}"), ("-", ""), ("¬", ""), ("∇", ""), ("x ↦ ", "")];
    for (open, close) in forms {
        let nest = |depth: usize| format!("s := {}x{}\nt := 1", open.repeat(depth), close.repeat(depth));
        assert_eq!(messages(&nest(90)), [""; 0], "{open}");
        assert_eq!(messages(&nest(5_000)), ["this is nested more than 200 deep"], "{open}");
    }
    let bodies: String = (0..400).map(|depth| format!("{}⟲:\n", " ".repeat(depth))).collect();
    assert_eq!(messages(&bodies), ["this is nested more than 200 deep"]);
}

pub const PROGRAM: &str = r#"/// Fits.
||| fit |||
    ATTN w: {Q: f32[n, 3]}
    f(p, t: real := 1) := p.a × exp(-2t) / √(‖p‖² + |t|)
    ⭐ p := {a: 1.0, k}
    ∀ (i, x) ∈ zip(0..<5, [y ∀ y ∈ v where y > 0]) {PARALLEL}:
        IF x ≈ 1 ± e → p -= ∂²f(p)/∂p²
        ELSE →
            C[i ∈ I, 1:] := ∑ k: A[k] ⊗ Bᵀ[⌊k⌋]
    ⟲ go := { g := ∀⊗→Σ◈; BREAK go }
    PRINT "a {∫ x dx from 0 to \infty:.3g}", ∑∀xs(x), q ↦ ||q|| // 2
|||
"#;

/// There is a tree, every span is a piece of the source, and no error node goes unreported.
fn survives(source: &str) {
    let (tree, diagnostics) = std::panic::catch_unwind(|| read(source)).unwrap_or_else(|_| panic!("{source:?}"));
    assert!(!tree.contains('?') || diagnostics.iter().any(|found| found.is_error()), "{source:?}");
    for found in diagnostics {
        assert!(source.get(found.span.start as usize..found.span.end as usize).is_some(), "{source:?}");
    }
}

#[test]
fn any_cut_or_deletion_is_survived() {
    assert_eq!(messages(PROGRAM), ["`//` starts a comment, and does not divide"]);
    for (at, c) in PROGRAM.char_indices() {
        survives(&PROGRAM[..at]);
        survives(&PROGRAM[at..]);
        survives(&format!("{}{}", &PROGRAM[..at], &PROGRAM[at + c.len_utf8()..]));
    }
}

#[test]
fn any_order_of_tokens_is_survived() {
    let mut pieces: Vec<&str> =
        r#"x dx max 2 ( ) [ ] { } ⌊ ⌋ " | || ||| ‖ , : ; . := += = → ↦ ∀ ∈ ∑ ∫ ∂ ∇ √ ² ^ / - × .. <<
        ¬ ◈ ⭐ ⊕ ⟲ IF ELSE WHILE PRINT ATTN USE RETURN from to where f(x) \ //"#
            .split_whitespace()
            .collect();
    pieces.extend([" ", " ", " ", "\n", "\n", "\n  ", "\n    "]);
    let mut state = 1u64;
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize
    };
    for _ in 0..3_000 {
        survives(&(0..next() % 24).map(|_| pieces[next() % pieces.len()]).collect::<String>());
    }
}
