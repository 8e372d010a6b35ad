//! Names from outside the program's own file: `USE`, the prelude and the constants.

use std::cell::OnceCell;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::builtins;
use super::call::Callable;
use super::checker::{Checked, Checker, Failed};
use super::flow::Flow;
use super::scope::{Frame, Held, Role, Scope, ScopeKind};
use super::suggest;
use super::value::Value;
use crate::source::{FileId, Span};
use crate::syntax;
use crate::syntax::tree::{Module, Name, StmtKind};

/// Definitions that are always in scope, parted by blank lines. Each is parsed when it is first needed.
const PRELUDE: &str = concat!(
    include_str!("../../std/prelude.shm"),
    "\n",
    include_str!("../../std/arrays.shm"),
    "\n",
    include_str!("../../std/complex.shm")
);

/// The modules of `std/`, by name. They are parted like the prelude, and the standard library sees all their functions.
const STANDARD: &[(&str, &str)] = &[
    ("linalg", include_str!("../../std/linalg.shm")),
    ("stats", include_str!("../../std/stats.shm")),
    ("optimize", include_str!("../../std/optimize.shm")),
    ("ode", include_str!("../../std/ode.shm")),
    ("signal", include_str!("../../std/signal.shm")),
    ("nn", include_str!("../../std/nn.shm")),
    ("info", include_str!("../../std/info.shm")),
    ("quantum", include_str!("../../std/quantum.shm")),
];

#[derive(Default)]
pub struct Modules {
    /// The files of the standard library.
    standard: Vec<FileId>,
    /// The definitions of each module by its file's name, or `None` while it is being checked.
    checked: FxHashMap<String, Option<Scope>>,
    prelude: FxHashMap<Name, Checked<Value>>,
    /// The text of each definition that the standard library sees, and whether every program does.
    definitions: OnceCell<FxHashMap<&'static str, (&'static str, bool)>>,
    /// Whether a module could not be read, so that a name may be unknown through no fault of its own.
    pub is_incomplete: bool,
}

impl Modules {
    pub fn is_standard(&self, file: FileId) -> bool {
        self.standard.contains(&file)
    }

    /// Makes each later `USE` read its module again.
    pub fn forget_files(&mut self) {
        self.checked.clear();
        self.is_incomplete = false;
    }

    fn definition(&self, name: &str) -> Option<(&'static str, bool)> {
        let all = || {
            let mut all = FxHashMap::default();
            for (module, text) in standard_library() {
                for (name, definition) in
                    definitions(text).filter(|(name, text)| module.is_none() || is_function(name, text))
                {
                    all.entry(name).or_insert((definition, module.is_none() && !name.starts_with('_')));
                }
            }
            all
        };
        self.definitions.get_or_init(all).get(name).copied()
    }
}

/// The text of the prelude, and then that of each module, with its name.
pub fn standard_library() -> impl Iterator<Item = (Option<&'static str>, &'static str)> {
    std::iter::once((None, PRELUDE)).chain(STANDARD.iter().map(|&(name, text)| (Some(name), text)))
}

/// The name that a line defines, if it starts with one.
fn defined_by(line: &str) -> Option<&str> {
    let (name, rest) = line.split_at(line.find(|c: char| !c.is_alphanumeric() && c != '_')?);
    (!name.is_empty() && (rest.starts_with('(') || rest.starts_with(" :="))).then_some(name)
}

pub fn prelude_names() -> impl Iterator<Item = &'static str> {
    PRELUDE.lines().filter_map(defined_by).filter(|name| !name.starts_with('_'))
}

/// Each name that a part of the standard library defines, with the paragraph that does.
fn definitions(text: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    text.split("\n\n").filter_map(|paragraph| Some((paragraph.lines().find_map(defined_by)?, paragraph)))
}

fn is_function(name: &str, definition: &str) -> bool {
    definition.lines().any(|line| line.strip_prefix(name).is_some_and(|rest| rest.starts_with('(')))
}

/// What a module offers. Its own functions are parsed only when a call needs them.
fn offered(text: &'static str) -> String {
    let public = definitions(text).filter(|(name, _)| !name.starts_with('_'));
    public.map(|(_, definition)| definition).collect::<Vec<_>>().join("\n")
}

/// A name of one letter is more likely a variable that was forgotten than a quantum gate.
pub fn module_that_defines(name: &str) -> Option<&'static str> {
    let defines = |text| name.len() > 1 && !name.starts_with('_') && definitions(text).any(|(own, _)| own == name);
    STANDARD.iter().find(|(_, text)| defines(text)).map(|(module, _)| *module)
}

