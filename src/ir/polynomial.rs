//! Sizes and indices as polynomials over opaque atoms, and proofs of their order.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::{Binary, Graph, Id, Interval, Op, ParamKind, Scalar, Unary};

/// Atoms multiplied together, in order.
pub type Monomial = SmallVec<[Id; 2]>;

/// An `int` in normal form. Its coefficients wrap, as the integers that it describes do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Polynomial {
    pub terms: BTreeMap<Monomial, i64>,
}

/// How many nodes one polynomial takes apart, and how many steps one proof takes, before giving up.
const FUEL: u32 = 64;
const MAX_TERMS: usize = 16;

impl Polynomial {
    pub fn constant(value: i64) -> Self {
        Self::term(Monomial::new(), value)
    }

    pub fn atom(id: Id) -> Self {
        Self::term(Monomial::from_slice(&[id]), 1)
    }

    fn term(monomial: Monomial, coefficient: i64) -> Self {
        let mut polynomial = Self::default();
        polynomial.add_term(monomial, coefficient);
        polynomial
    }

    fn add_term(&mut self, monomial: Monomial, coefficient: i64) {
        let sum = self.terms.remove(&monomial).unwrap_or(0).wrapping_add(coefficient);
        if sum != 0 {
            self.terms.insert(monomial, sum);
        }
    }

    /// `self + factor × other`
    pub fn plus(mut self, factor: i64, other: &Self) -> Self {
        for (monomial, coefficient) in &other.terms {
            self.add_term(monomial.clone(), coefficient.wrapping_mul(factor));
        }
        self
    }

    pub fn offset(self, amount: i64) -> Self {
        self.plus(amount, &Self::constant(1))
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut product = Self::default();
        for (left, a) in &self.terms {
            for (right, b) in &other.terms {
                let mut monomial: Monomial = left.iter().chain(right).copied().collect();
                monomial.sort_unstable();
                product.add_term(monomial, a.wrapping_mul(*b));
            }
        }
        product
    }

    pub fn constant_term(&self) -> i64 {
        self.terms.get(&Monomial::new()).copied().unwrap_or(0)
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.keys().all(|monomial| monomial.is_empty()).then(|| self.constant_term())
    }

    pub fn atoms(&self) -> Vec<Id> {
        let mut atoms: Vec<Id> = self.terms.keys().flatten().copied().collect();
        atoms.sort_unstable();
        atoms.dedup();
        atoms
    }

    /// `(c, rest)` with `self = c × atom + rest`, if the atom is in no other term.
    pub fn linear_in(&self, atom: Id) -> Option<(i64, Self)> {
        let mut rest = self.clone();
        let coefficient = rest.terms.remove(&Monomial::from_slice(&[atom])).unwrap_or(0);
        (!rest.terms.keys().any(|monomial| monomial.contains(&atom))).then_some((coefficient, rest))
    }

    /// Bounds on the value, were nothing to wrap.
    pub fn interval(&self, graph: &Graph) -> Interval {
        let term = |(monomial, &coefficient): (&Monomial, &i64)| {
            monomial
                .iter()
                .fold(Interval::point(coefficient.into()), |product, &atom| product.times(graph[atom].interval))
        };
        self.terms.iter().map(term).fold(Interval::point(0), Interval::plus)
    }
}

impl Graph {
    /// The normal form of an `int`. Checks and bindings are atoms, so it can be computed in the node's place.
    pub fn polynomial(&self, id: Id) -> Polynomial {
        self.expand(id, false, &mut { FUEL })
    }

    /// The normal form of the value alone, behind checks and bindings.
    fn value_polynomial(&self, id: Id) -> Polynomial {
        self.expand(id, true, &mut { FUEL })
    }

