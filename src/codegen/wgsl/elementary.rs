//! The elementary functions, by running the CPU's definitions on values that write WGSL.

use std::cell::RefCell;
use std::f64::consts::PI;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

use shimmer_runtime::cpu::math::{self, Double, Real, Single};
use shimmer_runtime::scalar::{Constant, Scalar};

use super::types::{constant, suffix, type_name};

/// The function `STEM_TYPE`, if it is one of these.
pub fn definition(stem: &str, ty: &str) -> Option<String> {
    match ty {
        "f32" => Traced::<true>::define(stem),
        "f64" => Traced::<false>::define(stem),
        _ => None,
    }
}

/// The value of each variable of a function.
#[derive(Default)]
struct Body(RefCell<Vec<String>>);

#[derive(Clone, Copy)]
struct Variable<'a>(&'a Body, usize);

impl Body {
    fn add(&self, value: String) -> Variable<'_> {
        self.0.borrow_mut().push(value);
        Variable(self, self.0.borrow().len() - 1)
    }
}

impl Variable<'_> {
    fn name(self) -> String {
        format!("v{}", self.1)
    }
}

/// A constant has no function to write to until it meets a value that has.
#[derive(Clone, Copy)]
enum Traced<'a, const SINGLE: bool> {
    Constant(f64),
    Written(Variable<'a>),
}

impl<'a, const SINGLE: bool> Traced<'a, SINGLE> {
    const TYPE: Scalar = if SINGLE { Scalar::F32 } else { Scalar::F64 };

    fn define(stem: &str) -> Option<String> {
        let body = Body::default();
        let [x, y] = ["x", "y"].map(|name| Traced::<SINGLE>::Written(body.add(name.to_owned())));
        let (result, is_binary) = match stem {
            "pow" => (math::pow(x, y), true),
            "atan2" | "near_atan2" => (math::atan2(x, y), true),
            "hypot" => (math::hypot(x, y), true),
            _ => (of_one(stem)?(x), false),
        };
        let (ty, result) = (type_name(Self::TYPE), result.name());
        let second = if is_binary { format!(", y: {ty}") } else { String::new() };
        let values = body.0.take().into_iter().enumerate().filter(|&(number, _)| is_binary || number != 1);
        let lines: String = values.map(|(number, value)| format!("    let v{number} = {value};\n")).collect();
        Some(format!("fn {stem}_{}(x: {ty}{second}) -> {ty} {{\n{lines}    return {result};\n}}", suffix(Self::TYPE)))
    }

    fn name(self) -> String {
        match self {
            Self::Constant(value) => constant(Constant::from_float(Self::TYPE, value)),
            Self::Written(variable) => variable.name(),
        }
    }

    /// A call of the library's function for this type.
    fn call(stem: &str, values: &[Self]) -> Variable<'a> {
        let body =
            values.iter().find_map(|value| if let Self::Written(variable) = value { Some(variable.0) } else { None });
        let arguments: Vec<String> = values.iter().map(|value| value.name()).collect();
        let call = format!("{stem}_{}({})", suffix(Self::TYPE), arguments.join(", "));
        body.expect("only arithmetic is done on constants alone").add(call)
    }

    fn apply(stem: &str, values: &[Self]) -> Self {
        Self::Written(Self::call(stem, values))
    }
}

fn of_one<T: Real>(stem: &str) -> Option<fn(T) -> T> {
    Some(match stem {
        "cbrt" => math::cbrt,
        "exp" => math::exp,
        "exp2" => math::exp2,
        "expm1" => math::expm1,
        "log" => math::log,
        "log2" => math::log2,
        "log10" => math::log10,
        "log1p" => math::log1p,
        "near_sin" => math::sin,
        "near_cos" => math::cos,
        "near_tan" => math::tan,
        "asin" => math::asin,
        "acos" => math::acos,
        "sinh" => math::sinh,
        "cosh" => math::cosh,
        "tanh" => math::tanh,
        "asinh" => math::asinh,
        "acosh" => math::acosh,
        "atanh" => math::atanh,
        "erf" => math::erf,
        "erfc" => math::erfc,
        "gamma" => gamma,
        "lgamma" => log_gamma,
        _ => return None,
    })
}

/// Stirling's series, ten further on where `x` is small, and Euler's reflection where it is negative.
fn log_gamma<T: Real>(x: T) -> T {
    let (zero, one, is_reflected) = (T::of(0.0), T::of(1.0), x.below(T::of(0.0)));
    let z = T::select(is_reflected, one - x, x);
    let is_small = z.below(T::of(10.0));
    let rising = (1..10).fold(z, |product, k| product * (z + T::of(k.into())));
    let (z, divisor) = (T::select(is_small, z + T::of(10.0), z), T::select(is_small, rising, one));
    let inverse = one / z;
    let terms = [1.0 / 156.0, -691.0 / 360_360.0, 1.0 / 1188.0, -1.0 / 1680.0, 1.0 / 1260.0, -1.0 / 360.0, 1.0 / 12.0];
    let series = terms[1..].iter().fold(T::of(terms[0]), |sum, &term| sum.mul_add(inverse * inverse, T::of(term)));
    let stirling =
        (z - T::of(0.5)) * (math::log(z) - one) + series.mul_add(inverse, T::of(0.5 * (2.0 * PI).ln() - 0.5));

    let part = (x - x.trunc()).abs();
    let sine = math::sin(T::select(part.above(T::of(0.5)), one - part, part) * T::of(PI));
    let rest = math::log(T::select(is_reflected, sine / (divisor * T::of(PI)), divisor).abs());
    let value = T::select(is_reflected, -stirling, stirling) - rest;
    let infinity = T::of(f64::INFINITY);
    let is_pole = is_reflected & x.trunc().equals(x);
    T::select(x.equals(infinity) | is_pole, infinity, T::select(x.equals(one) | x.equals(T::of(2.0)), zero, value))
}

