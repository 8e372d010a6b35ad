//! Runs every `shimmer` block of the README and the pages under `docs/`.
//!
//! - A `text` block right below one shows what it prints. Without one, it must only succeed.
//! - If that starts with `error:` or `warning:`, each of its lines must be in the diagnostics instead.
//! - A first line `$ shimmer …` there gives the command, in which the program is `main.shm`.
//! - In a `repl` block, the lines that start with `> ` are one session, and the rest is what it shows.
//! - A block whose opening fence also names a file, as in `csv decay.csv`, is that file for the rest of the page.

use std::fs;
use std::path::Path;

use crate::shell::{Shell, finish};

struct Block<'page> {
    language: &'page str,
    file: Option<&'page str>,
    line: usize,
    text: String,
    follows_a_block: bool,
}

#[test]
fn examples_do_what_their_pages_show() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = [root.to_owned(), root.join("docs")];
    let entries = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path());
    let mut results = Vec::new();
    for path in entries.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let name = path.strip_prefix(root).unwrap().display();
        let on_page = run_page(&fs::read_to_string(&path).unwrap());
        results.extend(on_page.into_iter().map(|result| result.map_err(|why| format!("{name}:{why}"))));
    }
    assert!(!results.is_empty(), "no page has an example");
    let faults: Vec<String> = results.into_iter().filter_map(Result::err).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_page_that_is_wrong_is_caught() {
    let passes = |program: &str, shown: &str| {
        run_page(&format!("```shimmer\n{program}\n```\n\n```text\n{shown}\n```\n"))[0].is_ok()
    };
    assert!(passes("PRINT 1 + 1", "2"));
    assert!(!passes("PRINT 1 + 1", "3"));
    assert!(passes("PRINT x", "error: `x` is not defined"));
    assert!(!passes("PRINT x", "error: `y` is not defined"));
    assert!(!passes("PRINT 1", "error: `x` is not defined"));
    assert!(!passes("PRINT 5 // 2", "5"), "a warning must be shown");
    assert!(run_page("```shimmer\nPRINT x\n```\n")[0].is_err());
}

/// One result for each example. A fault starts with its line.
fn run_page(page: &str) -> Vec<Result<(), String>> {
    let blocks = blocks(page);
    let mut shell = Shell::with("");
    let mut results = Vec::new();
    for (position, block) in blocks.iter().enumerate() {
        if let Some(file) = block.file {
            shell = shell.file(file, &block.text);
        }
        if block.language == "repl" {
            results.push(run_session(&shell, &block.text).map_err(|why| format!("{}: {why}", block.line)));
        }
        if block.language == "shimmer" {
            shell = shell.file("main.shm", &block.text);
            let shown = blocks.get(position + 1).filter(|next| next.language == "text" && next.follows_a_block);
            let result = run_example(&shell, shown.map(|shown| shown.text.as_str()));
            results.push(result.map_err(|why| format!("{}: {why}", block.line)));
        }
    }
    results
}

fn run_session(shell: &Shell, text: &str) -> Result<(), String> {
    let typed: String = text.split_inclusive('\n').filter_map(|line| line.strip_prefix("> ")).collect();
    let shown: String = text.split_inclusive('\n').filter(|line| !line.starts_with("> ")).collect();
    let done = finish(&mut shell.command(&["repl"]), &typed);
    let agrees = done.stdout == shown && done.stderr.is_empty();
    if agrees { Ok(()) } else { Err(format!("the session gives\n{}{}", done.stdout, done.stderr)) }
}

fn run_example(shell: &Shell, shown: Option<&str>) -> Result<(), String> {
    let (command, shown) = match shown.and_then(|shown| shown.strip_prefix("$ shimmer ")?.split_once('\n')) {
        Some((command, rest)) => (command, Some(rest)),
        None => ("run main.shm", shown),
    };
    let done = shell.run(command);
    let agrees = match shown {
        Some(shown) if shown.starts_with("error:") || shown.starts_with("warning:") => {
            done.status == Some(i32::from(shown.starts_with("error:")))
                && shown.lines().all(|line| done.stderr.contains(line.trim()))
        }
        _ => done.status == Some(0) && done.stderr.is_empty() && shown.is_none_or(|shown| shown == done.stdout),
    };
    if agrees { Ok(()) } else { Err(format!("the example gives\n{}{}", done.stdout, done.stderr)) }
}

fn blocks(page: &str) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    let mut follows_a_block = false;
    let mut lines = page.lines().zip(1..);
    while let Some((row, line)) = lines.next() {
        let Some(label) = row.trim_start().strip_prefix("```") else {
            follows_a_block &= row.trim().is_empty();
            continue;
        };
        let indent = &row[..row.len() - row.trim_start().len()];
        let rows = lines.by_ref().map(|(row, _)| row).take_while(|row| row.trim() != "```");
        let text = rows.flat_map(|row| [row.strip_prefix(indent).unwrap_or(row), "\n"]).collect();
        let mut words = label.split_whitespace();
        blocks.push(Block { language: words.next().unwrap_or(""), file: words.next(), line, text, follows_a_block });
        follows_a_block = true;
    }
    blocks
}
