//! The patch of elements that one lane takes of a map which reads its neighbours.
//!
//! The elements of a patch are ordinary nodes, so whatever they have in common is loaded or computed once.

use super::moves::{MAX_RANK, Move, flips, is_large_map, transposes};
use crate::ir::{Binary, Graph, Id};

/// The bytes of each array that a lane holds.
const PATCH_BYTES: usize = 128;
/// The bits of an index that tell apart the elements which memory moves as one.
const SECTOR_BITS: u32 = 3;
const STRIP: i64 = 32;
/// A lane can take a whole column of this many.
const FEW_ROWS: i64 = 16;
/// The most nodes that one more row may add to a patch.
const MAX_ROW_NODES: usize = 400;

/// The elements that one lane takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Patch {
    /// This many neighbours along each axis.
    Block(Vec<i64>),
    /// The same, but lanes leave a row of blocks for the next after a strip of `STRIP`. A transpose then reads its source once.
    InStrips(Vec<i64>),
    /// All those of a vector whose indices differ only in these bits.
    Orbit(i64),
}

impl Patch {
    /// For a map whose lanes run across its first `axes` axes.
    pub fn choose(graph: &mut Graph, map: Id, axes: usize) -> Option<Patch> {
        if !is_large_map(graph, map) {
            return None;
        }
        if axes < 2 {
            return (axes == 1).then(|| Self::orbit(graph, map, flips(graph, map))).flatten();
        }
        let (binders, within) = (graph[map].binders().to_vec(), graph.nodes_within(map));
        let is_in_another_row = |&read: &Id| {
            Move::of_read(graph, read, &binders)
                .is_some_and(|(way, _)| way.shift[..(axes - 1).min(MAX_RANK)].iter().any(|&by| by != 0))
        };
        let transposes = transposes(graph, map, axes);
        let rows = graph.known_int(graph.extent(binders[axes - 2]))?;
        let is_moved = transposes || within.iter().any(is_in_another_row);
        if axes < binders.len() || !(is_moved || rows <= FEW_ROWS) {
            return None;
        }
        let mut next_row = binders.clone();
        next_row[axes - 2] = graph.with(Binary::Add, binders[axes - 2], 1);
        let bodies = [graph[map].body(), graph.substitute(graph[map].body(), &binders, &next_row)];
        let floats = |bodies: &[Id]| {
            let nodes = graph.reachable(bodies, |id| graph[id].depends_on_any(&binders));
            nodes.into_iter().filter(|&id| graph[id].ty.is_float()).count()
        };
        let (of_first, of_next) = (floats(&bodies[..1]), floats(&bodies) - floats(&bodies[..1]));
        match () {
            _ if of_next > MAX_ROW_NODES => None,
            _ if transposes => Self::for_transpose(graph, map),
            _ if is_moved => Self::block(graph, map),
            // Most of the work is the same down a column.
            _ => {
                (rows > 1 && 2 * of_next < of_first).then(|| Patch::Block([vec![1; axes - 2], vec![rows, 1]].concat()))
            }
        }
    }

    /// A lane reads whole sectors, and writes packets.
    fn for_transpose(graph: &Graph, map: Id) -> Option<Patch> {
        let (shape, packet) = (graph.shape(map), 16 / graph[map].ty.bytes().max(4) as i64);
        let (rows, columns) = (graph.known_int(shape[shape.len() - 2])?, graph.known_int(shape[shape.len() - 1])?);
        // Rows that are out of step with packets are written an element at a time, so lanes must write side by side.
        let width = if columns % packet == 0 { packet } else { 1 };
        if width == 1 && columns < FEW_ROWS {
            return None;
        }
        let sizes = [vec![1; shape.len() - 2], vec![rows.min(2 * packet), width]].concat();
        Some(if columns >= 8 * STRIP * packet { Patch::InStrips(sizes) } else { Patch::Block(sizes) })
    }

    /// The block for a map of this shape and type.
    pub fn block(graph: &Graph, map: Id) -> Option<Patch> {
        let (shape, packet) = (graph.shape(map), 16 / graph[map].ty.bytes().max(4) as i64);
        let sizes = match shape.len() {
            1 => vec![packet],
            2 => vec![4, 4],
            rank => [&vec![1; rank - 3][..], &[2, 4, packet]].concat(),
        };
        let fit = |(&size, &whole): (&i64, &Id)| graph.known_int(whole).map(|whole| size.min(whole));
        sizes.iter().zip(&shape).map(fit).collect::<Option<_>>().map(Patch::Block)
    }

    /// The orbit that is closed under flips of some bits, if a lane can hold it.
    pub fn orbit(graph: &Graph, map: Id, flips: i64) -> Option<Patch> {
        // Lanes that shared a sector would each move all of it.
        let within_sector = flips & ((1 << SECTOR_BITS) - 1);
        let bits = flips | if within_sector == 0 { 0 } else { (1 << within_sector.ilog2()) - 1 };
        let (length, highest) = (graph.known_int(graph.shape(map)[0])?, bits.checked_ilog2()?);
        let most = PATCH_BYTES / graph[map].ty.bytes().max(4);
        (length.trailing_zeros() > highest && bits.count_ones() <= most.ilog2()).then_some(Patch::Orbit(bits))
    }

