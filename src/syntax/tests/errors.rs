use super::{each, line_of, read};

/// Each source has one error, which says every one of the phrases parted by ` | `.
#[track_caller]
fn says(cases: &[(&str, &str)]) {
    each(cases, |(source, phrases)| {
        let (_, found) = read(source);
        let said: Vec<_> = found.iter().map(|d| format!("{} {}", d.message, d.help.as_deref().unwrap_or(""))).collect();
        let right = said.len() == 1 && phrases.split(" | ").all(|phrase| said[0].contains(phrase));
        (!right).then(|| format!("{source}\ngave {said:?}"))
    });
}

#[test]
fn two_readings_are_refused_with_both() {
    says(&[
        ("s := ∑ k ∈ 1..10: k", "`1..<10` | `1..=10`"),
        ("s := 2 × ∑ w × x × y", "`∑(w × x × y)` | `∑(w) × x × y`"),
        ("s := ∑ 1/x", "`∑(1/x)` | `∑(1)/x`"),
        ("s := ∑(y - f)²", "`∑((y - f)²)` | `(∑(y - f))²`"),
        (r"s := \sum(y)^2", r"`\sum((y)^2)` | `(\sum(y))^2`"),
        ("s := ∑ k: w[k] + b - 1", "`∑ k: (w[k] + b - 1)` | `(∑ k: w[k]) + b - 1`"),
        ("s := ∑ i: a[i] + ∑ i: b[i]", "`(∑ i: a[i]) + ∑ i: b[i]`"),
        ("s := ∑ i, j ∈ J: A[i, j]", "`i ∈ J, j ∈ J` | `j ∈ J, i`"),
        ("s := h/6(a + b)", "`h/(6(a + b))` | `(h/6) × (a + b)`"),
        ("s := 1/2x", "`1/(2x)` | `(1/2) × x`"),
        ("s := x^2y", "`x^(2y)` | `x^2 × y`"),
        ("s := e^-2t", "`e^(-2t)` | `e^-2 × t`"),
        ("s := √2π", "`√(2π)` | `√2 × π`"),
        ("s := x²^3", "`x^(2^3)` | `(x²)^3`"),
        ("s := 1 << n - 1", "`(1 << n) - 1` | `1 << (n - 1)`"),
        ("s := a + b >> 1", "`(a + b) >> 1` | `a + (b >> 1)`"),
        ("s := a & b ⊕ c", "`(a & b) ⊕ c` | `a & (b ⊕ c)`"),
        ("s := 0..<1 << n", "`(0..<1) << n` | `0..<(1 << n)`"),
        ("s := f(x, tol = 1)", "`tol: 1` | `tol == 1`"),
        ("speed = 1", "`speed := 1` | `speed == 1`"),
        ("⭐ y = a ∧ b", "y := a ∧ b"),
        ("f(x) = x²", "`f(x) := x²`"),
        ("∀ i ∈ I: y[i] = 1", "`y[i] := 1`"),
        ("IF c → x = 1\ny := 2", "`x := 1`"),
        ("s := ∫ x dx from 0 to 1 + ∫ x dx from 1 to 2", "`(∫ x dx from 0 to 1) + ∫ | to (1 + ∫ x dx from 1 to 2)`"),
        ("s := ∫ x dx from 0 to 1 within t + 1", "within t) + 1` | within (t + 1)`"),
        ("s := ∂y/∂x²", "`∂²y/∂x²` | `(∂y/∂x)²`"),
    ]);
}

