//! The path condition, and what hangs on it: run-time checks, effects, and bodies that run once for each index.
//!
//! Any node may be computed whether or not the program reaches it. So the checker keeps a `bool` node that says
//! whether it does, and every check and effect includes that.

use shimmer_runtime::layout::Action;

use super::checker::{Checked, Checker};
use crate::ir::{Fault, FaultPiece, Id, Loop, Monoid, Scalar};

/// What a failed check says. Each reported value stands between two parts.
#[derive(Clone, Copy)]
pub struct Complaint<'t> {
    pub parts: &'t [&'t str],
    pub help: Option<&'t str>,
}

impl<'t> Complaint<'t> {
    pub const fn new(parts: &'t [&'t str]) -> Self {
        Complaint { parts, help: None }
    }

    pub const fn help(self, help: &'t str) -> Self {
        Complaint { help: Some(help), ..self }
    }

    fn fault(self) -> Fault {
        let mut message = Vec::new();
        for (position, &part) in self.parts.iter().enumerate() {
            message.extend(position.checked_sub(1).map(FaultPiece::Reported));
            message.push(FaultPiece::Text(part.to_owned()));
        }
        Fault { message, help: self.help.map(str::to_owned) }
    }
}

impl Checker<'_> {
    /// Whether the program reaches this point.
    pub fn path(&mut self) -> Id {
        self.graph.and(self.frame.flow.entered, self.frame.flow.reached)
    }

    pub fn is_unreachable(&mut self) -> bool {
        let path = self.path();
        self.known_bool(path) == Some(false)
    }

    pub fn known_bool(&self, node: Id) -> Option<bool> {
        self.graph[node].known.map(|value| value.bits != 0)
    }

    /// Runs `work` on code that is reached only if `condition` holds.
    pub fn assuming<T>(&mut self, condition: Id, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.frame.flow.entered;
        self.frame.flow.entered = self.graph.and(outer, condition);
        let result = work(self);
        self.frame.flow.entered = outer;
        result
    }

    /// `ok`, or else the program is not here.
    fn excused(&mut self, ok: Id) -> Id {
        let path = self.path();
        let elsewhere = self.graph.not(path);
        self.graph.or(ok, elsewhere)
    }

    /// The scalar `value`, whose use fails the run unless `ok` holds.
    pub fn checked(&mut self, value: Id, ok: Id, reported: &[Id], complaint: Complaint) -> Id {
        match self.known_bool(ok) {
            Some(true) => return value,
            // What uses a constant is folded, and the check would go with it.
            Some(false) => self.require(ok, reported, complaint),
            None => {}
        }
        let ok = self.excused(ok);
        self.graph.check(value, ok, reported, || complaint.fault())
    }

    /// Fails the run at this point unless `ok` holds.
    pub fn require(&mut self, ok: Id, reported: &[Id], complaint: Complaint) {
        let ok = self.excused(ok);
        self.token = self.graph.check(self.token, ok, reported, || complaint.fault());
    }

    /// `name` is `None` for an effect that the program did not ask for.
    pub fn effect(&mut self, name: Option<&'static str>, action: Action, leaves: &[Id]) {
        self.effects.push((self.here(), name));
        if !self.muted {
            let when = self.path();
            self.token = self.graph.effect(self.token, when, action, leaves);
        }
    }

    /// Whether every one of `indices` has a value to take.
    pub fn has_turns(&mut self, indices: &[Id]) -> Id {
        let zero = self.graph.int(0);
        let mut all = self.graph.bool(true);
        for extent in self.graph.extents(indices) {
            let some = self.graph.less(zero, extent);
            all = self.graph.and(all, some);
        }
        all
    }

    /// Runs `work`, which has no effects, as a body under `indices`.
    pub fn within<T>(&mut self, indices: &[Id], work: impl FnOnce(&mut Self) -> T) -> T {
        let (has_turns, fresh) = (self.has_turns(indices), self.graph.bool(true));
        let outer = std::mem::replace(&mut self.token, fresh);
        let result = self.assuming(has_turns, work);
        let inner = std::mem::replace(&mut self.token, outer);
        self.join_token(indices, inner);
        result
    }

    /// Puts on the chain a token that was made for each setting of `indices`.
    pub fn join_token(&mut self, indices: &[Id], mut token: Id) {
        for &index in indices.iter().rev() {
            if self.graph[token].depends_on(index) {
                token = self.graph.fold(Monoid::And, &[index], token);
            }
        }
        self.token = self.graph.and(self.token, token);
    }

    /// Checks the user's `body` under a new index, whose turns are independent.
    ///
    /// Effects must still happen in order, so a body that has any is checked again, as a loop that makes only those.
    pub fn each<T>(&mut self, extent: Id, body: &mut dyn FnMut(&mut Self, Id) -> Checked<T>) -> Checked<(Id, T)> {
        let index = self.graph.new_index(extent);
        let (effects, draws) = (self.effects.len(), self.frame.draws);
        let was_muted = std::mem::replace(&mut self.muted, true);
        self.turns.push(index);
        let result = self.within(&[index], |this| body(this, index));
        self.muted = was_muted;
        if result.is_ok() && !was_muted && self.effects.len() > effects {
            self.frame.draws = draws;
            let (state, has_turns) = (self.graph.new_state(Scalar::Bool, &[]), self.has_turns(&[index]));
            let outer = std::mem::replace(&mut self.token, state);
            let _ = self.assuming(has_turns, |this| body(this, index));
            let (states, initial, next, condition) = (vec![state], vec![outer], vec![self.token], self.path());
            self.token = self.graph.repeat(&Loop { counter: index, states, initial, condition, next })[0];
        }
        self.turns.pop();
        Ok((index, result?))
    }
}
