//! The loops around a use of a node, which say how often it is computed.

use rustc_hash::FxHashMap;

use crate::ir::{Graph, Id, Op};

/// A chain of loops, innermost first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Nest(usize);

pub const OUTSIDE: Nest = Nest(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoopKind {
    /// Each turn gives an element of an array.
    Axis,
    /// Each turn gives a term.
    Terms,
    Sequential,
}

/// Outermost loops of one extent are taken to run as one kernel if they have the same phase.
pub type Phase = (u32, u32);

struct Entry {
    parent: Nest,
    params: Vec<Id>,
    kind: LoopKind,
    turns_in_all: f64,
    in_kernel: bool,
}

pub struct Nests {
    entries: Vec<Entry>,
    numbers: FxHashMap<(Nest, Id, Option<LoopKind>, Phase), Nest>,
    /// Whether loops of different kinds stay apart. Otherwise a nest has the kind of the first loop that made it.
    by_kind: bool,
}

impl Nests {
    pub fn new(by_kind: bool) -> Self {
        let outside = Entry {
            parent: OUTSIDE,
            params: Vec::new(),
            kind: LoopKind::Sequential,
            turns_in_all: 1.0,
            in_kernel: false,
        };
        Nests { entries: vec![outside], numbers: FxHashMap::default(), by_kind }
    }

    /// The nest of the body of `owner`, which stands in `nest`.
    pub fn enter(&mut self, graph: &Graph, nest: Nest, owner: Id, phase: Phase) -> Nest {
        let binders = graph[owner].binders();
        match graph[owner].op {
            Op::Loop { .. } | Op::Recursive { .. } => {
                self.push(nest, owner, binders, LoopKind::Sequential, graph.estimate_turns(owner), (0, 0))
            }
            op => binders.iter().fold(nest, |nest, &binder| {
                let kind = if matches!(op, Op::Reduce(_)) { LoopKind::Terms } else { LoopKind::Axis };
                // The passes over a row keep what they share, so they count as one.
                let phase = if self.in_kernel(nest) { (0, 0) } else { phase };
                self.push(nest, binder, &[binder], kind, graph.estimate_count(&[binder]).max(1.0), phase)
            }),
        }
    }

    fn push(&mut self, parent: Nest, name: Id, params: &[Id], kind: LoopKind, turns: f64, phase: Phase) -> Nest {
        let (turns_in_all, in_kernel) =
            (self.turns(parent) * turns, self.in_kernel(parent) || kind != LoopKind::Sequential);
        *self.numbers.entry((parent, name, self.by_kind.then_some(kind), phase)).or_insert_with(|| {
            self.entries.push(Entry { parent, params: params.to_vec(), kind, turns_in_all, in_kernel });
            Nest(self.entries.len() - 1)
        })
    }

    /// The part of the nest that must enclose the nodes.
    pub fn around(&self, graph: &Graph, mut nest: Nest, nodes: &[Id]) -> Nest {
        while nest != OUTSIDE && !nodes.iter().any(|&node| graph[node].depends_on_any(&self.entries[nest.0].params)) {
            nest = self.entries[nest.0].parent;
        }
        nest
    }

    /// How many times the innermost body runs.
    pub fn turns(&self, nest: Nest) -> f64 {
        self.entries[nest.0].turns_in_all
    }

    pub fn in_kernel(&self, nest: Nest) -> bool {
        self.entries[nest.0].in_kernel
    }

    /// The parameters and the kind of each loop from the outermost parallel one inward.
    pub fn kernel_loops(&self, nest: Nest) -> Vec<(&[Id], LoopKind)> {
        let chain = std::iter::successors(Some(&self.entries[nest.0]), |entry| Some(&self.entries[entry.parent.0]));
        let mut loops: Vec<_> =
            chain.take_while(|entry| entry.in_kernel).map(|entry| (&entry.params[..], entry.kind)).collect();
        loops.reverse();
        loops
    }
}
