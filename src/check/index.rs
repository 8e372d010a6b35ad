//! Subscripts and fields: which part of a value they name.

use super::checker::{Checked, Checker};
use super::insight::Note;
use super::mentions::{bare_name, without_parentheses};
use super::path::Complaint;
use super::suggest;
use super::value::{Group, Operand, Value};
use crate::ir::{Binary, Id, Scalar};
use crate::source::Span;
use crate::syntax::normalize;
use crate::syntax::tree::{Expr, ExprKind, Subscript, UnaryOp};

/// An index or a bound. One that is negated as written counts from the end, and `operand` is what follows the minus.
#[derive(Clone)]
pub struct Position {
    pub operand: Operand,
    pub from_end: bool,
}

/// A subscript whose expressions have been checked.
#[derive(Clone)]
pub enum Key {
    NewAxis,
    Slice { start: Option<Position>, end: Option<Position>, step: Option<Position> },
    At(Position),
}

/// Some items of an array: for each setting of `binders`, the one at `indices` of its first axes.
#[derive(Clone, Default)]
pub struct Selection {
    pub binders: Vec<Id>,
    pub indices: Vec<Id>,
    /// Whether two settings may give one item.
    pub repeats: bool,
}

/// An axis that is indexed by integers, which line up with those of the other such axes.
struct Picked {
    axis: usize,
    integers: Value,
    /// What follows the minus, if they count from the end.
    from_end: Option<Span>,
    is_checked: bool,
}

const FROM_END_HELP: &str =
    "indices count from 0, and only one that is negated as written, such as `x[-1]`, counts from the end";

