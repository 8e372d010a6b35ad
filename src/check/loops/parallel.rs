//! Finds that the turns of a `∀` are independent, and rebuilds it as maps, reductions and scatters.
//!
//! Each state's next value is traced back to the state, through a list of changes. The turns are independent if the
//! changes all accumulate and nothing reads the state, or if each turn reads and writes only a slice of its own. Then
//! each change in turn is made for all turns at once.

use rustc_hash::FxHashMap;

use super::Plan;
use super::turn::Turn;
use super::verdict::Change;
use crate::check::checker::Checker;
use crate::check::flow::Jump;
use crate::check::values::{Kind, Terms};
use crate::ir::{Binary, Id, IdMap, Monoid, Op, Scatter};
use crate::source::Span;

/// `base`, with `term` added or multiplied in, element by element.
#[derive(Clone, Copy, PartialEq)]
pub struct Update {
    pub base: Id,
    pub monoid: Monoid,
    pub term: Id,
}

/// Why a loop is sequential.
pub enum Obstacle {
    /// The name is `None` for a trace.
    Effect(Span, Option<&'static str>),
    Jump,
    /// A turn reads what another writes, or with no read, replaces it.
    Dependence {
        write: Span,
        read: Option<Span>,
    },
}

impl Obstacle {
    pub fn is_only_tracing(&self) -> bool {
        matches!(self, Obstacle::Effect(_, None))
    }
}

/// One step from a state towards its next value, which is taken if `when` holds.
#[derive(Clone, Copy, PartialEq)]
struct Step {
    /// A `Scatter`, the result of an [`Update`], or a `Select` that joins the steps before it.
    result: Id,
    when: Id,
}

/// A state that the loop changes.
struct Chain {
    position: usize,
    steps: Vec<Step>,
    /// An axis, and the index on it that is this turn's alone, if every step stays there.
    own: Option<(usize, Id)>,
    write: Span,
}

/// Each value that a changed state has during a turn, with the position of its chain.
type Versions = IdMap<usize>;

impl Checker<'_> {
    pub(super) fn finish_at_once(&mut self, plan: &Plan, turn: &Turn) -> Result<Vec<Change>, Obstacle> {
        let (id, effects) = (plan.open.id, self.effects[turn.start.effects..].to_vec());
        if let Some(&(span, name)) = effects.iter().find(|(_, name)| name.is_some()).or(effects.first()) {
            return Err(Obstacle::Effect(span, name));
        }
        if turn.ends.iter().any(|end| end.jump != Jump::Continue(id) && end.jump != Jump::Skip(id)) {
            return Err(Obstacle::Jump);
        }
        let chains = self.chains(turn)?;
        let mut versions = Versions::default();
        for (number, chain) in chains.iter().enumerate() {
            versions.insert(turn.states.params[chain.position], number);
            versions.extend(chain.steps.iter().map(|step| (step.result, number)));
        }
        let fresh = self.fresh_names(plan, turn);
        let kept = fresh.iter().filter_map(|fresh| fresh.variable.held.value()).flat_map(|value| value.nodes());
        let roots: Vec<Id> = kept.chain([turn.token.1]).collect();
        self.versions_read(&roots, turn, &chains, &versions)?;
        let mut lifted = self.lift_chains(turn, &chains, &versions)?;

        let mut results = turn.initial.clone();
        for chain in &chains {
            results[chain.position] = chain.steps.last().map_or(results[chain.position], |step| lifted[&step.result]);
        }
        lifted.insert(turn.token.0, self.graph.bool(true));
        let (from, to): (Vec<Id>, Vec<Id>) = lifted.into_iter().unzip();
        let mut roots = self.graph.substitute_all(&roots, &from, &to).into_iter();
        self.define_carried(turn, &results);
        for fresh in fresh {
            let item = fresh.variable.held.value().map(|value| value.with_nodes(0, &mut roots));
            let all = item.map(|item| self.reindex(&item, &[turn.counter], &[]));
            self.define_fresh(plan, fresh, all);
        }
        self.join_token(&[turn.counter], roots.next().unwrap_or(self.token));
        Ok(chains.iter().map(|chain| Change { write: chain.write, is_in_own_slice: chain.own.is_some() }).collect())
    }

