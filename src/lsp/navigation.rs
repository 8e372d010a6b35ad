//! Definitions, references and the outline, across a file and its modules.

use std::path::Path;
use std::rc::Rc;

use lsp_types::*;

use super::Answer;
use super::document::{Document, OWN};
use super::names::{Form, Mention, Role, Symbol, UsedModule};
use super::workspace::{Workspace, beside_file};
use crate::catalogue::{self, Entry};
use crate::source::Span;

/// Where a name comes from, if its own file does not bind it.
pub enum Source {
    Module(Rc<Document>),
    Standard(&'static Entry),
}

pub fn module_file(workspace: &Workspace, document: &Document, module: &UsedModule) -> Option<Rc<Document>> {
    workspace.file(&beside_file(&document.path, module.path.as_ref()?))
}

/// The last `USE` that brings the name in wins. With a `module`, only that one is looked in.
pub fn source_of(workspace: &Workspace, document: &Document, module: Option<&str>, name: &str) -> Option<Source> {
    let in_module = |used: &UsedModule| match used.path {
        Some(_) => module_file(workspace, document, used)
            .filter(|file| file.names().offered(name).is_some())
            .map(Source::Module),
        None => catalogue::find_in(Some(&used.name), name).map(Source::Standard),
    };
    let modules = document.names().modules.iter().rev().filter(|used| module.is_none_or(|own| *own == *used.name));
    let built_in = || catalogue::find_in(None, name).filter(|_| module.is_none()).map(Source::Standard);
    modules.into_iter().find_map(in_module).or_else(built_in)
}

impl Source {
    pub fn of(workspace: &Workspace, document: &Document, symbol: &Symbol) -> Option<Self> {
        let Role::External { module } = &symbol.role else { return None };
        source_of(workspace, document, module.as_deref(), &symbol.name)
    }

    pub fn entry(&self, name: &str) -> Option<Entry> {
        match self {
            Source::Module(file) => file.names().offered(name)?.binding.as_ref()?.entry.clone(),
            Source::Standard(entry) => Some((*entry).clone()),
        }
    }
}

pub fn definition(workspace: &Workspace, params: GotoDefinitionParams) -> Answer<GotoDefinitionResponse> {
    let found = workspace.place(&params.text_document_position_params);
    let places = found.map(|(document, offset)| definitions(workspace, &document, offset)).unwrap_or_default();
    Ok((!places.is_empty()).then_some(GotoDefinitionResponse::Array(places)))
}

fn definitions(workspace: &Workspace, document: &Rc<Document>, offset: usize) -> Vec<Location> {
    let names = document.names();
    let start_of = |used| module_file(workspace, document, used).map(|file| file.location(Span::default()));
    let Some(mention) = names.at(offset) else {
        return names.modules.iter().filter(|used| used.span.touches(offset)).filter_map(start_of).collect();
    };
    let symbol = &names.symbols[mention.symbol];
    if let Some(Source::Module(file)) = Source::of(workspace, document, symbol) {
        return Vec::from_iter(file.names().offered(&symbol.name).map(|bound| file.location(bound.span)));
    }
    if symbol.role == (Role::External { module: None }) {
        return names.modules.iter().filter(|used| used.name == symbol.name).filter_map(start_of).collect();
    }
    let analysis = workspace.analysis(document);
    let origin = |&(_, origin): &(Span, Span)| match origin.file {
        OWN => Some(document.location(origin)),
        file => Some(workspace.file(Path::new(&analysis.sources.file(file).name))?.location(origin)),
    };
    let origins = analysis.insight.origins.iter().filter(|(read, _)| *read == mention.span);
    match origins.filter_map(origin).collect::<Vec<_>>() {
        origins if !origins.is_empty() => origins,
        _ => Vec::from_iter(names.binding_for(mention).map(|bound| document.location(bound.span))),
    }
}

/// Some mentions in a file, by their positions among all of that file's.
pub struct Found {
    pub document: Rc<Document>,
    pub positions: Vec<usize>,
}

impl Found {
    pub fn mentions(&self) -> impl Iterator<Item = &Mention> {
        self.positions.iter().map(|&position| &self.document.names().mentions[position])
    }

