//! Cheaper ways to the same numbers, up to rounding. These may change slopes at singular points, so they follow `diff`.

use crate::ir::{Binary, Constant, Graph, Id, Interval, Monoid, Op, ParamKind, Reducer, Rule, Scalar, Unary};

/// Up to this power, repeated multiplication is as accurate as the language asks.
const MAX_POWER: f64 = 8.0;

pub struct Arithmetic {
    pub for_gpu: bool,
}

impl Rule for Arithmetic {
    fn before(&mut self, graph: &mut Graph, id: Id) -> Option<Id> {
        if self.for_gpu && graph[id].op == Op::Unary(Unary::Exp) && graph[id].ty == Scalar::F32 {
            return binary_exponential(graph, graph[id].operands[0]);
        }
        let (Op::Binary(op), &[a, b]) = (graph[id].op, &graph[id].operands[..]) else { return None };
        match op {
            Binary::Confine | Binary::Lt | Binary::Le if !graph[a].ty.is_float() => narrow_comparison(graph, op, a, b),
            Binary::Lt => unrounded_size(graph, a, b),
            _ if !graph[id].ty.is_float() => None,
            Binary::Pow => power(graph, a, graph.as_constant(b)?.to_float()),
            Binary::Div => cheap_reciprocal(graph, b).map(|reciprocal| graph.mul(a, reciprocal)),
            _ => None,
        }
    }

    fn after(&mut self, graph: &mut Graph, _original: Id, id: Id) -> Id {
        match (graph[id].op, &graph[id].operands[..]) {
            (Op::Reduce(Reducer::Fold(Monoid::Add)), &[index, term]) => {
                let term = grouped_for_siblings(graph, id, term).unwrap_or(term);
                factor_sum(graph, index, term).unwrap_or_else(|| graph.fold(Monoid::Add, &[index], term))
            }
            // As a product it can leave a sum.
            (Op::Binary(Binary::Add), &[a, b]) if a == b && graph[a].ty.is_float() => graph.with(Binary::Mul, a, 2),
            (Op::Binary(Binary::Add), &[a, b])
                if graph[a].ty.is_float() && graph.as_constant(b).is_some_and(|b| b.to_float() > 0.0) =>
            {
                onto_squares(graph, a, b).unwrap_or(id)
            }
            (Op::Scatter { .. }, _) => overwrite(graph, id).unwrap_or(id),
            _ => id,
        }
    }
}

/// `exp(x)` as `exp2(x × log₂ e / 2)²`, where `x` is a product and so was rounded already. A GPU has that power in
/// hardware but for subnormal results, which the square supplies.
fn binary_exponential(graph: &mut Graph, x: Id) -> Option<Id> {
    let scaled = is_rounded_product(graph, x, 4).then(|| times_constant(graph, x, std::f64::consts::LOG2_E / 2.0))?;
    let root = graph.unary(Unary::Exp2, scaled);
    Some(graph.mul(root, root))
}

fn is_rounded_product(graph: &Graph, id: Id, depth: u32) -> bool {
    let node = &graph[id];
    let any_operand =
        || depth > 0 && node.operands.iter().any(|&operand| is_rounded_product(graph, operand, depth - 1));
    match node.op {
        Op::Binary(Binary::Mul | Binary::Div) => {
            !graph.as_constant(node.operands[1]).is_some_and(is_power_of_two) || any_operand()
        }
        Op::Unary(Unary::Neg) | Op::Binary(Binary::Add | Binary::Sub) => any_operand(),
        _ => false,
    }
}

/// The factor joins any constants that it meets.
fn times_constant(graph: &mut Graph, id: Id, factor: f64) -> Id {
    let node = graph[id].clone();
    let constant = node.operands.get(1).and_then(|&operand| graph.as_constant(operand)).map(Constant::to_float);
    match (node.op, constant.filter(|constant| (1e-30..1e30).contains(&(constant * factor).abs()))) {
        (Op::Unary(Unary::Neg), _) => times_constant(graph, node.operands[0], -factor),
        (Op::Binary(Binary::Mul), Some(constant)) => {
            let factor = graph.number(node.ty, constant * factor);
            graph.mul(node.operands[0], factor)
        }
        (Op::Binary(Binary::Add), Some(constant)) => {
            let (term, constant) =
                (times_constant(graph, node.operands[0], factor), graph.number(node.ty, constant * factor));
            graph.add(term, constant)
        }
        _ => {
            let factor = graph.number(node.ty, factor);
            graph.mul(id, factor)
        }
    }
}

fn is_power_of_two(value: Constant) -> bool {
    value.to_float().to_bits() << 12 == 0
}

