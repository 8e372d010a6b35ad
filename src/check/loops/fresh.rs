//! The names that a loop's body binds first: which are collected, which keep their last value, and which stay inside.

use super::turn::Turn;
use super::{Form, Plan};
use crate::check::checker::{Checked, Checker};
use crate::check::flow::{Exit, Jump};
use crate::check::path::Complaint;
use crate::check::scope::{Held, Role, Variable};
use crate::check::value::Value;
use crate::ir::Id;
use crate::syntax::tree::{Name, Reducer};

/// A name that the body binds first, and what it holds when a turn ends.
pub struct Fresh {
    pub name: Name,
    pub variable: Variable,
    /// Whether the turn bound it.
    pub is_bound: Id,
}

impl Checker<'_> {
    /// The names that the body binds first. Each holds what the loop is to keep of a turn, or why it keeps nothing.
    pub(super) fn fresh_names(&mut self, plan: &Plan, turn: &Turn) -> Vec<Fresh> {
        let mut names: Vec<(&Name, &Variable)> = Vec::new();
        for (name, variable) in turn.ends.iter().rev().flat_map(|end| end.variables.apart_from(&turn.before)) {
            let is_fresh = turn
                .before
                .get(name)
                .is_none_or(|old| old.version != variable.version && matches!(old.held, Held::Unusable(_)));
            if is_fresh && names.iter().all(|(own, _)| *own != name) {
                names.push((name, variable));
            }
        }
        names.sort_by_key(|(_, variable)| variable.first);
        let fresh = |(name, latest): (&Name, &Variable)| {
            let (held, is_bound) = self.kept_of_turn(plan, turn, name, latest);
            Fresh { name: name.clone(), variable: Variable { held, ..latest.clone() }, is_bound }
        };
        names.into_iter().map(fresh).collect()
    }

    fn kept_of_turn(&mut self, plan: &Plan, turn: &Turn, name: &Name, latest: &Variable) -> (Held, Id) {
        let (id, always) = (plan.open.id, self.graph.bool(true));
        let unusable = |why: &str, help: &str| (Held::unusable(format!("`{name}` {why}"), help, latest.span), always);
        let bind_first = format!("to keep its last value, bind `{name}` before the loop");
        let is_for = matches!(plan.form, Form::For { .. });
        let counts = |end: &&Exit| {
            if is_for { end.jump != Jump::Skip(id) } else { end.jump != Jump::Continue(id) && end.jump != Jump::Return }
        };
        let (with, without): (Vec<&Exit>, Vec<&Exit>) =
            turn.ends.iter().filter(counts).partition(|end| end.variables.get(name).is_some());
        // A name that is first bound on the way to a `BREAK` is bound under an `IF`.
        let is_partial =
            if is_for { without.iter().any(|end| end.jump == Jump::Continue(id)) } else { !without.is_empty() };
        let grow = format!("start with `{name} := []` before the loop, and `append` to it; or {bind_first}");
        let held_at = |end: &Exit| end.variables.get(name).map(|variable| variable.held.clone());
        let (last, earlier) = match (&plan.form, with.split_last()) {
            (Form::While(_), _) => {
                return unusable("is first bound inside a `WHILE` loop, and so stays inside it", &bind_first);
            }
            (_, Some(ends)) if !is_partial => ends,
            (Form::Repeat, _) => return unusable("is not bound on every way out of the loop", &bind_first),
            _ => return unusable("is not collected, as it is bound under an `IF` or after a `CONTINUE`", &grow),
        };
        let mut held = held_at(last).unwrap_or(Held::Failed);
        for end in earlier.iter().rev() {
            held = self.merge_held(end.when, name, latest, held_at(end), Some(held));
        }
        let missed = self.any_taken(&without);
        let is_bound = self.graph.not(missed);
        match &held {
            Held::Unusable(_) if is_for && latest.role != Role::Collected => {
                unusable("is not collected, as it is bound in only some branches, or only inside a `WHILE`", &grow)
            }
            Held::Value(value) if !value.is_data() => {
                unusable("holds a function, which cannot leave its loop", "define it before the loop")
            }
            Held::Value(value) if is_for => {
                let (value, counts) = (self.firm(value), self.any_taken(&with));
                match self.in_first_shape(&value, turn, counts) {
                    Some(tuple) => (Held::Value(tuple), is_bound),
                    None => unusable("is not collected, as its size changes from turn to turn", &bind_first),
                }
            }
            _ => (held, is_bound),
        }
    }

    /// A tuple of the value in the shape that it has on the first turn and, unless that is sure, whether this is its
    /// own shape or the turn does not count. There is none if its shape plainly changes.
    fn in_first_shape(&mut self, value: &Value, turn: &Turn, counts: Id) -> Option<Value> {
        let params = [&turn.states.params[..], &[turn.counter, turn.token.0]].concat();
        let at_first = [&turn.initial[..], &[self.graph.int(0), self.graph.bool(true)]].concat();
        let mut is_alike = self.graph.bool(true);
        let value = value.try_map(0, &mut |tensor| {
            let mut shape = self.graph.shape(tensor.re);
            for size in &mut shape {
                if self.graph.polynomial(*size).atoms().contains(&turn.counter) {
                    return Err(());
                }
                let first = self.graph.substitute(*size, &params, &at_first);
                let is_same = self.graph.equal(*size, first);
                (*size, is_alike) = (first, self.graph.and(is_alike, is_same));
            }
            Ok(self.with_shape(&tensor.into(), &shape))
        });
        let is_left_out = self.graph.not(counts);
        let is_fine = self.graph.or(is_alike, is_left_out);
        let test = (self.graph.as_bool(is_fine) != Some(true)).then(|| is_fine.into());
        Some(Value::tuple([value.ok()?].into_iter().chain(test).collect()))
    }

    /// Binds a name after its loop. A collected `value` is an array of the tuples that [`Self::in_first_shape`] makes.
    pub(super) fn define_fresh(&mut self, plan: &Plan, fresh: Fresh, value: Option<Value>) {
        let Fresh { name, variable, .. } = fresh;
        let role = if matches!(plan.form, Form::For { .. }) { Role::Collected } else { Role::Plain };
        match value {
            Some(Value::Group(tuples)) if role == Role::Collected => {
                let all = match &tuples.parts[..] {
                    [all, are_alike] => self.at(variable.span, |this| this.if_all_alike(&name, all, are_alike)),
                    parts => Ok(parts[0].clone()),
                };
                self.define(&name, variable.span, all, role);
            }
            Some(value) => self.define(&name, variable.span, Ok(value), role),
            None => self.hold(&name, variable.span, variable.held, role),
        }
    }

    /// The collected array, whose use fails the run unless every turn gave one shape. Unused, it costs nothing.
    fn if_all_alike(&mut self, name: &str, all: &Value, are_alike: &Value) -> Checked<Value> {
        let ok = self.reduce_whole(Reducer::All, are_alike)?.nodes()[0];
        let message = format!("`{name}` cannot be collected, as its size changes from turn to turn");
        let (parts, length) = ([&*message], self.shape(all)[0]);
        let length = self.checked(length, ok, &[], Complaint::new(&parts));
        let all = self.with_shape(all, &[length]);
        self.each_scalar(
            &all,
            |this, scalar| Ok(scalar.map(|part| this.checked(part, ok, &[], Complaint::new(&parts)))),
        )
    }
}
