//! Builds scalar nodes, simplified as they are made. No rule here changes a value or a derivative.

use super::{Binary, Constant, Graph, Id, Op, Scalar, Unary, fold};

impl Graph {
    pub fn unary(&mut self, op: Unary, a: Id) -> Id {
        if let Some(value) = self.as_constant(a) {
            return self.constant(fold::unary(op, value));
        }
        let node = &self[a];
        match (op, node.op) {
            (Unary::Neg, Op::Unary(Unary::Neg)) | (Unary::Not, Op::Unary(Unary::Not)) => node.operands[0],
            (Unary::Abs, _) if node.ty.is_integer() && node.interval.low > 0 => a,
            _ => self.intern(Op::Unary(op), node.ty, &[a]),
        }
    }

    pub fn binary(&mut self, op: Binary, mut a: Id, mut b: Id) -> Id {
        use Binary::*;
        if let (Some(x), Some(y)) = (self.as_constant(a), self.as_constant(b)) {
            return self.constant(fold::binary(op, x, y));
        }
        let commutes = matches!(op, Add | Mul | Min | Max | And | Or | Xor | Eq | Ne | AddWraps | MulWraps);
        let order = |id: Id| (self.as_constant(id).is_some(), id);
        if commutes && order(a) > order(b) {
            (a, b) = (b, a);
        }
        let ty = self[a].ty;
        let simpler = match ty {
            Scalar::Bool => self.simplify_logic(op, a, b),
            _ if ty.is_integer() => self.simplify_integer(op, a, b),
            _ if ty.is_float() => self.simplify_float(op, a, b),
            _ => None,
        };
        simpler.unwrap_or_else(|| self.intern(Op::Binary(op), if op.is_test() { Scalar::Bool } else { ty }, &[a, b]))
    }

    fn simplify_logic(&mut self, op: Binary, a: Id, b: Id) -> Option<Id> {
        match (op, self.as_bool(b)) {
            (Binary::And, Some(true)) | (Binary::Or | Binary::Xor, Some(false)) => Some(a),
            (Binary::And, Some(false)) | (Binary::Or, Some(true)) => Some(b),
            (Binary::And | Binary::Or, _) if a == b => Some(a),
            (Binary::And | Binary::Or, _) if self[b].op == Op::Unary(Unary::Not) && self[b].operands[0] == a => {
                Some(self.bool(op == Binary::Or))
            }
            (Binary::Or, _) if self.proves_either(a, b) => Some(self.bool(true)),
            _ => None,
        }
    }

    fn simplify_float(&mut self, op: Binary, a: Id, b: Id) -> Option<Id> {
        let right = self.as_constant(b).map(Constant::to_float);
        match (op, right) {
            (Binary::Mul | Binary::Div | Binary::Pow | Binary::Scale, Some(1.0)) => Some(a),
            (Binary::Mul, Some(-1.0)) => Some(self.unary(Unary::Neg, a)),
            (Binary::Scale, Some(slope)) if slope.is_finite() => Some(self.mul(a, b)),
            (Binary::Scale, _) => match self.as_constant(a)?.to_float() {
                0.0 => Some(a),
                _ => Some(self.mul(a, b)),
            },
            (Binary::Lt, Some(limit)) if self.magnitude(a, 6)? < limit => Some(self.bool(true)),
            _ => None,
        }
    }

