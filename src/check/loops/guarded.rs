//! Stores under a branch in a loop, which must not cost a copy of the array on each turn.
//!
//! Such a store says for itself whether it is reached. Where it is not, its result is the array that it started from,
//! so the two need no selection between them, and only one value of the array is ever alive.

use crate::check::checker::Checker;
use crate::check::scope::{Held, Variables};
use crate::check::value::Value;
use crate::ir::{Id, Op};
use crate::syntax::tree::Name;

/// A point in the checking of one body.
#[derive(Clone, Copy)]
pub struct Moment {
    flow: u32,
    serial: u32,
}

/// An array that equals `base` unless the program reaches `made`.
#[derive(Clone, Copy)]
pub struct Guarded {
    base: Id,
    made: Moment,
}

impl Checker<'_> {
    pub fn now(&mut self) -> Moment {
        Moment { flow: self.frame.flow.id, serial: self.graph.unique() }
    }

    /// What a store here must include in its condition, and then be noted with [`Self::note_guarded`].
    pub fn store_guard(&mut self) -> Id {
        if self.frame.flow.loops.is_empty() { self.graph.bool(true) } else { self.frame.flow.reached }
    }

    pub fn note_guarded(&mut self, result: Id, base: Id) {
        if !self.frame.flow.loops.is_empty() && result > base {
            let made = self.now();
            self.facts.guarded.insert(result, Guarded { base, made });
        }
    }

    /// Whether `later` equals `earlier` wherever the program reaches no store that was checked after `since`.
    pub fn extends(&self, later: Id, earlier: Id, since: Moment) -> bool {
        let behind_new_bindings = |mut node: Id| {
            while matches!(self.graph[node].op, Op::Binding(number) if number > since.serial) {
                node = self.graph[node].operands[0];
            }
            node
        };
        let (mut node, earlier) = (behind_new_bindings(later), behind_new_bindings(earlier));
        while let Some(Guarded { base, made }) = self.facts.guarded.get(&node) {
            if made.flow != since.flow || made.serial < since.serial {
                break;
            }
            node = behind_new_bindings(*base);
            if node == earlier {
                return true;
            }
        }
        false
    }

    /// `variables` with each array replaced by its value in `later`, where that [extends](Self::extends) it.
    pub fn caught_up(
        &mut self,
        variables: &Variables,
        later: &Variables,
        since: Moment,
        includes: impl Fn(&Name) -> bool,
    ) -> Variables {
        let mut result = variables.clone();
        if self.frame.flow.loops.is_empty() {
            return result;
        }
        for (name, variable) in variables.apart_from(later).into_iter().filter(|(name, _)| includes(name)) {
            let Some(latest) = later.get(name) else { continue };
            let Some((own, other)) = variable.held.value().zip(latest.held.value()) else { continue };
            let mut others = other.nodes().into_iter();
            let value: Value = own
                .map_nodes(0, |node| others.next().filter(|&other| self.extends(other, node, since)).unwrap_or(node));
            if value.nodes() != own.nodes() {
                let mut caught_up = latest.clone();
                (caught_up.held, caught_up.version) = (Held::Value(value), since.serial);
                result.insert(name.clone(), caught_up);
            }
        }
        result
    }
}
