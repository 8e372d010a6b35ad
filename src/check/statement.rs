//! Statements, blocks and marks.

use shimmer_runtime::layout::Piece;

use super::checker::{Checked, Checker, Failed};
use super::flow::Jump;
use super::scope::{Held, Role, ScopeKind};
use super::value::Value;
use crate::diagnostic::{Diagnostic, Edit, Fix};
use crate::source::Span;
use crate::syntax::tree::{Body, Expr, ExprKind, Ident, MarkKind, Name, Pattern, Step, Stmt, StmtKind, Type};

/// The names that a statement binds or changes, where it is itself a binding.
fn bound_names(statement: &Stmt) -> Vec<(&Name, Span)> {
    match &statement.kind {
        StmtKind::Bind { pattern, .. } => pattern.names(),
        StmtKind::Store { place, .. } | StmtKind::Update { place, .. } => vec![(&place.root.name, place.root.span)],
        StmtKind::Function { name, .. } | StmtKind::Field { name, .. } | StmtKind::Input { name, .. } => {
            vec![(&name.name, name.span)]
        }
        _ => Vec::new(),
    }
}

pub fn bound_name(statement: &Stmt) -> Option<(&Name, Span)> {
    if let [only] = bound_names(statement)[..] { Some(only) } else { None }
}