    /// The steps of each state that changes.
    fn chains(&mut self, turn: &Turn) -> Result<Vec<Chain>, Obstacle> {
        let per_leaf = turn
            .names
            .iter()
            .zip(&turn.states.values)
            .flat_map(|(write, value)| value.nodes().into_iter().map(|_| write.span));
        let mut chains = Vec::new();
        for (position, write) in (turn.states.sizes..).zip(per_leaf) {
            let (state, next) = (turn.states.params[position], turn.next[position]);
            let varies = self.graph[state].depends_on_any(&turn.states.params[..turn.states.sizes]);
            let Some(steps) = self.steps(state, next, &mut FxHashMap::default()).filter(|_| !varies) else {
                return Err(Obstacle::Dependence { write, read: self.first_read(next, state) });
            };
            let changes: Vec<Id> =
                steps.iter().map(|step| step.result).filter(|&result| self.graph[result].op != Op::Select).collect();
            let changes = || changes.iter().copied();
            let scatters: Option<Vec<Scatter>> = changes().map(|result| self.graph[result].as_scatter()).collect();
            let write = changes().next().map_or(write, |first| self.graph[first].span);
            let own = scatters.and_then(|scatters| self.own_slice(&scatters, turn));
            let monoid = |result: Id| match self.facts.updates.get(&result) {
                Some(update) => Some(update.monoid),
                None => self.graph[result].as_scatter()?.combine,
            };
            let first = changes().next().and_then(monoid);
            if own.is_none() && changes().any(|result| first.is_none() || monoid(result) != first) {
                return Err(Obstacle::Dependence { write, read: self.first_read(next, state) });
            }
            if changes().next().is_some() {
                chains.push(Chain { position, steps, own, write });
            }
        }
        Ok(chains)
    }

    /// How `node` is made from `state`, if by updates and scatters alone.
    fn steps(&mut self, state: Id, node: Id, known: &mut IdMap<Vec<Step>>) -> Option<Vec<Step>> {
        let result = self.origin(node);
        if result == state || !self.graph[result].depends_on(state) {
            return (result == state).then(Vec::new);
        }
        if let Some(steps) = known.get(&result) {
            return Some(steps.clone());
        }
        let node = self.graph[result].clone();
        let mut steps = match (self.facts.updates.get(&result).copied(), node.as_scatter()) {
            (Some(Update { base, .. }), _) | (_, Some(Scatter { base, .. })) => self.steps(state, base, known)?,
            _ if node.op == Op::Select => {
                let (then, otherwise) =
                    (self.steps(state, node.operands[1], known)?, self.steps(state, node.operands[2], known)?);
                let shared = then.iter().zip(&otherwise).take_while(|(a, b)| a == b).count();
                let mut steps = then[..shared].to_vec();
                for (condition, side) in [(node.operands[0], then), (self.graph.not(node.operands[0]), otherwise)] {
                    steps.extend(
                        side[shared..].iter().map(|step| Step { when: self.graph.and(condition, step.when), ..*step }),
                    );
                }
                steps
            }
            _ => return None,
        };
        steps.push(Step { result, when: self.graph.bool(true) });
        known.insert(result, steps.clone());
        Some(steps)
    }

    /// An index without its check. One that is out of range fails the run, so it need not differ from the others.
    pub(super) fn unchecked(&self, mut index: Id) -> Id {
        while matches!(self.graph[index].op, Op::Check(_) | Op::Binding(_) | Op::Binary(Binary::Confine)) {
            index = self.graph[index].operands[0];
        }
        index
    }

    pub(super) fn is_same_index(&self, a: Id, b: Id) -> bool {
        self.graph.same_size(self.unchecked(a), self.unchecked(b))
    }

    fn own_slice(&mut self, scatters: &[Scatter], turn: &Turn) -> Option<(usize, Id)> {
        let first = scatters.first()?;
        let is_own = |this: &mut Self, axis: usize| {
            let index = this.graph.simplest(this.unchecked(first.indices[axis]));
            let Some((stride, rest)) = this.graph.polynomial(index).linear_in(turn.counter) else { return false };
            stride != 0
                && !rest.atoms().into_iter().any(|atom| this.depends_on_pass(atom, turn.counter))
                && scatters.iter().all(|other| this.is_same_index(other.indices[axis], index))
        };
        (0..first.indices.len()).find(|&axis| is_own(self, axis)).map(|axis| (axis, first.indices[axis]))
    }

    /// Where the first computation that `root` needs reads `state`, other than to update it.
    fn first_read(&self, root: Id, state: Id) -> Option<Span> {
        let is_read = |&node: &Id| {
            let is_update = self.facts.updates.contains_key(&node)
                || matches!(self.graph[node].op, Op::Binding(_) | Op::Scatter { .. } | Op::Select);
            !is_update && self.graph[node].operands.iter().any(|&operand| self.origin(operand) == state)
        };
        let nodes = self.graph.reachable(&[root], |node| self.graph[node].depends_on(state));
        nodes.into_iter().find(is_read).map(|node| self.graph[node].span)
    }

