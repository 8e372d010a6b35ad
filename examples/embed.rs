//! Fits a line from Rust, with a loss and its gradient written in Shimmer: `cargo run --example embed`.

use ndarray::{Array1, Array2, Ix1};
use shimmer_lang::{Error, Inputs, ShimmerCompiler, Value};

const STEP: &str = "
ATTN X: real[n, d]
ATTN y: real[n]
ATTN w: real[d]
⭐ loss := mean((X ⊗ w - y)²)
⭐ gradient := ∂loss/∂w
";

fn fit() -> Result<Array1<f64>, Error> {
    let step = ShimmerCompiler::new().compile(STEP)?;
    let features = Array2::from_shape_fn((100, 2), |(row, column)| [1.0, row as f64 / 50.0 - 1.0][column]);
    let targets = features.column(1).mapv(|x| 3.0 + 2.0 * x);
    // A `Value` is shared by the runs that take it, so the data is copied only here.
    let data = Inputs::new().with("X", Value::from(&features)).with("y", Value::from(&targets));

    let mut weights = Array1::<f64>::zeros(2);
    for turn in 0..=60 {
        let outputs = step.run(data.clone().with("w", &weights))?;
        let gradient = outputs["gradient"].as_ndarray::<f64, Ix1>().expect("the gradient is a real vector");
        weights.scaled_add(-0.5, &gradient);
        if turn % 20 == 0 {
            println!("turn {turn}: the loss is {}", outputs["loss"]);
        }
    }
    Ok(weights)
}

fn main() -> Result<(), Error> {
    let weights = fit()?;
    println!("y = {:.6} + {:.6} x", weights[0], weights[1]);
    Ok(())
}

#[test]
fn finds_the_line() {
    let weights = fit().unwrap();
    assert!((weights[0] - 3.0).abs() < 1e-8 && (weights[1] - 2.0).abs() < 1e-8, "{weights}");
}
