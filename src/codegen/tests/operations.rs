//! Every operation on every type, at the values where devices tend to differ.

use shimmer_runtime::scalar::{Binary, Constant, Scalar, Unary};

use super::builder::{Builder, at};
use super::harness::{Harness, INTEGERS, ints, zeros};
use super::portable;
use super::reference::{self, Expected};
use crate::kernel::{Expr, Reg};

#[rustfmt::skip]
const UNARY: [Unary; 34] = {
    use Unary::*;
    [
        Neg, Abs, Not, Popcount, Sqrt, Rsqrt, Cbrt, Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Sin, Cos, Tan, Asin,
        Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Erf, Erfc, Gamma, Lgamma, Floor, Ceil, Round, Trunc,
    ]
};

#[rustfmt::skip]
const BINARY: [Binary; 27] = {
    use Binary::*;
    [
        Add, Sub, Mul, Div, Mod, Quot, Rem, Pow, Min, Max, Atan2, Hypot, Scale, And, Or, Xor, Shl, Shr, MulHigh,
        Confine, Eq, Ne, Lt, Le, AddWraps, SubWraps, MulWraps,
    ]
};

fn types() -> impl Iterator<Item = Scalar> {
    [Scalar::Bool, Scalar::F16, Scalar::Bf16, Scalar::F32, Scalar::F64, Scalar::Text].into_iter().chain(INTEGERS)
}

fn samples(ty: Scalar) -> Vec<Constant> {
    let mut samples = if ty.is_float() {
        let plain = [0.0, 0.1, 0.5, 0.75, 1.0, 1.5, 2.0, 2.5, 3.0, 7.3, 20.25, 127.9, 128.0, 255.5, 65519.0, 65520.0];
        let extreme =
            [5e-324, 1e-40, 7.038531e-26, 3e-8, 1e-5, 1e30, f32::MAX.into(), f64::MAX, f64::INFINITY, f64::NAN];
        let limits = [15, 16, 31, 32, 63, 64].map(|bits| 2f64.powi(bits));
        // Just past a midpoint of `bf16` and of `f16`: rounding twice goes the wrong way.
        let midpoints = [8, 11].into_iter().flat_map(|bits| [0.0, 1e-12].map(|past| 1.0 + 0.5f64.powi(bits) + past));
        let positive = plain.into_iter().chain(extreme).chain(limits).chain(midpoints);
        positive.flat_map(|x| [x, -x]).map(|x| Constant::from_float(ty, x)).collect()
    } else {
        let (least, greatest) = ty.limits();
        let plain = [0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64, 100, 2049, 65520, 1 << 32, 3_037_000_500];
        let midpoints = [30, 62].map(|bits| (1 << bits) + (1 << (bits - 8)) + 1);
        let signed = plain.into_iter().chain(midpoints).flat_map(|n| [n, -n]);
        ints(ty, signed.chain([least, least + 1, greatest - 1, greatest]))
    };
    samples.sort_by_key(|sample| sample.bits);
    samples.dedup();
    samples
}

/// One result of a kernel that is given each pair of samples.
struct Case {
    name: String,
    ty: Scalar,
    expr: Expr,
    expected: Vec<Expected>,
}

fn cases(ty: Scalar, [a, b, less]: [Reg; 3], pairs: &[(Constant, Constant)]) -> Vec<Case> {
    let case = |name: String, ty, expr, meaning: &dyn Fn(Constant, Constant) -> Option<Expected>| {
        Some(Case { name, ty, expr, expected: pairs.iter().map(|&(a, b)| meaning(a, b)).collect::<Option<_>>()? })
    };
    let unary = UNARY.map(|op| case(format!("{op:?}"), ty, Expr::Unary(op, a), &|a, _| reference::unary(op, a)));
    let binary = BINARY.map(|op| {
        let result = if op.is_test() { Scalar::Bool } else { ty };
        case(format!("{op:?}"), result, Expr::Binary(op, a, b), &|a, b| reference::binary(op, a, b))
    });
    let casts = types().map(|to| {
        let meanings: Vec<_> = samples(ty).into_iter().map(|a| (a, reference::cast(a, to))).collect();
        case(format!("Cast to {to}"), to, Expr::Cast(a), &|a, _| meanings.iter().find(|meaning| meaning.0 == a)?.1)
    });
    let pick = |a: Constant, b: Constant| Some(Expected::Exactly(if a.bits < b.bits { a } else { b }));
    let select = case("Select".into(), ty, Expr::Select(less, a, b), &pick);
    unary.into_iter().chain(binary).chain(casts).chain([select]).flatten().collect()
}

#[test]
fn every_operation_on_every_type() {
    let mut wrong = Vec::new();
    Harness::for_each(types(), |harness, ty| {
        let samples = samples(ty);
        let pairs: Vec<_> = samples.iter().flat_map(|&a| samples.iter().map(move |&b| (a, b))).collect();
        let (left, right) = pairs.iter().copied().unzip();
        let mut buffers = vec![left, right, ints(Scalar::Bool, pairs.iter().map(|(a, b)| (a.bits < b.bits).into()))];

        let mut k = Builder::new(2);
        let group = k.value(Scalar::I32, Expr::Group);
        let operands = [ty, ty, Scalar::Bool].map(|ty| {
            let input = k.buffer(ty, false);
            k.load(at(input, group))
        });
        let cases = cases(ty, operands, &pairs);
        for case in &cases {
            let (output, result) = (k.buffer(case.ty, true), k.value(case.ty, case.expr));
            k.store(at(output, group), result);
            buffers.push(zeros(case.ty, pairs.len()));
        }

        harness.compile_for_oldest(&k.kernel);
        let Some(after) = harness.run(&k.kernel, pairs.len() as u64, &buffers, &[]) else { return };
        for (case, results) in cases.iter().zip(&after[3..]) {
            let mut all = pairs.iter().zip(&case.expected).zip(results);
            let admits = |pair, expected: Expected, found| match harness.is_portable {
                true => portable::admits(case.expr, pair, expected, found),
                false => expected.admits(found),
            };
            if let Some((((a, b), expected), found)) =
                all.find(|((pair, expected), found)| !admits(**pair, **expected, **found))
            {
                wrong.push(format!("{} of {a}, {b} is {found} ({:#x}), not {expected:x?}", case.name, found.bits));
            }
        }
    });
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn constants_and_scalars_keep_their_bits() {
    let mut k = Builder::new(1);
    let (mut expected, mut scalars) = (Vec::new(), Vec::new());
    for ty in types() {
        let (output, mut values) = (k.buffer(ty, true), samples(ty));
        let mut registers: Vec<_> = values.iter().map(|&value| k.value(ty, Expr::Constant(value))).collect();
        let passed = values[values.len() * 3 / 4];
        scalars.push(passed.bits);
        values.push(passed);
        registers.push(k.scalar(ty));
        for (position, register) in (0..).zip(registers) {
            let position = k.int(Scalar::I32, position);
            k.store(at(output, position), register);
        }
        expected.push(values);
    }
    let buffers: Vec<_> = expected.iter().map(|values| zeros(values[0].ty, values.len())).collect();
    Harness::for_each([()], |harness, ()| {
        let Some(after) = harness.run(&k.kernel, 1, &buffers, &scalars) else { return };
        for (expected, found) in expected.concat().into_iter().zip(after.concat()) {
            assert!(Expected::Exactly(expected).admits(found), "{found} is not {expected}");
        }
    });
}
