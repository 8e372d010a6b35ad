//! Rough costs, in additions, on which fusion and scheduling base their choices. No result depends on them.

use super::{Algebra, Binary, Graph, Id, IdMap, Library, Op, ParamKind, Unary};
use crate::source::Span;

/// Stands for a size of which nothing is known.
const UNKNOWN_SIZE: f64 = 65_536.0;
/// Stands for the turns of a loop that ends on a condition.
const UNKNOWN_TURNS: f64 = 64.0;

impl Op {
    /// Whether the node is more than a few instructions: it loops, or calls the host.
    pub fn is_heavy(self) -> bool {
        use Op::*;
        matches!(
            self,
            Build | Reduce(_) | Scan(_) | Scatter { .. } | Grow | Loop { .. } | Library(_) | Effect(_) | Format(_)
        ) || matches!(self, Recursive { .. } | Recurse { .. } | Load { .. })
    }
}

impl Graph {
    /// The likely value of a size.
    pub fn estimate(&self, size: Id) -> f64 {
        self.estimate_within(size, 8).max(0.0)
    }

    fn estimate_within(&self, id: Id, depth: u32) -> f64 {
        let node = &self[id];
        let of = |position: usize| self.estimate_within(node.operands[position], depth - 1);
        let guess = match node.op {
            _ if depth == 0 => UNKNOWN_SIZE,
            Op::Param(ParamKind::Index, _) => (of(0) / 2.0).floor().min(1e9),
            Op::Check(_) => of(0),
            Op::Select => of(1).max(of(2)),
            Op::Binary(Binary::Add) => of(0) + of(1),
            // Two unknowns cancel, yet their difference is seldom nothing.
            Op::Binary(Binary::Sub) => (of(0) - of(1)).max(UNKNOWN_TURNS.min(of(0))),
            Op::Binary(Binary::Mul) => of(0) * of(1),
            Op::Binary(Binary::Div | Binary::Quot) => of(0) / of(1).max(1.0),
            Op::Binary(Binary::Min) => of(0).min(of(1)),
            Op::Binary(Binary::Max) => of(0).max(of(1)),
            _ => UNKNOWN_SIZE,
        };
        guess.clamp(node.interval.low as f64, node.interval.high as f64)
    }

    /// The likely number of elements in a shape.
    pub fn estimate_elements(&self, shape: &[Id]) -> f64 {
        shape.iter().map(|&size| self.estimate(size)).product()
    }

    /// The likely number of settings of some indices.
    pub fn estimate_count(&self, indices: &[Id]) -> f64 {
        indices.iter().map(|&index| self.estimate(self.extent(index))).product()
    }

    /// The likely number of turns of a loop or a recursion.
    pub fn estimate_turns(&self, id: Id) -> f64 {
        match self[id].as_loop() {
            Some(repeat) if self.as_bool(repeat.condition) == Some(true) => self.estimate(self.extent(repeat.counter)),
            Some(repeat) => self.estimate(self.extent(repeat.counter)).min(UNKNOWN_TURNS),
            None => UNKNOWN_TURNS,
        }
    }

    /// Everything that depends on a parameter bound by the node or within it, operands first.
    pub fn nodes_within(&self, id: Id) -> Vec<Id> {
        let node = &self[id];
        self.reachable(&node.operands, |inner| self[inner].free.iter().any(|&param| !node.depends_on(param)))
    }

    /// Where the nodes, and the loops and float arithmetic within them, were written. Other nodes are often shared by
    /// lines that have nothing to do with each other.
    pub fn places_of_work(&self, nodes: &[Id]) -> Vec<Span> {
        let is_work = |id: &Id| {
            let node = &self[*id];
            node.op.is_heavy() || (node.ty.is_float() && matches!(node.op, Op::Unary(_) | Op::Binary(_)))
        };
        let within = nodes.iter().flat_map(|&id| self.nodes_within(id));
        let mut places: Vec<Span> =
            within.chain(nodes.iter().copied()).filter(is_work).map(|id| self[id].span).collect();
        if places.is_empty() {
            places.extend(nodes.last().map(|&id| self[id].span));
        }
        places.sort_unstable();
        places.dedup();
        places
    }

