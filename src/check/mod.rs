//! From a syntax tree to IR: names, types, sizes and loop dependence.
//!
//! The checker runs the program in the abstract. An expression gives a [`value::Value`], a tree of IR nodes, so its
//! type and shape are those of the nodes, and there is no separate language of types.
//!
//! - **Calls are inlined**, which specialises a function for its arguments. Only recursion stays a call.
//! - **Nothing is fused here.** Each array operation is a `Build` over `Index`, and the optimizer does the rest.
//! - **Branches become selections** under a path condition ([`path`]).
//! - **Code may be checked more than once**, to find a loop's types or an index's range. The graph is pure, so an
//!   earlier result is simply not used.
//! - **A mistake is reported once.** What depends on it is [`checker::Failed`], and says nothing more.

mod annotation;
mod binders;
mod boundary;
mod builtins;
mod call;
mod checker;
mod definition;
mod derivative;
mod entry;
mod expr;
mod fixes;
mod flow;
mod history;
mod index;
mod insight;
mod integral;
mod late_load;
mod limits;
mod load;
mod loops;
mod mentions;
mod modules;
mod path;
mod quadrature;
mod recursion;
mod scope;
mod statement;
mod store;
mod suggest;
mod text;
mod value;
mod values;
mod variables;

use shimmer_runtime::data::DataError;
use shimmer_runtime::value::Value;

use crate::diagnostic::Diagnostic;
use crate::ir::Program;
use crate::source::{FileId, Sources};
use crate::syntax::tree::File;
pub use builtins::signatures as builtins;
use checker::Checker;
pub use entry::{Context, Entry, Meaning, Names, Worth};
pub use insight::{Described, Insight};
pub use modules::standard_library;
pub use suggest::closest;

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

    /// A data file's value, and whether its floats have a precision of their own. The columns of a table that are
    /// named are text, whatever they hold.
    fn data(&self, from: &str, path: &str, text_columns: &[String]) -> Result<(Value, bool), DataError>;
}

/// Parses and checks `main`, adding the modules that it uses to `sources`. There is a program unless there is an error.
///
/// It recurses as deeply as the program nests, and grows the stack as needed.
pub fn check(
    sources: &mut Sources,
    main: FileId,
    options: &Options,
    files: &dyn Files,
) -> (Option<Program>, Vec<Diagnostic>) {
    let (file, syntax_errors) = crate::syntax::parse(main, &sources.file(main).text);
    let mut checker = Checker::new(sources, files, *options);
    checker.graph.span.file = main;
    checker.diagnostics = syntax_errors;
    checker.main_file(&file.statements);
    checker.with_stack(Checker::finish_integrals);

    let diagnostics = checker.finish_diagnostics();
    if diagnostics.iter().any(Diagnostic::is_error) {
        return (None, diagnostics);
    }
    match checker.into_program() {
        Ok(program) => (Some(program), diagnostics),
        Err(error) => (None, [diagnostics, vec![error]].concat()),
    }
}

/// Checks a file that has been parsed, for an editor. It builds no program, and so writes out no integral.
pub fn inspect(
    sources: &mut Sources,
    main: FileId,
    (file, syntax_errors): &(File, Vec<Diagnostic>),
    files: &dyn Files,
) -> (Vec<Diagnostic>, Insight) {
    let mut checker = Checker::new(sources, files, Options::default());
    checker.graph.span.file = main;
    (checker.diagnostics, checker.notes) = (syntax_errors.clone(), Some(Vec::new()));
    checker.main_file(&file.statements);
    (checker.finish_diagnostics(), checker.insight())
}
