//! The routines of the scalar operations, by type. `None` means that the type has no such operation.

use super::bytecode::Signs;
use super::function::{Routines, function};
use super::machine::InstructionSet;
use super::math::{self, Double, Real, Single};
use crate::scalar::{Binary, Scalar, Unary};

pub fn unary(set: InstructionSet, op: Unary, ty: Scalar) -> Option<Routines> {
    match ty {
        Scalar::I32 => int32::unary(set, op),
        Scalar::I64 => int64::unary(set, op),
        Scalar::U32 => uint32::unary(set, op),
        Scalar::U64 => uint64::unary(set, op),
        Scalar::F32 => single::unary(set, op),
        Scalar::F64 => double::unary(set, op),
        _ => None,
    }
}

pub fn binary(set: InstructionSet, op: Binary, ty: Scalar) -> Option<Routines> {
    Some(match (ty, op) {
        (Scalar::Bool, Binary::And) => Routines::monoid(set, function!(|a: u8, b: u8| -> u8 { a & b })),
        (Scalar::Bool, Binary::Or) => Routines::monoid(set, function!(|a: u8, b: u8| -> u8 { a | b })),
        (Scalar::Bool, Binary::Xor) => Routines::hot(set, function!(|a: u8, b: u8| -> u8 { a ^ b })),
        (Scalar::U32, Binary::MulHigh) => {
            Routines::hot(set, function!(|a: u32, b: u32| -> u32 { ((u64::from(a) * u64::from(b)) >> 32) as u32 }))
        }
        (Scalar::I32, Binary::Confine) => {
            Routines::hot(set, function!(|a: i32, b: i32| -> i32 { if (a as u32) < b as u32 { a } else { 0 } }))
        }
        (Scalar::I64, Binary::Confine) => {
            Routines::hot(set, function!(|a: i64, b: i64| -> i64 { if (a as u64) < b as u64 { a } else { 0 } }))
        }
        (Scalar::I64, Binary::AddWraps) => Routines::test(
            set,
            function!(|a: i64, b: i64| -> u8 { u8::from((a ^ a.wrapping_add(b)) & (b ^ a.wrapping_add(b)) < 0) }),
        ),
        (Scalar::I64, Binary::SubWraps) => {
            Routines::test(set, function!(|a: i64, b: i64| -> u8 { u8::from((a ^ b) & (a ^ a.wrapping_sub(b)) < 0) }))
        }
        (Scalar::I64, Binary::MulWraps) => {
            // No vector unit sees a product wrap, but that of two short factors never does.
            let function = function!(|_a: i64, _b: i64| -> u8 { 0 }
                if |a, b| (i64::from(a as i32) != a) | (i64::from(b as i32) != b) => u8::from(a.overflowing_mul(b).1));
            Routines::test(set, function)
        }
        (Scalar::I32, _) => return int32::binary(set, op),
        (Scalar::I64, _) => return int64::binary(set, op),
        (Scalar::U32 | Scalar::Text, _) => return uint32::binary(set, op),
        (Scalar::U64, _) => return uint64::binary(set, op),
        (Scalar::F32, _) => return single::binary(set, op),
        (Scalar::F64, _) => return double::binary(set, op),
        _ => return None,
    })
}

pub fn mul_add(set: InstructionSet, signs: Signs, ty: Scalar) -> Option<Routines> {
    match ty {
        Scalar::F32 => Some(single::mul_add(set, signs)),
        Scalar::F64 => Some(double::mul_add(set, signs)),
        _ => None,
    }
}

/// Moving a value needs only its width, and between slots not even that.
macro_rules! moves {
    ($ty:expr, |$T:ident| $routines:expr) => {{
        let whole_slot = moves!(u64 as $T, $routines);
        let varying = match $ty.bytes() {
            1 => moves!(u8 as $T, $routines),
            2 => moves!(u16 as $T, $routines),
            4 => moves!(u32 as $T, $routines),
            _ => whole_slot,
        };
        Routines { uniform: whole_slot.uniform, ..varying }
    }};
    ($width:ty as $T:ident, $routines:expr) => {{
        type $T = $width;
        $routines
    }};
}

pub fn copy(set: InstructionSet, ty: Scalar) -> Routines {
    moves!(ty, |T| Routines::hot(set, function!(|a: T| -> T { a })))
}

