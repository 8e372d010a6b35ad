//! What this machine has of CUDA.

pub use self::built::*;

#[cfg(feature = "cuda")]
mod built {
    use libtest_mimic::Failed;
    use shimmer_runtime::cuda::Nvrtc;
    pub use shimmer_runtime::cuda::is_present as has_gpu;
    use shimmer_runtime::device::KernelSource;

    /// Each listing is compiled for one of these. NVRTC 13 has none older.
    const ARCHITECTURES: [u32; 7] = [75, 80, 86, 89, 90, 100, 120];
    /// How `shimmer compile` starts the comment above each kernel.
    const HEADING: &str = "// shimmer_kernel_";

    pub fn why_missing() -> Option<String> {
        Nvrtc::load().err().map(|error| error.to_string())
    }

    /// Compiles each kernel all the way to machine code, which finds more than PTX does.
    pub fn compile(listing: &str) -> Result<(), Failed> {
        let nvrtc = Nvrtc::load()?;
        assert_eq!(listing.contains(HEADING), listing.contains("__global__"), "the kernels have no headings");
        let architecture = ARCHITECTURES[listing.lines().count() % ARCHITECTURES.len()];
        for kernel in listing.split(HEADING).skip(1) {
            let (name, text) = ("kernel".to_owned(), format!("{HEADING}{kernel}"));
            nvrtc.cubin(&KernelSource { name, text, ..KernelSource::default() }, architecture)?;
        }
        Ok(())
    }
}

#[cfg(not(feature = "cuda"))]
mod built {
    const WHY: &str = "the `cuda` feature is off";

    pub fn has_gpu() -> bool {
        false
    }

    pub fn why_missing() -> Option<String> {
        Some(WHY.to_owned())
    }

    pub fn compile(_: &str) -> Result<(), libtest_mimic::Failed> {
        Err(WHY.into())
    }
}
