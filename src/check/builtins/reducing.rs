//! The reducers as functions of an array.

use super::{Builtin, Call};
use crate::check::call::Argument;
use crate::check::checker::{Checked, Checker, Failed};
use crate::check::value::{Operand, Value};
use crate::check::values::{Arithmetic, reducer_name};
use crate::syntax::tree::Reducer;

const ALONG: &[&str] = &["x", "axis?", "keepdims?"];

pub const TABLE: &[Builtin] = &[
    Builtin::new("sum", ALONG, |checker, call| reduce(checker, Reducer::Sum, call)),
    Builtin::new("prod", ALONG, |checker, call| reduce(checker, Reducer::Product, call)),
    Builtin::new("max", &["x…", "axis?", "keepdims?"], |checker, call| extreme(checker, Reducer::Max, call)),
    Builtin::new("min", &["x…", "axis?", "keepdims?"], |checker, call| extreme(checker, Reducer::Min, call)),
    Builtin::new("argmax", ALONG, |checker, call| reduce(checker, Reducer::ArgMax, call)),
    Builtin::new("argmin", ALONG, |checker, call| reduce(checker, Reducer::ArgMin, call)),
    Builtin::new("mean", ALONG, |checker, call| reduce(checker, Reducer::Mean, call)),
    Builtin::new("count", ALONG, |checker, call| reduce(checker, Reducer::Count, call)),
    Builtin::new("logsumexp", ALONG, |checker, call| reduce(checker, Reducer::LogSumExp, call)),
    Builtin::new("all", ALONG, |checker, call| reduce(checker, Reducer::All, call)),
    Builtin::new("any", ALONG, |checker, call| reduce(checker, Reducer::Any, call)),
    Builtin::new("norm", &["x", "ord?", "axis?", "keepdims?"], norm),
    // How many items a reduction along these axes combines.
    Builtin::new("_count_along", &["x", "axis"], |checker, call| {
        let shape = checker.shape(&call[0].value);
        let sizes: Vec<_> = checker.axes(call.get(1), shape.len())?.into_iter().map(|axis| shape[axis]).collect();
        Ok(checker.graph.product(&sizes).into())
    }),
];

fn reduce(checker: &mut Checker, reducer: Reducer, call: &Call) -> Checked<Value> {
    let is_scalar = call[0].value.as_tensor().is_some() && call[0].value.rank(&checker.graph) == 0;
    if is_scalar && !matches!(reducer, Reducer::All | Reducer::Any) {
        return refuse_scalar(checker, reducer, &call[0]);
    }
    along(checker, reducer, &call[0].value, call)
}

fn along(checker: &mut Checker, reducer: Reducer, array: &Value, call: &Call) -> Checked<Value> {
    let rank = array.rank(&checker.graph);
    let keep = call.get(2).map_or(Ok(false), |flag| checker.known_flag(flag, "`keepdims`"))?;
    match array {
        Value::Group(group) if rank == 0 && (keep || call.get(1).is_some()) => {
            Ok(group.with_parts(checker.all(group.parts.iter(), |checker, part| along(checker, reducer, part, call))?))
        }
        Value::Group(tuple)
            if rank == 0
                && tuple.names.is_none()
                && tuple.parts.iter().all(|part| part.as_tensor().is_some() && part.rank(&checker.graph) == 0) =>
        {
            let list = checker.stack(&tuple.parts)?;
            along(checker, reducer, &list, call)
        }
        _ if rank == 0 => checker.reduce_whole(reducer, array),
        _ => {
            let axes = checker.axes(call.get(1), rank)?;
            checker.reduce_axes(reducer, array, &axes, keep)
        }
    }
}

fn refuse_scalar(checker: &mut Checker, reducer: Reducer, operand: &Operand) -> Checked<Value> {
    let (name, text) = (reducer_name(reducer), checker.quote(operand.span));
    let help = match checker.find_own(&text).is_some() {
        true => format!(
            "a name that is bound above a loop keeps only its last value; to collect `{text}` from each turn, bind it \
             only inside the loop"
        ),
        false => format!("to reduce over an index, write `{name} k ∈ 0..<n: …`"),
    };
    let fixes = checker.scalar_fixes(operand.span);
    checker.refuse_with(checker.here(), format!("`{name}` reduces an array, but `{text}` is a scalar"), help, fixes)
}

/// With several arguments, `max` and `min` go element by element.
fn extreme(checker: &mut Checker, reducer: Reducer, call: &Call) -> Checked<Value> {
    if call.rest.len() == 1 {
        return reduce(checker, reducer, call);
    }
    if let Some(named) = call.get(1).or(call.get(2)) {
        let message = format!("`{}` of several values goes element by element, and has no axis", call.name);
        return checker.fail_at(named.span, message);
    }
    let op = if reducer == Reducer::Max { Arithmetic::Max } else { Arithmetic::Min };
    call.rest[1..].iter().try_fold(call[0].value.clone(), |best, other| checker.arithmetic(op, &best, &other.value))
}

/// The order comes second, as in NumPy.
fn norm(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let (array, axis, keep) = (&call[0].value, call.get(2), call.get(3));
    let Some(order) = call.get(1) else {
        let given = vec![Some(call[0].clone()), axis.cloned(), keep.cloned()];
        return euclidean_norm(checker, &Call { name: call.name, given, rest: Vec::new() });
    };
    let rank = checker.array_shape(&call[0], "norm")?.len();
    if checker.axes(axis, rank)?.len() != 1 {
        let help = "give one `axis:`, or `flatten` the array; `norm(A)` is the root of the sum of all squares";
        return checker.refuse("`norm` with an order measures vectors, not matrices", help);
    }
    let power = checker.numbers(order, "norm")?;
    if checker.graph[power.re].rank > 0 || power.im.is_some() {
        return checker.fail_at(order.span, "the order of a norm is one real number");
    }
    let power = checker.convert(power, checker.kind(power).fractional()).into();
    let [axis, keep] = [axis, keep].map(|given| given.map_or(Value::Nothing, |given| given.value.clone()));
    checker.call_prelude("_vector_norm", &[array.clone(), power, axis, keep])
}

fn euclidean_norm(checker: &mut Checker, call: &Call) -> Checked<Value> {
    if call.get(1).or(call.get(2)).is_none() {
        return checker.norm(&call[0].value);
    }
    let floats = checker.each_scalar(&call[0].value, |checker, x| {
        let kind = checker.meeting("norm", x, x)?.fractional();
        Ok(checker.convert(x, kind))
    })?;
    let squares = checker.squared_sizes(&floats)?;
    let sums = along(checker, Reducer::Sum, &squares, call)?;
    checker.root_of_squares(&sums)
}

impl Checker<'_> {
    /// `∑(A, axis: 0)` and its like, which no binding can shadow.
    pub fn call_reducer(&mut self, reducer: Reducer, arguments: Vec<Argument>) -> Checked<Value> {
        let name = match reducer {
            Reducer::Sum => "sum",
            Reducer::Product => "prod",
            _ => reducer_name(reducer),
        };
        self.call_builtin(super::find(name).ok_or(Failed)?, arguments)
    }
}
