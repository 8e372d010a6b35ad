use super::parses;

#[test]
fn precedence() {
    parses(&[
        ("a ∨ b ∧ ¬ c < d", "(Or a (And b (Not (c Less d))))"),
        ("0 ≤ x < 1 == y", "(0 LessEqual x Less 1 Equal y)"),
        ("a ≈ b + 1 ± 2 × t", "(≈ a (+ b 1) (* 2 t))"),
        ("k ∈ 0..<n - 1", "(In k (..< 0 (- n 1)))"),
        ("a ⊆ b ∪ c ∩ d", "(Subset a (Union b (Intersect c d)))"),
        ("a & b & c ≠ 1 << 2k", "((BitAnd (BitAnd a b) c) NotEqual (ShiftLeft 1 (coef 2 k)))"),
        ("a - b - c / d × e", "(- (- a b) (* (/ c d) e))"),
        ("-7 mod -3 ⊗ A · v", "(Dot (Contract (Remainder (- 7) (- 3)) A) v)"),
        ("-x²", "(- (^ x 2))"),
        ("2^-1", "(^ 2 (- 1))"),
        ("2^3^2", "(^ 2 (^ 3 2))"),
        ("x^y² × z", "(* (^ x (^ y 2)) z)"),
        ("x⁻¹ + xⁿ", "(+ (^ x (- 1)) (^ x n))"),
        ("√x² / 2", "(/ (Root (^ x 2)) 2)"),
        ("√(x)²", "(^ (Root <x>) 2)"),
        ("Aᵀ[0] ⊗ U†.f", "(Contract (Transpose A)[0] (Adjoint U).f)"),
    ]);
}

#[test]
fn numbers() {
    parses(&[
        ("[42, 1_000_000, 0xff, 18446744073709551615]", "[42 1000000 255 18446744073709551615]"),
        ("[2.5, .5, 1e-3, 1e6, 2.0, 3.]", "[2.5 0.5 0.001 1000000.0w 2.0w 3.0w]"),
        ("[100ms, 5μs, 5\u{b5}s, 20ns, 2000ms]", "[0.1 5e-6 5e-6 2e-8 2.0]"),
        ("1..=1e7", "(..= 1 10000000.0w)"),
        ("[3x², 0.5x[i], 2im, 2msg]", "[(coef 3 (^ x 2)) (coef 0.5 x[i]) (coef 2 im) (coef 2 msg)]"),
        ("2exp(x) - 2e - 1", "(- (- (coef 2 exp(x)) (coef 2 e)) 1)"),
        ("-100(a - b)²", "(- (coef 100 (^ <(- a b)> 2)))"),
        ("[1/2π, 1/4π²]", "[(/ 1 (coef 2 π)) (/ 1 (coef 4 (^ π 2)))]"),
    ]);
}

#[test]
fn bars_and_brackets() {
    parses(&[
        ("|a| × |b|", "(* (Abs a) (Abs b))"),
        ("||a| - |b||", "(Abs (- (Abs a) (Abs b)))"),
        ("||a - b||²", "(^ (Norm (- a b)) 2)"),
        ("|a + ||b|||", "(Abs (+ a (Norm b)))"),
        ("‖x / ‖x‖‖", "(Norm (/ x (Norm x)))"),
        ("|f(|x|)|", "(Abs f((Abs x)))"),
        ("⌊x⌋ + ⌈y⌉", "(+ (Floor x) (Ceil y))"),
        ("[(a), (a,), (a, b), []]", "[<a> (tuple a) (tuple a b) []]"),
    ]);
}

#[test]
fn calls_and_indices() {
    parses(&[
        ("f(x, axis: 0)(y)", "f(x axis:0)(y)"),
        ("A[:, ::2][1:-1][::-1, i, a:b:c]", "A[:: ::2][1:(- 1):][::(- 1) i a:b:c]"),
        ("x[x ∈ s]", "x[(In x s)]"),
        ("w.in.use.T", "w.in.use.T"),
    ]);
}

