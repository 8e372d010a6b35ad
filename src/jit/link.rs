//! Puts compiled objects into this process's memory. inkwell has no binding for the linker that takes objects.

use std::any::Any;
use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::Arc;

use inkwell::llvm_sys::core::LLVMCreateMemoryBufferWithMemoryRangeCopy;
use inkwell::llvm_sys::error::{LLVMConsumeError, LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use inkwell::llvm_sys::orc2::lljit::*;
use inkwell::llvm_sys::orc2::*;
use shimmer_runtime::cpu::native::Entry;

use crate::codegen::llvm::{ENTRY_SYMBOL, RARE_SYMBOL, evaluate_rare};

struct Linker(LLVMOrcLLJITRef);

// SAFETY: once its objects are linked it is only ever dropped, which any thread may do.
unsafe impl Send for Linker {}
// SAFETY: as above.
unsafe impl Sync for Linker {}

impl Drop for Linker {
    fn drop(&mut self) {
        // SAFETY: whoever can still call its code holds it.
        unsafe { LLVMConsumeError(LLVMOrcDisposeLLJIT(self.0)) }
    }
}

type Owner = Arc<dyn Any + Send + Sync>;

/// The entry of each object, and what keeps them all in memory.
pub fn link<'a>(objects: impl Iterator<Item = &'a [u8]>) -> Result<(Vec<Entry>, Owner), String> {
    super::compile::start_llvm();
    let mut handle = ptr::null_mut();
    // SAFETY: a null builder asks for the defaults, under which code may call this process's `memset` and the like.
    check(unsafe { LLVMOrcCreateLLJIT(&mut handle, ptr::null_mut()) })?;
    let linker = Linker(handle);
    let entries = objects.enumerate().map(|(number, object)| linker.add(number, object)).collect::<Result<_, _>>()?;
    Ok((entries, Arc::new(linker)))
}

impl Linker {
    /// Every object has an entry of one name, so each gets a library to itself.
    fn add(&self, number: usize, object: &[u8]) -> Result<Entry, String> {
        let name = |text: &str| CString::new(text).unwrap_or_default();
        let (mut library, mut generator) = (ptr::null_mut(), ptr::null_mut());
        let flags = LLVMJITSymbolFlags {
            GenericFlags: LLVMJITSymbolGenericFlags::LLVMJITSymbolGenericFlagsExported as u8,
            TargetFlags: 0,
        };
        let mut found: Result<u64, String> = Err("the linker gave no answer".to_owned());
        // SAFETY: the linker is live, every string outlives its call, and LLVM takes over each name, unit, generator and
        // buffer that is made here. Its lookup answers on this thread before it returns, as it has no threads of its own.
        unsafe {
            let session = LLVMOrcLLJITGetExecutionSession(self.0);
            check(LLVMOrcExecutionSessionCreateJITDylib(session, &mut library, name(&number.to_string()).as_ptr()))?;
            let prefix = LLVMOrcLLJITGetGlobalPrefix(self.0);
            check(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(&mut generator, prefix, None, ptr::null_mut()))?;
            LLVMOrcJITDylibAddGenerator(library, generator);
            let mut rare = LLVMOrcCSymbolMapPair {
                Name: LLVMOrcLLJITMangleAndIntern(self.0, name(RARE_SYMBOL).as_ptr()),
                Sym: LLVMJITEvaluatedSymbol { Address: evaluate_rare as *const () as u64, Flags: flags },
            };
            check(LLVMOrcJITDylibDefine(library, LLVMOrcAbsoluteSymbols(&mut rare, 1)))?;
            let buffer =
                LLVMCreateMemoryBufferWithMemoryRangeCopy(object.as_ptr().cast(), object.len(), c"kernel".as_ptr());
            check(LLVMOrcLLJITAddObjectFile(self.0, library, buffer))?;

            let mut place = LLVMOrcCJITDylibSearchOrderElement {
                JD: library,
                JDLookupFlags: LLVMOrcJITDylibLookupFlags::LLVMOrcJITDylibLookupFlagsMatchAllSymbols,
            };
            let mut wanted = LLVMOrcCLookupSetElement {
                Name: LLVMOrcLLJITMangleAndIntern(self.0, name(ENTRY_SYMBOL).as_ptr()),
                LookupFlags: LLVMOrcSymbolLookupFlags::LLVMOrcSymbolLookupFlagsRequiredSymbol,
            };
            let (kind, answer) = (LLVMOrcLookupKind::LLVMOrcLookupKindStatic, ptr::from_mut(&mut found).cast());
            LLVMOrcExecutionSessionLookup(session, kind, &mut place, 1, &mut wanted, 1, note_address, answer);
        }
        // SAFETY: the emitter gives the function that type.
        found.map(|address| unsafe { std::mem::transmute::<usize, Entry>(address as usize) })
    }
}

extern "C" fn note_address(
    error: LLVMErrorRef,
    symbols: LLVMOrcCSymbolMapPairs,
    _: usize,
    answer: *mut std::ffi::c_void,
) {
    // SAFETY: `answer` is the one that `Linker::add` passed, and without an error there is the one symbol asked for.
    unsafe { *answer.cast::<Result<u64, String>>() = check(error).map(|()| (*symbols).Sym.Address) }
}

fn check(error: LLVMErrorRef) -> Result<(), String> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: taking the message ends the error, and the message is freed after it is copied.
    unsafe {
        let message = LLVMGetErrorMessage(error);
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeErrorMessage(message);
        Err(text)
    }
}
