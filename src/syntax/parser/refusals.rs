//! What has two plausible readings. Each error offers both, spelled with the user's own text.

use super::context::Context;
use super::mentions::{binds, mentions};
use super::operators::Infix;
use crate::diagnostic::{Diagnostic, Edit, Fix};
use crate::source::Span;
use crate::syntax::literals::lowered;
use crate::syntax::token::{Kind, Token};
use crate::syntax::tree::*;

/// The text of `whole` as it reads with the edits, for a message, and the fix that makes them.
fn respelled(cx: &Context, whole: Span, edits: Vec<Edit>) -> (String, Fix) {
    let edits = Fix::new("", edits).edits;
    let (mut text, mut start) = (String::new(), whole.start);
    for edit in &edits {
        text.extend([&cx.quote(Span { start, end: edit.span.start, ..whole }), &*edit.text]);
        start = edit.span.end;
    }
    text += &cx.quote(Span { start, ..whole });
    let title = format!("write `{text}`");
    (text, Fix { title, edits })
}

/// Offers two ways to write `whole`.
fn either(cx: &Context, error: Diagnostic, whole: Span, ways: [Vec<Edit>; 2]) -> Diagnostic {
    let [(one, first), (other, second)] = ways.map(|edits| respelled(cx, whole, edits));
    error.help(format!("write `{one}` or `{other}`")).fixes([first, second])
}

/// Offers one way to write `whole`.
pub fn instead(cx: &Context, error: Diagnostic, whole: Span, edits: Vec<Edit>) -> Diagnostic {
    let (_, fix) = respelled(cx, whole, edits);
    error.help(&fix.title).fixes([fix])
}

/// Puts `part` in parentheses.
pub fn grouped(part: Span) -> Vec<Edit> {
    vec![Edit::before(part, "("), Edit::after(part, ")")]
}

fn between(first: Span, second: Span) -> Span {
    Span { start: first.end, end: second.start, ..first }
}

/// The `∑` or `max` that `whole` starts with, which stands before `next`.
fn sign_before(cx: &Context, whole: Span, next: Span) -> Span {
    Span { end: whole.start + cx.text(Span { end: next.start, ..whole }).trim_end().len() as u32, ..whole }
}

/// `x = 1`
pub fn equals_for_binding(cx: &Context, statement: Span, equals: Span) -> Diagnostic {
    let [(bind, fix), (compare, _)] =
        [":=", "=="].map(|sign| respelled(cx, statement, vec![Edit::replace(equals, sign)]));
    Diagnostic::error(equals, "`=` compares, and does not bind")
        .help(format!("to bind write `{bind}`; `{compare}` is a value, and must be used"))
        .fixes([fix])
}

/// `f(x, tol = 1)`, `f(x, tol := 1)`
pub fn named_argument(cx: &Context, name: Span, sign: Token, value: Span) -> Diagnostic {
    let gap = Span { end: value.start.max(name.end), ..between(name, value) };
    let [named, compared] = [": ", " == "].map(|text| vec![Edit::replace(gap, text)]);
    if sign.kind == Kind::Define {
        return instead(cx, Diagnostic::error(sign.span, "an argument is named with `:`"), name.to(value), named);
    }
    let message = format!("this might name the argument `{}`, or compare it", cx.quote(name));
    either(cx, Diagnostic::error(sign.span, message), name.to(value), [named, compared])
}

