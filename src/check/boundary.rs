//! The program as a function: its inputs, its outputs, and how values are laid out for them.

use rustc_hash::FxHashMap;
use shimmer_runtime::layout::Layout;

use super::checker::{Checked, Checker, Failed};
use super::load::Disk;
use super::scope::{Role, Scope, ScopeKind};
use super::statement::bound_name;
use super::value::{Grade, Group, Tensor, Value};
use super::values::Kind;
use crate::diagnostic::Diagnostic;
use crate::ir::{Dim, Id, Input, InputLeaf, InputSource, Op, Output, Program, Remarks, Scalar};
use crate::source::Span;
use crate::syntax::tree::{Expr, Ident, Name, Stmt, StmtKind, Type, TypeKind};

#[derive(Default)]
pub struct Boundary {
    pub inputs: Vec<Input>,
    /// The name of each late size, if it has one.
    pub sizes: Vec<Option<String>>,
    outputs: Vec<Marked>,
    /// Where each input and output was named.
    names: FxHashMap<Name, Span>,
    pub leaves: u32,
    /// Whether this is an entry of a session, which has no caller to give it inputs.
    is_entry: bool,
    pub prefers_gpu: bool,
    pub disk: Disk,
    /// A token that is sure to fail, after which the types of the program are not known.
    pub doom: Option<Id>,
}

impl Boundary {
    /// Sizes, leaves and loads keep their numbers from entry to entry.
    pub fn for_next_entry(&self) -> Self {
        let (sizes, disk) = (self.sizes.clone(), self.disk.for_next_entry());
        Boundary { sizes, leaves: self.leaves, disk, is_entry: true, ..Boundary::default() }
    }
}

/// A name marked `⭐`, which gets its value when its scope closes.
struct Marked {
    name: Name,
    span: Span,
    scope: u32,
    value: Option<(Layout, Vec<Id>)>,
}

/// The type of a value that comes from outside.
pub enum Form {
    /// `converts` is as in [`InputLeaf`].
    Leaf {
        kind: Kind,
        converts: bool,
        shape: Vec<Dim>,
    },
    Group {
        names: Option<Vec<Name>>,
        parts: Vec<Form>,
        rank: usize,
    },
}

impl Form {
    pub fn leaf_count(&self) -> u32 {
        match self {
            Form::Leaf { .. } => 1,
            Form::Group { parts, .. } => parts.iter().map(Form::leaf_count).sum(),
        }
    }
}

pub fn layout_of(value: &Value, outer_rank: usize) -> Layout {
    let Value::Group(group) = value else {
        return if value.as_tensor().is_some_and(|tensor| tensor.im.is_some()) {
            Layout::Complex
        } else {
            Layout::Leaf
        };
    };
    let parts = group.parts.iter().map(|part| layout_of(part, group.rank));
    let item = match &group.names {
        Some(names) => Layout::Record(names.iter().map(|name| name.to_string()).zip(parts).collect()),
        None => Layout::Tuple(parts.collect()),
    };
    if group.rank > outer_rank { Layout::Rows { rank: group.rank, item: Box::new(item) } } else { item }
}

pub fn holds_only_data(value: &Value) -> bool {
    match value {
        Value::Group(group) => group.parts.iter().all(holds_only_data),
        other => other.is_data(),
    }
}

