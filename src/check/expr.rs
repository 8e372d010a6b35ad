//! Expressions and their operators.

use std::rc::Rc;

use super::call::Callable;
use super::checker::{Checked, Checker, Failed};
use super::insight::Note;
use super::mentions::without_parentheses;
use super::value::{Grade, Operand, Tensor, Value};
use super::values::Arithmetic;
use crate::ir::{Binary, Constant, Id, Op, Scalar, Unary};
use crate::source::Span;
use crate::syntax::tree::{BinaryOp, CompareOp, Comparison, Expr, ExprKind, Reducer, UnaryOp};

impl Checker<'_> {
    pub fn expr(&mut self, expr: &Expr) -> Checked<Value> {
        let value = self.at(expr.span, |this| {
            let value = this.bare_expr(expr)?;
            this.keep_within_limits(&value).map(|()| value)
        })?;
        self.note(|| Note::Value(expr.span, value.clone()));
        if self.real == Scalar::F64 && !self.modules.is_standard(expr.span.file) && self.is_double(&value) {
            self.doubles.insert(expr.span);
        }
        Ok(value)
    }

    /// A weak scalar is `f64` only until it meets another float, unless it is the result of a loop.
    fn is_double(&self, value: &Value) -> bool {
        value.as_tensor().is_some_and(|Tensor { re, grade, .. }| {
            let node = &self.graph[re];
            node.ty == Scalar::F64 && (grade == Grade::Fixed || node.op.is_heavy() || matches!(node.op, Op::Get(_)))
        })
    }

    /// An expression that must have a value.
    pub fn operand(&mut self, expr: &Expr) -> Checked<Operand> {
        match self.expr(expr)? {
            Value::Nothing => self.refuse_at(
                expr.span,
                format!("`{}` gives no value", self.quote(expr.span)),
                "a function's value is its last line, or what it returns with `RETURN`",
            ),
            value => Ok(Operand { value, span: expr.span }),
        }
    }

    pub fn value(&mut self, expr: &Expr) -> Checked<Value> {
        Ok(self.operand(expr)?.value)
    }

    pub fn operands(&mut self, left: &Expr, right: &Expr) -> Checked<(Operand, Operand)> {
        let (left, right) = (self.operand(left), self.operand(right));
        Ok((left?, right?))
    }

    fn bare_expr(&mut self, expr: &Expr) -> Checked<Value> {
        match &expr.kind {
            ExprKind::Int(value) => {
                let ty = if i64::try_from(*value).is_ok() { Scalar::I64 } else { Scalar::U64 };
                let re = self.graph.constant(Constant::from_int(ty, (*value).into()));
                Ok(Tensor { re, im: None, grade: Grade::Literal }.into())
            }
            ExprKind::Float { value, whole } => {
                let grade = if *whole { Grade::Literal } else { Grade::Weak };
                Ok(Tensor { re: self.graph.number(Scalar::F64, *value), im: None, grade }.into())
            }
            ExprKind::Text(parts) => self.text(parts),
            ExprKind::Name(name) => self.read(name, expr.span),
            ExprKind::Paren(inner) => self.expr(inner),
            ExprKind::Tuple(items) => Ok(Value::tuple(self.all(items, Self::value)?)),
            ExprKind::Array(items) => {
                let items = self.all(items, Self::value)?;
                self.stack(&items)
            }
            ExprKind::Comprehension { element, binders } => self.comprehension(element, binders),
            ExprKind::Braces(statements) => self.braces(statements),
            ExprKind::Unary { op: UnaryOp::Negate, operand }
                if operand.kind == ExprKind::Int(i64::MIN.unsigned_abs()) =>
            {
                Ok(Tensor { re: self.graph.int(i64::MIN), im: None, grade: Grade::Literal }.into())
            }
            ExprKind::Unary { op, operand } => {
                let operand = self.operand(operand)?;
                self.unary(*op, &operand)
            }
            ExprKind::Binary { op: op @ (BinaryOp::And | BinaryOp::Or), left, right, .. } => {
                let left = self.value(left);
                self.short_circuit(*op, left, |this| this.value(right))
            }
            ExprKind::Binary { op, left, right, .. } => {
                let (a, b) = (self.factor(left, right.span), self.factor(right, left.span));
                self.binary(*op, &a?, &b?)
            }
            ExprKind::Coefficient { number, factor } => {
                let (number, factor) = self.operands(number, factor)?;
                self.arithmetic(Arithmetic::Multiply, &number.value, &factor.value)
            }
            ExprKind::Power { base, exponent, .. } => self.raise(base, exponent),
            ExprKind::Compare { first, rest } => {
                let first = self.value(first);
                self.comparisons(first, rest)
            }
            ExprKind::Approx { left, right, tolerance } => {
                let sides = self.all([&**left, right].into_iter().chain(tolerance.as_deref()), Self::value)?;
                self.elementwise(&sides, &mut |this, x| {
                    Ok(Tensor::fixed(this.is_near(x[0], x[1], x.get(2).copied())?))
                })
            }
            ExprKind::Range { start, end, inclusive } => {
                let (start, end) = self.operands(start, end)?;
                let bounds = self.all([start, end], |this, bound| this.integer(&bound, "the end of a range"))?;
                let (mut count, one) = (self.on_reals(Arithmetic::Subtract, bounds[1], bounds[0]), self.graph.int(1));
                if *inclusive {
                    count = self.on_reals(Arithmetic::Add, count, one);
                }
                Ok(self.range(bounds[0], one, count))
            }
            ExprKind::Call { callee, arguments } => self.call_expr(callee, arguments),
            ExprKind::Index { base, subscripts } => self.index_expr(base, subscripts),
            ExprKind::Field { base, name } => {
                let base = self.operand(base)?;
                self.field(&base, &name.name, name.span)
            }
            ExprKind::Reduce { reducer, arguments, .. } => {
                let arguments = self.arguments(arguments)?;
                self.call_reducer(*reducer, arguments)
            }
            ExprKind::Reduction { reducer, binders, body, .. } => self.reduction(*reducer, binders, body),
            ExprKind::If { condition, then, otherwise } => self.if_expr(condition, then, otherwise),
            ExprKind::Lambda(function) => Ok(self.closure(None, None, function)),
            ExprKind::Derivative { of, by } => self.derivative(of, by),
            ExprKind::Integral(integral) => self.integral(integral),
            ExprKind::Pipeline(stages) => Ok(Value::Function(Callable::Pipeline(stages[..].into()))),
            ExprKind::Error => Err(Failed),
        }
    }

    /// One side of a binary operator. A vector's transpose is refused in terms of the other side.
    fn factor(&mut self, expr: &Expr, partner: Span) -> Checked<Operand> {
        let ExprKind::Unary { op: op @ (UnaryOp::Transpose | UnaryOp::Adjoint), operand } = &expr.kind else {
            return self.operand(expr);
        };
        let (operand, partner) = (self.operand(operand)?, Some(partner));
        Ok(Operand { value: self.at(expr.span, |this| this.flip(*op, &operand, partner))?, span: expr.span })
    }

    fn flip(&mut self, op: UnaryOp, operand: &Operand, partner: Option<Span>) -> Checked<Value> {
        let transposed = self.transpose(operand, partner)?;
        if op == UnaryOp::Transpose || transposed.tensors().iter().all(|tensor| tensor.im.is_none()) {
            return Ok(transposed);
        }
        self.each_scalar(&transposed, |this, z| Ok(this.conjugate(z)))
    }

    pub fn unary(&mut self, op: UnaryOp, operand: &Operand) -> Checked<Value> {
        let value = &operand.value;
        match op {
            UnaryOp::Negate => self.each_scalar(value, Self::negate),
            UnaryOp::Plus => self.each_scalar(value, |this, x| this.computing("+", x, |_, x| x)),
            UnaryOp::Not => self.each_scalar(value, |this, x| {
                let truth = this.truth(x, "what `¬` is given")?;
                Ok(Tensor::fixed(this.graph.not(truth)))
            }),
            UnaryOp::Root => self.each_scalar(value, |this, x| this.float_function("sqrt", Unary::Sqrt, x)),
            UnaryOp::Abs => self.each_scalar(value, Self::absolute),
            UnaryOp::Norm => self.norm(value),
            UnaryOp::Floor | UnaryOp::Ceil => self.each_scalar(value, |this, x| {
                let (name, op) =
                    if op == UnaryOp::Floor { ("⌊x⌋", Unary::Floor) } else { ("⌈x⌉", Unary::Ceil) };
                let whole = this.rounded(name, op, x)?;
                this.convert_as_written(whole, super::values::Kind::plain(Scalar::I64))
            }),
            UnaryOp::Transpose | UnaryOp::Adjoint => self.flip(op, operand, None),
            UnaryOp::Gradient => match value {
                Value::Function(function) => Ok(Value::Function(Callable::Gradient(Rc::new(function.clone())))),
                _ => {
                    let text = self.quote(operand.span);
                    let message = format!("`∇` needs a function, but `{text}` is {}", self.a_value(value));
                    self.refuse(message, format!("for the gradient of a value, write `∂{text}/∂x`"))
                }
            },
        }
    }

    pub fn binary(&mut self, op: BinaryOp, left: &Operand, right: &Operand) -> Checked<Value> {
        let (a, b) = (&left.value, &right.value);
        let bitwise = |this: &mut Self, op, symbol| this.each_pair(a, b, |this, x, y| this.bitwise(op, symbol, x, y));
        match op {
            BinaryOp::Add if self.joins_text(a, b) => Ok(self.join_text(a, b)?.into()),
            BinaryOp::Add => self.arithmetic(Arithmetic::Add, a, b),
            BinaryOp::Subtract => self.arithmetic(Arithmetic::Subtract, a, b),
            BinaryOp::Multiply => self.arithmetic(Arithmetic::Multiply, a, b),
            BinaryOp::Divide => self.arithmetic(Arithmetic::Divide, a, b),
            BinaryOp::Remainder => self.arithmetic(Arithmetic::Remainder, a, b),
            BinaryOp::And | BinaryOp::Or => self.logic(op, a, b),
            BinaryOp::BitAnd => bitwise(self, Binary::And, "&"),
            BinaryOp::BitXor => bitwise(self, Binary::Xor, "⊕"),
            BinaryOp::ShiftLeft => bitwise(self, Binary::Shl, "<<"),
            BinaryOp::ShiftRight => bitwise(self, Binary::Shr, ">>"),
            BinaryOp::Contract => self.contract(left, right),
            BinaryOp::Dot => self.dot(left, right),
            BinaryOp::In => self.is_among(a, right),
            BinaryOp::NotIn => {
                let value = self.is_among(a, right)?;
                self.unary(UnaryOp::Not, &Operand { value, span: left.span })
            }
            BinaryOp::Subset | BinaryOp::Superset => {
                let (part, whole) = if op == BinaryOp::Subset { (a, right) } else { (b, left) };
                let found = self.is_among(part, whole)?;
                self.reduce_whole(Reducer::All, &found)
            }
            BinaryOp::Union => self.union(left, right),
            BinaryOp::Intersect => self.intersection(left, right),
        }
    }

    /// Whether each item of `value` equals some item of `set`.
    fn is_among(&mut self, value: &Value, set: &Operand) -> Checked<Value> {
        let set = match &set.value {
            Value::Group(group) if group.rank == 0 && group.names.is_none() => self.stack(&group.parts)?,
            array if array.rank(&self.graph) > 0 => array.clone(),
            other => {
                let message = format!("`∈` needs an array, but `{}` is {}", self.quote(set.span), self.a_value(other));
                return self.fail_at(set.span, message);
            }
        };
        if let Some(found) = self.search_among(value, &set) {
            return found;
        }
        self.generate(&self.shape(value), |this, indices| {
            let item = this.item(value, indices);
            if let Some(inside) = this.is_in_range(&item, &set) {
                return Ok(inside.into());
            }
            let equal = this.generate(&this.shape(&set), |this, indices| {
                let member = this.item(&set, indices);
                if this.is_blank(&set) {
                    return Ok(this.graph.bool(false).into());
                }
                let equal = this.comparison(CompareOp::Equal, &item, &member)?;
                this.reduce_whole(Reducer::All, &equal)
            })?;
            this.reduce_whole(Reducer::Any, &equal)
        })
    }

    /// The answer without a search, for an `int` and a range that goes up by 1.
    fn is_in_range(&mut self, item: &Value, set: &Value) -> Option<Id> {
        let (item, range) = (item.as_tensor()?.re, set.as_tensor()?.re);
        let &(start, step) = self.facts.ranges.get(&range)?;
        if self.graph[item].ty != Scalar::I64 || self.graph.known_int(step) != Some(1) {
            return None;
        }
        let end = self.graph.add(start, self.graph.shape(range)[0]);
        let (from_start, before_end) = (self.graph.binary(Binary::Le, start, item), self.graph.less(item, end));
        Some(self.graph.and(from_start, before_end))
    }

    fn logic(&mut self, op: BinaryOp, a: &Value, b: &Value) -> Checked<Value> {
        let (op, what) = match op {
            BinaryOp::And => (Binary::And, "each side of `∧`"),
            _ => (Binary::Or, "each side of `∨`"),
        };
        self.each_pair(a, b, |this, a, b| {
            let (a, b) = (this.truth(a, what)?, this.truth(b, what)?);
            Ok(Tensor::fixed(this.graph.binary(op, a, b)))
        })
    }

    /// `left ∧ right` or `left ∨ right`. After a scalar, the right side is reached only if it decides the result.
    fn short_circuit(
        &mut self,
        op: BinaryOp,
        left: Checked<Value>,
        right: impl FnOnce(&mut Self) -> Checked<Value>,
    ) -> Checked<Value> {
        let Some(first) = left.as_ref().ok().and_then(|left| self.scalar_bool(left)) else {
            let right = right(self);
            return self.logic(op, &left?, &right?);
        };
        let goes_on = if op == BinaryOp::And { first } else { self.graph.not(first) };
        let right = match self.assuming(goes_on, right) {
            Err(_) if self.is_seeking_base_case() => return left,
            right => right?,
        };
        let is_costly = |second: &Id| {
            let new = self.graph.reachable(&[*second], |node| node > first);
            new.into_iter().any(|node| self.graph[node].op.is_heavy())
        };
        match self.scalar_bool(&right).filter(is_costly) {
            Some(second) => {
                let settled = self.graph.bool(op == BinaryOp::Or);
                Ok(self.graph.select(goes_on, second, settled).into())
            }
            None => self.logic(op, &left?, &right),
        }
    }

    pub fn scalar_bool(&self, value: &Value) -> Option<Id> {
        value
            .as_tensor()
            .map(|tensor| tensor.re)
            .filter(|&node| self.graph[node].ty == Scalar::Bool && self.graph[node].rank == 0)
    }

    pub fn comparison(&mut self, op: CompareOp, a: &Value, b: &Value) -> Checked<Value> {
        self.each_pair(a, b, |this, a, b| Ok(Tensor::fixed(this.compare(op, a, b)?)))
    }

    fn comparisons(&mut self, left: Checked<Value>, links: &[Comparison]) -> Checked<Value> {
        let right = self.value(&links[0].right)?;
        let holds = self.comparison(links[0].op, &left?, &right);
        match &links[1..] {
            [] => holds,
            rest => self.short_circuit(BinaryOp::And, holds, |this| this.comparisons(Ok(right), rest)),
        }
    }

    fn raise(&mut self, base: &Expr, exponent: &Expr) -> Checked<Value> {
        if let (ExprKind::Unary { op: op @ (UnaryOp::Norm | UnaryOp::Abs), operand }, ExprKind::Int(2)) =
            (&without_parentheses(base).kind, &exponent.kind)
        {
            let value = self.value(operand)?;
            return if *op == UnaryOp::Norm { self.squared_norm(&value) } else { self.squared_sizes(&value) };
        }
        let (base, power) = self.operands(base, exponent)?;
        let is_inverse = matches!(&without_parentheses(exponent).kind,
            ExprKind::Unary { op: UnaryOp::Negate, operand } if operand.kind == ExprKind::Int(1));
        if is_inverse && base.value.rank(&self.graph) > 1 {
            let text = self.quote(base.span);
            let help = format!("write `inv({text})` for the inverse, or `1/{text}` for the reciprocal of each element");
            let fixes = self.inverse_fixes(base.span);
            return self.refuse_with(self.here(), "the power -1 of a matrix could mean two things", help, fixes);
        }
        self.each_pair(&base.value, &power.value, Self::power)
    }
}
