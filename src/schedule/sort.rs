//! Sorting as ordinary IR, for the inside of kernels.
//!
//! It is a merge sort in which each element of a merged run finds its own source by bisection. So every pass is a
//! plain map.

use crate::ir::{Binary, Graph, Id, Loop, Scalar};

/// A node with the value of a `Sort`, which fetches the keys from their sorted positions.
pub fn by_positions(graph: &mut Graph, id: Id) -> Id {
    graph.span = graph[id].span;
    let (keys, shape) = (graph[id].operands[0], graph.shape(id));
    let order = graph.argsort(keys);
    graph.build_with(&shape, |graph, at| {
        let position = graph.index(order, at);
        graph.index(keys, &[&at[..at.len() - 1], &[position]].concat())
    })
}

/// A node with the value of an `ArgSort`, unless its keys are text, whose order only the host knows.
pub fn merge_sort(graph: &mut Graph, id: Id) -> Option<Id> {
    let (source, shape) = (graph[id].operands[0], graph.shape(id));
    let ty = match graph[source].ty {
        Scalar::Text => return None,
        Scalar::Bool => Scalar::U8,
        Scalar::F16 | Scalar::Bf16 => Scalar::F32,
        ty => ty,
    };
    graph.span = graph[id].span;
    let (last, length) = (shape.len() - 1, shape[shape.len() - 1]);
    let position_type = if graph[length].interval.fits(Scalar::I32) { Scalar::I32 } else { Scalar::I64 };
    let first_keys = graph.build_with(&shape, |graph, at| {
        let key = graph.index(source, at);
        graph.cast(key, ty)
    });
    let first_positions = graph.build_with(&shape, |graph, at| graph.cast(at[last], position_type));

    let most_passes = (graph[length].interval.high.max(1) as u128).next_power_of_two().ilog2().min(60);
    let passes = graph.int(most_passes.into());
    let (pass, one) = (graph.new_index(passes), graph.int(1));
    let (states, width) =
        ([ty, position_type].map(|ty| graph.new_state(ty, &shape)), graph.binary(Binary::Shl, one, pass));
    let at = graph.new_indices(&shape);
    let from = Merge { keys: states[0], row: &at[..last], length }.source(graph, at[last], width, most_passes);
    let next = states.map(|state| {
        let element = graph.index(state, &[&at[..last], &[from]].concat());
        graph.build(&at, element)
    });
    let (initial, condition) = (vec![first_keys, first_positions], graph.less(width, length));
    let sorted =
        graph.repeat(&Loop { counter: pass, states: states.to_vec(), initial, condition, next: next.to_vec() })[1];
    let position = graph.index(sorted, &at);
    let position = graph.cast(position, Scalar::I64);
    // What a sort gives is known to be in range, and its users were simplified on that ground.
    let position = graph.binary(Binary::Confine, position, length);
    Some(graph.build(&at, position))
}

struct Merge<'a> {
    keys: Id,
    row: &'a [Id],
    length: Id,
}

impl Merge<'_> {
    /// Where the element at `position` comes from, when neighbouring sorted runs of `width` are merged.
    fn source(&self, graph: &mut Graph, position: Id, width: Id, most_steps: u32) -> Id {
        let pair = graph.with(Binary::Mul, width, 2);
        let mask = graph.with(Binary::Sub, pair, 1);
        let taken = graph.binary(Binary::And, position, mask);
        let start = graph.sub(position, taken);
        let [middle, end] = [width, pair].map(|offset| {
            let bound = graph.add(start, offset);
            graph.binary(Binary::Min, bound, self.length)
        });
        // The places in the two runs at which the merge stands always add up to this.
        let sum = graph.add(position, middle);
        let least = graph.sub(sum, end);
        let initial = vec![graph.binary(Binary::Max, least, start), graph.binary(Binary::Min, position, middle)];

        let (steps, low, high) = (
            graph.int(i64::from(most_steps) + 1),
            graph.new_state(Scalar::I64, &[]),
            graph.new_state(Scalar::I64, &[]),
        );
        let both = graph.add(low, high);
        let guess = graph.with(Binary::Shr, both, 1);
        let (beyond, rival) = (graph.with(Binary::Add, guess, 1), graph.sub(sum, guess));
        let rival = graph.with(Binary::Sub, rival, 1);
        let is_taken = self.goes_first(graph, guess, rival);
        let next = vec![graph.select(is_taken, beyond, low), graph.select(is_taken, high, guess)];
        let (counter, condition) = (graph.new_index(steps), graph.less(low, high));
        let left = graph.repeat(&Loop { counter, states: vec![low, high], initial, condition, next })[0];

        let right = graph.sub(sum, left);
        let (has_left, right_is_spent, left_wins) =
            (graph.less(left, middle), graph.binary(Binary::Le, end, right), self.goes_first(graph, left, right));
        let left_wins = graph.or(right_is_spent, left_wins);
        let takes_left = graph.and(has_left, left_wins);
        let source = graph.select(takes_left, left, right);
        graph.binary(Binary::Confine, source, self.length)
    }

    /// Whether a key of the left run goes before one of the right. Ties do, which makes the sort stable.
    fn goes_first(&self, graph: &mut Graph, left: Id, right: Id) -> Id {
        let [left, right] = [left, right].map(|position| {
            let position = graph.binary(Binary::Confine, position, self.length);
            graph.index(self.keys, &[self.row, &[position]].concat())
        });
        let (in_order, is_nan) = (graph.binary(Binary::Le, left, right), graph.binary(Binary::Ne, right, right));
        graph.or(in_order, is_nan)
    }
}