    /// The versions that `roots` read, each of which must be read in the turn's own slice.
    fn versions_read(
        &self,
        roots: &[Id],
        turn: &Turn,
        chains: &[Chain],
        versions: &Versions,
    ) -> Result<Vec<Id>, Obstacle> {
        let changing: Vec<Id> = chains.iter().map(|chain| turn.states.params[chain.position]).collect();
        let version = |node: Id| versions.get(&self.origin(node)).map(|&number| &chains[number]);
        if let Some((&root, chain)) = roots.iter().find_map(|root| Some((root, version(*root)?))) {
            return Err(Obstacle::Dependence { write: chain.write, read: Some(self.graph[root].span) });
        }
        let mut read = Vec::new();
        for user in
            self.graph.reachable(roots, |node| version(node).is_none() && self.graph[node].depends_on_any(&changing))
        {
            let node = &self.graph[user];
            for (&operand, chain) in node.operands.iter().filter_map(|operand| Some((operand, version(*operand)?))) {
                let is_own = |(axis, index): (usize, Id)| {
                    node.op == Op::Index && self.is_same_index(node.operands[1 + axis], index)
                };
                if !chain.own.is_some_and(is_own) {
                    return Err(Obstacle::Dependence { write: chain.write, read: Some(node.span) });
                }
                read.push(self.origin(operand));
            }
        }
        Ok(read)
    }

    /// What a step computes with, apart from the version that it changes.
    fn ingredients(&self, step: Step) -> Vec<Id> {
        match (self.facts.updates.get(&step.result), self.graph[step.result].as_scatter()) {
            (Some(update), _) => vec![step.when, update.term],
            (_, Some(Scatter { binders, when, value, indices, .. })) => {
                let value = self.facts.unchecked.get(&value).copied().unwrap_or(value);
                [vec![step.when, when, value], indices, self.graph.extents(&binders)].concat()
            }
            _ => Vec::new(),
        }
    }

    /// For each state and each version of one, the array after every turn has got that far.
    fn lift_chains(&mut self, turn: &Turn, chains: &[Chain], versions: &Versions) -> Result<IdMap<Id>, Obstacle> {
        let mut reads: Vec<Vec<Vec<Id>>> = Vec::new();
        for chain in chains {
            let of_step = |&step: &Step| self.versions_read(&self.ingredients(step), turn, chains, versions);
            reads.push(chain.steps.iter().map(of_step).collect::<Result<_, _>>()?);
        }
        let mut lifted: IdMap<Id> = turn.states.params.iter().copied().zip(turn.initial.iter().copied()).collect();
        lifted.insert(turn.token.0, self.graph.bool(true));
        let mut progress: Vec<(usize, Id)> = chains.iter().map(|chain| (0, turn.initial[chain.position])).collect();
        loop {
            let is_ready = |number: &usize| {
                reads[*number]
                    .get(progress[*number].0)
                    .is_some_and(|read| read.iter().all(|version| lifted.contains_key(version)))
            };
            let Some(number) = (0..chains.len()).find(is_ready) else { break };
            let (done, base) = progress[number];
            let step = chains[number].steps[done];
            let result = self.at(self.graph[step.result].span, |this| this.lift(step, base, turn.counter, &lifted));
            lifted.insert(step.result, result);
            progress[number] = (done + 1, result);
        }
        match chains.iter().zip(&progress).find(|(chain, (done, _))| *done < chain.steps.len()) {
            Some((stuck, _)) => Err(Obstacle::Dependence { write: stuck.write, read: None }),
            None => Ok(lifted),
        }
    }

    /// `base` after one step of every turn.
    fn lift(&mut self, step: Step, base: Id, counter: Id, lifted: &IdMap<Id>) -> Id {
        let (mut from, mut to): (Vec<Id>, Vec<Id>) = lifted.iter().map(|(&from, &to)| (from, to)).unzip();
        if let Some(&Update { monoid, term, .. }) = self.facts.updates.get(&step.result) {
            let parts = self.graph.substitute_all(&[step.when, term], &from, &to);
            let (ty, indices) = (self.graph[base].ty, self.graph.new_indices(&self.graph.shape(base)));
            let element = self.graph.index(parts[1], &indices);
            let element = self.graph.cast(element, Kind::plain(ty).computed().scalar);
            let terms = Terms { indices: vec![counter], when: parts[0] };
            let total = self.within(&indices, |this| this.fold_checked(monoid, &terms, element));
            let total = self.graph.cast(total, ty);
            let total = self.graph.build(&indices, total);
            return self.accumulate(base, monoid, total);
        }
        let Some(scatter) = self.graph[step.result].as_scatter() else { return base };
        let mut binders = vec![counter];
        for &binder in &scatter.binders {
            let extent = self.graph.substitute_all(&[self.graph.extent(binder)], &from, &to)[0];
            binders.push(self.graph.new_index(extent));
            from.push(binder);
            to.extend(binders.last());
        }
        let parts = self.graph.substitute_all(&self.ingredients(step)[..3 + scatter.indices.len()], &from, &to);
        let when = self.graph.and(parts[0], parts[1]);
        self.write(Scatter {
            combine: scatter.combine,
            binders,
            base,
            when,
            value: parts[2],
            indices: parts[3..].to_vec(),
        })
    }
}
