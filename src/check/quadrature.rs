//! `∫` of a function between limits.
//!
//! It is first one node, which `diff` knows by Leibniz's rule. Once the whole program is checked, each such node that
//! is still needed becomes a call of `std/quadrature.shm`. So a derivative is an adaptive integral of its own, and
//! never a derivative of the steps that found the value.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::call::Callable;
use super::checker::{Checked, Checker, Failed};
use super::path::Complaint;
use super::scope::{Role, ScopeKind};
use super::value::{Grade, Operand, Tensor, Value};
use super::values::Kind;
use crate::ir::{Binary, Id, IdMap, Integral, Monoid, Op, Scalar, rewrite};
use crate::syntax::tree::{self, Expr};

const QUADRATURE: &str =
    concat!(include_str!("../../std/quadrature_rule.shm"), include_str!("../../std/quadrature.shm"));

const DIVERGES: Complaint =
    Complaint::new(&["this integral does not converge: its estimate is ", ", with an error of ", ""])
        .help("if it is finite, split it where the integrand is singular, or ask for less, as with `within 1e-6`");

/// The most nodes in an integrand that is copied for the nested rules. A larger one would take long to compile, and
/// beside its own work a panel's costs little.
const MOST_COPIED_NODES: usize = 500;

/// The two ways in to `std/quadrature.shm`.
struct Methods {
    integrate: Callable,
    with_one_copy: Callable,
}

/// What the coarsest float in an integrand allows.
struct Precision {
    epsilon: f64,
    tolerance: f64,
    /// How near to 0, or to infinity, an end is approached. Squares must still be in range there.
    nearest: f64,
}

impl Precision {
    fn of(ty: Scalar) -> Self {
        let (epsilon, tolerance, halvings) = match ty {
            Scalar::F16 => (2f64.powi(-10), 1e-2, 12),
            Scalar::Bf16 => (2f64.powi(-7), 1e-1, 44),
            Scalar::F32 => (f32::EPSILON.into(), 1e-5, 44),
            _ => (f64::EPSILON, 1e-10, 240),
        };
        Precision { epsilon, tolerance, nearest: 0.5f64.powi(halvings) }
    }
}

