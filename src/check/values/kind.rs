//! Element types: which one two values meet in, and conversion between them.

use crate::check::checker::{Checked, Checker};
use crate::check::path::Complaint;
use crate::check::value::{Grade, Operand, Tensor, Value};
use crate::ir::{Binary, Id, Interval, Scalar, Unary};

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kind {
    /// Of each part, if it is complex.
    pub scalar: Scalar,
    pub is_complex: bool,
    pub grade: Grade,
}

impl Kind {
    pub const fn plain(scalar: Scalar) -> Self {
        Kind { scalar, is_complex: false, grade: Grade::Fixed }
    }

    pub const fn complex(scalar: Scalar) -> Self {
        Kind { is_complex: true, ..Self::plain(scalar) }
    }

    /// The type in which arithmetic on it is done.
    pub fn computed(self) -> Self {
        match self.scalar {
            Scalar::Bool => Kind { scalar: Scalar::I64, ..self },
            Scalar::F16 | Scalar::Bf16 => Kind { scalar: Scalar::F32, ..self },
            _ => self,
        }
    }

    /// The type of a sum of two of them.
    pub fn numeric(self) -> Self {
        if self.scalar == Scalar::Bool { self.computed() } else { self }
    }

    /// The type of a quotient or a root.
    pub fn fractional(self) -> Self {
        match self.scalar.is_float() {
            true => Kind { grade: self.grade.max(Grade::Weak), ..self },
            false => Kind { scalar: Scalar::F64, grade: Grade::Weak, ..self },
        }
    }
}

