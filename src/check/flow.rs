//! Branches and jumps. Both sides of a branch are checked, and their variables are merged by selection.

use super::checker::{Checked, Checker, Failed};
use super::loops::{Moment, writes_to};
use super::scope::{Held, Variable, Variables};
use super::suggest;
use super::value::Value;
use crate::diagnostic::Diagnostic;
use crate::ir::{Graph, Id, Scalar};
use crate::syntax::tree::{Body, Branch, Expr, Ident, Name};

/// Where control is, within a function's body or one turn of a loop.
#[derive(Clone)]
pub struct Flow {
    pub id: u32,
    /// Whether the program enters that body, and any expression that is open in it.
    pub entered: Id,
    /// Whether it gets from the start of the body to this statement.
    pub reached: Id,
    /// Whether every way to this statement has jumped away.
    pub has_ended: bool,
    /// The jumps so far. At most one of them is taken.
    pub exits: Vec<Exit>,
    /// The loops that a jump may leave, outermost first.
    pub loops: Vec<OpenLoop>,
    pub may_return: bool,
    /// How many `IF` statements are open.
    pub branches: usize,
}

#[derive(Clone)]
pub struct OpenLoop {
    pub label: Option<Name>,
    pub id: u32,
    /// The loop that `BREAK` leaves: under several binders, that of the first.
    pub statement: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Jump {
    Break(u32),
    /// A turn that runs to its end ends with this too.
    Continue(u32),
    /// Ends a turn whose item the filter left out.
    Skip(u32),
    Return,
}

#[derive(Clone)]
pub struct Exit {
    pub jump: Jump,
    pub when: Id,
    pub made: Moment,
    pub variables: Variables,
    pub value: Checked<Value>,
}

/// The state after one side of a branch.
struct Side {
    variables: Variables,
    reached: Id,
    has_ended: bool,
    has_jumps: bool,
    value: Checked<Value>,
}

impl Flow {
    pub fn new(graph: &mut Graph, entered: Id) -> Self {
        Flow {
            id: graph.unique(),
            entered,
            reached: graph.bool(true),
            has_ended: false,
            exits: Vec::new(),
            loops: Vec::new(),
            may_return: false,
            branches: 0,
        }
    }
}

impl Checker<'_> {
    /// One `bool`.
    pub fn condition(&mut self, expr: &Expr) -> Checked<Id> {
        let value = self.value(expr)?;
        self.at(expr.span, |this| match value.as_tensor() {
            Some(tensor) if this.graph[tensor.re].rank == 0 => this.truth(tensor, "a condition"),
            _ => {
                let (text, found) = (this.quote(expr.span), this.a_value(&value));
                let help = format!("write `all({text})` or `any({text})`, or choose element by element with `where`");
                this.refuse(format!("a condition must be one `bool`, but this is {found}"), help)
            }
        })
    }

    /// Stands for a condition that has failed, so that what it guards is still checked.
    pub fn unknown_condition(&mut self) -> Id {
        self.graph.new_state(Scalar::Bool, &[])
    }

    /// A function is compiled for its arguments, so code in it that they rule out need not make sense for them.
    pub fn is_ruled_out(&self, condition: Id) -> bool {
        self.frame.call.is_some() && self.graph.as_bool(condition) == Some(false)
    }

    /// Runs `work`, and if `is_excused` and it fails, undoes it.
    pub fn excusing<T>(&mut self, is_excused: bool, work: impl FnOnce(&mut Self) -> Checked<T>) -> Option<Checked<T>> {
        if !is_excused {
            return Some(work(self));
        }
        let start = self.checkpoint();
        let result = work(self);
        if result.is_err() || self.has_errors_since(&start) {
            self.rewind(&start);
            return None;
        }
        self.diagnostics.truncate(start.diagnostics);
        Some(result)
    }

