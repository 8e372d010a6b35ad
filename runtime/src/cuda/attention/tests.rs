use super::*;
use crate::cpu::attention_cases as cases;
use crate::cuda::driver::Gpu;
use crate::cuda::tests::{available, fetch, send};
use crate::cuda::{Cuda, Nvrtc};

/// One of each choice of engines and of each size of shared memory.
const ARCHITECTURES: [u32; 5] = [70, 75, 80, 86, 90];

#[test]
fn the_kernels_compile_for_each_generation() {
    let Some(nvrtc) = available(Nvrtc::load()) else { return };
    let architectures = ARCHITECTURES.into_iter().chain([120]).filter(|&architecture| nvrtc.supports(architecture));
    let cases = cases::all();
    for (turn, architecture) in architectures.enumerate() {
        // A case of each type, and other cases each time.
        for case in cases.iter().skip(3 * turn).step_by(cases.len() / 4) {
            for source in Attentions::new(architecture).sources(&case.attention) {
                nvrtc.cubin(&source, architecture).unwrap();
            }
        }
    }
}

/// A card runs the kernels for older ones too.
#[test]
fn every_engine_matches_the_formula() {
    let Some(card) = available(Gpu::find(0)) else { return };
    let (mut gpu, cases, mut faults) = (Cuda::open(0).unwrap(), cases::all(), Vec::new());
    for architecture in
        ARCHITECTURES.into_iter().filter(|&older| older == card.architecture || older < card.architecture.min(90))
    {
        let mut attentions = Attentions::new(architecture);
        let sources: Vec<_> = cases.iter().flat_map(|case| attentions.sources(&case.attention)).collect();
        let Some(_) = available(gpu.load(&sources.iter().collect::<Vec<_>>())) else { return };
        for case in &cases {
            let blocks = case.arrays.each_ref().map(|array| send(&mut gpu, bytemuck::cast_slice(array)));
            attentions.run(&mut gpu, &case.attention, &case.extents, blocks.into()).unwrap();
            let out = fetch(&mut gpu, blocks[6], size_of_val(&case.arrays[6][..]));
            let words: Vec<u64> = out.chunks(8).map(bytemuck::pod_read_unaligned).collect();
            faults.extend(case.fault(&words).map(|fault| format!("sm_{architecture}: {fault}")));
            blocks.into_iter().for_each(|block| gpu.release(block));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
