//! Lets a library round its own results to `f16` or `bf16`, where a pass over them would do nothing else.

use shimmer_runtime::attention::Attention;

use super::sites::users;
use super::strided::is_half;
use crate::ir::{Graph, Id, IdMap, Library, Op, Scalar};

/// A library's node, for each array that only casts one.
pub fn find(graph: &mut Graph, roots: &[Id]) -> IdMap<Id> {
    let (nodes, users) = (graph.reachable(roots, |_| true), users(graph, roots));
    nodes.into_iter().filter_map(|id| Some((id, narrowed(graph, id, &users)?))).collect()
}

fn narrowed(graph: &mut Graph, id: Id, users: &IdMap<usize>) -> Option<Id> {
    let node = graph[id].clone();
    (node.op == Op::Build).then_some(())?;
    let behind = |id: Id, op: Op| (graph[id].op == op && users[&id] == 1).then(|| graph[id].operands[0]);
    let half = if node.ty == Scalar::F32 { behind(node.body(), Op::Cast)? } else { node.body() };
    let (rounding, read) = (graph[half].ty, behind(half, Op::Cast)?);
    let source = behind(read, Op::Index)?;
    let is_whole = graph[read].operands[1..] == *node.binders() && graph.shape(source) == graph.shape(id);
    (is_whole && is_half(rounding) && graph[source].ty == Scalar::F32 && users[&source] == 1).then_some(())?;
    let library = match graph[source].op {
        Op::Library(Library::Attention(attention)) if attention.rounding == Scalar::F32 => {
            Library::Attention(Attention { rounding, result: node.ty, ..attention })
        }
        Op::Library(Library::Product) if graph[graph[source].operands[0]].ty == node.ty && node.ty == rounding => {
            Library::Product
        }
        _ => return None,
    };
    graph.span = graph[source].span;
    Some(graph.make(Op::Library(library), node.ty, &graph[source].operands.clone()))
}
