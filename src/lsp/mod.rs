//! The language server. It parses and checks, and never runs anything.
//!
//! ```text
//! transport → server → a feature → workspace → document → names, and the checker's insight
//! ```

mod colours;
mod completion;
mod diagnostics;
mod document;
mod formatting;
mod hints;
mod hover;
mod names;
mod navigation;
mod positions;
mod rename;
mod server;
mod signature;
mod transport;
mod workspace;

use std::io;
use std::sync::mpsc;
use std::thread;

/// Walks of the tree recurse as deep as the longest formula. Only the pages that are used take memory.
const STACK: usize = 256 << 20;

/// Serves on standard input and output. Says whether the client asked for the end, as the protocol wants.
pub fn serve() -> io::Result<bool> {
    let (sender, inbox) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut input = io::stdin().lock();
        while let Some(body) = transport::read(&mut input)
            && sender.send(body).is_ok()
        {}
    })?;
    let work = move || server::Server::new(io::stdout().lock()).run(&inbox);
    thread::Builder::new().stack_size(STACK).spawn(work)?.join().unwrap_or(Ok(false))
}

/// The answer to a request, or why it is refused, for the user to read.
type Answer<T> = Result<Option<T>, String>;
