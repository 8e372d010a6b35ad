//! Holds the files of `grammar/` to the language.
//!
//! The lexer cuts a text into tokens and finds its layout, which the EBNF states in words. The EBNF's own rules then
//! judge both the letters of each token and the order of them all.

use std::cell::RefCell;
use std::sync::LazyLock;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::each;
use super::ebnf::{Grammar, Input, Term, matches};
use super::robustness::PROGRAM;
use crate::corpus;
use crate::source::FileId;
use crate::syntax::glyphs::{GLYPHS, KEYWORDS, LETTERS, letter_at, lookup};
use crate::syntax::literals::is_format_code;
use crate::syntax::names::{is_superscript, name_length, normalize};
use crate::syntax::token::{Kind, slice};
use crate::syntax::{parses, read};

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| Grammar::read(include_str!("../../../grammar/shimmer.ebnf")));

/// The letters of one token.
struct Letters<'t>(&'t str);

impl Input for Letters<'_> {
    fn length(&self) -> usize {
        self.0.len()
    }

    fn literal(&self, literal: &str, at: usize) -> Option<usize> {
        self.0[at..].starts_with(literal).then_some(at + literal.len())
    }

    fn special(&self, words: &str, at: usize) -> Option<usize> {
        let rest = &self.0[at..];
        let first = rest.chars().next()?;
        let is_raised_digit = |c: char| is_superscript(c) && c.is_numeric();
        let is_letter = name_length(&first.to_string()) > 0;
        let fits = match words {
            "its LaTeX name" => return letter_at(rest).map(|(_, length)| at + length),
            "superscript digits" => {
                return Some(self.0.len() - rest.trim_start_matches(is_raised_digit).len()).filter(|&end| end > at);
            }
            _ if words.starts_with("a keyword") => return lookup(rest).map(|_| self.0.len()),
            _ if words.starts_with("a letter of any script") => is_letter,
            _ if words.starts_with("a digit, a subscript") => !is_letter && name_length(&format!("a{first}")) > 1,
            _ if words.starts_with("any character of the line") => !"\"\\{}".contains(first),
            "one superscript letter" => is_superscript(first) && first.is_alphabetic(),
            "0 to 9" => first.is_ascii_digit(),
            "a to f, in either case" => first.is_ascii_hexdigit() && !first.is_ascii_digit(),
            _ => panic!("the test does not know `? {words} ?`"),
        };
        fits.then_some(at + first.len_utf8())
    }

    fn own_rule(&self, _: usize, _: usize) -> Option<Vec<usize>> {
        None
    }
}

struct Tokens {
    /// Each with its text, and the kind that this would have anywhere.
    tokens: Vec<(Kind, String, Option<Kind>)>,
    /// The rules from `word` on are of single tokens, but for `text`.
    rules: [usize; 3],
    spellings: RefCell<FxHashMap<(usize, String), bool>>,
    kinds: RefCell<FxHashMap<*const u8, Option<Kind>>>,
}

fn kind_of(spelling: &str) -> Option<Kind> {
    let update = || match lookup(spelling.strip_suffix('=')?)? {
        Kind::Binary(op) => Some(Kind::Update(op)),
        _ => None,
    };
    lookup(spelling).or_else(update)
}

impl Input for Tokens {
    fn length(&self) -> usize {
        self.tokens.len()
    }

    fn literal(&self, literal: &'static str, at: usize) -> Option<usize> {
        let (kind, text, usual) = self.tokens.get(at)?;
        let fits = match *self.kinds.borrow_mut().entry(literal.as_ptr()).or_insert_with(|| kind_of(literal)) {
            _ if matches!(kind, Kind::Characters | Kind::FormatCode) => false,
            Some(wanted) => wanted == *kind || Some(wanted) == *usual,
            None => text == literal,
        };
        fits.then_some(at + 1)
    }

    fn special(&self, words: &str, at: usize) -> Option<usize> {
        let (kind, text, _) = self.tokens.get(at)?;
        let fits = match words {
            "END" => *kind == Kind::EndOfLine,
            "INDENT" => *kind == Kind::Indent,
            "DEDENT" => *kind == Kind::Dedent,
            // One that is not Python's is the checker's to refuse.
            "a format code, as Python's" => *kind == Kind::FormatCode && (is_format_code(text) || !text.contains('}')),
            _ => panic!("no rule defines `{words}`"),
        };
        fits.then_some(at + 1)
    }

    fn own_rule(&self, rule: usize, at: usize) -> Option<Vec<usize>> {
        let [word, text, characters] = self.rules;
        if rule < word || rule == text {
            return None;
        }
        let fits = self.tokens.get(at).is_some_and(|(kind, text, _)| {
            let is_spelled = || matches(&GRAMMAR, rule, &Letters(text));
            (rule == characters) == (*kind == Kind::Characters)
                && *self.spellings.borrow_mut().entry((rule, text.clone())).or_insert_with(is_spelled)
        });
        Some([(rule == characters).then_some(at), fits.then_some(at + 1)].into_iter().flatten().collect())
    }
}

