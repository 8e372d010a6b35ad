//! The values that earlier entries computed, each under the node that says how.
//!
//! Nodes are pure, so holding a value only saves time: one that is not held is computed again when it is needed, to the
//! same result. The exception is what came from a file, which is *pinned*.

use shimmer_runtime::execute::Leaf;
use shimmer_runtime::value::Array;

use crate::check::Worth;
use crate::driver::Binding;
use crate::ir::{Binary, Dim, Graph, Id, IdMap, IdSet, Node, Op, Program, Rule, Scalar, Unary, rewrite};

/// The largest array that is computed without being asked for by name.
const INCIDENTAL_BYTES: f64 = (256 << 20) as f64;
/// What is kept of values that have lost their names, for the derivatives that pass through them.
const SUPERSEDED_BYTES: usize = 1 << 30;

#[derive(Default)]
pub struct Held {
    values: IdMap<Kept>,
    /// The value of each node that is the size of something that has been held.
    sizes: IdMap<u64>,
}

struct Kept {
    leaf: Leaf,
    bytes: usize,
    is_pinned: bool,
}

/// What to compute in an entry, beyond what it shows and does.
#[derive(Default)]
pub struct Wanted {
    pub nodes: Vec<Id>,
    /// The bytes of each array that was asked for, and is too large to hold.
    pub too_large: Vec<(Id, f64)>,
    pub is_pinned: bool,
}

/// The node behind any bindings. It is what a derivative refers to, and what two names for one value share.
fn origin(graph: &Graph, mut node: Id) -> Id {
    while let Op::Binding(_) | Op::StopGradient = graph[node].op {
        node = graph[node].operands[0];
    }
    node
}

impl Held {
    /// Holds the files that the checker read for an entry, which `binding` has bound to its inputs.
    pub fn add_inputs(&mut self, program: &mut Program, binding: &Binding) {
        let graph = &mut program.graph;
        for leaf in program.inputs.drain(..).flat_map(|input| input.leaves) {
            let size = |dim: &Dim| match *dim {
                Dim::Fixed(size) => graph.int(size as i64),
                Dim::Late(number) => {
                    let node = graph.make(Op::Size(number), Scalar::I64, &[]);
                    self.sizes.insert(node, binding.known.sizes[number as usize]);
                    node
                }
            };
            let shape: Vec<Id> = leaf.shape.iter().map(size).collect();
            let node = graph.make(Op::Input(leaf.number), leaf.element, &shape);
            self.add(graph, node, binding.leaves[leaf.number as usize].clone(), true);
        }
    }

    pub fn add(&mut self, graph: &Graph, node: Id, leaf: Leaf, is_pinned: bool) {
        let sizes = graph.shape(node).into_iter().map(|size| origin(graph, size)).zip(leaf.shape());
        self.sizes
            .extend(sizes.filter(|(size, _)| graph[*size].known.is_none()).map(|(node, &size)| (node, size as u64)));
        let bytes = leaf.shape().iter().product::<usize>() * graph[node].ty.bytes();
        self.values.insert(node, Kept { leaf, bytes, is_pinned });
    }

    pub fn leaves(&self) -> impl Iterator<Item = &Leaf> {
        self.values.values().map(|kept| &kept.leaf)
    }

    /// Gives a value the place where it now lies, or forgets it if there is none.
    pub fn relocate(&mut self, mut place: impl FnMut(Id, &Leaf) -> Option<Leaf>) {
        self.values.retain(|&node, kept| place(node, &kept.leaf).map(|leaf| kept.leaf = leaf).is_some());
    }

    fn knows(&self, graph: &Graph, node: Id) -> bool {
        self.values.contains_key(&node) || self.sizes.contains_key(&node) || graph[node].known.is_some()
    }

    /// What `roots` need, as far as the values that are held.
    fn needs(&self, graph: &Graph, roots: &[Id]) -> Vec<Id> {
        graph.reachable(roots, |node| !self.knows(graph, node))
    }

    /// Chooses among the nodes that names will reach once `program` has run. `before` are those that they reach now.
    pub fn choose(&self, program: &mut Program, named: &[(Id, Worth)], before: &IdSet, most_bytes: f64) -> Wanted {
        let roots = program.roots();
        let graph = &mut program.graph;
        let reads_files = |node: &Id| matches!(graph[*node].op, Op::Load { .. });
        let all: Vec<Id> = named.iter().map(|(node, _)| *node).filter(|node| !before.contains(node)).collect();
        let needed = self.needs(graph, &[&roots[..], &all].concat());
        let mut wanted = Wanted { is_pinned: needed.iter().any(reads_files), ..Wanted::default() };

        let mut left = Vec::new();
        for &(binding, worth) in named {
            let node = origin(graph, binding);
            if self.knows(graph, node) || matches!(graph[node].op, Op::Table(_)) {
                continue;
            }
            let (bytes, is_sure) = self.bytes(graph, node);
            let is_small = bytes <= INCIDENTAL_BYTES.min(most_bytes);
            match worth {
                _ if before.contains(&binding) => left.push((node, bytes)),
                Worth::Asked if is_sure && bytes > most_bytes => wanted.too_large.push((binding, bytes)),
                Worth::Asked => wanted.nodes.push(node),
                Worth::Incidental if is_small || wanted.is_pinned => wanted.nodes.push(node),
                _ => left.push((node, bytes)),
            }
        }
        // What was put off is held once something uses it.
        let used: IdSet = self.needs(graph, &[&roots[..], &wanted.nodes].concat()).into_iter().collect();
        let is_due = |&&(node, bytes): &&(Id, f64)| used.contains(&node) && bytes <= most_bytes;
        wanted.nodes.extend(left.iter().filter(is_due).map(|(node, _)| *node));

        let is_loaded = |&node: &Id| {
            let Op::Get(_) = graph[node].op else { return false };
            graph[node].free.is_empty() && matches!(graph[graph[node].operands[0]].op, Op::Load { .. })
        };
        let atoms: Vec<Id> = wanted.nodes.iter().flat_map(|&node| self.atoms(graph, node)).collect();
        wanted.nodes.extend(needed.into_iter().filter(is_loaded).chain(atoms));
        let mut seen = IdSet::default();
        wanted.nodes.retain(|&node| seen.insert(node));
        wanted
    }

