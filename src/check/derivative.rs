//! `∂y/∂x` and `∇f`: what is differentiated, by what, and the shape of the result.

use super::call::{Argument, Callable};
use super::checker::{Checked, Checker};
use super::mentions::bare_name;
use super::scope::{Held, Role};
use super::value::{Grade, Group, Operand, Tensor, Value};
use super::values::Kind;
use crate::diagnostic::Diagnostic;
use crate::ir::{Id, Op, Scalar};
use crate::syntax::tree::{Expr, ExprKind, Name};

/// The variable that `x` or `p.k` starts with.
fn root_name(expr: &Expr) -> Option<&Name> {
    match &expr.kind {
        ExprKind::Field { base, .. } => root_name(base),
        _ => bare_name(expr),
    }
}

impl Checker<'_> {
    pub fn derivative(&mut self, of: &Expr, by: &[Expr]) -> Checked<Value> {
        let (subject, variables) = (self.subject(of), self.all(by, |this, by| this.variables(of, by)));
        let (mut result, variables) = (subject?, variables?);
        for (order, (variable, written)) in variables.iter().zip(by).enumerate() {
            let (slope, depends) = self.differentiate(&result, variable)?;
            if order == 0 && !depends {
                let (y, x) = (self.quote(of.span), self.quote(written.span));
                let help = format!("a derivative follows the bindings made from `{x}`, after `{x}` itself was bound");
                self.warn(format!("`{y}` does not depend on `{x}`, so this derivative is 0"), help);
            }
            result = slope;
        }
        Ok(result)
    }

    /// The `y` of `∂y/∂x`.
    fn subject(&mut self, of: &Expr) -> Checked<Value> {
        let value = self.value(of)?;
        let Some(name) = bare_name(of) else { return Ok(value) };
        match &value {
            Value::Function(callable @ (Callable::Closure(closure) | Callable::Itself(closure))) => {
                let mut arguments = Vec::new();
                for parameter in &closure.function.parameters {
                    let own = &parameter.name;
                    if self.find_own(&own.name).is_some() {
                        let operand = Operand { value: self.read(&own.name, of.span)?, span: of.span };
                        arguments.push(Argument { name: Some(own.clone()), operand });
                    } else if parameter.default.is_none() {
                        let message =
                            format!("`{name}` takes its arguments from variables, but there is no `{}`", own.name);
                        return self.refuse_at(
                            of.span,
                            message,
                            format!("bind `{}`, or write the call out: `∂{name}(…)/∂…`", own.name),
                        );
                    }
                }
                self.call(callable, arguments)
            }
            Value::Function(_) => {
                self.refuse_at(of.span, format!("`{name}` needs its arguments here"), format!("write `∂{name}(x)/∂x`"))
            }
            _ if self.find(name).is_some_and(|(_, variable)| variable.role == Role::Parameter) => self.refuse_at(
                of.span,
                format!("`{name}` is a parameter, so the function cannot see how it was computed"),
                format!("pass a function in place of `{name}`, and write `∂{name}(x)/∂x`"),
            ),
            _ => Ok(value),
        }
    }

    /// The `x` of `∂y/∂x`, with `[a, b]` as the record `{a, b}`.
    fn variables(&mut self, of: &Expr, by: &Expr) -> Checked<Value> {
        if let ExprKind::Array(items) = &by.kind {
            let fields = self.all(items, |this, item| {
                let name =
                    if let ExprKind::Field { name, .. } = &item.kind { Some(&name.name) } else { bare_name(item) };
                Ok((name.cloned().unwrap_or_default(), this.variables(of, item)?))
            })?;
            return match (1..fields.len())
                .find(|&later| fields[..later].iter().any(|(name, _)| *name == fields[later].0))
            {
                Some(later) => self.fail_at(
                    items[later].span,
                    format!("the result would have two fields named `{}`", fields[later].0),
                ),
                None => Ok(Value::record(fields)),
            };
        }
        let variable = self.operand(by)?;
        self.at(by.span, |this| this.can_be_nudged(&variable))?;
        let found = |expr| root_name(expr).and_then(|name| Some((name, self.find(name)?.1)));
        if let (Some((y, computed)), Some((x, bound))) = (found(of), found(by))
            && bound.version > computed.version
            && bound.first < computed.version
            && !matches!(computed.held, Held::Value(Value::Function(_)))
        {
            let error = Diagnostic::error(self.here(), format!("`{x}` was bound again after `{y}` was computed"))
                .help(format!("take the derivative before `{x}` changes, or compute `{y}` again"))
                .note(bound.span, "bound again here");
            return Err(self.report(error));
        }
        Ok(variable.value)
    }

    fn can_be_nudged(&mut self, variable: &Operand) -> Checked<()> {
        let text = self.quote(variable.span);
        let is_bound = |tensor: &Tensor| tensor.im.is_none() && matches!(self.graph[tensor.re].op, Op::Binding(_));
        let help = match variable.value.tensors().into_iter().find(|tensor| !is_bound(tensor)) {
            None if variable.value.is_data() => return Ok(()),
            Some(tensor) if tensor.im.is_some() => {
                "differentiate by its real and imaginary parts, each bound to a name"
            }
            Some(tensor) if self.graph[tensor.re].ty.is_float() => {
                return self.refuse(format!("`{text}` is not a variable"), "bind it to a name of its own first");
            }
            Some(tensor) if self.graph[tensor.re].ty.is_integer() => {
                "make it a real where it is bound, with `real(…)` or a decimal point"
            }
            _ => "a derivative is taken by real numbers, or by a record of them",
        };
        self.refuse(format!("cannot differentiate by `{text}`, which is {}", self.a_value(&variable.value)), help)
    }

    pub fn call_gradient(&mut self, function: &Callable, mut arguments: Vec<Argument>) -> Checked<Value> {
        let Some(Argument { name: None, operand }) = arguments.first_mut() else {
            return self
                .fail("`∇` differentiates by the first argument, which must be given first and without its name");
        };
        operand.value = self.distinct(&operand.value);
        let variable = operand.clone();
        self.can_be_nudged(&variable)?;
        let value = self.call(function, arguments)?;
        Ok(self.differentiate(&value, &variable.value)?.0)
    }

    /// A derivative of `y` for each leaf of `x`, and whether `y` depends on any.
    fn differentiate(&mut self, y: &Value, x: &Value) -> Checked<(Value, bool)> {
        if !y.is_data() || y.nodes().iter().any(|&node| matches!(self.graph[node].ty, Scalar::Text | Scalar::Bool)) {
            return self.fail(format!("only numbers have derivatives, and this is {}", self.a_value(y)));
        }
        let by = x.nodes();
        let rows = self.slopes_over_all_turns(&y.nodes(), &by);
        y.nodes().into_iter().zip(&rows).try_for_each(|(node, row)| self.refuse_repeated_loads(node, row))?;
        let depends = rows.iter().flatten().any(Option::is_some);
        let mut column = 0..;
        let slopes = x.try_map::<super::checker::Failed>(0, &mut |variable| {
            let (column, mut rows) = (column.next().unwrap_or(0), rows.iter());
            Ok(y.map(0, |value| {
                let slope =
                    value.map(|node| self.slope_or_zero(rows.next().and_then(|row| row[column]), node, variable.re));
                self.in_type_of(slope, value, variable)
            }))
        })?;
        Ok((reranked(&slopes, x, y.as_tensor().map(|_| y.rank(&self.graph))), depends))
    }

    pub fn slope_or_zero(&mut self, slope: Option<Id>, y: Id, x: Id) -> Id {
        let ty = Some(self.graph[x].ty).filter(|ty| ty.is_float()).unwrap_or(Scalar::F64);
        slope.unwrap_or_else(|| self.graph.zeros(ty, &[self.graph.shape(y), self.graph.shape(x)].concat()))
    }

    /// A slope has the type of its variable, unless that is weak and so takes the type of the value.
    fn in_type_of(&mut self, slope: Tensor, y: Tensor, x: Tensor) -> Tensor {
        let kind = self.kind(if x.grade == Grade::Fixed { x } else { y }).fractional();
        let is_weak_array = kind.grade != Grade::Fixed && self.graph[slope.re].rank > 0;
        let kind = if is_weak_array { Kind::plain(self.real) } else { kind };
        self.convert(slope, Kind { is_complex: slope.im.is_some(), ..kind })
    }
}

/// The slopes by an array of records are an array of records, whose axes follow the `rank` axes of a numeric value.
fn reranked(slopes: &Value, x: &Value, rank: Option<usize>) -> Value {
    let (Value::Group(group), Value::Group(variable)) = (slopes, x) else { return slopes.clone() };
    let parts = group.parts.iter().zip(variable.parts.iter()).map(|(slope, x)| reranked(slope, x, rank)).collect();
    let rank = rank.filter(|_| variable.rank > 0).map_or(0, |rank| rank + variable.rank);
    Value::Group(Group::new(group.names.clone(), parts, rank))
}
