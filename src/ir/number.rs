//! Real and complex arithmetic under one name, for the arrays of linear algebra, where a last axis of 2 holds the parts.

use super::{Binary, Graph, Id, Monoid, Unary};

#[derive(Clone, Copy, Debug)]
pub struct Number {
    pub re: Id,
    pub im: Option<Id>,
}

impl Number {
    pub fn read(graph: &mut Graph, array: Id, indices: &[Id]) -> Self {
        if graph[array].rank == indices.len() {
            return Number { re: graph.index(array, indices), im: None };
        }
        let [re, im] = [0, 1].map(|part| {
            let part = graph.int(part);
            graph.index(array, &[indices, &[part]].concat())
        });
        Number { re, im: Some(im) }
    }

    /// The indices of a scalar of the array that [`Number::build`] makes, and that scalar.
    pub fn spread(self, graph: &mut Graph, indices: &[Id]) -> (Vec<Id>, Id) {
        let Some(im) = self.im else { return (indices.to_vec(), self.re) };
        let parts = graph.int(2);
        let part = graph.new_index(parts);
        ([indices, &[part]].concat(), graph.pick(part, &[self.re, im]))
    }

    pub fn build(self, graph: &mut Graph, indices: &[Id]) -> Id {
        let (indices, element) = self.spread(graph, indices);
        graph.build(&indices, element)
    }

    pub fn map(self, mut each: impl FnMut(Id) -> Id) -> Self {
        Number { re: each(self.re), im: self.im.map(each) }
    }

    /// Both are real, or both are complex.
    pub fn zip(self, other: Self, mut each: impl FnMut(Id, Id) -> Id) -> Self {
        Number { re: each(self.re, other.re), im: self.im.zip(other.im).map(|(a, b)| each(a, b)) }
    }

    /// A scalar of any type, as a number of this one's type.
    pub fn like(self, graph: &mut Graph, value: Id) -> Self {
        let ty = graph[self.re].ty;
        Number { re: graph.cast(value, ty), im: self.im.map(|_| graph.zero(ty)) }
    }

    pub fn constant_like(self, graph: &mut Graph, value: i64) -> Self {
        let value = graph.int(value);
        self.like(graph, value)
    }

    pub fn select(graph: &mut Graph, condition: Id, then: Self, otherwise: Self) -> Self {
        then.zip(otherwise, |then, otherwise| graph.select(condition, then, otherwise))
    }

    pub fn pick(graph: &mut Graph, position: Id, options: &[Self]) -> Self {
        let real_parts: Vec<Id> = options.iter().map(|option| option.re).collect();
        let imaginary_parts: Option<Vec<Id>> = options.iter().map(|option| option.im).collect();
        Number { re: graph.pick(position, &real_parts), im: imaginary_parts.map(|parts| graph.pick(position, &parts)) }
    }

    pub fn minus(self, graph: &mut Graph, other: Self) -> Self {
        self.zip(other, |a, b| graph.sub(a, b))
    }

    pub fn negated(self, graph: &mut Graph) -> Self {
        self.map(|part| graph.unary(Unary::Neg, part))
    }

    pub fn conjugate(self, graph: &mut Graph) -> Self {
        Number { im: self.im.map(|im| graph.unary(Unary::Neg, im)), ..self }
    }

    pub fn times(self, graph: &mut Graph, other: Self) -> Self {
        self.sum_of_products(graph, Binary::Mul, other, &[])
    }

    /// The sum over `indices` of the product, with `multiply` for real products. Each of those has a sum of its own, so
    /// that it can be found to be a matrix product.
    pub fn sum_of_products(self, graph: &mut Graph, multiply: Binary, other: Self, indices: &[Id]) -> Self {
        let mut sum = |a: Id, b: Id| {
            let term = graph.binary(multiply, a, b);
            graph.fold(Monoid::Add, indices, term)
        };
        let Some((a, b)) = self.im.zip(other.im) else { return Number { re: sum(self.re, other.re), im: None } };
        let sums = [sum(self.re, other.re), sum(a, b), sum(self.re, b), sum(a, other.re)];
        Number { re: graph.sub(sums[0], sums[1]), im: Some(graph.add(sums[2], sums[3])) }
    }

    pub fn over(self, graph: &mut Graph, divisor: Self) -> Self {
        if divisor.im.is_none() {
            return self.map(|part| graph.div(part, divisor.re));
        }
        // Scaling keeps the squares in range.
        let scale = divisor.size(graph);
        let scaled = divisor.map(|part| graph.div(part, scale)).conjugate(graph);
        let norm = divisor.times(graph, scaled).re;
        let quotient = self.times(graph, scaled).map(|part| graph.div(part, norm));
        // A number over itself is exactly 1, so that a repeated row leaves a pivot of 0.
        let (difference, one) = (self.minus(graph, divisor).size(graph), self.constant_like(graph, 1));
        let (zero, is_defined) = (graph.zero(graph[scale].ty), graph.less(difference, scale));
        let is_same = graph.equal(difference, zero);
        let is_same = graph.and(is_same, is_defined);
        Number::select(graph, is_same, one, quotient)
    }

    /// What pivots are chosen by.
    pub fn size(self, graph: &mut Graph) -> Id {
        let sizes = self.map(|part| graph.unary(Unary::Abs, part));
        sizes.im.map_or(sizes.re, |im| graph.add(sizes.re, im))
    }

    pub fn is_zero(self, graph: &mut Graph) -> Id {
        let (size, zero) = (self.size(graph), graph.zero(graph[self.re].ty));
        graph.equal(size, zero)
    }

    /// Itself, or 1 in place of 0.
    pub fn as_divisor(self, graph: &mut Graph) -> Self {
        let (is_zero, one) = (self.is_zero(graph), self.constant_like(graph, 1));
        Number::select(graph, is_zero, one, self)
    }
}
