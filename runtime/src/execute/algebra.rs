//! The step that runs a routine of linear algebra.

use super::{Run, RunError, Work};
use crate::algebra::{Algebra, Job};
use crate::plan::{Origin, Size, Tensor};

impl Run<'_> {
    #[inline(never)]
    pub(super) fn algebra(
        &mut self,
        routine: Algebra,
        factors: Option<&Tensor>,
        data: &Tensor,
        origin: Origin,
    ) -> Result<(), RunError> {
        let (shape, factor_shape) = (self.shape(data)?, factors.map(|factors| self.shape(factors)).transpose()?);
        let Some(job) = Job::new(routine, data.element, &shape, factor_shape.as_deref()) else { return Ok(()) };
        let (target, source) = (self.buffer(data.slot), factors.map(|factors| self.buffer(factors.slot)));
        let (bytes, factor_bytes) = (self.memory.len(target), source.map_or(0, |source| self.memory.len(source)));
        assert!(bytes >= job.bytes() && factor_bytes >= job.factor_bytes(), "the plan gives a routine too little");
        let started;
        if self.memory.has_accelerator() {
            let source = source.map(|source| self.memory.device_address(source, false)).transpose()?;
            let target = self.memory.device_address(target, true)?;
            started = self.start_timing()?;
            self.memory.queue()?.algebra(&job, source, target)?;
        } else {
            let source = source.map(|source| self.memory.on_host(source).cloned()).transpose()?;
            // SAFETY: the buffer is long enough, and nothing else refers to it.
            let target =
                unsafe { std::slice::from_raw_parts_mut(self.memory.host_address(target, true)?, job.bytes()) };
            started = self.start_timing()?;
            self.memory.algebraist.run(
                &job,
                source.as_ref().map_or(&[], |source| &source[..job.factor_bytes()]),
                target,
            );
        }
        self.launches += 1;
        let slots: Vec<_> = factors.into_iter().chain([data]).map(|tensor| tensor.slot).collect();
        self.stop_timing(started, Work::Algebra(routine), origin, &slots)
    }
}

/// The job of a step, with each size that is not yet known taken to be large.
pub fn largest_job(routine: Algebra, factors: Option<&Tensor>, data: &Tensor) -> Option<Job> {
    let largest = |size: &Size| if let &Size::Fixed(size) = size { size as usize } else { 1 << 20 };
    let shape = |tensor: &Tensor| tensor.shape.iter().map(largest).collect::<Vec<_>>();
    Job::new(routine, data.element, &shape(data), factors.map(shape).as_deref())
}
