//! Takes apart an index that was put together from digits, such as `4q + r`, with no arithmetic at run time.

use super::{Binary, Graph, Id, IdSet, Op, Polynomial, Scalar};

impl Graph {
    /// `a op constant` for a division, a remainder or an operation on bits, if the digits of `a` settle it.
    pub(super) fn by_digits(&mut self, op: Binary, a: Id, constant: i64) -> Option<Id> {
        use Binary::*;
        if !matches!(op, Div | Quot | Mod | Rem | Shr | And | Or | Xor) || self[a].ty != Scalar::I64 {
            return None;
        }
        let digits = self.joined(a);
        // A check that were dropped would take its failure with it.
        let is_checked = digits.atoms().iter().any(|&atom| matches!(self[atom].op, Op::Check(_)));
        if is_checked || digits == Polynomial::atom(a) || !digits.interval(self).fits(Scalar::I64) {
            return None;
        }
        let result = match op {
            Div | Quot => self.divided(&digits, constant)?.0,
            Mod | Rem => self.divided(&digits, constant)?.1,
            Shr if (0..63).contains(&constant) => self.divided(&digits, 1 << constant)?.0,
            And | Or | Xor => {
                let (varying, fixed) = (self.varying_bits(&digits)?, digits.constant_term());
                match op {
                    And if varying & constant == 0 => Polynomial::constant(fixed & constant),
                    And if varying & !constant == 0 => digits.offset((fixed & constant) - fixed),
                    Or if varying & constant == 0 && constant > 0 => digits.offset((fixed | constant) - fixed),
                    Xor if varying & constant == 0 && constant > 0 => digits.offset((fixed ^ constant) - fixed),
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some(self.evaluate(&result))
    }

    /// The terms that are multiples of the divisor, each divided by it, and the rest if that is under the divisor.
    pub fn divided(&self, dividend: &Polynomial, divisor: i64) -> Option<(Polynomial, Polynomial)> {
        if divisor < 2 {
            return None;
        }
        let (mut quotient, mut rest) = (dividend.clone(), dividend.clone());
        quotient.terms.retain(|monomial, coefficient| !monomial.is_empty() && *coefficient % divisor == 0);
        rest.terms.retain(|monomial, _| !quotient.terms.contains_key(monomial));
        quotient.terms.values_mut().for_each(|coefficient| *coefficient /= divisor);
        let carry = dividend.constant_term().div_euclid(divisor);
        let rest = rest.plus(carry.wrapping_neg(), &Polynomial::constant(divisor));
        let bounds = rest.interval(self);
        (bounds.low >= 0 && bounds.high < divisor.into()).then(|| (quotient.offset(carry), rest))
    }

    /// Whether much of the work in a node's innermost loop is the same for each four values of `index` in a row.
    pub fn is_shared_by_fours(&self, id: Id, index: Id) -> bool {
        const LEAST_SHARED: usize = 40;
        const MOST_NODES: usize = 1500;
        let nodes: Vec<Id> = self.nodes_within(id).into_iter().filter(|&inner| self[inner].depends_on(index)).collect();
        let mut shared = IdSet::default();
        for &inner in &nodes {
            let node = &self[inner];
            let is_quarter = node.op == Op::Binary(Binary::Quot) && self.known_int(node.operands[1]) == Some(4);
            let is_shared = |operand: &Id| shared.contains(operand) || !self[*operand].depends_on(index);
            if node.op.is_heavy() && !node.binders().is_empty() {
                return false;
            } else if is_quarter || (inner != index && node.operands.iter().all(is_shared)) {
                shared.insert(inner);
            }
        }
        let is_long = self.estimate(self.extent(index)) >= 8.0;
        is_long && shared.len() >= LEAST_SHARED.max(nodes.len() / 8) && nodes.len() <= MOST_NODES
    }

    /// The bits that the terms other than the constant may set, if no two terms share a bit.
    fn varying_bits(&self, digits: &Polynomial) -> Option<i64> {
        let fixed = Some(digits.constant_term()).filter(|&fixed| fixed >= 0)?;
        let mut taken = fixed;
        for (monomial, &coefficient) in digits.terms.iter().filter(|(monomial, _)| !monomial.is_empty()) {
            let bounds = Polynomial { terms: [(monomial.clone(), coefficient)].into() }.interval(self);
            let highest = i64::try_from(bounds.high).ok().filter(|&high| bounds.low >= 0 && high > 0)?;
            let bits = (i64::MAX >> (highest.leading_zeros() - 1)) & (-1 << coefficient.trailing_zeros());
            if taken & bits != 0 {
                return None;
            }
            taken |= bits;
        }
        Some(taken & !fixed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::fold;

    /// Every operation on every small index gives what the machine would, whether or not the digits settle it.
    #[test]
    fn agrees_with_arithmetic() {
        use Binary::*;
        let (mut graph, mut settled) = (Graph::default(), 0);
        let extents = [3, 2].map(|extent| graph.int(extent));
        let digits = graph.new_indices(&extents);
        for (high, low, offset) in [(8, 1, 0), (8, 1, 6), (16, 2, 5), (12, 4, -3), (4, 3, 1), (-8, 1, 40)] {
            let terms = [graph.with(Mul, digits[0], high), graph.with(Mul, digits[1], low)];
            let sum = graph.add(terms[0], terms[1]);
            let index = graph.with(Add, sum, offset);
            for (op, constant) in
                [Div, Mod, Shr, And, Or, Xor].into_iter().flat_map(|op| (-9..20).map(move |by| (op, by)))
            {
                let Some(result) = graph.by_digits(op, index, constant) else { continue };
                settled += 1;
                for (q, r) in (0..3).flat_map(|q| [(q, 0), (q, 1)]) {
                    let [q, r, value, constant] = [q, r, high * q + low * r + offset, constant].map(|n| graph.int(n));
                    let got = graph.substitute(result, &digits, &[q, r]);
                    let [value, constant] = [value, constant].map(|id| graph.as_constant(id).unwrap());
                    assert_eq!(
                        graph.as_constant(got),
                        Some(fold::binary(op, value, constant)),
                        "{op:?} {value} {constant}"
                    );
                }
            }
        }
        assert!(settled > 50);
    }
}
