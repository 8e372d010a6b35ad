//! Measures the error of each function as the interpreter runs it, on every instruction set of this processor.
//!
//! The reference for `f32` is the `libm` crate in `f64`. That for `f64` is a table from mpmath.

use crate::cpu::bytecode::{Bytecode, Instruction, Label, Op, Register, Slot, Storage};
use crate::cpu::{InstructionSet, Program};
use crate::scalar::{Binary, Constant, Scalar, Unary};

struct Case {
    name: &'static str,
    op: Op,
    reference: fn(f64, f64) -> f64,
    /// The bound on the error in `docs/accuracy.md`.
    ulps: f64,
}

fn cases() -> Vec<Case> {
    macro_rules! cases {
        ($($name:ident $op:ident $ulps:literal),*; $($name2:ident $op2:ident $ulps2:literal),*) => {vec![
            $(Case { name: stringify!($name), op: Op::Unary(Unary::$op), reference: |a, _| $name(a), ulps: $ulps },)*
            $(Case { name: stringify!($name2), op: Op::Binary(Binary::$op2), reference: $name2, ulps: $ulps2 },)*
        ]};
    }
    use libm::*;
    fn rsqrt(x: f64) -> f64 {
        1.0 / x.sqrt()
    }
    // The crate's own gives no NaN far below the domain.
    fn acosh(x: f64) -> f64 {
        if x < 1.0 { f64::NAN } else { libm::acosh(x) }
    }
    cases! {
        rsqrt Rsqrt 1.5, cbrt Cbrt 1.0, exp Exp 1.5, exp2 Exp2 1.5, expm1 Expm1 2.0, log Log 1.5, log2 Log2 1.5,
        log10 Log10 1.5, log1p Log1p 1.5, sin Sin 2.0, cos Cos 2.0, tan Tan 4.0, asin Asin 2.5, acos Acos 1.5,
        atan Atan 2.0, sinh Sinh 2.0, cosh Cosh 2.0, tanh Tanh 2.0, asinh Asinh 2.0, acosh Acosh 2.5, atanh Atanh 2.0,
        erf Erf 2.0, erfc Erfc 4.0;
        pow Pow 1.5, atan2 Atan2 2.5, hypot Hypot 1.5
    }
}

/// `out[i] = op(a[i], b[i])`, over lanes or with one group for each element.
fn program(op: Op, ty: Scalar, count: usize, varying: bool) -> Bytecode {
    let mut code = Bytecode { lanes: if varying { 64 } else { 1 }, scratch_bytes: 3 * 512, ..Bytecode::default() };
    let mut declare = |ty, storage| {
        code.registers.push(Register { ty, storage });
        Slot(code.registers.len() as u32 - 1)
    };
    let [left, right, result] = [0, 1, 2].map(|number| declare(ty, Storage::Buffer(number)));
    let [a, b, c] =
        [0, 512, 1024].map(|offset| declare(ty, if varying { Storage::Varying { offset } } else { Storage::Uniform }));
    let [group, first] = [(); 2].map(|()| declare(Scalar::I64, Storage::Uniform));
    let [zero, one, count, all] = [(Scalar::I64, 0), (Scalar::I64, 1), (Scalar::I64, count as i128), (Scalar::Bool, 1)]
        .map(|(ty, value)| declare(ty, Storage::Constant(Constant::from_int(ty, value))));
    let mut push = |op, out, inputs: &[Slot]| code.instructions.push(Instruction { op, out, inputs: inputs.to_vec() });
    push(Op::Group, Some(group), &[]);
    if varying {
        push(Op::Turn(Label(0)), Some(first), &[group, count]);
        push(Op::Load, Some(a), &[left, zero, one, all]);
        push(Op::Load, Some(b), &[right, zero, one, all]);
        push(op, Some(c), &[a, b]);
        push(Op::Store, None, &[result, zero, one, all, c]);
        push(Op::Label(Label(0)), None, &[]);
    } else {
        push(Op::Read, Some(a), &[left, group]);
        push(Op::Read, Some(b), &[right, group]);
        push(op, Some(c), &[a, b]);
        push(Op::Write, None, &[result, group, c]);
    }
    code
}

trait Float: Copy + Default + Into<f64> {
    const TYPE: Scalar;
    const DIGITS: i32;
    const MIN_EXPONENT: i32;
    fn of(value: f64) -> Self;
}

