//! Each kind of statement, against a closed form.

use shimmer_runtime::cpu::bytecode::Op;
use shimmer_runtime::scalar::Binary::*;
use shimmer_runtime::scalar::Scalar::*;

use super::*;

fn on_several_widths(test: impl Fn(Sketch)) {
    [1, 16, 48, 256].into_iter().for_each(|lanes| test(Sketch::new(lanes)));
}

#[test]
fn groups_load_with_any_stride() {
    for (ty, stride) in [F32, F64, U16].into_iter().flat_map(|ty| [-1, 0, 1, 2, 3, 4, 7].map(|stride| (ty, stride))) {
        on_several_widths(|mut k| {
            let (input, out) = (k.input(ty, 0..2500), k.output(ty, 3 * 300, 0));
            let (group, count) = (k.value(I32, Expr::Group), k.passed(I32, 300));
            let (from, to) = (k.with(Add, group, 300), k.binary(Mul, group, count));
            k.across(count, |k, _, _| {
                let value = k.load(at(input, from, stride));
                let twice = k.binary(Add, value, value);
                k.store(at(out, to, 1), twice);
            });
            k.expect(3, (0..900).map(|i| 2 * (i / 300 + 300 + stride * (i % 300))));
        });
    }
}

#[test]
fn a_known_count_is_covered_exactly() {
    for (ty, count) in [F64, U16].into_iter().flat_map(|ty| [0, 1, 2, 3, 4, 7, 33, 34, 69].map(|count| (ty, count))) {
        let mut k = Sketch::new(80);
        let (input, out) = (k.input(ty, 0..7 * count), k.output(ty, 2 * count, 0));
        let [zero, last, all] = [0, count - 1, count].map(|value| k.number(I32, value));
        let nothing = k.number(ty, 0);
        k.across(all, |k, _, _| {
            let parts = [(zero, 1), (last, -1), (zero, 3), (zero, 7)].map(|(from, by)| k.load(at(input, from, by)));
            let sum = parts.into_iter().fold(nothing, |sum, part| k.binary(Add, sum, part));
            k.store(at(out, zero, 2), sum);
        });
        k.expect(1, (0..count).flat_map(|i| [count - 1 + 10 * i, 0]));
    }
}

#[test]
fn the_last_lanes_give_the_bits_that_the_first_do() {
    for count in [34, 35, 72] {
        let mut k = Sketch::new(96);
        let (input, out) = (k.input(F32, [3; 72]), k.output(F32, count, 0));
        let [zero, all] = [0, count].map(|value| k.number(I32, value));
        k.across(all, |k, _, _| {
            let three = k.load(at(input, zero, 1));
            let root = k.unary(Unary::Rsqrt, three);
            k.store(at(out, zero, 1), root);
        });
        for engine in Engine::available() {
            let roots = k.run_on(engine, 1).unwrap().remove(1);
            assert!((roots[0].to_float() - 3f64.sqrt().recip()).abs() < 1e-7, "{engine:?}");
            assert!(roots.iter().all(|root| root.bits == roots[0].bits), "{engine:?}");
        }
    }
}

#[test]
fn a_row_is_kept_in_a_private_array_between_passes() {
    for len in [0, 5, 256, 300] {
        on_several_widths(|mut k| {
            let (input, out, row) = (k.input(F32, 0..len), k.output(F32, len, 0), k.local(F32, 300, false));
            let (start, count, zero) = (k.number(I64, 0), k.passed(I64, len), k.number(F32, 0));
            let sum = k.variable(zero);
            k.across(count, |k, _, turn| {
                let value = k.load(at(input, start, 1));
                let value = k.with(Add, value, 1);
                k.store(at(row, turn, 0), value);
                k.update(sum, Add, value);
            });
            let total = k.combine(Monoid::Add, sum);
            k.across(count, |k, _, turn| {
                let value = k.load(at(row, turn, 0));
                let twice = k.with(Mul, value, 2);
                let result = k.binary(Sub, total, twice);
                k.store(at(out, start, 1), result);
            });
            k.expect(1, (1..=len).map(|i| len * (len + 1) / 2 - 2 * i));
        });
    }
}