    /// How each element lies from the first.
    pub fn moves(&self) -> Vec<Move> {
        match self {
            Patch::Block(sizes) | Patch::InStrips(sizes) => {
                sizes.iter().take(MAX_RANK).enumerate().fold(vec![Move::default()], |moves, (axis, &size)| {
                    let along = move |mut way: Move| {
                        (0..size).map(move |by| {
                            way.shift[axis] = by;
                            way
                        })
                    };
                    moves.into_iter().flat_map(along).collect()
                })
            }
            Patch::Orbit(bits) => subsets(*bits).map(|flip| Move { flip, ..Move::default() }).collect(),
        }
    }

    pub fn len(&self) -> i64 {
        match self {
            Patch::Block(sizes) | Patch::InStrips(sizes) => sizes.iter().product(),
            Patch::Orbit(bits) => 1 << bits.count_ones(),
        }
    }

    /// How many lanes it takes to cover an array.
    pub fn count(&self, graph: &mut Graph, shape: &[Id]) -> Id {
        let order = self.order(graph, shape);
        graph.product(&order)
    }

    /// The shape that lanes run through.
    fn order(&self, graph: &mut Graph, shape: &[Id]) -> Vec<Id> {
        let grid = self.grid(graph, shape);
        let (Patch::InStrips(_), [outer @ .., rows, columns]) = (self, &grid[..]) else { return grid };
        let strip = graph.int(STRIP);
        [outer, &[graph.divide_up(*columns, strip), *rows, strip]].concat()
    }

    /// The shape of the array of patches that covers an array.
    fn grid(&self, graph: &mut Graph, shape: &[Id]) -> Vec<Id> {
        let sizes =
            if let Patch::Block(sizes) | Patch::InStrips(sizes) = self { sizes.clone() } else { vec![self.len()] };
        let along = |(&whole, size): (&Id, i64)| {
            let size = graph.int(size);
            graph.divide_up(whole, size)
        };
        shape.iter().zip(sizes).map(along).collect()
    }

    /// The indices of each element of one patch, and whether the element is that patch's to write.
    pub fn places(&self, graph: &mut Graph, shape: &[Id], number: Id) -> Vec<(Vec<Id>, Id)> {
        let always = graph.bool(true);
        let sizes = match self {
            Patch::Block(sizes) | Patch::InStrips(sizes) => sizes,
            Patch::Orbit(bits) => {
                let first = around_bits(graph, number, *bits);
                return subsets(*bits).map(|flip| (vec![graph.with(Binary::Add, first, flip)], always)).collect();
            }
        };
        let (grid, mut places) = (self.grid(graph, shape), vec![(Vec::new(), always)]);
        let order = self.order(graph, shape);
        let mut numbers = graph.unflatten(number, &order);
        if let Patch::InStrips(_) = self {
            let (last, strip) = (shape.len() - 1, numbers.remove(shape.len() - 2));
            let start = graph.with(Binary::Mul, strip, STRIP);
            numbers[last] = graph.add(start, numbers[last]);
            places[0].1 = graph.less(numbers[last], grid[last]);
        }
        for (axis, number) in numbers.into_iter().enumerate() {
            // This changes the number of no patch that exists, but shows its bounds.
            let (size, last) = (sizes[axis], graph.with(Binary::Sub, grid[axis], 1));
            let number = graph.binary(Binary::Min, number, last);
            // The last patch steps back to fit, and leaves what it then shares to the one before.
            let (own_start, last_start) =
                (graph.with(Binary::Mul, number, size), graph.with(Binary::Sub, shape[axis], size));
            let (start, mut longer) = (graph.binary(Binary::Min, own_start, last_start), Vec::new());
            for ((place, is_own), by) in places.iter().flat_map(|place| (0..size).map(move |by| (place, by))) {
                let index = graph.with(Binary::Add, start, by);
                let is_new = graph.binary(Binary::Le, own_start, index);
                longer.push(([&place[..], &[index]].concat(), graph.and(*is_own, is_new)));
            }
            places = longer;
        }
        places
    }
}

/// In rising order.
fn subsets(bits: i64) -> impl Iterator<Item = i64> {
    std::iter::successors(Some(0), move |&subset| (subset != bits).then(|| (subset - bits) & bits))
}

/// The index that has 0 in each of `bits`, and the bits of `number` in the others.
fn around_bits(graph: &mut Graph, mut number: Id, mut bits: i64) -> Id {
    let (mut index, mut weight) = (graph.int(0), 1);
    while bits != 0 {
        let free = bits.trailing_zeros();
        let taken = (bits >> free).trailing_ones();
        let digit = graph.with(Binary::Mod, number, 1 << free);
        let term = graph.with(Binary::Mul, digit, weight);
        (index, number) = (graph.add(index, term), graph.with(Binary::Div, number, 1 << free));
        (weight, bits) = (weight << (free + taken), bits >> (free + taken));
    }
    let term = graph.with(Binary::Mul, number, weight);
    graph.add(index, term)
}