impl Checker<'_> {
    /// A name that starts with `_`, or that of a module which is not in use, is for the standard library alone.
    fn may_see(&self, name: &str) -> bool {
        self.frame.is_standard
            || (!name.starts_with('_') && self.modules.definition(name).is_none_or(|(_, is_public)| is_public))
    }

    pub fn is_predefined(&self, name: &str) -> bool {
        self.may_see(name) && (builtins::names().any(|own| own == name) || self.modules.definition(name).is_some())
    }

    /// The value of a name that is always in scope.
    pub fn predefined(&mut self, name: &str) -> Option<Checked<Value>> {
        if !self.may_see(name) {
            return None;
        }
        let builtin = builtins::find(name).map(|builtin| Value::Function(Callable::Builtin(builtin)));
        builtin.or_else(|| self.constant_named(name)).map(Ok).or_else(|| self.prelude_value(name))
    }

    pub fn prelude_value(&mut self, name: &str) -> Option<Checked<Value>> {
        if let Some(value) = self.modules.prelude.get(name) {
            return Some(value.clone());
        }
        let scope = self.check_module("std/prelude.shm", self.modules.definition(name)?.0.to_owned(), true);
        let value = scope.variables.get(name).and_then(|variable| variable.held.value().cloned()).ok_or(Failed);
        self.modules.prelude.insert(name.into(), value.clone());
        Some(value)
    }

    /// Calls a function of the prelude, on behalf of an operator or a built-in.
    pub fn call_prelude(&mut self, name: &str, values: &[Value]) -> Checked<Value> {
        match self.prelude_value(name).transpose()? {
            Some(Value::Function(function)) => self.apply(&function, values),
            _ => self.fail(format!("`{}` is not supported yet", name.trim_start_matches('_').replace('_', " "))),
        }
    }

    pub fn check_module(&mut self, name: &str, text: String, is_standard: bool) -> Scope {
        let file = self.sources.add(name, text);
        self.modules.standard.extend(is_standard.then_some(file));
        let (tree, diagnostics) = syntax::parse(file, &self.sources.file(file).text);
        for diagnostic in diagnostics {
            self.report(diagnostic);
        }
        let always = self.graph.bool(true);
        let frame = Frame { is_standard, place: self.next_place(), ..Frame::new(Flow::new(&mut self.graph, always)) };
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        self.open_scope(ScopeKind::File);
        // A module computes in the precision of the program that uses it.
        let skipped =
            usize::from(tree.statements.first().is_some_and(|first| matches!(first.kind, StmtKind::Precision(_))));
        let _ = self.statements(&tree.statements[skipped..], false);
        let (scope, has_drawn) = (self.close_scope(), self.frame.draws > 0);
        self.frame = self.callers.pop().expect("the user's frame was put there above");
        self.frame.draws += u64::from(has_drawn);
        scope
    }

    pub fn use_module(&mut self, module: &Module) -> Checked<()> {
        let (name, span, scope) = self.find_module(module).inspect_err(|_| self.modules.is_incomplete = true)?;
        let definitions = scope.in_order();
        let fields =
            definitions.iter().filter_map(|(name, variable)| Some(((*name).clone(), variable.held.value()?.clone())));
        let has_failed = definitions.iter().any(|(_, variable)| matches!(variable.held, Held::Failed));
        let record = if has_failed { Held::Failed } else { Held::Value(Value::record(fields.collect())) };
        for (name, held) in
            [(&name, record)].into_iter().chain(definitions.into_iter().map(|(name, own)| (name, own.held.clone())))
        {
            let variable = self.variable(held, Role::Imported, span);
            self.scope_mut().imports.insert(name.clone(), variable);
        }
        Ok(())
    }

    /// A module's own name, where it was named, and its definitions.
    fn find_module(&mut self, module: &Module) -> Checked<(Name, Span, Scope)> {
        if !self.turns.is_empty() || self.frame.call.is_some() || self.frame.flow.branches > 0 {
            return self
                .refuse("`USE` cannot stand inside a function, a loop or a branch", "move it to the top of the file");
        }
        let (name, span, file, text) = match module {
            Module::Standard(ident) => {
                let Some((name, text)) = STANDARD.iter().find(|(name, _)| **name == *ident.name) else {
                    let similar = suggest::closest(&ident.name, STANDARD.iter().map(|(name, _)| *name));
                    let help = similar
                        .map_or(format!("for a file of your own, write `USE \"{}.shm\"`", ident.name), |name| {
                            format!("did you mean `{name}`?")
                        });
                    return self.refuse_at(ident.span, format!("there is no standard module `{}`", ident.name), help);
                };
                (ident.name.clone(), ident.span, format!("std/{name}.shm"), offered(text))
            }
            Module::File { path, span } => {
                let found = self.files.module(&self.sources.file(span.file).name, path);
                let (file, bytes) = found.or_else(|why| self.fail_at(*span, format!("cannot read `{path}`: {why}")))?;
                let text = syntax::decode(&bytes)
                    .or_else(|error| self.refuse_at(*span, format!("cannot read `{path}`: {error}"), error.help()))?;
                let stem = Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
                (syntax::normalize(&stem), *span, file, text)
            }
        };
        match self.modules.checked.get(&file) {
            Some(Some(scope)) => return Ok((name, span, scope.clone())),
            Some(None) => {
                return self.refuse_at(
                    span,
                    format!("`{name}` uses itself"),
                    "move what the modules share into another",
                );
            }
            None => self.modules.checked.insert(file.clone(), None),
        };
        let scope = self.check_module(&file, text, matches!(module, Module::Standard(_)));
        self.modules.checked.insert(file, Some(scope.clone()));
        Ok((name, span, scope))
    }
}
