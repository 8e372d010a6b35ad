//! The open documents, over the files on the disk.

use std::cell::{OnceCell, RefCell};
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use lsp_types::{DidChangeTextDocumentParams, DidOpenTextDocumentParams, TextDocumentPositionParams, Uri};
use rustc_hash::FxHashMap;
use shimmer_runtime::data::DataError;
use shimmer_runtime::value::Value;

use super::document::{Analysis, Document};
use super::positions::Lines;
use crate::check::Files;
use crate::driver;
use crate::syntax::{self, Style};

#[derive(Default)]
pub struct Workspace {
    /// The folders that the editor has open.
    pub roots: Vec<PathBuf>,
    pub style: Style,
    /// The one that changed last is last.
    open: Vec<Open>,
    /// Data files by their path and their text columns. Reading a table at each keystroke would be too slow.
    data: RefCell<FxHashMap<(PathBuf, Vec<String>), Loaded>>,
}

struct Open {
    document: Rc<Document>,
    version: i32,
    analysis: OnceCell<Rc<Analysis>>,
    is_reported: bool,
}

struct Loaded {
    /// The file's time and size when it was read.
    stamp: (Option<SystemTime>, u64),
    contents: Result<(Value, bool), DataError>,
}

impl Open {
    fn forget_check(&mut self) {
        (self.analysis, self.is_reported) = (OnceCell::new(), false);
    }
}

impl Workspace {
    pub fn configure(&mut self, settings: &serde_json::Value) {
        self.style = settings["style"].as_str().and_then(Style::named).unwrap_or(self.style);
    }

    pub fn open(&mut self, DidOpenTextDocumentParams { text_document: item }: DidOpenTextDocumentParams) {
        let path = path_of(&item.uri).unwrap_or_default();
        self.put(Document::new(item.uri, path, item.text), item.version);
    }

    pub fn change(&mut self, params: DidChangeTextDocumentParams) {
        let Some(old) = self.document(&params.text_document.uri) else { return };
        let text = params.content_changes.into_iter().fold(old.text().to_owned(), |text, change| {
            let Some(range) = change.range else { return change.text };
            let lines = Lines::new(text);
            let (span, text) = (lines.span(range), lines.text());
            [&text[..span.start as usize], &change.text, &text[span.end as usize..]].concat()
        });
        self.put(old.with_text(text), params.text_document.version);
    }

    fn put(&mut self, document: Document, version: i32) {
        self.open.retain(|open| open.document.uri != document.uri);
        let name = document.path.display().to_string();
        for open in &mut self.open {
            if open.analysis.get().is_some_and(|analysis| analysis.sources.files().any(|own| own.name == name)) {
                open.forget_check();
            }
        }
        self.open.push(Open { document: Rc::new(document), version, analysis: OnceCell::new(), is_reported: false });
    }

    pub fn close(&mut self, uri: &Uri) {
        self.open.retain(|open| open.document.uri != *uri);
        self.data.get_mut().clear();
        self.forget_checks();
    }

    /// Something on the disk may have changed.
    pub fn forget_checks(&mut self) {
        self.open.iter_mut().for_each(Open::forget_check);
    }

    /// A document whose diagnostics are out of date, and its version. It then counts as reported.
    pub fn next_unreported(&mut self) -> Option<(Uri, i32)> {
        let open = self.open.iter_mut().rev().find(|open| !open.is_reported)?;
        open.is_reported = true;
        Some((open.document.uri.clone(), open.version))
    }

    pub fn document(&self, uri: &Uri) -> Option<Rc<Document>> {
        self.open.iter().find(|open| open.document.uri == *uri).map(|open| open.document.clone())
    }

    /// A document and an offset in it.
    pub fn place(&self, place: &TextDocumentPositionParams) -> Option<(Rc<Document>, usize)> {
        let document = self.document(&place.text_document.uri)?;
        let offset = document.lines.offset(place.position);
        Some((document, offset))
    }

    /// A source file, as the editor has it, or else the disk.
    pub fn file(&self, path: &Path) -> Option<Rc<Document>> {
        let path = without_links(path);
        if let Some(open) = self.open.iter().find(|open| open.document.path == path) {
            return Some(open.document.clone());
        }
        let text = syntax::decode(&read_source(&path).ok()?).ok()?;
        Some(Rc::new(Document::new(uri_of(&path)?, path, text)))
    }

