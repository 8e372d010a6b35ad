//! `∀`, `WHILE` and `⟲`.
//!
//! Every loop is first checked as a sequential one: each variable that it changes becomes a state, and the body is
//! checked again until their types settle. A `∀` whose turns then prove independent is rebuilt without the states.

mod carried;
mod fresh;
mod guarded;
mod parallel;
mod sequential;
mod slice;
mod turn;
mod verdict;
mod writes;

pub use carried::{Carried, MOST_PASSES, States};
pub use guarded::{Guarded, Moment};
pub use parallel::Update;

use super::checker::{Checked, Checker, Failed};
use super::flow::{Jump, OpenLoop};
use super::scope::{Held, Role};
use super::value::{Operand, Value};
use crate::ir::Id;
use crate::syntax::tree::{Binder, Binders, Body, Expr, Ident, LoopHint, Name, Reducer, Stmt, StmtKind};
use writes::Write;
pub use writes::writes_to;

/// The name under which a loop collects whether its filter kept each item. No program can spell it.
const KEPT: &str = " kept";

/// One loop of the IR. A `∀` has one for each binder.
struct Plan<'t> {
    open: OpenLoop,
    form: Form<'t>,
    /// What the body binds or changes, but for the loop's own items.
    writes: Vec<Write<'t>>,
    /// The same, with the items.
    own_writes: Vec<Write<'t>>,
    statements: &'t [Stmt],
}

impl Plan<'_> {
    fn changes_item(&self, item: &Name) -> bool {
        self.own_writes.iter().any(|write| write.name == item && !write.is_binding)
    }

    /// Whether the body binds this name anywhere, as an inner loop's item too.
    fn binds(&self, name: &Name) -> bool {
        super::mentions::binds(self.statements, name)
    }
}

enum Form<'t> {
    For {
        binder: &'t Binder,
        source: Operand,
        hint: Option<LoopHint>,
    },
    While(&'t Expr),
    /// `⟲`
    Repeat,
}

/// A `∀` statement.
struct ForAll<'t> {
    binders: &'t Binders,
    hint: Option<LoopHint>,
    body: &'t Body,
    id: u32,
}

/// Whether a body may be that of a quantifier.
fn is_one_expression(body: &Body) -> bool {
    match &body.statements[..] {
        [Stmt { kind: StmtKind::Expr(_), .. }] => true,
        [Stmt { kind: StmtKind::For { body, .. }, .. }] => is_one_expression(body),
        _ => false,
    }
}

