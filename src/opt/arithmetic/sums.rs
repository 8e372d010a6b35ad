//! Regroups sums, and the products that are their terms.

use crate::ir::{Binary, Graph, Id, Monoid, Op, ParamKind, Unary};

/// A sum of squares that starts from a positive constant, so that each square is one fused step. Nothing can cancel.
pub fn onto_squares(graph: &mut Graph, squares: Id, start: Id) -> Option<Id> {
    let is_square = |id: Id| graph[id].op == Op::Binary(Binary::Mul) && graph[id].operands[0] == graph[id].operands[1];
    let (mut terms, mut left) = (Vec::new(), vec![squares]);
    while let Some(id) = left.pop() {
        match graph[id].op {
            _ if is_square(id) => terms.push(id),
            Op::Binary(Binary::Add) if terms.len() + left.len() < 8 => left.extend(graph[id].operands.iter().rev()),
            _ => return None,
        }
    }
    Some(terms.into_iter().fold(start, |sum, term| graph.add(sum, term)))
}

/// A product in which the factors that are the same along a short axis around the sum come first. The sums along that
/// axis run as one loop, and then share them.
pub fn grouped_for_siblings(graph: &mut Graph, sum: Id, term: Id) -> Option<Id> {
    let axis = graph[sum].free.iter().copied().max_by_key(|&param| graph.level(param))?;
    let is_index = matches!(graph[axis].op, Op::Param(ParamKind::Index, _));
    if !is_index || !graph[term].ty.is_float() || graph.known_int(graph.extent(axis))? > 16 {
        return None;
    }
    let (same, varying) = split_factor(graph, axis, term, 6);
    Some(graph.mul(same?, varying?))
}

/// `∑ c × x` as `c × ∑ x`. An empty sum is left alone, since it is 0 even if `c` is infinite.
pub fn factor_sum(graph: &mut Graph, index: Id, term: Id) -> Option<Id> {
    let (ty, count) = (graph[term].ty, graph.extent(index));
    if !ty.is_float() || graph[count].interval.low < 1 {
        return None;
    }
    let (factor, rest) = split_factor(graph, index, term, 6);
    let sum = match rest {
        Some(rest) => graph.fold(Monoid::Add, &[index], rest),
        None => graph.cast(count, ty),
    };
    Some(graph.mul(factor?, sum))
}

/// The factor that does not depend on `index`, and the rest. Products keep their grouping, so siblings still share them.
fn split_factor(graph: &mut Graph, index: Id, id: Id, depth: u32) -> (Option<Id>, Option<Id>) {
    let node = graph[id].clone();
    match node.op {
        _ if !node.depends_on(index) => (Some(id), None),
        Op::Unary(Unary::Neg) if depth > 0 => {
            let (factor, rest) = split_factor(graph, index, node.operands[0], depth - 1);
            let factor = factor.unwrap_or_else(|| graph.number(node.ty, 1.0));
            (Some(graph.unary(Unary::Neg, factor)), rest)
        }
        Op::Binary(Binary::Mul) if depth > 0 => {
            let [left, right] = [0, 1].map(|side| split_factor(graph, index, node.operands[side], depth - 1));
            let mut product = |a: Option<Id>, b: Option<Id>| a.zip(b).map(|(a, b)| graph.mul(a, b)).or(a).or(b);
            (product(left.0, right.0), product(left.1, right.1))
        }
        _ => (None, Some(id)),
    }
}
