//! One turn of a loop, as a function of its counter and its states.

use super::writes::{self, Home, Write};
use super::{Carried, Form, MOST_PASSES, Plan, States};
use crate::check::checker::{Checked, Checker, Checkpoint, Failed};
use crate::check::flow::{Exit, Flow, Jump};
use crate::check::index::Selection;
use crate::check::scope::{Held, Role, ScopeKind, Variable, Variables};
use crate::check::store::{Change, Target, defining_binders, field_path};
use crate::check::value::Value;
use crate::diagnostic::Diagnostic;
use crate::ir::{Id, Loop, Scalar};
use crate::syntax::tree::{Name, PatternKind, Stmt, StmtKind};

pub struct Turn<'t> {
    pub start: Checkpoint,
    pub counter: Id,
    /// Whether the turn runs, as far as `WHILE` says.
    pub condition: Id,
    /// The first write of each carried variable.
    pub names: Vec<Write<'t>>,
    pub states: States,
    /// A node for each of the states' parameters, before the loop and after a turn.
    pub initial: Vec<Id>,
    pub next: Vec<Id>,
    /// The token at the start of the turn, and at its end.
    pub token: (Id, Id),
    /// The variables at the start of the turn.
    pub before: Variables,
    /// The ways in which the turn ends.
    pub ends: Vec<Exit>,
}

/// The body, checked once.
struct Pass {
    counter: Id,
    condition: Id,
    states: States,
    token: (Id, Id),
    before: Variables,
    ends: Vec<Exit>,
    outcome: Checked<()>,
}

