//! What depends on whether a statement's value is used.

use std::mem::take;

use super::bindings::bind_to_error;
use super::context::{Context, MAX_CHAIN, error_at};
use super::refusals;
use crate::source::Span;
use crate::syntax::tree::*;

/// Refuses each `x = 1` whose value would be thrown away, and makes a value of each `IF` that only chooses one.
/// Functions and braces settle their own statements.
pub fn settle(cx: &mut Context, statements: &mut [Stmt], last_is_value: bool) {
    let count = statements.len();
    for (position, Stmt { kind, span, .. }) in statements.iter_mut().enumerate() {
        let is_value = last_is_value && position + 1 == count;
        match kind {
            StmtKind::Expr(expr) if !is_value => {
                if let Some(meant) = meant_as_binding(cx, expr) {
                    *kind = meant;
                }
            }
            StmtKind::If { branches, otherwise } => {
                let mut only_chooses = otherwise.is_some() && branches.len() <= MAX_CHAIN;
                for body in branches.iter_mut().map(|branch| &mut branch.body).chain(otherwise.as_mut()) {
                    settle(cx, &mut body.statements, is_value);
                    only_chooses &= matches!(body.statements[..], [Stmt { kind: StmtKind::Expr(_), .. }]);
                }
                if let Some(otherwise) = otherwise.take_if(|_| only_chooses) {
                    *kind = StmtKind::Expr(Expr { span: *span, ..choice(take(branches), otherwise) });
                }
            }
            StmtKind::For { body, .. } => {
                let may_be_quantifier = is_value && body.statements.len() == 1;
                settle(cx, &mut body.statements, may_be_quantifier);
            }
            StmtKind::While { body, .. } | StmtKind::Loop { body, .. } | StmtKind::Block { body, .. } => {
                settle(cx, &mut body.statements, false);
            }
            _ => {}
        }
    }
}

fn choice(branches: Vec<Branch>, otherwise: Body) -> Expr {
    let value = |mut body: Body| match body.statements.pop() {
        Some(Stmt { kind: StmtKind::Expr(value), .. }) => value,
        _ => error_at(body.span),
    };
    branches.into_iter().rfold(value(otherwise), |otherwise, Branch { condition, body }| Expr {
        span: condition.span.to(otherwise.span),
        kind: ExprKind::If {
            condition: Box::new(condition),
            then: Box::new(value(body)),
            otherwise: Box::new(otherwise),
        },
    })
}

/// Reports `target = value`, and gives a statement that binds the same names.
fn meant_as_binding(cx: &mut Context, expr: &Expr) -> Option<StmtKind> {
    let mut leftmost = expr;
    while let ExprKind::Binary { op: BinaryOp::And | BinaryOp::Or, left, .. } = &leftmost.kind {
        leftmost = left;
    }
    let ExprKind::Compare { first, rest } = &leftmost.kind else { return None };
    let equals = Some(rest[0].op_span).filter(|&span| cx.text(span) == "=")?;
    let meant = binding_of(first, expr.span)?;
    cx.diagnostics.push(refusals::equals_for_binding(cx, expr.span, equals));
    Some(meant)
}

fn binding_of(target: &Expr, span: Span) -> Option<StmtKind> {
    let name = |expr: &Expr| match &expr.kind {
        ExprKind::Name(name) => Some(Ident { name: name.clone(), span: expr.span }),
        _ => None,
    };
    let mut root = target;
    match &target.kind {
        ExprKind::Call { callee, arguments } if arguments.iter().all(|argument| name(&argument.value).is_some()) => {
            root = callee;
        }
        ExprKind::Tuple(items) | ExprKind::Array(items) => {
            let part = |item| name(item).map(|Ident { name, span }| Pattern { kind: PatternKind::Name(name), span });
            let kind = PatternKind::Tuple(items.iter().map(part).collect::<Option<_>>()?);
            let pattern = Pattern { kind, span: target.span };
            return Some(StmtKind::Bind { pattern, annotation: None, value: error_at(span) });
        }
        _ => {
            while let ExprKind::Index { base, .. } | ExprKind::Field { base, .. } = &root.kind {
                root = base;
            }
        }
    }
    Some(bind_to_error(name(root)?, span))
}
