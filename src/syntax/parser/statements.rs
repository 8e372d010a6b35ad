//! One statement, and recovery from an error in it.

use chumsky::prelude::*;

use super::bindings::{self, bind_to_error};
use super::bodies::{self, Headed, Header, body};
use super::context::{Context, error_at};
use super::rule::{Build, Reader, Rule, after, first_of, name, nested, steps, token};
use super::{operands, patterns};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::token::{Bracket, FOR_ALL, Kind};
use crate::syntax::tree::*;

/// Never declines, and takes at least one token unless it stands at the end of a statement.
pub fn statement<'s>(statement: &Rule<'s, Stmt>, expr: &Rule<'s, Expr>) -> Rule<'s, Stmt> {
    let label = steps(|reader| Some(reader.eat(Kind::Name).map(|span| reader.cx().ident(span))));
    let repeat = token(Kind::Loop).ignore_then(label.clone()).then(body(statement, Header::Loop));
    let while_loop = token(Kind::While).ignore_then(expr.clone()).then(body(statement, Header::Loop));
    let assertion = token(Kind::Assert).ignore_then(expr.clone()).then(after(Kind::Comma, expr));
    let form = first_of([
        bindings::binding(expr),
        bindings::assignment(expr),
        bindings::function(expr, statement),
        bindings::field(expr),
        bindings::input(expr),
        branches(expr, statement),
        for_loop(expr, statement),
        while_loop.build(|_, (condition, Headed { body, sound }), _| StmtKind::While {
            condition: trusted(condition, sound),
            body,
        }),
        repeat.build(|_, (label, Headed { body, .. }), _| StmtKind::Loop { label, body }),
        token(Kind::Break).ignore_then(label).map(|label| StmtKind::Break { label }).boxed(),
        token(Kind::Continue).map(|_| StmtKind::Continue).boxed(),
        returned(expr),
        values(Kind::Print, expr, StmtKind::Print),
        values(Kind::Await, expr, StmtKind::Await),
        assertion.map(|(condition, message)| StmtKind::Assert { condition, message }).boxed(),
        token(Kind::Use).ignore_then(module()).map(StmtKind::Use).boxed(),
        token(Kind::Precision).ignore_then(name("`f32` or `f64`")).map(StmtKind::Precision).boxed(),
        bodies::block(statement),
        // The body of a header that was past recognising.
        bodies::indented(statement).map(|_| StmtKind::Error).boxed(),
        steps(stray_else),
        expr.clone().map(StmtKind::Expr).boxed(),
    ]);
    let form = nested(form, |_| StmtKind::Error);
    steps(move |reader| {
        let (start, cx) = (reader.at(), reader.cx());
        let outer = cx.broken;
        cx.broken = cx.already_reported(start);
        let mut marks: Vec<Mark> = std::iter::from_fn(|| mark(reader)).collect();
        let mut kind = reader.run(&form)?;
        let untouched = reader.at() == start;
        finish(reader, untouched);
        let (span, cx) = (reader.span_since(start), reader.cx());
        if cx.broken {
            kind = salvaged(kind, span);
        }
        if !matches!(
            kind,
            StmtKind::Bind { .. } | StmtKind::Store { .. } | StmtKind::Function { .. } | StmtKind::Field { .. }
        ) {
            misplaced(cx, &std::mem::take(&mut marks));
        }
        (cx.broken, cx.after_wreck) = (outer, matches!(kind, StmtKind::Error));
        Some(Stmt { kind, span, marks, doc: cx.docs.remove(&span.start) })
    })
}

fn mark(reader: &mut Reader) -> Option<Mark> {
    let Kind::Mark(kind) = reader.kind() else { return None };
    Some(Mark { kind, span: reader.advance().span })
}

fn misplaced(cx: &mut Context, marks: &[Mark]) {
    if let Some(&Mark { span, .. }) = marks.first() {
        let mark = cx.text(span);
        let error = Diagnostic::error(span, format!("`{mark}` marks a binding, and this is not one"));
        cx.report(error.help(format!("put it where the name is bound: `{mark} name := value`")));
    }
}

/// Goes to the end of the statement, reporting whatever stands before it.
fn finish(reader: &mut Reader, untouched: bool) {
    let (broken, within) = (reader.cx().broken, reader.cx().within);
    let own_else = broken && !within.line_of_if && reader.kind() == Kind::Else;
    if reader.at_statement_end() && !own_else && !untouched {
        return;
    }
    reader.expected("the end of the statement");
    if untouched {
        return reader.skip_until(&|kind| kind == Kind::EndOfLine);
    }
    reader.skip_until(&|kind| {
        matches!(kind, Kind::EndOfLine | Kind::Semicolon | Kind::Indent | Kind::BlockMark)
            || kind == Kind::Comma && within.braces
    });
}