impl Checker<'_> {
    pub fn main_file(&mut self, statements: &[Stmt]) {
        let statements = self.after_precision(statements);
        self.top_level = statements.iter().filter_map(bound_name).map(|(name, span)| (name.clone(), span)).collect();
        let value = self.statements(statements, self.options.print_last_value);
        self.close_scope();
        let Some(last) = statements.last().filter(|_| !matches!(value, Ok(Value::Nothing))) else { return };
        let value = value.and_then(|value| self.at(last.span, |this| this.laid_out(&value, "shown"))).ok();
        self.boundary.outputs.retain(|output| &*output.name != "value");
        self.boundary.outputs.push(Marked { name: "value".into(), span: last.span, scope: 0, value });
    }

    pub fn after_precision<'t>(&mut self, statements: &'t [Stmt]) -> &'t [Stmt] {
        let [Stmt { kind: StmtKind::Precision(precision), .. }, rest @ ..] = statements else { return statements };
        match &*precision.name {
            "f32" => self.real = Scalar::F32,
            "f64" => {}
            other => drop(self.refuse_at::<()>(
                precision.span,
                format!("there is no precision `{other}`"),
                "write `f32` or `f64`",
            )),
        }
        rest
    }

    /// The program, where no error has been reported.
    pub fn into_program(mut self) -> Result<Program, Diagnostic> {
        let remarks = Remarks { loops: self.settled_verdicts(), array_names: self.array_names, doubles: self.doubles };
        let Boundary { inputs, sizes, outputs, prefers_gpu, doom, disk, .. } = self.boundary;
        let output = |Marked { name, span, value, .. }: Marked| {
            let (layout, leaves) =
                value.ok_or_else(|| Diagnostic::error(span, format!("the type of `{name}` could not be found")))?;
            Ok(Output { name: name.to_string(), layout, leaves })
        };
        let outputs = outputs.into_iter().filter(|_| doom.is_none()).map(output).collect::<Result<_, _>>()?;
        Ok(Program {
            graph: self.graph,
            inputs,
            sizes,
            loads: disk.loads,
            outputs,
            effects: doom.unwrap_or(self.token),
            prefers_gpu,
            remarks,
        })
    }

    /// Writes out the integrals that the effects and the outputs need. No derivative may be taken after this.
    pub fn finish_integrals(&mut self) {
        if self.diagnostics.iter().any(Diagnostic::is_error) {
            return;
        }
        let roots = self.roots().map(|root| *root).collect();
        let written = self.write_out_integrals(roots);
        for (root, written) in self.roots().zip(written.unwrap_or_default()) {
            *root = written;
        }
    }

    fn roots(&mut self) -> impl Iterator<Item = &mut Id> {
        let outputs = self.boundary.outputs.iter_mut().flat_map(|output| &mut output.value);
        outputs.flat_map(|(_, leaves)| leaves).chain([&mut self.token]).chain(&mut self.boundary.doom)
    }

    /// The leaves of a value that is to be `used` outside the program. A complex one gains a last axis of 2.
    pub fn laid_out(&mut self, value: &Value, used: &str) -> Checked<(Layout, Vec<Id>)> {
        if !holds_only_data(value) {
            return self.fail(format!("a function cannot be {used}, and this is `{}`", self.type_name(value)));
        }
        let (value, two) = (self.firm(value), self.graph.int(2));
        let interleaved = |Tensor { re, im, .. }| {
            let Some(im) = im else { return re };
            self.graph.build_with(&[self.graph.shape(re), vec![two]].concat(), |graph, indices| {
                let (at, part) = indices.split_at(indices.len() - 1);
                let parts = [re, im].map(|node| graph.index(node, at));
                graph.pick(part[0], &parts)
            })
        };
        Ok((layout_of(&value, 0), value.tensors().into_iter().map(interleaved).collect()))
    }

    /// Whether this is where an input or an output may stand. In a module that is used, they are plain bindings.
    fn is_at_boundary(&mut self, what: &str) -> Checked<bool> {
        if !self.turns.is_empty() || self.frame.call.is_some() {
            let place = if self.frame.call.is_some() { "function" } else { "loop" };
            return self.refuse(
                format!("an {what} cannot stand inside a {place}"),
                format!("mark a binding outside the {place}"),
            );
        }
        Ok(self.callers.is_empty())
    }

    fn claim(&mut self, name: &Name, span: Span) -> Checked<()> {
        let Some(earlier) = self.boundary.names.insert(name.clone(), span) else { return Ok(()) };
        let error = Diagnostic::error(span, format!("`{name}` is already an input or an output"))
            .help("mark a name once, and give each input and output its own")
            .note(earlier, "first marked here");
        Err(self.report(error))
    }

    pub fn output(&mut self, name: &Name, span: Span) -> Checked<()> {
        let scope = self.scope().id;
        let is_other_branch = self.frame.flow.branches > 0
            && self.boundary.outputs.iter().any(|output| output.name == *name && output.scope == scope);
        if !self.is_at_boundary("output")? || is_other_branch {
            return Ok(());
        }
        if self.scope().kind != ScopeKind::File && self.frame.flow.branches > 0 {
            let is_always_reached = self.graph.as_bool(self.frame.flow.entered) == Some(true);
            if !is_always_reached {
                return self.refuse_at(
                    span,
                    format!("`{name}` has a value in only some branches"),
                    "mark it outside the `IF`",
                );
            }
        }
        self.claim(name, span)?;
        self.boundary.outputs.push(Marked { name: name.clone(), span, scope, value: None });
        Ok(())
    }

    pub fn finish_outputs(&mut self, scope: &Scope) {
        for position in 0..self.boundary.outputs.len() {
            let Marked { name, span, scope: id, .. } = &self.boundary.outputs[position];
            let (span, Some(variable)) = (*span, scope.variables.get(name).filter(|_| *id == scope.id)) else {
                continue;
            };
            let value = self.held_value(&variable.held, span);
            let value = value.and_then(|value| self.at(span, |this| this.laid_out(&value, "an output")));
            self.boundary.outputs[position].value = value.ok();
        }
    }

    pub fn input(&mut self, name: &Ident, annotation: Option<&Type>, default: Option<&Expr>) -> Checked<()> {
        let value = self.input_value(name, annotation, default);
        if let (Err(_), Some(ty)) = (&value, annotation) {
            self.fail_size_names(ty, false);
        }
        self.define(&name.name, name.span, value.clone(), Role::Plain);
        value.map(drop)
    }

    fn input_value(&mut self, name: &Ident, annotation: Option<&Type>, default: Option<&Expr>) -> Checked<Value> {
        let held = |this: &mut Self, value: Value| {
            annotation.map_or(Ok(value.clone()), |ty| this.annotated(&value, ty, &name.name, false))
        };
        let is_at_boundary = self.is_at_boundary("input")? && !self.boundary.is_entry;
        let Some(default) = default else {
            if self.boundary.is_entry && self.callers.is_empty() {
                let Ident { name, span } = name;
                if self.find_own(name).is_none() {
                    let message = format!("the input `{name}` has no default, and is not bound");
                    return self.refuse_at(*span, message, format!("bind it first, with `{name} := …`"));
                }
                let value = self.read(name, *span)?;
                return held(self, value);
            }
            if !is_at_boundary {
                return self.refuse(format!("a module cannot require the input `{}`", name.name), "give it a default");
            }
            self.claim(&name.name, name.span)?;
            let form = self.form_of_type(annotation.ok_or(Failed)?, Vec::new(), &mut Self::declared_dim)?;
            let value = self.add_input(&name.name, name.span, InputSource::Required, &form);
            return held(self, value);
        };
        if !is_at_boundary {
            let value = self.value(default)?;
            return held(self, value);
        }
        self.claim(&name.name, name.span)?;
        let number = self.boundary.inputs.len();
        self.boundary.inputs.push(Input {
            name: name.name.to_string(),
            span: name.span,
            source: InputSource::Optional,
            layout: Layout::Leaf,
            leaves: Vec::new(),
        });
        let is_given = self.graph.make(Op::Given(number as u32), Scalar::Bool, &[]);
        let is_missing = self.graph.not(is_given);
        let default = self.assuming(is_missing, |this| this.value(default))?;
        if !default.is_data() {
            return self.fail(format!("an input cannot be {}", self.a_value(&default)));
        }
        let (form, default) = match annotation {
            Some(ty) => {
                // The sizes that the annotation names are those of whichever value is chosen.
                self.open_scope(ScopeKind::Binder);
                let default = self.assuming(is_missing, |this| held(this, default));
                self.close_scope();
                (self.form_of_type(ty, Vec::new(), &mut |this, _| Ok(this.late_size(None)))?, default?)
            }
            None => (self.form_like(&default, Vec::new()), default),
        };
        let (given, leaves) = self.input_leaves(&form);
        (self.boundary.inputs[number].layout, self.boundary.inputs[number].leaves) = (layout_of(&given, 0), leaves);
        match self.choose(is_given, &given, &default) {
            Some(chosen) => held(self, chosen),
            None => self.fail(format!("the default of `{}` has fields that its annotation does not name", name.name)),
        }
    }

    pub fn late_size(&mut self, name: Option<&Name>) -> Dim {
        self.boundary.sizes.push(name.map(|name| name.to_string()));
        Dim::Late(self.boundary.sizes.len() as u32 - 1)
    }

    fn dim_node(&mut self, dim: Dim) -> Id {
        match dim {
            Dim::Fixed(size) => self.graph.int(size as i64),
            Dim::Late(number) => self.graph.make(Op::Size(number), Scalar::I64, &[]),
        }
    }

    /// An axis of a required input. What the caller cannot be held to beforehand, the annotation checks afterwards.
    fn declared_dim(&mut self, size: &Expr) -> Checked<Dim> {
        if let Some(name) = self.new_size_name(size, false) {
            let dim = self.late_size(Some(name).filter(|name| &***name != "_"));
            if &**name != "_" {
                let node = self.dim_node(dim);
                self.define(name, size.span, Ok(node.into()), Role::Plain);
            }
            return Ok(dim);
        }
        let operand = self.operand(size)?;
        let size = self.written_size(&operand)?;
        Ok(match (self.graph.known_int(size), self.graph[size].op) {
            (Some(known), _) => Dim::Fixed(known as u64),
            (_, Op::Size(number)) => Dim::Late(number),
            _ => self.late_size(None),
        })
    }

    /// `leading` are the axes of the arrays that the type is an item of.
    pub fn form_of_type(
        &mut self,
        ty: &Type,
        mut leading: Vec<Dim>,
        dim: &mut dyn FnMut(&mut Self, &Expr) -> Checked<Dim>,
    ) -> Checked<Form> {
        let (names, types): (Option<Vec<Name>>, Vec<&Type>) = match &ty.kind {
            TypeKind::Named(name) => {
                let converts = matches!(&**name, "real" | "complex");
                return Ok(Form::Leaf { kind: self.named_kind(name, ty.span)?, converts, shape: leading });
            }
            TypeKind::Array { element, sizes } => {
                leading.extend(self.all(sizes, &mut *dim)?);
                return self.form_of_type(element, leading, dim);
            }
            TypeKind::Record(fields) => (
                Some(fields.iter().map(|(name, _)| name.name.clone()).collect()),
                fields.iter().map(|(_, ty)| ty).collect(),
            ),
            TypeKind::Tuple(items) => (None, items.iter().collect()),
        };
        if types.is_empty() {
            return self.fail_at(ty.span, "this type holds nothing");
        }
        let parts = self.all(types, |this, ty| this.form_of_type(ty, leading.clone(), dim))?;
        Ok(Form::Group { names, parts, rank: leading.len() })
    }

    /// The type of a default, with any sizes.
    fn form_like(&mut self, value: &Value, mut shape: Vec<Dim>) -> Form {
        let rank = value.rank(&self.graph);
        shape.resize_with(rank, || self.late_size(None));
        match value {
            Value::Group(Group { names, parts, .. }) => {
                let parts = parts.iter().map(|part| self.form_like(part, shape.clone())).collect();
                Form::Group { names: names.as_ref().map(|names| names.to_vec()), parts, rank }
            }
            _ => {
                let kind = match value.as_tensor().map(|tensor| self.kind(tensor)) {
                    Some(kind) if kind.grade == Grade::Literal && kind.scalar.is_integer() && rank == 0 => {
                        Kind { grade: Grade::Weak, ..kind }
                    }
                    Some(kind) if !self.is_blank(value) => kind,
                    _ => Kind::plain(self.real),
                };
                Form::Leaf { kind, converts: true, shape }
            }
        }
    }

    pub fn add_input(&mut self, name: &str, span: Span, source: InputSource, form: &Form) -> Value {
        let (value, leaves) = self.input_leaves(form);
        self.boundary.inputs.push(Input { name: name.to_owned(), span, source, layout: layout_of(&value, 0), leaves });
        value
    }

    fn input_leaves(&mut self, form: &Form) -> (Value, Vec<InputLeaf>) {
        let mut leaves = Vec::new();
        let value = self.value_of_form(form, &mut |this, element, converts, shape| {
            let (number, sizes) =
                (this.boundary.leaves, shape.iter().map(|&dim| this.dim_node(dim)).collect::<Vec<_>>());
            this.boundary.leaves += 1;
            leaves.push(InputLeaf { number, element, converts: converts && element.is_float(), shape });
            this.graph.make(Op::Input(number), element, &sizes)
        });
        (value, leaves)
    }

    /// A value of the form, from a node for each leaf. A complex leaf ends in an axis of 2.
    pub fn value_of_form(
        &mut self,
        form: &Form,
        leaf: &mut impl FnMut(&mut Self, Scalar, bool, Vec<Dim>) -> Id,
    ) -> Value {
        let (kind, node) = match form {
            Form::Group { names, parts, rank } => {
                let parts = parts.iter().map(|part| self.value_of_form(part, leaf)).collect();
                return Value::Group(Group::new(names.as_deref().map(Into::into), parts, *rank));
            }
            Form::Leaf { kind, converts, shape } => {
                let shape = shape.iter().copied().chain(kind.is_complex.then_some(Dim::Fixed(2))).collect();
                (*kind, leaf(self, kind.scalar, *converts, shape))
            }
        };
        if !kind.is_complex {
            return Tensor { re: node, im: None, grade: kind.grade }.into();
        }
        let shape = self.graph.shape(node);
        let [re, im] = [0, 1].map(|part| {
            self.graph.build_with(&shape[..shape.len() - 1], |graph, indices| {
                let at = [indices, &[graph.int(part)]].concat();
                graph.index(node, &at)
            })
        });
        Tensor { re, im: Some(im), grade: kind.grade }.into()
    }
}
