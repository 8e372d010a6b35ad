//! What the Rust library costs beyond a program's own work: `cargo bench --bench library`.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use shimmer_lang::{Inputs, Program, ShimmerCompiler, Value};

const SCALAR: &str = "ATTN x: real\n⭐ y := 2x + 1";
const VECTOR: &str = "ATTN x: real[n]\n⭐ y := ∑ x²";
const GRADIENT: &str = "ATTN x: real[n]\nenergy := ∑ i, j: exp(-(x[i] - x[j])²)\n⭐ y := ∂energy/∂x";

fn compiled(source: &str) -> Program {
    ShimmerCompiler::new().compile(black_box(source)).unwrap()
}

fn call(program: &Program, x: impl Into<Value>) -> Value {
    program.run(Inputs::new().with("x", black_box(x))).unwrap()["y"].clone()
}

/// Checking alone, and then with the first run, which optimizes and schedules.
fn compile(criterion: &mut Criterion) {
    let x = Value::from(vec![0.5; 16]);
    for (name, source) in [("sum", VECTOR), ("gradient", GRADIENT)] {
        criterion.bench_function(&format!("compile/{name}"), |bench| bench.iter(|| compiled(source)));
        criterion.bench_function(&format!("first call/{name}"), |bench| bench.iter(|| call(&compiled(source), &x)));
    }
}

fn warm_call(criterion: &mut Criterion) {
    let (scalar, vector) = (compiled(SCALAR), compiled(VECTOR));
    criterion.bench_function("call/scalar", |bench| bench.iter(|| call(&scalar, 1.5)));
    for n in [16, 100_000] {
        let (slice, shared) = (vec![0.5; n], Value::from(vec![0.5; n]));
        criterion.bench_function(&format!("call/slice of {n}"), |bench| bench.iter(|| call(&vector, &slice)));
        criterion.bench_function(&format!("call/value of {n}"), |bench| bench.iter(|| call(&vector, &shared)));
    }
}

criterion_group!(benches, compile, warm_call);
criterion_main!(benches);
