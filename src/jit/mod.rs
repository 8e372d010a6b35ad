//! From LLVM IR to machine code that is ready to call: from the cache on disk, else through LLVM.

#[cfg(feature = "llvm")]
mod compile;
#[cfg(feature = "llvm")]
mod link;

use shimmer_runtime::cpu::InstructionSet;
use shimmer_runtime::cpu::native::Native;
use shimmer_runtime::device::DeviceError;

use crate::codegen::llvm::{Module, Processor};

pub const IS_BUILT: bool = cfg!(feature = "llvm");

pub fn host_processor() -> Processor {
    processor(InstructionSet::widest())
}

pub fn processor(set: InstructionSet) -> Processor {
    match set.vector_bytes() {
        64 => Processor::AVX512,
        32 => Processor::AVX2,
        _ if cfg!(target_arch = "aarch64") => Processor::NEON,
        _ => Processor::BASELINE,
    }
}

#[cfg(feature = "llvm")]
pub use self::built::*;

#[cfg(feature = "llvm")]
mod built {
    use rayon::prelude::*;
    use shimmer_runtime::cache::{Cache, Key};

    use super::compile::{self, Output};
    use super::*;

    /// LLVM recurses deeply on long kernels.
    const COMPILER_STACK_BYTES: usize = 64 << 20;

    pub fn load(modules: &[Module], cache: Option<&Cache>) -> Result<Vec<Native>, DeviceError> {
        let target = format!("{} {}", env!("CARGO_PKG_VERSION"), compile::describe_target());
        let key = |module: &Module| Key::of([target.as_bytes(), module.text.as_bytes()]);
        let mut objects: Vec<Option<Vec<u8>>> = modules.iter().map(|module| cache?.get(key(module))).collect();
        let mut missing: Vec<_> = modules.iter().zip(&mut objects).filter(|(_, object)| object.is_none()).collect();
        let make = |(module, object): &mut (&Module, &mut Option<Vec<u8>>)| {
            let made = stacker::grow(COMPILER_STACK_BYTES, || compile::compile(&module.text, Output::Object))?;
            cache.inspect(|cache| cache.put(key(module), &made));
            **object = Some(made);
            Ok(())
        };
        // Asking for other threads starts them.
        match missing.len() {
            0 | 1 => missing.iter_mut().try_for_each(make),
            _ => missing.par_iter_mut().with_max_len(1).try_for_each(make),
        }
        .map_err(refused)?;
        let (entries, owner) = link::link(objects.iter().flatten().map(Vec::as_slice)).map_err(refused)?;
        let native =
            |(entry, module): (_, &Module)| Native { entry, scratch_bytes: module.scratch_bytes, owner: owner.clone() };
        Ok(entries.into_iter().zip(modules).map(native).collect())
    }

    pub fn assembly(module: &Module) -> Result<String, DeviceError> {
        let text = stacker::grow(COMPILER_STACK_BYTES, || compile::compile(&module.text, Output::Assembly))
            .map_err(refused)?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    fn refused(why: String) -> DeviceError {
        let help = "this is a fault in Shimmer; `--device interp` runs the program without LLVM".to_owned();
        DeviceError::Unavailable { message: format!("LLVM could not make a kernel: {why}"), help }
    }
}

#[cfg(not(feature = "llvm"))]
pub fn load(_: &[Module], _: Option<&shimmer_runtime::cache::Cache>) -> Result<Vec<Native>, DeviceError> {
    Err(not_built())
}

#[cfg(not(feature = "llvm"))]
pub fn assembly(_: &Module) -> Result<String, DeviceError> {
    Err(not_built())
}

#[cfg(not(feature = "llvm"))]
fn not_built() -> DeviceError {
    let (message, help) =
        ("this Shimmer was built without LLVM", "build it with `--features llvm`, as `scripts/run` does");
    DeviceError::Unavailable { message: message.into(), help: help.into() }
}
