//! What a loop's body binds and changes, as far as its syntax says.

use crate::check::mentions::{bare_name, expr_reads, statement_reads};
use crate::source::Span;
use crate::syntax::tree::{Binder, Body, Expr, ExprKind, Ident, MarkKind, Name, Pattern, PatternKind, Stmt, StmtKind};

#[derive(Clone, Copy)]
pub struct Write<'t> {
    pub name: &'t Name,
    /// The place as written, such as `h[k]`.
    pub span: Span,
    /// Whether it is `name := …`, rather than an update.
    pub is_binding: bool,
}

/// A variable, or a field of one, that a loop ranges over and writes its changed items back to.
pub struct Home<'t> {
    pub root: &'t Name,
    pub fields: Vec<&'t Ident>,
}

pub fn in_statements(statements: &[Stmt]) -> Vec<Write<'_>> {
    statements.iter().flat_map(in_statement).collect()
}

pub fn writes_to(body: &Body, name: &Name) -> bool {
    in_statements(&body.statements).iter().any(|write| write.name == name)
}

fn in_statement(statement: &Stmt) -> Vec<Write<'_>> {
    let binding = |(name, span)| Write { name, span, is_binding: true };
    match &statement.kind {
        StmtKind::Bind { pattern, .. } => pattern.names().into_iter().map(binding).collect(),
        StmtKind::Store { place, .. } | StmtKind::Update { place, .. } => {
            vec![Write { name: &place.root.name, span: place.span, is_binding: false }]
        }
        StmtKind::Function { name, .. } => vec![binding((&name.name, name.span))],
        StmtKind::If { branches, otherwise } => {
            let bodies = branches.iter().map(|branch| &branch.body).chain(otherwise);
            bodies.flat_map(|body| in_statements(&body.statements)).collect()
        }
        StmtKind::For { binders, body, .. } => in_for(&binders.items, body),
        StmtKind::While { body, .. } | StmtKind::Loop { body, .. } => in_statements(&body.statements),
        StmtKind::Block { name, body } => {
            let exported = exported(&body.statements).into_iter().map(|write| Write { is_binding: true, ..write });
            exported.chain([binding((&name.name, name.span))]).collect()
        }
        _ => Vec::new(),
    }
}

/// The bindings of a block that are marked `⬆`.
fn exported(statements: &[Stmt]) -> Vec<Write<'_>> {
    fn of_statement(statement: &Stmt) -> Vec<Write<'_>> {
        match &statement.kind {
            StmtKind::If { branches, otherwise } => {
                let bodies = branches.iter().map(|branch| &branch.body).chain(otherwise);
                bodies.flat_map(|body| exported(&body.statements)).collect()
            }
            StmtKind::For { body, .. } | StmtKind::While { body, .. } | StmtKind::Loop { body, .. } => {
                exported(&body.statements)
            }
            _ if statement.marks.iter().any(|mark| mark.kind == MarkKind::Export) => in_statement(statement),
            _ => Vec::new(),
        }
    }
    statements.iter().flat_map(of_statement).collect()
}

/// The writes of a `∀`. A write to a part of an item is one to the item's home.
pub fn in_for<'t>(binders: &'t [Binder], body: &'t Body) -> Vec<Write<'t>> {
    let Some((binder, inner)) = binders.split_first() else { return in_statements(&body.statements) };
    let (items, homes) = (binder.pattern.names(), homes(binder));
    let outside = |write: Write<'t>| match items.iter().any(|(item, _)| *item == write.name) {
        false => Some(write),
        true if write.is_binding => None,
        true => homes.iter().find(|(item, _)| *item == write.name).map(|(_, home)| Write { name: home.root, ..write }),
    };
    in_for(inner, body).into_iter().filter_map(outside).collect()
}

/// Each name of a binder's pattern that is an item of a variable or of a field, through `zip` and `enumerate` too.
pub fn homes(binder: &Binder) -> Vec<(&Name, Home<'_>)> {
    binder.source.as_ref().map_or(Vec::new(), |source| homes_in(&binder.pattern, source))
}

fn homes_in<'t>(pattern: &'t Pattern, source: &'t Expr) -> Vec<(&'t Name, Home<'t>)> {
    match (&pattern.kind, &source.kind) {
        (_, ExprKind::Paren(inner)) => homes_in(pattern, inner),
        (PatternKind::Name(name), _) => home(source).map(|home| (name, home)).into_iter().collect(),
        (PatternKind::Tuple(items), ExprKind::Call { callee, arguments }) => {
            let items = match bare_name(callee).map(|name| &**name) {
                Some("zip") => &items[..],
                Some("enumerate") => items.get(1..2).unwrap_or_default(),
                _ => &[],
            };
            items.iter().zip(arguments).flat_map(|(item, argument)| homes_in(item, &argument.value)).collect()
        }
        _ => Vec::new(),
    }
}

fn home(source: &Expr) -> Option<Home<'_>> {
    match &source.kind {
        ExprKind::Name(root) => Some(Home { root, fields: Vec::new() }),
        ExprKind::Field { base, name } => {
            let mut home = home(base)?;
            home.fields.push(name);
            Some(home)
        }
        _ => None,
    }
}

/// Whether the statements may read `name` before they have bound it, or `None` if they may do neither.
/// `defines` says whether a store such as `C[i, j] := …` makes the whole array.
pub fn reads_first(statements: &[Stmt], name: &str, defines: &dyn Fn(&Stmt) -> bool) -> Option<bool> {
    statements.iter().find_map(|statement| match &statement.kind {
        StmtKind::Store { place, value } if &*place.root.name == name && defines(statement) => {
            Some(expr_reads(value, name))
        }
        StmtKind::If { branches, otherwise } => {
            let bodies = branches.iter().map(|branch| &branch.body).chain(otherwise);
            let answers: Vec<Option<bool>> = bodies.map(|body| reads_first(&body.statements, name, defines)).collect();
            if answers.contains(&Some(true)) || branches.iter().any(|branch| expr_reads(&branch.condition, name)) {
                return Some(true);
            }
            (otherwise.is_some() && !answers.contains(&None)).then_some(false)
        }
        StmtKind::For { binders, body, .. } => {
            let header = binders.items.iter().filter_map(|binder| binder.source.as_ref());
            if header.into_iter().any(|source| expr_reads(source, name)) {
                return Some(true);
            }
            let items = binders.items.iter().flat_map(|binder| binder.pattern.names());
            if items.into_iter().any(|(item, _)| &**item == name) {
                return None;
            }
            let filter_reads = binders.filter.as_ref().is_some_and(|filter| expr_reads(filter, name));
            if filter_reads { Some(true) } else { reads_first(&body.statements, name, defines) }
        }
        StmtKind::While { condition, .. } if expr_reads(condition, name) => Some(true),
        StmtKind::While { body, .. } => reads_first(&body.statements, name, defines).filter(|&reads| reads),
        StmtKind::Loop { body, .. } => reads_first(&body.statements, name, defines),
        _ if statement_reads(statement, name) => Some(true),
        _ => in_statement(statement).iter().any(|write| &**write.name == name).then_some(false),
    })
}
