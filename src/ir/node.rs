//! The kinds of node, and how each lays out its operands.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use shimmer_runtime::attention::Attention;
use smallvec::SmallVec;

use super::{Algebra, Binary, Constant, Graph, Interval, Monoid, Scalar, Unary};
use crate::source::Span;

/// A node of a graph. Operands have lower numbers than their users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub(super) u32);

pub type IdMap<T> = FxHashMap<Id, T>;
pub type IdSet = FxHashSet<Id>;
pub type Operands = SmallVec<[Id; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ParamKind {
    /// `[extent]`: an `int` from 0 up to its extent.
    Index,
    /// `[shape…]`: a loop's state, or a recursive function's parameter.
    State,
    /// `[]`: a state that is the size of another.
    Size,
}

/// A new parameter is unique. Rewriting renames it after its depth, so that equal loops become one node and
/// sibling loops share their common work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ParamName {
    Unique(u32),
    Canonical { level: u32, slot: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reducer {
    Fold(Monoid),
    /// The first index of the greatest value, or 0 if there is none. With a NaN it is any index.
    ArgMax,
    ArgMin,
}

/// Work on whole arrays that is not made of our own kernels. Leading axes are a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Library {
    /// `[left, right, figures…, shape…]`. See [`Graph::library_product`].
    Product,
    /// `[query, key, value, scale, mask, bias, figures…, shape…]`. See [`Graph::attention_extents`].
    Attention(Attention),
    /// `[keys, shape…]`: the `int` positions that sort the last axis, stably, with NaN last. Text sorts by code point.
    ArgSort,
    /// `[keys, shape…]`: the keys in that order. They are not text. Only the optimizer makes this.
    Sort,
    /// `[data, factors, shape…]`: what the routine makes of `data`. Only `Substitute` has `factors`.
    Algebra(Algebra),
    /// `[matrices, shape…]`: their LU factors. The optimizer adds the column for the swaps, and makes it a routine.
    Factors { complex: bool },
    /// `[factors, shape…]`. The optimizer turns it into a product of pivots.
    Determinant { complex: bool },
}

/// Each kind lists its operands. Those that bind parameters list them first. Sizes and indices are `int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Constant(Constant),
    /// `[shape…]`: one of the graph's constant arrays.
    Table(u32),
    /// `[shape…]`: one of the program's input leaves.
    Input(u32),
    /// One of the program's late sizes, which its inputs fix.
    Size(u32),
    /// Whether the caller gave this input, which has a default.
    Given(u32),
    Param(ParamKind, ParamName),
    /// `[value]`: the value under a name. It is opaque until derivatives are taken, so that each is its own variable.
    Binding(u32),
    /// `[value]`: the value, hidden from derivatives.
    StopGradient,
    Unary(Unary),
    Binary(Binary),
    /// `[value]`
    Cast,
    /// `[condition, then, otherwise, shape…]`. The sides are scalars, or arrays of one rank. Costly work that only one side
    /// needs is done only if that side is taken.
    Select,
    /// `[position, scalars…]`
    Pick,
    /// `[array, indices…]`: one element. The indices are in range, unless the array is empty.
    Index,
    /// `[indices…, element]`: an array. No extent depends on another of the indices.
    Build,
    /// `[index, term]`
    Reduce(Reducer),
    /// `[indices…, term]`: like `Build`, but each element combines the terms up to it along the last axis.
    Scan(Monoid),
    /// See [`Scatter`].
    Scatter {
        combine: Option<Monoid>,
        binders: u32,
    },
    /// `[array, length]`: the array with its first axis made longer. The new items must be written before they are read.
    Grow,
    /// See [`Loop`]. Its results are the last states.
    Loop {
        states: u32,
    },
    /// See [`Recursive`].
    Recursive {
        function: u32,
        params: u32,
    },
    /// `[when, caller, arguments…]`: a call of the enclosing `Recursive` of that number. `caller` is that one's first
    /// parameter, which keeps the call inside it. Unless `when` holds nothing is called, and the results are zero or empty.
    Recurse {
        function: u32,
    },
    /// See [`Integral`](super::Integral). None is left in a checked program.
    Integral,
    /// One value of an [`Implicit`](super::Implicit). Like a binding, it gives way to that once derivatives are taken.
    Implicit {
        unknowns: u32,
        changes: u32,
        which: u32,
        is_symmetric: bool,
    },
    /// `[source, shape…]`: one result of an `Integral`, `Loop`, `Recursive`, `Recurse` or `Load`.
    Get(u32),
    /// `[value, ok, reported…]`: the scalar `value`. The run fails with that fault unless `ok` holds.
    Check(u32),
    Library(Library),
    /// `[token, when, leaves…]`: carries out one of the graph's actions if `when` holds, and gives the next token.
    Effect(u32),
    /// `[token, when, path]`: reads a file for one of the program's loads, and is the next token. Its results are that
    /// many sizes, then the leaves. Unless `when` holds nothing is read, and they are zero or empty.
    Load {
        load: u32,
        sizes: u32,
        leaves: u32,
    },
    /// `[leaves…]`: the text that one of the graph's templates gives.
    Format(u32),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub operands: Operands,
    /// The type of the elements. A node with several results is a `bool` of rank 0.
    pub ty: Scalar,
    pub rank: usize,
    /// The node that states its shape: itself, or the start of a chain of bindings and updates.
    pub shaper: Id,
    /// The length of the longest chain of operands below it, which is how deep a walk from it recurses.
    pub height: u32,
    /// The parameters that it depends on, in order.
    pub free: Arc<[Id]>,
    /// Bounds on the elements, if they are integers.
    pub interval: Interval,
    /// The value, if it is a constant behind bindings.
    pub known: Option<Constant>,
    /// Where the program first computes it.
    pub span: Span,
}

