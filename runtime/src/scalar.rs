//! Element types and the scalar operations on them, shared by the IR, the kernels and every device.
//!
//! Every operation is total: none traps. Integers wrap; the compiler adds the checks that the language asks for.

use std::fmt;

/// The type of one element. `F16` and `Bf16` are only stored, selected and cast. `Text` is a 32-bit index into the
/// run's table of distinct texts, and is only stored, selected and compared for equality. `Bool` is a byte, 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    Text,
}

impl Scalar {
    pub fn bytes(self) -> usize {
        use Scalar::*;
        match self {
            Bool | I8 | U8 => 1,
            I16 | U16 | F16 | Bf16 => 2,
            I32 | U32 | F32 | Text => 4,
            I64 | U64 | F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Scalar::F16 | Scalar::Bf16 | Scalar::F32 | Scalar::F64)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64)
    }

    pub fn is_integer(self) -> bool {
        self.is_signed() || matches!(self, Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64)
    }

    /// The least and the greatest value of an integer type or of `bool`.
    pub fn limits(self) -> (i128, i128) {
        let bits = 8 * self.bytes();
        match self {
            Scalar::Bool => (0, 1),
            _ if self.is_signed() => (-(1 << (bits - 1)), (1 << (bits - 1)) - 1),
            _ => (0, (1 << bits) - 1),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Scalar::I64 => f.write_str("int"),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

/// One element: its bits as they lie in memory, with the unused high ones zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub ty: Scalar,
    pub bits: u64,
}

impl Constant {
    /// Wraps to an integer type, rounds to a float type, and tests against zero for `bool`.
    pub fn from_int(ty: Scalar, value: i128) -> Self {
        let bits = match ty {
            Scalar::Bool => u64::from(value != 0),
            Scalar::F32 => u64::from((value as f32).to_bits()),
            Scalar::F64 => (value as f64).to_bits(),
            _ if ty.is_float() => {
                // What `f64` would round away only matters as not being zero.
                let low_bits = if value.unsigned_abs() >> 53 == 0 { 0 } else { value & 0xfff };
                return Self::from_float(ty, ((value - low_bits) | (i128::from(low_bits != 0) << 12)) as f64);
            }
            _ => value as u64 & (u64::MAX >> (64 - 8 * ty.bytes())),
        };
        Constant { ty, bits }
    }

    /// Rounds to a float type. To an integer type it truncates and saturates, and NaN gives 0.
    pub fn from_float(ty: Scalar, value: f64) -> Self {
        let bits = match ty {
            Scalar::F16 => u64::from(half::f16::from_f32(round_to_odd(value)).to_bits()),
            Scalar::Bf16 => u64::from(half::bf16::from_f32(round_to_odd(value)).to_bits()),
            Scalar::F32 => u64::from((value as f32).to_bits()),
            Scalar::F64 => value.to_bits(),
            Scalar::Bool => u64::from(value != 0.0),
            _ => {
                let (least, greatest) = ty.limits();
                return Self::from_int(ty, (value as i128).clamp(least, greatest));
            }
        };
        Constant { ty, bits }
    }

    pub fn to_int(self) -> i128 {
        let unused = 64 - 8 * self.ty.bytes();
        match self.ty {
            ty if ty.is_float() => self.to_float() as i128,
            ty if ty.is_signed() => i128::from((self.bits << unused) as i64 >> unused),
            _ => i128::from(self.bits),
        }
    }

    pub fn to_float(self) -> f64 {
        match self.ty {
            Scalar::F16 => half::f16::from_bits(self.bits as u16).to_f64(),
            Scalar::Bf16 => half::bf16::from_bits(self.bits as u16).to_f64(),
            Scalar::F32 => f64::from(f32::from_bits(self.bits as u32)),
            Scalar::F64 => f64::from_bits(self.bits),
            _ => self.to_int() as f64,
        }
    }

    /// The meaning of a cast, on every device.
    pub fn cast(self, to: Scalar) -> Self {
        if self.ty.is_float() { Self::from_float(to, self.to_float()) } else { Self::from_int(to, self.to_int()) }
    }
}

/// Truncates, and sets the last bit if anything was lost. Rounding that to a narrower float is rounding only once.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let truncated = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(truncated | 1)
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            Scalar::Bool => write!(f, "{}", self.bits != 0),
            Scalar::F64 => write!(f, "{:?}", self.to_float()),
            Scalar::I64 => write!(f, "{}", self.to_int()),
            ty if ty.is_float() => write!(f, "{:?}{ty}", self.to_float() as f32),
            ty => write!(f, "{}{ty}", self.to_int()),
        }
    }
}

