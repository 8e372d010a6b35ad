//! Functions of scalars, which go element by element, and conversions.

use super::{Builtin, Call};
use crate::check::checker::{Checked, Checker, Failed};
use crate::check::value::{Tensor, Value};
use crate::check::values::{Arithmetic, Kind};
use crate::ir::{Binary, Scalar, Unary};

macro_rules! float {
    ($name:literal, $op:ident) => {
        Builtin::new($name, &["x"], |checker, call| {
            checker.each_scalar(&call[0].value, |checker, x| checker.float_function($name, Unary::$op, x))
        })
    };
}

macro_rules! each {
    ($name:literal, $function:expr) => {
        Builtin::new($name, &["x"], |checker, call| checker.each_scalar(&call[0].value, $function))
    };
}

macro_rules! pair {
    ($name:literal, $parameters:expr, $function:expr) => {
        Builtin::new($name, $parameters, |checker, call| checker.each_pair(&call[0].value, &call[1].value, $function))
    };
}

const fn conversion(name: &'static str) -> Builtin {
    Builtin::new(name, &["x"], convert)
}

pub const TABLE: &[Builtin] = &[
    float!("sqrt", Sqrt),
    float!("cbrt", Cbrt),
    float!("exp", Exp),
    float!("exp2", Exp2),
    float!("expm1", Expm1),
    float!("log", Log),
    float!("log2", Log2),
    float!("log10", Log10),
    float!("log1p", Log1p),
    float!("sin", Sin),
    float!("cos", Cos),
    float!("tan", Tan),
    float!("asin", Asin),
    float!("acos", Acos),
    float!("atan", Atan),
    float!("sinh", Sinh),
    float!("cosh", Cosh),
    float!("tanh", Tanh),
    float!("asinh", Asinh),
    float!("acosh", Acosh),
    float!("atanh", Atanh),
    float!("erf", Erf),
    float!("erfc", Erfc),
    float!("gamma", Gamma),
    float!("lgamma", Lgamma),
    each!("abs", Checker::absolute),
    each!("sign", |checker, x| match checker.meeting("sign", x, x)?.is_complex {
        true => checker.complex_function("sign", &[x]),
        false => checker.call_prelude("_real_sign", &[x.into()])?.as_tensor().ok_or(Failed),
    }),
    each!("floor", |checker, x| checker.rounded("floor", Unary::Floor, x)),
    each!("ceil", |checker, x| checker.rounded("ceil", Unary::Ceil, x)),
    Builtin::new("round", &["x", "digits?"], round),
    each!("re", |checker, z| checker.computing("re", z, |_, z| Tensor::fixed(z.re))),
    each!("imag", |checker, z| checker.computing("imag", z, |checker, z| {
        Tensor::fixed(z.im.unwrap_or_else(|| checker.graph.zero(checker.graph[z.re].ty)))
    })),
    each!("conj", |checker, z| checker.computing("conj", z, Checker::conjugate)),
    each!("popcount", popcount),
    pair!("atan2", &["y", "x"], |checker, y, x| float_pair(checker, "atan2", Binary::Atan2, y, x)),
    pair!("hypot", &["x", "y"], |checker, x, y| float_pair(checker, "hypot", Binary::Hypot, x, y)),
    pair!("div", &["a", "b"], |checker, a, b| checker.calculate(Arithmetic::Quotient, a, b)),
    pair!("bit_or", &["a", "b"], |checker, a, b| checker.bitwise(Binary::Or, "bit_or", a, b)),
    Builtin::new("where", &["condition", "a", "b"], |checker, call| {
        checker.choose_elements(&call[0].value, &call[1].value, &call[2].value)
    }),
    Builtin::new("complex", &["re", "im?"], complex),
    Builtin::new("text", &["x"], |checker, call| {
        let empty = checker.graph.text("").into();
        checker.each_scalar(&call[0].value, |checker, x| checker.join_text(&empty, &x.into()))
    }),
    conversion("bool"),
    conversion("int"),
    conversion("real"),
    conversion("i8"),
    conversion("i16"),
    conversion("i32"),
    conversion("i64"),
    conversion("u8"),
    conversion("u16"),
    conversion("u32"),
    conversion("u64"),
    conversion("f16"),
    conversion("bf16"),
    conversion("f32"),
    conversion("f64"),
    conversion("c64"),
    conversion("c128"),
    // A float in the type that it is computed in, and a result back in the type of what it was made from.
    each!("_wide", |checker, x| {
        let kind = checker.meeting("this function", x, x)?.fractional();
        Ok(checker.convert(x, kind.computed()))
    }),
    Builtin::new("_narrow", &["result", "source"], narrow),
];