    fn expand(&self, id: Id, see_through: bool, fuel: &mut u32) -> Polynomial {
        let node = &self[id];
        if let Some(value) = if see_through { node.known } else { self.as_constant(id) } {
            return Polynomial::constant(value.to_int() as i64);
        }
        *fuel = fuel.saturating_sub(1);
        let spent = *fuel == 0;
        let mut operand = |position: usize| self.expand(node.operands[position], see_through, fuel);
        let expanded = match node.op {
            _ if spent || self.is_doomed(node) => return Polynomial::atom(id),
            Op::Binding(_) | Op::StopGradient | Op::Check(_) if see_through => operand(0),
            Op::Unary(Unary::Neg) => Polynomial::default().plus(-1, &operand(0)),
            Op::Binary(Binary::Add) => operand(0).plus(1, &operand(1)),
            Op::Binary(Binary::Sub) => operand(0).plus(-1, &operand(1)),
            Op::Binary(Binary::Mul) => operand(0).times(&operand(1)),
            _ => return Polynomial::atom(id),
        };
        if expanded.terms.len() > MAX_TERMS { Polynomial::atom(id) } else { expanded }
    }

    /// A node that computes the polynomial. Terms that vary least are added first, so that loops can leave them out.
    pub fn evaluate(&mut self, polynomial: &Polynomial) -> Id {
        let mut terms: Vec<Id> = Vec::new();
        for (monomial, &coefficient) in polynomial.terms.iter().filter(|(monomial, _)| !monomial.is_empty()) {
            let coefficient = self.int(coefficient);
            terms.push(monomial.iter().fold(coefficient, |product, &atom| self.mul(product, atom)));
        }
        terms.sort_by_key(|&term| self[term].free.last().copied());
        terms.push(self.int(polynomial.constant_term()));
        let zero = self.int(0);
        terms.into_iter().fold(zero, |sum, term| self.add(sum, term))
    }

    /// The position of an element in row-major order.
    pub fn address(&mut self, indices: &[Id], shape: &[Id]) -> Polynomial {
        let position = self.flat_position(indices, shape);
        self.joined(position)
    }

    /// The normal form of a position, with the digits that it was split into joined again.
    pub(super) fn joined(&mut self, position: Id) -> Polynomial {
        let mut address = self.polynomial(position);
        while let Some(joined) = address.atoms().into_iter().find_map(|atom| self.without_remainder(&address, atom)) {
            address = joined;
        }
        address
    }

    /// Writes `a % d` as `a - d × (a / d)`, if the polynomial has that quotient and it then cancels.
    fn without_remainder(&mut self, polynomial: &Polynomial, atom: Id) -> Option<Polynomial> {
        let (Op::Binary(Binary::Rem), &[dividend, divisor]) = (self[atom].op, &self[atom].operands[..]) else {
            return None;
        };
        let (coefficient, rest) = polynomial.linear_in(atom)?;
        let quotient = self.binary(Binary::Quot, dividend, divisor);
        let multiple = self.polynomial(divisor).times(&Polynomial::atom(quotient));
        let joined = rest.plus(coefficient, &self.polynomial(dividend)).plus(coefficient.wrapping_neg(), &multiple);
        (!joined.atoms().contains(&quotient)).then_some(joined)
    }

    /// A node with the same value, from which whatever cancels is gone, as are checks and bindings.
    pub fn simplest(&mut self, id: Id) -> Id {
        self.evaluate(&self.value_polynomial(id))
    }

    /// `a - b`, if that is the same on every run.
    pub fn difference(&self, a: Id, b: Id) -> Option<i64> {
        self.value_polynomial(a).plus(-1, &self.value_polynomial(b)).as_constant()
    }

    /// Whether two sizes are sure to be equal.
    pub fn same_size(&self, a: Id, b: Id) -> bool {
        a == b || self.difference(a, b) == Some(0)
    }

