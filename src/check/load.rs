//! `load` and `save`.

use std::path::Path;

use rustc_hash::FxHashMap;
use shimmer_runtime::data::DataError;
use shimmer_runtime::layout::{Action, Piece};
use shimmer_runtime::value::Value as Data;

use super::boundary::Form;
use super::checker::{Checked, Checker, Failed};
use super::mentions::bare_name;
use super::path::Complaint;
use super::value::{Operand, Value};
use super::values::Kind;
use crate::diagnostic::Diagnostic;
use crate::ir::{Dim, Id, InputSource, Load, Op, Scalar};
use crate::source::Span;
use crate::syntax::tree::{Expr, ExprKind, Type, TypeKind};

const GIVE_A_TYPE: &str = "give the binding a type, as in `x: real[n] := load(…)`";

/// What the program does with data files.
#[derive(Default)]
pub struct Disk {
    /// The files that are read as the program runs.
    pub loads: Vec<Load>,
    /// Those that have been read already, by the source file that names each, its path and its text columns.
    read: FxHashMap<(String, String, Vec<String>), Value>,
    saves: Vec<Access>,
    /// Loads that keep no order with the saves after them: with any, or with those under the given turn. Last is the
    /// advice for one that has no annotation.
    unordered: Vec<(Access, Option<Id>, Option<&'static str>)>,
}

impl Disk {
    /// Any file may change between two entries.
    pub fn for_next_entry(&self) -> Self {
        Disk { loads: self.loads.clone(), ..Disk::default() }
    }
}

#[derive(Clone)]
struct Access {
    span: Span,
    /// As much of the end of the file's name as is known, after a `/` if that is all of it.
    ending: String,
}

impl Access {
    fn may_share_file(&self, other: &Access) -> bool {
        self.ending.ends_with(&other.ending) || other.ending.ends_with(&self.ending)
    }
}

/// The columns that a table's annotation declares as text, so that a column of codes such as `007` stays text.
pub fn text_columns(ty: &Type) -> Vec<String> {
    fn item(ty: &Type) -> &TypeKind {
        if let TypeKind::Array { element, .. } = &ty.kind { item(element) } else { &ty.kind }
    }
    let TypeKind::Record(fields) = item(ty) else { return Vec::new() };
    let texts = fields.iter().filter(|(_, ty)| matches!(item(ty), TypeKind::Named(name) if &**name == "text"));
    texts.map(|(field, _)| field.name.to_string()).collect()
}

impl Checker<'_> {
    /// The value of `name: ty := load(path)`. There is none if `value` is anything else.
    pub fn annotated_load(&mut self, name: &str, value: &Expr, ty: &Type) -> Option<Checked<Value>> {
        let ExprKind::Call { callee, arguments } = &value.kind else { return None };
        let is_load = bare_name(callee).is_some_and(|name| &**name == "load" && self.find(name).is_none());
        let [path] = &arguments[..] else { return None };
        (is_load && path.name.is_none()).then(|| {
            let path = self.operand(&path.value)?;
            self.at(value.span, |this| this.load_as(name, &path, ty))
        })
    }

    /// A file is read now if it is sure to be the same when the program gets here, as its sizes are then constants.
    fn load_as(&mut self, name: &str, path: &Operand, ty: &Type) -> Checked<Value> {
        let (node, access) = self.file_path(path)?;
        let save = self.earlier_save(&access);
        if let Some(save) = save.filter(|_| self.muted) {
            return self.out_of_order(access.span, save, None);
        }
        let is_in_loop = !self.turns.is_empty() && !self.muted;
        if let Some(path) = self.known_text(&path.value).filter(|_| save.is_none() && !is_in_loop)
            && let Ok(value) = self.read_file(path, text_columns(ty))?
        {
            self.boundary.disk.unordered.extend(self.turns.first().map(|&turn| (access, Some(turn), None)));
            return Ok(value);
        }
        self.boundary.disk.unordered.extend(self.muted.then_some((access, None, None)));
        self.late_load(name, node, ty)
    }

    pub fn load(&mut self, path: &Operand) -> Checked<Value> {
        let (_, access) = self.file_path(path)?;
        let Some(path) = self.known_text(&path.value) else {
            return self.refuse("the type of this file is not known, as its path is not a constant", GIVE_A_TYPE);
        };
        if let Some(save) = self.earlier_save(&access) {
            return self.out_of_order(access.span, save, Some(GIVE_A_TYPE));
        }
        self.boundary.disk.unordered.extend(self.turns.first().map(|&turn| (access, Some(turn), Some(GIVE_A_TYPE))));
        self.read_file(path, Vec::new())?.map_err(|error| self.unreadable(&error))
    }

