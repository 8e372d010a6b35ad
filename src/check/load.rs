//! `load` and `save`.

use std::path::Path;

use shimmer_runtime::data::{self, DataError};
use shimmer_runtime::layout::Action;
use shimmer_runtime::value::Value as Data;

use super::boundary::Form;
use super::checker::{Checked, Checker, Failed};
use super::mentions::bare_name;
use super::path::Complaint;
use super::value::{Operand, Value};
use super::values::Kind;
use crate::diagnostic::Diagnostic;
use crate::ir::{Dim, Id, InputSource, Scalar};
use crate::syntax::tree::{Expr, ExprKind, Type};

impl Checker<'_> {
    /// The value of `load(path)` under an annotation, which gives the type of a file that cannot be read. There is none
    /// if `value` is anything else.
    pub fn annotated_load(&mut self, value: &Expr, ty: &Type) -> Option<Checked<Value>> {
        let ExprKind::Call { callee, arguments } = &value.kind else { return None };
        let is_load = bare_name(callee).is_some_and(|name| &**name == "load" && self.find(name).is_none());
        let [path] = &arguments[..] else { return None };
        (is_load && path.name.is_none()).then(|| {
            let path = self.operand(&path.value)?;
            self.at(value.span, |this| this.read_file(&path)?.or_else(|error| this.failing_load(&error, ty)))
        })
    }

    pub fn load(&mut self, path: &Operand) -> Checked<Value> {
        self.read_file(path)?.map_err(|error| self.unreadable(&error))
    }

    fn file_path(&mut self, path: &Operand) -> Checked<Id> {
        match path.value.as_tensor().map(|tensor| tensor.re) {
            Some(text) if self.graph[text].ty == Scalar::Text && self.graph[text].rank == 0 => Ok(text),
            _ => self.fail_at(path.span, format!("a path must be text, not {}", self.a_value(&path.value))),
        }
    }

    /// The file is read now, and becomes an input of the program.
    fn read_file(&mut self, path: &Operand) -> Checked<Result<Value, DataError>> {
        self.file_path(path)?;
        let Some(name) = self.known_text(&path.value) else {
            let help = "declare the data as an input, as in `ATTN x: real[n]`, and give it with `--set x=@FILE`";
            return self.refuse("loading from a path that is not a constant is not supported yet", help);
        };
        let may_be_this = |other: &str| Path::new(other).file_name() == Path::new(&name).file_name();
        if let Some((save, _)) = self.boundary.saved.iter().find(|(_, path)| path.as_deref().is_none_or(may_be_this)) {
            let error =
                Diagnostic::error(self.here(), "loading a file that the same run may have saved is not supported yet");
            return Err(self
                .report(error.help("use the value that was saved, or load before saving").note(*save, "saved here")));
        }
        let key = (self.sources.file(self.here().file).name.clone(), name);
        if let Some(value) = self.boundary.loaded.get(&key) {
            return Ok(Ok(value.clone()));
        }
        let data = match self.files.data(&key.0, &key.1) {
            Ok(data) => data,
            Err(error) => return Ok(Err(error)),
        };
        let form = self.form_of_data(&data, Vec::new(), !data::fixes_precision(Path::new(&key.1)))?;
        let value = self.add_input(&key.1, self.here(), InputSource::Loaded(data), &form);
        self.boundary.loaded.insert(key, value.clone());
        Ok(Ok(value))
    }

    /// A value of the type, after a check that fails the run.
    fn failing_load(&mut self, error: &DataError, ty: &Type) -> Checked<Value> {
        let (none, never) = (self.graph.int(0), self.graph.bool(false));
        let size =
            self.checked(none, never, &[], Complaint { parts: &[&error.to_string()], help: error.help.as_deref() });
        let form = self.form_of_type(ty, Vec::new(), &mut |_, _| Ok(Dim::Late(0)))?;
        Ok(self.value_of_form(&form, &mut |this, element, _, dims| {
            let size = |dim: &Dim| if let Dim::Fixed(fixed) = *dim { this.graph.int(fixed as i64) } else { size };
            let shape: Vec<Id> = dims.iter().map(size).collect();
            this.graph.zeros(element, &shape)
        }))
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
        self.boundary.saved.push((self.here(), self.known_text(&path.value)));
        let path = self.file_path(path)?;
        let (layout, leaves) = self.laid_out(value, "saved")?;
        self.effect(Some("save"), Action::Save(layout), &[vec![path], leaves].concat());
        Ok(Value::Nothing)
    }
}
