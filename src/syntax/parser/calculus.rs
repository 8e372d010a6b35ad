//! Derivatives and integrals.

use chumsky::prelude::*;

use super::context::{Context, error_at};
use super::operands::path;
use super::operators::unary;
use super::refusals;
use super::rule::{Build, Reader, Rule, first_of, list, nested, steps, token};
use crate::diagnostic::Diagnostic;
use crate::syntax::literals;
use crate::syntax::names::{name_length, normalize};
use crate::syntax::token::{Bracket, Form, Kind, Token};
use crate::syntax::tree::{BinaryOp, Expr, ExprKind, Ident, Integral, UnaryOp};

const MAX_ORDER: u64 = 16;

/// `∂y/∂x`. `subject` reads the `y`.
pub fn derivative<'s>(subject: &Rule<'s, Expr>) -> Rule<'s, Expr> {
    let subject = subject.clone();
    let one = steps(|reader| Some(path(reader, "the name of a variable")));
    let variable = first_of([list(Bracket::Square, &one).expr(ExprKind::Array), one]);
    steps(move |reader| {
        let start = reader.at();
        reader.eat(Kind::Partial)?;
        let above = order(reader);
        if !matches!(reader.kind(), Kind::Name | Kind::Open(Bracket::Round)) {
            return Some(error_at(reader.expected("a name, a call or a value in parentheses")));
        }
        let of = Box::new(reader.run(&subject)?);
        if let ExprKind::Power { .. } = of.kind {
            let error = Diagnostic::error(of.span, "a power after `∂` needs parentheses");
            let help =
                format!("write `∂({})`; the order of a derivative goes on the sign: `∂²`", reader.cx().quote(of.span));
            reader.cx().give_up(error.help(help));
        }
        if [reader.kind(), reader.peek(1).kind] != [Kind::Binary(BinaryOp::Divide), Kind::Partial] {
            return Some(error_at(reader.expected("`/∂` and a variable")));
        }
        reader.advance();
        let mut by = Vec::new();
        let mut last = of.span;
        while reader.eat(Kind::Partial).is_some() {
            let variable = reader.run(&variable)?;
            last = variable.span;
            by.extend(std::iter::repeat_n(variable, order(reader)));
        }
        let (span, cx) = (reader.span_since(start), reader.cx());
        Some(match by.len() == above {
            true => Expr { kind: ExprKind::Derivative { of, by }, span },
            false => cx.refuse(span, refusals::unequal_orders(cx, span, of.span, last, [above, by.len()])),
        })
    })
}

/// The `²` or `^2` after a `∂` or its variable. Without one it is 1.
fn order(reader: &mut Reader) -> usize {
    let written = match [0, 1].map(|ahead| reader.peek(ahead).kind) {
        [Kind::Superscript, _] => reader.advance(),
        [Kind::Caret, Kind::Int | Kind::Ahead(Form::Coefficient)] => {
            reader.advance();
            reader.eat(Kind::Ahead(Form::Coefficient));
            reader.advance()
        }
        _ => return 1,
    };
    match literals::superscript(reader.cx().text(written.span), written.span) {
        Ok(ExprKind::Int(order @ 1..=MAX_ORDER)) => order as usize,
        _ => {
            let error = Diagnostic::error(written.span, format!("the order of a derivative is from 1 to {MAX_ORDER}"));
            reader.cx().give_up(error.help("for a power of the derivative, put it in parentheses"));
            1
        }
    }
}

/// `∇f`
pub fn gradient<'s>(round: &Rule<'s, Expr>) -> Rule<'s, Expr> {
    recursive(|gradient| {
        let named = steps(|reader| Some(path(reader, "a function")));
        let function = nested(first_of([gradient.boxed(), round.clone(), named]), error_at);
        token(Kind::Nabla).ignore_then(function).expr(|function| unary(UnaryOp::Gradient, function))
    })
    .boxed()
}

/// The `x` of a token that is `dx`.
pub fn variable(cx: &Context, token: Token) -> Option<Ident> {
    let rest =
        cx.text(token.span).strip_prefix('d').filter(|rest| token.kind == Kind::Name && name_length(rest) > 0)?;
    Some(Ident { name: normalize(rest), span: token.span })
}

pub fn integral<'s>(expr: &Rule<'s, Expr>, arithmetic: &Rule<'s, Expr>) -> Rule<'s, Expr> {
    let (expr, arithmetic) = (expr.clone(), arithmetic.clone());
    steps(move |reader| {
        let start = reader.at();
        reader.eat(Kind::Integral)?;
        reader.cx().integrands += 1;
        let integrand = reader.run(&expr)?;
        reader.cx().integrands -= 1;
        let differential = reader.peek(0);
        let Some(variable) = variable(reader.cx(), differential) else {
            return Some(error_at(reader.expected("a differential such as `dx`")));
        };
        reader.advance();
        let mut limits = None;
        if reader.eat(Kind::From).is_some() {
            let lower = reader.run(&arithmetic)?;
            reader.expect(Kind::To, "`to` and the upper limit");
            limits = Some((lower, reader.run(&arithmetic)?));
        }
        let tolerance = reader.eat(Kind::Within).and_then(|_| reader.run(&arithmetic));
        let integral = Integral { integrand, variable, limits, tolerance };
        let (span, cx) = (reader.span_since(start), reader.cx());
        Some(match refusals::unclear_end_of_integral(cx, &integral, span) {
            Some(error) => cx.refuse(span, error),
            None => Expr { kind: ExprKind::Integral(Box::new(integral)), span },
        })
    })
}
