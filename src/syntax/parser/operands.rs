//! What operators work on: literals, brackets and binders, with their calls, indices and fields.

use std::sync::Arc;

use chumsky::prelude::*;

use super::context::{Context, error_at};
use super::operators::unary;
use super::rule::{Build, Reader, Rule, after, expect, first_of, list, missing_value, steps, token, token_if};
use super::{bodies, calculus, patterns, refusals};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::literals;
use crate::syntax::lookahead::stage_op;
use crate::syntax::token::{Bracket, FOR_ALL, Form, Kind};
use crate::syntax::tree::*;

/// Never declines. `arithmetic` is an expression of `+` and tighter operators.
pub fn operand<'s>(expr: &Rule<'s, Expr>, arithmetic: &Rule<'s, Expr>, statement: &Rule<'s, Stmt>) -> Rule<'s, Expr> {
    let arguments = list(Bracket::Round, &argument(expr));
    let subscripts = subscripts(&subscript(expr));
    let round = round(expr);
    let binders = patterns::binders(expr);
    let reducer = steps(|reader| match reader.advance().kind {
        Kind::Reducer(reducer) => Some(reducer),
        _ => None,
    });
    let nameable = with_suffixes(first_of([steps(simple), round.clone(), missing_value()]), &arguments, &subscripts);
    let atom = first_of([
        steps(simple),
        round.clone(),
        square(expr, &binders),
        text(expr),
        bodies::braces(statement),
        enclosed(expr, Kind::AbsOpen, Kind::AbsClose, "`|`", UnaryOp::Abs),
        enclosed(expr, Kind::NormOpen, Kind::NormClose, "`‖`", UnaryOp::Norm),
        rounded(expr, Bracket::Floor, UnaryOp::Floor),
        rounded(expr, Bracket::Ceil, UnaryOp::Ceil),
        token(Kind::Root).ignore_then(round.clone()).expr(|operand| unary(UnaryOp::Root, operand)),
        reducer.then(arguments.clone()).expr(|(reducer, arguments)| ExprKind::Reduce {
            reducer,
            arguments,
            parenthesised: true,
        }),
        reduction(expr, &binders),
        shorthand(&round),
        conditional(expr),
        lambda(expr),
        steps(pipeline),
        calculus::derivative(&nameable),
        calculus::gradient(&round),
        calculus::integral(expr, arithmetic),
        missing_value(),
    ]);
    with_suffixes(atom, &arguments, &subscripts)
}

/// A value of one token.
pub fn simple(reader: &mut Reader) -> Option<Expr> {
    let token = reader.peek(0);
    let (span, cx) = (token.span, reader.cx());
    let kind = match token.kind {
        Kind::Name => Ok(ExprKind::Name(cx.ident(span).name)),
        Kind::Infinity => Ok(ExprKind::Name("∞".into())),
        Kind::Int => literals::integer(cx.text(span), span),
        Kind::Float => literals::float(cx.text(span), span),
        Kind::Duration => literals::duration(cx.text(span), span),
        _ => return None,
    };
    reader.advance();
    Some(literal(reader.cx(), kind, span))
}

fn literal(cx: &mut Context, kind: Result<ExprKind, Diagnostic>, span: Span) -> Expr {
    kind.map_or_else(|error| cx.refuse(span, error), |kind| Expr { kind, span })
}