fn convert(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let kind = checker.kind_named(call.name).ok_or(Failed)?;
    checker.each_scalar(&call[0].value, |checker, x| checker.convert_as_written(x, kind))
}

/// `complex(x)` converts. `complex(re, im)` has the precision of its parts.
fn complex(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let Some(im) = call.get(1) else { return convert(checker, call) };
    checker.each_pair(&call[0].value, &im.value, |checker, re, im| {
        let kind = checker.meeting("complex", re, im)?.fractional().computed();
        checker.real_only("complex", kind)?;
        Ok(Tensor { im: Some(checker.convert(im, kind).re), ..checker.convert(re, kind) })
    })
}

fn narrow(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let source = call[1].value.as_tensor().map(|source| checker.kind(source).scalar);
    match source.filter(|scalar| matches!(scalar, Scalar::F16 | Scalar::Bf16)) {
        Some(half) => Ok(call[0].value.map(0, |result| checker.convert(result, Kind::plain(half)))),
        None => Ok(call[0].value.clone()),
    }
}

fn round(checker: &mut Checker, call: &Call) -> Checked<Value> {
    match call.get(1) {
        None => checker.each_scalar(&call[0].value, |checker, x| checker.rounded("round", Unary::Round, x)),
        Some(digits) => {
            let digits = checker.integer(digits, "a number of digits")?;
            checker.call_prelude("_round_to", &[call[0].value.clone(), digits.into()])
        }
    }
}

fn popcount(checker: &mut Checker, x: Tensor) -> Checked<Tensor> {
    let Some(x) = checker.as_integer(x) else {
        return checker.fail(format!("`popcount` needs integers, not `{}`", checker.type_name(&x.into())));
    };
    let count = checker.graph.unary(Unary::Popcount, x.re);
    Ok(Tensor::fixed(checker.graph.cast(count, Scalar::I64)))
}

fn float_pair(checker: &mut Checker, name: &str, op: Binary, a: Tensor, b: Tensor) -> Checked<Tensor> {
    let kind = checker.meeting(name, a, b)?.fractional();
    checker.real_only(name, kind)?;
    let [a, b] = [a, b].map(|side| checker.convert(side, kind.computed()).re);
    let result = checker.graph.binary(op, a, b);
    Ok(checker.convert(Tensor::fixed(result), kind))
}

impl Checker<'_> {
    pub fn float_function(&mut self, name: &str, op: Unary, x: Tensor) -> Checked<Tensor> {
        let kind = self.meeting(name, x, x)?.fractional();
        if kind.is_complex {
            return self.complex_function(name, &[x]);
        }
        let wide = self.convert(x, kind.computed());
        let result = self.graph.unary(op, wide.re);
        Ok(self.convert(Tensor::fixed(result), kind))
    }

    /// The prelude's `_complex_exp` for `exp`, and so on.
    pub fn complex_function(&mut self, name: &str, arguments: &[Tensor]) -> Checked<Tensor> {
        let definition = format!("_complex_{name}");
        if self.prelude_value(&definition).is_none() {
            self.real_only(name, Kind::complex(self.real))?;
        }
        let arguments: Vec<Value> = arguments.iter().map(|&argument| argument.into()).collect();
        self.call_prelude(&definition, &arguments)?.as_tensor().ok_or(Failed)
    }

    /// A whole number of the type of `x`.
    pub fn rounded(&mut self, name: &str, op: Unary, x: Tensor) -> Checked<Tensor> {
        if op != Unary::Round {
            self.real_only(name, self.kind(x))?;
        }
        self.computing(name, x, |this, x| match this.graph[x.re].ty.is_float() {
            true => x.map(|part| this.graph.unary(op, part)),
            false => x,
        })
    }
}
