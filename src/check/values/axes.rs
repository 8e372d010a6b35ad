//! Moving, merging and joining the axes of an array, or of an array of records.

use crate::check::checker::{Checked, Checker};
use crate::check::path::Complaint;
use crate::check::value::Value;
use crate::ir::{Binary, Id};

impl Checker<'_> {
    /// The array whose axes are the old ones in this order.
    pub fn permuted(&mut self, array: &Value, order: &[usize]) -> Value {
        let indices = self.graph.new_indices(&self.shape(array)[..order.len()]);
        let binders: Vec<Id> = order.iter().map(|&axis| indices[axis]).collect();
        self.reindex(array, &binders, &indices)
    }

    pub fn moved_axis(&mut self, array: &Value, from: usize, to: usize) -> Value {
        let mut order: Vec<usize> = (0..=from.max(to)).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        if from == to { array.clone() } else { self.permuted(array, &order) }
    }

    /// The vector of all items, in row-major order.
    pub fn flattened(&mut self, array: &Value) -> Value {
        let shape = self.shape(array);
        let count = self.element_count(&shape);
        self.facts.sizes.insert(count);
        if shape.len() == 1 { array.clone() } else { self.reshaped(array, &[count]) }
    }

    /// The array with `size` items along an axis, each from where `source` says. Each place is in range.
    pub fn resampled(
        &mut self,
        array: &Value,
        axis: usize,
        size: Id,
        source: impl FnOnce(&mut Self, Id) -> Id,
    ) -> Value {
        let shape = self.shape(array);
        let binders = self.graph.new_indices(&[&shape[..axis], &[size]].concat());
        let place = source(self, binders[axis]);
        let indices = [&binders[..axis], &[self.confine(place, shape[axis])]].concat();
        self.reindex(array, &binders, &indices)
    }

    /// The items of the first axis at each of `positions`, which are in range.
    pub fn items_at(&mut self, array: &Value, positions: Id) -> Value {
        let binders = self.graph.new_indices(&self.graph.shape(positions));
        let position = self.graph.index(positions, &binders);
        let position = self.confine(position, self.shape(array)[0]);
        self.reindex(array, &binders, &[position])
    }

    /// One or more arrays of one type, end to end along an axis.
    pub fn joined(&mut self, arrays: &[Value], axis: usize) -> Checked<Value> {
        if let [only] = arrays {
            return Ok(only.clone());
        }
        let (front, back) = arrays.split_at(arrays.len() / 2);
        let (front, back) = (self.joined(front, axis)?, self.joined(back, axis)?);
        let (split, rest) = (self.shape(&front)[axis], self.shape(&back)[axis]);
        let length = self.graph.add(split, rest);
        self.facts.sizes.insert(length);
        let mut leaves = Vec::new();
        for (first, second) in front.nodes().into_iter().zip(back.nodes()) {
            let (mut shape, others) = (self.graph.shape(first), self.graph.shape(second));
            for other in (0..shape.len()).filter(|&other| other != axis) {
                let start = format!("arrays that are joined must agree along axis {other}, but have sizes ");
                shape[other] = self.agree(shape[other], others[other], Complaint::new(&[&start, " and ", ""]))?;
            }
            shape[axis] = length;
            let indices = self.graph.new_indices(&shape);
            let places = [(first, indices[axis]), (second, self.graph.sub(indices[axis], split))];
            let [then, otherwise] = places.map(|(side, place)| {
                let mut at = indices.clone();
                at[axis] = place;
                let at: Vec<Id> =
                    at.into_iter().zip(self.graph.shape(side)).map(|(at, size)| self.confine(at, size)).collect();
                self.element(side, &at)
            });
            let is_first = self.graph.binary(Binary::Lt, indices[axis], split);
            let element = self.graph.select(is_first, then, otherwise);
            leaves.push(self.graph.build(&indices, element));
        }
        Ok(front.with_nodes(0, &mut leaves.into_iter()))
    }
}