fn with_suffixes<'s>(
    atom: Rule<'s, Expr>,
    arguments: &Rule<'s, Vec<Argument>>,
    subscripts: &Rule<'s, Vec<Subscript>>,
) -> Rule<'s, Expr> {
    let (arguments, subscripts) = (arguments.clone(), subscripts.clone());
    steps(move |reader| {
        let start = reader.at();
        let mut expr = reader.run(&atom)?;
        loop {
            let kind = match reader.kind() {
                Kind::Open(Bracket::Round) => {
                    ExprKind::Call { callee: Box::new(expr), arguments: reader.run(&arguments)? }
                }
                Kind::Open(Bracket::Square) => {
                    ExprKind::Index { base: Box::new(expr), subscripts: reader.run(&subscripts)? }
                }
                Kind::Dot => ExprKind::Field { base: Box::new(expr), name: field(reader)? },
                Kind::Transpose => reader.eat(Kind::Transpose).map(|_| unary(UnaryOp::Transpose, expr))?,
                Kind::Dagger => reader.eat(Kind::Dagger).map(|_| unary(UnaryOp::Adjoint, expr))?,
                Kind::Superscript => {
                    let (raised, cx) = (reader.advance().span, reader.cx());
                    let exponent = literal(cx, literals::superscript(cx.text(raised), raised), raised);
                    let span = expr.span.to(raised);
                    power(cx, expr, exponent, true, span).kind
                }
                _ => return Some(expr),
            };
            let span = reader.span_since(start);
            expr = reader.cx().chained(Expr { kind, span });
        }
    })
}

/// `.name`
pub fn field(reader: &mut Reader) -> Option<Ident> {
    reader.eat(Kind::Dot).map(|_| reader.name("the name of a field"))
}

/// `name`, or `name.field.field`.
pub fn path(reader: &mut Reader, what: &str) -> Expr {
    let Ident { name, span } = reader.name(what);
    let mut path = Expr { kind: ExprKind::Name(name), span };
    while let Some(name) = field(reader) {
        let span = span.to(name.span);
        path = reader.cx().chained(Expr { kind: ExprKind::Field { base: Box::new(path), name }, span });
    }
    path
}

pub fn power(cx: &mut Context, base: Expr, exponent: Expr, superscript: bool, span: Span) -> Expr {
    match refusals::unclear_power(cx, &base, span)
        .or_else(|| refusals::coefficient_after(cx, "a power", span, &exponent))
    {
        Some(error) => cx.refuse(span, error),
        None => {
            Expr { kind: ExprKind::Power { base: Box::new(base), exponent: Box::new(exponent), superscript }, span }
        }
    }
}

fn argument<'s>(expr: &Rule<'s, Expr>) -> Rule<'s, Argument> {
    let expr = expr.clone();
    steps(move |reader| {
        let (first, second) = (reader.peek(0), reader.peek(1));
        if first.kind != Kind::Name || !matches!(second.kind, Kind::Colon | Kind::Equals | Kind::Define) {
            return Some(Argument { name: None, value: reader.run(&expr)? });
        }
        reader.advance();
        reader.advance();
        let (name, value, cx) = (first.span, reader.run(&expr)?, reader.cx());
        if second.kind == Kind::Colon {
            return Some(Argument { name: Some(cx.ident(name)), value });
        }
        // Whether it was named is in doubt, and with that the whole call.
        cx.give_up(refusals::named_argument(cx, name, second, value.span));
        Some(Argument { name: None, value: error_at(name.to(value.span)) })
    })
}

pub fn subscript<'s>(expr: &Rule<'s, Expr>) -> Rule<'s, Subscript> {
    let expr = expr.clone();
    steps(move |reader| {
        let first = reader.at();
        let start = if reader.kind() == Kind::Colon { None } else { Some(reader.run(&expr)?) };
        if reader.kind() != Kind::Colon {
            return start.map(Subscript::At);
        }
        let mut bound = || {
            reader.eat(Kind::Colon)?;
            let given = !matches!(reader.kind(), Kind::Colon | Kind::Comma | Kind::Close(_));
            given.then(|| reader.run(&expr).map(Box::new))?
        };
        let (end, step) = (bound(), bound());
        Some(Subscript::Slice { start: start.map(Box::new), end, step, span: reader.span_since(first) })
    })
}

