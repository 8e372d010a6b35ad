//! Arrays: taking items out, putting items together, and working element by element.

use std::sync::Arc;

use shimmer_runtime::bytes::Bytes;

use crate::check::checker::{Checked, Checker};
use crate::check::path::Complaint;
use crate::check::value::{Grade, Tensor, Value};
use crate::ir::{Binary, Constant, Id, Monoid, Scalar, Scatter};

/// A constant array with more elements than this is data, rather than a choice among scalars.
const LONGEST_CHOICE: usize = 9;

type OnScalars<'f, 'c> = &'f mut dyn FnMut(&mut Checker<'c>, &[Tensor]) -> Checked<Tensor>;

impl<'c> Checker<'c> {
    /// One element of a node. That of a range is arithmetic, so that its bounds are known.
    pub fn element(&mut self, array: Id, indices: &[Id]) -> Id {
        match (self.facts.ranges.get(&array), indices) {
            (Some(&(start, step)), &[index]) => {
                let offset = self.graph.mul(index, step);
                self.graph.add(start, offset)
            }
            _ => self.graph.index(array, indices),
        }
    }

    pub fn range(&mut self, start: Id, step: Id, count: Id) -> Value {
        let size = self.size(count);
        let array = self.graph.build_with(&[size], |graph, index| {
            let offset = graph.mul(index[0], step);
            graph.add(start, offset)
        });
        self.facts.ranges.insert(array, (start, step));
        array.into()
    }

    /// The array over `binders` of the items of `value` at `indices`, which are in range.
    pub fn reindex(&mut self, value: &Value, binders: &[Id], indices: &[Id]) -> Value {
        if binders.is_empty() && indices.is_empty() {
            return value.clone();
        }
        value.map_nodes(binders.len() as isize - indices.len() as isize, |node| {
            let rest = self.graph.shape(node).split_off(indices.len());
            let rest = self.graph.new_indices(&rest);
            let element = self.element(node, &[indices, &rest].concat());
            self.graph.build(&[binders, &rest].concat(), element)
        })
    }

    /// The item at `indices` of the first axes, which are in range.
    pub fn item(&mut self, value: &Value, indices: &[Id]) -> Value {
        self.reindex(value, &[], indices)
    }

    /// The array of what `item` is at each setting of `indices`.
    pub fn gather(&mut self, indices: &[Id], item: &Value) -> Checked<Value> {
        if indices.is_empty() {
            return Ok(item.clone());
        }
        if !item.is_data() {
            return self.fail(format!("an array cannot hold what this gives, which is {}", self.a_value(item)));
        }
        let (item, always) = (self.firm(item), self.graph.bool(true));
        let item = self.rectangular(&item, indices, always)?;
        Ok(self.reindex(&item, indices, &[]))
    }

    /// The array of a shape, from a function of its indices.
    pub fn generate(&mut self, shape: &[Id], item: impl FnOnce(&mut Self, &[Id]) -> Checked<Value>) -> Checked<Value> {
        let indices = self.graph.new_indices(shape);
        let item = self.within(&indices, |this| item(this, &indices))?;
        self.gather(&indices, &item)
    }

    /// Applies a function of scalars element by element, and field by field.
    pub fn elementwise(&mut self, operands: &[Value], function: OnScalars<'_, 'c>) -> Checked<Value> {
        if let Some(other) = operands.iter().find(|value| matches!(value, Value::Function(_) | Value::Nothing)) {
            return match other {
                Value::Function(_) => self.refuse("a function stands where a value is needed", "call it, as in `f(x)`"),
                _ => self.fail("a value is needed here, but the function gives none"),
            };
        }
        let groups = || operands.iter().filter_map(Value::as_group);
        if let Some(first) = groups().next().filter(|_| groups().all(|group| group.rank == 0)) {
            let mut columns = Vec::new();
            for operand in operands {
                let parts = operand.as_group().map(|group| first.matching(group));
                let Some(parts) = parts.unwrap_or_else(|| Some(vec![operand.clone(); first.parts.len()])) else {
                    let (a, b) = (self.type_name(&Value::Group(first.clone())), self.type_name(operand));
                    return self.fail(format!("`{a}` and `{b}` do not have the same parts"));
                };
                columns.push(parts);
            }
            let parts = (0..first.parts.len()).map(|position| {
                let row: Vec<Value> = columns.iter().map(|parts| parts[position].clone()).collect();
                self.elementwise(&row, function)
            });
            return Ok(first.with_parts(parts.collect::<Checked<_>>()?));
        }
        let shapes: Vec<Vec<Id>> = operands.iter().map(|operand| self.shape(operand)).collect();
        if shapes.iter().all(Vec::is_empty) {
            let scalars: Vec<Tensor> = operands.iter().filter_map(Value::as_tensor).collect();
            return Ok(function(self, &scalars)?.into());
        }
        let shape = self.broadcast(&shapes)?;
        self.generate(&shape, |this, indices| {
            let item = |(operand, shape): (&Value, &Vec<Id>)| {
                let at = this.stretch(shape, indices);
                this.item(operand, &at)
            };
            let items: Vec<Value> = operands.iter().zip(&shapes).map(item).collect();
            this.elementwise(&items, function)
        })
    }

