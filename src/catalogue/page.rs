//! Keeps the reference page of the standard library in step with its doc comments.

use std::path::Path;

use super::{Kind, entries};

/// What stands above this line of the page is written by hand.
const MARK: &str = "<!-- Made from the comments in std/, by `SHIMMER_UPDATE=1 cargo test --lib catalogue::page`. -->\n";

fn reference() -> String {
    let mut text = String::new();
    for entry in entries().iter().filter(|entry| entry.kind == Kind::Module || entry.module.is_some()) {
        assert!(!entry.doc.is_empty(), "`{}` has no doc comment", entry.name);
        text += &match entry.kind {
            Kind::Module => format!("\n## {}\n\n{}\n", entry.name, entry.doc),
            _ => format!("\n### `{}`\n\n{}\n", entry.signature, entry.doc),
        };
    }
    text
}

#[test]
fn the_reference_page_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/library.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let current = format!("{}{MARK}{}", page.split_once(MARK).unwrap().0, reference());
    if std::env::var_os("SHIMMER_UPDATE").is_some() {
        return std::fs::write(path, current).unwrap();
    }
    assert!(page == current, "docs/library.md is out of date; run this test again with SHIMMER_UPDATE=1");
}
