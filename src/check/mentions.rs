//! Which names a piece of syntax reads and binds, before anything is known of their values.

use crate::source::Span;
use crate::syntax::tree::*;

pub enum Mention<'t> {
    /// A name that no parameter, binder or integral around it binds.
    Read(&'t Name, Span),
    Bound(&'t Name),
    /// A bare subscript of a place, a bare size in a type, or a module: bound here unless it is already.
    Either(&'t Name),
}

type Visit<'v, 't> = &'v mut dyn FnMut(Mention<'t>);

pub fn in_function<'t>(function: &'t Function, visit: Visit<'_, 't>) {
    Walk { hidden: Vec::new(), visit }.function(function);
}

fn reads<'t>(name: &str, walk: impl FnOnce(&mut Walk<'_, 't>)) -> bool {
    let mut found = false;
    let mut visit =
        |mention| found |= matches!(mention, Mention::Read(own, _) | Mention::Either(own) if &**own == name);
    walk(&mut Walk { hidden: Vec::new(), visit: &mut visit });
    found
}

pub fn expr_reads(expr: &Expr, name: &str) -> bool {
    reads(name, |walk| walk.expr(expr))
}

pub fn statement_reads(statement: &Stmt, name: &str) -> bool {
    reads(name, |walk| walk.statement(statement))
}

pub fn binds(statements: &[Stmt], name: &Name) -> bool {
    let mut found = false;
    let mut visit = |mention| found |= matches!(mention, Mention::Bound(own) if own == name);
    Walk { hidden: Vec::new(), visit: &mut visit }.statements(statements);
    found
}

/// Every name that an expression reads.
pub fn read_by(expr: &Expr) -> Vec<&Name> {
    let mut names = Vec::new();
    let mut visit = |mention| names.extend(if let Mention::Read(name, _) = mention { Some(name) } else { None });
    Walk { hidden: Vec::new(), visit: &mut visit }.expr(expr);
    names
}

pub fn pattern_names(pattern: &Pattern) -> Vec<(&Name, Span)> {
    match &pattern.kind {
        PatternKind::Name(name) => vec![(name, pattern.span)],
        PatternKind::Tuple(items) | PatternKind::Array(items) => items.iter().flat_map(pattern_names).collect(),
        PatternKind::Record(fields) => fields.iter().map(|field| (&field.name, field.span)).collect(),
    }
}

pub fn bare_name(expr: &Expr) -> Option<&Name> {
    if let ExprKind::Name(name) = &expr.kind { Some(name) } else { None }
}

pub fn without_parentheses(mut expr: &Expr) -> &Expr {
    while let ExprKind::Paren(inner) = &expr.kind {
        expr = inner;
    }
    expr
}

struct Walk<'v, 't> {
    hidden: Vec<&'t Name>,
    visit: Visit<'v, 't>,
}

