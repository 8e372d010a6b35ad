//! Functions that call themselves, which cannot be inlined.
//!
//! The body is checked until the types of the parameters and of the result settle. The first pass knows no type for
//! an inner call, so it takes the result's from the branches that make none.

use std::rc::Rc;

use super::call::Closure;
use super::checker::{Checked, Checker, Failed};
use super::flow::Flow;
use super::loops::{Carried, MOST_PASSES, States};
use super::value::{Grade, Operand, Tensor, Value};
use crate::ir::{Binary, Id, Recursive, Scalar};

/// A recursive function whose body is being checked.
pub struct Recursion {
    closure: Rc<Closure>,
    function: u32,
    /// Whether the call is reached, the token, and a number that tells each call's random draws from the others'.
    hidden: [Id; 3],
    parameters: (Carried, States),
    /// With a state for the token, which comes first among the results.
    result: Option<(States, Id)>,
    /// The arguments of each inner call.
    calls: Vec<Vec<Value>>,
    /// How many turns were open outside it.
    turns: usize,
}

impl Checker<'_> {
    /// Whether a branch that fails may only have made a call whose type is not known yet.
    pub fn is_seeking_base_case(&self) -> bool {
        self.recursions.iter().any(|recursion| recursion.result.is_none())
    }

    pub fn call_itself(&mut self, closure: &Rc<Closure>, given: &[Option<Operand>]) -> Checked<Value> {
        closure.is_recursive.set(true);
        let Some(position) = self.recursions.iter().rposition(|open| Rc::ptr_eq(&open.closure, closure)) else {
            let is_inlined = self
                .callers
                .iter()
                .chain([&self.frame])
                .any(|frame| frame.call.as_ref().is_some_and(|call| call.definition == closure.function.span));
            // The call that is being inlined starts again, now that the function is known to be recursive.
            return if is_inlined { Err(Failed) } else { self.call_recursive(closure, given) };
        };
        let values = self.inside(closure, given, |_, values| Ok(values))?;
        let open = &mut self.recursions[position];
        open.calls.push(values.clone());
        let (function, [caller, _, _], turns) = (open.function, open.hidden, open.turns);
        let ((parameters, states), (result, token)) = (open.parameters.clone(), open.result.clone().ok_or(Failed)?);
        let arguments = self.state_operands(&parameters, &states, &values).ok_or(Failed)?;

        let mut key = self.graph.int(self.recursions[position].calls.len() as i64);
        for &turn in &self.turns[turns..] {
            let spread = self.graph.with(Binary::Mul, key, 0x5851_f42d_4c95_7f2d);
            key = self.graph.add(spread, turn);
        }
        let key = self.graph.with(Binary::Mul, key, 0x2545_f491_4f6c_dd1d);
        let (when, always) = (self.path(), self.graph.bool(true));
        let arguments = [vec![always, self.token, key], arguments].concat();
        let results = self.graph.recurse(function, when, caller, &arguments, &[&[token], &result.params[..]].concat());
        self.token = self.graph.select(when, results[0], self.token);
        Ok(result.values_from(&results[1..]).remove(0))
    }

    pub fn call_recursive(&mut self, closure: &Rc<Closure>, given: &[Option<Operand>]) -> Checked<Value> {
        let mut parameters = Carried::new(self.inside(closure, given, |_, values| Ok(values))?);
        let mut result: Option<Carried> = None;
        let (start, function) = (self.checkpoint(), self.graph.unique());
        for _ in 0..MOST_PASSES {
            self.rewind(&start);
            let (outer_token, path) = (self.token, self.path());
            let hidden = [Scalar::Bool, Scalar::Bool, Scalar::I64].map(|ty| self.graph.new_state(ty, &[]));
            let states = self.states(&parameters);
            let like = result.as_ref().map(|result| (self.states(result), self.graph.new_state(Scalar::Bool, &[])));
            let (value, calls) = self.recursive_pass(Recursion {
                closure: closure.clone(),
                function,
                hidden,
                parameters: (parameters.clone(), states.clone()),
                result: like.clone(),
                calls: Vec::new(),
                turns: self.turns.len(),
            });

            let change = self.settle(&mut parameters, &states, &calls, hidden[0]);
            let (Some(settled), Some((like, token))) = (&mut result, like) else {
                let zero = Tensor { grade: Grade::Literal, ..Tensor::fixed(self.graph.int(0)) };
                result = Some(Carried::new(vec![self.placeholder(&value.unwrap_or(zero.into()), hidden[0])]));
                continue;
            };
            if change.is_wider {
                continue;
            }
            if let Some((position, passed)) = change.mismatch {
                self.rewind(&start);
                let (name, first) = (&closure.function.parameters[position].name.name, &parameters.initial[position]);
                let (first, passed) = (self.type_name(first), self.type_name(&passed));
                let message = format!(
                    "`{}` is given `{first}` for `{name}`, and then calls itself with `{passed}`",
                    closure.name
                );
                return self.refuse(message, "a recursive call must pass the same types, and the same functions");
            }
            let values = vec![value?];
            let change = self.settle(settled, &like, std::slice::from_ref(&values), hidden[0]);
            if change.is_wider {
                continue;
            }
            let Some(results) = self.state_operands(settled, &like, &values) else {
                return self.sides_differ(&settled.initial[0], &values[0]);
            };
            let given = self.state_operands(&parameters, &states, &parameters.initial).ok_or(Failed)?;
            self.refuse_derivatives_through_calls(&start, hidden[0], &states.params, &given);
            let call = Recursive {
                function,
                params: [&hidden[..], &states.params].concat(),
                arguments: [vec![path, outer_token, self.graph.int(0)], given].concat(),
                results: [vec![self.token], results].concat(),
            };
            let results = self.graph.recursive(&call, &[&[token], &like.params[..]].concat());
            self.token = results[0];
            return Ok(like.values_from(&results[1..]).remove(0));
        }
        self.rewind(&start);
        self.fail(format!("the type of `{}` does not settle: it differs at each depth", closure.name))
    }

    /// Checks the body once. Gives its value, and the arguments of each inner call.
    fn recursive_pass(&mut self, recursion: Recursion) -> (Checked<Value>, Vec<Vec<Value>>) {
        let (closure, [is_reached, token, key]) = (recursion.closure.clone(), recursion.hidden);
        let operand = |value: &Value| Some(Operand { value: value.clone(), span: self.here() });
        let given: Vec<Option<Operand>> = recursion.parameters.1.values.iter().map(operand).collect();
        self.recursions.push(recursion);
        self.turns.push(key);
        self.token = token;
        let flow = self.frame.flow.clone();
        self.frame.flow = Flow::new(&mut self.graph, is_reached);
        let value = self.inline(&closure, &given);
        self.frame.flow = flow;
        self.turns.pop();
        (value, self.recursions.pop().map_or(Vec::new(), |recursion| recursion.calls))
    }
}
