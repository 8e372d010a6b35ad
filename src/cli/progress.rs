//! A line on the terminal that says how a long run is going.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use shimmer_runtime::execute::{Loaded, Sink, SinkError};
use shimmer_runtime::monitor::{Monitor, Progress};
use shimmer_runtime::value::Value;

use crate::driver::{Build, Prepared};
use crate::source::{Sources, Span};

/// Shorter work shows nothing.
const DELAY: Duration = Duration::from_millis(1500);
const TICK: Duration = Duration::from_millis(200);
const BAR: usize = 20;
/// No loop that is counted has more turns. One that ends on a condition has the largest limit there is.
const MOST_TURNS: u64 = 1 << 60;
pub const ERASE: &str = "\r\x1b[K";

/// The process runs one program at a time, and a handler of signals must find it.
pub static MONITOR: Monitor = Monitor::new();
pub static IS_SHOWN: AtomicBool = AtomicBool::new(false);
static SCREEN: Mutex<()> = Mutex::new(());

/// Shows the line until it is dropped, if standard error is a terminal.
pub struct Meter {
    activity: Arc<Mutex<Activity>>,
    painter: Option<(Sender<()>, JoinHandle<()>)>,
}

struct Activity {
    words: String,
    /// The place of each origin of the plan that is running.
    places: Option<(Arc<Sources>, Vec<Span>)>,
}

impl Meter {
    pub fn start(words: &str) -> Self {
        let activity = Arc::new(Mutex::new(Activity { words: words.to_owned(), places: None }));
        let is_seen = io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        let painter = is_seen.then(|| {
            let ((end, ended), activity) = (mpsc::channel(), activity.clone());
            let (start, mut pause, mut stage) = (Instant::now(), DELAY, None);
            let paint = move || {
                while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                    let activity = activity.lock().unwrap_or_else(PoisonError::into_inner);
                    draw(&activity.line(start.elapsed(), MONITOR.progress(), &mut stage));
                    pause = TICK;
                }
            };
            Some((end, thread::Builder::new().spawn(paint).ok()?))
        });
        Meter { activity, painter: painter.flatten() }
    }

    pub fn say(&self, words: String) {
        *self.activity.lock().unwrap_or_else(PoisonError::into_inner) = Activity { words, places: None };
    }

    pub fn follow(&self, run: &mut Prepared<'_>, device: &str, build: &Build, sources: &Arc<Sources>) {
        if self.painter.is_some() {
            run.watch(&MONITOR);
            let device = device.split(' ').next().unwrap_or(device);
            let (words, places) =
                (format!("running on {device}"), Some((sources.clone(), build.schedule.origins.clone())));
            *self.activity.lock().unwrap_or_else(PoisonError::into_inner) = Activity { words, places };
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if let Some((end, painter)) = self.painter.take() {
            drop(end);
            let _ = painter.join();
            aside(|| {});
        }
    }
}

impl Activity {
    /// `first` is the first sight of the present stage, from which its pace is known.
    fn line(&self, elapsed: Duration, now: Progress, first: &mut Option<(Duration, Progress)>) -> String {
        let mut line = format!("{}  {}", clock(elapsed), self.words);
        if MONITOR.is_stopped() {
            return line + "  stopping once this step ends; Ctrl-\\ quits";
        }
        let Some((sources, places)) = &self.places else { return line };
        if let Some(&span) = now.origin.and_then(|origin| places.get(origin as usize)) {
            let file = std::path::Path::new(&sources.file(span.file).name).file_name().unwrap_or_default();
            line += &format!("  {}:{}", file.display(), sources.position(span).0);
        }
        let Progress { done, total, counts_turns, stage, .. } = now;
        first.take_if(|(_, first)| first.stage != stage);
        let (since, before) = *first.get_or_insert((elapsed, now));
        if (2..MOST_TURNS).contains(&total) && (1..=total).contains(&done) {
            let share = done as f64 / total as f64;
            let filled = (share * BAR as f64) as usize;
            line += &format!("  {}{} {:.0}%", "━".repeat(filled), "┄".repeat(BAR - filled), (100.0 * share).floor());
            let left =
                (elapsed - since).as_secs_f64() * (total - done) as f64 / done.saturating_sub(before.done) as f64;
            if let Ok(left) = Duration::try_from_secs_f64(left.ceil()) {
                line += &format!("  {} left", clock(left));
            }
        } else if counts_turns {
            line += &format!("  turn {}", done + 1);
        }
        line
    }
}

fn clock(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}

fn draw(line: &str) {
    if !is_in_background() {
        // A line that wraps cannot be erased, and a file's name may have wide characters. The terminal may add `^C`.
        let mut room = super::terminal::width(io::stderr()).saturating_sub(3);
        let fits = |c: &char| {
            room.checked_sub(unicode_width::UnicodeWidthChar::width(*c).unwrap_or(0)).map(|left| room = left).is_some()
        };
        let line: String = line.chars().filter(|c| !c.is_control()).take_while(fits).collect();
        let _screen = SCREEN.lock().unwrap_or_else(PoisonError::into_inner);
        IS_SHOWN.store(true, Ordering::Relaxed);
        let _ = io::stderr().write_all(format!("\r{line}\x1b[K").as_bytes());
    }
}

/// The terminal is then somebody else's.
fn is_in_background() -> bool {
    #[cfg(unix)]
    {
        // SAFETY: neither call has a precondition.
        let (owner, own) = unsafe { (libc::tcgetpgrp(libc::STDERR_FILENO), libc::getpgrp()) };
        owner > 0 && owner != own
    }
    #[cfg(not(unix))]
    false
}

/// Takes the line away while something else is written.
pub fn aside<T>(write: impl FnOnce() -> T) -> T {
    let _screen = SCREEN.lock().unwrap_or_else(PoisonError::into_inner);
    if IS_SHOWN.swap(false, Ordering::Relaxed) {
        let _ = io::stderr().write_all(ERASE.as_bytes());
    }
    write()
}

/// A sink whose lines do not mix with the meter's.
pub struct Aside<S>(pub S);

impl<S: Sink> Sink for Aside<S> {
    fn print(&mut self, line: &str) -> Result<(), SinkError> {
        aside(|| self.0.print(line))
    }

    fn trace(&mut self, line: &str) -> Result<(), SinkError> {
        aside(|| self.0.trace(line))
    }

    fn save(&mut self, path: &str, value: &Value) -> Result<(), SinkError> {
        self.0.save(path, value)
    }

    fn save_picture(&mut self, path: &str, bytes: &[u8]) -> Result<(), SinkError> {
        self.0.save_picture(path, bytes)
    }

    fn load(&mut self, load: usize, path: &str) -> Result<Loaded, SinkError> {
        self.0.load(load, path)
    }
}
