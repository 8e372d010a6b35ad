//! Functions that measure arrays and rearrange them.

use super::{Builtin, Call};
use crate::check::checker::{Checked, Checker};
use crate::check::path::Complaint;
use crate::check::value::{Operand, Value};
use crate::check::values::Arithmetic;
use crate::ir::{Id, Op, ParamKind, Scalar};

pub const TABLE: &[Builtin] = &[
    Builtin::new("length", &["x"], length),
    Builtin::new("shape", &["x"], shape),
    Builtin::new("reshape", &["x", "shape"], reshape),
    Builtin::new("append", &["xs", "item"], append),
    Builtin::new("zip", &["arrays…"], |checker, call| checker.zip(&call.rest)),
    Builtin::new("enumerate", &["xs"], enumerate),
];

fn length(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let size = match call[0].value.as_group().filter(|group| group.names.is_none() && group.rank == 0) {
        Some(tuple) => checker.graph.int(tuple.parts.len() as i64),
        None => checker.array_shape(&call[0], "length")?[0],
    };
    checker.facts.sizes.insert(size);
    Ok(size.into())
}

fn shape(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let sizes = checker.shape(&call[0].value);
    checker.facts.sizes.extend(&sizes);
    let list = checker.stack(&sizes.into_iter().map(Value::from).collect::<Vec<_>>())?;
    Ok(checker.firm(&list))
}

/// One size may be -1, which stands for what is left.
fn reshape(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let (array, written) = (&call[0].value, checker.integer_list(&call[1], "a shape")?);
    let (old, mut new, mut open) = (checker.shape(array), Vec::new(), None);
    for size in &written {
        let integer = checker.integer(size, "a size")?;
        if checker.graph.known_int(integer) == Some(-1) && open.is_none() {
            open = Some(new.len());
        } else {
            new.push(checker.written_size(size)?);
        }
    }
    let (count, one) = (checker.graph.product(&old), checker.graph.int(1));
    let mut room = new.iter().fold(one, |product, &size| checker.on_reals(Arithmetic::Multiply, product, size));
    if let Some(axis) = open {
        let rest = checker.graph.div(count, room);
        let rest = checker.size(rest);
        new.insert(axis, rest);
        room = checker.graph.mul(room, rest);
    }
    let start = format!("`{}` has ", checker.quote(call[0].span));
    checker.agree(count, room, Complaint::new(&[&start, " elements, but the new shape holds ", ""]))?;
    Ok(checker.reshaped(array, &new))
}

fn append(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let (length, item) = (checker.array_shape(&call[0], "append")?[0], &call[1].value);
    let text = checker.quote(call[0].span);
    if !item.is_data() {
        return checker.fail(format!("an array cannot hold `{}`", checker.type_name(item)));
    }
    // The item meets a sample of the array, so that a weak scalar takes the array's type.
    let zero = checker.graph.int(0);
    let (array, item) = if checker.is_blank(&call[0].value) {
        let (item, none) = (checker.firm(item), checker.graph.new_index(zero));
        (checker.gather(&[none], &item)?, item)
    } else {
        let sample = checker.item(&call[0].value, &[zero]);
        let Some((wide, item)) = checker.unify(&sample, item) else {
            let message = format!(
                "cannot append {} to `{text}`, whose items are `{}`",
                checker.a_value(item),
                checker.type_name(&sample)
            );
            return checker.refuse(message, "`append` adds one item, and `concat` joins two arrays");
        };
        let (wide, item) = (checker.firm(&wide), checker.firm(&item));
        let mut kinds = wide.tensors().into_iter().map(|tensor| checker.kind(tensor)).collect::<Vec<_>>().into_iter();
        (call[0].value.map(0, |tensor| checker.convert(tensor, kinds.next().unwrap_or(checker.kind(tensor)))), item)
    };
    // An array that grows in a loop gains its item only where this is reached, as with any store there.
    let is_growing = checker.graph[length]
        .free
        .iter()
        .any(|&param| matches!(checker.graph[param].op, Op::Param(ParamKind::Size, _)));
    let when = if is_growing { checker.store_guard() } else { checker.graph.bool(true) };
    let added = checker.graph.cast(when, Scalar::I64);
    let longer = checker.graph.add(length, added);
    let middle = format!(" to `{text}`, whose items have size ");
    let mut leaves = Vec::new();
    for (base, row) in array.nodes().into_iter().zip(item.nodes()) {
        let sizes = checker.graph.shape(base).split_off(1);
        for (own, &size) in checker.graph.shape(row).into_iter().zip(&sizes) {
            checker.agree(own, size, Complaint::new(&["cannot append an item of size ", &middle, ""]))?;
        }
        let (row, grown) = (checker.conform(&row.into(), &sizes).nodes()[0], checker.graph.grow(base, longer));
        let result = checker.put_row(grown, length, when, row);
        if is_growing {
            checker.note_guarded(result, base);
        }
        leaves.push(result);
    }
    Ok(array.with_nodes(0, &mut leaves.into_iter()))
}

fn enumerate(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let (length, zero, one) =
        (checker.array_shape(&call[0], "enumerate")?[0], checker.graph.int(0), checker.graph.int(1));
    checker.facts.sizes.insert(length);
    let counter = Operand { value: checker.range(zero, one, length), span: call[0].span };
    checker.zip(&[counter, call[0].clone()])
}

impl Checker<'_> {
    /// The same items in row-major order under a shape that has been held to as many.
    pub fn reshaped(&mut self, array: &Value, new: &[Id]) -> Value {
        let (old, binders) = (self.shape(array), self.graph.new_indices(new));
        // Leading axes that stay as they are need no arithmetic.
        let kept = old.iter().zip(new).take_while(|&(&a, &b)| self.graph.same_size(a, b)).count();
        let position = self.graph.flat_position(&binders[kept..], &new[kept..]);
        let mut indices = [&binders[..kept], &self.graph.unflatten(position, &old[kept..])[..]].concat();
        if let Some(first) = indices.get_mut(kept) {
            *first = self.confine(*first, old[kept]);
        }
        let array = self.firm(array);
        self.reindex(&array, &binders, &indices)
    }
}
