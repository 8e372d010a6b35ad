//! Every exact operation on every type, at the edges of its range, against arithmetic in a wider type.

use shimmer_runtime::scalar::Binary::*;
use shimmer_runtime::scalar::Scalar::*;

use super::*;

const INTEGERS: [Scalar; 8] = [I8, I16, I32, I64, U8, U16, U32, U64];

fn edges(ty: Scalar) -> Vec<Constant> {
    if ty.is_float() {
        let sizes =
            [0.0, 1e-42, 0.5, 1.0, 1.5, 2.5, 7.0, 127.5, 300.0, 65536.0, 2147483648.0, 5e9, 1e19, 1e30, f64::INFINITY];
        let values = sizes.into_iter().flat_map(|size| [size, -size]).chain([f64::NAN]);
        return values.map(|value| Constant::from_float(ty, value)).collect();
    }
    let (least, greatest) = ty.limits();
    let sizes = [1, 2, 3, 7, 8, 31, 32, 63, 64, 100, 1 << 20, (1 << 49) - 1, 1 << 49, (1 << 53) + 1];
    let values = sizes.into_iter().flat_map(|size| [size, -size]).chain([0, least, least + 1, greatest - 1, greatest]);
    values.map(|value| Constant::from_int(ty, value)).collect()
}

/// What the binary operations mean on integers and on `bool`.
pub fn integer_binary(op: Binary, a: Constant, b: Constant) -> Constant {
    let (ty, x, y) = (a.ty, a.to_int(), b.to_int());
    let floor = || if y < 0 { (-x).div_euclid(-y) } else { x.div_euclid(y) };
    let shifts = (0..8 * ty.bytes() as i128).contains(&y);
    let wraps = |exact: i128| i128::from(i64::try_from(exact).is_err());
    let result = match op {
        Add => x + y,
        Sub => x - y,
        Mul => x.wrapping_mul(y),
        Div | Mod | Quot | Rem if y == 0 => 0,
        Div | Quot => floor(),
        Mod | Rem => x - floor() * y,
        Pow if y < 0 => 0,
        Pow => {
            (0..64).rev().fold(1i128, |power, bit| power.wrapping_mul(power).wrapping_mul(x.pow((y >> bit & 1) as u32)))
        }
        Min => x.min(y),
        Max => x.max(y),
        And => x & y,
        Or => x | y,
        Xor => x ^ y,
        Shl if shifts => x << y,
        Shl => 0,
        Shr => x >> if shifts { y } else { 127 },
        MulHigh => (x * y) >> 32,
        Confine if (0..y).contains(&x) => x,
        Confine => 0,
        Eq => (x == y).into(),
        Ne => (x != y).into(),
        Lt => (x < y).into(),
        Le => (x <= y).into(),
        AddWraps => wraps(x + y),
        SubWraps => wraps(x - y),
        MulWraps => wraps(x * y),
        Atan2 | Hypot | Scale => unreachable!(),
    };
    Constant::from_int(if op.is_test() { Bool } else { ty }, result)
}

/// Runs `expr` on each pair, as uniform values and on lanes.
fn check(
    pairs: &[(Constant, Constant)],
    expr: impl Fn(Reg, Reg) -> Expr,
    meaning: impl Fn(Constant, Constant) -> Constant,
) {
    let expected: Vec<Constant> = pairs.iter().map(|&(a, b)| meaning(a, b)).collect();
    let (ty, to) = (pairs[0].0.ty, expected[0].ty);
    for lanes in [1, 64] {
        let mut k = Sketch::new(lanes);
        let (left, right) = pairs.iter().copied().unzip();
        let (left, right) = (k.buffer_of(ty, false, left), k.buffer_of(ty, false, right));
        let (out, count) = (k.output(to, pairs.len() as i64, 0), k.number(I32, pairs.len() as i64));
        k.across(count, |k, index, _| {
            let (a, b) = (k.load(at(left, index, 0)), k.load(at(right, index, 0)));
            let result = k.value(to, expr(a, b));
            k.store(at(out, index, 0), result);
        });
        for set in Engine::available() {
            for ((got, expected), (a, b)) in k.run_on(set, 1).unwrap()[2].iter().zip(&expected).zip(pairs) {
                let agree = got == expected || got.to_float().is_nan() && expected.to_float().is_nan();
                assert!(
                    agree,
                    "{:?} of {a}, {b} is {got}, not {expected}: {lanes} lanes, {set:?}",
                    expr(Reg(0), Reg(1))
                );
            }
        }
    }
}

