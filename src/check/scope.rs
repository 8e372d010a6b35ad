//! Names: the scopes that hold them, and what reading one gives.

use std::rc::Rc;

use super::checker::{Checked, Checker, Failed};
use super::flow::Flow;
use super::insight::Note;
use super::value::{Grade, Value};
pub use super::variables::Variables;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::tree::{Ident, MarkKind, Name};

#[derive(Clone)]
pub struct Variable {
    pub held: Held,
    pub role: Role,
    /// Grows with each binding in the program.
    pub version: u32,
    /// The version of the name's first binding in its scope.
    pub first: u32,
    pub span: Span,
}

#[derive(Clone)]
pub enum Held {
    Value(Value),
    Failed,
    /// Reading it is this error, at the place of the read.
    Unusable(Rc<Diagnostic>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    Parameter,
    /// The item of a loop or a binder, over the source at this place.
    Item(Span),
    Collected,
    /// A `name:` field, which hides no outer name.
    Field,
    Imported,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ScopeKind {
    File,
    Block,
    Function,
    Braces,
    Binder,
}

/// Only the innermost scope ever changes, and a copy of one is cheap.
#[derive(Clone)]
pub struct Scope {
    pub id: u32,
    pub kind: ScopeKind,
    pub variables: Variables,
    pub imports: Variables,
    pub marked: Vec<(MarkKind, Name)>,
    /// Its first statement.
    pub opening: Option<Span>,
}

#[derive(Clone)]
pub struct CallSite {
    pub name: Name,
    pub span: Span,
    /// Whether the caller is the user's code, rather than the standard library.
    pub is_users: bool,
    pub definition: Span,
    /// Where each argument was written, if the function is the standard library's.
    pub arguments: Vec<(Name, Span)>,
}

/// A file, or one inlined call.
#[derive(Clone)]
pub struct Frame {
    pub scopes: Vec<Scope>,
    /// How many of the scopes are copies, made where the function was defined.
    pub captured: usize,
    pub call: Option<CallSite>,
    pub is_standard: bool,
    pub flow: Flow,
    /// Tells this call from every other that draws random numbers.
    pub place: u64,
    /// How many draws, and calls that draw, have been met in it.
    pub draws: u64,
}

impl Frame {
    pub fn new(flow: Flow) -> Self {
        Frame { scopes: Vec::new(), captured: 0, call: None, is_standard: false, flow, place: 0, draws: 0 }
    }
}

impl Held {
    pub fn of(value: Checked<Value>) -> Self {
        value.map_or(Held::Failed, Held::Value)
    }

    pub fn unusable(message: String, help: impl Into<String>, bound_at: Span) -> Self {
        Held::Unusable(Rc::new(Diagnostic::error(bound_at, message).help(help).note(bound_at, "bound here")))
    }

    pub fn value(&self) -> Option<&Value> {
        if let Held::Value(value) = self { Some(value) } else { None }
    }
}

impl Scope {
    /// The variables in the order in which they were first bound.
    pub fn in_order(&self) -> Vec<(&Name, &Variable)> {
        let mut variables: Vec<_> = self.variables.iter().collect();
        variables.sort_by_key(|(_, variable)| variable.first);
        variables
    }

    /// The record of every name that holds a value.
    pub fn record(&self) -> Checked<Value> {
        let fields = self.in_order().into_iter().filter_map(|(name, variable)| match &variable.held {
            Held::Value(value) => Some(Ok((name.clone(), value.clone()))),
            Held::Failed => Some(Err(Failed)),
            Held::Unusable(_) => None,
        });
        Ok(Value::record(fields.collect::<Checked<_>>()?))
    }
}

impl Checker<'_> {
    pub fn open_scope(&mut self, kind: ScopeKind) {
        let id = self.graph.unique();
        self.frame.scopes.push(Scope {
            id,
            kind,
            variables: Variables::default(),
            imports: Variables::default(),
            marked: Vec::new(),
            opening: None,
        });
    }

    pub fn close_scope(&mut self) -> Scope {
        let scope = self.frame.scopes.pop().expect("a scope is open");
        self.finish_outputs(&scope);
        scope
    }

    pub fn scope(&self) -> &Scope {
        self.frame.scopes.last().expect("a scope is open")
    }

    pub fn scope_mut(&mut self) -> &mut Scope {
        self.frame.scopes.last_mut().expect("a scope is open")
    }

    /// A variable of the innermost scope.
    pub fn local(&self, name: &str) -> Option<&Variable> {
        self.scope().variables.get(name)
    }

    /// The variable that a name means here, and the depth of its scope. Built-in names are not variables.
    pub fn find(&self, name: &str) -> Option<(usize, &Variable)> {
        let scopes = self.frame.scopes.iter().enumerate().rev();
        let mut found = scopes
            .filter_map(|(depth, scope)| Some((depth, scope.variables.get(name).or_else(|| scope.imports.get(name))?)));
        let innermost = found.next()?;
        if innermost.1.role != Role::Field {
            return Some(innermost);
        }
        found.find(|(_, variable)| variable.role != Role::Imported).or(Some(innermost))
    }

    /// Like [`Self::find`], but without imported names, which any binding may shadow.
    pub fn find_own(&self, name: &str) -> Option<&Variable> {
        self.find(name).map(|(_, variable)| variable).filter(|variable| variable.role != Role::Imported)
    }

    pub fn variable(&mut self, held: Held, role: Role, span: Span) -> Variable {
        let version = self.graph.unique();
        Variable { held, role, version, first: version, span }
    }

    pub fn insert(&mut self, name: &Name, variable: Variable) {
        self.scope_mut().variables.insert(name.clone(), variable);
    }

    pub fn remove(&mut self, name: &str) -> Option<Variable> {
        self.scope_mut().variables.remove(name)
    }

    /// Binds a name to exactly these nodes.
    pub fn hold(&mut self, name: &Name, span: Span, held: Held, role: Role) {
        self.note(|| Note::Bound(name.clone(), span));
        let mut variable = self.variable(held, role, span);
        variable.first = self.local(name).map_or(variable.first, |old| old.first);
        self.insert(name, variable);
    }

    /// Binds a name to a value, as a variable of its own.
    pub fn define(&mut self, name: &Name, span: Span, value: Checked<Value>, role: Role) {
        if let Some(value) = value.as_ref().ok().filter(|_| role == Role::Plain && !self.frame.is_standard) {
            self.name_arrays(name, value);
        }
        let value = value.map(|value| self.distinct(&value));
        self.facts.collected.extend(value.iter().filter(|_| role == Role::Collected).flat_map(Value::nodes));
        if let Some(value) = value.as_ref().ok().filter(|_| role != Role::Collected) {
            self.note(|| Note::Value(span, value.clone()));
        }
        self.hold(name, span, Held::of(value), role);
    }

    fn name_arrays(&mut self, name: &Name, value: &Value) {
        for node in value.nodes() {
            let made = &self.graph[self.origin(node)];
            if made.rank > 0 {
                self.array_names.entry(made.span).or_insert_with(|| name.to_string());
            }
        }
    }

    /// The value with each number that a derivative could be taken by made a binding.
    pub fn distinct(&mut self, value: &Value) -> Value {
        value.map(0, |tensor| {
            let node = &self.graph[tensor.re];
            let counts_as_real = node.ty.is_float() || (tensor.grade != Grade::Fixed && node.rank == 0);
            if counts_as_real { tensor.map(|node| self.graph.binding(node)) } else { tensor }
        })
    }

    pub fn read(&mut self, name: &Name, span: Span) -> Checked<Value> {
        let Some((depth, variable)) = self.find(name) else {
            return match self.predefined(name) {
                Some(value) => value,
                None => Err(self.unknown_name(name, span)),
            };
        };
        if let Some(error) = self.stale_capture(name, depth, variable) {
            return Err(self.report(error));
        }
        self.held_value(&variable.held.clone(), span)
    }

    pub fn held_value(&mut self, held: &Held, span: Span) -> Checked<Value> {
        match held {
            Held::Value(value) => Ok(value.clone()),
            Held::Failed => Err(Failed),
            Held::Unusable(error) => Err(self.report(Diagnostic { span, ..Diagnostic::clone(error) })),
        }
    }

    /// The error for a function that reads an outer name which has been bound again since its definition.
    fn stale_capture(&self, name: &str, depth: usize, captured: &Variable) -> Option<Diagnostic> {
        if depth >= self.frame.captured || captured.role == Role::Imported {
            return None;
        }
        let id = self.frame.scopes[depth].id;
        let (owner, scope) = self.callers.iter().enumerate().find_map(|(position, frame)| {
            Some((position, frame.scopes[frame.captured..].iter().find(|scope| scope.id == id)?))
        })?;
        let current = scope.variables.get(name)?;
        let is_shadow = matches!(current.role, Role::Item(_)) && current.role != captured.role;
        if current.version == captured.version || is_shadow {
            return None;
        }
        let call = self.callers.get(owner + 1).unwrap_or(&self.frame).call.as_ref()?;
        let function = &self.frame.call.as_ref()?.name;
        let message = format!("`{function}` reads `{name}`, which has been bound again since `{function}` was defined");
        let help = format!("pass `{name}` to `{function}` as a parameter");
        Some(Diagnostic::error(call.span, message).help(help).note(current.span, "bound again here"))
    }

    /// The variable that an update is about to change, which must belong to the innermost scope.
    pub fn changeable(&mut self, root: &Ident) -> Checked<(Value, Role)> {
        let name = &root.name;
        if let Some(Variable { held, role, .. }) = self.local(name).cloned() {
            return Ok((self.held_value(&held, root.span)?, role));
        }
        if self.find(name).is_none() {
            return match self.predefined(name) {
                Some(_) => self.refuse_at(
                    root.span,
                    format!("`{name}` has not been bound, so it cannot be updated"),
                    format!("start it first, as in `{name} := 0`"),
                ),
                None => Err(self.unknown_name(name, root.span)),
            };
        }
        let (place, remedy) = match self.scope().kind {
            ScopeKind::File => ("file", format!("make a copy first, with `{name} := {name}`")),
            ScopeKind::Block => (
                "block",
                format!("write `{name} := {name}` first to change a copy, or `⬆ {name} := {name}` to hand it back"),
            ),
            ScopeKind::Function => {
                ("function", format!("write `{name} := {name}` first to change a copy, and return that to the caller"))
            }
            _ => ("expression", format!("write `{name} := {name}` first to change a copy")),
        };
        let message = format!("`{name}` belongs outside this {place}, so this would change only a copy");
        self.refuse_with(root.span, message, remedy, self.copy_fixes(name))
    }
}
