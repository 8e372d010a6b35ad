//! Every spelling of every symbol, for the lexer, the formatter, completion and the docs.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::token::{Bracket, Kind};
use super::tree::{BinaryOp, CompareOp, MarkKind, Reducer};

pub struct Glyph {
    /// The first is the usual one.
    pub symbols: &'static [&'static str],
    /// ASCII spellings. The first is the usual one, and one of them is the LaTeX name.
    pub plain: &'static [&'static str],
    pub(super) kind: Kind,
}

type Spellings = &'static [&'static str];

const fn glyph(symbols: Spellings, plain: Spellings, kind: Kind) -> Glyph {
    Glyph { symbols, plain, kind }
}

impl Glyph {
    /// How it is written among glyphs. `/` and `-` are what mathematics uses too.
    pub fn usual(&self) -> &'static str {
        let is_typed = matches!(self.kind, Kind::Binary(BinaryOp::Divide | BinaryOp::Subtract));
        if is_typed { self.plain[0] } else { self.symbols[0] }
    }
}

pub static GLYPHS: &[Glyph] = &[
    glyph(&["∑", "Σ"], &[r"\sum", r"\Sigma"], Kind::Reducer(Reducer::Sum)),
    glyph(&["∏", "Π"], &[r"\prod", r"\Pi"], Kind::Reducer(Reducer::Product)),
    glyph(&["∫"], &[r"\int"], Kind::Integral),
    glyph(&["∂"], &[r"\partial"], Kind::Partial),
    glyph(&["∇"], &[r"\nabla"], Kind::Nabla),
    glyph(&["∀"], &["for", r"\forall"], Kind::Reducer(Reducer::All)),
    glyph(&["∃"], &[r"\exists"], Kind::Reducer(Reducer::Any)),
    glyph(&["∈"], &["in", r"\in"], Kind::Binary(BinaryOp::In)),
    glyph(&["∉"], &["not in", r"\notin"], Kind::Binary(BinaryOp::NotIn)),
    glyph(&["⊆"], &[r"\subseteq"], Kind::Binary(BinaryOp::Subset)),
    glyph(&["⊇"], &[r"\supseteq"], Kind::Binary(BinaryOp::Superset)),
    glyph(&["∪"], &[r"\cup"], Kind::Binary(BinaryOp::Union)),
    glyph(&["∩"], &[r"\cap"], Kind::Binary(BinaryOp::Intersect)),
    glyph(&["∧"], &["and", r"\land", r"\wedge"], Kind::Binary(BinaryOp::And)),
    glyph(&["∨"], &["or", r"\lor", r"\vee"], Kind::Binary(BinaryOp::Or)),
    glyph(&["¬"], &["not", r"\neg", r"\lnot"], Kind::Not),
    glyph(&["≤"], &["<=", r"\le", r"\leq"], Kind::Compare(CompareOp::LessEqual)),
    glyph(&["≥"], &[">=", r"\ge", r"\geq"], Kind::Compare(CompareOp::GreaterEqual)),
    glyph(&["≠"], &["!=", r"\ne", r"\neq"], Kind::Compare(CompareOp::NotEqual)),
    glyph(&["≈"], &["~=", r"\approx"], Kind::Approx),
    glyph(&["±"], &["+/-", r"\pm"], Kind::PlusMinus),
    glyph(&["×", "⊙"], &["*", r"\times", r"\odot"], Kind::Binary(BinaryOp::Multiply)),
    glyph(&["÷"], &["/", r"\div"], Kind::Binary(BinaryOp::Divide)),
    glyph(&["−"], &["-", r"\minus"], Kind::Binary(BinaryOp::Subtract)),
    glyph(&["·", "⋅"], &[r"\cdot"], Kind::Binary(BinaryOp::Dot)),
    glyph(&["⊗"], &["@", r"\otimes"], Kind::Binary(BinaryOp::Contract)),
    glyph(&["⊕"], &["xor", r"\oplus"], Kind::Binary(BinaryOp::BitXor)),
    glyph(&["√"], &[r"\sqrt"], Kind::Root),
    glyph(&["∞"], &[r"\infty"], Kind::Infinity),
    glyph(&["ᵀ"], &[r"\top"], Kind::Transpose),
    glyph(&["†"], &[r"\dagger"], Kind::Dagger),
    glyph(&["‖"], &["||", r"\Vert"], Kind::DoubleBar),
    glyph(&["⌊"], &[r"\lfloor"], Kind::Open(Bracket::Floor)),
    glyph(&["⌋"], &[r"\rfloor"], Kind::Close(Bracket::Floor)),
    glyph(&["⌈"], &[r"\lceil"], Kind::Open(Bracket::Ceil)),
    glyph(&["⌉"], &[r"\rceil"], Kind::Close(Bracket::Ceil)),
    glyph(&["→"], &["->", r"\to", r"\rightarrow"], Kind::Arrow),
    glyph(&["↦"], &["=>", r"\mapsto"], Kind::MapsTo),
    glyph(&["⟲"], &[r"\loop", r"\circlearrowleft"], Kind::Loop),
    glyph(&["⭐"], &[r"\star"], Kind::Mark(MarkKind::Output)),
    glyph(&["⬆"], &[r"\up", r"\uparrow"], Kind::Mark(MarkKind::Export)),
    glyph(&["◊"], &[r"\diamond", r"\lozenge"], Kind::Mark(MarkKind::Watch)),
    glyph(&["◈"], &[r"\Diamond"], Kind::PipelineEnd),
];

