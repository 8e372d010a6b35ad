//! The edits that would mend what the checker refuses, for an editor to offer.

use super::checker::Checker;
use super::mentions::{expr_reads, places_read};
use super::scope::ScopeKind;
use crate::diagnostic::{Edit, Fix};
use crate::source::Span;
use crate::syntax::tree::Integral;

impl Checker<'_> {
    fn line_before(&self, span: Span) -> &str {
        self.sources.text(Span { start: 0, end: span.start, ..span }).rsplit('\n').next().unwrap_or_default()
    }

    fn line_after(&self, span: Span) -> &str {
        self.sources.file(span.file).text[span.end as usize..].lines().next().unwrap_or_default()
    }

    /// Puts `text` in place of `span`.
    pub fn rewritten(&self, span: Span, text: String) -> Fix {
        let shown = text.split_whitespace().collect::<Vec<_>>().join(" ");
        Fix::new(format!("write `{shown}`"), vec![Edit::replace(span, text)])
    }

    /// `text`, in parentheses unless nothing beside `span` could take a part of it.
    fn guarded(&self, span: Span, text: String) -> String {
        let (before, after) = (self.line_before(span).trim_end(), self.line_after(span).trim_start());
        let opens = before.ends_with(['=', '(', '[', ',', ':']) || before.to_uppercase().ends_with("PRINT");
        let closes = after.is_empty() || after.starts_with([')', ']', ',', ';', '#']) || after.starts_with("//");
        if opens && closes { text } else { format!("({text})") }
    }

    /// A new statement before `next`.
    fn inserted(&self, statement: String, next: Span) -> Edit {
        let before = self.line_before(next);
        Edit::before(
            next,
            if before.trim().is_empty() { format!("{statement}\n{before}") } else { format!("{statement}; ") },
        )
    }

    fn unused_name(&self, wanted: &str, is_free: impl Fn(&str) -> bool) -> String {
        let text = &self.sources.file(self.here().file).text;
        let is_written = |name: &str| text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
        let names = std::iter::once(wanted.to_owned()).chain((2..).map(|number| format!("{wanted}{number}")));
        names
            .into_iter()
            .find(|name| self.find(name).is_none() && !is_written(name) && is_free(name))
            .unwrap_or_default()
    }

    /// For `A⁻¹`, which is what is being checked.
    pub fn inverse_fixes(&self, base: Span) -> Vec<Fix> {
        let (whole, base) = (self.here(), self.sources.text(base));
        let spellings = [format!("inv({base})"), self.guarded(whole, format!("1 / {base}"))];
        spellings.map(|text| self.rewritten(whole, text)).into()
    }

    /// For `left · right`. Each of `instead` is an operator or a function. A pipeline's operands stand elsewhere.
    pub fn product_fixes(&self, left: Span, right: Span, instead: [&str; 2]) -> Vec<Fix> {
        let whole = Some(self.here()).filter(|&whole| whole == left.to(right));
        whole.into_iter().flat_map(|whole| self.products(whole, left, right, instead)).collect()
    }

    fn products(&self, whole: Span, left: Span, right: Span, ways: [&str; 2]) -> [Fix; 2] {
        let (left, right) = (self.sources.text(left), self.sources.text(right));
        let spelled = |way: &str| {
            if way.is_ascii() { format!("{way}({left}, {right})") } else { format!("{left} {way} {right}") }
        };
        ways.map(|way| self.rewritten(whole, spelled(way)))
    }

    /// For `vᵀ`, which is what is being checked. `partner` is the other side of its operator.
    pub fn transpose_fixes(&self, vector: Span, partner: Option<Span>, is_complex: bool) -> Vec<Fix> {
        let (own, ways) = (self.here(), ["outer", if is_complex { "vdot" } else { "·" }]);
        let text = self.sources.text(vector);
        let is_adjoint = is_complex && self.sources.text(own).ends_with(['†', 'r']);
        match partner {
            _ if own.start != vector.start => Vec::new(),
            Some(first) if first.start < own.start => {
                let mut fixes = self.products(first.to(own), first, vector, ways);
                // The outer product of `ψ ⊗ φ†` conjugates its second side.
                if is_adjoint {
                    fixes[0] =
                        self.rewritten(first.to(own), format!("outer({}, conj({text}))", self.sources.text(first)));
                }
                fixes.into()
            }
            Some(second) => self.products(own.to(second), vector, second, ways).into(),
            None => vec![self.rewritten(own, if is_adjoint { format!("conj({text})") } else { text.to_owned() })],
        }
    }

    /// For a reduction of a scalar, which is what is being checked.
    pub fn scalar_fixes(&self, operand: Span) -> Vec<Fix> {
        let (whole, text) = (self.here(), self.sources.text(operand));
        let variable = self.find_own(text);
        let first = self.top_level.iter().find(|(name, _)| **name == *text).map(|&(_, span)| span);
        let is_own_line = |&span: &Span| {
            let rest = self.line_after(span);
            self.line_before(span).is_empty() && !rest.contains(';') && crate::syntax::parses(&[text, rest].concat())
        };
        let is_rebound = |first: &Span| variable.is_some_and(|own| own.first != own.version) && first.end < whole.start;
        let removal = first.filter(is_rebound).filter(is_own_line).map(|first| {
            let rest = &self.sources.file(first.file).text[first.end as usize..];
            let line = Span { end: first.end + rest.find('\n').map_or(rest.len(), |end| end + 1) as u32, ..first };
            Fix::new(format!("collect `{text}`: remove its binding above the loop"), vec![Edit::replace(line, "")])
        });
        let alone = if variable.is_some() { text.to_owned() } else { self.guarded(whole, text.to_owned()) };
        let is_inside = whole.start < operand.start && operand.end <= whole.end;
        removal.into_iter().chain(is_inside.then(|| self.rewritten(whole, alone))).collect()
    }

    /// For an update of a name from outside the scope. The copy is made where that opens, and so outside its loops.
    pub fn copy_fixes(&self, name: &str) -> Vec<Fix> {
        let Some(opening) = self.scope().opening else { return Vec::new() };
        let fix = |why: &str, mark: &str| {
            let binding = format!("{mark}{name} := {name}");
            Fix::new(format!("{why}: add `{binding}`"), vec![self.inserted(binding, opening)])
        };
        let handed_back = (self.scope().kind == ScopeKind::Block).then(|| fix("hand the change back", "⬆ "));
        [fix("change a copy", "")].into_iter().chain(handed_back).collect()
    }

    /// For a binding of a loop's item at `written`. `index` is given if the source can be written back to.
    pub fn item_fixes(&self, name: &str, written: Span, source: Span, index: Option<&str>) -> Vec<Fix> {
        let Some(&(pattern, opening)) = self.simple_loops.iter().rfind(|(pattern, _)| pattern.end <= source.start)
        else {
            return Vec::new();
        };
        let (between, array) =
            (self.sources.text(Span { start: pattern.end, end: source.start, ..source }), self.sources.text(source));
        if !matches!(between.trim(), "∈" | "in" | r"\in") {
            return Vec::new();
        }
        let in_place = index.map(|index| {
            let header = format!("({index}, {name}) ∈ enumerate({array})");
            let edits =
                vec![Edit::replace(pattern.to(source), header), Edit::replace(written, format!("{array}[{index}]"))];
            Fix::new(format!("change `{array}`: set `{array}[{index}]`"), edits)
        });
        let item = self.unused_name(&format!("{name}_item"), |_| true);
        let edits = vec![Edit::replace(pattern, &*item), self.inserted(format!("{name} := {item}"), opening)];
        in_place.into_iter().chain([Fix::new(format!("change a copy: call the item `{item}`"), edits)]).collect()
    }

    /// For the plain variable at `index`, on this axis of `array`, beside a fresh index.
    pub fn row_fixes(&self, index: Span, array: Span, axis: usize) -> Vec<Fix> {
        let (name, array) = (self.sources.text(index), self.sources.text(array));
        let size = if axis == 0 { format!("length({array})") } else { format!("shape({array})[{axis}]") };
        let fix =
            |why: &str, text: String| Fix::new(format!("{why}: write `{text}`"), vec![Edit::replace(index, text)]);
        vec![fix("set one row", format!("({name})")), fix("set all rows", format!("{name} ∈ 0..<{size}"))]
    }

    /// For `∫ t × v dt from a to b`, which is what is being checked.
    pub fn integral_fixes(&self, Integral { integrand, variable, .. }: &Integral) -> Vec<Fix> {
        let (whole, samples) = (self.here(), self.unused_name("samples", |_| true));
        let sampled = vec![
            Edit::before(whole, format!("{{ {samples} := {}; ", self.sources.text(integrand.span))),
            Edit::replace(integrand.span, samples),
            Edit::after(whole, " }"),
        ];
        let bound = self.unused_name("s", |name| !expr_reads(integrand, name));
        let reads = places_read(integrand, &variable.name).into_iter().map(|span| Edit::replace(span, &*bound));
        let renamed = reads.chain([Edit::replace(variable.span, format!("d{bound}"))]).collect();
        vec![
            Fix::new("integrate the samples", sampled),
            Fix::new(format!("integrate a function of `{bound}`"), renamed),
        ]
    }
}
