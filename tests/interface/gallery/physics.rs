use std::f64::consts::PI;

use super::{example, near, number, numbers};

#[test]
fn a_field_and_its_slopes_match_the_closed_form() {
    let area = |[a, decay, rate, phase]: [f64; 4]| {
        let primitive =
            |t: f64| (-decay * t).exp() * (rate * (rate * t + phase).sin() - decay * (rate * t + phase).cos());
        a * (primitive(12.0) - primitive(0.0)) / (decay * decay + rate * rate)
    };
    let at = [2.0, 0.3, 4.0, 0.5];
    let nudged = |k: usize, by: f64| area(std::array::from_fn(|i| at[i] + if i == k { by } else { 0.0 }));
    let slopes = [0, 1, 2, 3].map(|k| (nudged(k, 1e-6) - nudged(k, -1e-6)) / 2e-6);
    // The square of a cosine is a constant and a cosine of twice the angle.
    let energy = area([2.0, 0.6, 0.0, 0.0]) + area([2.0, 0.6, 8.0, 1.0]);
    example("field", "points=20000", &[]).holds(|out| {
        near(&out["area"], &[area(at)], 1e-6);
        near(&out["slopes"], &slopes, 1e-6);
        near(&out["energy"], &[energy], 2e-3);
    });
}

#[test]
fn a_ball_of_stars_has_its_energy_and_virial() {
    example("gravity", "n=500", &[]).holds(|out| {
        near(&out["energy"], &[-0.6], 0.02);
        near(&out["virial"], &[number(&out["energy"])], 1e-3);
    });
}

#[test]
fn a_superposition_spreads_as_two_gaussians_do() {
    let spread = (25.0f64 + 0.25 + 36.0).sqrt();
    example("superposition", "states=2048", &["√mean(position.clicks²)"]).holds(|out| {
        near(&out["Δx"], &[spread], 1e-6);
        near(&out["Δk"], &[1.0], 1e-6);
        near(&out["probes"], &[spread], 0.15);
    });
}

#[test]
fn oscillators_lock_at_the_critical_coupling() {
    example("kuramoto", "oscillators=400 steps=600", &["r[0]", "r[-1]"]).holds(|out| {
        near(&out["critical"], &[1.0], 0.05);
        near(&out["probes"][0], &[0.0], 0.1);
        near(&out["probes"][1], &[(2.0f64 / 3.0).sqrt()], 0.02);
    });
}

#[test]
fn a_ghz_state_is_all_zeros_or_all_ones() {
    example("ghz", "qubits=7", &[]).holds(|out| near(out, &[0.5, 0.5, 1.0], 1e-6));
}

#[test]
fn gates_make_the_fourier_transform() {
    let amplitude = |j: usize| {
        let part = |wave: fn(f64) -> f64| (0..11).map(|k| wave(2.0 * PI * (3 * k * j) as f64 / 32.0)).sum::<f64>();
        [f64::cos, f64::sin].map(|wave| part(wave) / (11.0f64 * 32.0).sqrt())
    };
    let wanted: Vec<f64> = (0..32).flat_map(amplitude).collect();
    example("fourier", "qubits=5 period=3", &["ψ"]).holds(|out| {
        near(&out["probes"], &wanted, 1e-5);
        near(&out["distance_from_fft"], &[0.0], 1e-5);
    });
}

#[test]
fn grovers_search_turns_by_a_fixed_angle() {
    let wanted: Vec<f64> = (1..=20).map(|k| (f64::from(2 * k + 1) * (1.0f64 / 16.0).asin()).sin().powi(2)).collect();
    example("grover", "qubits=8 rounds=20", &["found"]).holds(|out| {
        near(&out["probes"], &wanted, 1e-5);
        assert_eq!(out["best_round"], 12);
    });
}

#[test]
fn interference_leaves_only_the_tally() {
    example("voting", "qubits=3 votes=[1,0,1,1,0,1,1]", &[]).holds(|out| {
        assert_eq!(numbers(&out["tallies"]), [5.0; 5]);
        near(&out["unevenness"], &[0.0], 1e-5);
    });
}