impl Float for f32 {
    const TYPE: Scalar = Scalar::F32;
    const DIGITS: i32 = 24;
    const MIN_EXPONENT: i32 = -126;
    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    const TYPE: Scalar = Scalar::F64;
    const DIGITS: i32 = 53;
    const MIN_EXPONENT: i32 = -1022;
    fn of(value: f64) -> Self {
        value
    }
}

fn is_same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

/// The results on the lanes, which must be those of the uniform routine too.
fn evaluate<T: Float>(set: InstructionSet, op: Op, arguments: &[(f64, f64)]) -> Vec<f64> {
    let (mut a, mut b): (Vec<T>, Vec<T>) = arguments.iter().map(|&(a, b)| (T::of(a), T::of(b))).unzip();
    let [varying, uniform] = [true, false].map(|varying| {
        let (code, mut out) = (program(op, T::TYPE, a.len(), varying), vec![T::default(); a.len()]);
        let buffers = [a.as_mut_ptr().cast(), b.as_mut_ptr().cast(), out.as_mut_ptr().cast()];
        let groups = arguments.len().div_ceil(code.lanes as usize) as u64;
        // SAFETY: the program touches as many elements as each buffer has.
        unsafe { Program::link(&code, set).launch(groups, &buffers, &[], false) }.unwrap();
        out.into_iter().map(Into::into).collect::<Vec<f64>>()
    });
    for ((&varying, &uniform), argument) in varying.iter().zip(&uniform).zip(arguments) {
        assert!(is_same(varying, uniform), "{op:?}{argument:?} on {set:?} is {varying} or {uniform}");
    }
    varying
}

/// The distance from `nearest + rest × its ULP`, in units of the last place of `T`.
fn ulps<T: Float>(got: f64, nearest: f64, rest: f64) -> f64 {
    let rounded: f64 = T::of(nearest).into();
    if !rounded.is_finite() || !got.is_finite() || nearest == 0.0 && got == 0.0 {
        return if is_same(got, rounded) { 0.0 } else { f64::INFINITY };
    }
    let exponent = libm::ilogb(nearest).max(T::MIN_EXPONENT);
    (libm::scalbn(got - nearest, T::DIGITS - 1 - exponent) - rest).abs()
}

fn assert_within<T: Float>(case: &Case, arguments: &[(f64, f64)], expected: &[(f64, f64)], bound: f64) -> String {
    let mut worst = (0.0, 0);
    for set in InstructionSet::available() {
        for (at, got) in evaluate::<T>(set, case.op, arguments).into_iter().enumerate() {
            let error = ulps::<T>(got, expected[at].0, expected[at].1);
            if error > worst.0 {
                worst = (error, at);
            }
        }
    }
    let report = format!("{} in {}: {:.2} ULP at {:?}\n", case.name, T::TYPE, worst.0, arguments[worst.1]);
    print!("{report}");
    if worst.0 <= bound { String::new() } else { report }
}

/// Arguments of every size, with most where the functions change their form, and all pairs of the special ones.
fn arguments<T: Float>() -> Vec<(f64, f64)> {
    let mut state = 1u64;
    let mut uniform = move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 11) as f64 / (1u64 << 52) as f64 - 1.0
    };
    let exponents = f64::from(T::DIGITS - T::MIN_EXPONENT);
    let mut arguments = vec![];
    for _ in 0..20_000 {
        arguments.extend([1.0, 2.0, 7.0, 30.0, exponents * 0.7, 2e6].map(|width| (uniform() * width, uniform() * 9.0)));
        arguments.push((uniform() * (uniform() * exponents).exp2(), uniform() * (uniform() * exponents).exp2()));
        arguments.push((1.0 + uniform() * (uniform() * 15.0 - 15.0).exp2(), (uniform() * 20.0).exp2()));
        arguments.push(((uniform() * 9e5).round() * std::f64::consts::FRAC_PI_2, (uniform() * 6.0).round()));
        let base = 1.0 + uniform() * 0.5;
        arguments.push((base, uniform() * exponents / base.log2()));
    }
    let least = libm::scalbn(1.0, T::MIN_EXPONENT + 1 - T::DIGITS);
    let most = libm::scalbn(2.0 - libm::scalbn(2.0, -T::DIGITS), 1 - T::MIN_EXPONENT);
    let special = [0.0, least, 3.0 * least, 0.5, 1.0, 2.0, 3.0, 1e22, most, f64::INFINITY, f64::NAN];
    let special: Vec<f64> = special.into_iter().flat_map(|value| [value, -value]).collect();
    arguments.extend(special.iter().flat_map(|&a| special.iter().map(move |&b| (a, b))));
    arguments.into_iter().map(|(a, b)| (T::of(a).into(), T::of(b).into())).collect()
}

