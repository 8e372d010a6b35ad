//! Finds the sums that are large matrix products, however they were written, and hands them to the library.

use rustc_hash::FxHashSet;
use shimmer_runtime::device::{Product, Strides};

use super::nest::{LoopKind, Nest, Nests, OUTSIDE};
use crate::ir::{Binary, Graph, Id, IdMap, IdSet, Library, Monoid, Op, Reducer, Scalar};

/// A product thinner than this on any side is bound by memory, and does as well in a kernel, where it can be fused.
const MIN_SIDE: usize = 8;
const MIN_MULTIPLIES_ON_CPU: f64 = 32_768.0;
/// The GPU's library takes most of a second to load.
const MIN_MULTIPLIES_ON_GPU: f64 = 4e6;

/// A read of a library product, for each sum that is one.
pub fn find(graph: &mut Graph, roots: &[Id], for_gpu: bool) -> IdMap<Id> {
    let min_multiplies = if for_gpu { MIN_MULTIPLIES_ON_GPU } else { MIN_MULTIPLIES_ON_CPU };
    let mut finder = Finder {
        graph,
        min_multiplies,
        nests: Nests::new(true),
        seen: FxHashSet::default(),
        found: IdMap::default(),
        left_as_sums: IdSet::default(),
    };
    roots.iter().for_each(|&root| finder.visit(root, OUTSIDE));
    finder.found
}

struct Finder<'a> {
    graph: &'a mut Graph,
    min_multiplies: f64,
    nests: Nests,
    seen: FxHashSet<(Id, Nest)>,
    found: IdMap<Id>,
    left_as_sums: IdSet,
}

/// The indices of a product, by the factors that use them.
struct Axes {
    batch: Vec<Id>,
    rows: Vec<Id>,
    columns: Vec<Id>,
}