impl<'t> Walk<'_, 't> {
    fn read(&mut self, name: &'t Name, span: Span) {
        if !self.hidden.contains(&name) {
            (self.visit)(Mention::Read(name, span));
        }
    }

    fn bind(&mut self, name: &'t Name) {
        (self.visit)(Mention::Bound(name));
    }

    fn either(&mut self, expr: &'t Expr) {
        match bare_name(expr).filter(|name| !self.hidden.contains(name)) {
            Some(name) => (self.visit)(Mention::Either(name)),
            None => self.expr(expr),
        }
    }

    fn hide(&mut self, name: &'t Name) {
        self.bind(name);
        self.hidden.push(name);
    }

    fn nested(&mut self, walk: impl FnOnce(&mut Self)) {
        let outer = self.hidden.len();
        walk(self);
        self.hidden.truncate(outer);
    }

    fn function(&mut self, function: &'t Function) {
        self.nested(|this| {
            for parameter in &function.parameters {
                parameter.annotation.iter().for_each(|ty| this.annotation(ty));
                this.exprs(&parameter.default);
                this.hide(&parameter.name.name);
            }
            this.statements(&function.body.statements);
        });
    }

    fn annotation(&mut self, ty: &'t Type) {
        match &ty.kind {
            TypeKind::Named(_) => {}
            TypeKind::Array { element, sizes } => {
                sizes.iter().for_each(|size| self.either(size));
                self.annotation(element);
            }
            TypeKind::Record(fields) => fields.iter().for_each(|(_, ty)| self.annotation(ty)),
            TypeKind::Tuple(items) => items.iter().for_each(|ty| self.annotation(ty)),
        }
    }

    fn binders(&mut self, binders: &'t Binders, body: impl FnOnce(&mut Self)) {
        self.nested(|this| {
            for binder in &binders.items {
                this.exprs(&binder.source);
                pattern_names(&binder.pattern).into_iter().for_each(|(name, _)| this.hide(name));
            }
            this.exprs(binders.filter.as_deref());
            body(this);
        });
    }

    fn subscripts(&mut self, subscripts: &'t [Subscript], in_place: bool) {
        for subscript in subscripts {
            match subscript {
                Subscript::At(index) if in_place => self.either(index),
                Subscript::At(index) => self.expr(index),
                Subscript::Slice { start, end, step, .. } => {
                    self.exprs([start, end, step].into_iter().flatten().map(|bound| &**bound));
                }
                Subscript::Ranged { index, range } => {
                    self.expr(range);
                    self.hide(&index.name);
                }
            }
        }
    }

    fn store(&mut self, place: &'t Place, value: &'t Expr) {
        self.read(&place.root.name, place.root.span);
        self.nested(|this| {
            for step in &place.steps {
                if let Step::Index(subscripts, _) = step {
                    this.subscripts(subscripts, true);
                }
            }
            this.expr(value);
        });
    }

    fn statements(&mut self, statements: &'t [Stmt]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &'t Stmt) {
        match &statement.kind {
            StmtKind::Bind { pattern, annotation, value } => {
                self.expr(value);
                annotation.iter().for_each(|ty| self.annotation(ty));
                pattern_names(pattern).into_iter().for_each(|(name, _)| self.bind(name));
            }
            StmtKind::Store { place, value } => {
                self.store(place, value);
                self.bind(&place.root.name);
            }
            StmtKind::Update { place, value, .. } => self.store(place, value),
            StmtKind::Function { name, function } => {
                self.bind(&name.name);
                self.function(function);
            }
            StmtKind::Input { name, annotation, default } => {
                annotation.iter().for_each(|ty| self.annotation(ty));
                self.exprs(default);
                self.bind(&name.name);
            }
            StmtKind::Field { name, value } => {
                self.expr(value);
                self.bind(&name.name);
            }
            StmtKind::If { branches, otherwise } => {
                for branch in branches {
                    self.expr(&branch.condition);
                    self.statements(&branch.body.statements);
                }
                otherwise.iter().for_each(|body| self.statements(&body.statements));
            }
            StmtKind::For { binders, body, .. } => self.binders(binders, |this| this.statements(&body.statements)),
            StmtKind::While { condition, body } => {
                self.expr(condition);
                self.statements(&body.statements);
            }
            StmtKind::Loop { body, .. } => self.statements(&body.statements),
            StmtKind::Block { name, body } => {
                self.statements(&body.statements);
                self.bind(&name.name);
            }
            StmtKind::Return(value) => self.exprs(value),
            StmtKind::Print(items) | StmtKind::Await(items) => self.exprs(items),
            StmtKind::Assert { condition, message } => self.exprs([condition].into_iter().chain(message)),
            StmtKind::Expr(value) => self.expr(value),
            StmtKind::Break { .. }
            | StmtKind::Continue
            | StmtKind::Use(_)
            | StmtKind::Precision(_)
            | StmtKind::Error => {}
        }
    }

    fn exprs(&mut self, exprs: impl IntoIterator<Item = &'t Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &'t Expr) {
        match &expr.kind {
            ExprKind::Int(_) | ExprKind::Float { .. } | ExprKind::Pipeline(_) | ExprKind::Error => {}
            ExprKind::Name(name) => self.read(name, expr.span),
            ExprKind::Text(parts) => self.exprs(parts.iter().filter_map(|part| match part {
                TextPart::Value { value, .. } => Some(value),
                TextPart::Literal(_) => None,
            })),
            ExprKind::Paren(inner) | ExprKind::Unary { operand: inner, .. } | ExprKind::Field { base: inner, .. } => {
                self.expr(inner);
            }
            ExprKind::Tuple(items) | ExprKind::Array(items) => self.exprs(items),
            ExprKind::Comprehension { element: body, binders } | ExprKind::Reduction { binders, body, .. } => {
                self.binders(binders, |this| this.expr(body));
            }
            ExprKind::Braces(statements) => self.statements(statements),
            ExprKind::Binary { left, right, .. }
            | ExprKind::Coefficient { number: left, factor: right }
            | ExprKind::Power { base: left, exponent: right, .. }
            | ExprKind::Range { start: left, end: right, .. } => self.exprs([&**left, right]),
            ExprKind::Compare { first, rest } => {
                self.exprs([&**first].into_iter().chain(rest.iter().map(|link| &link.right)));
            }
            ExprKind::Approx { left, right, tolerance } => {
                self.exprs([&**left, right].into_iter().chain(tolerance.as_deref()));
            }
            ExprKind::Call { callee, arguments } => {
                self.exprs([&**callee].into_iter().chain(arguments.iter().map(|argument| &argument.value)));
            }
            ExprKind::Reduce { arguments, .. } => self.exprs(arguments.iter().map(|argument| &argument.value)),
            ExprKind::Index { base, subscripts } => {
                self.expr(base);
                self.subscripts(subscripts, false);
            }
            ExprKind::If { condition, then, otherwise } => self.exprs([&**condition, then, otherwise]),
            ExprKind::Lambda(function) => self.function(function),
            ExprKind::Derivative { of, by } => self.exprs([&**of].into_iter().chain(by)),
            ExprKind::Integral(integral) => {
                self.exprs(integral.limits.iter().flat_map(|(from, to)| [from, to]).chain(&integral.tolerance));
                self.nested(|this| {
                    if integral.limits.is_some() {
                        this.hide(&integral.variable.name);
                    }
                    this.expr(&integral.integrand);
                });
            }
        }
    }
}
