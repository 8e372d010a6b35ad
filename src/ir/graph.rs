//! The store of nodes, and the questions that every stage asks of it.

use std::hash::{BuildHasher, Hash};
use std::ops::Index;
use std::sync::Arc;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};
use shimmer_runtime::attention::{ATTENTION_INPUTS, Extents};
use shimmer_runtime::bytes::Bytes;
use shimmer_runtime::device::Product;
use shimmer_runtime::layout::{Action, Template};

use super::node::{Operands, ParamName};
use super::{Constant, Fault, Id, IdSet, Interval, Library, Node, Op, ParamKind, Scalar};
use crate::source::Span;

#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    /// Each node with its hash. The node itself is the key, so this stays small enough for the cache.
    numbers: HashTable<(u32, Id)>,
    closed: Arc<[Id]>,
    next_unique: u32,
    tallest: u32,
    /// The span that new nodes get.
    pub span: Span,
    pub tables: Vec<Arc<Bytes>>,
    pub texts: Interned<String>,
    pub faults: Interned<Fault>,
    pub templates: Interned<Template>,
    pub actions: Vec<Action>,
}

/// A list without repeats, so that equal items make equal nodes.
#[derive(Clone, Debug)]
pub struct Interned<T> {
    pub items: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T> Default for Interned<T> {
    fn default() -> Self {
        Interned { items: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Interned<T> {
    pub fn number(&mut self, item: T) -> u32 {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u32 - 1
        })
    }
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.0 as usize]
    }
}

