//! The walk that finds what each name means.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::{Binding, Form, Mention, Names, Role, Symbol, SymbolId, UsedModule};
use crate::catalogue::{self, Entry};
use crate::source::Span;
use crate::syntax::tree::*;
use crate::syntax::{self, Node};

pub fn resolve(statements: &[Stmt], text: &str) -> Names {
    let mut resolver = Resolver { text, ..Resolver::default() };
    resolver.scoped(Span { end: u32::MAX, ..Span::default() }, true, |this| this.statements(statements));
    let mut names = resolver.names;
    // `∂²y/∂x²` holds its `x` twice.
    names.mentions.sort_by_key(|mention| mention.span);
    names.mentions.dedup_by_key(|mention| (mention.span, mention.symbol));
    names
}

#[derive(Default)]
struct Resolver<'t> {
    text: &'t str,
    names: Names,
    scopes: Vec<Scope>,
    /// The symbols that belong to no scope: fields, and external names by their module.
    fields: FxHashMap<Name, SymbolId>,
    externals: FxHashMap<(Option<Name>, Name), SymbolId>,
    /// The parameters of the function that each symbol was last bound to.
    parameters: FxHashMap<SymbolId, Vec<SymbolId>>,
    labels: Vec<SymbolId>,
}

struct Scope {
    span: Span,
    /// Otherwise it holds only items or indices, and `:=` binds in the scope around it.
    takes_bindings: bool,
    symbols: FxHashMap<Name, SymbolId>,
    /// Those marked `⬆`.
    exported: Vec<SymbolId>,
}

