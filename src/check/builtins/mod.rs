//! The functions and constants that are always in scope and cannot be written in Shimmer.
//!
//! Each file has a table of one family. What can be written in Shimmer is in the prelude, under `std/`. In both, a name
//! that starts with `_` is seen only by the standard library.

mod algebra;
mod joining;
mod making;
mod moving;
mod numerics;
mod ordering;
mod philox;
mod pictures;
mod random;
mod reducing;
mod running;
mod scalar;
mod sets;
mod shape;

use std::ops::Index;

use super::call::Argument;
use super::checker::{Checked, Checker};
use super::path::Complaint;
use super::value::{Grade, Operand, Tensor, Value};
use crate::ir::{Id, Scalar};

const FAMILIES: &[&[Builtin]] = &[
    scalar::TABLE,
    making::TABLE,
    shape::TABLE,
    reducing::TABLE,
    algebra::TABLE,
    joining::TABLE,
    moving::TABLE,
    running::TABLE,
    ordering::TABLE,
    sets::TABLE,
    random::TABLE,
    numerics::TABLE,
    pictures::TABLE,
    OTHERS,
];

const CONSTANTS: [&str; 10] = ["π", "pi", "e", "im", "∞", "infinity", "nan", "true", "false", "_absent"];

const OTHERS: &[Builtin] = &[
    Builtin::new("load", &["path"], |checker, call| checker.load(&call[0])),
    Builtin::new("save", &["path", "value"], |checker, call| checker.save(&call[0], &call[1].value)),
    Builtin::new("stop_gradient", &["x"], |checker, call| {
        Ok(call[0].value.map_nodes(0, |node| checker.graph.stop_gradient(node)))
    }),
    Builtin::new("_greatest", &["x"], |checker, call| checker.greatest(&call[0].value)),
    Builtin::new("all_streams_complete", &[], |_, _| Ok(Value::Nothing)),
    Builtin::new("_rank", &["x"], |checker, call| {
        Ok(checker.graph.int(call[0].value.rank(&checker.graph) as i64).into())
    }),
    Builtin::new("_numbers", &["x"], |checker, call| match call[0].value.as_tensor() {
        Some(tensor) if checker.graph[tensor.re].ty != Scalar::Text => Ok(tensor.into()),
        _ => checker.fail(format!("numbers are needed, not {}", checker.a_value(&call[0].value))),
    }),
    Builtin::new("_array", &["x"], |checker, call| {
        let Operand { value, span } = &call[0];
        if value.is_data() && value.nodes().iter().all(|&node| checker.graph[node].rank > 0) {
            return Ok(value.clone());
        }
        checker.fail(format!("an array is needed, but `{}` is {}", checker.quote(*span), checker.a_value(value)))
    }),
    Builtin::new("_require", &["condition", "message…"], require),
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

/// Holds sizes to a condition, as early as they are known. The message is texts with a size after each.
fn require(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let mut parts: Vec<String> = call.rest.iter().filter_map(|part| checker.known_text(&part.value)).collect();
    let sizes: Vec<Id> = call.rest.iter().skip(1).step_by(2).flat_map(|size| size.value.nodes()).collect();
    parts.resize(sizes.len() + 1, String::new());
    let parts: Vec<&str> = parts.iter().map(String::as_str).collect();
    checker.insist(call[0].value.nodes()[0], &sizes, Complaint::new(&parts)).map(|()| Value::Nothing)
}

fn all() -> impl Iterator<Item = &'static Builtin> {
    FAMILIES.iter().copied().flatten()
}

pub fn find(name: &str) -> Option<&'static Builtin> {
    all().find(|builtin| builtin.name == name)
}

pub fn names() -> impl Iterator<Item = &'static str> {
    all().map(|builtin| builtin.name).chain(CONSTANTS)
}

/// Each name, with its parameters unless it is a constant.
pub fn signatures() -> impl Iterator<Item = (&'static str, Option<&'static [&'static str]>)> {
    all().map(|builtin| (builtin.name, Some(builtin.parameters))).chain(CONSTANTS.map(|name| (name, None)))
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
        let seed = builtin.parameters.iter().position(|&name| name == "seed?");
        if seed.and_then(|position| arguments.get(position)).is_some_and(|argument| argument.name.is_none()) {
            let message = format!("`{}` is given too many arguments without a name", builtin.name);
            return self.refuse(message, random::unnamed_seed_help(builtin.name));
        }
        if builtin.parameters.last() == Some(&"shape") && arguments.len() > builtin.parameters.len() {
            let texts: Vec<String> = arguments.iter().map(|argument| self.quote(argument.operand.span)).collect();
            if arguments.iter().all(|argument| argument.name.is_none()) {
                if let (Some(Value::Function(_)), [given @ .., ty]) =
                    (arguments.last().map(|last| &last.operand.value), &texts[..])
                {
                    let help = format!("for other elements write `{ty}({}({}))`", builtin.name, given.join(", "));
                    return self.refuse(format!("`{}` takes no type", builtin.name), help);
                }
                let (first, sizes) = texts.split_at(builtin.parameters.len() - 1);
                let meant = [first, &[format!("[{}]", sizes.join(", "))]].concat().join(", ");
                let message = format!("`{}` takes its sizes as one list", builtin.name);
                return self.refuse(message, format!("write `{}({meant})`", builtin.name));
            }
        }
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

    /// Applies `work` to an array, or field by field to a record of arrays.
    pub fn each_array(
        &mut self,
        operand: &Operand,
        user: &str,
        work: &mut dyn FnMut(&mut Self, &Value) -> Checked<Value>,
    ) -> Checked<Value> {
        let holds_arrays =
            |value: &Value| value.is_data() && value.nodes().iter().all(|&node| self.graph[node].rank > 0);
        match &operand.value {
            Value::Group(record) if record.rank == 0 && holds_arrays(&operand.value) => {
                let field = |part: &Value| self.each_array(&Operand { value: part.clone(), ..*operand }, user, work);
                Ok(record.with_parts(record.parts.iter().map(field).collect::<Checked<_>>()?))
            }
            array => self.array_shape(operand, user).and_then(|_| work(self, array)),
        }
    }

    /// Which of `words` an argument is. The first stands for one that was left out.
    pub fn known_word(
        &mut self,
        operand: Option<&Operand>,
        parameter: &str,
        words: &[&'static str],
    ) -> Checked<&'static str> {
        let Some(operand) = operand else { return Ok(words[0]) };
        let text = self.known_text(&operand.value);
        words.iter().copied().find(|&word| text.as_deref() == Some(word)).ok_or(()).or_else(|()| {
            let message = format!("`{parameter}` cannot be `{}`", self.quote(operand.span));
            self.refuse_at(operand.span, message, format!("write one of \"{}\"", words.join("\", \"")))
        })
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
