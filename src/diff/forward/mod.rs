//! Forward mode: the change in each node, given the change in one variable.

mod recursion;

use rustc_hash::FxHashMap;

use super::activity::Activity;
use super::implicit::Solution;
use super::linear::Linear;
use super::slopes::{Change, linear_operands, operand_steps, reduction_terms, slope_type};
use super::{leibniz, sequential};
use crate::ir::{Graph, Id, IdMap, Integral, Monoid, Op, Reducer, Scatter};

/// The change in `y`, given that in each of some bindings, none of which is made from another.
pub fn tangent(graph: &mut Graph, y: Id, seeds: &[(Id, Change)]) -> Option<Change> {
    let seeds: Vec<_> = seeds.iter().map(|&(x, seed)| (x, Some(seed))).collect();
    tangents(graph, &[y], &seeds)[0]
}

/// The changes in `ys`. Nothing passes through a node whose seed is `None`.
pub fn tangents(graph: &mut Graph, ys: &[Id], seeds: &[(Id, Option<Change>)]) -> Vec<Option<Change>> {
    let (xs, tangents): (Vec<Id>, _) = seeds.iter().map(|&(x, seed)| (x, (x, seed))).unzip();
    let (loops, calls, functions) = Default::default();
    let mut forward = Forward { graph, activity: Activity::new(&xs), tangents, loops, calls, functions };
    ys.iter().map(|&y| forward.tangent(y)).collect()
}

struct Forward<'a> {
    graph: &'a mut Graph,
    activity: Activity,
    tangents: IdMap<Option<Change>>,
    /// For each loop or integral, the tangent of each result.
    loops: IdMap<Vec<Option<Change>>>,
    /// For each outermost call of a recursive function, the call that gives tangents too.
    calls: IdMap<(Id, recursion::Extended)>,
    functions: FxHashMap<u32, recursion::Extended>,
}

