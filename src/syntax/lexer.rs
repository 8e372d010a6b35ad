//! From text to tokens. logos cuts the text into pieces, and the glyph table says what each symbol is.

use std::sync::Arc;

use logos::Logos;
use rustc_hash::FxHashMap;

use super::glyphs::{self, lookup};
use super::literals::{is_format_code, seconds_divisor};
use super::names::{is_superscript, is_variation_selector, name_length};
use super::token::{Bracket, IN, Kind, Token, slice};
use super::tree::BinaryOp;
use crate::diagnostic::Diagnostic;
use crate::source::{FileId, Span};

const TAB_WIDTH: u16 = 4;
const MAX_TEXT_NESTING: usize = 8;

#[derive(Logos, Clone, Copy, PartialEq)]
enum Piece {
    #[regex(r"[ \t\x0c\u{a0}\u{2000}-\u{200b}\u{202f}\u{3000}\u{fe00}-\u{fe0f}\u{feff}]+")]
    Space,
    #[regex(r"\r\n|\n|\r")]
    Newline,
    #[regex(r"(//|#)[^\r\n]*", allow_greedy = true)]
    Comment,
    #[regex(r"[0-9]+(_[0-9]+)*")]
    #[regex(r"0[xX][0-9a-fA-F]+(_[0-9a-fA-F]+)*")]
    Int,
    #[regex(r"([0-9]+(_[0-9]+)*)?\.[0-9]+(_[0-9]+)*([eE][+\-−]?[0-9]+)?")]
    #[regex(r"[0-9]+(_[0-9]+)*\.?[eE][+\-−]?[0-9]+")]
    Float,
    #[token("\"")]
    Quote,
    #[regex(r"\\[a-zA-Z]+")]
    Command,
    #[token("|")]
    Bar,
    /// The first character of a name or a symbol.
    #[regex(r".", priority = 0)]
    Other,
}

#[derive(Default)]
pub struct Lexed {
    /// Ends with `EndOfFile`.
    pub tokens: Vec<Token>,
    pub comments: Vec<Span>,
    /// Documentation, by where the line below it starts.
    pub docs: FxHashMap<u32, Arc<str>>,
    pub diagnostics: Vec<Diagnostic>,
}

pub fn lex(file: FileId, text: &str) -> Lexed {
    let mut lexer = Lexer { file, text, at: 0, out: Lexed::default() };
    let mut doc = Vec::new();
    while lexer.at < text.len() {
        lexer.line(&mut doc);
    }
    lexer.push(Kind::EndOfFile, 0);
    lexer.out
}

struct Lexer<'s> {
    file: FileId,
    text: &'s str,
    at: usize,
    out: Lexed,
}

