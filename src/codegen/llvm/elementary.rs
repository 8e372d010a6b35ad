//! The elementary functions, by running the interpreter's definitions on values that write instructions.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

use shimmer_runtime::cpu::math::{self, Real};
use shimmer_runtime::scalar::{Binary, Scalar, Unary};

use super::rare::Rare;
use super::text::{Element, Function, Value};

impl Function {
    pub fn elementary(&self, op: Unary, ty: Scalar, a: Value) -> Value {
        let quick = self.with_traced(ty, a, a, Operation::Unary(op));
        if !matches!(op, Unary::Sin | Unary::Cos | Unary::Tan) {
            return quick;
        }
        let result = self.allocate(quick.ty, 1);
        let is_far = self.compare("ogt", self.intrinsic("fabs", &[a]), a.ty.float(math::LARGEST_ANGLE));
        self.store(quick, result);
        self.rarely(self.any(is_far), || {
            self.store(self.select(is_far, self.rare(Rare::Unary(op), ty, a, a), quick), result)
        });
        self.load(quick.ty, result)
    }

    pub fn elementary_of_two(&self, op: Binary, ty: Scalar, a: Value, b: Value) -> Value {
        self.with_traced(ty, a, b, Operation::Binary(op))
    }

    fn with_traced(&self, ty: Scalar, a: Value, b: Value, operation: Operation) -> Value {
        match (ty == Scalar::F32, self.processor.has_fma) {
            (true, true) => Traced::<true, true>::apply(self, operation, a, b),
            (true, false) => Traced::<true, false>::apply(self, operation, a, b),
            (false, true) => Traced::<false, true>::apply(self, operation, a, b),
            (false, false) => Traced::<false, false>::apply(self, operation, a, b),
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Operation {
    Unary(Unary),
    Binary(Binary),
}

/// A constant has no function to write to until it meets a value that has.
#[derive(Clone, Copy)]
enum Traced<'a, const SINGLE: bool, const FMA: bool> {
    Constant(f64),
    Written(&'a Function, Value),
}

#[derive(Clone, Copy)]
struct Mask<'a>(&'a Function, Value);

impl<'a, const SINGLE: bool, const FMA: bool> Traced<'a, SINGLE, FMA> {
    const ELEMENT: Element = if SINGLE { Element::Float } else { Element::Double };
    const SIGN: i64 = if SINGLE { 1 << 31 } else { i64::MIN };

    fn apply(function: &'a Function, operation: Operation, a: Value, b: Value) -> Value {
        use {Binary as B, Unary as U};
        let (a, b) = (Self::Written(function, a), Self::Written(function, b));
        let of_one: fn(Self) -> Self = match operation {
            Operation::Binary(B::Pow) => return math::pow(a, b).value(),
            Operation::Binary(B::Atan2) => return math::atan2(a, b).value(),
            Operation::Unary(U::Atan) => return math::atan2(a, Self::Written(function, Self::of(1.0).value())).value(),
            Operation::Binary(B::Hypot) => return math::hypot(a, b).value(),
            Operation::Unary(U::Cbrt) => math::cbrt,
            Operation::Unary(U::Exp) => math::exp,
            Operation::Unary(U::Exp2) => math::exp2,
            Operation::Unary(U::Expm1) => math::expm1,
            Operation::Unary(U::Log) => math::log,
            Operation::Unary(U::Log2) => math::log2,
            Operation::Unary(U::Log10) => math::log10,
            Operation::Unary(U::Log1p) => math::log1p,
            Operation::Unary(U::Sin) => math::sin,
            Operation::Unary(U::Cos) => math::cos,
            Operation::Unary(U::Tan) => math::tan,
            Operation::Unary(U::Asin) => math::asin,
            Operation::Unary(U::Acos) => math::acos,
            Operation::Unary(U::Sinh) => math::sinh,
            Operation::Unary(U::Cosh) => math::cosh,
            Operation::Unary(U::Tanh) => math::tanh,
            Operation::Unary(U::Asinh) => math::asinh,
            Operation::Unary(U::Acosh) => math::acosh,
            Operation::Unary(U::Atanh) => math::atanh,
            Operation::Unary(U::Erf) => math::erf,
            Operation::Unary(U::Erfc) => math::erfc,
            _ => unreachable!("{operation:?} is not an elementary function"),
        };
        of_one(a).value()
    }

    fn value(self) -> Value {
        match self {
            Self::Constant(constant) => Self::ELEMENT.times(1).float(constant),
            Self::Written(_, value) => value,
        }
    }

    /// The function that one of some values belongs to.
    fn function_of(values: &[Self]) -> &'a Function {
        let function = |value: &Self| if let Self::Written(function, _) = *value { Some(function) } else { None };
        values.iter().find_map(function).expect("only arithmetic is done on constants alone")
    }

    fn write(values: &[Self], write: impl FnOnce(&Function) -> Value) -> Self {
        let function = Self::function_of(values);
        Self::Written(function, write(function))
    }

    fn intrinsic(name: &str, values: &[Self]) -> Self {
        Self::write(values, |function| {
            function.intrinsic(name, &values.iter().map(|each| each.value()).collect::<Vec<_>>())
        })
    }

    fn compare(self, how: &str, other: Self) -> Mask<'a> {
        let function = Self::function_of(&[self, other]);
        Mask(function, function.compare(how, self.value(), other.value()))
    }

