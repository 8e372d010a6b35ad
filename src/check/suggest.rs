//! Names that do not exist, and what was probably meant.

use super::checker::{Checker, Failed, MOST_DIAGNOSTICS};
use super::mentions::{self, Mention};
use super::{builtins, modules};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::tree::{Function, Name};

/// Names that other languages have, and what to write for them.
const FOREIGN: &[(&[&str], &str)] = &[
    (&["len", "size", "numel"], "`length(x)`, or `shape(x)` for every axis"),
    (&["ln"], "`log`"),
    (&["arcsin"], "`asin`"),
    (&["arccos"], "`acos`"),
    (&["arctan"], "`atan`"),
    (&["arctan2"], "`atan2`"),
    (&["arcsinh"], "`asinh`"),
    (&["arccosh"], "`acosh`"),
    (&["arctanh"], "`atanh`"),
    (&["dot", "inner"], "`a · b` for vectors, or `A ⊗ B` (typed `A @ B`) for matrices"),
    (&["matmul"], "`A ⊗ B`, typed `A @ B`"),
    (&["einsum"], "the indices out, as in `C[i, j] := ∑ k: A[i, k] × B[k, j]`"),
    (&["pow", "power"], "`a^b`"),
    (&["fabs", "absolute"], "`abs(x)` or `|x|`"),
    (&["maximum", "amax"], "`max`"),
    (&["minimum", "amin"], "`min`"),
    (&["clip"], "`clamp`"),
    (&["arange"], "`range(a, b, step)` or `a..<b`"),
    (&["array", "asarray"], "the list alone: `[1, 2, 3]` is an array"),
    (&["concatenate", "hstack", "vstack"], "`concat` or `stack`"),
    (&["zeros_like"], "`zeros(shape(x))`"),
    (&["ones_like"], "`ones(shape(x))`"),
    (&["identity"], "`eye`"),
    (&["ravel"], "`flatten`"),
    (&["flip", "reversed"], "`reverse`"),
    (&["sorted"], "`sort`"),
    (&["average", "avg"], "`mean`"),
    (&["float", "double", "float64"], "`real` or `f64`"),
    (&["float32"], "`f32`"),
    (&["str"], "`\"{x}\"`"),
    (&["inf", "Inf"], "`∞` or `infinity`"),
    (&["rand", "random"], "`uniform()`"),
    (&["randn"], "`normal()`"),
    (&["grad"], "`∂y/∂x` or `∇f`"),
    (&["np", "numpy", "math", "jnp", "torch"], "the function's name alone, as in `sum(x)`"),
];

/// The candidate that is most like `written`, if any is close. Earlier ones win a tie.
pub fn closest<'c>(written: &str, candidates: impl IntoIterator<Item = &'c str>) -> Option<&'c str> {
    let (lower, length) = (written.to_lowercase(), written.chars().count());
    let allowed = if length < 3 { 0 } else { (length / 3).max(1) };
    let distances = candidates.into_iter().map(|name| (strsim::osa_distance(&lower, &name.to_lowercase()), name));
    distances.filter(|&(distance, _)| distance <= allowed).min_by_key(|&(distance, _)| distance).map(|(_, name)| name)
}

/// Advice for a name that is not among `known`, which are the `plural`.
pub fn among<'c>(written: &str, known: impl IntoIterator<Item = &'c str>, plural: &str) -> String {
    const SHOWN: usize = 12;
    let known: Vec<&str> = known.into_iter().collect();
    if let Some(name) = closest(written, known.iter().copied()) {
        return format!("did you mean `{name}`?");
    }
    let list: Vec<String> = known.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
    match known.len() {
        0 => format!("there are no {plural}"),
        1..=SHOWN => format!("the {plural} are {}", list.join(", ")),
        count => format!("the {plural} are {} and {} more", list.join(", "), count - SHOWN),
    }
}

impl Checker<'_> {
    pub fn unknown_name(&mut self, name: &str, span: Span) -> Failed {
        // Advice looks through every name, and by now would not be shown.
        if self.diagnostics.len() > 10 * MOST_DIAGNOSTICS {
            return self.report(Diagnostic::error(span, format!("`{name}` is not defined")));
        }
        let words = |&span: &Span| self.sources.text(span).split(|c: char| !c.is_alphanumeric() && c != '_');
        if self.modules.is_incomplete || self.garbled.iter().flat_map(words).any(|word| word == name) {
            return Failed;
        }
        let mut error = Diagnostic::error(span, format!("`{name}` is not defined"));
        let is_later =
            |(own, place): &&(Name, Span)| &**own == name && place.file == span.file && place.start > span.end;
        match self.top_level.iter().find(is_later) {
            Some(&(_, later)) => {
                error = error.help("a name must be bound above its use, a function's too").note(later, "bound here")
            }
            None if matches!(name, "i" | "j") && self.follows_a_digit(span) => {
                error = error.help("the imaginary unit is `im`, as in `2im`")
            }
            None => error.help = self.advice_for(name),
        }
        self.report(error)
    }

    fn follows_a_digit(&self, span: Span) -> bool {
        self.sources.text(Span { start: 0, end: span.start, ..span }).ends_with(|c: char| c.is_ascii_digit())
    }

    fn advice_for(&self, name: &str) -> Option<String> {
        let scopes = || self.frame.scopes.iter().rev();
        let variables = || scopes().flat_map(|scope| scope.in_order());
        let holder = variables()
            .find(|(_, variable)| variable.held.value().and_then(|value| value.as_group()?.field(name)).is_some());
        if let Some((record, _)) = holder {
            return Some(format!("did you mean `{record}.{name}`?"));
        }
        if let Some(module) = modules::module_that_defines(name) {
            return Some(format!("it is in a standard module: write `USE {module}` at the top of the file"));
        }
        let own = variables().map(|(name, _)| &**name);
        if let Some((_, ours)) = FOREIGN.iter().find(|(names, _)| names.contains(&name)) {
            return Some(format!("write {ours}"));
        }
        let imported = scopes().flat_map(|scope| scope.imports.iter().map(|(name, _)| &**name));
        let predefined = builtins::names().chain(modules::prelude_names()).map(|name| -> &str { name });
        let candidates = own.chain(imported).chain(predefined).filter(|name| !name.starts_with(['_', ' ']));
        let is_factor = |part: &str| self.find(part).is_some() || part == "π";
        let mut halves = name.char_indices().skip(1).map(|(middle, _)| name.split_at(middle));
        let product = halves.find(|(a, b)| is_factor(a) && is_factor(b)).map(|(a, b)| format!("{a} × {b}"));
        product.or(closest(name, candidates).map(str::to_owned)).map(|other| format!("did you mean `{other}`?"))
    }

    /// A function's body is checked when it is called. This much can be said of one that never is.
    pub fn report_unknown_names(&mut self, own_name: Option<&Name>, function: &Function) {
        let (mut read, mut bound) = (Vec::new(), Vec::from_iter(own_name));
        mentions::in_function(function, &mut |mention| match mention {
            Mention::Read(name, span) => read.push((name, span)),
            Mention::Bound(name) | Mention::Either(name) => bound.push(name),
            Mention::Mistake => {}
        });
        for (name, span) in read {
            if bound.contains(&name) || self.find(name).is_some() || &**name == "newaxis" || self.is_predefined(name) {
                continue;
            }
            match closest(name, bound.iter().map(|name| &***name)) {
                Some(other) => {
                    let error = Diagnostic::error(span, format!("`{name}` is not defined"));
                    self.report(error.help(format!("did you mean `{other}`?")))
                }
                None => self.unknown_name(name, span),
            };
        }
    }
}
