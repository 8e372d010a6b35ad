//! Branches and loops, which C++ and WGSL spell alike.

use super::facts::can_fail_alone;
use super::text::{Text, register_name as name};
use crate::kernel::{Block, Reg};

/// When the lanes of a group must agree on whether any has failed, in a loop that a failure ends.
///
/// Lanes in step must leave together, or some would wait at a barrier for ever. They can disagree from the start, since
/// other work may fail between their readings of the record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Voting {
    Never,
    AfterReading,
    OnEachTurn,
}

impl Voting {
    pub fn of(is_in_step: bool, head: &Block, body: &Block) -> Self {
        match is_in_step {
            false => Voting::Never,
            true if can_fail_alone(head) || can_fail_alone(body) => Voting::OnEachTurn,
            true => Voting::AfterReading,
        }
    }
}

pub trait Flow {
    fn text(&mut self) -> &mut Text;

    fn block(&mut self, block: &Block);

    /// Sets `failed` on every lane if it is set on any.
    fn vote(&mut self);

    fn branch(&mut self, condition: Reg, then: &Block, otherwise: &Block) {
        self.text().open(format!("if ({})", name(condition)));
        self.block(then);
        if !otherwise.is_empty() {
            self.text().otherwise();
            self.block(otherwise);
        }
        self.text().close();
    }

    /// Writes the turn of a `While` whose loop is open, and closes that. With no `voting`, a failure does not end it.
    fn turn(&mut self, head: &Block, condition: Reg, body: &Block, voting: Option<Voting>, leave: &str) {
        self.block(head);
        if voting == Some(Voting::OnEachTurn) {
            self.vote();
        }
        let or_failed = if voting.is_some() { " || failed" } else { "" };
        self.text().line(format!("if (!{}{or_failed}) {{ {leave}; }}", name(condition)));
        self.block(body);
        self.text().close();
    }
}
