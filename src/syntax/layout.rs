//! Turns lines and indentation into tokens, and settles each token whose meaning depends on where it stands.
//!
//! What comes out can be parsed by looking at the next token or two.

use super::lookahead::{Lookahead, starts_statement};
use super::token::{Bracket, FOR_ALL, Form, Kind, OPLUS, Token};
use super::tree::MarkKind;
use crate::diagnostic::Diagnostic;

/// The brackets of `tokens` must be balanced.
pub fn lay_out(text: &str, tokens: &[Token], diagnostics: &mut Vec<Diagnostic>) -> Vec<Token> {
    let mut layout = Layout {
        ahead: Lookahead::new(text, tokens),
        at: 0,
        out: Vec::with_capacity(tokens.len() * 3 / 2),
        region: Region::default(),
        outer: Vec::new(),
        line_indent: 0,
        diagnostics,
    };
    while layout.at < tokens.len() {
        layout.step();
    }
    layout.out
}

struct Layout<'s> {
    ahead: Lookahead<'s>,
    at: usize,
    out: Vec<Token>,
    region: Region,
    outer: Vec<Region>,
    line_indent: u16,
    diagnostics: &'s mut Vec<Diagnostic>,
}

/// The file, or the inside of a pair of braces: where lines are statements.
#[derive(Default)]
struct Region {
    /// The indentation of each open body's header, and its own.
    bodies: Vec<(u16, u16)>,
    /// How many brackets are open.
    depth: usize,
    /// Each open `|` or `‖`: its place in the output, and the `depth` there.
    bars: Vec<(usize, usize)>,
    line: Line,
    statement: Statement,
}

/// A line, with those that continue it.
#[derive(Default)]
struct Line {
    indent: u16,
    has_header: bool,
    has_error: bool,
}

#[derive(Default)]
struct Statement {
    begun: bool,
    marked: bool,
    /// It is a header, whose end has not come yet.
    in_header: bool,
    /// That end may be a `:=`.
    defines: bool,
    /// Its commas are its own, as in `PRINT a, b`.
    is_list: bool,
    /// How many binders and `IF` values still need their `:` or `→`.
    colons_owed: usize,
    elses_owed: usize,
}