/// The result has the operand's type. All but the first four take `f32` or `f64` only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Neg,
    Abs,
    /// Logical on `bool`, bitwise on integers.
    Not,
    Popcount,
    Sqrt,
    /// `1/√x`, to 2 ULP.
    Rsqrt,
    Cbrt,
    Exp,
    Exp2,
    Expm1,
    Log,
    Log2,
    Log10,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Erfc,
    Gamma,
    Lgamma,
    Floor,
    Ceil,
    /// Halves go to the even neighbour.
    Round,
    Trunc,
}

/// Both operands have one type, which is the result's too unless the operation [is a test](Binary::is_test).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// On integers it rounds down, and dividing by zero gives 0.
    Div,
    /// Has the divisor's sign, as in Python. On integers a zero divisor gives 0.
    Mod,
    /// `Div` of integers known to be `≥ 0` and `> 0`. Other operands give any value, but never trap.
    Quot,
    /// `Mod` of such integers.
    Rem,
    /// On integers a negative exponent gives 0.
    Pow,
    /// Passes NaN on.
    Min,
    /// Passes NaN on.
    Max,
    Atan2,
    Hypot,
    /// `a × b` of floats, but exactly 0 where `a` is 0, even if `b` is NaN or infinite.
    Scale,
    /// Logical on `bool`, bitwise on integers, as are `Or` and `Xor`.
    And,
    Or,
    Xor,
    /// A count that is negative or not under the width shifts every bit out.
    Shl,
    /// Keeps the sign of a signed type. Counts are as for `Shl`.
    Shr,
    /// The high half of the product of two `u32`.
    MulHigh,
    /// `a` if `0 ≤ a < b`, else 0. On `i32` and `int`, with `b ≥ 0`.
    Confine,
    Eq,
    Ne,
    Lt,
    Le,
    /// Whether `Add` of two `int` wraps.
    AddWraps,
    SubWraps,
    MulWraps,
}

impl Binary {
    /// Whether the result is a `bool`, whatever the operands are.
    pub fn is_test(self) -> bool {
        use Binary::*;
        matches!(self, Eq | Ne | Lt | Le | AddWraps | SubWraps | MulWraps)
    }
}

/// An associative and commutative operation, by which many values become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Monoid {
    Add,
    Mul,
    Min,
    Max,
    And,
    Or,
}

impl Monoid {
    pub fn binary(self) -> Binary {
        match self {
            Monoid::Add => Binary::Add,
            Monoid::Mul => Binary::Mul,
            Monoid::Min => Binary::Min,
            Monoid::Max => Binary::Max,
            Monoid::And => Binary::And,
            Monoid::Or => Binary::Or,
        }
    }

    /// The result over no values.
    pub fn identity(self, ty: Scalar) -> Constant {
        match self {
            Monoid::Add | Monoid::Or => Constant::from_int(ty, 0),
            Monoid::Mul => Constant::from_int(ty, 1),
            Monoid::And => Constant::from_int(ty, -1),
            Monoid::Min => Constant::from_float(ty, f64::INFINITY),
            Monoid::Max if ty == Scalar::Bool => Constant::from_int(ty, 0),
            Monoid::Max => Constant::from_float(ty, f64::NEG_INFINITY),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_precision_rounds_once() {
        assert_eq!(Constant::from_float(Scalar::F16, 1.0 + 2f64.powi(-11) + 1e-12).bits, 0x3c01);
        assert_eq!(Constant::from_float(Scalar::F16, 1.0 + 2f64.powi(-11)).bits, 0x3c00);
        assert_eq!(Constant::from_float(Scalar::Bf16, -1.0 - 2f64.powi(-8) - 1e-12).bits, 0xbf81);
        assert_eq!(Constant::from_float(Scalar::Bf16, 1e300).to_float(), f64::INFINITY);
        assert_eq!(Constant::from_int(Scalar::Bf16, (1 << 60) + (1 << 52) + 1).to_int(), (1 << 60) + (1 << 53));
    }
}