#[test]
fn mistakes_are_named_in_the_users_terms() {
    says(&[
        ("a := 1 +", "expected a value after `+`"),
        ("a := 1 + * 2", "expected a value after `+`, found `*`"),
        ("a := 2 x", "found `x` | `×`"),
        ("a := f(1 2)", "expected `,` or `)`, found `2`"),
        ("a := (1 + 2", "this `(` is never closed"),
        ("a := [1, 2)", "expected `]`, found `)`"),
        ("a := 1)", "this `)` closes nothing"),
        ("a := [sinx), 2]", "this `)` closes nothing"),
        ("a := (1 << 4 + 1", "this `(` is never closed"),
        ("F x > 1 →\n    y := 1\nELSE →\n    y := 2", "found `x`"),
        ("a := |x", "expected `|` after `x`"),
        ("a := b | c", "bit_or"),
        ("a := \"text", "never closed"),
        ("a := \"{x\"", "never closed"),
        ("a := \"{}\"", "expected a value after `{` | `{{`"),
        (r#"a := "C:\data""#, r"`\d` is not an escape"),
        ("a := 'text'", "unexpected character `'` | double quotes"),
        (r"a := \thetta", r"`\theta`"),
        ("a := 18446744073709551616", "64 bits"),
        ("a := 1e999", "too large"),
        ("a := IF c → 1", "expected `ELSE` after `1`"),
        ("a := ∫ x from 0 to 1", "differential"),
        ("a := x -> x", "`x ↦ body`"),
        ("a := b < c ∈ d", "`∈` cannot follow"),
        ("a := 1 ± 2", "`a ≈ b ± tolerance`"),
        ("a := ∑∀fish(f)", "`fish`"),
        ("a := [k ∀ k]", "`k` has nothing to range over"),
        ("∀ k: a := k", "`k` has nothing to range over"),
        ("a, b := pair", "`(a, b) := …`"),
        ("print := 1", "`print` is a keyword"),
        ("f(x, tol = 1) := x", "`tol := 1`"),
        ("ATTN n := 5", "`ATTN n → 5`"),
        ("⭐ x += 1", "`⭐` marks a binding"),
        ("IF x > 0\n    y := 1", "expected `→` or `:` after `0`"),
        ("WHILE c:\ny := 1", "expected a body"),
        ("x := 1\nELSE →\n    y := 1", "follows no `IF`"),
        ("IF c → x := 1\n    y := 2", "the body above has ended"),
        ("IF c →\n    x := 1\n  y := 2", "indented less"),
        ("def f(x):\n    y := x\n    return y", "`f(x) := body`"),
        ("∀ x ∈ xs {FAST}: y := x", "`PARALLEL`"),
        ("||| survey |||\n    x := 1", "the block `survey` is never closed"),
        ("||| my block |||\n    x := 1\n|||", "expected `|||`"),
        ("x := 1\n|||", "closes no block"),
    ]);
}

#[test]
fn the_rest_is_still_read() {
    let cases: &[(&str, &str, &[usize])] = &[
        ("a := 1 + * 2\nb := )\nc := 3", "(:= a ?); (:= b ?); (:= c 3)", &[1, 2]),
        ("a := 1 +\nb := 2", "(:= a ?); (:= b 2)", &[1]),
        ("a := f(1, [2\nb := 3 3\nc := 4", "(:= a ?); (:= b ?); (:= c 4)", &[1, 2]),
        ("a := f(\n    1,\n    2\nb := 3", "(:= a ?); (:= b 3)", &[1]),
        ("r := {\n    a: 1 +,\n    b: 2\n}", "(:= r (braces a: ?; b: 2))", &[2]),
        ("r := {\n    a: 1\nb := 2", "(:= r ?); (:= b 2)", &[1]),
        ("f(x) :=\n    y := (x\n    z := $\n    y\nw := 1", "(def f (x) {(:= y ?); (:= z ?); y}); (:= w 1)", &[2, 3]),
        ("f(x y) :=\n    x +\ng := 1", "(:= f ?); (:= g 1)", &[1, 2]),
        ("f(x :=\n    y := x\ng := 1", "(:= f ?); (:= g 1)", &[1]),
        ("∀ k ∈ 0..<:\n    y := k", "(for k∈? {(:= y k)})", &[1]),
        ("IF a + → x := 1\nELSE → x := 2", "(IF ? {(:= x 1)} {(:= x 2)})", &[1]),
        ("⭐ C[i, j] := × 2\nx = 1; (p, q) = e", "@Output (:= C ?); (:= x ?); (:= (p q) ?)", &[1, 2, 2]),
        ("s := [1..3, √2π]", "(:= s [? ?])", &[1, 1]),
    ];
    each(cases, |(source, expected, lines)| {
        let (tree, found) = read(source);
        let found: Vec<_> = found.iter().map(|diagnostic| line_of(source, diagnostic)).collect();
        (tree != *expected || found != *lines).then(|| format!("{source}\ngave {tree} {found:?}"))
    });
}