impl Checker<'_> {
    pub fn index_expr(&mut self, base: &Expr, subscripts: &[Subscript]) -> Checked<Value> {
        let (base, keys) = (self.operand(base), self.keys(subscripts));
        let (base, keys) = (base?, keys?);
        if let Some(group) = base.value.as_group()
            && let Some(position) = self.part_named_by(group, &keys, base.span)?
        {
            return Ok(group.parts[position].clone());
        }
        let selection = self.select(&self.shape(&base.value), &keys, &base)?;
        Ok(self.reindex(&base.value, &selection.binders, &selection.indices))
    }

    pub fn field(&mut self, base: &Operand, name: &str, span: Span) -> Checked<Value> {
        match &base.value {
            Value::Group(group)
                if group.names.is_some() && (name != "T" || group.rank < 2 || group.field(name).is_some()) =>
            {
                Ok(group.parts[self.field_position(group, name, span, base.span)?].clone())
            }
            _ if name == "T" => self.transpose(base, None),
            other => self.has_no_fields(other, name, span, base.span),
        }
    }

    pub fn has_no_fields<T>(&mut self, value: &Value, name: &str, span: Span, base: Span) -> Checked<T> {
        let text = self.quote(base);
        let message = format!("`{text}` is {}, so it has no field `{name}`", self.a_value(value));
        match super::builtins::find(name).is_some() || super::modules::prelude_names().any(|own| own == name) {
            true => self.refuse_at(span, message, format!("write `{name}({text})`")),
            false => self.fail_at(span, message),
        }
    }

    pub fn field_position(&mut self, record: &Group, name: &str, span: Span, base: Span) -> Checked<usize> {
        let names = || record.fields().map(|(name, _)| &**name);
        // A column's name is as the file spells it, which may not be the normal spelling.
        if let Some(position) = record.position(name).or_else(|| names().position(|own| *normalize(own) == *name)) {
            record.names.iter().for_each(|names| self.note(|| Note::Field(span, names[position].clone())));
            return Ok(position);
        }
        let message = format!("`{}` has no field `{name}`", self.quote(base));
        self.refuse_at(span, message, suggest::among(name, names(), "fields"))
    }

    /// The text of a subscript such as `["Body mass (g)"]`.
    pub fn text_key(&self, keys: &[Key]) -> Option<(String, Span)> {
        let [Key::At(Position { operand, from_end: false })] = keys else { return None };
        Some((self.known_text(&operand.value)?, operand.span))
    }

    /// The field or the item of a tuple that a subscript names, unless it selects from an array.
    pub fn part_named_by(&mut self, group: &Group, keys: &[Key], base: Span) -> Checked<Option<usize>> {
        if let Some((name, span)) = self.text_key(keys).filter(|_| group.names.is_some()) {
            return self.field_position(group, &name, span, base).map(Some);
        }
        let ([Key::At(Position { operand, from_end })], None, 0) = (keys, &group.names, group.rank) else {
            return Ok(None);
        };
        let (written, count) = (self.known_integer(operand, "an index into a tuple")?, group.parts.len());
        let position = if *from_end { (count as i64).saturating_sub(written) } else { written };
        match usize::try_from(position).ok().filter(|&position| position < count) {
            Some(position) => Ok(Some(position)),
            None => self.fail(format!("this index is out of range: `{}` has {count} items", self.quote(base))),
        }
    }

    pub fn keys(&mut self, subscripts: &[Subscript]) -> Checked<Vec<Key>> {
        self.all(subscripts, |this, subscript| {
            Ok(match subscript {
                Subscript::At(expr) if this.is_new_axis(expr) => Key::NewAxis,
                Subscript::At(expr) => Key::At(this.position(expr)?),
                Subscript::Slice { start, end, step, .. } => {
                    let [start, end, step] =
                        [start, end, step].map(|bound| bound.as_ref().map(|bound| this.position(bound)).transpose());
                    Key::Slice { start: start?, end: end?, step: step? }
                }
                Subscript::Ranged { index, .. } => {
                    let operand = Operand { value: this.read(&index.name, index.span)?, span: index.span };
                    Key::At(Position { operand, from_end: false })
                }
            })
        })
    }

    pub fn is_new_axis(&self, expr: &Expr) -> bool {
        bare_name(expr).is_some_and(|name| &**name == "newaxis" && self.find(name).is_none())
    }

    fn position(&mut self, expr: &Expr) -> Checked<Position> {
        Ok(match &without_parentheses(expr).kind {
            ExprKind::Unary { op: UnaryOp::Negate, operand } => {
                Position { operand: self.operand(operand)?, from_end: true }
            }
            _ => Position { operand: self.operand(expr)?, from_end: false },
        })
    }

    /// The array of `bool` that a key is, if it is one.
    pub fn mask_of(&self, key: &Key) -> Option<Id> {
        let Key::At(Position { operand, from_end: false }) = key else { return None };
        let node = operand.value.as_tensor()?.re;
        (self.graph[node].ty == Scalar::Bool && self.graph[node].rank > 0).then_some(node)
    }

    /// Indices over the first axes of `shape`, and the element of `mask` there.
    pub fn under_mask(&mut self, mask: Id, shape: &[Id], base: Span) -> Checked<(Vec<Id>, Id)> {
        let middle = format!(" items, but `{}` has ", self.quote(base));
        let (mut indices, mut at) = (Vec::new(), Vec::new());
        for (own, &size) in self.graph.shape(mask).into_iter().zip(shape) {
            self.agree(own, size, Complaint::new(&["the mask has ", &middle, ""]))?;
            let index = self.graph.new_index(size);
            indices.push(index);
            at.push(self.confine(index, own));
        }
        Ok((indices, self.graph.index(mask, &at)))
    }

    /// What `keys` select from an array of this shape, by NumPy's rules.
    pub fn select(&mut self, shape: &[Id], keys: &[Key], base: &Operand) -> Checked<Selection> {
        let width = |key: &Key| match key {
            Key::NewAxis => 0,
            _ => self.mask_of(key).map_or(1, |mask| self.graph[mask].rank),
        };
        let needed: usize = keys.iter().map(width).sum();
        if needed > shape.len() || matches!(base.value, Value::Function(_)) {
            return self.too_many_indices(needed, shape.len(), base);
        }
        let (mut selection, mut picked) = (Selection::default(), Vec::new());
        // The axes of arrays of indices stand where those did, or first if a slice parts them.
        let mut places = Vec::new();
        for key in keys {
            let axis = selection.indices.len();
            match key {
                Key::NewAxis => {
                    let one = self.graph.int(1);
                    selection.binders.push(self.graph.new_index(one));
                }
                Key::Slice { start, end, step } => {
                    let (binder, index) = self.slice(shape[axis], start.as_ref(), end.as_ref(), step.as_ref())?;
                    selection.binders.push(binder);
                    selection.indices.push(index);
                }
                Key::At(position) => {
                    places.push(selection.binders.len());
                    for each in self.picked(key, position, &shape[axis..], base.span)? {
                        let is_distinct =
                            |node: &Id| self.graph[*node].rank == 0 || self.facts.ranges.contains_key(node);
                        selection.repeats |= !each.is_checked && !each.integers.nodes().iter().all(is_distinct);
                        picked.push(Picked { axis: selection.indices.len(), ..each });
                        selection.indices.push(shape[axis]);
                    }
                }
            }
        }
        let shapes: Vec<Vec<Id>> = picked.iter().map(|each| self.shape(&each.integers)).collect();
        let common = self.broadcast(&shapes)?;
        let binders = self.graph.new_indices(&common);
        for (each, own) in picked.iter().zip(&shapes) {
            let at = self.stretch(own, &binders);
            let integer = self.element(each.integers.nodes()[0], &at);
            selection.indices[each.axis] = match each.is_checked {
                true => integer,
                false => {
                    self.within(&binders, |this| this.index_in(integer, each.from_end, shape[each.axis], base.span))
                }
            };
        }
        let place = places.first().copied().filter(|first| places.iter().all(|place| place == first)).unwrap_or(0);
        selection.binders.splice(place..place, binders);
        Ok(selection)
    }

    fn too_many_indices<T>(&mut self, needed: usize, rank: usize, base: &Operand) -> Checked<T> {
        let (text, found) = (self.quote(base.span), self.a_value(&base.value));
        match &base.value {
            Value::Function(_) => self.refuse(format!("`{text}` is a function"), format!("call it as `{text}(…)`")),
            Value::Group(Group { names: Some(_), rank: 0, .. }) => self.refuse(
                format!("`{text}` is {found}, which cannot be indexed"),
                format!("name a field, or make an array of records with `table({text})`"),
            ),
            _ if rank == 0 => self.fail(format!("`{text}` is {found}, which cannot be indexed")),
            _ => self.fail(format!("`{text}` is {found}, so it takes at most {rank} of these {needed} indices")),
        }
    }

    /// The integers that a key stands for, on each axis that it takes.
    fn picked(&mut self, key: &Key, position: &Position, shape: &[Id], base: Span) -> Checked<Vec<Picked>> {
        let Position { operand, from_end } = position;
        if let Some(mask) = self.mask_of(key) {
            let (indices, when) = self.under_mask(mask, shape, base)?;
            let (index, settings) = self.chosen(&indices, when);
            let picked = |setting| Picked {
                axis: 0,
                integers: self.graph.build(&[index], setting).into(),
                from_end: None,
                is_checked: true,
            };
            return Ok(settings.into_iter().map(picked).collect());
        }
        let integers = match operand.value.as_tensor() {
            Some(tensor) if self.graph[tensor.re].rank > 0 && self.graph[tensor.re].ty.is_integer() => tensor.re,
            _ => self.integer(operand, "an index")?,
        };
        if let Some(sizes) = self.probes.get_mut(&integers).filter(|_| !from_end) {
            sizes.push((shape[0], base));
        }
        Ok(vec![Picked {
            axis: 0,
            integers: integers.into(),
            from_end: from_end.then_some(operand.span),
            is_checked: false,
        }])
    }

    fn index_in(&mut self, integer: Id, from_end: Option<Span>, size: Id, base: Span) -> Id {
        let (integer, zero) = (self.graph.cast(integer, Scalar::I64), self.graph.int(0));
        let (index, written) = match from_end {
            Some(_) => (self.graph.sub(size, integer), self.graph.sub(zero, integer)),
            None => (integer, integer),
        };
        let confined = self.confine(index, size);
        if confined == index {
            return index;
        }
        let (from_start, before_end) = (self.graph.binary(Binary::Le, zero, index), self.graph.less(index, size));
        let (ok, middle) =
            (self.graph.and(from_start, before_end), format!(" is out of range for `{}`, of size ", self.quote(base)));
        // The value of `-k` alone would mislead where it is not negative.
        if let Some(negated) = from_end.filter(|_| self.graph.known_int(integer).is_none_or(|known| known <= 0)) {
            let text = self.quote(negated);
            let (start, reason) = (format!("index `-{text}`{middle}"), format!(", as `{text}` is "));
            let help = "an index that is negated as written counts from the end, where `-1` is the last item";
            return self.checked(confined, ok, &[size, integer], Complaint::new(&[&start, &reason, ""]).help(help));
        }
        self.checked(confined, ok, &[written, size], Complaint::new(&["index ", &middle, ""]).help(FROM_END_HELP))
    }

    /// A new index over a slice of an axis, and the position on the axis that it stands for.
    fn slice(
        &mut self,
        size: Id,
        start: Option<&Position>,
        end: Option<&Position>,
        step: Option<&Position>,
    ) -> Checked<(Id, Id)> {
        let (zero, one) = (self.graph.int(0), self.graph.int(1));
        let (stride, is_backwards) = step.map_or(Ok((one, false)), |step| self.stride(step))?;
        let [start, end] = [start, end].map(|bound| bound.map(|bound| self.bound(bound, size)).transpose());
        let (start, end) = (start?, end?);
        // Only the side of a bound that could reach outside the axis is cut, so that equal slices get equal sizes.
        let (first, length) = if is_backwards {
            let last = self.graph.sub(size, one);
            let first = start.map_or(last, |start| self.graph.binary(Binary::Min, start, last));
            let end = end.unwrap_or_else(|| self.graph.int(-1));
            let end = self.graph.with(Binary::Max, end, -1);
            (first, self.graph.sub(first, end))
        } else {
            let first = self.graph.binary(Binary::Max, start.unwrap_or(zero), zero);
            let end = self.graph.binary(Binary::Min, end.unwrap_or(size), size);
            let end =
                if self.graph[end].interval.low < -(1 << 50) { self.graph.with(Binary::Max, end, 0) } else { end };
            (first, self.graph.sub(end, first))
        };
        let count = if self.graph.known_int(stride) == Some(1) { length } else { self.graph.divide_up(length, stride) };
        let count = self.size(count);
        let binder = self.graph.new_index(count);
        let offset = self.graph.mul(binder, stride);
        Ok((binder, self.graph.binary(if is_backwards { Binary::Sub } else { Binary::Add }, first, offset)))
    }

    /// The positive distance between the items of a slice, and whether it runs backwards.
    fn stride(&mut self, step: &Position) -> Checked<(Id, bool)> {
        let (mut stride, zero) = (self.integer(&step.operand, "the step of a slice")?, self.graph.int(0));
        let is_negative = self.graph.known_int(stride).is_some_and(|known| known < 0);
        if is_negative {
            stride = self.graph.sub(zero, stride);
        }
        let ok = self.graph.less(zero, stride);
        let complaint = Complaint::new(&["the step of a slice cannot be ", ""]);
        self.insist(ok, &[stride], complaint.help("to go backwards, negate it as written, as in `x[::-step]`"))?;
        Ok((self.graph.with(Binary::Max, stride, 1), step.from_end != is_negative))
    }

    /// The position that a slice's bound names, which may lie outside the axis.
    fn bound(&mut self, bound: &Position, size: Id) -> Checked<Id> {
        let (integer, zero) = (self.integer(&bound.operand, "the bound of a slice")?, self.graph.int(0));
        let ok = self.graph.binary(Binary::Le, zero, integer);
        let start = format!("the bound `{}` is ", self.quote(bound.operand.span));
        self.require(ok, &[integer], Complaint::new(&[&start, ", which is negative"]).help(FROM_END_HELP));
        Ok(if bound.from_end { self.graph.sub(size, integer) } else { integer })
    }
}
