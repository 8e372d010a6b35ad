//! Large maps, and the reads in them that lie a fixed way from their own element.

use crate::ir::{Binary, Graph, Id, Op};

pub const MAX_RANK: usize = 3;
/// A smaller array would not fill a GPU with patches.
const LEAST_ELEMENTS: i64 = 1 << 18;

/// From one element to another: a shift along each axis, or the bits to flip in the first index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Move {
    pub shift: [i64; MAX_RANK],
    pub flip: i64,
}

impl Move {
    /// How a read within a map lies from the map's own element, and whether it goes round an end.
    ///
    /// A clamp is left out, since a read that it moves is never used.
    pub fn of_read(graph: &Graph, read: Id, binders: &[Id]) -> Option<(Move, bool)> {
        let (Op::Index, [array, indices @ ..]) = (graph[read].op, &graph[read].operands[..]) else { return None };
        let shape = graph.shape(*array);
        if shape.len() > binders.len().min(MAX_RANK) || shape != graph.extents(&binders[..shape.len()]) {
            return None;
        }
        if let (Some(flip), 1) = (flipped_bits(graph, indices[0], binders[0]), shape.len()) {
            return Some((Move { flip, ..Move::default() }, false));
        }
        let (mut way, mut wraps) = (Move::default(), false);
        for (axis, &index) in indices.iter().enumerate() {
            way.shift[axis] = shift(graph, index, binders[axis], &mut wraps)?;
        }
        Some((way, wraps))
    }

    pub fn then(self, next: Move) -> Move {
        Move { shift: std::array::from_fn(|axis| self.shift[axis] + next.shift[axis]), flip: self.flip ^ next.flip }
    }

    pub fn is_shift(self) -> bool {
        self.shift != [0; MAX_RANK]
    }

    /// The indices that it leads to. A shift past an end goes round if `wraps`, and otherwise anywhere.
    pub fn from(self, graph: &mut Graph, binders: &[Id], wraps: bool) -> Vec<Id> {
        let mut place = binders.to_vec();
        place[0] = graph.with(Binary::Xor, place[0], self.flip);
        for ((index, &binder), by) in place.iter_mut().zip(binders).zip(self.shift).filter(|(_, by)| *by != 0) {
            let shifted = graph.with(Binary::Add, *index, by);
            *index = graph.binary(if wraps { Binary::Mod } else { Binary::Confine }, shifted, graph.extent(binder));
        }
        place
    }
}

fn flipped_bits(graph: &Graph, index: Id, binder: Id) -> Option<i64> {
    match (graph[index].op, &graph[index].operands[..]) {
        (Op::Binary(Binary::Xor), &[own, bits]) if own == binder => graph.known_int(bits).filter(|&bits| bits > 0),
        _ => None,
    }
}

fn shift(graph: &Graph, index: Id, binder: Id, wraps: &mut bool) -> Option<i64> {
    let polynomial = graph.polynomial(index);
    let &[atom] = &polynomial.atoms()[..] else { return None };
    let size = graph.known_int(graph.extent(binder)).filter(|&size| size > 0)?;
    let own = polynomial.linear_in(atom).filter(|(by, _)| *by == 1)?.1;
    let nearest = |by: i64| (by + size / 2).rem_euclid(size) - size / 2;
    let inner = match (graph[atom].op, &graph[atom].operands[..]) {
        _ if atom == binder => 0,
        (Op::Binary(Binary::Confine), &[inner, _]) => shift(graph, inner, binder, wraps)?,
        (Op::Binary(Binary::Mod | Binary::Rem), &[inner, period]) if period == graph.extent(binder) => {
            *wraps = true;
            nearest(shift(graph, inner, binder, wraps)?)
        }
        (Op::Select, &[_, then, otherwise]) if own.constant_term() == 0 => {
            let [then, otherwise] = [then, otherwise].map(|side| shift(graph, side, binder, wraps));
            *wraps = true;
            Some(nearest(then?)).filter(|&by| Some(by) == otherwise.map(nearest))?
        }
        _ => return None,
    };
    inner.checked_add(own.constant_term()).filter(|by| by.unsigned_abs() < 1 << 48)
}

/// Whether a node is a large array of known shape, each element of which is a few instructions that cannot fail.
pub fn is_large_map(graph: &Graph, id: Id) -> bool {
    let size = || graph.shape(id).into_iter().try_fold(1i64, |count, size| count.checked_mul(graph.known_int(size)?));
    let is_plain = |inner: Id| !graph[inner].op.is_heavy() && !matches!(graph[inner].op, Op::Check(_));
    graph[id].op == Op::Build
        && size().is_some_and(|size| size >= LEAST_ELEMENTS)
        && graph.nodes_within(id).into_iter().all(is_plain)
}

/// Whether a map reads along the last but one of its first `axes` axes, and across the last.
pub fn transposes(graph: &Graph, map: Id, axes: usize) -> bool {
    let (row, column) = (graph[map].operands[axes - 2], graph[map].operands[axes - 1]);
    let is_transposed =
        |read: Id| graph[read].op == Op::Index && graph[read].body() == row && graph[read].depends_on(column);
    graph.nodes_within(map).into_iter().any(is_transposed)
}

/// All the bits that a map flips in its first index.
pub fn flips(graph: &Graph, map: Id) -> i64 {
    let flipped = graph.nodes_within(map).into_iter().filter_map(|id| flipped_bits(graph, id, graph[map].operands[0]));
    flipped.fold(0, |all, bits| all | bits)
}
