//! Reverse mode: how much each node matters to one result.
//!
//! A read of an array transposes to a sum into it, which is left as a `Scatter`. Once sizes are known, the optimizer
//! turns those whose indices it can invert into plain reads and sums.

mod integrals;
mod listed;
mod loops;
mod padded;
mod recursion;
mod tape;

use std::collections::BTreeMap;

use super::activity::Activity;
use super::implicit::Solution;
use super::linear::Linear;
use super::slopes::{Change, Step, linear_operands, operand_steps, reduction_terms, slope_type};
use super::{NoRule, sequential};
use crate::ir::{Binary, Graph, Id, IdMap, IdSet, Monoid, Op, Reducer, Scatter};

/// The cotangent of each of `xs`, given that of `y`.
pub fn cotangents(graph: &mut Graph, y: Id, seed: Change, xs: &[Id]) -> Result<Vec<Option<Change>>, NoRule> {
    let mut reverse = Reverse {
        graph,
        activity: Activity::new(xs),
        variables: xs,
        found: vec![None; xs.len()],
        results: IdMap::default(),
        calls: IdMap::default(),
        counted: IdMap::default(),
    };
    let mut pending = Pending::default();
    reverse.send_whole(&mut pending, y, seed);
    reverse.sweep(pending, None)?;
    Ok(reverse.found)
}

/// A sum, over `binders`, of changes to one element of a node.
struct Part {
    binders: Vec<Id>,
    indices: Vec<Id>,
    change: Change,
    /// Whether its first binder counts the turns of a loop that has listed it.
    is_listed: bool,
}

type Parts = BTreeMap<Id, Vec<Part>>;

/// The state of one sweep. A node's cotangent depends on just the loops that the node does, so a change that passes to
/// a node with fewer is summed over the others. What a row or a column shares is thus passed once.
#[derive(Default)]
struct Pending {
    /// Users have higher numbers than their operands, so the last of these has all its parts.
    parts: Parts,
    /// The indices of the parallel loops that the sweep has entered.
    opened: IdSet,
    /// Those of them that the changes now being sent depend on, outermost first.
    context: Vec<Id>,
}

impl Pending {
    fn add(&mut self, graph: &Graph, to: Id, mut part: Part) {
        part.binders.splice(..0, self.context.iter().copied().filter(|&index| !graph[to].depends_on(index)));
        self.parts.entry(to).or_default().push(part);
    }
}

struct Reverse<'a> {
    graph: &'a mut Graph,
    activity: Activity,
    variables: &'a [Id],
    found: Vec<Option<Change>>,
    /// For each loop that is still to be passed, the cotangents of its results.
    results: IdMap<Vec<(usize, Change)>>,
    /// The same for each call of a recursive function, by the results themselves.
    calls: IdMap<Vec<(Id, Change)>>,
    /// The loops that are ready to be run backward, and whether each is made of stretches.
    counted: IdMap<bool>,
}

