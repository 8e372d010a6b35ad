//! Sorting, searching and quantiles. NaN comes last, and records and complex numbers go by their parts in turn.

use super::{Builtin, Call};
use crate::check::checker::{Checked, Checker, Failed};
use crate::check::path::Complaint;
use crate::check::value::{Operand, Tensor, Value};
use crate::ir::{Binary, Id, Loop, Monoid, Scalar, Scatter, Unary};

/// The most numbers that one item may be sorted by, as each costs a pass.
const MOST_KEYS: i64 = 64;

pub const TABLE: &[Builtin] = &[
    Builtin::new("sort", &["x", "axis?"], |checker, call| ordered(checker, call, Checker::sorted)),
    Builtin::new("argsort", &["x", "axis?"], |checker, call| {
        ordered(checker, call, |checker, array| Ok(checker.order(array)?.into()))
    }),
    Builtin::new("searchsorted", &["sorted", "x", "side?"], searchsorted),
    Builtin::new("median", &["x", "axis?", "keepdims?"], |checker, call| {
        let half = checker.graph.number(Scalar::F64, 0.5);
        quantiles(checker, call, half, call.get(1), call.get(2))
    }),
    Builtin::new("quantile", &["x", "q", "axis?", "keepdims?"], quantile),
];

fn ordered<'c>(
    checker: &mut Checker<'c>,
    call: &Call,
    work: fn(&mut Checker<'c>, &Value) -> Checked<Value>,
) -> Checked<Value> {
    let last = checker.array_shape(&call[0], call.name)?.len() - 1;
    let axis = call.get(1).map_or(Ok(last), |axis| checker.axis(axis, last + 1))?;
    let rows = checker.moved_axis(&call[0].value, axis, last);
    let result = work(checker, &rows)?;
    Ok(checker.moved_axis(&result, last, axis))
}

fn searchsorted(checker: &mut Checker, call: &Call) -> Checked<Value> {
    if checker.array_shape(&call[0], "searchsorted")?.len() > 1 {
        let (text, found) = (checker.quote(call[0].span), checker.a_value(&call[0].value));
        return checker.fail_at(call[0].span, format!("`searchsorted` searches a vector, but `{text}` is {found}"));
    }
    let side = checker.known_word(call.get(2), "side", &["left", "right"])?;
    checker.places_in(&call[0].value, &call[1].value, side == "right")
}

fn quantile(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let q = checker.numbers(&call[1], "quantile")?;
    checker.real_only("quantile", checker.kind(q))?;
    let fractions = checker.each_scalar(&q.into(), |checker, q| {
        let (fraction, zero) = (checker.graph.cast(q.re, Scalar::F64), checker.graph.zero(Scalar::F64));
        let (low, high) =
            (checker.graph.binary(Binary::Le, zero, fraction), checker.graph.with(Binary::Le, fraction, 1));
        let (ok, complaint) =
            (checker.graph.and(low, high), Complaint::new(&["a quantile lies from 0 to 1, not at ", ""]));
        checker.require(ok, &[q.re], complaint.help("divide a percentage by 100"));
        Ok(Tensor::fixed(fraction))
    })?;
    quantiles(checker, call, fractions.nodes()[0], call.get(2), call.get(3))
}

/// The axes of `fractions` come first. Each field of an array of records has quantiles of its own.
fn quantiles(
    checker: &mut Checker,
    call: &Call,
    fractions: Id,
    axis: Option<&Operand>,
    keep: Option<&Operand>,
) -> Checked<Value> {
    let keep = keep.map_or(Ok(false), |flag| checker.known_flag(flag, "`keepdims`"))?;
    checker.each_array(&call[0], call.name, &mut |checker, array| {
        let (shape, leading, one) = (checker.shape(array), checker.graph.shape(fractions), checker.graph.int(1));
        let axes = checker.axes(axis, shape.len())?;
        let others: Vec<usize> = (0..shape.len()).filter(|axis| !axes.contains(axis)).collect();
        let sizes = |axes: &[usize]| axes.iter().map(|&axis| shape[axis]).collect::<Vec<Id>>();
        let (rows, count) =
            (checker.permuted(array, &[&others[..], &axes].concat()), checker.graph.product(&sizes(&axes)));
        let rows = checker.reshaped(&rows, &[sizes(&others), vec![count]].concat());
        let added = (leading.len() + others.len()) as isize - rows.rank(&checker.graph) as isize;
        let result =
            rows.try_map(added, &mut |field| checker.interpolated(call.name, field, others.len(), fractions))?;
        let kept = (0..shape.len()).map(|axis| if axes.contains(&axis) { one } else { shape[axis] });
        Ok(if keep { checker.reshaped(&result, &[leading, kept.collect()].concat()) } else { result })
    })
}