    fn simplify_integer(&mut self, op: Binary, a: Id, b: Id) -> Option<Id> {
        use Binary::*;
        let (ty, x, y) = (self[a].ty, self[a].interval, self[b].interval);
        let right = self.as_constant(b).map(Constant::to_int);
        if let Some(settled) = right.and_then(|right| self.by_digits(op, a, right.try_into().ok()?)) {
            return Some(settled);
        }
        Some(match (op, right) {
            (Add | Sub | Or | Xor | Shl | Shr, Some(0)) | (Mul | Div | Quot | Pow, Some(1)) => a,
            (Mul | And, Some(0)) => b,
            (Mul | Div, Some(-1)) => self.unary(Unary::Neg, a),
            (Shr, Some(count @ 0..64)) if x.low >= 0 && x.high >> count == 0 => self.zero(ty),
            (Mod, Some(-1)) => self.zero(ty),
            (Mod | Rem, Some(1)) => self.zero(ty),
            (Sub, _) if a == b => self.zero(ty),
            (Sub, Some(amount)) => {
                let negated = self.constant(Constant::from_int(ty, -amount));
                self.add(a, negated)
            }
            (Add, Some(amount)) => {
                let (inner, earlier) = self.as_shifted(a)?;
                let total = self.constant(Constant::from_int(ty, self.as_constant(earlier)?.to_int() + amount));
                self.add(inner, total)
            }
            // Constants move outward, so that one index is one node however it was reached.
            (Add, None) => {
                let shifted = |shifted: Id, other: Id| self.as_shifted(shifted).map(|(inner, by)| (inner, other, by));
                let (inner, other, by) = shifted(a, b).or_else(|| shifted(b, a))?;
                let sum = self.add(inner, other);
                self.add(sum, by)
            }
            (Xor, Some(bits)) if self[a].op == Op::Binary(Xor) => {
                let (inner, earlier) = (self[a].operands[0], self.as_constant(self[a].operands[1])?.to_int());
                let both = self.constant(Constant::from_int(ty, earlier ^ bits));
                self.binary(Xor, inner, both)
            }
            (Min, _) if self.proves_at_most(a, 0, b) => a,
            (Min, _) if self.proves_at_most(b, 0, a) => b,
            (Max, _) if self.proves_at_most(b, 0, a) => a,
            (Max, _) if self.proves_at_most(a, 0, b) => b,
            (Confine | Mod | Rem, _) if self.proves_within(a, b) => a,
            (Confine, _) if self[a].op == Op::Binary(Confine) && self[a].operands[1] == b => a,
            (Div | Quot, _) if self.proves_within(a, b) => self.zero(ty),
            (Div, _) if x.low >= 0 && y.low > 0 => self.binary(Quot, a, b),
            (Mod, _) if x.low >= 0 && y.low > 0 => self.binary(Rem, a, b),
            (Lt | Le, _) if self.proves_at_most(a, i64::from(op == Lt), b) => self.bool(true),
            (Lt | Le, _) if self.proves_at_most(b, i64::from(op == Le), a) => self.bool(false),
            (Eq | Ne, _) if a == b || (ty == Scalar::I64 && self.same_size(a, b)) => self.bool(op == Eq),
            (Eq | Ne, _) if self.proves_at_most(a, 1, b) || self.proves_at_most(b, 1, a) => self.bool(op == Ne),
            (AddWraps, _) if x.plus(y).fits(ty) => self.bool(false),
            (SubWraps, _) if x.minus(y).fits(ty) => self.bool(false),
            (MulWraps, _) if x.times(y).fits(ty) => self.bool(false),
            _ => return None,
        })
    }

    /// The two terms of a sum with a constant.
    fn as_shifted(&self, id: Id) -> Option<(Id, Id)> {
        match (self[id].op, &self[id].operands[..]) {
            (Op::Binary(Binary::Add), &[inner, by]) if self.as_constant(by).is_some() => Some((inner, by)),
            _ => None,
        }
    }

    /// Whether `0 ≤ index < size` is sure to hold.
    pub fn proves_within(&mut self, index: Id, size: Id) -> bool {
        let zero = self.zero(self[index].ty);
        self.proves_at_most(zero, 0, index) && self.proves_at_most(index, 1, size)
    }

    pub fn cast(&mut self, value: Id, to: Scalar) -> Id {
        let node = &self[value];
        match node.op {
            _ if node.ty == to => value,
            Op::Constant(constant) => self.constant(constant.cast(to)),
            Op::Cast if self[node.operands[0]].ty == to && holds_exactly(node.ty, to) => node.operands[0],
            _ => self.intern(Op::Cast, to, &[value]),
        }
    }

    /// Chooses between two scalars, or two arrays of one rank.
    pub fn select(&mut self, condition: Id, then: Id, otherwise: Id) -> Id {
        if let Some(holds) = self.as_bool(condition) {
            return if holds { then } else { otherwise };
        }
        if then == otherwise {
            return then;
        }
        if self[condition].op == Op::Unary(Unary::Not) {
            return self.select(self[condition].operands[0], otherwise, then);
        }
        let ty = self[then].ty;
        if ty == Scalar::Bool && self.as_bool(then) == Some(true) && self.as_bool(otherwise) == Some(false) {
            return condition;
        }
        if let Some(update) = self.guarded_update(condition, then, otherwise) {
            return update;
        }
        let mut operands = vec![condition, then, otherwise];
        for (a, b) in self.shape(then).into_iter().zip(self.shape(otherwise)) {
            operands.push(if self.same_size(a, b) { a } else { self.select(condition, a, b) });
        }
        self.intern(Op::Select, ty, &operands)
    }

