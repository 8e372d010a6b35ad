//! Loops, branches, memory and failures.

use shimmer_runtime::device::Failure;
use shimmer_runtime::scalar::Binary::{Add, Eq, Le, Lt, Mul, Ne, Rem, Shr, Sub};
use shimmer_runtime::scalar::Scalar::{self, Bool, F32, I32, I64};
use shimmer_runtime::scalar::{Constant, Monoid};

use super::builder::{Builder, at};
use super::harness::{Harness, ints, zeros};
use crate::kernel::{Expr, Place, Stmt};

#[test]
fn across_visits_each_index_once_in_its_turn() {
    let (groups, room) = (5, 3000);
    Harness::for_each([(1, I32), (8, I64), (64, I32)], |harness, (lanes, ty)| {
        let counts = [-3, 0, 1, 64, 100, 2048, 2999];
        let mut k = Builder::new(lanes);
        let group = k.value(ty, Expr::Group);
        let base = k.with(Mul, group, room);
        for count in counts {
            for count in [k.int(ty, count), k.scalar(ty)] {
                let place = Place { memory: k.buffer(ty, true), base, stride: 1 };
                k.across(count, |k, _, turn| {
                    let mark = k.with(Add, turn, 1);
                    k.push(Stmt::Accumulate(Monoid::Add, place, mark));
                });
            }
        }
        // The room for one more group shows any thread that runs past the last.
        let buffers = vec![zeros(ty, (groups + 1) * room as usize); 2 * counts.len()];
        let scalars = counts.map(|count| Constant::from_int(ty, count).bits);
        let Some(after) = harness.run(&k.kernel, groups as u64, &buffers, &scalars) else { return };
        for (found, count) in after.iter().zip(counts.iter().flat_map(|&count| [count; 2])) {
            let is_visited = |at: i128| at / room < groups as i128 && at % room < count;
            let mark = |at: i128| if is_visited(at) { at % room / i128::from(lanes) + 1 } else { 0 };
            let wrong = (0..).zip(found).find(|&(at, found)| found.to_int() != mark(at));
            assert_eq!(wrong, None, "{count} over {lanes} lanes");
        }
    });
}

#[test]
fn loops_and_branches_count_collatz_steps() {
    Harness::for_each([()], |harness, ()| {
        let mut k = Builder::new(32);
        let (output, count, one) = (k.buffer(I64, true), k.scalar(I64), k.int(I64, 1));
        k.across(count, |k, index, _| {
            let (n, steps) = (k.var(I64, 1), k.var(I64, 0));
            k.update(n, Add, index);
            k.repeat(
                |k| k.with(Ne, n, 1),
                |k| {
                    let parity = k.with(Rem, n, 2);
                    let is_even = k.with(Eq, parity, 0);
                    let triple = |k: &mut Builder| {
                        let tripled = k.with(Mul, n, 3);
                        k.push(Stmt::Set(n, tripled));
                        k.update(n, Add, one);
                    };
                    k.branch(is_even, |k| k.update(n, Shr, one), triple);
                    k.update(steps, Add, one);
                },
            );
            // The loop keeps the count that it began with, and the copy its value.
            let before = k.value(I64, Expr::Copy(steps));
            k.each(steps, |k, turn| k.update(steps, Add, turn));
            k.update(steps, Sub, before);
            k.store(at(output, index), steps);
        });
        let Some(after) = harness.run(&k.kernel, 1, &[zeros(I64, 100)], &[100]) else { return };
        let next = |&n: &i128| (n != 1).then_some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
        let steps = (1..=100).map(|start| std::iter::successors(Some(start), next).count() as i128 - 1);
        assert_eq!(after[0], ints(I64, steps.map(|steps| steps * (steps - 1) / 2)));
    });
}

/// Each group reverses 256 vectors, and the elements of each, by way of shared memory.
#[test]
fn vectors_move_in_one_access() {
    // The last needs more shared memory than can be declared.
    let shapes = [(Bool, 4), (Scalar::U8, 2), (Scalar::Bf16, 4), (F32, 2), (F32, 4), (Scalar::F64, 2), (I32, 4)];
    Harness::for_each(shapes, |harness, (ty, width)| {
        let mut k = Builder::new(64);
        let (input, output, len) = (k.buffer(ty, false), k.buffer(ty, true), 256 * width);
        k.local(Scalar::U8, 3, true);
        let room = if ty == I32 && !harness.is_portable { 14_000 } else { len };
        let tile = k.local(ty, room as u32, true);
        let (group, count) = (k.value(I32, Expr::Group), k.int(I32, 256));
        let (base, first, last) = (k.with(Mul, group, len), k.int(I32, room - len), k.int(I32, room - width));
        let place = |memory, base, sign: i64| Place { memory, base, stride: sign * width as i64 };
        let mut shift = |from, to, reverse| {
            k.across(count, |k, _, _| {
                let mut values: Vec<_> = (0..width).map(|_| k.register(ty)).collect();
                k.push(Stmt::Load(values.clone(), from));
                if reverse {
                    values.reverse();
                }
                k.push(Stmt::Store(to, values));
            });
            k.push(Stmt::Barrier);
        };
        shift(place(input, base, 1), place(tile, first, 1), false);
        shift(place(tile, last, -1), place(output, base, 1), true);

        if let Some(ptx) = harness.ptx(&k.kernel, 90) {
            // Four turns of each loop.
            for access in ["ld.global.nc", "st.shared", "ld.shared", "st.global"] {
                assert_eq!(ptx.matches(access).count(), 4, "{access} of {width} × {ty} in\n{ptx}");
            }
        }
        let values = ints(ty, (0..3 * len).map(|at| at * at % 7 * at));
        let Some(after) = harness.run(&k.kernel, 3, &[values.clone(), zeros(ty, values.len())], &[]) else { return };
        let reversed: Vec<_> = values.chunks(len as usize).flat_map(|part| part.iter().rev().copied()).collect();
        assert!(after[1] == reversed, "{width} × {ty}");
    });
}

