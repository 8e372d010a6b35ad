//! Completion of glyphs, modules, fields, columns and names.

use std::rc::Rc;

use lsp_types::{
    CompletionItem, CompletionItemKind as Icon, CompletionList, CompletionParams, CompletionResponse,
    CompletionTextEdit, Documentation,
};
use rustc_hash::FxHashSet;

use super::Answer;
use super::document::{Analysis, Document, OWN, alternatives};
use super::hover::markdown;
use super::names::Role;
use super::navigation::{module_file, source_of};
use super::workspace::Workspace;
use crate::catalogue::{self, Entry, Kind};
use crate::check::Described;
use crate::diagnostic::Edit;
use crate::source::Span;
use crate::syntax::{self, Cursor, is_name, start_of_last_name};

struct Request<'a> {
    workspace: &'a Workspace,
    document: Rc<Document>,
    offset: usize,
    cursor: &'a Cursor<'a>,
}

pub fn complete(workspace: &Workspace, params: CompletionParams) -> Answer<CompletionResponse> {
    let Some((document, offset)) = workspace.place(&params.text_document_position) else { return Ok(None) };
    let cursor = Cursor::new(document.text(), offset);
    let mut items = Request { workspace, document: document.clone(), offset, cursor: &cursor }.items();
    for (position, item) in items.iter_mut().enumerate() {
        item.sort_text = Some(format!("{position:05}"));
    }
    // Neovim narrows a list by the text to be inserted, so it must ask again where that is not what is typed.
    let is_incomplete = items.iter().any(|item| item.filter_text.is_some());
    Ok(Some(CompletionList { is_incomplete, items }.into()))
}

fn described(entry: &Entry, item: CompletionItem) -> CompletionItem {
    let kind = match entry.kind {
        Kind::Function => Icon::FUNCTION,
        Kind::Value => item.kind.unwrap_or(Icon::CONSTANT),
        Kind::Module => Icon::MODULE,
        Kind::Keyword => Icon::KEYWORD,
        Kind::Symbol => Icon::OPERATOR,
    };
    let detail = if entry.signature == entry.name { item.detail } else { Some(entry.signature.clone()) };
    let documentation = (!entry.doc.is_empty()).then(|| Documentation::MarkupContent(markdown(entry.doc.clone())));
    CompletionItem { kind: Some(kind), detail, documentation, ..item }
}

/// A name as it stands between quotes.
fn quoted(name: &str) -> String {
    let escapes = [("\\", r"\\"), ("\"", "\\\""), ("{", "{{"), ("}", "}}"), ("\n", r"\n"), ("\r", r"\r")];
    escapes.iter().fold(name.to_owned(), |text, (character, escape)| text.replace(character, escape))
}