impl Forward<'_> {
    fn tangent(&mut self, id: Id) -> Option<Change> {
        if !self.activity.is_active(self.graph, id) {
            return None;
        }
        if let Some(&tangent) = self.tangents.get(&id) {
            return tangent;
        }
        let outer_span = self.graph.span;
        self.graph.span = self.graph[id].span;
        let tangent = self.derive(id);
        self.graph.span = outer_span;
        self.tangents.insert(id, tangent);
        tangent
    }

    fn tangent_or_zero(&mut self, id: Id) -> Change {
        self.tangent(id).unwrap_or_else(|| {
            let shape = self.graph.shape(id);
            Change { value: self.graph.zeros(slope_type(self.graph[id].ty), &shape), masked: true }
        })
    }

    /// The tangent of `operand`, wrapped by the node that wraps it.
    fn alike(&mut self, operand: Id, wrap: impl FnOnce(&mut Graph, Id) -> Id) -> Option<Change> {
        self.tangent(operand).map(|change| Change { value: wrap(self.graph, change.value), ..change })
    }

    fn derive(&mut self, id: Id) -> Option<Change> {
        if let Some(equal) = sequential::as_loop(self.graph, id) {
            return self.tangent(equal);
        }
        if let Some(linear) = Linear::of(self.graph, id) {
            let [matrix, vectors] = linear.arguments(self.graph).map(|id| id.and_then(|id| self.tangent(id)));
            return linear.forward(self.graph, [matrix, vectors]);
        }
        if let Some(solution) = Solution::of(self.graph, &mut self.activity, id) {
            let changes: Vec<_> = solution.residuals.iter().map(|&residual| self.tangent(residual)).collect();
            return solution.forward(self.graph, &changes);
        }
        let node = self.graph[id].clone();
        let operands = &node.operands;
        match node.op {
            Op::Binding(_) => self.tangent(operands[0]),
            Op::Index => self.alike(operands[0], |graph, array| graph.index(array, &operands[1..])),
            Op::Build => self.alike(node.body(), |graph, element| graph.build(node.binders(), element)),
            Op::Grow => self.alike(operands[0], |graph, array| graph.grow(array, operands[1])),
            Op::Scan(Monoid::Add) => {
                self.alike(node.body(), |graph, term| graph.scan(Monoid::Add, node.binders(), term))
            }
            Op::Select => {
                let (then, otherwise) = (self.tangent_or_zero(operands[1]), self.tangent_or_zero(operands[2]));
                let value = self.graph.select(operands[0], then.value, otherwise.value);
                Some(Change { value, masked: then.masked || otherwise.masked })
            }
            Op::Reduce(Reducer::Fold(monoid)) => {
                let terms = reduction_terms(self.graph, id, monoid);
                self.tangent(terms.term).map(|change| {
                    let term = change.through(self.graph, &terms.steps).value;
                    Change { value: self.graph.fold(Monoid::Add, &terms.indices, term), ..change }
                })
            }
            Op::Scatter { combine: None | Some(Monoid::Add), .. } => {
                let scatter = node.as_scatter().expect("the node is a scatter");
                let (base, value) = (self.tangent_or_zero(scatter.base), self.tangent_or_zero(scatter.value));
                let updated = self.graph.scatter(Scatter { base: base.value, value: value.value, ..scatter });
                Some(Change { value: updated, masked: base.masked || value.masked })
            }
            Op::Get(position) if self.graph[operands[0]].as_loop().is_some() => {
                self.loop_tangents(operands[0])[position as usize]
            }
            Op::Get(position) if self.graph[operands[0]].op == Op::Integral => {
                self.integral_tangents(operands[0])[position as usize]
            }
            Op::Get(position) => Some(self.call_tangent(id, position as usize)),
            _ => self.scalar(id),
        }
    }

    fn scalar(&mut self, id: Id) -> Option<Change> {
        let mut total: Option<Change> = None;
        for position in linear_operands(self.graph, id) {
            if let Some(change) = self.tangent(self.graph[id].operands[position]) {
                let (ty, steps) = (self.graph[id].ty, operand_steps(self.graph, id, position));
                let part = change.cast(self.graph, ty).through(self.graph, &steps);
                total = Some(total.map_or(part, |total| total.plus(self.graph, part)));
            }
        }
        total
    }

    /// Leibniz's rule: the integral of the terms' tangents, and what the limits add.
    fn integral_tangents(&mut self, source: Id) -> Vec<Option<Change>> {
        if let Some(tangents) = self.loops.get(&source) {
            return tangents.clone();
        }
        let integral = Integral::from_operands(&self.graph.open(source));
        let mut tangents = integral.terms.iter().map(|&term| self.tangent(term)).collect::<Vec<_>>();
        let terms = tangents.iter().flatten().map(|change| change.value).collect();
        let totals = self.graph.integral(&Integral { terms, ..integral.clone() });
        for (change, total) in tangents.iter_mut().flatten().zip(totals) {
            change.value = total;
        }
        for (limit, is_lower) in leibniz::limits(&integral) {
            let Some(moved) = self.tangent(limit) else { continue };
            let graph = &mut *self.graph;
            for (tangent, there) in tangents.iter_mut().zip(integral.terms_at(graph, limit)) {
                let indices = graph.new_indices(&graph.shape(there));
                let element = graph.index(there, &indices);
                let steps = leibniz::limit_steps(graph, limit, is_lower, element);
                let added = moved.cast(graph, graph[there].ty).through(graph, &steps);
                let total = tangent.map_or(added, |so_far| so_far.at(graph, &indices).plus(graph, added));
                *tangent = Some(Change { value: graph.build(&indices, total.value), ..total });
            }
        }
        self.loops.insert(source, tangents.clone());
        tangents
    }

    /// Runs the loop again, with a second state for each one that changes.
    fn loop_tangents(&mut self, source: Id) -> Vec<Option<Change>> {
        if let Some(tangents) = self.loops.get(&source) {
            return tangents.clone();
        }
        let (mut repeat, active) = self.activity.open_loop(self.graph, source);
        let count = repeat.states.len();
        for &position in &active {
            let (state, shape) = (repeat.states[position], self.graph.shape(repeat.states[position]));
            let tangent = self.graph.new_state(slope_type(self.graph[state].ty), &shape);
            self.tangents.insert(state, Some(Change { value: tangent, masked: true }));
            repeat.states.push(tangent);
        }
        for &position in &active {
            let (initial, next) =
                (self.tangent_or_zero(repeat.initial[position]), self.tangent_or_zero(repeat.next[position]));
            repeat.initial.push(initial.value);
            repeat.next.push(next.value);
        }
        let mut tangents = vec![None; count];
        for (&position, &value) in active.iter().zip(&self.graph.repeat(&repeat)[count..]) {
            tangents[position] = Some(Change { value, masked: true });
        }
        self.loops.insert(source, tangents.clone());
        tangents
    }
}
