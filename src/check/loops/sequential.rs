//! A loop whose turns run one after another.

use super::fresh::Fresh;
use super::turn::Turn;
use super::{Carried, Form, Plan};
use crate::check::checker::{Checked, Checker, Failed};
use crate::check::flow::{Exit, Jump};
use crate::check::scope::{Held, Role};
use crate::check::value::Value;
use crate::ir::{Id, IdMap, Loop, Op, Scalar, Scatter};

/// The states of a loop that is being put together.
#[derive(Default)]
struct Slots {
    states: Vec<Id>,
    initial: Vec<Id>,
    next: Vec<Id>,
}

impl Slots {
    fn push(&mut self, state: Id, initial: Id, next: Id) {
        self.states.push(state);
        self.initial.push(initial);
        self.next.push(next);
    }
}

impl Checker<'_> {
    /// The node behind any bindings.
    pub fn origin(&self, mut node: Id) -> Id {
        while let Op::Binding(_) = self.graph[node].op {
            node = self.graph[node].operands[0];
        }
        node
    }

    pub(super) fn finish_in_turn(&mut self, plan: &Plan, turn: &Turn) -> Checked<()> {
        let (id, mut slots) = (plan.open.id, Slots::default());
        let (mut steady, mut steady_values) = (Vec::new(), Vec::new());
        for (position, &state) in turn.states.params.iter().enumerate() {
            let is_fixed_size = !self.graph[state].depends_on_any(&turn.states.params[..turn.states.sizes]);
            if self.origin(turn.next[position]) == state && is_fixed_size {
                steady.push(state);
                steady_values.push(turn.initial[position]);
            } else {
                slots.push(state, turn.initial[position], turn.next[position]);
            }
        }

        // Without effects the loop has a chain of its own, so that its results do not depend on what went before.
        let (always, has_effects) = (self.graph.bool(true), self.effects.len() > turn.start.effects && !self.muted);
        let mut token = always;
        if turn.token.0 == turn.token.1 {
            steady.push(turn.token.0);
            steady_values.push(always);
        } else {
            token = turn.token.0;
            slots.push(token, if has_effects { self.token } else { always }, turn.token.1);
        }

        let stops: Vec<&Exit> =
            turn.ends.iter().filter(|end| end.jump != Jump::Continue(id) && end.jump != Jump::Skip(id)).collect();
        let path = self.path();
        let mut condition = self.graph.and(path, turn.condition);
        if !stops.is_empty() {
            let is_done = self.flag(&mut slots, &stops);
            let goes_on = self.graph.not(is_done);
            condition = self.graph.and(condition, goes_on);
        }
        let mut onward: Vec<(Jump, Id, Checked<Value>)> = Vec::new();
        for stop in stops.iter().filter(|stop| stop.jump != Jump::Break(id)) {
            if onward.iter().all(|(jump, ..)| *jump != stop.jump) {
                let alike: Vec<&Exit> = stops.iter().copied().filter(|other| other.jump == stop.jump).collect();
                let value =
                    self.value_of_exits(&alike).and_then(|value| self.last_value(&mut slots, turn, &alike, &value));
                onward.push((stop.jump, self.flag(&mut slots, &alike), value));
            }
        }
        let mut fresh = self.fresh_names(plan, turn);
        let mut counts = Vec::new();
        for Fresh { variable, is_bound, .. } in &mut fresh {
            let Held::Value(value) = &variable.held else { continue };
            variable.held = Held::of(match plan.form {
                Form::For { .. } if stops.is_empty() => Ok(self.collect_each(&mut slots, turn.counter, value)),
                Form::For { .. } => Ok(self.collect_some(&mut slots, &mut counts, *is_bound, value)),
                _ => self.last_value(&mut slots, turn, &stops, value),
            });
        }

        let Slots { states, initial, mut next } = slots;
        next.push(condition);
        let mut next = self.graph.substitute_all(&next, &steady, &steady_values);
        let condition = next.pop().unwrap_or(condition);
        let results =
            self.run_in_turn(Loop { counter: turn.counter, states: states.clone(), initial, condition, next });
        let last: IdMap<Id> = states.into_iter().zip(results).chain(steady.into_iter().zip(steady_values)).collect();
        let after = |state: Id| last.get(&state).copied().unwrap_or(state);

        self.token =
            if has_effects && token != always { after(token) } else { self.graph.and(self.token, after(token)) };
        self.define_carried(turn, &turn.states.params.iter().map(|&state| after(state)).collect::<Vec<_>>());
        for fresh in fresh {
            let value = fresh.variable.held.value().map(|value| value.map_nodes(0, after));
            self.define_fresh(plan, fresh, value);
        }
        let is_endless = !matches!(plan.form, Form::For { .. })
            && self.graph.as_bool(turn.condition) == Some(true)
            && stops.iter().all(|stop| stop.jump != Jump::Break(id));
        if is_endless && onward.is_empty() {
            self.warn("this loop never ends", "leave it with `BREAK`");
        }
        self.frame.flow.has_ended |= is_endless && !onward.is_empty();
        for (jump, flag, value) in onward {
            self.jump_if(after(flag), jump, value.map(|value| value.map_nodes(0, after)));
        }
        Ok(())
    }

    /// The last value of each state.
    fn run_in_turn(&mut self, mut repeat: Loop) -> Vec<Id> {
        let slices: Vec<_> = (0..repeat.states.len()).map(|position| self.narrow(&mut repeat, position)).collect();
        let results = self.graph.repeat(&repeat);
        // The loop's condition includes the path.
        for (&last, &initial) in results.iter().zip(&repeat.initial) {
            if self.graph[last].rank > 0 {
                self.note_guarded(last, initial);
            }
        }
        results
            .into_iter()
            .zip(slices)
            .map(|(last, slice)| slice.map_or(last, |slice| self.widen(&slice, last)))
            .collect()
    }

    /// Binds the carried variables to their values after the loop, which are a node for each state.
    pub(super) fn define_carried(&mut self, turn: &Turn, results: &[Id]) {
        for (write, value) in turn.names.iter().zip(turn.states.values_from(results)) {
            let role = self.local(write.name).map(|own| own.role).filter(|&role| role != Role::Collected);
            self.define(write.name, write.span, Ok(value), role.unwrap_or(Role::Plain));
        }
    }

    pub(super) fn any_taken(&mut self, exits: &[&Exit]) -> Id {
        let never = self.graph.bool(false);
        exits.iter().fold(never, |any, exit| self.graph.or(any, exit.when))
    }

    /// A state that says whether the last turn took one of these exits.
    fn flag(&mut self, slots: &mut Slots, exits: &[&Exit]) -> Id {
        let next = self.any_taken(exits);
        let is_flag = |position: &usize| {
            slots.next[*position] == next && self.graph.as_bool(slots.initial[*position]) == Some(false)
        };
        if let Some(position) = (0..slots.next.len()).find(is_flag) {
            return slots.states[position];
        }
        let state = self.graph.new_state(Scalar::Bool, &[]);
        slots.push(state, self.graph.bool(false), next);
        state
    }

    fn value_of_exits(&mut self, exits: &[&Exit]) -> Checked<Value> {
        let (last, earlier) = exits.split_last().ok_or(Failed)?;
        earlier
            .iter()
            .rev()
            .fold(last.value.clone(), |later, exit| self.merge_values(exit.when, exit.value.clone(), later))
    }

    /// States that hold `value` as it was when one of `exits` was taken.
    fn last_value(&mut self, slots: &mut Slots, turn: &Turn, exits: &[&Exit], value: &Value) -> Checked<Value> {
        let mut carried = Carried::new(vec![self.placeholder(value, turn.counter)]);
        let (when, values) = (self.any_taken(exits), [vec![value.clone()]]);
        let mut states = self.states(&carried);
        while self.settle(&mut carried, &states, &values, turn.counter).is_wider {
            states = self.states(&carried);
        }
        let initial = self.state_operands(&carried, &states, &carried.initial).ok_or(Failed)?;
        let next = self.state_operands(&carried, &states, &values[0]).ok_or(Failed)?;
        for ((&state, initial), next) in states.params.iter().zip(initial).zip(next) {
            slots.push(state, initial, self.graph.select(when, next, state));
        }
        Ok(states.values.remove(0))
    }

    /// States that hold `value` for every turn.
    fn collect_each(&mut self, slots: &mut Slots, counter: Id, value: &Value) -> Value {
        let when = self.graph.bool(true);
        value.map_nodes(1, |node| {
            let (ty, shape) =
                (self.graph[node].ty, [vec![self.graph.extent(counter)], self.graph.shape(node)].concat());
            let state = self.graph.new_state(ty, &shape);
            slots.push(state, self.graph.zeros(ty, &shape), self.put_row(state, counter, when, node));
            state
        })
    }

    /// States that hold `value` for each turn at which `when` holds. Names that are bound alike share one of `counts`.
    fn collect_some(&mut self, slots: &mut Slots, counts: &mut Vec<[Id; 3]>, when: Id, value: &Value) -> Value {
        let zero = self.graph.int(0);
        let [_, count, longer] = counts.iter().copied().find(|[own, ..]| *own == when).unwrap_or_else(|| {
            let (count, added) = (self.graph.new_size_state(), self.graph.cast(when, Scalar::I64));
            let longer = self.graph.add(count, added);
            slots.push(count, zero, longer);
            counts.push([when, count, longer]);
            [when, count, longer]
        });
        value.map_nodes(1, |node| {
            let (ty, shape) = (self.graph[node].ty, self.graph.shape(node));
            let state = self.graph.new_state(ty, &[&[count], &shape[..]].concat());
            let grown = self.graph.grow(state, longer);
            slots.push(
                state,
                self.graph.zeros(ty, &[&[zero], &shape[..]].concat()),
                self.put_row(grown, count, when, node),
            );
            state
        })
    }

    pub fn put_row(&mut self, base: Id, index: Id, when: Id, row: Id) -> Id {
        let binders = self.graph.new_indices(&self.graph.shape(row));
        let (value, indices) = (self.element(row, &binders), [&[index], &binders[..]].concat());
        self.graph.scatter(Scatter { combine: None, binders, base, when, value, indices })
    }
}
