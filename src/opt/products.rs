//! Finds the sums that are large matrix products, however they were written, and hands them to the library.

use shimmer_runtime::device::{Product, Strides};

use super::sites::{Finder, Site, search};
use super::strided::{Strided, as_half, largest_read, least_count};
use crate::ir::{Binary, Graph, Id, IdMap, IdSet, Library, Monoid, Op, Polynomial, Reducer, Scalar};

/// A product thinner than this on any side is bound by memory, and is left for fusion.
const MIN_SIDE: f64 = 8.0;
const MIN_MULTIPLIES_ON_CPU: f64 = 32_768.0;
/// The GPU's library takes most of a second to load.
const MIN_MULTIPLIES_ON_GPU: f64 = 4e6;

/// A matrix with fewer elements stays in a core's cache, where the order of reading it matters little.
const MIN_STREAMED: f64 = 262_144.0;
/// With a shorter side, a kernel reads whole rows at a time too.
const MIN_STREAMED_SIDE: f64 = 256.0;

/// A read of a library product, for each sum that is one.
pub fn find(graph: &mut Graph, roots: &[Id], for_gpu: bool) -> IdMap<Id> {
    search(graph, roots, &mut Products { for_gpu, is_fused: false, left_as_sums: IdSet::default() })
}

/// The same on the CPU for thin products, where fusion has left their one large matrix in memory. The library reads that
/// once and in order, whereas lanes would leap down its columns, and again for each row of the other side.
pub fn find_thin(graph: &mut Graph, roots: &[Id]) -> IdMap<Id> {
    search(graph, roots, &mut Products { for_gpu: false, is_fused: true, left_as_sums: IdSet::default() })
}

struct Products {
    for_gpu: bool,
    is_fused: bool,
    left_as_sums: IdSet,
}

/// The indices of a product, by the factors that use them.
struct Axes {
    batch: Vec<Id>,
    rows: Vec<Id>,
    columns: Vec<Id>,
}

impl Finder for Products {
    fn may_replace(&mut self, graph: &Graph, id: Id) -> bool {
        graph[id].op == Op::Reduce(Reducer::Fold(Monoid::Add))
            && matches!(graph[id].ty, Scalar::F32 | Scalar::F64)
            && !self.left_as_sums.contains(&id)
    }

    fn replace(&mut self, graph: &mut Graph, id: Id, site: &Site) -> Option<Id> {
        let (node, outer) = (graph[id].clone(), &site.indices);
        let (depth, term) = (node.operands[0], unrounded(graph, node.body()));
        let mut factors = Vec::new();
        gather_factors(graph, term, &mut factors);
        let mut splits = outer.iter().rev().filter_map(|&column| split(graph, &factors, outer, column));
        let (left, right, axes) = splits.find(|(_, _, axes)| self.is_fused || !axes.rows.is_empty())?;
        let groups = [&axes.batch[..], &axes.rows, &axes.columns, &[depth]];
        let [batch, rows, columns, steps] = groups.map(|indices| graph.estimate_count(indices));
        let min_multiplies = if self.for_gpu { MIN_MULTIPLIES_ON_GPU } else { MIN_MULTIPLIES_ON_CPU };
        let is_large = if self.is_fused {
            let is_streamed = columns.min(steps) >= MIN_STREAMED_SIDE && columns * steps >= MIN_STREAMED;
            let is_stored =
                matches!(right[..], [read] if view(graph, read, [&axes.batch, &[depth], &axes.columns]).is_some());
            rows < MIN_SIDE && is_streamed && is_stored && !has_masked_factor(graph, term)
        } else {
            rows.min(columns).min(steps) >= MIN_SIDE && batch * rows * columns * steps >= min_multiplies
        };
        // The terms of a sum are never built in memory, unless they take no more than its operands do.
        let builds_terms = site.is_a_term && rows.min(columns) > least_count(graph, &[depth]);
        if !is_large || builds_terms || graph[depth].depends_on_any(outer) {
            return None;
        }

        // Tensor cores take `f16` and `bf16` as they are.
        let halves = half_factors(graph, &left, &right).filter(|_| self.for_gpu);
        let [left, right] = halves.unwrap_or_else(|| {
            [left, right].map(|side| side[1..].iter().fold(side[0], |product, &factor| graph.mul(product, factor)))
        });
        let indices = groups[..3].concat();
        let room = least_count(graph, &indices);
        let (left_array, left) = operand(graph, left, [&axes.batch, &axes.rows, &[depth]], room)?;
        let (right_array, right) = operand(graph, right, [&axes.batch, &[depth], &axes.columns], room)?;
        let [batch, rows, columns, depth] = groups.map(|indices| count(graph, indices));
        let (element, result) = (graph[left_array].ty, node.ty);
        let product = Product { element, result, batch, rows, columns, depth, left, right };
        let operands = [&[left_array, right_array][..], &product.figures(), &graph.extents(&indices)].concat();
        let mut array = graph.make(Op::Library(Library::Product), result, &operands);
        if has_masked_factor(graph, term) {
            array = self.unless_nan(graph, array, id, &indices);
        }
        // The library leaves the result of no terms unwritten.
        let (none, zero, read) = (graph.int(0), graph.zero(result), graph.index(array, &indices));
        let has_terms = graph.less(none, depth);
        Some(graph.select(has_terms, read, zero))
    }
}