impl Reverse<'_> {
    /// Passes parts back through every node that depends on `binders`, or through all. Gives what reaches the others.
    fn sweep(&mut self, mut pending: Pending, binders: Option<&[Id]>) -> Result<Parts, NoRule> {
        let mut outside = Parts::new();
        while let Some((id, parts)) = pending.parts.pop_last() {
            pending.context =
                self.graph[id].free.iter().copied().filter(|index| pending.opened.contains(index)).collect();
            let is_outside = |binders: &[Id]| binders.contains(&id) || !self.graph[id].depends_on_any(binders);
            if pending.context.is_empty() && binders.is_some_and(is_outside) {
                outside.entry(id).or_default().extend(parts);
                continue;
            }
            self.graph.span = self.graph[id].span;
            if let Some(results) = self.results.remove(&id) {
                match self.graph[id].op {
                    Op::Integral => self.transpose_integral(&mut pending, id, &results)?,
                    _ => self.transpose_loop(&mut pending, id, &results)?,
                }
                continue;
            }
            if let Some(results) = self.calls.remove(&id) {
                self.transpose_call(&mut pending, id, &results)?;
                continue;
            }
            let variable = self.variables.iter().position(|&x| x == id);
            if variable.is_none() && matches!(self.graph[id].op, Op::Binding(_)) {
                let operand = self.graph[id].operands[0];
                pending.parts.entry(operand).or_default().extend(parts);
                continue;
            }
            let change = self.total(id, parts);
            for (found, _) in self.found.iter_mut().zip(self.variables).filter(|(_, x)| **x == id) {
                *found = Some(change);
            }
            self.transpose(&mut pending, id, change)?;
        }
        Ok(outside)
    }

    fn send(&mut self, pending: &mut Pending, to: Id, binders: &[Id], indices: &[Id], change: Change) {
        if self.activity.is_active(self.graph, to) {
            let change = change.cast(self.graph, self.graph[to].ty);
            pending.add(
                self.graph,
                to,
                Part { binders: binders.to_vec(), indices: indices.to_vec(), change, is_listed: false },
            );
        }
    }

    /// Sends each element of `to` a change that is a function of its indices.
    fn send_each(&mut self, pending: &mut Pending, to: Id, change: impl FnOnce(&mut Graph, &[Id]) -> Change) {
        let shape = self.graph.shape(to);
        let indices = self.graph.new_indices(&shape);
        let change = change(self.graph, &indices);
        self.send(pending, to, &indices, &indices, change);
    }

    fn send_whole(&mut self, pending: &mut Pending, to: Id, change: Change) {
        self.send_each(pending, to, |graph, indices| change.at(graph, indices));
    }

    /// Sends a change to the body of a parallel loop whose indices are new.
    fn send_within(&mut self, pending: &mut Pending, binders: &[Id], body: Id, change: Change) {
        let outer = pending.context.len();
        pending.opened.extend(binders);
        pending.context.extend(binders);
        self.send(pending, body, &[], &[], change);
        pending.context.truncate(outer);
    }

    /// The whole cotangent of a node.
    fn total(&mut self, id: Id, parts: Vec<Part>) -> Change {
        let graph = &mut *self.graph;
        let shape = graph.shape(id);
        let indices = graph.new_indices(&shape);
        let (mut dense, mut sparse): (Option<Change>, Vec<Part>) = (None, Vec::new());
        for part in parts {
            let extents = part.binders.ends_with(&part.indices).then(|| graph.extents(&part.indices));
            if extents.is_some_and(|extents| graph.same_shape(&extents, &shape)) {
                let term = graph.substitute(part.change.value, &part.indices, &indices);
                let value = graph.fold(Monoid::Add, &part.binders[..part.binders.len() - indices.len()], term);
                let change = Change { value, ..part.change };
                dense = Some(dense.map_or(change, |dense| dense.plus(graph, change)));
            } else {
                sparse.push(part);
            }
        }
        let start = dense.unwrap_or(Change { value: graph.zero(slope_type(graph[id].ty)), masked: true });
        let mut total = Change { value: graph.build(&indices, start.value), ..start };
        for Part { binders, indices, change, .. } in sparse {
            let covers = |(axis, index): (usize, &Id)| {
                binders.contains(index)
                    && !indices[..axis].contains(index)
                    && graph.same_size(graph.extent(*index), shape[axis])
            };
            total.masked &= change.masked || !indices.iter().enumerate().all(covers);
            let (base, when) = (total.value, graph.bool(true));
            total.value = graph.scatter(Scatter {
                combine: Some(Monoid::Add),
                binders,
                base,
                when,
                value: change.value,
                indices,
            });
        }
        total
    }

    fn transpose(&mut self, pending: &mut Pending, id: Id, change: Change) -> Result<(), NoRule> {
        if let Some(equal) = sequential::as_loop(self.graph, id) {
            self.send_whole(pending, equal, change);
            return Ok(());
        }
        if let Some(linear) = Linear::of(self.graph, id) {
            for (argument, change) in linear.arguments(self.graph).into_iter().zip(linear.backward(self.graph, change))
            {
                if let Some((argument, change)) = argument.zip(change) {
                    self.send_whole(pending, argument, change);
                }
            }
            return Ok(());
        }
        if let Some(solution) = Solution::of(self.graph, &mut self.activity, id) {
            for (&residual, change) in solution.residuals.iter().zip(solution.backward(self.graph, change)?) {
                change.into_iter().for_each(|change| self.send_whole(pending, residual, change));
            }
            return Ok(());
        }
        let node = self.graph[id].clone();
        let operands = &node.operands;
        match node.op {
            Op::Binding(_) | Op::Grow => self.send_whole(pending, operands[0], change),
            Op::Index => self.send(pending, operands[0], &[], &operands[1..], change),
            Op::Build | Op::Scan(Monoid::Add) => {
                let change = if node.op == Op::Build { change } else { self.suffix_sums(change) };
                let opened = self.graph.open(id);
                let (binders, body) = opened.split_at(opened.len() - 1);
                let change = change.at(self.graph, binders);
                self.send_within(pending, binders, body[0], change);
            }
            Op::Reduce(Reducer::Fold(monoid)) => {
                let terms = reduction_terms(self.graph, id, monoid);
                let change = change.through(self.graph, &terms.steps);
                self.send_within(pending, &terms.indices, terms.term, change);
            }
            Op::Select if node.rank > 0 => {
                let shape = self.graph.shape(id);
                for (side, taken) in [(1, operands[0]), (2, self.graph.not(operands[0]))] {
                    self.send_each(pending, operands[side], |graph, indices| {
                        let confine = |(&index, &size): (&Id, &Id)| graph.binary(Binary::Confine, index, size);
                        let indices: Vec<Id> = indices.iter().zip(&shape).map(confine).collect();
                        change.at(graph, &indices).through(graph, &[Step::OnlyIf(taken)])
                    });
                }
            }
            Op::Scatter { combine: combine @ (None | Some(Monoid::Add)), binders } => {
                let scatter = Scatter::from_operands(combine, binders as usize, &self.graph.open(id));
                let put = change.at(self.graph, &scatter.indices).through(self.graph, &[Step::OnlyIf(scatter.when)]);
                self.send_within(pending, &scatter.binders, scatter.value, put);
                let (base, zero) = (scatter.base, self.graph.zero(slope_type(node.ty)));
                let kept = match combine {
                    None => Change {
                        value: self.graph.scatter(Scatter { base: change.value, value: zero, ..scatter }),
                        masked: true,
                    },
                    _ => change,
                };
                self.send_whole(pending, base, kept);
            }
            Op::Get(position) if matches!(self.graph[operands[0]].op, Op::Loop { .. } | Op::Integral) => {
                self.results.entry(operands[0]).or_default().push((position as usize, change));
                pending.parts.entry(operands[0]).or_default();
            }
            Op::Get(_) if matches!(self.graph[operands[0]].op, Op::Recursive { .. }) => {
                self.calls.entry(operands[0]).or_default().push((id, change));
                pending.parts.entry(operands[0]).or_default();
            }
            Op::Get(_) => return Err(NoRule),
            _ => self.scalar(pending, id, change),
        }
        Ok(())
    }

    fn scalar(&mut self, pending: &mut Pending, id: Id, change: Change) {
        for position in linear_operands(self.graph, id) {
            let operand = self.graph[id].operands[position];
            if self.activity.is_active(self.graph, operand) {
                let steps = operand_steps(self.graph, id, position);
                let change = change.through(self.graph, &steps);
                self.send(pending, operand, &[], &[], change);
            }
        }
    }

    /// For each element, the sum from it to the end of the last axis.
    fn suffix_sums(&mut self, change: Change) -> Change {
        let graph = &mut *self.graph;
        let shape = graph.shape(change.value);
        let indices = graph.new_indices(&shape);
        let (mut mirrored, last) = (indices.clone(), indices.len() - 1);
        let end = graph.with(Binary::Sub, shape[last], 1);
        mirrored[last] = graph.sub(end, indices[last]);
        let term = graph.index(change.value, &mirrored);
        let sums = graph.scan(Monoid::Add, &indices, term);
        let sum = graph.index(sums, &mirrored);
        Change { value: graph.build(&indices, sum), ..change }
    }
}
