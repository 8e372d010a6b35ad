//! Which loops can put off recording a failure.

use crate::codegen::facts::{can_fail, holds};
use crate::kernel::{Reg, Stmt, walk};

/// What a `Fail` is written as. A branch for each would keep the compiler from overlapping the loads of a loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Checks {
    Recorded,
    /// The loop only notes that one failed.
    Noted,
    /// The lane runs the loop again to record it, and stores nothing.
    Replayed,
}

/// The variables that a loop sets and does not define, if it has checks and can be run again to the same effect.
pub fn replayable(statement: &Stmt) -> Option<Vec<Reg>> {
    let (Stmt::For { body, .. } | Stmt::Across { body, .. }) = statement else { return None };
    let (mut read, mut written, mut set, mut defined) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    walk(body, &mut |statement| match *statement {
        Stmt::Load(_, place) => read.push(place.memory),
        Stmt::Store(place, _) | Stmt::Accumulate(_, place, _) => written.push(place.memory),
        Stmt::Set(variable, _) => set.push(variable),
        Stmt::Var(variable, _) => defined.push(variable),
        _ => {}
    });
    set.sort_unstable();
    set.dedup();
    set.retain(|variable| !defined.contains(variable));
    let waits = holds(body, |inner| matches!(inner, Stmt::While { .. } | Stmt::Barrier | Stmt::Combine(..)));
    (can_fail(body) && !waits && !written.iter().any(|memory| read.contains(memory))).then_some(set)
}