/// What may stand in a name, by its LaTeX name. `Σ` and `Π` are among the `GLYPHS`.
#[rustfmt::skip]
pub static LETTERS: &[(char, &str)] = &[
    ('α', r"\alpha"), ('β', r"\beta"), ('γ', r"\gamma"), ('δ', r"\delta"), ('ε', r"\epsilon"), ('ζ', r"\zeta"),
    ('η', r"\eta"), ('θ', r"\theta"), ('ι', r"\iota"), ('κ', r"\kappa"), ('λ', r"\lambda"), ('μ', r"\mu"),
    ('ν', r"\nu"), ('ξ', r"\xi"), ('ο', r"\omicron"), ('π', r"\pi"), ('ρ', r"\rho"), ('σ', r"\sigma"),
    ('τ', r"\tau"), ('υ', r"\upsilon"), ('φ', r"\phi"), ('χ', r"\chi"), ('ψ', r"\psi"), ('ω', r"\omega"),
    ('Α', r"\Alpha"), ('Β', r"\Beta"), ('Γ', r"\Gamma"), ('Δ', r"\Delta"), ('Ε', r"\Epsilon"), ('Ζ', r"\Zeta"),
    ('Η', r"\Eta"), ('Θ', r"\Theta"), ('Ι', r"\Iota"), ('Κ', r"\Kappa"), ('Λ', r"\Lambda"), ('Μ', r"\Mu"),
    ('Ν', r"\Nu"), ('Ξ', r"\Xi"), ('Ο', r"\Omicron"), ('Ρ', r"\Rho"), ('Τ', r"\Tau"), ('Υ', r"\Upsilon"),
    ('Φ', r"\Phi"), ('Χ', r"\Chi"), ('Ψ', r"\Psi"), ('Ω', r"\Omega"),
    ('ε', r"\varepsilon"), ('φ', r"\varphi"), ('ϵ', r"\straightepsilon"), ('ϕ', r"\straightphi"), ('ϑ', r"\vartheta"),
    ('ϰ', r"\varkappa"), ('ϖ', r"\varpi"), ('ϱ', r"\varrho"), ('ς', r"\varsigma"), ('ℏ', r"\hbar"), ('ℓ', r"\ell"),
];

/// The digits from 0 to 9, and the minus.
pub const SUPERSCRIPTS: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻";

/// Each is also read in lower case.
pub static KEYWORDS: &[(&str, &str, Kind)] = &[
    ("IF", "if", Kind::If),
    ("ELSE", "else", Kind::Else),
    ("WHILE", "while", Kind::While),
    ("BREAK", "break", Kind::Break),
    ("CONTINUE", "continue", Kind::Continue),
    ("RETURN", "return", Kind::Return),
    ("PRINT", "print", Kind::Print),
    ("ASSERT", "assert", Kind::Assert),
    ("USE", "use", Kind::Use),
    ("AWAIT", "await", Kind::Await),
];