fn pairs(ty: Scalar) -> Vec<(Constant, Constant)> {
    edges(ty).into_iter().flat_map(|a| edges(ty).into_iter().map(move |b| (a, b))).collect()
}

#[test]
fn integer_operations() {
    let binary = |op, pairs: &[_]| check(pairs, |a, b| Expr::Binary(op, a, b), |a, b| integer_binary(op, a, b));
    for ty in INTEGERS {
        let pairs = pairs(ty);
        for op in [Add, Sub, Mul, Div, Mod, Quot, Rem, Pow, Min, Max, And, Or, Xor, Shl, Shr, Eq, Ne, Lt, Le] {
            binary(op, &pairs);
        }
        let unary = |op, meaning: fn(Constant) -> i128| {
            check(&pairs, |a, _| Expr::Unary(op, a), |a, _| Constant::from_int(ty, meaning(a)));
        };
        unary(Unary::Neg, |a| -a.to_int());
        unary(Unary::Abs, |a| a.to_int().abs());
        unary(Unary::Not, |a| !a.to_int());
        unary(Unary::Popcount, |a| a.bits.count_ones().into());
    }
    [And, Or, Xor, Eq, Ne, Lt, Le, Min, Max].into_iter().for_each(|op| binary(op, &pairs(Bool)));
    [Eq, Ne].into_iter().for_each(|op| binary(op, &pairs(Text)));
    [AddWraps, SubWraps, MulWraps].into_iter().for_each(|op| binary(op, &pairs(I64)));
    binary(MulHigh, &pairs(U32));
    for ty in [I32, I64] {
        binary(Confine, &pairs(ty).into_iter().filter(|(_, bound)| bound.to_int() >= 0).collect::<Vec<_>>());
    }
}

#[test]
fn float_operations() {
    for ty in [F32, F64] {
        let all = pairs(ty);
        let binary = |op: Binary, pairs: &[_], meaning: fn(f64, f64) -> f64| {
            let to = if op.is_test() { Bool } else { ty };
            check(
                pairs,
                |a, b| Expr::Binary(op, a, b),
                |a, b| Constant::from_float(to, meaning(a.to_float(), b.to_float())),
            );
        };
        binary(Add, &all, |a, b| a + b);
        binary(Sub, &all, |a, b| a - b);
        binary(Mul, &all, |a, b| a * b);
        binary(Div, &all, |a, b| a / b);
        binary(Scale, &all, |a, b| if a == 0.0 { 0.0 } else { a * b });
        binary(Eq, &all, |a, b| f64::from(a == b));
        binary(Ne, &all, |a, b| f64::from(a != b));
        binary(Lt, &all, |a, b| f64::from(a < b));
        binary(Le, &all, |a, b| f64::from(a <= b));
        let unequal: Vec<_> = all.iter().copied().filter(|(a, b)| a.to_float() != b.to_float()).collect();
        binary(Min, &unequal, |a, b| if a.is_nan() || b.is_nan() { f64::NAN } else { a.min(b) });
        binary(Max, &unequal, |a, b| if a.is_nan() || b.is_nan() { f64::NAN } else { a.max(b) });

        let float = |value| Constant::from_float(ty, value);
        let python = [(7.0, 2.5, 2.0), (-7.0, 2.5, 0.5), (7.0, -2.5, -0.5), (5.0, -2.5, -0.0), (1.0, 0.0, f64::NAN)];
        for (a, b, rest) in python {
            check(&[(float(a), float(b))], |a, b| Expr::Binary(Mod, a, b), |_, _| float(rest));
        }

        let unary =
            |op, meaning: fn(f64) -> f64| check(&all, |a, _| Expr::Unary(op, a), |a, _| float(meaning(a.to_float())));
        unary(Unary::Neg, |a| -a);
        unary(Unary::Abs, f64::abs);
        unary(Unary::Sqrt, f64::sqrt);
        unary(Unary::Floor, f64::floor);
        unary(Unary::Ceil, f64::ceil);
        unary(Unary::Round, f64::round_ties_even);
        unary(Unary::Trunc, f64::trunc);
        for (op, a, result) in [(Unary::Gamma, 6.0, 120.0), (Unary::Lgamma, 2.0, 0.0)] {
            check(&[(float(a), float(a))], |a, _| Expr::Unary(op, a), |_, _| float(result));
        }
    }
}

