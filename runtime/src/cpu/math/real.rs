//! What the functions ask of a float type. Everything is inlined, or it would not take on its caller's instruction set.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

/// Coefficients for each type, the lowest first.
pub struct Polynomial {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

/// An `f32`, on a processor that can fuse a multiplication with an addition or on one that cannot.
#[derive(Clone, Copy)]
pub struct Single<const FMA: bool>(pub f32);

#[derive(Clone, Copy)]
pub struct Double<const FMA: bool>(pub f64);

#[inline(always)]
pub fn select<T: Real>(condition: T::Test, then: T, otherwise: T) -> T {
    T::select(condition, then, otherwise)
}

/// A float, or a vector of them in code that is being generated.
pub trait Real:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    const IS_SINGLE: bool;
    const HAS_FMA: bool;
    /// The bits of the significand after the point.
    const FRACTION_BITS: u32;
    const SMALLEST_NORMAL: f64;
    type Wide: Real;
    /// The outcome of a comparison.
    type Test: Copy
        + BitAnd<Output = Self::Test>
        + BitOr<Output = Self::Test>
        + BitXor<Output = Self::Test>
        + Not<Output = Self::Test>;

    fn of(value: f64) -> Self;
    fn widen(self) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Self;
    fn select(condition: Self::Test, then: Self, otherwise: Self) -> Self;
    fn below(self, other: Self) -> Self::Test;
    fn at_most(self, other: Self) -> Self::Test;
    fn equals(self, other: Self) -> Self::Test;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn trunc(self) -> Self;
    fn has_sign_bit(self) -> Self::Test;
    fn copysign(self, sign: Self) -> Self;
    /// Negated if `sign` has its sign bit set.
    fn times_sign(self, sign: Self) -> Self;
    /// `self × factor + addend`, rounded once or twice.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// Cut to half of the significand's bits.
    fn upper_half(self) -> Self;
    /// The `m` and `e` of a positive normal number `m × 2^e`, with `√½ ≤ m < √2`.
    fn split(self) -> (Self, Self);
    /// Two factors of `2^k`, for the integer `k` held as by [`Real::shifter`]. Each is normal where the power is not.
    fn power_of_two(self) -> (Self, Self);
    /// A low bit of the integer held as by [`Real::shifter`].
    fn bit(self, number: u32) -> Self::Test;

    #[inline(always)]
    fn above(self, other: Self) -> Self::Test {
        other.below(self)
    }

    #[inline(always)]
    fn is_nan(self) -> Self::Test {
        !self.equals(self)
    }

    /// What [`Real::of`] makes of a constant.
    #[inline(always)]
    fn rounded(value: f64) -> f64 {
        if Self::IS_SINGLE { (value as f32).into() } else { value }
    }

    /// Adding this rounds a small number to an integer, which then lies in the low bits of the sum.
    #[inline(always)]
    fn shifter() -> Self {
        Self::of((3u64 << (Self::FRACTION_BITS - 1)) as f64)
    }

    #[inline(always)]
    fn either(single: f64, double: f64) -> Self {
        Self::of(if Self::IS_SINGLE { single } else { double })
    }

    /// A constant as a sum of two floats, given the nearest `f64` and what that leaves.
    #[inline(always)]
    fn pair(nearest: f64, rest: f64) -> (Self, Self) {
        (Self::of(nearest), Self::of(nearest - Self::rounded(nearest) + rest))
    }

    #[inline(always)]
    fn polynomial(self, polynomial: &Polynomial) -> Self {
        let coefficients = if Self::IS_SINGLE { polynomial.single } else { polynomial.double };
        let mut left = coefficients.len() - 1;
        let mut sum = Self::of(coefficients[left]);
        while left > 0 {
            left -= 1;
            sum = sum.mul_add(self, Self::of(coefficients[left]));
        }
        sum
    }

    /// `x + x³ P(x²)`
    #[inline(always)]
    fn odd_polynomial(self, polynomial: &Polynomial) -> Self {
        let square = self * self;
        (square * square.polynomial(polynomial)).mul_add(self, self)
    }

    /// `self × 2^k`, rounded once, for the integer `k` held as by [`Real::shifter`].
    #[inline(always)]
    fn scale(self, shifted: Self) -> Self {
        let (first, second) = shifted.power_of_two();
        self * first * second
    }

    /// The rounded product, and its error.
    #[inline(always)]
    fn exact_mul(self, other: Self) -> (Self, Self) {
        let product = self * other;
        if Self::HAS_FMA {
            return (product, self.mul_add(other, -product));
        }
        let (a, b) = (self.upper_half(), other.upper_half());
        let (rest_a, rest_b) = (self - a, other - b);
        (product, (a * b - product) + a * rest_b + rest_a * b + rest_a * rest_b)
    }

    /// The rounded sum, and its error, provided that `self` is 0 or has no lower exponent than `smaller`.
    #[inline(always)]
    fn exact_add(self, smaller: Self) -> (Self, Self) {
        let sum = self + smaller;
        (sum, smaller - (sum - self))
    }

