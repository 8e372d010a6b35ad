//! Scalar operations and casts, on scalars and on vectors. None traps or gives poison, whatever a lane holds.

use shimmer_runtime::scalar::{Binary, Scalar, Unary};

use super::rare::Rare;
use super::text::{BIT, Element, Function, I32, I64, Value};

impl Function {
    pub fn unary(&self, op: Unary, ty: Scalar, a: Value) -> Value {
        match op {
            Unary::Not => self.not(a),
            Unary::Popcount => self.intrinsic("ctpop", &[a]),
            Unary::Neg if !ty.is_float() => self.op("sub", a.like(0), a),
            Unary::Abs if ty.is_signed() => self.intrinsic("smax", &[a, self.op("sub", a.like(0), a)]),
            _ if !ty.is_float() => a,
            Unary::Neg => self.define(a.ty, format_args!("fneg {a}")),
            Unary::Abs => self.intrinsic("fabs", &[a]),
            Unary::Sqrt => self.intrinsic("sqrt", &[a]),
            Unary::Floor => self.intrinsic("floor", &[a]),
            Unary::Ceil => self.intrinsic("ceil", &[a]),
            Unary::Round => self.intrinsic("rint", &[a]),
            Unary::Trunc => self.intrinsic("trunc", &[a]),
            Unary::Rsqrt => self.reciprocal_root(a),
            Unary::Gamma | Unary::Lgamma => self.rare(Rare::Unary(op), ty, a, a),
            _ => self.elementary(op, ty, a),
        }
    }

    /// `ty` is the type of the operands.
    pub fn binary(&self, op: Binary, ty: Scalar, a: Value, b: Value) -> Value {
        if ty.is_float() { self.float_binary(op, ty, a, b) } else { self.integer_binary(op, ty, a, b) }
    }

    fn float_binary(&self, op: Binary, ty: Scalar, a: Value, b: Value) -> Value {
        let first_if = |how: &str| {
            let (wins, is_nan) = (self.compare(how, a, b), self.compare("uno", a, a));
            self.select(self.op("or", wins, is_nan), a, b)
        };
        match op {
            Binary::Add => self.op("fadd contract", a, b),
            Binary::Sub => self.op("fsub contract", a, b),
            Binary::Mul => self.op("fmul contract", a, b),
            Binary::Div => self.op("fdiv", a, b),
            Binary::Min => first_if("olt"),
            Binary::Max => first_if("ogt"),
            Binary::Scale => self.select(self.compare("oeq", a, a.like(0)), a.like(0), self.op("fmul", a, b)),
            Binary::Eq => self.compare("oeq", a, b),
            Binary::Ne => self.compare("une", a, b),
            Binary::Lt => self.compare("olt", a, b),
            Binary::Le => self.compare("ole", a, b),
            Binary::Mod if self.processor.has_fma => self.float_modulus(ty, a, b),
            Binary::Mod => self.rare(Rare::Binary(op), ty, a, b),
            _ => self.elementary_of_two(op, ty, a, b),
        }
    }

    /// A quotient that is not huge is right or one too large, and one rounding then gives what exact division would.
    fn float_modulus(&self, ty: Scalar, a: Value, b: Value) -> Value {
        let quotient = self.intrinsic("floor", &[self.op("fdiv", a, b)]);
        let rest = self.intrinsic("fma", &[self.unary(Unary::Neg, ty, quotient), b, a]);
        let (zero, largest) = (rest.like(0), rest.ty.float(if ty == Scalar::F32 { 4e6 } else { 2e15 }));
        let is_over = self.op("xor", self.compare("olt", rest, zero), self.compare("olt", b, zero));
        let rest =
            self.select(self.op("and", is_over, self.compare("one", rest, zero)), self.op("fadd", rest, b), rest);
        let is_huge = self.compare("ugt", self.intrinsic("fabs", &[quotient]), largest);
        let is_odd = self.any(self.op("or", is_huge, self.compare("uno", rest, rest)));
        let exactly = || self.rare(Rare::Binary(Binary::Mod), ty, a, b);
        self.either(rest.ty, is_odd, exactly, || self.intrinsic("copysign", &[rest, b]))
    }

