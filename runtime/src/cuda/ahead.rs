//! Compiles all the kernels that plans can launch, for GPUs that need not be here.

use super::compiler::compile_each;
use super::nvrtc::Nvrtc;
use super::startup::step_kernels;
use super::{algebra, sort};
use crate::device::{DeviceError, KernelSource};
use crate::execute::largest_job;
use crate::plan::{Plan, Routine, Size, Step};
use crate::precompiled::{Form, Image, hash};
use crate::scalar::Scalar;

/// From Volta to Blackwell.
const USUAL_ARCHITECTURES: [u32; 8] = [70, 75, 80, 86, 89, 90, 100, 120];
/// PTX is for the GPUs that get no machine code, and the oldest of those that we know of come after Hopper.
const NEWEST_PTX: u32 = 90;

/// With no `architectures`, it takes the usual ones that NVRTC knows.
pub fn precompile(plans: &[(&Plan, &[Routine])], architectures: &[u32]) -> Result<Vec<Image>, DeviceError> {
    let kernels = |architecture| plans.iter().flat_map(move |(plan, routines)| kernels(plan, routines, architecture));
    if kernels(NEWEST_PTX).next().is_none() {
        return Ok(Vec::new());
    }
    let nvrtc = Nvrtc::load()?;
    let mut architectures = architectures.to_vec();
    if architectures.is_empty() {
        architectures.extend(USUAL_ARCHITECTURES.into_iter().filter(|&usual| nvrtc.supports(usual)));
    }
    architectures.sort_unstable();
    let assembly = architectures.last().map(|&newest| (Form::Ptx, newest.min(NEWEST_PTX)));

    let mut jobs: Vec<(KernelSource, Form, u32)> = Vec::new();
    for (form, architecture) in architectures.iter().map(|&each| (Form::Cubin, each)).chain(assembly) {
        // Hopper has kernels that no other GPU runs.
        let asked_by = if (form, architecture) == (Form::Ptx, NEWEST_PTX) { 100 } else { architecture };
        for source in kernels(asked_by) {
            let serves = |job: &(KernelSource, Form, u32)| job.1 == form && form.serves(job.2, architecture);
            if !jobs.iter().any(|job| serves(job) && job.0.text == source.text) {
                jobs.push((source, form, architecture));
            }
        }
    }
    compile_each(&jobs, |&(ref source, form, architecture)| {
        let code = match form {
            Form::Cubin => nvrtc.cubin(source, architecture)?,
            Form::Ptx => (nvrtc.ptx(source, architecture)? + "\0").into_bytes(),
        };
        Ok(Image { source: hash(source), form, architecture, code })
    })
}

/// The plan's own kernels, and those that its other steps launch.
fn kernels(plan: &Plan, routines: &[Routine], architecture: u32) -> Vec<KernelSource> {
    let mut kernels: Vec<_> = routines.iter().filter_map(Routine::source).cloned().collect();
    plan.each_step(&mut |step| match step {
        Step::Algebra { routine, data, .. } => kernels.extend(algebra::kernels(*routine, data.element)),
        Step::Sort { keys, gives_keys, .. } if keys.element != Scalar::Text => {
            let length = if let Some(&Size::Fixed(length)) = keys.shape.last() { Some(length) } else { None };
            kernels.extend(sort::kernels(keys.element, *gives_keys, length));
        }
        _ => kernels.extend(step_kernels(step, architecture).unwrap_or_default()),
    });
    kernels
}

/// The libraries that a plan may need for its factors and Fourier transforms.
pub fn libraries(plan: &Plan) -> Vec<&'static str> {
    let mut libraries = Vec::new();
    plan.each_step(&mut |step| {
        if let Step::Algebra { routine, factors, data, .. } = step {
            libraries.extend(largest_job(*routine, factors.as_ref(), data).as_ref().and_then(algebra::library));
        }
    });
    libraries.sort_unstable();
    libraries.dedup();
    libraries
}
