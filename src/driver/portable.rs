//! Metal and Vulkan: opening them, and the programs that they refuse.

use shimmer_runtime::device::{Accelerator, DeviceError};
use shimmer_runtime::plan::Step;
use shimmer_runtime::scalar::Scalar;
use shimmer_runtime::wgsl::Api;

pub use self::built::*;
use super::bind::Binding;
use super::build::Build;
use super::error::{Error, Kind};
use super::program::Program;
use crate::schedule::Target;
use crate::source::Span;

impl Program {
    /// The first place at which the build has the GPU work on the program's own `f64` values.
    ///
    /// What the compiler itself keeps in `f64`, such as a check for overflow, is emulated and does not count.
    fn needs_f64(&self, build: &Build) -> Option<Span> {
        let (schedule, mut places) = (&build.schedule, Vec::new());
        for scheduled in schedule.kernels.iter().filter(|scheduled| scheduled.runs_on == Target::Portable) {
            if scheduled.kernel.registers.contains(&Scalar::F64) {
                places.extend(scheduled.places.iter().chain([&schedule.origins[scheduled.origin as usize]]));
            }
        }
        schedule.plan.each_step(&mut |step| {
            let (element, origin) = match step {
                Step::Multiply { product, origin, .. } => (product.element, origin),
                Step::Attend { attention, origin, .. } => (attention.element, origin),
                Step::Sort { keys: data, origin, .. } | Step::Algebra { data, origin, .. } => (data.element, origin),
                _ => return,
            };
            places.extend((element == Scalar::F64).then(|| schedule.origins[*origin as usize]));
        });
        places.into_iter().filter(|place| self.ir.remarks.doubles.contains(place)).min()
    }

    /// The line with which `auto` passes over such a GPU, if it must.
    pub(super) fn why_not_portable(&self, binding: &Binding) -> Option<Error> {
        let line = self.sources.lines([self.needs_f64(&self.build(&binding.known, Target::Portable))?]);
        let message = format!("running on the CPU, as {line} needs `f64`; with `PRECISION f32` it could use the GPU");
        Some(Error::new(Kind::Warning, message))
    }

    /// Refuses a build for Metal or Vulkan that needs `f64`.
    pub(crate) fn refuse_f64(&self, build: &Build, api: Api) -> Result<(), Error> {
        let Some(place) = self.needs_f64(build) else { return Ok(()) };
        let error =
            Error::new(Kind::Fault, format!("this needs `f64`, which the `{}` device does not have", api.name()));
        let help =
            "start the program with `PRECISION f32`, or pass `--precision f32`; to keep `f64`, use `--device cpu`";
        Err(error.advise(help).at(place, &self.sources))
    }
}

#[cfg(feature = "metal")]
mod built {
    use std::sync::LazyLock;

    use shimmer_runtime::portable::{Portable, survey};
    pub use shimmer_runtime::portable::{own_kernels, to_msl};

    use super::*;

    /// A guess that starts nothing. On Linux a GPU's driver has a file in `/dev/dri`.
    pub fn may_have_portable() -> bool {
        static MAY: LazyLock<bool> =
            LazyLock::new(|| !cfg!(target_os = "linux") || std::path::Path::new("/dev/dri").exists());
        *MAY
    }

    /// Whether there is a GPU that is usable, and is not software. This starts wgpu.
    pub fn has_portable() -> bool {
        static HAS: LazyLock<bool> =
            LazyLock::new(|| survey(Api::NATIVE).first().is_some_and(|best| best.lacks.is_none() && !best.is_software));
        *HAS
    }

    pub fn open_portable(api: Api) -> Result<Box<dyn Accelerator>, DeviceError> {
        Ok(Box::new(Portable::open(api)?))
    }
}

#[cfg(not(feature = "metal"))]
mod built {
    use shimmer_runtime::device::KernelSource;

    use super::*;

    fn built_without() -> DeviceError {
        let (message, help) = ("this Shimmer was built without Metal and Vulkan", "build it with `--features metal`");
        DeviceError::Unavailable { message: message.into(), help: help.into() }
    }

    pub fn may_have_portable() -> bool {
        false
    }

    pub fn has_portable() -> bool {
        false
    }

    pub fn open_portable(_: Api) -> Result<Box<dyn Accelerator>, DeviceError> {
        Err(built_without())
    }

    pub fn own_kernels(_: &Step) -> Vec<KernelSource> {
        Vec::new()
    }

    pub fn to_msl(_: &KernelSource) -> Result<String, DeviceError> {
        Err(built_without())
    }
}

#[cfg(all(test, feature = "metal"))]
mod tests {
    use shimmer_runtime::portable::survey;

    use super::*;
    use crate::driver::{Device, Settings, Unset};

    fn why_not(source: &str) -> Option<String> {
        let settings = Settings { check: Default::default(), level: 2, device: Device::Auto, memory_limit: None };
        let program = settings.compile("main.shm", source.as_bytes()).unwrap();
        program.why_not_portable(&program.bind(Vec::new(), Unset::Refuse).unwrap()).map(|why| why.to_string())
    }

    #[test]
    fn auto_says_in_one_line_which_line_needs_f64() {
        let sines = "n := 1000\n⭐ x := sin(linspace(0, 1, n))\n";
        let said = why_not(sines).unwrap();
        assert!(said.contains("main.shm:2") && said.contains("PRECISION f32") && !said.contains('\n'), "{said}");
        assert_eq!(why_not(&format!("PRECISION f32\n{sines}")), None);
    }

    #[test]
    fn auto_takes_hardware_only() {
        assert_eq!(has_portable(), survey(Api::NATIVE).iter().any(|found| !found.is_software && found.lacks.is_none()));
    }
}