fn fits_the_grammar(source: &str) -> bool {
    let mut tokens = Vec::new();
    for token in read(FileId(0), source).tokens {
        let text = slice(source, token.span);
        let text = match token.kind {
            Kind::Ahead(_) | Kind::EndOfFile => continue,
            Kind::Then if text.is_empty() => continue,
            Kind::Float | Kind::Duration => normalize(&text.replace('−', "-")).to_string(),
            _ => text.to_owned(),
        };
        if token.kind == Kind::FormatCode {
            tokens.push((Kind::Colon, ":".to_owned(), None));
        }
        tokens.push((token.kind, text.clone(), kind_of(&text)));
    }
    let rules = ["word", "text", "characters"].map(|name| GRAMMAR.rule(name));
    matches(
        &GRAMMAR,
        GRAMMAR.rule("file"),
        &Tokens { tokens, rules, spellings: RefCell::default(), kinds: RefCell::default() },
    )
}

#[test]
fn the_ebnf_reads_every_program() {
    let unread: Vec<String> =
        corpus::well_formed().into_par_iter().filter(|own| !fits_the_grammar(&own.text)).map(|own| own.name).collect();
    assert_eq!(unread, [""; 0]);
}

#[test]
fn the_ebnf_reads_whatever_the_parser_does_of_a_damaged_program() {
    let without = |(at, c): (usize, char)| [&PROGRAM[..at], &PROGRAM[at + c.len_utf8()..]].concat();
    let texts: Vec<String> = PROGRAM.char_indices().filter(|(_, c)| *c != ' ').map(without).collect();
    let rare = [
        "y := 0XfF + 1.e3 + 2. + 1_0µs + x⁺² + xⁿ",
        r#"USE "a\u00e9"; PRINT "{x:>{{}}", f'″ ⋅ x.if"#,
        "∀ a ∈ A ∀ b ∈ B → ⟲ → RETURN",
        "y := ∂f/∂[a, b.c,]; {a,\nb,} := ∇∇f",
    ];
    let texts: Vec<String> = texts.into_iter().chain(rare.map(str::to_owned)).filter(|text| parses(text)).collect();
    assert!(texts.len() > 50);
    each(&texts, |text| (!fits_the_grammar(text)).then(|| text.clone()));
}

#[test]
fn the_ebnf_refuses_what_the_parser_does() {
    let faults = [
        "x :=",
        "x := a b",
        "x := 1..3",
        "x := a ≈ b ≈ c",
        "x := a ± b",
        "x := IF a → b",
        "x := f(,)",
        "x := a[]",
        "IF := 1",
        "f(1) := 2",
        "⭐ x += 1",
        "ATTN x",
        "∀ x ∈ xs {FAST}: y := x",
        "WHILE x",
        "ELSE: x := 1",
        "x := ∂y",
        "x := ∫ y",
        "x := ∫ y dx from 0",
        "x := [a, b ∀ a ∈ A]",
        "||| a |||\nx := 1",
        "x := \"\\q\"",
        "x := \"{}\"",
        "x := ∑◈◈",
        "x := y⁻",
        "x := (1",
        "a, b := c",
        "USE 1",
    ];
    each(&faults, |text| (parses(text) || fits_the_grammar(text)).then(|| text.to_string()));
}

#[test]
fn the_ebnf_has_every_glyph_and_keyword() {
    fn literals(term: &Term) -> Vec<&'static str> {
        match term {
            Term::Literal(literal) => vec![literal],
            Term::Sequence(parts) | Term::Choice(parts) => parts.iter().flat_map(literals).collect(),
            Term::Optional(inner) | Term::Repeated(inner) | Term::Times(_, inner) | Term::Except(inner, _) => {
                literals(inner)
            }
            Term::Rule(_) | Term::Special(_) => Vec::new(),
        }
    }
    let literals: Vec<&str> = GRAMMAR.rules.iter().flat_map(literals).collect();
    let wanted: Vec<&str> = GLYPHS.iter().map(|glyph| glyph.usual()).chain(KEYWORDS.iter().map(|own| own.0)).collect();
    each(&wanted, |spelling| (!literals.contains(spelling)).then(|| spelling.to_string()));
}

/// `grammar/vscode/test` tries it on the programs, with the editor's own engine.
#[test]
fn the_textmate_grammar_has_every_glyph_letter_and_keyword() {
    let grammar = include_str!("../../../grammar/vscode/shimmer.tmLanguage.json");
    let words: Vec<&str> = grammar.split(|c: char| !c.is_ascii_alphabetic()).collect();
    let symbols = GLYPHS.iter().flat_map(|glyph| glyph.symbols.iter().chain(glyph.plain)).copied();
    let keywords = KEYWORDS.iter().flat_map(|&(upper, lower, _)| [upper, lower]);
    let spellings: Vec<&str> = symbols.chain(LETTERS.iter().map(|letter| letter.1)).chain(keywords).collect();
    let is_there = |part: &str| match part.trim_start_matches('\\') {
        word if word.bytes().all(|byte| byte.is_ascii_alphabetic()) => words.contains(&word),
        symbol => symbol.chars().all(|c| grammar.contains(c)),
    };
    each(&spellings, |spelling| (!spelling.split(' ').all(is_there)).then(|| spelling.to_string()));
}