impl Checker<'_> {
    /// Checks each statement, whatever became of those before. If `is_value`, the last may give one.
    pub fn statements(&mut self, statements: &[Stmt], is_value: bool) -> Checked<Value> {
        let mut value = Ok(Value::Nothing);
        self.scope_mut().opening = self.scope().opening.or(statements.first().map(|first| first.span));
        for (position, statement) in statements.iter().enumerate() {
            if self.frame.flow.has_ended {
                break;
            }
            let is_value = is_value && position + 1 == statements.len();
            let check = |this: &mut Self| this.at(statement.span, |this| this.statement(statement, is_value));
            match self.excusing(self.is_ruled_out(self.frame.flow.reached), check) {
                Some(result) => {
                    if result.is_err() {
                        self.insist_on_a_reason(statement.span);
                    }
                    value = if is_value { result } else { Ok(Value::Nothing) };
                }
                None => self.frame.flow.has_ended = true,
            }
        }
        value
    }

    /// A statement that failed is missing from the program, which must then never run without it.
    fn insist_on_a_reason(&mut self, span: Span) {
        if self.boundary.doom.is_none() && !self.diagnostics.iter().any(Diagnostic::is_error) {
            self.report(Diagnostic::error(span, "the types in this statement could not be found"));
        }
    }

    fn statement(&mut self, statement: &Stmt, is_value: bool) -> Checked<Value> {
        let outcome = match &statement.kind {
            StmtKind::Expr(expr) => return self.expr(expr).and_then(|value| self.used(value, is_value, Some(expr))),
            StmtKind::If { branches, otherwise } => return self.if_statement(branches, otherwise.as_ref(), is_value),
            StmtKind::For { binders, hint, body } => {
                let _ = self.refuse_repeated_binders(binders);
                let (outer, is_simple) =
                    (self.simple_loops.len(), binders.items.len() == 1 && binders.filter.is_none());
                let opening = body.statements.first().filter(|_| is_simple);
                self.simple_loops.extend(opening.map(|first| (binders.items[0].pattern.span, first.span)));
                let value = self.for_statement(binders, *hint, body);
                self.simple_loops.truncate(outer);
                return value.and_then(|value| self.used(value, is_value, None));
            }
            StmtKind::Bind { pattern, annotation, value } => self.bind(pattern, annotation.as_ref(), value),
            StmtKind::Store { place, value } | StmtKind::Update { place, value, .. } => {
                let op = if let StmtKind::Update { op, .. } = statement.kind { Some(op) } else { None };
                let Ident { name, span } = &place.root;
                let stored = self.store(place, op, value);
                // A failed update leaves the type as it was, unless it may have been meant to add something.
                let may_add = op.is_none()
                    && (self.find_own(name).is_none() || matches!(place.steps.last(), Some(Step::Field(_))));
                match &stored {
                    Ok((value, role)) => self.define(name, *span, Ok(value.clone()), *role),
                    Err(_) if may_add => self.hold(name, *span, Held::Failed, Role::Plain),
                    Err(_) => {}
                }
                stored.map(drop)
            }
            StmtKind::Function { name, function } => {
                let closure = self.closure(Some(&name.name), None, function);
                self.define(&name.name, name.span, Ok(closure), Role::Plain);
                Ok(())
            }
            StmtKind::Field { name, value } => self.record_field(name, value),
            StmtKind::Input { name, annotation, default } => self.input(name, annotation.as_ref(), default.as_ref()),
            StmtKind::While { condition, body } => self.while_loop(Some(condition), None, body),
            StmtKind::Loop { label, body } => self.while_loop(None, label.as_ref(), body),
            StmtKind::Break { label } => self
                .loop_named("BREAK", label.as_ref())
                .map(|open| self.jump(Jump::Break(open.statement), Ok(Value::Nothing))),
            StmtKind::Continue => {
                self.loop_named("CONTINUE", None).map(|open| self.jump(Jump::Continue(open.id), Ok(Value::Nothing)))
            }
            StmtKind::Return(_) if !self.frame.flow.may_return => self
                .refuse("`RETURN` stands outside any function", "it cannot leave a block, or braces that are a value"),
            StmtKind::Return(value) => {
                let value = value.as_ref().map_or(Ok(Value::Nothing), |value| self.expr(value));
                self.jump(Jump::Return, value);
                Ok(())
            }
            StmtKind::Print(items) => self.print(items),
            StmtKind::Assert { condition, message } => self.assert(condition, message.as_ref()),
            StmtKind::Use(module) => self.use_module(module),
            StmtKind::Await(streams) => self.all(streams, Self::expr).map(drop),
            StmtKind::Precision(_) => self.fail("`PRECISION` must be the first statement of the program"),
            StmtKind::Block { name, body } => self.block(name, body),
            StmtKind::Error => {
                self.garbled.push(statement.span);
                Err(Failed)
            }
        };
        let marked = self.marks(statement);
        outcome.and(marked).map(|()| Value::Nothing)
    }

    /// Refuses a value that nothing takes.
    fn used(&mut self, value: Value, is_value: bool, expr: Option<&Expr>) -> Checked<Value> {
        if is_value || matches!(value, Value::Nothing) {
            return Ok(value);
        }
        self.thrown_away(expr)
    }

    pub fn thrown_away<T>(&mut self, expr: Option<&Expr>) -> Checked<T> {
        let text = self.quote(self.here());
        let updated = expr.and_then(|expr| match &expr.kind {
            ExprKind::Call { callee, arguments } if self.quote(callee.span) == "append" => arguments.first(),
            _ => None,
        });
        let target = updated.map(|array| self.quote(array.value.span));
        let (help, prefix) = match target {
            Some(array) => {
                (format!("no function changes its argument; write `{array} := {text}`"), format!("{array} := "))
            }
            None => (format!("bind it, as in `y := {text}`, or show it with `PRINT`"), "PRINT ".to_owned()),
        };
        let fix = Fix::new(format!("write `{prefix}{text}`"), vec![Edit::before(self.here(), prefix)]);
        self.refuse_with(self.here(), "this value is thrown away", help, vec![fix])
    }

    fn bind(&mut self, pattern: &Pattern, annotation: Option<&Type>, value: &Expr) -> Checked<()> {
        let name = self.quote(pattern.span);
        let value = match (annotation, &value.kind) {
            (None, ExprKind::Lambda(function)) => Ok(self.closure(None, Some(&name.as_str().into()), function)),
            (None, _) => self.value(value),
            (Some(ty), _) => match self.annotated_load(&name, value, ty).unwrap_or_else(|| self.value(value)) {
                Ok(value) => self.annotated(&value, ty, &name, false),
                Err(failed) => {
                    self.fail_size_names(ty, false);
                    Err(failed)
                }
            },
        };
        self.all(pattern.names(), |this, (name, span)| this.keep_item(name, span))?;
        self.bind_pattern(pattern, value, Role::Plain)
    }

    /// Refuses to replace the item of a loop.
    pub fn keep_item(&mut self, name: &str, span: Span) -> Checked<()> {
        let Some(Role::Item(array)) = self.local(name).map(|variable| variable.role) else { return Ok(()) };
        let source = self.quote(array);
        let is_variable =
            source.split('.').all(|part| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_'));
        let index = ["i", "j", "k"].into_iter().find(|index| self.find(index).is_none()).unwrap_or("position");
        let help = match is_variable {
            true => format!(
                "to change `{source}`, loop over `({index}, {name}) ∈ enumerate({source})` and set `{source}[{index}]`; \
                 to keep it, give the new value a name of its own"
            ),
            false => "give the new value a name of its own".to_owned(),
        };
        let fixes = self.item_fixes(name, span, array, is_variable.then_some(index));
        self.refuse_with(span, format!("`{name}` is the loop's item, so this would change only a copy"), help, fixes)
    }

    fn record_field(&mut self, name: &Ident, value: &Expr) -> Checked<()> {
        let value = self.value(value);
        if self.local(&name.name).is_some_and(|earlier| earlier.role == Role::Field) {
            return self.fail_at(name.span, format!("this record already has a field `{}`", name.name));
        }
        self.define(&name.name, name.span, value.clone(), Role::Field);
        value.map(drop)
    }

    pub fn braces(&mut self, statements: &[Stmt]) -> Checked<Value> {
        self.open_scope(ScopeKind::Braces);
        let value = self.enclosed(|this| this.statements(statements, true));
        let scope = self.close_scope();
        self.export_marked(&scope);
        match value? {
            Value::Nothing if !matches!(statements.last().map(|last| &last.kind), Some(StmtKind::Expr(_))) => {
                scope.record()
            }
            value => Ok(value),
        }
    }

    fn block(&mut self, name: &Ident, body: &Body) -> Checked<()> {
        self.open_scope(ScopeKind::Block);
        let _ = self.enclosed(|this| this.statements(&body.statements, false));
        let scope = self.close_scope();
        self.hold(&name.name, name.span, Held::of(scope.record()), Role::Plain);
        self.export_marked(&scope);
        Ok(())
    }

    /// Binds the names that a scope which has closed marked with `⬆`.
    fn export_marked(&mut self, scope: &super::scope::Scope) {
        for (_, name) in scope.marked.iter().filter(|(mark, _)| *mark == MarkKind::Export) {
            if let Some(variable) = scope.variables.get(name) {
                self.hold(name, variable.span, variable.held.clone(), Role::Plain);
            }
        }
    }

    fn marks(&mut self, statement: &Stmt) -> Checked<()> {
        let names = bound_names(statement);
        for mark in &statement.marks {
            match mark.kind {
                MarkKind::Label => {}
                MarkKind::PreferGpu => self.boundary.prefers_gpu = true,
                MarkKind::Output => drop(self.all(&names, |this, &(name, span)| this.output(name, span))?),
                MarkKind::Export if !matches!(self.scope().kind, ScopeKind::Block | ScopeKind::Braces) => {
                    let help = "`⬆` binds a name in what encloses its block, `||| name |||` … `|||`";
                    return self.refuse_at(
                        mark.span,
                        "this binding is not in a block, so it has nowhere to go up to",
                        help,
                    );
                }
                MarkKind::Export | MarkKind::Watch => {
                    self.scope_mut().marked.extend(names.iter().map(|&(name, _)| (mark.kind, name.clone())));
                }
            }
        }
        for (name, _) in names {
            let is_watched = self.options.trace && self.scope().marked.contains(&(MarkKind::Watch, name.clone()));
            if let Some(value) =
                self.local(name).and_then(|own| own.held.value()).filter(|own| is_watched && own.is_data())
            {
                self.trace(Piece::Text(format!("{name} = ")), &value.clone())?;
            }
        }
        Ok(())
    }
}