pub fn select(set: InstructionSet, ty: Scalar) -> Routines {
    moves!(ty, |T| Routines::hot(set, function!(|test: u8, a: T, b: T| -> T { if test != 0 { a } else { b } })))
}

macro_rules! comparison {
    ($make:path, $set:expr, $op:expr) => {
        match $op {
            Binary::Eq => $make($set, function!(|a: T, b: T| -> u8 { u8::from(a == b) })),
            Binary::Ne => $make($set, function!(|a: T, b: T| -> u8 { u8::from(a != b) })),
            Binary::Lt => $make($set, function!(|a: T, b: T| -> u8 { u8::from(a < b) })),
            Binary::Le => $make($set, function!(|a: T, b: T| -> u8 { u8::from(a <= b) })),
            _ => return None,
        }
    };
}

/// Adding this to an integer under 2⁵¹ in size leaves the integer in the low bits.
const SHIFTER: f64 = (3u64 << 51) as f64;

/// The floor of `a / b` for operands under 2⁵¹ in size, where floats give it exactly. No vector unit divides integers.
#[inline(always)]
fn small_quotient(a: i64, b: i64) -> i64 {
    let shifter = SHIFTER.to_bits() as i64;
    let a = f64::from_bits(a.wrapping_add(shifter) as u64) - SHIFTER;
    let b = f64::from_bits(b.wrapping_add(shifter) as u64) - SHIFTER;
    let nearest = (a / b + SHIFTER) - SHIFTER;
    let floor = if nearest > a / b { nearest - 1.0 } else { nearest };
    ((floor + SHIFTER).to_bits() as i64).wrapping_sub(shifter)
}

macro_rules! integers {
    ($module:ident, $ty:ty, $unsigned:ty, $plain:path, $test:path) => {
        mod $module {
            use super::*;

            type T = $ty;
            const SIGNED: bool = T::MIN != 0;

            #[inline(always)]
            fn is_negative(a: T) -> bool {
                SIGNED & (a >> (T::BITS - 1) != 0)
            }

            #[inline(always)]
            fn is_large(a: T) -> bool {
                T::BITS == 64 && (a as i64).wrapping_add(i64::from(SIGNED) << 49) as u64 >> 50 != 0
            }

            #[inline(always)]
            fn quotient(a: T, b: T) -> T {
                if b == 0 { 0 } else { small_quotient(a as i64, b as i64) as T }
            }

            fn large_quotient(a: T, b: T) -> T {
                match b {
                    0 => 0,
                    _ => a.wrapping_div(b) - T::from(a.wrapping_rem(b) != 0 && is_negative(a ^ b)),
                }
            }

            #[inline(always)]
            fn remainder(a: T, b: T, quotient: T) -> T {
                if b == 0 { 0 } else { a.wrapping_sub(quotient.wrapping_mul(b)) }
            }

            #[inline(never)]
            fn power(mut base: T, mut exponent: T) -> T {
                let mut result = T::from(!is_negative(exponent));
                while exponent > 0 {
                    if exponent & 1 == 1 {
                        result = result.wrapping_mul(base);
                    }
                    (base, exponent) = (base.wrapping_mul(base), exponent >> 1);
                }
                result
            }

            #[inline(always)]
            fn shift_left(a: T, count: T) -> T {
                if (count as $unsigned) < T::BITS.into() { a.wrapping_shl(count as u32) } else { 0 }
            }

            #[inline(always)]
            fn shift_right(a: T, count: T) -> T {
                let emptied = if is_negative(a) { !0 } else { 0 };
                if (count as $unsigned) < T::BITS.into() { a.wrapping_shr(count as u32) } else { emptied }
            }

            pub fn unary(set: InstructionSet, op: Unary) -> Option<Routines> {
                Some(match op {
                    Unary::Neg => $plain(set, function!(|a: T| -> T { a.wrapping_neg() })),
                    Unary::Abs => {
                        $plain(set, function!(|a: T| -> T { if is_negative(a) { a.wrapping_neg() } else { a } }))
                    }
                    Unary::Not => $plain(set, function!(|a: T| -> T { !a })),
                    Unary::Popcount => Routines::cold(set, function!(|a: T| -> T { a.count_ones() as T })),
                    _ => return None,
                })
            }

            pub fn binary(set: InstructionSet, op: Binary) -> Option<Routines> {
                Some(match op {
                    Binary::Add => Routines::monoid(set, function!(|a: T, b: T| -> T { a.wrapping_add(b) })),
                    Binary::Mul => Routines::monoid(set, function!(|a: T, b: T| -> T { a.wrapping_mul(b) })),
                    Binary::Min => Routines::monoid(set, function!(|a: T, b: T| -> T { if a < b { a } else { b } })),
                    Binary::Max => Routines::monoid(set, function!(|a: T, b: T| -> T { if a > b { a } else { b } })),
                    Binary::And => Routines::monoid(set, function!(|a: T, b: T| -> T { a & b })),
                    Binary::Or => Routines::monoid(set, function!(|a: T, b: T| -> T { a | b })),
                    Binary::Xor => $plain(set, function!(|a: T, b: T| -> T { a ^ b })),
                    Binary::Sub => $plain(set, function!(|a: T, b: T| -> T { a.wrapping_sub(b) })),
                    Binary::Shl => $plain(set, function!(|a: T, b: T| -> T { shift_left(a, b) })),
                    Binary::Shr => $plain(set, function!(|a: T, b: T| -> T { shift_right(a, b) })),
                    Binary::Pow => Routines::cold(set, function!(|a: T, b: T| -> T { power(a, b) })),
                    Binary::Div | Binary::Quot => Routines {
                        uniform: Routines::once(function!(|a: T, b: T| -> T { large_quotient(a, b) })),
                        ..$plain(
                            set,
                            function!(|a: T, b: T| -> T { quotient(a, b) }
                                if |a, b| is_large(a) | is_large(b) => large_quotient(a, b)),
                        )
                    },
                    Binary::Mod | Binary::Rem => Routines {
                        uniform: Routines::once(function!(|a: T, b: T| -> T { remainder(a, b, large_quotient(a, b)) })),
                        ..$plain(
                            set,
                            function!(|a: T, b: T| -> T { remainder(a, b, quotient(a, b)) }
                                if |a, b| is_large(a) | is_large(b) => remainder(a, b, large_quotient(a, b))),
                        )
                    },
                    _ => comparison!($test, set, op),
                })
            }
        }
    };
}

