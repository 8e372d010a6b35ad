//! From a syntax tree to IR: names, types, sizes and loop dependence.

use shimmer_runtime::data::DataError;
use shimmer_runtime::value::Value;

use crate::diagnostic::Diagnostic;
use crate::ir::Program;
use crate::source::{FileId, Sources, Span};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether `real` is `f32`, whatever the program says.
    pub single_precision: bool,
    pub seed: u64,
    /// Whether each `◊` binding is printed.
    pub trace: bool,
    /// Whether a bare expression on the last line becomes the output `value`.
    pub print_last_value: bool,
}

/// The files that a program names. `from` is the name of the source file that has `path` in it, and a relative `path`
/// starts in that file's folder.
pub trait Files {
    /// A module's name, which is the `from` of the files that it names in turn, and its bytes. Otherwise, why not.
    fn module(&self, from: &str, path: &str) -> Result<(String, Vec<u8>), String>;

    fn data(&self, from: &str, path: &str) -> Result<Value, DataError>;
}

/// Parses and checks `main`, adding the modules that it uses to `sources`. There is a program unless there is an error.
///
/// It recurses as deeply as the program nests, and grows the stack as needed.
pub fn check(
    sources: &mut Sources,
    main: FileId,
    _options: &Options,
    _files: &dyn Files,
) -> (Option<Program>, Vec<Diagnostic>) {
    let (_, mut diagnostics) = crate::syntax::parse(main, &sources.file(main).text);
    diagnostics.push(Diagnostic::error(Span { file: main, start: 0, end: 0 }, "programs cannot be checked yet"));
    (None, diagnostics)
}