pub fn subscripts<'s>(subscript: &Rule<'s, Subscript>) -> Rule<'s, Vec<Subscript>> {
    list(Bracket::Square, subscript).build(|cx, subscripts, span| {
        if subscripts.is_empty() {
            cx.give_up(Diagnostic::error(span, "expected an index in these brackets"));
        }
        subscripts
    })
}

/// `(e)`, or a tuple.
fn round<'s>(expr: &Rule<'s, Expr>) -> Rule<'s, Expr> {
    let items = list(Bracket::Round, expr);
    steps(move |reader| {
        let start = reader.at();
        let mut items = reader.run(&items)?;
        let (end, span) = (reader.at(), reader.span_since(start));
        let kind = match items.len() {
            1 if reader.cx().token(end - 2).kind != Kind::Comma => ExprKind::Paren(Box::new(items.pop()?)),
            _ => ExprKind::Tuple(items),
        };
        Some(Expr { kind, span })
    })
}

/// An array or a comprehension.
fn square<'s>(expr: &Rule<'s, Expr>, binders: &Rule<'s, Binders>) -> Rule<'s, Expr> {
    let item = expr.clone().then(after(FOR_ALL, binders)).boxed();
    list(Bracket::Square, &item).build(|cx, mut items, span| {
        let alone = items.len() == 1;
        let kind = match items.pop_if(|(_, binders)| binders.is_some()) {
            Some((element, Some(binders))) if alone => {
                patterns::require_sources(cx, &binders);
                ExprKind::Comprehension { element: Box::new(element), binders }
            }
            None if items.iter().all(|(_, binders)| binders.is_none()) => {
                ExprKind::Array(items.into_iter().map(|(item, _)| item).collect())
            }
            _ => {
                let error = Diagnostic::error(span, "an array that is built with `∀` has one item before the `∀`");
                return cx.refuse(span, error.help("for pairs write `[(a, b) ∀ …]`, and to join arrays use `concat`"));
            }
        };
        Expr { kind, span }
    })
}

fn enclosed<'s>(expr: &Rule<'s, Expr>, open: Kind, close: Kind, what: &'static str, op: UnaryOp) -> Rule<'s, Expr> {
    expr.clone().delimited_by(token(open), expect(close, what)).expr(move |operand| unary(op, operand))
}

fn rounded<'s>(expr: &Rule<'s, Expr>, bracket: Bracket, op: UnaryOp) -> Rule<'s, Expr> {
    let close = steps(move |reader| {
        reader.close(bracket);
        Some(())
    });
    expr.clone().delimited_by(token(Kind::Open(bracket)), close).expr(move |operand| unary(op, operand))
}

pub fn characters<'s>() -> Rule<'s, String> {
    token(Kind::Characters).build(|cx, span, _| {
        literals::characters(cx.text(span), span).map_err(|error| cx.give_up(error)).unwrap_or_default()
    })
}

fn text<'s>(expr: &Rule<'s, Expr>) -> Rule<'s, Expr> {
    let expr = expr.clone();
    let hole = steps(move |reader| {
        reader.eat(Kind::Open(Bracket::Hole))?;
        let value = reader.run(&expr)?;
        let format = reader.eat(Kind::FormatCode).map(|span| FormatCode { code: reader.cx().text(span).into(), span });
        reader.close(Bracket::Hole);
        Some(TextPart::Value { value, format })
    });
    let parts = first_of([characters().map(TextPart::Literal).boxed(), hole]).repeated().collect();
    parts.delimited_by(token(Kind::Open(Bracket::Text)), token(Kind::Close(Bracket::Text))).expr(ExprKind::Text)
}

