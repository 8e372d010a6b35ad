//! What the backward run of a loop needs of the forward one, and how little of it can be kept.

use crate::ir::{Binary, Graph, Id, IdMap, IdSet, Loop, Op, Scalar, Scatter, Unary};

/// A loop whose states come to more elements than this over all its turns is run again from checkpoints.
const MAX_TAPE: f64 = 16_777_216.0;

fn count_turns(graph: &mut Graph, repeat: &Loop) -> Id {
    let limit = graph.extent(repeat.counter);
    if graph.as_bool(repeat.condition) == Some(true) {
        return limit;
    }
    let (mut counting, count) = (repeat.clone(), graph.new_size_state());
    counting.states.push(count);
    counting.initial.push(graph.int(0));
    counting.next.push(graph.with(Binary::Add, count, 1));
    let count = graph.repeat(&counting)[repeat.states.len()];
    graph.binary(Binary::Min, count, limit)
}

/// The same results from a counted loop, and whether that runs over stretches of turns, each an inner loop.
///
/// Going back over stretches keeps a state for each of them, and for each turn of one: about `2√turns` in all.
/// A loop that proves short once sizes are known is a single stretch, which the optimizer sees.
pub fn in_stretches(graph: &mut Graph, repeat: &Loop) -> (Vec<Id>, bool) {
    let turns = count_turns(graph, repeat);
    let mut elements = graph.number(Scalar::F64, 0.0);
    for &state in &repeat.states {
        let shape = if is_read_in_bulk(graph, repeat, state) { graph.shape(state) } else { Vec::new() };
        let size = graph.product(&shape);
        let size = graph.cast(size, Scalar::F64);
        elements = graph.add(elements, size);
    }
    let (real_turns, most) = (graph.cast(turns, Scalar::F64), graph.number(Scalar::F64, MAX_TAPE));
    let (tape, root) = (graph.mul(real_turns, elements), graph.unary(Unary::Sqrt, real_turns));
    let (is_short, root) = (graph.less(tape, most), graph.cast(root, Scalar::I64));
    let always = graph.bool(true);
    if graph[is_short].known.is_some_and(|is_short| is_short.bits != 0) {
        let counter = graph.new_index(turns);
        let next = graph.substitute_all(&repeat.next, &[repeat.counter], &[counter]);
        return (graph.repeat(&Loop { counter, condition: always, next, ..repeat.clone() }), false);
    }
    let length = graph.select(is_short, turns, root);
    let length = graph.with(Binary::Max, length, 1);
    let (stretches, one) = (graph.divide_up(turns, length), graph.int(1));
    let stretches = graph.select(is_short, one, stretches);
    let stretch = graph.new_index(stretches);
    let (start, count) = graph.chunk(turns, stretch, length);
    let counter = graph.new_index(count);
    let turn = graph.add(start, counter);
    let next = graph.substitute_all(&repeat.next, &[repeat.counter], &[turn]);
    let mut states = Vec::new();
    for &state in &repeat.states {
        let shape = graph.shape(state);
        states.push(graph.new_state(graph[state].ty, &shape));
    }
    let next = graph.repeat(&Loop {
        counter,
        states: repeat.states.clone(),
        initial: states.clone(),
        condition: always,
        next,
    });
    (graph.repeat(&Loop { counter: stretch, states, initial: repeat.initial.clone(), condition: always, next }), true)
}

/// Whether a turn reads more of a state than single elements. If not, as with a collected name, its tape is small.
fn is_read_in_bulk(graph: &Graph, repeat: &Loop, state: Id) -> bool {
    let outer = turn_params(graph, repeat);
    graph.reachable(&repeat.next, |id| graph[id].depends_on(state)).into_iter().any(|id| match graph[id].op {
        Op::Index => {
            graph[graph[id].operands[0]].depends_on(state) && !graph[id].free.iter().all(|param| outer.contains(param))
        }
        op => matches!(op, Op::Library(_) | Op::Loop { .. }),
    })
}

/// The parameters that a whole turn depends on, as against those of the loops within it.
fn turn_params(graph: &Graph, repeat: &Loop) -> IdSet {
    repeat.next.iter().flat_map(|&next| graph[next].free.iter().copied()).collect()
}

/// `body` with what it needs of a counted loop's states read from tapes, at `turn`.
///
/// An element that a turn reads is kept in place of its whole array, so a loop of small updates has a small tape.
pub fn replay(graph: &mut Graph, repeat: &Loop, body: &[Id], turn: Id) -> Vec<Id> {
    let params = [&[repeat.counter], &repeat.states[..]].concat();
    let forward: IdSet = graph.reachable(&repeat.next, |id| graph[id].depends_on_any(&params)).into_iter().collect();
    let outer = turn_params(graph, repeat);
    let is_kept = |id: Id| {
        let node = &graph[id];
        let is_read =
            node.op == Op::Index && forward.contains(&id) && graph[node.operands[0]].depends_on_any(&repeat.states);
        repeat.states.contains(&id) || (is_read && node.free.iter().all(|param| outer.contains(param)))
    };
    let mut kept = Vec::new();
    graph.reachable(body, |id| {
        kept.extend(is_kept(id).then_some(id));
        !is_kept(id) && graph[id].depends_on_any(&params)
    });
    let mut replacements = IdMap::from_iter([(repeat.counter, turn)]);
    for (tape, value) in record(graph, repeat, &kept).into_iter().zip(kept) {
        let shape = graph.shape(value);
        replacements.insert(value, graph.build_with(&shape, |graph, at| graph.index(tape, &[&[turn], at].concat())));
    }
    graph.replace_within(body, &params, replacements)
}

/// For each of `values`, the array of what it is in each turn.
fn record(graph: &mut Graph, repeat: &Loop, values: &[Id]) -> Vec<Id> {
    let (mut taping, turns, always) = (repeat.clone(), graph.extent(repeat.counter), graph.bool(true));
    for &value in values {
        let (ty, shape) = (graph[value].ty, graph.shape(value));
        let (tape_shape, binders) = ([&[turns], &shape[..]].concat(), graph.new_indices(&shape));
        let (base, value) = (graph.new_state(ty, &tape_shape), graph.index(value, &binders));
        let indices = [&[repeat.counter], &binders[..]].concat();
        taping.states.push(base);
        // Every item is written before it is read, so none needs clearing.
        let none = graph.int(0);
        let empty = graph.zeros(ty, &[&[none], &shape[..]].concat());
        taping.initial.push(graph.grow(empty, turns));
        taping.next.push(graph.scatter(Scatter { combine: None, binders, base, when: always, value, indices }));
    }
    graph.repeat(&taping).split_off(repeat.states.len())
}