/// `base`, with `value` put at `indices` for each setting of `binders` at which `when` holds.
///
/// Without `combine`, settings that put different values put them at different places.
#[derive(Clone, Debug)]
pub struct Scatter {
    pub combine: Option<Monoid>,
    /// Outermost first. An extent may depend on those before it.
    pub binders: Vec<Id>,
    pub base: Id,
    pub when: Id,
    pub value: Id,
    /// In range where `when` holds, unless `base` is empty.
    pub indices: Vec<Id>,
}

/// Replaces `states` by `next` while `counter` is under its extent and `condition` holds.
///
/// A state keeps its type. Its shape is either fixed outside the loop, or made of `Size` states listed before it.
#[derive(Clone, Debug)]
pub struct Loop {
    pub counter: Id,
    pub states: Vec<Id>,
    pub initial: Vec<Id>,
    pub condition: Id,
    pub next: Vec<Id>,
}

/// A function that calls itself, applied to `arguments`. It has at least one parameter, and shapes are as in [`Loop`]:
/// a result's size that varies is an earlier result.
#[derive(Clone, Debug)]
pub struct Recursive {
    pub function: u32,
    pub params: Vec<Id>,
    pub arguments: Vec<Id>,
    pub results: Vec<Id>,
}

impl Op {
    /// How many of `operands` operands are parameters that the node binds.
    pub fn binder_count(self, operands: usize) -> usize {
        match self {
            Op::Build | Op::Scan(_) => operands - 1,
            Op::Reduce(_) | Op::Integral => 1,
            Op::Implicit { unknowns, changes, .. } => (unknowns + changes) as usize,
            Op::Scatter { binders, .. } => binders as usize,
            Op::Loop { states } => 1 + states as usize,
            Op::Recursive { params, .. } => params as usize,
            _ => 0,
        }
    }
}

impl Node {
    pub fn binders(&self) -> &[Id] {
        &self.operands[..self.op.binder_count(self.operands.len())]
    }

    /// The element of a `Build`, or the term of a `Reduce` or a `Scan`.
    pub fn body(&self) -> Id {
        self.operands[self.operands.len() - 1]
    }

    pub fn depends_on(&self, param: Id) -> bool {
        self.free.binary_search(&param).is_ok()
    }

    pub fn depends_on_any(&self, params: &[Id]) -> bool {
        params.iter().any(|&param| self.depends_on(param))
    }

    pub fn as_scatter(&self) -> Option<Scatter> {
        let Op::Scatter { combine, binders } = self.op else { return None };
        Some(Scatter::from_operands(combine, binders as usize, &self.operands))
    }

    pub fn as_loop(&self) -> Option<Loop> {
        matches!(self.op, Op::Loop { .. }).then(|| Loop::from_operands(&self.operands))
    }

    pub fn as_recursive(&self) -> Option<Recursive> {
        let Op::Recursive { function, params } = self.op else { return None };
        let (params, rest) = self.operands.split_at(params as usize);
        let (arguments, results) = rest.split_at(params.len());
        Some(Recursive { function, params: params.to_vec(), arguments: arguments.to_vec(), results: results.to_vec() })
    }
}

impl Scatter {
    pub fn from_operands(combine: Option<Monoid>, binders: usize, operands: &[Id]) -> Self {
        let (binders, rest) = operands.split_at(binders);
        let (binders, indices) = (binders.to_vec(), rest[3..].to_vec());
        Scatter { combine, binders, base: rest[0], when: rest[1], value: rest[2], indices }
    }
}

impl Loop {
    /// Whether the shape of a state is itself a state.
    pub fn changes_sizes(&self, graph: &Graph) -> bool {
        self.states.iter().any(|&state| self.resizes(graph, state))
    }

    /// Whether one of its states changes its size.
    pub fn resizes(&self, graph: &Graph, state: Id) -> bool {
        graph[state].operands.iter().any(|&size| graph[size].depends_on_any(&self.states))
    }

    pub fn from_operands(operands: &[Id]) -> Self {
        let (states, rest) = operands[1..].split_at((operands.len() - 2) / 3);
        let (initial, rest) = rest.split_at(states.len());
        let (states, initial, next) = (states.to_vec(), initial.to_vec(), rest[1..].to_vec());
        Loop { counter: operands[0], states, initial, condition: rest[0], next }
    }
}
