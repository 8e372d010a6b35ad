//! Whether an expression may depend on a name.

use crate::syntax::tree::*;

pub fn binds(pattern: &Pattern, name: &str) -> bool {
    match &pattern.kind {
        PatternKind::Name(bound) => **bound == *name,
        PatternKind::Tuple(parts) | PatternKind::Array(parts) => parts.iter().any(|part| binds(part, name)),
        PatternKind::Record(fields) => fields.iter().any(|field| *field.name == *name),
    }
}

/// Whether `expr` uses a name that `wanted` accepts, other than one that it binds itself. In doubt, it does.
pub fn mentions(expr: &Expr, wanted: &dyn Fn(&str) -> bool) -> bool {
    // A long sum is too deep to recurse on.
    let mut pending = vec![expr];
    while let Some(expr) = pending.pop() {
        match &expr.kind {
            ExprKind::Int(_) | ExprKind::Float { .. } | ExprKind::Pipeline(_) => {}
            ExprKind::Name(name) if !wanted(name) => {}
            ExprKind::Name(_) | ExprKind::Lambda(_) | ExprKind::Error => return true,
            ExprKind::Text(parts) => pending.extend(parts.iter().filter_map(|part| match part {
                TextPart::Value { value, .. } => Some(value),
                TextPart::Literal(_) => None,
            })),
            ExprKind::Paren(inner) | ExprKind::Unary { operand: inner, .. } | ExprKind::Field { base: inner, .. } => {
                pending.push(inner);
            }
            ExprKind::Tuple(items) | ExprKind::Array(items) => pending.extend(items),
            ExprKind::Binary { left, right, .. }
            | ExprKind::Coefficient { number: left, factor: right }
            | ExprKind::Power { base: left, exponent: right, .. }
            | ExprKind::Range { start: left, end: right, .. } => pending.extend([&**left, right]),
            ExprKind::Compare { first, rest } => pending.extend(rest.iter().map(|next| &next.right).chain([&**first])),
            ExprKind::Approx { left, right, tolerance } => {
                pending.extend([&**left, right].into_iter().chain(tolerance.as_deref()));
            }
            ExprKind::If { condition, then, otherwise } => pending.extend([&**condition, then, otherwise]),
            ExprKind::Call { callee, arguments } => {
                pending.extend(arguments.iter().map(|argument| &argument.value).chain([&**callee]));
            }
            ExprKind::Reduce { arguments, .. } => pending.extend(arguments.iter().map(|argument| &argument.value)),
            ExprKind::Derivative { of, by } => pending.extend(by.iter().chain([&**of])),
            ExprKind::Index { base, subscripts } => {
                pending.push(base);
                for subscript in subscripts {
                    match subscript {
                        Subscript::At(index) | Subscript::Ranged { range: index, .. } => pending.push(index),
                        Subscript::Slice { start, end, step, .. } => {
                            pending.extend([start, end, step].into_iter().filter_map(Option::as_deref));
                        }
                    }
                }
            }
            ExprKind::Braces(statements) => {
                for statement in statements {
                    match &statement.kind {
                        StmtKind::Field { value, .. } | StmtKind::Bind { value, .. } | StmtKind::Expr(value) => {
                            pending.push(value);
                        }
                        _ => return true,
                    }
                }
            }
            ExprKind::Comprehension { element: body, binders } | ExprKind::Reduction { binders, body, .. } => {
                pending.extend(binders.items.iter().filter_map(|binder| binder.source.as_ref()));
                let free = |name: &str| wanted(name) && !binders.items.iter().any(|item| binds(&item.pattern, name));
                if mentions(body, &free) || binders.filter.as_ref().is_some_and(|filter| mentions(filter, &free)) {
                    return true;
                }
            }
            ExprKind::Integral(integral) => {
                let Integral { integrand, variable, limits, tolerance } = &**integral;
                pending.extend(limits.iter().flat_map(|(lower, upper)| [lower, upper]).chain(tolerance));
                if mentions(integrand, &|name| wanted(name) && (limits.is_none() || *name != *variable.name)) {
                    return true;
                }
            }
        }
    }
    false
}
