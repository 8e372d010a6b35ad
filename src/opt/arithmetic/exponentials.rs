//! Exponentials as a GPU likes them.

use super::is_power_of_two;
use crate::ir::{Binary, Constant, Graph, Id, Op, Unary};

/// `exp(x)` as `exp2(x × log₂ e / 2)²`, where `x` is a product and so was rounded already. A GPU has that power in
/// hardware but for subnormal results, which the square supplies.
pub fn binary_exponential(graph: &mut Graph, x: Id) -> Option<Id> {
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