impl Checker<'_> {
    pub fn adaptive_integral(&mut self, written: &tree::Integral, from: &Expr, to: &Expr) -> Checked<Value> {
        let (from, to) = self.operands(from, to)?;
        let (from, to) = (self.one_real(&from, "a limit")?, self.one_real(&to, "a limit")?);
        let kind = self.meeting("∫", from, to)?.fractional().computed();
        let [from, to] = [from, to].map(|limit| self.convert(limit, kind).re);
        let variable = self.graph.new_state(kind.scalar, &[]);
        let integrand = self.integrand(written, Tensor { re: variable, im: None, grade: kind.grade })?;
        let terms = integrand.nodes();
        let tolerance = match &written.tolerance {
            Some(tolerance) => self.tolerance(tolerance)?,
            None => {
                let coarsest = self.coarsest_float(variable, &terms);
                let is_weak = integrand.tensors().iter().all(|tensor| tensor.grade != Grade::Fixed);
                let [own, real] = [coarsest, self.real].map(|ty| Precision::of(ty).tolerance);
                self.graph.number(Scalar::F64, if is_weak { own.max(real) } else { own })
            }
        };
        let when = self.path();
        let results = self.graph.integral(&Integral { variable, from, to, tolerance, when, terms });
        Ok(integrand.with_nodes(0, &mut results.into_iter()))
    }

    pub fn one_real(&mut self, operand: &Operand, what: &str) -> Checked<Tensor> {
        let number = self.numbers(operand, "∫")?;
        if self.graph[number.re].rank > 0 || number.im.is_some() {
            let message = format!("{what} must be one real number, not {}", self.a_value(&operand.value));
            return self.fail_at(operand.span, message);
        }
        Ok(number)
    }

    fn tolerance(&mut self, written: &Expr) -> Checked<Id> {
        let operand = self.operand(written)?;
        let tolerance = self.one_real(&operand, "a tolerance")?;
        let (tolerance, zero) = (self.graph.cast(tolerance.re, Scalar::F64), self.graph.zero(Scalar::F64));
        let (is_valid, complaint) = (
            self.graph.binary(Binary::Le, zero, tolerance),
            Complaint::new(&["a tolerance must be 0 or more, not ", ""]),
        );
        let tolerance = self.at(written.span, |this| this.checked(tolerance, is_valid, &[tolerance], complaint));
        Ok(self.graph.stop_gradient(tolerance))
    }

    /// The integrand at `variable`, in floats at least as wide as that would make it.
    fn integrand(&mut self, written: &tree::Integral, variable: Tensor) -> Checked<Value> {
        let (span, effects, draws) = (written.integrand.span, self.effects.len(), self.frame.draws);
        let always = self.graph.bool(true);
        let outer_token = std::mem::replace(&mut self.token, always);
        let was_muted = std::mem::replace(&mut self.muted, true);
        self.open_scope(ScopeKind::Binder);
        self.define(&written.variable.name, written.variable.span, Ok(variable.into()), Role::Plain);
        let value = self.value(&written.integrand);
        self.close_scope();
        self.muted = was_muted;
        let mut token = std::mem::replace(&mut self.token, outer_token);
        let value = value?;

        if let Some((span, Some(name))) = self.effects.split_off(effects).into_iter().find(|(_, name)| name.is_some()) {
            return self.refuse_at(
                span,
                format!("`{name}` cannot stand in an integrand"),
                "move it out of the integral",
            );
        }
        if self.frame.draws > draws {
            return self.refuse_at(span, "an integrand cannot draw random numbers", "draw them before the integral");
        }
        if !value.is_data() || value.nodes().iter().any(|&node| self.graph[node].ty == Scalar::Text) {
            return self.fail_at(span, format!("only numbers can be integrated, and this is {}", self.a_value(&value)));
        }
        let mut sizes = value.nodes().into_iter().flat_map(|node| self.graph.shape(node));
        if sizes.any(|size| self.graph[size].depends_on(variable.re)) {
            return self.fail_at(span, format!("the size of this integrand changes with `{}`", written.variable.name));
        }
        if !self.graph[token].depends_on(variable.re) {
            self.token = self.graph.and(self.token, std::mem::replace(&mut token, always));
        }
        Ok(value.map(0, |tensor| {
            let kind = self.common_kind(tensor, variable).unwrap_or(self.kind(variable));
            let is_weak_array = kind.grade != Grade::Fixed && self.graph[tensor.re].rank > 0;
            let kind = if is_weak_array { Kind { scalar: self.real, grade: Grade::Fixed, ..kind } } else { kind };
            // An assertion in the integrand is made wherever that is computed.
            self.convert(tensor, kind).map(|node| self.or_nan(node, token))
        }))
    }

    /// `node` if the scalar `holds` does, else NaN throughout.
    fn or_nan(&mut self, node: Id, holds: Id) -> Id {
        let nan = self.graph.number(self.graph[node].ty, f64::NAN);
        self.graph.build_with(&self.graph.shape(node), |graph, indices| {
            let element = graph.index(node, indices);
            graph.select(holds, element, nan)
        })
    }

    /// The type whose rounding shows in the terms as the variable moves.
    fn coarsest_float(&self, variable: Id, terms: &[Id]) -> Scalar {
        let moving = self.graph.reachable(terms, |id| self.graph[id].depends_on(variable));
        let types = moving.iter().chain(terms).map(|&id| self.graph[id].ty).filter(|ty| ty.is_float());
        let by_epsilon = |a: &Scalar, b: &Scalar| Precision::of(*a).epsilon.total_cmp(&Precision::of(*b).epsilon);
        types.chain([self.graph[variable].ty]).max_by(by_epsilon).unwrap_or(Scalar::F64)
    }

    /// The terms of an integral that is being written out, as a tuple of `f64`.
    pub fn call_integrand(&mut self, integral: &Integral, place: &Value) -> Checked<Value> {
        let terms = integral.terms_at(&mut self.graph, place.as_tensor().ok_or(Failed)?.re);
        let widened = terms.into_iter().map(|term| self.convert(Tensor::fixed(term), Kind::plain(Scalar::F64)).into());
        Ok(Value::tuple(widened.collect()))
    }

    /// The greatest of 0 and every element of every part, as an `f64`. Unlike `max`, it takes scalars and empty arrays.
    pub fn greatest(&mut self, value: &Value) -> Checked<Value> {
        let graph = &mut self.graph;
        let mut greatest = graph.zero(Scalar::F64);
        for node in value.nodes() {
            let indices = graph.new_indices(&graph.shape(node));
            let element = graph.index(node, &indices);
            let element = graph.cast(element, Scalar::F64);
            let own = graph.fold(Monoid::Max, &indices, element);
            greatest = graph.binary(Binary::Max, greatest, own);
        }
        Ok(greatest.into())
    }

    /// The same roots, with no integral left as a node. Outer ones go first, as they copy those inside them.
    pub fn write_out_integrals(&mut self, mut roots: Vec<Id>) -> Checked<Vec<Id>> {
        let mut methods = None;
        loop {
            let is_result = |id: Id| {
                matches!(self.graph[id].op, Op::Get(_)) && self.graph[self.graph[id].operands[0]].op == Op::Integral
            };
            let mut results = self.graph.reachable(&roots, |id| self.graph[id].op != Op::Integral);
            results.retain(|&id| is_result(id));
            if results.is_empty() {
                return Ok(roots);
            }
            // The method's own arithmetic is in `f64` whatever the program's is.
            self.real = Scalar::F64;
            let methods = match &methods {
                Some(methods) => methods,
                None => methods.insert(self.quadrature_methods()?),
            };
            let mut by_source: BTreeMap<Id, Vec<Id>> = BTreeMap::new();
            for result in results {
                by_source.entry(self.graph[result].operands[0]).or_default().push(result);
            }
            let mut replacements = IdMap::default();
            for (source, results) in by_source {
                let values = self.at(self.graph[source].span, |this| this.write_out(methods, source, &results))?;
                replacements.extend(results.into_iter().zip(values));
            }
            roots = rewrite(&mut self.graph, &roots, &mut replacements);
        }
    }

    fn quadrature_methods(&mut self) -> Checked<Methods> {
        let scope = self.check_module("std/quadrature.shm", QUADRATURE.to_owned(), true);
        let method = |name: &str| match scope.variables.get(name).and_then(|variable| variable.held.value()) {
            Some(Value::Function(method)) => Ok(method.clone()),
            _ => Err(Failed),
        };
        Ok(Methods { integrate: method("integrate")?, with_one_copy: method("integrate_with_one_copy")? })
    }

    /// An integral within the integrand would multiply the copies at each depth.
    fn is_cheap_to_copy(&self, integral: &Integral) -> bool {
        let moving = self.graph.reachable(&integral.terms, |id| self.graph[id].depends_on(integral.variable));
        moving.len() <= MOST_COPIED_NODES && moving.iter().all(|&id| self.graph[id].op != Op::Integral)
    }

    /// A value for each of these results of one integral. Its other terms are not integrated.
    fn write_out(&mut self, methods: &Methods, source: Id, results: &[Id]) -> Checked<Vec<Id>> {
        let mut integral = Integral::from_operands(&self.graph.open(source));
        let term = |&result: &Id| match self.graph[result].op {
            Op::Get(position) => integral.terms[position as usize],
            _ => unreachable!("a result is a `Get`"),
        };
        integral.terms = results.iter().map(term).collect();
        let Precision { epsilon, nearest, .. } = Precision::of(self.coarsest_float(integral.variable, &integral.terms));
        let zeros = integral.terms.iter().map(|&term| self.graph.zeros(Scalar::F64, &self.graph.shape(term)).into());
        let mut arguments = vec![Value::tuple(zeros.collect())];
        arguments.extend([integral.from, integral.to].map(|limit| self.graph.cast(limit, Scalar::F64).into()));
        arguments.push(integral.tolerance.into());
        arguments.extend([epsilon, nearest].map(|number| self.graph.number(Scalar::F64, number).into()));
        let when = integral.when;
        let method = if self.is_cheap_to_copy(&integral) { &methods.integrate } else { &methods.with_one_copy };
        arguments.insert(0, Value::Function(Callable::Integrand(Rc::new(integral))));

        let always = self.graph.bool(true);
        (self.token, self.frame.flow.entered, self.frame.flow.reached) = (always, when, always);
        let outcome = self.apply(method, &arguments)?;
        let part = |name| outcome.as_group().and_then(|outcome| outcome.field(name)).map(Value::nodes).ok_or(Failed);
        let (values, errors, verdicts) = (part("value")?, part("error")?, part("converged")?);
        let mut written = Vec::new();
        for (position, &result) in results.iter().enumerate() {
            let indices = self.graph.new_indices(&self.graph.shape(result));
            let [value, error, converged] =
                [&values, &errors, &verdicts].map(|nodes| self.graph.index(nodes[position], &indices));
            // A NaN stops the integrals around this one, which would otherwise refine nonsense at length.
            let kept = self.or_nan(value, converged);
            let kept = self.checked(kept, converged, &[value, error], DIVERGES);
            let kept = self.graph.cast(kept, self.graph[result].ty);
            written.push(self.graph.build(&indices, kept));
        }
        Ok(written)
    }
}
