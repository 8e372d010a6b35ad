//! Every program of the repository, for the tests that must hold of all of them.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{driver, syntax};

pub struct Sample {
    /// Its path, and for a block of a page, its line.
    pub name: String,
    pub text: String,
}

/// The source files, and the `shimmer` blocks of the pages. `SHIMMER_CORPUS` may name one more folder.
pub fn all() -> Vec<Sample> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = ["benches", "examples", "std", "tests"].map(|folder| root.join(folder));
    let folders = folders.into_iter().chain(std::env::var_os("SHIMMER_CORPUS").map(PathBuf::from));
    let files = folders.flat_map(|folder| driver::programs_under(&folder)).map(Result::unwrap).filter_map(|path| {
        Some(Sample { text: syntax::decode(&fs::read(&path).unwrap()).ok()?, name: path.display().to_string() })
    });
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.chain([root.join("README.md")]).filter(|path| path.extension().is_some_and(|own| own == "md"));
    let samples: Vec<Sample> = files.chain(pages.flat_map(|page| blocks(&page))).collect();
    assert!(samples.len() > 300, "the programs were not found");
    samples
}

/// Those that have no syntax error.
pub fn well_formed() -> Vec<Sample> {
    all().into_iter().filter(|sample| syntax::parses(&sample.text)).collect()
}

fn blocks(path: &Path) -> Vec<Sample> {
    let page = fs::read_to_string(path).unwrap();
    let block = |(at, _)| Sample {
        name: format!("{}:{}", path.display(), page[..at].lines().count() + 1),
        text: page[at..].lines().skip(1).take_while(|row| row.trim() != "```").flat_map(|row| [row, "\n"]).collect(),
    };
    page.match_indices("```shimmer").map(block).collect()
}
