//! From laid-out tokens to the tree.
//!
//! A rule either declines within its first few tokens or succeeds. Where something is missing it reports that, goes on
//! as if it were there, and stays silent for the rest of the statement. So nothing is parsed twice.

mod bindings;
mod bodies;
mod calculus;
mod context;
mod expected;
mod mentions;
mod operands;
mod operators;
mod patterns;
mod refusals;
mod rule;
mod statements;
mod thrown_away;

use std::sync::Arc;

use chumsky::extra::SimpleState;
use chumsky::prelude::*;
use rustc_hash::FxHashMap;

use self::context::Context;
use super::token::{Kind, Token};
use super::tree::Stmt;
use crate::diagnostic::Diagnostic;

pub fn parse(
    text: &str,
    tokens: &[Token],
    docs: FxHashMap<u32, Arc<str>>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Stmt> {
    let statement = recursive(|statement| {
        let statement = statement.boxed();
        let expr = recursive(|expr| operators::expression(&expr.boxed(), &statement)).boxed();
        statements::statement(&statement, &expr)
    });
    let file = bodies::sequence(&statement.boxed()).then_ignore(rule::token(Kind::EndOfFile));
    let mut context = SimpleState(Context::new(text, tokens, docs));
    let statements = file.parse_with_state(tokens, &mut context).into_output();
    let mut statements = statements.expect("every rule succeeds, and brackets and indentation are balanced");
    thrown_away::settle(&mut context, &mut statements, false);
    diagnostics.append(&mut context.diagnostics);
    statements
}
