//! Arithmetic, comparison and logic on scalars, with the checks that `int` needs.

use super::Kind;
use crate::check::checker::{Checked, Checker};
use crate::check::path::Complaint;
use crate::check::value::{Grade, Tensor, Value};
use crate::ir::{Binary, Id, Scalar, Unary};
use crate::syntax::tree::{BinaryOp, CompareOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// `div(a, b)`
    Quotient,
    Remainder,
    Max,
    Min,
}

const OVERFLOW_HELP: &str = "an `int` has 64 bits; compute in `real` for more range, or in `u64` to wrap around";

impl Arithmetic {
    pub fn of(op: BinaryOp) -> Option<Self> {
        Some(match op {
            BinaryOp::Add => Self::Add,
            BinaryOp::Subtract => Self::Subtract,
            BinaryOp::Multiply => Self::Multiply,
            BinaryOp::Divide => Self::Divide,
            BinaryOp::Remainder => Self::Remainder,
            _ => return None,
        })
    }

    fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "×",
            Self::Divide => "/",
            Self::Quotient => "div",
            Self::Remainder => "%",
            Self::Max => "max",
            Self::Min => "min",
        }
    }
}

impl Checker<'_> {
    /// Element by element, and field by field.
    pub fn arithmetic(&mut self, op: Arithmetic, a: &Value, b: &Value) -> Checked<Value> {
        self.each_pair(a, b, |this, a, b| this.calculate(op, a, b))
    }

    /// The type in which two numbers meet for the operator `symbol`.
    pub fn meeting(&mut self, symbol: &str, a: Tensor, b: Tensor) -> Checked<Kind> {
        let (x, y) = (self.kind(a), self.kind(b));
        if x.scalar == Scalar::Text || y.scalar == Scalar::Text {
            return self.fail(format!("`{symbol}` needs numbers, not text"));
        }
        let common = self.common_kind(a, b);
        let is_unsigned = |kind: Kind| kind.scalar == Scalar::U64 && kind.grade == Grade::Fixed;
        if common.is_some_and(|kind| kind.scalar == Scalar::U64) && !is_unsigned(x) && !is_unsigned(y) {
            let help = "write it as a real, as in `1e19`, or convert it with `u64(…)` to wrap around";
            return self.refuse("this number is too large for an `int`, which has 64 bits", help);
        }
        common.map_or_else(
            || {
                let message = format!("no integer type holds both `{}` and `{}`", x.scalar, y.scalar);
                self.refuse(message, "convert one of them, with `u64(x)` or `int(x)`")
            },
            Ok,
        )
    }

    /// Fails for a complex number, which `symbol` does not take.
    pub fn real_only(&mut self, symbol: &str, kind: Kind) -> Checked<()> {
        if !kind.is_complex {
            return Ok(());
        }
        self.refuse(format!("`{symbol}` needs real numbers, not complex ones"), "use `|z|`, `re(z)` or `imag(z)`")
    }

    pub fn calculate(&mut self, op: Arithmetic, a: Tensor, b: Tensor) -> Checked<Tensor> {
        if op == Arithmetic::Add && [a, b].iter().any(|side| self.graph[side.re].ty == Scalar::Text) {
            return self.join_text(&a.into(), &b.into());
        }
        let common = self.meeting(op.symbol(), a, b)?;
        let kind = match op {
            Arithmetic::Divide => common.fractional(),
            Arithmetic::Max | Arithmetic::Min => common,
            _ => common.numeric(),
        };
        let [x, y] = [a, b].map(|side| self.convert(side, Kind { is_complex: side.im.is_some(), ..kind.computed() }));
        let result = match op {
            _ if !kind.is_complex => Tensor::fixed(self.on_reals(op, x.re, y.re)),
            Arithmetic::Add | Arithmetic::Subtract => self.complex_sum(op, x, y),
            Arithmetic::Multiply => self.complex_product(x, y),
            Arithmetic::Divide => self.complex_quotient(x, y),
            _ => return self.real_only(op.symbol(), kind).map(|()| a),
        };
        Ok(self.convert(result, kind))
    }

    /// The operation on two scalars of one computed type.
    pub fn on_reals(&mut self, op: Arithmetic, a: Id, b: Id) -> Id {
        let ty = self.graph[a].ty;
        let (binary, wraps) = match op {
            Arithmetic::Add => (Binary::Add, Some(Binary::AddWraps)),
            Arithmetic::Subtract => (Binary::Sub, Some(Binary::SubWraps)),
            Arithmetic::Multiply => (Binary::Mul, Some(Binary::MulWraps)),
            Arithmetic::Quotient if ty.is_float() => return self.float_quotient(a, b),
            Arithmetic::Divide | Arithmetic::Quotient => (Binary::Div, None),
            Arithmetic::Remainder => (Binary::Mod, None),
            Arithmetic::Max => (Binary::Max, None),
            Arithmetic::Min => (Binary::Min, None),
        };
        let mut result = self.graph.binary(binary, a, b);
        let mut overflows = wraps.filter(|_| ty == Scalar::I64).map(|wraps| self.graph.binary(wraps, a, b));
        if ty.is_integer() && matches!(binary, Binary::Div | Binary::Mod) {
            let ok = self.graph.with(Binary::Ne, b, 0);
            result = self.checked(result, ok, &[], Complaint::new(&["integer division by zero"]));
        }
        if ty == Scalar::I64 && binary == Binary::Div {
            let (is_least, by_minus_one) =
                (self.graph.with(Binary::Eq, a, i64::MIN), self.graph.with(Binary::Eq, b, -1));
            overflows = Some(self.graph.and(is_least, by_minus_one));
        }
        let Some(overflows) = overflows else { return result };
        let (ok, symbol) = (self.graph.not(overflows), format!(" {} ", op.symbol()));
        self.checked(result, ok, &[a, b], Complaint::new(&["integer overflow in ", &symbol, ""]).help(OVERFLOW_HELP))
    }

    /// The quotient that goes with `%`, which the floor of a rounded `a / b` can miss by one.
    fn float_quotient(&mut self, a: Id, b: Id) -> Id {
        let (plain, rest) = (self.graph.div(a, b), self.graph.binary(Binary::Mod, a, b));
        let multiple = self.graph.sub(a, rest);
        let exact = self.graph.div(multiple, b);
        let (rounded, is_finite) = (self.graph.unary(Unary::Round, exact), self.is_finite(exact));
        let floor = self.graph.unary(Unary::Floor, plain);
        self.graph.select(is_finite, rounded, floor)
    }

    pub fn is_finite(&mut self, float: Id) -> Id {
        let (size, infinity) =
            (self.graph.unary(Unary::Abs, float), self.graph.number(self.graph[float].ty, f64::INFINITY));
        self.graph.less(size, infinity)
    }

    /// `result`, an `int` made by many wrapping steps, checked against the same steps taken in `f64`.
    pub fn shadowed(&mut self, result: Id, shadow: Id, what: &str) -> Id {
        let ok = self.matches_shadow(result, shadow);
        self.checked(result, ok, &[], Complaint::new(&[&format!("integer overflow in {what}")]).help(OVERFLOW_HELP))
    }

    /// Wrapping moves a result by a multiple of 2⁶⁴, far more than rounding moves its shadow.
    pub fn matches_shadow(&mut self, result: Id, shadow: Id) -> Id {
        let float = self.graph.cast(result, Scalar::F64);
        let gap = self.graph.sub(shadow, float);
        let (gap, limit) = (self.graph.unary(Unary::Abs, gap), self.graph.number(Scalar::F64, -(i64::MIN as f64)));
        self.graph.less(gap, limit)
    }

    /// A real operand is not given a zero imaginary part, which would turn an infinity into NaN.
    fn complex_sum(&mut self, op: Arithmetic, a: Tensor, b: Tensor) -> Tensor {
        let im = match (a.im, b.im) {
            (Some(x), Some(y)) => Some(self.on_reals(op, x, y)),
            (None, Some(y)) if op == Arithmetic::Subtract => Some(self.graph.unary(Unary::Neg, y)),
            (x, y) => x.or(y),
        };
        Tensor { re: self.on_reals(op, a.re, b.re), im, ..a }
    }

    pub fn complex_product(&mut self, a: Tensor, b: Tensor) -> Tensor {
        match (a.im, b.im) {
            (Some(x), Some(y)) => {
                let [rr, ii, ri, ir] = [(a.re, b.re), (x, y), (a.re, y), (x, b.re)].map(|(p, q)| self.graph.mul(p, q));
                Tensor { re: self.graph.sub(rr, ii), im: Some(self.graph.add(ri, ir)), ..a }
            }
            (None, _) => b.map(|part| self.graph.mul(a.re, part)),
            (_, None) => a.map(|part| self.graph.mul(part, b.re)),
        }
    }

    /// The divisor is scaled to about 1 first, so that its square neither overflows nor vanishes.
    fn complex_quotient(&mut self, a: Tensor, b: Tensor) -> Tensor {
        let Some(im) = b.im else { return a.map(|part| self.graph.div(part, b.re)) };
        let [x, y] = [b.re, im].map(|part| self.graph.unary(Unary::Abs, part));
        let scale = self.graph.binary(Binary::Max, x, y);
        let scale = self.graph.stop_gradient(scale);
        let unit = b.map(|part| self.graph.div(part, scale));
        let (squared, conjugate) = (self.squared_size(unit), self.conjugate(unit));
        let divisor = self.graph.mul(squared, scale);
        self.complex_product(a, conjugate).map(|part| self.graph.div(part, divisor))
    }

    /// `|z|²` of a scalar of a computed type.
    pub fn squared_size(&mut self, z: Tensor) -> Id {
        let squares = z.map(|part| self.on_reals(Arithmetic::Multiply, part, part));
        squares.im.map_or(squares.re, |im| self.graph.add(squares.re, im))
    }

    pub fn conjugate(&mut self, z: Tensor) -> Tensor {
        Tensor { im: z.im.map(|im| self.graph.unary(Unary::Neg, im)), ..z }
    }

    /// Applies `work` to a number in its computed type, and gives the result in its own.
    pub fn computing(
        &mut self,
        symbol: &str,
        x: Tensor,
        work: impl FnOnce(&mut Self, Tensor) -> Tensor,
    ) -> Checked<Tensor> {
        let kind = self.meeting(symbol, x, x)?.numeric();
        let wide = self.convert(x, kind.computed());
        let result = work(self, wide);
        Ok(self.convert(result, Kind { is_complex: result.im.is_some(), ..kind }))
    }

    pub fn negate(&mut self, x: Tensor) -> Checked<Tensor> {
        self.computing("-", x, |this, x| x.map(|part| this.signed(Unary::Neg, part)))
    }

    pub fn absolute(&mut self, x: Tensor) -> Checked<Tensor> {
        self.computing("abs", x, |this, x| {
            let Some(im) = x.im else { return x.map(|part| this.signed(Unary::Abs, part)) };
            let size = this.graph.binary(Binary::Hypot, x.re, im);
            Tensor::fixed(this.flat_at_zero(size, size))
        })
    }

    /// `value`, which is 0 where `size` is, with slope 0 there.
    pub fn flat_at_zero(&mut self, size: Id, value: Id) -> Id {
        let zero = self.graph.zero(self.graph[size].ty);
        let is_zero = self.graph.equal(size, zero);
        self.graph.select(is_zero, zero, value)
    }

    fn signed(&mut self, op: Unary, x: Id) -> Id {
        let result = self.graph.unary(op, x);
        if self.graph[x].ty != Scalar::I64 {
            return result;
        }
        let ok = self.graph.with(Binary::Ne, x, i64::MIN);
        self.checked(result, ok, &[x], Complaint::new(&["integer overflow in negating ", ""]).help(OVERFLOW_HELP))
    }

    pub fn power(&mut self, base: Tensor, exponent: Tensor) -> Checked<Tensor> {
        let mut kind = self.meeting("^", base, exponent)?.numeric();
        let is_negative = self.graph.known_int(exponent.re).is_some_and(|known| known < 0);
        if is_negative && exponent.grade == Grade::Literal {
            kind = kind.fractional();
        }
        // An exponent behind a binding may yet be differentiated by.
        let whole = self.graph.as_constant(exponent.re).map(|constant| constant.to_float());
        let whole = whole.filter(|count| count.fract() == 0.0 && exponent.im.is_none());
        let x = self.convert(base, kind.computed());
        let result = match whole {
            Some(count) if (1.0..=4.0).contains(&count) || (kind.is_complex && (1.0..=64.0).contains(&count)) => {
                self.repeated_product(x, count as u32)?
            }
            _ if kind.is_complex && self.graph[exponent.re].ty.is_integer() => {
                let count = self.convert(exponent, Kind::plain(Scalar::I64));
                self.complex_function("whole_power", &[x, count])?
            }
            _ if kind.is_complex => {
                let y = self.convert(exponent, Kind { is_complex: exponent.im.is_some(), ..kind });
                return self.complex_function("power", &[x, y]);
            }
            _ => {
                let y = self.convert(exponent, kind.computed());
                Tensor::fixed(self.real_power(x.re, y.re))
            }
        };
        Ok(self.convert(result, kind))
    }

    fn repeated_product(&mut self, x: Tensor, count: u32) -> Checked<Tensor> {
        if count == 1 {
            return Ok(x);
        }
        let half = self.repeated_product(x, count / 2)?;
        let square = self.calculate(Arithmetic::Multiply, half, half)?;
        if count.is_multiple_of(2) { Ok(square) } else { self.calculate(Arithmetic::Multiply, square, x) }
    }

    fn real_power(&mut self, base: Id, exponent: Id) -> Id {
        let (ty, power) = (self.graph[base].ty, self.graph.binary(Binary::Pow, base, exponent));
        if ty.is_float() {
            return power;
        }
        let zero = self.graph.zero(ty);
        let ok = self.graph.binary(Binary::Le, zero, exponent);
        let complaint = Complaint::new(&["an integer cannot be raised to the power ", ""]);
        let power = self.checked(power, ok, &[exponent], complaint.help("make the base a real, as in `2.0^k`"));
        if ty != Scalar::I64 {
            return power;
        }
        let [x, y] = [base, exponent].map(|side| self.graph.cast(side, Scalar::F64));
        let shadow = self.graph.binary(Binary::Pow, x, y);
        self.shadowed(power, shadow, "a power")
    }

    /// `op` is `And`, `Or`, `Xor`, `Shl` or `Shr`.
    pub fn bitwise(&mut self, op: Binary, symbol: &str, a: Tensor, b: Tensor) -> Checked<Tensor> {
        let [a, b] = [a, b].map(|side| self.as_integer(side).unwrap_or(side));
        if let Some(&float) = [a, b].iter().find(|side| self.graph[side.re].ty.is_float()) {
            return self.fail(format!("`{symbol}` needs integers, not `{}`", self.type_name(&float.into())));
        }
        if !matches!(op, Binary::Shl | Binary::Shr) {
            let kind = self.meeting(symbol, a, b)?;
            let [x, y] = [a, b].map(|side| self.convert(side, kind).re);
            return Ok(Tensor { re: self.graph.binary(op, x, y), im: None, grade: kind.grade });
        }
        self.meeting(symbol, b, b)?;
        let kind = self.meeting(symbol, a, a)?.numeric();
        let (x, count, zero) = (self.convert(a, kind).re, self.graph.cast(b.re, Scalar::I64), self.graph.int(0));
        let by = if kind.scalar == Scalar::I64 { count } else { self.graph.with(Binary::Min, count, 64) };
        let by = self.graph.cast(by, kind.scalar);
        let (shifted, ok) = (self.graph.binary(op, x, by), self.graph.binary(Binary::Le, zero, count));
        let mut result = self.checked(shifted, ok, &[count], Complaint::new(&["cannot shift by ", " bits"]));
        let (from, by_most) = (self.graph[x].interval, self.graph[count].interval.high);
        let has_room = by_most < 63 && from.low.abs().max(from.high.abs()) << by_most.max(0) <= i64::MAX.into();
        if op == Binary::Shl && kind.scalar == Scalar::I64 && !has_room {
            let back = self.graph.binary(Binary::Shr, shifted, by);
            let ok = self.graph.equal(back, x);
            let complaint = Complaint::new(&["integer overflow in ", " << ", ""]).help(OVERFLOW_HELP);
            result = self.checked(result, ok, &[x, count], complaint);
        }
        Ok(Tensor { re: result, im: None, grade: a.grade.max(b.grade) })
    }

    pub fn compare(&mut self, op: CompareOp, a: Tensor, b: Tensor) -> Checked<Id> {
        let is_equality = matches!(op, CompareOp::Equal | CompareOp::NotEqual);
        let kind = match [a, b].map(|side| self.graph[side.re].ty == Scalar::Text) {
            [true, true] if is_equality => self.kind(a),
            [true, true] => {
                return self.refuse("texts can only be compared with `=` and `≠`", "`sort` puts them in order");
            }
            [false, false] => self.meeting("=", a, b)?.computed(),
            _ => return self.fail("text cannot be compared with a number"),
        };
        if !is_equality {
            self.real_only("<", kind)?;
        }
        let [x, y] = [a, b].map(|side| self.convert(side, kind));
        let (test, x, y) = match op {
            CompareOp::Equal => (Binary::Eq, x, y),
            CompareOp::NotEqual => (Binary::Ne, x, y),
            CompareOp::Less => (Binary::Lt, x, y),
            CompareOp::LessEqual => (Binary::Le, x, y),
            CompareOp::Greater => (Binary::Lt, y, x),
            CompareOp::GreaterEqual => (Binary::Le, y, x),
        };
        let real = self.graph.binary(test, x.re, y.re);
        let Some((p, q)) = x.im.zip(y.im) else { return Ok(real) };
        let imaginary = self.graph.binary(test, p, q);
        Ok(self.graph.binary(if test == Binary::Eq { Binary::And } else { Binary::Or }, real, imaginary))
    }

    /// `a ≈ b`, or `a ≈ b ± tolerance`.
    pub fn is_near(&mut self, a: Tensor, b: Tensor, tolerance: Option<Tensor>) -> Checked<Id> {
        let kind = self.meeting("≈", a, b)?.fractional();
        let [a, b] = [a, b].map(|side| self.convert(side, kind.computed()));
        let gap = self.calculate(Arithmetic::Subtract, a, b)?;
        let gap = self.absolute(gap)?;
        let allowed = match tolerance {
            Some(tolerance) => tolerance,
            None => {
                let digits = match if kind.grade == Grade::Fixed { kind.scalar } else { self.real } {
                    Scalar::Bf16 => 7.0,
                    Scalar::F16 => 10.0,
                    Scalar::F32 => 23.0,
                    _ => 52.0,
                };
                let ty = kind.computed().scalar;
                let (x, y) = (self.absolute(a)?.re, self.absolute(b)?.re);
                let larger = self.graph.binary(Binary::Max, x, y);
                let scale = self.graph.with(Binary::Max, larger, 1);
                let root_epsilon = self.graph.number(ty, (-digits / 2.0f64).exp2());
                Tensor { re: self.graph.mul(scale, root_epsilon), ..gap }
            }
        };
        let (is_within, is_finite) = (self.compare(CompareOp::LessEqual, gap, allowed)?, self.is_finite(gap.re));
        let (is_close, is_equal) = (self.graph.and(is_within, is_finite), self.compare(CompareOp::Equal, a, b)?);
        Ok(self.graph.or(is_close, is_equal))
    }

    /// The node of a `bool`, which is `what`.
    pub fn truth(&mut self, tensor: Tensor, what: &str) -> Checked<Id> {
        if self.graph[tensor.re].ty == Scalar::Bool {
            return Ok(tensor.re);
        }
        let message = format!("{what} must be a `bool`, not `{}`", self.kind_name(self.kind(tensor)));
        self.refuse(message, "compare it with something, as in `x ≠ 0`")
    }
}
