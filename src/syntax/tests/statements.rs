use super::parses;
use crate::source::FileId;
use crate::syntax::parse;

#[test]
fn bindings() {
    parses(&[
        ("x := 1; y: f32[n, 3] := x", "(:= x 1); (:= y:f32[n 3] x)"),
        ("(q, [a, b], {x, y}) := e", "(:= (q [a b] {x y}) e)"),
        ("{x, y} := e", "(:= {x y} e)"),
        ("a[1:-1, :].f := e", "(store a[1:(- 1): ::].f e)"),
        ("H[i ∈ 0..<n, j] := 1", "(store H[i∈(..< 0 n) j] 1)"),
        ("x += 1; h[k] ×= 2; x −= 1; x /= 2", "(+= x 1); (*= h[k] 2); (-= x 1); (/= x 2)"),
        ("f(x, tol: real := 1e-6, by := 2) := x", "(def f (x tol:real=1e-6 by=2) {x})"),
    ]);
}

#[test]
fn marks_and_inputs() {
    parses(&[
        ("⭐ ◊ y := 1\n⬆ z[i] := 2", "@Output @Watch (:= y 1); @Export (store z[i] 2)"),
        ("a := 1\n    ⊕ s := 2", "(:= a 1); @Label (:= s 2)"),
        ("ATTN_GPU y := 1", "@PreferGpu (:= y 1)"),
        ("ATTN n → 10; ATTN k: int -> 2", "(input n 10); (input k:int 2)"),
        ("ATTN w: {Q: bf16[n], p: (int, real)}[m]", "(input w:{Q:bf16[n] p:(int real)}[m])"),
    ]);
}

#[test]
fn keywords() {
    parses(&[
        ("PRINT a, b; print", "(print a b); (print )"),
        ("ASSERT c, \"why\"", "(assert c (text \"why\"))"),
        ("USE stats\nuse \"a/b.shm\"", "(use stats); (use \"a/b.shm\")"),
        ("PRECISION f32\nAWAIT\nAWAIT a, b", "(precision f32); (await ); (await a b)"),
    ]);
}

#[test]
fn bodies() {
    parses(&[
        ("WHILE c: a := 1; b := 2\nd := 3", "(while c {(:= a 1); (:= b 2)}); (:= d 3)"),
        ("f(x) :=\n    y := x\n\n    // why\n    -y\nz := 1", "(def f (x) {(:= y x); (- y)}); (:= z 1)"),
        ("f(x) :=\n    -x", "(def f (x) {(- x)})"),
        ("f(x) := { y := x; y }", "(def f (x) {(:= y x); y})"),
        ("f(x) := {x, y: 2}", "(def f (x) {(braces x: x; y: 2)})"),
        ("⟲ go := {\n  IF c → BREAK go\n}\n⟲: CONTINUE", "(loop go {(IF c {(break go)})}); (loop {(continue)})"),
        ("∀ x ∈ xs {PARALLEL}: IF x →\n\tRETURN x", "(for x∈xs parallel {(IF x {(return x)})})"),
        ("∀ (a, b) ∈ z {CUDA_PARALLEL}: { s += a }", "(for (a b)∈z gpu {(+= s a)})"),
        ("IF ∃ x ∈ xs: x > 0:\n    n := 1", "(IF (Any x∈xs: (x Greater 0)) {(:= n 1)})"),
        ("    a := 1\n    b := 2", "(:= a 1); (:= b 2)"),
    ]);
}

#[test]
fn branches() {
    parses(&[
        ("IF a →\n  x := 1\nELSE IF b:\n  x := 2\nelse → x := 3", "(IF a {(:= x 1)} b {(:= x 2)} {(:= x 3)})"),
        ("IF a →\n  IF b → x := 1\nELSE\n  x := 2", "(IF a {(IF b {(:= x 1)})} {(:= x 2)})"),
        ("IF a → IF b → x := 1\nELSE → x := 2", "(IF a {(IF b {(:= x 1)})} {(:= x 2)})"),
        ("IF a → x := IF b → 1 ELSE 2 ELSE x := 3", "(IF a {(:= x (if b 1 2))} {(:= x 3)})"),
        ("IF a → { x := 1 } ELSE { x := 2 }", "(IF a {(:= x 1)} {(:= x 2)})"),
        ("f(n) := IF a → 1\n    ELSE IF b → 2\n    ELSE 3", "(def f (n) {(if a 1 (if b 2 3))})"),
        ("x := IF a →\n    1\nELSE →\n    2", "(:= x (if a 1 2))"),
    ]);
}

#[test]
fn continued_lines() {
    parses(&[
        ("a := x +\ny", "(:= a (+ x y))"),
        ("a := x\n    + y\n    - 1\n-a", "(:= a (- (+ x y) 1)); (- a)"),
        ("a :=\n    x\n    + y", "(:= a (+ x y))"),
        ("a := f(\n1,\n  [2,\n3],\n)", "(:= a f(1 [2 3]))"),
        ("f(x) := ∑ k:\n    x[k]", "(def f (x) {(Sum k: x[k])})"),
        ("f(\n  x,\n  y := 1\n) := x", "(def f (x y=1) {x})"),
        ("a := ∫ x dx\n    from 0 to 1", "(:= a (∫ x x 0 1))"),
        ("PRINT a,\n    b", "(print a b)"),
    ]);
}

#[test]
fn blocks() {
    parses(&[
        ("||| a |||\n  ||| b |||\n    x := 1\n  |||\n|||\ny := 2", "(block a {(block b {(:= x 1)})}); (:= y 2)"),
        ("||| a |||\n  WHILE c:\n    x := |||v|||\n|||", "(block a {(while c {(:= x (Abs (Norm v)))})})"),
        ("||| a ||| x := 1 |||", "(block a {(:= x 1)})"),
    ]);
}

#[test]
fn comments_are_kept() {
    let source = "/// Lost.\n\n/// Doubles\n/// it.\n⬆ f(x) := 2x  # twice\ny := 1";
    let (file, _) = parse(FileId(0), source);
    let comments: Vec<_> = file.comments.iter().map(|span| &source[span.start as usize..span.end as usize]).collect();
    assert_eq!(comments, ["/// Lost.", "/// Doubles", "/// it.", "# twice"]);
    let docs: Vec<_> = file.statements.iter().map(|statement| statement.doc.as_deref()).collect();
    assert_eq!(docs, [Some("Doubles\nit."), None]);
}

#[test]
fn spans_cover_what_was_written() {
    let source = "  ⭐ y := 2x  // why\n  f(x) :=\n    x\n\n  {a} := b";
    let (file, _) = parse(FileId(0), source);
    let texts: Vec<_> = file.statements.iter().map(|s| &source[s.span.start as usize..s.span.end as usize]).collect();
    assert_eq!(texts, ["⭐ y := 2x", "f(x) :=\n    x", "{a} := b"]);
}
