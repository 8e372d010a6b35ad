//! Automatic differentiation, from IR to IR.

use crate::ir::{Graph, Id};
use crate::source::Span;

/// A step between `x` and `y` that has no derivative rule.
#[derive(Clone, Debug)]
pub struct NoRule {
    pub span: Span,
    /// Such as "a sequential loop".
    pub what: &'static str,
}

/// The derivative of `y` by each of the bindings `xs`, shaped as `y` and then `x`, or `None` if `y` does not depend on it.
///
/// The result has the type of `x`. Integers count as `f64`.
pub fn derivative(_graph: &mut Graph, _y: Id, _xs: &[Id]) -> Result<Vec<Option<Id>>, NoRule> {
    todo!()
}
