//! The statements that bind or change a name.

use std::sync::Arc;

use chumsky::prelude::*;

use super::bodies::{Headed, Header, body};
use super::context::error_at;
use super::rule::{Build, Reader, Rule, after, first_of, list, name, steps, token};
use super::thrown_away::settle;
use super::{operands, patterns, refusals};
use crate::diagnostic::{Diagnostic, Edit};
use crate::source::Span;
use crate::syntax::token::{Bracket, Form, IN, Kind};
use crate::syntax::tree::*;

/// Binds `name` to something that has been reported, so that its uses are not.
pub fn bind_to_error(name: Ident, span: Span) -> StmtKind {
    let pattern = Pattern { kind: PatternKind::Name(name.name), span: name.span };
    StmtKind::Bind { pattern, annotation: None, value: error_at(span) }
}

pub fn binding<'s>(expr: &Rule<'s, Expr>) -> Rule<'s, StmtKind> {
    let (pattern, annotation, expr) =
        (patterns::pattern(), after(Kind::Colon, &patterns::annotation(expr)), expr.clone());
    steps(move |reader| {
        reader.eat(Kind::Ahead(Form::Binding))?;
        let start = reader.at();
        let mut parts = vec![reader.run(&pattern)?];
        while !reader.cx().within.braces && reader.eat(Kind::Comma).is_some() {
            parts.push(reader.run(&pattern)?);
        }
        let span = reader.span_since(start);
        let pattern = if parts.len() == 1 { parts.pop()? } else { ungrouped(reader, parts, span) };
        let annotation = reader.run(&annotation)?;
        let equals = reader.eat(Kind::Equals);
        if equals.is_none() {
            reader.expect(Kind::Define, "`:=` and a value");
        }
        let value = reader.run(&expr)?;
        if let Some(equals) = equals {
            let cx = reader.cx();
            cx.report(refusals::equals_for_binding(cx, span.to(value.span), equals));
        }
        Some(StmtKind::Bind { pattern, annotation, value })
    })
}

/// `a, b := e`
fn ungrouped(reader: &mut Reader, parts: Vec<Pattern>, span: Span) -> Pattern {
    let help = format!("write `({}) := …`", reader.cx().quote(span));
    reader.cx().give_up(Diagnostic::error(span, "several names are bound in parentheses").help(help));
    Pattern { kind: PatternKind::Tuple(parts), span }
}

/// A store or an update.
pub fn assignment<'s>(expr: &Rule<'s, Expr>) -> Rule<'s, StmtKind> {
    let index = token(Kind::Name).then_ignore(token(IN)).build(|cx, name, _| cx.ident(name));
    let ranged = index.then(expr.clone()).map(|(index, range)| Subscript::Ranged { index, range }).boxed();
    let subscripts = operands::subscripts(&first_of([ranged, operands::subscript(expr)]));
    let step = first_of([
        steps(operands::field).map(Step::Field).boxed(),
        subscripts.build(|_, subscripts, span| Step::Index(subscripts, span)),
    ]);
    let place =
        name("a name").then(step.repeated().collect()).build(|_, (root, steps), span| Place { root, steps, span });
    let expr = expr.clone();
    steps(move |reader| {
        reader.eat(Kind::Ahead(Form::Assignment))?;
        let place = reader.run(&place)?;
        Some(match reader.advance().kind {
            Kind::Update(op) => StmtKind::Update { place, op, value: reader.run(&expr)? },
            _ => StmtKind::Store { place, value: reader.run(&expr)? },
        })
    })
}

pub fn function<'s>(expr: &Rule<'s, Expr>, statement: &Rule<'s, Stmt>) -> Rule<'s, StmtKind> {
    let name = token(Kind::Ahead(Form::Function)).ignore_then(name("a name"));
    let head = name.then(list(Bracket::Round, &patterns::parameter(expr))).boxed();
    head.then(body(statement, Header::Function)).build(|cx, ((name, parameters), Headed { mut body, sound }), span| {
        settle(cx, &mut body.statements, true);
        match sound {
            true => StmtKind::Function { name, function: Arc::new(Function { parameters, body, span }) },
            false => bind_to_error(name, span),
        }
    })
}

/// `name: e`, in braces.
pub fn field<'s>(expr: &Rule<'s, Expr>) -> Rule<'s, StmtKind> {
    let expr = expr.clone();
    steps(move |reader| {
        let name = reader.eat(Kind::Name).filter(|_| reader.cx().within.record)?;
        reader.eat(Kind::Colon)?;
        Some(StmtKind::Field { name: reader.cx().ident(name), value: reader.run(&expr)? })
    })
}

pub fn input<'s>(expr: &Rule<'s, Expr>) -> Rule<'s, StmtKind> {
    let (annotation, expr) = (after(Kind::Colon, &patterns::annotation(expr)), expr.clone());
    steps(move |reader| {
        let keyword = reader.eat(Kind::Input)?;
        let name = reader.name("the name of an input");
        let annotation = reader.run(&annotation)?;
        let sign = matches!(reader.kind(), Kind::Arrow | Kind::Define | Kind::Equals).then(|| reader.advance());
        let default = sign.and_then(|_| reader.run(&expr));
        if annotation.is_none() && default.is_none() {
            reader.expected("`→` and a default, or `:` and a type,");
        }
        if let Some((sign, default)) = sign.zip(default.as_ref()).filter(|(sign, _)| sign.kind != Kind::Arrow) {
            let cx = reader.cx();
            let error = Diagnostic::error(sign.span, "the default of an input is given with `→`");
            cx.report(refusals::instead(cx, error, keyword.to(default.span), vec![Edit::replace(sign.span, "→")]));
        }
        Some(StmtKind::Input { name, annotation, default })
    })
}