impl Request<'_> {
    fn items(&self) -> Vec<CompletionItem> {
        let text = self.document.text();
        let line_start = self.document.lines.line_around(self.offset).start;
        let typed = &text[line_start..self.offset];
        if self.cursor.is_in_text() {
            let opener = typed.rfind("[\"").filter(|&at| !typed[at + 2..].contains('"'));
            return opener.map_or(Vec::new(), |at| self.columns(line_start + at));
        }
        if let Some(glyphs) = typed.rfind('\\').map(|at| self.glyphs(line_start + at)).filter(|own| !own.is_empty()) {
            return glyphs;
        }
        let before = &typed[..start_of_last_name(typed)];
        let start = line_start + before.len();
        match before.strip_suffix('.') {
            _ if self.cursor.is_in_comment() => Vec::new(),
            // A range or a number is being typed.
            Some(base) if base.ends_with('.') && start == self.offset => Vec::new(),
            Some(base) if base.ends_with(|c: char| c.is_ascii_digit()) && start_of_last_name(base) == base.len() => {
                Vec::new()
            }
            Some(base) if !base.ends_with('.') => self.fields(start - 1),
            _ if before.ends_with('"') && start == self.offset => Vec::new(),
            _ if before.trim_start().eq_ignore_ascii_case("USE ") => {
                let modules = catalogue::entries().iter().filter(|entry| entry.kind == Kind::Module);
                modules.map(|entry| described(entry, self.item(&entry.name, start, &entry.name))).collect()
            }
            _ => self.names(start),
        }
    }

    /// An item that puts `text` in place of all from `start` to the cursor.
    fn item(&self, label: &str, start: usize, text: &str) -> CompletionItem {
        let edit = Edit::replace(Span { file: OWN, start: start as u32, end: self.offset as u32 }, text);
        let text_edit = Some(CompletionTextEdit::Edit(self.document.text_edit(&edit)));
        CompletionItem { label: label.to_owned(), text_edit, ..CompletionItem::default() }
    }

    fn glyphs(&self, start: usize) -> Vec<CompletionItem> {
        let item = |(name, glyph): (String, String)| {
            let item = self.item(&format!("{name} {glyph}"), start, &glyph);
            let item = CompletionItem { filter_text: Some(name), kind: Some(Icon::TEXT), ..item };
            catalogue::find(&glyph).into_iter().fold(item, |item, entry| described(entry, item))
        };
        catalogue::glyphs_named(&self.document.text()[start..self.offset]).into_iter().map(item).collect()
    }

    /// After the `["` at `opener`.
    fn columns(&self, opener: usize) -> Vec<CompletionItem> {
        let rest = &self.document.text()[self.offset..self.document.lines.line_around(self.offset).end];
        let closer = rest.find('"').map_or(0, |quote| quote + 1 + usize::from(rest[quote + 1..].starts_with(']')));
        let item = |(name, own): &(_, Rc<Described>)| {
            let name: &syntax::tree::Name = name;
            CompletionItem {
                kind: Some(Icon::FIELD),
                detail: Some(own.name.clone()),
                ..self.item(name, opener + 2, &quoted(name))
            }
        };
        self.base(opener..self.offset + closer).iter().flat_map(|base| &base.fields).map(item).collect()
    }

    /// After the dot at `dot`. If the type is not known, as in a function that is not called, any field may be meant.
    fn fields(&self, dot: usize) -> Vec<CompletionItem> {
        let (text, names) = (self.document.text(), self.document.names());
        let end = self.offset
            + text[self.offset..].find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len() - self.offset);
        let Some(base) = self.base(dot..end) else {
            let fields = names.symbols.iter().filter(|symbol| symbol.role == Role::Field && !symbol.name.is_empty());
            let others = fields.filter(|symbol| *symbol.name != text[dot + 1..end]);
            return others
                .map(|own| CompletionItem { kind: Some(Icon::FIELD), ..self.item(&own.name, dot + 1, &own.name) })
                .collect();
        };
        let module = &text[start_of_last_name(&text[..dot])..dot];
        let item = |(name, own): &(syntax::tree::Name, Rc<Described>)| {
            // After a dot, a keyword is a name too.
            let item = match is_name(&format!("_{name}")) && start_of_last_name(name) == 0 && !name.is_empty() {
                true => self.item(name, dot + 1, name),
                false => CompletionItem {
                    filter_text: Some(format!(".{name}")),
                    ..self.item(name, dot, &format!("[\"{}\"]", quoted(name)))
                },
            };
            let kind = Some(if own.is_function { Icon::FUNCTION } else { Icon::FIELD });
            let item = CompletionItem { kind, detail: Some(own.name.clone()), ..item };
            let entry = source_of(self.workspace, &self.document, Some(module), name).and_then(|own| own.entry(name));
            entry.iter().fold(item, |item, entry| described(entry, item))
        };
        base.fields.iter().map(item).collect()
    }

    /// The type of what stands before a step that is being typed. The checker is asked about the text without it.
    fn base(&self, step: std::ops::Range<usize>) -> Option<Rc<Described>> {
        let (text, end) = (self.document.text(), step.start);
        let draft = mended(self.document.with_text([&text[..end], &text[step.end..]].concat()), end);
        let analysis = self.workspace.analysis_with(&draft, &[]);
        let record = |span| analysis.types(span).iter().find(|own| !own.fields.is_empty()).cloned();
        let checked = analysis.innermost(|span| span.end as usize == end);
        checked
            .and_then(record)
            .or_else(|| by_its_path(&draft, &analysis, end))
            .or_else(|| analysis.types(checked?).first().cloned())
    }

    fn names(&self, start: usize) -> Vec<CompletionItem> {
        // A blank line is in a body only once something stands on it.
        let text = self.document.text();
        let filler = if start == self.offset { "_" } else { "" };
        let draft = mended(self.document.with_text([&text[..start], filler, &text[start..]].concat()), start);
        let analysis = self.workspace.analysis_with(&draft, &[]);
        let (names, bindings) = (draft.names(), draft.names().bindings_above(start));
        let mut items = Vec::new();
        for symbol in names.visible_at(start) {
            let (name, bound) = (&names.symbols[symbol].name, bindings[symbol]);
            if name.is_empty() || bound.is_some_and(|bound| bound.span.touches(start)) {
                continue;
            }
            let detail = bound.map(|bound| alternatives(analysis.types(bound.span))).filter(|own| !own.is_empty());
            let item = CompletionItem { kind: Some(Icon::VARIABLE), detail, ..self.item(name, start, name) };
            let entry = bound.and_then(|bound| bound.binding.as_ref()?.entry.as_ref());
            items.push(entry.into_iter().fold(item, |item, entry| described(entry, item)));
        }
        let listed = |entry: &Entry| described(entry, self.item(&entry.name, start, &entry.name));
        let standard = |module: Option<String>| {
            let is_name = |entry: &&Entry| !matches!(entry.kind, Kind::Module | Kind::Symbol);
            catalogue::entries().iter().filter(move |entry| entry.module == module.as_deref()).filter(is_name)
        };
        for used in names.modules.iter().rev().filter(|used| (used.span.end as usize) < start) {
            items.push(CompletionItem { kind: Some(Icon::MODULE), ..self.item(&used.name, start, &used.name) });
            match module_file(self.workspace, &draft, used) {
                Some(file) => {
                    let symbols = file.names().symbols.iter().zip(file.names().bindings_above(usize::MAX));
                    for (symbol, bound) in symbols.filter(|(symbol, _)| symbol.is_top_level) {
                        let entry = bound.and_then(|bound| bound.binding.as_ref()?.entry.as_ref());
                        items.push(entry.map_or_else(|| self.item(&symbol.name, start, &symbol.name), listed));
                    }
                }
                None => items.extend(standard(Some(used.name.to_string())).map(listed)),
            }
        }
        items.extend(standard(None).map(listed));
        let mut seen = FxHashSet::default();
        items.retain(|item| seen.insert(item.label.clone()));
        items
    }
}

