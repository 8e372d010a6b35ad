//! What a check can tell an editor about the places of a program, whether or not it has errors.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::checker::Checker;
use super::value::Value;
use crate::ir::{Id, LoopVerdict, Scalar};
use crate::source::Span;
use crate::syntax::tree::Name;

/// How many types of one place are kept. More would not be read.
const MOST: usize = 4;

#[derive(Default)]
pub struct Insight {
    /// Each expression and each name where it is bound, in order, once for each of its `types`.
    pub places: Vec<Span>,
    /// In a function, each call may add one.
    types: Vec<Rc<Described>>,
    /// The calls of each function, by its span, as `(int, f64[3]) → f64`.
    pub calls: FxHashMap<Span, Vec<String>>,
    /// The names of fields where they are read, each with the binding that made that field.
    pub origins: Vec<(Span, Span)>,
    pub loops: Vec<LoopVerdict>,
}

impl Insight {
    pub fn types(&self, span: Span) -> &[Rc<Described>] {
        &self.types[self.places.partition_point(|&own| own < span)..self.places.partition_point(|&own| own <= span)]
    }
}

pub struct Described {
    /// As the language writes it.
    pub name: String,
    pub is_array: bool,
    pub is_function: bool,
    /// Of a record, or an array of them.
    pub fields: Vec<(Name, Rc<Described>)>,
}

/// What is gathered on the way. Code that is checked again takes back what it noted.
pub enum Note {
    Value(Span, Value),
    Call { function: Span, arguments: Vec<Value>, result: Value },
    Bound(Name, Span),
    Field(Span, Name),
}

impl Checker<'_> {
    /// Costs nothing unless an editor is asking.
    pub fn note(&mut self, note: impl FnOnce() -> Note) {
        if let Some(notes) = self.notes.as_mut().filter(|_| !self.frame.is_standard) {
            notes.push(note());
        }
    }

    pub fn insight(&mut self) -> Insight {
        let notes = self.notes.take().unwrap_or_default();
        let mut insight = Insight { loops: self.settled_verdicts(), ..Insight::default() };
        let (mut described, mut typed) = (FxHashMap::default(), Vec::new());
        // Each name that is written is an allocation of its own, which a record shares with the binding of its field.
        let mut bindings: FxHashMap<*const u8, Span> = FxHashMap::default();
        for note in &notes {
            match note {
                Note::Value(span, value) => typed.push((*span, self.describe(value, &mut described))),
                Note::Call { function, arguments, result } => {
                    let arguments: Vec<String> = arguments.iter().map(|argument| self.type_name(argument)).collect();
                    let call = format!("({}) → {}", arguments.join(", "), self.type_name(result));
                    let calls = insight.calls.entry(*function).or_default();
                    calls.extend((calls.len() < MOST && !calls.contains(&call)).then_some(call));
                }
                Note::Bound(name, span) => drop(bindings.entry(name.as_ptr()).or_insert(*span)),
                Note::Field(span, name) => insight.origins.extend(bindings.get(&name.as_ptr()).map(|&at| (*span, at))),
            }
        }
        typed.sort_by_key(|(span, _)| *span);
        for same_place in typed.chunk_by(|a, b| a.0 == b.0) {
            let first = insight.types.len();
            for (span, described) in same_place {
                let earlier = &insight.types[first..];
                if earlier.len() < MOST && earlier.iter().all(|own| own.name != described.name) {
                    insight.places.push(*span);
                    insight.types.push(described.clone());
                }
            }
        }
        insight.origins.sort_unstable();
        insight.origins.dedup();
        insight
    }

    /// A record may hold a whole model, so each is described once.
    fn describe(&self, value: &Value, known: &mut FxHashMap<Identity, Rc<Described>>) -> Rc<Described> {
        let identity = match value {
            Value::Group(group) => Identity::Group(group.parts.as_ptr(), group.rank),
            Value::Tensor(tensor) if self.graph[tensor.re].rank > 0 => Identity::Array(tensor.re, tensor.im.is_some()),
            Value::Tensor(tensor) => {
                Identity::Scalar(self.graph[tensor.re].ty, tensor.im.is_some(), tensor.grade as u8)
            }
            Value::Function(_) => Identity::Function,
            Value::Nothing => Identity::Nothing,
        };
        if let Some(described) = known.get(&identity) {
            return described.clone();
        }
        let fields = value.as_group().into_iter().flat_map(|group| group.fields());
        let described = Rc::new(Described {
            name: self.type_name(value),
            is_array: value.rank(&self.graph) > 0,
            is_function: identity == Identity::Function,
            fields: fields.map(|(name, part)| (name.clone(), self.describe(part, known))).collect(),
        });
        known.insert(identity, described.clone());
        described
    }
}

/// Values that share this share their description.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity {
    Group(*const Value, usize),
    Array(Id, bool),
    Scalar(Scalar, bool, u8),
    Function,
    Nothing,
}
