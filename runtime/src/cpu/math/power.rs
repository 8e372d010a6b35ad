//! Powers and roots.

use super::coefficients::{CBRT, LOG_EXTENDED};
use super::exponential::{exp_of_pair, saturate};
use super::real::{Real, ln_2, select};

/// The logarithm of a positive finite number, as a pair: `pow` magnifies its error by up to the largest exponent.
#[inline(always)]
fn log_as_pair<T: Real>(x: T) -> (T, T) {
    let (mantissa, exponent) = x.decompose();
    let f = mantissa - T::of(1.0);

    // s = f / (2 + f)
    let (divisor, divisor_error) = T::of(2.0).exact_add(f);
    let reciprocal = T::of(1.0) / divisor;
    let s = f * reciprocal;
    let (back, back_error) = s.exact_mul(divisor);
    let s_error = (-s).mul_add(divisor_error, (f - back) - back_error) * reciprocal;

    // log(1 + f) = 2s + s³ (⅔ + s² P(s²))
    let (square, square_error) = s.exact_mul(s);
    let (cube, cube_error) = square.exact_mul(s);
    let cube_error = square_error.mul_add(s, cube_error);
    let two_thirds = T::pair(2.0 / 3.0, 3.700743415417188e-17);
    let (factor, factor_error) = two_thirds.0.exact_add(square.mul_add(square.polynomial(&LOG_EXTENDED), two_thirds.1));
    let (curve, curve_error) = cube.exact_mul(factor);
    let curve_error = cube.mul_add(factor_error, cube_error.mul_add(factor, curve_error));
    let slope = square.mul_add(square, square) + T::of(1.0);
    let (series, series_error) = (s + s).exact_add(curve);
    let series_error = series_error + (s_error + s_error).mul_add(slope, curve_error);

    let (high, low) = ln_2::<T>();
    let (sum, sum_error) = (exponent * high).exact_add(series);
    let (whole_rest, whole_error) = exponent.exact_mul(low);
    let (total, total_error) = sum.exact_add(whole_rest);
    total.exact_add(total_error + (sum_error + (series_error + whole_error)))
}

#[inline(always)]
pub fn pow<T: Real>(x: T, y: T) -> T {
    let (zero, one, infinity) = (T::of(0.0), T::of(1.0), T::of(f64::INFINITY));
    let size = x.abs();
    let (log, log_error) = log_as_pair(size);
    let log = select(size.equals(zero), -infinity, select(size.below(infinity), log, size));
    let (product, product_error) = y.exact_mul(log);
    let (near_one, shifted) = exp_of_pair(product, y.mul_add(log_error, product_error));
    let magnitude = saturate(product, near_one.scale(shifted));
    let magnitude = select(size.equals(one) & !y.is_nan(), one, magnitude);

    let half = y * T::of(0.5);
    let is_integer = y.trunc().equals(y);
    let is_odd = is_integer & !half.trunc().equals(half);
    let signed = select(is_odd, magnitude.times_sign(x), magnitude);
    let value = select(x.below(zero) & size.below(infinity) & !is_integer, T::of(f64::NAN), signed);
    select(y.equals(zero) | x.equals(one), one, value)
}

#[inline(always)]
pub fn cbrt<T: Real>(x: T) -> T {
    let (mantissa, exponent) = x.abs().decompose();
    let shifted = exponent.mul_add(T::of(1.0 / 3.0), T::shifter());
    let left = (shifted - T::shifter()).mul_add(T::of(-3.0), exponent);
    let (above, below) = (left.above(T::of(0.0)), left.below(T::of(0.0)));
    let reduced = mantissa * select(above, T::of(2.0), select(below, T::of(0.5), T::of(1.0)));
    let root_of_left = select(above, T::of(1.2599210498948732), select(below, T::of(0.7937005259840998), T::of(1.0)));

    let mut root = (mantissa - T::of(1.0)).polynomial(&CBRT) * root_of_left;
    if !T::IS_SINGLE {
        root = root - (root * root).mul_add(root, -reduced) / (T::of(3.0) * root * root);
    }
    // The last step has an exact residual, so exact cubes have exact roots.
    let (square, square_error) = root.exact_mul(root);
    let (cube, cube_error) = square.exact_mul(root);
    let residual = (cube - reduced) + square_error.mul_add(root, cube_error);
    let root = (root - residual / (T::of(3.0) * square)).scale(shifted).copysign(x);
    select(x.abs().above(T::of(0.0)) & x.abs().below(T::of(f64::INFINITY)), root, x)
}

#[inline(always)]
pub fn hypot<T: Real>(x: T, y: T) -> T {
    let (x, y, one, infinity) = (x.abs(), y.abs(), T::of(1.0), T::of(f64::INFINITY));
    let (larger, smaller) = (select(x.above(y), x, y), select(x.above(y), y, x));
    let power = |single: u64, double: u64| T::either(f64::from_bits(single << 52), f64::from_bits(double << 52));
    let (up, down) = (power(1023 + 100, 1023 + 700), power(1023 - 100, 1023 - 700));
    let (huge, tiny) = (larger.above(power(1023 + 50, 1023 + 400)), larger.below(power(1023 - 50, 1023 - 400)));
    let (before, after) = (select(huge, down, select(tiny, up, one)), select(huge, up, select(tiny, down, one)));
    let (a, b) = (larger * before, smaller * before);
    select(x.equals(infinity) | y.equals(infinity), infinity, a.mul_add(a, b * b).sqrt() * after)
}
