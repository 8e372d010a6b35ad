//! What `:help` says.

use super::Session;
use crate::catalogue::{self, Entry};
use crate::check::{self, Meaning};
use crate::driver::{Error, Kind};
use crate::source::{Sources, Span};
use crate::syntax::glyphs::GLYPHS;

pub struct Command {
    pub name: &'static str,
    pub argument: &'static str,
    pub purpose: &'static str,
}

impl Command {
    pub fn usage(&self) -> String {
        format!(":{} {}", self.name, self.argument).trim_end().to_owned()
    }
}

const fn command(name: &'static str, argument: &'static str, purpose: &'static str) -> Command {
    Command { name, argument, purpose }
}

pub const COMMANDS: &[Command] = &[
    command("help", "[NAME]", "describe a function, a module, a glyph or one of your own names"),
    command("type", "CODE", "give the type of an expression, and run nothing"),
    command("time", "CODE", "run an entry, and say how long it took"),
    command("explain", "CODE", "list the kernels that an entry would become, and run nothing"),
    command("device", "[NAME]", "show the device, or move to another: auto, cpu or cuda[:N]"),
    command("load", "FILE", "run a program here, and keep what it binds"),
    command("names", "", "list what is bound, with the types"),
    command("quit", "", "leave, as Ctrl-D does"),
];

pub fn overview() -> String {
    let line = |command: &Command| format!("  {:16}{}\n", command.usage(), command.purpose);
    format!(
        "Enter a statement to run it, or an expression to see its value.\n\n{}\n\
         Tab completes names, and turns \\sum into ∑. An empty line ends a body, and Alt-Enter adds a line to any entry.\n\
         Ctrl-C stops a run and keeps what was bound before it. Ctrl-R searches the history.\n",
        COMMANDS.iter().map(line).collect::<String>()
    )
}

/// One of the user's own names hides a built-in one, as it does in code.
pub fn describe(topic: &str, session: &mut Session) -> Result<String, Error> {
    let (meaning, place) = (session.names().meaning(topic), session.names().place(topic));
    let is_standard = |span: Span| session.sources().file(span.file).name.starts_with("std/");
    let entry = catalogue::find(topic);
    let own = match meaning {
        Some(Meaning::Function(Some(span))) if !is_standard(span) => Some(definition(session.sources(), span)),
        Some(_) if place.is_some() || entry.is_none() => {
            let source = place.map(|span| definition(session.sources(), span)).unwrap_or_default();
            Some(format!("{topic}: {}\n{source}", session.type_name("<help>", topic)?))
        }
        _ => None,
    };
    let command = || COMMANDS.iter().find(|command| command.name == topic.trim_start_matches(':'));
    let command = || command().map(|command| format!("{}\n  {}\n", command.usage(), command.purpose));
    own.or_else(|| entry.map(standard)).or_else(command).ok_or_else(|| unknown(topic, session))
}

/// The lines that a span touches, under the documentation above them.
fn definition(sources: &Sources, span: Span) -> String {
    const MOST_LINES: usize = 12;
    let lines: Vec<&str> = sources.file(span.file).text.lines().collect();
    let first = sources.position(span).0 - 1;
    let count = sources.text(span).lines().count().max(1);
    let doc = lines[..first].iter().rev().take_while(|line| line.trim_start().starts_with("///")).count();
    let shown =
        lines[first - doc..].iter().take(doc + count.min(MOST_LINES)).chain((count > MOST_LINES).then_some(&"⋮"));
    shown.map(|line| format!("{line}\n")).collect()
}

fn standard(entry: &Entry) -> String {
    let mut lines: Vec<String> = entry.doc.lines().map(str::to_owned).collect();
    lines.extend(entry.module.map(|module| format!("`USE {module}` brings it in.")));
    if let Some(glyph) = GLYPHS.iter().find(|glyph| glyph.symbols.contains(&&*entry.name)) {
        lines.push(format!("Typed as {}", glyph.plain.join(" or ")));
    }
    if entry.kind == catalogue::Kind::Module {
        let members = catalogue::entries().iter().filter(|member| member.module == Some(&*entry.name));
        lines.extend(members.map(|member| format!("  {}", member.signature)));
    }
    lines.iter().fold(format!("{}\n", entry.signature), |text, line| text + "  " + line + "\n")
}

fn unknown(topic: &str, session: &Session) -> Error {
    let entries = catalogue::entries();
    let names = session.names().own().into_iter().chain(entries.iter().map(|entry| &*entry.name));
    let lower = topic.to_lowercase();
    let has_word = |doc: &str| doc.to_lowercase().split(|c: char| !c.is_alphanumeric()).any(|word| word == lower);
    let mentions = entries.iter().filter(|entry| has_word(&entry.doc));
    let related: Vec<String> = mentions.take(8).map(|entry| format!("`{}`", entry.name)).collect();
    let help = match check::closest(topic, names) {
        Some(name) => format!("did you mean `{name}`?"),
        None if related.is_empty() => "Tab lists the names that start with what you have typed".to_owned(),
        None => format!("the help on {} mentions it", related.join(", ")),
    };
    Error::new(Kind::Call, format!("nothing is named `{topic}`")).advise(&help)
}