    /// The nodes that the node's own loops compute, apart from what inner loops do, each with its *level*:
    /// one more than the position of the last binder that it depends on.
    pub fn body_nodes(&self, id: Id) -> Vec<(Id, usize)> {
        let (node, binders) = (&self[id], self[id].binders());
        let is_direct =
            |inner: Id| self[inner].free.iter().all(|&param| node.depends_on(param) || binders.contains(&param));
        let level =
            |inner: Id| binders.iter().rposition(|&binder| self[inner].depends_on(binder)).map_or(0, |last| last + 1);
        self.nodes_within(id).into_iter().filter(|&inner| is_direct(inner)).map(|inner| (inner, level(inner))).collect()
    }
}

/// Remembers the work of the loops that it has measured.
#[derive(Default)]
pub struct Costs {
    known: IdMap<f64>,
}

impl Costs {
    /// The work of computing a node once, given all that its own loops do not change.
    pub fn work(&mut self, graph: &Graph, id: Id) -> f64 {
        let node = &graph[id];
        if node.binders().is_empty() {
            return single_cost(graph, id);
        }
        if let Some(&work) = self.known.get(&id) {
            return work;
        }
        let levels = self.levels(graph, id);
        let work = match node.op {
            Op::Loop { .. } | Op::Recursive { .. } => graph.estimate_turns(id) * (1.0 + levels.iter().sum::<f64>()),
            _ => {
                let inner = |(axis, cost): (usize, &f64)| cost * graph.estimate_count(&node.binders()[..=axis]);
                levels.iter().enumerate().map(inner).sum::<f64>() + graph.estimate_count(node.binders())
            }
        };
        self.known.insert(id, work);
        work
    }

    /// For each binder, the work that is done anew each time that it changes and the later ones start over.
    pub fn levels(&mut self, graph: &Graph, id: Id) -> Vec<f64> {
        let mut levels = vec![0.0; graph[id].binders().len()];
        for (inner, level) in graph.body_nodes(id) {
            levels[level - 1] += self.work(graph, inner);
        }
        levels
    }
}

fn single_cost(graph: &Graph, id: Id) -> f64 {
    let node = &graph[id];
    match node.op {
        Op::Constant(_) | Op::Param(..) | Op::Get(_) | Op::Input(_) | Op::Table(_) => 0.0,
        Op::Unary(Unary::Neg | Unary::Abs | Unary::Not | Unary::Floor | Unary::Ceil | Unary::Round | Unary::Trunc) => {
            1.0
        }
        Op::Unary(Unary::Sqrt | Unary::Rsqrt) | Op::Binary(Binary::Div | Binary::Mod | Binary::Quot | Binary::Rem) => {
            4.0
        }
        Op::Binary(Binary::Pow) if graph.as_constant(node.operands[1]).is_some() => 2.0,
        Op::Unary(Unary::Erf | Unary::Erfc) => 32.0,
        Op::Unary(_) | Op::Binary(Binary::Pow | Binary::Atan2 | Binary::Hypot) => 12.0,
        Op::Pick => node.operands.len() as f64,
        Op::Library(Library::Product) => {
            let product = graph.library_product(id);
            graph.estimate_elements(&[product.batch, product.rows, product.columns, product.depth]) / 4.0
        }
        Op::Library(Library::Attention(attention)) => {
            let extents = graph.attention_extents(id);
            let scores = graph.estimate_elements(&[&extents.batch[..], &[extents.queries, extents.keys]].concat());
            scores * (16.0 + (attention.depth + attention.width) as f64 / 4.0)
        }
        Op::Library(Library::Algebra(routine)) => {
            let shape = &node.operands[node.operands.len() - node.rank..];
            let length = graph.estimate(shape[shape.len() - 1 - usize::from(routine.is_complex())]);
            let each = match routine {
                Algebra::Fourier { .. } => length.max(2.0).log2(),
                Algebra::Decompose { complex, .. } => {
                    2.0 * graph.estimate(shape[shape.len() - 2 - usize::from(complex)])
                }
                _ => length / 4.0,
            };
            each * graph.estimate_elements(shape)
        }
        Op::Library(_) => 64.0 * graph.estimate_elements(&node.operands[1..]),
        Op::Effect(_) | Op::Format(_) | Op::Recurse { .. } | Op::Load { .. } => 256.0,
        _ => 1.0,
    }
}
