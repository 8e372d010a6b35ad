//! The functions and constants that are always in scope and cannot be written in Shimmer.
//!
//! Each file has a table of one family. What can be written in Shimmer is in `std/prelude.shm` instead. In both, a name
//! that starts with `_` is seen only by the standard library.

mod algebra;
mod making;
mod reducing;
mod scalar;
mod shape;

use std::ops::Index;

use super::call::Argument;
use super::checker::{Checked, Checker};
use super::value::{Grade, Operand, Tensor, Value};
use crate::ir::{Id, Scalar};

const FAMILIES: [&[Builtin]; 6] = [scalar::TABLE, making::TABLE, shape::TABLE, reducing::TABLE, algebra::TABLE, OTHERS];

const CONSTANTS: [&str; 10] = ["π", "pi", "e", "im", "∞", "infinity", "nan", "true", "false", "_absent"];

const OTHERS: &[Builtin] = &[
    Builtin::new("load", &["path"], |checker, call| checker.load(&call[0])),
    Builtin::new("save", &["path", "value"], |checker, call| checker.save(&call[0], &call[1].value)),
    Builtin::new("stop_gradient", &["x"], |checker, call| {
        Ok(call[0].value.map_nodes(0, |node| checker.graph.stop_gradient(node)))
    }),
    Builtin::new("all_streams_complete", &[], |_, _| Ok(Value::Nothing)),
];

type Run = fn(&mut Checker, &Call) -> Checked<Value>;

pub struct Builtin {
    pub name: &'static str,
    /// One that ends in `?` may be left out. One that ends in `…` takes every further argument that has no name.
    parameters: &'static [&'static str],
    run: Run,
}

/// The arguments of a call, by the position of their parameter. Indexing gives one that is required.
pub struct Call {
    pub name: &'static str,
    given: Vec<Option<Operand>>,
    /// What the parameter that ends in `…` took, its own argument included.
    pub rest: Vec<Operand>,
}

impl Builtin {
    const fn new(name: &'static str, parameters: &'static [&'static str], run: Run) -> Self {
        Builtin { name, parameters, run }
    }
}

impl Call {
    /// An argument that may be left out. The standard library's `_absent` counts as that.
    pub fn get(&self, position: usize) -> Option<&Operand> {
        self.given[position].as_ref().filter(|operand| !matches!(operand.value, Value::Nothing))
    }
}

impl Index<usize> for Call {
    type Output = Operand;

    fn index(&self, position: usize) -> &Operand {
        self.given[position].as_ref().expect("a call that lacks a required argument has been refused")
    }
}

fn all() -> impl Iterator<Item = &'static Builtin> {
    FAMILIES.into_iter().flatten()
}

pub fn find(name: &str) -> Option<&'static Builtin> {
    all().find(|builtin| builtin.name == name)
}

pub fn names() -> impl Iterator<Item = &'static str> {
    all().map(|builtin| builtin.name).chain(CONSTANTS)
}

impl Checker<'_> {
    pub fn constant_named(&mut self, name: &str) -> Option<Value> {
        let mut weak = |value: f64| Tensor { re: self.graph.number(Scalar::F64, value), im: None, grade: Grade::Weak };
        Some(match name {
            "π" | "pi" => weak(std::f64::consts::PI).into(),
            "e" => weak(std::f64::consts::E).into(),
            "im" => Tensor { im: Some(weak(1.0).re), ..weak(0.0) }.into(),
            "∞" | "infinity" => weak(f64::INFINITY).into(),
            "nan" => weak(f64::NAN).into(),
            "true" | "false" => self.graph.bool(name == "true").into(),
            "_absent" => Value::Nothing,
            _ => return None,
        })
    }

    pub fn call_builtin(&mut self, builtin: &Builtin, arguments: Vec<Argument>) -> Checked<Value> {
        let variadic = builtin.parameters.iter().position(|name| name.ends_with('…'));
        let (mut kept, mut further) = (Vec::new(), Vec::new());
        for argument in arguments {
            match variadic.is_some_and(|position| kept.len() > position) && argument.name.is_none() {
                true => further.push(argument.operand),
                false => kept.push(argument),
            }
        }
        let parameter = |name: &&'static str| (name.trim_end_matches(['?', '…']), !name.ends_with('?'));
        let given =
            self.match_arguments(builtin.name, &builtin.parameters.iter().map(parameter).collect::<Vec<_>>(), kept)?;
        let rest = variadic.and_then(|position| given[position].clone()).into_iter().chain(further).collect();
        (builtin.run)(self, &Call { name: builtin.name, given, rest })
    }

    /// The shape of an argument that must have an axis.
    pub fn array_shape(&mut self, operand: &Operand, user: &str) -> Checked<Vec<Id>> {
        if operand.value.rank(&self.graph) > 0 {
            return Ok(self.shape(&operand.value));
        }
        let (text, found) = (self.quote(operand.span), self.a_value(&operand.value));
        self.fail_at(operand.span, format!("`{user}` needs an array, but `{text}` is {found}"))
    }

    /// One integer, or each of a list or a tuple whose length the program's text fixes.
    pub fn integer_list(&mut self, operand: &Operand, what: &str) -> Checked<Vec<Operand>> {
        let items: Vec<Value> = match (&operand.value, &self.shape(&operand.value)[..]) {
            (Value::Group(tuple), []) if tuple.names.is_none() => tuple.parts.to_vec(),
            (Value::Tensor(list), &[length]) if list.im.is_none() => {
                let Some(length) = self.graph.known_int(length).filter(|&length| length <= 64) else {
                    return self.fail_at(
                        operand.span,
                        format!("the length of {what} must be known before the program runs, and short"),
                    );
                };
                // `[1e6, 3]` is an array of reals, though each was written as a whole number.
                let grade = if self.graph[list.re].ty.is_float() { Grade::Literal } else { Grade::Fixed };
                let item = |position| {
                    let index = self.graph.int(position);
                    Tensor { re: self.graph.peek(list.re, &[index]), im: None, grade }.into()
                };
                (0..length).map(item).collect()
            }
            _ => vec![operand.value.clone()],
        };
        Ok(items.into_iter().map(|value| Operand { value, span: operand.span }).collect())
    }

    /// A size, or a list of sizes.
    pub fn written_shape(&mut self, operand: &Operand) -> Checked<Vec<Id>> {
        self.integer_list(operand, "a shape")?.iter().map(|size| self.written_size(size)).collect()
    }

    /// An axis of an array of this rank. A negative one counts from the end.
    pub fn axis(&mut self, operand: &Operand, rank: usize) -> Checked<usize> {
        let written = self.known_integer(operand, "an axis")?;
        match usize::try_from(if written < 0 { written + rank as i64 } else { written }) {
            Ok(axis) if axis < rank => Ok(axis),
            _ => self.fail_at(operand.span, format!("there is no axis {written} in an array of rank {rank}")),
        }
    }

    /// An axis or a list of them, in order, or all if there is no operand.
    pub fn axes(&mut self, operand: Option<&Operand>, rank: usize) -> Checked<Vec<usize>> {
        let Some(operand) = operand else { return Ok((0..rank).collect()) };
        let written = self.integer_list(operand, "a list of axes")?;
        let mut axes = written.iter().map(|axis| self.axis(axis, rank)).collect::<Checked<Vec<usize>>>()?;
        axes.sort_unstable();
        match axes.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => self.fail_at(operand.span, format!("axis {} is named twice", pair[0])),
            None => Ok(axes),
        }
    }
}
