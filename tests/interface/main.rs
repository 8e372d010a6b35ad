//! The command line and the library, as their users meet them.

mod commands;
mod compiled;
mod derivatives;
mod devices;
mod diagnostics;
#[cfg(target_os = "linux")]
mod faults;
mod files;
mod format;
mod gallery;
mod inputs;
mod library;
#[cfg(target_os = "linux")]
mod limits;
mod lsp;
mod pages;
mod pictures;
#[cfg(feature = "metal")]
mod portable;
mod repl;
mod schedules;
mod shell;
#[cfg(unix)]
mod terminal;
