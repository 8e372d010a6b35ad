//! Functions that make arrays.

use super::{Builtin, Call};
use crate::check::checker::{Checked, Checker};
use crate::check::path::Complaint;
use crate::check::value::{Group, Operand, Tensor, Value};
use crate::check::values::Arithmetic;
use crate::ir::{Binary, Unary};

pub const TABLE: &[Builtin] = &[
    Builtin::new("zeros", &["shape"], |checker, call| filled(checker, &call[0], 0.0)),
    Builtin::new("ones", &["shape"], |checker, call| filled(checker, &call[0], 1.0)),
    Builtin::new("full", &["shape", "value"], full),
    Builtin::new("eye", &["n", "m?"], eye),
    Builtin::new("linspace", &["start", "stop", "count", "endpoint?"], linspace),
    Builtin::new("range", &["start", "stop?", "step?"], range),
    Builtin::new("table", &["columns"], table),
];

fn filled(checker: &mut Checker, shape: &Operand, value: f64) -> Checked<Value> {
    let (shape, element) = (checker.written_shape(shape)?, checker.graph.number(checker.real, value));
    Ok(checker.graph.build_with(&shape, |_, _| element).into())
}

/// An array as the value is lined up with the shape, and a record is put in every place.
fn full(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let (shape, value) = (checker.written_shape(&call[0])?, &call[1].value);
    let own = checker.shape(value);
    if own.len() > shape.len() {
        return checker.fail(format!(
            "{} cannot fill the shape {}",
            checker.a_value(value),
            checker.shape_name(&shape)
        ));
    }
    for (&own, &size) in own.iter().rev().zip(shape.iter().rev()) {
        if !checker.stretches(own) {
            checker.agree(own, size, Complaint::new(&["", " items cannot fill an axis of size ", ""]))?;
        }
    }
    checker.generate(&shape, |checker, indices| {
        let at = checker.stretch(&own, indices);
        Ok(checker.item(value, &at))
    })
}

fn eye(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let rows = checker.written_size(&call[0])?;
    let (columns, real) = (call.get(1).map_or(Ok(rows), |columns| checker.written_size(columns))?, checker.real);
    let matrix = checker.graph.build_with(&[rows, columns], |graph, at| {
        let is_diagonal = graph.equal(at[0], at[1]);
        graph.cast(is_diagonal, real)
    });
    Ok(matrix.into())
}

fn linspace(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let (start, stop, count) = (&call[0].value, &call[1].value, checker.written_size(&call[2])?);
    let has_endpoint = call.get(3).map_or(Ok(true), |flag| checker.known_flag(flag, "`endpoint`"))?;
    let gaps = checker.graph.with(Binary::Sub, count, i64::from(has_endpoint));
    let gaps = checker.graph.with(Binary::Max, gaps, 1);
    let width = checker.arithmetic(Arithmetic::Subtract, stop, start)?;
    let step = checker.arithmetic(Arithmetic::Divide, &width, &gaps.into())?;
    checker.generate(&[count], |checker, index| {
        let offset = checker.arithmetic(Arithmetic::Multiply, &index[0].into(), &step)?;
        let point = checker.arithmetic(Arithmetic::Add, start, &offset)?;
        // The last point is the end itself, whatever the steps round to.
        let is_last = checker.graph.equal(index[0], gaps);
        checker.choose_elements(&Tensor::fixed(is_last).into(), stop, &point)
    })
}

fn range(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let (zero, one) = (checker.graph.int(0), checker.graph.int(1));
    let first = checker.integer(&call[0], "the end of a range")?;
    let (start, stop) = match call.get(1) {
        Some(stop) => (first, checker.integer(stop, "the end of a range")?),
        None => (zero, first),
    };
    let mut count = checker.on_reals(Arithmetic::Subtract, stop, start);
    let Some(step) = call.get(2) else { return Ok(checker.range(start, one, count)) };
    let step = checker.integer(step, "the step of a range")?;
    let ok = checker.graph.with(Binary::Ne, step, 0);
    checker.insist(ok, &[step], Complaint::new(&["the step of a range cannot be ", ""]))?;
    // A quotient that is rounded up, for a step of either sign.
    count = checker.graph.unary(Unary::Neg, count);
    count = checker.graph.div(count, step);
    count = checker.graph.unary(Unary::Neg, count);
    Ok(checker.range(start, step, count))
}

fn table(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let columns = &call[0];
    match columns.value.as_group().filter(|_| columns.value.is_data()) {
        Some(group) if group.rank > 0 => Ok(columns.value.clone()),
        Some(group) => {
            let label = |position: usize| {
                group.names.as_ref().map_or(position.to_string(), |names| names[position].to_string())
            };
            let mut labelled = Vec::new();
            for (position, part) in group.parts.iter().enumerate() {
                let is_nested = part.as_group().is_some_and(|inner| inner.rank == 0);
                let nested = Call {
                    name: call.name,
                    given: vec![Some(Operand { value: part.clone(), ..*columns })],
                    rest: Vec::new(),
                };
                labelled.push((label(position), if is_nested { table(checker, &nested)? } else { part.clone() }));
            }
            let parts = checker.side_by_side(&labelled)?.into();
            Ok(Value::Group(Group::new(group.names.clone(), parts, 1)))
        }
        None => checker.fail(format!("`table` needs a record of arrays, not {}", checker.a_value(&columns.value))),
    }
}

impl Checker<'_> {
    /// Arrays of one length, each given with its name.
    fn side_by_side(&mut self, columns: &[(String, Value)]) -> Checked<Vec<Value>> {
        let mut length = None;
        for (name, column) in columns {
            let Some(&own) = self.shape(column).first() else {
                return self.fail(format!("`{name}` must be an array, but it is {}", self.a_value(column)));
            };
            let (start, middle) = (format!("`{}` has ", columns[0].0), format!(" items, but `{name}` has "));
            length = Some(self.agree(length.unwrap_or(own), own, Complaint::new(&[&start, &middle, ""]))?);
        }
        let conformed = |(_, column): &(String, Value)| {
            let column = self.firm(column);
            self.conform(&column, length.as_slice())
        };
        Ok(columns.iter().map(conformed).collect())
    }

    /// The array of tuples of the items of equally long arrays.
    pub fn zip(&mut self, arrays: &[Operand]) -> Checked<Value> {
        if arrays.is_empty() {
            return self.fail("there are no arrays to go through");
        }
        let columns: Vec<(String, Value)> =
            arrays.iter().map(|array| (self.quote(array.span), array.value.clone())).collect();
        Ok(Value::Group(Group::new(None, self.side_by_side(&columns)?.into(), 1)))
    }
}
