use super::{example, near, number, numbers, rows, source};

#[test]
fn transfer_entropy_finds_the_links_and_their_capacities() {
    let capacity = |flips: f64| 1.0 + flips * flips.log2() + (1.0 - flips) * (1.0 - flips).log2();
    example("transfer_entropy", "samples=10000", &[]).holds(|out| {
        for (from, to, flips) in [(0, 1, 0.05), (0, 2, 0.1), (1, 3, 0.15), (1, 4, 0.2), (5, 6, 0.05), (6, 7, 0.25)] {
            near(&out["flow"][from][to], &[capacity(flips)], 0.03);
            near(&out["flow"][to][from], &[0.0], 0.002);
        }
        assert_eq!(numbers(&out["route"]), [0.0, 2.0, 5.0, 6.0, 7.0]);
    });
}

#[test]
fn granger_causality_runs_one_way() {
    let forward: Vec<f64> = (0..=10).map(|step| (1.0 + (f64::from(step) / 10.0).powi(2)).ln()).collect();
    example("granger", "samples=3000", &[]).holds(|out| {
        near(&out["F"]["forward"], &forward, 0.08);
        near(&out["F"]["backward"], &[0.0; 11], 0.005);
    });
}

#[test]
fn gates_have_the_information_that_williams_and_beer_give() {
    example("decomposition", "samples=10000", &[]).holds(|out| {
        near(&out["of_xor"], &[0.0, 0.0, 0.0, 1.0], 0.002);
        near(&out["of_and"], &[1.5 - 0.75 * 3f64.log2(), 0.0, 0.0, 0.5], 0.025);
    });
}

/// The posterior's covariance is the inverse of `XᵀX/σ² + I`, which also takes its mean to `Xᵀy/σ²`.
#[test]
fn the_natural_gradient_reaches_the_posterior() {
    example("variational", "", &["X", "y", "S"]).holds(|out| {
        let (x, y, covariance) = (rows(&out["probes"][0]), numbers(&out["probes"][1]), rows(&out["probes"][2]));
        let precision =
            |i: usize, j: usize| x.iter().map(|row| row[i] * row[j] / 0.09).sum::<f64>() + f64::from(i == j);
        let applied = |v: &[f64]| [0, 1, 2].map(|i| (0..3).map(|j| precision(i, j) * v[j]).sum::<f64>());
        let pull = [0, 1, 2].map(|i| x.iter().zip(&y).map(|(row, y)| row[i] * y / 0.09).sum::<f64>());
        near(&applied(&numbers(&out["posterior"]["mean"])).into(), &pull, 1e-6);
        for (i, column) in covariance.iter().enumerate() {
            near(&applied(column).into(), &[0, 1, 2].map(|j| f64::from(i == j)), 1e-6);
        }
    });
}

/// The figures are those of SciPy's `curve_fit`, with `absolute_sigma`.
#[test]
fn a_fit_has_scipys_values_and_errors() {
    example("fit", "", &[]).file("pendulum.csv", source("pendulum.csv")).holds(|out| {
        near(&out["best"], &[5.0452319, 3.8349048, 2.1931555, 0.4012317], 1e-6);
        near(&out["error"], &[0.0953628, 0.1373899, 0.0093179, 0.0177100], 1e-6);
        assert!((number(&out["χ2"]) - 54.673282).abs() < 1e-5);
    });
}
