//! Cheaper ways to the same numbers, up to rounding. These may change slopes at singular points, so they follow `diff`.

use crate::ir::{Binary, Graph, Id, Monoid, Op, Reducer, Rule, Scalar, Unary};

/// Up to this power, repeated multiplication is as accurate as the language asks.
const MAX_POWER: f64 = 8.0;

pub struct Arithmetic;

impl Rule for Arithmetic {
    fn before(&mut self, graph: &mut Graph, id: Id) -> Option<Id> {
        let (Op::Binary(op), &[a, b]) = (graph[id].op, &graph[id].operands[..]) else { return None };
        match op {
            _ if !graph[id].ty.is_float() => None,
            Binary::Pow => power(graph, a, graph.as_constant(b)?.to_float()),
            Binary::Div => cheap_reciprocal(graph, b).map(|reciprocal| graph.mul(a, reciprocal)),
            _ => None,
        }
    }

    fn after(&mut self, graph: &mut Graph, _original: Id, id: Id) -> Id {
        match (graph[id].op, &graph[id].operands[..]) {
            (Op::Reduce(Reducer::Fold(Monoid::Add)), &[index, term]) => factor_sum(graph, index, term).unwrap_or(id),
            // As a product it can leave a sum.
            (Op::Binary(Binary::Add), &[a, b]) if a == b && graph[a].ty.is_float() => graph.with(Binary::Mul, a, 2),
            (Op::Scatter { .. }, _) => overwrite(graph, id).unwrap_or(id),
            _ => id,
        }
    }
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
            let is_power_of_two = value.to_float().to_bits() << 12 == 0;
            let in_range = (1e-30..1e30).contains(&value.to_float().abs());
            (is_power_of_two && in_range).then(|| graph.number(node.ty, 1.0 / value.to_float()))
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