    /// The mentions that name the same thing as the one at `offset`.
    fn like(workspace: &Workspace, document: Rc<Document>, offset: usize) -> Option<Self> {
        let names = document.names();
        let (wanted, classes) = (names.at(offset)?, names.classes(&workspace.analysis(&document).insight.origins));
        let class = classes[names.mentions.iter().position(|mention| std::ptr::eq(mention, wanted))?];
        let positions = (0..classes.len()).filter(|&position| classes[position] == class).collect();
        Some(Found { document, positions })
    }
}

/// Every mention of what is named at an offset. The file that binds it is first, then each file that uses that one.
pub fn everywhere(workspace: &Workspace, document: Rc<Document>, offset: usize) -> Option<Vec<Found>> {
    let symbol = &document.names().symbols[document.names().at(offset)?.symbol];
    let name = symbol.name.clone();
    let home = match Source::of(workspace, &document, symbol) {
        Some(Source::Module(file)) => {
            let offset = file.names().offered(&name)?.span.start as usize;
            Found::like(workspace, file, offset)?
        }
        _ => Found::like(workspace, document.clone(), offset)?,
    };
    let is_offered = home.mentions().any(|mention| home.document.names().symbols[mention.symbol].is_top_level);
    let in_user = |user: Rc<Document>| {
        let names = user.names();
        let is_from_home = |symbol: &Symbol| matches!(Source::of(workspace, &user, symbol), Some(Source::Module(file)) if file.path == home.document.path);
        let wanted: Vec<bool> =
            names.symbols.iter().map(|own| is_offered && own.name == name && is_from_home(own)).collect();
        let positions = (0..names.mentions.len()).filter(|&position| wanted[names.mentions[position].symbol]).collect();
        Found { document: user, positions }
    };
    let mut users = workspace.users(&home.document);
    if document.uri != home.document.uri && !users.iter().any(|user| user.uri == document.uri) {
        users.push(document);
    }
    let users: Vec<Found> = users.into_iter().map(in_user).collect();
    Some(std::iter::once(home).chain(users).collect())
}

pub fn references(workspace: &Workspace, params: ReferenceParams) -> Answer<Vec<Location>> {
    let Some((document, offset)) = workspace.place(&params.text_document_position) else { return Ok(None) };
    let is_wanted = |mention: &&Mention| params.context.include_declaration || mention.binding.is_none();
    let locations = |found: &Found| {
        found.mentions().filter(is_wanted).map(|mention| found.document.location(mention.span)).collect::<Vec<_>>()
    };
    Ok(everywhere(workspace, document, offset).map(|found| {
        let mut all: Vec<Location> = found.iter().flat_map(locations).collect();
        all.dedup();
        all
    }))
}

pub fn highlights(workspace: &Workspace, params: DocumentHighlightParams) -> Answer<Vec<DocumentHighlight>> {
    let Some((document, offset)) = workspace.place(&params.text_document_position_params) else { return Ok(None) };
    let highlight = |mention: &Mention| DocumentHighlight {
        range: document.lines.range(mention.span),
        kind: Some(if mention.binding.is_some() { DocumentHighlightKind::WRITE } else { DocumentHighlightKind::READ }),
    };
    Ok(Found::like(workspace, document.clone(), offset).map(|found| found.mentions().map(highlight).collect()))
}

/// The first binding of each variable, function and block, inside the one whose statement holds it.
pub fn symbols(workspace: &Workspace, params: DocumentSymbolParams) -> Answer<DocumentSymbolResponse> {
    let Some(document) = workspace.document(&params.text_document.uri) else { return Ok(None) };
    let (names, analysis) = (document.names(), workspace.analysis(&document));
    let (mut is_listed, mut outline) = (vec![false; names.symbols.len()], Vec::<DocumentSymbol>::new());
    for mention in names.mentions.iter().filter(|mention| mention.form != Form::BareField) {
        let (symbol, Some(binding)) = (&names.symbols[mention.symbol], &mention.binding) else { continue };
        let Some(statement) = binding.statement else { continue };
        if symbol.role != Role::Field && std::mem::replace(&mut is_listed[mention.symbol], true) {
            continue;
        }
        let type_name = || analysis.types(mention.span).first().map(|described| described.name.clone());
        let (kind, detail) = match symbol.role {
            Role::Block => (SymbolKind::NAMESPACE, None),
            Role::Field => (SymbolKind::FIELD, type_name()),
            _ if binding.function.is_some() => {
                (SymbolKind::FUNCTION, binding.entry.as_ref().map(|own| own.signature.clone()))
            }
            _ => (SymbolKind::VARIABLE, type_name()),
        };
        let (range, selection_range) = (document.lines.range(statement), document.lines.range(mention.span));
        let mut siblings = &mut outline;
        while siblings.last().is_some_and(|last| last.range != range && range.end <= last.range.end) {
            siblings = siblings.last_mut().expect("the condition saw it").children.get_or_insert_default();
        }
        let name = symbol.name.to_string();
        #[expect(deprecated, reason = "the type has no default")]
        siblings.push(DocumentSymbol {
            name,
            detail,
            kind,
            tags: None,
            deprecated: None,
            range,
            selection_range,
            children: None,
        });
    }
    Ok(Some(DocumentSymbolResponse::Nested(outline)))
}