    pub fn same_shape(&self, a: &[Id], b: &[Id]) -> bool {
        a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| self.same_size(a, b))
    }

    /// Whether `a + margin ≤ b` is sure to hold, of two integers of one type.
    pub fn proves_at_most(&self, a: Id, margin: i64, b: Id) -> bool {
        if self[a].interval.high + i128::from(margin) <= self[b].interval.low {
            return true;
        }
        if self[a].ty != Scalar::I64 || self[a].interval.low + i128::from(margin) > self[b].interval.high {
            return false;
        }
        let (a, b) = (self.exact(a), self.exact(b));
        self.proves_natural(&b.plus(-1, &a).offset(-margin), &mut { FUEL })
    }

    /// A polynomial that equals the node without wrapping, and whose coefficients leave a proof room to work.
    pub(super) fn exact(&self, id: Id) -> Polynomial {
        let polynomial = self.value_polynomial(id);
        if is_modest(&polynomial) && polynomial.interval(self).fits(Scalar::I64) {
            polynomial
        } else {
            Polynomial::atom(id)
        }
    }

    /// Replaces one atom at a time, the newest first, by its bound on the side that makes the polynomial least.
    fn proves_natural(&self, polynomial: &Polynomial, fuel: &mut u32) -> bool {
        let interval = polynomial.interval(self);
        if interval.low >= 0 || interval.high < 0 || *fuel == 0 || !is_modest(polynomial) {
            return interval.low >= 0;
        }
        *fuel -= 1;
        polynomial.atoms().into_iter().rev().any(|atom| {
            let Some((coefficient, rest)) = polynomial.linear_in(atom) else { return false };
            self.proves_with_bound(atom, coefficient, rest, fuel)
        })
    }

    /// Whether `coefficient × atom + rest ≥ 0`.
    fn proves_with_bound(&self, atom: Id, coefficient: i64, rest: Polynomial, fuel: &mut u32) -> bool {
        let node = &self[atom];
        let operand = |position: usize| self.exact(node.operands[position]);
        let mut holds_at = |bound: Polynomial| {
            let largest = bound.terms.values().map(|c| c.unsigned_abs()).max().unwrap_or(0);
            largest.saturating_mul(coefficient.unsigned_abs()) <= MODEST
                && self.proves_natural(&rest.clone().plus(coefficient, &bound), fuel)
        };
        let needs_upper = coefficient < 0;
        let positive_divisor = || self[node.operands[1]].interval.low > 0;
        match node.op {
            Op::Param(ParamKind::Index, _) if needs_upper => {
                holds_at(self.exact(self.positive_part(node.operands[0])).offset(-1))
            }
            Op::Binary(Binary::Confine | Binary::Mod | Binary::Rem) if needs_upper && positive_divisor() => {
                holds_at(operand(1).offset(-1))
            }
            Op::Binary(op @ (Binary::Min | Binary::Max)) if needs_upper == (op == Binary::Min) => {
                holds_at(operand(0)) || holds_at(operand(1))
            }
            Op::Binary(Binary::Min | Binary::Max) => holds_at(operand(0)) && holds_at(operand(1)),
            Op::Binary(Binary::Quot) if needs_upper => match self.known_int(node.operands[1]) {
                Some(divisor @ 1..) if coefficient % divisor == 0 && coefficient / divisor > -1024 => {
                    self.proves_natural(&rest.plus(coefficient / divisor, &operand(0)), fuel)
                }
                // a / d ≤ r exactly when a < d × (r + 1).
                Some(divisor @ 1..1024) if coefficient == -1 => {
                    let bound = Polynomial::default().plus(divisor, &rest.offset(1));
                    self.proves_natural(&bound.plus(-1, &operand(0)).offset(-1), fuel)
                }
                _ => false,
            },
            _ => false,
        }
    }

    /// What an extent equals wherever it has an index: `n` for `max(n, 0)`.
    fn positive_part(&self, extent: Id) -> Id {
        let node = &self[extent];
        match node.op {
            Op::Binding(_) => self.positive_part(node.operands[0]),
            Op::Binary(Binary::Max) if self.known_int(node.operands[1]) == Some(0) => node.operands[0],
            _ => extent,
        }
    }
}

/// Coefficients up to this size cannot wrap in one step of a proof.
const MODEST: u64 = 1 << 50;

fn is_modest(polynomial: &Polynomial) -> bool {
    polynomial.terms.values().all(|coefficient| coefficient.unsigned_abs() <= MODEST)
}
