//! Statements in which lanes meet: `Combine` and `Accumulate`.

use shimmer_runtime::scalar::Scalar::{self, Bool, F32, F64, I32};
use shimmer_runtime::scalar::{Binary, Constant, Monoid};

use super::builder::{Builder, at};
use super::harness::{Harness, INTEGERS, ints, zeros};
use super::reference::{self, Expected};
use crate::kernel::{Expr, Place, Stmt};

/// Every monoid on every type that has it.
fn monoids(ty: Scalar) -> Vec<Monoid> {
    let zero = Constant::from_int(ty, 0);
    let all = [Monoid::Add, Monoid::Mul, Monoid::Min, Monoid::Max, Monoid::And, Monoid::Or];
    all.into_iter().filter(|monoid| reference::binary(monoid.binary(), zero, zero).is_some()).collect()
}

fn types() -> impl Iterator<Item = Scalar> {
    [Bool, F32, F64].into_iter().chain(INTEGERS)
}

/// Values whose result does not depend on their order, and is not settled by the first few.
fn operands(monoid: Monoid, ty: Scalar, len: usize) -> Vec<Constant> {
    let value = |at: i128| match monoid {
        Monoid::Mul if ty.is_float() => [2, -1, 1][(at % 61).min(2) as usize],
        Monoid::Mul => 2 * at + 3,
        Monoid::Or if ty == Bool => (at % 301 == 5).into(),
        Monoid::And if ty == Bool => (at % 301 != 5).into(),
        Monoid::Or => (1 << (at % 64)) * i128::from(at % 101 == 5),
        Monoid::And => !((1 << (at % 64)) * i128::from(at % 101 == 5)),
        Monoid::Add | Monoid::Min | Monoid::Max => at * 7919 % 2003 - 1000,
    };
    ints(ty, (0..len as i128).map(value))
}

fn fold(monoid: Monoid, ty: Scalar, values: impl IntoIterator<Item = Constant>) -> Constant {
    values.into_iter().fold(monoid.identity(ty), |a, b| match reference::binary(monoid.binary(), a, b) {
        Some(Expected::Exactly(result) | Expected::Near(result, 0)) => result,
        other => panic!("{other:?}"),
    })
}

#[test]
fn combine_gives_every_lane_the_result() {
    let all: Vec<_> = types().flat_map(|ty| monoids(ty).into_iter().map(move |monoid| (monoid, ty))).collect();
    let check = |harness: &mut Harness, lanes: u32, all: &[(Monoid, Scalar)]| {
        let (groups, mut k) = (if lanes == 1 { 1 } else { 67 }, Builder::new(lanes));
        let (group, count) = (k.value(I32, Expr::Group), k.int(I32, lanes.into()));
        let base = k.binary(Binary::Mul, group, count);
        // Rounds of 11 are more than one barrier serves.
        for round in all.chunks(11) {
            let load = |&(_, ty): &(Monoid, Scalar)| {
                let (place, own) = (Place { memory: k.buffer(ty, true), base, stride: 1 }, k.var(ty, 0));
                k.across(count, |k, _, _| {
                    let value = k.load(place);
                    k.push(Stmt::Set(own, value));
                });
                (place, own)
            };
            let loaded: Vec<_> = round.iter().map(load).collect();
            let results: Vec<_> =
                round.iter().zip(&loaded).map(|((monoid, _), (_, own))| k.combine(*monoid, *own)).collect();
            k.across(count, |k, _, _| {
                loaded.iter().zip(results).for_each(|((place, _), result)| k.store(*place, result))
            });
        }
        let before: Vec<_> = all.iter().map(|&(monoid, ty)| operands(monoid, ty, groups * lanes as usize)).collect();
        let Some(after) = harness.run(&k.kernel, groups as u64, &before, &[]) else { return };
        for ((&(monoid, ty), before), after) in all.iter().zip(&before).zip(&after) {
            let groups = before.chunks(lanes as usize);
            let expected: Vec<_> =
                groups.flat_map(|group| vec![fold(monoid, ty, group.to_vec()); group.len()]).collect();
            assert!(*after == expected, "{monoid:?} of {ty} over {lanes} lanes");
        }
    };
    let (mut cuda, mut portable) = (Harness::new(), Harness::portable());
    [1, 2, 16, 32, 64, 1024].into_iter().for_each(|lanes| check(&mut cuda, lanes, &all));
    // Lavapipe takes minutes over a kernel with many barriers, so here the widths take turns.
    all.chunks(2).zip([256, 32, 64].into_iter().cycle()).for_each(|(few, lanes)| check(&mut portable, lanes, few));
}

