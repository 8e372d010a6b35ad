//! Which nodes change when the variables of a derivative do.

use crate::ir::{Algebra, Binary, Graph, Id, IdMap, Library, Loop, Op, ParamKind, Reducer, Scalar, Unary};

pub struct Activity {
    known: IdMap<bool>,
    /// Nothing older depends on a variable.
    oldest: Option<Id>,
}

impl Activity {
    pub fn new(variables: &[Id]) -> Self {
        Activity { known: variables.iter().map(|&id| (id, true)).collect(), oldest: variables.iter().min().copied() }
    }

    /// Makes a new parameter a variable too.
    pub fn add(&mut self, param: Id) {
        self.known.insert(param, true);
    }

    /// The value under a name through which this derivative does not pass, though later ones do.
    pub fn hold(&mut self, graph: &mut Graph, value: Id) -> Id {
        let held = graph.binding(value);
        self.known.insert(held, false);
        held
    }

    /// A loop with new parameters, and the positions of the states that change with the variables.
    pub fn open_loop(&mut self, graph: &mut Graph, id: Id) -> (Loop, Vec<usize>) {
        let mut active: Vec<usize> = Vec::new();
        loop {
            // What is learnt of a body holds for one choice of active states, so each choice gets new parameters.
            let repeat = Loop::from_operands(&graph.open(id));
            self.known.extend(active.iter().map(|&position| (repeat.states[position], true)));
            let changes = |&position: &usize| {
                let state = &graph[repeat.states[position]];
                let can_change = matches!(state.op, Op::Param(ParamKind::State, _))
                    && !matches!(state.ty, Scalar::Bool | Scalar::Text);
                can_change && [&repeat.initial, &repeat.next].iter().any(|list| self.is_active(graph, list[position]))
            };
            let found: Vec<usize> = (0..repeat.states.len()).filter(changes).collect();
            if found == active {
                return (repeat, active);
            }
            active = found;
        }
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
        Op::Integral | Op::Loop { .. } | Op::Recursive { .. } | Op::Recurse { .. } => operands,
        _ if matches!(node.ty, Scalar::Bool | Scalar::Text) => &[],
        Op::Cast if node.ty.is_integer() && graph[operands[0]].ty.is_float() => &[],
        Op::Get(position) if is_size(graph, operands[0], position) => &[],
        Op::Binding(_) | Op::Cast | Op::Check(_) | Op::Index | Op::Grow | Op::Get(_) => &operands[..1],
        Op::Unary(Unary::Floor | Unary::Ceil | Unary::Round | Unary::Trunc | Unary::Not | Unary::Popcount) => &[],
        Op::Unary(_) => operands,
        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Pow | Binary::Min | Binary::Max | Binary::Mod) => {
            operands
        }
        Op::Binary(_) if node.ty.is_float() => operands,
        Op::Library(Library::Algebra(Algebra::Substitute { .. })) => &operands[..2],
        Op::Library(Library::Algebra(_) | Library::Factors { .. } | Library::Determinant { .. }) => &operands[..1],
        Op::Implicit { unknowns, changes, .. } => &operands[(2 * unknowns + changes) as usize..][..changes as usize],
        Op::Select => &operands[1..3],
        Op::Pick => &operands[1..],
        Op::Build | Op::Scan(_) | Op::Reduce(Reducer::Fold(_)) => &operands[operands.len() - 1..],
        // The condition between the base and the value is a `bool`, and so carries nothing.
        Op::Scatter { binders, .. } => &operands[binders as usize..][..3],
        _ => &[],
    }
}

/// Whether a result of a loop is a size or a count of its turns.
fn is_size(graph: &Graph, source: Id, position: u32) -> bool {
    let is_state = |state: Id| matches!(graph[state].op, Op::Param(ParamKind::State, _));
    matches!(graph[source].op, Op::Loop { .. }) && !is_state(graph[source].operands[1 + position as usize])
}
