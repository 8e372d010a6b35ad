//! What Tab offers.

use rustyline::completion::{FilenameCompleter, Pair};

use super::help::COMMANDS;
use crate::catalogue::{self, Entry, Kind};
use crate::check::{Meaning, Names};
use crate::syntax::{self, Class};

const DEVICES: [&str; 4] = ["auto", "cpu", "cuda", "interp"];

/// The glyphs whose names start so. Beside the LaTeX names, `\^2` is `²`, and `\_0` is `₀`.
fn glyphs(written: &str) -> Vec<(String, String)> {
    let small = |mark: char, digits: &'static str| {
        "0123456789-".chars().zip(digits.chars()).map(move |(plain, small)| (format!("\\{mark}{plain}"), small.into()))
    };
    let small = small('^', "⁰¹²³⁴⁵⁶⁷⁸⁹⁻").chain(small('_', "₀₁₂₃₄₅₆₇₈₉")).filter(|(name, _)| name.starts_with(written));
    catalogue::glyphs_named(written).into_iter().map(|(name, glyph)| (name.to_owned(), glyph)).chain(small).collect()
}

pub fn is_glyph_start(written: &str) -> bool {
    written.starts_with('\\') && !glyphs(written).is_empty()
}

/// The glyph that Tab would make of the end of a text.
pub fn glyph_ending(text: &str) -> Option<String> {
    let written = &text[text.rfind('\\')?..];
    let found = glyphs(written);
    let is_only = |glyph: &str| found.iter().all(|(_, other)| other == glyph);
    found.iter().find(|(name, glyph)| name == written || is_only(glyph)).map(|(_, glyph)| glyph.clone())
}

/// Where the word at the end of a text starts, and what may replace it.
pub fn complete(text: &str, names: &Names) -> (usize, Vec<Pair>) {
    let pair = |display: String, replacement: String| Pair { display, replacement };
    if let Some(start) = text.rfind('\\').filter(|&start| is_glyph_start(&text[start..])) {
        let all = glyphs(&text[start..]).into_iter();
        return match glyph_ending(text) {
            Some(glyph) => (start, vec![pair(glyph.clone(), glyph)]),
            None => (start, all.map(|(name, glyph)| pair(format!("{name} {glyph}"), name)).collect()),
        };
    }
    let ends_in_text = syntax::classify(text).last().is_some_and(|(part, class)| {
        *class == Class::Text && part.end == text.len() && !text[part.start + 1..].contains('{')
    });
    if text.starts_with(":load ") || ends_in_text {
        return FilenameCompleter::new().complete_path(text, text.len()).unwrap_or_default();
    }

    let start = word_start(text);
    let (before, word) = text.split_at(start);
    let listed = |is_wanted: &dyn Fn(&Entry) -> bool| -> Vec<String> {
        catalogue::entries().iter().filter(|entry| is_wanted(entry)).map(|entry| entry.name.clone()).collect()
    };
    let mut words: Vec<String> = match before.trim() {
        ":" => COMMANDS.iter().map(|command| command.name.to_owned()).collect(),
        ":device" => DEVICES.map(str::to_owned).into(),
        "USE" | "use" => listed(&|entry| entry.kind == Kind::Module),
        _ if before.ends_with('.') => match names.meaning(&before[path_start(before)..start - 1]) {
            Some(Meaning::Data(fields)) => fields,
            _ => Vec::new(),
        },
        _ if word.is_empty() => names.own().into_iter().map(str::to_owned).collect(),
        _ => {
            let is_in_scope = |entry: &Entry| entry.module.is_none() && entry.kind != Kind::Module;
            let known = names.own().into_iter().chain(names.imported()).map(str::to_owned);
            known.chain(listed(&|entry| before.trim() == ":help" || is_in_scope(entry))).collect()
        }
    };
    let word = syntax::normalize(word);
    words.retain(|name| name.starts_with(&*word) && syntax::name_length(name) == name.len());
    words.sort_unstable();
    words.dedup();
    (start, words.into_iter().map(|name| pair(name.clone(), name)).collect())
}

/// Of the name that ends a text, or its length if none does.
fn word_start(text: &str) -> usize {
    let line = text.rfind(char::is_whitespace).unwrap_or(0);
    let mut starts = text[line..].char_indices().map(|(at, _)| line + at);
    starts.find(|&at| at + syntax::name_length(&text[at..]) == text.len()).unwrap_or(text.len())
}

/// Of the names and dots that end a text.
fn path_start(mut text: &str) -> usize {
    while let Some(rest) = text.strip_suffix('.') {
        text = &rest[..word_start(rest)];
    }
    text.len()
}
