//! What depends on how far a key is from its query, and so needs no array of all pairs.

use super::scores::Condition;
use crate::ir::{Binary, Graph, Id, IdSet, Op, Polynomial, Scalar};

/// The indices of a pair. Without a query's, the query is number 0.
#[derive(Clone, Copy)]
pub struct Pair {
    pub query: Option<Id>,
    pub key: Id,
}

/// A bound on `key - query`.
pub enum Bound {
    Low(Id),
    High(Id),
}

impl Pair {
    /// The bound that a condition is, if that is the same for all of `outer`.
    pub fn bound(self, graph: &mut Graph, condition: Condition, outer: &[Id]) -> Option<Bound> {
        let Op::Binary(op @ (Binary::Lt | Binary::Le)) = graph[condition.id].op else { return None };
        // The condition is met where this is not negative.
        let margin = difference(graph, condition.id)?.offset(-i64::from(op == Binary::Lt));
        let margin = if condition.holds { margin } else { Polynomial::constant(-1).plus(-1, &margin) };
        let (slope, rest) = self.linear_in_distance(graph, &margin)?;
        let is_steady = rest.atoms().iter().all(|&atom| !graph[atom].depends_on_any(outer));
        match slope {
            1 if is_steady => Some(Bound::Low(graph.evaluate(&Polynomial::default().plus(-1, &rest)))),
            -1 if is_steady => Some(Bound::High(graph.evaluate(&rest))),
            _ => None,
        }
    }

    /// Whether a node is the same all along each diagonal.
    pub fn is_by_distance(self, graph: &mut Graph, id: Id) -> bool {
        let indices: Vec<Id> = self.query.into_iter().chain([self.key]).collect();
        let (mut seen, mut waiting) = (IdSet::default(), vec![id]);
        while let Some(id) = waiting.pop() {
            let node = graph[id].clone();
            if !node.depends_on_any(&indices) || !seen.insert(id) {
                continue;
            }
            let integer = match node.op {
                Op::Binary(Binary::Lt | Binary::Le | Binary::Eq | Binary::Ne) => difference(graph, id),
                _ => (node.ty == Scalar::I64 && node.rank == 0).then(|| graph.polynomial(id)),
            };
            match node.op {
                _ if integer.is_some_and(|integer| self.linear_in_distance(graph, &integer).is_some()) => {}
                Op::Index if graph[node.operands[0]].op == Op::Build => {
                    let array = graph[node.operands[0]].clone();
                    waiting.push(graph.substitute(array.body(), array.binders(), &node.operands[1..]));
                }
                Op::Param(..) | Op::Check(_) => return false,
                op if op.is_heavy() => return false,
                _ => waiting.extend(node.operands),
            }
        }
        true
    }

    /// `(slope, rest)`, if the polynomial is `slope × (key - query) + rest` and the rest depends on neither.
    fn linear_in_distance(self, graph: &Graph, polynomial: &Polynomial) -> Option<(i64, Polynomial)> {
        let (slope, rest) = polynomial.linear_in(self.key)?;
        let rest = self.query.into_iter().fold(rest, |rest, query| rest.plus(slope, &Polynomial::atom(query)));
        let varies = |&atom: &Id| graph[atom].depends_on(self.key) || graph[atom].depends_on_any(self.query.as_slice());
        (!rest.atoms().iter().any(varies)).then_some((slope, rest))
    }
}

/// The second side of a comparison of `int`s less the first. A side may be cut to a range in which that cannot wrap.
fn difference(graph: &mut Graph, comparison: Id) -> Option<Polynomial> {
    const FAR: i64 = 1 << 60;
    let sides = [0, 1].map(|side| graph[comparison].operands[side]);
    (graph[sides[0]].ty == Scalar::I64).then_some(())?;
    let are_near = sides.map(|side| {
        let interval = graph.polynomial(side).interval(graph);
        -i128::from(FAR) < interval.low && interval.high < FAR.into()
    });
    let [low, high] = [0, 1].map(|side| {
        let mut id = sides[side];
        if !are_near[side] {
            id = graph.with(Binary::Max, id, -FAR);
            id = graph.with(Binary::Min, id, FAR);
        }
        graph.polynomial(id)
    });
    are_near.contains(&true).then(|| high.plus(-1, &low))
}
