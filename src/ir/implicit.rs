//! Solutions of equations. They are more than their values only until derivatives have been taken.

use super::{Graph, Id, Op};

/// `values` are the `unknowns` at which the `residuals` are 0, however they were found.
///
/// Their derivatives come from the implicit function theorem: if something else moves the residuals by `changes`, the
/// solution moves by `responses`. Only the residuals carry a derivative, and they do not mention the changes.
#[derive(Clone, Debug)]
pub struct Implicit {
    /// State parameters, shaped like the values.
    pub unknowns: Vec<Id>,
    /// State parameters, shaped like the residuals.
    pub changes: Vec<Id>,
    pub values: Vec<Id>,
    pub residuals: Vec<Id>,
    /// Linear in the changes.
    pub responses: Vec<Id>,
    /// There is one of each, and the response is its own transpose. It may then be found by iterations that are not
    /// linear step by step, as it is never differentiated.
    pub is_symmetric: bool,
}

impl Implicit {
    /// With new parameters, and which of the values the node is.
    pub fn open(graph: &mut Graph, id: Id) -> Option<(Self, usize)> {
        let Op::Implicit { unknowns, changes, which, is_symmetric } = graph[id].op else { return None };
        let mut operands = graph.open(id).into_iter();
        let [unknowns, changes, values, residuals, responses] = [unknowns, changes, unknowns, changes, unknowns]
            .map(|count| operands.by_ref().take(count as usize).collect());
        Some((Implicit { unknowns, changes, values, residuals, responses, is_symmetric }, which as usize))
    }
}

impl Graph {
    /// A node for each value.
    pub fn implicit(&mut self, implicit: &Implicit) -> Vec<Id> {
        let Implicit { unknowns, changes, values, residuals, responses, is_symmetric } = implicit;
        let operands = [&unknowns[..], changes, values, residuals, responses].concat();
        let (unknowns, changes, is_symmetric) = (unknowns.len() as u32, changes.len() as u32, *is_symmetric);
        let node = |(which, &value): (u32, &Id)| {
            self.intern(Op::Implicit { unknowns, changes, which, is_symmetric }, self[value].ty, &operands)
        };
        (0..).zip(values).map(node).collect()
    }
}

impl Op {
    /// The operand that is the value of an `Implicit` node.
    pub fn solution(self, operands: &[Id]) -> Option<Id> {
        let Op::Implicit { unknowns, changes, which, .. } = self else { return None };
        Some(operands[(unknowns + changes + which) as usize])
    }
}