/// `1..n`, `a..<b..<c`
pub fn unclear_range(cx: &Context, infix: &Infix) -> Option<Diagnostic> {
    let Infix { left, op, right, span, .. } = infix;
    if matches!(left.kind, ExprKind::Range { .. }) && !matches!(op.kind, Kind::Binary(_)) {
        let error = Diagnostic::error(op.span, "a range has only two ends");
        return Some(error.help("for a step write `range(start, end, step)`"));
    }
    (op.kind == Kind::Dots).then(|| {
        let [(without, first), (with, second)] =
            ["..<", "..="].map(|dots| respelled(cx, *span, vec![Edit::replace(op.span, dots)]));
        let end = cx.quote(right.span);
        Diagnostic::error(op.span, "`..` does not say whether the range includes its end")
            .help(format!("write `{without}` to leave `{end}` out, or `{with}` to take it in"))
            .fixes([first, second])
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
    Some(either(cx, Diagnostic::error(*span, message), *span, [grouped(first), grouped(second)]))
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
    let (sign, whole) = (sign_before(cx, last.span, operand), last.span.to(infix.row));
    let message = format!("this `{}` might be inside the `{}`, or after it", cx.text(infix.op.span), cx.quote(sign));
    let ways =
        [whole, operand].map(|inside| vec![Edit::replace(between(sign, operand), "("), Edit::after(inside, ")")]);
    Some(either(cx, Diagnostic::error(whole, message), whole, ways))
}

/// `∑(y - f)²`, `x²^3`. A product of powers is the power of the product, so `∏(x)²` has one meaning.
pub fn unclear_power(cx: &Context, base: &Expr, span: Span) -> Option<Diagnostic> {
    let (message, opening) = match &base.kind {
        ExprKind::Reduce { reducer: Reducer::Sum, arguments, parenthesised: true } if arguments.len() == 1 => {
            let terms = Span { start: base.span.start + cx.text(base.span).find('(')? as u32, ..base.span };
            let gap = between(sign_before(cx, base.span, terms), terms);
            ("this might be a sum of powers, or a power of the sum", Edit::replace(gap, "("))
        }
        ExprKind::Power { exponent, superscript: true, .. } => {
            let opening = Edit::replace(exponent.span, format!("^({}", lowered(cx.text(exponent.span))));
            ("this might be a power of the exponent, or of the whole", opening)
        }
        _ => return None,
    };
    Some(either(
        cx,
        Diagnostic::error(span, message),
        span,
        [vec![opening, Edit::after(span, ")")], grouped(base.span)],
    ))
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
    let error = Diagnostic::error(span, format!("`{}` might be inside {what}, or multiply it", cx.quote(factor.span)));
    Some(either(cx, error, span, [grouped(operand.span), vec![Edit::before(factor.span, " × ")]]))
}

/// `h/6(a + b)`. A multiple of a constant, as in `/2π` and `/4π²`, is one number to every reader.
pub fn coefficient_after_slash(cx: &Context, infix: &Infix) -> Option<Diagnostic> {
    let (whole, factor) = coefficient(&infix.right).filter(|_| infix.op.kind == Kind::Binary(BinaryOp::Divide))?;
    let base = if let ExprKind::Power { base, .. } = &factor.kind { base } else { factor };
    if matches!(&base.kind, ExprKind::Name(name) if matches!(&**name, "π" | "pi" | "e" | "im")) {
        return None;
    }
    let error = Diagnostic::error(whole, format!("`{}` might divide, or multiply", cx.quote(factor.span)));
    let multiplies = vec![Edit::before(infix.span, "("), Edit::before(factor.span, ") × ")];
    Some(either(cx, error, infix.span, [grouped(infix.right.span), multiplies]))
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
    let (term, sign) = (cx.quote(loose), cx.quote(sign_before(cx, span, binders.span)));
    let message = format!("`{term}` mentions no index, so it might be inside the `{sign}`, or after it");
    let ways = [grouped(body.span), grouped(Span { end: kept.span.end, ..span })];
    Some(either(cx, Diagnostic::error(loose, message), span, ways))
}

/// `∑ i, j ∈ 0..<n: e`, which on paper gives the range to both.
pub fn shared_range(cx: &Context, binders: &[Binder]) -> Option<Diagnostic> {
    binders.windows(2).find_map(|pair| {
        let [Binder { pattern: bare, source: None }, Binder { pattern: next, source: Some(source) }] = pair else {
            return None;
        };
        (!mentions(source, &|name| binds(bare, name))).then(|| {
            let (span, name, range) = (bare.span.to(source.span), cx.quote(bare.span), cx.quote(source.span));
            let message = format!("`{name}` might range over `{range}` too, or over the axes that it indexes");
            let shared = vec![Edit::after(bare.span, format!(" ∈ {}", cx.text(source.span)))];
            let last =
                vec![Edit::replace(Span { end: next.span.start, ..span }, ""), Edit::after(span, format!(", {name}"))];
            either(cx, Diagnostic::error(span, message), span, [shared, last])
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
    let closed_early = grouped(Span { end: kept.span.end, ..span });
    Some(either(cx, Diagnostic::error(last.span, message), span, [closed_early, grouped(last.span)]))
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
    let sign = ["∂", "∂²", "∂³"].get(below.wrapping_sub(1)).map_or(format!("∂^{below} "), |&sign| sign.to_owned());
    let (error, matching) =
        (Diagnostic::error(span, message), vec![Edit::replace(Span { end: subject.start, ..span }, sign)]);
    if above == 1 && last.end < span.end {
        return either(cx, error, span, [matching, grouped(Span { end: last.end, ..span })]);
    }
    let (text, fix) = respelled(cx, span, matching);
    error.help(format!("for order {below} write `{text}`")).fixes([fix])
}
