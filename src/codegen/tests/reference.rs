//! The scalar operations in plain Rust. `None` means that a type does not have the operation.

use shimmer_runtime::scalar::{Binary, Constant, Scalar, Unary};

/// What a result must be.
#[derive(Clone, Copy, Debug)]
pub enum Expected {
    Exactly(Constant),
    /// To so many ULPs. The bounds are CUDA's own, with one more for the reference.
    Near(Constant, u64),
    Anything,
}

use Expected::{Anything, Exactly, Near};

impl Expected {
    pub fn admits(self, found: Constant) -> bool {
        let (expected, ulps) = match self {
            Exactly(expected) => (expected, 0),
            Near(expected, ulps) => (expected, ulps),
            Anything => return true,
        };
        if expected.to_float().is_nan() || found.to_float().is_nan() {
            return expected.to_float().is_nan() && found.to_float().is_nan();
        }
        expected.bits.abs_diff(found.bits) <= ulps
    }
}

pub fn unary(op: Unary, a: Constant) -> Option<Expected> {
    use Unary::*;
    let (ty, n, x) = (a.ty, a.to_int(), a.to_float());
    if !matches!(ty, Scalar::F32 | Scalar::F64) {
        let result = match op {
            Not if ty == Scalar::Bool => 1 - n,
            _ if !ty.is_integer() => return None,
            Neg => -n,
            Abs => n.abs(),
            Not => !n,
            Popcount => a.bits.count_ones().into(),
            _ => return None,
        };
        return Some(Exactly(Constant::from_int(ty, result)));
    }
    let (result, ulps) = match op {
        Not | Popcount => return None,
        Neg => (-x, 0),
        Abs => (x.abs(), 0),
        Sqrt => (x.sqrt(), 0),
        Rsqrt => (1.0 / x.sqrt(), 2),
        Cbrt => (libm::cbrt(x), 2),
        Exp => (libm::exp(x), 3),
        Exp2 => (libm::exp2(x), 3),
        Expm1 => (libm::expm1(x), 2),
        Log => (libm::log(x), 2),
        Log2 => (libm::log2(x), 2),
        Log10 => (libm::log10(x), 3),
        Log1p => (libm::log1p(x), 2),
        Sin => (libm::sin(x), 3),
        Cos => (libm::cos(x), 3),
        Tan => (libm::tan(x), 5),
        Asin => (libm::asin(x), 3),
        Acos => (libm::acos(x), 3),
        Atan => (libm::atan(x), 3),
        Sinh => (libm::sinh(x), 4),
        Cosh => (libm::cosh(x), 3),
        Tanh => (libm::tanh(x), 3),
        Asinh => (libm::asinh(x), 4),
        // libm takes a logarithm of a negative number only for some of these.
        Acosh if x < 1.0 => (f64::NAN, 0),
        Acosh => (libm::acosh(x), 5),
        Atanh => (libm::atanh(x), 4),
        Erf => (libm::erf(x), 3),
        Erfc => (libm::erfc(x), 6),
        Gamma => (libm::tgamma(x), 11),
        // CUDA states no bound near the zeros on the negative axis.
        Lgamma if (-23.0001..-2.2637).contains(&x) && x.fract() != 0.0 => return Some(Anything),
        Lgamma => (libm::lgamma(x), 7),
        Floor => (x.floor(), 0),
        Ceil => (x.ceil(), 0),
        Round => (x.round_ties_even(), 0),
        Trunc => (x.trunc(), 0),
    };
    Some(Near(Constant::from_float(ty, result), ulps))
}

pub fn binary(op: Binary, a: Constant, b: Constant) -> Option<Expected> {
    use Binary::*;
    let applies = match a.ty {
        Scalar::F32 | Scalar::F64 => return float_binary(op, a.ty, a.to_float(), b.to_float()),
        Scalar::F16 | Scalar::Bf16 => false,
        Scalar::Text => matches!(op, Eq | Ne),
        Scalar::Bool => matches!(op, And | Or | Xor | Min | Max | Eq | Ne | Lt | Le),
        _ => true,
    };
    applies.then(|| integer_binary(op, a.ty, a.to_int(), b.to_int()))?
}

