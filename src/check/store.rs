//! Updates of a variable or of a part of one, and definitions by index.

use super::checker::{Checked, Checker};
use super::index::{Key, Selection};
use super::loops::Update;
use super::mentions::{bare_name, expr_reads, has_mistake};
use super::path::Complaint;
use super::scope::Role;
use super::value::{Grade, Group, Operand, Tensor, Value};
use super::values::{Arithmetic, Kind};
use crate::ir::{Binary, Constant, Id, Interval, Monoid, Scalar, Scatter};
use crate::source::Span;
use crate::syntax::tree::{BinaryOp, Binder, Expr, Ident, Name, Pattern, PatternKind, Place, Step, Subscript};

/// A step of a place whose subscripts have been checked.
#[derive(Clone)]
pub enum Part {
    Field(Ident),
    Index(Vec<Key>),
}

/// What is put in a place.
pub struct Change<'t> {
    /// `None` replaces.
    pub op: Option<BinaryOp>,
    pub value: &'t Value,
    /// The variable, for messages.
    pub root: Span,
    /// The fields of it that have been entered, each after its dot.
    pub fields: &'t str,
}

/// The items of an array that a store reaches: `selection`, for each setting of `outer` at which `when` holds.
#[derive(Clone)]
pub struct Target {
    pub outer: Vec<Id>,
    pub when: Id,
    pub selection: Selection,
}

/// `fields`, and then a part of the record or tuple that they lead to.
pub fn field_path(fields: &str, group: &Group, position: usize) -> String {
    match &group.names {
        Some(names) => format!("{fields}.{}", names[position]),
        None => fields.to_owned(),
    }
}

fn binder(name: &Name, span: Span, source: Option<Expr>) -> Binder {
    Binder { pattern: Pattern { kind: PatternKind::Name(name.clone()), span }, source }
}

/// The binders of `C[i, j ∈ J]`, if the place has that form.
pub fn defining_binders(place: &Place) -> Option<Vec<Binder>> {
    let [Step::Index(subscripts, _)] = &place.steps[..] else { return None };
    let binders = subscripts.iter().map(|subscript| match subscript {
        Subscript::At(expr) => Some(binder(bare_name(expr)?, expr.span, None)),
        Subscript::Ranged { index, range } => Some(binder(&index.name, index.span, Some(range.clone()))),
        Subscript::Slice { .. } => None,
    });
    binders.collect()
}

