//! Turns a formula into the library's node: which index is which axis, and where each operand lies.

use shimmer_runtime::attention::{Attention, BATCH_AXES, Band, CHUNK_BYTES, Extents, MAX_DEPTH, MAX_LENGTH, Rows};

use super::masks::{Bound, Pair};
use super::reader::{Factor, Formula, product};
use super::scores::Condition;
use crate::ir::{Binary, Graph, Id, Library, Op, Polynomial, Scalar};
use crate::opt::sites::Site;
use crate::opt::strided::{Strided, as_half, largest_read, least_count};

/// With less than this, tiles are mostly padding, and the scores take little room anyway.
const MIN_KEYS: f64 = 32.0;
const MIN_SCORES: f64 = 16_384.0;
/// With up to this many queries the time goes into reading the keys and values, so those must be many, and not be copied.
const FEW_QUERIES: f64 = 16.0;
const MIN_KEYS_FOR_FEW: f64 = 256.0;
const SHORT_QUERIES: f64 = 64.0;
const SHORT_KEYS: f64 = 256.0;
/// A copy may always have this many elements.
const SPARE_ELEMENTS: f64 = 16_777_216.0;

/// The read that stands for the formula, if the library can take it and that pays.
pub fn call(graph: &mut Graph, formula: &Formula, site: &Site, for_gpu: bool) -> Option<Id> {
    let (&Formula { real, ref scores, key, .. }, outer) = (formula, &site.indices[..]);
    let sides = [&scores.query, &scores.key, &formula.value];
    let halves = sides.map(|side| match side[..] {
        [Factor { id, divides: false }] => as_half(graph, id),
        _ => None,
    });
    let all_are = |ty: Scalar| halves.iter().all(|half| half.is_some_and(|half| graph[half].ty == ty));
    // Any other rounding is one that the program asked for.
    formula.roundings.iter().all(|&ty| all_are(ty)).then_some(())?;
    let element = formula.weights_type.unwrap_or(real);
    let [query, keys, value] = [0, 1, 2].map(|side| match halves[side] {
        Some(half) if element != real => half,
        _ => product(graph, sides[side], real),
    });

    let axes = Axes::of(graph, formula, outer, [query, keys, value])?;
    let known = |index: Id| usize::try_from(graph.known_int(graph.extent(index))?).ok().filter(|&size| size > 0);
    let (depth, width) = (known(scores.term).filter(|&depth| depth <= MAX_DEPTH)?, known(axes.column)?);
    let [items, queries, count] = [&axes.batch[..], axes.query.as_slice(), &[key]].map(|of| graph.estimate_count(of));
    let (has_few_queries, is_short) = (queries <= FEW_QUERIES, queries <= SHORT_QUERIES || count <= SHORT_KEYS);
    let is_large =
        count >= if has_few_queries { MIN_KEYS_FOR_FEW } else { MIN_KEYS } && items * queries * count >= MIN_SCORES;
    // The greatest of no scores fails a check, but their plain sum does not.
    let has_keys = formula.is_shifted || graph[graph.extent(key)].interval.low > 0;
    if !is_large || !has_keys || queries.max(count) > MAX_LENGTH as f64 || width > 2 * MAX_DEPTH {
        return None;
    }

    let order: Vec<Id> =
        outer.iter().copied().filter(|index| axes.rows().contains(index)).chain([axes.column]).collect();
    // The terms of a sum are never built in memory, unless they take little more than the queries or the values do.
    let largest = largest_read(graph, query, outer).max(largest_read(graph, value, outer));
    if site.is_a_term && graph.estimate_count(&order) > SPARE_ELEMENTS.max(4.0 * largest) {
        return None;
    }
    let room = least_count(graph, &order).max(SPARE_ELEMENTS);
    let unit = if for_gpu { CHUNK_BYTES / element.bytes() } else { 1 };
    let mut layout = Layout { graph, batch: &axes.batch, room };
    let query = layout.matrix(query, axes.query, scores.term, unit, true)?;
    let keys = layout.matrix(keys, Some(key), scores.term, unit, !has_few_queries)?;
    let value = layout.matrix(value, Some(key), axes.column, unit, !has_few_queries)?;

    let pair = Pair { query: axes.query, key };
    let queries = layout.graph.product(&layout.graph.extents(axes.query.as_slice()));
    let Masks { band, low, high, mask } = Masks::of(layout.graph, formula, pair, queries, outer)?;
    let bias = scores.bias.map(|bias| as_half(layout.graph, bias).unwrap_or(bias));
    if formula.is_ragged && (mask.is_some() || bias.is_some()) {
        return None;
    }
    let mut pairs = |element: Option<Id>| element.map_or(Some(query), |element| layout.pairs(element, pair));
    let (mask_operand, bias_operand) = (pairs(mask.map(|mask| mask.id))?, pairs(bias)?);
    let indices = layout.indices(axes.query, axes.column);
    let out = Strided::dense(layout.graph, query.array, &order, &indices);
    let out = layout.operand(&out, axes.query.is_some()).rows;

    let attention = Attention {
        element,
        rounding: real,
        result: real,
        depth,
        width,
        has_few_queries,
        is_short,
        is_shifted: formula.is_shifted,
        band,
        hides_where: mask.map(|mask| !mask.holds),
        bias: bias.map(|bias| graph[bias].ty),
        hidden: scores.hidden,
    };
    let (one, batch) = (graph.int(1), graph.extents(&axes.batch));
    let extents = Extents {
        batch: std::array::from_fn(|axis| batch.get(axis).copied().unwrap_or(one)),
        queries,
        keys: graph.extent(key),
        low,
        high,
        query: query.rows,
        key: keys.rows,
        value: value.rows,
        mask: mask_operand.rows,
        bias: bias_operand.rows,
        out,
    };
    let scale = product(graph, &scores.scale, real);
    let arrays = [query.array, keys.array, value.array, scale, mask_operand.array, bias_operand.array];
    let operands = [&arrays[..], &extents.figures(), &graph.extents(&order)].concat();
    let result = graph.make(Op::Library(Library::Attention(attention)), real, &operands);
    // An operand that still depends on an index of its own would leave the node inside a kernel.
    if graph[result].depends_on_any(outer) || graph[result].depends_on_any(&[key, scores.term]) {
        return None;
    }
    let read = Factor { id: graph.index(result, &order), divides: false };
    let read = product(graph, &[&[read], &formula.outside[..]].concat(), real);
    Some(formula.checks.iter().fold(read, |value, &check| {
        let operands = [&[value], &graph[check].operands[1..]].concat();
        graph.make(graph[check].op, real, &operands)
    }))
}

