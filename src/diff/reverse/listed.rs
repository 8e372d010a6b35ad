//! Changes to a few elements of an outer array, listed for each turn of a backward loop and added in after it.
//!
//! A running total would be a whole copy of the array, for each run of the loop.

use super::Part;
use super::loops::Carried;
use crate::diff::slopes::Change;
use crate::ir::{Binary, Graph, Id, Loop, Op, Scalar, Scatter};

/// A list of more turns than this is not kept, even for the stretches of a loop.
const MOST_TURNS: f64 = 16_777_216.0;
/// An axis of up to this many elements is not worth sparing.
const SHORT_AXIS: i64 = 64;

/// The backward loop's states that list one part.
pub struct Listing {
    /// The turns, and the greatest extent of each of the part's binders.
    shape: Vec<Id>,
    /// The position of the state that holds the changes.
    changes: usize,
    indices: Vec<Listed>,
}

enum Listed {
    /// The index is this axis of the list.
    Axis(usize),
    /// It is held by the state at this position.
    State(usize),
}

/// The shape of a list for a part of `outer`, if that is better than a running total.
pub fn shape_of_list(graph: &mut Graph, repeat: &Loop, has_stretches: bool, outer: Id, part: &Part) -> Option<Vec<Id>> {
    let (sizes, turn) = (graph.shape(outer), [&[repeat.counter], &part.binders[..]].concat());
    // Unknown sizes give no estimate, but an index that is not a plain count suggests a table.
    let looks_up = |(&index, &size): (&Id, &Id)| {
        let is_data = |id: &Id| matches!(graph[*id].op, Op::Index | Op::Cast) || repeat.states.contains(id);
        graph.known_int(size).is_none_or(|size| size > SHORT_AXIS)
            && graph
                .reachable(&[index], |id| {
                    graph[id].depends_on_any(&repeat.states) || graph[id].depends_on(repeat.counter)
                })
                .iter()
                .any(is_data)
    };
    let is_unknown = sizes.iter().any(|&size| graph.known_int(size).is_none());
    let is_better = match (part.is_listed, has_stretches) {
        (true, true) => graph.estimate_count(&turn[..2]) <= MOST_TURNS,
        (false, _) if is_unknown && part.indices.iter().zip(&sizes).any(looks_up) => true,
        _ => graph.estimate_elements(&sizes) > 4.0 * graph.estimate_count(&turn).max(SHORT_AXIS as f64),
    };
    let varying = [&turn[..], &repeat.states].concat();
    is_better.then(|| turn.iter().map(|&binder| greatest(graph, graph.extent(binder), &varying)).collect())?
}

/// A bound on an extent, whatever the `varying` parameters are.
fn greatest(graph: &mut Graph, extent: Id, varying: &[Id]) -> Option<Id> {
    match (graph[extent].op, &graph[extent].operands.clone()[..]) {
        _ if !graph[extent].depends_on_any(varying) => Some(extent),
        (Op::Binary(Binary::Max), &[a, b]) => {
            let (a, b) = (greatest(graph, a, varying)?, greatest(graph, b, varying)?);
            Some(graph.binary(Binary::Max, a, b))
        }
        (Op::Binary(Binary::Min), &[a, b]) => [a, b]
            .into_iter()
            .find_map(|side| greatest(graph, side, varying).filter(|&bound| graph.estimate(bound) <= MOST_TURNS)),
        _ => None,
    }
}

impl Listing {
    /// Adds the states to `back`. An entry that no turn writes adds 0 to the first element.
    pub fn open(graph: &mut Graph, back: &mut Carried, counter: Id, shape: Vec<Id>, part: &Part) -> Self {
        let at = [&[counter], &part.binders[..]].concat();
        let mut list = |graph: &mut Graph, value: Id, ty: Scalar| {
            let (base, empty, when) = (graph.new_state(ty, &shape), graph.zeros(ty, &shape), graph.bool(true));
            let (binders, indices) = (part.binders.clone(), at.clone());
            let next = graph.scatter(Scatter { combine: None, binders, base, when, value, indices });
            back.push(base, empty, next)
        };
        let changes = list(graph, part.change.value, graph[part.change.value].ty);
        let listed = |&index: &Id| match at.iter().position(|&binder| binder == index) {
            Some(axis) if graph.extent(index) == shape[axis] => Listed::Axis(axis),
            _ => Listed::State(list(graph, index, Scalar::I64)),
        };
        let indices = part.indices.iter().map(listed).collect();
        Listing { shape, changes, indices }
    }

    /// The part for all turns, given the backward loop's results.
    pub fn close(self, graph: &mut Graph, results: &[Id]) -> Part {
        let binders = graph.new_indices(&self.shape);
        let index = |listed: Listed| match listed {
            Listed::Axis(axis) => binders[axis],
            Listed::State(position) => graph.index(results[position], &binders),
        };
        let indices = self.indices.into_iter().map(index).collect();
        let change = Change { value: graph.index(results[self.changes], &binders), masked: true };
        Part { binders, indices, change, is_listed: true }
    }
}
