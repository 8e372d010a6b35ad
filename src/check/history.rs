//! Derivatives taken inside a loop by a variable from before it, which reaches the value through the earlier turns.
//!
//! A first look at the body takes the states for constants. If that misses something, the body is checked again with a
//! *history*: a copy of the loop that stops at the current turn, and that such derivatives pass through.

use super::checker::{Checked, Checker, Checkpoint};
use crate::diagnostic::Diagnostic;
use crate::diff;
use crate::ir::{Id, IdSet, Loop, Op, ParamKind, Scalar};
use crate::source::Span;

/// A derivative that was taken inside a loop or a recursion.
#[derive(Clone)]
pub struct Nudge {
    /// The value, and what the states of the loops that have closed since were made from.
    roots: Vec<Id>,
    by: Id,
    /// The bindings that hold the slopes. They keep their numbers however the nodes are rewritten.
    marks: Vec<Op>,
    span: Span,
}

/// The states of an open loop, and the same values as the results of all its earlier turns.
pub struct History {
    counter: Id,
    states: Vec<Id>,
    values: Vec<Id>,
}

impl Checker<'_> {
    /// For each of `ys`, its slope by each of `xs`, if it has one.
    pub fn slopes_over_all_turns(&mut self, ys: &[Id], xs: &[Id]) -> Vec<Vec<Option<Id>>> {
        let mut rows = vec![Vec::new(); ys.len()];
        let loops_around = |x: &Id| self.histories.iter().filter(|history| history.counter < *x).count();
        for xs in xs.chunk_by(|a, b| loops_around(a) == loops_around(b)).collect::<Vec<_>>() {
            let mut roots = ys.to_vec();
            for history in self.histories.iter().rev().filter(|history| xs[0] < history.counter) {
                roots = self.graph.substitute_all(&roots, &history.states, &history.values);
            }
            let mut slopes: Vec<_> = roots.iter().map(|&y| diff::derivative(&mut self.graph, y, xs)).collect();
            let nudged = if self.turns.is_empty() { &[] } else { xs };
            for (column, &by) in nudged.iter().enumerate() {
                let mut marks = Vec::new();
                for (row, &y) in slopes.iter_mut().zip(ys) {
                    // A slope that is 0 for now may not stay so, and must be marked too.
                    let is_state = |&param: &Id| matches!(self.graph[param].op, Op::Param(ParamKind::State, _));
                    let is_open = self.graph[y].free.iter().any(is_state) && self.turns.iter().any(|&turn| by < turn);
                    let slope = if is_open { Some(self.slope_or_zero(row[column], y, by)) } else { row[column] };
                    row[column] = slope.map(|slope| self.graph.binding(slope));
                    marks.extend(row[column].map(|slope| self.graph[slope].op));
                }
                self.nudges.push(Nudge { roots: roots.clone(), by, marks, span: self.here() });
            }
            rows.iter_mut().zip(slopes).for_each(|(row, slopes)| row.extend(slopes));
        }
        rows
    }

    pub fn open_history(&mut self, model: &Loop, counter: Id, states: &[Id]) {
        let (earlier, condition) = (self.graph.new_index(counter), self.graph.bool(true));
        let next = self.graph.substitute_all(&model.next, &[model.counter], &[earlier]);
        let values = self.graph.repeat(&Loop { counter: earlier, condition, next, ..model.clone() });
        self.histories.push(History { counter, states: states.to_vec(), values });
    }

    /// Whether a derivative since `start` missed what its variable does through the states of this loop.
    pub fn needs_history(&mut self, start: &Checkpoint, repeat: &Loop) -> Checked<bool> {
        let partial = self.partial_nudges(start, repeat.counter, &repeat.states, &[&repeat.initial, &repeat.next]);
        let mut needed: Vec<Id> = partial.iter().flat_map(|nudge| nudge.roots.clone()).collect();
        let mut unread: Vec<(Id, Id)> = repeat.states.iter().copied().zip(repeat.next.iter().copied()).collect();
        while let Some(read) =
            unread.iter().position(|&(state, _)| needed.iter().any(|&id| self.graph[id].depends_on(state)))
        {
            needed.push(unread.swap_remove(read).1);
        }
        let read_nexts: Vec<Id> = needed.into_iter().filter(|id| repeat.next.contains(id)).collect();
        let used = self.graph.reachable(&read_nexts, |id| id > repeat.counter);
        let is_used = |nudge: &&Nudge| used.iter().any(|&id| nudge.marks.contains(&self.graph[id].op));
        match partial.iter().find(is_used) {
            None => Ok(!partial.is_empty()),
            Some(nudge) => self.refuse_at(
                nudge.span,
                "this derivative follows its variable through the earlier turns, which use the derivative themselves",
                "to nudge the variable for this turn alone, bind it to a new name inside the loop and use that",
            ),
        }
    }

    /// The same for the parameters of a recursive function, of which there is no history.
    pub fn refuse_derivatives_through_calls(&mut self, start: &Checkpoint, first: Id, params: &[Id], given: &[Id]) {
        for nudge in self.partial_nudges(start, first, params, &[given]) {
            let message = "this derivative would have to follow its variable through the calls that led here";
            self.report(Diagnostic::error(nudge.span, message).help("take it outside the recursive function"));
        }
    }

    /// The derivatives since `start` whose variable reaches their value through these states. Each of `sources` has
    /// what each state is made from. `first` is the first parameter of the loop.
    fn partial_nudges(&mut self, start: &Checkpoint, first: Id, states: &[Id], sources: &[&[Id]]) -> Vec<Nudge> {
        let mut partial = Vec::new();
        for position in
            (start.nudges..self.nudges.len()).filter(|&position| self.nudges[position].by < first).collect::<Vec<_>>()
        {
            let Nudge { mut roots, by, .. } = self.nudges[position].clone();
            let (own_roots, mut followed) = (roots.len(), IdSet::default());
            loop {
                let reached = self.followed_by_slopes(&roots, by);
                let is_new = |state: &usize| reached.contains(&states[*state]) && !followed.contains(&states[*state]);
                let new: Vec<usize> = (0..states.len()).filter(is_new).collect();
                if new.is_empty() {
                    break;
                }
                followed.extend(new.iter().map(|&state| states[state]));
                roots.extend(new.iter().flat_map(|&state| sources.iter().map(move |source| source[state])));
            }
            if self.followed_by_slopes(&roots[own_roots..], by).contains(&by) {
                partial.push(self.nudges[position].clone());
            }
            self.nudges[position].roots = roots;
        }
        partial
    }

    /// The nodes through which a slope of `roots` could pass, as far as `end`.
    fn followed_by_slopes(&self, roots: &[Id], end: Id) -> IdSet {
        let mut reached = IdSet::default();
        self.graph.reachable(roots, |id| {
            let node = &self.graph[id];
            let is_test = node.ty == Scalar::Bool
                && !matches!(node.op, Op::Loop { .. } | Op::Recursive { .. } | Op::Recurse { .. });
            let is_count = matches!(node.op, Op::Param(..)) && !node.ty.is_float();
            !is_test && !is_count && node.op != Op::StopGradient && reached.insert(id) && id != end
        });
        reached
    }
}
