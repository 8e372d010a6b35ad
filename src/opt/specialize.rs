//! Turns what is known of a run into constants, and removes the nodes that only derivatives needed.

use crate::ir::{Constant, Graph, Id, Op, ParamKind, Program, Rule};

/// What is known of a run before it starts. A program is optimized and scheduled once for each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Specialization {
    /// The value of each `Op::Size`.
    pub sizes: Vec<u64>,
    /// For each input, whether the caller gave it.
    pub given: Vec<bool>,
    /// The value of each of the [`sizing_leaves`] that was given.
    pub scalars: Vec<(u32, Constant)>,
    /// Whether the device has no library for matrix products, which then stay sums.
    pub lacks_blas: bool,
}

/// The numbers of the scalar input leaves that decide a size. Floats are left out: they seldom repeat.
pub fn sizing_leaves(program: &Program) -> Vec<u32> {
    let graph = &program.graph;
    let mut sizes = graph.reachable(&program.roots(), |_| true);
    sizes.retain(|&id| matches!(graph[id].op, Op::Param(ParamKind::Index, _)));
    let leaf = |id: Id| match graph[id].op {
        Op::Input(leaf) if graph[id].ty.is_integer() => Some(leaf),
        _ => None,
    };
    let is_plain = |id: Id| graph[id].rank == 0 && !graph[id].op.is_heavy();
    graph.reachable(&sizes, is_plain).into_iter().filter_map(leaf).collect()
}

pub struct Specialize<'a>(pub &'a Specialization);

impl Rule for Specialize<'_> {
    fn before(&mut self, graph: &mut Graph, id: Id) -> Option<Id> {
        match graph[id].op {
            Op::Binding(_) | Op::StopGradient => Some(graph[id].operands[0]),
            op @ Op::Implicit { .. } => op.solution(&graph[id].operands),
            Op::Size(size) => Some(graph.int(self.0.sizes[size as usize] as i64)),
            Op::Given(input) => Some(graph.bool(self.0.given[input as usize])),
            Op::Input(leaf) => {
                self.0.scalars.iter().find(|(known, _)| *known == leaf).map(|&(_, value)| graph.constant(value))
            }
            _ => None,
        }
    }

    /// As one side of a choice, an effect that is not carried out does not have its operands computed.
    fn after(&mut self, graph: &mut Graph, original: Id, rebuilt: Id) -> Id {
        match (graph[rebuilt].op, &graph[rebuilt].operands[..]) {
            (Op::Effect(_), &[token, when, ..]) if graph[original].op == graph[rebuilt].op => {
                graph.select(when, rebuilt, token)
            }
            _ => rebuilt,
        }
    }
}
