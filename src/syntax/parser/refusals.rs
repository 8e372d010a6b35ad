//! What has two plausible readings. Each error offers both, spelled with the user's own text.

use super::context::Context;
use super::mentions::{binds, mentions};
use super::operators::Infix;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::literals::lowered;
use crate::syntax::token::{Kind, Token};
use crate::syntax::tree::*;

fn either(span: Span, message: impl Into<String>, one: String, other: String) -> Diagnostic {
    Diagnostic::error(span, message).help(format!("write `{one}` or `{other}`"))
}

/// The text of `whole` before `part`.
fn before(cx: &Context, whole: Span, part: Span) -> String {
    cx.quote(Span { end: part.start, ..whole })
}

/// The text of `whole` after `part`.
fn after(cx: &Context, whole: Span, part: Span) -> String {
    cx.quote(Span { start: part.end, ..whole })
}

/// The text of `whole`, with something else for `part`.
pub fn respelled(cx: &Context, whole: Span, part: Span, instead: &str) -> String {
    format!("{}{instead}{}", before(cx, whole, part), after(cx, whole, part))
}

/// The text of `whole`, with `part` in parentheses.
fn grouped(cx: &Context, whole: Span, part: Span) -> String {
    respelled(cx, whole, part, &format!("({})", cx.quote(part)))
}

/// `x = 1`
pub fn equals_for_binding(cx: &Context, statement: Span, equals: Span) -> Diagnostic {
    let [bind, compare] = [":=", "=="].map(|sign| respelled(cx, statement, equals, sign));
    Diagnostic::error(equals, "`=` compares, and does not bind")
        .help(format!("to bind write `{bind}`; `{compare}` is a value, and must be used"))
}

/// `f(x, tol = 1)`, `f(x, tol := 1)`
pub fn named_argument(cx: &Context, name: Span, sign: Token, value: Span) -> Diagnostic {
    let (name, value) = (cx.quote(name), cx.quote(value));
    if sign.kind == Kind::Define {
        return Diagnostic::error(sign.span, "an argument is named with `:`").help(format!("write `{name}: {value}`"));
    }
    let message = format!("this might name the argument `{name}`, or compare it");
    either(sign.span, message, format!("{name}: {value}"), format!("{name} == {value}"))
}

/// `1..n`, `a..<b..<c`
pub fn unclear_range(cx: &Context, infix: &Infix) -> Option<Diagnostic> {
    let Infix { left, op, right, span, .. } = infix;
    if matches!(left.kind, ExprKind::Range { .. }) && !matches!(op.kind, Kind::Binary(_)) {
        let error = Diagnostic::error(op.span, "a range has only two ends");
        return Some(error.help("for a step write `range(start, end, step)`"));
    }
    (op.kind == Kind::Dots).then(|| {
        let [without, with] = ["..<", "..="].map(|dots| respelled(cx, *span, op.span, dots));
        let end = cx.quote(right.span);
        Diagnostic::error(op.span, "`..` does not say whether the range includes its end")
            .help(format!("write `{without}` to leave `{end}` out, or `{with}` to take it in"))
    })
}

/// `1 << n - 1`, `a & b ⊕ c`
pub fn mixed_bits(cx: &Context, infix: &Infix) -> Option<Diagnostic> {
    let Infix { left, op, right, span, .. } = infix;
    let bitwise = matches!(op.kind, Kind::Binary(_));
    let mixes =
        |other: BinaryOp| Kind::Binary(other) != op.kind && (other.is_bitwise() || bitwise && other.is_arithmetic());
    let (first, second) = match (&left.kind, &right.kind) {
        (ExprKind::Binary { op: other, right: middle, .. }, _) if mixes(*other) => (left.span, middle.span.to(*span)),
        (ExprKind::Range { end: middle, .. }, _) => (left.span, middle.span.to(*span)),
        (_, ExprKind::Binary { op: other, .. }) if mixes(*other) => {
            (left.span.to(first_operand(right).span), right.span)
        }
        _ => return None,
    };
    let message = "a bit operator that is mixed with another operator needs parentheses";
    Some(either(*span, message, grouped(cx, *span, first), grouped(cx, *span, second)))
}

fn first_operand(mut expr: &Expr) -> &Expr {
    while let ExprKind::Binary { left, .. } = &expr.kind {
        expr = left;
    }
    expr
}

