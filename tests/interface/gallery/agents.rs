use std::f64::consts::PI;

use super::{dot, example, near, number, numbers, rows, times};

#[test]
fn agents_are_as_right_as_signal_detection_says() {
    let density = |z: f64| (-z * z / 2.0).exp() / (2.0 * PI).sqrt();
    // The mean of `measure(is_right, sure)`, over the noise in the evidence.
    let expected = |skill: f64, boldness: f64, measure: &dyn Fn(f64, f64) -> f64| -> f64 {
        let at = |evidence: f64| {
            let sure = 1.0 / (1.0 + (-2.0 * skill * boldness * evidence.abs()).exp());
            density(evidence - skill) * measure(f64::from(evidence > 0.0), sure) / 100.0
        };
        (-800..800).map(|step| at((f64::from(step) + 0.5) / 100.0)).sum()
    };
    let bits = |p: f64| -p * p.max(1e-300).log2();
    let measures: [&dyn Fn(f64, f64) -> f64; 4] =
        [&|right, _| right, &|right, sure| 1.0 - (sure - right).powi(2), &|right, sure| sure - right, &|_, sure| {
            bits(sure) + bits(1.0 - sure)
        }];
    example("agents", "population=200 questions=400", &["agents"]).holds(|out| {
        let agents = rows(&out["probes"][0]);
        let average = |measure| agents.iter().map(|agent| expected(agent[0], agent[1], measure)).sum::<f64>() / 200.0;
        near(&out["average"], &measures.map(average), 0.006);
        assert!(number(&out["boldness_tells"]) > 0.8);
    });
}

#[test]
fn a_flock_agrees_on_its_mean_velocity() {
    example("flocking", "birds=24 steps=3000", &[]).holds(|out| {
        near(&out["velocity"], &numbers(&out["mean_at_first"]), 1e-4);
        near(&out["disagreement"], &[0.0], 0.02);
    });
}

#[test]
fn consensus_comes_at_the_rate_of_the_second_eigenvalue() {
    let eigenvalue =
        |m: i32| [1, 7, 49].map(|hop| 2.0 - 2.0 * (2.0 * PI * f64::from(m * hop) / 1000.0).cos()).iter().sum();
    example("consensus", "", &[]).holds(|out| {
        near(&out["agreed"], &[number(&out["mean_at_first"])], 1e-9);
        near(&out["λ₂"], &[(1..1000).map(eigenvalue).fold(f64::MAX, f64::min)], 1e-4);
    });
}

/// Risk and ambiguity are also what is expected to be unwelcome, less what is expected to be learnt.
#[test]
fn expected_free_energy_is_cost_less_information() {
    let probes = ["A", "B", "preferred", "held[0]", "G[0]"];
    example("active_inference", "side=3 horizon=3 decisions=10", &probes).holds(|out| {
        let [sight, moves] = [0, 1].map(|probe| rows(&out["probes"][probe]));
        let [preferred, belief] = [2, 3].map(|probe| numbers(&out["probes"][probe]));
        let cost: Vec<f64> = preferred.iter().map(|p| -p.ln()).collect();
        let free_energy = |policy: usize| {
            let (mut q, mut total) = (belief.clone(), 0.0);
            for step in 0..3 {
                q = times(&q, &moves[policy >> (2 * step) & 3]);
                let seen = times(&q, &sight.concat());
                let learnt = |row: &Vec<f64>| row.iter().zip(&seen).map(|(p, all)| p * (p / all).ln()).sum();
                total += dot(&seen, &cost) - dot(&q, &sight.iter().map(learnt).collect::<Vec<f64>>());
            }
            total
        };
        near(&out["probes"][4], &(0..64).map(free_energy).collect::<Vec<_>>(), 1e-9);
        assert_eq!(out["path"][9], 8, "the goal is the far corner");
    });
}
