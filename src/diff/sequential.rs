//! Running products and extremes, and updates that multiply, as loops of scalar steps, whose derivatives are known.

use crate::ir::{Graph, Id, Loop, Monoid, Op, Scatter};

/// A node with the same value, if this is one of those.
pub fn as_loop(graph: &mut Graph, id: Id) -> Option<Id> {
    match graph[id].op {
        Op::Scan(monoid) if monoid != Monoid::Add => Some(scan(graph, id, monoid)),
        Op::Scatter { combine: Some(monoid), binders } if monoid != Monoid::Add => {
            let scatter = Scatter::from_operands(None, binders as usize, &graph.open(id));
            Some(update(graph, scatter, monoid))
        }
        _ => None,
    }
}

fn scan(graph: &mut Graph, id: Id, monoid: Monoid) -> Id {
    let (ty, operands) = (graph[id].ty, graph.open(id));
    let (indices, term) = (&operands[..operands.len() - 1], operands[operands.len() - 1]);
    let (counter, always) = (indices[indices.len() - 1], graph.bool(true));
    let length = [graph.extent(counter)];
    let (total, row) = (graph.new_state(ty, &[]), graph.new_state(ty, &length));
    let value = graph.binary(monoid.binary(), total, term);
    let written = graph.scatter(Scatter {
        combine: None,
        binders: Vec::new(),
        base: row,
        when: always,
        value,
        indices: vec![counter],
    });
    let initial = vec![graph.constant(monoid.identity(ty)), graph.zeros(ty, &length)];
    let row = graph.repeat(&Loop {
        counter,
        states: vec![total, row],
        initial,
        condition: always,
        next: vec![value, written],
    })[1];
    let element = graph.index(row, &[counter]);
    graph.build(indices, element)
}

fn update(graph: &mut Graph, mut scatter: Scatter, monoid: Monoid) -> Id {
    if scatter.binders.is_empty() {
        let old = graph.index(scatter.base, &scatter.indices);
        scatter.value = graph.binary(monoid.binary(), old, scatter.value);
        return graph.scatter(scatter);
    }
    let (counter, shape, initial) = (scatter.binders.remove(0), graph.shape(scatter.base), vec![scatter.base]);
    let base = graph.new_state(graph[scatter.base].ty, &shape);
    let (next, condition) = (vec![update(graph, Scatter { base, ..scatter }, monoid)], graph.bool(true));
    graph.repeat(&Loop { counter, states: vec![base], initial, condition, next })[0]
}
