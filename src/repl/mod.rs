//! The parts of the REPL. The command that joins them is in `cli`.
//!
//! There is no evaluator here. An entry is checked in the scope and the graph of the earlier ones. Then each node
//! whose value is held becomes an input, each new binding an output, and the result is a program like any other.

mod completion;
mod editor;
mod entries;
mod grid;
mod held;
mod help;
mod session;

pub use editor::{Editor, Typed};
pub use entries::{Entries, split};
pub use grid::show;
pub use help::{COMMANDS, describe, overview};
pub use session::Session;
