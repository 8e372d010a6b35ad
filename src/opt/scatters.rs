//! Turns sums into an array inside out, so that each element gathers its own terms and needs no atomics.
//!
//! An index that leaves out a loop is a reduction over that loop, and one that is linear in a loop's index is solved
//! for it. Only an index that depends on data stays a scatter.

use crate::ir::{Binary, Graph, Id, Monoid, Op, Polynomial, Rule, Scatter};

pub struct Gather {
    /// Whether an update of most of an array may become a map over all of it. That spares a copy, but clamps indices.
    pub maps_updates: bool,
}

impl Rule for Gather {
    fn after(&mut self, graph: &mut Graph, _original: Id, id: Id) -> Id {
        let Op::Scatter { combine, binders } = graph[id].op else { return id };
        let Some(monoid) = combine else { return self.maps_updates.then(|| as_map(graph, id)).flatten().unwrap_or(id) };
        let mut scatter = Scatter::from_operands(Some(monoid), binders as usize, &graph.open(id));
        reduce_unused(graph, &mut scatter, monoid);
        let size = graph.estimate_elements(&graph.shape(id));
        // Visiting every element is worth it only if most are updated, or the array has to be written anyway.
        let is_dense = graph[scatter.base].op == Op::Build || graph.estimate_count(&scatter.binders) * 4.0 >= size;
        let gathered = if is_dense { gather(graph, &scatter, monoid) } else { None };
        gathered.unwrap_or_else(|| graph.scatter(scatter))
    }
}

fn as_map(graph: &mut Graph, id: Id) -> Option<Id> {
    let (shape, binders) = (graph.shape(id), graph[id].binders().len());
    let size = graph.estimate_elements(&shape);
    if binders == 0 || graph.estimate_count(graph[id].binders()) * 2.0 < size || graph.can_update_in_place(id) {
        return None;
    }
    let (scatter, place) = (Scatter::from_operands(None, binders, &graph.open(id)), graph.new_indices(&shape));
    let solved = solve_all(graph, scatter, &place).filter(|solved| solved.binders.is_empty())?;
    let old = graph.index(solved.base, &place);
    let element = graph.select(solved.when, solved.value, old);
    Some(graph.build(&place, element))
}

fn reduce_unused(graph: &mut Graph, scatter: &mut Scatter, monoid: Monoid) {
    for position in (0..scatter.binders.len()).rev() {
        let binder = scatter.binders[position];
        if !scatter.indices.iter().chain(&scatter.binders[position + 1..]).any(|&id| graph[id].depends_on(binder)) {
            if graph[scatter.when].depends_on(binder) {
                let identity = graph.constant(monoid.identity(graph[scatter.value].ty));
                scatter.value = graph.select(scatter.when, scatter.value, identity);
                scatter.when = graph.bool(true);
            }
            scatter.value = graph.fold(monoid, &[binder], scatter.value);
            scatter.binders.remove(position);
        }
    }
}

fn gather(graph: &mut Graph, scatter: &Scatter, monoid: Monoid) -> Option<Id> {
    let shape = graph.shape(scatter.base);
    let place = graph.new_indices(&shape);
    let indices = scatter.indices.iter().zip(&shape).map(|(&index, &size)| unconfined(graph, index, size)).collect();
    let solved = solve_all(graph, Scatter { indices, ..scatter.clone() }, &place).or_else(|| {
        // The indices of a reshaped array are linear only as one position.
        let address = graph.address(&scatter.indices, &shape);
        let (indices, position) = (vec![graph.evaluate(&address)], graph.flat_position(&place, &shape));
        solve_all(graph, Scatter { indices, ..scatter.clone() }, &[position])
    })?;
    let identity = graph.constant(monoid.identity(graph[scatter.value].ty));
    let term = graph.select(solved.when, solved.value, identity);
    let total = graph.fold(monoid, &solved.binders, term);
    let old = graph.index(scatter.base, &place);
    let starts_empty = graph[scatter.base].op == Op::Build && graph[scatter.base].body() == identity;
    let element = if starts_empty { total } else { graph.binary(monoid.binary(), old, total) };
    Some(graph.build(&place, element))
}

