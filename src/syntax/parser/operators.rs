//! The levels of precedence, from `∨` down to `^`.

use chumsky::prelude::*;

use super::context::{Context, Height, error_at};
use super::rule::{Build, Reader, Rule, after, first_of, nested, steps, token, token_if};
use super::{calculus, operands, refusals};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::glyphs::reducer_named;
use crate::syntax::token::{Bracket, Form, Kind, Token};
use crate::syntax::tree::BinaryOp::*;
use crate::syntax::tree::{Argument, CompareOp, Comparison, Expr, ExprKind, Reducer, Stmt, UnaryOp};

/// Never declines.
pub fn expression<'s>(expr: &Rule<'s, Expr>, statement: &Rule<'s, Stmt>) -> Rule<'s, Expr> {
    let arithmetic = recursive(|arithmetic| {
        let operand = operands::operand(expr, &arithmetic.boxed(), statement);
        let prefixed = recursive(|inner| nested(prefixed(&inner.boxed(), &operand), error_at)).boxed();
        let products = level(prefixed, |kind| matches!(kind, Kind::Binary(op) if op.is_product()), product);
        level(measured(products), |kind| matches!(kind, Kind::Binary(Add | Subtract | Union)), binary)
    });
    let ranges = level(arithmetic.boxed(), is_range_or_bits, range_or_bits);
    let comparisons = level(ranges, is_comparison, comparison);
    let negations = recursive(|negation| {
        let not = token(Kind::Not).ignore_then(nested(negation.boxed(), error_at));
        first_of([not.expr(|operand| unary(UnaryOp::Not, operand)), comparisons])
    });
    let conjunctions = level(measured(negations.boxed()), |kind| kind == Kind::Binary(And), binary);
    measured(level(conjunctions, |kind| kind == Kind::Binary(Or), binary))
}

pub fn unary(op: UnaryOp, operand: Expr) -> ExprKind {
    ExprKind::Unary { op, operand: Box::new(operand) }
}

/// Keeps the operators of `rule` from counting towards those of its siblings.
fn measured<'s>(rule: Rule<'s, Expr>) -> Rule<'s, Expr> {
    steps(move |reader| {
        let outer = std::mem::take(&mut reader.cx().height);
        let expr = reader.run(&rule);
        let inner = reader.cx().height;
        let tallest_part = outer.tallest_part.max(inner.operators + inner.tallest_part);
        reader.cx().height = Height { tallest_part, ..outer };
        expr
    })
}

/// One operator with its operands, out of a row of operators of one level.
pub struct Infix {
    pub left: Expr,
    pub op: Token,
    pub right: Expr,
    /// From `left` to `right`.
    pub span: Span,
    /// The whole row.
    pub row: Span,
}

/// Operands with operators between them, grouped from the left.
fn level<'s>(
    operand: Rule<'s, Expr>,
    is_operator: fn(Kind) -> bool,
    join: fn(&mut Context, Infix) -> Expr,
) -> Rule<'s, Expr> {
    let rest = token_if(is_operator).then(operand.clone()).repeated().collect::<Vec<_>>().boxed();
    steps(move |reader| {
        let first = reader.run(&operand)?;
        if !is_operator(reader.kind()) {
            return Some(first);
        }
        let rest = reader.run(&rest)?;
        let row = first.span.to(rest.last()?.1.span);
        Some(rest.into_iter().fold(first, |left, (op, right)| {
            let span = left.span.to(right.span);
            let joined = join(reader.cx(), Infix { left, op, right, span, row });
            reader.cx().chained(joined)
        }))
    })
}

fn binary(_: &mut Context, Infix { left, op, right, span, .. }: Infix) -> Expr {
    let (left, right) = (Box::new(left), Box::new(right));
    let kind = match op.kind {
        Kind::Binary(kind) => ExprKind::Binary { op: kind, op_span: op.span, left, right },
        Kind::Approx => ExprKind::Approx { left, right, tolerance: None },
        kind => ExprKind::Range { start: left, end: right, inclusive: kind == Kind::Through },
    };
    Expr { kind, span }
}

fn product(cx: &mut Context, infix: Infix) -> Expr {
    match refusals::product_after_sum(cx, &infix).or_else(|| refusals::coefficient_after_slash(cx, &infix)) {
        Some(error) => cx.refuse(infix.span, error),
        None => binary(cx, infix),
    }
}

fn is_range_or_bits(kind: Kind) -> bool {
    matches!(kind, Kind::UpTo | Kind::Through | Kind::Dots) || matches!(kind, Kind::Binary(op) if op.is_bitwise())
}

fn range_or_bits(cx: &mut Context, infix: Infix) -> Expr {
    match refusals::unclear_range(cx, &infix).or_else(|| refusals::mixed_bits(cx, &infix)) {
        Some(error) => cx.refuse(infix.span, error),
        None => binary(cx, infix),
    }
}

