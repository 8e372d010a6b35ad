//! What the numerical methods of the standard library are built on.

use super::{Builtin, Call};
use crate::check::checker::{Checked, Checker, Failed};
use crate::check::path::Complaint;
use crate::check::value::{Grade, Operand, Tensor, Value};
use crate::check::values::Kind;
use crate::ir::{Id, Implicit, Scalar};

pub const TABLE: &[Builtin] = &[
    // Each number as an `f32` or an `f64`: the one in which it meets the floats of `like`, or else `real`.
    Builtin::new("_floats", &["x", "like?"], |checker, call| floats(checker, call, true)),
    // The same, but what `x` has been does not count.
    Builtin::new("_in_precision", &["x", "like"], |checker, call| floats(checker, call, false)),
    Builtin::new("_epsilon", &["x"], |checker, call| {
        let is_double = |tensor: &Tensor| checker.graph[tensor.re].ty == Scalar::F64;
        let is_double = floats_of(checker, &call[0].value).iter().all(is_double);
        let re = checker.graph.number(Scalar::F64, if is_double { f64::EPSILON } else { f32::EPSILON.into() });
        Ok(Tensor { re, im: None, grade: Grade::Weak }.into())
    }),
    Builtin::new("_is_complex", &["x"], |checker, call| {
        Ok(checker.graph.bool(call[0].value.tensors().iter().any(|tensor| tensor.im.is_some())).into())
    }),
    Builtin::new("_is_bool", &["x"], |checker, call| {
        let is_bool = call[0].value.as_tensor().is_some_and(|tensor| checker.graph[tensor.re].ty == Scalar::Bool);
        Ok(checker.graph.bool(is_bool).into())
    }),
    Builtin::new("_is_absent", &["x"], |checker, call| Ok(checker.graph.bool(call.get(0).is_none()).into())),
    // Whether each item has a NaN anywhere in it. Text has none.
    Builtin::new("_has_nan", &["item"], |checker, call| {
        let floats = Value::tuple(floats_of(checker, &call[0].value).into_iter().map(Value::from).collect());
        let greatest = checker.greatest(&floats)?.nodes()[0];
        Ok(checker.graph.binary(crate::ir::Binary::Ne, greatest, greatest).into())
    }),
    Builtin::new("_solution", &["value", "residual", "response", "symmetric?"], solution),
];

fn floats_of(checker: &Checker, value: &Value) -> Vec<Tensor> {
    value.tensors().into_iter().filter(|tensor| checker.graph[tensor.re].ty.is_float()).collect()
}

fn floats(checker: &mut Checker, call: &Call, counts_itself: bool) -> Checked<Value> {
    let Operand { value, span } = &call[0];
    if !value.is_data() || value.nodes().iter().any(|&node| checker.graph[node].ty == Scalar::Text) {
        return checker.fail(format!(
            "numbers are needed, but `{}` is {}",
            checker.quote(*span),
            checker.a_value(value)
        ));
    }
    let others = call.get(1).map_or(Vec::new(), |like| like.value.tensors());
    Ok(value.map(0, |tensor| {
        let kinds = others.iter().chain(counts_itself.then_some(&tensor)).map(|&each| checker.kind(each));
        let fixed = kinds.filter(|kind| kind.scalar.is_float() && kind.grade == Grade::Fixed);
        let scalar = fixed.map(|kind| kind.computed().scalar).max().unwrap_or(checker.real);
        checker.convert(tensor, Kind { scalar, is_complex: tensor.im.is_some(), grade: Grade::Fixed })
    }))
}

/// `value`, which is an `x` at which `residual(x)` is 0, with the derivatives that follow from that.
///
/// `response(x, change)` says how far `x` moves when the residual is moved by `change`. See [`Implicit`].
fn solution(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let (value, Value::Function(residual), Value::Function(response)) =
        (&call[0].value, &call[1].value, &call[2].value)
    else {
        return Err(Failed);
    };
    let is_symmetric = call.get(3).map_or(Ok(false), |flag| checker.known_flag(flag, "`symmetric`"))?;
    let param_like = |checker: &mut Checker, value: &Value| {
        value.map_nodes(0, |node| checker.graph.new_state(checker.graph[node].ty, &checker.graph.shape(node)))
    };
    // Only a derivative runs the two functions, so they have no effects, and assertions of their own.
    let (was_muted, effects, always) = (checker.muted, checker.effects.len(), checker.graph.bool(true));
    let outer = std::mem::replace(&mut checker.token, always);
    checker.muted = true;
    let unknowns = param_like(checker, value);
    let parts = checker.apply(residual, std::slice::from_ref(&unknowns)).and_then(|residuals| {
        let changes = param_like(checker, &residuals);
        checker.token = always;
        Ok((checker.apply(response, &[unknowns.clone(), changes.clone()])?, residuals, changes))
    });
    let asserted = std::mem::replace(&mut checker.token, outer);
    checker.muted = was_muted;
    checker.effects.truncate(effects);
    let (responses, residuals, changes) = parts?;

    let mut fitted = Vec::new();
    for (response, like) in responses.tensors().into_iter().zip(value.tensors()) {
        let response = checker.convert(response, checker.kind(like)).into();
        let response = checker.with_shape(&response, &checker.graph.shape(like.re));
        fitted.extend(response.nodes().into_iter().map(|node| after(checker, asserted, node)));
    }
    let equations = Implicit {
        unknowns: unknowns.nodes(),
        changes: changes.nodes(),
        values: value.nodes().into_iter().map(|node| checker.graph.stop_gradient(node)).collect(),
        residuals: residuals.nodes(),
        responses: fitted,
        is_symmetric,
    };
    Ok(value.with_nodes(0, &mut checker.graph.implicit(&equations).into_iter()))
}

/// An array whose use needs the assertions that lead up to `token`.
fn after(checker: &mut Checker, token: Id, array: Id) -> Id {
    if checker.graph.as_bool(token).is_some() {
        return array;
    }
    let at = checker.graph.new_indices(&checker.graph.shape(array));
    let element = checker.graph.index(array, &at);
    let element = checker.checked(element, token, &[], Complaint::new(&["this derivative could not be found"]));
    checker.graph.build(&at, element)
}