fn gamma<T: Real>(x: T) -> T {
    let (size, half) = (math::exp(log_gamma(x)), x.trunc() * T::of(0.5));
    let (is_whole, is_negative) = (x.trunc().equals(x), x.has_sign_bit());
    let size = T::select(is_whole & size.below(T::of(1e13)), (size + T::of(0.5)).trunc(), size);
    let value = T::select(is_negative & half.trunc().equals(half), -size, size);
    T::select(is_whole & x.below(T::of(0.0)), T::of(f64::NAN), value)
}

macro_rules! operators {
    ($($operator:ident $method:ident),*; $($logic:ident $of_tests:ident $symbol:literal),*) => {
        $(impl<const SINGLE: bool> $operator for Traced<'_, SINGLE> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                match (self, other) {
                    (Self::Constant(a), Self::Constant(b)) => Self::of(a.$method(b)),
                    _ => Self::apply(stringify!($method), &[self, other]),
                }
            }
        })*
        $(impl $logic for Variable<'_> {
            type Output = Self;

            fn $of_tests(self, other: Self) -> Self {
                self.0.add(format!("{} {} {}", self.name(), $symbol, other.name()))
            }
        })*
    };
}

operators!(Add add, Sub sub, Mul mul, Div div; BitAnd bitand "&", BitOr bitor "|", BitXor bitxor "!=");

impl Not for Variable<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.0.add(format!("!{}", self.name()))
    }
}

impl<const SINGLE: bool> Neg for Traced<'_, SINGLE> {
    type Output = Self;

    fn neg(self) -> Self {
        if let Self::Constant(value) = self { Self::Constant(-value) } else { Self::apply("neg", &[self]) }
    }
}

/// Methods that are calls of the library.
macro_rules! calls {
    ($($how:ident $method:ident($($more:ident),*) -> $result:ty = $stem:literal;)*) => {
        $(fn $method(self $(, $more: Self)*) -> $result {
            Self::$how($stem, &[self $(, $more)*])
        })*
    };
}

impl<'a, const SINGLE: bool> Real for Traced<'a, SINGLE> {
    const IS_SINGLE: bool = SINGLE;
    /// WGSL's `fma` may round twice.
    const HAS_FMA: bool = false;
    const FRACTION_BITS: u32 = if SINGLE { Single::<false>::FRACTION_BITS } else { Double::<false>::FRACTION_BITS };
    const SMALLEST_NORMAL: f64 =
        if SINGLE { Single::<false>::SMALLEST_NORMAL } else { Double::<false>::SMALLEST_NORMAL };
    /// Only sines and cosines widen, and the library has its own for `f32`.
    type Wide = Self;
    type Test = Variable<'a>;

    calls! {
        call below(other) -> Variable<'a> = "lt";
        call at_most(other) -> Variable<'a> = "le";
        call equals(other) -> Variable<'a> = "eq";
        call is_nan() -> Variable<'a> = "is_nan";
        call has_sign_bit() -> Variable<'a> = "has_sign";
        apply abs() -> Self = "abs";
        apply sqrt() -> Self = "sqrt";
        apply trunc() -> Self = "trunc";
        apply copysign(sign) -> Self = "copysign";
        apply times_sign(sign) -> Self = "times_sign";
    }

    /// The steps of a polynomial may be regrouped, and so need no hiding.
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        let is_step = SINGLE && matches!(addend, Self::Constant(value) if value.abs() < 0.5);
        Self::apply(if is_step { "horner" } else { "mul_add" }, &[self, factor, addend])
    }

    fn of(value: f64) -> Self {
        Self::Constant(Self::rounded(value))
    }

    fn widen(self) -> Self {
        self
    }

    fn narrow(wide: Self) -> Self {
        wide
    }

    fn select(condition: Variable<'a>, then: Self, otherwise: Self) -> Self {
        Self::Written(condition.0.add(format!("select({}, {}, {})", otherwise.name(), then.name(), condition.name())))
    }

    fn upper_half(self) -> Self {
        match self {
            Self::Constant(value) if SINGLE => Self::of(Single::<false>::of(value).upper_half().0.into()),
            Self::Constant(value) => Self::of(Double::<false>::of(value).upper_half().0),
            _ => Self::apply("upper_half", &[self]),
        }
    }

    fn split(self) -> (Self, Self) {
        (Self::apply("mantissa", &[self]), Self::apply("exponent", &[self]))
    }

    /// The GPU takes a subnormal number for 0.
    fn decompose(self) -> (Self, Self) {
        self.split()
    }

    fn power_of_two(self) -> (Self, Self) {
        (Self::apply("first_power", &[self]), Self::apply("second_power", &[self]))
    }

    fn bit(self, number: u32) -> Variable<'a> {
        Self::call(["is_odd", "has_two"][number as usize], &[self])
    }
}
