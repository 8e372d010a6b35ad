//! Types and documentation under the pointer, and whether a loop is parallel.

use lsp_types::{Hover, HoverContents, HoverParams, MarkupContent, MarkupKind};

use super::Answer;
use super::document::{Analysis, Document, OWN, alternatives};
use super::names::{Mention, Role};
use super::navigation::Source;
use super::workspace::Workspace;
use crate::catalogue::{self, Entry, Kind};
use crate::source::Span;
use crate::syntax::Cursor;
use crate::syntax::glyphs::GLYPHS;

pub fn markdown(value: String) -> MarkupContent {
    MarkupContent { kind: MarkupKind::Markdown, value }
}

/// The fence is longer than any run of backticks in the code.
fn code(text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}shimmer\n{text}\n{fence}")
}

pub fn hover(workspace: &Workspace, params: HoverParams) -> Answer<Hover> {
    let Some((document, offset)) = workspace.place(&params.text_document_position_params) else { return Ok(None) };
    let (analysis, names) = (workspace.analysis(&document), document.names());
    let token = Cursor::new(document.text(), offset).token();
    // An editor may round the pointer up to the end of a name.
    let is_mute = |token: Span| document.slice(token).starts_with(['(', ')', '[', ']', '}', ',', '.', ':']);
    let mention = names.at(offset).filter(|own| token.is_none_or(|token| token.start < own.span.end || is_mute(token)));
    let Some(span) = mention.map(|mention| mention.span).or(token) else { return Ok(None) };
    let verdicts = about_loop(&document, &analysis, span);
    let mut parts = match mention {
        Some(mention) => about_name(workspace, &document, &analysis, mention),
        None if verdicts.is_empty() => about_token(&document, &analysis, span),
        None => Vec::new(),
    };
    parts.extend(verdicts);
    parts.retain(|part| !part.is_empty());
    let hover = Hover {
        contents: HoverContents::Markup(markdown(parts.join("\n\n"))),
        range: Some(document.lines.range(span)),
    };
    Ok((!parts.is_empty()).then_some(hover))
}

fn about_name(workspace: &Workspace, document: &Document, analysis: &Analysis, mention: &Mention) -> Vec<String> {
    let (names, symbol) = (document.names(), &document.names().symbols[mention.symbol]);
    let origin = analysis.insight.origins.iter().find(|(read, origin)| *read == mention.span && origin.file == OWN);
    let bound = match origin {
        Some((_, origin)) => names.at(origin.start as usize),
        // Another record's field of this name says nothing of this one.
        None if symbol.role == Role::Field => Some(mention),
        None => names.binding_for(mention),
    };
    let binding = bound.and_then(|bound| bound.binding.as_deref());
    let module = || catalogue::find(&symbol.name).filter(|entry| entry.kind == Kind::Module).cloned();
    let entry = match symbol.role {
        Role::External { .. } => {
            Source::of(workspace, document, symbol).and_then(|own| own.entry(&symbol.name)).or_else(module)
        }
        _ => binding.and_then(|binding| binding.entry.clone()),
    };
    // A name that is bound again keeps the documentation of its first binding.
    let first_doc = || {
        let bindings = names.bindings(bound?.symbol).filter(|_| symbol.role != Role::Field);
        bindings.filter_map(|own| own.binding.as_ref()?.entry.as_ref()).find(|own| !own.doc.is_empty())
    };
    let doc = entry.as_ref().filter(|own| !own.doc.is_empty()).or_else(first_doc).map(|own| own.doc.clone());

    let heading = match &entry {
        Some(Entry { kind: Kind::Function, signature, .. }) => {
            let calls =
                binding.and_then(|binding| analysis.insight.calls.get(&binding.function?)).into_iter().flatten();
            Some(calls.fold(signature.clone(), |lines, call| format!("{lines}\n{}{call}", symbol.name)))
        }
        Some(Entry { kind: Kind::Module, name, .. }) => Some(format!("USE {name}")),
        _ => {
            // The type of a field is that of the expression which it ends.
            let typed = analysis.innermost(|span| span.end == mention.span.end && span.start <= mention.span.start);
            let typed = typed
                .filter(|&span| span == mention.span || document.text()[..mention.span.start as usize].ends_with('.'));
            let types = typed.or(bound.map(|bound| bound.span)).map(|span| alternatives(analysis.types(span)));
            let written = || Some(document.slice(binding?.annotation?).to_owned());
            types.filter(|types| !types.is_empty()).or_else(written).map(|types| format!("{}: {types}", symbol.name))
        }
    };
    let heading = heading.or_else(|| doc.as_ref().map(|_| symbol.name.to_string()));
    heading.map(|heading| code(&heading)).into_iter().chain(doc).collect()
}

/// The type of the expression that the token belongs to, and what the token means.
fn about_token(document: &Document, analysis: &Analysis, token: Span) -> Vec<String> {
    let written = document.slice(token);
    let whole = analysis.innermost(|span| span.start <= token.start && token.end <= span.end);
    let mut parts = Vec::from_iter(whole.map(|whole| code(&alternatives(analysis.types(whole)))));
    let is_module = document.names().modules.iter().any(|used| used.span == token);
    let is_word = written.starts_with(char::is_alphabetic) && whole.is_some_and(|whole| whole.start != token.start);
    let fits = |entry: &&Entry| match entry.kind {
        Kind::Keyword | Kind::Symbol => true,
        Kind::Module => is_module,
        // `max` as a binder, but not the label of an argument.
        Kind::Function | Kind::Value => whole.is_some() && !is_word,
    };
    if let Some(entry) = catalogue::find(written).filter(fits) {
        let glyph = GLYPHS.iter().find(|glyph| glyph.usual() == entry.name && !entry.name.is_ascii());
        let typed = glyph.map_or(String::new(), |glyph| format!(" Typed `{}`.", glyph.plain[0]));
        parts.push(format!("`{}`: {}{typed}", entry.signature, entry.doc));
    }
    parts
}

/// On a `∀`, the verdict for each of its binders. On a binder, that one's.
fn about_loop(document: &Document, analysis: &Analysis, token: Span) -> Vec<String> {
    let verdicts = analysis.insight.loops.iter().filter(|verdict| {
        let is_on_binder = verdict.binder.start <= token.start && token.end <= verdict.binder.end;
        verdict.statement.file == OWN && (verdict.statement.start == token.start || is_on_binder)
    });
    let verdicts: Vec<_> = verdicts.collect();
    let line = |verdict: &&crate::ir::LoopVerdict| {
        let over =
            if verdicts.len() > 1 { format!(" over `{}`", document.slice(verdict.binder)) } else { String::new() };
        format!("**{}** loop{over}: {}.", if verdict.is_parallel { "Parallel" } else { "Sequential" }, verdict.reason)
    };
    verdicts.iter().map(line).collect()
}
