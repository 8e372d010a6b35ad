//! The circular functions and their inverses.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4};

use super::coefficients::{ASIN, ATAN, COS, SIN};
use super::real::{Real, select};

/// `sin`, `cos` and `tan` are wrong beyond this, where the reduction needs more digits of π.
pub const LARGEST_ANGLE: f64 = 1.5e6;

/// `π/2` as a sum. All terms but the last have 33 bits, so that their products with up to 2²⁰ quarter turns are exact.
const QUARTER_TURN: [f64; 4] = [1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32];

#[inline(always)]
fn right_angle<T: Real>() -> (T, T) {
    T::pair(FRAC_PI_2, 6.123233995736766e-17)
}

/// The number of quarter turns in `x`, as [`Real::bit`] takes it, and the sine and cosine of what is left.
#[inline(always)]
fn quadrant<T: Real>(x: T) -> (T, T, T) {
    let (wide, part) = (x.widen(), |number: usize| T::Wide::of(QUARTER_TURN[number]));
    let turns = wide.mul_add(T::Wide::of(FRAC_2_PI), T::Wide::shifter()) - T::Wide::shifter();
    let first = turns.mul_add(-part(0), wide);
    let (r, lost) = if T::IS_SINGLE {
        (turns.mul_add(-(part(1) + part(2)), first), T::Wide::of(0.0))
    } else {
        let (second, second_error) = first.exact_add(turns * -part(1));
        let (third, third_error) = second.exact_add(turns * -part(2));
        (third, turns.mul_add(-part(3), second_error + third_error))
    };
    let (r, lost) = (T::narrow(r), T::narrow(lost));

    let (square, one) = (r * r, T::of(1.0));
    let (sin_curve, cos_curve) =
        (square * square.polynomial(&SIN), square.polynomial(&COS).mul_add(square, T::of(-0.5)));
    let (sin, cos) = if T::IS_SINGLE {
        (sin_curve.mul_add(r, r), cos_curve.mul_add(square, one))
    } else {
        (r + sin_curve.mul_add(r, lost), one + cos_curve.mul_add(square, -r * lost))
    };
    (T::narrow(turns) + T::shifter(), sin, cos)
}

#[inline(always)]
pub fn sin<T: Real>(x: T) -> T {
    let (turns, sin, cos) = quadrant(x.abs());
    let value = select(turns.bit(0), cos, sin);
    select(turns.bit(1), -value, value).times_sign(x)
}

#[inline(always)]
pub fn cos<T: Real>(x: T) -> T {
    let (turns, sin, cos) = quadrant(x.abs());
    let value = select(turns.bit(0), -sin, cos);
    select(turns.bit(1), -value, value)
}

#[inline(always)]
pub fn tan<T: Real>(x: T) -> T {
    let (turns, sin, cos) = quadrant(x.abs());
    (select(turns.bit(0), -cos, sin) / select(turns.bit(0), sin, cos)).times_sign(x)
}

/// `asin |x|` if `|x| ≤ ½`, and else half of `acos |x|`, as a first term and the rest.
#[inline(always)]
fn small_angle<T: Real>(x: T) -> (T, T) {
    let near = x.abs().at_most(T::of(0.5));
    let square = select(near, x * x, (T::of(1.0) - x.abs()) * T::of(0.5));
    let sine = select(near, x.abs(), square.sqrt());
    (sine, sine * square * square.polynomial(&ASIN))
}

#[inline(always)]
pub fn asin<T: Real>(x: T) -> T {
    let ((first, rest), (right, right_rest)) = (small_angle(x), right_angle::<T>());
    let far = first.mul_add(T::of(-2.0), right) + rest.mul_add(T::of(-2.0), right_rest);
    select(x.abs().at_most(T::of(0.5)), first + rest, far).copysign(x)
}

#[inline(always)]
pub fn acos<T: Real>(x: T) -> T {
    let ((first, rest), (right, right_rest)) = (small_angle(x), right_angle::<T>());
    let near = right - (x + (rest.copysign(x) - right_rest));
    let half = select(x.above(T::of(0.0)), first + rest, right - (first + (rest - right_rest)));
    select(x.abs().at_most(T::of(0.5)), near, half + half)
}

#[inline(always)]
pub fn atan<T: Real>(x: T) -> T {
    atan2(x, T::of(1.0))
}

#[inline(always)]
pub fn atan2<T: Real>(y: T, x: T) -> T {
    let (rise, run, zero) = (y.abs(), x.abs(), T::of(0.0));
    let (steep, backward) = (rise.above(run), x.has_sign_bit());
    let ratio = select(steep, run, rise) / select(steep, rise, run);
    let diagonal = select(rise.equals(zero), zero, T::of(FRAC_PI_4));
    let angle = select(rise.equals(run), diagonal, ratio.odd_polynomial(&ATAN));

    // The angle is measured from the nearest axis, which lies at 0, 1 or 2 right angles.
    let axis = select(steep, T::of(1.0), select(backward, T::of(2.0), zero));
    let (right, right_rest) = right_angle::<T>();
    axis.mul_add(right, axis.mul_add(right_rest, select(steep ^ backward, -angle, angle))).copysign(y)
}