fn reduction<'s>(expr: &Rule<'s, Expr>, binders: &Rule<'s, Binders>) -> Rule<'s, Expr> {
    let (expr, binders) = (expr.clone(), binders.clone());
    steps(move |reader| {
        let start = reader.at();
        let Kind::Ahead(Form::Binder(reducer)) = reader.advance().kind else { return None };
        reader.advance();
        let binders = reader.run(&binders)?;
        reader.expect(Kind::Colon, "`:`");
        let body = Box::new(reader.run(&expr)?);
        let (span, cx) = (reader.span_since(start), reader.cx());
        Some(match refusals::term_without_index(cx, reducer, &binders, &body, span) {
            Some(error) => cx.refuse(span, error),
            None => Expr { kind: ExprKind::Reduction { reducer, binders, body, shorthand: false }, span },
        })
    })
}

/// `∑∀agents(agent.mass)`
fn shorthand<'s>(round: &Rule<'s, Expr>) -> Rule<'s, Expr> {
    let round = round.clone();
    steps(move |reader| {
        let start = reader.at();
        let Kind::Ahead(Form::Shorthand(reducer)) = reader.advance().kind else { return None };
        reader.advance();
        reader.advance();
        let source = path(reader, "a name");
        let plural = reader.span_since(reader.at() - 1);
        let body = Box::new(reader.run(&round).unwrap_or_else(|| error_at(reader.expected("`(`"))));
        let (span, cx) = (reader.span_since(start), reader.cx());
        let name = cx.ident(plural).name;
        let Some(item) = name.strip_suffix('s').filter(|item| !item.is_empty()) else {
            let help = format!("name it: `∑ item ∈ {}: …`", cx.quote(source.span));
            let error =
                Diagnostic::error(plural, format!("`{name}` is not a name and an `s`, so its item has no name"));
            return Some(cx.refuse(span, error.help(help)));
        };
        let pattern = Pattern { kind: PatternKind::Name(item.into()), span: plural };
        let binders =
            Binders { span: source.span, items: vec![Binder { pattern, source: Some(source) }], filter: None };
        Some(Expr { kind: ExprKind::Reduction { reducer, binders, body, shorthand: true }, span })
    })
}

fn conditional<'s>(expr: &Rule<'s, Expr>) -> Rule<'s, Expr> {
    let arrow = || token_if(|kind| matches!(kind, Kind::Arrow | Kind::Colon)).ignored();
    let condition = expr.clone().delimited_by(token(Kind::If), arrow().or(expect(Kind::Arrow, "`→`"))).boxed();
    let otherwise = expect(Kind::Else, "`ELSE`").ignore_then(arrow().or_not()).ignore_then(expr.clone()).boxed();
    condition.then(expr.clone()).then(otherwise).expr(|((condition, then), otherwise)| ExprKind::If {
        condition: Box::new(condition),
        then: Box::new(then),
        otherwise: Box::new(otherwise),
    })
}

fn lambda<'s>(expr: &Rule<'s, Expr>) -> Rule<'s, Expr> {
    let parameter = patterns::parameter(expr);
    let parameters = first_of([list(Bracket::Round, &parameter), parameter.map(|only| vec![only]).boxed()]);
    let head = parameters.delimited_by(token(Kind::Ahead(Form::Lambda)), expect(Kind::MapsTo, "`↦`")).boxed();
    head.then(expr.clone()).build(|_, (parameters, value), span| {
        let body = Body { span: value.span, statements: vec![bodies::plain(value.span, StmtKind::Expr(value))] };
        Expr { kind: ExprKind::Lambda(Arc::new(Function { parameters, body, span })), span }
    })
}

fn pipeline(reader: &mut Reader) -> Option<Expr> {
    let first = reader.eat(Kind::Ahead(Form::Pipeline))?;
    let mut stages = Vec::new();
    loop {
        let start = reader.at();
        let each = std::iter::from_fn(|| reader.eat(FOR_ALL)).count();
        let op = stage_op(reader.advance().kind)?;
        stages.push(Stage { each, op, span: reader.span_since(start) });
        let next = reader.advance();
        if next.kind == Kind::PipelineEnd {
            return Some(Expr { kind: ExprKind::Pipeline(stages), span: first.to(next.span) });
        }
    }
}