    /// [`Real::split`] for subnormal numbers too.
    #[inline(always)]
    fn decompose(self) -> (Self, Self) {
        let subnormal = self.below(Self::of(Self::SMALLEST_NORMAL));
        let (mantissa, exponent) = select(subnormal, self * Self::of((1u64 << 54) as f64), self).split();
        (mantissa, select(subnormal, exponent - Self::of(54.0), exponent))
    }
}

macro_rules! operators {
    ($name:ident: $($operator:ident $method:ident $sign:tt),*) => {$(
        impl<const FMA: bool> $operator for $name<FMA> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0 $sign other.0)
            }
        }
    )*};
}

macro_rules! real {
    ($name:ident, $float:ident, $bits:ident) => {
        operators!($name: Add add +, Sub sub -, Mul mul *, Div div /);

        impl<const FMA: bool> Neg for $name<FMA> {
            type Output = Self;

            #[inline(always)]
            fn neg(self) -> Self {
                Self(-self.0)
            }
        }

        impl<const FMA: bool> Real for $name<FMA> {
            const IS_SINGLE: bool = $bits::BITS == 32;
            const HAS_FMA: bool = FMA;
            const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
            const SMALLEST_NORMAL: f64 = $float::MIN_POSITIVE as f64;
            type Wide = Double<FMA>;
            type Test = bool;

            #[inline(always)]
            fn of(value: f64) -> Self {
                Self(value as $float)
            }

            #[inline(always)]
            fn widen(self) -> Self::Wide {
                Double(self.0.into())
            }

            #[inline(always)]
            fn narrow(wide: Self::Wide) -> Self {
                Self::of(wide.0)
            }

            #[inline(always)]
            fn select(condition: bool, then: Self, otherwise: Self) -> Self {
                if condition { then } else { otherwise }
            }

            #[inline(always)]
            fn below(self, other: Self) -> bool {
                self.0 < other.0
            }

            #[inline(always)]
            fn at_most(self, other: Self) -> bool {
                self.0 <= other.0
            }

            #[inline(always)]
            fn equals(self, other: Self) -> bool {
                self.0 == other.0
            }

            #[inline(always)]
            fn abs(self) -> Self {
                Self(self.0.abs())
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                Self(self.0.sqrt())
            }

            #[inline(always)]
            fn trunc(self) -> Self {
                Self(self.0.trunc())
            }

            #[inline(always)]
            fn has_sign_bit(self) -> bool {
                self.0.is_sign_negative()
            }

            #[inline(always)]
            fn copysign(self, sign: Self) -> Self {
                Self(self.0.copysign(sign.0))
            }

            #[inline(always)]
            fn times_sign(self, sign: Self) -> Self {
                Self($float::from_bits(self.0.to_bits() ^ (sign.0.to_bits() & (1 << ($bits::BITS - 1)))))
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                Self(if FMA { self.0.mul_add(factor.0, addend.0) } else { self.0 * factor.0 + addend.0 })
            }

            #[inline(always)]
            fn upper_half(self) -> Self {
                Self($float::from_bits(self.0.to_bits() & (!0 << $float::MANTISSA_DIGITS.div_ceil(2))))
            }

            #[inline(always)]
            fn split(self) -> (Self, Self) {
                const LEAST: $bits = std::$float::consts::FRAC_1_SQRT_2.to_bits();
                const FRACTION: $bits = (1 << ($float::MANTISSA_DIGITS - 1)) - 1;
                let moved = self.0.to_bits().wrapping_add($float::to_bits(1.0) - LEAST);
                let mantissa = $float::from_bits((moved & FRACTION).wrapping_add(LEAST));
                let biased = Self($float::from_bits(Self::shifter().0.to_bits() | moved >> Self::FRACTION_BITS));
                (Self(mantissa), biased - (Self::shifter() + Self::of(($float::MAX_EXP - 1).into())))
            }

            #[inline(always)]
            fn power_of_two(self) -> (Self, Self) {
                let (bits, one) = (self.0.to_bits(), $float::to_bits(1.0));
                let first = (bits >> 1) << Self::FRACTION_BITS;
                let second = (bits << Self::FRACTION_BITS).wrapping_sub(first);
                (Self($float::from_bits(first.wrapping_add(one))), Self($float::from_bits(second.wrapping_add(one))))
            }

            #[inline(always)]
            fn bit(self, number: u32) -> bool {
                self.0.to_bits() & (1 << number) != 0
            }
        }
    };
}

real!(Single, f32, u32);
real!(Double, f64, u64);

/// `ln 2` as a sum whose first term is so short that its product with any exponent is exact.
#[inline(always)]
pub fn ln_2<T: Real>() -> (T, T) {
    const REST: f64 = 2.3190468138462996e-17;
    let nearest = std::f64::consts::LN_2;
    let high = f64::from_bits(nearest.to_bits() & (!0 << if T::IS_SINGLE { 38 } else { 12 }));
    (T::of(high), T::of(nearest - high + REST))
}
