//! Automatic differentiation, from IR to IR.
//!
//! Each scalar operation is linearised once, in `slopes`. A scalar linear map is its own transpose, so `forward` and
//! `reverse` share those rules and differ only in how they cross arrays and loops. Nothing is taped inside a parallel
//! body: a slope simply refers to the values that it needs, and the optimizer recomputes or stores them.

mod activity;
mod forward;
mod implicit;
mod leibniz;
mod linear;
mod reverse;
mod sequential;
mod slopes;

use crate::ir::{Graph, Id};
use slopes::{Change, slope_type};

/// Reverse mode met recursion that forward mode would cross sooner. Forward mode has a rule for everything.
#[derive(Debug)]
struct NoRule;

/// The derivative of `y` by each of the bindings `xs`, shaped as `y` and then `x`, or `None` if `y` does not depend on it.
///
/// The result has the type of `x`. Integers count as `f64`.
pub fn derivative(graph: &mut Graph, y: Id, xs: &[Id]) -> Vec<Option<Id>> {
    let span = graph.span;
    let size = |id: Id| graph.estimate_elements(&graph.shape(id));
    let (inputs, outputs) = (xs.iter().map(|&x| size(x)).sum::<f64>(), size(y));
    // A sweep is needed for each input going forward, or for each output going back.
    // Inside a kernel there is no room for a tape of unknown length, so a few more sweeps forward are cheaper.
    let bias = if !graph[y].free.is_empty() && has_unbounded_loop(graph, y, xs) { 16.0 } else { 1.0 };
    let backward = if bias * outputs < inputs { by_reverse(graph, y, xs).ok() } else { None };
    let result = backward.unwrap_or_else(|| xs.iter().map(|&x| by_forward(graph, y, x)).collect());
    graph.span = span;
    result
}

fn has_unbounded_loop(graph: &Graph, y: Id, xs: &[Id]) -> bool {
    let mut activity = activity::Activity::new(xs);
    let is_unbounded = |id: Id| graph[id].as_loop().is_some_and(|repeat| graph.as_bool(repeat.condition).is_none());
    graph.reachable(&[y], |id| activity.is_active(graph, id)).into_iter().any(is_unbounded)
}

fn by_forward(graph: &mut Graph, y: Id, x: Id) -> Option<Id> {
    let (columns, seed) = unit_change(graph, x);
    let tangent = forward::tangent(graph, y, &[(x, seed)])?;
    let shape = graph.shape(y);
    let rows = graph.new_indices(&shape);
    let element = graph.index(tangent.value, &rows);
    Some(jacobian(graph, x, &rows, &columns, element))
}

fn by_reverse(graph: &mut Graph, y: Id, xs: &[Id]) -> Result<Vec<Option<Id>>, NoRule> {
    let (rows, seed) = unit_change(graph, y);
    let gradients = reverse::cotangents(graph, y, seed, xs)?;
    let whole = |(gradient, &x): (Option<Change>, &Id)| {
        let shape = graph.shape(x);
        let columns = graph.new_indices(&shape);
        let element = graph.index(gradient?.value, &columns);
        Some(jacobian(graph, x, &rows, &columns, element))
    };
    Ok(gradients.into_iter().zip(xs).map(whole).collect())
}

fn jacobian(graph: &mut Graph, x: Id, rows: &[Id], columns: &[Id], element: Id) -> Id {
    let element = if graph[x].ty.is_float() { graph.cast(element, graph[x].ty) } else { element };
    graph.build(&[rows, columns].concat(), element)
}

/// New indices into a value, and the change that is 1 at those and 0 elsewhere.
fn unit_change(graph: &mut Graph, id: Id) -> (Vec<Id>, Change) {
    let (ty, shape) = (slope_type(graph[id].ty), graph.shape(id));
    let chosen = graph.new_indices(&shape);
    let value = graph.build_with(&shape, |graph, indices| {
        let is_chosen = graph.same_place(indices, &chosen);
        graph.cast(is_chosen, ty)
    });
    (chosen, Change { value, masked: !shape.is_empty() })
}
