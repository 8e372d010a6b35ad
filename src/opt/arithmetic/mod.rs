//! Cheaper ways to the same numbers, up to rounding. These may change slopes at singular points, so they follow `diff`.

mod conversions;
mod exponentials;
mod sums;

use self::conversions::{narrow_comparison, unrounded_size};
use self::exponentials::binary_exponential;
use self::sums::{factor_sum, grouped_for_siblings, onto_squares};
use crate::ir::{Binary, Constant, Graph, Id, Monoid, Op, Reducer, Rule, Scalar, Unary};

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

fn is_power_of_two(value: Constant) -> bool {
    value.to_float().to_bits() << 12 == 0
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

/// An update of every element, as a new array that needs nothing of the old one's memory.
fn overwrite(graph: &mut Graph, id: Id) -> Option<Id> {
    let scatter = graph[id].as_scatter()?;
    let covers_all = scatter.indices == scatter.binders && graph.extents(&scatter.binders) == graph.shape(id);
    (covers_all && scatter.combine.is_none() && graph.as_bool(scatter.when) == Some(true))
        .then(|| graph.build(&scatter.binders, scatter.value))
}
