//! The pieces that rules are made of. Every rule is boxed, which keeps chumsky's types, and so build times, small.

use chumsky::Boxed;
use chumsky::extra::{Full, SimpleState};
use chumsky::input::InputRef;
use chumsky::prelude::*;

use super::context::{Context, MAX_NESTING, error_at};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::token::{Bracket, Kind, Token};
use crate::syntax::tree::{Expr, ExprKind, Ident};

type Tokens<'s> = &'s [Token];
type Extra<'s> = Full<EmptyErr, SimpleState<Context<'s>>, ()>;
pub type Rule<'s, T> = Boxed<'s, 's, Tokens<'s>, T, Extra<'s>>;

/// The input, for a rule that is clearer as a few steps than as combinators.
pub struct Reader<'a, 's: 'p, 'p>(&'a mut InputRef<'s, 'p, Tokens<'s>, Extra<'s>>);

impl<'s> Reader<'_, 's, '_> {
    pub fn cx(&mut self) -> &mut Context<'s> {
        self.0.state()
    }

    pub fn at(&self) -> usize {
        *self.0.cursor().inner()
    }

    pub fn peek(&mut self, ahead: usize) -> Token {
        let at = self.at() + ahead;
        self.cx().token(at)
    }

    pub fn kind(&mut self) -> Kind {
        self.peek(0).kind
    }

    pub fn advance(&mut self) -> Token {
        let token = self.peek(0);
        self.0.skip();
        token
    }

    pub fn eat(&mut self, kind: Kind) -> Option<Span> {
        (self.kind() == kind).then(|| self.advance().span)
    }

    pub fn run<T>(&mut self, rule: &Rule<'s, T>) -> Option<T> {
        self.0.parse(rule).ok()
    }

    pub fn span_since(&mut self, start: usize) -> Span {
        let end = self.at();
        self.cx().span(start..end)
    }

    /// Reports that `what` is missing here, and gives the empty span where it would be.
    pub fn expected(&mut self, what: &str) -> Span {
        let at = self.at();
        self.cx().expected(at, what);
        self.span_since(at)
    }

    pub fn expect(&mut self, kind: Kind, what: &str) {
        if self.eat(kind).is_none() {
            self.expected(what);
        }
    }

    pub fn name(&mut self, what: &str) -> Ident {
        let span = self.eat(Kind::Name).unwrap_or_else(|| self.expected(what));
        self.cx().ident(span)
    }

    pub fn at_statement_end(&mut self) -> bool {
        let kind = self.kind();
        self.cx().ends_statement(kind)
    }

    /// Steps over whole brackets and bodies, up to a token that `stop` accepts or the end of what encloses them.
    pub fn skip_until(&mut self, stop: &dyn Fn(Kind) -> bool) {
        let mut depth = 0;
        loop {
            match self.kind() {
                kind if depth == 0 && stop(kind) => return,
                Kind::Close(_) | Kind::Dedent if depth == 0 => return,
                Kind::EndOfFile => return,
                Kind::Open(_) | Kind::Indent => depth += 1,
                Kind::Close(_) | Kind::Dedent => depth -= 1,
                _ => {}
            }
            self.advance();
        }
    }

    /// Takes the closing bracket, after whatever should not stand before it.
    pub fn close(&mut self, bracket: Bracket) {
        if self.eat(Kind::Close(bracket)).is_none() {
            self.expected(&format!("`{}`", bracket.closer()));
            self.skip_until(&|_| false);
            self.advance();
        }
    }
}

/// A rule that declines by returning `None`.
pub fn steps<'s, T: 's>(read: impl Fn(&mut Reader<'_, 's, '_>) -> Option<T> + 's) -> Rule<'s, T> {
    // Boxed here, so that chumsky's code is made once for each `T` and not for each rule.
    type Read<'s, T> = Box<dyn Fn(&mut Reader<'_, 's, '_>) -> Option<T> + 's>;
    fn erased<'s, T: 's>(read: Read<'s, T>) -> Rule<'s, T> {
        custom(move |input| read(&mut Reader(input)).ok_or(EmptyErr::default())).boxed()
    }
    erased(Box::new(read))
}

