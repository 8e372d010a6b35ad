//! What an expression stands for while it is checked: a tree whose leaves are IR nodes.

use std::convert::Infallible;
use std::rc::Rc;

use super::call::Callable;
use crate::ir::{Graph, Id};
use crate::source::Span;
use crate::syntax::tree::Name;

/// How readily a scalar takes the type of what it meets. Every array but `[]` is `Fixed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    /// Made of whole literals alone: an integer that takes the integer type it meets, or a float that serves as one.
    Literal,
    /// A float that is held in `f64` until it meets another, or an integer input whose default is a literal.
    Weak,
    Fixed,
}

/// A number, a `bool` or a text, or an array of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tensor {
    pub re: Id,
    /// Has the type and the shape of `re`.
    pub im: Option<Id>,
    pub grade: Grade,
}

/// A record or a tuple, or an array of them.
#[derive(Clone)]
pub struct Group {
    /// `None` for a tuple.
    pub names: Option<Rc<[Name]>>,
    pub parts: Rc<[Value]>,
    /// The axes of the array, with which every part starts.
    pub rank: usize,
    pub extent: Extent,
}

/// How large a tree of values is. Its parts may be shared, so that walking it could take for ever.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub leaves: usize,
    pub depth: usize,
}

#[derive(Clone)]
pub enum Value {
    Tensor(Tensor),
    Group(Group),
    Function(Callable),
    /// What a function gives when its last line is no value.
    Nothing,
}

/// A value and where it was written, for messages.
#[derive(Clone)]
pub struct Operand {
    pub value: Value,
    pub span: Span,
}

impl Tensor {
    pub fn fixed(re: Id) -> Self {
        Tensor { re, im: None, grade: Grade::Fixed }
    }

    pub fn nodes(self) -> impl Iterator<Item = Id> {
        std::iter::once(self.re).chain(self.im)
    }

    pub fn map(self, mut change: impl FnMut(Id) -> Id) -> Self {
        Tensor { re: change(self.re), im: self.im.map(change), ..self }
    }
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Value::Tensor(tensor)
    }
}

impl From<Id> for Value {
    fn from(node: Id) -> Self {
        Tensor::fixed(node).into()
    }
}

impl Group {
    pub fn new(names: Option<Rc<[Name]>>, parts: Rc<[Value]>, rank: usize) -> Self {
        let of_part = |part: &Value| part.as_group().map_or(Extent::default(), |group| group.extent);
        let extent = parts.iter().map(of_part).fold(Extent::default(), |all, part| Extent {
            leaves: all.leaves.saturating_add(part.leaves.max(1)),
            depth: all.depth.max(part.depth + 1),
        });
        Group { names, parts, rank, extent }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.names.as_ref()?.iter().position(|own| &**own == name)
    }

    pub fn field(&self, name: &str) -> Option<&Value> {
        Some(&self.parts[self.position(name)?])
    }

    pub fn fields(&self) -> impl Iterator<Item = (&Name, &Value)> {
        self.names.iter().flat_map(|names| names.iter()).zip(self.parts.iter())
    }

    pub fn with_parts(&self, parts: Vec<Value>) -> Value {
        Value::Group(Group::new(self.names.clone(), parts.into(), self.rank))
    }

    pub fn with_part(&self, position: usize, part: Value) -> Value {
        let mut parts = self.parts.to_vec();
        parts[position] = part;
        self.with_parts(parts)
    }

    /// The record with this field replaced, or added last.
    pub fn with_field(&self, name: &Name, part: Value) -> Value {
        match self.position(name) {
            Some(position) => self.with_part(position, part),
            None => {
                let fields = self.fields().map(|(name, part)| (name.clone(), part.clone()));
                Value::rows(fields.chain([(name.clone(), part)]).collect(), self.rank)
            }
        }
    }

    /// The parts of `other` in this one's order, if both have the same fields or are tuples of one length.
    pub fn matching(&self, other: &Group) -> Option<Vec<Value>> {
        match (&self.names, &other.names) {
            _ if self.parts.len() != other.parts.len() => None,
            (None, None) => Some(other.parts.to_vec()),
            (Some(names), Some(_)) => names.iter().map(|name| other.field(name).cloned()).collect(),
            _ => None,
        }
    }
}

impl Value {
    pub fn record(fields: Vec<(Name, Value)>) -> Self {
        Self::rows(fields, 0)
    }

    /// An array of records, from fields whose first `rank` axes agree.
    pub fn rows(fields: Vec<(Name, Value)>, rank: usize) -> Self {
        let (names, parts): (Vec<Name>, Vec<Value>) = fields.into_iter().unzip();
        Value::Group(Group::new(Some(names.into()), parts.into(), rank))
    }

    pub fn tuple(parts: Vec<Value>) -> Self {
        Value::Group(Group::new(None, parts.into(), 0))
    }

    pub fn as_tensor(&self) -> Option<Tensor> {
        if let Value::Tensor(tensor) = self { Some(*tensor) } else { None }
    }

    pub fn as_group(&self) -> Option<&Group> {
        if let Value::Group(group) = self { Some(group) } else { None }
    }

    /// How many axes it has. Those inside a record's fields do not count.
    pub fn rank(&self, graph: &Graph) -> usize {
        match self {
            Value::Tensor(tensor) => graph[tensor.re].rank,
            Value::Group(group) => group.rank,
            _ => 0,
        }
    }

    /// Whether it is made of tensors alone, and so can be put in an array.
    pub fn is_data(&self) -> bool {
        match self {
            Value::Tensor(_) => true,
            Value::Group(group) => !group.parts.is_empty() && group.parts.iter().all(Value::is_data),
            _ => false,
        }
    }

    pub fn tensors(&self) -> Vec<Tensor> {
        match self {
            Value::Tensor(tensor) => vec![*tensor],
            Value::Group(group) => group.parts.iter().flat_map(Value::tensors).collect(),
            _ => Vec::new(),
        }
    }

    pub fn nodes(&self) -> Vec<Id> {
        self.tensors().into_iter().flat_map(Tensor::nodes).collect()
    }

    /// Replaces each tensor, in order, by one that has `added` more leading axes.
    pub fn try_map<E>(&self, added: isize, change: &mut dyn FnMut(Tensor) -> Result<Value, E>) -> Result<Value, E> {
        Ok(match self {
            Value::Tensor(tensor) => change(*tensor)?,
            Value::Group(group) => {
                let parts = group.parts.iter().map(|part| part.try_map(added, change)).collect::<Result<_, E>>()?;
                Value::Group(Group::new(group.names.clone(), parts, group.rank.saturating_add_signed(added)))
            }
            other => other.clone(),
        })
    }

    pub fn map(&self, added: isize, mut change: impl FnMut(Tensor) -> Tensor) -> Value {
        let Ok(value) = self.try_map::<Infallible>(added, &mut |tensor| Ok(change(tensor).into()));
        value
    }

    pub fn map_nodes(&self, added: isize, mut change: impl FnMut(Id) -> Id) -> Value {
        self.map(added, |tensor| tensor.map(&mut change))
    }

    /// The same tree with the next of `nodes` at each leaf.
    pub fn with_nodes(&self, added: isize, nodes: &mut impl Iterator<Item = Id>) -> Value {
        self.map_nodes(added, |old| nodes.next().unwrap_or(old))
    }
}