/// `∑ w × x`
pub fn product_after_sum(cx: &Context, infix: &Infix) -> Option<Diagnostic> {
    let mut last = &infix.left;
    let operand = loop {
        last = match &last.kind {
            ExprKind::Reduce { arguments, parenthesised: false, .. } => break arguments[0].value.span,
            ExprKind::Binary { right, .. } | ExprKind::Power { exponent: right, .. } => right,
            ExprKind::Unary { op: UnaryOp::Negate | UnaryOp::Plus | UnaryOp::Root, operand } => operand,
            ExprKind::Coefficient { factor, .. } => factor,
            _ => return None,
        };
    };
    let (sign, op) = (before(cx, last.span, operand), cx.text(infix.op.span));
    let (sign, rest, operand) = (sign.trim_end(), after(cx, infix.row, operand), cx.quote(operand));
    let message = format!("this `{op}` might be inside the `{sign}`, or after it");
    Some(either(
        last.span.to(infix.row),
        message,
        format!("{sign}({operand}{rest})"),
        format!("{sign}({operand}){rest}"),
    ))
}

/// `∑(y - f)²`, `x²^3`. A product of powers is the power of the product, so `∏(x)²` has one meaning.
pub fn unclear_power(cx: &Context, base: &Expr, span: Span) -> Option<Diagnostic> {
    let raised = after(cx, span, base.span);
    let (message, inside) = match &base.kind {
        ExprKind::Reduce { reducer: Reducer::Sum, arguments, parenthesised: true } if arguments.len() == 1 => {
            let (sign, terms) = cx.text(base.span).split_once('(')?;
            let terms = cx.quote(Span { start: base.span.end - terms.len() as u32, ..base.span });
            ("this might be a sum of powers, or a power of the sum", format!("{}(({terms}{raised})", sign.trim_end()))
        }
        ExprKind::Power { base: inner, exponent, superscript: true } => {
            let exponent = lowered(cx.text(exponent.span));
            let inside = format!("{}^({exponent}{raised})", cx.quote(inner.span));
            ("this might be a power of the exponent, or of the whole", inside)
        }
        _ => return None,
    };
    Some(either(span, message, inside, grouped(cx, span, base.span)))
}

/// The `2y` of `2y` or `-2y`: its span and its factor.
fn coefficient(mut expr: &Expr) -> Option<(Span, &Expr)> {
    while let ExprKind::Unary { op: UnaryOp::Negate | UnaryOp::Plus, operand } = &expr.kind {
        expr = operand;
    }
    let ExprKind::Coefficient { factor, .. } = &expr.kind else { return None };
    Some((expr.span, factor))
}

/// `x^2y`, `√2π`
pub fn coefficient_after(cx: &Context, what: &str, span: Span, operand: &Expr) -> Option<Diagnostic> {
    let (_, factor) = coefficient(operand)?;
    let (head, factor) = (before(cx, span, factor.span), cx.quote(factor.span));
    let message = format!("`{factor}` might be inside {what}, or multiply it");
    Some(either(span, message, grouped(cx, span, operand.span), format!("{head} × {factor}")))
}

/// `h/6(a + b)`. A multiple of a constant, as in `/2π` and `/4π²`, is one number to every reader.
pub fn coefficient_after_slash(cx: &Context, infix: &Infix) -> Option<Diagnostic> {
    let (whole, factor) = coefficient(&infix.right).filter(|_| infix.op.kind == Kind::Binary(BinaryOp::Divide))?;
    let base = if let ExprKind::Power { base, .. } = &factor.kind { base } else { factor };
    if matches!(&base.kind, ExprKind::Name(name) if matches!(&**name, "π" | "pi" | "e" | "im")) {
        return None;
    }
    let (head, factor) = (before(cx, infix.span, factor.span), cx.quote(factor.span));
    let message = format!("`{factor}` might divide, or multiply");
    Some(either(whole, message, grouped(cx, infix.span, infix.right.span), format!("({head}) × {factor}")))
}

