//! A program that comes an entry at a time, each checked as if it followed the earlier ones in one file.
//!
//! All entries share one graph, which only grows. So a name keeps the nodes that say how it was computed, and a
//! derivative can follow them. An entry that is turned down leaves only nodes that nothing refers to.

use std::mem::take;
use std::panic::{self, AssertUnwindSafe};

use rustc_hash::FxHashSet;

use super::boundary::{Boundary, holds_only_data};
use super::call::Callable;
use super::checker::{Checked, Checker, Facts};
use super::flow::Flow;
use super::modules::Modules;
use super::scope::{Frame, Scope};
use super::statement::bound_name;
use super::value::{Grade, Tensor, Value};
use super::{Files, Options};
use crate::diagnostic::Diagnostic;
use crate::ir::{Graph, Id, Op, Output, Program, Scalar};
use crate::source::{FileId, Sources, Span};
use crate::syntax::tree::{Stmt, StmtKind};

/// What the entries so far have left.
pub struct Context<F> {
    pub sources: Sources,
    pub graph: Graph,
    pub names: Names,
    files: F,
    options: Options,
    facts: Facts,
    modules: Modules,
    boundary: Boundary,
}

/// What is bound, at some point between entries.
#[derive(Clone)]
pub struct Names {
    frame: Frame,
    real: Scalar,
}

pub struct Entry {
    /// It has the entry's effects, its `⭐` outputs, and the files that it read as inputs. Last is an output with no name,
    /// if the last line is a value. Its integrals are still to be written out.
    pub program: Program,
    /// What is bound once it has run.
    pub names: Names,
    /// The actions before this one belong to earlier entries.
    pub first_action: u32,
    /// No input leaf of any entry has this number, or a higher one.
    pub unused_leaf: u32,
    value: Value,
}

/// How much a node that a name reaches is worth having in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Worth {
    /// A loop collected it, and its turns may have given different shapes. Only its use may fail.
    Ragged,
    /// A loop collected it, a module defines it, or a function has captured it.
    Incidental,
    Asked,
}

/// What a name stands for, as far as help and completion go.
pub enum Meaning {
    /// With the names of its fields.
    Data(Vec<String>),
    /// With the place of its definition, unless it is built in.
    Function(Option<Span>),
}

impl<F: Files> Context<F> {
    pub fn new(files: F, options: Options) -> Self {
        let mut sources = Sources::default();
        let Checker { graph, frame, real, facts, modules, boundary, .. } = Checker::new(&mut sources, &files, options);
        Context { sources, graph, names: Names { frame, real }, files, options, facts, modules, boundary }
    }

    /// There is an entry unless there is an error. It binds nothing until its names are made the context's.
    pub fn check(&mut self, file: FileId) -> (Option<Entry>, Vec<Diagnostic>) {
        let (tree, syntax_errors) = crate::syntax::parse(file, &self.sources.file(file).text);
        let first_action = self.graph.actions.len() as u32;
        let (checked, mut checker) = self.with_checker(|checker| {
            (checker.graph.span, checker.diagnostics) = (Span { file, start: 0, end: 0 }, syntax_errors);
            checker.entry(&tree.statements)
        });
        let mut diagnostics = checker.finish_diagnostics();
        if diagnostics.iter().any(Diagnostic::is_error) {
            return (None, diagnostics);
        }
        let (names, unused_leaf) =
            (Names { frame: checker.frame.clone(), real: checker.real }, checker.boundary.leaves);
        let (value, shown) = checked.unwrap_or((Value::Nothing, None));
        match checker.into_program() {
            Ok(mut program) => {
                program.outputs.extend(shown);
                (Some(Entry { program, names, first_action, unused_leaf, value }), diagnostics)
            }
            Err(error) => {
                diagnostics.push(error);
                (None, diagnostics)
            }
        }
    }

