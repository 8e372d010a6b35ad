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

    pub fn why_missing() -> Option<String> {
        Nvrtc::load().err().map(|error| error.to_string())
    }

    /// Compiles the kernels all the way to machine code, which finds more than PTX does.
    pub fn compile(listing: &str) -> Result<(), Failed> {
        let nvrtc = Nvrtc::load()?;
        let architecture = ARCHITECTURES[listing.lines().count() % ARCHITECTURES.len()];
        let source = KernelSource { name: "listing".to_owned(), text: listing.to_owned(), ..KernelSource::default() };
        if listing.contains("__global__") {
            nvrtc.cubin(&source, architecture)?;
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