/// What has no glyph.
static ASCII: &[(&str, Kind)] = &[
    ("ATTN", Kind::Input),
    ("ATTN_GPU", Kind::Mark(MarkKind::PreferGpu)),
    ("INTER_AGENT_ATTENTION_GPU", Kind::Mark(MarkKind::PreferGpu)),
    ("PRECISION", Kind::Precision),
    ("(", Kind::Open(Bracket::Round)),
    (")", Kind::Close(Bracket::Round)),
    ("[", Kind::Open(Bracket::Square)),
    ("]", Kind::Close(Bracket::Square)),
    ("{", Kind::Open(Bracket::Curly)),
    ("}", Kind::Close(Bracket::Curly)),
    ("+", Kind::Binary(BinaryOp::Add)),
    ("%", Kind::Binary(BinaryOp::Remainder)),
    ("&", Kind::Binary(BinaryOp::BitAnd)),
    ("<<", Kind::Binary(BinaryOp::ShiftLeft)),
    (">>", Kind::Binary(BinaryOp::ShiftRight)),
    ("^", Kind::Caret),
    ("**", Kind::Caret),
    ("=", Kind::Equals),
    ("==", Kind::Compare(CompareOp::Equal)),
    ("<", Kind::Compare(CompareOp::Less)),
    (">", Kind::Compare(CompareOp::Greater)),
    ("..<", Kind::UpTo),
    ("..=", Kind::Through),
    ("..", Kind::Dots),
    (".", Kind::Dot),
    (",", Kind::Comma),
    (":", Kind::Colon),
    (";", Kind::Semicolon),
    (":=", Kind::Define),
];

/// The token that a symbol, a LaTeX name or a reserved word spells.
pub(super) fn lookup(spelling: &str) -> Option<Kind> {
    static KINDS: LazyLock<FxHashMap<&str, Kind>> = LazyLock::new(|| {
        let glyphs = GLYPHS.iter().flat_map(|g| g.symbols.iter().chain(g.plain).map(|&spelling| (spelling, g.kind)));
        let keywords = KEYWORDS.iter().flat_map(|&(upper, lower, kind)| [(upper, kind), (lower, kind)]);
        glyphs.chain(keywords).chain(ASCII.iter().copied()).collect()
    });
    KINDS.get(spelling).copied()
}

/// The letter whose LaTeX name starts `text`, and the length of that name. `\Deltat` is `Δt`.
pub(super) fn letter_at(text: &str) -> Option<(char, usize)> {
    LETTERS.iter().find(|(_, name)| text.starts_with(name)).map(|&(letter, name)| (letter, name.len()))
}

pub(super) fn latex_names() -> impl Iterator<Item = &'static str> {
    let glyphs = GLYPHS.iter().flat_map(|glyph| glyph.plain).copied().filter(|plain| plain.starts_with('\\'));
    glyphs.chain(LETTERS.iter().map(|&(_, name)| name))
}

/// The reducers that are written as names, and so may be shadowed.
pub(super) fn reducer_named(name: &str) -> Option<Reducer> {
    Some(match name {
        "sum" => Reducer::Sum,
        "prod" => Reducer::Product,
        "max" => Reducer::Max,
        "min" => Reducer::Min,
        "argmax" => Reducer::ArgMax,
        "argmin" => Reducer::ArgMin,
        "mean" => Reducer::Mean,
        "count" => Reducer::Count,
        "logsumexp" => Reducer::LogSumExp,
        _ => return None,
    })
}

/// The words that are keywords only where an operator could stand.
pub(super) fn operator_named(name: &str) -> Option<Kind> {
    Some(match name {
        "from" => Kind::From,
        "to" => Kind::To,
        "within" => Kind::Within,
        "where" => Kind::Where,
        "mod" => Kind::Binary(BinaryOp::Remainder),
        _ => return None,
    })
}