    fn integer_binary(&self, op: Binary, ty: Scalar, a: Value, b: Value) -> Value {
        let (sign, bits, zero) = (if ty.is_signed() { 's' } else { 'u' }, i64::from(a.ty.element.bits()), a.like(0));
        let is_negative = |value: Value| self.compare("slt", value, zero);
        match op {
            Binary::Add => self.op("add", a, b),
            Binary::Sub => self.op("sub", a, b),
            Binary::Mul => self.op("mul", a, b),
            Binary::And => self.op("and", a, b),
            Binary::Or => self.op("or", a, b),
            Binary::Xor => self.op("xor", a, b),
            Binary::Min => self.intrinsic(&format!("{sign}min"), &[a, b]),
            Binary::Max => self.intrinsic(&format!("{sign}max"), &[a, b]),
            Binary::Eq => self.compare("eq", a, b),
            Binary::Ne => self.compare("ne", a, b),
            Binary::Lt => self.compare(&format!("{sign}lt"), a, b),
            Binary::Le => self.compare(&format!("{sign}le"), a, b),
            Binary::Confine => self.select(self.compare("ult", a, b), a, zero),
            Binary::Div | Binary::Quot => self.divide(ty, a, b, op == Binary::Quot).0,
            Binary::Mod | Binary::Rem => self.divide(ty, a, b, op == Binary::Rem).1,
            Binary::Shr if ty.is_signed() => self.op("ashr", a, self.intrinsic("umin", &[b, b.like(bits - 1)])),
            Binary::Shl | Binary::Shr => {
                let shifted = self.op(if op == Binary::Shl { "shl" } else { "lshr" }, a, b);
                self.select(self.compare("ult", b, b.like(bits)), shifted, zero)
            }
            Binary::MulHigh => {
                let product = self.op("mul", self.resize(a, I64, false), self.resize(b, I64, false));
                self.resize(self.op("lshr", product, product.like(32)), I32, false)
            }
            Binary::AddWraps => {
                let sum = self.op("add", a, b);
                is_negative(self.op("and", self.op("xor", a, sum), self.op("xor", b, sum)))
            }
            Binary::SubWraps => {
                is_negative(self.op("and", self.op("xor", a, self.op("sub", a, b)), self.op("xor", a, b)))
            }
            Binary::MulWraps => self.product_wraps(a, b),
            _ => self.rare(Rare::Binary(op), ty, a, b),
        }
    }

    /// No processor has the exact test in vectors, so lanes take it only if a product in floats comes near the limit.
    fn product_wraps(&self, a: Value, b: Value) -> Value {
        let exactly = || {
            let product =
                self.op("mul", self.convert("sext", a, Element::Int(128)), self.convert("sext", b, Element::Int(128)));
            self.compare("ne", product, self.convert("sext", self.convert("trunc", product, I64), Element::Int(128)))
        };
        let ty = BIT.times(a.ty.width.max(b.ty.width));
        if ty.width == 1 {
            return exactly();
        }
        let [x, y] = [a, b].map(|factor| self.convert("sitofp", factor, Element::Double));
        let size = self.intrinsic("fabs", &[self.op("fmul", x, y)]);
        self.either(ty, self.any(self.compare("oge", size, size.ty.float(4e18))), exactly, || ty.constant(0))
    }

    /// The quotient rounded down, and what is left. Dividing by 0 gives 0 for both.
    fn divide(&self, ty: Scalar, a: Value, b: Value, is_natural: bool) -> (Value, Value) {
        let (is_signed, zero) = (ty.is_signed() && !(is_natural && b.known().is_some()), a.like(0));
        let by_zero = self.compare("eq", b, zero);
        let by_minus_one = if is_signed { self.compare("eq", b, b.like(-1)) } else { BIT.times(1).constant(0) };
        let divisor = self.select(self.op("or", by_zero, by_minus_one), b.like(1), b);
        let in_floats = || {
            let [a, b] = [a, divisor]
                .map(|value| self.convert(if is_signed { "sitofp" } else { "uitofp" }, value, Element::Double));
            self.convert(if is_signed { "fptosi" } else { "fptoui" }, self.op("fdiv", a, b), zero.ty.element)
        };
        let in_integers = || self.op(if is_signed { "sdiv" } else { "udiv" }, a, divisor);
        // Vectors have no integer division. Numbers of under 52 bits divide exactly as `f64`.
        let width = a.ty.width.max(b.ty.width);
        let truncated = match (ty.bytes(), b.known()) {
            _ if width == 1 => in_integers(),
            (..8, Some(_)) => in_integers(),
            (..8, None) => in_floats(),
            _ => {
                let size = |value: Value| if is_signed { self.unary(Unary::Abs, ty, value) } else { value };
                let is_large = self.compare("uge", self.op("or", size(a), size(divisor)), a.like(1 << 51));
                self.either(a.ty.element.times(width), self.any(is_large), in_integers, in_floats)
            }
        };
        let rest = self.op("sub", a, self.op("mul", truncated, divisor));
        let quotient = self.select(by_zero, zero, self.select(by_minus_one, self.op("sub", zero, a), truncated));
        if !is_signed {
            return (quotient, rest);
        }
        let signs_differ = self.compare("slt", self.op("xor", rest, divisor), zero);
        let is_over = self.op("and", signs_differ, self.compare("ne", rest, zero));
        (
            self.op("add", quotient, self.resize(is_over, a.ty.element, true)),
            self.op("add", rest, self.select(is_over, divisor, zero)),
        )
    }

