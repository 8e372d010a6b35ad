//! Proves one test of integers from another, which removes the check of an index that an `IF` has guarded.

use super::{Binary, Graph, Id, Op, Polynomial, Scalar, Unary};

/// How deeply a proof looks into `∧`, `∨` and `¬`.
const DEPTH: u32 = 4;

impl Graph {
    /// Whether `a ∨ b` is sure to hold.
    pub(super) fn proves_either(&self, a: Id, b: Id) -> bool {
        [(a, b), (b, a)].into_iter().any(|(failed, goal)| {
            let mut facts = Vec::new();
            self.add_facts(failed, false, DEPTH, &mut facts);
            !facts.is_empty() && self.follows(goal, &facts, DEPTH)
        })
    }

    /// Adds polynomials that are not negative wherever the test has this outcome.
    fn add_facts(&self, test: Id, holds: bool, depth: u32, facts: &mut Vec<Polynomial>) {
        match (self[test].op, &self[test].operands[..], holds) {
            _ if depth == 0 => {}
            (Op::Unary(Unary::Not), &[inner], _) => self.add_facts(inner, !holds, depth - 1, facts),
            (Op::Binary(Binary::And), parts, true) | (Op::Binary(Binary::Or), parts, false) => {
                parts.iter().for_each(|&part| self.add_facts(part, holds, depth - 1, facts));
            }
            _ => facts.extend(self.margin(test, holds)),
        }
    }

    fn follows(&self, goal: Id, facts: &[Polynomial], depth: u32) -> bool {
        match self[goal].op {
            _ if depth == 0 => false,
            Op::Binary(Binary::And) => self[goal].operands.iter().all(|&part| self.follows(part, facts, depth - 1)),
            Op::Binary(Binary::Lt | Binary::Le) => self
                .margin(goal, true)
                .is_some_and(|margin| facts.iter().any(|fact| margin.clone().plus(-1, fact).interval(self).low >= 0)),
            _ => false,
        }
    }

    /// A polynomial that is not negative exactly where a comparison has this outcome.
    fn margin(&self, test: Id, holds: bool) -> Option<Polynomial> {
        let (Op::Binary(op), &[a, b]) = (self[test].op, &self[test].operands[..]) else { return None };
        if self[a].ty != Scalar::I64 {
            return None;
        }
        let (a, b, is_strict) = match (op, holds) {
            (Binary::Lt | Binary::Le, true) => (a, b, op == Binary::Lt),
            (Binary::Lt | Binary::Le, false) => (b, a, op == Binary::Le),
            (Binary::Ne, true) | (Binary::Eq, false) if self.proves_at_most(a, 0, b) => (a, b, true),
            (Binary::Ne, true) | (Binary::Eq, false) if self.proves_at_most(b, 0, a) => (b, a, true),
            _ => return None,
        };
        Some(self.exact(b).plus(-1, &self.exact(a)).offset(-i64::from(is_strict)))
    }
}
