//! The operands of a library: reads that it can follow by strides, and the room that there is for copies.

use crate::ir::{Graph, Id, Op, Polynomial, Scalar};

/// Where a read finds its element, as `offset + ∑ strides × indices`.
pub struct Strided {
    pub array: Id,
    pub offset: Polynomial,
    pub strides: Vec<Polynomial>,
}

impl Strided {
    /// If the node is a read that is linear in the indices, and sure to be in range.
    pub fn of(graph: &mut Graph, read: Id, indices: &[Id]) -> Option<Strided> {
        let (Op::Index, [array, at @ ..]) = (graph[read].op, &graph[read].operands.clone()[..]) else { return None };
        let shape = graph.shape(*array);
        if graph[*array].depends_on_any(indices) || at.iter().zip(&shape).any(|(&i, &n)| !graph.proves_within(i, n)) {
            return None;
        }
        let (mut offset, mut strides) = (Polynomial::default(), vec![Polynomial::default(); indices.len()]);
        for (mut monomial, coefficient) in graph.address(at, &shape).terms {
            let index = monomial.iter().position(|atom| indices.contains(atom)).map(|at| monomial.remove(at));
            if monomial.iter().any(|&atom| graph[atom].depends_on_any(indices)) {
                return None;
            }
            let axis = indices.iter().position(|&other| Some(other) == index);
            axis.map_or(&mut offset, |axis| &mut strides[axis]).terms.insert(monomial, coefficient);
        }
        Some(Strided { array: *array, offset, strides })
    }

    /// A new array of the element, with an axis for each of `axes`. Its strides are given for `indices`.
    pub fn copy(graph: &mut Graph, element: Id, axes: &[Id], indices: &[Id]) -> Strided {
        let array = graph.build(axes, element);
        Strided::dense(graph, array, axes, indices)
    }

    pub fn dense(graph: &mut Graph, array: Id, axes: &[Id], indices: &[Id]) -> Strided {
        let shape = graph.extents(axes);
        let stride = |index: &Id| match axes.iter().position(|axis| axis == index) {
            Some(axis) => {
                let count = graph.product(&shape[axis + 1..]);
                graph.polynomial(count)
            }
            None => Polynomial::default(),
        };
        Strided { array, offset: Polynomial::default(), strides: indices.iter().map(stride).collect() }
    }
}

/// How many elements the program's own arrays give an expression. A copy may take as much memory again.
pub fn largest_read(graph: &Graph, element: Id, indices: &[Id]) -> f64 {
    let mut largest: f64 = 0.0;
    for id in graph.reachable(&[element], |id| graph[id].depends_on_any(indices)) {
        if graph[id].op == Op::Index {
            let array = graph[id].operands[0];
            let copies: Vec<Id> = indices.iter().copied().filter(|&index| graph[array].depends_on(index)).collect();
            largest = largest.max(graph.estimate_elements(&graph.shape(array)) * graph.estimate_count(&copies));
        }
    }
    largest
}

/// The fewest settings that the indices can have, if they have any.
pub fn least_count(graph: &Graph, indices: &[Id]) -> f64 {
    indices.iter().map(|&index| graph[graph.extent(index)].interval.low.max(1) as f64).product()
}

pub fn is_half(ty: Scalar) -> bool {
    matches!(ty, Scalar::F16 | Scalar::Bf16)
}

/// The `f16` or `bf16` that the node is, or that it widens.
pub fn as_half(graph: &Graph, id: Id) -> Option<Id> {
    let narrow = if graph[id].op == Op::Cast && graph[id].ty == Scalar::F32 { graph[id].operands[0] } else { id };
    is_half(graph[narrow].ty).then_some(narrow)
}
