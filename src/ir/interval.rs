//! Constant bounds on integers, which remove checks and let indices be narrow.

use super::{Binary, Graph, Id, Library, Monoid, Node, Op, ParamKind, Reducer, Scalar, Unary};

/// No array in memory has a longer axis.
pub const MAX_SIZE: i64 = 1 << 48;

/// The integers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub fn of(ty: Scalar) -> Self {
        let (low, high) = ty.limits();
        Interval { low, high }
    }

    pub fn point(value: i128) -> Self {
        Interval { low: value, high: value }
    }

    pub fn fits(self, ty: Scalar) -> bool {
        let whole = Interval::of(ty);
        whole.low <= self.low && self.high <= whole.high
    }

    pub fn plus(self, other: Self) -> Self {
        Interval { low: self.low.saturating_add(other.low), high: self.high.saturating_add(other.high) }
    }

    pub fn minus(self, other: Self) -> Self {
        Interval { low: self.low.saturating_sub(other.high), high: self.high.saturating_sub(other.low) }
    }

    pub fn times(self, other: Self) -> Self {
        let along =
            |end: i128| Self::point(end.saturating_mul(other.low)).hull(Self::point(end.saturating_mul(other.high)));
        along(self.low).hull(along(self.high))
    }

    pub fn hull(self, other: Self) -> Self {
        Interval { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    fn magnitude(self) -> i128 {
        self.low.abs().max(self.high.abs())
    }

    /// The positions in something whose size is in this interval, or 0.
    fn positions(self) -> Self {
        Interval { low: 0, high: (self.high - 1).max(0) }
    }
}

impl Graph {
    pub(super) fn interval_of(&self, node: &Node) -> Interval {
        let whole = Interval::of(node.ty);
        if !node.ty.is_integer() {
            return whole;
        }
        self.unwrapped_interval(node).filter(|interval| interval.fits(node.ty)).unwrap_or(whole)
    }

    fn unwrapped_interval(&self, node: &Node) -> Option<Interval> {
        if let Some(value) = node.known {
            return Some(Interval::point(value.to_int()));
        }
        let of = |position: usize| self[node.operands[position]].interval;
        let last = || self[node.body()].interval;
        let terms = |index: Id| Interval { low: 0, high: self[self.extent(index)].interval.high };
        Some(match node.op {
            Op::Size(_) | Op::Param(ParamKind::Size, _) => Interval { low: 0, high: MAX_SIZE.into() },
            Op::Param(ParamKind::Index, _) => of(0).positions(),
            Op::Check(_) if self.is_doomed(node) => return None,
            Op::Binding(_) | Op::StopGradient | Op::Check(_) => of(0),
            // An empty array reads as zero.
            Op::Index => of(0).hull(Interval::point(0)),
            Op::Cast if !self[node.operands[0]].ty.is_float() => of(0),
            Op::Select => of(1).hull(of(2)),
            Op::Pick => (2..node.operands.len()).map(of).fold(of(1), Interval::hull),
            Op::Build => last(),
            Op::Reduce(Reducer::ArgMax | Reducer::ArgMin) => of(0),
            Op::Library(Library::ArgSort) => last().positions(),
            Op::Library(Library::Sort) => of(0),
            Op::Reduce(Reducer::Fold(Monoid::Add)) | Op::Scan(Monoid::Add) => {
                last().times(terms(*node.binders().last()?))
            }
            Op::Scatter { combine: None, binders } => of(binders as usize).hull(of(binders as usize + 2)),
            Op::Get(position) => match self[node.operands[0]].op {
                Op::Load { sizes, .. } if position < sizes => Interval { low: 0, high: MAX_SIZE.into() },
                _ => self[self[node.operands[0]].as_loop()?.states[position as usize]].interval,
            },
            Op::Unary(Unary::Neg) => Interval::point(0).minus(of(0)),
            Op::Unary(Unary::Abs) => Interval { low: 0, high: of(0).magnitude() },
            Op::Unary(Unary::Popcount) => Interval { low: 0, high: 64 },
            Op::Binary(op) => binary(op, of(0), of(1))?,
            _ => return None,
        })
    }

    /// Whether a check that may fail stands on a constant, such as one that wrapped. Nothing may be folded on that
    /// value, or the failure would go with it.
    pub(super) fn is_doomed(&self, node: &Node) -> bool {
        matches!(node.op, Op::Check(_)) && node.known.is_none() && self[node.operands[0]].known.is_some()
    }

    /// A bound on the size of a float that is made of integers, which is then neither NaN nor infinite.
    pub(super) fn magnitude(&self, id: Id, depth: u32) -> Option<f64> {
        let node = &self[id];
        let of = |operand: Id| self.magnitude(operand, depth.checked_sub(1)?);
        let terms = || self[self.extent(node.binders()[node.binders().len() - 1])].interval.high as f64;
        let bound = match node.op {
            _ if !node.ty.is_float() => node.interval.magnitude() as f64,
            _ if node.ty != Scalar::F64 => return None,
            Op::Constant(value) => value.to_float().abs(),
            Op::Cast | Op::Index | Op::Unary(Unary::Abs | Unary::Neg) => of(node.operands[0])?,
            Op::Build => of(node.body())?,
            Op::Binary(Binary::Mul) => of(node.operands[0])? * of(node.operands[1])?,
            Op::Binary(Binary::Add | Binary::Sub) => of(node.operands[0])? + of(node.operands[1])?,
            Op::Reduce(Reducer::Fold(Monoid::Add)) | Op::Scan(Monoid::Add) => of(node.body())? * terms(),
            _ => return None,
        };
        // The margin covers the rounding of the operation and of the bound.
        Some(bound * 1.001).filter(|bound| bound.is_finite())
    }
}

fn binary(op: Binary, a: Interval, b: Interval) -> Option<Interval> {
    let natural = a.low >= 0 && b.low >= 0;
    let short_count = b.low >= 0 && b.high < 63;
    Some(match op {
        Binary::Add => a.plus(b),
        Binary::Sub => a.minus(b),
        Binary::Mul => a.times(b),
        Binary::Div | Binary::Quot if a.low >= 0 && b.low > 0 => Interval { low: a.low / b.high, high: a.high / b.low },
        Binary::Div => Interval { low: -a.magnitude(), high: a.magnitude() },
        Binary::Mod if b.low >= 0 => b.positions(),
        Binary::Rem if a.low >= 0 && b.low > 0 => b.positions(),
        Binary::Confine => Interval { low: 0, high: b.positions().high.min(a.high.max(0)) },
        Binary::Min => Interval { low: a.low.min(b.low), high: a.high.min(b.high) },
        Binary::Max => Interval { low: a.low.max(b.low), high: a.high.max(b.high) },
        Binary::And if natural => Interval { low: 0, high: a.high.min(b.high) },
        Binary::And if a.low >= 0 || b.low >= 0 => Interval { low: 0, high: if a.low >= 0 { a.high } else { b.high } },
        Binary::Or | Binary::Xor if natural => {
            Interval { low: 0, high: (a.high.max(b.high) as u128 + 1).next_power_of_two() as i128 - 1 }
        }
        Binary::Shl if short_count => a.times(Interval { low: 1 << b.low, high: 1 << b.high }),
        Binary::Shr if natural && short_count => Interval { low: a.low >> b.high, high: a.high >> b.low },
        _ => return None,
    })
}
