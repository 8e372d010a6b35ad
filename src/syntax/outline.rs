//! The tree as a compact s-expression. Two programs with one outline mean the same, however they are spelled.

use super::tree::*;

fn join<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(" ")
}

/// A space and the item, if there is one.
fn maybe<T>(item: Option<T>, show: impl Fn(T) -> String) -> String {
    item.map(|item| format!(" {}", show(item))).unwrap_or_default()
}

pub fn statements(list: &[Stmt]) -> String {
    list.iter().map(statement).collect::<Vec<_>>().join("; ")
}

fn body(body: &Body) -> String {
    format!("{{{}}}", statements(&body.statements))
}

fn name(ident: &Ident) -> String {
    ident.name.to_string()
}

fn typed(annotation: &Option<Type>) -> String {
    annotation.as_ref().map(|annotation| format!(":{}", type_of(annotation))).unwrap_or_default()
}

pub fn statement(statement: &Stmt) -> String {
    let marks: String = statement.marks.iter().map(|mark| format!("@{:?} ", mark.kind)).collect();
    let form = match &statement.kind {
        StmtKind::Bind { pattern: p, annotation, value } => {
            format!("(:= {}{} {})", pattern(p), typed(annotation), expr(value))
        }
        StmtKind::Store { place: p, value } => format!("(store {} {})", place(p), expr(value)),
        StmtKind::Update { place: p, op, value } => format!("({}= {} {})", operator(*op), place(p), expr(value)),
        StmtKind::Function { name, function: f } => format!("(def {} {})", name.name, function(f)),
        StmtKind::Input { name, annotation, default } => {
            format!("(input {}{}{})", name.name, typed(annotation), maybe(default.as_ref(), expr))
        }
        StmtKind::Field { name, value } => format!("{}: {}", name.name, expr(value)),
        StmtKind::If { branches, otherwise } => {
            let branches = join(branches, |branch| format!("{} {}", expr(&branch.condition), body(&branch.body)));
            format!("(IF {branches}{})", maybe(otherwise.as_ref(), body))
        }
        StmtKind::For { binders: b, hint, body: inner } => {
            let hint = maybe(*hint, |hint| if hint.prefer_gpu { "gpu" } else { "parallel" }.to_owned());
            format!("(for {}{hint} {})", binders(b), body(inner))
        }
        StmtKind::While { condition, body: inner } => format!("(while {} {})", expr(condition), body(inner)),
        StmtKind::Loop { label, body: inner } => format!("(loop{} {})", maybe(label.as_ref(), name), body(inner)),
        StmtKind::Break { label } => format!("(break{})", maybe(label.as_ref(), name)),
        StmtKind::Continue => "(continue)".to_owned(),
        StmtKind::Return(value) => format!("(return{})", maybe(value.as_ref(), expr)),
        StmtKind::Print(values) => format!("(print {})", join(values, expr)),
        StmtKind::Assert { condition, message } => {
            format!("(assert {}{})", expr(condition), maybe(message.as_ref(), expr))
        }
        StmtKind::Use(Module::Standard(module)) => format!("(use {})", module.name),
        StmtKind::Use(Module::File { path, .. }) => format!("(use {path:?})"),
        StmtKind::Await(streams) => format!("(await {})", join(streams, expr)),
        StmtKind::Precision(precision) => format!("(precision {})", precision.name),
        StmtKind::Block { name, body: inner } => format!("(block {} {})", name.name, body(inner)),
        StmtKind::Expr(value) => expr(value),
        StmtKind::Error => "??".to_owned(),
    };
    marks + &form
}

fn function(function: &Function) -> String {
    let parameters = join(&function.parameters, |parameter| {
        let default = parameter.default.as_ref().map(|value| format!("={}", expr(value))).unwrap_or_default();
        format!("{}{}{default}", parameter.name.name, typed(&parameter.annotation))
    });
    format!("({parameters}) {}", body(&function.body))
}

fn pattern(whole: &Pattern) -> String {
    match &whole.kind {
        PatternKind::Name(name) => name.to_string(),
        PatternKind::Tuple(parts) => format!("({})", join(parts, pattern)),
        PatternKind::Array(parts) => format!("[{}]", join(parts, pattern)),
        PatternKind::Record(fields) => format!("{{{}}}", join(fields, name)),
    }
}

fn type_of(whole: &Type) -> String {
    match &whole.kind {
        TypeKind::Named(name) => name.to_string(),
        TypeKind::Array { element, sizes } => format!("{}[{}]", type_of(element), join(sizes, expr)),
        TypeKind::Record(fields) => format!("{{{}}}", join(fields, |(f, t)| format!("{}:{}", f.name, type_of(t)))),
        TypeKind::Tuple(parts) => format!("({})", join(parts, type_of)),
    }
}

fn place(place: &Place) -> String {
    place.steps.iter().fold(name(&place.root), |path, step| match step {
        Step::Field(field) => format!("{path}.{}", field.name),
        Step::Index(subscripts, _) => format!("{path}[{}]", join(subscripts, subscript)),
    })
}

