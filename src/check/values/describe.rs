//! Types as the language writes them, for messages.

use super::Kind;
use crate::check::checker::Checker;
use crate::check::value::{Grade, Value};
use crate::ir::{Id, Op, Scalar};

impl Checker<'_> {
    pub fn kind_name(&self, kind: Kind) -> String {
        match (kind.is_complex, kind.scalar) {
            (true, _) if kind.grade != Grade::Fixed => "complex".to_owned(),
            (true, Scalar::F32) => "c64".to_owned(),
            (true, _) => "c128".to_owned(),
            (false, Scalar::F64) if kind.grade != Grade::Fixed => "real".to_owned(),
            (false, scalar) => scalar.to_string(),
        }
    }

    /// A size as a number or by its name, or `_` if it has neither.
    pub fn size_name(&self, size: Id) -> String {
        match (self.graph.known_int(size), self.graph[size].op) {
            (Some(known), _) => known.to_string(),
            (_, Op::Size(number)) => self.boundary.sizes[number as usize].clone().unwrap_or_else(|| "_".to_owned()),
            _ => "_".to_owned(),
        }
    }

    pub fn shape_name(&self, shape: &[Id]) -> String {
        format!("[{}]", shape.iter().map(|&size| self.size_name(size)).collect::<Vec<_>>().join(", "))
    }

    pub fn type_name(&self, value: &Value) -> String {
        self.type_name_below(value, 0)
    }

    fn type_name_below(&self, value: &Value, axes: usize) -> String {
        const SHOWN: usize = 8;
        let item = match value {
            Value::Tensor(tensor) => self.kind_name(self.kind(*tensor)),
            Value::Group(group) => {
                let describe = |(position, part): (usize, &Value)| match &group.names {
                    _ if position == SHOWN => "…".to_owned(),
                    Some(names) => format!("{}: {}", names[position], self.type_name_below(part, group.rank)),
                    None => self.type_name_below(part, group.rank),
                };
                let parts = group.parts.iter().enumerate().take(SHOWN + 1).map(describe).collect::<Vec<_>>().join(", ");
                if group.names.is_some() { format!("{{{parts}}}") } else { format!("({parts})") }
            }
            Value::Function(_) => "function".to_owned(),
            Value::Nothing => "nothing".to_owned(),
        };
        match &self.shape(value)[axes..] {
            [] => item,
            shape => item + &self.shape_name(shape),
        }
    }

    /// Such as "an array `f32[3]`", to follow "is".
    pub fn a_value(&self, value: &Value) -> String {
        let noun = match value {
            Value::Function(_) => return "a function".to_owned(),
            Value::Nothing => return "not a value".to_owned(),
            _ if value.rank(&self.graph) > 0 => "an array",
            Value::Tensor(tensor) if self.graph[tensor.re].ty == Scalar::Text => return "text".to_owned(),
            Value::Tensor(_) => "a scalar",
            Value::Group(group) if group.names.is_some() => "a record",
            Value::Group(_) => "a tuple",
        };
        format!("{noun} `{}`", self.type_name(value))
    }
}
