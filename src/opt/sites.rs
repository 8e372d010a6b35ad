//! The search for scalars that a library could compute for all turns of the loops around them at once.

use rustc_hash::FxHashSet;

use super::nest::{LoopKind, Nest, Nests, OUTSIDE};
use crate::ir::{Graph, Id, IdMap};

/// The parallel loops that a node depends on. No extent of theirs depends on another of them.
pub struct Site {
    /// Outermost first.
    pub indices: Vec<Id>,
    /// Whether any of them gives the terms of a reduction, which the program has not asked to be stored.
    pub is_a_term: bool,
}

pub trait Finder {
    /// A quick test, made of every node.
    fn may_replace(&mut self, graph: &Graph, id: Id) -> bool;

    /// A node with the same value. It is searched in turn.
    fn replace(&mut self, graph: &mut Graph, id: Id, site: &Site) -> Option<Id>;
}

/// All that the finder replaces, from the outputs toward the inputs.
pub fn search(graph: &mut Graph, roots: &[Id], finder: &mut dyn Finder) -> IdMap<Id> {
    let (nests, seen, found) = (Nests::new(true), FxHashSet::default(), IdMap::default());
    let mut search = Search { graph, finder, nests, seen, found };
    roots.iter().for_each(|&root| search.visit(root, OUTSIDE));
    search.found
}

/// How many operands and roots each node is, of those that the roots need.
pub fn users(graph: &Graph, roots: &[Id]) -> IdMap<usize> {
    let mut users = IdMap::default();
    for &id in graph.reachable(roots, |_| true).iter().flat_map(|&id| &graph[id].operands).chain(roots) {
        *users.entry(id).or_default() += 1;
    }
    users
}

struct Search<'a> {
    graph: &'a mut Graph,
    finder: &'a mut dyn Finder,
    nests: Nests,
    seen: FxHashSet<(Id, Nest)>,
    found: IdMap<Id>,
}

impl Search<'_> {
    fn visit(&mut self, id: Id, nest: Nest) {
        let nest = self.nests.around(self.graph, nest, &[id]);
        if !self.seen.insert((id, nest)) {
            return;
        }
        if let Some(other) = self.found.get(&id).copied().or_else(|| self.replace(id, nest)) {
            self.found.insert(id, other);
            return self.visit(other, nest);
        }
        let inner = self.nests.enter(self.graph, nest, id, (0, 0));
        self.graph[id].operands.clone().into_iter().for_each(|operand| self.visit(operand, inner));
    }

    fn replace(&mut self, id: Id, nest: Nest) -> Option<Id> {
        self.finder.may_replace(self.graph, id).then_some(())?;
        let mut site = Site { indices: Vec::new(), is_a_term: false };
        for (params, kind) in self.nests.kernel_loops(nest) {
            if self.graph[id].depends_on_any(params) {
                (kind != LoopKind::Sequential && !self.graph[params[0]].depends_on_any(&site.indices)).then_some(())?;
                site.indices.extend(params);
                site.is_a_term |= kind == LoopKind::Terms;
            }
        }
        self.graph.span = self.graph[id].span;
        self.finder.replace(self.graph, id, &site)
    }
}
