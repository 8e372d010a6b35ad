//! Where a kernel can fail, and which loops can put off recording that.

use super::facts::holds;
use crate::kernel::{Block, Reg, Stmt, walk};

fn can_fail(block: &Block) -> bool {
    holds(block, |statement| matches!(statement, Stmt::Fail { .. }))
}

/// Whether one lane can fail in the block while another does not.
pub fn can_fail_alone(block: &Block) -> bool {
    holds(block, |statement| matches!(statement, Stmt::Across { body, .. } if can_fail(body)))
}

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
