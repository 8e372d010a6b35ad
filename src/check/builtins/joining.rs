//! Functions that put arrays together, and that turn a record into a vector and back.

use super::{Builtin, Call};
use crate::check::checker::{Checked, Checker};
use crate::check::path::Complaint;
use crate::check::value::{Operand, Tensor, Value};
use crate::check::values::{Arithmetic, Kind};
use crate::ir::{Binary, Id};

pub const TABLE: &[Builtin] = &[
    Builtin::new("concat", &["arrays…", "axis?"], concat),
    Builtin::new("stack", &["arrays…", "axis?"], stack),
    Builtin::new("flatten", &["x"], |checker, call| flatten(checker, &call[0].value)),
    Builtin::new("unflatten", &["v", "like"], unflatten),
    Builtin::new("kron", &["a", "b"], kron),
];

/// The arguments, or the parts of the one tuple that holds them.
fn listed(call: &Call) -> Vec<Operand> {
    match (&call.rest[..], call[0].value.as_group()) {
        ([only], Some(tuple)) if tuple.names.is_none() && tuple.rank == 0 && !tuple.parts.is_empty() => {
            tuple.parts.iter().map(|part| Operand { value: part.clone(), span: only.span }).collect()
        }
        _ => call.rest.clone(),
    }
}

fn concat(checker: &mut Checker, call: &Call) -> Checked<Value> {
    if let ([list], 1..) = (&call.rest[..], call[0].value.rank(&checker.graph)) {
        return concat_items(checker, list, call.get(1));
    }
    let mut arrays = listed(call);
    if let Some(scalar) =
        arrays.iter().find(|array| array.value.as_group().is_none() && array.value.rank(&checker.graph) == 0)
    {
        let message = format!("`concat` joins arrays, not {}", checker.a_value(&scalar.value));
        return checker.refuse_at(
            scalar.span,
            message,
            "`append(xs, x)` adds one item, and an axis is given as `axis: 1`",
        );
    }
    if arrays.iter().any(|array| !checker.is_blank(&array.value)) {
        arrays.retain(|array| !checker.is_blank(&array.value));
    }
    let values: Vec<Value> = arrays.into_iter().map(|array| array.value).collect();
    let values = checker.unify_all(&values, "the arrays that `concat` joins")?;
    join_fields(checker, &values, call.get(1))
}

/// Records of arrays are joined field by field.
fn join_fields(checker: &mut Checker, values: &[Value], axis: Option<&Operand>) -> Checked<Value> {
    match (&values[0], values[0].rank(&checker.graph)) {
        (Value::Group(record), 0) => {
            let field = |position: usize| {
                values.iter().filter_map(Value::as_group).map(|own| own.parts[position].clone()).collect()
            };
            let fields: Vec<Vec<Value>> = (0..record.parts.len()).map(field).collect();
            let joined = fields.iter().map(|field| join_fields(checker, field, axis));
            Ok(record.with_parts(joined.collect::<Checked<_>>()?))
        }
        (scalar, 0) => {
            let message = format!("`concat` joins arrays, but a field is {}", checker.a_value(scalar));
            checker.refuse(message, "`[a, b]` makes an array of two records")
        }
        (_, rank) => {
            let axis = axis.map_or(Ok(0), |axis| checker.axis(axis, rank))?;
            checker.joined(values, axis)
        }
    }
}

/// Joins the items of one array.
fn concat_items(checker: &mut Checker, list: &Operand, axis: Option<&Operand>) -> Checked<Value> {
    let mut shape = checker.shape(&list.value);
    let count = shape.remove(0);
    if shape.is_empty() {
        let message = format!("`concat` joins arrays, but the items of `{}` are not arrays", checker.quote(list.span));
        return checker.refuse(message, "give it each array, as in `concat(a, b)`");
    }
    let axis = axis.map_or(Ok(0), |axis| checker.axis(axis, shape.len()))?;
    let moved = checker.moved_axis(&list.value, 0, axis);
    shape[axis] = checker.graph.mul(count, shape[axis]);
    Ok(checker.reshaped(&moved, &shape))
}

fn stack(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let array = match (&call.rest[..], call[0].value.rank(&checker.graph)) {
        ([list], 1..) => list.value.clone(),
        _ => checker.stack(&listed(call).into_iter().map(|item| item.value).collect::<Vec<_>>())?,
    };
    let axis = call.get(1).map_or(Ok(0), |axis| checker.axis(axis, array.rank(&checker.graph)))?;
    Ok(checker.moved_axis(&array, 0, axis))
}