#[test]
fn reducers_and_binders() {
    parses(&[
        ("∑ x² + 1", "(+ (Sum (^ x 2)) 1)"),
        ("∑(x) / n", "(/ Sum(x) n)"),
        ("Π(A, axis: 0)²", "(^ Product(A axis:0) 2)"),
        ("mean x² - max |y|", "(- (Mean (^ x 2)) (Max (Abs y)))"),
        ("1 + ∑ k ∈ 1..=n: 1/k + k", "(+ 1 (Sum k∈(..= 1 n): (+ (/ 1 k) k)))"),
        ("∑ i ∈ I, j ∈ J where j ≠ 3: e", "(Sum i∈I j∈J where (j NotEqual 3): e)"),
        ("∑ i, j ∈ 0..<i: A[i, j]", "(Sum i j∈(..< 0 i): A[i j])"),
        ("count b, i: X[b, i] > 0", "(Count b i: (X[b i] Greater 0))"),
        ("argmax (i, x) ∈ enumerate(xs): x", "(ArgMax (i x)∈enumerate(xs): x)"),
        ("max k: x[k] + b", "(Max k: (+ x[k] b))"),
        ("∑ k: b + x[k]", "(Sum k: (+ b x[k]))"),
        ("ok ∧ ∀ x ∈ xs: ∃ y ∈ ys: x < y", "(And ok (All x∈xs: (Any y∈ys: (x Less y))))"),
        ("∑∀agents(agent.mass) / n", "(/ (Sum agent∈agents: <agent.mass>) n)"),
        ("[∑ k: A[i, k] ∀ i ∈ I, j ∈ J where i < j]", "[(Sum k: A[i k]) for i∈I j∈J where (i Less j)]"),
    ]);
}

#[test]
fn words_that_may_be_names() {
    parses(&[
        ("count := max - min", "(:= count (- max min))"),
        ("[count[i] ∈ s, max(x) ∈ s]", "[(In count[i] s) (In max(x) s)]"),
        ("[count ∀ k ∈ 0..<count where k > min]", "[count for k∈(..< 0 count) where (k Greater min)]"),
        ("where(from, to, mod mod within)", "where(from to (Remainder mod within))"),
        ("∫ mean dx from from to to", "(∫ mean x from to)"),
        ("x[count:max]", "x[count:max:]"),
    ]);
}

#[test]
fn functions_and_choices() {
    parses(&[
        ("f(x ↦ x + 1, (a, b) ↦ a)", "f((↦ (x) {(+ x 1)}) (↦ (a b) {a}))"),
        ("1 + IF c → a ELSE b + 2", "(+ 1 (if c a (+ b 2)))"),
        ("(if c: a else if d: b else -> e)", "<(if c a (if d b e))>"),
        ("∀⊗→Σ◈", "(pipeline ∀Binary(Contract) Reduce(Sum))"),
        ("f(×→√◈, x)", "f((pipeline Binary(Multiply) Unary(Root)) x)"),
    ]);
}

#[test]
fn derivatives() {
    parses(&[
        ("0.05 × ∂loss/∂p.k / 2", "(/ (* 0.05 (∂ loss p.k)) 2)"),
        ("[∂f(x, y)/∂y, ∂(x × y)/∂[x, y]]", "[(∂ f(x y) y) (∂ <(* x y)> [x y])]"),
        ("[∂²y/∂x², ∂²y/∂x∂z]", "[(∂ y x x) (∂ y x z)]"),
        (r"\partial^2y/\partial x^2", "(∂ y x x)"),
        ("∇f(2, y)", "(Gradient f)(2 y)"),
    ]);
}

#[test]
fn integrals() {
    parses(&[
        ("∫ d × dist dθ from -π to π/2 + 1 > 0", "((∫ (* d dist) θ (- π) (+ (/ π 2) 1)) Greater 0)"),
        ("∫ ∫ x dx from 0 to y dy from 0 to ∞ within 1e-6", "(∫ (∫ x x 0 y) y 0 ∞ 1e-6)"),
        ("∫(v²) dt + ∫ w dt", "(+ (∫ (^ v 2) t) (∫ w t))"),
        ("∫ x^2dx from 0 to 1", "(∫ (^ x 2) x 0 1)"),
    ]);
}

#[test]
fn braces() {
    parses(&[
        ("{x: x + v, v}", "(braces x: (+ x v); v: v)"),
        ("{x}", "(braces x)"),
        ("{\n a: 1,\n\n b: real := 2\n c: ∑ i, j: A[i, j]\n}", "(braces a: 1; (:= b:real 2); c: (Sum i j: A[i j]))"),
        ("({\n a := 1\n a = 1\n})", "<(braces (:= a 1); (a Equal 1))>"),
        ("{∀ p ∈ ps: s := p, n: 2}", "(braces (for p∈ps {(:= s p)}); n: 2)"),
    ]);
}
