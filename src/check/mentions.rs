//! Which names a piece of syntax reads and binds, before anything is known of their values.

use crate::source::Span;
use crate::syntax::Node;
use crate::syntax::tree::*;

pub enum Mention<'t> {
    /// A name that no parameter, binder or integral around it binds.
    Read(&'t Name, Span),
    Bound(&'t Name),
    /// A bare subscript of a place, a bare size in a type, or a module: bound here unless it is already.
    Either(&'t Name),
    /// A mistake that has been reported, in which any name may have been read.
    Mistake,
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

pub fn has_mistake(expr: &Expr) -> bool {
    let mut found = false;
    Walk { hidden: Vec::new(), visit: &mut |mention| found |= matches!(mention, Mention::Mistake) }.expr(expr);
    found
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

/// Each place at which an expression reads a name.
pub fn places_read(expr: &Expr, name: &Name) -> Vec<Span> {
    let mut places = Vec::new();
    let mut visit = |mention| match mention {
        Mention::Read(own, span) if own == name => places.push(span),
        _ => {}
    };
    Walk { hidden: Vec::new(), visit: &mut visit }.expr(expr);
    places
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
        for child in Node::Type(ty).children() {
            if let Node::Expr(size) = child { self.either(size) } else { self.node(child) }
        }
    }

    fn binders(&mut self, binders: &'t Binders, body: impl FnOnce(&mut Self)) {
        self.nested(|this| {
            for binder in &binders.items {
                this.exprs(&binder.source);
                binder.pattern.names().into_iter().for_each(|(name, _)| this.hide(name));
            }
            this.exprs(binders.filter.as_deref());
            body(this);
        });
    }

    fn store(&mut self, place: &'t Place, value: &'t Expr) {
        self.read(&place.root.name, place.root.span);
        self.nested(|this| {
            for subscript in place.subscripts() {
                match subscript {
                    Subscript::At(index) => this.either(index),
                    Subscript::Slice { .. } => this.children(Node::Subscript(subscript)),
                    Subscript::Ranged { index, range } => {
                        this.expr(range);
                        this.hide(&index.name);
                    }
                }
            }
            this.expr(value);
        });
    }

    fn node(&mut self, node: Node<'t>) {
        match node {
            Node::Stmt(statement) => self.statement(statement),
            Node::Expr(expr) => self.expr(expr),
            Node::Type(ty) => self.annotation(ty),
            Node::Subscript(_) => self.children(node),
        }
    }

    fn children(&mut self, node: Node<'t>) {
        stacker::maybe_grow(64 << 10, 4 << 20, || node.children().into_iter().for_each(|child| self.node(child)));
    }

    fn statements(&mut self, statements: &'t [Stmt]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &'t Stmt) {
        match &statement.kind {
            StmtKind::Bind { pattern, .. } => {
                self.children(Node::Stmt(statement));
                pattern.names().into_iter().for_each(|(name, _)| self.bind(name));
            }
            StmtKind::Input { name, .. } | StmtKind::Field { name, .. } | StmtKind::Block { name, .. } => {
                self.children(Node::Stmt(statement));
                self.bind(&name.name);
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
            StmtKind::For { binders, body, .. } => self.binders(binders, |this| this.statements(&body.statements)),
            _ => self.children(Node::Stmt(statement)),
        }
    }

    fn exprs(&mut self, exprs: impl IntoIterator<Item = &'t Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &'t Expr) {
        match &expr.kind {
            ExprKind::Name(name) => self.read(name, expr.span),
            ExprKind::Comprehension { element: body, binders } | ExprKind::Reduction { binders, body, .. } => {
                self.binders(binders, |this| this.expr(body));
            }
            ExprKind::Error => (self.visit)(Mention::Mistake),
            ExprKind::Lambda(function) => self.function(function),
            ExprKind::Integral(integral) if integral.limits.is_some() => {
                Node::Expr(expr).children().into_iter().skip(1).for_each(|bound| self.node(bound));
                self.nested(|this| {
                    this.hide(&integral.variable.name);
                    this.expr(&integral.integrand);
                });
            }
            _ => self.children(Node::Expr(expr)),
        }
    }
}
