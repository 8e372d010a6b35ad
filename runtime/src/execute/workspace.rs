//! What outlives a run.

use super::algebra::largest_job;
use super::keep::Unkept;
use super::pool::Pool;
use crate::cpu::Algebraist;
use crate::device::{Accelerator, DeviceError, KernelHandle, Product, Strides};
use crate::plan::{Code, Plan, Routine, Step};
use crate::scalar::Scalar;

/// The memory and the accelerator that runs use, one run at a time.
#[derive(Default)]
pub struct Workspace {
    pub(super) pool: Pool,
    pub(super) accelerator: Option<Box<dyn Accelerator>>,
    pub(super) algebraist: Algebraist,
    pub(super) unkept: Unkept,
    has_multiplied: bool,
}

impl Workspace {
    pub fn with_accelerator(accelerator: Box<dyn Accelerator>) -> Self {
        Workspace { accelerator: Some(accelerator), ..Default::default() }
    }

    pub fn accelerator_name(&self) -> Option<String> {
        self.accelerator.as_ref().map(|accelerator| accelerator.name())
    }

    /// Finds out whether the accelerator has all that a plan needs, before the plan has had any effect.
    pub fn try_out(&mut self, plan: &Plan, routines: &[Routine]) -> Result<(), DeviceError> {
        self.load(routines)?;
        let Some(accelerator) = self.accelerator.as_deref_mut() else { return Ok(()) };
        let mut blocks: Vec<_> = plan.functions.iter().map(|function| &function.body).chain([&plan.steps]).collect();
        while let Some(block) = blocks.pop() {
            for step in block {
                match step {
                    Step::Multiply { .. } if !self.has_multiplied => {
                        multiply_anything(accelerator)?;
                        self.has_multiplied = true;
                    }
                    Step::Algebra { routine, factors, data, .. } => {
                        largest_job(*routine, factors.as_ref(), data)
                            .map_or(Ok(()), |job| accelerator.prepare(&job))?;
                    }
                    Step::If { then: first, otherwise: second, .. } | Step::Loop { head: first, body: second, .. } => {
                        blocks.extend([first, second]);
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Loads the accelerator's routines in one call, and gives the handle of each routine that has one.
    pub(super) fn load(&mut self, routines: &[Routine]) -> Result<Vec<Option<KernelHandle>>, DeviceError> {
        let sources = routines.iter().map(|routine| match &routine.code {
            Code::Accelerator(source) => Some(source),
            Code::Host { .. } => None,
        });
        let wanted: Vec<_> = sources.clone().flatten().collect();
        let handles = match &mut self.accelerator {
            Some(accelerator) if !wanted.is_empty() => accelerator.load(&wanted)?,
            _ => Vec::new(),
        };
        let mut handles = handles.into_iter();
        Ok(sources.map(|source| source.and_then(|_| handles.next())).collect())
    }
}

/// The smallest product there is, for which a device must still load its library.
fn multiply_anything(accelerator: &mut dyn Accelerator) -> Result<(), DeviceError> {
    let (element, strides) = (Scalar::F32, Strides { offset: 0, batch: 0, row: 1, column: 1 });
    let product = Product { element, batch: 1, rows: 1, columns: 1, depth: 1, left: strides, right: strides };
    let (operand, out) = (accelerator.allocate(element.bytes())?, accelerator.allocate(element.bytes())?);
    let done = accelerator.multiply(&product, operand, operand, out).and_then(|()| accelerator.finish());
    accelerator.release(operand);
    accelerator.release(out);
    done.map(drop)
}