impl Checker<'_> {
    /// Checks the body until the types and the sizes of what it carries stay as they are.
    pub(super) fn settled_turn<'t>(
        &mut self,
        plan: &Plan<'t>,
        body: &mut dyn FnMut(&mut Self) -> Checked<()>,
    ) -> Checked<Turn<'t>> {
        let (names, initial) = self.carried_variables(plan)?;
        let (mut carried, start) = (Carried::new(initial), self.checkpoint());
        let mut model = None;
        for _ in 0..=MOST_PASSES {
            self.rewind(&start);
            let mut pass = self.pass(plan, &names, &carried, model.as_ref(), body);
            if self.write_items_back(plan, &names, &mut carried, &mut pass)? {
                continue;
            }
            let value_at = |end: &Exit, write: &Write| end.variables.get(write.name)?.held.value().cloned();
            let at_end = |end: &Exit| {
                let values = names.iter().zip(&pass.states.values);
                values.map(|(write, state)| value_at(end, write).unwrap_or(state.clone())).collect()
            };
            let nexts: Vec<Vec<Value>> = pass.ends.iter().map(at_end).collect();
            let change = self.settle(&mut carried, &pass.states, &nexts, pass.counter);
            if change.is_wider {
                continue;
            }
            if let Some((position, next)) = change.mismatch {
                return Err(self.changes_type(&names[position], &carried.initial[position], &next, &pass.ends));
            }
            pass.outcome?;
            if pass.ends.iter().any(|end| names.iter().any(|write| value_at(end, write).is_none())) {
                return Err(Failed);
            }
            let Pass { counter, condition, states, token, before, ends, .. } = pass;
            let initial = self.state_operands(&carried, &states, &carried.initial).ok_or(Failed)?;
            let mut next = states.params.clone();
            for (position, (end, values)) in ends.iter().zip(&nexts).enumerate().rev() {
                let operands = self.state_operands(&carried, &states, values).ok_or(Failed)?;
                let is_last = position + 1 == ends.len();
                let merged = operands.into_iter().zip(next).map(|(own, later)| match is_last {
                    true => own,
                    false if self.extends(later, own, end.made) => later,
                    false => self.graph.select(end.when, own, later),
                });
                next = merged.collect();
            }
            let repeat = Loop { counter, states: states.params.clone(), initial, condition, next };
            if self.needs_history(&start, &repeat)? && model.is_none() {
                model = Some(repeat);
                continue;
            }
            let Loop { initial, next, .. } = repeat;
            return Ok(Turn { start, counter, condition, names, states, initial, next, token, before, ends });
        }
        self.rewind(&start);
        self.fail("the types in this loop do not settle: they differ on each turn")
    }

    fn changes_type(&mut self, write: &Write, initial: &Value, next: &Value, ends: &[Exit]) -> Failed {
        let (name, before, after) = (write.name, self.type_name(initial), self.type_name(next));
        let span = ends.last().and_then(|end| end.variables.get(name)).map_or(write.span, |variable| variable.span);
        let help = match (initial.as_tensor(), next.as_tensor()) {
            (Some(a), Some(b))
                if self.graph[a.re].rank == self.graph[b.re].rank && self.common_kind(a, b).is_some() =>
            {
                format!("convert it before the loop, with `{name} := {}({name})`", self.kind_name(self.kind(b)))
            }
            _ => "a name keeps one type across a loop; give the new value a name of its own".to_owned(),
        };
        self.report(
            Diagnostic::error(span, format!("`{name}` enters the loop as `{before}`, but becomes `{after}`"))
                .help(help),
        )
    }

    /// The variables that pass from turn to turn, and their values now. Any other that the body binds starts afresh.
    fn carried_variables<'t>(&mut self, plan: &Plan<'t>) -> Checked<(Vec<Write<'t>>, Vec<Value>)> {
        let (mut names, mut initial) = (Vec::<Write>::new(), Vec::new());
        for write in &plan.writes {
            let name = write.name;
            let Some(variable) = self.find_own(name).cloned().filter(|_| names.iter().all(|own| own.name != name))
            else {
                continue;
            };
            let is_bound = plan.writes.iter().any(|other| other.name == name && other.is_binding);
            let reads_first = match plan.form {
                Form::While(condition) if crate::check::mentions::expr_reads(condition, name) => Some(true),
                _ => writes::reads_first(plan.statements, name, &|store| self.stores_whole(store, plan)),
            };
            let is_carried = match (self.local(name).is_some(), &variable.held) {
                (false, _) => is_bound && reads_first.unwrap_or(self.scope().kind == ScopeKind::Block),
                (true, Held::Unusable(_)) => false,
                (true, _) => variable.role != Role::Collected || reads_first.unwrap_or(!is_bound),
            };
            if is_carried {
                initial.push(self.read(name, write.span)?);
                names.push(*write);
            } else if reads_first != Some(true) {
                self.remove(name);
            }
        }
        Ok((names, initial))
    }

    /// Whether every subscript of a store in the loop is an index of its own.
    fn stores_whole(&self, store: &Stmt, plan: &Plan) -> bool {
        let StmtKind::Store { place, .. } = &store.kind else { return false };
        let is_bound = |name: &Name| {
            let is_item = match plan.form {
                Form::For { binder, .. } => binder.pattern.names().iter().any(|(own, _)| *own == name),
                _ => false,
            };
            is_item || self.find_own(name).is_some() || plan.binds(name)
        };
        defining_binders(place).is_some_and(|binders| {
            binders.iter().all(|binder| {
                binder.source.is_some() || matches!(&binder.pattern.kind, PatternKind::Name(name) if !is_bound(name))
            })
        })
    }

    fn pass(
        &mut self,
        plan: &Plan,
        names: &[Write],
        carried: &Carried,
        model: Option<&Loop>,
        body: &mut dyn FnMut(&mut Self) -> Checked<()>,
    ) -> Pass {
        let extent = match &plan.form {
            Form::For { source, .. } => self.shape(&source.value)[0],
            _ => self.graph.int(i64::MAX),
        };
        let counter = self.graph.new_index(extent);
        let (states, token) = (self.states(carried), self.graph.new_state(Scalar::Bool, &[]));
        let (path, has_turns, always) = (self.path(), self.has_turns(&[counter]), self.graph.bool(true));
        let entered = self.graph.and(path, has_turns);
        let mut flow = Flow::new(&mut self.graph, entered);
        flow.may_return = self.frame.flow.may_return;
        flow.loops = [&self.frame.flow.loops[..], std::slice::from_ref(&plan.open)].concat();
        let (outer_flow, outer_token) =
            (std::mem::replace(&mut self.frame.flow, flow), std::mem::replace(&mut self.token, token));
        let outer_variables = self.scope().variables.clone();
        self.turns.push(counter);
        let histories = self.histories.len();
        if let Some(model) = model {
            self.open_history(model, counter, &states.params);
        }

        for (write, state) in names.iter().zip(&states.values) {
            let role = self.local(write.name).map(|own| own.role).filter(|&role| role != Role::Collected);
            self.define(write.name, write.span, Ok(state.clone()), role.unwrap_or(Role::Plain));
        }
        let started = self.start_turn(plan, names, counter);
        let before = self.scope().variables.clone();
        let outcome = body(self);
        if !self.frame.flow.has_ended {
            self.jump(Jump::Continue(plan.open.id), Ok(Value::Nothing));
        }

        self.turns.pop();
        self.histories.truncate(histories);
        self.scope_mut().variables = outer_variables;
        let ends = std::mem::replace(&mut self.frame.flow, outer_flow).exits;
        let token = (token, std::mem::replace(&mut self.token, outer_token));
        Pass {
            counter,
            condition: started.unwrap_or(always),
            states,
            token,
            before,
            ends,
            outcome: started.and(outcome),
        }
    }

    /// Binds the item, or tests the condition. Gives what must hold for the turn to run.
    fn start_turn(&mut self, plan: &Plan, names: &[Write], counter: Id) -> Checked<Id> {
        let always = self.graph.bool(true);
        match &plan.form {
            Form::Repeat => Ok(always),
            Form::While(condition) => {
                let (token, effects) = (self.token, self.effects.len());
                let holds = self.condition(condition)?;
                if self.effects.len() > effects {
                    let fails = self.graph.not(holds);
                    self.jump_if(fails, Jump::Break(plan.open.id), Ok(Value::Nothing));
                    return Ok(always);
                }
                self.frame.flow.entered = self.graph.and(self.frame.flow.entered, holds);
                // The checks of the last test belong to no turn, so the test itself carries them.
                Ok(if self.token == token { holds } else { self.graph.and(holds, self.token) })
            }
            Form::For { binder, source, .. } => {
                let (item, role) = (self.item(&source.value, &[counter]), Role::Item(source.span));
                // An item that is written back is read from its home, where an earlier turn may have changed it.
                let homes = self.written_homes(plan, names);
                let homes: Vec<_> = homes
                    .iter()
                    .map(|(name, home)| (*name, self.at_home(&self.scope().variables, home).cloned()))
                    .collect();
                self.bind_pattern(&binder.pattern, Ok(item), role)?;
                for (name, array) in homes {
                    let Some(array) = array.filter(|array| array.rank(&self.graph) > 0) else { continue };
                    let index = self.confine(counter, self.shape(&array)[0]);
                    let item = self.item(&array, &[index]);
                    self.define(name, binder.pattern.span, Ok(item), role);
                }
                Ok(always)
            }
        }
    }

    /// The items that the body changes, with their homes.
    fn written_homes<'t>(&self, plan: &Plan<'t>, names: &[Write]) -> Vec<(&'t Name, Home<'t>)> {
        let Form::For { binder, .. } = plan.form else { return Vec::new() };
        let mut homes = writes::homes(binder);
        homes.retain(|(item, home)| {
            plan.changes_item(item) && *item != home.root && names.iter().any(|write| write.name == home.root)
        });
        homes
    }

    fn at_home<'v>(&self, variables: &'v Variables, home: &Home) -> Option<&'v Value> {
        let root = variables.get(home.root)?.held.value();
        home.fields.iter().fold(root, |value, field| value?.as_group()?.field(&field.name))
    }

    /// Puts each changed item back in its home, at every end of the turn. Tells whether a home needs new fields first.
    fn write_items_back(
        &mut self,
        plan: &Plan,
        names: &[Write],
        carried: &mut Carried,
        pass: &mut Pass,
    ) -> Checked<bool> {
        let Form::For { binder, source, .. } = &plan.form else { return Ok(false) };
        let homes = self.written_homes(plan, names);
        for (item, _) in binder.pattern.names() {
            let Some(old) = pass.before.get(item) else { continue };
            for position in 0..pass.ends.len() {
                let Some(new) =
                    pass.ends[position].variables.get(item).filter(|new| new.version != old.version).cloned()
                else {
                    continue;
                };
                let Some((_, home)) = homes.iter().find(|(own, _)| *own == item) else {
                    let (text, error) = (self.quote(source.span), format!("this would change only a copy, `{item}`"));
                    let help = format!("items are written back only to a variable of this scope: bind `{text}` to one");
                    return self.refuse_at(new.span, error, help);
                };
                let (old, item) = (self.held_value(&old.held, new.span)?, self.held_value(&new.held, new.span)?);
                let root = names.iter().position(|write| write.name == home.root).ok_or(Failed)?;
                let write = plan.writes.iter().find(|write| write.name == home.root).ok_or(Failed)?;
                if let Some(wider) = self.with_new_fields(&carried.initial[root], &home.fields, &item, pass.counter) {
                    carried.replace(root, wider);
                    return Ok(true);
                }
                let variable = pass.ends[position].variables.get(home.root).cloned().ok_or(Failed)?;
                let whole = self.held_value(&variable.held, new.span)?;
                let store = |this: &mut Self, array: &Value| {
                    this.put_changed(array, pass.counter, &old, &item, (source.span, ""))
                };
                let whole = self.at(write.span, |this| {
                    this.within(&[pass.counter], |this| this.at_fields(&whole, &home.fields, store))
                })?;
                let variables = &mut pass.ends[position].variables;
                variables.insert(home.root.clone(), Variable { held: Held::Value(whole), ..variable });
            }
        }
        Ok(false)
    }

    fn at_fields(
        &mut self,
        whole: &Value,
        fields: &[&crate::syntax::tree::Ident],
        change: impl FnOnce(&mut Self, &Value) -> Checked<Value>,
    ) -> Checked<Value> {
        let Some((field, rest)) = fields.split_first() else { return change(self, whole) };
        let record = whole.as_group().ok_or(Failed)?;
        let position = self.field_position(record, &field.name, field.span, field.span)?;
        Ok(record.with_part(position, self.at_fields(&record.parts[position], rest, change)?))
    }

    /// `whole` with zeros for each field that `item` has and the array at `fields` lacks, if there is any.
    fn with_new_fields(
        &mut self,
        whole: &Value,
        fields: &[&crate::syntax::tree::Ident],
        item: &Value,
        first: Id,
    ) -> Option<Value> {
        let record = whole.as_group()?;
        if let Some((field, rest)) = fields.split_first() {
            return Some(
                record.with_field(&field.name, self.with_new_fields(record.field(&field.name)?, rest, item, first)?),
            );
        }
        let mut wider = None;
        for (name, part) in item.as_group()?.fields() {
            let column = match record.field(name) {
                Some(column) => self.with_new_fields(column, &[], part, first),
                None if part.is_data() => {
                    let (zeros, index) = (self.placeholder(part, first), self.graph.new_index(self.shape(whole)[0]));
                    self.gather(&[index], &zeros).ok()
                }
                None => None,
            };
            if let Some(column) = column {
                wider = Some(wider.as_ref().unwrap_or(whole).as_group()?.with_field(name, column));
            }
        }
        wider
    }

    /// `array` with the parts of its item that differ from `old` replaced by those of `new`.
    fn put_changed(
        &mut self,
        array: &Value,
        counter: Id,
        old: &Value,
        new: &Value,
        (root, fields): (crate::source::Span, &str),
    ) -> Checked<Value> {
        if let (Value::Group(columns), Value::Group(old), Value::Group(new)) = (array, old, new)
            && let (Some(old), Some(new)) = (columns.matching(old), columns.matching(new))
        {
            let parts = columns.parts.iter().zip(old.iter().zip(&new));
            let parts = parts.enumerate().map(|(position, (column, (old, new)))| {
                self.put_changed(column, counter, old, new, (root, &field_path(fields, columns, position)))
            });
            return Ok(columns.with_parts(parts.collect::<Checked<_>>()?));
        }
        let [before, after] =
            [old, new].map(|value| value.nodes().into_iter().map(|node| self.origin(node)).collect::<Vec<_>>());
        if before == after {
            return Ok(array.clone());
        }
        let selection =
            Selection { indices: vec![self.confine(counter, self.shape(array)[0])], ..Selection::default() };
        let target = Target { outer: Vec::new(), when: self.graph.bool(true), selection };
        self.descend(array, target, &[], &Change { op: None, value: new, root, fields })
    }
}
