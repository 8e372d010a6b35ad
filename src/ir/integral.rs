//! Integrals between limits. They are nodes only until derivatives have been taken; the checker then writes them out.

use super::{Graph, Id, Op, Scalar};

/// The integral of each of `terms`, which are floats of shapes that do not depend on `variable`.
#[derive(Clone, Debug)]
pub struct Integral {
    /// A scalar state parameter, of the limits' type.
    pub variable: Id,
    pub from: Id,
    pub to: Id,
    /// The relative error that is allowed, as an `f64`.
    pub tolerance: Id,
    /// Whether the program reaches it. If not, it does no work and cannot fail.
    pub when: Id,
    pub terms: Vec<Id>,
}

impl Integral {
    pub fn from_operands(operands: &[Id]) -> Self {
        let [variable, from, to, tolerance, when] = std::array::from_fn(|position| operands[position]);
        Integral { variable, from, to, tolerance, when, terms: operands[5..].to_vec() }
    }

    /// The terms where the variable is `place`.
    pub fn terms_at(&self, graph: &mut Graph, place: Id) -> Vec<Id> {
        let place = graph.cast(place, graph[self.variable].ty);
        graph.substitute_all(&self.terms, &[self.variable], &[place])
    }
}

impl Graph {
    /// A result for each term.
    pub fn integral(&mut self, integral: &Integral) -> Vec<Id> {
        let Integral { variable, from, to, tolerance, when, terms } = integral;
        let operands = [&[*variable, *from, *to, *tolerance, *when], &terms[..]].concat();
        let source = self.intern(Op::Integral, Scalar::Bool, &operands);
        let result = |(position, &term): (usize, &Id)| {
            let operands = [vec![source], self.shape(term)].concat();
            self.intern(Op::Get(position as u32), self[term].ty, &operands)
        };
        terms.iter().enumerate().map(result).collect()
    }
}
