//! `load` and `save`.

use std::path::Path;

use shimmer_runtime::data::{self, DataError};
use shimmer_runtime::layout::Action;
use shimmer_runtime::value::Value as Data;

use super::boundary::Form;
use super::checker::{Checked, Checker, Failed};
use super::path::Complaint;
use super::value::{Operand, Value};
use super::values::Kind;
use crate::ir::{Dim, Id, InputSource, Scalar};
use crate::syntax::tree::{Expr, Type};

impl Checker<'_> {
    /// The value of `load(path)` under an annotation, if `value` is that and the file cannot say its own type.
    pub fn annotated_load(&mut self, _value: &Expr, _ty: &Type) -> Option<Checked<Value>> {
        None
    }

    fn file_path(&mut self, path: &Operand) -> Checked<Id> {
        match path.value.as_tensor().map(|tensor| tensor.re) {
            Some(text) if self.graph[text].ty == Scalar::Text && self.graph[text].rank == 0 => Ok(text),
            _ => self.fail_at(path.span, format!("a path must be text, not {}", self.a_value(&path.value))),
        }
    }

    pub fn load(&mut self, path: &Operand) -> Checked<Value> {
        self.file_path(path)?;
        let Some(name) = self.known_text(&path.value) else {
            return self.fail("a path that is not a constant is not supported yet");
        };
        let key = (self.sources.file(self.here().file).name.clone(), name);
        if let Some(value) = self.boundary.loaded.get(&key) {
            return Ok(value.clone());
        }
        let data = self.files.data(&key.0, &key.1).map_err(|error| self.unreadable(&error))?;
        let form = self.form_of_data(&data, Vec::new(), !data::fixes_precision(Path::new(&key.1)))?;
        let value = self.add_input(&key.1, self.here(), InputSource::Loaded(data), &form);
        self.boundary.loaded.insert(key, value.clone());
        Ok(value)
    }

    /// A file that is there but at fault fails the run at its `load`. What follows cannot be checked without its type.
    fn unreadable(&mut self, error: &DataError) -> Failed {
        let (message, path) = (error.to_string(), self.path());
        if error.is_missing || !self.turns.is_empty() || self.graph.as_bool(path) != Some(true) {
            let help = error.help.clone();
            return self.report(crate::diagnostic::Diagnostic {
                help,
                ..crate::diagnostic::Diagnostic::error(self.here(), message)
            });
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
        let path = self.file_path(path)?;
        let (layout, leaves) = self.laid_out(value, "saved")?;
        self.effect(Some("save"), Action::Save(layout), &[vec![path], leaves].concat());
        Ok(Value::Nothing)
    }
}
