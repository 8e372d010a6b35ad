//! Arrays that the lanes of a group make between them, in a kernel that runs a whole loop.

use super::{Lowered, Lowering, Unfit};
use crate::ir::{Id, Op};
use crate::kernel::{Local, Memory};
use crate::schedule::team::is_common;

impl Lowering<'_> {
    /// Whether all lanes are at the present statement, in a kernel whose lanes share arrays.
    pub(super) fn is_together(&self) -> bool {
        self.mapping.team().is_some() && self.lane.is_none()
    }

    pub(super) fn makes_together(&self, array: Id) -> bool {
        self.is_together() && is_common(self.graph, array)
    }

    /// Shared memory for an array, if the group is one block and has the room.
    pub(super) fn shared_array(&mut self, like: Id) -> Option<Memory> {
        let (element, shape) = (self.graph[like].ty, self.graph.shape(like));
        let size = self.graph.product(&shape);
        let len = self.graph.known_int(size).filter(|_| self.mapping.team() == Some(1))?;
        let room = self.machine.shared_room(&self.launch.kernel)?;
        let fits = len > 0 && self.machine.shared_size(element, len as usize) <= room;
        fits.then(|| self.local(Local { element, len: len as u32, shared: true }))
    }

    /// Memory that every lane can reach, for an array whose shape the host knows. Only a lone group can have a buffer.
    pub(super) fn common_array(&mut self, like: Id) -> Lowered<Memory> {
        if let Some(memory) = self.shared_array(like) {
            return Ok(memory);
        }
        let shape = self.graph.shape(like);
        let is_known = |&size: &Id| self.graph.as_constant(size).is_some() || (self.passed)(size).is_some();
        if !self.mapping.group_shape.is_empty() || !shape.iter().all(is_known) {
            return Err(Unfit);
        }
        let scratch = self.graph.new_state(self.graph[like].ty, &shape);
        self.launch.scratch.push(scratch);
        Ok(self.buffer(scratch, true))
    }

    /// The state that `array` replaces, if that may be written over as `arrays` are made in one pass: nothing needs it
    /// afterwards, and each element of theirs reads only its own element of it.
    pub(super) fn replaced_state(&self, array: Id, arrays: &[Id], is_spent: impl Fn(Id) -> bool) -> Option<Id> {
        let (graph, state) = (&*self.graph, *self.replaces.get(&array)?);
        let reads_own = |&reader: &Id| {
            let is_own = |id: Id| graph[id].op == Op::Index && graph[id].operands[1..] == *graph[reader].binders();
            let is_plain = |id: Id| !graph[id].op.is_heavy() || !graph[id].depends_on(state);
            let within = graph.nodes_within(reader);
            within.into_iter().all(|id| is_plain(id) && (is_own(id) || !graph[id].operands.contains(&state)))
        };
        (self.makes_together(array) && is_spent(state) && arrays.iter().all(reads_own)).then_some(state)
    }
}
