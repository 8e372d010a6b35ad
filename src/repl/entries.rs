//! Cuts lines into entries: a statement with its body, or a command.

use std::collections::VecDeque;
use std::io::{self, BufRead};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use crate::syntax::{self, Ending};

/// How long a whole statement waits for a line that might continue it. Its writer may be waiting for the answer.
const PATIENCE: Duration = Duration::from_millis(50);

pub struct Entries {
    lines: Receiver<io::Result<Vec<u8>>>,
    /// Lines that were looked at, and belong to a later entry.
    ahead: VecDeque<Vec<u8>>,
}

/// The entries of a text that was pasted.
pub fn split(text: &str) -> Vec<String> {
    let (sender, lines) = mpsc::channel();
    text.lines().for_each(|line| drop(sender.send(Ok(line.into()))));
    drop(sender);
    let entries = Entries { lines, ahead: VecDeque::new() };
    entries.flatten().map(|entry| String::from_utf8_lossy(&entry).into_owned()).collect()
}

/// The code in an entry, which for a command such as `:time` is its argument.
pub fn code(entry: &str) -> Option<&str> {
    let Some(command) = entry.trim_start().strip_prefix(':') else { return Some(entry) };
    let (name, argument) = command.split_once(char::is_whitespace)?;
    matches!(name, "time" | "type" | "explain").then_some(argument)
}

impl Entries {
    pub fn from_stdin() -> Self {
        let (sender, lines) = mpsc::sync_channel(64);
        thread::spawn(move || {
            for line in io::stdin().lock().split(b'\n') {
                let has_failed = line.is_err();
                if sender.send(line).is_err() || has_failed {
                    break;
                }
            }
        });
        Entries { lines, ahead: VecDeque::new() }
    }

    fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut entry = loop {
            match self.line(true)? {
                None => return Ok(None),
                Some(line) if line.trim_ascii().is_empty() => {}
                Some(line) => break line,
            }
        };
        // Blank lines and comments go with the line of code after them.
        let mut undecided: Vec<Vec<u8>> = Vec::new();
        loop {
            let text = String::from_utf8_lossy(&entry);
            let Some(code) = code(&text) else { break };
            let line = match self.line(false)? {
                None if is_ready(code, !undecided.is_empty()) => None,
                None => self.line(true)?,
                line => line,
            };
            let Some(line) = line else { break };
            let shown = String::from_utf8_lossy(&line);
            let continues =
                if shown.trim_start().starts_with(':') { Some(false) } else { syntax::continues(code, &shown) };
            undecided.push(line);
            match continues {
                Some(true) => entry.extend(undecided.drain(..).flat_map(|line| [b'\n'].into_iter().chain(line))),
                Some(false) => break,
                None => {}
            }
        }
        undecided.into_iter().rev().for_each(|line| self.ahead.push_front(line));
        Ok(Some(entry))
    }

    fn line(&mut self, waits: bool) -> io::Result<Option<Vec<u8>>> {
        let receive = || if waits { self.lines.recv().ok() } else { self.lines.recv_timeout(PATIENCE).ok() };
        self.ahead.pop_front().map(Ok).or_else(receive).transpose()
    }
}

/// Whether to run code that nothing follows as yet. A blank line ends a body.
pub fn is_ready(code: &str, follows_blank: bool) -> bool {
    match syntax::ending(code) {
        Ending::Complete => true,
        Ending::Extensible | Ending::Dangling => follows_blank,
        Ending::Enclosed => false,
    }
}

impl Iterator for Entries {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