struct Axes {
    batch: Vec<Id>,
    query: Option<Id>,
    column: Id,
}

impl Axes {
    fn of(graph: &Graph, formula: &Formula, outer: &[Id], [query, key, value]: [Id; 3]) -> Option<Axes> {
        let conditions: Vec<Id> = formula.scores.conditions.iter().map(|condition| condition.id).collect();
        let scores = [&[query, key], &conditions[..], formula.scores.bias.as_slice()].concat();
        let any_uses = |nodes: &[Id], index: Id| nodes.iter().any(|&id| graph[id].depends_on(index));
        let column = outer.iter().copied().rfind(|&index| any_uses(&[value], index) && !any_uses(&scores, index))?;
        let mut batch = outer.to_vec();
        batch.retain(|&index| index != column && (any_uses(&scores, index) || any_uses(&[value], index)));
        // Where heads share their keys, they could serve as queries too. A mask says which are the true ones.
        let rank = |&index: &Id| (any_uses(&conditions, index), graph.estimate_count(&[index]) as u64);
        let query = batch.iter().copied().filter(|&index| !any_uses(&[key, value], index)).max_by_key(rank);
        batch.retain(|&index| Some(index) != query);
        (batch.len() <= BATCH_AXES).then_some(Axes { batch, query, column })
    }

    fn rows(&self) -> Vec<Id> {
        self.batch.iter().copied().chain(self.query).collect()
    }
}

/// The formula's conditions, as a band and one more condition.
#[derive(Clone, Copy)]
struct Masks {
    band: Option<Band>,
    low: Id,
    high: Id,
    mask: Option<Condition>,
}

impl Masks {
    fn of(graph: &mut Graph, formula: &Formula, pair: Pair, queries: Id, outer: &[Id]) -> Option<Masks> {
        let (zero, keys) = (graph.int(0), graph.extent(pair.key));
        let mut masks = Masks { band: None, low: graph.sub(zero, queries), high: keys, mask: None };
        let kind = if formula.filters.is_empty() { Band::Hides } else { Band::EndsSum };
        for &condition in &formula.scores.conditions {
            let is_filter = formula.filters.contains(&condition);
            let bound = pair.bound(graph, condition, outer).filter(|_| is_filter || kind == Band::Hides);
            masks.band = masks.band.or(bound.is_some().then_some(kind));
            match bound {
                Some(Bound::Low(low)) => masks.low = graph.binary(Binary::Max, masks.low, low),
                Some(Bound::High(high)) => masks.high = graph.binary(Binary::Min, masks.high, high),
                None if is_filter => return None,
                None => masks.mask = Some(masks.mask.map_or(condition, |mask| both(graph, mask, condition))),
            }
        }
        // A sum of no terms is 0, whereas the library would divide 0 by 0.
        let (Masks { low, high, .. }, last_low) = (masks, graph.add(queries, masks.low));
        let has_terms =
            [(zero, high), (low, high), (last_low, keys)].iter().all(|&(a, b)| graph.proves_at_most(a, 0, b));
        (kind == Band::Hides || has_terms).then_some(masks)
    }
}

