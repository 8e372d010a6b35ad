//! Builds the nodes of linear algebra. [`Algebra`] says how their arrays are laid out.

use shimmer_runtime::attention::{ATTENTION_INPUTS, Extents};
use shimmer_runtime::device::Product;

use super::{Algebra, Binary, Graph, Id, Library, Monoid, Number, Op};

/// A node that factors square matrices. It stands for those matrices: derivatives look through it.
#[derive(Clone, Debug)]
pub struct Factors {
    pub id: Id,
    pub complex: bool,
    pub batch: Vec<Id>,
    /// The number of rows.
    pub size: Id,
}

impl Graph {
    /// What a `Product` multiplies.
    pub fn library_product(&self, id: Id) -> Product<Id> {
        let operands = &self[id].operands;
        Product::from_figures(self[operands[0]].ty, self[id].ty, &operands[2..])
    }

    /// The sizes and strides of an `Attention`.
    pub fn attention_extents(&self, id: Id) -> Extents<Id> {
        Extents::from_figures(&self[id].operands[ATTENTION_INPUTS..])
    }

    /// Only `Substitute` has `factors`.
    pub fn algebra(&mut self, routine: Algebra, data: Id, factors: Option<Id>) -> Id {
        let operands: Vec<Id> = [data].into_iter().chain(factors).chain(self.shape(data)).collect();
        self.intern(Op::Library(Library::Algebra(routine)), self[data].ty, &operands)
    }

    /// The shape of a routine's array, without the axis of a complex number's parts.
    pub fn shape_in_numbers(&mut self, array: Id, complex: bool) -> Vec<Id> {
        let mut shape = self.shape(array);
        shape.truncate(shape.len() - usize::from(complex));
        shape
    }
}

impl Factors {
    /// Factors a stack of square matrices, which lie by columns.
    pub fn new(graph: &mut Graph, matrices: Id, complex: bool) -> Self {
        let stack = Factors::of(graph, matrices, complex);
        let mut operands = [vec![matrices], graph.shape(matrices)].concat();
        operands[1 + stack.batch.len()] = graph.with(Binary::Add, stack.size, 1);
        Factors { id: graph.intern(Op::Library(Library::Factors { complex }), graph[matrices].ty, &operands), ..stack }
    }

    /// Describes factors that are already an array.
    pub fn of(graph: &mut Graph, id: Id, complex: bool) -> Self {
        let mut batch = graph.shape_in_numbers(id, complex);
        let size = batch.split_off(batch.len() - 2)[1];
        Factors { id, complex, batch, size }
    }

    /// The array that was factored.
    pub fn matrix(&self, graph: &Graph) -> Id {
        graph[self.id].operands[0]
    }

    pub fn entry(&self, graph: &mut Graph, item: &[Id], row: Id, column: Id) -> Number {
        Number::read(graph, self.id, &[item, &[column, row]].concat())
    }

    /// An entry of the factors, or of their conjugate transpose.
    pub fn oriented_entry(&self, graph: &mut Graph, item: &[Id], row: Id, column: Id, adjoint: bool) -> Number {
        if adjoint {
            self.entry(graph, item, column, row).conjugate(graph)
        } else {
            self.entry(graph, item, row, column)
        }
    }

    /// The row that a step swapped with its own, as a float.
    pub fn swap(&self, graph: &mut Graph, item: &[Id], step: Id) -> Id {
        self.entry(graph, item, step, self.size).re
    }

    pub fn is_singular(&self, graph: &mut Graph, item: &[Id]) -> Id {
        let step = graph.new_index(self.size);
        let is_zero = self.entry(graph, item, step, step).is_zero(graph);
        graph.fold(Monoid::Or, &[step], is_zero)
    }

    pub fn solve(&self, graph: &mut Graph, vectors: Id, adjoint: bool) -> Id {
        graph.algebra(Algebra::Substitute { complex: self.complex, adjoint }, vectors, Some(self.id))
    }

    /// By columns, like every matrix here.
    pub fn inverse(&self, graph: &mut Graph) -> Id {
        let (ty, at) = (graph[self.id].ty, graph.new_indices(&[&self.batch[..], &[self.size, self.size]].concat()));
        let is_diagonal = graph.equal(at[at.len() - 2], at[at.len() - 1]);
        let entry = Number { re: graph.cast(is_diagonal, ty), im: self.complex.then(|| graph.zero(ty)) };
        let identity = entry.build(graph, &at);
        self.solve(graph, identity, false)
    }

    pub fn determinant(&self, graph: &mut Graph) -> Id {
        let parts = self.complex.then(|| graph.int(2));
        let operands: Vec<Id> = [self.id].iter().chain(&self.batch).chain(&parts).copied().collect();
        graph.intern(Op::Library(Library::Determinant { complex: self.complex }), graph[self.id].ty, &operands)
    }
}
