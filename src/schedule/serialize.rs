//! Rewrites the outermost parallel loop of a node as a sequential one, for bodies that no kernel can hold.

use super::scan::rotated;
use crate::ir::{Graph, Id, Loop, Monoid, Op, Reducer, Scalar, Scatter};

/// The elements that one lane updates in the time that the host takes to launch a turn of a loop.
const LANE_UPDATES_PER_TURN: f64 = 1024.0;

/// Within a kernel an update is the work of one lane. Says whether this one, made for each setting of `lanes`, is so long
/// that they are better made one after another, each by the whole machine.
pub fn is_long_update(graph: &Graph, id: Id, lanes: &[Id]) -> bool {
    matches!(graph[id].op, Op::Scatter { .. })
        && graph.estimate_count(graph[id].binders()) > LANE_UPDATES_PER_TURN * graph.estimate_count(lanes).max(1.0)
}

/// A node with the same value.
pub fn serialize(graph: &mut Graph, id: Id) -> Id {
    graph.span = graph[id].span;
    let (op, ty, shape, operands) = (graph[id].op, graph[id].ty, graph.shape(id), graph.open(id));
    let (counter, body, always) = (operands[0], operands[operands.len() - 1], graph.bool(true));
    let indices = &operands[..operands.len() - 1];
    if let Some(scan) = rotated(graph, id) {
        // What no kernel can hold is in the scan, which a loop around it would only have rotated again.
        let (scan, at) = (serialize(graph, scan), graph[body].operands[1..].to_vec());
        let element = graph.index(scan, &at);
        return graph.build(indices, element);
    }
    let scatter = match op {
        Op::Reduce(reducer) => return reduction(graph, reducer, counter, body),
        Op::Scan(monoid) => {
            let terms = graph.build(indices, body);
            let term = graph.index(terms, indices);
            return graph.scan(monoid, indices, term);
        }
        Op::Scatter { combine, binders } => Scatter::from_operands(combine, binders as usize, &operands),
        _ => {
            let (base, indices) = (graph.zeros(ty, &shape), indices.to_vec());
            Scatter { combine: None, binders: indices.clone(), base, when: always, value: body, indices }
        }
    };
    let (state, initial) = (graph.new_state(ty, &shape), vec![scatter.base]);
    let next = graph.scatter(Scatter { binders: scatter.binders[1..].to_vec(), base: state, ..scatter });
    graph.repeat(&Loop { counter, states: vec![state], initial, condition: always, next: vec![next] })[0]
}

fn reduction(graph: &mut Graph, reducer: Reducer, counter: Id, term: Id) -> Id {
    let monoid = match reducer {
        Reducer::Fold(monoid) => monoid,
        Reducer::ArgMax => Monoid::Max,
        Reducer::ArgMin => Monoid::Min,
    };
    let ty = graph[term].ty;
    // One term after another would lose the accuracy of a pairwise sum.
    let wide = if ty == Scalar::F32 { Scalar::F64 } else { ty };
    let (total, position, term) =
        (graph.new_state(wide, &[]), graph.new_state(Scalar::I64, &[]), graph.cast(term, wide));
    let mut repeat = Loop {
        counter,
        states: vec![total],
        initial: vec![graph.constant(monoid.identity(wide))],
        condition: graph.bool(true),
        next: vec![graph.binary(monoid.binary(), total, term)],
    };
    if let Reducer::Fold(_) = reducer {
        let total = graph.repeat(&repeat)[0];
        return graph.cast(total, ty);
    }
    let is_better = if monoid == Monoid::Max { graph.less(total, term) } else { graph.less(term, total) };
    repeat.states.push(position);
    repeat.initial.push(graph.int(0));
    repeat.next.push(graph.select(is_better, counter, position));
    graph.repeat(&repeat)[1]
}