/// What can be kept of a statement with an error in it: the names that it binds.
fn salvaged(kind: StmtKind, span: Span) -> StmtKind {
    match kind {
        StmtKind::Bind { pattern, .. } => StmtKind::Bind { pattern, annotation: None, value: error_at(span) },
        StmtKind::Store { place, .. } => bind_to_error(place.root, span),
        StmtKind::Field { name, .. } => StmtKind::Field { name, value: error_at(span) },
        StmtKind::Input { name, .. } if !name.name.is_empty() => {
            StmtKind::Input { name, annotation: None, default: Some(error_at(span)) }
        }
        StmtKind::Return(_) => StmtKind::Return(Some(error_at(span))),
        StmtKind::Break { .. } | StmtKind::Function { .. } | StmtKind::Block { .. } | StmtKind::If { .. } => kind,
        StmtKind::For { .. } | StmtKind::While { .. } | StmtKind::Loop { .. } => kind,
        _ => StmtKind::Error,
    }
}

fn trusted(expr: Expr, sound: bool) -> Expr {
    if sound { expr } else { error_at(expr.span) }
}

fn stray_else(reader: &mut Reader) -> Option<StmtKind> {
    let error = Diagnostic::error(reader.eat(Kind::Else)?, "this `ELSE` follows no `IF`");
    // The statement before may have been meant for its `IF`.
    reader.cx().broken |= reader.cx().after_wreck;
    reader.cx().give_up(error.help("it goes on the line of its `IF`, or lines up with that line"));
    Some(StmtKind::Error)
}

fn branches<'s>(expr: &Rule<'s, Expr>, statement: &Rule<'s, Stmt>) -> Rule<'s, StmtKind> {
    let branch = token(Kind::If).ignore_then(expr.clone()).then(body(statement, Header::If));
    let branch =
        branch.build(|_, (condition, Headed { body, sound }), _| Branch { condition: trusted(condition, sound), body });
    let last = body(statement, Header::Else);
    steps(move |reader| {
        let mut branches = vec![reader.run(&branch)?];
        loop {
            if !reader.cx().within.line_of_if && reader.peek(1).kind == Kind::Else {
                reader.eat(Kind::EndOfLine);
            }
            if reader.eat(Kind::Else).is_none() {
                return Some(StmtKind::If { branches, otherwise: None });
            }
            if reader.kind() != Kind::If {
                return Some(StmtKind::If { branches, otherwise: Some(reader.run(&last)?.body) });
            }
            branches.push(reader.run(&branch)?);
        }
    })
}

fn for_loop<'s>(expr: &Rule<'s, Expr>, statement: &Rule<'s, Stmt>) -> Rule<'s, StmtKind> {
    let header = token(FOR_ALL).ignore_then(patterns::binders(expr)).then(steps(hint).or_not()).boxed();
    header.then(body(statement, Header::Loop)).build(|cx, ((mut binders, hint), Headed { body, sound }), _| {
        let may_be_quantifier = matches!(body.statements[..], [Stmt { kind: StmtKind::Expr(_), .. }]);
        if sound && !may_be_quantifier {
            patterns::require_sources(cx, &binders);
        }
        if !sound || cx.broken {
            binders.filter = None;
            binders.items.iter_mut().for_each(|binder| binder.source = Some(error_at(binders.span)));
        }
        StmtKind::For { binders, hint, body }
    })
}

fn hint(reader: &mut Reader) -> Option<LoopHint> {
    let start = reader.at();
    reader.eat(Kind::Open(Bracket::Curly))?;
    let word = reader.peek(0).span;
    let word = reader.cx().text(word);
    if matches!(word, "PARALLEL" | "PARALLEL_GPU" | "CUDA_PARALLEL") {
        reader.advance();
    } else {
        reader.expected("`PARALLEL`, `PARALLEL_GPU` or `CUDA_PARALLEL`");
    }
    reader.close(Bracket::Curly);
    Some(LoopHint { prefer_gpu: word != "PARALLEL", span: reader.span_since(start) })
}

fn returned<'s>(expr: &Rule<'s, Expr>) -> Rule<'s, StmtKind> {
    let expr = expr.clone();
    steps(move |reader| {
        reader.eat(Kind::Return)?;
        Some(StmtKind::Return(if reader.at_statement_end() { None } else { reader.run(&expr) }))
    })
}

/// A keyword, and any number of values.
fn values<'s>(keyword: Kind, expr: &Rule<'s, Expr>, make: fn(Vec<Expr>) -> StmtKind) -> Rule<'s, StmtKind> {
    let expr = expr.clone();
    steps(move |reader| {
        reader.eat(keyword)?;
        let mut values = Vec::new();
        while if values.is_empty() { !reader.at_statement_end() } else { reader.eat(Kind::Comma).is_some() } {
            values.push(reader.run(&expr)?);
        }
        Some(make(values))
    })
}

fn module<'s>() -> Rule<'s, Module> {
    let path = operands::characters().delimited_by(token(Kind::Open(Bracket::Text)), token(Kind::Close(Bracket::Text)));
    let standard = name("the name of a module, or a plain path in quotes,").map(Module::Standard).boxed();
    first_of([path.build(|_, path, span| Module::File { path, span }), standard])
}
