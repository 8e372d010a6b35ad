//! Scalar operations on constants.

use super::{Binary, Constant, Graph, Id, Op, Scalar, Unary};

impl Graph {
    /// The value of a new node, if those of its operands are known.
    pub(super) fn known_of(&self, op: Op, ty: Scalar, operands: &[Id]) -> Option<Constant> {
        let known = |position: usize| self[operands[position]].known;
        match op {
            Op::Constant(value) => Some(value),
            Op::Binding(_) | Op::StopGradient => known(0),
            Op::Check(_) => known(0).filter(|_| known(1).is_some_and(|ok| ok.bits != 0)),
            Op::Cast => Some(known(0)?.cast(ty)),
            Op::Unary(op) => Some(unary(op, known(0)?)),
            Op::Binary(op) => Some(binary(op, known(0)?, known(1)?)),
            Op::Select => known(if known(0)?.bits != 0 { 1 } else { 2 }),
            _ => None,
        }
    }
}

pub fn unary(op: Unary, a: Constant) -> Constant {
    if !a.ty.is_float() {
        let x = a.to_int();
        return Constant::from_int(
            a.ty,
            match op {
                Unary::Neg => -x,
                Unary::Abs => x.abs(),
                Unary::Not if a.ty == Scalar::Bool => 1 - x,
                Unary::Not => !x,
                Unary::Popcount => a.bits.count_ones().into(),
                _ => x,
            },
        );
    }
    let function: fn(f64) -> f64 = match op {
        Unary::Neg => |x| -x,
        Unary::Abs => f64::abs,
        Unary::Not | Unary::Popcount => |x| x,
        Unary::Sqrt => f64::sqrt,
        Unary::Rsqrt => |x| 1.0 / x.sqrt(),
        Unary::Cbrt => libm::cbrt,
        Unary::Exp => f64::exp,
        Unary::Exp2 => f64::exp2,
        Unary::Expm1 => libm::expm1,
        Unary::Log => f64::ln,
        Unary::Log2 => f64::log2,
        Unary::Log10 => f64::log10,
        Unary::Log1p => libm::log1p,
        Unary::Sin => f64::sin,
        Unary::Cos => f64::cos,
        Unary::Tan => f64::tan,
        Unary::Asin => libm::asin,
        Unary::Acos => libm::acos,
        Unary::Atan => libm::atan,
        Unary::Sinh => libm::sinh,
        Unary::Cosh => libm::cosh,
        Unary::Tanh => libm::tanh,
        Unary::Asinh => libm::asinh,
        Unary::Acosh => libm::acosh,
        Unary::Atanh => libm::atanh,
        Unary::Erf => libm::erf,
        Unary::Erfc => libm::erfc,
        Unary::Gamma => libm::tgamma,
        Unary::Lgamma => libm::lgamma,
        Unary::Floor => f64::floor,
        Unary::Ceil => f64::ceil,
        Unary::Round => f64::round_ties_even,
        Unary::Trunc => f64::trunc,
    };
    Constant::from_float(a.ty, function(a.to_float()))
}

pub fn binary(op: Binary, a: Constant, b: Constant) -> Constant {
    let ty = if op.is_test() { Scalar::Bool } else { a.ty };
    if a.ty.is_float() {
        Constant::from_float(ty, float_binary(op, a.to_float(), b.to_float()))
    } else {
        Constant::from_int(ty, integer_binary(op, a.ty, a.to_int(), b.to_int()))
    }
}

fn float_binary(op: Binary, x: f64, y: f64) -> f64 {
    match op {
        Binary::Add => x + y,
        Binary::Sub => x - y,
        Binary::Scale if x == 0.0 => 0.0,
        Binary::Mul | Binary::Scale => x * y,
        Binary::Div => x / y,
        Binary::Mod => match x % y {
            0.0 => 0.0f64.copysign(y),
            rest if (rest < 0.0) != (y < 0.0) => rest + y,
            rest => rest,
        },
        Binary::Pow => x.powf(y),
        Binary::Min | Binary::Max if x.is_nan() || y.is_nan() => f64::NAN,
        Binary::Min => x.min(y),
        Binary::Max => x.max(y),
        Binary::Atan2 => x.atan2(y),
        Binary::Hypot => x.hypot(y),
        Binary::Eq => (x == y).into(),
        Binary::Ne => (x != y).into(),
        Binary::Lt => (x < y).into(),
        Binary::Le => (x <= y).into(),
        _ => f64::NAN,
    }
}

fn integer_binary(op: Binary, ty: Scalar, x: i128, y: i128) -> i128 {
    let wraps = |exact: i128| i128::from(i64::try_from(exact).is_err());
    let floor_quotient = || x / y - i128::from(x % y != 0 && (x < 0) != (y < 0));
    let count = if (0..8 * ty.bytes() as i128).contains(&y) { y as u32 } else { 64 };
    match op {
        Binary::Add => x + y,
        Binary::Sub => x - y,
        Binary::Mul => x.wrapping_mul(y),
        Binary::Div | Binary::Mod | Binary::Quot | Binary::Rem if y == 0 => 0,
        Binary::Div | Binary::Quot => floor_quotient(),
        Binary::Mod | Binary::Rem => x - y * floor_quotient(),
        Binary::Pow if y < 0 => 0,
        Binary::Pow => {
            let squares = std::iter::successors(Some(x), |square| Some(square.wrapping_mul(*square)));
            squares
                .zip(0..64)
                .filter(|(_, bit)| y >> bit & 1 == 1)
                .fold(1, |power, (square, _)| power.wrapping_mul(square))
        }
        Binary::Min => x.min(y),
        Binary::Max => x.max(y),
        Binary::And => x & y,
        Binary::Or => x | y,
        Binary::Xor => x ^ y,
        Binary::Shl => x << count,
        Binary::Shr => x >> count,
        Binary::MulHigh => (x * y) >> 32,
        Binary::Confine if (0..y).contains(&x) => x,
        Binary::Eq => (x == y).into(),
        Binary::Ne => (x != y).into(),
        Binary::Lt => (x < y).into(),
        Binary::Le => (x <= y).into(),
        Binary::AddWraps => wraps(x + y),
        Binary::SubWraps => wraps(x - y),
        Binary::MulWraps => wraps(x * y),
        Binary::Confine | Binary::Atan2 | Binary::Hypot | Binary::Scale => 0,
    }
}