    /// The float whose bits are made from this one's.
    fn by_bits(self, change: impl FnOnce(&Function, Value) -> Value) -> Self {
        Self::write(&[self], |function| {
            function.convert("bitcast", change(function, function.bits(self.value())), Self::ELEMENT)
        })
    }

    fn bits_of(constant: f64) -> i64 {
        if SINGLE { (constant as f32).to_bits().into() } else { constant.to_bits() as i64 }
    }

    fn has_bits(self, bits: i64) -> Mask<'a> {
        let function = Self::function_of(&[self]);
        let own = function.bits(self.value());
        Mask(function, function.compare("ne", function.op("and", own, own.like(bits)), own.like(0)))
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $instruction:literal),*; $($logic:ident $of_masks:ident $on_bits:literal),*) => {
        $(impl<const SINGLE: bool, const FMA: bool> $operator for Traced<'_, SINGLE, FMA> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                match (self, other) {
                    (Self::Constant(a), Self::Constant(b)) => Self::of(a.$method(b)),
                    _ => Self::write(&[self, other], |function| function.op($instruction, self.value(), other.value())),
                }
            }
        })*
        $(impl $logic for Mask<'_> {
            type Output = Self;

            fn $of_masks(self, other: Self) -> Self {
                Mask(self.0, self.0.op($on_bits, self.1, other.1))
            }
        })*
    };
}

operators!(Add add "fadd", Sub sub "fsub", Mul mul "fmul", Div div "fdiv"; BitAnd bitand "and", BitOr bitor "or", BitXor bitxor "xor");

impl Not for Mask<'_> {
    type Output = Self;

    fn not(self) -> Self {
        Mask(self.0, self.0.not(self.1))
    }
}

impl<const SINGLE: bool, const FMA: bool> Neg for Traced<'_, SINGLE, FMA> {
    type Output = Self;

    fn neg(self) -> Self {
        match self {
            Self::Constant(constant) => Self::Constant(-constant),
            Self::Written(function, value) => Self::Written(function, function.unary(Unary::Neg, Scalar::F64, value)),
        }
    }
}

impl<'a, const SINGLE: bool, const FMA: bool> Real for Traced<'a, SINGLE, FMA> {
    const IS_SINGLE: bool = SINGLE;
    const HAS_FMA: bool = FMA;
    const FRACTION_BITS: u32 = if SINGLE { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS } - 1;
    const SMALLEST_NORMAL: f64 = if SINGLE { f32::MIN_POSITIVE as f64 } else { f64::MIN_POSITIVE };
    type Wide = Traced<'a, false, FMA>;
    type Test = Mask<'a>;

