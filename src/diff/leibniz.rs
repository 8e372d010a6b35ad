//! What a moving limit adds to the change in an integral.

use super::slopes::{Step, slope_type};
use crate::ir::{Graph, Id, Integral, Unary};

/// The map from a change in `limit` to the change in the integral of one element, whose value there is `element`.
pub fn limit_steps(graph: &mut Graph, limit: Id, is_lower: bool, element: Id) -> Vec<Step> {
    let (size, infinity) = (graph.unary(Unary::Abs, limit), graph.number(graph[limit].ty, f64::INFINITY));
    let slope = graph.cast(element, slope_type(graph[element].ty));
    let mut steps = vec![Step::Times(slope), Step::OnlyIf(graph.less(size, infinity))];
    steps.extend(is_lower.then_some(Step::Negate));
    steps
}

/// Each limit, and whether it is the lower.
pub fn limits(integral: &Integral) -> [(Id, bool); 2] {
    [(integral.from, true), (integral.to, false)]
}