impl Checker<'_> {
    fn interpolated(&mut self, name: &str, array: Tensor, axis: usize, fractions: Id) -> Checked<Value> {
        let kind = self.meeting(name, array, array)?.fractional();
        self.real_only(name, kind)?;
        let rows = self.moved_axis(&array.into(), axis, self.graph[array.re].rank - 1);
        let (sorted, mut shape, leading) =
            (self.sorted(&rows)?.nodes()[0], self.shape(&rows), self.graph.shape(fractions));
        let (count, ty) = (shape.pop().ok_or(Failed)?, kind.computed().scalar);
        self.generate(&[&leading[..], &shape].concat(), |this, indices| {
            let (fraction, last) =
                (this.graph.index(fractions, &indices[..leading.len()]), this.graph.with(Binary::Sub, count, 1));
            let span = this.graph.cast(last, Scalar::F64);
            let place = this.graph.mul(fraction, span);
            let floor = this.graph.unary(Unary::Floor, place);
            let (low, part) = (this.graph.cast(floor, Scalar::I64), this.graph.sub(place, floor));
            let next = this.graph.with(Binary::Add, low, 1);
            let [low, high, greatest] = [low, this.graph.binary(Binary::Min, next, last), last].map(|position| {
                let at = [&indices[leading.len()..], &[this.confine(position, count)]].concat();
                let element = this.graph.index(sorted, &at);
                this.graph.cast(element, ty)
            });
            let arguments = [low, high, this.graph.cast(part, ty), greatest, count].map(Value::from);
            let between = this.call_prelude("_quantile_between", &arguments)?;
            Ok(between.map(0, |between| this.convert(between, kind)))
        })
    }

    /// The arrays, each of the shape of `array`, by which its items are compared in turn.
    pub(super) fn sort_keys(&mut self, array: &Value) -> Checked<Vec<Id>> {
        let (shape, mut keys) = (self.shape(array), Vec::new());
        for node in array.nodes() {
            let inner = self.graph.shape(node).split_off(shape.len());
            let count = self.graph.product(&inner);
            let Some(count) = self.graph.known_int(count).filter(|count| (1..=MOST_KEYS).contains(count)) else {
                let message = format!("to be put in order, an item's arrays need a known size from 1 to {MOST_KEYS}");
                return self.refuse(message, "order the items by one key, as in `xs[argsort(xs.key)]`");
            };
            for position in 0..count {
                let position = self.graph.int(position);
                let within = self.graph.unflatten(position, &inner);
                keys.push(self.graph.build_with(&shape, |graph, at| graph.index(node, &[at, &within].concat())));
            }
        }
        Ok(keys)
    }

    /// The positions that sort the last axis. Sorts are stable, so sorting by each key, last first, sorts by all.
    fn order(&mut self, array: &Value) -> Checked<Id> {
        let mut order = None;
        for key in self.sort_keys(array)?.into_iter().rev() {
            let key = order.map_or(key, |order| self.in_order(&key.into(), order).nodes()[0]);
            let step = self.graph.argsort(key);
            order = Some(order.map_or(step, |order: Id| self.in_order(&order.into(), step).nodes()[0]));
        }
        order.ok_or(Failed)
    }

    fn in_order(&mut self, array: &Value, order: Id) -> Value {
        let shape = self.shape(array);
        let (binders, last) = (self.graph.new_indices(&shape), shape.len() - 1);
        let position = self.graph.index(order, &binders);
        let indices = [&binders[..last], &[self.confine(position, shape[last])]].concat();
        self.reindex(array, &binders, &indices)
    }

    /// The array with its last axis in order.
    pub(super) fn sorted(&mut self, array: &Value) -> Checked<Value> {
        let order = self.order(array)?;
        Ok(self.in_order(array, order))
    }

    /// For each item of `sought`, how many of `sorted` come before it. Equal ones do if `after_equals`.
    pub(super) fn places_in(&mut self, sorted: &Value, sought: &Value, after_equals: bool) -> Checked<Value> {
        let is_real =
            |value: &Value| value.as_tensor().is_some_and(|x| x.im.is_none() && self.graph[x.re].ty != Scalar::Text);
        if is_real(sorted) && is_real(sought) {
            let sorted = sorted.tensors()[0];
            return self.each_scalar(sought, |this, x| Ok(Tensor::fixed(this.bisect(sorted, x, after_equals)?)));
        }

        // Only a sort knows the order of texts, so both are sorted together.
        let flat = self.flattened(sought);
        let Some((flat, sorted)) = self.unify(&flat, sorted) else {
            return self.fail(format!("cannot look for `{}` in `{}`", self.type_name(sought), self.type_name(sorted)));
        };
        let (count, length) = (self.shape(&flat)[0], self.shape(&sorted)[0]);
        let both = self.joined(&if after_equals { [sorted, flat] } else { [flat, sorted] }, 0)?;
        let (order, index) = (self.order(&both)?, self.graph.new_index(self.shape(&both)[0]));
        let source = self.graph.index(order, &[index]);
        let (when, slot) = match after_equals {
            true => (self.graph.binary(Binary::Le, length, source), self.graph.sub(source, length)),
            false => (self.graph.less(source, count), source),
        };
        let is_member = self.graph.not(when);
        let counted = self.graph.cast(is_member, Scalar::I64);
        let running = self.graph.scan(Monoid::Add, &[index], counted);
        let (base, value) = (self.graph.zeros(Scalar::I64, &[count]), self.graph.index(running, &[index]));
        let indices = vec![self.confine(slot, count)];
        let places = self.graph.scatter(Scatter { combine: None, binders: vec![index], base, when, value, indices });
        Ok(self.reshaped(&places.into(), &self.shape(sought)))
    }

    fn bisect(&mut self, sorted: Tensor, sought: Tensor, after_equals: bool) -> Checked<Id> {
        let kind = self.meeting("searchsorted", sorted, sought)?.computed();
        let (length, sought) = (self.graph.shape(sorted.re)[0], self.convert(sought, kind).re);
        let [low, high] = [(); 2].map(|()| self.graph.new_state(Scalar::I64, &[]));
        let sum = self.graph.add(low, high);
        let middle = self.graph.with(Binary::Shr, sum, 1);
        let at = self.confine(middle, length);
        let member = self.element(sorted.re, &[at]);
        let member = self.graph.cast(member, kind.scalar);
        let is_before = if after_equals {
            let is_after = self.precedes(sought, member);
            self.graph.not(is_after)
        } else {
            self.precedes(member, sought)
        };
        let past = self.graph.with(Binary::Add, middle, 1);
        let next = vec![self.graph.select(is_before, past, low), self.graph.select(is_before, high, middle)];
        let (most_turns, zero) = (self.graph.int(i64::BITS.into()), self.graph.int(0));
        let (counter, condition) = (self.graph.new_index(most_turns), self.graph.less(low, high));
        Ok(self.graph.repeat(&Loop { counter, states: vec![low, high], initial: vec![zero, length], condition, next })
            [0])
    }

    /// `a < b`, with NaN last.
    fn precedes(&mut self, a: Id, b: Id) -> Id {
        let (is_less, is_number, is_nan) =
            (self.graph.less(a, b), self.graph.equal(a, a), self.graph.binary(Binary::Ne, b, b));
        let is_before_nan = self.graph.and(is_number, is_nan);
        self.graph.or(is_less, is_before_nan)
    }
}