pub fn token<'s>(kind: Kind) -> Rule<'s, Span> {
    steps(move |reader| reader.eat(kind))
}

pub fn token_if<'s>(accepts: fn(Kind) -> bool) -> Rule<'s, Token> {
    steps(move |reader| accepts(reader.kind()).then(|| reader.advance()))
}

pub fn expect<'s>(kind: Kind, what: &'static str) -> Rule<'s, ()> {
    steps(move |reader| {
        reader.expect(kind, what);
        Some(())
    })
}

pub fn name<'s>(what: &'static str) -> Rule<'s, Ident> {
    steps(move |reader| Some(reader.name(what)))
}

/// `rule`, if a `kind` comes first.
pub fn after<'s, T: 's>(kind: Kind, rule: &Rule<'s, T>) -> Rule<'s, Option<T>> {
    token(kind).ignore_then(rule.clone()).or_not().boxed()
}

/// The first that does not decline.
pub fn first_of<'s, T: 's>(rules: impl Into<Vec<Rule<'s, T>>>) -> Rule<'s, T> {
    choice(rules.into()).boxed()
}

/// Items in brackets, parted by commas, or in braces by lines too.
pub fn list<'s, T: 's>(bracket: Bracket, item: &Rule<'s, T>) -> Rule<'s, Vec<T>> {
    let item = item.clone();
    steps(move |reader| {
        reader.eat(Kind::Open(bracket))?;
        let mut items = Vec::new();
        let mut parted = true;
        loop {
            parted |= reader.eat(Kind::EndOfLine).is_some();
            if !parted || reader.kind() == Kind::Close(bracket) {
                break;
            }
            items.push(reader.run(&item)?);
            parted = reader.eat(Kind::Comma).is_some();
        }
        if reader.kind() != Kind::Close(bracket) {
            reader.expected(&format!("`,` or `{}`", bracket.closer()));
        }
        reader.close(bracket);
        Some(items)
    })
}

/// Counts a rule that may contain itself. Too deep in, it reports that and gives `instead`.
pub fn nested<'s, T: 's>(rule: Rule<'s, T>, instead: fn(Span) -> T) -> Rule<'s, T> {
    steps(move |reader| {
        if reader.cx().nesting == MAX_NESTING {
            let span = reader.peek(0).span;
            let error = Diagnostic::error(span, format!("this is nested more than {MAX_NESTING} deep"));
            reader.cx().give_up(error.help("give the inner parts names"));
            return Some(instead(span));
        }
        reader.cx().nesting += 1;
        let result = stacker::maybe_grow(256 << 10, 4 << 20, || reader.run(&rule));
        reader.cx().nesting -= 1;
        result
    })
}

pub trait Build<'s, T>: Parser<'s, Tokens<'s>, T, Extra<'s>> + Sized + 's {
    /// Makes a node of what was read, and its span.
    fn build<U: 's>(self, make: impl Fn(&mut Context<'s>, T, Span) -> U + 's) -> Rule<'s, U>
    where
        T: 's,
    {
        let rule = self.boxed();
        steps(move |reader| {
            let start = reader.at();
            let read = reader.run(&rule)?;
            let span = reader.span_since(start);
            Some(make(reader.cx(), read, span))
        })
    }

    fn expr(self, make: impl Fn(T) -> ExprKind + 's) -> Rule<'s, Expr>
    where
        T: 's,
    {
        self.build(move |_, read, span| Expr { kind: make(read), span })
    }
}

impl<'s, T, P: Parser<'s, Tokens<'s>, T, Extra<'s>> + 's> Build<'s, T> for P {}

/// Ends a choice of expressions.
pub fn missing_value<'s>() -> Rule<'s, Expr> {
    steps(|reader| Some(error_at(reader.expected("a value"))))
}
