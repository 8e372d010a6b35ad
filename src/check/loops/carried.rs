//! Values that pass from one turn of a loop to the next, or from a call to the one inside it.

use crate::check::checker::Checker;
use crate::check::value::{Grade, Tensor, Value};
use crate::check::values::Kind;
use crate::ir::{Id, Scalar};

/// Each pass widens some type or frees some size, so a program that needs more has none that settles.
pub const MOST_PASSES: usize = 24;

/// The first values, in the widest types that they have been seen to take.
#[derive(Clone)]
pub struct Carried {
    pub initial: Vec<Value>,
    /// For each axis of each leaf whose size varies, the first axis that always has the same size.
    varying: Vec<Option<usize>>,
}

/// Parameters that stand for carried values.
#[derive(Clone)]
pub struct States {
    /// The sizes that vary, then the leaves.
    pub params: Vec<Id>,
    pub sizes: usize,
    pub values: Vec<Value>,
}

/// What one pass showed.
#[derive(Default)]
pub struct Change {
    /// Whether a type or a size is no longer as that pass took it to be.
    pub is_wider: bool,
    /// The position of a value that took a type which it cannot, and that value.
    pub mismatch: Option<(usize, Value)>,
}

impl Carried {
    pub fn new(initial: Vec<Value>) -> Self {
        Carried { initial, varying: Vec::new() }
    }

    fn class(&self, axis: usize) -> Option<usize> {
        self.varying.get(axis).copied().flatten()
    }

    /// Starts again with one value changed in its structure.
    pub fn replace(&mut self, position: usize, value: Value) {
        self.initial[position] = value;
        self.varying.clear();
    }
}

impl States {
    /// The values, with one of `nodes` for each parameter.
    pub fn values_from(&self, nodes: &[Id]) -> Vec<Value> {
        let mut leaves = nodes[self.sizes..].iter().copied();
        self.values.iter().map(|value| value.with_nodes(0, &mut leaves)).collect()
    }
}

fn leaves(values: &[Value]) -> Vec<Id> {
    values.iter().flat_map(Value::nodes).collect()
}