/// An index without the clamp to its axis. A read that the clamp moves is never used, as in a join or a padding, so its
/// transpose adds nothing. An index that is checked keeps its clamp, for solving would skip the settings that fail.
fn unconfined(graph: &mut Graph, index: Id, size: Id) -> Id {
    let (Op::Binary(Binary::Confine), &[inner, limit]) = (graph[index].op, &graph[index].operands[..]) else {
        return index;
    };
    let varying = graph.reachable(&[inner], |id| !graph[id].free.is_empty());
    let is_checked = varying.into_iter().any(|id| matches!(graph[id].op, Op::Check(_)));
    if !is_checked && graph.same_size(limit, size) { inner } else { index }
}

/// The scatter's settings that land on `place`: the binders left over, and when and what they add.
fn solve_all(graph: &mut Graph, mut scatter: Scatter, place: &[Id]) -> Option<Scatter> {
    for (axis, &target) in place.iter().enumerate() {
        let index = graph.polynomial(scatter.indices[axis]);
        solve(graph, &mut scatter, index, target)?;
    }
    Some(scatter)
}

/// Removes binders so that `index` equals `target`.
fn solve(graph: &mut Graph, scatter: &mut Scatter, mut index: Polynomial, target: Id) -> Option<()> {
    let mut digits: Vec<(i64, Id)> = Vec::new();
    for &binder in &scatter.binders {
        let (coefficient, rest) = index.linear_in(binder)?;
        digits.extend((coefficient != 0).then_some((coefficient, binder)));
        index = rest;
    }
    if index.atoms().iter().any(|&atom| graph[atom].depends_on_any(&scatter.binders)) {
        return None;
    }
    let offset = graph.evaluate(&index);
    let mut remainder = graph.sub(target, offset);
    // The longest of the binders with the largest step comes last, and is solved first.
    digits.sort_by_key(|&(step, binder)| (step.unsigned_abs(), graph.estimate_count(&[binder]) as u64));
    while let Some((step, binder)) = digits.pop() {
        let lower =
            digits.iter().fold(Polynomial::default(), |sum, &(step, binder)| sum.plus(step, &Polynomial::atom(binder)));
        let range = lower.interval(graph);
        if range.low < 0 || range.high >= step.into() {
            // The other binders overlap this one's steps, so they stay as loops.
            let lower = graph.evaluate(&lower);
            remainder = graph.sub(remainder, lower);
            digits.clear();
        }
        let (value, rest) = match step {
            1 => (remainder, graph.int(0)),
            _ => (graph.with(Binary::Div, remainder, step), graph.with(Binary::Mod, remainder, step)),
        };
        remainder = rest;
        let has_dependants = scatter.binders.iter().any(|&other| other != binder && graph[other].depends_on(binder));
        if has_dependants && (!digits.is_empty() || graph[value].depends_on_any(&scatter.binders)) {
            return None;
        }
        assign(graph, scatter, binder, value);
    }
    let lands = graph.with(Binary::Eq, remainder, 0);
    scatter.when = graph.and(scatter.when, lands);
    Some(())
}

fn assign(graph: &mut Graph, scatter: &mut Scatter, binder: Id, value: Id) {
    let (extent, zero) = (graph.extent(binder), graph.int(0));
    let (from_start, before_end) = (graph.binary(Binary::Le, zero, value), graph.less(value, extent));
    let (exists, confined) = (graph.and(from_start, before_end), graph.binary(Binary::Confine, value, extent));
    scatter.binders.retain(|&other| other != binder);
    let parts = [&scatter.binders[..], &[scatter.base, scatter.when, scatter.value], &scatter.indices].concat();
    let parts = graph.substitute_all(&parts, &[binder], &[confined]);
    *scatter = Scatter::from_operands(scatter.combine, scatter.binders.len(), &parts);
    scatter.when = graph.and(exists, scatter.when);
}
