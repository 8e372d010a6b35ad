//! `plot`, `scatter` and `heatmap`.

use shimmer_runtime::layout::{Action, Picture};
use shimmer_runtime::picture::Format;

use super::{Builtin, Call};
use crate::check::checker::{Checked, Checker};
use crate::check::path::Complaint;
use crate::check::value::{Operand, Value};
use crate::ir::Scalar;
use crate::syntax::tree::Name;

const SERIES: &[&str] = &["x", "y?", "title?", "xlabel?", "ylabel?", "file?"];
const LABELS: [&str; 4] = ["title", "xlabel", "ylabel", "file"];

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
    let (text, wanted) = (checker.quote(y.span), "a vector, a matrix of columns or a record of vectors");
    let columns: Vec<(String, Value)> = match y.value.as_group().filter(|group| group.names.is_some()) {
        Some(record) if y.value.is_data() => {
            record.fields().map(|(name, part)| (format!("the field `{name}`"), part.clone())).collect()
        }
        _ => vec![(format!("`{text}`"), y.value.clone())],
    };
    for (name, column) in &columns {
        match y.value.as_group().is_some_and(|group| group.names.is_some()) {
            true => named_reals(checker, call.name, name, &Operand { value: column.clone(), ..*y }, &[1], "a vector")?,
            false => reals(checker, call.name, y, &[1, 2], wanted)?,
        }
    }
    let (x, start) = if call.get(1).is_some() {
        reals(checker, call.name, &call[0], &[1], "a vector")?;
        (call[0].value.clone(), format!("`{}` has ", checker.quote(call[0].span)))
    } else {
        let (zero, one) = (checker.graph.int(0), checker.graph.int(1));
        (checker.range(zero, one, checker.shape(&columns[0].1)[0]), format!("{} has ", columns[0].0))
    };
    for (name, column) in &columns {
        let parts = [&start, &*format!(" items, but {name} has "), ""];
        checker.agree(checker.shape(&x)[0], checker.shape(column)[0], Complaint::new(&parts))?;
    }
    let is_matrix = y.value.rank(&checker.graph) == 2;
    let y = if is_matrix { checker.moved_axis(&y.value, 0, 1) } else { y.value.clone() };
    draw(checker, call, picture, vec![("x".into(), x), ("y".into(), y)], 2)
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
        if name == "file" && checker.known_text(&given.value).is_some_and(|path| Format::of(&path).is_none()) {
            return checker.refuse_at(given.span, Format::COMPLAINT, Format::HELP);
        }
        parts.push((name.into(), given.value.clone()));
    }
    let (layout, leaves) = checker.laid_out(&Value::record(parts), "drawn")?;
    checker.effect(Some(call.name), Action::Draw(picture, layout), &leaves);
    Ok(Value::Nothing)
}
