//! `plot`, `scatter` and `heatmap`.

use shimmer_runtime::layout::{Action, Picture};
use shimmer_runtime::picture::Format;

use super::{Builtin, Call};
use crate::check::checker::{Checked, Checker};
use crate::check::path::Complaint;
use crate::check::value::{Group, Operand, Value};
use crate::ir::Scalar;
use crate::syntax::tree::Name;

const SERIES: &[&str] = &["x", "y?", "title?", "xlabel?", "ylabel?", "file?", "error?"];
const ERROR: usize = SERIES.len() - 1;
const LABELS: [&str; 4] = ["title", "xlabel", "ylabel", "file"];

/// A vector, or a matrix of them, with its name in messages.
type Column = (String, Value);

pub const TABLE: &[Builtin] = &[
    Builtin::new("plot", SERIES, |checker, call| series(checker, call, Picture::Lines)),
    Builtin::new("scatter", SERIES, |checker, call| series(checker, call, Picture::Dots)),
    Builtin::new("heatmap", &["A", "title?", "xlabel?", "ylabel?", "file?"], |checker, call| {
        reals(checker, call.name, &call[0], &[2], "a matrix")?;
        draw(checker, call, Picture::Heatmap, vec![("x".into(), call[0].value.clone())], 1)
    }),
];

/// With one argument, that is `y`, and `x` counts from 0.
fn series(checker: &mut Checker, call: &Call, picture: Picture) -> Checked<Value> {
    let y = call.get(1).unwrap_or(&call[0]);
    let ys = columns(checker, call.name, y, true)?;
    let mut parts = vec![("y".into(), by_rows(checker, &y.value))];
    let x = if call.get(1).is_some() {
        reals(
            checker,
            call.name,
            &call[0],
            if y.value.rank(&checker.graph) == 2 { &[1, 2] } else { &[1] },
            "a vector",
        )?;
        parts.push(("x".into(), by_rows(checker, &call[0].value)));
        (format!("`{}`", checker.quote(call[0].span)), call[0].value.clone())
    } else {
        let (zero, one) = (checker.graph.int(0), checker.graph.int(1));
        parts.push(("x".into(), checker.range(zero, one, checker.shape(&ys[0].1)[0])));
        ys[0].clone()
    };
    let mut others = ys.clone();
    if let Some(error) = call.get(ERROR) {
        others.extend(error_columns(checker, call.name, error, y)?);
        parts.push(("error".into(), by_rows(checker, &error.value)));
    }
    for other in &others {
        agree_along(checker, 0, &x, other)?;
        agree_along(checker, 1, &ys[0], other)?;
    }
    agree_along(checker, 1, &x, &ys[0])?;
    draw(checker, call, picture, parts, 2)
}

/// The fields of a record of vectors, or else the vector or matrix itself.
fn columns(checker: &mut Checker, user: &str, operand: &Operand, may_be_matrix: bool) -> Checked<Vec<Column>> {
    let is_record = |group: &&Group| group.names.as_ref().is_some_and(|names| !names.is_empty());
    let Some(record) = operand.value.as_group().filter(is_record).filter(|_| operand.value.is_data()) else {
        match may_be_matrix {
            true => reals(checker, user, operand, &[1, 2], "a vector, a matrix of columns or a record of vectors")?,
            false => reals(checker, user, operand, &[1], "a vector")?,
        }
        return Ok(vec![(format!("`{}`", checker.quote(operand.span)), operand.value.clone())]);
    };
    let column = |(name, part): (&Name, &Value)| {
        let name = format!("the field `{name}`");
        named_reals(checker, user, &name, &Operand { value: part.clone(), ..*operand }, &[1], "a vector")?;
        Ok((name, part.clone()))
    };
    record.fields().map(column).collect()
}

/// A record of errors names some of the series of `y`.
fn error_columns(checker: &mut Checker, user: &str, error: &Operand, y: &Operand) -> Checked<Vec<Column>> {
    let columns = columns(checker, user, error, y.value.rank(&checker.graph) == 2)?;
    let is_series = |name: &Name| y.value.as_group().is_some_and(|series| series.field(name).is_some());
    match error.value.as_group().and_then(|errors| errors.fields().find(|(name, _)| !is_series(name))) {
        Some((name, _)) => checker.fail_at(error.span, format!("`{}` has no series `{name}`", checker.quote(y.span))),
        None => Ok(columns),
    }
}

/// Holds two columns to one size along an axis, if both have it.
fn agree_along(checker: &mut Checker, axis: usize, (a_name, a): &Column, (b_name, b): &Column) -> Checked<()> {
    if let (Some(&a), Some(&b)) = (checker.shape(a).get(axis), checker.shape(b).get(axis)) {
        let middle = format!(" {}, but {b_name} has ", ["items", "columns"][axis]);
        checker.agree(a, b, Complaint::new(&[&format!("{a_name} has "), &middle, ""]))?;
    }
    Ok(())
}

/// A matrix with each series in a row.
fn by_rows(checker: &mut Checker, value: &Value) -> Value {
    if value.rank(&checker.graph) == 2 { checker.moved_axis(value, 0, 1) } else { value.clone() }
}

fn reals(checker: &mut Checker, user: &str, operand: &Operand, ranks: &[usize], wanted: &str) -> Checked<()> {
    named_reals(checker, user, &format!("`{}`", checker.quote(operand.span)), operand, ranks, wanted)
}

fn named_reals(
    checker: &mut Checker,
    user: &str,
    name: &str,
    Operand { value, span }: &Operand,
    ranks: &[usize],
    wanted: &str,
) -> Checked<()> {
    let found = checker.a_value(value);
    match value.as_tensor().map(|tensor| (&checker.graph[tensor.re], tensor.im)) {
        Some((_, Some(_))) => {
            let message = format!("`{user}` needs real numbers, but {name} is {found}");
            checker.refuse_at(*span, message, "draw `re(z)`, `imag(z)` or `|z|`")
        }
        Some((node, _)) if node.ty != Scalar::Text && ranks.contains(&node.rank) => Ok(()),
        _ => checker.fail_at(*span, format!("`{user}` needs numbers in {wanted}, but {name} is {found}")),
    }
}

/// `first` is the position of the first label among the arguments.
fn draw(
    checker: &mut Checker,
    call: &Call,
    picture: Picture,
    mut parts: Vec<(Name, Value)>,
    first: usize,
) -> Checked<Value> {
    for (name, given) in LABELS.into_iter().zip(first..).filter_map(|(name, at)| Some((name, call.get(at)?))) {
        let node = given.value.as_tensor().map(|tensor| &checker.graph[tensor.re]);
        if !node.is_some_and(|node| node.ty == Scalar::Text && node.rank == 0) {
            return checker
                .fail_at(given.span, format!("`{name}` must be text, not {}", checker.a_value(&given.value)));
        }
        let has_no_format = |path: String| !path.is_empty() && Format::of(&path).is_none();
        if name == "file" && checker.known_text(&given.value).is_some_and(has_no_format) {
            return checker.refuse_at(given.span, Format::COMPLAINT, Format::HELP);
        }
        parts.push((name.into(), given.value.clone()));
    }
    let (layout, leaves) = checker.laid_out(&Value::record(parts), "drawn")?;
    checker.effect(Some(call.name), Action::Draw(picture, layout), &leaves);
    Ok(Value::Nothing)
}
