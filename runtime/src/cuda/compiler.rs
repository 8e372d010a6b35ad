//! From source to machine code: in the compiled program, else on disk, else through NVRTC.
//!
//! This needs no context, so it can start before there is one.

use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::driver::Gpu;
use super::nvrtc::{self, Nvrtc};
use crate::cache::{Cache, Key};
use crate::device::{DeviceError, KernelSource};
use crate::precompiled::{self, Image};

/// NVRTC recurses deeply on long kernels.
const COMPILER_STACK_BYTES: usize = 64 << 20;

pub struct Compiler {
    architecture: u32,
    cuda_major: u32,
    pub offered: Arc<[Image]>,
    cache: Option<Cache>,
    nvrtc: Option<Nvrtc>,
    /// Code that was got ready ahead of its use.
    ready: FxHashMap<KernelSource, Vec<u8>>,
}

impl Compiler {
    pub fn new(&Gpu { architecture, cuda_major, .. }: &Gpu) -> Compiler {
        Compiler {
            architecture,
            cuda_major,
            offered: Arc::default(),
            cache: Cache::open("cuda"),
            nvrtc: None,
            ready: FxHashMap::default(),
        }
    }

    /// Gets code ready for [`Compiler::find`]. What fails here fails again, and is reported, when it is needed.
    pub fn anticipate(&mut self, sources: &[KernelSource]) {
        let mut missing = Vec::new();
        for source in sources {
            match self.find(source) {
                _ if !self.offers(source).is_empty() => {}
                Some(cubin) => _ = self.ready.insert(source.clone(), cubin),
                None if missing.contains(&source) => {}
                None => missing.push(source),
            }
        }
        let cubins = self.compile(&missing).unwrap_or_default();
        self.ready.extend(missing.into_iter().cloned().zip(cubins));
    }

    /// The code that came with the program, best first.
    pub fn offers(&self, source: &KernelSource) -> Vec<Vec<u8>> {
        precompiled::find(&self.offered, source, self.architecture).iter().map(|image| image.code.clone()).collect()
    }

    /// Code that needs no compiling.
    pub fn find(&mut self, source: &KernelSource) -> Option<Vec<u8>> {
        self.ready.remove(source).or_else(|| self.cache.as_ref()?.get(self.key(source)))
    }

    /// Compiles on all cores.
    pub fn compile(&mut self, sources: &[&KernelSource]) -> Result<Vec<Vec<u8>>, DeviceError> {
        if sources.is_empty() {
            return Ok(Vec::new());
        }
        let architecture = self.architecture;
        let nvrtc = &*match &mut self.nvrtc {
            Some(nvrtc) => nvrtc,
            absent => absent.insert(Nvrtc::load_for(self.cuda_major, architecture).map_err(|error| match error {
                DeviceError::Unavailable { message, help } if !self.offered.is_empty() => {
                    let why = "the compiled program's kernels are for other inputs, another GPU or another release";
                    DeviceError::Unavailable { message: format!("{why}; {message}"), help }
                }
                error => error,
            })?),
        };
        let cubins = compile_each(sources, |source| nvrtc.cubin(source, architecture))?;

        if let Some(cache) = &self.cache {
            sources.iter().zip(&cubins).for_each(|(source, cubin)| cache.put(self.key(source), cubin));
        }
        Ok(cubins)
    }

    /// NVRTC's own version is no part of the key: to know it we would have to load NVRTC.
    fn key(&self, source: &KernelSource) -> Key {
        let target = format!("{} sm_{} cuda {}", env!("CARGO_PKG_VERSION"), self.architecture, self.cuda_major);
        let options = nvrtc::OPTIONS.map(|option| option.to_bytes());
        Key::of([target.as_bytes(), source.text.as_bytes()].into_iter().chain(options))
    }
}

/// On all cores.
pub fn compile_each<J: Sync, T: Send>(
    jobs: &[J],
    compile: impl Fn(&J) -> Result<T, DeviceError> + Sync + Send,
) -> Result<Vec<T>, DeviceError> {
    let threads = rayon::ThreadPoolBuilder::new()
        .num_threads(jobs.len().min(thread::available_parallelism().map_or(1, NonZero::get)))
        .stack_size(COMPILER_STACK_BYTES)
        .build()
        .map_err(|error| DeviceError::Failed(format!("cannot start threads to compile kernels: {error}")))?;
    threads.install(|| jobs.par_iter().with_max_len(1).map(compile).collect())
}