impl Checker<'_> {
    fn leaf_sizes(&self, values: &[Value]) -> Vec<Id> {
        leaves(values).into_iter().flat_map(|leaf| self.graph.shape(leaf)).collect()
    }

    pub fn states(&mut self, carried: &Carried) -> States {
        let (mut axes, mut params) = (self.leaf_sizes(&carried.initial), Vec::new());
        for axis in 0..axes.len() {
            match carried.class(axis) {
                Some(first) if first == axis => {
                    axes[axis] = self.graph.new_size_state();
                    params.push(axes[axis]);
                }
                Some(first) => axes[axis] = axes[first],
                None => {}
            }
        }
        let (sizes, mut axes) = (params.len(), axes.into_iter());
        let mut state = |leaf: Id| {
            let shape: Vec<Id> = axes.by_ref().take(self.graph[leaf].rank).collect();
            self.graph.new_state(self.graph[leaf].ty, &shape)
        };
        let values: Vec<Value> = carried.initial.iter().map(|value| value.map_nodes(0, &mut state)).collect();
        params.extend(leaves(&values));
        States { params, sizes, values }
    }

    /// The values in the types of the states, if they fit those.
    pub fn as_states(&mut self, states: &States, values: &[Value]) -> Option<Vec<Value>> {
        let fit = |(state, value): (&Value, &Value)| {
            let (wider, value) = self.unify(state, value)?;
            (wider.nodes() == state.nodes()).then_some(value)
        };
        states.values.iter().zip(values).map(fit).collect()
    }

    /// A node for each parameter of `states`.
    pub fn state_operands(&mut self, carried: &Carried, states: &States, values: &[Value]) -> Option<Vec<Id>> {
        let values = self.as_states(states, values)?;
        let sizes =
            self.leaf_sizes(&values).into_iter().enumerate().filter(|&(axis, _)| carried.class(axis) == Some(axis));
        Some(sizes.map(|(_, size)| size).chain(leaves(&values)).collect())
    }

    /// Widens the carried values to hold each of `nexts`. `first` is the first parameter of this pass.
    pub fn settle(&mut self, carried: &mut Carried, states: &States, nexts: &[Vec<Value>], first: Id) -> Change {
        let mut change = Change::default();
        for position in 0..carried.initial.len() {
            let old = carried.initial[position].clone();
            let mut wide = old.clone();
            for next in nexts {
                match self.widened(&wide, &next[position], first) {
                    Some(wider) => wide = wider,
                    None => change.mismatch = change.mismatch.or(Some((position, next[position].clone()))),
                }
            }
            // What is still a literal after a pass has met no other type, and will vary.
            wide = wide.map(0, |tensor| match tensor.grade {
                Grade::Literal if self.graph[tensor.re].ty.is_float() => Tensor { grade: Grade::Weak, ..tensor },
                Grade::Literal if self.graph[tensor.re].rank == 0 => Tensor { grade: Grade::Fixed, ..tensor },
                _ => tensor,
            });
            if wide.tensors() != old.tensors() || self.unify(&old, &wide).is_none() {
                carried.replace(position, wide);
                change.is_wider = true;
            }
        }
        if !change.is_wider && change.mismatch.is_none() {
            change.is_wider = self.free_sizes(carried, states, nexts);
        }
        change
    }

    /// Lets each size vary that is not the same in every one of `nexts`. Tells whether that was news.
    fn free_sizes(&mut self, carried: &mut Carried, states: &States, nexts: &[Vec<Value>]) -> bool {
        let fitted: Vec<Vec<Value>> = nexts.iter().filter_map(|next| self.as_states(states, next)).collect();
        let rows: Vec<Vec<Id>> =
            [&states.values].into_iter().chain(&fitted).map(|values| self.leaf_sizes(values)).collect();
        let history = |axis: usize| rows.iter().map(|row| row[axis]).collect::<Vec<Id>>();
        let histories: Vec<Vec<Id>> = (0..rows[0].len()).map(history).collect();
        let class = |(axis, own): (usize, &Vec<Id>)| {
            let varies = carried.class(axis).is_some() || own.iter().any(|&size| !self.graph.same_size(size, own[0]));
            varies.then(|| histories.iter().position(|other| self.graph.same_shape(other, own)).unwrap_or(axis))
        };
        let varying: Vec<Option<usize>> = histories.iter().enumerate().map(class).collect();
        let is_news = (0..varying.len()).any(|axis| varying[axis] != carried.class(axis));
        carried.varying = varying;
        is_news
    }

    /// `initial` in a type that holds `next` too. Only a weak scalar and `[]` can change theirs.
    fn widened(&mut self, initial: &Value, next: &Value, first: Id) -> Option<Value> {
        let is_weak = |this: &Self, tensor: Tensor| {
            let node = &this.graph[tensor.re];
            node.rank == 0 && (tensor.grade != Grade::Fixed || node.ty == Scalar::I64)
        };
        match (initial, next) {
            _ if self.is_blank(initial) && !self.is_blank(next) && next.rank(&self.graph) > 0 => {
                let like = self.placeholder(next, first);
                Some(self.empty_like(&like))
            }
            (Value::Group(own), Value::Group(other)) if own.rank == other.rank => {
                let parts =
                    own.parts.iter().zip(own.matching(other)?).map(|(own, other)| self.widened(own, &other, first));
                Some(own.with_parts(parts.collect::<Option<_>>()?))
            }
            (&Value::Tensor(scalar), _) if is_weak(self, scalar) && next.is_data() => {
                let spread = next.try_map(0, &mut |tensor| {
                    let kind: Kind = self.common_kind(scalar, tensor).ok_or(())?;
                    let (scalar, shape) = (self.convert(scalar, kind), self.graph.shape(tensor.re));
                    if shape.iter().any(|&size| self.depends_on_pass(size, first)) {
                        return Err(());
                    }
                    Ok(scalar.map(|part| self.graph.build_with(&shape, |_, _| part)).into())
                });
                spread.ok()
            }
            _ => {
                self.unify(initial, next).filter(|(wider, _)| wider.nodes() == initial.nodes()).map(|_| initial.clone())
            }
        }
    }

    /// Whether a node depends on `first`, or on a parameter bound within its pass.
    pub fn depends_on_pass(&self, node: Id, first: Id) -> bool {
        // A canonical parameter is shared with earlier loops, so its number is no guide to its age. No open loop has one.
        self.graph[node].free.last().is_some_and(|&param| param >= first) || self.graph.level(node) > 0
    }

    /// Zeros of the type of `value`, which depend on nothing of this pass. An axis whose size did has none.
    pub fn placeholder(&mut self, value: &Value, first: Id) -> Value {
        let zero = self.graph.int(0);
        value.map_nodes(0, |node| {
            let sizes = self.graph.shape(node).into_iter();
            let shape: Vec<Id> =
                sizes.map(|size| if self.depends_on_pass(size, first) { zero } else { size }).collect();
            self.graph.zeros(self.graph[node].ty, &shape)
        })
    }
}
