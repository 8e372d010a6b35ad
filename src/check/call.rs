//! Functions. Each call is inlined, which specialises it for its arguments.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use super::annotation::declared_rank;
use super::builtins::{self, Builtin};
use super::checker::{Checked, Checker, Failed};
use super::flow::Flow;
use super::insight::Note;
use super::mentions::{bare_name, statement_reads};
use super::scope::{CallSite, Frame, Held, Role, Scope, ScopeKind};
use super::suggest;
use super::value::{Operand, Value};
use crate::ir::{Id, Integral};
use crate::syntax::tree::{self, BinaryOp, Expr, ExprKind, Function, Ident, Name, Stage, StageOp, UnaryOp};

const DEEPEST_CALL: usize = 200;
const MOST_CALLS: usize = 200_000;

#[derive(Clone)]
pub enum Callable {
    Closure(Rc<Closure>),
    /// A function under its own name, inside its own body.
    Itself(Rc<Closure>),
    Builtin(&'static Builtin),
    Gradient(Rc<Callable>),
    Pipeline(Rc<[Stage]>),
    /// The terms of an integral, as a function of its variable.
    Integrand(Rc<Integral>),
}

pub struct Closure {
    pub name: Name,
    pub function: Arc<Function>,
    pub scopes: Vec<Scope>,
    names_itself: bool,
    /// Whether it has been seen to call itself.
    pub is_recursive: Cell<bool>,
}

#[derive(Clone)]
pub struct Argument {
    pub name: Option<Ident>,
    pub operand: Operand,
}

impl Callable {
    pub fn is(&self, other: &Callable) -> bool {
        use Callable::*;
        match (self, other) {
            (Closure(a) | Itself(a), Closure(b) | Itself(b)) => Rc::ptr_eq(a, b),
            (Builtin(a), Builtin(b)) => a.name == b.name,
            (Gradient(a), Gradient(b)) => a.is(b),
            (Pipeline(a), Pipeline(b)) => a == b,
            (Integrand(a), Integrand(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl Checker<'_> {
    /// A definition sees its own `name`. A lambda has only a `label`, for messages.
    pub fn closure(&mut self, name: Option<&Name>, label: Option<&Name>, function: &Arc<Function>) -> Value {
        if !self.frame.is_standard {
            self.inspect_definition(name, function);
        }
        let names_itself =
            name.is_some_and(|name| function.body.statements.iter().any(|line| statement_reads(line, name)));
        Value::Function(Callable::Closure(Rc::new(Closure {
            name: name.or(label).cloned().unwrap_or_else(|| self.quote(function.span).into()),
            function: function.clone(),
            scopes: self.frame.scopes.clone(),
            names_itself,
            is_recursive: Cell::new(false),
        })))
    }

    /// A name's value may be absent, so that the standard library can pass on an argument that was left out.
    pub fn arguments(&mut self, arguments: &[tree::Argument]) -> Checked<Vec<Argument>> {
        self.all(arguments, |this, tree::Argument { name, value }| {
            let operand = match bare_name(value) {
                Some(_) => Operand { value: this.expr(value)?, span: value.span },
                None => this.operand(value)?,
            };
            Ok(Argument { name: name.clone(), operand })
        })
    }

    pub fn call_expr(&mut self, callee: &Expr, arguments: &[tree::Argument]) -> Checked<Value> {
        // `{mean: mean(x), gap: x - mean(x)}` calls the built-in both times.
        let is_data_field = |name: &&Name| {
            let variable = self.find(name).map(|(_, variable)| variable);
            variable.is_some_and(|field| {
                field.role == Role::Field && !matches!(field.held, Held::Value(Value::Function(_)))
            })
        };
        let function = bare_name(callee).filter(is_data_field).and_then(|name| self.predefined(name));
        let (function, arguments) = (function.unwrap_or_else(|| self.value(callee)), self.arguments(arguments));
        let function = function?;
        let Value::Function(callable) = &function else {
            let text = self.quote(callee.span);
            let help = match &callee.kind {
                ExprKind::Name(name) if builtins::find(name).is_some() => {
                    format!("a variable hides the built-in `{name}`; give the variable another name")
                }
                _ if function.rank(&self.graph) > 0 => {
                    format!("to index it, write `{text}[…]`; to multiply, `{text} × (…)`")
                }
                _ => format!("to multiply, write `{text} × (…)`"),
            };
            return self.refuse(format!("`{text}` is {}, not a function", self.a_value(&function)), help);
        };
        self.call(callable, arguments?)
    }

    /// Calls a function with arguments that were not written as such.
    pub fn apply(&mut self, callable: &Callable, values: &[Value]) -> Checked<Value> {
        let argument =
            |value: &Value| Argument { name: None, operand: Operand { value: value.clone(), span: self.here() } };
        self.call(callable, values.iter().map(argument).collect())
    }

    pub fn call(&mut self, callable: &Callable, arguments: Vec<Argument>) -> Checked<Value> {
        match callable {
            Callable::Builtin(builtin) => self.call_builtin(builtin, arguments),
            Callable::Gradient(function) => self.call_gradient(function, arguments),
            Callable::Integrand(integral) => self.call_integrand(integral, &arguments[0].operand.value),
            Callable::Pipeline(stages) => {
                if let Some(name) = arguments.iter().find_map(|argument| argument.name.as_ref()) {
                    return self.fail_at(name.span, "a pipeline takes no named arguments");
                }
                let operands = arguments.into_iter().map(|argument| argument.operand).collect();
                let last = stages.iter().try_fold(operands, |operands: Vec<Operand>, stage| {
                    Ok(vec![Operand { value: self.stage(stage.op, stage.each, &operands)?, span: self.here() }])
                })?;
                last.first().map_or_else(|| self.fail("this pipeline needs an argument"), |last| Ok(last.value.clone()))
            }
            Callable::Closure(closure) | Callable::Itself(closure) => {
                let parameters = closure.function.parameters.iter();
                let parameters: Vec<(&str, bool)> =
                    parameters.map(|own| (&*own.name.name, own.default.is_none())).collect();
                let given = self.match_arguments(&closure.name, &parameters, arguments)?;
                self.call_mapped(closure, matches!(callable, Callable::Itself(_)), given)
            }
        }
    }

    /// The argument for each parameter, which is a name and whether it is required.
    pub fn match_arguments(
        &mut self,
        function: &str,
        parameters: &[(&str, bool)],
        arguments: Vec<Argument>,
    ) -> Checked<Vec<Option<Operand>>> {
        let (mut given, count) = (vec![None; parameters.len()], arguments.len());
        let names = || parameters.iter().map(|(name, _)| *name);
        let usage = || format!("it is called as `{function}({})`", names().collect::<Vec<_>>().join(", "));
        for (position, Argument { name, operand }) in arguments.into_iter().enumerate() {
            let slot = match &name {
                Some(Ident { name, span }) => match names().position(|own| own == &**name) {
                    Some(slot) => slot,
                    None => {
                        let message = format!("`{function}` has no parameter `{name}`");
                        return self.refuse_at(*span, message, suggest::among(name, names(), "parameters"));
                    }
                },
                None if position < parameters.len() => position,
                None => {
                    let (most, plural) = (parameters.len(), if parameters.len() == 1 { "" } else { "s" });
                    return self.refuse(format!("`{function}` takes {most} argument{plural}, not {count}"), usage());
                }
            };
            let span = operand.span;
            if given[slot].replace(operand).is_some() {
                return self.fail_at(span, format!("`{}` is given twice", parameters[slot].0));
            }
        }
        match parameters.iter().zip(&given).find(|((_, is_required), given)| *is_required && given.is_none()) {
            Some(((missing, _), _)) => self.refuse(format!("`{function}` needs a value for `{missing}`"), usage()),
            None => Ok(given),
        }
    }

    /// Maps over the leading axes of the arguments that have more than their annotations name.
    fn call_mapped(&mut self, closure: &Rc<Closure>, is_itself: bool, given: Vec<Option<Operand>>) -> Checked<Value> {
        let leading = closure.function.parameters.iter().zip(&given).map(|(parameter, given)| {
            let (Some(ty), Some(given)) = (&parameter.annotation, given) else { return Vec::new() };
            let mut shape = self.shape(&given.value);
            shape.truncate(shape.len().saturating_sub(declared_rank(ty)));
            shape
        });
        let leading: Vec<Vec<Id>> = leading.collect();
        let shape = self.broadcast(&leading)?;
        let (indices, result) = self.each_of(&shape, &mut |this, indices| {
            let items = given.iter().zip(&leading).map(|(given, own)| {
                let (Operand { value, span }, at) = (given.as_ref()?, this.stretch(own, indices));
                Some(Operand { value: this.item(value, &at), span: *span })
            });
            let items: Vec<Option<Operand>> = items.collect();
            this.call_closure(closure, is_itself, &items)
        })?;
        match &result {
            Value::Nothing => Ok(result),
            // The factors of a stack of matrices are a tuple of stacks, as in NumPy.
            Value::Group(tuple) if tuple.names.is_none() && self.modules.is_standard(closure.function.span.file) => {
                Ok(tuple.with_parts(self.all(tuple.parts.iter(), |this, part| this.gather(&indices, part))?))
            }
            _ => self.gather(&indices, &result),
        }
    }

    /// [`Self::each`] over every axis of a shape.
    fn each_of(
        &mut self,
        shape: &[Id],
        body: &mut dyn FnMut(&mut Self, &[Id]) -> Checked<Value>,
    ) -> Checked<(Vec<Id>, Value)> {
        let Some((&extent, rest)) = shape.split_first() else { return Ok((Vec::new(), body(self, &[])?)) };
        let (index, (inner, value)) = self.each(extent, &mut |this, index| {
            this.each_of(rest, &mut |this, inner| body(this, &[&[index], inner].concat()))
        })?;
        Ok(([vec![index], inner].concat(), value))
    }

    fn call_closure(&mut self, closure: &Rc<Closure>, is_itself: bool, given: &[Option<Operand>]) -> Checked<Value> {
        self.calls += 1;
        if self.callers.len() > DEEPEST_CALL {
            let message = format!("the calls of `{}` nest without end", closure.name);
            return self.refuse(message, "a function can repeat by calling itself, under its own name");
        }
        if self.calls > MOST_CALLS {
            let help = "every call is compiled where it stands; repeat work with a loop instead";
            return if self.calls > MOST_CALLS + 1 {
                Err(Failed)
            } else {
                self.refuse("this program makes too many distinct calls", help)
            };
        }
        if is_itself {
            return self.call_itself(closure, given);
        }
        if !closure.is_recursive.get() {
            let start = self.checkpoint();
            let result = self.inline(closure, given);
            if !closure.is_recursive.get() {
                return result;
            }
            self.rewind(&start);
        }
        self.call_recursive(closure, given)
    }

    pub fn inline(&mut self, closure: &Rc<Closure>, given: &[Option<Operand>]) -> Checked<Value> {
        self.inside(closure, given, |this, arguments| {
            let result = this.function_body(&closure.name, &closure.function.body)?;
            this.note(|| Note::Call { function: closure.function.span, arguments, result: result.clone() });
            Ok(result)
        })
    }

    /// Runs `work` in a new frame of the function, with the value of each parameter.
    pub fn inside<T>(
        &mut self,
        closure: &Rc<Closure>,
        given: &[Option<Operand>],
        work: impl FnOnce(&mut Self, Vec<Value>) -> Checked<T>,
    ) -> Checked<T> {
        let path = self.path();
        let is_standard = self.modules.is_standard(closure.function.span.file);
        let arguments = closure.function.parameters.iter().zip(given).filter(|_| is_standard);
        let arguments = arguments.filter_map(|(own, given)| Some((own.name.name.clone(), given.as_ref()?.span)));
        let arguments = arguments.map(|(name, span)| (name, self.as_the_user_wrote(span))).collect();
        let frame = Frame {
            scopes: closure.scopes.clone(),
            captured: closure.scopes.len(),
            call: Some(CallSite {
                name: closure.name.clone(),
                span: self.here(),
                is_users: !self.frame.is_standard,
                definition: closure.function.span,
                arguments,
            }),
            is_standard,
            place: self.next_place(),
            ..Frame::new(Flow::new(&mut self.graph, path))
        };
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        self.open_scope(ScopeKind::Function);
        if closure.names_itself {
            let itself = Held::Value(Value::Function(Callable::Itself(closure.clone())));
            let variable = self.variable(itself, Role::Imported, closure.function.span);
            self.scope_mut().imports.insert(closure.name.clone(), variable);
        }
        let values = closure.function.parameters.iter().zip(given).map(|(parameter, given)| {
            let mut operand = match (given, &parameter.default) {
                (None, Some(default)) => Operand { value: self.expr(default)?, span: default.span },
                (given, _) => given.clone().ok_or(Failed)?,
            };
            if let Some(ty) = &parameter.annotation {
                operand.value =
                    self.at(operand.span, |this| this.annotated(&operand.value, ty, &parameter.name.name, true))?;
            }
            self.define(&parameter.name.name, parameter.name.span, Ok(operand.value.clone()), Role::Parameter);
            Ok(operand.value)
        });
        let result = values.collect::<Checked<Vec<Value>>>().and_then(|values| work(self, values));
        let has_drawn = self.frame.draws > 0;
        self.frame = self.callers.pop().expect("the caller's frame was put there above");
        self.frame.draws += u64::from(has_drawn);
        result
    }

    /// What tells the next draw of random numbers, or the next call that makes one, from all others.
    pub fn next_place(&self) -> u64 {
        // SplitMix64, written out so that no other crate's version decides a program's random numbers.
        let state = self.frame.place.wrapping_add((self.frame.draws + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        state ^ (state >> 31)
    }

    /// One stage of a pipeline, applied `each` axes in.
    fn stage(&mut self, op: StageOp, each: usize, operands: &[Operand]) -> Checked<Value> {
        if each > 0 {
            let rows = self.zip(operands)?;
            let (index, item) = self.each(self.shape(&rows)[0], &mut |this, index| {
                let row = this.item(&rows, &[index]);
                let items = row
                    .as_group()
                    .iter()
                    .flat_map(|row| row.parts.iter().zip(operands))
                    .map(|(value, whole)| Operand { value: value.clone(), span: whole.span })
                    .collect::<Vec<_>>();
                this.stage(op, each - 1, &items)
            })?;
            return self.gather(&[index], &item);
        }
        match (op, operands) {
            (StageOp::Unary(op), [operand]) => self.unary(op, operand),
            (StageOp::Binary(BinaryOp::Subtract), [operand]) => self.unary(UnaryOp::Negate, operand),
            (StageOp::Binary(op), [first, rest @ ..]) if !rest.is_empty() => {
                let combine = |left: Operand, right| Ok(Operand { value: self.binary(op, &left, right)?, ..left });
                Ok(rest.iter().try_fold(first.clone(), combine)?.value)
            }
            (StageOp::Reduce(reducer), _) => {
                let arguments = operands.iter().map(|operand| Argument { name: None, operand: operand.clone() });
                self.call_reducer(reducer, arguments.collect())
            }
            _ => {
                let needed = if matches!(op, StageOp::Unary(_)) { "one value" } else { "two values" };
                self.fail(format!("a stage of this pipeline needs {needed}, but is given {}", operands.len()))
            }
        }
    }
}
