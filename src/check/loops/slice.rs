//! A sequential loop that works on one slice of an array carries only that slice.
//!
//! The slice is read before the loop and stored after it. An enclosing `∀` then sees a turn that stays in its own
//! row, and can still be parallel.

use crate::check::checker::Checker;
use crate::ir::{Binary, Id, IdMap, IdSet, Loop, Op, Scatter};

/// For each axis of an array, the index at which a loop stays, or `None` if it is an axis of the slice.
pub struct Slice {
    array: Id,
    place: Vec<Option<Id>>,
}

impl Checker<'_> {
    /// Narrows one state of the loop, if all its reads and writes are at an index that an enclosing loop gives.
    pub(super) fn narrow(&mut self, repeat: &mut Loop, position: usize) -> Option<Slice> {
        let (state, array) = (repeat.states[position], repeat.initial[position]);
        let roots = [&repeat.next[..], &[repeat.condition]].concat();
        if self.turns.is_empty()
            || self.graph[state].rank == 0
            || self.graph[state].depends_on_any(&repeat.states[..position])
        {
            return None;
        }
        let nodes = self.graph.reachable(&roots, |node| self.graph[node].depends_on(state));
        let (versions, accesses) = self.accesses(state, &nodes)?;
        if roots.iter().enumerate().any(|(root, node)| versions.contains(node) != (root == position)) {
            return None;
        }
        let steady = |axis: usize| {
            let index = self.unchecked(accesses.first()?[axis]);
            let is_steady = accesses.iter().all(|access| self.is_same_index(access[axis], index));
            (is_steady && !self.depends_on_pass(index, repeat.counter)).then_some(index)
        };
        let slice = Slice { array, place: (0..self.graph[state].rank).map(steady).collect() };
        if !slice.place.iter().flatten().any(|&index| self.graph[index].depends_on_any(&self.turns)) {
            return None;
        }

        let (binders, indices, _) = self.positions_in(&slice);
        let narrow = self.graph.new_state(self.graph[state].ty, &self.graph.extents(&binders));
        let mut rebuilt = IdMap::from_iter([(state, narrow)]);
        for &node in nodes.iter().filter(|&&node| node != state) {
            let new = self.at(self.graph[node].span, |this| this.on_slice(node, &slice, &versions, &rebuilt))?;
            rebuilt.insert(node, new);
        }
        for root in repeat.next.iter_mut().chain([&mut repeat.condition]) {
            *root = rebuilt.get(root).copied().unwrap_or(*root);
        }
        let element = self.graph.index(array, &indices);
        (repeat.states[position], repeat.initial[position]) = (narrow, self.graph.build(&binders, element));
        Some(slice)
    }

    /// The array with the loop's last value of the slice put back.
    pub(super) fn widen(&mut self, slice: &Slice, last: Id) -> Id {
        let (binders, indices, when) = self.positions_in(slice);
        let value = self.graph.index(last, &binders);
        self.write(Scatter { combine: None, binders, base: slice.array, when, value, indices })
    }

    /// Indices over the slice, where each element lies in the array, and whether the slice does lie in it.
    fn positions_in(&mut self, slice: &Slice) -> (Vec<Id>, Vec<Id>, Id) {
        let (mut binders, mut indices, mut is_inside) = (Vec::new(), Vec::new(), self.graph.bool(true));
        for (&place, size) in slice.place.iter().zip(self.graph.shape(slice.array)) {
            let Some(index) = place else {
                binders.push(self.graph.new_index(size));
                indices.extend(binders.last());
                continue;
            };
            let zero = self.graph.int(0);
            for holds in [self.graph.binary(Binary::Le, zero, index), self.graph.less(index, size)] {
                is_inside = self.graph.and(is_inside, holds);
            }
            indices.push(self.confine(index, size));
        }
        (binders, indices, is_inside)
    }

    /// The nodes that are values of the state, and the indices of each read and write, if nothing else uses those.
    fn accesses(&self, state: Id, nodes: &[Id]) -> Option<(IdSet, Vec<Vec<Id>>)> {
        let (mut versions, mut accesses) = (IdSet::from_iter([state]), Vec::new());
        for &id in nodes {
            let node = &self.graph[id];
            match (node.op, node.operands.iter().filter(|operand| versions.contains(operand)).count()) {
                (_, 0) => continue,
                (Op::Index, _) => {
                    accesses.push(node.operands[1..].to_vec());
                    continue;
                }
                (Op::Scatter { .. }, _) => accesses.push(node.as_scatter()?.indices),
                (Op::Binding(_), _) | (Op::Select, 2) => {}
                _ => return None,
            }
            versions.insert(id);
        }
        Some((versions, accesses))
    }

    /// A node of the body, made again with the slice in place of the array.
    fn on_slice(&mut self, id: Id, slice: &Slice, versions: &IdSet, rebuilt: &IdMap<Id>) -> Option<Id> {
        let (node, new) = (self.graph[id].clone(), |old: &Id| rebuilt.get(old).copied().unwrap_or(*old));
        let operands: Vec<Id> = node.operands.iter().map(new).collect();
        if node.op == Op::Index && versions.contains(&node.operands[0]) {
            let within: Vec<Id> = slice.within(&operands[1..]).collect();
            let element = self.graph.index(operands[0], &within);
            return Some(self.with_checks_of(element, slice.dropped(&operands[1..])));
        }
        let Some(old) = node.as_scatter().filter(|_| versions.contains(&id)) else {
            return Some(self.graph.make(node.op, node.ty, &operands));
        };
        let (binders, indices): (Vec<Id>, Vec<Id>) =
            (old.binders.iter().map(new).collect(), old.indices.iter().map(new).collect());
        let (base, when, value) =
            (new(&old.base), new(&old.when), self.with_checks_of(new(&old.value), slice.dropped(&indices)));
        let scatter =
            Scatter { combine: old.combine, binders, base, when, value, indices: slice.within(&indices).collect() };
        match (scatter.combine, scatter.indices.is_empty()) {
            (None, false) => Some(self.write(scatter)),
            (Some(_), false) => Some(self.graph.scatter(scatter)),
            (None, true) => scatter.binders.is_empty().then(|| self.graph.select(when, value, base)),
            (Some(monoid), true) => {
                let term = self.masked(monoid, when, value);
                let total = self.graph.fold(monoid, &scatter.binders, term);
                Some(self.graph.binary(monoid.binary(), base, total))
            }
        }
    }

    /// `value` under the checks of indices that are no longer computed.
    fn with_checks_of(&mut self, value: Id, indices: impl Iterator<Item = Id>) -> Id {
        indices.fold(value, |value, index| match self.graph[index].clone() {
            check if matches!(check.op, Op::Check(_)) => {
                self.graph.make(check.op, self.graph[value].ty, &[&[value], &check.operands[1..]].concat())
            }
            _ => value,
        })
    }
}

impl Slice {
    fn within(&self, indices: &[Id]) -> impl Iterator<Item = Id> {
        indices.iter().zip(&self.place).filter(|(_, place)| place.is_none()).map(|(&index, _)| index)
    }

    fn dropped(&self, indices: &[Id]) -> impl Iterator<Item = Id> {
        indices.iter().zip(&self.place).filter(|(_, place)| place.is_some()).map(|(&index, _)| index)
    }
}