    /// The costly terms of an integer. The checker regroups sums of integers, so a later one may mention only these.
    fn atoms(&self, graph: &Graph, node: Id) -> Vec<Id> {
        let (mut atoms, mut terms) = (Vec::new(), vec![node]);
        let mut seen = IdSet::default();
        while let Some(term) = terms.pop() {
            let Node { op, ty, rank, operands, .. } = &graph[term];
            match op {
                _ if *rank > 0 || !ty.is_integer() || self.knows(graph, term) || !seen.insert(term) => {}
                Op::Binary(Binary::Add | Binary::Sub | Binary::Mul) | Op::Unary(Unary::Neg) => terms.extend(operands),
                Op::Check(_) | Op::Binding(_) => terms.push(operands[0]),
                _ => atoms.push(term),
            }
        }
        atoms
    }

    /// The likely size of a node's value, and whether it is sure.
    fn bytes(&self, graph: &mut Graph, node: Id) -> (f64, bool) {
        let shape = self.settle(graph, &graph.shape(node));
        let bytes = graph.estimate_elements(&shape) * graph[node].ty.bytes() as f64;
        (bytes, shape.iter().all(|&size| graph[size].known.is_some()))
    }

    /// The same nodes, with constants for the integers that are held. They serve to show types, and not to run.
    pub fn settle(&self, graph: &mut Graph, nodes: &[Id]) -> Vec<Id> {
        let mut rule =
            Substitute { held: self, first_action: 0, first_leaf: u32::MAX / 2, used: Vec::new(), folds: true };
        rewrite(graph, nodes, &mut rule)
    }

    /// Makes each held value that the program needs an input leaf, and gives those in order from `first_leaf`.
    pub fn substitute(&self, program: &mut Program, first_action: u32, first_leaf: u32) -> Vec<(Id, Leaf)> {
        let mut rule = Substitute { held: self, first_action, first_leaf, used: Vec::new(), folds: false };
        let roots = program.roots();
        let roots = rewrite(&mut program.graph, &roots, &mut rule);
        program.set_roots(roots);
        rule.used.into_iter().map(|node| (node, self.values[&node].leaf.clone())).collect()
    }

    /// Forgets what no name depends on, and the oldest of what no name stands for.
    pub fn trim(&mut self, graph: &Graph, named: &IdSet) {
        let named: Vec<Id> = named.iter().map(|&node| origin(graph, node)).collect();
        let mut behind = graph.reachable(&named, |_| true);
        behind.retain(|node| self.values.contains_key(node));
        behind.sort_unstable();
        let (mut kept, mut room): (IdSet, _) = (named.into_iter().collect(), SUPERSEDED_BYTES);
        for node in behind.into_iter().rev() {
            let Kept { bytes, is_pinned, .. } = self.values[&node];
            if !kept.contains(&node) && (is_pinned || bytes <= room) {
                room = room.saturating_sub(bytes);
                kept.insert(node);
            }
        }
        self.values.retain(|node, _| kept.contains(node));
    }
}

struct Substitute<'a> {
    held: &'a Held,
    first_action: u32,
    first_leaf: u32,
    used: Vec<Id>,
    /// Whether integers become constants.
    folds: bool,
}

impl Rule for Substitute<'_> {
    fn before(&mut self, graph: &mut Graph, id: Id) -> Option<Id> {
        if let Some(&size) = self.held.sizes.get(&id) {
            return Some(graph.int(size as i64));
        }
        let scalar = |array: &Array| array.shape().is_empty().then(|| array.constant(0));
        match (self.held.values.get(&id), graph[id].op) {
            (Some(Kept { leaf: Leaf::Numbers(array), .. }), _) if self.folds && scalar(array).is_some() => {
                scalar(array).map(|constant| graph.constant(constant))
            }
            (Some(_), _) => {
                // The rewriter goes on to replace the sizes.
                let leaf = Op::Input(self.first_leaf + self.used.len() as u32);
                self.used.push(id);
                Some(graph.make(leaf, graph[id].ty, &graph.shape(id)))
            }
            // A derivative may run an earlier entry's loop again.
            (None, Op::Effect(action)) if action < self.first_action => Some(graph[id].operands[0]),
            _ => None,
        }
    }
}