    fn file_path(&mut self, path: &Operand) -> Checked<(Id, Access)> {
        let is_text = |&node: &Id| self.graph[node].ty == Scalar::Text && self.graph[node].rank == 0;
        let Some(node) = path.value.as_tensor().map(|tensor| tensor.re).filter(is_text) else {
            return self.fail_at(path.span, format!("a path must be text, not {}", self.a_value(&path.value)));
        };
        let end = match (self.known_text(&path.value), self.graph[self.origin(node)].op) {
            (Some(whole), _) => format!("/{whole}"),
            (_, Op::Format(template)) => match self.graph.templates.items[template as usize].0.last() {
                Some(Piece::Text(end)) => end.clone(),
                _ => String::new(),
            },
            _ => String::new(),
        };
        // Some file systems ignore case.
        let name = Path::new(&end).file_name().map_or(String::new(), |name| name.to_string_lossy().to_lowercase());
        let ending = if end.contains(std::path::is_separator) { format!("/{name}") } else { name };
        Ok((node, Access { span: self.here(), ending }))
    }

    fn earlier_save(&self, load: &Access) -> Option<Span> {
        self.boundary.disk.saves.iter().find(|save| save.may_share_file(load)).map(|save| save.span)
    }

    /// `untyped` is the advice for a load that has no annotation.
    fn out_of_order<T>(&mut self, load: Span, save: Span, untyped: Option<&str>) -> Checked<T> {
        let (message, help) = match untyped {
            Some(help) => ("the type of this file is not known, as the program may save it first", help),
            None => (
                "the program may also save this file, and the terms of a sum or comprehension are in no order",
                "load it in a `∀` loop",
            ),
        };
        Err(self.report(Diagnostic::error(load, message).help(help).note(save, "saved here")))
    }

    /// The file is read now, and becomes an input of the program.
    fn read_file(&mut self, path: String, texts: Vec<String>) -> Checked<Result<Value, DataError>> {
        let key = (self.sources.file(self.here().file).name.clone(), path, texts);
        if let Some(value) = self.boundary.disk.read.get(&key) {
            return Ok(Ok(value.clone()));
        }
        let (data, is_exact) = match self.files.data(&key.0, &key.1, &key.2) {
            Ok(read) => read,
            Err(error) => return Ok(Err(error)),
        };
        let form = self.form_of_data(&data, Vec::new(), !is_exact)?;
        let value = self.add_input(&key.1, self.here(), InputSource::Loaded(data), &form);
        self.boundary.disk.read.insert(key, value.clone());
        Ok(Ok(value))
    }

    /// A file that is there but at fault fails the run at its `load`. What follows cannot be checked without its type.
    fn unreadable(&mut self, error: &DataError) -> Failed {
        let (message, path) = (error.to_string(), self.path());
        if error.is_missing || !self.turns.is_empty() || self.graph.as_bool(path) != Some(true) {
            let missing = "a relative path starts in the program's own folder; to check the program without the file, \
                           give the binding a type, as in `x: real[n] := load(…)`";
            let help = error.help.clone().or(error.is_missing.then(|| missing.to_owned()));
            return self.report(Diagnostic { help, ..Diagnostic::error(self.here(), message) });
        }
        if self.boundary.doom.is_none() {
            let never = self.graph.bool(false);
            self.require(never, &[], Complaint { parts: &[&message], help: error.help.as_deref() });
            self.boundary.doom = Some(self.token);
        }
        Failed
    }

    /// Every size is late, so that an axis of 1 in the data does not stretch. `is_real` makes each float a `real`.
    fn form_of_data(&mut self, data: &Data, mut shape: Vec<Dim>, is_real: bool) -> Checked<Form> {
        let rank = data.shape().len();
        shape.resize_with(rank, || self.late_size(None));
        let (names, parts): (_, Vec<&Data>) = match data {
            Data::Array(array) => {
                let (element, scalar) = (array.element(), array.element().scalar());
                let converts = is_real && scalar.is_float();
                let kind =
                    Kind { is_complex: element.is_complex(), ..Kind::plain(if converts { self.real } else { scalar }) };
                return Ok(Form::Leaf { kind, converts, shape });
            }
            Data::Record(record) => (
                Some(record.fields().map(|(name, _)| name.into()).collect()),
                record.fields().map(|(_, part)| part).collect(),
            ),
            Data::Tuple(tuple) => (None, tuple.items().iter().collect()),
            _ => return Ok(Form::Leaf { kind: Kind::plain(Scalar::Text), converts: false, shape }),
        };
        if parts.is_empty() && rank > 0 {
            return self.fail("this file holds a table with no columns");
        }
        let parts = parts.into_iter().map(|part| self.form_of_data(part, shape.clone(), is_real));
        Ok(Form::Group { names, parts: parts.collect::<Checked<_>>()?, rank })
    }

    pub fn save(&mut self, path: &Operand, value: &Value) -> Checked<Value> {
        let (path, access) = self.file_path(path)?;
        let is_passed = |(load, turn, _): &&(Access, Option<Id>, _)| {
            load.may_share_file(&access) && turn.is_none_or(|turn| self.turns.contains(&turn))
        };
        if let Some((load, _, untyped)) = self.boundary.disk.unordered.iter().find(is_passed) {
            return self.out_of_order(load.span, access.span, *untyped);
        }
        self.boundary.disk.saves.push(access);
        let (layout, leaves) = self.laid_out(value, "saved")?;
        self.effect(Some("save"), Action::Save(layout), &[vec![path], leaves].concat());
        Ok(Value::Nothing)
    }
}