/// A sum of squares that starts from a positive constant, so that each square is one fused step. Nothing can cancel.
fn onto_squares(graph: &mut Graph, squares: Id, start: Id) -> Option<Id> {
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

/// A float that becomes an `int` only to be held against a small bound need only become an `i32`: both casts saturate.
fn narrow_comparison(graph: &mut Graph, op: Binary, a: Id, b: Id) -> Option<Id> {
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
fn unrounded_size(graph: &mut Graph, size: Id, bound: Id) -> Option<Id> {
    let rounded = *graph[size].operands.first().filter(|_| graph[size].op == Op::Unary(Unary::Abs))?;
    let is_rounded = matches!(graph[rounded].op, Op::Unary(Unary::Floor | Unary::Ceil | Unary::Round | Unary::Trunc));
    (is_rounded && graph.as_constant(bound)?.to_float() > 1e17).then(|| {
        let size = graph.unary(Unary::Abs, graph[rounded].operands[0]);
        graph.less(size, bound)
    })
}

/// A product in which the factors that are the same along a short axis around the sum come first. The sums along that
/// axis run as one loop, and then share them.
fn grouped_for_siblings(graph: &mut Graph, sum: Id, term: Id) -> Option<Id> {
    let axis = graph[sum].free.iter().copied().max_by_key(|&param| graph.level(param))?;
    let is_index = matches!(graph[axis].op, Op::Param(ParamKind::Index, _));
    if !is_index || !graph[term].ty.is_float() || graph.known_int(graph.extent(axis))? > 16 {
        return None;
    }
    let (same, varying) = split_factor(graph, axis, term, 6);
    Some(graph.mul(same?, varying?))
}

/// A whole or half-whole power, by multiplication and one root.
fn power(graph: &mut Graph, base: Id, exponent: f64) -> Option<Id> {
    if exponent.abs() > MAX_POWER || (2.0 * exponent).fract() != 0.0 {
        return None;
    }
    let whole = exponent.abs() as u32;
    Some(match (exponent.fract() == 0.0, exponent < 0.0) {
        (true, false) => whole_power(graph, base, whole),
        (true, true) => {
            let (one, power) = (whole_power(graph, base, 0), whole_power(graph, base, whole));
            graph.div(one, power)
        }
        (false, false) => {
            let (root, power) = (graph.unary(Unary::Sqrt, base), whole_power(graph, base, whole));
            graph.mul(power, root)
        }
        (false, true) => {
            let root = graph.unary(Unary::Rsqrt, base);
            whole_power(graph, root, 2 * whole + 1)
        }
    })
}

fn whole_power(graph: &mut Graph, base: Id, exponent: u32) -> Id {
    if exponent == 0 {
        return graph.number(graph[base].ty, 1.0);
    }
    let half = whole_power(graph, base, exponent / 2);
    let square = graph.mul(half, half);
    if exponent % 2 == 1 { graph.mul(square, base) } else { square }
}

/// `1/divisor`, where that needs no division. A plain quotient stays one, so that `49/49` is exactly 1.
fn cheap_reciprocal(graph: &mut Graph, divisor: Id) -> Option<Id> {
    let node = graph[divisor].clone();
    match node.op {
        Op::Constant(value) => {
            let in_range = (1e-30..1e30).contains(&value.to_float().abs());
            (is_power_of_two(value) && in_range).then(|| graph.number(node.ty, 1.0 / value.to_float()))
        }
        Op::Unary(Unary::Sqrt) if node.ty == Scalar::F32 => Some(graph.unary(Unary::Rsqrt, node.operands[0])),
        Op::Binary(Binary::Pow) => {
            let exponent = graph.as_constant(node.operands[1])?.to_float();
            (exponent.fract() != 0.0).then(|| power(graph, node.operands[0], -exponent))?
        }
        _ => None,
    }
}

/// `∑ c × x` as `c × ∑ x`. An empty sum is left alone, since it is 0 even if `c` is infinite.
fn factor_sum(graph: &mut Graph, index: Id, term: Id) -> Option<Id> {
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

/// An update of every element, as a new array that needs nothing of the old one's memory.
fn overwrite(graph: &mut Graph, id: Id) -> Option<Id> {
    let scatter = graph[id].as_scatter()?;
    let covers_all = scatter.indices == scatter.binders && graph.extents(&scatter.binders) == graph.shape(id);
    (covers_all && scatter.combine.is_none() && graph.as_bool(scatter.when) == Some(true))
        .then(|| graph.build(&scatter.binders, scatter.value))
}