fn is_comparison(kind: Kind) -> bool {
    matches!(kind, Kind::Compare(_) | Kind::Equals | Kind::Approx | Kind::PlusMinus)
        || matches!(kind, Kind::Binary(In | NotIn | Subset | Superset))
}

fn comparison(cx: &mut Context, mut infix: Infix) -> Expr {
    let (span, op_span) = (infix.span, infix.op.span);
    let order = match infix.op.kind {
        Kind::Compare(op) => Some(op),
        kind => (kind == Kind::Equals).then_some(CompareOp::Equal),
    };
    match (&mut infix.left.kind, order) {
        (ExprKind::Compare { rest, .. }, Some(op)) => rest.push(Comparison { op, op_span, right: infix.right }),
        (ExprKind::Approx { tolerance: tolerance @ None, .. }, _) if infix.op.kind == Kind::PlusMinus => {
            *tolerance = Some(Box::new(infix.right));
        }
        (ExprKind::Error, None) => {}
        _ if infix.op.kind == Kind::PlusMinus => {
            let error = Diagnostic::error(op_span, "`±` gives the tolerance of an `≈`, and there is none before it");
            return cx.refuse(span, error.help("write `a ≈ b ± tolerance`"));
        }
        (ExprKind::Compare { .. } | ExprKind::Approx { .. }, _)
        | (ExprKind::Binary { op: In | NotIn | Subset | Superset, .. }, _) => {
            let error = Diagnostic::error(op_span, format!("`{}` cannot follow this comparison", cx.text(op_span)));
            return cx.refuse(span, error.help("join the two with `∧`, or put one in parentheses"));
        }
        (_, Some(op)) => {
            let rest = vec![Comparison { op, op_span, right: infix.right }];
            return Expr { kind: ExprKind::Compare { first: Box::new(infix.left), rest }, span };
        }
        (_, None) => return binary(cx, infix),
    }
    Expr { span, ..infix.left }
}

/// Prefix operators, a number against a name, and powers.
fn prefixed<'s>(inner: &Rule<'s, Expr>, operand: &Rule<'s, Expr>) -> Rule<'s, Expr> {
    let power = operand.clone().then(after(Kind::Caret, inner)).build(|cx, (base, exponent), span| match exponent {
        Some(exponent) => operands::power(cx, base, exponent, false, span),
        None => base,
    });
    let signed = token_if(|kind| matches!(kind, Kind::Binary(Add | Subtract))).then(inner.clone());
    let signed = signed.expr(|(sign, operand)| {
        unary(if sign.kind == Kind::Binary(Add) { UnaryOp::Plus } else { UnaryOp::Negate }, operand)
    });
    let root_sign =
        steps(|reader| (reader.peek(1).kind != Kind::Open(Bracket::Round)).then(|| reader.eat(Kind::Root))?);
    let root = root_sign.ignore_then(inner.clone()).build(|cx, operand, span| {
        match refusals::coefficient_after(cx, "a root", span, &operand) {
            Some(error) => cx.refuse(span, error),
            None => Expr { kind: unary(UnaryOp::Root, operand), span },
        }
    });
    let reduced = steps(prefix_reducer).then(inner.clone()).expr(|(reducer, value)| ExprKind::Reduce {
        reducer,
        arguments: vec![Argument { name: None, value }],
        parenthesised: false,
    });
    first_of([signed, root, reduced, coefficient(&power), power])
}

/// The `∑` of `∑ x`, or the `max` of `max x`.
fn prefix_reducer(reader: &mut Reader) -> Option<Reducer> {
    let (first, next) = (reader.peek(0), reader.peek(1));
    let reducer = match (first.kind, next.kind) {
        (_, Kind::Open(Bracket::Round)) => return None,
        (Kind::Reducer(reducer @ (Reducer::Sum | Reducer::Product)), _) => reducer,
        (Kind::Name, Kind::Name) if reader.cx().integrands > 0 && calculus::variable(reader.cx(), next).is_some() => {
            return None;
        }
        (Kind::Name, Kind::Name | Kind::Root | Kind::AbsOpen | Kind::NormOpen) => {
            reducer_named(reader.cx().text(first.span))?
        }
        _ => return None,
    };
    reader.advance();
    Some(reducer)
}

fn coefficient<'s>(power: &Rule<'s, Expr>) -> Rule<'s, Expr> {
    let power = power.clone();
    steps(move |reader| {
        reader.eat(Kind::Ahead(Form::Coefficient))?;
        let number = operands::simple(reader)?;
        let next = reader.peek(0);
        if reader.peek(1).kind == Kind::From && calculus::variable(reader.cx(), next).is_some() {
            return Some(number);
        }
        let factor = reader.run(&power)?;
        let span = number.span.to(factor.span);
        Some(Expr { kind: ExprKind::Coefficient { number: Box::new(number), factor: Box::new(factor) }, span })
    })
}