impl Products {
    /// The library does not know that a masked zero wins over a NaN. So if it gives any NaN, the sum is done as written.
    fn unless_nan(&mut self, graph: &mut Graph, product: Id, sum: Id, indices: &[Id]) -> Id {
        let at = graph.new_indices(&graph.extents(indices));
        let (element, as_written) = (graph.index(product, &at), graph.substitute(sum, indices, &at));
        self.left_as_sums.insert(as_written);
        let is_number = graph.equal(element, element);
        let (is_sound, exact) = (graph.fold(Monoid::And, &at, is_number), graph.build(&at, as_written));
        graph.select(is_sound, product, exact)
    }
}

fn has_masked_factor(graph: &Graph, id: Id) -> bool {
    let is_product = |id: Id| matches!(graph[id].op, Op::Binary(Binary::Mul | Binary::Scale));
    graph.reachable(&[id], is_product).into_iter().any(|id| graph[id].op == Op::Binary(Binary::Scale))
}

/// A product of two halves, without the rounding that `×` gives it.
fn unrounded(graph: &Graph, term: Id) -> Id {
    let Some(half) = as_half(graph, term).filter(|&half| graph[half].op == Op::Cast) else { return term };
    let exact = graph[half].operands[0];
    let (Op::Binary(Binary::Mul), &[a, b]) = (graph[exact].op, &graph[exact].operands[..]) else { return term };
    if half_factors(graph, &[a], &[b]).is_some_and(|[a, _]| graph[a].ty == graph[half].ty) { exact } else { term }
}

fn half_factors(graph: &Graph, left: &[Id], right: &[Id]) -> Option<[Id; 2]> {
    let (&[left], &[right]) = (left, right) else { return None };
    Some([as_half(graph, left)?, as_half(graph, right)?]).filter(|&[a, b]| graph[a].ty == graph[b].ty)
}

fn gather_factors(graph: &Graph, id: Id, factors: &mut Vec<Id>) {
    match graph[id].op {
        Op::Binary(Binary::Mul | Binary::Scale) if factors.len() < 8 => {
            graph[id].operands.iter().for_each(|&operand| gather_factors(graph, operand, factors));
        }
        _ => factors.push(id),
    }
}

/// Puts the factors that use `column` on the right, and the others on the left.
fn split(graph: &Graph, factors: &[Id], outer: &[Id], column: Id) -> Option<(Vec<Id>, Vec<Id>, Axes)> {
    let (right, left): (Vec<Id>, Vec<Id>) = factors.iter().partition(|&&factor| graph[factor].depends_on(column));
    let uses = |side: &[Id], index: Id| side.iter().any(|&factor| graph[factor].depends_on(index));
    let used_by = |sides: (bool, bool)| -> Vec<Id> {
        outer.iter().copied().filter(|&index| (uses(&left, index), uses(&right, index)) == sides).collect()
    };
    let axes = Axes { batch: used_by((true, true)), rows: used_by((true, false)), columns: used_by((false, true)) };
    (!left.is_empty() && !axes.columns.is_empty()).then_some((left, right, axes))
}

fn count(graph: &mut Graph, indices: &[Id]) -> Id {
    graph.product(&graph.extents(indices))
}

/// The array that holds an element, and where its batches, rows and columns lie in it. A copy may have `room` elements.
fn operand(graph: &mut Graph, element: Id, groups: [&[Id]; 3], room: f64) -> Option<(Id, Strides<Id>)> {
    if let Some(view) = view(graph, element, groups) {
        return Some(view);
    }
    let indices = groups.concat();
    (graph.estimate_count(&indices) <= room.max(largest_read(graph, element, &indices))).then_some(())?;
    let (batch, row) = (count(graph, &groups[1..].concat()), count(graph, groups[2]));
    Some((graph.build(&indices, element), Strides { offset: graph.int(0), batch, row, column: graph.int(1) }))
}

/// A single read that the library can follow by strides, with no copy.
fn view(graph: &mut Graph, read: Id, groups: [&[Id]; 3]) -> Option<(Id, Strides<Id>)> {
    let Strided { array, offset, strides } = Strided::of(graph, read, &groups.concat())?;
    let (zero, mut rest) = (graph.int(0), &strides[..]);
    let mut steps = [zero; 3];
    for (step, group) in steps.iter_mut().zip(groups) {
        let own = rest.split_off(..group.len())?;
        // The indices of a group must count through memory as one.
        let spans = |k: usize| own[k - 1] == own[k].times(&graph.polynomial(graph.extent(group[k])));
        (1..group.len()).all(spans).then_some(())?;
        *step = graph.evaluate(own.last().unwrap_or(&Polynomial::default()));
    }
    let [batch, row, column] = steps;
    let mut lies_along = |near: Id, far: Id, group: &[Id]| {
        let length = count(graph, group);
        graph.known_int(near) == Some(1) && graph.proves_at_most(length, 0, far)
    };
    let is_matrix = lies_along(column, row, groups[2]) || lies_along(row, column, groups[1]);
    (is_matrix && graph[batch].interval.low >= 0)
        .then(|| (array, Strides { offset: graph.evaluate(&offset), batch, row, column }))
}
