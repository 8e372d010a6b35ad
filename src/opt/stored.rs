//! Why each array that is left after fusion has to be kept whole. Only `explain` asks.

use super::fuse::Refusal;
use crate::ir::{Graph, Id, IdMap, Op, Scalar};
use crate::source::Span;

#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub span: Span,
    pub element: Scalar,
    /// Each size that is known.
    pub shape: Vec<Option<i64>>,
    pub need: Need,
}

/// A place is that of the array's user.
#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    Output,
    FromLibrary,
    ForLibrary(Span),
    /// Each element builds on the one before.
    Running,
    /// It is written at indices.
    Scattered,
    Carried,
    Effect(Span),
    Branch(Span),
    Unfused(Refusal),
}

pub fn list(graph: &Graph, roots: &[Id], refusals: &[(Span, Refusal)]) -> Vec<Stored> {
    let nodes = graph.reachable(roots, |_| true);
    let mut needs: IdMap<Need> = roots.iter().map(|&root| (root, Need::Output)).collect();
    for user in nodes.iter().map(|&id| &graph[id]) {
        let need = match user.op {
            Op::Library(_) => Need::ForLibrary(user.span),
            Op::Effect(_) | Op::Format(_) => Need::Effect(user.span),
            Op::Loop { .. } | Op::Recursive { .. } | Op::Recurse { .. } => Need::Carried,
            Op::Scatter { .. } | Op::Grow => Need::Scattered,
            Op::Select => Need::Branch(user.span),
            _ => continue,
        };
        user.operands.iter().for_each(|&operand| _ = needs.entry(operand).or_insert_with(|| need.clone()));
    }
    let stored = |&id: &Id| {
        let node = &graph[id];
        let need = needs.get(&id).cloned().or_else(|| match node.op {
            Op::Library(_) => Some(Need::FromLibrary),
            Op::Scan(_) => Some(Need::Running),
            Op::Scatter { .. } | Op::Grow => Some(Need::Scattered),
            Op::Get(_) => Some(Need::Carried),
            Op::Build => {
                let here = refusals.iter().filter(|(span, _)| *span == node.span).map(|(_, why)| why);
                here.min_by_key(|why| **why == Refusal::NeededWhole).cloned().map(Need::Unfused)
            }
            _ => None,
        })?;
        let shape = graph.shape(id).into_iter().map(|size| graph.known_int(size)).collect();
        Some(Stored { span: node.span, element: node.ty, shape, need })
    };
    nodes.iter().filter(|&&id| graph[id].rank > 0).filter_map(stored).collect()
}
