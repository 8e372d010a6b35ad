//! The checker's errors and warnings, and their quick fixes.

use std::path::Path;

use lsp_types::{
    CodeAction, CodeActionKind, CodeActionOrCommand, CodeActionParams, CodeActionResponse,
    DiagnosticRelatedInformation, DiagnosticSeverity, Uri, WorkspaceEdit,
};

use super::Answer;
use super::document::{Analysis, Document, OWN};
use super::names::Role;
use super::workspace::{Workspace, beside_file};
use crate::catalogue;
use crate::diagnostic::{Diagnostic, Edit, Fix};
use crate::source::Span;
use crate::syntax::tree::StmtKind;

pub fn of(workspace: &Workspace, uri: &Uri) -> Vec<lsp_types::Diagnostic> {
    let Some(document) = workspace.document(uri) else { return Vec::new() };
    let analysis = workspace.analysis(&document);
    analysis.diagnostics.iter().map(|diagnostic| shown(workspace, &document, &analysis, diagnostic)).collect()
}

/// One in a module is shown at the call that led to it, or else at the `USE`.
fn shown(workspace: &Workspace, document: &Document, analysis: &Analysis, own: &Diagnostic) -> lsp_types::Diagnostic {
    let path = |span: Span| Path::new(&analysis.sources.file(span.file).name);
    let (mut message, mut notes) = (own.message.clone(), own.notes.clone());
    let mut span = own.span;
    if span.file != OWN {
        message = format!("in {}: {message}", path(span).file_name().unwrap_or_default().display());
        notes.insert(0, (span, "here".to_owned()));
        let modules = || document.names().modules.iter().filter_map(|used| Some((used.span, used.path.as_ref()?)));
        let used = modules().find(|(_, used)| beside_file(&document.path, used) == path(span)).or(modules().next());
        let call = own.notes.iter().map(|(at, _)| *at).find(|at| at.file == OWN);
        span = call.or(used.map(|(at, _)| at)).unwrap_or_default();
    }
    let related = |(span, message): (Span, String)| {
        let location =
            if span.file == OWN { document.location(span) } else { workspace.file(path(span))?.location(span) };
        Some(DiagnosticRelatedInformation { location, message })
    };
    lsp_types::Diagnostic {
        range: document.lines.range(span),
        severity: Some(if own.is_error() { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING }),
        source: Some("shimmer".to_owned()),
        message: own.help.iter().fold(message, |message, help| format!("{message}\nhelp: {help}")),
        related_information: Some(notes.into_iter().filter_map(related).collect())
            .filter(|own: &Vec<_>| !own.is_empty()),
        ..lsp_types::Diagnostic::default()
    }
}

/// For every diagnostic on the lines of the range, since the mark of many is one character wide.
pub fn fixes(workspace: &Workspace, params: CodeActionParams) -> Answer<CodeActionResponse> {
    let Some(document) = workspace.document(&params.text_document.uri) else { return Ok(None) };
    if params.context.only.is_some_and(|kinds| !kinds.contains(&CodeActionKind::QUICKFIX)) {
        return Ok(Some(Vec::new()));
    }
    let (analysis, mut actions) = (workspace.analysis(&document), Vec::new());
    for diagnostic in analysis.diagnostics.iter().filter(|diagnostic| diagnostic.span.file == OWN) {
        let range = document.lines.range(diagnostic.span);
        if range.end.line < params.range.start.line || params.range.end.line < range.start.line {
            continue;
        }
        let further = [suggested(&document, diagnostic), missing_module(&document, diagnostic)];
        for Fix { title, edits } in diagnostic.fixes.iter().chain(further.iter().flatten()) {
            let edits = edits.iter().map(|edit| document.text_edit(edit)).collect();
            actions.push(CodeActionOrCommand::CodeAction(CodeAction {
                title: title.chars().take(1).flat_map(char::to_uppercase).chain(title.chars().skip(1)).collect(),
                kind: Some(CodeActionKind::QUICKFIX),
                diagnostics: Some(vec![shown(workspace, &document, &analysis, diagnostic)]),
                edit: Some(WorkspaceEdit::new([(document.uri.clone(), edits)].into())),
                ..CodeAction::default()
            }));
        }
    }
    Ok(Some(actions))
}

/// A misspelt word, and the one that the advice names.
fn suggested(document: &Document, diagnostic: &Diagnostic) -> Option<Fix> {
    let meant = diagnostic.help.as_ref()?.strip_prefix("did you mean `")?.strip_suffix("`?")?;
    let is_word = |text: &str| !text.contains([' ', '"', '(', '[']);
    let edits = vec![Edit::replace(diagnostic.span, meant)];
    let written = document.slice(diagnostic.span);
    (is_word(meant) && is_word(written) && !written.contains('.')).then(|| Fix::new(format!("write `{meant}`"), edits))
}

/// A name that is not defined, but that a standard module has.
fn missing_module(document: &Document, diagnostic: &Diagnostic) -> Option<Fix> {
    let names = document.names();
    let mention = names.at(diagnostic.span.start as usize).filter(|mention| mention.span == diagnostic.span)?;
    let symbol = Some(&names.symbols[mention.symbol]).filter(|own| own.role == Role::External { module: None })?;
    let entry = catalogue::find(&symbol.name)?;
    let module = entry.module.or((entry.kind == catalogue::Kind::Module).then_some(&entry.name))?;
    if names.modules.iter().any(|used| *used.name == *module) {
        return None;
    }
    let first = document.statements().iter().find(|first| !matches!(first.kind, StmtKind::Precision(_)))?;
    let mut start = document.lines.line_around(first.span.start as usize).start;
    for _ in first.doc.iter().flat_map(|doc| doc.split('\n')) {
        start = document.lines.line_around(start.saturating_sub(1)).start;
    }
    let at = Span { file: OWN, start: start as u32, end: start as u32 };
    Some(Fix::new(format!("add `USE {module}`"), vec![Edit::replace(at, format!("USE {module}\n"))]))
}
