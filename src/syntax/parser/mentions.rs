//! Whether an expression may depend on a name.

use crate::syntax::Node;
use crate::syntax::tree::*;

pub fn binds(pattern: &Pattern, name: &str) -> bool {
    pattern.names().iter().any(|(bound, _)| ***bound == *name)
}

/// Whether `expr` uses a name that `wanted` accepts, other than one that it binds itself. In doubt, it does.
pub fn mentions(expr: &Expr, wanted: &dyn Fn(&str) -> bool) -> bool {
    // A long sum is too deep to recurse on.
    let mut pending = vec![Node::Expr(expr)];
    while let Some(node) = pending.pop() {
        let found = match node {
            Node::Expr(Expr { kind: ExprKind::Name(name), .. }) => wanted(name),
            Node::Expr(Expr { kind: ExprKind::Lambda(_) | ExprKind::Error, .. }) => true,
            Node::Expr(Expr {
                kind: ExprKind::Comprehension { element: body, binders } | ExprKind::Reduction { binders, body, .. },
                ..
            }) => {
                pending.extend(binders.items.iter().filter_map(|binder| binder.source.as_ref()).map(Node::Expr));
                let free = |name: &str| wanted(name) && !binders.items.iter().any(|item| binds(&item.pattern, name));
                mentions(body, &free) || binders.filter.as_ref().is_some_and(|filter| mentions(filter, &free))
            }
            Node::Expr(Expr { kind: ExprKind::Integral(integral), .. }) if integral.limits.is_some() => {
                pending.extend(node.children().into_iter().skip(1));
                mentions(&integral.integrand, &|name| wanted(name) && *name != *integral.variable.name)
            }
            Node::Stmt(Stmt { kind, .. })
                if !matches!(kind, StmtKind::Field { .. } | StmtKind::Bind { .. } | StmtKind::Expr(_)) =>
            {
                true
            }
            _ => {
                pending.extend(node.children());
                false
            }
        };
        if found {
            return true;
        }
    }
    false
}
