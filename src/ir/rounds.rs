//! Takes several turns of a loop as one. The loop has no condition.

use super::{Binary, Graph, Id, Loop};

impl Graph {
    /// The states after some turns, the first of which has the count `first`.
    pub fn several_turns(&mut self, repeat: &Loop, first: Id, turns: i64) -> Vec<Id> {
        let params = [&[repeat.counter], &repeat.states[..]].concat();
        (0..turns).fold(repeat.states.clone(), |states, turn| {
            let values = [vec![self.with(Binary::Add, first, turn)], states].concat();
            self.substitute_all(&repeat.next, &params, &values)
        })
    }

    /// A loop of whole rounds of `turns`, and a node with the results of `id`, which goes on to take any turns left over.
    pub fn in_rounds(&mut self, id: Id, turns: i64) -> (Loop, Id) {
        let repeat = Loop::from_operands(&self.open(id));
        let [rounds, left] = [Binary::Div, Binary::Mod].map(|op| self.with(op, self.extent(repeat.counter), turns));
        let [round, counter] = [rounds, left].map(|extent| self.new_index(extent));
        let [start, done] = [round, rounds].map(|count| self.with(Binary::Mul, count, turns));
        let joined = Loop { counter: round, next: self.several_turns(&repeat, start, turns), ..repeat.clone() };
        let mut results = self.repeat(&joined);
        if self.known_int(left) != Some(0) {
            let count = self.add(done, counter);
            let next = self.several_turns(&repeat, count, 1);
            results = self.repeat(&Loop { counter, initial: results, next, ..repeat });
        }
        (joined, self[results[0]].operands[0])
    }
}
