//! Random programs, whose reverse-mode slopes are held to forward mode and to finite differences.

use shimmer_lang::{Inputs, ShimmerCompiler, ShimmerConfig};

const PROGRAMS: u64 = 120;

/// Each makes the vector `@` of five elements from two earlier ones, `A` and `B`. All keep values moderate.
const STEPS: &[&str] = &[
    "@ := sin(A) × B",
    "@ := tanh(A - 2B) / (1 + A²)",
    "@ := exp(-A²) + √(1 + B²) - log(2 + cos(A))",
    "@ := atan2(A, 3 + B²) + erf(B) + (1 + A²)^sin(B)",
    "@ := A / (1 + ‖B‖) - mean(A × B)",
    "@ := softmax(A) × logsumexp(B)",
    "@ := sin(A) × max(B + linspace(0, 0.1, 5)) + ∏(cos(B))",
    "@ := where(A > 0.123, B², sin(A))",
    "@ := A[::-1] + B[[0, 0, 3, 4, 3]]",
    "@[i] := sin(∑ j: exp(-(A[i] - B[j])²) × B[j])",
    "@[i ∈ 0..<5] := ∑ j ∈ 0..=i where j ≠ 2: sin(A[j] × B[i - j])",
    "@ := tanh(outer(A, B) ⊗ cos(A))",
    "@ := solve(outer(sin(A), cos(B)) + 6eye(5), B) × det(eye(5) + outer(sin(A), sin(A)))",
    "@ := sin(cumsum(A)) + cumprod(cos(B))",
    "@ := sort(A + linspace(0, 0.1, 5)) × cos(B)",
    "@ := re(ifft(fft(sin(A)) × fft(cos(B)))) / 5",
    "@ := imag(exp(im × A) × (B + 2im))",
    "@ := A\n@[1:3] := sin(B[:2] × @[3:])\n@[0] += @[1]²",
    "@ := sin(A)\n@[[1, 1, 4]] += cos(B[2:])",
    "@ := A\n∀ k ∈ 1..<5: @[k] := sin(@[k - 1] × B[k]) + @[k] / 2",
    "@ := A\n∀ k ∈ 0..<3: @ := IF k = 1 → cos(@ + B) ELSE @ × mean(sin(B))",
    "@ := A\nturns@ := 0\nWHILE turns@ < 3:\n    @ := sin(@) + B / 3\n    turns@ += 1",
    "u@ := A[0]\n∀ b ∈ B:\n    u@ := cos(u@ + b)\n    @ := u@²",
    "r@ := {p: A, q: B[1]} × 0.5\n@ := sin(r@.p × r@.q)",
    "down@(v, n) := IF n = 0 → v ELSE sin(down@(v, n - 1) + B)\n@ := down@(A, 2)",
    "@ := [∂(sin(a × b))/∂a ∀ (a, b) ∈ zip(A, B)]",
    "w@ := A\n@ := ∂(∑(sin(w@ × B)) × cos(w@[2]))/∂w@",
];

/// SplitMix64.
fn below(state: &mut u64, count: usize) -> usize {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((mixed ^ (mixed >> 31)) % count as u64) as usize
}

fn program(seed: u64) -> String {
    let (mut state, mut body) = (seed, String::new());
    let steps = 1 + below(&mut state, 4);
    for step in 1..=steps {
        let text = STEPS[below(&mut state, STEPS.len())].replace('@', &format!("v{step}"));
        let text = text.replace('A', &format!("v{}", step - 1)).replace('B', &format!("v{}", below(&mut state, step)));
        text.lines().for_each(|line| body += &format!("    {line}\n"));
    }
    format!(
        "f(v0) :=\n{body}    sin(v{steps}) · [1, -2, 3, 0.5, 1.5]\n\
         ATTN x: real[5]\n\
         way := [0.3, -1, 0.7, 0.2, -0.6]\n\
         t := 0.0\n\
         ⭐ slopes := [(∂f(x)/∂x) · way, ∂f(x + t × way)/∂t]\n\
         ⭐ values := [f(x + h × way) ∀ h ∈ [-2e-4, -1e-4, 1e-4, 2e-4]]\n"
    )
}

#[test]
fn reverse_mode_agrees_with_forward_mode_and_with_differences() {
    for seed in 0..PROGRAMS {
        let (source, optimization_level) = (program(seed), if seed % 3 == 0 { 0 } else { 2 });
        let config = ShimmerConfig { optimization_level, gpu_acceleration: false, ..Default::default() };
        let x: Vec<f64> = (0..5).map(|k| (1.7 * f64::from(k) + seed as f64).sin()).collect();
        let program = ShimmerCompiler::with_config(config).compile(&source);
        let outputs = program.and_then(|program| program.run(Inputs::new().with("x", x)));
        let outputs = outputs.unwrap_or_else(|error| panic!("{error}, in program {seed}:\n{source}"));
        let (slopes, f) = (outputs["slopes"].as_slice::<f64>().unwrap(), outputs["values"].as_slice::<f64>().unwrap());
        let by_differences = (f[0] - 8.0 * f[1] + 8.0 * f[2] - f[3]) / 12e-4;
        let agree = |a: f64, b: f64, tolerance: f64| (a - b).abs() <= tolerance * (1.0 + a.abs());
        assert!(
            agree(slopes[0], slopes[1], 1e-11) && agree(slopes[0], by_differences, 1e-6),
            "{slopes:?} against {by_differences}, in program {seed}:\n{source}"
        );
    }
}
