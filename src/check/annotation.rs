//! Annotations, which check a value's type and name its sizes.

use super::checker::{Checked, Checker};
use super::mentions::bare_name;
use super::path::Complaint;
use super::scope::Role;
use super::suggest;
use super::value::{Grade, Tensor, Value};
use super::values::Kind;
use crate::ir::{Id, Scalar};
use crate::source::Span;
use crate::syntax::tree::{Expr, Name, Type, TypeKind};

const TYPE_NAMES: [&str; 18] = [
    "real", "int", "bool", "complex", "text", "f32", "f64", "f16", "bf16", "c64", "c128", "i8", "i16", "i32", "u8",
    "u16", "u32", "u64",
];

/// What is being held to an annotation.
struct Subject<'t> {
    name: &'t str,
    whole: &'t Value,
    annotation: Span,
    /// The sizes of a parameter are named afresh for each call, whatever stands outside the function.
    is_parameter: bool,
}

pub fn declared_rank(ty: &Type) -> usize {
    match &ty.kind {
        TypeKind::Array { element, sizes } => sizes.len() + declared_rank(element),
        _ => 0,
    }
}

impl Checker<'_> {
    pub fn named_kind(&mut self, name: &str, span: Span) -> Checked<Kind> {
        if let Some(kind) = self.kind_named(name) {
            return Ok(kind);
        }
        let help = match name {
            "float" | "double" => "did you mean `real`?".to_owned(),
            "str" | "string" => "did you mean `text`?".to_owned(),
            _ => suggest::among(name, TYPE_NAMES, "types"),
        };
        self.refuse_at(span, format!("there is no type `{name}`"), help)
    }

    /// The name of a size that an annotation binds, rather than reads.
    pub fn new_size_name<'t>(&self, size: &'t Expr, is_parameter: bool) -> Option<&'t Name> {
        bare_name(size).filter(|name| {
            let variable = if is_parameter { self.local(name) } else { self.find_own(name) };
            // What an earlier loop collected is an array, and so no size.
            variable.is_none_or(|variable| variable.role == Role::Collected)
        })
    }

    /// The value as the type says. Weak scalars and integers take a float type that it names; nothing else converts.
    pub fn annotated(&mut self, value: &Value, ty: &Type, name: &str, is_parameter: bool) -> Checked<Value> {
        let result = self.hold_to(value, ty, 0, &Subject { name, whole: value, annotation: ty.span, is_parameter });
        if result.is_err() {
            self.fail_size_names(ty, is_parameter);
        }
        result
    }

    /// Binds the sizes that an annotation names, where its value has failed.
    pub fn fail_size_names(&mut self, ty: &Type, is_parameter: bool) {
        match &ty.kind {
            TypeKind::Named(_) => {}
            TypeKind::Array { element, sizes } => {
                for size in sizes {
                    if let Some(name) = self.new_size_name(size, is_parameter) {
                        self.define(name, size.span, Err(super::checker::Failed), Role::Plain);
                    }
                }
                self.fail_size_names(element, is_parameter);
            }
            TypeKind::Record(fields) => fields.iter().for_each(|(_, ty)| self.fail_size_names(ty, is_parameter)),
            TypeKind::Tuple(items) => items.iter().for_each(|ty| self.fail_size_names(ty, is_parameter)),
        }
    }

    /// `axes` of the value's axes belong to types around this one.
    fn hold_to(&mut self, value: &Value, ty: &Type, axes: usize, subject: &Subject) -> Checked<Value> {
        if self.is_blank(value) && declared_rank(ty) > 0 {
            let empty = self.empty_of(ty, Vec::new(), true)?;
            return self.hold_to(&empty, ty, axes, subject);
        }
        match (&ty.kind, value) {
            _ if value.rank(&self.graph) != axes + declared_rank(ty) => self.mismatch(subject, None),
            (TypeKind::Named(name), _) if &**name == "number" && self.frame.is_standard => match value.as_tensor() {
                Some(tensor) if self.graph[tensor.re].ty != Scalar::Text => Ok(value.clone()),
                _ => self.mismatch(subject, None),
            },
            (TypeKind::Named(name), _) => {
                let kind = self.named_kind(name, ty.span)?;
                match value.as_tensor().and_then(|tensor| self.adopt(tensor, kind)) {
                    Some(tensor) => Ok(tensor.into()),
                    None => self.mismatch(subject, value.as_tensor().map(|_| &**name)),
                }
            }
            (TypeKind::Array { element, sizes }, _) => {
                let mut shape = self.shape(value);
                shape.truncate(axes + sizes.len());
                for (own, size) in shape[axes..].iter_mut().zip(sizes) {
                    *own = self.hold_size(*own, size, subject)?;
                }
                let value = self.conform(value, &shape);
                self.hold_to(&value, element, shape.len(), subject)
            }
            (TypeKind::Record(fields), Value::Group(record)) if record.names.is_some() => {
                let mut parts = record.parts.to_vec();
                for (field, ty) in fields {
                    let Some(position) = record.position(&field.name) else {
                        let help = suggest::among(&field.name, record.fields().map(|(name, _)| &**name), "fields");
                        return self.refuse(format!("`{}` has no field `{}`", subject.name, field.name), help);
                    };
                    parts[position] = self.hold_to(&parts[position], ty, axes, subject)?;
                }
                Ok(record.with_parts(parts))
            }
            (TypeKind::Tuple(items), Value::Group(tuple))
                if tuple.names.is_none() && tuple.parts.len() == items.len() =>
            {
                let parts = tuple.parts.iter().zip(items).map(|(part, ty)| self.hold_to(part, ty, axes, subject));
                Ok(tuple.with_parts(parts.collect::<Checked<_>>()?))
            }
            _ => self.mismatch(subject, None),
        }
    }

    /// `[]` as an array of this type. Its first axis has no items, as has any whose size is not known yet.
    fn empty_of(&mut self, ty: &Type, mut shape: Vec<Id>, is_outermost: bool) -> Checked<Value> {
        let rank = shape.len();
        match &ty.kind {
            TypeKind::Named(name) => {
                let kind = self.named_kind(name, ty.span)?;
                let re = self.graph.zeros(kind.scalar, &shape);
                Ok(Tensor { im: kind.is_complex.then_some(re), ..Tensor::fixed(re) }.into())
            }
            TypeKind::Array { element, sizes } => {
                for (axis, size) in sizes.iter().enumerate() {
                    let is_empty = (is_outermost && axis == 0) || self.new_size_name(size, false).is_some();
                    let size = if is_empty { None } else { Some(self.operand(size)?) };
                    shape.push(size.map_or(Ok(self.graph.int(0)), |size| self.written_size(&size))?);
                }
                self.empty_of(element, shape, false)
            }
            TypeKind::Record(fields) => {
                let fields = self
                    .all(fields, |this, (name, ty)| Ok((name.name.clone(), this.empty_of(ty, shape.clone(), false)?)));
                Ok(Value::rows(fields?, rank))
            }
            TypeKind::Tuple(items) => {
                let parts = self.all(items, |this, ty| this.empty_of(ty, shape.clone(), false))?;
                Ok(Value::tuple(parts).map(rank as isize, |tensor| tensor))
            }
        }
    }

    fn adopt(&mut self, tensor: Tensor, to: Kind) -> Option<Tensor> {
        let tensor = if to.scalar.is_integer() { self.as_integer(tensor)? } else { tensor };
        let from = self.kind(tensor);
        let fits = match (from.scalar, to.scalar) {
            _ if from.is_complex && !to.is_complex => false,
            (own, wanted) if own == wanted => true,
            (own, wanted) if wanted.is_float() => own.is_integer() || (own.is_float() && from.grade != Grade::Fixed),
            (_, Scalar::Bool | Scalar::Text) => false,
            (_, wanted) => from.grade == Grade::Literal && self.graph[tensor.re].interval.fits(wanted),
        };
        fits.then(|| self.convert(tensor, to))
    }

    fn hold_size(&mut self, own: Id, size: &Expr, subject: &Subject) -> Checked<Id> {
        if let Some(name) = self.new_size_name(size, subject.is_parameter) {
            if &**name != "_" {
                self.facts.sizes.insert(own);
                self.define(name, size.span, Ok(own.into()), Role::Plain);
            }
            return Ok(own);
        }
        let operand = self.operand(size)?;
        let declared = self.integer(&operand, "a size")?;
        let start = format!("`{}` has size ", subject.name);
        let middle = format!(", but its annotation `{}` says ", self.quote(subject.annotation));
        self.agree(own, declared, Complaint::new(&[&start, &middle, ""]))?;
        Ok(if self.graph.same_size(own, declared) { own } else { self.size(declared) })
    }

    fn mismatch<T>(&mut self, subject: &Subject, conversion: Option<&str>) -> Checked<T> {
        let (declared, found) = (self.quote(subject.annotation), self.type_name(subject.whole));
        let message = format!("`{}` is declared `{declared}`, but is given `{found}`", subject.name);
        match conversion {
            Some(name) => self.refuse(message, format!("an annotation only checks; to convert, write `{name}(…)`")),
            None => self.fail(message),
        }
    }
}
