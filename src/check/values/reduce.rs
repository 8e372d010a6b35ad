//! Reductions, over a binder's terms or along an array's axes.

use super::{Arithmetic, Kind};
use crate::check::checker::{Checked, Checker};
use crate::check::path::Complaint;
use crate::check::value::{Grade, Tensor, Value};
use crate::ir::{self, Binary, Id, Loop, Monoid, Scalar, Unary};
use crate::syntax::tree::Reducer;

/// The settings of `indices` at which `when` holds. An extent may depend on the indices before it.
#[derive(Clone)]
pub struct Terms {
    pub indices: Vec<Id>,
    pub when: Id,
}

pub fn reducer_name(reducer: Reducer) -> &'static str {
    match reducer {
        Reducer::Sum => "∑",
        Reducer::Product => "∏",
        Reducer::Max => "max",
        Reducer::Min => "min",
        Reducer::ArgMax => "argmax",
        Reducer::ArgMin => "argmin",
        Reducer::Mean => "mean",
        Reducer::Count => "count",
        Reducer::LogSumExp => "logsumexp",
        Reducer::All => "all",
        Reducer::Any => "any",
    }
}

impl Checker<'_> {
    pub fn every_term(&mut self, indices: &[Id]) -> Terms {
        Terms { indices: indices.to_vec(), when: self.graph.bool(true) }
    }

    /// Reduces a term that may be an array or a record, element by element.
    pub fn reduce_terms(&mut self, reducer: Reducer, terms: &Terms, term: &Value) -> Checked<Value> {
        let term = self.rectangular(term, &terms.indices, terms.when)?;
        self.each_scalar(&term, |this, scalar| this.reduce_scalars(reducer, terms, scalar))
    }

    /// Reduces an array, or an array of records, along `axes`, which are in order.
    pub fn reduce_axes(&mut self, reducer: Reducer, array: &Value, axes: &[usize], keep: bool) -> Checked<Value> {
        let (shape, one) = (self.shape(array), self.graph.int(1));
        let remaining = (0..shape.len()).filter(|axis| keep || !axes.contains(axis));
        let remaining: Vec<usize> = remaining.collect();
        let sizes: Vec<Id> =
            remaining.iter().map(|axis| if axes.contains(axis) { one } else { shape[*axis] }).collect();
        self.generate(&sizes, |this, outer| {
            let inner: Vec<Id> = axes.iter().map(|&axis| this.graph.new_index(shape[axis])).collect();
            let mut indices = shape.clone();
            for (&axis, &index) in remaining.iter().zip(outer).chain(axes.iter().zip(&inner)) {
                indices[axis] = index;
            }
            let (terms, term) = (this.every_term(&inner), this.item(array, &indices));
            this.reduce_terms(reducer, &terms, &term)
        })
    }

    /// Reduces every element of every part to one scalar.
    pub fn reduce_whole(&mut self, reducer: Reducer, value: &Value) -> Checked<Value> {
        let parts = self.all(value.tensors(), |this, tensor| {
            let axes: Vec<usize> = (0..this.graph[tensor.re].rank).collect();
            this.reduce_axes(reducer, &tensor.into(), &axes, false)
        })?;
        let Some((first, rest)) = parts.split_first() else {
            return self.fail(format!("`{}` needs an array, not {}", reducer_name(reducer), self.a_value(value)));
        };
        rest.iter().try_fold(first.clone(), |total, part| match reducer {
            Reducer::Sum | Reducer::Count => self.arithmetic(Arithmetic::Add, &total, part),
            Reducer::Product => self.arithmetic(Arithmetic::Multiply, &total, part),
            Reducer::Max | Reducer::Any => self.arithmetic(Arithmetic::Max, &total, part),
            Reducer::Min | Reducer::All => self.arithmetic(Arithmetic::Min, &total, part),
            _ => {
                let message = format!("`{}` needs an array, not {}", reducer_name(reducer), self.a_value(value));
                self.refuse(message, "`flatten` turns a record into a vector")
            }
        })
    }

    /// For `argmax` and `argmin` it gives the position in row-major order.
    pub fn reduce_scalars(&mut self, reducer: Reducer, terms: &Terms, term: Tensor) -> Checked<Tensor> {
        let name = reducer_name(reducer);
        let own = self.meeting(name, term, term)?;
        let kind = match reducer {
            Reducer::Mean | Reducer::LogSumExp => own.fractional(),
            Reducer::Sum | Reducer::Product if own.scalar.is_float() => own.fractional(),
            Reducer::Sum | Reducer::Product if own.scalar != Scalar::U64 => Kind::plain(Scalar::I64),
            _ => own,
        };
        if !matches!(reducer, Reducer::Sum | Reducer::Product | Reducer::Mean) {
            self.real_only(name, kind)?;
        }
        let wide = self.convert(term, kind.computed());
        let result = match reducer {
            Reducer::Product if kind.is_complex => self.multiply_in_turn(terms, wide),
            Reducer::Sum => wide.map(|part| self.fold_checked(Monoid::Add, terms, part)),
            Reducer::Product => wide.map(|part| self.fold_checked(Monoid::Mul, terms, part)),
            Reducer::Max | Reducer::Min => {
                let best = self.fold(if reducer == Reducer::Max { Monoid::Max } else { Monoid::Min }, terms, wide.re);
                Tensor::fixed(self.of_something(name, terms, best))
            }
            Reducer::Mean => {
                let count = self.count_terms(terms);
                let count = self.graph.cast(count, kind.computed().scalar);
                wide.map(|part| {
                    let sum = self.fold(Monoid::Add, terms, part);
                    self.graph.div(sum, count)
                })
            }
            Reducer::LogSumExp => Tensor::fixed(self.log_sum_exp(terms, wide.re)),
            Reducer::ArgMax | Reducer::ArgMin => {
                let (best, shape) = (self.best_setting(reducer, terms, term)?, self.graph.extents(&terms.indices));
                return Ok(Tensor::fixed(self.graph.flat_position(&best, &shape)));
            }
            Reducer::Count | Reducer::All | Reducer::Any => {
                let test = self.truth(term, &format!("what `{name}` is given"))?;
                return Ok(Tensor::fixed(match reducer {
                    Reducer::Count => self.fold(Monoid::Add, terms, wide.re),
                    Reducer::All => self.fold(Monoid::And, terms, test),
                    _ => self.fold(Monoid::Or, terms, test),
                }));
            }
        };
        Ok(self.convert(result, kind))
    }

    /// The term where it counts, and the identity elsewhere.
    pub fn masked(&mut self, monoid: Monoid, when: Id, term: Id) -> Id {
        let identity = self.graph.constant(monoid.identity(self.graph[term].ty));
        self.graph.select(when, term, identity)
    }

    fn fold(&mut self, monoid: Monoid, terms: &Terms, term: Id) -> Id {
        let term = self.masked(monoid, terms.when, term);
        self.graph.fold(monoid, &terms.indices, term)
    }

    /// A sum or a product, which for `int` must not overflow.
    pub fn fold_checked(&mut self, monoid: Monoid, terms: &Terms, term: Id) -> Id {
        let result = self.fold(monoid, terms, term);
        if self.graph[term].ty != Scalar::I64 || terms.indices.is_empty() {
            return result;
        }
        let float = self.graph.cast(term, Scalar::F64);
        let mut shadow = self.fold(monoid, terms, float);
        if monoid == Monoid::Add {
            return self.shadowed(result, shadow, "a sum");
        }
        // A factor of 0 after the shadow has reached infinity makes it NaN.
        let (is_number, zero) = (self.graph.equal(shadow, shadow), self.graph.zero(Scalar::F64));
        shadow = self.graph.select(is_number, shadow, zero);
        self.shadowed(result, shadow, "a product")
    }

    fn is_plain(&self, terms: &Terms) -> bool {
        let is_ragged = |&index: &Id| self.graph[self.graph.extent(index)].depends_on_any(&terms.indices);
        self.known_bool(terms.when) == Some(true) && !terms.indices.iter().any(is_ragged)
    }

    pub fn count_terms(&mut self, terms: &Terms) -> Id {
        if self.is_plain(terms) {
            return self.graph.product(&self.graph.extents(&terms.indices));
        }
        let one = self.graph.int(1);
        self.fold(Monoid::Add, terms, one)
    }

    /// `result`, which has no meaning unless there is a term.
    fn of_something(&mut self, name: &str, terms: &Terms, result: Id) -> Id {
        let ok = match self.is_plain(terms) {
            true => self.has_turns(&terms.indices),
            false => self.graph.fold(Monoid::Or, &terms.indices, terms.when),
        };
        self.checked(
            result,
            ok,
            &[],
            Complaint::new(&[&format!("`{name}` of nothing: there are no values to compare")]),
        )
    }

    fn log_sum_exp(&mut self, terms: &Terms, term: Id) -> Id {
        let greatest = self.fold(Monoid::Max, terms, term);
        let greatest = self.graph.stop_gradient(greatest);
        let (is_finite, zero) = (self.is_finite(greatest), self.graph.zero(self.graph[term].ty));
        let shift = self.graph.select(is_finite, greatest, zero);
        let shifted = self.graph.sub(term, shift);
        let weight = self.graph.unary(Unary::Exp, shifted);
        let sum = self.fold(Monoid::Add, terms, weight);
        let log = self.graph.unary(Unary::Log, sum);
        self.graph.add(log, shift)
    }

    /// No reduction of the IR multiplies pairs of numbers, so a complex product is a loop.
    fn multiply_in_turn(&mut self, terms: &Terms, term: Tensor) -> Tensor {
        let (ty, condition) = (self.graph[term.re].ty, self.path());
        let initial = vec![self.graph.number(ty, 1.0), self.graph.zero(ty)];
        let mut identity = initial.iter();
        let mut factor = term.map(|part| self.graph.select(terms.when, part, *identity.next().unwrap_or(&part)));
        for &counter in terms.indices.iter().rev() {
            let state = term.map(|_| self.graph.new_state(ty, &[]));
            let (states, next) = (state.nodes().collect(), self.complex_product(state, factor).nodes().collect());
            let last = self.graph.repeat(&Loop { counter, states, initial: initial.clone(), condition, next });
            factor = Tensor { re: last[0], im: Some(last[1]), grade: Grade::Fixed };
        }
        factor
    }

    /// The first setting of the indices at which `term` is greatest, or for `ArgMin` least.
    pub fn best_setting(&mut self, reducer: Reducer, terms: &Terms, term: Tensor) -> Checked<Vec<Id>> {
        let (name, indices) = (reducer_name(reducer), &terms.indices);
        let kind = self.meeting(name, term, term)?;
        self.real_only(name, kind)?;
        let mut term = self.convert(term, kind.computed()).re;
        if kind.scalar.is_float() {
            let (ok, message) = (self.graph.binary(Binary::Eq, term, term), format!("`{name}` met a NaN"));
            let parts = [&*message];
            let complaint = Complaint::new(&parts).help("leave those out first, with `where ¬isnan(x)`");
            let check = |this: &mut Self| this.checked(term, ok, &[], complaint);
            term = self.within(indices, |this| this.assuming(terms.when, check));
        }
        let (monoid, position_of) = match reducer {
            Reducer::ArgMax => (Monoid::Max, ir::Reducer::ArgMax),
            _ => (Monoid::Min, ir::Reducer::ArgMin),
        };
        let mut best: Vec<Id> = Vec::new();
        for (axis, &index) in indices.iter().enumerate() {
            let inner = Terms { indices: indices[axis + 1..].to_vec(), when: terms.when };
            let candidate = self.fold(monoid, &inner, term);
            let mut position = self.graph.reduce(position_of, index, candidate);
            if !self.is_plain(terms) {
                // Where every term is the identity, one that does not count may come first.
                let counts = self.graph.fold(Monoid::Or, &inner.indices, terms.when);
                let weight = self.graph.cast(counts, Scalar::I32);
                let first = self.graph.reduce(ir::Reducer::ArgMax, index, weight);
                let is_counted = self.graph.substitute(counts, &[index], &[position]);
                position = self.graph.select(is_counted, position, first);
            }
            let position = self.graph.substitute(position, &indices[..axis], &best);
            best.push(position);
        }
        Ok(best.into_iter().map(|position| self.of_something(name, terms, position)).collect())
    }
}
