//! Orders a chain of contractions by cost: `A ⊗ B ⊗ v` becomes `A ⊗ (B ⊗ v)`. Each round exchanges neighbouring sums.

use super::sites::{Finder, Site, search, users};
use super::strided::{largest_read, least_count};
use crate::ir::{Binary, Graph, Id, IdMap, IdSet, Monoid, Op, Reducer, Scalar};

const SUM: Op = Op::Reduce(Reducer::Fold(Monoid::Add));
/// A chain with fewer multiplications is left as it was written, and so is one that would keep more than this share.
const MIN_MULTIPLIES: f64 = 32_768.0;
const MAX_SHARE: f64 = 0.7;
/// How many products and arrays deep the inner sum is looked for.
const MAX_DEPTH: u32 = 6;

/// A cheaper sum, for each that has one.
pub fn reorder(graph: &mut Graph, roots: &[Id]) -> IdMap<Id> {
    let users = users(graph, roots);
    let is_only_read = |id: Id| graph[id].op == Op::Index && users[&id] == 1 && users[&graph[id].operands[0]] == 1;
    let read_once = users.keys().copied().filter(|&id| is_only_read(id)).map(|id| graph[id].operands[0]).collect();
    search(graph, roots, &mut Chains { users, read_once })
}

struct Chains {
    users: IdMap<usize>,
    /// Only these arrays go away if their reader does without them.
    read_once: IdSet,
}

impl Chains {
    /// The operand on the way to a factor that is a sum, which nothing else needs.
    fn toward_sum(&self, graph: &Graph, id: Id, depth: u32) -> Option<Id> {
        let node = &graph[id];
        let leads = |inner: Id| depth > 0 && self.toward_sum(graph, inner, depth - 1).is_some();
        match node.op {
            _ if self.users.get(&id).is_some_and(|&users| users > 1) => None,
            SUM => Some(id),
            Op::Binary(Binary::Mul) => node.operands.iter().copied().find(|&operand| leads(operand)),
            Op::Binary(Binary::Div) => Some(node.operands[0]).filter(|&dividend| leads(dividend)),
            Op::Index => Some(node.operands[0]).filter(|&array| {
                graph[array].op == Op::Build && self.read_once.contains(&array) && leads(graph[array].body())
            }),
            _ => None,
        }
    }

    /// The sum within a term, and the term's other factors.
    fn inner_sum(&self, graph: &mut Graph, mut id: Id, depth: u32, factors: &mut Vec<Id>) -> Option<Id> {
        let (node, next) = (graph[id].clone(), self.toward_sum(graph, id, depth)?);
        id = next;
        match node.op {
            SUM => return Some(id),
            Op::Index => {
                let array = graph[next].clone();
                id = graph.substitute(array.body(), array.binders(), &node.operands[1..]);
            }
            Op::Binary(Binary::Div) => {
                let one = graph.number(node.ty, 1.0);
                factors.push(graph.div(one, node.operands[1]));
            }
            _ => factors.push(node.operands[usize::from(node.operands[0] == next)]),
        }
        self.inner_sum(graph, id, depth.checked_sub(1)?, factors)
    }
}

impl Finder for Chains {
    fn may_replace(&mut self, graph: &Graph, id: Id) -> bool {
        let node = &graph[id];
        node.op == SUM
            && matches!(node.ty, Scalar::F32 | Scalar::F64)
            && self.users.contains_key(&id)
            && self.toward_sum(graph, node.body(), MAX_DEPTH).is_some()
    }

    fn replace(&mut self, graph: &mut Graph, id: Id, site: &Site) -> Option<Id> {
        let (outer, mut factors) = (graph[id].operands[0], Vec::new());
        let sum = self.inner_sum(graph, graph[id].body(), MAX_DEPTH, &mut factors)?;
        let &[inner, term] = &graph.open(sum)[..] else { return None };
        let indices = [&site.indices[..], &[outer, inner]].concat();
        // A sum that stands outside a sequential loop is paid for once, however often it is used.
        let is_hoisted = graph[id].free.iter().any(|&param| !indices.contains(&param) && !graph[sum].depends_on(param));
        if is_hoisted || [outer, inner].iter().any(|&index| graph[graph.extent(index)].depends_on_any(&indices)) {
            return None;
        }
        let mut waiting = [&factors[..], &[term]].concat();
        let mut splits = 0..2 * MAX_DEPTH;
        let mut sides = [graph.number(graph[id].ty, 1.0); 2];
        while let Some(factor) = waiting.pop() {
            let side = usize::from(graph[factor].depends_on(outer));
            match graph[factor].op {
                Op::Binary(Binary::Mul) if splits.next().is_some() => {
                    waiting.extend(graph[factor].operands.iter().copied())
                }
                _ => sides[side] = graph.mul(sides[side], factor),
            }
        }

        let [rest, first] = sides;
        let used_by =
            |node: Id| indices.iter().copied().filter(|&index| graph[node].depends_on(index)).collect::<Vec<_>>();
        let [before, after] = [(term, outer), (first, inner)].map(|(term, last)| {
            graph.estimate_count(&used_by(term)) + graph.estimate_count(&site.indices) * graph.estimate_count(&[last])
        });
        let mut axes = used_by(first);
        axes.retain(|&index| index != outer);
        let reads = sides.map(|side| largest_read(graph, side, &indices));
        let room = reads[0].max(reads[1]).max(if site.is_a_term { 0.0 } else { least_count(graph, &site.indices) });
        if before < MIN_MULTIPLIES || after > MAX_SHARE * before || graph.estimate_count(&axes) > room {
            return None;
        }
        let element = graph.fold(Monoid::Add, &[outer], first);
        let array = graph.build(&axes, element);
        let read = graph.index(array, &axes);
        let term = graph.mul(rest, read);
        Some(graph.fold(Monoid::Add, &[inner], term))
    }
}