impl Resolver<'_> {
    fn scoped<T>(&mut self, span: Span, takes_bindings: bool, walk: impl FnOnce(&mut Self) -> T) -> T {
        self.scopes.push(Scope { span, takes_bindings, symbols: FxHashMap::default(), exported: Vec::new() });
        let result = walk(self);
        for inner in self.scopes.pop().map(|scope| scope.exported).unwrap_or_default() {
            let (name, Some(home)) = (self.names.symbols[inner].name.clone(), self.home()) else { continue };
            self.names.symbols[inner].is_top_level |= home == 0;
            match self.scopes[home].symbols.get(&name) {
                Some(&outer) => self.names.ties.push((outer, inner)),
                None => self.enter(home, inner, span.end),
            }
        }
        result
    }

    /// The depth of the scope in which `:=` binds.
    fn home(&self) -> Option<usize> {
        self.scopes.iter().rposition(|scope| scope.takes_bindings)
    }

    fn new_symbol(&mut self, name: &Name, role: Role) -> SymbolId {
        self.names.symbols.push(Symbol { name: name.clone(), role, is_top_level: false });
        self.names.symbols.len() - 1
    }

    fn enter(&mut self, depth: usize, symbol: SymbolId, from: u32) {
        let scope = &mut self.scopes[depth];
        scope.symbols.insert(self.names.symbols[symbol].name.clone(), symbol);
        self.names.visible.push((Span { start: from, ..scope.span }, symbol));
    }

    fn mention(&mut self, span: Span, symbol: SymbolId, form: Form, binding: Option<Binding>) {
        if span.start < span.end {
            self.names.mentions.push(Mention { span, symbol, form, binding: binding.map(Box::new) });
        }
    }

    /// A `name:` field hides no outer name.
    fn find(&self, name: &str) -> Option<SymbolId> {
        let found = || self.scopes.iter().rev().filter_map(|scope| scope.symbols.get(name).copied());
        found().find(|&symbol| self.names.symbols[symbol].role != Role::Field).or_else(|| found().next())
    }

    /// What the name means in the scope in which `:=` binds, or among the items inside that.
    fn local(&self, name: &str) -> Option<SymbolId> {
        self.scopes[self.home()?..].iter().rev().find_map(|scope| scope.symbols.get(name).copied())
    }

    fn bind(&mut self, name: &Name, span: Span, role: Role, binding: Binding) -> SymbolId {
        let symbol = self.local(name).unwrap_or_else(|| {
            let (symbol, home) = (self.new_symbol(name, role), self.home().unwrap_or(0));
            self.names.symbols[symbol].is_top_level = home == 0;
            let is_recursive = binding.function.is_some();
            self.enter(home, symbol, binding.statement.filter(|_| !is_recursive).unwrap_or(span).end);
            symbol
        });
        self.mention(span, symbol, Form::Plain, Some(binding));
        symbol
    }

    /// Makes a symbol in the innermost scope, for all of that.
    fn declare(&mut self, name: &Name, role: Role) -> SymbolId {
        let (symbol, depth) = (self.new_symbol(name, role), self.scopes.len() - 1);
        self.enter(depth, symbol, self.scopes[depth].span.start);
        symbol
    }

    fn bind_item(&mut self, name: &Name, span: Span) -> SymbolId {
        let symbol = self.declare(name, Role::Local);
        self.mention(span, symbol, Form::Plain, Some(Binding::default()));
        symbol
    }

    fn field(&mut self, name: &Name) -> SymbolId {
        let symbol = self.fields.get(name).copied().unwrap_or_else(|| self.new_symbol(name, Role::Field));
        *self.fields.entry(name.clone()).or_insert(symbol)
    }

    fn read_field(&mut self, Ident { name, span }: &Ident) {
        let symbol = self.field(name);
        self.mention(*span, symbol, Form::Plain, None);
    }

    fn read_external(&mut self, module: Option<Name>, name: &Name, span: Span, form: Form) {
        let key = (module.clone(), name.clone());
        let known = self.externals.get(&key).copied();
        let symbol = known.unwrap_or_else(|| self.new_symbol(name, Role::External { module }));
        self.externals.insert(key, symbol);
        self.mention(span, symbol, form, None);
    }

    fn read(&mut self, name: &Name, span: Span, form: Form) {
        match self.find(name) {
            Some(symbol) => self.mention(span, symbol, form, None),
            None => self.read_external(None, name, span, form),
        }
    }

    /// `bind` is given each name, and gives its symbol.
    fn pattern(&mut self, pattern: &Pattern, bind: &mut dyn FnMut(&mut Self, &Name, Span) -> SymbolId) {
        match &pattern.kind {
            PatternKind::Name(name) => drop(bind(self, name, pattern.span)),
            PatternKind::Tuple(parts) | PatternKind::Array(parts) => {
                parts.iter().for_each(|part| self.pattern(part, bind));
            }
            PatternKind::Record(fields) => {
                for Ident { name, span } in fields {
                    let tie = (bind(self, name, *span), self.field(name));
                    self.names.ties.push(tie);
                }
            }
        }
    }

    fn node(&mut self, node: Node) {
        match node {
            Node::Stmt(statement) => self.statement(statement),
            Node::Expr(expr) => self.expr(expr),
            Node::Type(ty) => self.annotation(ty, false),
            Node::Subscript(_) => self.children(node),
        }
    }

    fn children(&mut self, node: Node) {
        node.children().into_iter().for_each(|child| self.node(child));
    }

    /// A new name among the sizes is bound. Those of a parameter are new whatever stands outside the function.
    fn annotation(&mut self, ty: &Type, is_parameter: bool) {
        if let TypeKind::Record(fields) = &ty.kind {
            for (Ident { name, span }, ty) in fields {
                let (symbol, annotation) = (self.field(name), Some(ty.span));
                self.mention(*span, symbol, Form::Plain, Some(Binding { annotation, ..Binding::default() }));
            }
        }
        for child in Node::Type(ty).children() {
            match child {
                Node::Type(part) => self.annotation(part, is_parameter),
                Node::Expr(Expr { kind: ExprKind::Name(name), span })
                    if if is_parameter { self.local(name) } else { self.find(name) }.is_none() =>
                {
                    self.bind(name, *span, Role::Local, Binding::default());
                }
                size => self.node(size),
            }
        }
    }

    /// Gives the symbols of its parameters, and tells them to `name` before the body may call that.
    fn function(&mut self, name: Option<SymbolId>, function: &Function) -> Vec<SymbolId> {
        self.scoped(function.span, true, |this| {
            let parameter = |Parameter { name, annotation, default }: &Parameter| {
                default.iter().for_each(|default| this.expr(default));
                annotation.iter().for_each(|ty| this.annotation(ty, true));
                let binding = Binding { annotation: annotation.as_ref().map(|ty| ty.span), ..Binding::default() };
                this.bind(&name.name, name.span, Role::Parameter, binding)
            };
            let parameters: Vec<SymbolId> = function.parameters.iter().map(parameter).collect();
            this.parameters.extend(name.map(|name| (name, parameters.clone())));
            this.statements(&function.body.statements);
            parameters
        })
    }

    fn binders(&mut self, span: Span, binders: &Binders, body: impl FnOnce(&mut Self)) {
        self.scoped(span, false, |this| {
            for Binder { pattern, source } in &binders.items {
                source.iter().for_each(|source| this.expr(source));
                match (&pattern.kind, source) {
                    // The item of `∑∀agents(…)` is not written where it is bound.
                    (PatternKind::Name(name), Some(source)) if source.span.end == pattern.span.end => {
                        this.declare(name, Role::Local);
                    }
                    _ => this.pattern(pattern, &mut Self::bind_item),
                }
            }
            binders.filter.iter().for_each(|filter| this.expr(filter));
            body(this);
        });
    }

    fn statements(&mut self, statements: &[Stmt]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Stmt) {
        let text = self.text;
        let about = |annotation: Option<&Type>, function: Option<&Function>| Binding {
            statement: Some(statement.span),
            entry: Entry::of(statement, text),
            annotation: annotation.map(|ty| ty.span),
            function: function.map(|function| function.span),
        };
        let mut bound = Vec::new();
        match &statement.kind {
            StmtKind::Bind { pattern, annotation, value } => {
                let lambda = if let ExprKind::Lambda(function) = &value.kind { Some(&**function) } else { None };
                let parameters = lambda.map(|function| self.function(None, function));
                if lambda.is_none() {
                    self.expr(value);
                }
                annotation.iter().for_each(|ty| self.annotation(ty, false));
                let annotation = annotation.as_ref().filter(|_| matches!(pattern.kind, PatternKind::Name(_)));
                self.pattern(pattern, &mut |this, name, span| {
                    bound.push(this.bind(name, span, Role::Variable, about(annotation, lambda)));
                    bound[bound.len() - 1]
                });
                self.parameters.extend(bound.first().copied().zip(parameters));
            }
            StmtKind::Function { name, function } => {
                bound.push(self.bind(&name.name, name.span, Role::Variable, about(None, Some(function))));
                self.function(Some(bound[0]), function);
            }
            StmtKind::Input { name, annotation, .. } => {
                self.children(Node::Stmt(statement));
                self.bind(&name.name, name.span, Role::Variable, about(annotation.as_ref(), None));
            }
            StmtKind::Store { place, value } if self.defines(place) => {
                self.store(statement.span, place, value, true);
                bound.push(self.bind(&place.root.name, place.root.span, Role::Variable, about(None, None)));
            }
            StmtKind::Store { place, value } | StmtKind::Update { place, value, .. } => {
                self.read(&place.root.name, place.root.span, Form::Plain);
                self.store(statement.span, place, value, false);
                bound.extend(self.local(&place.root.name));
            }
            StmtKind::Field { name, value } => {
                let is_bare = value.span == name.span;
                let symbol = self.field(&name.name);
                self.mention(
                    name.span,
                    symbol,
                    if is_bare { Form::BareField } else { Form::Plain },
                    Some(about(None, None)),
                );
                if is_bare {
                    self.read(&name.name, name.span, Form::BareValue)
                } else {
                    self.expr(value)
                }
                self.enter(self.scopes.len() - 1, symbol, statement.span.end);
            }
            StmtKind::For { binders, body, .. } => {
                self.binders(statement.span, binders, |this| this.statements(&body.statements));
            }
            StmtKind::Loop { label: Some(Ident { name, span }), body } => {
                let symbol = self.new_symbol(name, Role::Local);
                self.mention(*span, symbol, Form::Plain, Some(Binding::default()));
                self.labels.push(symbol);
                self.statements(&body.statements);
                self.labels.pop();
            }
            StmtKind::Break { label: Some(Ident { name, span }) } => {
                if let Some(&symbol) = self.labels.iter().rfind(|&&label| self.names.symbols[label].name == *name) {
                    self.mention(*span, symbol, Form::Plain, None);
                }
            }
            StmtKind::Block { name, body } => {
                self.scoped(statement.span, true, |this| this.statements(&body.statements));
                self.bind(&name.name, name.span, Role::Block, about(None, None));
            }
            StmtKind::Use(module) => self.use_module(module),
            _ => self.children(Node::Stmt(statement)),
        }
        if let Some(home) = self.home().filter(|_| statement.marks.iter().any(|mark| mark.kind == MarkKind::Export)) {
            self.scopes[home].exported.extend(bound);
        }
    }

    fn use_module(&mut self, module: &Module) {
        self.names.modules.push(match module {
            Module::Standard(Ident { name, span }) => UsedModule { name: name.clone(), path: None, span: *span },
            Module::File { path, span } => {
                let name = syntax::normalize(&Path::new(path).file_stem().unwrap_or_default().to_string_lossy());
                UsedModule { name, path: Some(path.clone()), span: *span }
            }
        });
    }

    /// Whether `C[i, j] := …` makes a new `C`. With fresh indices it may shadow an outer one.
    fn defines(&self, place: &Place) -> bool {
        let is_new = self.find(&place.root.name).is_none();
        let is_index = |subscript: &Subscript| match subscript {
            Subscript::At(Expr { kind: ExprKind::Name(index), .. }) => is_new || self.find(index).is_none(),
            other => matches!(other, Subscript::Ranged { .. }),
        };
        self.local(&place.root.name).is_none()
            && matches!(place.steps[..], [Step::Index(..)])
            && place.subscripts().all(is_index)
    }

    fn store(&mut self, span: Span, place: &Place, value: &Expr, is_new: bool) {
        self.scoped(span, false, |this| {
            for step in &place.steps {
                if let Step::Field(field) = step {
                    this.read_field(field);
                }
            }
            for subscript in place.subscripts() {
                match subscript {
                    Subscript::At(Expr { kind: ExprKind::Name(index), span })
                        if is_new || this.find(index).is_none() =>
                    {
                        this.bind_item(index, *span);
                    }
                    Subscript::Ranged { index, range } => {
                        this.expr(range);
                        this.bind_item(&index.name, index.span);
                    }
                    _ => this.children(Node::Subscript(subscript)),
                }
            }
            this.expr(value);
        });
    }

    fn expr(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Name(name) => self.read(name, expr.span, Form::Plain),
            ExprKind::Field { base, name } => {
                self.expr(base);
                let is_module =
                    |own: &Name| self.find(own).is_none() && self.names.modules.iter().any(|used| used.name == *own);
                match &base.kind {
                    ExprKind::Name(module) if is_module(module) => {
                        self.read_external(Some(module.clone()), &name.name, name.span, Form::Plain);
                    }
                    _ => self.read_field(name),
                }
            }
            ExprKind::Call { callee, arguments } => self.call(callee, arguments),
            ExprKind::Braces(statements) => self.scoped(expr.span, true, |this| this.statements(statements)),
            ExprKind::Lambda(function) => drop(self.function(None, function)),
            ExprKind::Comprehension { element: body, binders } | ExprKind::Reduction { binders, body, .. } => {
                self.binders(expr.span, binders, |this| this.expr(body));
            }
            ExprKind::Derivative { of, by } => {
                self.children(Node::Expr(expr));
                self.tie_derivative(of, by);
            }
            ExprKind::Integral(integral) => {
                Node::Expr(expr).children().into_iter().skip(1).for_each(|bound| self.node(bound));
                self.integrand(integral);
            }
            _ => self.children(Node::Expr(expr)),
        }
    }

    fn call(&mut self, callee: &Expr, arguments: &[Argument]) {
        let name = if let ExprKind::Name(name) = &callee.kind { Some(name) } else { None };
        let function = name.and_then(|name| self.find(name));
        // `{mean: mean(x), gap: x - mean(x)}` calls the built-in both times.
        let is_field = function.is_some_and(|symbol| self.names.symbols[symbol].role == Role::Field);
        match name.filter(|name| is_field && catalogue::find_in(None, name).is_some()) {
            Some(name) => self.read_external(None, name, callee.span, Form::Plain),
            None => self.expr(callee),
        }
        for Argument { name, value } in arguments {
            let mut parameters = function.and_then(|function| self.parameters.get(&function)).into_iter().flatten();
            if let Some(label) = name
                && let Some(&parameter) = parameters.find(|&&own| self.names.symbols[own].name == label.name)
            {
                self.mention(label.span, parameter, Form::Plain, None);
            }
            self.expr(value);
        }
    }

    /// `∂f/∂x` calls `f` on the variables named like its parameters, and `∂y/∂[a, b]` has the fields `a` and `b`.
    fn tie_derivative(&mut self, of: &Expr, by: &[Expr]) {
        let function = if let ExprKind::Name(name) = &of.kind { self.find(name) } else { None };
        let parameters = function.and_then(|function| self.parameters.get(&function)).into_iter().flatten();
        let mut ties: Vec<_> =
            parameters.filter_map(|&own| Some((own, self.find(&self.names.symbols[own].name)?))).collect();
        for item in by.iter().flat_map(|by| if let ExprKind::Array(items) = &by.kind { &items[..] } else { &[] }) {
            if let ExprKind::Name(name) = &item.kind {
                ties.extend(self.find(name).map(|variable| (variable, self.field(name))));
            }
        }
        self.names.ties.extend(ties);
    }

    /// `dt` binds `t` if there are limits and the integrand reads it. Otherwise it reads `t`, or else `dt`.
    fn integrand(&mut self, Integral { integrand, variable: Ident { name, span }, limits, .. }: &Integral) {
        let first = self.names.mentions.len();
        let bound = self.scoped(integrand.span, false, |this| {
            let bound = limits.as_ref().map(|_| this.declare(name, Role::Local));
            this.expr(integrand);
            bound
        });
        if let Some(bound) = bound.filter(|&bound| self.names.mentions[first..].iter().any(|own| own.symbol == bound)) {
            self.mention(*span, bound, Form::Differential, Some(Binding::default()));
        } else if let Some(step) = self.find(&format!("d{name}")).filter(|_| self.find(name).is_none()) {
            self.mention(*span, step, Form::Plain, None);
        } else if let Some(times) = self.find(name) {
            self.mention(*span, times, Form::Differential, None);
        }
    }
}