fn assert_near_libm<T: Float>(allowance: f64) {
    let arguments = arguments::<T>();
    let check = |case: &Case| {
        let expected: Vec<_> = arguments.iter().map(|&(a, b)| ((case.reference)(a, b), 0.0)).collect();
        assert_within::<T>(case, &arguments, &expected, case.ulps + allowance)
    };
    let faults: String = cases().iter().map(check).collect();
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn single_precision_is_within_its_bounds() {
    assert_near_libm::<f32>(0.0);
}

/// In `f64` the reference has errors of its own, of up to 2 ULP.
#[test]
fn double_precision_is_near_libm_everywhere() {
    assert_near_libm::<f64>(2.0);
}

#[test]
fn double_precision_is_within_its_bounds() {
    let check = |case: &Case| {
        let rows =
            include_str!("reference.txt").lines().filter_map(|line| line.strip_prefix(case.name)?.strip_prefix(' '));
        let row = |line: &str| {
            let numbers: Vec<f64> = line.split(' ').map(|number| number.parse().unwrap()).collect();
            ((numbers[0], numbers[1]), (numbers[2], numbers[3]))
        };
        let (arguments, expected): (Vec<_>, Vec<_>) = rows.map(row).unzip();
        assert!(arguments.len() >= 50, "{} has too few rows", case.name);
        assert_within::<f64>(case, &arguments, &expected, case.ulps)
    };
    let faults: String = cases().iter().map(check).collect();
    assert!(faults.is_empty(), "{faults}");
}

fn assert_exact_cases<T: Float>() {
    use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};
    let mut exact = vec![];
    let mut unary = |op, a: f64, result: f64| exact.push((Op::Unary(op), a, 0.0, result));
    for op in [Unary::Exp, Unary::Cos, Unary::Cosh, Unary::Erfc] {
        unary(op, 0.0, 1.0);
    }
    for op in [Unary::Log, Unary::Acos, Unary::Acosh] {
        unary(op, 1.0, 0.0);
    }
    unary(Unary::Exp, 1.0, std::f64::consts::E);
    // The nearest `f32` to `e` has a logarithm that rounds to less than 1.
    if T::TYPE == Scalar::F64 {
        unary(Unary::Log, std::f64::consts::E, 1.0);
    }
    unary(Unary::Atan, 1.0, FRAC_PI_4);
    unary(Unary::Asin, 1.0, FRAC_PI_2);
    unary(Unary::Acos, -1.0, PI);
    unary(Unary::Sin, FRAC_PI_2, 1.0);
    unary(Unary::Cos, PI, -1.0);
    unary(Unary::Tanh, 30.0, 1.0);
    unary(Unary::Erf, 7.0, 1.0);
    for k in T::MIN_EXPONENT + 1 - T::DIGITS..=1 - T::MIN_EXPONENT {
        unary(Unary::Exp2, k.into(), libm::scalbn(1.0, k));
        unary(Unary::Log2, libm::scalbn(1.0, k), k.into());
    }
    for k in T::MIN_EXPONENT * 3 / 10..=-T::MIN_EXPONENT * 3 / 10 {
        unary(Unary::Log10, format!("1e{k}").parse().unwrap(), k.into());
    }
    for root in -255..=255 {
        unary(Unary::Cbrt, f64::from(root * root * root), root.into());
    }
    for base in 2..1000u64 {
        let powers = (0..).map_while(|k| base.checked_pow(k).filter(|&power| power >> T::DIGITS == 0).zip(Some(k)));
        exact.extend(powers.map(|(power, k)| (Op::Binary(Binary::Pow), base as f64, k.into(), power as f64)));
        exact.push((Op::Binary(Binary::Pow), (base * base) as f64, 0.5, base as f64));
        exact.push((Op::Binary(Binary::Hypot), 3.0 * base as f64, 4.0 * base as f64, 5.0 * base as f64));
    }
    exact.push((Op::Binary(Binary::Atan2), 1.0, -1.0, 3.0 * FRAC_PI_4));
    for set in InstructionSet::available() {
        for &(op, a, b, expected) in &exact {
            let expected: f64 = T::of(expected).into();
            assert_eq!(evaluate::<T>(set, op, &[(a, b)]), [expected], "{op:?}({a}, {b}) in {} on {set:?}", T::TYPE);
        }
    }
}

#[test]
fn exact_cases_are_exact() {
    assert_exact_cases::<f32>();
    assert_exact_cases::<f64>();
}
