//! What is particular to WGSL: emulated `f64`, the elementary functions, and a driver's limits.

use shimmer_runtime::scalar::Scalar::{F32, F64, I32, I64};
use shimmer_runtime::scalar::{Binary, Constant, Monoid, Scalar, Unary};
use shimmer_runtime::wgsl::CUT_SHORT;

use super::builder::{Builder, at};
use super::harness::{Harness, ints, zeros};
use super::reference::{self, Expected};
use crate::kernel::{Expr, Place, Reg, Stmt};

fn is_subnormal(value: Constant) -> bool {
    match value.ty {
        F64 => value.to_float().is_subnormal(),
        ty => matches!(ty, F32 | Scalar::Bf16) && (value.to_float() as f32).is_subnormal(),
    }
}

/// As [`Expected::admits`], with the liberties that docs/metal-and-vulkan.md lists.
pub fn admits(expr: Expr, (a, b): (Constant, Constant), expected: Expected, found: Constant) -> bool {
    let (Expected::Exactly(value) | Expected::Near(value, _)) = expected else { return true };
    let has_two = matches!(expr, Expr::Binary(..));
    let is_close = |error: f64, floor: f64| {
        (found.to_float() - value.to_float()).abs() <= error * value.to_float().abs().max(floor)
    };
    let more = match expr {
        _ if is_subnormal(a) || (has_two && is_subnormal(b)) || is_subnormal(value) => true,
        Expr::Binary(Binary::Min | Binary::Max, ..) if a.ty == F32 => found.to_float() == value.to_float(),
        Expr::Binary(Binary::Div, ..) | Expr::Unary(Unary::Sqrt, _) if a.ty == F32 => {
            Expected::Near(value, 3).admits(found) || b.to_float().abs() > 8e37
        }
        Expr::Unary(Unary::Gamma, _) if a.ty == F64 => is_close(1e-12, 0.0),
        Expr::Unary(Unary::Lgamma, _) => is_close(1e-13, 1.0),
        Expr::Unary(Unary::Sin | Unary::Cos | Unary::Tan, _) if a.ty == F64 && a.to_float().abs() > 1e6 => {
            is_close(1e-15 * value.to_float().abs().max(1.0), 1.0)
        }
        _ => false,
    };
    more || expected.admits(found)
}

/// Tries each operation on pairs of numbers with all digits in use, and with exponents up to `spread` apart.
fn sweep(ty: Scalar, spread: u64, operations: impl Fn(Reg, Reg) -> Vec<Expr>) {
    let (count, mut state) = (1 << 14, 1u64);
    let mut draw = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let (digits, exponent) = ((state >> 11) as i64 - (1 << 52), (state >> 20) % spread);
        // Short ones give exact results and ties.
        let digits = if state >> 61 == 0 { digits >> 27 << 27 } else { digits };
        Constant::from_float(ty, digits as f64 * 2f64.powi(exponent as i32 - 52 - spread as i32 / 2))
    };
    let mut buffers: Vec<Vec<Constant>> = (0..2).map(|_| (0..count).map(|_| draw()).collect()).collect();
    let mut k = Builder::new(64);
    let (group, lanes) = (k.value(I32, Expr::Group), k.int(I32, 64));
    let (base, mut exprs) = (k.binary(Binary::Mul, group, lanes), Vec::new());
    k.across(lanes, |k, _, _| {
        let [a, b] = [(); 2].map(|()| {
            let memory = k.buffer(ty, false);
            k.load(Place { memory, base, stride: 1 })
        });
        exprs = operations(a, b);
        for &expr in &exprs {
            let (memory, result) = (k.buffer(ty, true), k.value(ty, expr));
            k.store(Place { memory, base, stride: 1 }, result);
        }
    });
    buffers.extend(exprs.iter().map(|_| zeros(ty, count)));
    let Some(after) = Harness::portable().run(&k.kernel, count as u64 / 64, &buffers, &[]) else { return };
    let mut wrong = Vec::new();
    for (&expr, results) in exprs.iter().zip(&after[2..]) {
        let fault = |((&a, &b), &found)| {
            let expected = match expr {
                Expr::Unary(op, _) => reference::unary(op, a),
                Expr::Binary(op, ..) => reference::binary(op, a, b),
                _ => None,
            };
            let expected = expected.expect("the type has the operation");
            (!admits(expr, (a, b), expected, found))
                .then(|| format!("{expr:?} of {a}, {b} is {:#x}, not {expected:x?}", found.bits))
        };
        wrong.extend(after[0].iter().zip(&after[1]).zip(results).find_map(fault));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn emulated_arithmetic_has_the_bits_of_ieee() {
    use {Binary::*, Unary::*};
    for spread in [4, 140] {
        sweep(F64, spread, |a, b| {
            let binary = [Add, Sub, Mul, Div, Mod].map(|op| Expr::Binary(op, a, b));
            binary.into_iter().chain([Sqrt, Floor, Ceil, Round].map(|op| Expr::Unary(op, a))).collect()
        });
    }
}

#[test]
fn elementary_functions_survive_the_drivers_optimizations() {
    use {Binary::*, Unary::*};
    let unary =
        [Cbrt, Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Erf, Erfc];
    for spread in [12, 60] {
        sweep(F32, spread, |a, b| {
            let binary = [Pow, Atan2, Hypot, Mod].map(|op| Expr::Binary(op, a, b));
            binary.into_iter().chain(unary.map(|op| Expr::Unary(op, a))).collect()
        });
    }
}

#[test]
fn more_groups_than_one_dispatch_holds() {
    let mut k = Builder::new(1);
    let (output, group, first) = (k.buffer(I64, true), k.value(I64, Expr::Group), k.int(I32, 0));
    k.push(Stmt::Accumulate(Monoid::Add, at(output, first), group));
    let Some(after) = Harness::portable().run(&k.kernel, 140_000, &[zeros(I64, 1)], &[]) else { return };
    assert_eq!(after[0], ints(I64, [140_000 * 139_999 / 2]));
}

#[test]
fn a_loop_is_finished_or_is_reported() {
    let mut k = Builder::new(1);
    let (output, first, turns, total) = (k.buffer(I64, true), k.int(I32, 0), k.scalar(I64), k.var(I64, 0));
    k.each(turns, |k, turn| k.update(total, Binary::Add, turn));
    k.store(at(output, first), total);
    let mut harness = Harness::portable();
    for turns in [1_000_000, 65_536, 65_535, 65_534, 65_533, 60_000] {
        let Some(after) = harness.queue(&k.kernel, 1, &[zeros(I64, 1)], &[turns as u64]) else { return };
        match harness.failure() {
            Some(failure) => assert!(failure.fault == CUT_SHORT && turns > 60_000, "{turns} turns"),
            None => assert_eq!(after[0], ints(I64, [turns * (turns - 1) / 2])),
        }
    }
}
