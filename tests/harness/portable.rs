//! Metal or Vulkan, whichever this system has. Neither has `f64`, so programs run there with `--precision f32`.

use libtest_mimic::{Completion, Failed};
use shimmer_runtime::wgsl::Api;

use crate::case::Case;

pub const DEVICE: &str = Api::NATIVE.name();
pub const IS_BUILT: bool = cfg!(feature = "metal");
/// No expectation is held more tightly than this in `f32`.
const TOLERANCE: f64 = 2e-3;
/// How the names start of the tests that a software driver runs by default.
/// Lavapipe takes seconds over a large kernel, and far longer over all of them.
const QUICK: &[&str] = &[
    "arrays/",
    "core/",
    "failures/",
    "files/",
    "functions/",
    "language/",
    "loops/",
    "numbers/",
    "schedules/all_pairs_gradients:",
    "schedules/chain_periodic:",
    "schedules/down_the_columns:",
    "schedules/draws_in_fours:",
    "schedules/group_nested:",
];

/// Whether the driver is software, or else why there is none to use.
#[cfg(feature = "metal")]
pub fn is_software() -> Result<bool, String> {
    shimmer_runtime::portable::best(Api::NATIVE).map(|found| found.is_software).map_err(|why| why.to_string())
}

#[cfg(not(feature = "metal"))]
pub fn is_software() -> Result<bool, String> {
    Err("the `metal` feature is off".to_owned())
}

pub fn is_quick(name: &str) -> bool {
    QUICK.iter().any(|start| name.replace('\\', "/").starts_with(start))
}

fn in_single_precision(case: &Case) -> Case {
    let mut case = case.clone();
    case.expected.arguments.extend(["--precision", "f32"].map(str::to_owned));
    case.expected.tolerance = case.expected.tolerance.max(TOLERANCE);
    // These are figures of the schedules for the CPU and for CUDA.
    case.expected.limits.retain(|(name, _)| !name.starts_with("gpu_"));
    case
}

/// A program is let off only if it is about subnormals, or if the CPU cannot meet its expectations in `f32` either.
pub fn run(case: &Case, level: &str) -> Result<Completion, Failed> {
    if case.expected.needs_subnormals {
        return Ok(Completion::ignored_with("subnormal numbers may count as 0 on this device"));
    }
    let single = in_single_precision(case);
    match single.run(DEVICE, level) {
        Ok(()) => Ok(Completion::Completed),
        Err(_) if single.run("interp", level).is_err() => {
            Ok(Completion::ignored_with("its expectations are not for f32"))
        }
        Err(fault) => Err(fault),
    }
}

/// Validates the program's kernels, and translates them to Metal's shading language.
pub fn translate(case: &Case, level: &str) -> Result<(), Failed> {
    in_single_precision(case).source(&["--gpu=metal", "--emit", "msl", level]).map(drop)
}