    pub fn analysis(&self, document: &Rc<Document>) -> Rc<Analysis> {
        let analyse = || Rc::new(document.analyse(&Overlay { workspace: self, edited: &[] }));
        match self.open.iter().find(|open| Rc::ptr_eq(&open.document, document)) {
            Some(open) => open.analysis.get_or_init(analyse).clone(),
            None => analyse(),
        }
    }

    /// What the checker would say of a document, if these stood for their files.
    pub fn analysis_with(&self, document: &Document, edited: &[Document]) -> Analysis {
        document.analyse(&Overlay { workspace: self, edited })
    }

    /// The files that have a `USE` of this one: among those that are open, beside it, or under a root.
    pub fn users(&self, module: &Document) -> Vec<Rc<Document>> {
        let is_under_root = self.roots.iter().any(|root| module.path.starts_with(root));
        let beside = module.path.parent().filter(|_| !is_under_root).and_then(|folder| fs::read_dir(folder).ok());
        let beside = beside.into_iter().flatten().flatten().map(|entry| entry.path());
        let under_roots = self.roots.iter().flat_map(|root| driver::programs_under(root)).flatten();
        let open = self.open.iter().map(|open| open.document.path.clone());
        let mut paths: Vec<PathBuf> =
            beside.filter(|path| driver::is_program(path)).chain(under_roots).chain(open).collect();
        paths.sort();
        paths.dedup();
        let stem = module.path.file_stem().unwrap_or_default().to_string_lossy();
        let uses = |file: &Rc<Document>| {
            let mut paths = file.names().modules.iter().filter_map(|used| used.path.as_ref());
            paths.any(|path| beside_file(&file.path, path) == module.path)
        };
        let files = paths.iter().filter(|&path| *path != module.path).filter_map(|path| self.file(path));
        files.filter(|file| file.text().contains(&*stem)).filter(uses).collect()
    }
}

struct Overlay<'a> {
    workspace: &'a Workspace,
    edited: &'a [Document],
}

impl Files for Overlay<'_> {
    fn module(&self, from: &str, path: &str) -> Result<(String, Vec<u8>), String> {
        let path = beside_file(Path::new(from), path);
        let mut held = self.edited.iter().chain(self.workspace.open.iter().map(|open| &*open.document));
        let bytes = match held.find(|document| document.path == path) {
            Some(document) => document.text().into(),
            None => read_source(&path).map_err(|error| error.message)?,
        };
        Ok((path.display().to_string(), bytes))
    }

    fn data(&self, from: &str, path: &str, text_columns: &[String]) -> Result<(Value, bool), DataError> {
        let read = || driver::Disk.data(from, path, text_columns);
        let key = (beside_file(Path::new(from), path), text_columns.to_vec());
        let Ok(metadata) = fs::metadata(&key.0) else { return read() };
        if !metadata.is_file() && !metadata.is_dir() {
            // As for a file that is not there yet, an annotation will do.
            return Err(DataError { is_missing: true, path: Some(key.0), ..not_a_file() });
        }
        let (stamp, mut data) = ((metadata.modified().ok(), metadata.len()), self.workspace.data.borrow_mut());
        if data.get(&key).is_none_or(|loaded| loaded.stamp != stamp) {
            data.insert(key.clone(), Loaded { stamp, contents: read() });
        }
        data[&key].contents.clone()
    }
}

/// Reading a pipe or a device could wait for ever, or take the editor's own messages.
fn not_a_file() -> DataError {
    std::io::Error::other("only an ordinary file is read while editing").into()
}

fn read_source(path: &Path) -> Result<Vec<u8>, DataError> {
    if fs::metadata(path)?.is_file() { Ok(fs::read(path)?) } else { Err(not_a_file()) }
}

/// What `path` means in the source file `from`.
pub fn beside_file(from: &Path, path: &str) -> PathBuf {
    without_links(&from.parent().unwrap_or(Path::new("")).join(path))
}

fn without_links(path: &Path) -> PathBuf {
    let unsaved = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(unsaved).unwrap_or_else(|| path.to_owned())
}

pub fn path_of(uri: &Uri) -> Option<PathBuf> {
    uri.scheme().filter(|scheme| scheme.as_str() == "file")?;
    let path = uri.path().as_estr().decode().into_string().ok()?;
    Some(without_links(Path::new(if cfg!(windows) { path.trim_start_matches('/') } else { &path })))
}

fn uri_of(path: &Path) -> Option<Uri> {
    let path = path.to_str()?.trim_start_matches(r"\\?\").replace(std::path::MAIN_SEPARATOR, "/");
    let escaped = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    format!("file:///{}", path.trim_start_matches('/').bytes().map(escaped).collect::<String>()).parse().ok()
}
