//! The REPL and the progress line, on a pseudo-terminal whose screen is emulated.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::ptr::null_mut;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use crate::shell::Shell;

const PATIENCE: Duration = Duration::from_secs(120);
const CTRL_C: &str = "\x03";
const UP: &str = "\x1b[A";

struct Terminal {
    child: Child,
    keys: File,
    output: Receiver<Vec<u8>>,
    emulator: vt100::Parser,
}

impl Terminal {
    fn open(shell: &Shell, words: &[&str]) -> Self {
        let (mut ours, mut theirs) = (0, 0);
        let mut size = libc::winsize { ws_row: 50, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the pointers are to locals, and each new descriptor gets one owner.
        let [keys, line] = unsafe {
            assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), &raw mut size), 0);
            // The copies are closed on `exec`, so the children of other tests do not keep the terminal open.
            [ours, theirs].map(|descriptor| File::from_raw_fd(descriptor).try_clone().unwrap())
        };
        let mut command = shell.command(words);
        command.env("TERM", "xterm").env_remove("NO_COLOR").env("SHIMMER_HISTORY", shell.path("history"));
        command.stdin(line.try_clone().unwrap()).stdout(line.try_clone().unwrap()).stderr(line);
        let take_terminal = || {
            // SAFETY: each of these may be called between `fork` and `exec`.
            unsafe {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                libc::signal(libc::SIGINT, libc::SIG_DFL);
            }
            Ok(())
        };
        // SAFETY: as above.
        let child = unsafe { command.pre_exec(take_terminal) }.spawn().unwrap();
        let ((sender, output), mut screen) = (mpsc::channel(), keys.try_clone().unwrap());
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut bytes)
                && sender.send(bytes[..count].to_vec()).is_ok()
            {}
        });
        Terminal { child, keys, output, emulator: vt100::Parser::new(size.ws_row, size.ws_col, 0) }
    }

    fn repl(shell: &Shell) -> Self {
        let mut terminal = Self::open(shell, &[]);
        terminal.press("", "\n>");
        terminal
    }

    fn text(&self) -> String {
        let rows: Vec<String> = self.emulator.screen().rows(0, 80).map(|row| row.trim_end().to_owned()).collect();
        rows.join("\n").trim_end().to_owned()
    }

    #[track_caller]
    fn wait(&mut self, is_shown: impl Fn(&str) -> bool) {
        while !is_shown(&self.text()) {
            let Ok(bytes) = self.output.recv_timeout(PATIENCE) else { panic!("the screen stays at\n{}", self.text()) };
            self.emulator.process(&bytes);
        }
    }

    /// Types keys, and waits until the screen ends so.
    #[track_caller]
    fn press(&mut self, keys: &str, ending: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self.wait(|text| text.ends_with(ending));
    }

    fn leave(&mut self, keys: &str) -> Option<i32> {
        self.keys.write_all(keys.as_bytes()).unwrap();
        let status = self.child.wait().unwrap().code();
        while let Ok(bytes) = self.output.recv_timeout(Duration::from_secs(2)) {
            self.emulator.process(&bytes);
        }
        status
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn tab_completes_glyphs_names_fields_commands_and_files() {
    let shell = Shell::with("loaded := 5");
    let mut terminal = Terminal::repl(&shell);
    terminal.press("particle := {velocity: [3, 4]}\r", "}\n>");
    terminal.press("\\sum\t part\t.v\t\\^2\t", "> ∑ particle.velocity²");
    terminal.press("\r", "\n25\n>");
    terminal.press(":lo\t ma\t", "> :load main.shm");
    terminal.press("\r", "shm\n>");
    terminal.press("\\thet\t := linsp\t(0, loade\t, 2)", "> θ := linspace(0, loaded, 2)");
    assert_eq!(terminal.leave("\x15\x04"), Some(0));
}

#[test]
fn code_is_coloured_as_it_is_typed() {
    let mut terminal = Terminal::repl(&Shell::with(""));
    terminal.press("PRINT x, 12, \"a\"", "\"a\"");
    let screen = terminal.emulator.screen();
    let colours = [2, 8, 11, 16].map(|column| screen.cell(screen.cursor_position().0, column).unwrap().fgcolor());
    assert_eq!(colours[1], vt100::Color::Default);
    assert!((0..4).all(|k| !colours[..k].contains(&colours[k])), "{colours:?}");
}

#[test]
fn a_block_is_one_entry_and_history_outlives_the_session() {
    let shell = Shell::with("");
    let mut terminal = Terminal::repl(&shell);
    terminal.press("∀ k ∈ 1..=2:", "2:");
    thread::sleep(Duration::from_millis(100));
    terminal.press("\rPRINT 10k\r\r", "> ∀ k ∈ 1..=2:\n    PRINT 10k\n\n10\n20\n>");
    // A paste is cut into entries.
    terminal.press("\x1b[200~a := 2\na + 1\na + 2\x1b[201~\r", "\n3\n4\n>");
    assert_eq!(terminal.leave(":quit\r"), Some(0));
    Terminal::repl(&shell).press(&UP.repeat(5), "> ∀ k ∈ 1..=2:\n    PRINT 10k");
}

#[test]
fn ctrl_c_stops_any_run_and_loses_nothing() {
    let mut terminal = Terminal::repl(&Shell::with(""));
    terminal.press("x := 1.5; v := linspace(0, 1, 100_000)\r", "000)\n>");
    terminal.press(&format!("x := 7{CTRL_C}"), "7\n>");
    let endless = [
        "WHILE x < 9: x := cos(x)",
        "∀ k ∈ 0..<10^15: x := cos(x)",
        "∀ k ∈ 0..<10^15: v := cos(v)",
        "x := ∑ i ∈ 0..<10^7, j ∈ 0..<10^7: sin(i + j)",
    ];
    for entry in endless {
        terminal.press(&format!("{entry}\r"), "");
        terminal.wait(|text| text.lines().last().is_some_and(|line| line.contains("running on")));
        terminal.press(CTRL_C, &format!("{entry}\ninterrupted: this entry bound nothing\n>"));
        terminal.press("x + v[-1]\r", "\n2.5\n>");
    }
}

#[test]
fn ctrl_c_stops_a_kernel_on_cuda() {
    let program = "⭐ y := [{ z := x; WHILE z < 9: { z := cos(z) }; z } ∀ x ∈ linspace(0, 1, 9999)]\n";
    let Some(shell) = Shell::with_cuda("ctrl_c_stops_a_kernel_on_cuda", program) else { return };
    let is_running = |text: &str| text.lines().last().is_some_and(|line| line.contains("running on"));
    // Time for the kernel to be compiled, so that it is the kernel that is stopped.
    let wait_for_kernel = |terminal: &mut Terminal| {
        terminal.wait(is_running);
        thread::sleep(Duration::from_millis(500));
    };
    let mut terminal = Terminal::open(&shell, &["repl", "--device", "cuda"]);
    terminal.press("", "\n>");
    terminal.press("v := linspace(0, 1, 100_000)\r", "000)\n>");
    let endless = [
        "w := [{ z := x; WHILE z < 9: { z := cos(z) }; z } ∀ x ∈ v]",
        "∀ k ∈ 0..<10^15: v := cos(v - mean(v))",
        "u := v[:500]; WHILE ∑(u) < 999: u := cos(u)",
        "∀ k ∈ 0..<10^15: v := cos(v)",
        "x := ∑ i ∈ 0..<10^7, j ∈ 0..<10^7: sin(i + j)",
    ];
    for entry in endless {
        terminal.press(&format!("{entry}\r"), "");
        wait_for_kernel(&mut terminal);
        terminal.press(CTRL_C, &format!("{entry}\ninterrupted: this entry bound nothing\n>"));
        terminal.press("round(∑(v))\r", "\n50000.0\n>");
    }
    let mut terminal = Terminal::open(&shell, &["main.shm", "--device", "cuda"]);
    wait_for_kernel(&mut terminal);
    assert_eq!(terminal.leave(CTRL_C), Some(130));
}

#[test]
fn a_long_run_shows_its_progress_and_leaves_no_trace_of_it() {
    let shell =
        Shell::with("PRINT \"start\"\nv := linspace(0, 1, 100_000)\n∀ k ∈ 0..<10^9: v := cos(v)\n⭐ s := ∑ v\n");
    let mut terminal = Terminal::open(&shell, &["main.shm"]);
    terminal.wait(|text| text.contains("main.shm:3") && text.contains("0%") && text.ends_with("left"));
    assert_eq!(terminal.leave(CTRL_C), Some(130));
    assert_eq!(terminal.text(), "start");
}
