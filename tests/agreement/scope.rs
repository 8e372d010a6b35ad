//! What a program may mention at the place being written.
//!
//! Rounding differs between devices and levels, so every program keeps to two rules. Nothing discrete (a condition, an
//! index, an integer) depends on a computed real. And reals stay near 1, where a small error stays small.

use crate::choices::Choices;

/// The most elements or terms that one expression has, over all the loops around it.
const MOST_WORK: usize = 400_000;
const SIZES: [usize; 20] = [3, 2, 5, 1, 0, 4, 7, 8, 9, 16, 17, 31, 33, 64, 100, 129, 257, 600, 4099, 300_007];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Real,
    Int,
}

/// The size named `n0`, `n1` or `n2`.
#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub number: usize,
    pub len: usize,
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "n{}", self.number)
    }
}

#[derive(Clone)]
pub struct Variable {
    /// A name, or a field of one.
    pub name: String,
    pub kind: Kind,
    pub shape: Vec<Size>,
    pub can_change: bool,
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    /// It takes a real array of this shape, and an integer.
    pub shape: Vec<Size>,
    pub work: usize,
}

#[derive(Clone, Default)]
pub struct Scope {
    pub variables: Vec<Variable>,
    pub indices: Vec<(String, Size)>,
    pub functions: Vec<Function>,
    /// How often the place is run.
    pub work: usize,
    /// How many more levels an expression may have.
    pub depth: usize,
    pub can_break: bool,
    pub is_in_function: bool,
    /// How many derivatives and integrals stand around the place. Each multiplies the size of the code.
    pub calculus: usize,
}

pub struct Writer<'a> {
    pub choices: &'a mut Choices,
    pub scope: Scope,
    pub sizes: Vec<Size>,
    /// A program has NaN or integrals, as an integral of NaN is an error.
    pub has_nan: bool,
    /// The most that `Scope::work` has been.
    pub most_work: usize,
    names: usize,
}

pub fn elements(shape: &[Size]) -> usize {
    shape.iter().map(|size| size.len.max(1)).product()
}

pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl<'a> Writer<'a> {
    pub fn new(choices: &'a mut Choices) -> Self {
        let sizes = (0..3).map(|number| Size { number, len: SIZES[choices.below(SIZES.len())] }).collect();
        let (has_nan, scope) = (choices.one_in(6), Scope { work: 1, depth: 4, ..Default::default() });
        Writer { choices, scope, sizes, has_nan, most_work: 1, names: 0 }
    }

    pub fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}_{}", self.names)
    }

    /// Writes one part of the program, a level further down. What it binds is gone afterwards.
    pub fn part<T>(&mut self, sort: &'static str, write: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, start) = (self.scope.clone(), self.choices.made.len());
        self.scope.depth = outer.depth.saturating_sub(1);
        let written = write(self);
        self.choices.parts.push((sort, start..self.choices.made.len()));
        self.scope = outer;
        written
    }

    /// One of `all` forms, or at the last level one of the first `leaves`.
    pub fn form(&mut self, leaves: usize, all: usize) -> usize {
        self.choices.below(if self.scope.depth == 0 { leaves } else { all })
    }

    pub fn affords(&self, work: usize) -> bool {
        self.scope.work.saturating_mul(work) <= MOST_WORK
    }

    /// Notes that the rest of the current part runs this many times over.
    pub fn spend(&mut self, times: usize) -> Option<()> {
        self.affords(times).then(|| {
            self.scope.work *= times.max(1);
            self.most_work = self.most_work.max(self.scope.work);
        })
    }

    /// A size that can be afforded beside these.
    pub fn size(&mut self, beside: &[Size]) -> Option<Size> {
        let fitting: Vec<Size> =
            self.sizes.iter().copied().filter(|&size| self.affords(elements(beside) * size.len)).collect();
        self.choices.pick(&fitting)
    }

    pub fn shape(&mut self) -> Vec<Size> {
        let mut shape = Vec::new();
        for _ in 0..[0, 1, 1, 1, 2, 2, 2, 3][self.choices.below(8)] {
            shape.extend(self.size(&shape));
        }
        shape
    }

    pub fn kind(&mut self) -> Kind {
        if self.choices.one_in(4) { Kind::Int } else { Kind::Real }
    }

    /// Brings an index over the size into scope, and gives its binder.
    pub fn bind_index(&mut self, size: Size) -> Option<(String, String)> {
        self.spend(size.len)?;
        let name = self.name("i");
        self.scope.indices.push((name.clone(), size));
        Some((format!("{name} ∈ 0..<{size}"), name))
    }

    pub fn bind(&mut self, name: &str, kind: Kind, shape: &[Size], can_change: bool) {
        self.scope.variables.push(Variable { name: name.to_owned(), kind, shape: shape.to_vec(), can_change });
    }

    /// Recent variables are likelier, so that steps build on each other.
    pub fn variable(&mut self, fits: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let fitting: Vec<Variable> = self.scope.variables.iter().rev().filter(|each| fits(each)).cloned().collect();
        let recent = if self.choices.one_in(2) { fitting.len() } else { fitting.len().min(2) };
        self.choices.pick(&fitting[..recent])
    }

    /// For a function or braces, which can change nothing outside.
    pub fn seal(&mut self) {
        self.scope.variables.iter_mut().for_each(|variable| variable.can_change = false);
        self.scope.can_break = false;
    }
}