    /// [`Self::elementwise`] of one value.
    pub fn each_scalar(
        &mut self,
        value: &Value,
        mut function: impl FnMut(&mut Self, Tensor) -> Checked<Tensor>,
    ) -> Checked<Value> {
        self.elementwise(std::slice::from_ref(value), &mut |this, scalars| function(this, scalars[0]))
    }

    /// [`Self::elementwise`] of two values.
    pub fn each_pair(
        &mut self,
        a: &Value,
        b: &Value,
        mut function: impl FnMut(&mut Self, Tensor, Tensor) -> Checked<Tensor>,
    ) -> Checked<Value> {
        self.elementwise(&[a.clone(), b.clone()], &mut |this, scalars| function(this, scalars[0], scalars[1]))
    }

    /// `[]`, which takes its type from what is first put in it.
    pub fn blank(&mut self) -> Value {
        let none = self.graph.int(0);
        Tensor { grade: Grade::Literal, ..Tensor::fixed(self.graph.zeros(Scalar::I64, &[none])) }.into()
    }

    pub fn is_blank(&self, value: &Value) -> bool {
        value.as_tensor().is_some_and(|tensor| tensor.grade == Grade::Literal && self.graph[tensor.re].rank > 0)
    }

    /// An array with no items, of the type of `array`.
    pub fn empty_like(&mut self, array: &Value) -> Value {
        array.map_nodes(0, |node| {
            let mut shape = self.graph.shape(node);
            shape[0] = self.graph.int(0);
            self.graph.zeros(self.graph[node].ty, &shape)
        })
    }

    /// The array of these items, which must have one type and one shape.
    pub fn stack(&mut self, items: &[Value]) -> Checked<Value> {
        if items.is_empty() {
            return Ok(self.blank());
        }
        if let Some(other) = items.iter().find(|item| !item.is_data()) {
            let message = format!("an array cannot hold `{}`", self.type_name(other));
            return self.refuse(message, "a tuple, `(a, b)`, or a record can hold values of any type");
        }
        let items = self.unify_all(items, "the items of an array")?;
        let items: Vec<Value> = items.iter().map(|item| self.firm(item)).collect();
        let nodes: Vec<Vec<Id>> = items.iter().map(Value::nodes).collect();
        let columns = (0..nodes[0].len()).map(|leaf| self.stack_nodes(nodes.iter().map(|item| item[leaf]).collect()));
        let columns = columns.collect::<Checked<Vec<Id>>>()?;
        Ok(items[0].with_nodes(1, &mut columns.into_iter()))
    }

    fn stack_nodes(&mut self, items: Vec<Id>) -> Checked<Id> {
        let mut shape = self.graph.shape(items[0]);
        for &item in &items[1..] {
            for (size, own) in shape.iter_mut().zip(self.graph.shape(item)) {
                let complaint = Complaint::new(&["the items of an array must have one size, not ", " and ", ""]);
                *size = self.agree(*size, own, complaint.help("a tuple, `(a, b)`, can hold arrays of any sizes"))?;
            }
        }
        shape.insert(0, self.graph.int(items.len() as i64));
        let constants = |item: &Id| match self.graph.as_constant(*item) {
            Some(constant) => Some(vec![constant]),
            None => self.facts.literals.get(item).cloned(),
        };
        let is_rectangular = items.iter().all(|&item| self.graph.shape(item) == shape[1..]);
        if let Some(elements) = items.iter().map(constants).collect::<Option<Vec<_>>>().filter(|_| is_rectangular) {
            return self.constant_array(&shape, elements.concat());
        }
        let indices = self.graph.new_indices(&shape);
        let option = |item: Id| {
            let own = self.graph.shape(item);
            let at: Vec<Id> = indices[1..].iter().zip(own).map(|(&index, size)| self.confine(index, size)).collect();
            self.element(item, &at)
        };
        let options: Vec<Id> = items.into_iter().map(option).collect();
        let element = self.graph.pick(indices[0], &options);
        Ok(self.graph.build(&indices, element))
    }

