//! A `load` that reads its file when the program gets there, and takes its type from an annotation.

use super::boundary::layout_of;
use super::checker::{Checked, Checker};
use super::load::text_columns;
use super::value::Value;
use crate::diagnostic::Diagnostic;
use crate::ir::{Dim, Id, IdSet, Input, InputLeaf, InputSource, Load, Op, Scalar};
use crate::syntax::tree::Type;

impl Checker<'_> {
    /// Every size is whatever the file has, so that a load that is not reached can give empty arrays. Sizes that are
    /// written alike must agree, and the annotation is still to be checked for the rest.
    pub fn late_load(&mut self, name: &str, path: Id, ty: &Type) -> Checked<Value> {
        let mut sizes: Vec<Option<String>> = Vec::new();
        let form = self.form_of_type(ty, Vec::new(), &mut |this, size| {
            let written = Some(this.sources.text(size.span).to_owned()).filter(|written| written != "_");
            let earlier = sizes.iter().position(|other| other.is_some() && *other == written);
            sizes.extend(earlier.is_none().then_some(written));
            Ok(Dim::Late(earlier.unwrap_or(sizes.len() - 1) as u32))
        })?;

        // Under a binder there is no order to keep, and each turn's load is a value like any other.
        let (when, token) = (self.path(), if self.muted { self.graph.bool(true) } else { self.token });
        let (load, size_count) = (self.boundary.disk.loads.len() as u32, sizes.len() as u32);
        let op = Op::Load { load, sizes: size_count, leaves: form.leaf_count() };
        let source = self.graph.make(op, Scalar::Bool, &[token, when, path]);
        if !self.muted {
            self.effects.push((self.here(), Some("load")));
            self.token = source;
        }

        let mut leaves = Vec::new();
        let value = self.value_of_form(&form, &mut |this, element, converts, shape| {
            let mut operands = vec![source];
            operands.extend(shape.iter().map(|&dim| match dim {
                Dim::Fixed(size) => this.graph.int(size as i64),
                Dim::Late(number) => this.graph.make(Op::Get(number), Scalar::I64, &[source]),
            }));
            this.facts.sizes.extend(&operands[1..]);
            let number = leaves.len() as u32;
            leaves.push(InputLeaf { number, element, converts, shape });
            this.graph.make(Op::Get(size_count + number), element, &operands)
        });
        let (span, layout) = (self.here(), layout_of(&value, 0));
        let input = Input { name: name.to_owned(), span, source: InputSource::Required, layout, leaves };
        let from = self.sources.file(span.file).name.clone();
        self.boundary.disk.loads.push(Load { input, sizes, from, text_columns: text_columns(ty) });
        Ok(value)
    }

    /// Refuses slopes of `value` that hold a copy of a loop which loads, as they would repeat its effects.
    pub fn refuse_repeated_loads(&mut self, value: Id, slopes: &[Option<Id>]) -> Checked<()> {
        if self.boundary.disk.loads.is_empty() {
            return Ok(());
        }
        let own: IdSet = self.graph.reachable(&[value], |_| true).into_iter().collect();
        let slopes: Vec<Id> = slopes.iter().flatten().copied().collect();
        let ordered_load = |id: Id| match self.graph[id].op {
            Op::Load { load, .. } if self.graph.as_bool(self.graph[id].operands[0]).is_none() => Some(load),
            _ => None,
        };
        let Some(load) = self.graph.reachable(&slopes, |id| !own.contains(&id)).into_iter().find_map(ordered_load)
        else {
            return Ok(());
        };
        let error = Diagnostic::error(self.here(), "a derivative through a loop that loads is not supported yet")
            .help("take it inside the loop, or collect the data in a loop of its own first")
            .note(self.boundary.disk.loads[load as usize].input.span, "this file would be read again");
        Err(self.report(error))
    }
}
