//! Takes four turns or terms at once where most of their work is the same, as it is for four random draws.

use crate::ir::{Binary, Graph, Id, Op, Reducer, Rule};

pub struct Fours;

impl Rule for Fours {
    fn after(&mut self, graph: &mut Graph, _original: Id, id: Id) -> Id {
        let is_counted = graph[id].as_loop().is_some_and(|repeat| graph.as_bool(repeat.condition) == Some(true));
        let is_fold = matches!(graph[id].op, Op::Reduce(Reducer::Fold(_)));
        if !(is_counted || is_fold) || !graph.is_shared_by_fours(id, graph[id].operands[0]) {
            return id;
        }
        let Op::Reduce(Reducer::Fold(monoid)) = graph[id].op else { return graph.in_rounds(id, 4).1 };
        let (index, term) = (graph[id].operands[0], graph[id].body());
        let [rounds, left] = [Binary::Div, Binary::Mod].map(|op| graph.with(op, graph.extent(index), 4));
        let [round, last] = [rounds, left].map(|extent| graph.new_index(extent));
        let [start, done] = [round, rounds].map(|count| graph.with(Binary::Mul, count, 4));
        let [a, b, c, d] = [0, 1, 2, 3].map(|offset| {
            let position = graph.with(Binary::Add, start, offset);
            graph.substitute(term, &[index], &[position])
        });
        let pairs = [(a, b), (c, d)].map(|(a, b)| graph.binary(monoid.binary(), a, b));
        let (four, position) = (graph.binary(monoid.binary(), pairs[0], pairs[1]), graph.add(done, last));
        let (most, term) = (graph.fold(monoid, &[round], four), graph.substitute(term, &[index], &[position]));
        if graph.known_int(left) == Some(0) {
            return most;
        }
        let rest = graph.fold(monoid, &[last], term);
        graph.binary(monoid.binary(), most, rest)
    }
}
