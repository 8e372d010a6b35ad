//! Optimization, from IR to IR.

use crate::ir::{Constant, Graph, Id, Program};

/// What is known of a run before it starts. A program is optimized and scheduled once for each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Specialization {
    /// The value of each `Op::Size`.
    pub sizes: Vec<u64>,
    /// For each input, whether the caller gave it.
    pub given: Vec<bool>,
    /// The value of each of the [`sizing_leaves`] that was given.
    pub scalars: Vec<(u32, Constant)>,
}

/// The numbers of the scalar input leaves that decide a size.
pub fn sizing_leaves(_program: &Program) -> Vec<u32> {
    todo!()
}

/// The optimized graph, and what became of each of [`Program::roots`]. At level 0 no two arrays are fused.
pub fn optimize(_program: &Program, _known: &Specialization, _level: u8, _for_gpu: bool) -> (Graph, Vec<Id>) {
    todo!()
}
