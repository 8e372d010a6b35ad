//! Elementary functions without branches or tables, so that a loop over lanes compiles to vector code.
//!
//! Each is written once for `f32` and `f64`: it reduces its argument to a short interval, evaluates a polynomial there,
//! and then selects among the special cases. The JIT runs the same definitions to write its code. `docs/accuracy.md` gives the errors.

mod coefficients;
mod exponential;
mod logarithm;
mod power;
mod real;
#[cfg(test)]
mod tests;
mod trigonometry;

pub use exponential::{cosh, erf, erfc, exp, exp2, expm1, sinh, tanh};
pub use logarithm::{acosh, asinh, atanh, log, log1p, log2, log10};
pub use power::{cbrt, hypot, pow};
pub use real::{Double, Real, Single};
pub use trigonometry::{LARGEST_ANGLE, acos, asin, atan, atan2, cos, sin, tan};