/// Subtracts each row's greatest element from the row.
#[test]
fn a_private_array_indexed_by_the_turn_stays_in_registers() {
    let mut k = Builder::new(64);
    let (input, output, row) = (k.buffer(F32, false), k.buffer(F32, true), k.local(F32, 16, false));
    let (group, count, greatest) = (k.value(I64, Expr::Group), k.int(I32, 1000), k.var(F32, 0));
    let base = k.with(Mul, group, 1000);
    k.across(count, |k, _, turn| {
        let value = k.load(Place { memory: input, base, stride: 1 });
        k.store(at(row, turn), value);
        k.update(greatest, Monoid::Max.binary(), value);
    });
    let greatest = k.combine(Monoid::Max, greatest);
    k.across(count, |k, _, turn| {
        let value = k.load(at(row, turn));
        let value = k.binary(Sub, value, greatest);
        k.store(Place { memory: output, base, stride: 1 }, value);
    });

    let mut harness = Harness::new();
    assert!(harness.ptx(&k.kernel, 90).is_none_or(|ptx| !ptx.contains(".local") && ptx.contains("max.NaN")));
    let Some(after) = harness.run(&k.kernel, 7, &[ints(F32, 0..7000), zeros(F32, 7000)], &[]) else { return };
    assert!(after[1] == ints(F32, (0..7000).map(|at| at % 1000 - 999)));
}

#[test]
fn more_groups_than_one_grid_holds() {
    let mut k = Builder::new(1);
    let (output, group, first) = (k.buffer(I64, true), k.value(I64, Expr::Group), k.int(I32, 0));
    let is_early = k.with(Lt, group, (1 << 31) - 4);
    k.branch(is_early, |_| {}, |k| k.push(Stmt::Accumulate(Monoid::Add, at(output, first), group)));
    let Some(after) = Harness::new().run(&k.kernel, (1 << 31) + 3, &[zeros(I64, 1)], &[]) else { return };
    assert_eq!(after[0], ints(I64, [((1 << 31) - 4..(1 << 31) + 3).sum()]));
}

#[test]
fn the_first_failure_is_kept_and_ends_later_loops() {
    Harness::for_each([()], |harness, ()| {
        let mut k = Builder::new(64);
        let (count, bad) = (k.int(I32, 1000), k.scalar(I32));
        k.across(count, |k, index, _| {
            let ok = k.binary(Ne, index, bad);
            let values = vec![index, k.int(Scalar::I8, -2), k.value(F32, Expr::Cast(index))];
            k.push(Stmt::Fail { ok, fault: 7, values });
            k.push(Stmt::Fail { ok, fault: 8, values: vec![] });
        });
        let mut counter = Builder::new(32);
        let (output, first, turns) = (counter.buffer(I64, true), counter.int(I32, 0), counter.var(I64, 0));
        let one = counter.int(I64, 1);
        counter.repeat(|k| k.with(Lt, turns, 1000), |k| k.update(turns, Add, one));
        counter.store(at(output, first), turns);

        harness.queue(&k.kernel, 300, &[], &[777]);
        harness.queue(&k.kernel, 1, &[], &[5]);
        let Some(after) = harness.queue(&counter.kernel, 1, &[ints(I64, [-1])], &[]) else { return };
        assert_eq!(after[0], ints(I64, [0]));
        assert_eq!(harness.failure(), Some(Failure { fault: 7, values: [777, 0xfe, 777f32.to_bits().into()] }));

        assert_eq!(harness.run(&counter.kernel, 1, &[ints(I64, [-1])], &[]).unwrap()[0], ints(I64, [1000]));
        harness.run(&k.kernel, 1, &[], &[1000]);
        harness.queue(&k.kernel, 1, &[], &[5]);
        assert_eq!(harness.failure().map(|failure| failure.values[0]), Some(5));
    });
}

#[test]
fn all_lanes_leave_a_loop_when_one_fails() {
    Harness::for_each([4, 32, 256], |harness, lanes| {
        let mut k = Builder::new(lanes);
        let (output, count, turns, one) = (k.buffer(I32, true), k.int(I32, lanes.into()), k.var(I32, 0), k.int(I32, 1));
        k.repeat(
            |k| k.with(Lt, turns, 1000),
            |k| {
                // The last lane fails first, on the turn that makes 10.
                k.update(turns, Add, one);
                k.across(count, |k, index, _| {
                    let sum = k.binary(Add, index, turns);
                    let ok = k.with(Le, sum, i128::from(lanes) + 8);
                    k.push(Stmt::Fail { ok, fault: 1, values: vec![index, turns] });
                });
                k.combine(Monoid::Add, turns);
            },
        );
        k.across(count, |k, index, _| k.store(at(output, index), turns));
        let Some(after) = harness.queue(&k.kernel, 1, &[zeros(I32, lanes as usize)], &[]) else { return };
        assert_eq!(harness.failure(), Some(Failure { fault: 1, values: [u64::from(lanes) - 1, 10, 0] }));
        assert_eq!(after[0], ints(I32, (0..lanes).map(|_| 10)));
    });
}
