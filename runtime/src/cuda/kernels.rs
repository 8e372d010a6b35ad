//! The kernels that a GPU has loaded.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::compiler::Compiler;
use super::driver::Capacity;
use super::module::Module;
use super::queue::Queue;
use crate::device::{DeviceError, KernelHandle, KernelSource};

pub struct Kernels {
    queue: Arc<Queue>,
    capacity: Capacity,
    compiler: Compiler,
    handles: FxHashMap<KernelSource, KernelHandle>,
    modules: Vec<Module>,
}

impl Kernels {
    pub fn new(queue: &Arc<Queue>, capacity: Capacity, compiler: Compiler) -> Kernels {
        Kernels { queue: queue.clone(), capacity, compiler, handles: FxHashMap::default(), modules: Vec::new() }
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
            // A driver refuses code from a later major version of CUDA than its own.
            if self.compiler.offers(source).iter().any(|code| self.add(source, code).is_ok()) {
                continue;
            }
            // An entry that the driver refuses is compiled afresh.
            if self.compiler.find(source).is_none_or(|cubin| self.add(source, &cubin).is_err()) {
                missing.push(source);
            }
        }
        for (source, cubin) in missing.iter().zip(self.compiler.compile(&missing)?) {
            self.add(source, &cubin)?;
        }
        Ok(sources.iter().map(|&source| self.handles[source]).collect())
    }

    fn add(&mut self, source: &KernelSource, cubin: &[u8]) -> Result<(), DeviceError> {
        self.modules.push(Module::load(&self.queue, source, cubin, self.capacity)?);
        self.handles.insert(source.clone(), KernelHandle(self.modules.len() - 1));
        Ok(())
    }
}
