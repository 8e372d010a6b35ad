//! The line editor: history, colours, and entries of several lines.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{env, fs};

use rustyline::completion::{Completer, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{
    Cmd, ColorMode, CompletionType, ConditionalEventHandler, Config, Event, EventContext, EventHandler, KeyCode,
    KeyEvent, Modifiers, Movement, RepeatCount,
};

use super::completion;
use super::entries::{code, is_ready};
use crate::check::Names;
use crate::syntax::{self, Class, Ending};

const PROMPT: &str = "> ";
const INDENT: &str = "    ";
const HISTORY_ENTRIES: usize = 10_000;
/// Keys that come closer together than this are pasted, and bring their own indentation.
const TYPING_PACE: Duration = Duration::from_millis(8);

pub struct Editor {
    editor: rustyline::Editor<Helper, FileHistory>,
    history: Option<PathBuf>,
}

pub enum Typed {
    Text(String),
    Cancelled,
    End,
}

impl Editor {
    pub fn new(color: bool, names: &Names) -> Result<Self, ReadlineError> {
        let config = Config::builder()
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            .color_mode(if color { ColorMode::Forced } else { ColorMode::Disabled })
            .indent_size(INDENT.len() as u8)
            .max_history_size(HISTORY_ENTRIES)?;
        let mut editor = rustyline::Editor::with_config(config.build())?;
        editor.set_helper(Some(Helper { names: names.clone() }));
        editor.bind_sequence(Event::Any, EventHandler::Conditional(Box::new(Keys(Mutex::new(Instant::now())))));
        // A session goes on without a history that cannot be read or written.
        let history = history_file().inspect(|path| drop(editor.load_history(path)));
        Ok(Editor { editor, history })
    }

    pub fn read(&mut self, names: &Names) -> Result<Typed, ReadlineError> {
        self.editor.set_helper(Some(Helper { names: names.clone() }));
        match self.editor.readline(PROMPT) {
            Ok(text) => {
                if self.editor.add_history_entry(text.trim_end())?
                    && let Some(path) = &self.history
                {
                    let _ = self.editor.append_history(path);
                }
                Ok(Typed::Text(text))
            }
            Err(ReadlineError::Interrupted) => Ok(Typed::Cancelled),
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => Ok(Typed::Cancelled),
            Err(ReadlineError::Eof) => Ok(Typed::End),
            Err(error) => Err(error),
        }
    }
}

fn history_file() -> Option<PathBuf> {
    if let Some(path) = env::var_os("SHIMMER_HISTORY") {
        return (!path.is_empty()).then(|| path.into());
    }
    let folder = dirs::state_dir().or_else(dirs::data_local_dir)?.join("shimmer");
    fs::create_dir_all(&folder).ok().map(|()| folder.join("history"))
}

/// Holds the time of the last key.
struct Keys(Mutex<Instant>);

impl ConditionalEventHandler for Keys {
    fn handle(&self, event: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let last = std::mem::replace(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        let (text, before) = (context.line(), &context.line()[..context.pos()]);
        let line = before.rsplit('\n').next().unwrap_or(before);
        let is_in_margin = before.contains('\n') && line.trim().is_empty();
        let new_line = || {
            let margin = if last.elapsed() < TYPING_PACE { String::new() } else { margin_after(line) };
            Cmd::Insert(1, format!("\n{margin}"))
        };
        match *event.get(0)? {
            KeyEvent(KeyCode::Enter, Modifiers::ALT) => Some(new_line()),
            KeyEvent(KeyCode::Enter, _) | KeyEvent(KeyCode::Char('J' | 'M'), Modifiers::CTRL) => {
                Some(if is_finished(text) { Cmd::AcceptLine } else { new_line() })
            }
            KeyEvent(KeyCode::Tab, Modifiers::NONE) if is_in_margin => Some(Cmd::Insert(1, INDENT.to_owned())),
            KeyEvent(KeyCode::Backspace, Modifiers::NONE) if is_in_margin && line.ends_with(INDENT) => {
                Some(Cmd::Dedent(Movement::WholeLine))
            }
            _ => None,
        }
    }
}

/// Two empty lines end anything, so that nobody is stuck in a bracket.
fn is_finished(text: &str) -> bool {
    let blanks = text.rsplit('\n').take_while(|line| line.trim().is_empty()).count();
    let entries = super::split(text);
    blanks >= 2 || entries.last().and_then(|last| code(last)).is_none_or(|code| is_ready(code, blanks > 0))
}

fn margin_after(line: &str) -> String {
    let own = &line[..line.len() - line.trim_start().len()];
    let opens = code(line).is_some_and(|code| syntax::ending(code) >= Ending::Dangling);
    let is_doc_or_item = line.trim_start().starts_with("///") || line.trim_end().ends_with(',') && !own.is_empty();
    [own, if opens && !is_doc_or_item { INDENT } else { "" }].concat()
}

struct Helper {
    names: Names,
}

impl rustyline::Helper for Helper {}

impl Validator for Helper {}

impl Completer for Helper {
    type Candidate = Pair;

    fn complete(&self, text: &str, end: usize, _: &rustyline::Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        Ok(completion::complete(&text[..end], &self.names))
    }
}

/// Words beside the cursor, which no key puts in the line.
struct Aside(String);

impl Hint for Aside {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Helper {
    type Hint = Aside;

    fn hint(&self, text: &str, at: usize, _: &rustyline::Context<'_>) -> Option<Aside> {
        if at < text.len() {
            return None;
        }
        if let Some(glyph) = completion::glyph_ending(text) {
            return Some(Aside(format!("  Tab: {glyph}")));
        }
        let (above, line) = text.rsplit_once('\n')?;
        let is_extensible = || code(above).is_some_and(|code| syntax::ending(code) == Ending::Extensible);
        (line.trim().is_empty() && is_extensible()).then(|| Aside("(Enter runs it)".to_owned()))
    }
}

fn painted(style: &str, text: &str) -> String {
    format!("\x1b[{style}m{text}\x1b[0m")
}

impl Highlighter for Helper {
    fn highlight<'t>(&self, text: &'t str, _: usize) -> Cow<'t, str> {
        let code = code(text).unwrap_or("");
        let command = &text[..text.len() - code.len()];
        let (mut shown, mut done) = (if command.is_empty() { String::new() } else { painted("1", command) }, 0);
        for (part, class) in syntax::classify(code) {
            let style = match class {
                _ if part.start < done => continue,
                Class::Comment => "2",
                Class::Number => "36",
                Class::Text => "32",
                Class::Keyword => "35",
                Class::Name if code[part.end..].starts_with('(') => "34",
                Class::Name => continue,
                Class::Error if completion::is_glyph_start(&code[part.clone()]) => continue,
                Class::Error => "31",
            };
            shown += &code[done..part.start];
            done = part.end;
            shown += &painted(style, &code[part]);
        }
        Cow::Owned(shown + &code[done..])
    }

    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        Cow::Owned(painted("1;32", prompt))
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        Cow::Owned(painted("2", hint))
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}
