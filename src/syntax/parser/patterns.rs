//! What introduces names: patterns, binders and parameters, and the types that they may be given.

use chumsky::prelude::*;

use super::context::Context;
use super::refusals;
use super::rule::{Build, Rule, after, expect, first_of, list, name, nested, steps};
use crate::diagnostic::{Diagnostic, Edit};
use crate::syntax::token::{Bracket, FOR_ALL, IN, Kind};
use crate::syntax::tree::{Binder, Binders, Expr, Parameter, Pattern, PatternKind, Type, TypeKind};

/// Never declines. What is missing is an empty tuple, which binds nothing.
pub fn pattern<'s>() -> Rule<'s, Pattern> {
    recursive(|pattern| {
        let pattern: Rule<Pattern> = pattern.boxed();
        let single = steps(|reader| {
            let name = reader.name("a name").name;
            Some(if name.is_empty() { PatternKind::Tuple(Vec::new()) } else { PatternKind::Name(name) })
        });
        let tuple = list(Bracket::Round, &pattern).build(|cx, mut parts, span| {
            let only_grouped = parts.len() == 1 && !cx.text(span).contains(',');
            if only_grouped { parts.remove(0).kind } else { PatternKind::Tuple(parts) }
        });
        let array = list(Bracket::Square, &pattern).map(PatternKind::Array).boxed();
        let record = list(Bracket::Curly, &name("the name of a field")).map(PatternKind::Record).boxed();
        let any = first_of([tuple, array, record, single]).build(|_, kind, span| Pattern { kind, span });
        nested(any, |span| Pattern { kind: PatternKind::Tuple(Vec::new()), span })
    })
    .boxed()
}

/// Never declines.
pub fn binders<'s>(expr: &Rule<'s, Expr>) -> Rule<'s, Binders> {
    let binder = pattern().then(after(IN, expr)).map(|(pattern, source)| Binder { pattern, source }).boxed();
    let filter = after(Kind::Where, expr);
    steps(move |reader| {
        let start = reader.at();
        let mut items = Vec::new();
        while items.is_empty() || reader.eat(Kind::Comma).or_else(|| reader.eat(FOR_ALL)).is_some() {
            let item = reader.run(&binder)?;
            if item.source.is_none() && !matches!(item.pattern.kind, PatternKind::Name(_)) {
                reader.expected("`∈`");
            }
            items.push(item);
        }
        if let Some(error) = refusals::shared_range(reader.cx(), &items) {
            reader.cx().give_up(error);
        }
        let filter = reader.run(&filter)?.map(Box::new);
        Some(Binders { items, filter, span: reader.span_since(start) })
    })
}

/// Only a reduction can take a range from the axes that its body indexes.
pub fn require_sources(cx: &mut Context, binders: &Binders) {
    if let Some(Binder { pattern, .. }) = binders.items.iter().find(|binder| binder.source.is_none()) {
        let name = cx.quote(pattern.span);
        let error = Diagnostic::error(pattern.span, format!("`{name}` has nothing to range over"));
        cx.give_up(error.help(format!("write `{name} ∈ 0..<n`, or `{name} ∈ items`")));
    }
}

/// Never declines.
pub fn annotation<'s>(expr: &Rule<'s, Expr>) -> Rule<'s, Type> {
    recursive(|inner| {
        let inner = inner.boxed();
        let field = name("the name of a field").then_ignore(expect(Kind::Colon, "`:` and a type")).then(inner.clone());
        let record = list(Bracket::Curly, &field.boxed()).map(TypeKind::Record).boxed();
        let tuple = list(Bracket::Round, &inner).map(TypeKind::Tuple).boxed();
        let named = name("a type").map(|name| TypeKind::Named(name.name)).boxed();
        let element = first_of([record, tuple, named]).build(|_, kind, span| Type { kind, span });
        let any = element.then(list(Bracket::Square, expr).or_not()).build(|_, (element, sizes), span| match sizes {
            Some(sizes) => Type { kind: TypeKind::Array { element: Box::new(element), sizes }, span },
            None => element,
        });
        nested(any, |span| Type { kind: TypeKind::Tuple(Vec::new()), span })
    })
    .boxed()
}

/// Never declines.
pub fn parameter<'s>(expr: &Rule<'s, Expr>) -> Rule<'s, Parameter> {
    let (annotation, expr) = (after(Kind::Colon, &annotation(expr)), expr.clone());
    steps(move |reader| {
        let name = reader.name("the name of a parameter");
        let annotation = reader.run(&annotation)?;
        let sign = matches!(reader.kind(), Kind::Define | Kind::Equals).then(|| reader.advance());
        let default = sign.and_then(|_| reader.run(&expr));
        if let Some((sign, default)) = sign.zip(default.as_ref()).filter(|(sign, _)| sign.kind == Kind::Equals) {
            let cx = reader.cx();
            let error = Diagnostic::error(sign.span, "a default is given with `:=`");
            cx.report(refusals::instead(cx, error, name.span.to(default.span), vec![Edit::replace(sign.span, ":=")]));
        }
        Some(Parameter { name, annotation, default })
    })
}
