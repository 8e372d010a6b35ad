//! Which nodes change when the variables of a derivative do.

use crate::ir::{Binary, Graph, Id, IdMap, Op, Reducer, Scalar, Unary};

pub struct Activity {
    known: IdMap<bool>,
    /// Nothing older depends on a variable.
    oldest: Option<Id>,
}

impl Activity {
    pub fn new(variables: &[Id]) -> Self {
        Activity { known: variables.iter().map(|&id| (id, true)).collect(), oldest: variables.iter().min().copied() }
    }

    /// Makes a new loop state a variable too.
    pub fn add(&mut self, state: Id) {
        self.known.insert(state, true);
    }

    pub fn is_active(&mut self, graph: &Graph, id: Id) -> bool {
        if self.oldest.is_none_or(|oldest| id < oldest) {
            return false;
        }
        if let Some(&active) = self.known.get(&id) {
            return active;
        }
        let active = carriers(graph, id).iter().any(|&operand| self.is_active(graph, operand));
        self.known.insert(id, active);
        active
    }
}

/// The operands through which a small change can reach the node.
fn carriers(graph: &Graph, id: Id) -> &[Id] {
    let node = &graph[id];
    let operands = &node.operands[..];
    match node.op {
        Op::Loop { .. } | Op::Recursive { .. } | Op::Recurse { .. } => operands,
        _ if matches!(node.ty, Scalar::Bool | Scalar::Text) => &[],
        Op::Cast if node.ty.is_integer() && graph[operands[0]].ty.is_float() => &[],
        Op::Binding(_) | Op::Cast | Op::Check(_) | Op::Index | Op::Grow | Op::Get(_) => &operands[..1],
        Op::Unary(Unary::Floor | Unary::Ceil | Unary::Round | Unary::Trunc | Unary::Not | Unary::Popcount) => &[],
        Op::Unary(_) => operands,
        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Pow | Binary::Min | Binary::Max | Binary::Mod) => {
            operands
        }
        Op::Binary(_) if node.ty.is_float() => operands,
        Op::Select => &operands[1..3],
        Op::Pick => &operands[1..],
        Op::Build | Op::Scan(_) | Op::Reduce(Reducer::Fold(_)) => &operands[operands.len() - 1..],
        // The condition between the base and the value is a `bool`, and so carries nothing.
        Op::Scatter { binders, .. } => &operands[binders as usize..][..3],
        _ => &[],
    }
}
