//! Finds each softmax that stands between two contractions, however it was written, and makes the three one step.

mod masks;
mod operands;
mod reader;
mod scores;

use self::reader::{Goal, Leads, Reader};
use super::sites::{Finder, Site, search};
use crate::ir::{Binary, Graph, Id, IdMap, IdSet, Monoid, Op, Reducer, Scalar, Unary};

/// Whether any sum of exponentials is divided by, or has its logarithm taken.
pub fn is_possible(graph: &Graph, roots: &[Id]) -> bool {
    let mut leads = Leads::default();
    graph.reachable(roots, |_| true).into_iter().any(|id| match (graph[id].op, &graph[id].operands[..]) {
        (Op::Binary(Binary::Div), &[_, total]) | (Op::Unary(Unary::Log), &[total]) => {
            leads.to(graph, total, Goal::WeightedSum)
        }
        _ => false,
    })
}

/// A read of a library's result, for each scalar that is an element of attention.
pub fn find(graph: &mut Graph, roots: &[Id], for_gpu: bool) -> IdMap<Id> {
    let mut finder = Attentions { for_gpu, leads: Leads::default(), spared: Vec::new() };
    let mut found = search(graph, roots, &mut finder);
    // Scores that are stored for another reader, such as a derivative, are cheaper to read than to make again.
    while !found.is_empty() {
        let (needed, count) = (needed_after(graph, roots, &found), found.len());
        finder.spared.iter().filter(|(_, scores)| needed.contains(scores)).for_each(|(id, _)| _ = found.remove(id));
        if found.len() == count {
            break;
        }
    }
    found
}

fn needed_after(graph: &Graph, roots: &[Id], found: &IdMap<Id>) -> IdSet {
    let (mut needed, mut waiting) = (IdSet::default(), roots.to_vec());
    while let Some(id) = waiting.pop() {
        if needed.insert(id) {
            waiting.extend(found.get(&id).map_or(&graph[id].operands[..], std::slice::from_ref));
        }
    }
    needed
}

struct Attentions {
    for_gpu: bool,
    leads: Leads,
    /// Each node that was replaced, with the array of scores that it no longer needs.
    spared: Vec<(Id, Id)>,
}

impl Finder for Attentions {
    fn may_replace(&mut self, graph: &Graph, id: Id) -> bool {
        matches!(graph[id].op, Op::Reduce(Reducer::Fold(Monoid::Add)) | Op::Binary(Binary::Mul | Binary::Div))
            && matches!(graph[id].ty, Scalar::F32 | Scalar::F64)
            && self.leads.to(graph, id, Goal::WeightedSum)
    }

    fn replace(&mut self, graph: &mut Graph, id: Id, site: &Site) -> Option<Id> {
        let formula = Reader::new(graph, &mut self.leads, &site.indices, id).formula(id)?;
        let read = operands::call(graph, &formula, site, self.for_gpu)?;
        self.spared.extend(formula.stored_scores.iter().map(|&scores| (id, scores)));
        Some(read)
    }
}
