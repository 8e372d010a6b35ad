//! Which places of a file name the same thing.
//!
//! This goes by the tree and the checker's rules of scope, and not by a check, which never enters a function that is
//! not called. A name that is bound again in its scope is still one thing. So are all the fields of one name.

mod resolver;

use crate::catalogue::Entry;
use crate::source::Span;
use crate::syntax::tree::{Name, Stmt};

/// A position in [`Names::symbols`].
pub type SymbolId = usize;

#[derive(Default)]
pub struct Names {
    pub symbols: Vec<Symbol>,
    /// In source order.
    pub mentions: Vec<Mention>,
    pub modules: Vec<UsedModule>,
    /// Symbols that can only be renamed together, such as the variable and the field in `{x} := r`.
    pub ties: Vec<(SymbolId, SymbolId)>,
    /// Where each symbol can be read by its name. Inner scopes come later.
    visible: Vec<(Span, SymbolId)>,
}

pub struct Symbol {
    pub name: Name,
    pub role: Role,
    /// Whether a file that uses this one as a module gets it.
    pub is_top_level: bool,
}

#[derive(Clone, PartialEq)]
pub enum Role {
    Variable,
    Parameter,
    /// The item of a binder, an index, a named size, or the label of a loop.
    Local,
    Block,
    Field,
    /// Built in, from a module, or not defined. `module` is the `stats` of `stats.cov`.
    External {
        module: Option<Name>,
    },
}

pub struct Mention {
    pub span: Span,
    pub symbol: SymbolId,
    pub form: Form,
    pub binding: Option<Box<Binding>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Plain,
    /// The `x` of `dx`, with the span of both letters.
    Differential,
    /// The two things that a bare `a` is in `{a, b}`.
    BareValue,
    BareField,
}

/// What is known where a name is bound.
#[derive(Default)]
pub struct Binding {
    /// The statement, if the name is what it is about.
    pub statement: Option<Span>,
    pub entry: Option<Entry>,
    pub annotation: Option<Span>,
    /// The function that it is bound to.
    pub function: Option<Span>,
}

pub struct UsedModule {
    pub name: Name,
    /// `None` for a standard module.
    pub path: Option<String>,
    pub span: Span,
}

impl Names {
    pub fn of(statements: &[Stmt], text: &str) -> Self {
        resolver::resolve(statements, text)
    }

    /// The name that a cursor is in, or else just after.
    pub fn at(&self, offset: usize) -> Option<&Mention> {
        let offset = offset as u32;
        let near = self.mentions[..self.mentions.partition_point(|mention| mention.span.start <= offset)].iter();
        near.rev().find(|mention| mention.form != Form::BareField).filter(|mention| offset <= mention.span.end)
    }

    /// The binding that a mention most likely reads: the last above it, or else the first.
    pub fn binding_for<'a>(&'a self, mention: &'a Mention) -> Option<&'a Mention> {
        let is_complete = |own: &&Mention| match own.binding.as_deref() {
            Some(Binding { statement: Some(whole), function: None, .. }) => whole.end <= mention.span.start,
            _ => own.span.start <= mention.span.start,
        };
        let above = || self.bindings(mention.symbol).filter(is_complete).last();
        mention.binding.is_some().then_some(mention).or_else(above).or_else(|| self.bindings(mention.symbol).next())
    }

    pub fn bindings(&self, symbol: SymbolId) -> impl Iterator<Item = &Mention> {
        self.mentions.iter().filter(move |mention| mention.symbol == symbol && mention.binding.is_some())
    }

    /// What can be read at an offset, innermost first. An outer symbol of the same name may follow.
    pub fn visible_at(&self, offset: usize) -> impl Iterator<Item = SymbolId> {
        let holds = move |(span, _): &&(Span, SymbolId)| (span.start..=span.end).contains(&(offset as u32));
        self.visible.iter().rev().filter(holds).map(|&(_, symbol)| symbol)
    }

    /// The last binding of each symbol above an offset, or else its first.
    pub fn bindings_above(&self, offset: usize) -> Vec<Option<&Mention>> {
        let mut found = vec![None; self.symbols.len()];
        for mention in self.mentions.iter().filter(|mention| mention.binding.is_some()) {
            if found[mention.symbol].is_none() || mention.span.start as usize <= offset {
                found[mention.symbol] = Some(mention);
            }
        }
        found
    }

    /// The last binding of a name that a user of this file would get.
    pub fn offered(&self, name: &str) -> Option<&Mention> {
        let is_offered = |symbol: &Symbol| symbol.is_top_level && *symbol.name == *name;
        self.mentions.iter().rev().find(|own| own.binding.is_some() && is_offered(&self.symbols[own.symbol]))
    }

    /// For each mention, a number that it shares with those that name the same thing. `origins` are the checker's,
    /// and tell which fields are the variables of a block.
    pub fn classes(&self, origins: &[(Span, Span)]) -> Vec<SymbolId> {
        let position = |span: Span| self.mentions.binary_search_by_key(&span, |mention| mention.span).ok();
        let mut symbols: Vec<SymbolId> = self.mentions.iter().map(|mention| mention.symbol).collect();
        let mut ties = self.ties.clone();
        for origins in origins.chunk_by(|a, b| a.0 == b.0) {
            let bound = origins.iter().filter_map(|&(_, origin)| position(origin));
            let is_variable = |&at: &usize| self.mentions[at].form == Form::Plain;
            let bound: Vec<SymbolId> = bound.filter(is_variable).map(|at| self.mentions[at].symbol).collect();
            if let Some((read, &first)) = position(origins[0].0).zip(bound.first()) {
                symbols[read] = first;
                ties.extend(bound.iter().map(|&other| (first, other)));
            }
        }
        let mut leaders: Vec<SymbolId> = (0..self.symbols.len()).collect();
        let leader = |leaders: &[SymbolId], symbol| {
            std::iter::successors(Some(symbol), |&own: &usize| Some(leaders[own]).filter(|&next| next != own)).last()
        };
        for (a, b) in ties {
            let [a, b] = [a, b].map(|symbol| leader(&leaders, symbol).unwrap_or(symbol));
            leaders[a.max(b)] = a.min(b);
        }
        symbols.into_iter().map(|symbol| leader(&leaders, symbol).unwrap_or(symbol)).collect()
    }
}
