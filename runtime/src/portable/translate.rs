//! WGSL as Metal's shading language. This needs no GPU.

use naga::back::msl;
use naga::valid::{Capabilities, ShaderStages, SubgroupOperationSet, ValidationFlags, Validator};

use crate::device::{DeviceError, KernelSource};

/// The first with 64-bit integers in buffers.
const LANGUAGE_VERSION: (u8, u8) = (2, 3);

/// Validates the kernel against what every Metal GPU can do, and translates it as wgpu does on a Mac.
pub fn to_msl(kernel: &KernelSource) -> Result<String, DeviceError> {
    let refused = |why: String| DeviceError::Failed(format!("{} is not a valid kernel: {why}", kernel.name));
    let module = naga::front::wgsl::parse_str(&kernel.text).map_err(|why| refused(why.emit_to_string(&kernel.text)))?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::SHADER_INT64 | Capabilities::SUBGROUP)
        .subgroup_stages(ShaderStages::COMPUTE)
        .subgroup_operations(SubgroupOperationSet::all())
        .validate(&module)
        .map_err(|why| refused(why.emit_to_string(&kernel.text)))?;

    let mut resources = msl::EntryPointResources::default();
    let mut slots = 0;
    for (_, global) in module.global_variables.iter() {
        let Some(binding) = global.binding else { continue };
        let mutable = matches!(global.space, naga::AddressSpace::Storage { access } if access.contains(naga::StorageAccess::STORE));
        let slot = binding.binding as u8;
        resources.resources.insert(binding, msl::BindTarget { buffer: Some(slot), mutable, ..Default::default() });
        slots = slots.max(slot + 1);
    }
    resources.sizes_buffer = Some(slots);
    let options = msl::Options {
        lang_version: LANGUAGE_VERSION,
        per_entry_point_map: module.entry_points.iter().map(|entry| (entry.name.clone(), resources.clone())).collect(),
        fake_missing_bindings: false,
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..Default::default()
    };
    let (text, translated) =
        msl::write_string(&module, &info, &options, &Default::default()).map_err(|why| refused(why.to_string()))?;
    translated.entry_point_names.into_iter().try_for_each(|name| name.map(drop)).map_err(|e| refused(e.to_string()))?;
    Ok(text)
}
