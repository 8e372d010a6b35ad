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
    keep_freed_memory();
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

/// Each check needs about the memory that the last one freed. By default glibc hands that back to the system, and
/// faulting it in again takes over a third of the time.
fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (setting, value) in
        [(libc::M_ARENA_MAX, 1), (libc::M_MMAP_THRESHOLD, 32 << 20), (libc::M_TRIM_THRESHOLD, 128 << 20)]
    {
        // SAFETY: these only tune the allocator, and no other thread has been started.
        unsafe { libc::mallopt(setting, value) };
    }
}

/// The answer to a request, or why it is refused, for the user to read.
type Answer<T> = Result<Option<T>, String>;
