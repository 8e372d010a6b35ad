//! What each name and symbol is for, and how each glyph is typed: the help of the REPL and the language server.
//!
//! What is written in Shimmer is described by its own `///` comment, and a built-in's parameters are the checker's.

mod builtins;
#[cfg(test)]
mod page;
mod symbols;

use std::sync::LazyLock;

use crate::check;
use crate::source::{FileId, Span};
use crate::syntax::glyphs::{GLYPHS, KEYWORDS, LETTERS, SUPERSCRIPTS};
use crate::syntax::tree::{Parameter, PatternKind, Place, Stmt, StmtKind};
use crate::syntax::{self, slice};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Function,
    Value,
    Module,
    Keyword,
    Symbol,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    pub kind: Kind,
    /// The standard module that `USE` must bring in first.
    pub module: Option<&'static str>,
    /// How it is written: `clamp(x, low, high)`, or `∂y/∂x`.
    pub signature: String,
    /// Each as it stands in the signature: `x`, `axis?`, `arrays…` or `tol: real := 1e-6`.
    pub parameters: Vec<String>,
    /// Markdown, of which only backticks are used.
    pub doc: String,
}

impl Entry {
    fn new(name: &str, kind: Kind, doc: &str) -> Self {
        let (name, signature, doc) = (name.to_owned(), name.to_owned(), doc.to_owned());
        Entry { name, kind, module: None, signature, parameters: Vec::new(), doc }
    }

    fn function(name: &str, parameters: Vec<String>, doc: &str) -> Self {
        let signature = format!("{name}({})", parameters.join(", "));
        Entry { signature, parameters, ..Entry::new(name, Kind::Function, doc) }
    }

    /// Of a statement of `text` that defines a function or binds one name.
    pub fn of(statement: &Stmt, text: &str) -> Option<Self> {
        use syntax::tree::ExprKind::Lambda;
        let doc = statement.doc.as_deref().unwrap_or_default();
        let function = |name: &str, parameters: &[Parameter]| {
            Entry::function(name, parameters.iter().map(|parameter| written(parameter, text)).collect(), doc)
        };
        match &statement.kind {
            StmtKind::Function { name, function: own } => Some(function(&name.name, &own.parameters)),
            StmtKind::Input { name, .. }
            | StmtKind::Field { name, .. }
            | StmtKind::Block { name, .. }
            | StmtKind::Store { place: Place { root: name, .. }, .. } => Some(Entry::new(&name.name, Kind::Value, doc)),
            StmtKind::Bind { pattern, value, .. } => match (&pattern.kind, &value.kind) {
                (PatternKind::Name(name), Lambda(own)) => Some(function(name, &own.parameters)),
                (PatternKind::Name(name), _) => Some(Entry::new(name, Kind::Value, doc)),
                _ => None,
            },
            _ => None,
        }
    }
}

fn written(Parameter { name, annotation, default }: &Parameter, text: &str) -> String {
    let on_one_line = |span: Span| slice(text, span).split_whitespace().collect::<Vec<_>>().join(" ");
    let annotation = annotation.as_ref().map_or(String::new(), |ty| format!(": {}", on_one_line(ty.span)));
    match default.as_ref().map(|default| on_one_line(default.span)).as_deref() {
        None => format!("{}{annotation}", name.name),
        Some("_absent") => format!("{}?{annotation}", name.name),
        Some(default) => format!("{}{annotation} := {default}", name.name),
    }
}

/// The definitions of a part of the standard library, less those that are its own.
fn offered(module: Option<&'static str>, text: &str) -> Vec<Entry> {
    let (tree, _) = syntax::parse(FileId::default(), text);
    let entries = tree.statements.iter().filter_map(|statement| Entry::of(statement, text));
    entries.filter(|entry| !entry.name.starts_with('_')).map(|entry| Entry { module, ..entry }).collect()
}

/// The first paragraph of the comment that opens a module.
fn introduction(text: &str) -> String {
    text.lines().map_while(|line| line.strip_prefix("// ")).collect::<Vec<_>>().join("\n")
}

