//! Branches and sequential loops inside a kernel.

use super::{Lowered, Lowering, Unfit, Value};
use crate::ir::{Binary, Constant, Id, IdSet, Loop};
use crate::kernel::{Block, Expr, Memory, Reg, Stmt};
use crate::schedule::Target;

/// Numbers of turns.
const BRIEF_LOOP: i64 = 1 << 10;
const LONG_LOOP: i64 = 1 << 16;

impl Lowering<'_> {
    pub(super) fn count_of(&mut self, index: Id) -> Lowered<Reg> {
        let extent = self.graph.extent(index);
        self.compute(&[extent])?;
        Ok(self.reg_as(extent, self.narrow_type(extent)))
    }

    /// A loop in which each lane takes every value of `index`.
    pub(super) fn each(&mut self, index: Id, fill: impl FnOnce(&mut Self) -> Lowered) -> Lowered {
        let count = self.count_of(index)?;
        let reg = self.new_reg(self.type_of(count));
        let body = self.block(|this| {
            this.values.insert(index, Value::Reg(reg));
            fill(this)
        })?;
        self.push(Stmt::For { index: reg, count, body });
        Ok(())
    }

    /// Choices on one condition. Either side may overwrite the `spent` arrays.
    pub(super) fn branch(&mut self, choices: &[Id], spent: IdSet) -> Lowered {
        let condition = self.reg(self.graph[choices[0]].operands[0]);
        let (arrays, scalars): (Vec<Id>, Vec<Id>) = choices.iter().partition(|&&id| self.graph[id].rank > 0);
        let mut variables = Vec::new();
        for &id in &scalars {
            let zero = self.constant(Constant { ty: self.narrow_type(id), bits: 0 });
            variables.push(self.variable(zero));
        }
        let mut sides = Vec::new();
        for side in [1, 2] {
            let of = |this: &Self, ids: &[Id]| ids.iter().map(|&id| this.graph[id].operands[side]).collect::<Vec<_>>();
            sides.push(self.nested(spent.clone(), |this| {
                this.compute_last(&of(this, choices))?;
                for (value, &variable) in of(this, &scalars).into_iter().zip(&variables) {
                    let value = this.reg_as(value, this.type_of(variable));
                    this.push(Stmt::Set(variable, value));
                }
                Ok(of(this, &arrays).into_iter().map(|array| this.memory(array)).collect::<Vec<_>>())
            })?);
        }
        let mut free: Vec<(Id, Memory)> = spent.iter().map(|&array| (array, self.memory(array))).collect();
        for (position, &id) in arrays.iter().enumerate() {
            let [then, otherwise] = [1, 2].map(|side| self.graph.shape(self.graph[id].operands[side]));
            if then != otherwise {
                return Err(Unfit);
            }
            // An array that is dead holds the result, if a side leaves it there and no other result lies there.
            let is_usable = |&(_, memory): &(Id, Memory)| {
                let holders = || {
                    sides
                        .iter()
                        .flat_map(|(_, memories)| memories.iter().enumerate())
                        .filter(|(_, other)| **other == memory)
                };
                holders().next().is_some() && holders().all(|(holder, _)| holder == position)
            };
            let memory = match free.iter().position(is_usable) {
                Some(found) => free.remove(found).1,
                None => self.new_array(id)?,
            };
            for (block, memories) in &mut sides {
                block.extend(self.block(|this| this.copy(memory, memories[position], this.graph[id].operands[1]))?);
            }
            self.values.insert(id, Value::Array(memory));
            self.owned.insert(id);
        }
        scalars.iter().zip(variables).for_each(|(&id, variable)| self.values.insert(id, Value::Reg(variable)));
        let [then, otherwise] = [0, 1].map(|side| std::mem::take(&mut sides[side].0));
        self.push(Stmt::If { condition, then, otherwise });
        Ok(())
    }

    pub(super) fn local_loop(&mut self, id: Id, spent: &IdSet) -> Lowered {
        let repeat = Loop::from_operands(&self.graph[id].operands);
        let read_inside: IdSet =
            self.graph.nodes_within(id).iter().flat_map(|&inner| self.graph[inner].operands.clone()).collect();
        let mut places = Vec::new();
        for &initial in &repeat.initial {
            let is_shared = repeat.initial.iter().chain(&repeat.next).filter(|&&other| other == initial).count() > 1;
            let is_spent = spent.contains(&initial) && !is_shared && !read_inside.contains(&initial);
            places.push(if self.graph[initial].rank > 0 { Some(self.writable(initial, is_spent)?) } else { None });
        }
        let results = self.repeat(id, &places)?;
        self.values.insert(id, Value::Results(self.loop_results.len()));
        self.loop_results.push(results);
        Ok(())
    }

    /// Runs a loop whose array states start in `places`, and gives the last states.
    pub(super) fn repeat(&mut self, id: Id, places: &[Option<Memory>]) -> Lowered<Vec<Value>> {
        let repeat = Loop::from_operands(&self.graph.open(id));
        if repeat.changes_sizes(self.graph) {
            return Err(Unfit);
        }
        let mut states = Vec::new();
        for (&initial, place) in repeat.initial.iter().zip(places) {
            states.push(place.map(Value::Array).unwrap_or_else(|| {
                let first = self.reg_as(initial, self.graph[initial].ty);
                Value::Reg(self.variable(first))
            }));
        }
        let enter = |this: &mut Self| {
            repeat.states.iter().zip(&states).for_each(|(&state, &value)| this.values.insert(state, value))
        };
        let turns = self.graph.extent(repeat.counter);
        let is_long = match self.lane {
            Some(_) => self.graph.estimate(turns) > LONG_LOOP as f64,
            None => self.may_exceed(turns, LONG_LOOP),
        };
        // CUDA can stop only a `While`.
        if self.graph.as_bool(repeat.condition) == Some(true) && !(is_long && self.machine.target == Target::Gpu) {
            self.each(repeat.counter, |this| {
                enter(this);
                this.turn(&repeat, &states)
            })?;
            return Ok(states);
        }
        let limit = self.count_of(repeat.counter)?;
        let zero = self.integer(self.type_of(limit), 0);
        let counter = self.variable(zero);
        let (head, (condition, body)) = self.nested(IdSet::default(), |this| {
            enter(this);
            this.values.insert(repeat.counter, Value::Reg(counter));
            let condition = this.goes_on(&repeat, counter, limit)?;
            let body = this.block(|this| {
                this.turn(&repeat, &states)?;
                if this.is_counted(&repeat) {
                    let one = this.integer(this.type_of(counter), 1);
                    let next = this.apply(Binary::Add, counter, one);
                    this.push(Stmt::Set(counter, next));
                }
                Ok(())
            })?;
            Ok((condition, body))
        })?;
        self.push(Stmt::While { head, condition, body, is_brief: !self.may_exceed(turns, BRIEF_LOOP) });
        Ok(states)
    }

    fn is_endless(&self, repeat: &Loop) -> bool {
        self.graph.known_int(self.graph.extent(repeat.counter)) == Some(i64::MAX)
    }

    fn is_counted(&self, repeat: &Loop) -> bool {
        !self.is_endless(repeat)
            || repeat.next.iter().chain([&repeat.condition]).any(|&id| self.graph[id].depends_on(repeat.counter))
    }

    /// Whether to take another turn. A condition that reads the counter is computed only while that is in range.
    fn goes_on(&mut self, repeat: &Loop, counter: Reg, limit: Reg) -> Lowered<Reg> {
        if self.is_endless(repeat) {
            // The body may want again any array that the condition makes.
            self.compute_for(&[repeat.condition], false)?;
            return Ok(self.reg(repeat.condition));
        }
        let in_range = self.apply(Binary::Lt, counter, limit);
        let goes_on = self.variable(in_range);
        let then = self.block(|this| {
            this.compute(&[repeat.condition])?;
            let holds = this.reg(repeat.condition);
            this.push(Stmt::Set(goes_on, holds));
            Ok(())
        })?;
        self.push(Stmt::If { condition: in_range, then, otherwise: Block::new() });
        Ok(goes_on)
    }

    /// Computes the next states, and then replaces all at once.
    fn turn(&mut self, repeat: &Loop, states: &[Value]) -> Lowered {
        if self.graph.as_constant(repeat.condition).is_none() {
            let holds = self.constant(Constant::from_int(self.graph[repeat.condition].ty, 1));
            self.values.insert(repeat.condition, Value::Reg(holds));
        }
        self.owned.extend(repeat.states.iter().filter(|&&state| self.graph[state].rank > 0));
        self.replaces.extend(repeat.next.iter().copied().zip(repeat.states.iter().copied()));
        self.compute_last(&repeat.next)?;
        let mut values = Vec::new();
        for (&next, &state) in repeat.next.iter().zip(states) {
            let value = match state {
                Value::Reg(variable) => Value::Reg(self.reg_as(next, self.type_of(variable))),
                _ => self.value(next),
            };
            values.push(match value {
                _ if value == state || !states.contains(&value) => value,
                Value::Reg(other) => Value::Reg(self.define(self.type_of(other), Expr::Copy(other))),
                _ => Value::Array(self.writable(next, false)?),
            });
        }
        for ((&state, value), &like) in states.iter().zip(values).zip(&repeat.states) {
            match (state, value) {
                (Value::Array(to), Value::Array(from)) => self.copy(to, from, like)?,
                (Value::Reg(variable), Value::Reg(value)) if variable != value => self.push(Stmt::Set(variable, value)),
                _ => {}
            }
        }
        Ok(())
    }
}
