//! The crate's public surface.

use std::thread;

use miette::Diagnostic;
use shimmer_lang::value::{Array, Complex};
use shimmer_lang::{CompressionLevel, Inputs, ShimmerCompiler, ShimmerConfig, Value};

const NORMALIZE: &str = "ATTN x: real[n]\nATTN scale → 1.0\n⭐ total := ∑ x\n⭐ shares := scale × x / total\n";

#[test]
fn compiles_and_runs() -> miette::Result<()> {
    let compiler = ShimmerCompiler::with_config(ShimmerConfig {
        optimization_level: 3,
        gpu_acceleration: true,
        compression_level: CompressionLevel::T3,
        ..Default::default()
    });
    let program = compiler.compile(NORMALIZE)?;
    let outputs = program.run(Inputs::new().with("x", vec![1.0, 3.0]).with("scale", 100.0))?;
    assert_eq!(outputs.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["total", "shares"]);
    assert_eq!(outputs["total"].as_scalar(), Some(4.0));
    assert_eq!(outputs["shares"].as_slice(), Some(&[25.0, 75.0][..]));
    assert_eq!(outputs.get("x"), None);
    Ok(())
}

#[test]
fn threads_share_a_program_and_later_runs_leave_outputs_alone() {
    let program = ShimmerCompiler::new().compile(NORMALIZE).unwrap();
    let work = |thread: u32| {
        let cases = (0..24).map(|turn| (1usize << (turn % 4), f64::from(thread * 100 + turn)));
        let run = |(n, scale)| program.run(Inputs::new().with("x", vec![2.0; n]).with("scale", scale)).unwrap();
        let all: Vec<_> = cases.clone().map(run).collect();
        for ((n, scale), outputs) in cases.zip(all) {
            assert_eq!(outputs["shares"], Value::from(vec![scale / n as f64; n]));
        }
    };
    thread::scope(|scope| (0..4).for_each(|thread| drop(scope.spawn(move || work(thread)))));
}

#[test]
fn a_failed_run_leaves_the_program_usable() {
    let program = ShimmerCompiler::new().compile("ATTN k → 0\nx := [10, 20]\n⭐ y := x[k]\n").unwrap();
    let run = |k: i64| program.run(Inputs::new().with("k", k));
    assert!(run(77).unwrap_err().to_string().contains("77"));
    assert_eq!(run(1).unwrap()["y"].as_scalar(), Some(20i64));
}

#[test]
fn records_and_complex_numbers_go_in_and_out() {
    let source = "ATTN p: {z: complex[n], A: f32[2, 2]}\n⭐ q := {w: im × p.z, B: p.Aᵀ}\n";
    let matrix = |items: [f32; 4]| Value::from(Array::new(&[2, 2], &items).unwrap());
    let p = Value::record([("A", matrix([1.0, 2.0, 3.0, 4.0])), ("z", vec![Complex::new(1.0, 2.0)].into())]).unwrap();
    let outputs = ShimmerCompiler::new().compile(source).unwrap().run(Inputs::new().with("p", p)).unwrap();
    let q = Value::record([("w", vec![Complex::new(-2.0, 1.0)].into()), ("B", matrix([1.0, 3.0, 2.0, 4.0]))]).unwrap();
    assert_eq!(outputs["q"], q);
}

#[test]
fn errors_are_miette_diagnostics() {
    let source = "a := 1\nb := first\nc := second\n";
    let error = ShimmerCompiler::new().compile(source).unwrap_err();
    let label = error.labels().unwrap().next().unwrap();
    assert_eq!(&source[label.offset()..][..label.len()], "first");
    let place = error.source_code().unwrap().read_span(label.inner(), 0, 0).unwrap();
    assert_eq!((place.name(), place.line()), (Some("<source>"), 1));
    let related: Vec<String> = error.related().unwrap().map(ToString::to_string).collect();
    assert!(related.len() == 1 && related[0].contains("second"), "{related:?}");
}

#[test]
fn warnings_come_with_the_program() {
    let program = ShimmerCompiler::new().compile("n := 9\n⭐ half := n // 2\n").unwrap();
    let severities: Vec<_> = program.warnings().map(Diagnostic::severity).collect();
    assert_eq!(severities, [Some(miette::Severity::Warning)]);
}

/// A uniform ball has a potential energy of -3/5, and so has the virial of its forces.
#[test]
fn the_gravity_example_matches_theory() {
    let program = ShimmerCompiler::new().compile(include_str!("../../examples/gravity.shm")).unwrap();
    let outputs = program.run(Inputs::new().with("n", 2000i64)).unwrap();
    for name in ["energy", "virial"] {
        assert!((outputs[name].as_scalar::<f64>().unwrap() + 0.6).abs() < 0.01, "{name} is {}", outputs[name]);
    }
}

#[test]
fn everything_may_cross_threads() {
    fn is_shareable<T: Send + Sync + 'static>() {}
    is_shareable::<(shimmer_lang::Program, ShimmerCompiler, Inputs, shimmer_lang::Outputs, shimmer_lang::Error)>();
}

#[cfg(feature = "ndarray")]
#[test]
fn slices_and_arrays_of_any_strides_go_in_and_views_come_out() {
    use ndarray::{Ix1, Ix2, array, s};

    let program = ShimmerCompiler::new().compile("ATTN A: real[m, n]\nATTN x: real[n]\n⭐ B := A × x").unwrap();
    let (matrix, x) = (array![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], [1.0, 10.0, 100.0]);
    let outputs = program.run(Inputs::new().with("A", matrix.t()).with("x", &x[..])).unwrap();
    assert_eq!(outputs["B"].as_ndarray::<f64, Ix2>().unwrap(), array![[1.0, 30.0, 500.0], [2.0, 40.0, 600.0]]);
    assert!(outputs["B"].as_ndarray::<f64, Ix1>().is_none() && outputs["B"].as_ndarray::<f32, Ix2>().is_none());
    let outputs = program.run(Inputs::new().with("A", matrix.slice(s![..;-2, ..])).with("x", [1.0f32, 2.0])).unwrap();
    assert_eq!(outputs["B"].as_slice(), Some(&[5.0, 12.0, 1.0, 4.0][..]));
    let empty = program.run(Inputs::new().with("A", matrix.slice(s![..0, ..])).with("x", matrix.row(0))).unwrap();
    assert_eq!(empty["B"].as_ndarray::<f64, Ix2>().unwrap().dim(), (0, 2));
}
