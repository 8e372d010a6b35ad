//! Functions that move an array's items to other places.

use super::{Builtin, Call};
use crate::check::checker::{Checked, Checker};
use crate::check::path::Complaint;
use crate::check::value::{Operand, Tensor, Value};
use crate::ir::{Binary, Id, MAX_SIZE, Scalar, Unary};

pub const TABLE: &[Builtin] = &[
    Builtin::new("transpose", &["x", "axes?"], transpose),
    Builtin::new("reverse", &["x", "axis?"], reverse),
    Builtin::new("roll", &["x", "shift", "axis?"], roll),
    Builtin::new("pad", &["x", "width", "mode?", "value?"], pad),
    Builtin::new("diag", &["x", "k?"], diag),
];

/// With no order of axes it reverses them all, where `ᵀ` swaps the last two.
fn transpose(checker: &mut Checker, call: &Call) -> Checked<Value> {
    checker.each_array(&call[0], "transpose", &mut |checker, array| {
        let rank = array.rank(&checker.graph);
        let Some(axes) = call.get(1) else { return Ok(checker.permuted(array, &(0..rank).rev().collect::<Vec<_>>())) };
        let named = checker.axes(Some(axes), rank)?.len();
        if named != rank {
            return checker
                .fail_at(axes.span, format!("`transpose` needs all {rank} axes in their new order, not {named}"));
        }
        let written = checker.integer_list(axes, "a list of axes")?;
        let order = checker.all(&written, |checker, axis| checker.axis(axis, rank))?;
        Ok(checker.permuted(array, &order))
    })
}

fn reverse(checker: &mut Checker, call: &Call) -> Checked<Value> {
    checker.each_array(&call[0], "reverse", &mut |checker, array| {
        let shape = checker.shape(array);
        let axes = call.get(1).map_or(Ok(vec![0]), |axes| checker.axes(Some(axes), shape.len()))?;
        Ok(axes.into_iter().fold(array.clone(), |array, axis| {
            let last = checker.graph.with(Binary::Sub, shape[axis], 1);
            checker.resampled(&array, axis, shape[axis], |this, at| this.graph.sub(last, at))
        }))
    })
}

/// With no axis the items move in row-major order.
fn roll(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let written = checker.integer_list(&call[1], "a list of shifts")?;
    let shifts = checker.all(&written, |checker, shift| checker.integer(shift, "a shift"))?;
    checker.each_array(&call[0], "roll", &mut |checker, array| {
        let shape = checker.shape(array);
        let Some(axes) = call.get(2) else {
            let flat = checker.flattened(array);
            let rolled = shifts.iter().fold(flat, |flat, &shift| checker.rolled(&flat, 0, shift));
            return Ok(checker.reshaped(&rolled, &shape));
        };
        let written = checker.integer_list(axes, "a list of axes")?;
        let axes = checker.all(&written, |checker, axis| checker.axis(axis, shape.len()))?;
        if axes.len() != shifts.len() && axes.len() != 1 && shifts.len() != 1 {
            return checker.fail(format!("`roll` is given {} shifts for {} axes", shifts.len(), axes.len()));
        }
        let moves = axes.iter().cycle().zip(shifts.iter().cycle()).take(axes.len().max(shifts.len()));
        Ok(moves.fold(array.clone(), |array, (&axis, &shift)| checker.rolled(&array, axis, shift)))
    })
}

fn pad(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let mode = checker.known_word(call.get(2), "mode", &["constant", "edge", "wrap", "reflect", "symmetric"])?;
    if let Some(value) = call.get(3).filter(|_| mode != "constant") {
        return checker
            .fail_at(value.span, format!("the mode \"{mode}\" pads with the array's own items, not a `value`"));
    }
    checker.each_array(&call[0], "pad", &mut |checker, array| {
        let shape = checker.shape(array);
        let widths = checker.widths(&call[1], shape.len())?;
        let mut sizes = Vec::new();
        for (&size, &[before, after]) in shape.iter().zip(&widths) {
            checker.all([before, after], Checker::within_reach)?;
            let added = checker.graph.add(before, after);
            let total = checker.graph.add(size, added);
            sizes.push(checker.size(total));
            if mode != "constant" {
                let (has_items, stays) =
                    (checker.graph.with(Binary::Ne, size, 0), checker.graph.with(Binary::Eq, added, 0));
                let ok = checker.graph.or(has_items, stays);
                checker.insist(ok, &[], Complaint::new(&["an empty axis can be padded only with a constant"]))?;
            }
        }
        checker.generate(&sizes, |checker, indices| {
            let (mut at, mut is_inside) = (Vec::new(), checker.graph.bool(true));
            for ((&index, &size), &[before, _]) in indices.iter().zip(&shape).zip(&widths) {
                let place = checker.graph.sub(index, before);
                let (has_begun, goes_on) =
                    (checker.graph.binary(Binary::Le, before, index), checker.graph.less(place, size));
                is_inside = [has_begun, goes_on].into_iter().fold(is_inside, |all, test| checker.graph.and(all, test));
                let place = checker.folded_back(mode, place, size);
                at.push(checker.confine(place, size));
            }
            let item = checker.item(array, &at);
            match call.get(3) {
                _ if mode != "constant" => Ok(item),
                None => Ok(checker.or_zero(is_inside, &item)),
                Some(value) if value.value.rank(&checker.graph) > 0 => checker
                    .fail_at(value.span, format!("`pad` fills with one item, not {}", checker.a_value(&value.value))),
                Some(value) => checker.choose_elements(&is_inside.into(), &item, &value.value),
            }
        })
    })
}