    /// `elements` are in row-major order, and there is at least one.
    fn constant_array(&mut self, shape: &[Id], elements: Vec<Constant>) -> Checked<Id> {
        let ty = elements[0].ty;
        let array = if elements.len() <= LONGEST_CHOICE {
            self.graph.build_with(shape, |graph, indices| {
                let options: Vec<Id> = elements.iter().map(|&element| graph.constant(element)).collect();
                let position = graph.flat_position(indices, shape);
                graph.pick(position, &options)
            })
        } else {
            let bytes = elements.iter().flat_map(|element| element.bits.to_le_bytes().into_iter().take(ty.bytes()));
            match Bytes::from_slice(&bytes.collect::<Vec<u8>>()) {
                Ok(bytes) => self.graph.table(ty, shape, Arc::new(bytes)),
                Err(error) => return self.fail(error.to_string()),
            }
        };
        self.facts.literals.insert(array, elements);
        Ok(array)
    }

    /// The settings of `indices` at which `when` holds, in order: a new index over them, and each old one in its terms.
    /// An extent may depend on the indices before it.
    pub fn chosen(&mut self, indices: &[Id], mut when: Id) -> (Id, Vec<Id>) {
        let longest = |(axis, &index): (usize, &Id)| match self.graph.extent(index) {
            extent if self.graph[extent].depends_on_any(indices) => {
                let greatest = self.graph.fold(Monoid::Max, &indices[..axis], extent);
                self.graph.with(Binary::Max, greatest, 0)
            }
            extent => extent,
        };
        let bounds: Vec<Id> = indices.iter().enumerate().map(longest).collect();
        let total = self.graph.product(&bounds);
        let position = self.graph.new_index(total);
        let (settings, is_inside) = self.setting_at(position, indices, &bounds);
        when = self.graph.substitute(when, indices, &settings);
        when = self.graph.and(is_inside, when);

        let counted = self.graph.cast(when, Scalar::I64);
        let count = self.graph.fold(Monoid::Add, &[position], counted);
        self.facts.sizes.insert(count);
        let running = self.graph.scan(Monoid::Add, &[position], counted);
        let so_far = self.graph.index(running, &[position]);
        let (base, slot) = (self.graph.zeros(Scalar::I64, &[count]), self.graph.with(Binary::Sub, so_far, 1));
        let scatter =
            Scatter { combine: None, binders: vec![position], base, when, value: position, indices: vec![slot] };
        let positions = self.graph.scatter(scatter);

        let index = self.graph.new_index(count);
        let position = self.graph.index(positions, &[index]);
        (index, self.setting_at(position, indices, &bounds).0)
    }

    /// The setting of `indices` at a position in the box of `bounds`, and whether each is under its own extent.
    fn setting_at(&mut self, position: Id, indices: &[Id], bounds: &[Id]) -> (Vec<Id>, Id) {
        let (mut settings, mut is_inside) = (self.graph.unflatten(position, bounds), self.graph.bool(true));
        for axis in 0..indices.len() {
            let extent = self.graph.substitute(self.graph.extent(indices[axis]), &indices[..axis], &settings[..axis]);
            if extent != bounds[axis] {
                let is_under = self.graph.less(settings[axis], extent);
                is_inside = self.graph.and(is_inside, is_under);
                settings[axis] = self.confine(settings[axis], extent);
            }
        }
        (settings, is_inside)
    }

    /// The vector of what `item` is at each setting of `indices` at which `when` holds.
    pub fn gather_where(&mut self, indices: &[Id], when: Id, item: &Value) -> Checked<Value> {
        let item = self.rectangular(item, indices, when)?;
        let (index, settings) = self.chosen(indices, when);
        let item = self.substitute(&item, indices, &settings);
        self.gather(&[index], &item)
    }

    pub fn substitute(&mut self, value: &Value, params: &[Id], values: &[Id]) -> Value {
        value.with_nodes(0, &mut self.graph.substitute_all(&value.nodes(), params, values).into_iter())
    }
}