fn both(graph: &mut Graph, a: Condition, b: Condition) -> Condition {
    let [a, b] = [a, b].map(|Condition { id, holds }| if holds { id } else { graph.not(id) });
    Condition { id: graph.and(a, b), holds: true }
}

#[derive(Clone, Copy)]
struct Operand {
    array: Id,
    rows: Rows<Id>,
}

struct Layout<'a> {
    graph: &'a mut Graph,
    batch: &'a [Id],
    /// How many elements a copy may have, however little it reads.
    room: f64,
}

impl Layout<'_> {
    fn indices(&self, row: Option<Id>, column: Id) -> Vec<Id> {
        self.batch.iter().copied().chain(row).chain([column]).collect()
    }

    /// Rows that start at multiples of `unit`, and have zeros up to the next.
    fn matrix(&mut self, element: Id, row: Option<Id>, column: Id, unit: usize, may_copy: bool) -> Option<Operand> {
        let (indices, columns) = (self.indices(row, column), self.graph.extent(column));
        let graph = &mut *self.graph;
        let padding = graph.known_int(columns).map_or(0, |count| count.wrapping_neg().rem_euclid(unit as i64));
        let is_aligned = |figure: &Polynomial| figure.terms.values().all(|coefficient| coefficient % unit as i64 == 0);
        if let Some(view) = Strided::of(graph, element, &indices)
            && let Some((last, others)) = view.strides.split_last()
            && last.as_constant() == Some(1)
            && padding == 0
            && others.iter().chain([&view.offset]).all(is_aligned)
        {
            return Some(self.operand(&view, row.is_some()));
        }
        let mut axes = indices.clone();
        axes.retain(|&index| index == column || graph[element].depends_on(index));
        (may_copy && graph.estimate_count(&axes) <= self.room.max(largest_read(graph, element, &axes))).then_some(())?;
        let mut padded = element;
        if padding > 0 {
            let (wider, last) = (graph.with(Binary::Add, columns, padding), graph.with(Binary::Sub, columns, 1));
            let (index, zero) = (graph.new_index(wider), graph.zero(graph[element].ty));
            let (exists, nearest) = (graph.less(index, columns), graph.binary(Binary::Min, index, last));
            padded = graph.substitute(element, &[column], &[nearest]);
            padded = graph.select(exists, padded, zero);
            *axes.last_mut()? = index;
        }
        let copy = Strided::copy(graph, padded, &axes, &indices);
        Some(self.operand(&copy, row.is_some()))
    }

    /// A mask or a bias. One that goes by distance is a single row, which each query enters one place earlier.
    fn pairs(&mut self, element: Id, pair: Pair) -> Option<Operand> {
        let graph = &mut *self.graph;
        let is_by_distance = |&query: &Id| graph[element].depends_on(query) && pair.is_by_distance(graph, element);
        let Some(query) = pair.query.filter(is_by_distance) else {
            return self.matrix(element, pair.query, pair.key, 1, true);
        };
        let (zero, last_query) = (graph.int(0), graph.with(Binary::Sub, graph.extent(query), 1));
        let diagonals = graph.add(last_query, graph.extent(pair.key));
        let diagonals = graph.with(Binary::Max, diagonals, 0);
        let diagonal = graph.new_index(diagonals);
        let nearest = [graph.sub(last_query, diagonal), graph.sub(diagonal, last_query)];
        let nearest = nearest.map(|distance| graph.binary(Binary::Max, distance, zero));
        let element = graph.substitute(element, &[query, pair.key], &nearest);
        let mut operand = self.matrix(element, None, diagonal, 1, true)?;
        operand.rows.offset = self.graph.add(operand.rows.offset, last_query);
        operand.rows.step = self.graph.int(-1);
        Some(operand)
    }

    /// `view` has strides for the batch, and then for the row if there is one.
    fn operand(&mut self, view: &Strided, has_row: bool) -> Operand {
        let (graph, axes) = (&mut *self.graph, self.batch.len());
        let (zero, offset) = (graph.int(0), graph.evaluate(&view.offset));
        let batch = std::array::from_fn(|axis| if axis < axes { graph.evaluate(&view.strides[axis]) } else { zero });
        let step = if has_row { graph.evaluate(&view.strides[axes]) } else { zero };
        Operand { array: view.array, rows: Rows { offset, batch, step } }
    }
}