/// Group `g` takes `g % 40` turns, so that groups in one warp part ways. Each turn adds up inexact products.
#[test]
fn combine_in_a_loop_gives_the_same_bits_everywhere() {
    Harness::for_each([4, 32, 512], |harness, lanes| {
        let lanes = harness.lanes(lanes);
        let (groups, mut k) = (500, Builder::new(lanes));
        let (output, group, count) = (k.buffer(F32, true), k.value(I32, Expr::Group), k.int(I32, lanes.into()));
        let (turns, base) = (k.with(Binary::Rem, group, 40), k.binary(Binary::Mul, group, count));
        let total = k.var(F32, 0);
        k.each(turns, |k, turn| {
            let own = k.var(F32, 0);
            k.across(count, |k, index, _| {
                let sum = k.binary(Binary::Add, index, turn);
                let sum = k.value(F32, Expr::Cast(sum));
                let seventh = k.with(Binary::Div, sum, 7);
                let square = k.binary(Binary::Mul, seventh, seventh);
                k.push(Stmt::Set(own, square));
            });
            let sum = k.combine(Monoid::Add, own);
            k.update(total, Binary::Add, sum);
        });
        k.across(count, |k, _, _| k.store(Place { memory: output, base, stride: 1 }, total));

        let Some(after) = harness.run(&k.kernel, groups as u64, &[zeros(F32, groups * lanes as usize)], &[]) else {
            return;
        };
        let groups: Vec<_> = after[0].chunks(lanes as usize).collect();
        for (number, group) in groups.iter().enumerate() {
            let terms =
                (0..number as u32 % 40).flat_map(|turn| (0..lanes).map(move |lane| f64::from(turn + lane) / 7.0));
            let exact: f64 = terms.map(|term| term * term).sum();
            assert!((group[0].to_float() - exact).abs() <= 1e-6 * exact, "group {number} of {lanes} lanes");
            assert!(group.iter().all(|lane| *lane == groups[number % 40][0]), "group {number} of {lanes} lanes");
        }
    });
}

/// Each group gathers its values into five neighbouring elements in shared memory, and then into the buffer's.
#[test]
fn accumulate_loses_no_update() {
    let (groups, each, bins) = (8, 500, 5);
    Harness::for_each(types(), |harness, ty| {
        let mut atomic = monoids(ty);
        let is_in_halves = |monoid: &Monoid| ty != F64 && matches!(monoid, Monoid::Add | Monoid::And | Monoid::Or);
        atomic.retain(|monoid| !harness.is_portable || ty.bytes() < 8 || is_in_halves(monoid));
        let (mut k, mut buffers) = (Builder::new(128), Vec::new());
        let (group, count, bin_count) = (k.value(I32, Expr::Group), k.int(I32, each), k.int(I32, bins));
        let base = k.binary(Binary::Mul, group, count);
        for &monoid in &atomic {
            let (input, output, shared) = (k.buffer(ty, false), k.buffer(ty, true), k.local(ty, bins as u32, true));
            let identity = k.value(ty, Expr::Constant(monoid.identity(ty)));
            k.across(bin_count, |k, bin, _| k.store(at(shared, bin), identity));
            k.push(Stmt::Barrier);
            k.across(count, |k, index, _| {
                let (value, bin) = (k.load(Place { memory: input, base, stride: 1 }), k.with(Binary::Rem, index, bins));
                k.push(Stmt::Accumulate(monoid, at(shared, bin), value));
            });
            k.push(Stmt::Barrier);
            // Outside `Across`, and so once for the group.
            k.each(bin_count, |k, bin| {
                let part = k.load(at(shared, bin));
                k.push(Stmt::Accumulate(monoid, at(output, bin), part));
            });
            buffers.extend([operands(monoid, ty, (groups * each) as usize), vec![monoid.identity(ty); bins as usize]]);
        }
        let Some(after) = harness.run(&k.kernel, groups as u64, &buffers, &[]) else { return };
        for (monoid, pair) in atomic.into_iter().zip(after.chunks(2)) {
            let bin = |bin| fold(monoid, ty, pair[0].iter().copied().skip(bin).step_by(bins as usize));
            assert_eq!(pair[1], (0..bins as usize).map(bin).collect::<Vec<_>>(), "{monoid:?} of {ty}");
        }
    });
}

#[test]
fn accumulate_keeps_subnormals_and_nan() {
    let mut k = Builder::new(64);
    let (input, output, count) = (k.buffer(F32, false), k.buffer(F32, true), k.int(I32, 100));
    k.across(count, |k, index, _| {
        let value = k.load(at(input, index));
        let ratio = k.binary(Binary::Div, value, value);
        for (position, (monoid, value)) in (0..).zip([(Monoid::Add, value), (Monoid::Min, ratio), (Monoid::Max, ratio)])
        {
            let position = k.int(I32, position);
            k.push(Stmt::Accumulate(monoid, at(output, position), value));
        }
    });
    let subnormals = (0..100).map(|bits| Constant { ty: F32, bits }).collect();
    let Some(after) = Harness::new().run(&k.kernel, 1, &[subnormals, zeros(F32, 3)], &[]) else { return };
    assert_eq!(after[1][0].bits, 4950);
    assert!(after[1][1..].iter().all(|extreme| extreme.to_float().is_nan()));
}