/// The matrix with a vector on its diagonal, or the diagonal of a matrix. `k` counts diagonals above the main one.
fn diag(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let (array, shape, zero) = (&call[0].value, checker.array_shape(&call[0], "diag")?, checker.graph.int(0));
    let k = call.get(1).map_or(Ok(zero), |k| checker.integer(k, "the number of a diagonal"))?;
    checker.within_reach(k)?;
    let [down, right] = [checker.graph.unary(Unary::Neg, k), k].map(|by| checker.graph.with(Binary::Max, by, 0));
    match shape[..] {
        [length] => {
            let size = [down, right].into_iter().fold(length, |size, by| checker.graph.add(size, by));
            let size = checker.size(size);
            checker.generate(&[size, size], |checker, at| {
                let (row, column) = (checker.graph.sub(at[0], down), checker.graph.sub(at[1], right));
                let (is_on, place) = (checker.graph.equal(row, column), checker.confine(row, length));
                let item = checker.item(array, &[place]);
                Ok(checker.or_zero(is_on, &item))
            })
        }
        [rows, columns] => {
            let (height, width) = (checker.graph.sub(rows, down), checker.graph.sub(columns, right));
            let length = checker.graph.binary(Binary::Min, height, width);
            let length = checker.size(length);
            let index = checker.graph.new_index(length);
            let at = [(down, rows), (right, columns)].map(|(by, size)| {
                let place = checker.graph.add(index, by);
                checker.confine(place, size)
            });
            Ok(checker.reindex(array, &[index], &at))
        }
        _ => checker.fail(format!("`diag` needs a vector or a matrix, not {}", checker.a_value(array))),
    }
}

impl Checker<'_> {
    /// Holds a distance along an axis to what an array could span, so that sums of such cannot overflow.
    fn within_reach(&mut self, distance: Id) -> Checked<()> {
        let (least, is_under) = (self.graph.int(-MAX_SIZE), self.graph.with(Binary::Le, distance, MAX_SIZE));
        let is_over = self.graph.binary(Binary::Le, least, distance);
        let ok = self.graph.and(is_over, is_under);
        self.insist(ok, &[distance], Complaint::new(&["no array is large enough for a distance of ", ""]))
    }

    /// The only division is outside the loop over the items.
    fn rolled(&mut self, array: &Value, axis: usize, shift: Id) -> Value {
        let size = self.shape(array)[axis];
        let shift = self.graph.binary(Binary::Mod, shift, size);
        self.resampled(array, axis, size, |this, at| {
            let (place, wraps) = (this.graph.sub(at, shift), this.graph.less(at, shift));
            let wrapped = this.graph.add(place, size);
            this.graph.select(wraps, wrapped, place)
        })
    }

    /// The item where `condition` holds, and elsewhere 0, `false` or the empty text.
    fn or_zero(&mut self, condition: Id, item: &Value) -> Value {
        item.map_nodes(0, |node| {
            let shape = self.graph.shape(node);
            self.graph.build_with(&shape, |graph, at| {
                let (element, zero) = (graph.index(node, at), graph.zero(graph[node].ty));
                graph.select(condition, element, zero)
            })
        })
    }

    /// The place inside an axis whose item stands at `place`, which may be outside it.
    fn folded_back(&mut self, mode: &str, place: Id, size: Id) -> Id {
        let (graph, repeats_edge) = (&mut self.graph, i64::from(mode == "symmetric"));
        let last = graph.with(Binary::Sub, size, 1);
        match mode {
            "constant" => place,
            "edge" => {
                let place = graph.with(Binary::Max, place, 0);
                graph.binary(Binary::Min, place, last)
            }
            "wrap" => graph.binary(Binary::Mod, place, size),
            _ => {
                let half = graph.with(Binary::Add, last, repeats_edge);
                let period = graph.add(half, half);
                let (forward, end) =
                    (graph.binary(Binary::Mod, place, period), graph.with(Binary::Sub, period, repeats_edge));
                let backward = graph.sub(end, forward);
                graph.binary(Binary::Min, forward, backward)
            }
        }
    }

    /// How much goes before and after each axis: one number, one pair, or a pair for each.
    fn widths(&mut self, operand: &Operand, rank: usize) -> Checked<Vec<[Id; 2]>> {
        let is_pair = |part: &Value| part.as_group().is_some() || part.rank(&self.graph) > 0;
        let rows: Vec<Value> = match (&operand.value, &self.shape(&operand.value)[..]) {
            (Value::Group(tuple), []) if tuple.parts.iter().any(is_pair) => tuple.parts.to_vec(),
            (&Value::Tensor(Tensor { re, im: None, .. }), &[count, _]) if self.graph[re].ty == Scalar::I64 => {
                let count = self.graph.known_int(count).map_or(0, |count| count.min(rank as i64 + 1));
                let row = |row: i64| {
                    let row = self.graph.int(row);
                    self.item(&operand.value, &[row])
                };
                (0..count).map(row).collect()
            }
            _ => vec![operand.value.clone()],
        };
        let mut pairs = Vec::new();
        for value in &rows {
            let written =
                self.integer_list(&Operand { value: value.clone(), span: operand.span }, "a pair of widths")?;
            match self.all(&written, Self::written_size)?[..] {
                [both] => pairs.push([both; 2]),
                [before, after] => pairs.push([before, after]),
                _ => {}
            }
        }
        if pairs.len() != rows.len() || ![1, rank].contains(&rows.len()) {
            let message = format!("`{}` does not say how to pad an array of rank {rank}", self.quote(operand.span));
            return self.refuse_at(
                operand.span,
                message,
                "give one width, a pair `(before, after)`, or a pair for each axis",
            );
        }
        Ok(pairs.into_iter().cycle().take(rank).collect())
    }
}
