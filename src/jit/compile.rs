//! Has LLVM turn a module into code for this processor.

use std::sync::Once;

use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, FileType, InitializationConfig, RelocMode, Target, TargetMachine};

/// The code is in vectors already, and its loops are in order. What is left is to put variables in registers, share and
/// hoist the arithmetic of addresses, and unroll the loops over short arrays.
const PASSES: &str = "always-inline,function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,\
                      loop-mssa(loop-rotate,licm),loop(indvars,loop-unroll-full),sroa,early-cse<memssa>,\
                      instcombine<no-verify-fixpoint>,simplifycfg,sink)";

#[derive(Clone, Copy)]
pub enum Output {
    Object,
    Assembly,
}

/// All that the code depends on, but for the module.
pub fn describe_target() -> String {
    let (name, features) = (TargetMachine::get_host_cpu_name(), TargetMachine::get_host_cpu_features());
    format!("{:?} {name} {features} {PASSES}", inkwell::support::get_llvm_version())
}

pub fn start_llvm() {
    static STARTED: Once = Once::new();
    // A failure shows when the target is looked up.
    STARTED.call_once(|| _ = Target::initialize_native(&InitializationConfig::default()));
}

fn host_machine() -> Result<TargetMachine, String> {
    start_llvm();
    let triple = TargetMachine::get_default_triple();
    let (name, features) =
        (TargetMachine::get_host_cpu_name().to_string(), TargetMachine::get_host_cpu_features().to_string());
    Target::from_triple(&triple)
        .map_err(|error| error.to_string())?
        .create_target_machine(&triple, &name, &features, OptimizationLevel::Default, RelocMode::PIC, CodeModel::Small)
        .ok_or_else(|| format!("it has no back end for {name}"))
}

pub fn compile(text: &str, output: Output) -> Result<Vec<u8>, String> {
    // A machine builds its tables on first use, which takes half as long as a small kernel.
    thread_local!(static MACHINE: Result<TargetMachine, String> = host_machine());
    MACHINE.with(|machine| compile_on(machine.as_ref()?, text, output))
}

fn compile_on(machine: &TargetMachine, text: &str, output: Output) -> Result<Vec<u8>, String> {
    let context = Context::create();
    let source = MemoryBuffer::create_from_memory_range_copy(&[text.as_bytes(), b"\0"].concat(), "kernel");
    let module = context.create_module_from_ir(source).map_err(|error| error.to_string())?;
    module.set_triple(&machine.get_triple());
    module.set_data_layout(&machine.get_target_data().get_data_layout());
    module.verify().map_err(|error| error.to_string())?;
    module.run_passes(PASSES, machine, PassBuilderOptions::create()).map_err(|error| error.to_string())?;
    let file_type = match output {
        Output::Object => FileType::Object,
        Output::Assembly => FileType::Assembly,
    };
    Ok(machine.write_to_memory_buffer(&module, file_type).map_err(|error| error.to_string())?.as_slice().to_vec())
}
