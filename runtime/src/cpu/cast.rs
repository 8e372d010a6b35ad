//! The routines of casts.

use super::function::{Routines, function};
use super::machine::{Element, InstructionSet};
use crate::scalar::{Constant, Scalar};

/// A cast to an integer type.
trait Convert<To> {
    fn convert(self) -> To;
}

macro_rules! conversions {
    ($($to:ty),*) => {$(
        conversions!(wrap i32, i64, u32, u64 => $to);
        conversions!(saturate f32, f64 => $to);
    )*};
    (wrap $($from:ty),* => $to:ty) => {$(
        impl Convert<$to> for $from {
            #[inline(always)]
            fn convert(self) -> $to {
                self as $to
            }
        }
    )*};
    (saturate $($from:ty),* => $to:ty) => {$(
        impl Convert<$to> for $from {
            /// The same as `as`, which does not compile to vector code.
            #[inline(always)]
            fn convert(self) -> $to {
                const LEAST: $from = <$to>::MIN as $from;
                const BEYOND: $from = (<$to>::MAX as u128 + 1) as $from;
                let inside = if (self > LEAST) & (self < BEYOND) { self } else { 0.0 };
                // SAFETY: `inside` is finite and in range.
                let whole = unsafe { inside.to_int_unchecked() };
                let whole = if self <= LEAST { <$to>::MIN } else { whole };
                if self >= BEYOND { <$to>::MAX } else { whole }
            }
        }
    )*};
}

conversions!(i8, i16, i32, i64, u8, u16, u32, u64);

/// To a float of 16 bits, which is too rare to need more than the definition.
#[inline(never)]
fn narrow(from: Scalar, bits: u64, to: Scalar) -> u16 {
    Constant { ty: from, bits: bits & (u64::MAX >> (64 - 8 * from.bytes())) }.cast(to).bits as u16
}

#[inline(always)]
fn single_to_bf16(value: f32) -> u16 {
    let bits = value.to_bits();
    let rounded = bits.wrapping_add(0x7fff).wrapping_add((bits >> 16) & 1);
    (if value.is_nan() { bits | 0x0040_0000 } else { rounded } >> 16) as u16
}

#[inline(always)]
fn f16_to_single(bits: u16) -> f32 {
    let (sign, magnitude) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff));
    let subnormal = (magnitude as i32 as f32 / (1 << 24) as f32).to_bits();
    let rebias = if magnitude >= 0x7c00 { (255 - 31) << 23 } else { (127 - 15) << 23 };
    f32::from_bits(sign | if magnitude < 0x0400 { subnormal } else { (magnitude << 13).wrapping_add(rebias) })
}

macro_rules! casts_from {
    ($from:ty, $scalar:expr, $common:path, $set:expr, $to:expr) => {{
        type T = $from;
        const ZERO: T = 0u8 as T;
        match $to {
            Scalar::Bool => $common($set, function!(|a: T| -> u8 { u8::from(a != ZERO) })),
            Scalar::I32 => $common($set, function!(|a: T| -> i32 { a.convert() })),
            Scalar::I64 => $common($set, function!(|a: T| -> i64 { a.convert() })),
            Scalar::U32 => $common($set, function!(|a: T| -> u32 { a.convert() })),
            Scalar::F32 => $common($set, function!(|a: T| -> f32 { a as _ })),
            Scalar::F64 => $common($set, function!(|a: T| -> f64 { a as _ })),
            Scalar::I8 => Routines::cold($set, function!(|a: T| -> i8 { a.convert() })),
            Scalar::I16 => Routines::cold($set, function!(|a: T| -> i16 { a.convert() })),
            Scalar::U8 => Routines::cold($set, function!(|a: T| -> u8 { a.convert() })),
            Scalar::U16 => Routines::cold($set, function!(|a: T| -> u16 { a.convert() })),
            Scalar::U64 => Routines::cold($set, function!(|a: T| -> u64 { a.convert() })),
            Scalar::F16 => Routines::cold($set, function!(|a: T| -> u16 { narrow($scalar, a.to_slot(), Scalar::F16) })),
            Scalar::Bf16 => {
                Routines::cold($set, function!(|a: T| -> u16 { narrow($scalar, a.to_slot(), Scalar::Bf16) }))
            }
            Scalar::Text => return None,
        }
    }};
}

pub fn cast(set: InstructionSet, from: Scalar, to: Scalar) -> Option<Routines> {
    use Scalar::*;
    Some(match (from, to) {
        (Bool | U8, I32) => Routines::hot(set, function!(|a: u8| -> i32 { a.into() })),
        (I8, I32) => Routines::cold(set, function!(|a: i8| -> i32 { a.into() })),
        (I16, I32) => Routines::cold(set, function!(|a: i16| -> i32 { a.into() })),
        (U16, I32) => Routines::cold(set, function!(|a: u16| -> i32 { a.into() })),
        (F16, F32) => Routines::hot(set, function!(|a: u16| -> f32 { f16_to_single(a) })),
        (Bf16, F32) => Routines::hot(set, function!(|a: u16| -> f32 { f32::from_bits(u32::from(a) << 16) })),
        (F32, Bf16) => Routines::hot(set, function!(|a: f32| -> u16 { single_to_bf16(a) })),
        (I32, _) => casts_from!(i32, I32, Routines::hot, set, to),
        (I64, _) => casts_from!(i64, I64, Routines::hot, set, to),
        (U32, _) => casts_from!(u32, U32, Routines::hot, set, to),
        (U64, _) => casts_from!(u64, U64, Routines::cold, set, to),
        (F32, _) => casts_from!(f32, F32, Routines::hot, set, to),
        (F64, _) => casts_from!(f64, F64, Routines::hot, set, to),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_f16_widens_as_the_half_crate_says() {
        for bits in 0..=u16::MAX {
            let (got, expected) = (f16_to_single(bits), half::f16::from_bits(bits).to_f32());
            assert!(got.to_bits() == expected.to_bits() || got.is_nan() && expected.is_nan(), "{bits:#x}");
        }
    }
}
