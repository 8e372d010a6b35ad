//! Cheaper tests of a float that becomes an integer.

use crate::ir::{Binary, Graph, Id, Interval, Op, Scalar, Unary};

/// A float that becomes an `int` only to be held against a small bound need only become an `i32`: both casts saturate.
pub fn narrow_comparison(graph: &mut Graph, op: Binary, a: Id, b: Id) -> Option<Id> {
    fn narrowed(graph: &mut Graph, id: Id) -> Option<Id> {
        let node = graph[id].clone();
        match node.op {
            Op::Cast if node.ty == Scalar::I64 && graph[node.operands[0]].ty.is_float() => {
                let narrow = graph.cast(node.operands[0], Scalar::I32);
                Some(graph.cast(narrow, Scalar::I64))
            }
            Op::Check(_) => {
                let (value, span) = (narrowed(graph, node.operands[0])?, std::mem::replace(&mut graph.span, node.span));
                let check = graph.make(node.op, node.ty, &[&[value], &node.operands[1..]].concat());
                graph.span = span;
                Some(check)
            }
            _ => None,
        }
    }
    let is_small = |id: Id| graph[id].interval.plus(Interval { low: -1, high: 1 }).fits(Scalar::I32);
    let (a, b) = match op {
        _ if is_small(b) => (narrowed(graph, a)?, b),
        Binary::Lt | Binary::Le if is_small(a) => (a, narrowed(graph, b)?),
        _ => return None,
    };
    Some(graph.binary(op, a, b))
}

/// `|⌊x⌋| < bound` as `|x| < bound`, where floats as large as the bound are whole anyway.
pub fn unrounded_size(graph: &mut Graph, size: Id, bound: Id) -> Option<Id> {
    let rounded = *graph[size].operands.first().filter(|_| graph[size].op == Op::Unary(Unary::Abs))?;
    let is_rounded = matches!(graph[rounded].op, Op::Unary(Unary::Floor | Unary::Ceil | Unary::Round | Unary::Trunc));
    (is_rounded && graph.as_constant(bound)?.to_float() > 1e17).then(|| {
        let size = graph.unary(Unary::Abs, graph[rounded].operands[0]);
        graph.less(size, bound)
    })
}