impl Checker<'_> {
    /// A `∀` that starts a statement: a loop, or the quantifier, which has a value.
    pub fn for_statement(&mut self, binders: &Binders, hint: Option<LoopHint>, body: &Body) -> Checked<Value> {
        self.boundary.prefers_gpu |= hint.is_some_and(|hint| hint.prefer_gpu);
        let enclosed = &mut |this: &mut Self| this.enclosed(|this| this.statements(&body.statements, true));
        if is_one_expression(body) {
            let start = self.checkpoint();
            let sweep = self.sweep_binders(binders, enclosed)?;
            if self.scalar_bool(&sweep.result).is_some() {
                return self.reduce_terms(Reducer::All, &sweep.terms, &sweep.result);
            }
            self.rewind(&start);
        }
        let statement = ForAll { binders, hint, body, id: self.graph.unique() };
        let version = self.graph.unique();
        self.for_binder(&statement, 0)?;
        self.drop_filtered(version)?;
        Ok(Value::Nothing)
    }

    fn for_binder(&mut self, statement: &ForAll, level: usize) -> Checked<()> {
        let ForAll { binders, hint, body, .. } = *statement;
        let (binder, writes) = (&binders.items[level], writes::in_for(&binders.items[level..], body));
        let source = self.source(binder, None).inspect_err(|_| self.fail_all(&writes))?;
        let id = if level == 0 { statement.id } else { self.graph.unique() };
        let open = OpenLoop { label: None, id, statement: statement.id };
        let own_writes = writes::in_for(&binders.items[level + 1..], body);
        let plan =
            Plan { open, form: Form::For { binder, source, hint }, writes, own_writes, statements: &body.statements };
        let shadowed: Vec<_> =
            binder.pattern.names().into_iter().map(|(name, _)| (name, self.local(name).cloned())).collect();
        let outcome = self.run_loop(&plan, &mut |this| {
            if level + 1 < binders.items.len() {
                return this.for_binder(statement, level + 1);
            }
            if let Some(filter) = &binders.filter {
                let is_kept = this.condition(filter)?;
                this.define(&KEPT.into(), filter.span, Ok(is_kept.into()), Role::Plain);
                let is_left_out = this.graph.not(is_kept);
                this.jump_if(is_left_out, Jump::Skip(id), Ok(Value::Nothing));
            }
            this.statements(&body.statements, false).map(drop)
        });
        for (name, variable) in shadowed {
            match variable {
                Some(variable) => self.insert(name, variable),
                None => drop(self.remove(name)),
            }
        }
        outcome
    }

    /// Takes the turns that a filter left out from each name that was collected since `version`.
    fn drop_filtered(&mut self, version: u32) -> Checked<()> {
        let Some(kept) = self.local(KEPT).filter(|kept| kept.version > version).cloned() else { return Ok(()) };
        self.remove(KEPT);
        let is_new = |variable: &super::scope::Variable| variable.role == Role::Collected && variable.version > version;
        let collected = self.scope().in_order().into_iter().filter(|(_, variable)| is_new(variable));
        let collected: Vec<(Name, _)> = collected.map(|(name, variable)| (name.clone(), variable.clone())).collect();
        for (name, variable) in collected {
            let (Held::Value(all), Held::Value(mask)) = (&variable.held, &kept.held) else { continue };
            let (mask, shape) = (mask.nodes()[0], self.shape(all));
            let sizes = self.graph.shape(mask);
            let indices = self.graph.new_indices(&shape[..sizes.len()]);
            let at: Vec<Id> = indices.iter().zip(sizes).map(|(&index, size)| self.confine(index, size)).collect();
            let (when, item) = (self.graph.index(mask, &at), self.item(all, &indices));
            let value = self.gather_where(&indices, when, &item)?;
            self.define(&name, variable.span, Ok(value), Role::Collected);
        }
        Ok(())
    }

    /// `WHILE`, or with no condition, `⟲`.
    pub fn while_loop(&mut self, condition: Option<&Expr>, label: Option<&Ident>, body: &Body) -> Checked<()> {
        let id = self.graph.unique();
        let plan = Plan {
            open: OpenLoop { label: label.map(|label| label.name.clone()), id, statement: id },
            form: condition.map_or(Form::Repeat, Form::While),
            writes: writes::in_statements(&body.statements),
            own_writes: Vec::new(),
            statements: &body.statements,
        };
        self.run_loop(&plan, &mut |this| this.statements(&body.statements, false).map(drop))
    }

    fn run_loop(&mut self, plan: &Plan, body: &mut dyn FnMut(&mut Self) -> Checked<()>) -> Checked<()> {
        let outcome = self.settled_turn(plan, body).and_then(|turn| {
            let Form::For { binder, hint, .. } = plan.form else { return self.finish_in_turn(plan, &turn) };
            let at_once = self.finish_at_once(plan, &turn);
            self.note_verdict(binder, &at_once);
            match (at_once, hint) {
                (Ok(_), _) => Ok(()),
                (Err(obstacle), Some(hint)) if !obstacle.is_only_tracing() => {
                    let error = self.explain_obstacle(hint, &obstacle);
                    self.report(error);
                    self.finish_in_turn(plan, &turn)
                }
                (Err(_), _) => self.finish_in_turn(plan, &turn),
            }
        });
        outcome.inspect_err(|_| self.fail_all(&plan.writes))
    }

    fn fail_all(&mut self, writes: &[Write]) {
        for write in writes {
            self.define(write.name, write.span, Err(Failed), Role::Plain);
        }
    }
}
