//! What Ctrl-C and other signals do.

/// Ends the process with the status 130 for any caller, and not only for a shell.
pub fn exits() {
    #[cfg(unix)]
    {
        use super::progress::{ERASE, IS_SHOWN};
        extern "C" fn exit(_: libc::c_int) {
            // SAFETY: a handler of signals may call `write` and `_exit`, and the text is static.
            unsafe {
                if IS_SHOWN.load(std::sync::atomic::Ordering::Relaxed) {
                    libc::write(libc::STDERR_FILENO, ERASE.as_ptr().cast(), ERASE.len());
                }
                libc::_exit(super::INTERRUPTED.into())
            }
        }
        handle(exit);
    }
}

/// A file that grows past `ulimit -f` is then an error like a full disk, where it would end the process.
pub fn survives_full_files() {
    #[cfg(unix)]
    // SAFETY: ignoring a signal has no precondition.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}

/// Stops the run that is being watched, and no more.
pub fn stops_the_run() {
    #[cfg(unix)]
    {
        extern "C" fn stop(_: libc::c_int) {
            super::progress::MONITOR.stop();
        }
        handle(stop);
    }
}

/// A caller that ignores the signal is left to do so.
#[cfg(unix)]
fn handle(handler: extern "C" fn(libc::c_int)) {
    // SAFETY: both handlers do only what a handler may.
    unsafe {
        if libc::signal(libc::SIGINT, handler as libc::sighandler_t) == libc::SIG_IGN {
            libc::signal(libc::SIGINT, libc::SIG_IGN);
        }
    }
}
