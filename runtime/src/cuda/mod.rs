//! The CUDA device.

use crate::device::{Accelerator, Address, DeviceError, Failure, KernelHandle, KernelSource, Product};

/// Whether this machine seems to have an NVIDIA GPU. Starts nothing.
pub fn is_present() -> bool {
    false
}

fn unwritten() -> DeviceError {
    DeviceError::Unavailable { message: "the CUDA device is not written yet".into(), help: "use the CPU".into() }
}

/// NVIDIA's run-time compiler. It needs no GPU.
pub struct Nvrtc(());

impl Nvrtc {
    pub fn load() -> Result<Nvrtc, DeviceError> {
        Err(unwritten())
    }

    /// `architecture` is a compute capability without its dot, such as 90.
    pub fn ptx(&self, _source: &KernelSource, _architecture: u32) -> Result<String, DeviceError> {
        Err(unwritten())
    }

    pub fn cubin(&self, _source: &KernelSource, _architecture: u32) -> Result<Vec<u8>, DeviceError> {
        Err(unwritten())
    }
}

/// One NVIDIA GPU.
pub struct Cuda(std::convert::Infallible);

impl Cuda {
    pub fn open(_ordinal: usize) -> Result<Cuda, DeviceError> {
        Err(unwritten())
    }
}

impl Accelerator for Cuda {
    fn name(&self) -> String {
        match self.0 {}
    }
    fn load(&mut self, _: &[&KernelSource]) -> Result<Vec<KernelHandle>, DeviceError> {
        match self.0 {}
    }
    fn allocate(&mut self, _: usize) -> Result<Address, DeviceError> {
        match self.0 {}
    }
    fn release(&mut self, _: Address) {}
    fn upload(&mut self, _: &[u8], _: Address) -> Result<(), DeviceError> {
        match self.0 {}
    }
    fn download(&mut self, _: Address, _: &mut [u8]) -> Result<(), DeviceError> {
        match self.0 {}
    }
    fn copy(&mut self, _: Address, _: Address, _: usize) -> Result<(), DeviceError> {
        match self.0 {}
    }
    fn launch(&mut self, _: KernelHandle, _: u64, _: &[Address], _: &[u64]) -> Result<(), DeviceError> {
        match self.0 {}
    }
    fn multiply(&mut self, _: &Product, _: Address, _: Address, _: Address) -> Result<(), DeviceError> {
        match self.0 {}
    }
    fn finish(&mut self) -> Result<Option<Failure>, DeviceError> {
        match self.0 {}
    }
}