/// The document with the line at `offset` finished, if it has a syntax error and a usual ending removes that.
fn mended(draft: Document, offset: usize) -> Document {
    let (text, line) = (draft.text(), draft.lines.line_around(offset));
    if !draft
        .syntax_errors()
        .any(|error| line.start <= error.span.end as usize && error.span.start as usize <= line.end)
    {
        return draft;
    }
    let closers = Cursor::new(text, offset).closers();
    let endings = ["", ": 0", " ELSE 0", ": 0 ELSE 0", " dx from 0 to 1"];
    let parses = |ending: &String| syntax::parses(&[&text[line.clone()], ending].concat());
    let candidates =
        endings.iter().flat_map(|own| [format!("{closers}{own}"), format!("{own}{closers}"), format!("}}\"{own}")]);
    let ending = candidates.into_iter().find(parses).unwrap_or(closers);
    draft.with_text([&text[..line.end], &ending, &text[line.end..]].concat())
}

/// The type of the `a.b.c` that ends at `end`, from the binding of `a`, where the checker never got to it.
fn by_its_path(document: &Document, analysis: &Analysis, end: usize) -> Option<Rc<Described>> {
    let (text, names) = (&document.text()[..end], document.names());
    let start = start_of_last_name(text);
    let name = syntax::normalize(&text[start..]);
    if text[..start].ends_with('.') {
        let base = by_its_path(document, analysis, start - 1)?;
        return base.fields.iter().find(|(own, _)| *own == name).map(|(_, field)| field.clone());
    }
    let symbol = names.visible_at(start).find(|&symbol| names.symbols[symbol].name == name)?;
    let above = names.bindings(symbol).filter(|bound| (bound.span.start as usize) < start);
    above.flat_map(|bound| analysis.types(bound.span)).filter(|own| !own.fields.is_empty()).last().cloned()
}
