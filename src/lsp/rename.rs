//! Renaming, which is tried out first and refused if it would change what the program means.

use lsp_types::{PrepareRenameResponse, RenameParams, TextDocumentPositionParams, WorkspaceEdit};
use rustc_hash::FxHashMap;

use super::Answer;
use super::document::Document;
use super::names::{Form, Mention, Role};
use super::navigation::{Found, everywhere};
use super::workspace::Workspace;
use crate::diagnostic::Edit;
use crate::source::Span;
use crate::syntax::{self, normalize};

pub fn prepare(workspace: &Workspace, place: TextDocumentPositionParams) -> Answer<PrepareRenameResponse> {
    let Some((document, offset)) = workspace.place(&place) else { return Ok(None) };
    let Some(mention) = document.names().at(offset) else { return Ok(None) };
    renameable(workspace, &place)?;
    let span = Span { start: mention.span.start + u32::from(mention.form == Form::Differential), ..mention.span };
    let placeholder = document.names().symbols[mention.symbol].name.to_string();
    Ok(Some(PrepareRenameResponse::RangeWithPlaceholder { range: document.lines.range(span), placeholder }))
}

fn renameable(workspace: &Workspace, place: &TextDocumentPositionParams) -> Result<Vec<Found>, String> {
    let found = workspace.place(place).and_then(|(document, offset)| everywhere(workspace, document, offset));
    let found = found.ok_or("there is no name here")?;
    let home = &found[0];
    let name = home.mentions().next().map_or("", |first| &home.document.names().symbols[first.symbol].name);
    // A statement that cannot be read may hold the name.
    if let Some(broken) = found.iter().find(|own| own.document.syntax_errors().next().is_some()) {
        return Err(format!("mend the syntax errors in {} first", file_name(&broken.document)));
    }
    if home.mentions().all(|mention| mention.binding.is_none()) {
        return Err(format!("`{name}` is not bound in the program's own text, so it cannot be renamed"));
    }
    Ok(found)
}

pub fn rename(workspace: &Workspace, params: RenameParams) -> Answer<WorkspaceEdit> {
    let (found, name) = (renameable(workspace, &params.text_document_position)?, params.new_name.trim());
    if !syntax::is_name(name) {
        return Err(format!("`{name}` cannot be a name"));
    }
    let edits: Vec<Vec<Edit>> = found.iter().map(|found| edits(found, name)).collect();
    let apply =
        |(found, edits): (&Found, &Vec<Edit>)| found.document.with_text(Edit::apply(found.document.text(), edits));
    let edited: Vec<Document> = found.iter().zip(&edits).map(apply).collect();
    for (Found { document: old, .. }, new) in found.iter().zip(&edited) {
        let (before, after) = (workspace.analysis(old), workspace.analysis_with(new, &edited));
        if after.diagnostics.len() > before.diagnostics.len() {
            let is_new = |own: &&_| !before.diagnostics.iter().any(|old| &&old.message == own);
            let message = after.diagnostics.iter().map(|own| &own.message).find(is_new).map_or("", String::as_str);
            return Err(format!("renaming this to `{name}` would break {}: {message}", file_name(old)));
        }
        if bindings(old) != bindings(new) {
            return Err(format!("`{name}` already means something else in {}", file_name(old)));
        }
    }
    let change = |(Found { document, .. }, edits): (&Found, &Vec<Edit>)| {
        (document.uri.clone(), edits.iter().map(|edit| document.text_edit(edit)).collect())
    };
    Ok(Some(WorkspaceEdit::new(found.iter().zip(&edits).filter(|(_, edits)| !edits.is_empty()).map(change).collect())))
}

fn edits(found: &Found, name: &str) -> Vec<Edit> {
    let edit = |here: &[&Mention]| {
        let (Mention { span, form, symbol, .. }, document) = (here[0], &found.document);
        let old = document.slice(*span);
        let text = match form {
            _ if here.len() > 1 => name.to_owned(),
            Form::Differential => format!("d{name}"),
            Form::BareValue => format!("{old}: {name}"),
            Form::BareField => format!("{name}: {old}"),
            Form::Plain if normalize(old) == document.names().symbols[*symbol].name => name.to_owned(),
            // The `n` of `xⁿ` or `x⁻ⁿ`.
            Form::Plain => format!("^{}{name}", if old.starts_with('⁻') { "-" } else { "" }),
        };
        Edit::replace(*span, text)
    };
    found.mentions().collect::<Vec<_>>().chunk_by(|a, b| a.span == b.span).map(edit).collect()
}

/// For each mention of a variable, the first that has the same symbol. The checker judges the fields.
fn bindings(document: &Document) -> Vec<usize> {
    let (names, mut first) = (document.names(), FxHashMap::default());
    let variables = names.mentions.iter().filter(|mention| names.symbols[mention.symbol].role != Role::Field);
    variables.enumerate().map(|(position, mention)| *first.entry(mention.symbol).or_insert(position)).collect()
}

fn file_name(document: &Document) -> String {
    document.path.file_name().map_or("this file".to_owned(), |name| name.to_string_lossy().into_owned())
}
