//! A histogram that each group first fills in shared memory, where atomics are cheap.

use super::{Lowered, Lowering};
use crate::ir::{Binary, Id, Monoid, Scatter};
use crate::kernel::{Block, Memory, Stmt};
use crate::schedule::mapping::Manner;

/// A group's own copy of the array that a kernel adds into.
pub struct Bins {
    pub memory: Memory,
    monoid: Monoid,
    /// Runs over all of them.
    index: Id,
}

impl Lowering<'_> {
    /// Empty bins for an update, if the mapping asks for them.
    pub(super) fn open_bins(&mut self, id: Id) -> Lowered<Option<Bins>> {
        let (&Manner::Bins(bins), Some(Scatter { combine: Some(monoid), .. })) =
            (&self.mapping.manner, self.graph[id].as_scatter())
        else {
            return Ok(None);
        };
        let (memory, count) = (self.local(bins), self.graph.int(bins.len.into()));
        let index = self.graph.new_index(count);
        self.across(index, |this| {
            let (place, identity) = (this.own_element(memory), this.constant(monoid.identity(bins.element)));
            this.push(Stmt::Store(place, vec![identity]));
            Ok(())
        })?;
        self.push(Stmt::Barrier);
        Ok(Some(Bins { memory, monoid, index }))
    }

    /// Adds the bins that are not empty to the array.
    pub(super) fn close_bins(&mut self, Bins { memory, monoid, index }: Bins, array: Memory) -> Lowered {
        self.push(Stmt::Barrier);
        self.across(index, |this| {
            let (from, to) = (this.own_element(memory), this.own_element(array));
            let value = this.load(from, 1)[0];
            let identity = this.constant(monoid.identity(this.type_of(value)));
            let (condition, value) =
                (this.apply(Binary::Ne, value, identity), this.convert(value, this.launch.kernel.element_of(array)));
            this.push(Stmt::If { condition, then: vec![Stmt::Accumulate(monoid, to, value)], otherwise: Block::new() });
            Ok(())
        })
    }
}
