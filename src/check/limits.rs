//! What no value may exceed. A few lines that each double one would otherwise take all of memory, or wrap a size around.

use super::checker::{Checked, Checker, Failed};
use super::path::Complaint;
use super::value::Value;
use crate::diagnostic::Diagnostic;
use crate::ir::{Binary, Id, Scalar};

const LONGEST_CHAIN: usize = 100_000;
/// A derivative's chain is a few times as long as its value's, and is walked too.
const STACK_FOR_A_LINK: usize = if cfg!(debug_assertions) { 4 << 10 } else { 2 << 10 };
const MOST_AXES: usize = 64;
/// A few such sizes still add up to an `int`.
const MOST_ELEMENTS: i64 = 1 << 60;
const MOST_FIELDS: usize = 100_000;
const DEEPEST_FIELD: usize = 200;
const TOO_MANY_ELEMENTS: &str = "this array has more than 2⁶⁰ elements";

impl Checker<'_> {
    /// Runs `work` with stack enough for a walk down the longest chain so far.
    pub fn with_stack<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let needed = (1 << 20) + self.graph.height() * STACK_FOR_A_LINK;
        stacker::maybe_grow(needed, needed + needed.max(32 << 20) / 2, || work(self))
    }

    pub fn keep_within_limits(&mut self, value: &Value) -> Checked<()> {
        if self.graph.height() > LONGEST_CHAIN {
            let message =
                format!("this ends a chain of more than {LONGEST_CHAIN} steps, each of which needs the one before");
            // All that follows would be refused too.
            let is_said = self.diagnostics.iter().any(Diagnostic::is_error);
            return if is_said { Err(Failed) } else { self.refuse(message, "write the steps as a loop") };
        }
        let rank = value.rank(&self.graph);
        match value {
            Value::Group(group) if group.extent.leaves > MOST_FIELDS => self.refuse(
                format!("this record or tuple has more than {MOST_FIELDS} fields, with those inside them"),
                "hold what is alike in an array",
            ),
            Value::Group(group) if group.extent.depth > DEEPEST_FIELD => self.refuse(
                format!("records and tuples are nested more than {DEEPEST_FIELD} deep here"),
                "hold what is alike in an array",
            ),
            _ if rank > MOST_AXES => self.fail(format!("this array has more than {MOST_AXES} axes")),
            _ if rank > 0 => {
                let sizes: Vec<i64> =
                    self.shape(value).into_iter().map(|size| self.graph.known_int(size).unwrap_or(1)).collect();
                // A size that has wrapped around counts as huge.
                let count: f64 = sizes.into_iter().map(|size| size as u64 as f64).product();
                if count > MOST_ELEMENTS as f64 { self.fail(TOO_MANY_ELEMENTS) } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }

    /// The number of elements in a shape, whose sizes may be known only when the program runs.
    pub fn element_count(&mut self, shape: &[Id]) -> Id {
        let most: f64 = shape.iter().map(|&size| self.graph[size].interval.high as f64).product();
        if shape.len() > 1 && most > MOST_ELEMENTS as f64 {
            let mut count = self.graph.number(Scalar::F64, 1.0);
            for &size in shape {
                let size = self.graph.cast(size, Scalar::F64);
                count = self.graph.mul(count, size);
            }
            let limit = self.graph.number(Scalar::F64, MOST_ELEMENTS as f64);
            let ok = self.graph.binary(Binary::Le, count, limit);
            self.require(ok, &[], Complaint::new(&[TOO_MANY_ELEMENTS]));
        }
        self.graph.product(shape)
    }
}
