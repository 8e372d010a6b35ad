//! What the checker found out that no later stage needs, but that tools show to the user.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::source::Span;

#[derive(Clone, Debug, Default)]
pub struct Remarks {
    /// One for each binder of each `∀` loop in the user's files, in source order.
    pub loops: Vec<LoopVerdict>,
    /// The first name given to the array that the expression at each place makes.
    pub array_names: FxHashMap<Span, String>,
    /// Where `real` is `f64`, the expressions whose values the program holds in that type.
    pub doubles: FxHashSet<Span>,
}

/// Whether the turns of a `∀` run at once. A loop in a function counts as sequential if it is so in any call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopVerdict {
    /// The whole statement, with its body.
    pub statement: Span,
    /// The `x ∈ xs` that this is about.
    pub binder: Span,
    pub is_parallel: bool,
    /// Completes "it is parallel, as …" or "it is sequential, as …".
    pub reason: String,
    /// The places that the reason speaks of, each with a label such as "written here".
    pub places: Vec<(Span, &'static str)>,
}
