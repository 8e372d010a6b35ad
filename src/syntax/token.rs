//! Tokens. They carry no value: the parser reads names and numbers from the text under their spans.

use super::tree::{BinaryOp, CompareOp, MarkKind, Reducer};
use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Name,
    Int,
    Float,
    Duration,
    Infinity,
    Superscript,
    /// The characters of a text between its quotes and holes.
    Characters,
    FormatCode,
    Open(Bracket),
    Close(Bracket),

    Binary(BinaryOp),
    Compare(CompareOp),
    /// A single `=`, which compares, but is often a mistake for `:=` or `:`.
    Equals,
    Approx,
    PlusMinus,
    UpTo,
    Through,
    /// `..`, which is refused.
    Dots,
    Caret,
    Not,
    Root,
    Nabla,
    Partial,
    Integral,
    /// `∑`, `∏`, `∀` or `∃`.
    Reducer(Reducer),
    Transpose,
    Dagger,
    Bar,
    DoubleBar,

    Comma,
    Colon,
    Semicolon,
    Dot,
    Define,
    Update(BinaryOp),
    Arrow,
    MapsTo,
    PipelineEnd,
    BlockMark,
    Mark(MarkKind),

    Loop,
    If,
    Else,
    While,
    Break,
    Continue,
    Return,
    Print,
    Assert,
    Use,
    Await,
    Input,
    Precision,

    /// Stands before each line that has tokens, with the width of its indentation. Layout removes it.
    Line(u16),
    /// A mistake that has been reported.
    Error,

    // The rest are made by layout.
    From,
    To,
    Within,
    Where,
    AbsOpen,
    AbsClose,
    NormOpen,
    NormClose,
    /// The `:`, `→` or `:=` that ends a header.
    Then,
    /// Takes no room, and says what the tokens after it are.
    Ahead(Form),
    EndOfLine,
    Indent,
    Dedent,
    EndOfFile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bracket {
    Round,
    Square,
    Curly,
    Floor,
    Ceil,
    Text,
    /// The braces around a value in a text.
    Hole,
}

/// A construct that its first token does not give away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Binding,
    /// A store or an update.
    Assignment,
    Function,
    Lambda,
    Pipeline,
    Coefficient,
    Binder(Reducer),
    Shorthand(Reducer),
}

pub const FOR_ALL: Kind = Kind::Reducer(Reducer::All);
pub const IN: Kind = Kind::Binary(BinaryOp::In);
/// As a mark, it is the label.
pub const OPLUS: Kind = Kind::Binary(BinaryOp::BitXor);

impl Kind {
    /// Whether an operator could come next.
    pub fn ends_value(self) -> bool {
        use Kind::*;
        matches!(self, Name | Int | Float | Duration | Infinity | Superscript | Close(_) | Error)
            || matches!(self, Transpose | Dagger | AbsClose | NormClose | PipelineEnd)
    }

    /// Whether it stands between two values.
    pub fn is_infix(self) -> bool {
        use Kind::*;
        matches!(self, Binary(_) | Compare(_) | Equals | Approx | PlusMinus | UpTo | Through | Dots | Caret)
            || matches!(self, From | To | Within | Where)
    }

    /// Whether it can stand nowhere but at the start of a statement.
    pub fn only_starts_statement(self) -> bool {
        use Kind::*;
        matches!(self, Loop | While | Break | Continue | Return | Print | Assert | Use | Await | Input | Precision)
            || matches!(self, Mark(_) | BlockMark)
    }
}

impl Bracket {
    pub fn closer(self) -> &'static str {
        match self {
            Bracket::Round => ")",
            Bracket::Square => "]",
            Bracket::Curly | Bracket::Hole => "}",
            Bracket::Floor => "⌋",
            Bracket::Ceil => "⌉",
            Bracket::Text => "\"",
        }
    }
}

impl Token {
    /// A token that takes no room, just before `self`.
    pub fn before(self, kind: Kind) -> Token {
        Token { kind, span: Span { end: self.span.start, ..self.span } }
    }

    /// A token that takes no room, just after `self`.
    pub fn after(self, kind: Kind) -> Token {
        Token { kind, span: Span { start: self.span.end, ..self.span } }
    }

    pub fn touches(self, next: Token) -> bool {
        self.span.end == next.span.start
    }
}

/// The text under a span.
pub fn slice(text: &str, span: Span) -> &str {
    text.get(span.start as usize..span.end as usize).unwrap_or_default()
}