    fn reciprocal_root(&self, a: Value) -> Value {
        let one = a.ty.float(1.0);
        if a.ty.element != Element::Float || self.processor.vector_bytes != 64 || !a.varies() {
            return self.op("fdiv", one, self.intrinsic("sqrt", &[a]));
        }
        // An estimate to 14 bits, and a step of Newton's method. That gives NaN for 0 and ∞, where the estimate is right.
        let estimate = self.by_registers(a, &|part| {
            let arguments = [part, part.like(0), Element::Int(16).times(1).constant(u64::MAX)];
            self.call(Some(part.ty), "llvm.x86.avx512.rsqrt14.ps.512", &arguments).expect("it has a result")
        });
        let root = self.op("fmul", a, estimate);
        let error = self.intrinsic("fma", &[self.unary(Unary::Neg, Scalar::F32, root), estimate, one]);
        let better = self.intrinsic("fma", &[self.op("fmul", estimate, a.ty.float(0.5)), error, estimate]);
        self.select(self.compare("uno", better, better), estimate, better)
    }

    /// `each` takes exactly one register, so a narrower vector is repeated to fill it.
    fn by_registers(&self, value: Value, each: &dyn Fn(Value) -> Value) -> Value {
        let (width, half) = (value.ty.width, value.ty.width / 2);
        let full = 8 * self.processor.vector_bytes / value.ty.element.bits();
        if width <= full {
            let result = each(self.shuffle(value, value, (0..full).map(|lane| lane % width)));
            return self.shuffle(result, result, 0..width);
        }
        let [low, high] =
            [0..half, half..width].map(|lanes| self.by_registers(self.shuffle(value, value, lanes), each));
        self.shuffle(low, high, 0..width)
    }

    pub fn cast(&self, a: Value, from: Scalar, to: Scalar) -> Value {
        let (element, has_halves) = (Element::of(to), self.processor.has_halves);
        match (from, to) {
            _ if from == to => a,
            (Scalar::Bf16, _) => {
                let bits = self.resize(a, I32, false);
                self.cast(self.convert("bitcast", self.op("shl", bits, bits.like(16)), Element::Float), Scalar::F32, to)
            }
            (Scalar::F16, _) if has_halves => self.cast(
                self.convert("fpext", self.convert("bitcast", a, Element::Half), Element::Float),
                Scalar::F32,
                to,
            ),
            (Scalar::F16, _) => self.cast(self.rare(Rare::Cast(Scalar::F32), from, a, a), Scalar::F32, to),
            (Scalar::F32, Scalar::F16) if has_halves => self.bits(self.convert("fptrunc", a, Element::Half)),
            (Scalar::F32, Scalar::Bf16) => {
                let bits = self.bits(a);
                let odd = self.op("and", self.op("lshr", bits, bits.like(16)), bits.like(1));
                let rounded =
                    self.op("lshr", self.op("add", self.op("add", bits, bits.like(0x7fff)), odd), bits.like(16));
                self.resize(self.select(self.compare("uno", a, a), bits.like(0x7fc0), rounded), element, false)
            }
            (_, Scalar::F16 | Scalar::Bf16) => self.rare(Rare::Cast(to), from, a, a),
            (_, Scalar::Bool) => self.compare(if from.is_float() { "une" } else { "ne" }, a, a.like(0)),
            (Scalar::F32, Scalar::F64) => self.convert("fpext", a, element),
            (Scalar::F64, Scalar::F32) => self.convert("fptrunc", a, element),
            _ if from.is_float() => self.saturate(a, to),
            _ if to.is_float() => self.convert(if from.is_signed() { "sitofp" } else { "uitofp" }, a, element),
            _ => self.resize(a, element, from.is_signed()),
        }
    }

    /// LLVM's own saturating cast takes a vector apart.
    fn saturate(&self, a: Value, to: Scalar) -> Value {
        let ((least, greatest), whole) =
            (to.limits(), self.convert(if to.is_signed() { "fptosi" } else { "fptoui" }, a, Element::of(to)));
        let under = self.select(self.compare("uno", a, a), whole.like(0), whole.like(least as i64));
        let from_least = self.select(self.compare("ogt", a, a.ty.float(least as f64)), whole, under);
        self.select(self.compare("oge", a, a.ty.float((greatest + 1) as f64)), whole.like(greatest as i64), from_least)
    }
}
