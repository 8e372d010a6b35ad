//! Binders and patterns: reductions, comprehensions, and indices that take their range from what they index.

use super::checker::{Checked, Checker, Failed};
use super::path::Complaint;
use super::scope::{Role, ScopeKind};
use super::value::{Operand, Value};
use super::values::{Terms, reducer_name};
use crate::ir::Id;
use crate::source::Span;
use crate::syntax::tree::{Binder, Binders, Expr, Pattern, PatternKind, Reducer};

/// A body that was checked under some binders.
pub struct Sweep<T> {
    pub terms: Terms,
    /// What each binder's pattern was given.
    pub items: Vec<Value>,
    /// Whether a source is other than a range, and so may hold an item twice.
    pub repeats: bool,
    pub result: T,
}

type Body<'f, 'c, T> = &'f mut dyn FnMut(&mut Checker<'c>) -> Checked<T>;

impl<'c> Checker<'c> {
    pub fn reduction(&mut self, reducer: Reducer, binders: &Binders, body: &Expr) -> Checked<Value> {
        let sweep = self.sweep_binders(binders, &mut |this| this.operand(body))?;
        let Sweep { terms, items, result: term, .. } = sweep;
        if !matches!(reducer, Reducer::ArgMax | Reducer::ArgMin) {
            return self.reduce_terms(reducer, &terms, &term.value);
        }
        let Some(scalar) = term.value.as_tensor().filter(|_| term.value.rank(&self.graph) == 0) else {
            let (name, found) = (reducer_name(reducer), self.a_value(&term.value));
            return self.fail_at(term.span, format!("`{name}` compares one number for each item, but this is {found}"));
        };
        let best = self.best_setting(reducer, &terms, scalar)?;
        let item = if let [item] = &items[..] { item.clone() } else { Value::tuple(items) };
        Ok(self.substitute(&item, &terms.indices, &best))
    }

    pub fn comprehension(&mut self, element: &Expr, binders: &Binders) -> Checked<Value> {
        let Sweep { terms, result, .. } = self.sweep_binders(binders, &mut |this| this.value(element))?;
        match binders.filter {
            Some(_) => self.gather_where(&terms.indices, terms.when, &result),
            None => self.gather_rectangle(&terms.indices, &result),
        }
    }

    /// [`Self::gather`] over binders that the user wrote, whose extents may depend on those before them.
    pub fn gather_rectangle(&mut self, indices: &[Id], item: &Value) -> Checked<Value> {
        if !indices.iter().any(|&index| self.graph[self.graph.extent(index)].depends_on_any(indices)) {
            return self.gather(indices, item);
        }
        indices.iter().rev().try_fold(item.clone(), |inner, &index| self.gather(&[index], &inner))
    }

    pub fn sweep_binders<T>(&mut self, binders: &Binders, body: Body<'_, 'c, T>) -> Checked<Sweep<T>> {
        self.refuse_repeated_binders(binders)?;
        let filter = binders.filter.as_deref();
        let extents = self.infer_extents(&binders.items, filter, &mut |this| body(this).map(drop))?;
        self.sweep(&binders.items, &extents, filter, body)
    }

    pub fn refuse_repeated_binders(&mut self, binders: &Binders) -> Checked<()> {
        let names: Vec<_> = binders.items.iter().flat_map(|binder| binder.pattern.names()).collect();
        self.refuse_repeated_names(&names)
    }

    /// Checks `body` under `binders`. Each that has no source runs up to its entry in `extents`.
    pub fn sweep<T>(
        &mut self,
        binders: &[Binder],
        extents: &[Option<Id>],
        filter: Option<&Expr>,
        body: Body<'_, 'c, T>,
    ) -> Checked<Sweep<T>> {
        let Some((binder, inner)) = binders.split_first() else {
            let when = filter.map_or(Ok(self.graph.bool(true)), |filter| self.condition(filter))?;
            let result = self.assuming(when, body)?;
            return Ok(Sweep { terms: Terms { indices: Vec::new(), when }, items: Vec::new(), repeats: false, result });
        };
        let source = self.source(binder, extents[0])?;
        let (index, mut sweep) = self.each(self.shape(&source.value)[0], &mut |this, index| {
            let item = this.item(&source.value, &[index]);
            if binder.source.is_none() && extents[0].is_none() {
                this.probes.insert(index, Vec::new());
            }
            this.open_scope(ScopeKind::Binder);
            let bound = this.bind_pattern(&binder.pattern, Ok(item.clone()), Role::Item(source.span));
            let sweep = bound.and_then(|()| this.sweep(inner, &extents[1..], filter, body));
            this.close_scope();
            sweep.map(|sweep| Sweep { items: [vec![item], sweep.items].concat(), ..sweep })
        })?;
        sweep.terms.indices.insert(0, index);
        sweep.repeats |= !source.value.nodes().iter().all(|node| self.facts.ranges.contains_key(node));
        Ok(sweep)
    }

    /// The array that a binder ranges over. With neither a source nor an extent, that is a range of unknown length.
    pub fn source(&mut self, binder: &Binder, extent: Option<Id>) -> Checked<Operand> {
        let Some(source) = &binder.source else {
            let (zero, one) = (self.graph.int(0), self.graph.int(1));
            let extent = extent.unwrap_or_else(|| self.graph.new_size_state());
            self.facts.sizes.insert(extent);
            return Ok(Operand { value: self.range(zero, one, extent), span: binder.pattern.span });
        };
        let source = self.operand(source)?;
        let (text, found) = (self.quote(source.span), self.a_value(&source.value));
        let help = match &source.value {
            array if array.rank(&self.graph) > 0 => return Ok(source),
            Value::Group(group) if group.names.is_none() => {
                let value = self.at(source.span, |this| this.stack(&group.parts))?;
                return Ok(Operand { value, span: source.span });
            }
            Value::Group(_) => format!("`table({text})` turns a record of arrays into an array of records"),
            _ => format!("to count, write `0..<{text}`"),
        };
        self.refuse_at(source.span, format!("a binder ranges over an array, but `{text}` is {found}"), help)
    }