/// An array of records stays one. A record becomes the vector of every number in it.
fn flatten(checker: &mut Checker, value: &Value) -> Checked<Value> {
    if !value.is_data() {
        return checker
            .fail(format!("`flatten` needs an array or a record of numbers, not {}", checker.a_value(value)));
    }
    if value.as_tensor().is_some() || value.rank(&checker.graph) > 0 {
        return Ok(checker.flattened(value));
    }
    // A weak field takes the type of the others.
    let fields = value.tensors();
    let mut widest = fields[0];
    for &field in &fields[1..] {
        let Some(kind) = checker.common_kind(widest, field) else {
            let (a, b) = (checker.kind_name(checker.kind(widest)), checker.kind_name(checker.kind(field)));
            return checker.fail(format!("`flatten` cannot put `{a}` and `{b}` in one vector"));
        };
        widest = checker.convert(field, kind);
    }
    let kind = checker.kind(widest);
    let vectors = fields.into_iter().map(|field| {
        let field = checker.convert(field, kind).into();
        checker.flattened(&field)
    });
    let vectors: Vec<Value> = vectors.collect();
    checker.joined(&vectors, 0)
}

/// A field takes back its own precision, but a real does not become an integer, nor a complex number a real.
fn unflatten(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let (vector, like) = (&call[0].value, &call[1].value);
    let (text, model) = (checker.quote(call[0].span), checker.quote(call[1].span));
    let &[length] = &checker.shape(vector)[..] else {
        return checker.fail(format!("`unflatten` needs a vector, but `{text}` is {}", checker.a_value(vector)));
    };
    if !like.is_data() {
        return checker.fail(format!("`like` must be an array or a record, not {}", checker.a_value(like)));
    }
    let parts = [&format!("`{text}` has "), &*format!(" items, but `{model}` holds "), ""];
    if like.rank(&checker.graph) > 0 && (like.as_tensor().is_some() || vector.as_group().is_some()) {
        let shape = checker.shape(like);
        let count = checker.graph.product(&shape);
        checker.agree(length, count, Complaint::new(&parts))?;
        return Ok(checker.reshaped(vector, &shape));
    }
    let (numbers, mut start) = (checker.numbers(&call[0], "unflatten")?, checker.graph.int(0));
    let record = like.try_map(0, &mut |field| {
        let shape = checker.graph.shape(field.re);
        let count = checker.graph.product(&shape);
        let (own, given) = (checker.kind(field), checker.kind(numbers));
        let keeps_precision = own.scalar.is_float() && own.grade == given.grade;
        let kind = if keeps_precision { Kind { scalar: own.scalar, ..given } } else { given };
        let numbers = checker.convert(numbers, if kind.is_complex { kind.computed() } else { kind }).into();
        let piece = checker.resampled(&numbers, 0, count, |this, at| this.graph.add(start, at));
        start = checker.graph.add(start, count);
        Ok(checker.reshaped(&piece, &shape))
    })?;
    checker.agree(length, start, Complaint::new(&parts))?;
    Ok(record)
}

fn kron(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let (a, b) = (checker.numbers(&call[0], "kron")?, checker.numbers(&call[1], "kron")?);
    let (rank, one) = (checker.graph[a.re].rank.max(checker.graph[b.re].rank), checker.graph.int(1));
    let [outer, inner] =
        [a, b].map(|side| [vec![one; rank - checker.graph[side.re].rank], checker.graph.shape(side.re)].concat());
    let shape: Vec<Id> = outer.iter().zip(&inner).map(|(&blocks, &size)| checker.graph.mul(blocks, size)).collect();
    checker.generate(&shape, |checker, indices| {
        let mut read = |side: Tensor, sizes: &[Id], op: Binary| {
            let place = |axis: usize| {
                let place = checker.graph.binary(op, indices[axis], inner[axis]);
                checker.confine(place, sizes[axis])
            };
            let at: Vec<Id> = (0..rank).map(place).collect();
            side.map(|node| checker.element(node, &at[rank - checker.graph[node].rank..]))
        };
        let (x, y) = (read(a, &outer, Binary::Div), read(b, &inner, Binary::Mod));
        Ok(checker.calculate(Arithmetic::Multiply, x, y)?.into())
    })
}