fn subscript(subscript: &Subscript) -> String {
    match subscript {
        Subscript::At(index) => expr(index),
        Subscript::Slice { start, end, step, .. } => {
            [start, end, step].map(|bound| bound.as_deref().map(expr).unwrap_or_default()).join(":")
        }
        Subscript::Ranged { index, range } => format!("{}∈{}", index.name, expr(range)),
    }
}

fn binders(binders: &Binders) -> String {
    let items = join(&binders.items, |binder| match &binder.source {
        Some(source) => format!("{}∈{}", pattern(&binder.pattern), expr(source)),
        None => pattern(&binder.pattern),
    });
    items + &maybe(binders.filter.as_deref(), |filter| format!("where {}", expr(filter)))
}

fn argument(argument: &Argument) -> String {
    argument.name.as_ref().map(|name| format!("{}:", name.name)).unwrap_or_default() + &expr(&argument.value)
}

fn operator(op: BinaryOp) -> String {
    match op {
        BinaryOp::Add => "+".to_owned(),
        BinaryOp::Subtract => "-".to_owned(),
        BinaryOp::Multiply => "*".to_owned(),
        BinaryOp::Divide => "/".to_owned(),
        other => format!("{other:?}"),
    }
}

fn expr(whole: &Expr) -> String {
    debug_assert!(whole.span.start <= whole.span.end, "{whole:?}");
    stacker::maybe_grow(256 << 10, 4 << 20, || bare_expr(whole))
}

fn bare_expr(whole: &Expr) -> String {
    match &whole.kind {
        ExprKind::Int(value) => value.to_string(),
        ExprKind::Float { value, whole } => format!("{value:?}{}", if *whole { "w" } else { "" }),
        ExprKind::Text(parts) => {
            let parts = join(parts, |part| match part {
                TextPart::Literal(text) => format!("{text:?}"),
                TextPart::Value { value, format: None } => expr(value),
                TextPart::Value { value, format: Some(format) } => format!("{}:{}", expr(value), format.code),
            });
            format!("(text {parts})")
        }
        ExprKind::Name(name) => name.to_string(),
        // In ASCII, `x²[i]` needs these.
        ExprKind::Paren(inner) if matches!(inner.kind, ExprKind::Power { .. }) => expr(inner),
        ExprKind::Paren(inner) => format!("<{}>", expr(inner)),
        ExprKind::Tuple(items) => format!("(tuple {})", join(items, expr)),
        ExprKind::Array(items) => format!("[{}]", join(items, expr)),
        ExprKind::Comprehension { element, binders: b } => format!("[{} for {}]", expr(element), binders(b)),
        ExprKind::Braces(inner) => format!("(braces {})", statements(inner)),
        ExprKind::Unary { op: UnaryOp::Negate, operand } => format!("(- {})", expr(operand)),
        ExprKind::Unary { op, operand } => format!("({op:?} {})", expr(operand)),
        ExprKind::Binary { op, left, right, .. } => format!("({} {} {})", operator(*op), expr(left), expr(right)),
        ExprKind::Coefficient { number, factor } => format!("(coef {} {})", expr(number), expr(factor)),
        ExprKind::Power { base, exponent, .. } => format!("(^ {} {})", expr(base), expr(exponent)),
        ExprKind::Compare { first, rest } => {
            format!("({} {})", expr(first), join(rest, |next| format!("{:?} {}", next.op, expr(&next.right))))
        }
        ExprKind::Approx { left, right, tolerance } => {
            format!("(≈ {} {}{})", expr(left), expr(right), maybe(tolerance.as_deref(), expr))
        }
        ExprKind::Range { start, end, inclusive } => {
            format!("({} {} {})", if *inclusive { "..=" } else { "..<" }, expr(start), expr(end))
        }
        ExprKind::Call { callee, arguments } => format!("{}({})", expr(callee), join(arguments, argument)),
        ExprKind::Index { base, subscripts } => format!("{}[{}]", expr(base), join(subscripts, subscript)),
        ExprKind::Field { base, name } => format!("{}.{}", expr(base), name.name),
        ExprKind::Reduce { reducer, arguments, parenthesised: true } => {
            format!("{reducer:?}({})", join(arguments, argument))
        }
        ExprKind::Reduce { reducer, arguments, .. } => format!("({reducer:?} {})", join(arguments, argument)),
        ExprKind::Reduction { reducer, binders: b, body, .. } => {
            format!("({reducer:?} {}: {})", binders(b), expr(body))
        }
        ExprKind::If { condition, then, otherwise } => {
            format!("(if {} {} {})", expr(condition), expr(then), expr(otherwise))
        }
        ExprKind::Lambda(f) => format!("(↦ {})", function(f)),
        ExprKind::Derivative { of, by } => format!("(∂ {} {})", expr(of), join(by, expr)),
        ExprKind::Integral(integral) => {
            let Integral { integrand, variable, limits, tolerance } = &**integral;
            let limits = maybe(limits.as_ref(), |(lower, upper)| format!("{} {}", expr(lower), expr(upper)));
            format!("(∫ {} {}{limits}{})", expr(integrand), variable.name, maybe(tolerance.as_ref(), expr))
        }
        ExprKind::Pipeline(stages) => {
            format!("(pipeline {})", join(stages, |stage| format!("{}{:?}", "∀".repeat(stage.each), stage.op)))
        }
        ExprKind::Error => "?".to_owned(),
    }
}