#[test]
fn every_monoid_combines_and_accumulates() {
    let values = [7, 3, 1, 5, 3, 1, 1];
    let results =
        [(Monoid::Add, 21), (Monoid::Mul, 315), (Monoid::Min, 1), (Monoid::Max, 7), (Monoid::And, 1), (Monoid::Or, 7)];
    for ty in [Bool, I8, U16, I32, U32, I64, U64, F32, F64] {
        for (monoid, result) in results.into_iter().take(if ty.is_float() { 4 } else { 6 }) {
            on_several_widths(|mut k| {
                let input = k.input(ty, values);
                let out = k.buffer_of(ty, true, vec![monoid.identity(ty); 4]);
                let [first, second, third, fourth, count] = [0, 1, 2, 3, 7].map(|value| k.number(I32, value));
                let identity = k.value(ty, Expr::Constant(monoid.identity(ty)));
                let partial = k.variable(identity);
                k.across(count, |k, index, _| {
                    let value = k.load(at(input, index, 0));
                    k.update(partial, monoid.binary(), value);
                    k.push(Stmt::Accumulate(monoid, at(out, first, 0), value));
                    let one = k.with(Min, index, 0);
                    let one = k.binary(Add, one, second);
                    k.push(Stmt::Accumulate(monoid, at(out, one, 0), value));
                });
                let total = k.combine(monoid, partial);
                k.store(at(out, third, 0), total);
                k.push(Stmt::Accumulate(monoid, at(out, fourth, 0), total));
                k.expect(1, [Constant::from_int(ty, result).to_int() as i64; 4]);
            });
        }
    }
}

#[test]
fn lanes_leave_a_loop_at_their_own_time() {
    fn collatz(n: i64) -> i64 {
        if n == 1 { 0 } else { 1 + collatz(if n % 2 == 0 { n / 2 } else { 3 * n + 1 }) }
    }
    on_several_widths(|mut k| {
        let (out, count, zero) = (k.output(I64, 100, 0), k.number(I64, 100), k.number(I64, 0));
        k.across(count, |k, index, _| {
            let (start, one) = (k.with(Add, index, 1), k.number(I64, 1));
            let (n, steps) = (k.variable(start), k.variable(zero));
            k.repeat(
                |k| k.with(Ne, n, 1),
                |k| {
                    let parity = k.with(Mod, n, 2);
                    let condition = k.with(Eq, parity, 0);
                    let (then, ()) = k.block(|k| k.update(n, Shr, one));
                    let (otherwise, ()) = k.block(|k| {
                        let triple = k.with(Mul, n, 3);
                        let next = k.binary(Add, triple, one);
                        k.push(Stmt::Set(n, next));
                    });
                    k.push(Stmt::If { condition, then, otherwise });
                    k.update(steps, Add, one);
                },
            );
            k.store(at(out, zero, 1), steps);
        });
        k.expect(1, (1..=100).map(collatz));
    });
}

#[test]
fn masked_lanes_touch_no_memory() {
    on_several_widths(|mut k| {
        let (input, out, count) = (k.input(I64, 10..20), k.output(I64, 10, 0), k.number(I64, 64));
        k.across(count, |k, index, _| {
            let inside = k.with(Lt, index, 10);
            let (far, zero) = (k.with(Shl, index, 40), k.number(I64, 0));
            let wild = k.value(I64, Expr::Select(inside, index, far));
            k.when(inside, |k| {
                let (adjacent, gathered) = (k.load(at(input, zero, 1)), k.load(at(input, wild, 0)));
                k.store(at(out, zero, 1), adjacent);
                k.push(Stmt::Accumulate(Monoid::Add, at(out, wild, 0), gathered));
            });
            let never = k.with(Lt, index, 0);
            k.when(never, |k| {
                let far = k.number(I64, 1 << 40);
                k.store(at(out, far, 0), far);
            });
        });
        k.expect(1, (10..20).map(|i| 2 * i));
    });
}

