//! What Tab offers.

use rustyline::completion::{FilenameCompleter, Pair};

use super::help::COMMANDS;
use crate::catalogue::{self, Entry, Kind, glyphs_named};
use crate::check::{Meaning, Names};
use crate::syntax::{self, Class, start_of_last_name};

const DEVICES: [&str; 4] = ["auto", "cpu", "cuda", "interp"];

pub fn is_glyph_start(written: &str) -> bool {
    written.starts_with('\\') && !glyphs_named(written).is_empty()
}

/// The glyph that Tab would make of the end of a text.
pub fn glyph_ending(text: &str) -> Option<String> {
    let written = &text[text.rfind('\\')?..];
    let found = glyphs_named(written);
    let is_only = |glyph: &str| found.iter().all(|(_, other)| other == glyph);
    found.iter().find(|(name, glyph)| name == written || is_only(glyph)).map(|(_, glyph)| glyph.clone())
}

/// Where the word at the end of a text starts, and what may replace it.
pub fn complete(text: &str, names: &Names) -> (usize, Vec<Pair>) {
    let pair = |display: String, replacement: String| Pair { display, replacement };
    if let Some(start) = text.rfind('\\').filter(|&start| is_glyph_start(&text[start..])) {
        let all = glyphs_named(&text[start..]).into_iter();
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

    let start = start_of_last_name(text);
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

/// Of the names and dots that end a text.
fn path_start(mut text: &str) -> usize {
    while let Some(rest) = text.strip_suffix('.') {
        text = &rest[..start_of_last_name(rest)];
    }
    text.len()
}
