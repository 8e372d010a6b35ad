//! Bringing two values to one type, and choosing between them.

use crate::check::checker::{Checked, Checker};
use crate::check::value::{Tensor, Value};
use crate::ir::Id;

impl Checker<'_> {
    /// Both values with one structure, and the same types and ranks in it. Their sizes may still differ.
    pub fn unify(&mut self, a: &Value, b: &Value) -> Option<(Value, Value)> {
        let takes_type =
            |this: &Self, blank: &Value, other: &Value| this.is_blank(blank) && other.rank(&this.graph) > 0;
        if takes_type(self, a, b) && !self.is_blank(b) {
            return Some((self.empty_like(b), b.clone()));
        }
        if takes_type(self, b, a) && !self.is_blank(a) {
            return Some((a.clone(), self.empty_like(a)));
        }
        match (a, b) {
            _ if a.rank(&self.graph) != b.rank(&self.graph) => None,
            (&Value::Tensor(x), &Value::Tensor(y)) => {
                let kind = self.common_kind(x, y)?;
                Some((self.convert(x, kind).into(), self.convert(y, kind).into()))
            }
            (Value::Group(x), Value::Group(y)) => {
                let pairs = x.parts.iter().zip(x.matching(y)?).map(|(a, b)| self.unify(a, &b));
                let (left, right) = pairs.collect::<Option<(Vec<_>, Vec<_>)>>()?;
                Some((x.with_parts(left), x.with_parts(right)))
            }
            (Value::Function(f), Value::Function(g)) if f.is(g) => Some((a.clone(), b.clone())),
            (Value::Nothing, Value::Nothing) => Some((Value::Nothing, Value::Nothing)),
            _ => None,
        }
    }

    /// [`Self::unify`] for one or more values, which are `what`.
    pub fn unify_all(&mut self, values: &[Value], what: &str) -> Checked<Vec<Value>> {
        let mut widest = values[0].clone();
        let mut unified = Vec::new();
        // A literal can rule out a narrow type only once that has been met, which takes a second round.
        for value in values.iter().cycle().take(3 * values.len()) {
            let Some((wider, value)) = self.unify(&widest, value) else {
                let (a, b) = (self.type_name(&widest), self.type_name(value));
                return self.fail(format!("{what} must have one type, not `{a}` and `{b}`"));
            };
            widest = wider;
            unified.push(value);
        }
        Ok(unified.split_off(2 * values.len()))
    }

    /// `then` if the scalar `condition` holds, else `otherwise`. There is none if their types differ.
    pub fn choose(&mut self, condition: Id, then: &Value, otherwise: &Value) -> Option<Value> {
        let (then, otherwise) = self.unify(then, otherwise)?;
        let pairs = then.nodes().into_iter().zip(otherwise.nodes());
        Some(then.with_nodes(0, &mut pairs.map(|(a, b)| self.graph.select(condition, a, b))))
    }

    /// `where(condition, then, otherwise)`
    pub fn choose_elements(&mut self, condition: &Value, then: &Value, otherwise: &Value) -> Checked<Value> {
        self.elementwise(&[condition.clone(), then.clone(), otherwise.clone()], &mut |this, scalars| {
            let condition = this.truth(scalars[0], "a condition")?;
            let (then, otherwise): (Value, Value) = (scalars[1].into(), scalars[2].into());
            match this.choose(condition, &then, &otherwise).as_ref().and_then(Value::as_tensor) {
                Some(chosen) => Ok(chosen),
                None => this.sides_differ::<Tensor>(&then, &otherwise),
            }
        })
    }

    pub fn sides_differ<T>(&mut self, then: &Value, otherwise: &Value) -> Checked<T> {
        let message = match (then, otherwise) {
            (Value::Function(_), Value::Function(_)) => "a function cannot be chosen while the program runs".to_owned(),
            _ => format!("one branch gives `{}` and another `{}`", self.type_name(then), self.type_name(otherwise)),
        };
        self.refuse(message, "every type is fixed before the program runs, so the branches must agree")
    }
}
