use std::f64::consts::TAU;

use super::*;

type Wide = Complex<f64>;

fn numbers(count: usize, complex: bool) -> Vec<Wide> {
    let part = |seed: usize| ((seed as f64).powi(2) * 0.7548776662).sin();
    (1..=count).map(|i| Wide::new(part(i), if complex { part(i + count) } else { 0.0 })).collect()
}

/// Runs a job in double precision.
fn run(
    threads: usize,
    routine: Algebra,
    [batch, vectors, length]: [usize; 3],
    factors: &[Wide],
    data: &[Wide],
) -> Vec<Wide> {
    let parts = 1 + usize::from(routine.is_complex());
    let pack = |all: &[Wide]| all.iter().flat_map(|z| [z.re, z.im].into_iter().take(parts)).collect::<Vec<f64>>();
    let (factors, mut data) = (pack(factors), pack(data));
    let job = Job { routine, element: Scalar::F64, batch, vectors, length };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    pool.install(|| Algebraist::default().run(&job, cast_slice(&factors), cast_slice_mut(&mut data)));
    data.chunks(parts).map(|z| Wide::new(z[0], z.get(1).copied().unwrap_or(0.0))).collect()
}

#[test]
fn solutions_satisfy_their_equations_and_ignore_the_thread_count() {
    for (batch, vectors, n) in [(1, 1, 1), (3000, 2, 5), (2, 1, 25), (3, 7, 67), (1, 600, 20), (1, 3, 530)] {
        for (complex, adjoint) in [(false, false), (false, true), (true, false), (true, true)] {
            let (matrices, sides) = (numbers(batch * (n + 1) * n, complex), numbers(batch * vectors * n, complex));
            let solve = |threads| {
                let factors = run(threads, Algebra::Factor { complex }, [batch, n + 1, n], &[], &matrices);
                run(threads, Algebra::Substitute { complex, adjoint }, [batch, vectors, n], &factors, &sides)
            };
            let solutions = solve(1);
            assert!(solutions == solve(3), "{batch} × {vectors} × {n}");
            for (position, (x, b)) in solutions.chunks(n).zip(sides.chunks(n)).enumerate() {
                let matrix = &matrices[position / vectors * (n + 1) * n..];
                let entry = |i: usize, j: usize| if adjoint { matrix[i * n + j].conj() } else { matrix[j * n + i] };
                let scale: f64 = x.iter().map(|x| x.size()).sum();
                for (i, b) in b.iter().enumerate() {
                    let residual = (0..n).map(|j| entry(i, j) * x[j]).sum::<Wide>() - b;
                    assert!(residual.size() <= 1e-13 * scale, "{n} {complex} {adjoint}: {residual:?}");
                }
            }
        }
    }
}

#[test]
fn a_column_of_zeros_leaves_a_zero_pivot_and_finite_factors() {
    let n = 40;
    let mut matrix = numbers((n + 1) * n, false);
    matrix[3 * n..4 * n].fill(Wide::default());
    let factors = run(1, Algebra::Factor { complex: false }, [1, n + 1, n], &[], &matrix);
    assert_eq!(factors[3 * n + 3].re, 0.0);
    assert!(factors.iter().all(|number| number.re.is_finite()));
}

#[test]
fn transforms_match_plain_sums() {
    for (batch, n, inverse) in [(1, 1, false), (9000, 12, true), (2, 97, false), (1, 256, true)] {
        let signal = numbers(batch * n, true);
        let spectrum = run(3, Algebra::Fourier { inverse }, [batch, 1, n], &[], &signal);
        for (position, got) in spectrum.iter().enumerate() {
            let term = |j: usize| {
                let angle = if inverse { TAU } else { -TAU } * (j * position % n) as f64 / n as f64;
                signal[position / n * n + j] * Wide::new(angle.cos(), angle.sin())
            };
            assert!(((0..n).map(term).sum::<Wide>() - got).size() < 1e-12, "{n} at {position}");
        }
    }
}