fn integer_binary(op: Binary, ty: Scalar, a: i128, b: i128) -> Option<Expected> {
    use Binary::*;
    let floor = || if b < 0 { (-a).div_euclid(-b) } else { a.div_euclid(b) };
    let count = if (0..8 * ty.bytes() as i128).contains(&b) { b } else { 64 };
    let wraps = |exact: i128| i128::from(i64::try_from(exact).is_err());
    let result = match op {
        Add => a + b,
        Sub => a - b,
        Mul => a.wrapping_mul(b),
        Quot | Rem if a < 0 || b <= 0 => return Some(Anything),
        Div | Mod if b == 0 => 0,
        Div | Quot => floor(),
        Mod | Rem => a - b * floor(),
        Pow if b < 0 => 0,
        Pow => a
            .wrapping_pow(1 << 16)
            .wrapping_pow(1 << 16)
            .wrapping_pow((b >> 32) as u32)
            .wrapping_mul(a.wrapping_pow(b as u32)),
        Min => a.min(b),
        Max => a.max(b),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << count,
        Shr => a >> count,
        MulHigh if ty == Scalar::U32 => (a * b) >> 32,
        Confine if !matches!(ty, Scalar::I32 | Scalar::I64) => return None,
        Confine if b < 0 => return Some(Anything),
        Confine => a * i128::from((0..b).contains(&a)),
        Eq => (a == b).into(),
        Ne => (a != b).into(),
        Lt => (a < b).into(),
        Le => (a <= b).into(),
        AddWraps if ty == Scalar::I64 => wraps(a + b),
        SubWraps if ty == Scalar::I64 => wraps(a - b),
        MulWraps if ty == Scalar::I64 => wraps(a * b),
        Atan2 | Hypot | Scale | MulHigh | AddWraps | SubWraps | MulWraps => return None,
    };
    Some(Exactly(Constant::from_int(if op.is_test() { Scalar::Bool } else { ty }, result)))
}

/// Rounding an `f64` sum, product or quotient of two `f32` gives the `f32` result.
fn float_binary(op: Binary, ty: Scalar, a: f64, b: f64) -> Option<Expected> {
    use Binary::*;
    let test = |holds: bool| Some(Exactly(Constant::from_int(Scalar::Bool, holds.into())));
    let (result, ulps) = match op {
        Add => (a + b, 0),
        Sub => (a - b, 0),
        Mul => (a * b, 0),
        Div => (a / b, 0),
        Mod if a % b == 0.0 => (0f64.copysign(b), 0),
        Mod if (a % b < 0.0) != (b < 0.0) => (a % b + b, 0),
        Mod => (a % b, 0),
        Pow => (libm::pow(a, b), 5),
        Min | Max if a.is_nan() || b.is_nan() => (f64::NAN, 0),
        Min => (std::cmp::min_by(a, b, f64::total_cmp), 0),
        Max => (std::cmp::max_by(a, b, f64::total_cmp), 0),
        Atan2 => (libm::atan2(a, b), 4),
        Hypot => (libm::hypot(a, b), 4),
        Scale => (if a == 0.0 { 0.0 } else { a * b }, 0),
        Eq => return test(a == b),
        Ne => return test(a != b),
        Lt => return test(a < b),
        Le => return test(a <= b),
        _ => return None,
    };
    Some(Near(Constant::from_float(ty, result), ulps))
}

pub fn cast(a: Constant, to: Scalar) -> Option<Expected> {
    match to {
        _ if a.ty == Scalar::Text || to == Scalar::Text => None,
        Scalar::F16 | Scalar::Bf16 if !a.to_float().is_nan() => Some(Exactly(nearest_half(a, to))),
        _ => Some(Exactly(a.cast(to))),
    }
}

/// Rounds once, by searching for the first value whose upper midpoint is not passed.
fn nearest_half(a: Constant, ty: Scalar) -> Constant {
    let infinity = Constant::from_float(ty, f64::INFINITY).bits;
    let value = |bits| Constant { ty, bits }.to_float();
    let rounds_higher = |&bits: &u64| {
        let step = if bits + 1 == infinity { value(bits) - value(bits - 1) } else { value(bits + 1) - value(bits) };
        let midpoint = value(bits) + step / 2.0;
        // `f64` does not hold every integer, and a midpoint this large is whole.
        let order = if !a.ty.is_float() && midpoint > 1e9 {
            a.to_int().abs().cmp(&(midpoint as i128))
        } else {
            a.to_float().abs().total_cmp(&midpoint)
        };
        order.is_gt() || (order.is_eq() && bits % 2 == 1)
    };
    let magnitude = (0..infinity).collect::<Vec<_>>().partition_point(rounds_higher) as u64;
    Constant { ty, bits: magnitude | u64::from(a.to_float().is_sign_negative()) << 15 }
}