#[test]
fn casts_between_all_types() {
    let types = || INTEGERS.into_iter().chain([Bool, F16, Bf16, F32, F64]);
    for (from, to) in types().flat_map(|from| types().map(move |to| (from, to))) {
        let values: Vec<_> = edges(from).into_iter().map(|value| (value, value)).collect();
        check(&values, |a, _| Expr::Cast(a), |a, _| a.cast(to));
    }
}

/// The interpreter's errors are measured against other libraries, and hold for the JIT only if it gives the same bits.
#[test]
fn the_jit_computes_functions_as_the_interpreter_does() {
    use Unary::*;
    if !jit::IS_BUILT {
        return eprintln!("skipped: the `llvm` feature is off");
    }
    let functions =
        [Cbrt, Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh];
    let functions = functions.into_iter().chain([Asinh, Acosh, Atanh, Erf, Erfc, Gamma, Lgamma]);
    let exprs: Vec<Expr> = functions
        .map(|op| Expr::Unary(op, Reg(0)))
        .chain([Pow, Atan2, Hypot].map(|op| Expr::Binary(op, Reg(0), Reg(0))))
        .collect();
    for (ty, set) in [F32, F64].into_iter().flat_map(|ty| InstructionSet::available().map(move |set| (ty, set))) {
        let spread = (0..2000).map(|k| f64::from(k - 1000) * 1.37f64.powi(k % 61 - 45));
        let values: Vec<Constant> = edges(ty).into_iter().chain(spread.map(|x| Constant::from_float(ty, x))).collect();
        let mut k = Sketch::new(16);
        let (count, others) = (k.number(I32, values.len() as i64), values.iter().rev().copied().collect());
        let outputs: Vec<Memory> = exprs.iter().map(|_| k.output(ty, values.len() as i64, 0)).collect();
        let inputs = [values.clone(), others].map(|values| k.buffer_of(ty, false, values));
        k.across(count, |k, index, _| {
            let [a, b] = inputs.map(|input| k.load(at(input, index, 0)));
            for (&expr, &out) in exprs.iter().zip(&outputs) {
                let result = k.value(
                    ty,
                    match expr {
                        Expr::Unary(op, _) => Expr::Unary(op, a),
                        Expr::Binary(op, ..) => Expr::Binary(op, a, b),
                        other => other,
                    },
                );
                k.store(at(out, index, 0), result);
            }
        });
        let [expected, got] =
            [Engine::Interpreter(set), Engine::Jit(jit::processor(set))].map(|engine| k.run_on(engine, 1).unwrap());
        for ((expr, expected), got) in exprs.iter().zip(expected).zip(got) {
            for ((x, expected), got) in values.iter().zip(expected).zip(got) {
                let agree = got == expected || got.to_float().is_nan() && expected.to_float().is_nan();
                assert!(agree, "{expr:?} of {x} is {got}, not {expected}, on {set:?}");
            }
        }
    }
}