impl Layout<'_> {
    fn token(&self) -> Token {
        self.ahead.tokens[self.at]
    }

    fn last(&self) -> Kind {
        self.out.last().map_or(Kind::EndOfLine, |last| last.kind)
    }

    fn in_braces(&self) -> bool {
        !self.outer.is_empty()
    }

    /// Passes the current token on as a `kind`.
    fn pass(&mut self, kind: Kind) {
        self.out.push(Token { kind, ..self.token() });
        self.at += 1;
    }

    fn announce(&mut self, kind: Kind) {
        self.out.push(self.token().before(kind));
    }

    fn append(&mut self, kind: Kind) {
        self.out.extend(self.out.last().map(|last| last.after(kind)));
    }

    fn step(&mut self) {
        let kind = self.token().kind;
        match kind {
            Kind::Line(indent) => return self.new_line(indent),
            Kind::Close(Bracket::Curly) | Kind::EndOfFile => {
                for _ in 0..self.region.bodies.len() {
                    self.append(Kind::Dedent);
                }
                self.region = self.outer.pop().unwrap_or_default();
                return self.pass(kind);
            }
            _ => {}
        }
        let after_value = self.last().ends_value();
        if let Some(end) = self.ahead.pipeline_end(self.at).filter(|_| !after_value) {
            self.region.statement.begun = true;
            self.announce(Kind::Ahead(Form::Pipeline));
            self.out.extend(&self.ahead.tokens[self.at..end]);
            self.at = end;
        } else if !self.region.statement.begun {
            self.begin_statement(kind);
        } else if self.region.depth > 0 || !self.punctuate(kind) {
            self.expression_token(kind, after_value);
        }
    }

    fn begin_statement(&mut self, kind: Kind) {
        let in_braces = self.in_braces();
        let statement = &mut self.region.statement;
        match kind {
            Kind::Semicolon | Kind::Comma => self.pass(kind),
            Kind::Mark(_) | OPLUS => {
                statement.marked = true;
                self.pass(if kind == OPLUS { Kind::Mark(MarkKind::Label) } else { kind });
            }
            Kind::BlockMark => {
                self.pass(kind);
                if [self.at, self.at + 1].map(|at| self.ahead.kind(at)) == [Kind::Name, Kind::BlockMark] {
                    self.pass(Kind::Name);
                    self.pass(Kind::BlockMark);
                }
            }
            Kind::Else => {
                self.pass(kind);
                self.region.line.has_header = true;
                match self.token().kind {
                    Kind::If => {}
                    Kind::Colon | Kind::Arrow => self.pass(Kind::Then),
                    _ => self.append(Kind::Then),
                }
            }
            Kind::If | Kind::While | Kind::Loop | FOR_ALL => {
                (statement.begun, statement.in_header, self.region.line.has_header) = (true, true, true);
                statement.defines = kind == Kind::Loop;
                self.pass(kind);
            }
            _ => {
                let unfinished = statement.marked && kind == Kind::Name && self.ahead.kind(self.at + 1) != Kind::Colon;
                let form = self.ahead.statement(self.at, in_braces).or(unfinished.then_some(Form::Binding));
                statement.begun = true;
                statement.is_list = matches!(kind, Kind::Print | Kind::Assert | Kind::Await);
                statement.in_header = form == Some(Form::Function);
                statement.defines = statement.in_header;
                self.region.line.has_header |= statement.in_header;
                if let Some(form) = form {
                    self.announce(Kind::Ahead(form));
                }
                match kind {
                    Kind::Name if form.is_some() => self.pass(kind),
                    _ => self.expression_token(kind, false),
                }
            }
        }
    }

    /// Follows the shape of a statement, outside any bracket. Returns whether it has dealt with the token.
    fn punctuate(&mut self, kind: Kind) -> bool {
        let in_braces = self.in_braces();
        let statement = &mut self.region.statement;
        let ends_item = in_braces && !statement.in_header && !statement.is_list && statement.colons_owed == 0;
        match kind {
            Kind::If => {
                statement.colons_owed += 1;
                statement.elses_owed += 1;
                return false;
            }
            Kind::Else if statement.elses_owed > 0 => {
                statement.elses_owed -= 1;
                return false;
            }
            Kind::Colon | Kind::Arrow if statement.colons_owed > 0 => {
                statement.colons_owed -= 1;
                return false;
            }
            Kind::Colon | Kind::Arrow if statement.in_header => self.pass(Kind::Then),
            Kind::Define if statement.defines => self.pass(Kind::Then),
            Kind::Comma if ends_item => {}
            Kind::Semicolon | Kind::Else | Kind::BlockMark => {}
            _ => return false,
        }
        self.region.statement = Statement::default();
        self.region.bars.clear();
        true
    }

    fn expression_token(&mut self, kind: Kind, after_value: bool) {
        if after_value {
            if let Some(operator) = self.ahead.operator_word(self.at) {
                return self.pass(operator);
            }
        } else if let Some(form) = self.ahead.value(self.at).filter(|_| self.last() != Kind::Dot) {
            self.announce(Kind::Ahead(form));
            match form {
                Form::Binder(_) if self.region.depth == 0 => self.region.statement.colons_owed += 1,
                Form::Coefficient => {
                    // The factor is no operator, whatever its name.
                    self.pass(kind);
                    return self.expression_token_as_written();
                }
                _ => {}
            }
            // A reducer's name is no value.
            if let Form::Binder(reducer) | Form::Shorthand(reducer) = form {
                self.pass(Kind::Reducer(reducer));
                if form == Form::Shorthand(reducer) {
                    self.pass(FOR_ALL);
                }
                return;
            }
        }
        match kind {
            Kind::Bar | Kind::DoubleBar => self.bar(kind, after_value),
            _ => self.expression_token_as_written(),
        }
    }

    fn expression_token_as_written(&mut self) {
        let kind = self.token().kind;
        match kind {
            Kind::Open(Bracket::Curly) => {
                let line = Line { indent: self.line_indent, ..Line::default() };
                self.outer.push(std::mem::replace(&mut self.region, Region { line, ..Region::default() }));
            }
            Kind::Open(_) => self.region.depth += 1,
            Kind::Close(_) => {
                self.region.depth -= 1;
                while self.region.bars.pop_if(|(_, depth)| *depth > self.region.depth).is_some() {}
            }
            Kind::Error => self.region.line.has_error = true,
            _ => {}
        }
        self.pass(kind);
    }

    /// A bar after a value closes the last one. Two together are a norm only if two together close them, which leaves
    /// `||a| - |b||` its usual meaning.
    fn bar(&mut self, kind: Kind, after_value: bool) {
        let (open, close) =
            if kind == Kind::Bar { (Kind::AbsOpen, Kind::AbsClose) } else { (Kind::NormOpen, Kind::NormClose) };
        let closes = |&mut (at, depth): &mut (usize, usize)| {
            after_value && depth == self.region.depth && self.out[at].kind == open
        };
        let Some((inner, _)) = self.region.bars.pop_if(closes) else {
            self.region.bars.push((self.out.len(), self.region.depth));
            return self.pass(open);
        };
        let (token, next) = (self.token(), self.ahead.tokens[self.at + 1]);
        let doubled = |&mut (outer, _): &mut (usize, usize)| {
            let opened_twice = self.out[outer].kind == Kind::AbsOpen && self.out[outer].touches(self.out[inner]);
            opened_twice && kind == Kind::Bar && next.kind == Kind::Bar && token.touches(next)
        };
        let Some((outer, _)) = self.region.bars.pop_if(doubled) else { return self.pass(close) };
        let second = self.out.remove(inner);
        self.out[outer] = Token { kind: Kind::NormOpen, span: self.out[outer].span.to(second.span) };
        self.out.push(Token { kind: Kind::NormClose, span: token.span.to(next.span) });
        self.at += 2;
    }

    fn new_line(&mut self, indent: u16) {
        self.at += 1;
        self.line_indent = indent;
        let deeper = indent > self.region.line.indent;
        let dangles = self.line_dangles();
        if self.continues(indent, dangles) {
            return;
        }
        let Line { indent: above, has_header, has_error } = self.region.line;
        let first = self.token();
        let closing = first.kind == Kind::Close(Bracket::Curly);
        if deeper && !closing && (self.last() == Kind::Then || self.region.statement.in_header) {
            self.open_body(above, indent);
        } else {
            self.append(Kind::EndOfLine);
            if deeper && !closing && (has_error || dangles) {
                // Probably the body of a header that is past recognising. The parser checks it and leaves it out.
                self.open_body(above, indent);
            } else if deeper && !closing && has_header && first.kind != Kind::BlockMark {
                let error = Diagnostic::error(first.span, "this line is indented, but the body above has ended");
                self.diagnostics
                    .push(error.help("a body is the rest of its header's line, or the lines below: not both"));
            } else if !closing {
                self.close_bodies(indent);
            }
        }
        self.region.line = Line { indent, ..Line::default() };
        self.region.statement = Statement::default();
        self.region.bars.clear();
    }

    /// Whether the line ends in something that needs more.
    fn line_dangles(&self) -> bool {
        use Kind::*;
        let last = self.last();
        let needs_more =
            last.is_infix() || matches!(last, Define | Update(_) | Colon | Arrow | MapsTo | Else | Comma | Not | Root);
        needs_more && self.region.statement.begun
    }

    fn continues(&self, indent: u16, dangles: bool) -> bool {
        let (first, above) = (self.token().kind, self.region.line.indent);
        if !self.region.statement.begun {
            return false;
        }
        if first == Kind::Else {
            return indent > above || indent == above && self.region.statement.elses_owed > 0;
        }
        let operator = first.is_infix() || self.ahead.operator_word(self.at).is_some();
        let joined = dangles || indent > above && operator && self.last().ends_value();
        joined && !starts_statement(&self.ahead.tokens[self.at..])
    }

    fn open_body(&mut self, header: u16, indent: u16) {
        self.region.bodies.push((header, indent));
        self.announce(Kind::Indent);
    }

    fn close_bodies(&mut self, indent: u16) {
        let first = self.token();
        while let Some((header, body)) = self.region.bodies.last_mut().filter(|(_, body)| indent < *body) {
            if indent > *header && !matches!(first.kind, Kind::Else | Kind::BlockMark) {
                *body = indent;
                let error = Diagnostic::error(first.span, "this line is indented less than the body above it");
                return self.diagnostics.push(error.help("line it up with that body, or with its header"));
            }
            self.region.bodies.pop();
            self.append(Kind::Dedent);
            self.append(Kind::EndOfLine);
        }
    }
}