/// Everything. What is always in scope comes before what is in a module.
pub fn entries() -> &'static [Entry] {
    static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        let mut entries: Vec<Entry> = builtins::entries().chain(symbols::entries()).collect();
        for (module, text) in check::standard_library() {
            entries.extend(module.map(|name| Entry::new(name, Kind::Module, &introduction(text))));
            entries.extend(offered(module, text));
        }
        entries
    });
    &ENTRIES
}

/// The entry for a name, for `module.name`, or for a keyword or a symbol in any of its spellings.
pub fn find(written: &str) -> Option<&'static Entry> {
    let glyph = GLYPHS.iter().find(|glyph| glyph.symbols.contains(&written) || glyph.plain.contains(&written));
    let keyword = || KEYWORDS.iter().find(|(_, lower, _)| *lower == written).map(|(upper, ..)| *upper);
    let name = syntax::normalize(glyph.map(|glyph| glyph.usual()).or_else(keyword).unwrap_or(written));
    let qualified = || name.split_once('.').and_then(|(module, name)| find_in(Some(module), name));
    entries().iter().find(|entry| entry.name == *name).or_else(qualified)
}

/// The entry for a name of a standard module, or with `None`, for one that is always in scope.
pub fn find_in(module: Option<&str>, name: &str) -> Option<&'static Entry> {
    entries().iter().find(|entry| entry.module == module && entry.name == name && entry.kind != Kind::Module)
}

/// Each LaTeX name that starts with `typed`, with its glyph. The shortest comes first. `\^2` is `²`, and `\_0` is `₀`.
pub fn glyphs_named(typed: &str) -> Vec<(String, String)> {
    let symbols =
        GLYPHS.iter().flat_map(|glyph| glyph.plain.iter().map(|&name| (name.into(), glyph.symbols[0].into())));
    let letters = LETTERS.iter().map(|&(letter, name)| (name.into(), letter.into()));
    let small = |mark: char, digits: &'static str| {
        "0123456789-".chars().zip(digits.chars()).map(move |(plain, small)| (format!("\\{mark}{plain}"), small.into()))
    };
    let mut found: Vec<(String, String)> = symbols.chain(letters).collect();
    found.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
    found.extend(small('^', SUPERSCRIPTS).chain(small('_', "₀₁₂₃₄₅₆₇₈₉")));
    found.retain(|(name, _)| name.starts_with('\\') && name.starts_with(typed));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_built_ins_the_prelude_and_symbols() {
        let signature = |written| find(written).map(|entry| entry.signature.as_str());
        assert_eq!(signature("linspace"), Some("linspace(start, stop, count, endpoint?)"));
        assert_eq!(signature("var"), Some("var(x, axis?, ddof := 0, keepdims := false)"));
        assert_eq!(signature(r"\pi"), Some("π"));
        assert_eq!(find(r"\partial"), find("∂"));
        assert_eq!(find("while").map(|entry| entry.kind), Some(Kind::Keyword));
        assert_eq!(signature("_wide"), None);
    }

    #[test]
    fn every_name_is_described() {
        let bare: Vec<&str> = entries().iter().filter(|entry| entry.doc.is_empty()).map(|entry| &*entry.name).collect();
        assert_eq!(bare, [""; 0], "add a line to `builtins.rs`, or a `///` comment in `std/`");
    }

    #[test]
    fn every_glyph_and_keyword_is_described() {
        for written in GLYPHS.iter().map(|glyph| glyph.symbols[0]).chain(KEYWORDS.iter().map(|keyword| keyword.0)) {
            assert!(find(written).is_some(), "{written}");
        }
    }

    #[test]
    fn completes_latex_names() {
        assert_eq!(glyphs_named(r"\su")[0], (r"\sum".to_owned(), "∑".to_owned()));
        assert_eq!(glyphs_named(r"\thet"), [(r"\theta".to_owned(), "θ".to_owned())]);
    }
}
