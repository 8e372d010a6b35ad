//! Exponentials, and the functions made from them.

use std::f64::consts::{LN_2, LOG2_E};

use super::coefficients::{ERF_FAR, ERF_NEAR, ERFC, EXP, EXPM1, SINH, TANH};
use super::real::{Real, ln_2, select};

/// `x = k ln 2 + head + tail`, where `head` is exact.
struct Reduced<T> {
    /// `k`, as [`Real::scale`] takes it.
    shifted: T,
    head: T,
    tail: T,
    /// `head + tail`, rounded.
    rest: T,
}

#[inline(always)]
fn reduce<T: Real>(x: T) -> Reduced<T> {
    let shifted = x.mul_add(T::of(LOG2_E), T::shifter());
    let (k, (high, low)) = (shifted - T::shifter(), ln_2::<T>());
    let head = k.mul_add(-high, x);
    Reduced { shifted, head, tail: k * -low, rest: k.mul_add(-low, head) }
}

#[inline(always)]
fn exp_near_zero<T: Real>(r: T) -> T {
    r.polynomial(&EXP).mul_add(r * r, r) + T::of(1.0)
}

/// `value` if `exp x` is in range or close to it, and else what it underflows or overflows to.
#[inline(always)]
pub fn saturate<T: Real>(x: T, value: T) -> T {
    select(
        x.below(T::either(-104.0, -746.0)),
        T::of(0.0),
        select(x.above(T::either(90.0, 711.0)), T::of(f64::INFINITY), value),
    )
}

#[inline(always)]
pub fn exp<T: Real>(x: T) -> T {
    let Reduced { shifted, rest, .. } = reduce(x);
    // In `f64` people read the last digit, so a few more steps are spent on rounding it correctly nearly always.
    let near_one = if T::IS_SINGLE { exp_near_zero(rest) } else { exp_of_pair(x, T::of(-0.0)).0 };
    saturate(x, near_one.scale(shifted))
}

#[inline(always)]
pub fn exp2<T: Real>(x: T) -> T {
    let shifted = x + T::shifter();
    let fraction = x - (shifted - T::shifter());
    let r = fraction * T::of(LN_2);
    let near_one = fraction.mul_add(T::of(LN_2), r * r * r.polynomial(&EXP)) + T::of(1.0);
    saturate(x * T::of(LN_2), near_one.scale(shifted))
}

/// `exp(high + low)` as a factor near 1, whose error is little more than its last rounding, and the power of two.
#[inline(always)]
pub fn exp_of_pair<T: Real>(high: T, low: T) -> (T, T) {
    let Reduced { shifted, head, tail, .. } = reduce(high);
    let (r, lost) = head.exact_add(tail + low);
    let (sum, error) = T::of(1.0).exact_add(r);
    (sum + r.polynomial(&EXPM1).mul_add(r * r, lost.mul_add(sum, error)), shifted)
}

#[inline(always)]
pub fn expm1<T: Real>(x: T) -> T {
    let Reduced { shifted, head, tail, rest } = reduce(x);
    let curve = rest.polynomial(&EXPM1).mul_add(rest * rest, (head - rest) + tail);
    // Working with half of the result keeps the power of two finite wherever the result is.
    let half = T::of(0.5).scale(shifted);
    let far = half.mul_add(curve, half.mul_add(rest, half - T::of(0.5))) * T::of(2.0);
    let value = select(shifted.equals(T::shifter()), (rest + curve).copysign(x), far);
    select(x.below(T::of(-40.0)), T::of(-1.0), select(x.above(T::either(89.0, 710.0)), T::of(f64::INFINITY), value))
}

/// `exp(x) / 2`, which stays finite a little longer than `exp x`.
#[inline(always)]
fn half_exp<T: Real>(x: T) -> T {
    let Reduced { shifted, rest, .. } = reduce(x);
    saturate(x, exp_near_zero(rest).scale(shifted - T::of(1.0)))
}

#[inline(always)]
pub fn sinh<T: Real>(x: T) -> T {
    let half = half_exp(x.abs());
    select(x.abs().below(T::of(1.0)), x.abs().odd_polynomial(&SINH), half - T::of(0.25) / half).copysign(x)
}

#[inline(always)]
pub fn cosh<T: Real>(x: T) -> T {
    let half = half_exp(x.abs());
    half + T::of(0.25) / half
}

#[inline(always)]
pub fn tanh<T: Real>(x: T) -> T {
    let size = select(x.abs().above(T::of(20.0)), T::of(20.0), x.abs());
    let Reduced { shifted, rest, .. } = reduce(size + size);
    let far = T::of(1.0) - T::of(2.0) / (exp_near_zero(rest).scale(shifted) + T::of(1.0));
    select(size.below(T::of(0.625)), size.odd_polynomial(&TANH), far).copysign(x)
}

#[inline(always)]
fn erf_near_zero<T: Real>(x: T) -> T {
    (x * x).polynomial(&ERF_NEAR).mul_add(x, x)
}

#[inline(always)]
pub fn erf<T: Real>(x: T) -> T {
    let flat = T::either(4.0, 6.0);
    let size = select(x.abs().above(flat), flat, x.abs());
    let Reduced { shifted, rest, .. } = reduce((size - T::of(1.0)).polynomial(&ERF_FAR));
    let far = T::of(1.0) - exp_near_zero(rest).scale(shifted);
    select(size.below(T::of(1.0)), erf_near_zero(size), far).copysign(x)
}

#[inline(always)]
pub fn erfc<T: Real>(x: T) -> T {
    let (one, vanished) = (T::of(1.0), T::either(10.2, 27.5));
    let size = select(x.abs().above(vanished), vanished, x.abs());
    let (square, square_error) = size.exact_mul(size);
    let (gaussian, shifted) = exp_of_pair(-square, -square_error);
    let excess = ((size - T::of(3.0)) / (size + T::of(3.0))).polynomial(&ERFC);
    let tail = (excess.mul_add(gaussian, gaussian) / (size + size + one)).scale(shifted);
    select(size.below(T::of(0.5)), one - erf_near_zero(x), select(x.below(T::of(0.0)), T::of(2.0) - tail, tail))
}
