//! Runs of statements: the file, bodies, braces and blocks.

use super::context::Within;
use super::rule::{Reader, Rule, steps};
use super::thrown_away::settle;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::token::{Bracket, Kind};
use crate::syntax::tree::{Body, Expr, ExprKind, Ident, Stmt, StmtKind};

/// A statement without marks or documentation.
pub fn plain(span: Span, kind: StmtKind) -> Stmt {
    Stmt { kind, span, marks: Vec::new(), doc: None }
}

fn inside<'s, T>(reader: &mut Reader<'_, 's, '_>, within: Within, rule: &Rule<'s, T>) -> Option<T> {
    let outer = std::mem::replace(&mut reader.cx().within, within);
    let read = reader.run(rule);
    reader.cx().within = outer;
    read
}

fn at_block_end(reader: &mut Reader) -> bool {
    let next = reader.peek(1).kind;
    reader.kind() == Kind::BlockMark && next != Kind::BlockMark && reader.cx().ends_statement(next)
}

/// Statements, up to the end of what encloses them.
pub fn sequence<'s>(statement: &Rule<'s, Stmt>) -> Rule<'s, Vec<Stmt>> {
    let statement = statement.clone();
    steps(move |reader| {
        let within = reader.cx().within;
        let mut statements = Vec::new();
        let mut after_comma = false;
        loop {
            match reader.kind() {
                Kind::EndOfLine | Kind::Semicolon => {}
                Kind::Comma if within.braces => after_comma = true,
                Kind::Dedent | Kind::Close(_) | Kind::EndOfFile => return Some(statements),
                Kind::BlockMark if at_block_end(reader) => {
                    if within.block {
                        return Some(statements);
                    }
                    let error = Diagnostic::error(reader.peek(0).span, "this `|||` closes no block");
                    reader.cx().diagnostics.push(error.help("a block opens with `||| name |||`"));
                }
                _ => {
                    let read = reader.run(&statement)?;
                    let among_commas = std::mem::take(&mut after_comma) || reader.kind() == Kind::Comma;
                    statements.push(if within.record && among_commas { bare_field(read) } else { read });
                    continue;
                }
            }
            reader.advance();
        }
    })
}

fn bare_field(statement: Stmt) -> Stmt {
    let StmtKind::Expr(value @ Expr { kind: ExprKind::Name(name), span }) = &statement.kind else { return statement };
    let kind = StmtKind::Field { name: Ident { name: name.clone(), span: *span }, value: value.clone() };
    Stmt { kind, ..statement }
}

/// `{…}` as a value.
pub fn braces<'s>(statement: &Rule<'s, Stmt>) -> Rule<'s, Expr> {
    let sequence = sequence(statement);
    steps(move |reader| {
        let start = reader.at();
        reader.eat(Kind::Open(Bracket::Curly))?;
        let mut statements = inside(reader, Within { braces: true, record: true, ..Within::default() }, &sequence)?;
        reader.close(Bracket::Curly);
        // Braces that were never closed may hold any part of what was meant.
        let last = reader.at() - 1;
        let closer = reader.cx().token(last).span;
        reader.cx().broken |= closer.start == closer.end;
        settle(reader.cx(), &mut statements, true);
        Some(Expr { kind: ExprKind::Braces(statements), span: reader.span_since(start) })
    })
}

/// Deeper lines.
pub fn indented<'s>(statement: &Rule<'s, Stmt>) -> Rule<'s, Vec<Stmt>> {
    let sequence = sequence(statement);
    steps(move |reader| {
        reader.eat(Kind::Indent)?;
        let within = Within { braces: reader.cx().within.braces, ..Within::default() };
        let statements = inside(reader, within, &sequence);
        reader.advance();
        statements
    })
}

/// A body, and whether the header before it was free of errors.
pub struct Headed {
    pub body: Body,
    pub sound: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Header {
    If,
    Else,
    Loop,
    Function,
}

/// The end of a header, and its body. Never declines.
pub fn body<'s>(statement: &Rule<'s, Stmt>, header: Header) -> Rule<'s, Headed> {
    let (indented, statement) = (indented(statement), statement.clone());
    let rest_of_line = steps(move |reader| {
        let mut statements = Vec::new();
        while !reader.at_statement_end() {
            statements.push(reader.run(&statement)?);
            if braced_body(&mut statements, header).is_some() {
                break;
            }
            while reader.eat(Kind::Semicolon).is_some() {}
        }
        Some(statements)
    });
    steps(move |reader| {
        if reader.eat(Kind::Then).is_none() {
            reader.expected(if header == Header::If { "`→` or `:`" } else { "`:`" });
            reader.skip_until(&|kind| matches!(kind, Kind::Then | Kind::Indent | Kind::EndOfLine));
            reader.eat(Kind::Then);
        }
        let sound = !reader.cx().broken;
        let start = reader.at();
        let outer = reader.cx().within;
        let within =
            Within { record: false, block: false, line_of_if: outer.line_of_if || header == Header::If, ..outer };
        let mut statements = reader.run(&indented).or_else(|| inside(reader, within, &rest_of_line))?;
        if statements.is_empty() {
            statements.push(plain(reader.expected("a body, on this line or indented below,"), StmtKind::Error));
        }
        reader.cx().broken = false;
        if let Some(inner) = braced_body(&mut statements, header)
            && reader.cx().token(start).kind != Kind::Indent
        {
            statements = std::mem::take(inner);
        }
        Some(Headed { body: Body { statements, span: reader.span_since(start) }, sound })
    })
}

/// The statements within, if all that follows a header is a pair of braces that are its body.
fn braced_body(statements: &mut [Stmt], header: Header) -> Option<&mut Vec<Stmt>> {
    let [Stmt { kind: StmtKind::Expr(Expr { kind: ExprKind::Braces(inner), .. }), .. }] = statements else {
        return None;
    };
    (!is_record(inner, header)).then_some(inner)
}

/// Whether braces after a header can only be a record. A function's body would have to end in a value.
fn is_record(statements: &[Stmt], header: Header) -> bool {
    let ends_in_binding = statements.last().is_none_or(|last| matches!(last.kind, StmtKind::Bind { .. }));
    header == Header::Function && ends_in_binding
        || statements.iter().any(|statement| matches!(statement.kind, StmtKind::Field { .. }))
}

/// `||| name |||` … `|||`
pub fn block<'s>(statement: &Rule<'s, Stmt>) -> Rule<'s, StmtKind> {
    let sequence = sequence(statement);
    steps(move |reader| {
        let opener = reader.at();
        reader.eat(Kind::BlockMark)?;
        let name = reader.name("the name of a block");
        if reader.eat(Kind::BlockMark).is_none() {
            reader.expected("`|||`");
        }
        let sound = !std::mem::take(&mut reader.cx().broken);
        if !sound {
            reader.skip_until(&|kind| kind == Kind::EndOfLine);
        }
        let (header, start) = (reader.span_since(opener), reader.at());
        let within = Within { block: true, braces: reader.cx().within.braces, ..Within::default() };
        let statements = inside(reader, within, &sequence)?;
        let body = Body { statements, span: reader.span_since(start) };
        if reader.eat(Kind::BlockMark).is_none() && sound {
            let error = Diagnostic::error(header, format!("the block `{}` is never closed", name.name));
            reader.cx().report(error.help("end it with a line that holds only `|||`"));
        }
        Some(StmtKind::Block { name, body })
    })
}
