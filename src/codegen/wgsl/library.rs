//! The definitions that a kernel mentions, and those that they mention in turn.
//!
//! Each is a paragraph of a file in `wgsl/`, or is written on demand. In a paragraph whose name ends in `_$T`, that
//! stands for any integer type, `$U` for the unsigned one of its width, and `$BITS` for the width.

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};
use shimmer_runtime::scalar::{Monoid, Scalar};
use shimmer_runtime::wgsl::COMMON;

use super::elementary;
use super::expression::binary;
use super::types::{from_pair, to_pair, type_name};

const FILES: [&str; 6] = [
    COMMON,
    include_str!("../../../wgsl/group.wgsl"),
    include_str!("../../../wgsl/integers.wgsl"),
    include_str!("../../../wgsl/single.wgsl"),
    include_str!("../../../wgsl/double.wgsl"),
    include_str!("../../../wgsl/angles.wgsl"),
];

static PARAGRAPHS: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
    let paragraphs = FILES.iter().flat_map(|file| file.split("\n\n"));
    paragraphs.filter_map(|paragraph| Some((defined_by(paragraph)?, paragraph.trim_end()))).collect()
});

/// The words of some code, without its comments.
fn words(code: &str) -> impl Iterator<Item = &str> {
    let lines = code.lines().filter_map(|line| line.split("//").next());
    lines
        .flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && !"_$".contains(c)))
        .filter(|word| !word.is_empty())
}

fn defined_by(paragraph: &str) -> Option<&str> {
    let opens = ["fn", "const", "alias", "struct", "read_write", "workgroup", "private"];
    words(paragraph).skip_while(|word| !opens.contains(word)).nth(1)
}

/// The kernel, followed by all that it needs.
pub fn complete(mut text: String) -> String {
    let (mut seen, mut searched) = (FxHashSet::default(), 0);
    while searched < text.len() {
        let new = words(&text[searched..]).filter(|&word| !seen.contains(word) && seen.insert(word.to_owned()));
        let definitions: Vec<String> = new.filter_map(definition).collect();
        searched = text.len();
        text.extend(definitions.iter().flat_map(|definition| ["\n", definition, "\n"]));
    }
    text
}

fn definition(name: &str) -> Option<String> {
    if let Some(&paragraph) = PARAGRAPHS.get(name) {
        return Some(paragraph.to_owned());
    }
    let (stem, ty) = name.rsplit_once('_')?;
    match (PARAGRAPHS.get(&*format!("{stem}_$T")), ty) {
        (Some(generic), "i32" | "u32" | "i64" | "u64") => {
            Some(generic.replace("$T", ty).replace("$U", &format!("u{}", &ty[1..])).replace("$BITS", &ty[1..]))
        }
        _ if stem.starts_with("combine_") => combining(name),
        _ => elementary::definition(stem, ty),
    }
}

/// The function that combines a value over all lanes.
pub fn combiner(monoid: Monoid, ty: Scalar) -> String {
    format!("combine_{monoid:?}_{ty:?}").to_lowercase()
}

fn combining(name: &str) -> Option<String> {
    use Scalar::*;
    let monoids = [Monoid::Add, Monoid::Mul, Monoid::Min, Monoid::Max, Monoid::And, Monoid::Or];
    let types = [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64];
    let mut pairs = monoids.into_iter().flat_map(|monoid| types.map(|ty| (monoid, ty)));
    let (monoid, ty) = pairs.find(|&(monoid, ty)| combiner(monoid, ty) == name)?;
    let fills = [
        ("$NAME", name.to_owned()),
        ("$IDENTITY", super::types::constant(monoid.identity(ty))),
        ("$BOTH", binary(monoid.binary(), ty, "total", "other")),
        ("$PAIR", to_pair(ty, "total")),
        ("$VALUE", from_pair(ty, "pair")),
        ("$T", type_name(ty).to_owned()),
    ];
    Some(fills.iter().fold(PARAGRAPHS["$NAME"].to_owned(), |text, (blank, fill)| text.replace(blank, fill)))
}