integers!(int32, i32, u32, Routines::hot, Routines::test);
integers!(int64, i64, u64, Routines::hot, Routines::test);
integers!(uint32, u32, u32, Routines::hot, Routines::hot);
integers!(uint64, u64, u64, Routines::cold, Routines::cold);

/// The routines of a function in [`math`].
macro_rules! elementary {
    ($set:expr, $name:ident) => {
        Routines::fused($set, function!(|a: T| -> T { math::$name(R::<FMA>(a)).0 }))
    };
    ($set:expr, $name:ident, periodic) => {
        Routines::fused(
            $set,
            function!(|a: T| -> T { math::$name(R::<FMA>(a)).0 }
                if |a, _b| a.abs() > math::LARGEST_ANGLE as T => libm::$name(a.into()) as T),
        )
    };
    ($set:expr, $name:ident, binary) => {
        Routines::fused($set, function!(|a: T, b: T| -> T { math::$name(R::<FMA>(a), R(b)).0 }))
    };
}

macro_rules! floats {
    ($module:ident, $ty:ty, $real:ident) => {
        mod $module {
            use super::{$real as R, *};

            type T = $ty;

            #[inline(never)]
            fn modulo(a: T, b: T) -> T {
                match a % b {
                    0.0 => T::copysign(0.0, b),
                    rest if (rest < 0.0) != (b < 0.0) => rest + b,
                    rest => rest,
                }
            }

            pub fn unary(set: InstructionSet, op: Unary) -> Option<Routines> {
                Some(match op {
                    Unary::Neg => Routines::hot(set, function!(|a: T| -> T { -a })),
                    Unary::Abs => Routines::hot(set, function!(|a: T| -> T { a.abs() })),
                    Unary::Sqrt => Routines::hot(set, function!(|a: T| -> T { a.sqrt() })),
                    Unary::Rsqrt => Routines::hot(set, function!(|a: T| -> T { 1.0 / a.sqrt() })),
                    Unary::Floor => Routines::fused(set, function!(|a: T| -> T { a.floor() })),
                    Unary::Ceil => Routines::fused(set, function!(|a: T| -> T { a.ceil() })),
                    Unary::Round => Routines::fused(set, function!(|a: T| -> T { a.round_ties_even() })),
                    Unary::Trunc => Routines::fused(set, function!(|a: T| -> T { a.trunc() })),
                    Unary::Gamma => Routines::cold(set, function!(|a: T| -> T { libm::tgamma(a.into()) as T })),
                    Unary::Lgamma => Routines::cold(set, function!(|a: T| -> T { libm::lgamma(a.into()) as T })),
                    Unary::Cbrt => elementary!(set, cbrt),
                    Unary::Exp => elementary!(set, exp),
                    Unary::Exp2 => elementary!(set, exp2),
                    Unary::Expm1 => elementary!(set, expm1),
                    Unary::Log => elementary!(set, log),
                    Unary::Log2 => elementary!(set, log2),
                    Unary::Log10 => elementary!(set, log10),
                    Unary::Log1p => elementary!(set, log1p),
                    Unary::Sin => elementary!(set, sin, periodic),
                    Unary::Cos => elementary!(set, cos, periodic),
                    Unary::Tan => elementary!(set, tan, periodic),
                    Unary::Asin => elementary!(set, asin),
                    Unary::Acos => elementary!(set, acos),
                    Unary::Atan => elementary!(set, atan),
                    Unary::Sinh => elementary!(set, sinh),
                    Unary::Cosh => elementary!(set, cosh),
                    Unary::Tanh => elementary!(set, tanh),
                    Unary::Asinh => elementary!(set, asinh),
                    Unary::Acosh => elementary!(set, acosh),
                    Unary::Atanh => elementary!(set, atanh),
                    Unary::Erf => elementary!(set, erf),
                    Unary::Erfc => elementary!(set, erfc),
                    Unary::Not | Unary::Popcount => return None,
                })
            }

            pub fn binary(set: InstructionSet, op: Binary) -> Option<Routines> {
                Some(match op {
                    Binary::Add => Routines::hot_monoid(set, function!(|a: T, b: T| -> T { a + b })),
                    Binary::Mul => Routines::hot_monoid(set, function!(|a: T, b: T| -> T { a * b })),
                    Binary::Min => Routines::hot_monoid(
                        set,
                        function!(|a: T, b: T| -> T { if (a < b) | a.is_nan() { a } else { b } }),
                    ),
                    Binary::Max => Routines::hot_monoid(
                        set,
                        function!(|a: T, b: T| -> T { if (a > b) | a.is_nan() { a } else { b } }),
                    ),
                    Binary::Sub => Routines::hottest(set, function!(|a: T, b: T| -> T { a - b })),
                    Binary::Div => Routines::hot(set, function!(|a: T, b: T| -> T { a / b })),
                    Binary::Scale => {
                        Routines::hot(set, function!(|a: T, b: T| -> T { if a == 0.0 { 0.0 } else { a * b } }))
                    }
                    Binary::Mod => Routines::cold(set, function!(|a: T, b: T| -> T { modulo(a, b) })),
                    Binary::Pow => elementary!(set, pow, binary),
                    Binary::Atan2 => elementary!(set, atan2, binary),
                    Binary::Hypot => elementary!(set, hypot, binary),
                    _ => comparison!(Routines::test, set, op),
                })
            }

            pub fn mul_add(set: InstructionSet, signs: Signs) -> Routines {
                match signs {
                    Signs::Add => {
                        Routines::hottest(set, function!(|a: T, b: T, c: T| -> T { R::<FMA>(a).mul_add(R(b), R(c)).0 }))
                    }
                    Signs::SubtractAddend => Routines::hottest(
                        set,
                        function!(|a: T, b: T, c: T| -> T { R::<FMA>(a).mul_add(R(b), R(-c)).0 }),
                    ),
                    Signs::SubtractProduct => Routines::hottest(
                        set,
                        function!(|a: T, b: T, c: T| -> T { R::<FMA>(-a).mul_add(R(b), R(c)).0 }),
                    ),
                }
            }
        }
    };
}

floats!(single, f32, Single);
floats!(double, f64, Double);
