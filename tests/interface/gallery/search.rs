use std::f64::consts::PI;

use super::{distance, example, near, number, numbers, rows};

#[test]
fn annealing_finds_the_hidden_pattern() {
    example("annealing", "side=8 replicas=4 sweeps=150", &["|mean(s × hidden, axis: [1, 2])|"]).holds(|out| {
        near(&out["least"], &[-2.0], 0.0);
        let matches = numbers(&out["probes"]).into_iter().filter(|&overlap| overlap == 1.0).count();
        near(&out["solved"], &[matches as f64 / 4.0], 0.0);
    });
}

#[test]
fn no_reversal_shortens_the_tour() {
    example("tour", "cities=60", &["p"]).holds(|out| {
        let p = rows(&out["probes"][0]);
        let gap = |i: usize, j: usize| distance(&p[i % 60], &p[j % 60]);
        for (i, j) in (0..60).flat_map(|i| (i + 1..60).map(move |j| (i, j))) {
            assert!(gap(i, j) > 0.0, "a city comes twice");
            assert!(gap(i, i + 1) + gap(j, j + 1) < gap(i, j) + gap(i + 1, j + 1) + 1e-5);
        }
        near(&out["after"], &[(0..60).map(|i| gap(i, i + 1)).sum()], 1e-4);
        assert!(number(&out["after"]) < number(&out["before"]));
    });
}

/// The rounds give what one pass would, from the highest rank down.
#[test]
fn a_colouring_is_the_greedy_one() {
    example("colouring", "vertices=150", &["p", "rank", "colour"]).holds(|out| {
        let (p, rank) = (rows(&out["probes"][0]), numbers(&out["probes"][1]));
        let (mut order, mut colours): (Vec<usize>, _) = ((0..150).collect(), [-1.0; 150]);
        order.sort_by(|&a, &b| rank[b].total_cmp(&rank[a]));
        for i in order {
            let is_taken =
                |colour| (0..150).any(|j| colours[j] == colour && distance(&p[i], &p[j]).powi(2) < 2.0 / 150.0);
            colours[i] = (0..150).map(f64::from).find(|&colour| !is_taken(colour)).unwrap();
        }
        near(&out["probes"][2], &colours, 0.0);
        assert_eq!(out["clashes"], 0);
    });
}

/// The smallest circle around all is the largest of those around any three.
#[test]
fn cma_es_finds_the_smallest_circle() {
    example("cma_es", "towns=20", &["p"]).holds(|out| {
        let p = rows(&out["probes"][0]);
        let around = |[i, j, k]: [usize; 3]| {
            let mut sides = [(i, j), (j, k), (k, i)].map(|(a, b)| distance(&p[a], &p[b]));
            sides.sort_by(f64::total_cmp);
            let [a, b, c] = sides;
            let cosine = (a * a + b * b - c * c) / (2.0 * a * b);
            if cosine > 0.0 { c / (2.0 * (1.0 - cosine * cosine).sqrt()) } else { c / 2.0 }
        };
        let triples = (0..20).flat_map(|i| (0..i).flat_map(move |j| (0..j).map(move |k| [i, j, k])));
        near(&out["radius"], &[triples.map(around).fold(0.0, f64::max)], 1e-7);
    });
}

#[test]
fn descent_on_a_sphere_ends_at_the_lowest_mode() {
    let mode: Vec<f64> = (1..=9).map(|bead| (PI * f64::from(bead) / 10.0).sin() / 5f64.sqrt()).collect();
    example("sphere", "beads=9 steps=300", &["x"]).holds(|out| {
        near(&out["least"], &[2.0 - 2.0 * (PI / 10.0).cos()], 1e-12);
        near(&out["probes"], &mode, 1e-9);
    });
}