    /// The scalar at `position`, which is in range.
    pub fn pick(&mut self, position: Id, options: &[Id]) -> Id {
        match self.known_int(position) {
            Some(known) => *options.get(known as usize).unwrap_or(&options[0]),
            None if options.iter().all(|&option| option == options[0]) => options[0],
            None => self.intern(Op::Pick, self[options[0]].ty, &[&[position], options].concat()),
        }
    }

    pub fn add(&mut self, a: Id, b: Id) -> Id {
        self.binary(Binary::Add, a, b)
    }

    pub fn sub(&mut self, a: Id, b: Id) -> Id {
        self.binary(Binary::Sub, a, b)
    }

    pub fn mul(&mut self, a: Id, b: Id) -> Id {
        self.binary(Binary::Mul, a, b)
    }

    pub fn div(&mut self, a: Id, b: Id) -> Id {
        self.binary(Binary::Div, a, b)
    }

    pub fn and(&mut self, a: Id, b: Id) -> Id {
        self.binary(Binary::And, a, b)
    }

    pub fn or(&mut self, a: Id, b: Id) -> Id {
        self.binary(Binary::Or, a, b)
    }

    pub fn not(&mut self, a: Id) -> Id {
        self.unary(Unary::Not, a)
    }

    pub fn less(&mut self, a: Id, b: Id) -> Id {
        self.binary(Binary::Lt, a, b)
    }

    pub fn equal(&mut self, a: Id, b: Id) -> Id {
        self.binary(Binary::Eq, a, b)
    }

    /// `a op constant`, with the constant in `a`'s type.
    pub fn with(&mut self, op: Binary, a: Id, constant: i64) -> Id {
        let constant = self.constant(Constant::from_int(self[a].ty, constant.into()));
        self.binary(op, a, constant)
    }

    /// Whether two lists of indices are equal.
    pub fn same_place(&mut self, a: &[Id], b: &[Id]) -> Id {
        let always = self.bool(true);
        a.iter().zip(b).fold(always, |so_far, (&a, &b)| {
            let equal = self.equal(a, b);
            self.and(so_far, equal)
        })
    }

    /// How many chunks of a positive size it takes to cover `count`.
    pub fn divide_up(&mut self, count: Id, size: Id) -> Id {
        let last = self.with(Binary::Sub, count, 1);
        let quotient = self.div(last, size);
        self.with(Binary::Add, quotient, 1)
    }

    /// Where a chunk of `count` things starts, and how many it has.
    pub fn chunk(&mut self, count: Id, number: Id, size: Id) -> (Id, Id) {
        let start = self.mul(number, size);
        let left = self.sub(count, start);
        let length = self.binary(Binary::Min, left, size);
        (start, self.with(Binary::Max, length, 0))
    }

    /// The number of elements in a shape.
    pub fn product(&mut self, sizes: &[Id]) -> Id {
        let one = self.int(1);
        sizes.iter().fold(one, |product, &size| self.mul(product, size))
    }

    /// The position of an element in row-major order.
    pub fn flat_position(&mut self, indices: &[Id], shape: &[Id]) -> Id {
        let zero = self.int(0);
        indices.iter().zip(shape).fold(zero, |position, (&index, &size)| {
            let scaled = self.mul(position, size);
            self.add(scaled, index)
        })
    }

    /// The indices of the element at a position, which is not negative, in row-major order.
    pub fn unflatten(&mut self, mut position: Id, shape: &[Id]) -> Vec<Id> {
        let mut indices = vec![position; shape.len()];
        for axis in (1..shape.len()).rev() {
            indices[axis] = self.binary(Binary::Mod, position, shape[axis]);
            position = self.div(position, shape[axis]);
            indices[0] = position;
        }
        indices
    }
}

/// Whether every value of `narrow` survives a cast to `wide` and back.
fn holds_exactly(wide: Scalar, narrow: Scalar) -> bool {
    let same_family = (wide.is_float() && narrow.is_float()) || (wide.is_integer() && narrow.is_integer());
    narrow == Scalar::Bool || (same_family && wide.bytes() > narrow.bytes())
}