impl Checker<'_> {
    pub fn kind(&self, tensor: Tensor) -> Kind {
        Kind { scalar: self.graph[tensor.re].ty, is_complex: tensor.im.is_some(), grade: tensor.grade }
    }

    pub fn kind_named(&self, name: &str) -> Option<Kind> {
        use Scalar::*;
        Some(match name {
            "real" => Kind::plain(self.real),
            "complex" => Kind::complex(self.real),
            "c64" => Kind::complex(F32),
            "c128" => Kind::complex(F64),
            "i64" => Kind::plain(I64),
            _ => {
                let scalars = [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, Bf16, F32, F64, Text];
                Kind::plain(scalars.into_iter().find(|scalar| scalar.to_string() == name)?)
            }
        })
    }

    /// The type in which two tensors meet, if there is one.
    pub fn common_kind(&self, a: Tensor, b: Tensor) -> Option<Kind> {
        let (x, y) = (self.kind(a), self.kind(b));
        let (is_complex, grade) = (x.is_complex || y.is_complex, x.grade.max(y.grade));
        let is_fixed_float = |kind: Kind| kind.scalar.is_float() && kind.grade == Grade::Fixed;
        let scalar = match (x.scalar, y.scalar) {
            (p, q) if p == q && !p.is_float() => p,
            (Scalar::Text, _) | (_, Scalar::Text) => return None,
            (p, q) if is_fixed_float(x) && is_fixed_float(y) => match p.bytes().cmp(&q.bytes()) {
                std::cmp::Ordering::Equal if p != q => Scalar::F32,
                _ => p.max(q),
            },
            (p, _) if is_fixed_float(x) => p,
            (_, q) if is_fixed_float(y) => q,
            (p, q) if p.is_float() || q.is_float() => {
                return Some(Kind { scalar: Scalar::F64, is_complex, grade: grade.min(Grade::Weak) });
            }
            (Scalar::Bool, other) | (other, Scalar::Bool) => other,
            (_, q) if self.takes_type(a, q) => q,
            (p, _) if self.takes_type(b, p) => p,
            (p, q) => {
                let needed = Interval::of(p).hull(Interval::of(q));
                [p, q, Scalar::I16, Scalar::I32, Scalar::I64].into_iter().find(|&scalar| needed.fits(scalar))?
            }
        };
        let kind = Kind { scalar, is_complex, grade };
        Some(if is_complex { kind.computed() } else { kind })
    }

    /// Whether an integer is held in `scalar` when it meets one.
    fn takes_type(&self, tensor: Tensor, scalar: Scalar) -> bool {
        let node = &self.graph[tensor.re];
        // A loop's state has no bounds, but is the literal that it started as until the loop has given it a type.
        let is_literal = tensor.grade == Grade::Literal;
        (is_literal && node.interval == Interval::of(node.ty))
            || ((is_literal || scalar == Scalar::U64) && node.interval.fits(scalar))
    }

    /// The tensor in another type, with no check. An imaginary part that `to` lacks is dropped.
    pub fn convert(&mut self, tensor: Tensor, to: Kind) -> Tensor {
        let shape = self.graph.shape(tensor.re);
        let mut cast = |node: Id| match self.graph[node].ty == to.scalar {
            true => node,
            false => self.graph.build_with(&shape, |graph, indices| {
                let element = graph.index(node, indices);
                graph.cast(element, to.scalar)
            }),
        };
        let (re, im) = (cast(tensor.re), tensor.im.map(cast));
        let im = to.is_complex.then(|| im.unwrap_or_else(|| self.graph.zeros(to.scalar, &shape)));
        Tensor { re, im, grade: to.grade }
    }

    /// The value with each weak scalar given the type that it has when it meets no other.
    pub fn firm(&mut self, value: &Value) -> Value {
        value.map(0, |tensor| {
            let kind = self.kind(tensor);
            let scalar = if kind.grade != Grade::Fixed && kind.scalar.is_float() { self.real } else { kind.scalar };
            self.convert(tensor, Kind { scalar, grade: Grade::Fixed, ..kind })
        })
    }

    /// A written conversion of a scalar, which rounds.
    pub fn convert_as_written(&mut self, scalar: Tensor, to: Kind) -> Checked<Tensor> {
        let from = self.kind(scalar);
        if from.scalar == Scalar::Text || (from.is_complex && !to.is_complex) {
            let message = format!("{} cannot be converted to `{}`", self.a_value(&scalar.into()), self.kind_name(to));
            return match from.is_complex {
                true => self.refuse(message, "take it apart with `re(z)` and `imag(z)`, or take its size with `|z|`"),
                false => self.fail(message),
            };
        }
        let converted = self.convert(scalar, to);
        let fits = match from.scalar {
            _ if to.scalar != Scalar::I64 => return Ok(converted),
            Scalar::U64 => self.graph.with(Binary::Le, scalar.re, i64::MAX),
            ty if ty.is_float() => {
                let wide = self.graph.cast(scalar.re, from.computed().scalar);
                let size = self.graph.unary(Unary::Abs, wide);
                let limit = self.graph.number(from.computed().scalar, -(i64::MIN as f64));
                self.graph.less(size, limit)
            }
            _ => return Ok(converted),
        };
        let complaint = Complaint::new(&["overflow: ", " does not fit in an `int`"]);
        Ok(Tensor::fixed(self.checked(converted.re, fits, &[scalar.re], complaint)))
    }

    /// The tensor if it is of integers, or the `int` that a whole literal such as `1e6` stands for.
    pub fn as_integer(&mut self, tensor: Tensor) -> Option<Tensor> {
        let node = &self.graph[tensor.re];
        if node.ty.is_integer() {
            return Some(tensor);
        }
        if !node.ty.is_float() || tensor.im.is_some() || tensor.grade != Grade::Literal {
            return None;
        }
        let whole = self.graph.cast(tensor.re, Scalar::I64);
        let back = self.graph.cast(whole, Scalar::F64);
        let is_whole = self.graph.equal(back, tensor.re);
        if self.known_bool(is_whole) == Some(false) {
            return None;
        }
        let complaint = Complaint::new(&["a whole number is needed here, not ", ""]);
        Some(Tensor { re: self.checked(whole, is_whole, &[tensor.re], complaint), ..tensor })
    }

    /// An `int` scalar. `what` is its part in the program, such as "an index".
    pub fn integer(&mut self, operand: &Operand, what: &str) -> Checked<Id> {
        let scalar = operand.value.as_tensor().filter(|tensor| self.graph[tensor.re].rank == 0);
        match scalar.map(|scalar| (scalar, self.as_integer(scalar))) {
            Some((_, Some(integer))) => Ok(self.convert_as_written(integer, Kind::plain(Scalar::I64))?.re),
            Some((scalar, None)) if self.graph[scalar.re].ty == Scalar::Bool => {
                Ok(self.graph.cast(scalar.re, Scalar::I64))
            }
            _ => self.not_an_integer(operand, what),
        }
    }

    pub fn not_an_integer<T>(&mut self, operand: &Operand, what: &str) -> Checked<T> {
        let (text, found) = (self.quote(operand.span), self.a_value(&operand.value));
        let message = format!("{what} must be an integer, but `{text}` is {found}");
        match operand.value.as_tensor().filter(|tensor| self.graph[tensor.re].ty.is_float()) {
            Some(real) if self.graph[real.re].known.is_some_and(|known| known.to_float().is_infinite()) => {
                let help = "no integer is infinite: stop at a large one, or repeat with `WHILE` until nothing changes";
                self.refuse_at(operand.span, message, help)
            }
            Some(real) if real.im.is_none() => {
                self.refuse_at(operand.span, message, format!("round it with `⌊{text}⌋`, or divide with `div(a, b)`"))
            }
            _ => self.fail_at(operand.span, message),
        }
    }

    /// An integer that the program's text fixes.
    pub fn known_integer(&mut self, operand: &Operand, what: &str) -> Checked<i64> {
        let integer = self.integer(operand, what)?;
        match self.graph.known_int(integer) {
            Some(known) => Ok(known),
            None => self.fail_at(operand.span, format!("{what} must be known before the program runs")),
        }
    }

    /// A `bool` that the program's text fixes.
    pub fn known_flag(&mut self, operand: &Operand, what: &str) -> Checked<bool> {
        let flag = operand.value.as_tensor().filter(|tensor| self.graph[tensor.re].ty == Scalar::Bool);
        match flag.and_then(|flag| self.known_bool(flag.re)) {
            Some(known) => Ok(known),
            None => self.fail_at(operand.span, format!("{what} must be `true` or `false` before the program runs")),
        }
    }

    /// A number or an array of numbers, for the function or operator `user`.
    pub fn numbers(&mut self, operand: &Operand, user: &str) -> Checked<Tensor> {
        match operand.value.as_tensor().filter(|tensor| self.graph[tensor.re].ty != Scalar::Text) {
            Some(tensor) => Ok(tensor),
            None => {
                let (text, found) = (self.quote(operand.span), self.a_value(&operand.value));
                self.fail_at(operand.span, format!("`{user}` needs numbers, but `{text}` is {found}"))
            }
        }
    }
}
