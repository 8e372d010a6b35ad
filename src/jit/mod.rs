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
    use std::cmp::Reverse;

    use rayon::prelude::*;
    use rustc_hash::FxHashMap;
    use shimmer_runtime::cache::{Cache, Key};

    use super::compile::{self, Output};
    use super::*;

    /// LLVM recurses deeply on long kernels.
    const COMPILER_STACK_BYTES: usize = 64 << 20;

    pub fn load(modules: &[Module], cache: Option<&Cache>) -> Result<Vec<Native>, DeviceError> {
        // Kernels that differ only in their arrays share their code. The longest go first, so that threads end together.
        let mut texts: Vec<&str> = modules.iter().map(|module| module.text.as_str()).collect();
        texts.sort_unstable_by_key(|&text| (Reverse(text.len()), text));
        texts.dedup();
        let (entries, owner) =
            link::link(objects(&texts, cache).map_err(refused)?.iter().map(Vec::as_slice)).map_err(refused)?;
        let entries: FxHashMap<&str, _> = texts.into_iter().zip(entries).collect();
        let native = |module: &Module| Native {
            entry: entries[module.text.as_str()],
            scratch_bytes: module.scratch_bytes,
            owner: owner.clone(),
        };
        Ok(modules.iter().map(native).collect())
    }

    fn objects(texts: &[&str], cache: Option<&Cache>) -> Result<Vec<Vec<u8>>, String> {
        let target = format!("{} {}", env!("CARGO_PKG_VERSION"), compile::describe_target());
        let key = |text: &str| Key::of([target.as_bytes(), text.as_bytes()]);
        let mut objects: Vec<Option<Vec<u8>>> = texts.iter().map(|text| cache?.get(key(text))).collect();
        let mut missing: Vec<_> = texts.iter().zip(&mut objects).filter(|(_, object)| object.is_none()).collect();
        let make = |(text, object): &mut (&&str, &mut Option<Vec<u8>>)| {
            let made = stacker::grow(COMPILER_STACK_BYTES, || compile::compile(text, Output::Object))?;
            cache.inspect(|cache| cache.put(key(text), &made));
            **object = Some(made);
            Ok::<_, String>(())
        };
        // Asking for other threads starts them.
        match missing.len() {
            0 | 1 => missing.iter_mut().try_for_each(make),
            _ => missing.iter_mut().par_bridge().try_for_each(make),
        }?;
        Ok(objects.into_iter().flatten().collect())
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
