//! The step that runs attention.

use super::{Cause, Run, RunError, Work};
use crate::attention::{Attention, Extents, MAX_LENGTH};
use crate::cpu;
use crate::plan::{Figure, Origin, Slot};

impl Run<'_> {
    #[inline(never)]
    pub(super) fn attend(
        &mut self,
        attention: &Attention,
        slots: &[Slot; 7],
        figures: &[Figure],
        origin: Origin,
    ) -> Result<(), RunError> {
        let extents = Extents::from_figures(&self.figures(figures)?);
        if extents.items() == 0 || extents.queries == 0 {
            return Ok(());
        }
        if extents.queries.max(extents.keys) > MAX_LENGTH as i64 {
            let shape = vec![extents.queries as u64, extents.keys as u64];
            return Err(Cause::TooLarge { shape, element_bytes: attention.element.bytes() }.into());
        }
        let (extents, started) = (extents.tightened(), self.start_timing_with(slots)?);
        if self.memory.has_accelerator() {
            let arrays = self.device_addresses(slots)?.into();
            self.memory.queue()?.attend(attention, &extents, arrays)?;
        } else {
            // SAFETY: the promise made to `Run::prepare`, and the checks above.
            unsafe { cpu::attend(attention, &extents, self.host_addresses(slots)?.into()) };
        }
        self.launches += 1;
        self.stop_timing(started, Work::Attention, origin, slots)
    }
}