impl Finder<'_> {
    fn visit(&mut self, id: Id, nest: Nest) {
        let nest = self.nests.around(self.graph, nest, &[id]);
        if !self.seen.insert((id, nest)) {
            return;
        }
        if let Some(read) = self.found.get(&id).copied().or_else(|| self.product(id, nest)) {
            self.found.insert(id, read);
            return self.visit(read, nest);
        }
        let inner = self.nests.enter(self.graph, nest, id, (0, 0));
        self.graph[id].operands.clone().into_iter().for_each(|operand| self.visit(operand, inner));
    }

    fn product(&mut self, id: Id, nest: Nest) -> Option<Id> {
        let node = self.graph[id].clone();
        if node.op != Op::Reduce(Reducer::Fold(Monoid::Add)) || !matches!(node.ty, Scalar::F32 | Scalar::F64) {
            return None;
        }
        if self.left_as_sums.contains(&id) {
            return None;
        }
        let (mut outer, mut is_a_term) = (Vec::new(), false);
        for (params, kind) in self.nests.kernel_loops(nest) {
            match kind {
                _ if !node.depends_on_any(params) => {}
                LoopKind::Sequential => return None,
                _ => (outer, is_a_term) = ([&outer, params].concat(), is_a_term || kind == LoopKind::Terms),
            }
        }
        let depth = node.operands[0];
        let mut factors = Vec::new();
        self.factors(node.body(), &mut factors);
        let (left, right, axes) = outer.iter().rev().find_map(|&column| self.split(&factors, &outer, column))?;
        let [batch, rows, columns, steps] =
            [&axes.batch[..], &axes.rows, &axes.columns, &[depth]].map(|indices| self.count(indices));
        let (batch, rows, columns, steps) = (batch?, rows?, columns?, steps?);
        let results = batch as f64 * rows as f64 * columns as f64;
        let is_large = rows.min(columns).min(steps) >= MIN_SIDE && results * steps as f64 >= self.min_multiplies;
        // The terms of a sum are never built in memory, unless they take no more than its operands do.
        if !is_large || (is_a_term && rows.min(columns) > steps) {
            return None;
        }
        self.graph.span = node.span;
        let (left, left_strides) = self.operand(&left, [&axes.batch, &axes.rows, &[depth]], results)?;
        let (right, right_strides) = self.operand(&right, [&axes.batch, &[depth], &axes.columns], results)?;
        let product =
            Product { element: node.ty, batch, rows, columns, depth: steps, left: left_strides, right: right_strides };
        let indices = [axes.batch, axes.rows, axes.columns].concat();
        let operands = [vec![left, right], self.graph.extents(&indices)].concat();
        let mut result = self.graph.make(Op::Library(Library::Product(product)), node.ty, &operands);
        if self.has_masked_factor(node.body()) {
            result = self.unless_nan(result, id, &indices);
        }
        Some(self.graph.index(result, &indices))
    }

    fn has_masked_factor(&self, id: Id) -> bool {
        let is_product = |id: Id| matches!(self.graph[id].op, Op::Binary(Binary::Mul | Binary::Scale));
        self.graph.reachable(&[id], is_product).into_iter().any(|id| self.graph[id].op == Op::Binary(Binary::Scale))
    }

    /// The library does not know that a masked zero wins over a NaN. So if it gives any NaN, the sum is done as written.
    fn unless_nan(&mut self, product: Id, sum: Id, indices: &[Id]) -> Id {
        let graph = &mut *self.graph;
        let at = graph.new_indices(&graph.extents(indices));
        let (element, as_written) = (graph.index(product, &at), graph.substitute(sum, indices, &at));
        self.left_as_sums.insert(as_written);
        let is_number = graph.equal(element, element);
        let (is_sound, exact) = (graph.fold(Monoid::And, &at, is_number), graph.build(&at, as_written));
        graph.select(is_sound, product, exact)
    }

    fn factors(&self, id: Id, factors: &mut Vec<Id>) {
        match self.graph[id].op {
            Op::Binary(Binary::Mul | Binary::Scale) if factors.len() < 8 => {
                self.graph[id].operands.iter().for_each(|&operand| self.factors(operand, factors));
            }
            _ => factors.push(id),
        }
    }

    /// Puts the factors that use `column` on the right, and the others on the left.
    fn split(&self, factors: &[Id], outer: &[Id], column: Id) -> Option<(Vec<Id>, Vec<Id>, Axes)> {
        let (right, left): (Vec<Id>, Vec<Id>) =
            factors.iter().partition(|&&factor| self.graph[factor].depends_on(column));
        let uses = |side: &[Id], index: Id| side.iter().any(|&factor| self.graph[factor].depends_on(index));
        let used_by = |sides: (bool, bool)| -> Vec<Id> {
            outer.iter().copied().filter(|&index| (uses(&left, index), uses(&right, index)) == sides).collect()
        };
        let axes = Axes { batch: used_by((true, true)), rows: used_by((true, false)), columns: used_by((false, true)) };
        (!axes.rows.is_empty() && !axes.columns.is_empty()).then_some((left, right, axes))
    }

    fn count(&self, indices: &[Id]) -> Option<usize> {
        let size = |&index: &Id| usize::try_from(self.graph.known_int(self.graph.extent(index))?).ok();
        indices.iter().try_fold(1usize, |count, index| count.checked_mul(size(index)?))
    }

    /// The array that holds the product of some factors, and where its batches, rows and columns lie in it.
    fn operand(&mut self, factors: &[Id], groups: [&[Id]; 3], results: f64) -> Option<(Id, Strides)> {
        if let Some(view) = self.view(factors, groups) {
            return Some(view);
        }
        let indices = groups.concat();
        let [batch, rows, columns] = groups.map(|group| self.count(group).unwrap_or(0));
        let element = factors.iter().copied().reduce(|a, b| self.graph.mul(a, b))?;
        let array = self.graph.build(&indices, element);
        let fits = batch as f64 * rows as f64 * columns as f64 <= results.max(self.largest_read(element, &indices));
        fits.then_some((array, Strides { offset: 0, batch: rows * columns, row: columns, column: 1 }))
    }

    /// How many elements the program's own arrays give an expression. An operand may take as much memory again.
    fn largest_read(&mut self, element: Id, indices: &[Id]) -> f64 {
        let mut largest: f64 = 0.0;
        for id in self.graph.reachable(&[element], |id| self.graph[id].depends_on_any(indices)) {
            if self.graph[id].op == Op::Index {
                let array = self.graph[id].operands[0];
                let copies: Vec<Id> =
                    indices.iter().copied().filter(|&index| self.graph[array].depends_on(index)).collect();
                let size = self.graph.estimate_elements(&self.graph.shape(array));
                largest = largest.max(size * self.graph.estimate_count(&copies));
            }
        }
        largest
    }

    /// A single read that the library can follow by strides, with no copy.
    fn view(&mut self, factors: &[Id], groups: [&[Id]; 3]) -> Option<(Id, Strides)> {
        let &[read] = factors else { return None };
        let (Op::Index, [array, at @ ..]) = (self.graph[read].op, &self.graph[read].operands.clone()[..]) else {
            return None;
        };
        let shape = self.graph.shape(*array);
        if self.graph[*array].depends_on_any(&groups.concat())
            || at.iter().zip(&shape).any(|(&i, &n)| !self.graph.proves_within(i, n))
        {
            return None;
        }
        let mut address = self.graph.address(at, &shape);
        let mut strides = [0; 3];
        for (stride, group) in strides.iter_mut().zip(groups) {
            for (position, &index) in group.iter().enumerate().rev() {
                let (coefficient, rest) = address.linear_in(index)?;
                let coefficient = usize::try_from(coefficient).ok()?;
                if position + 1 == group.len() {
                    *stride = coefficient;
                }
                // The indices of a group must count through memory as one.
                (coefficient == *stride * self.count(&group[position + 1..])?).then_some(())?;
                address = rest;
            }
        }
        let [batch, row, column] = strides;
        let is_matrix =
            (column == 1 && row >= self.count(groups[2])?) || (row == 1 && column >= self.count(groups[1])?);
        let offset = usize::try_from(address.as_constant()?).ok()?;
        is_matrix.then_some((*array, Strides { offset, batch, row, column }))
    }
}