    pub fn if_expr(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> Checked<Value> {
        let test = self.value(condition);
        if let Some(array) = test.as_ref().ok().filter(|test| test.as_tensor().is_none() || test.rank(&self.graph) > 0)
        {
            let (then, otherwise) = self.operands(then, otherwise)?;
            return self.choose_elements(array, &then.value, &otherwise.value);
        }
        let test = test.and_then(|test| self.at(condition.span, |this| this.truth(test.tensors()[0], "a condition")));
        let holds = test.unwrap_or_else(|_| self.unknown_condition());
        // This is how the standard library chooses by type and by size: the other side has no say in the result's type.
        if let Some(holds) = self.graph.as_bool(holds).filter(|_| self.frame.is_standard) {
            return self.expr(if holds { then } else { otherwise });
        }
        let fails = self.graph.not(holds);
        let [then, otherwise] = [(holds, then), (fails, otherwise)].map(|(condition, side)| {
            self.excusing(self.is_ruled_out(condition), |this| this.assuming(condition, |this| this.expr(side)))
        });
        let value = match (then, otherwise) {
            (Some(then), Some(otherwise)) => self.merge_values(holds, then, otherwise),
            (then, otherwise) => then.or(otherwise).unwrap_or(Err(Failed)),
        };
        if self.is_seeking_base_case() { value } else { test.and(value) }
    }

    pub fn merge_values(&mut self, condition: Id, then: Checked<Value>, otherwise: Checked<Value>) -> Checked<Value> {
        match (then, otherwise) {
            (Ok(then), Ok(otherwise)) => match self.choose_as_compiled(condition, &then, &otherwise) {
                Some(value) => Ok(value),
                None => self.sides_differ(&then, &otherwise),
            },
            (then, otherwise) if self.is_seeking_base_case() => then.or(otherwise),
            _ => Err(Failed),
        }
    }

    /// [`Self::choose`], for which a side that is ruled out may have any type.
    fn choose_as_compiled(&mut self, condition: Id, then: &Value, otherwise: &Value) -> Option<Value> {
        self.choose(condition, then, otherwise).or_else(|| {
            let holds = self.graph.as_bool(condition).filter(|_| self.frame.call.is_some())?;
            Some(if holds { then } else { otherwise }.clone())
        })
    }

    pub fn if_statement(&mut self, branches: &[Branch], otherwise: Option<&Body>, is_value: bool) -> Checked<Value> {
        let Some((first, rest)) = branches.split_first() else {
            return otherwise.map_or(Ok(Value::Nothing), |body| self.statements(&body.statements, is_value));
        };
        let holds = self.condition(&first.condition).unwrap_or_else(|_| self.unknown_condition());
        let (fails, before) = (self.graph.not(holds), self.scope().variables.clone());
        let start = self.now();
        let mut then = self.side(holds, |this| this.statements(&first.body.statements, is_value));
        // Further stores go on from those of the first side, which do nothing unless that side is taken.
        let later_bodies = || rest.iter().map(|branch| &branch.body).chain(otherwise);
        let goes_on = |name: &Name| then.has_ended || later_bodies().any(|body| writes_to(body, name));
        self.scope_mut().variables = self.caught_up(&before, &then.variables, start, goes_on);
        let middle = self.now();
        let mut other = self.side(fails, |this| this.if_statement(rest, otherwise, is_value));
        self.scope_mut().variables = before.clone();
        if then.has_jumps || other.has_jumps {
            let never = self.graph.bool(false);
            let [a, b] = [&then, &other].map(|side| if side.has_ended { never } else { side.reached });
            self.frame.flow.reached = self.graph.or(a, b);
        }
        self.frame.flow.has_ended = then.has_ended && other.has_ended;
        if then.has_ended || other.has_ended {
            let live = if then.has_ended { other } else { then };
            self.scope_mut().variables = live.variables;
            return live.value;
        }
        then.variables = self.caught_up(&then.variables, &other.variables, middle, |_| true);
        other.variables = self.caught_up(&other.variables, &then.variables, start, |_| true);
        self.scope_mut().variables = self.merge_variables(holds, &then.variables, &other.variables, &before);
        match (&then.value, &other.value) {
            (Ok(Value::Nothing), Ok(_)) | (Ok(_), Ok(Value::Nothing))
                if self.graph.as_bool(holds).is_none() || self.frame.call.is_none() =>
            {
                Ok(Value::Nothing)
            }
            _ => self.merge_values(holds, then.value, other.value),
        }
    }

    /// Checks one side of a branch, and goes back to the state before it, but for the jumps that it made.
    fn side(&mut self, condition: Id, work: impl FnOnce(&mut Self) -> Checked<Value>) -> Side {
        let (before, outer, exits) =
            (self.scope().variables.clone(), self.frame.flow.reached, self.frame.flow.exits.len());
        self.frame.flow.reached = self.graph.and(outer, condition);
        self.frame.flow.branches += 1;
        let value = self.excusing(self.is_ruled_out(condition), work);
        let flow = &mut self.frame.flow;
        flow.branches -= 1;
        let (reached, has_jumps) = (std::mem::replace(&mut flow.reached, outer), flow.exits.len() > exits);
        let has_ended = std::mem::take(&mut flow.has_ended) || value.is_none();
        let variables = std::mem::replace(&mut self.scope_mut().variables, before);
        Side { variables, reached, has_ended, has_jumps, value: value.unwrap_or(Ok(Value::Nothing)) }
    }

    fn merge_variables(
        &mut self,
        condition: Id,
        then: &Variables,
        otherwise: &Variables,
        before: &Variables,
    ) -> Variables {
        let version = |side: &Variables, name: &Name| side.get(name).map(|variable| variable.version);
        let mut changed = [then.apart_from(otherwise), otherwise.apart_from(then)].concat();
        changed.retain(|(name, _)| version(then, name) != version(otherwise, name));
        changed.sort_by_key(|(_, variable)| (variable.first, std::cmp::Reverse(variable.version)));
        let mut merged = then.clone();
        let mut seen = Vec::new();
        for (name, latest) in changed {
            if seen.contains(&name) {
                continue;
            }
            seen.push(name);
            let outer = self.find_own(name).map(|variable| variable.held.clone());
            let [a, b] = [then, otherwise].map(|side| side.get(name).map(|own| own.held.clone()).or(outer.clone()));
            let held = self.merge_held(condition, name, latest, a, b);
            let held = match held {
                Held::Unusable(error) if before.get(name).is_some_and(|old| old.held.value().is_some()) => {
                    self.report(Diagnostic { notes: Vec::new(), ..Diagnostic::clone(&error) });
                    Held::Failed
                }
                held => held,
            };
            let variable = Variable { first: latest.first, ..self.variable(held, latest.role, latest.span) };
            merged.insert(name.clone(), variable);
        }
        merged
    }

    /// What a name holds after a branch, from what it holds on each side.
    pub fn merge_held(
        &mut self,
        condition: Id,
        name: &str,
        latest: &Variable,
        a: Option<Held>,
        b: Option<Held>,
    ) -> Held {
        match (a, b) {
            (Some(Held::Value(a)), Some(Held::Value(b))) => match self.choose_as_compiled(condition, &a, &b) {
                Some(value) => Held::Value(self.distinct(&value)),
                None => Held::unusable(
                    format!(
                        "`{name}` is `{}` after one branch, and `{}` after another",
                        self.type_name(&a),
                        self.type_name(&b)
                    ),
                    "a name keeps one type across an `IF`; give the other value a name of its own",
                    latest.span,
                ),
            },
            (Some(Held::Failed), Some(held)) | (Some(held), Some(Held::Failed)) if self.is_seeking_base_case() => held,
            (Some(Held::Failed), _) | (_, Some(Held::Failed)) => Held::Failed,
            (Some(Held::Unusable(error)), _) | (_, Some(Held::Unusable(error))) => Held::Unusable(error),
            _ => Held::unusable(
                format!("`{name}` is bound in only some branches"),
                format!("bind `{name}` in every branch, with an `ELSE`, or before the `IF`"),
                latest.span,
            ),
        }
    }

    /// Jumps if `condition` holds.
    pub fn jump_if(&mut self, condition: Id, jump: Jump, value: Checked<Value>) {
        let (reached, fails) = (self.frame.flow.reached, self.graph.not(condition));
        let (when, variables) = (self.graph.and(reached, condition), self.scope().variables.clone());
        let made = self.now();
        self.frame.flow.exits.push(Exit { jump, when, made, variables, value });
        self.frame.flow.reached = self.graph.and(reached, fails);
    }

    pub fn jump(&mut self, jump: Jump, value: Checked<Value>) {
        let always = self.graph.bool(true);
        self.jump_if(always, jump, value);
        self.frame.flow.has_ended = true;
    }

    /// The loop that a `BREAK` or a `CONTINUE` means.
    pub fn loop_named(&mut self, keyword: &str, label: Option<&Ident>) -> Checked<OpenLoop> {
        let loops = &self.frame.flow.loops;
        let is_meant = |open: &&OpenLoop| label.is_none_or(|label| open.label.as_ref() == Some(&label.name));
        match (loops.iter().rfind(is_meant), label) {
            (Some(open), _) => Ok(open.clone()),
            (None, Some(Ident { name, span })) => {
                let help =
                    suggest::among(name, loops.iter().filter_map(|open| open.label.as_deref()), "named loops here");
                self.refuse_at(*span, format!("no loop around this is named `{name}`"), help)
            }
            (None, None) => self.refuse(
                format!("`{keyword}` stands outside any loop"),
                "it cannot leave a function, a block, or braces that are a value",
            ),
        }
    }

    pub fn function_body(&mut self, name: &str, body: &Body) -> Checked<Value> {
        self.frame.flow.may_return = true;
        let mut value = self.statements(&body.statements, true);
        // A last line that binds a name has the value that it binds.
        if let Some((bound, span)) = body.statements.last().and_then(super::statement::bound_name)
            && !self.frame.flow.has_ended
            && self.frame.flow.exits.iter().all(|exit| !matches!(exit.value, Ok(Value::Nothing)))
        {
            value = value.and_then(|_| self.read(bound, span));
        }
        let mut exits = std::mem::take(&mut self.frame.flow.exits);
        if self.frame.flow.has_ended {
            value = exits.pop().map_or(Err(Failed), |last| last.value);
        }
        let is_nothing = |value: &Checked<Value>| matches!(value, Ok(Value::Nothing));
        exits.into_iter().rev().try_fold(value, |later, exit| {
            if is_nothing(&later) != is_nothing(&exit.value) && later.is_ok() && exit.value.is_ok() {
                let last = body.statements.last().map_or(body.span, |last| last.span);
                let message = format!("`{name}` gives a value on some paths, but not on all");
                return self.refuse_at(last, message, "end it with the value for the case that no `RETURN` is reached");
            }
            Ok(self.at(body.span, |this| this.merge_values(exit.when, exit.value, later)))
        })?
    }

    /// Runs `work` where no jump may leave it.
    pub fn enclosed<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let path = self.path();
        let inner = Flow { branches: self.frame.flow.branches, ..Flow::new(&mut self.graph, path) };
        let outer = std::mem::replace(&mut self.frame.flow, inner);
        let result = work(self);
        self.frame.flow = outer;
        result
    }
}
