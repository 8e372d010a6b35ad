mod ebnf;
mod errors;
mod expressions;
mod format;
mod grammar;
mod robustness;
mod statements;
mod text;

use crate::diagnostic::Diagnostic;
use crate::source::FileId;

fn read(source: &str) -> (String, Vec<Diagnostic>) {
    let (file, diagnostics) = super::parse(FileId(0), source);
    (super::outline::statements(&file.statements), diagnostics)
}

fn line_of(source: &str, diagnostic: &Diagnostic) -> usize {
    source[..diagnostic.span.start as usize].matches('\n').count() + 1
}

/// Runs `judge` on every case, and fails with all that it finds.
#[track_caller]
fn each<T>(cases: &[T], judge: impl Fn(&T) -> Option<String>) {
    let faults: Vec<String> = cases.iter().filter_map(judge).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n\n"));
}

/// Each source gives its tree, and no diagnostic.
#[track_caller]
fn parses(cases: &[(&str, &str)]) {
    each(cases, |(source, expected)| {
        let (tree, diagnostics) = read(source);
        (tree != *expected || !diagnostics.is_empty()).then(|| format!("{source}\ngave {tree} {diagnostics:?}"))
    });
}
