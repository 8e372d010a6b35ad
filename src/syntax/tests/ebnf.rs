//! Reads an ISO EBNF grammar, and finds every way in which a rule of it can match.

use std::rc::Rc;

#[derive(Debug)]
pub enum Term {
    Literal(&'static str),
    /// A position among the rules.
    Rule(usize),
    /// A name that no rule defines, or the words between two `?`.
    Special(&'static str),
    Sequence(Vec<Term>),
    Choice(Vec<Term>),
    Optional(Box<Term>),
    Repeated(Box<Term>),
    Times(usize, Box<Term>),
    Except(Box<Term>, Box<Term>),
}

pub struct Grammar {
    pub names: Vec<&'static str>,
    pub rules: Vec<Term>,
}

impl Grammar {
    pub fn read(mut text: &'static str) -> Self {
        let mut words = Vec::new();
        while let Some(first) = text.chars().next() {
            let length = match first {
                '(' if text.starts_with("(*") => text.find("*)").unwrap() + 2,
                '"' | '\'' | '?' => text[1..].find(first).unwrap() + 2,
                c if c.is_alphanumeric() => text.find(|c: char| !c.is_alphanumeric() && c != ' ').unwrap(),
                c => c.len_utf8(),
            };
            words.extend(Some(text[..length].trim()).filter(|word| !word.is_empty() && !word.starts_with("(*")));
            text = &text[length..];
        }
        let definitions: Vec<&[&str]> = words.split(|&word| word == ";").filter(|words| !words.is_empty()).collect();
        let names: Vec<&str> = definitions.iter().map(|words| words[0]).collect();
        let rule = |words: &&[&'static str]| {
            assert_eq!(words[1], "=", "in {words:?}");
            let mut reader = Reader { words: &words[2..], names: &names };
            let term = reader.choice();
            assert_eq!(reader.words, [""; 0], "in the rule {}", words[0]);
            term
        };
        Grammar { rules: definitions.iter().map(rule).collect(), names }
    }

    pub fn rule(&self, name: &str) -> usize {
        self.names.iter().position(|own| *own == name).unwrap()
    }
}

struct Reader<'a> {
    words: &'a [&'static str],
    names: &'a [&'static str],
}

impl Reader<'_> {
    fn eat(&mut self, word: &str) -> bool {
        self.words.first() == Some(&word) && self.words.split_off_first().is_some()
    }

    fn parted_by(&mut self, sign: &str, part: fn(&mut Self) -> Term, join: fn(Vec<Term>) -> Term) -> Term {
        let mut parts = vec![part(self)];
        while self.eat(sign) {
            parts.push(part(self));
        }
        if parts.len() == 1 { parts.remove(0) } else { join(parts) }
    }

    fn choice(&mut self) -> Term {
        self.parted_by("|", |this| this.parted_by(",", Self::term, Term::Sequence), Term::Choice)
    }

    fn closed_by(&mut self, bracket: &str) -> Box<Term> {
        let inner = self.choice();
        assert!(self.eat(bracket), "`{bracket}` is missing before {:?}", self.words);
        Box::new(inner)
    }

    fn term(&mut self) -> Term {
        let term = match *self.words.split_off_first().unwrap() {
            "(" => *self.closed_by(")"),
            "[" => Term::Optional(self.closed_by("]")),
            "{" => Term::Repeated(self.closed_by("}")),
            count if self.eat("*") => Term::Times(count.parse().unwrap(), Box::new(self.term())),
            word if word.starts_with(['"', '\'']) => Term::Literal(&word[1..word.len() - 1]),
            word => match self.names.iter().position(|name| *name == word) {
                Some(rule) => Term::Rule(rule),
                None => Term::Special(word.trim_matches(['?', ' '])),
            },
        };
        if self.eat("-") { Term::Except(Box::new(term), Box::new(self.term())) } else { term }
    }
}

/// What a grammar is matched against. Each method gives the position after a match at `at`.
pub trait Input {
    fn length(&self) -> usize;
    fn literal(&self, literal: &'static str, at: usize) -> Option<usize>;
    fn special(&self, words: &str, at: usize) -> Option<usize>;
    /// The ends of a rule that the input matches by itself, if this is one.
    fn own_rule(&self, rule: usize, at: usize) -> Option<Vec<usize>>;
}

/// Whether the whole input is one `rule`. The grammar must have no left recursion.
pub fn matches(grammar: &Grammar, rule: usize, input: &dyn Input) -> bool {
    let known = vec![None; grammar.rules.len() * (input.length() + 1)];
    let mut ends = Vec::new();
    Matcher { grammar, input, known }.add_ends(&Term::Rule(rule), 0, &mut ends);
    ends.contains(&input.length())
}

struct Matcher<'a> {
    grammar: &'a Grammar,
    input: &'a dyn Input,
    /// The ends of each rule from each position.
    known: Vec<Option<Rc<[usize]>>>,
}

impl Matcher<'_> {
    fn ends(&mut self, term: &Term, starts: &[usize]) -> Vec<usize> {
        let mut ends = Vec::new();
        for &start in starts {
            self.add_ends(term, start, &mut ends);
        }
        if ends.len() > 1 {
            ends.sort_unstable();
            ends.dedup();
        }
        ends
    }

    fn add_ends(&mut self, term: &Term, at: usize, ends: &mut Vec<usize>) {
        match term {
            Term::Literal(literal) => ends.extend(self.input.literal(literal, at)),
            Term::Special(words) => ends.extend(self.input.special(words, at)),
            Term::Rule(rule) => {
                let (slot, grammar) = (at * self.grammar.rules.len() + rule, self.grammar);
                if self.known[slot].is_none() {
                    let expanded = |this: &mut Self| {
                        stacker::maybe_grow(64 << 10, 4 << 20, || this.ends(&grammar.rules[*rule], &[at]))
                    };
                    self.known[slot] = Some(self.input.own_rule(*rule, at).unwrap_or_else(|| expanded(self)).into());
                }
                ends.extend_from_slice(self.known[slot].as_ref().unwrap());
            }
            Term::Sequence(parts) => {
                let mut reached = self.ends(&parts[0], &[at]);
                for part in &parts[1..] {
                    if reached.is_empty() {
                        return;
                    }
                    reached = self.ends(part, &reached);
                }
                ends.append(&mut reached);
            }
            Term::Choice(parts) => parts.iter().for_each(|part| self.add_ends(part, at, ends)),
            Term::Optional(inner) => {
                ends.push(at);
                self.add_ends(inner, at, ends);
            }
            Term::Repeated(inner) => {
                let (mut all, mut newest) = (vec![at], self.ends(inner, &[at]));
                while !newest.is_empty() {
                    newest.retain(|end| !all.contains(end));
                    all.extend(&newest);
                    newest = self.ends(inner, &newest);
                }
                ends.append(&mut all);
            }
            Term::Times(count, inner) => {
                ends.extend((0..*count).fold(vec![at], |reached, _| self.ends(inner, &reached)))
            }
            Term::Except(wanted, unwanted) => {
                let unwanted = self.ends(unwanted, &[at]);
                ends.extend(self.ends(wanted, &[at]).into_iter().filter(|end| !unwanted.contains(end)));
            }
        }
    }
}