    fn of(value: f64) -> Self {
        Self::Constant(Self::rounded(value))
    }

    fn widen(self) -> Self::Wide {
        match self {
            Self::Constant(constant) => Traced::Constant(constant),
            Self::Written(function, value) => {
                Traced::Written(function, function.convert("fpext", value, Element::Double))
            }
        }
    }

    fn narrow(wide: Self::Wide) -> Self {
        match wide {
            Traced::Constant(constant) => Self::of(constant),
            Traced::Written(function, value) => {
                Self::Written(function, function.convert("fptrunc", value, Self::ELEMENT))
            }
        }
    }

    fn select(Mask(function, condition): Mask<'a>, then: Self, otherwise: Self) -> Self {
        Self::Written(function, function.select(condition, then.value(), otherwise.value()))
    }

    fn below(self, other: Self) -> Mask<'a> {
        self.compare("olt", other)
    }

    fn at_most(self, other: Self) -> Mask<'a> {
        self.compare("ole", other)
    }

    fn equals(self, other: Self) -> Mask<'a> {
        self.compare("oeq", other)
    }

    fn abs(self) -> Self {
        if let Self::Constant(constant) = self {
            Self::Constant(constant.abs())
        } else {
            Self::intrinsic("fabs", &[self])
        }
    }

    fn sqrt(self) -> Self {
        Self::intrinsic("sqrt", &[self])
    }

    fn trunc(self) -> Self {
        Self::intrinsic("trunc", &[self])
    }

    fn has_sign_bit(self) -> Mask<'a> {
        self.has_bits(Self::SIGN)
    }

    fn copysign(self, sign: Self) -> Self {
        Self::intrinsic("copysign", &[self, sign])
    }

    fn times_sign(self, sign: Self) -> Self {
        self.by_bits(|f, bits| f.op("xor", bits, f.op("and", f.bits(sign.value()), bits.like(Self::SIGN))))
    }

    fn mul_add(self, factor: Self, addend: Self) -> Self {
        if FMA { Self::intrinsic("fma", &[self, factor, addend]) } else { self * factor + addend }
    }

    fn upper_half(self) -> Self {
        let kept = -1 << (Self::FRACTION_BITS + 1).div_ceil(2);
        match self {
            Self::Constant(constant) if SINGLE => {
                Self::of(f32::from_bits((Self::bits_of(constant) & kept) as u32).into())
            }
            Self::Constant(constant) => Self::of(f64::from_bits((Self::bits_of(constant) & kept) as u64)),
            _ => self.by_bits(|f, bits| f.op("and", bits, bits.like(kept))),
        }
    }

    fn split(self) -> (Self, Self) {
        let (least, fraction) = (Self::bits_of(std::f64::consts::FRAC_1_SQRT_2), i64::from(Self::FRACTION_BITS));
        let moved = self.by_bits(|f, bits| f.op("add", bits, bits.like(Self::bits_of(1.0) - least)));
        let mantissa =
            moved.by_bits(|f, bits| f.op("add", f.op("and", bits, bits.like((1 << fraction) - 1)), bits.like(least)));
        let biased = moved
            .by_bits(|f, bits| f.op("or", f.op("lshr", bits, bits.like(fraction)), f.bits(Self::shifter().value())));
        (mantissa, biased - (Self::shifter() + Self::either(127.0, 1023.0)))
    }

    fn power_of_two(self) -> (Self, Self) {
        let shifted = |f: &Function, bits: Value| f.op("shl", bits, bits.like(Self::FRACTION_BITS.into()));
        let half = |f: &Function, bits: Value| shifted(f, f.op("lshr", bits, bits.like(1)));
        let biased = |f: &Function, bits: Value| f.op("add", bits, bits.like(Self::bits_of(1.0)));
        (
            self.by_bits(|f, bits| biased(f, half(f, bits))),
            self.by_bits(|f, bits| biased(f, f.op("sub", shifted(f, bits), half(f, bits)))),
        )
    }

    fn bit(self, number: u32) -> Mask<'a> {
        self.has_bits(1 << number)
    }
}