/// The table reads both ends of a hash.
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Graph {
    /// The node as given, with no simplification.
    pub(super) fn intern(&mut self, op: Op, ty: Scalar, operands: &[Id]) -> Id {
        let hash = FxBuildHasher.hash_one((op, ty, operands)) as u32;
        let is_same = |&(own, id): &(u32, Id)| {
            own == hash && self[id].op == op && self[id].ty == ty && self[id].operands[..] == *operands
        };
        if let Some(&(_, id)) = self.numbers.find(widened(hash), is_same) {
            return id;
        }
        let id = Id(self.nodes.len() as u32);
        let mut node = Node {
            op,
            operands: Operands::from_slice(operands),
            ty,
            rank: self.rank_of(op, operands),
            shaper: self.shaper_of(op, operands).unwrap_or(id),
            height: operands.iter().map(|&operand| self[operand].height + 1).max().unwrap_or(0),
            free: self.free_of(id, op, operands),
            interval: Interval::of(ty),
            known: self.known_of(op, ty, operands),
            span: self.span,
        };
        node.interval = self.interval_of(&node);
        self.tallest = self.tallest.max(node.height);
        self.nodes.push(node);
        self.numbers.insert_unique(widened(hash), (hash, id), |&(hash, _)| widened(hash));
        id
    }

    fn rank_of(&self, op: Op, operands: &[Id]) -> usize {
        match op {
            Op::Table(_) | Op::Input(_) | Op::Param(ParamKind::State, _) => operands.len(),
            Op::Build | Op::Scan(_) | Op::Get(_) | Op::Library(Library::ArgSort | Library::Sort) => operands.len() - 1,
            Op::Library(Library::Product) => operands.len() - 2 - Product::<Id>::FIGURES,
            Op::Library(Library::Attention(_)) => operands.len() - ATTENTION_INPUTS - Extents::<Id>::FIGURES,
            Op::Library(Library::Factors { .. } | Library::Determinant { .. }) => operands.len() - 1,
            Op::Binding(_) | Op::StopGradient | Op::Grow | Op::Library(Library::Algebra(_)) => self[operands[0]].rank,
            Op::Select => self[operands[1]].rank,
            Op::Scatter { binders, .. } => self[operands[binders as usize]].rank,
            _ => op.solution(operands).map_or(0, |value| self[value].rank),
        }
    }

    fn shaper_of(&self, op: Op, operands: &[Id]) -> Option<Id> {
        let like = match op {
            Op::Binding(_) | Op::StopGradient => operands[0],
            Op::Scatter { binders, .. } => operands[binders as usize],
            _ => op.solution(operands)?,
        };
        Some(self[like].shaper)
    }

    fn free_of(&self, id: Id, op: Op, operands: &[Id]) -> Arc<[Id]> {
        let binders = &operands[..op.binder_count(operands.len())];
        // Most nodes depend on just what one of their operands does.
        let sets = || operands.iter().map(|&operand| &self[operand].free);
        let largest = sets().max_by_key(|set| set.len()).unwrap_or(&self.closed);
        let covers = |set: &Arc<[Id]>| Arc::ptr_eq(set, largest) || set.iter().all(|param| largest.contains(param));
        if binders.is_empty() && !matches!(op, Op::Param(..)) && sets().all(covers) {
            return largest.clone();
        }
        let mut free: Operands = operands.iter().flat_map(|&operand| self[operand].free.iter().copied()).collect();
        free.retain(|param| !binders.contains(param));
        if let Op::Param(..) = op {
            free.push(id);
        }
        free.sort_unstable();
        free.dedup();
        let mut existing = sets().chain([&self.closed]);
        existing.find(|set| set[..] == free[..]).cloned().unwrap_or_else(|| free[..].into())
    }

    /// The greatest height of a node.
    pub fn height(&self) -> usize {
        self.tallest as usize
    }

    /// A number that no other binding, parameter or recursive function of this graph has.
    pub fn unique(&mut self) -> u32 {
        self.next_unique += 1;
        self.next_unique
    }

    pub fn constant(&mut self, value: Constant) -> Id {
        self.intern(Op::Constant(value), value.ty, &[])
    }

    pub fn int(&mut self, value: i64) -> Id {
        self.constant(Constant::from_int(Scalar::I64, value.into()))
    }

    pub fn bool(&mut self, value: bool) -> Id {
        self.constant(Constant::from_int(Scalar::Bool, value.into()))
    }

    /// A constant of any numeric type.
    pub fn number(&mut self, ty: Scalar, value: f64) -> Id {
        self.constant(Constant::from_float(ty, value))
    }

    pub fn text(&mut self, text: &str) -> Id {
        // Zeroed memory must be valid text.
        self.texts.number(String::new());
        let bits = self.texts.number(text.to_owned()).into();
        self.constant(Constant { ty: Scalar::Text, bits })
    }

    /// 0, `false` or the empty text.
    pub fn zero(&mut self, ty: Scalar) -> Id {
        if ty == Scalar::Text { self.text("") } else { self.number(ty, 0.0) }
    }

    /// A new index that runs from 0 up to `extent`, which is not negative.
    pub fn new_index(&mut self, extent: Id) -> Id {
        let name = ParamName::Unique(self.unique());
        self.param(ParamKind::Index, name, Scalar::I64, &[extent])
    }

    pub fn new_indices(&mut self, shape: &[Id]) -> Vec<Id> {
        shape.iter().map(|&extent| self.new_index(extent)).collect()
    }

    pub fn new_state(&mut self, ty: Scalar, shape: &[Id]) -> Id {
        let name = ParamName::Unique(self.unique());
        self.param(ParamKind::State, name, ty, shape)
    }

    pub fn new_size_state(&mut self) -> Id {
        let name = ParamName::Unique(self.unique());
        self.param(ParamKind::Size, name, Scalar::I64, &[])
    }

    pub(super) fn param(&mut self, kind: ParamKind, name: ParamName, ty: Scalar, sizes: &[Id]) -> Id {
        let sizes: Operands =
            sizes.iter().map(|&size| self[size].known.map_or(size, |known| self.constant(known))).collect();
        self.intern(Op::Param(kind, name), ty, &sizes)
    }

    pub fn extent(&self, index: Id) -> Id {
        self[index].operands[0]
    }

    pub fn extents(&self, indices: &[Id]) -> Vec<Id> {
        indices.iter().map(|&index| self.extent(index)).collect()
    }

    pub fn shape(&self, id: Id) -> Vec<Id> {
        let node = &self[self[id].shaper];
        match node.op {
            _ if node.rank == 0 => Vec::new(),
            Op::Build | Op::Scan(_) => self.extents(node.binders()),
            Op::Grow => [&[node.operands[1]], &self.shape(node.operands[0])[1..]].concat(),
            _ => node.operands[node.operands.len() - node.rank..].to_vec(),
        }
    }

    /// The value of a node that is a constant as it stands. [`Node::known`] also looks behind bindings.
    pub fn as_constant(&self, id: Id) -> Option<Constant> {
        match self[id].op {
            Op::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_bool(&self, id: Id) -> Option<bool> {
        self.as_constant(id).map(|value| value.bits != 0)
    }

    /// The value of an integer that is known at compile time.
    pub fn known_int(&self, id: Id) -> Option<i64> {
        self[id].known.filter(|value| value.ty.is_integer()).and_then(|value| value.to_int().try_into().ok())
    }

    /// The nodes that `roots` need, operands first. `enter` says whether to list a node and look at its operands.
    pub fn reachable(&self, roots: &[Id], mut enter: impl FnMut(Id) -> bool) -> Vec<Id> {
        let (mut order, mut seen) = (Vec::new(), IdSet::default());
        let mut stack: Vec<(Id, bool)> = roots.iter().rev().map(|&root| (root, false)).collect();
        while let Some((id, finished)) = stack.pop() {
            if finished {
                order.push(id);
            } else if seen.insert(id) && enter(id) {
                stack.push((id, true));
                stack.extend(self[id].operands.iter().rev().map(|&operand| (operand, false)));
            }
        }
        order
    }
}
