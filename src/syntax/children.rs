//! The one list of what stands directly inside each node. A walk treats the nodes that it cares about, and leaves the
//! rest to this.

use smallvec::SmallVec;

use super::tree::*;
use crate::source::Span;

#[derive(Clone, Copy, Debug)]
pub enum Node<'t> {
    Stmt(&'t Stmt),
    Expr(&'t Expr),
    Subscript(&'t Subscript),
    Type(&'t Type),
}

impl<'t> Node<'t> {
    pub fn span(self) -> Span {
        match self {
            Node::Stmt(Stmt { span, .. }) | Node::Expr(Expr { span, .. }) | Node::Type(Type { span, .. }) => *span,
            Node::Subscript(Subscript::At(Expr { span, .. }) | Subscript::Slice { span, .. }) => *span,
            Node::Subscript(Subscript::Ranged { index, range }) => index.span.to(range.span),
        }
    }

    /// In the order in which they were written.
    pub fn children(self) -> SmallVec<[Node<'t>; 4]> {
        let mut list = List(SmallVec::new());
        match self {
            Node::Stmt(statement) => list.of_statement(statement),
            Node::Expr(expr) => list.of_expr(expr),
            Node::Subscript(Subscript::At(index) | Subscript::Ranged { range: index, .. }) => list.exprs([index]),
            Node::Subscript(Subscript::Slice { start, end, step, .. }) => {
                list.exprs([start, end, step].into_iter().filter_map(Option::as_deref))
            }
            Node::Type(ty) => match &ty.kind {
                TypeKind::Named(_) => &mut list,
                TypeKind::Array { element, sizes } => list.types([&**element]).exprs(sizes),
                TypeKind::Record(fields) => list.types(fields.iter().map(|(_, ty)| ty)),
                TypeKind::Tuple(items) => list.types(items),
            },
        };
        list.0
    }
}

struct List<'t>(SmallVec<[Node<'t>; 4]>);

impl<'t> List<'t> {
    fn add(&mut self, nodes: impl Iterator<Item = Node<'t>>) -> &mut Self {
        self.0.extend(nodes);
        self
    }

    fn exprs(&mut self, exprs: impl IntoIterator<Item = &'t Expr>) -> &mut Self {
        self.add(exprs.into_iter().map(Node::Expr))
    }

    fn types(&mut self, types: impl IntoIterator<Item = &'t Type>) -> &mut Self {
        self.add(types.into_iter().map(Node::Type))
    }

    fn statements(&mut self, statements: &'t [Stmt]) -> &mut Self {
        self.add(statements.iter().map(Node::Stmt))
    }

    fn arguments(&mut self, arguments: &'t [Argument]) -> &mut Self {
        self.exprs(arguments.iter().map(|argument| &argument.value))
    }

    fn binders(&mut self, binders: &'t Binders) -> &mut Self {
        self.exprs(binders.items.iter().filter_map(|binder| binder.source.as_ref())).exprs(binders.filter.as_deref())
    }

    fn function(&mut self, function: &'t Function) -> &mut Self {
        for parameter in &function.parameters {
            self.types(&parameter.annotation).exprs(&parameter.default);
        }
        self.statements(&function.body.statements)
    }

    fn of_statement(&mut self, statement: &'t Stmt) -> &mut Self {
        match &statement.kind {
            StmtKind::Bind { annotation, value, .. } => self.types(annotation).exprs([value]),
            StmtKind::Store { place, value } | StmtKind::Update { place, value, .. } => {
                self.add(place.subscripts().map(Node::Subscript)).exprs([value])
            }
            StmtKind::Function { function, .. } => self.function(function),
            StmtKind::Input { annotation, default, .. } => self.types(annotation).exprs(default),
            StmtKind::Field { value, .. } | StmtKind::Expr(value) => self.exprs([value]),
            StmtKind::If { branches, otherwise } => {
                for Branch { condition, body } in branches {
                    self.exprs([condition]).statements(&body.statements);
                }
                self.statements(otherwise.as_ref().map_or(&[], |body| &body.statements))
            }
            StmtKind::For { binders, body, .. } => self.binders(binders).statements(&body.statements),
            StmtKind::While { condition, body } => self.exprs([condition]).statements(&body.statements),
            StmtKind::Loop { body, .. } | StmtKind::Block { body, .. } => self.statements(&body.statements),
            StmtKind::Return(value) => self.exprs(value),
            StmtKind::Print(items) | StmtKind::Await(items) => self.exprs(items),
            StmtKind::Assert { condition, message } => self.exprs([condition]).exprs(message),
            StmtKind::Break { .. }
            | StmtKind::Continue
            | StmtKind::Use(_)
            | StmtKind::Precision(_)
            | StmtKind::Error => self,
        }
    }

    fn of_expr(&mut self, expr: &'t Expr) -> &mut Self {
        match &expr.kind {
            ExprKind::Int(_) | ExprKind::Float { .. } | ExprKind::Name(_) | ExprKind::Pipeline(_) | ExprKind::Error => {
                self
            }
            ExprKind::Text(parts) => self.exprs(parts.iter().filter_map(|part| match part {
                TextPart::Value { value, .. } => Some(value),
                TextPart::Literal(_) => None,
            })),
            ExprKind::Paren(inner) | ExprKind::Unary { operand: inner, .. } | ExprKind::Field { base: inner, .. } => {
                self.exprs([&**inner])
            }
            ExprKind::Tuple(items) | ExprKind::Array(items) => self.exprs(items),
            ExprKind::Comprehension { element, binders } => self.exprs([&**element]).binders(binders),
            ExprKind::Reduction { binders, body, .. } => self.binders(binders).exprs([&**body]),
            ExprKind::Braces(statements) => self.statements(statements),
            ExprKind::Binary { left, right, .. }
            | ExprKind::Coefficient { number: left, factor: right }
            | ExprKind::Power { base: left, exponent: right, .. }
            | ExprKind::Range { start: left, end: right, .. } => self.exprs([&**left, right]),
            ExprKind::Compare { first, rest } => self.exprs([&**first]).exprs(rest.iter().map(|link| &link.right)),
            ExprKind::Approx { left, right, tolerance } => self.exprs([&**left, right]).exprs(tolerance.as_deref()),
            ExprKind::Call { callee, arguments } => self.exprs([&**callee]).arguments(arguments),
            ExprKind::Reduce { arguments, .. } => self.arguments(arguments),
            ExprKind::Index { base, subscripts } => self.exprs([&**base]).add(subscripts.iter().map(Node::Subscript)),
            ExprKind::If { condition, then, otherwise } => self.exprs([&**condition, then, otherwise]),
            ExprKind::Lambda(function) => self.function(function),
            ExprKind::Derivative { of, by } => self.exprs([&**of]).exprs(by),
            ExprKind::Integral(integral) => {
                let limits = integral.limits.iter().flat_map(|(lower, upper)| [lower, upper]);
                self.exprs([&integral.integrand]).exprs(limits).exprs(&integral.tolerance)
            }
        }
    }
}