    /// The extent of each binder that has no source: the size of the axes that it indexes in `body`.
    pub fn infer_extents(
        &mut self,
        binders: &[Binder],
        filter: Option<&Expr>,
        body: Body<'_, 'c, ()>,
    ) -> Checked<Vec<Option<Id>>> {
        let unknown = vec![None; binders.len()];
        if binders.iter().all(|binder| binder.source.is_some()) {
            return Ok(unknown);
        }
        let (start, first) = (self.checkpoint(), self.graph.new_size_state());
        let was_muted = std::mem::replace(&mut self.muted, true);
        let outcome = self.sweep(binders, &unknown, filter, body);
        self.muted = was_muted;
        let mut found: Vec<(Id, Vec<(Id, Span)>)> = self.probes.extract_if(|&index, _| index > first).collect();
        found.sort_by_key(|(index, _)| *index);
        for (_, sizes) in &mut found {
            sizes.retain(|&(size, _)| self.graph[size].free.iter().all(|&param| param < first));
        }
        let sought = binders.iter().filter(|binder| binder.source.is_none()).count();
        if outcome.is_err() && (found.len() < sought || found.iter().any(|(_, sizes)| sizes.is_empty())) {
            return Err(Failed);
        }
        self.rewind(&start);
        let mut found = found.into_iter();
        self.all(binders, |this, binder| match binder.source {
            Some(_) => Ok(None),
            None => this.common_extent(binder.pattern.span, &found.next().unwrap_or((first, Vec::new())).1).map(Some),
        })
    }

    fn common_extent(&mut self, index: Span, sizes: &[(Id, Span)]) -> Checked<Id> {
        let name = self.quote(index);
        let Some((&(first, array), rest)) = sizes.split_first() else {
            let message = format!("`{name}` indexes no array on its own, so its range is not known");
            return self.refuse_at(index, message, format!("give it one, as in `{name} ∈ 0..<n`"));
        };
        let start = format!("`{name}` indexes an axis of size ");
        let help = format!("give it a range of its own, as in `{name} ∈ 0..<n`");
        rest.iter().try_fold(first, |common, &(size, other)| {
            let middle = format!(" in `{}`, and one of size ", self.quote(array));
            let end = format!(" in `{}`", self.quote(other));
            self.agree(common, size, Complaint::new(&[&start, &middle, &end]).help(&help))
        })
    }

    /// Binds every name of the pattern, to a failure if there is no value or it does not fit.
    pub fn bind_pattern(&mut self, pattern: &Pattern, value: Checked<Value>, role: Role) -> Checked<()> {
        let parts = value.and_then(|value| self.at(pattern.span, |this| this.take_apart(pattern, &value)));
        for (position, (name, span)) in pattern.names().into_iter().enumerate() {
            self.define(name, span, parts.as_ref().map(|parts| parts[position].clone()).map_err(|_| Failed), role);
        }
        parts.and_then(|_| self.refuse_repeated_names(&pattern.names()))
    }

    /// The value of each name of the pattern, in order.
    fn take_apart(&mut self, pattern: &Pattern, value: &Value) -> Checked<Vec<Value>> {
        let (items, parts) = match (&pattern.kind, value) {
            (PatternKind::Name(_), _) => return Ok(vec![value.clone()]),
            (PatternKind::Record(fields), Value::Group(record)) if record.names.is_some() => {
                return self.all(fields, |this, field| match record.field(&field.name) {
                    Some(part) => Ok(part.clone()),
                    None => {
                        let help =
                            super::suggest::among(&field.name, record.fields().map(|(name, _)| &**name), "fields");
                        this.refuse_at(field.span, format!("this record has no field `{}`", field.name), help)
                    }
                });
            }
            (PatternKind::Tuple(items), Value::Group(tuple))
                if tuple.names.is_none() && tuple.rank == 0 && tuple.parts.len() == items.len() =>
            {
                (items, tuple.parts.to_vec())
            }
            (PatternKind::Array(items) | PatternKind::Tuple(items), _)
                if value.rank(&self.graph) > 0
                    && (value.as_tensor().is_some() || matches!(pattern.kind, PatternKind::Array(_))) =>
            {
                (items, self.items_of(value, items.len())?)
            }
            _ => return self.fail(format!("`{}` does not fit {}", self.quote(pattern.span), self.a_value(value))),
        };
        Ok(self.all(items.iter().zip(&parts), |this, (item, part)| this.take_apart(item, part))?.concat())
    }

    fn items_of(&mut self, array: &Value, count: usize) -> Checked<Vec<Value>> {
        let (names, size) = (self.graph.int(count as i64), self.shape(array)[0]);
        self.agree(names, size, Complaint::new(&["there are ", " names for ", " items"]))?;
        let item = |position: usize| {
            let index = self.graph.int(position as i64);
            let index = self.confine(index, size);
            // An item of `shape(x)` must be the size itself, for sizes to be seen to agree.
            match array.as_tensor().map(|tensor| &self.graph[tensor.re]) {
                Some(node) if node.rank == 1 && node.ty.is_integer() => {
                    self.graph.peek(array.nodes()[0], &[index]).into()
                }
                _ => self.item(array, &[index]),
            }
        };
        Ok((0..count).map(item).collect())
    }
}
