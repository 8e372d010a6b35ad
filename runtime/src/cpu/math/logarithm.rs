//! Logarithms, and the inverse hyperbolic functions.

use std::f64::consts::{LOG2_E, LOG10_2, LOG10_E};

use super::coefficients::{LOG, LOG_DIRECT};
use super::real::{Real, ln_2, select};

/// `log(1 + f) - f + f²/2`, for `√½ ≤ 1 + f ≤ √2`.
#[inline(always)]
fn cubic_part<T: Real>(f: T) -> T {
    if T::IS_SINGLE {
        return f * f * f * f.polynomial(&LOG_DIRECT);
    }
    // A direct polynomial would need three times the terms, which costs more than this division.
    let s = f / (T::of(2.0) + f);
    s * (s * s).mul_add((s * s).polynomial(&LOG), T::of(0.5) * f * f)
}

/// `log(mantissa × 2^exponent) + small`
#[inline(always)]
fn log_of_parts<T: Real>(mantissa: T, exponent: T, small: T) -> T {
    let (f, (high, low)) = (mantissa - T::of(1.0), ln_2::<T>());
    let tail = (f * T::of(-0.5)).mul_add(f, exponent.mul_add(low, cubic_part(f)) + small);
    exponent.mul_add(high, f + tail)
}

/// `value` if `x` is positive and finite, and else the logarithm of `x` to any base.
#[inline(always)]
fn in_domain<T: Real>(x: T, value: T) -> T {
    let outside = select(x.equals(T::of(0.0)), T::of(f64::NEG_INFINITY), T::of(f64::NAN));
    select(x.above(T::of(0.0)), select(x.equals(T::of(f64::INFINITY)), x, value), outside)
}

#[inline(always)]
pub fn log<T: Real>(x: T) -> T {
    let (mantissa, exponent) = x.decompose();
    in_domain(x, log_of_parts(mantissa, exponent, T::of(-0.0)))
}

/// The logarithm to a base, given those of `e` and of 2 as pairs. It keeps enough bits for powers of the base to be exact.
#[inline(always)]
fn log_to_base<T: Real>(x: T, of_e: (T, T), of_two: (T, T)) -> T {
    let (mantissa, exponent) = x.decompose();
    let f = mantissa - T::of(1.0);
    let (natural, natural_error) = f.exact_add((f * T::of(-0.5)).mul_add(f, cubic_part(f)));
    let (fraction, fraction_error) = natural.exact_mul(of_e.0);
    let (whole, whole_error) = exponent.exact_mul(of_two.0);
    let (sum, sum_error) = whole.exact_add(fraction);
    let errors = natural_error.mul_add(of_e.0, natural.mul_add(of_e.1, fraction_error));
    in_domain(x, sum + (errors + exponent.mul_add(of_two.1, whole_error) + sum_error))
}

#[inline(always)]
pub fn log2<T: Real>(x: T) -> T {
    log_to_base(x, T::pair(LOG2_E, 2.0355273740931033e-17), T::pair(1.0, 0.0))
}

#[inline(always)]
pub fn log10<T: Real>(x: T) -> T {
    log_to_base(x, T::pair(LOG10_E, 1.098319650216765e-17), T::pair(LOG10_2, -2.8037281277851704e-18))
}

/// `log((1 + x) × 2^doublings)`
#[inline(always)]
fn log1p_doubled<T: Real>(x: T, doublings: T) -> T {
    let sum = x + T::of(1.0);
    let (mantissa, exponent) = sum.split();
    in_domain(sum, log_of_parts(mantissa, exponent + doublings, (x - (sum - T::of(1.0))) / sum))
}

#[inline(always)]
pub fn log1p<T: Real>(x: T) -> T {
    log1p_doubled(x, T::of(-0.0)).copysign(x)
}

/// `log1p(excess)`, or `log 2x` where `x` is so large that the two agree and `excess` may have overflowed.
#[inline(always)]
fn log1p_or_twice<T: Real>(excess: T, x: T) -> T {
    let large = x.above(T::of(1e9));
    log1p_doubled(select(large, x - T::of(1.0), excess), select(large, T::of(1.0), T::of(0.0)))
}

#[inline(always)]
pub fn asinh<T: Real>(x: T) -> T {
    let (size, one) = (x.abs(), T::of(1.0));
    let excess = size + size * size / (one + size.mul_add(size, one).sqrt());
    log1p_or_twice(excess, size).copysign(x)
}

#[inline(always)]
pub fn acosh<T: Real>(x: T) -> T {
    let t = x - T::of(1.0);
    select(t.below(T::of(0.0)), T::of(f64::NAN), log1p_or_twice(t + t.mul_add(t, t + t).sqrt(), x))
}

#[inline(always)]
pub fn atanh<T: Real>(x: T) -> T {
    let (size, twice) = (x.abs(), x.abs() + x.abs());
    let ratio = twice / (T::of(1.0) - size);
    let excess = select(size.below(T::of(0.5)), ratio.mul_add(size, twice), ratio);
    (log1p(excess) * T::of(0.5)).copysign(x)
}