    /// Also gives the checker as `work` left it, with a copy of the graph. Not even a panic loses the context.
    fn with_checker<T>(&mut self, work: impl FnOnce(&mut Checker) -> T) -> (T, Checker<'_>) {
        let mut checker = Checker::new(&mut self.sources, &self.files, self.options);
        (checker.graph, checker.facts) = (take(&mut self.graph), take(&mut self.facts));
        (checker.modules, checker.boundary) = (take(&mut self.modules), self.boundary.for_next_entry());
        checker.modules.forget_files();
        checker.token = checker.graph.bool(true);
        checker.frame = Frame { flow: Flow::new(&mut checker.graph, checker.token), ..self.names.frame.clone() };
        checker.real = self.names.real;
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&mut checker)));
        (self.graph, self.facts) = (checker.graph.clone(), take(&mut checker.facts));
        (self.modules, self.boundary) = (take(&mut checker.modules), checker.boundary.for_next_entry());
        (outcome.unwrap_or_else(|panic| panic::resume_unwind(panic)), checker)
    }

    /// Finishes an entry's program. The sources that come back are the context's and the integrator's.
    pub fn write_out_integrals(&self, program: &mut Program) -> (Sources, Vec<Diagnostic>) {
        let (mut sources, roots) = (self.sources.clone(), program.roots());
        let mut checker = Checker::new(&mut sources, &self.files, self.options);
        checker.graph = take(&mut program.graph);
        checker.token = checker.graph.bool(true);
        checker.frame.flow = Flow::new(&mut checker.graph, checker.token);
        program.set_roots(checker.write_out_integrals(roots).unwrap_or_default());
        let diagnostics = checker.finish_diagnostics();
        program.graph = checker.graph;
        (sources, diagnostics)
    }

    /// The type of the entry's last line. `settle` may put constants in place of the sizes that it knows.
    pub fn type_name(&mut self, entry: &Entry, settle: impl FnOnce(&mut Graph, &[Id]) -> Vec<Id>) -> String {
        let mut checker = Checker::new(&mut self.sources, &self.files, self.options);
        (checker.graph, checker.boundary) = (entry.program.graph.clone(), self.boundary.for_next_entry());
        let nodes = settle(&mut checker.graph, &entry.value.nodes());
        // A value that is shown calls `f64` `real`, as the checker does only while it is weak.
        let is_real = |tensor: Tensor| checker.graph[tensor.re].ty == Scalar::F64;
        let value = entry.value.with_nodes(0, &mut nodes.into_iter());
        checker.type_name(&value.map(0, |own| if is_real(own) { Tensor { grade: Grade::Weak, ..own } } else { own }))
    }

    /// Each node that `names` reach directly, apart from constants and ranges, which cost nothing to make again.
    pub fn nodes(&self, names: &Names) -> Vec<(Id, Worth)> {
        let top = names.scope();
        let variables = top.in_order().into_iter().map(|(_, variable)| (variable, Worth::Asked));
        let variables = variables.chain(top.imports.iter().map(|(_, variable)| (variable, Worth::Incidental)));
        let mut values: Vec<(&Value, Worth)> =
            variables.filter_map(|(variable, worth)| Some((variable.held.value()?, worth))).collect();
        let (mut nodes, mut seen) = (Vec::new(), FxHashSet::default());
        while let Some((value, worth)) = values.pop() {
            match value {
                Value::Tensor(tensor) => nodes.extend(tensor.nodes().map(|node| (node, self.worth(node, worth)))),
                Value::Group(group) => values.extend(group.parts.iter().map(|part| (part, worth))),
                Value::Function(callable) => {
                    let scopes = captured(callable).iter();
                    let scopes = scopes.filter(|scope| scope.id != top.id && seen.insert(scope.variables.identity()));
                    let variables = scopes.flat_map(|scope| scope.variables.iter().map(|(_, variable)| variable));
                    values.extend(variables.filter_map(|own| Some((own.held.value()?, Worth::Incidental))));
                }
                Value::Nothing => {}
            }
        }
        nodes.retain(|(node, _)| self.graph[*node].free.is_empty() && !self.facts.ranges.contains_key(node));
        nodes.reverse();
        nodes
    }

    fn worth(&self, node: Id, worth: Worth) -> Worth {
        let is_checked = |&length: &Id| matches!(self.graph[length].op, Op::Check(_));
        match self.facts.collected.contains(&node) {
            true if self.graph.shape(node).first().is_some_and(is_checked) => Worth::Ragged,
            true => Worth::Incidental,
            false => worth,
        }
    }
}

fn captured(callable: &Callable) -> &[Scope] {
    match callable {
        Callable::Closure(closure) | Callable::Itself(closure) => &closure.scopes,
        Callable::Gradient(inner) => captured(inner),
        _ => &[],
    }
}

impl Entry {
    /// Whether its last line is a function, or holds one, and so has a type but no value to show.
    pub fn is_abstract(&self) -> bool {
        !matches!(self.value, Value::Nothing) && !holds_only_data(&self.value)
    }
}

impl Names {
    fn scope(&self) -> &Scope {
        &self.frame.scopes[0]
    }

    /// The user's own names in the order of their first binding.
    pub fn own(&self) -> Vec<&str> {
        let variables = self.scope().in_order().into_iter();
        variables.filter(|(_, variable)| variable.held.value().is_some()).map(|(name, _)| &**name).collect()
    }

    pub fn imported(&self) -> impl Iterator<Item = &str> {
        self.scope().imports.iter().map(|(name, _)| &**name)
    }

    /// Of a name, or of a field such as `p.k`.
    pub fn meaning(&self, path: &str) -> Option<Meaning> {
        let mut steps = path.split('.').map(crate::syntax::normalize);
        let (name, scope) = (steps.next()?, self.scope());
        let root = scope.variables.get(&name).or_else(|| scope.imports.get(&name))?.held.value()?;
        Some(match steps.try_fold(root, |value, field| value.as_group()?.field(&field))? {
            Value::Function(Callable::Closure(closure)) => Meaning::Function(Some(closure.function.span)),
            Value::Function(_) => Meaning::Function(None),
            Value::Group(group) => Meaning::Data(group.fields().map(|(name, _)| name.to_string()).collect()),
            _ => Meaning::Data(Vec::new()),
        })
    }

    /// Where one of the user's own names was last bound.
    pub fn place(&self, name: &str) -> Option<Span> {
        self.scope().variables.get(&crate::syntax::normalize(name)).map(|variable| variable.span)
    }
}

impl Checker<'_> {
    /// Gives the value of the last line, and its output if it can be shown.
    fn entry(&mut self, statements: &[Stmt]) -> Checked<(Value, Option<Output>)> {
        if statements.first().is_some_and(|first| matches!(first.kind, StmtKind::Precision(_))) {
            self.real = Scalar::F64;
        }
        let statements = self.after_precision(statements);
        self.top_level = statements.iter().filter_map(bound_name).map(|(name, span)| (name.clone(), span)).collect();
        let value = self.statements(statements, true);
        self.finish_outputs(&self.scope().clone());
        let value = value?;
        let Some(last) = statements.last().filter(|_| holds_only_data(&value)) else {
            return Ok((value, None));
        };
        let (layout, leaves) = self.at(last.span, |this| this.laid_out(&value, "shown"))?;
        Ok((value, Some(Output { name: String::new(), layout, leaves })))
    }
}