impl<'s> Lexer<'s> {
    fn rest(&self) -> &'s str {
        &self.text[self.at..]
    }

    /// The end of the text counts as the end of a line.
    fn piece(&self) -> (Piece, usize) {
        let mut pieces = Piece::lexer(self.rest());
        match pieces.next() {
            Some(piece) => (piece.unwrap_or(Piece::Other), pieces.span().end),
            None => (Piece::Newline, 0),
        }
    }

    fn span(&self, start: usize, end: usize) -> Span {
        Span { file: self.file, start: start as u32, end: end as u32 }
    }

    fn take(&mut self, length: usize) -> Span {
        self.at += length;
        self.span(self.at - length, self.at)
    }

    fn push(&mut self, kind: Kind, length: usize) {
        let span = self.take(length);
        self.out.tokens.push(Token { kind, span });
    }

    fn reject(&mut self, length: usize, message: String, help: Option<String>) {
        let span = self.take(length);
        // The rest of a line is often no better, and one report is enough.
        let line = self.out.tokens.iter().rev().take_while(|token| !matches!(token.kind, Kind::Line(_)));
        if !line.into_iter().any(|token| token.kind == Kind::Error) {
            self.out.diagnostics.push(Diagnostic { help, ..Diagnostic::error(span, message) });
        }
        self.out.tokens.push(Token { kind: Kind::Error, span });
    }

    /// `doc` holds the `///` lines right above.
    fn line(&mut self, doc: &mut Vec<&'s str>) {
        let indent = self.indentation();
        match self.piece() {
            (Piece::Comment, length) => {
                if let Some(line) = self.rest()[..length].strip_prefix("///").filter(|line| !line.starts_with('/')) {
                    doc.push(line.strip_prefix(' ').unwrap_or(line).trim_end());
                }
            }
            (Piece::Newline, _) => doc.clear(),
            _ => {
                if !doc.is_empty() {
                    self.out.docs.insert(self.at as u32, std::mem::take(doc).join("\n").into());
                }
                self.push(Kind::Line(indent), 0);
            }
        }
        let marks_block = self.rest().starts_with("|||");
        loop {
            match self.piece() {
                (Piece::Newline, length) => break self.at += length,
                (Piece::Comment, length) => {
                    let comment = self.take(length);
                    self.out.comments.push(comment);
                }
                (Piece::Bar, _) if marks_block && self.rest().starts_with("|||") => self.push(Kind::BlockMark, 3),
                (piece, length) => self.token(piece, length, 0),
            }
        }
    }

    fn indentation(&mut self) -> u16 {
        let (Piece::Space, length) = self.piece() else { return 0 };
        slice(self.text, self.take(length)).chars().fold(0, |width: u16, c| match c {
            '\t' => (width / TAB_WIDTH + 1).saturating_mul(TAB_WIDTH),
            '\u{feff}' | '\u{200b}' | '\x0c' => width,
            c if is_variation_selector(c) => width,
            _ => width.saturating_add(1),
        })
    }

    /// `texts` is the number of texts around it.
    fn token(&mut self, piece: Piece, length: usize, texts: usize) {
        match piece {
            Piece::Space | Piece::Newline => self.at += length,
            Piece::Int => self.number(Kind::Int, length),
            Piece::Float => self.number(Kind::Float, length),
            Piece::Quote => self.text_literal(texts),
            Piece::Bar => self.push(Kind::Bar, length),
            Piece::Command => match lookup(&self.rest()[..length]) {
                Some(kind) => self.symbol(kind, length),
                None if name_length(self.rest()) > 0 => self.word(),
                None => self.unknown_command(length),
            },
            Piece::Other if name_length(self.rest()) > 0 => self.word(),
            Piece::Other | Piece::Comment => self.other(),
        }
    }

    fn number(&mut self, kind: Kind, length: usize) {
        let (digits, after) = self.rest().split_at(length);
        let unit = &after[..name_length(after)];
        let decimal = !digits.contains(['x', 'X']);
        let bare_point = after.strip_prefix('.').is_some_and(|next| !next.starts_with('.') && name_length(next) == 0);
        if decimal && !unit.is_empty() && seconds_divisor(unit).is_some() {
            self.push(Kind::Duration, length + unit.len());
        } else if decimal && kind == Kind::Int && bare_point {
            self.push(Kind::Float, length + 1);
        } else {
            self.push(kind, length);
        }
    }

    fn word(&mut self) {
        let length = name_length(self.rest());
        // A field may have any name.
        let is_field = self.out.tokens.last().is_some_and(|last| last.kind == Kind::Dot);
        match lookup(&self.rest()[..length]) {
            Some(kind) if !is_field => self.symbol(kind, length),
            _ => self.push(Kind::Name, length),
        }
    }

    fn symbol(&mut self, kind: Kind, length: usize) {
        use BinaryOp::{Add, Divide, Multiply, NotIn, Subtract};
        let after = &self.rest()[length..];
        match kind {
            Kind::Binary(op @ (Add | Subtract | Multiply | Divide)) if after.starts_with('=') => {
                self.push(Kind::Update(op), length + 1);
            }
            IN if self.out.tokens.last().is_some_and(|last| last.kind == Kind::Not) => {
                let end = self.take(length);
                let not = self.out.tokens.last_mut().expect("the guard saw it");
                *not = Token { kind: Kind::Binary(NotIn), span: not.span.to(end) };
            }
            _ => self.push(kind, length),
        }
    }

    fn other(&mut self) {
        let rest = self.rest();
        let raised = rest.find(|c| !is_superscript(c)).unwrap_or(rest.len());
        if raised > 0 {
            return self.push(Kind::Superscript, raised);
        }
        let prefixes = rest.char_indices().take(3).map(|(at, c)| at + c.len_utf8());
        if let Some((kind, length)) = prefixes.filter_map(|length| Some((lookup(&rest[..length])?, length))).last() {
            return self.symbol(kind, length);
        }
        let c = rest.chars().next().expect("a piece is not empty");
        let help = match c {
            '\'' | '‘' | '’' | '“' | '”' | '`' => {
                Some("text stands in straight double quotes: `\"like this\"`")
            }
            '!' | '~' => Some("for negation write `¬` or `not`"),
            '–' | '—' | '‐' | '‑' => Some("this is a dash: for a minus write `-`"),
            '?' => Some("a choice is written `IF c → a ELSE b`"),
            '…' => Some("a range is written `a..<b` or `a..=b`"),
            _ => None,
        };
        let shown = if c.escape_debug().len() > 2 { format!("U+{:04X}", c as u32) } else { format!("`{c}`") };
        self.reject(c.len_utf8(), format!("unexpected character {shown}"), help.map(str::to_owned));
    }

    fn unknown_command(&mut self, length: usize) {
        let written = &self.rest()[..length];
        let nearest = glyphs::latex_names().map(|name| (strsim::damerau_levenshtein(name, written), name)).min();
        let help = nearest.filter(|&(distance, _)| distance <= 2).map(|(_, name)| format!("did you mean `{name}`?"));
        self.reject(length, format!("no symbol is named `{written}`"), help);
    }

    /// A text that is not well formed becomes one `Error`, to the end of its line.
    fn text_literal(&mut self, texts: usize) {
        let (start, tokens, diagnostics) = (self.at, self.out.tokens.len(), self.out.diagnostics.len());
        let Err((message, help)) = self.text_parts(texts) else { return };
        self.out.tokens.truncate(tokens);
        self.out.diagnostics.truncate(diagnostics);
        self.at = start;
        let length = self.rest().find(['\r', '\n']).unwrap_or(self.rest().len());
        self.reject(length, message.to_owned(), Some(help.to_owned()));
    }

    fn text_parts(&mut self, texts: usize) -> Result<(), (&'static str, &'static str)> {
        if texts == MAX_TEXT_NESTING {
            return Err(("texts are nested too deeply", "give the inner text a name"));
        }
        self.push(Kind::Open(Bracket::Text), 1);
        loop {
            let length = characters_length(self.rest());
            if length > 0 {
                self.push(Kind::Characters, length);
            }
            match self.rest().bytes().next() {
                Some(b'"') => break,
                Some(b'{') => self.hole(texts)?,
                Some(b'}') => return Err(("a `}` in this text closes nothing", "write `}}` for a brace")),
                _ => return Err(("this text is never closed", "end it with `\"` on the same line")),
            }
        }
        self.push(Kind::Close(Bracket::Text), 1);
        Ok(())
    }

    fn hole(&mut self, texts: usize) -> Result<(), (&'static str, &'static str)> {
        self.push(Kind::Open(Bracket::Hole), 1);
        let (mut brackets, mut braces, mut may_need_colon) = (0usize, 0usize, false);
        loop {
            let rest = self.rest();
            if rest.starts_with('}') && braces == 0 {
                self.push(Kind::Close(Bracket::Hole), 1);
                return Ok(());
            }
            if let Some(code) = rest.strip_prefix(':').filter(|_| brackets == 0) {
                let end = code.find(['}', '{', '"', '\r', '\n']).filter(|&end| code[end..].starts_with('}'));
                if let Some(end) = end.filter(|&end| !may_need_colon || is_format_code(&code[..end])) {
                    self.at += 1;
                    self.push(Kind::FormatCode, end);
                    continue;
                }
            }
            let (piece, length) = self.piece();
            if piece == Piece::Newline {
                return Err(("a `{` in this text is never closed", "close it with `}`, or write `{{` for a brace"));
            }
            self.token(piece, length, texts + 1);
            let Some(last) = self.out.tokens.last().filter(|_| !matches!(piece, Piece::Space | Piece::Quote)) else {
                continue;
            };
            match last.kind {
                Kind::Open(bracket) => {
                    brackets += 1;
                    braces += usize::from(bracket == Bracket::Curly);
                }
                Kind::Close(bracket) => {
                    brackets = brackets.saturating_sub(1);
                    braces -= usize::from(bracket == Bracket::Curly);
                }
                Kind::Reducer(_) | Kind::If => may_need_colon = true,
                Kind::Name => may_need_colon |= glyphs::reducer_named(slice(self.text, last.span)).is_some(),
                _ => {}
            }
        }
    }
}

/// How far a text goes before a quote, a single brace or the end of the line.
fn characters_length(text: &str) -> usize {
    let mut rest = text.as_bytes();
    loop {
        rest = match rest {
            [b'\\', b'"' | b'\\', after @ ..] | [b'{', b'{', after @ ..] | [b'}', b'}', after @ ..] => after,
            [] | [b'"' | b'{' | b'}' | b'\r' | b'\n', ..] => return text.len() - rest.len(),
            [_, after @ ..] => after,
        }
    }
}
