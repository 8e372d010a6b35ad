//! What outlives a run.

use rustc_hash::FxHashSet;

use super::algebra::largest_job;
use super::keep::Unkept;
use super::pool::Pool;
use crate::cpu::Algebraist;
use crate::device::{Accelerator, DeviceError, KernelHandle, KernelSource, Product, Strides};
use crate::plan::{Plan, Routine, Step};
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
        self.load(plan, routines)?;
        let Some(accelerator) = self.accelerator.as_deref_mut() else { return Ok(()) };
        for step in all_steps(plan) {
            match step {
                Step::Multiply { .. } if !self.has_multiplied && own_kernels(accelerator, step).is_empty() => {
                    multiply_anything(accelerator)?;
                    self.has_multiplied = true;
                }
                Step::Algebra { routine, factors, data, .. } => {
                    largest_job(*routine, factors.as_ref(), data).map_or(Ok(()), |job| accelerator.prepare(&job))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Loads in one call the accelerator's routines, and its own kernels for the plan's steps. Gives the handle of each
    /// routine that has one.
    pub(super) fn load(&mut self, plan: &Plan, routines: &[Routine]) -> Result<Vec<Option<KernelHandle>>, DeviceError> {
        let Some(accelerator) = self.accelerator.as_deref_mut() else { return Ok(vec![None; routines.len()]) };
        let sources = routines.iter().map(Routine::source);
        let own: FxHashSet<_> = all_steps(plan).into_iter().flat_map(|step| own_kernels(accelerator, step)).collect();
        let wanted: Vec<_> = sources.clone().flatten().chain(&own).collect();
        let mut handles = if wanted.is_empty() { Vec::new() } else { accelerator.load(&wanted)? }.into_iter();
        Ok(sources.map(|source| source.and_then(|_| handles.next())).collect())
    }
}

fn all_steps(plan: &Plan) -> Vec<&Step> {
    let mut steps = Vec::new();
    plan.each_step(&mut |step| steps.push(step));
    steps
}

fn own_kernels(accelerator: &dyn Accelerator, step: &Step) -> Vec<KernelSource> {
    match step {
        Step::Attend { attention, .. } => accelerator.attention_kernels(attention),
        // A product with a late size looks empty here, and loads any kernels when it runs.
        Step::Multiply { product, .. } => accelerator.product_kernels(&product.map(|figure| figure.or(0) as usize)),
        _ => Vec::new(),
    }
}

/// The smallest product there is, for which a device must still load its library.
fn multiply_anything(accelerator: &mut dyn Accelerator) -> Result<(), DeviceError> {
    let (element, strides) = (Scalar::F32, Strides { offset: 0, batch: 0, row: 1, column: 1 });
    let product =
        Product { element, result: element, batch: 1, rows: 1, columns: 1, depth: 1, left: strides, right: strides };
    let (operand, out) = (accelerator.allocate(element.bytes())?, accelerator.allocate(element.bytes())?);
    let done = accelerator.multiply(&product, operand, operand, out).and_then(|()| accelerator.finish());
    accelerator.release(operand);
    accelerator.release(out);
    done.map(drop)
}