#[test]
fn lanes_exchange_pairs_through_a_shared_array() {
    on_several_widths(|mut k| {
        let (input, out, tile) = (k.input(I32, 0..80), k.output(I32, 80, 0), k.local(I32, 80, true));
        let (zero, last, count) = (k.number(I32, 0), k.number(I32, 78), k.number(I32, 40));
        k.across(count, |k, _, _| {
            let pair = vec![k.register(I32), k.register(I32)];
            k.push(Stmt::Load(pair.clone(), at(input, zero, 2)));
            k.push(Stmt::Store(at(tile, last, -2), vec![pair[1], pair[0]]));
        });
        k.push(Stmt::Barrier);
        let all = k.number(I32, 80);
        k.across(all, |k, _, _| {
            let value = k.load(at(tile, zero, 1));
            k.store(at(out, zero, 1), value);
        });
        k.expect(1, (0..80).rev());
    });
}

#[test]
fn the_lowest_group_and_lane_report_their_failure() {
    on_several_widths(|mut k| {
        let (group, count) = (k.value(I32, Expr::Group), k.number(I32, 100));
        let late = k.with(Le, group, 699);
        let (late, text) = (k.unary(Unary::Not, late), k.passed(I16, -2));
        k.across(count, |k, index, _| {
            let odd = k.with(And, index, 1);
            let odd = k.with(Eq, odd, 1);
            let live = k.binary(And, odd, late);
            k.when(live, |k| {
                let (ok, negated) = (k.with(Lt, index, 70), k.unary(Unary::Neg, index));
                k.push(Stmt::Fail { ok, fault: 9, values: vec![group, negated, text] });
            });
        });
        let expected = Failure { fault: 9, values: [700, u64::from(-71i32 as u32), 0xfffe] };
        Engine::available().for_each(|set| assert_eq!(k.run_on(set, 5000), Err(expected)));
    });
}

#[test]
fn a_failure_ends_the_endless_loops_of_higher_groups() {
    let mut k = Sketch::new(1);
    let (group, delay) = (k.value(I64, Expr::Group), k.passed(I64, 1_000_000));
    k.count(delay, |_, _| {});
    let ok = k.with(Ne, group, 0);
    k.push(Stmt::Fail { ok, fault: 1, values: vec![] });
    k.repeat(|k| k.number(Bool, 1), |_| {});
    Engine::available().for_each(|engine| assert_eq!(k.run_on(engine, 8), Err(Failure { fault: 1, values: [0; 3] })));
}

#[test]
fn a_long_kernel_needs_few_registers() {
    on_several_widths(|mut k| {
        let (out, count, zero) = (k.output(F64, 20, 0), k.number(I32, 20), k.number(I32, 0));
        k.across(count, |k, index, _| {
            let start = k.value(F64, Expr::Cast(index));
            let end = (0..50_000).fold(start, |value, _| k.with(Add, value, 1));
            k.store(at(out, zero, 1), end);
        });
        k.expect(1, 50_000..50_020);
        assert!(super::super::bytecode(&k.kernel).scratch_bytes <= 3 * 8 * k.kernel.lanes as usize);
    });
}

#[test]
fn a_dot_product_is_one_pass_over_the_lanes() {
    let mut k = Sketch::new(256);
    let (a, b, out) = (k.input(F32, 0..512), k.input(F32, [2; 513]), k.output(F32, 1, 0));
    let (count, start, zero) = (k.number(I32, 512), k.number(I32, 0), k.number(F32, 0));
    let sum = k.variable(zero);
    k.across(count, |k, index, _| {
        let next = k.with(Add, index, 1);
        let (a, b) = (k.load(at(a, start, 1)), k.load(at(b, next, 0)));
        let (product, old) = (k.binary(Mul, a, b), k.value(F32, Expr::Copy(sum)));
        let new = k.binary(Add, old, product);
        k.push(Stmt::Set(sum, new));
    });
    let total = k.combine(Monoid::Add, sum);
    k.store(at(out, start, 0), total);
    k.expect(1, [511 * 512]);

    let code = super::super::bytecode(&k.kernel);
    let on_lanes = code.instructions.iter().filter(|instruction| instruction.out.is_some_and(|out| code.varies(out)));
    let ops: Vec<Op> = on_lanes.map(|instruction| instruction.op).collect();
    assert!(matches!(ops[..], [Op::Copy, Op::Borrow, Op::Borrow, Op::MulAdd(_)]), "{ops:?}");
}
