//! Branches, loops and recursion on the host.

use shimmer_runtime::plan::{Function, Slot, Step};

use super::Host;
use crate::ir::{Id, Loop, Op, Recursive};

/// A recursive function whose body is being scheduled.
#[derive(Clone)]
pub struct OpenFunction {
    number: usize,
    params: Vec<Id>,
    results: Vec<Id>,
}

impl Host {
    /// The steps that `fill` adds, in a block that has the given parameters too.
    fn block<T>(&mut self, params: &[(Id, Slot)], fill: impl FnOnce(&mut Self) -> T) -> (Vec<Step>, T) {
        let (outer_steps, mark, outer_params) = (std::mem::take(&mut self.steps), self.slots.mark(), self.params.len());
        for &(param, slot) in params {
            self.params.push(param);
            self.slots.insert(param, slot);
        }
        let result = fill(self);
        self.slots.forget_since(mark);
        self.params.truncate(outer_params);
        (std::mem::replace(&mut self.steps, outer_steps), result)
    }

    pub(super) fn new_slots(&mut self, count: usize) -> Vec<Slot> {
        (0..count).map(|_| self.new_slot()).collect()
    }

    /// Computes `values`, and puts each in its slot.
    fn assign(&mut self, slots: &[Slot], values: &[Id]) {
        let values = self.compute(values);
        let pairs = slots.iter().zip(values).map(|(&to, value)| (to, self.slot(value))).collect();
        self.steps.push(Step::Share(pairs));
    }

    /// Notes a node that has several results. Its own slot only says that it is done.
    fn finish(&mut self, id: Id, results: Vec<Slot>) {
        let done = self.new_slot();
        self.slots.insert(id, done);
        self.results.insert(id, results);
    }

    /// Choices on one condition.
    pub(super) fn branch(&mut self, choices: &[Id]) {
        let (condition, results) = (self.slot(self.graph[choices[0]].operands[0]), self.new_slots(choices.len()));
        let [then, otherwise] = [1, 2].map(|side| {
            let values: Vec<Id> = choices.iter().map(|&id| self.graph[id].operands[side]).collect();
            self.block(&[], |this| this.assign(&results, &values)).0
        });
        self.steps.push(Step::If { condition, then, otherwise });
        choices.iter().zip(results).for_each(|(&id, slot)| self.slots.insert(id, slot));
    }

    pub(super) fn repeat(&mut self, id: Id) {
        let results = self.whole_loop(id).unwrap_or_else(|| self.turn_by_turn(id));
        self.finish(id, results);
    }

    fn turn_by_turn(&mut self, id: Id) -> Vec<Slot> {
        let repeat = Loop::from_operands(&self.graph.open(id));
        let (counter, states) = (self.new_slot(), self.new_slots(repeat.states.len()));
        self.assign(&states, &repeat.initial);
        for (&state, &next) in repeat.states.iter().zip(&repeat.next) {
            let is_host_code =
                |id: Id| !self.graph[id].depends_on_any(&repeat.states) || matches!(self.graph[id].op, Op::Effect(_));
            let sources = self.graph.reachable(&[next], |id| !is_host_code(id));
            let from_arrays = sources.iter().any(|&source| matches!(self.graph[source].op, Op::Index | Op::Reduce(_)));
            self.on_accelerator.insert(state, self.machine.is_gpu() && from_arrays && self.graph[state].ty.is_float());
        }
        let limit = self.size(self.graph.extent(repeat.counter));
        let params: Vec<(Id, Slot)> =
            repeat.states.iter().copied().zip(states.clone()).chain([(repeat.counter, counter)]).collect();
        let (head, (condition, body)) = self.block(&params, |this| {
            let condition = (this.graph.as_bool(repeat.condition) != Some(true)).then(|| {
                let holds = this.compute(&[repeat.condition])[0];
                let slot = this.slot(holds);
                this.slots.insert(repeat.condition, slot);
                slot
            });
            (condition, this.block(&[], |this| this.assign(&states, &repeat.next)).0)
        });
        self.steps.push(Step::Loop { counter, limit, head, condition, body });
        states
    }

    pub(super) fn recursive(&mut self, id: Id) {
        let Recursive { function, params, arguments, results } = self.graph.open_recursive(id);
        let number = self.schedule.plan.functions.len();
        self.schedule.plan.functions.push(Function::default());
        self.functions.insert(function, OpenFunction { number, params: params.clone(), results: results.clone() });
        let first_slot = self.schedule.plan.slots;
        let (param_slots, result_slots) = (self.new_slots(params.len()), self.new_slots(results.len()));
        let bound: Vec<(Id, Slot)> = params.into_iter().zip(param_slots.clone()).collect();
        let (body, ()) = self.block(&bound, |this| this.assign(&result_slots, &results));
        let frame = first_slot..self.schedule.plan.slots;
        self.schedule.plan.functions[number] = Function { frame, params: param_slots, body, results: result_slots };
        let slots = self.new_slots(results.len());
        self.call(id, number, &arguments, &slots);
        self.finish(id, slots);
    }

    fn call(&mut self, id: Id, function: usize, arguments: &[Id], results: &[Slot]) {
        let arguments = arguments.iter().map(|&argument| self.slot(argument)).collect();
        let origin = self.origin(id);
        self.steps.push(Step::Call { function, arguments, results: results.to_vec(), origin });
    }

    pub(super) fn recurse(&mut self, id: Id, function: u32) {
        let (operands, open) = (self.graph[id].operands.clone(), self.functions[&function].clone());
        let (condition, slots) = (self.slot(operands[0]), self.new_slots(open.results.len()));
        let (then, ()) = self.block(&[], |this| this.call(id, open.number, &operands[2..], &slots));
        // With no call the results are never used, but they may be read. Sizes that vary are results too, and so 0.
        let (otherwise, ()) = self.block(&[], |this| {
            let mut zeros = Vec::new();
            for &result in &open.results {
                let (ty, mut shape) = (this.graph[result].ty, this.graph.shape(result));
                let zero = this.graph.int(0);
                shape
                    .iter_mut()
                    .filter(|size| this.graph[**size].depends_on_any(&open.params))
                    .for_each(|size| *size = zero);
                zeros.push(this.graph.zeros(ty, &shape));
            }
            this.assign(&slots, &zeros);
        });
        self.steps.push(Step::If { condition, then, otherwise });
        self.finish(id, slots);
    }
}