impl Checker<'_> {
    /// `place := value`, or with `op`, `place += value` and its like. Gives the variable's new value and role.
    pub fn store(&mut self, place: &Place, op: Option<BinaryOp>, value: &Expr) -> Checked<(Value, Role)> {
        if let Some(binders) =
            defining_binders(place).filter(|binders| op.is_none() && self.defines(place, binders, value))
        {
            return Ok((self.index_definition(&place.root, &binders, value)?, Role::Plain));
        }
        let (whole, role) = self.changeable(&place.root)?;
        if place.steps.is_empty() {
            self.keep_item(&place.root.name, place.root.span)?;
        }
        let (binders, extents) = self.fresh_indices(place, &whole, value)?;
        let sweep = self.sweep(&binders, &extents, None, &mut |this| {
            let parts = this.all(&place.steps, |this, step| match step {
                Step::Field(name) => Ok(Part::Field(name.clone())),
                Step::Index(subscripts, _) => Ok(Part::Index(this.keys(subscripts)?)),
            });
            let value = this.value(value)?;
            Ok((parts?, value))
        })?;
        let ((parts, value), outer) = (sweep.result, sweep.terms.indices);
        let selection = Selection { repeats: sweep.repeats, ..Selection::default() };
        let target = Target { outer: outer.clone(), when: sweep.terms.when, selection };
        let change = Change { op, value: &value, root: place.root.span, fields: "" };
        let changed =
            self.at(place.span, |this| this.within(&outer, |this| this.descend(&whole, target, &parts, &change)));
        Ok((changed?, if role == Role::Collected { Role::Plain } else { role }))
    }

    /// Whether `C[i, j] := value` makes a new `C`. It may shadow an outer one, if it reads as no update of that.
    fn defines(&self, place: &Place, binders: &[Binder], value: &Expr) -> bool {
        let name = &place.root.name;
        let is_fresh = |binder: &Binder| match &binder.pattern.kind {
            PatternKind::Name(index) => binder.source.is_some() || self.find_own(index).is_none(),
            _ => false,
        };
        match (self.local(name), self.find_own(name)) {
            (Some(_), _) => false,
            (None, Some(_)) => binders.iter().all(is_fresh) && !expr_reads(value, name),
            (None, None) => true,
        }
    }

    fn index_definition(&mut self, root: &Ident, binders: &[Binder], value: &Expr) -> Checked<Value> {
        for (position, binder) in binders.iter().enumerate() {
            let (span, PatternKind::Name(index)) = (binder.pattern.span, &binder.pattern.kind) else { continue };
            let is_repeated = binders[..position].iter().any(|earlier| earlier.pattern.kind == binder.pattern.kind);
            let is_item = self.find(index).is_some_and(|(_, variable)| matches!(variable.role, Role::Item(_)));
            let help = format!("to set a part of `{0}`, make it first, as in `{0} := zeros(n)`", root.name);
            if is_repeated {
                return self.refuse_at(span, format!("`{index}` cannot name two axes of a new array"), help);
            }
            if is_item && binder.source.is_none() {
                let message = format!("`{}` is new, so this `{index}` is a fresh index and not the loop's", root.name);
                self.at(span, |this| this.warn(message, help));
            }
        }
        let name = &root.name;
        if self.find(name).is_none() && !self.is_predefined(name) && expr_reads(value, name) {
            let help =
                format!("for a recurrence, make it first, as in `{name} := zeros(n)`, and fill it in a `∀` loop");
            return self.refuse_at(root.span, format!("`{name}` is new, so it cannot be defined by itself"), help);
        }
        let extents = self.infer_extents(binders, None, &mut |this| this.value(value).map(drop))?;
        let sweep = self.sweep(binders, &extents, None, &mut |this| this.value(value))?;
        for (axis, (binder, item)) in binders.iter().zip(&sweep.items).enumerate() {
            let Some(range) = &binder.source else { continue };
            self.at(range.span, |this| this.counts_from_zero(name, item, &sweep.terms.indices[..=axis]))?;
        }
        self.gather_rectangle(&sweep.terms.indices, &sweep.result)
    }

    /// Holds the item of a new array's range to the position that it is stored at, which is the last of `indices`.
    fn counts_from_zero(&mut self, array: &str, item: &Value, indices: &[Id]) -> Checked<()> {
        let message = format!("`{array}` is new, so the range of its index must count up from 0");
        let help = format!(
            "to set a part of `{array}`, make it first, as in `{array} := zeros(n)`; to list a value for each item, write \
             `{array} := [… ∀ i ∈ {}]`",
            self.quote(self.here())
        );
        let is_integer = |&node: &Id| self.graph[node].rank == 0 && self.graph[node].ty.is_integer();
        let Some(item) = item.as_tensor().map(|tensor| tensor.re).filter(is_integer) else {
            return self.refuse(message, help);
        };
        let (index, zero) = (indices[indices.len() - 1], self.graph.int(0));
        let item = self.graph.cast(item, Scalar::I64);
        if item == index {
            return Ok(());
        }
        let first = self.graph.substitute(item, &[index], &[zero]);
        if self.graph.known_int(first).is_some_and(|first| first != 0) {
            return self.refuse(message, help);
        }
        let ok = self.graph.equal(item, index);
        self.within(indices, |this| this.require(ok, &[], Complaint::new(&[&message]).help(&help)));
        Ok(())
    }

    /// The subscripts of a place that run over an axis or a range of their own, and the axes' sizes.
    fn fresh_indices(&mut self, place: &Place, whole: &Value, value: &Expr) -> Checked<(Vec<Binder>, Vec<Option<Id>>)> {
        let (mut binders, mut extents, mut array) = (Vec::<Binder>::new(), Vec::new(), Some(whole));
        let mut plain = None;
        let mut axis = 0;
        for step in &place.steps {
            let (subscripts, brackets) = match step {
                Step::Field(field) => {
                    array = array.and_then(|record| record.as_group()?.field(&field.name));
                    continue;
                }
                Step::Index(subscripts, brackets) => (subscripts, brackets),
            };
            let indexed = Span { end: brackets.start, ..place.span };
            for (position, subscript) in subscripts.iter().enumerate() {
                let size = array.and_then(|array| self.shape(array).get(axis).copied());
                axis += 1;
                let (name, span) = match subscript {
                    Subscript::Ranged { index, range } => {
                        binders.push(binder(&index.name, index.span, Some(range.clone())));
                        extents.push(None);
                        continue;
                    }
                    Subscript::At(expr) if !self.is_new_axis(expr) => (bare_name(expr), expr.span),
                    _ => continue,
                };
                let Some(name) = name else { continue };
                let is_known = binders.iter().any(|binder| binder.pattern.kind == PatternKind::Name(name.clone()));
                match self.find_own(name) {
                    _ if is_known => {}
                    Some(variable) if variable.role == Role::Plain => {
                        plain = plain.or(Some((name, span, indexed, position)))
                    }
                    None if size.is_some() && (expr_reads(value, name) || has_mistake(value)) => {
                        binders.push(binder(name, span, None));
                        extents.push(size);
                    }
                    None if size.is_some() && !self.is_predefined(name) && self.find(name).is_none() => {
                        let help = "a new index must appear on the right too; to set a whole axis, write `:`";
                        return self.refuse_at(span, format!("`{name}` is not defined"), help);
                    }
                    _ => {}
                }
            }
        }
        match plain.filter(|_| extents.iter().any(Option::is_some)) {
            Some((name, span, indexed, position)) => {
                let root = &place.root.name;
                let message = format!("`{name}` is a variable, so this could set one row of `{root}` or all of them");
                let help = format!(
                    "for one row, write `{root}[({name}), …]`; for all, use an index name that is not bound, or give it \
                     a range: `{root}[{name} ∈ 0..<length({root}), …]`"
                );
                self.refuse_with(span, message, help, self.row_fixes(span, indexed, position))
            }
            None => Ok((binders, extents)),
        }
    }

    /// `whole` with the change made at the end of `parts`. An array of records is held field by field, so a field is
    /// entered at once, while the subscripts add up in `target`.
    pub fn descend(&mut self, whole: &Value, mut target: Target, parts: &[Part], change: &Change) -> Checked<Value> {
        let Some((part, rest)) = parts.split_first() else { return self.put(whole, target, change) };
        let keys = match part {
            Part::Field(name) => return self.descend_field(whole, (&name.name, name.span), target, rest, change),
            Part::Index(keys) => keys,
        };
        if let Some((name, span)) = self.text_key(keys).filter(|_| whole.as_group().is_some()) {
            return self.descend_field(whole, (&name.into(), span), target, rest, change);
        }
        let Selection { binders, indices, .. } = &target.selection;
        let shape = [self.graph.extents(binders), self.shape(whole).split_off(indices.len())].concat();
        if let Some(group) = whole.as_group().filter(|_| shape.is_empty())
            && let Some(position) = self.part_named_by(&Group { rank: 0, ..group.clone() }, keys, change.root)?
        {
            return Ok(group.with_part(position, self.descend(&group.parts[position], target, rest, change)?));
        }
        let is_uniform = change.value.as_tensor().is_some_and(|tensor| self.graph[tensor.re].rank == 0)
            && rest.iter().all(|part| matches!(part, Part::Field(_)));
        let mask = self.mask_of(&keys[0]).filter(|&mask| keys.len() == 1 && self.graph[mask].rank <= shape.len());
        let inner = match mask.filter(|_| is_uniform) {
            // One value for every chosen element needs no count of them.
            Some(mask) => {
                let (binders, when) = self.under_mask(mask, &shape, change.root)?;
                target.when = self.graph.and(target.when, when);
                Selection { indices: binders.clone(), binders, repeats: false }
            }
            None => self.select(&shape, keys, &Operand { value: whole.clone(), span: change.root })?,
        };
        let outer = target.selection;
        let taken = inner.indices.len().min(outer.binders.len());
        let indices = self.graph.substitute_all(&outer.indices, &outer.binders[..taken], &inner.indices[..taken]);
        target.selection = Selection {
            binders: [&inner.binders, &outer.binders[taken..]].concat(),
            indices: [&indices, &inner.indices[taken..]].concat(),
            repeats: outer.repeats || inner.repeats,
        };
        self.descend(whole, target, rest, change)
    }

    fn descend_field(
        &mut self,
        whole: &Value,
        (name, span): (&Name, Span),
        target: Target,
        rest: &[Part],
        change: &Change,
    ) -> Checked<Value> {
        let Some(record) = whole.as_group().filter(|group| group.names.is_some()) else {
            return self.has_no_fields(whole, name, span, change.root);
        };
        if !rest.is_empty() || change.op.is_some() || !target.selection.indices.is_empty() {
            let position = self.field_position(record, name, span, change.root)?;
            let fields = &format!("{}.{name}", change.fields);
            let part = self.descend(&record.parts[position], target, rest, &Change { fields, ..*change })?;
            return Ok(record.with_part(position, self.column(whole, &part)?));
        }
        // A whole field is replaced. It keeps its type if the new value fits that.
        let unified = record.field(name).and_then(|old| Some((old.tensors(), self.unify(old, change.value)?.1)));
        let kept =
            unified.filter(|(old, new)| old.iter().zip(new.tensors()).all(|(&a, b)| self.kind(a) == self.kind(b)));
        let part = self.column(whole, &kept.map_or(change.value.clone(), |(_, new)| new))?;
        Ok(record.with_field(name, part))
    }

    /// A value as a field of `records`, whose axes it must start with unless it has none.
    fn column(&mut self, records: &Value, value: &Value) -> Checked<Value> {
        let (shape, own) = (self.shape(records), self.shape(value));
        if own.is_empty() {
            return self.generate(&shape, |_, _| Ok(value.clone()));
        }
        if own.len() < shape.len() {
            return self.fail(format!(
                "`{}` has too few axes to be a field of `{}`",
                self.type_name(value),
                self.type_name(records)
            ));
        }
        for (&size, &own) in shape.iter().zip(&own) {
            self.agree(size, own, Complaint::new(&["there are ", " records, but the field has ", " items"]))?;
        }
        Ok(self.conform(value, &shape))
    }

    fn put(&mut self, whole: &Value, mut target: Target, change: &Change) -> Checked<Value> {
        let Selection { binders, indices, repeats } = target.selection.clone();
        if indices.is_empty() && binders.is_empty() {
            return change.op.map_or(Ok(change.value.clone()), |op| self.update_whole(whole, op, change));
        }
        let shape = self.shape(whole);
        if repeats && change.op.is_none() {
            target.when = self.is_last_writer(&target, &shape[..indices.len()]);
        }
        let rest = self.graph.new_indices(&shape[indices.len()..]);
        let (view, own) = ([binders, rest.clone()].concat(), self.shape(change.value));
        let root = self.quote(change.root);
        if own.len() > view.len() || !change.value.is_data() {
            let room = if view.is_empty() {
                "one element".to_owned()
            } else {
                format!("a part of shape {}", self.shape_name(&self.graph.extents(&view)))
            };
            return self.fail(format!("cannot store {} in {room} of `{root}`", self.a_value(change.value)));
        }
        let middle = format!(" items in a part of `{root}` that has ");
        for (&size, &index) in own.iter().rev().zip(view.iter().rev()) {
            if !self.stretches(size) {
                self.agree(size, self.graph.extent(index), Complaint::new(&["cannot store ", &middle, ""]))?;
            }
        }
        let at = self.stretch(&own, &view);
        let value = self.item(change.value, &at);
        let selection = Selection {
            binders: Vec::new(),
            indices: [indices, rest].concat(),
            repeats: repeats && change.op.is_some(),
        };
        let target = Target { outer: [target.outer, view.clone()].concat(), when: target.when, selection };
        self.within(&view, |this| this.put_item(whole, target, &Change { value: &value, ..*change }))
    }

    /// `target` reaches single items of `whole`, and the value is one too.
    fn put_item(&mut self, whole: &Value, target: Target, change: &Change) -> Checked<Value> {
        let parts = match (whole, change.value) {
            (&Value::Tensor(array), &Value::Tensor(scalar)) => {
                return Ok(self.assuming(target.when, |this| this.put_scalar(array, target, scalar, change))?.into());
            }
            (Value::Group(group), Value::Group(item)) => group.matching(item).map(|parts| (group, parts)),
            (Value::Group(group), scalar) if change.op.is_some() => {
                Some((group, vec![scalar.clone(); group.parts.len()]))
            }
            _ => None,
        };
        let Some((group, values)) = parts else {
            let (root, found) = (self.quote(change.root), self.a_value(change.value));
            return self.fail(format!("cannot store {found} in `{root}`, which is `{}`", self.type_name(whole)));
        };
        let parts = group.parts.iter().zip(&values).enumerate().map(|(position, (part, value))| {
            let fields = &field_path(change.fields, group, position);
            self.put(part, target.clone(), &Change { value, fields, ..*change })
        });
        Ok(group.with_parts(parts.collect::<Checked<_>>()?))
    }

    /// Where several settings store to one place, whether this is the last of them.
    fn is_last_writer(&mut self, target: &Target, shape: &[Id]) -> Id {
        let (binders, indices) =
            ([&target.outer[..], &target.selection.binders].concat(), target.selection.indices.clone());
        let value = self.graph.flat_position(&binders, &self.graph.extents(&binders));
        let (base, when) = (self.graph.zeros(Scalar::I64, shape), target.when);
        let last = self.graph.scatter(Scatter {
            combine: Some(Monoid::Max),
            binders,
            base,
            when,
            value,
            indices: indices.clone(),
        });
        let last = self.graph.index(last, &indices);
        let is_last = self.graph.binary(Binary::Eq, last, value);
        self.graph.and(when, is_last)
    }

    fn put_scalar(&mut self, array: Tensor, target: Target, mut scalar: Tensor, change: &Change) -> Checked<Tensor> {
        let (kind, Selection { indices, repeats, .. }) = (self.kind(array), target.selection);
        let accumulates = kind == kind.computed() && kind.scalar != Scalar::Text;
        let combine = match change.op.and_then(Arithmetic::of) {
            None => None,
            Some(Arithmetic::Add) if accumulates => Some(Monoid::Add),
            Some(Arithmetic::Subtract) if accumulates => {
                let term = self.storable(scalar, kind, change)?;
                scalar = self.negate(term)?;
                Some(Monoid::Add)
            }
            Some(Arithmetic::Multiply) if accumulates && !kind.is_complex => Some(Monoid::Mul),
            Some(Arithmetic::Divide) if accumulates && !kind.is_complex && repeats => {
                let one = self.graph.int(1);
                scalar = self.calculate(Arithmetic::Divide, Tensor::fixed(one), scalar)?;
                Some(Monoid::Mul)
            }
            Some(_) if repeats => {
                let message =
                    format!("`{}` cannot be updated like this at indices that may repeat", self.kind_name(kind));
                return self.refuse(message, "update one index at a time, in a `∀` loop");
            }
            Some(op) => {
                let old = array.map(|node| self.graph.index(node, &indices));
                scalar = self.calculate(op, old, scalar)?;
                None
            }
        };
        let mut values = self.storable(scalar, kind, change)?.nodes();
        Ok(array.map(|base| {
            let (binders, value) = (target.outer.clone(), values.next().unwrap_or(base));
            self.write(Scatter { combine, binders, base, when: target.when, value, indices: indices.clone() })
        }))
    }

    /// A scalar in the type of the array that it is put in, which may round it but not change its nature.
    fn storable(&mut self, scalar: Tensor, kind: Kind, change: &Change) -> Checked<Tensor> {
        let scalar = if kind.scalar.is_integer() { self.as_integer(scalar).unwrap_or(scalar) } else { scalar };
        let own = self.kind(scalar);
        // An update wraps around, as the type's arithmetic does.
        let is_too_large = |literal: &Constant| {
            let are_integers = own.scalar.is_integer() && kind.scalar.is_integer();
            are_integers && change.op.is_none() && !Interval::point(literal.to_int()).fits(kind.scalar)
        };
        let unfit = self.graph[scalar.re].known.filter(|_| own.grade == Grade::Literal).filter(is_too_large);
        let remedy = match (own.scalar, kind.scalar) {
            (_, Scalar::I64) if unfit.is_some() => Some("real"),
            _ if unfit.is_some() => Some("int"),
            (a, b) if (a == Scalar::Text) != (b == Scalar::Text) => None,
            _ if own.is_complex && !kind.is_complex => Some("complex"),
            (a, b) if a.is_float() && !b.is_float() => Some("real"),
            (a, Scalar::Bool) if a != Scalar::Bool => Some("int"),
            _ => return Ok(self.convert(scalar, kind)),
        };
        let (root, held) = (self.quote(change.root) + change.fields, self.kind_name(kind));
        let stored = unfit.map_or_else(|| self.kind_name(own), |literal| literal.to_int().to_string());
        let message = format!("cannot store `{stored}` in `{root}`, which holds `{held}`");
        match remedy {
            Some(wider) => self.refuse(
                message,
                format!("widen the array first, with `{root} := {wider}({root})`, or convert the value"),
            ),
            None => self.fail(message),
        }
    }

    /// `whole += value`. In a loop, it notes how each leaf was changed, so that the turns may run at once.
    fn update_whole(&mut self, whole: &Value, op: BinaryOp, change: &Change) -> Checked<Value> {
        let [left, right] = [whole, change.value].map(|value| Operand { value: value.clone(), span: change.root });
        let result = self.binary(op, &left, &right)?;
        let monoid = match op {
            BinaryOp::Add | BinaryOp::Subtract => Monoid::Add,
            BinaryOp::Multiply if result.tensors().iter().all(|tensor| tensor.im.is_none()) => Monoid::Mul,
            _ => return Ok(result),
        };
        let (before, after) = (whole.nodes(), result.nodes());
        let is_alike = |(&a, &b): (&Id, &Id)| {
            let ty = self.graph[a].ty;
            ty == self.graph[b].ty
                && ty != Scalar::Text
                && self.graph.same_shape(&self.graph.shape(a), &self.graph.shape(b))
        };
        if self.turns.is_empty() || before.len() != after.len() || !before.iter().zip(&after).all(is_alike) {
            return Ok(result);
        }
        let token = self.token;
        let terms = self.each_pair(whole, change.value, |this, old, term| {
            let term = this.convert(term, this.kind(old));
            if op == BinaryOp::Subtract { this.negate(term) } else { Ok(term) }
        })?;
        self.token = token;
        for ((base, result), term) in before.into_iter().zip(after).zip(terms.nodes()) {
            self.note_update(result, Update { base, monoid, term });
        }
        Ok(result)
    }
}
