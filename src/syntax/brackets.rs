//! Balances the brackets, so that no later stage meets one without its partner, and joins the lines inside them.

use super::lookahead::starts_statement;
use super::token::{Bracket, Kind, Token, slice};
use crate::diagnostic::Diagnostic;

/// A missing bracket is supplied, with an `Error` before it. A `Line` is kept only outside brackets, or right inside
/// braces.
pub fn balance(text: &str, mut tokens: Vec<Token>, diagnostics: &mut Vec<Diagnostic>) -> Vec<Token> {
    let closed = pair(text, &mut tokens, diagnostics);
    let mut out: Vec<Token> = Vec::with_capacity(tokens.len());
    let mut open: Vec<(usize, Bracket, u16)> = Vec::new();
    let mut indent = 0;
    for (at, &token) in tokens.iter().enumerate() {
        let mut reported = false;
        while let Some(&(opener, bracket, opener_indent)) = open.last().filter(|&&(opener, ..)| !closed[opener]) {
            let ends_here = match token.kind {
                Kind::Line(width) => {
                    width <= opener_indent || bracket != Bracket::Curly && starts_statement(&tokens[at + 1..])
                }
                Kind::Define | Kind::Update(_) => bracket != Bracket::Curly,
                Kind::Close(_) | Kind::FormatCode | Kind::EndOfFile => true,
                _ => false,
            };
            let Some(&last) = out.last().filter(|_| ends_here) else { break };
            if !std::mem::replace(&mut reported, true) && last.kind != Kind::Error {
                let span = tokens[opener].span;
                let error = Diagnostic::error(span, format!("this `{}` is never closed", slice(text, span)));
                diagnostics.push(error.help(format!("add a `{}`", bracket.closer())));
            }
            out.extend([last.after(Kind::Error), last.after(Kind::Close(bracket))]);
            open.pop();
        }
        match token.kind {
            Kind::Open(bracket) => open.push((at, bracket, indent)),
            Kind::Close(_) => drop(open.pop()),
            Kind::Line(width) => {
                indent = width;
                if open.last().is_some_and(|&(_, bracket, _)| bracket != Bracket::Curly) {
                    continue;
                }
            }
            _ => {}
        }
        out.push(token);
    }
    out
}

/// Says for each opening bracket whether it is closed. A closing one that has no partner becomes an `Error`, or if it
/// is only of the wrong shape, the right one.
fn pair(text: &str, tokens: &mut [Token], diagnostics: &mut Vec<Diagnostic>) -> Vec<bool> {
    /// How many unclosed brackets a closing one looks past.
    const REACH: usize = 16;
    let mut closed = vec![false; tokens.len()];
    let mut open: Vec<(usize, Bracket)> = Vec::new();
    let mut strays = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let shape = match token.kind {
            Kind::Open(bracket) => {
                open.push((at, bracket));
                continue;
            }
            Kind::Close(bracket) => bracket,
            _ => continue,
        };
        // The lexer pairs the holes of a text, and nothing inside one closes anything outside.
        let reach = if shape == Bracket::Hole { open.len() } else { REACH };
        let mut nearest = open.iter().enumerate().rev().take(reach);
        let found = nearest.find(|(_, (_, bracket))| [shape, Bracket::Hole].contains(bracket));
        if let Some((depth, &(opener, _))) = found.filter(|(_, (_, bracket))| *bracket == shape) {
            closed[opener] = true;
            open.truncate(depth);
            continue;
        }
        strays.push((at, open.last().copied()));
    }
    for (at, innermost) in strays {
        let (span, written) = (tokens[at].span, slice(text, tokens[at].span));
        if let Some((opener, bracket)) = innermost.filter(|&(opener, _)| !closed[opener]) {
            let error = Diagnostic::error(span, format!("expected `{}`, found `{written}`", bracket.closer()));
            diagnostics.push(error.note(tokens[opener].span, "to close this"));
            closed[opener] = true;
            tokens[at].kind = Kind::Close(bracket);
        } else {
            diagnostics.push(Diagnostic::error(span, format!("this `{written}` closes nothing")));
            tokens[at].kind = Kind::Error;
        }
    }
    closed
}