/// `∑ k: W[k] × x[k] + b`. For `mean`, `max`, `min` and `logsumexp`, both readings give the same number.
pub fn term_without_index(
    cx: &Context,
    reducer: Reducer,
    binders: &Binders,
    body: &Expr,
    span: Span,
) -> Option<Diagnostic> {
    if matches!(reducer, Reducer::Mean | Reducer::Max | Reducer::Min | Reducer::LogSumExp) {
        return None;
    }
    let is_index = |name: &str| binders.items.iter().any(|binder| binds(&binder.pattern, name));
    let (mut kept, mut loose) = (body, None);
    while let ExprKind::Binary { op: BinaryOp::Add | BinaryOp::Subtract, left, right, .. } = &kept.kind
        && !mentions(right, &is_index)
    {
        (kept, loose) = (left, Some(right.span));
    }
    let loose = loose?;
    let sign = before(cx, span, binders.span);
    let message = format!(
        "`{}` mentions no index, so it might be inside the `{}`, or after it",
        cx.quote(loose),
        sign.trim_end()
    );
    Some(either(loose, message, grouped(cx, span, body.span), grouped(cx, span, Span { end: kept.span.end, ..span })))
}

/// `∑ i, j ∈ 0..<n: e`, which on paper gives the range to both.
pub fn shared_range(cx: &Context, binders: &[Binder]) -> Option<Diagnostic> {
    binders.windows(2).find_map(|pair| {
        let [Binder { pattern: bare, source: None }, Binder { pattern: next, source: Some(source) }] = pair else {
            return None;
        };
        let (span, name, ranged) =
            (bare.span.to(source.span), cx.quote(bare.span), cx.quote(next.span.to(source.span)));
        (!mentions(source, &|name| binds(bare, name))).then(|| {
            let range = cx.quote(source.span);
            let message = format!("`{name}` might range over `{range}` too, or over the axes that it indexes");
            either(span, message, format!("{name} ∈ {range}, {ranged}"), format!("{ranged}, {name}"))
        })
    })
}

/// `∫ f dx from 0 to 1 + ∫ …`, and arithmetic after a tolerance.
pub fn unclear_end_of_integral(cx: &Context, integral: &Integral, span: Span) -> Option<Diagnostic> {
    let (last, kept, message) = match (&integral.tolerance, &integral.limits) {
        (Some(tolerance @ Expr { kind: ExprKind::Binary { .. }, .. }), _) => {
            (tolerance, first_operand(tolerance), "this might be part of the tolerance, or come after the integral")
        }
        (_, Some((_, upper))) => {
            (upper, before_integral(upper)?, "the second integral might be part of the limit, or come after the first")
        }
        _ => return None,
    };
    let closed_early = grouped(cx, span, Span { end: kept.span.end, ..span });
    Some(either(last.span, message, closed_early, grouped(cx, span, last.span)))
}

/// The part of a limit that stands before the operator whose right side has an integral outside parentheses.
fn before_integral(mut limit: &Expr) -> Option<&Expr> {
    let mut found = None;
    while let ExprKind::Binary { left, right, .. } = &limit.kind {
        if has_bare_integral(right) {
            found = Some(&**left);
        }
        limit = left;
    }
    found
}

fn has_bare_integral(mut expr: &Expr) -> bool {
    loop {
        expr = match &expr.kind {
            ExprKind::Integral(_) => return true,
            ExprKind::Binary { right, .. } if has_bare_integral(right) => return true,
            ExprKind::Binary { left, .. } => left,
            ExprKind::Unary { op: UnaryOp::Negate | UnaryOp::Plus | UnaryOp::Root, operand } => operand,
            _ => return false,
        };
    }
}

/// `∂y/∂x²`. `last` is the last variable, and `orders` are those above and below the line.
pub fn unequal_orders(cx: &Context, span: Span, subject: Span, last: Span, orders: [usize; 2]) -> Diagnostic {
    let [above, below] = orders;
    let message = format!("this derivative has order {above} above the line, and {below} below it");
    let matching = format!("∂^{below} {}", cx.quote(Span { start: subject.start, ..span }));
    let matching = matching.replacen("∂^1 ", "∂", 1).replacen("∂^2 ", "∂²", 1).replacen("∂^3 ", "∂³", 1);
    match above == 1 && last.end < span.end {
        true => either(span, message, matching, grouped(cx, span, Span { end: last.end, ..span })),
        false => Diagnostic::error(span, message).help(format!("for order {below} write `{matching}`")),
    }
}
