//! From source to loaded kernels: in memory, else on disk, else through NVRTC.

use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cache::{Cache, Key};
use super::driver::{Capacity, Gpu};
use super::module::Module;
use super::nvrtc::{self, Nvrtc};
use super::queue::Queue;
use crate::device::{DeviceError, KernelHandle, KernelSource};

/// NVRTC recurses deeply on long kernels.
const COMPILER_STACK_BYTES: usize = 64 << 20;

pub struct Kernels {
    queue: Arc<Queue>,
    architecture: u32,
    capacity: Capacity,
    cuda_major: u32,
    cache: Option<Cache>,
    nvrtc: Option<Nvrtc>,
    handles: FxHashMap<KernelSource, KernelHandle>,
    modules: Vec<Module>,
}

impl Kernels {
    pub fn new(queue: &Arc<Queue>, gpu: &Gpu) -> Kernels {
        Kernels {
            queue: queue.clone(),
            architecture: gpu.architecture,
            capacity: gpu.capacity,
            cuda_major: gpu.cuda_major,
            cache: Cache::open(),
            nvrtc: None,
            handles: FxHashMap::default(),
            modules: Vec::new(),
        }
    }

    pub fn get(&self, handle: KernelHandle) -> Result<&Module, DeviceError> {
        self.modules.get(handle.0).ok_or_else(|| DeviceError::Failed("this GPU has not loaded the kernel".to_owned()))
    }

    pub fn load(&mut self, sources: &[&KernelSource]) -> Result<Vec<KernelHandle>, DeviceError> {
        let mut seen = FxHashSet::default();
        let mut missing = Vec::new();
        for &source in sources {
            if self.handles.contains_key(source) || !seen.insert(source) {
                continue;
            }
            let cached = self.cache.as_ref().and_then(|cache| cache.get(self.key(source)));
            // An entry that the driver refuses is compiled afresh.
            if cached.is_none_or(|cubin| self.add(source, &cubin).is_err()) {
                missing.push(source);
            }
        }
        if !missing.is_empty() {
            for (source, cubin) in missing.iter().zip(self.compile(&missing)?) {
                self.add(source, &cubin)?;
            }
        }
        Ok(sources.iter().map(|&source| self.handles[source]).collect())
    }

    /// NVRTC's own version is no part of the key: to know it we would have to load NVRTC.
    fn key(&self, source: &KernelSource) -> Key {
        let target = format!("{} sm_{} cuda {}", env!("CARGO_PKG_VERSION"), self.architecture, self.cuda_major);
        let options = nvrtc::OPTIONS.map(|option| option.to_bytes());
        Key::of([target.as_bytes(), source.text.as_bytes()].into_iter().chain(options))
    }

    fn add(&mut self, source: &KernelSource, cubin: &[u8]) -> Result<(), DeviceError> {
        self.modules.push(Module::load(&self.queue, source, cubin, self.capacity)?);
        self.handles.insert(source.clone(), KernelHandle(self.modules.len() - 1));
        Ok(())
    }

    fn compile(&mut self, sources: &[&KernelSource]) -> Result<Vec<Vec<u8>>, DeviceError> {
        let architecture = self.architecture;
        let nvrtc = &*match &mut self.nvrtc {
            Some(nvrtc) => nvrtc,
            absent => absent.insert(Nvrtc::load_for(self.cuda_major, architecture)?),
        };
        let threads = rayon::ThreadPoolBuilder::new()
            .num_threads(sources.len().min(thread::available_parallelism().map_or(1, NonZero::get)))
            .stack_size(COMPILER_STACK_BYTES)
            .build()
            .map_err(|error| DeviceError::Failed(format!("cannot start threads to compile kernels: {error}")))?;
        let each = sources.par_iter().with_max_len(1).map(|source| nvrtc.cubin(source, architecture));
        let cubins: Vec<Vec<u8>> = threads.install(|| each.collect::<Result<_, _>>())?;

        if let Some(cache) = &self.cache {
            sources.iter().zip(&cubins).for_each(|(source, cubin)| cache.put(self.key(source), cubin));
            cache.trim();
        }
        Ok(cubins)
    }
}
