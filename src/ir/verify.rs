//! Checks that a graph keeps the rules of the IR.

use shimmer_runtime::device::FAILURE_VALUES;

use super::{Binary, Graph, Id, Library, Node, Op, ParamKind, Reducer, Scalar, Unary};

/// Describes the first broken node that `roots` need.
pub fn verify(graph: &Graph, roots: &[Id]) -> Result<(), String> {
    if let Some(&open) = roots.iter().find(|&&root| !graph[root].free.is_empty()) {
        return Err(format!("a root depends on a parameter that nothing binds: {:?}", graph[graph[open].free[0]]));
    }
    match graph.reachable(roots, |_| true).into_iter().find(|&id| !is_well_formed(graph, &graph[id])) {
        None => Ok(()),
        Some(id) => {
            let node = &graph[id];
            let types: Vec<_> = node.operands.iter().map(|&operand| (graph[operand].ty, graph[operand].rank)).collect();
            Err(format!("{:?} of type {} has operands {types:?}, at {:?}", node.op, node.ty, node.span))
        }
    }
}

fn is_well_formed(graph: &Graph, node: &Node) -> bool {
    let is = |id: Id, ty: Scalar| graph[id].rank == 0 && graph[id].ty == ty;
    let all = |ids: &[Id], ty: Scalar| ids.iter().all(|&id| is(id, ty));
    let alike = |a: Id, b: Id| (graph[a].ty, graph[a].rank) == (graph[b].ty, graph[b].rank);
    let pairwise = |a: &[Id], b: &[Id]| a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| alike(a, b));
    let indices = |ids: &[Id]| ids.iter().all(|&id| matches!(graph[id].op, Op::Param(ParamKind::Index, _)));
    let states =
        |ids: &[Id]| ids.iter().all(|&id| matches!(graph[id].op, Op::Param(ParamKind::State | ParamKind::Size, _)));
    let rectangular = |ids: &[Id]| indices(ids) && ids.iter().all(|&id| !graph[graph.extent(id)].depends_on_any(ids));
    match (node.op, &node.operands[..]) {
        (Op::Constant(_) | Op::Size(_) | Op::Given(_), operands) => operands.is_empty(),
        (Op::Table(_) | Op::Input(_) | Op::Param(..), sizes) => all(sizes, Scalar::I64),
        (Op::Binding(_) | Op::StopGradient, &[value]) => graph[value].ty == node.ty,
        (Op::Implicit { .. }, _) => states(node.binders()) && is_real(node.ty),
        (Op::Unary(op), &[a]) => is(a, node.ty) && takes_one(op, node.ty),
        (Op::Binary(op), &[a, b]) => all(&[a, b], graph[a].ty) && takes_two(op, graph[a].ty),
        (Op::Cast, &[a]) => graph[a].rank == 0 && graph[a].ty != Scalar::Text && node.ty != Scalar::Text,
        (Op::Select, &[condition, a, b, ref shape @ ..]) => {
            is(condition, Scalar::Bool) && alike(a, b) && shape.len() == node.rank
        }
        (Op::Pick, [position, options @ ..]) => is(*position, Scalar::I64) && all(options, node.ty),
        (Op::Index, [array, at @ ..]) => graph[*array].rank == at.len() && all(at, Scalar::I64),
        (Op::Build, [binders @ .., element]) => rectangular(binders) && is(*element, node.ty),
        (Op::Scan(monoid), [binders @ .., term]) => {
            rectangular(binders) && is(*term, node.ty) && takes_two(monoid.binary(), node.ty)
        }
        (Op::Reduce(reducer), &[index, term]) => {
            let op = if let Reducer::Fold(monoid) = reducer { monoid.binary() } else { Binary::Lt };
            indices(&[index]) && graph[term].rank == 0 && takes_two(op, graph[term].ty)
        }
        (Op::Scatter { .. }, _) => node.as_scatter().is_some_and(|scatter| {
            indices(&scatter.binders)
                && !graph[scatter.base].depends_on_any(&scatter.binders)
                && is(scatter.when, Scalar::Bool)
                && is(scatter.value, node.ty)
                && all(&scatter.indices, Scalar::I64)
                && scatter.indices.len() == node.rank
                && node.rank > 0
                && scatter.combine.is_none_or(|monoid| takes_two(monoid.binary(), node.ty))
        }),
        (Op::Grow, &[_, length]) => node.rank > 0 && is(length, Scalar::I64),
        (Op::Loop { .. }, _) => node.as_loop().is_some_and(|repeat| {
            indices(&[repeat.counter])
                && states(&repeat.states)
                && pairwise(&repeat.states, &repeat.initial)
                && pairwise(&repeat.states, &repeat.next)
                && is(repeat.condition, Scalar::Bool)
                && repeat.initial.iter().all(|&initial| !graph[initial].depends_on_any(node.binders()))
        }),
        (Op::Recursive { .. }, _) => node.as_recursive().is_some_and(|call| {
            !call.params.is_empty() && states(&call.params) && pairwise(&call.params, &call.arguments)
        }),
        (Op::Recurse { .. }, &[when, caller, ..]) => is(when, Scalar::Bool) && states(&[caller]),
        (Op::Get(_), [source, shape @ ..]) => {
            matches!(graph[*source].op, Op::Loop { .. } | Op::Recursive { .. } | Op::Recurse { .. } | Op::Load { .. })
                && all(shape, Scalar::I64)
        }
        (Op::Check(_), &[value, ok, ref reported @ ..]) => {
            let scalars = reported.iter().all(|&id| graph[id].rank == 0);
            is(value, node.ty) && is(ok, Scalar::Bool) && scalars && reported.len() <= FAILURE_VALUES
        }
        (Op::Library(Library::Product), &[left, right, ref figures @ ..]) => {
            node.ty.is_float() && graph[left].ty == graph[right].ty && all(figures, Scalar::I64)
        }
        (Op::Library(Library::Attention(attention)), &[query, key, value, scale, _, _, ref figures @ ..]) => {
            let has_elements = [query, key, value].iter().all(|&array| graph[array].ty == attention.element);
            has_elements && is(scale, attention.real()) && node.ty == attention.result && all(figures, Scalar::I64)
        }
        (Op::Library(Library::ArgSort | Library::Sort), &[keys, ..]) => graph[keys].rank == node.rank && node.rank > 0,
        (Op::Library(Library::Algebra(_) | Library::Factors { .. } | Library::Determinant { .. }), &[data, ..]) => {
            is_real(node.ty) && graph[data].ty == node.ty && graph[data].rank > 0
        }
        (Op::Effect(_), &[token, when, ..]) => all(&[token, when], Scalar::Bool),
        (Op::Load { .. }, &[token, when, path]) => all(&[token, when], Scalar::Bool) && is(path, Scalar::Text),
        (Op::Format(_), _) => true,
        _ => false,
    }
}

fn is_real(ty: Scalar) -> bool {
    matches!(ty, Scalar::F32 | Scalar::F64)
}

fn takes_one(op: Unary, ty: Scalar) -> bool {
    match op {
        Unary::Neg | Unary::Abs => is_real(ty) || ty.is_integer(),
        Unary::Not => ty == Scalar::Bool || ty.is_integer(),
        Unary::Popcount => ty.is_integer(),
        _ => is_real(ty),
    }
}

fn takes_two(op: Binary, ty: Scalar) -> bool {
    use Binary::*;
    match op {
        Add | Sub | Mul | Div | Mod | Pow | Min | Max | Lt | Le => is_real(ty) || ty.is_integer(),
        Atan2 | Hypot | Scale => is_real(ty),
        Quot | Rem | Shl | Shr => ty.is_integer(),
        And | Or | Xor => ty == Scalar::Bool || ty.is_integer(),
        MulHigh => ty == Scalar::U32,
        Confine | AddWraps | SubWraps | MulWraps => ty == Scalar::I64,
        Eq | Ne => !matches!(ty, Scalar::F16 | Scalar::Bf16),
    }
}
