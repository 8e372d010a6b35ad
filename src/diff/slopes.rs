//! How each scalar operation and each reduction passes a small change on.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10, PI};

use crate::ir::{Binary, Graph, Id, Monoid, Op, Reducer, Scalar, Unary};

/// A tangent or a cotangent.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub value: Id,
    /// Whether some of it may be 0 because it was not selected. Such a 0 must stay 0 when it meets a NaN.
    pub masked: bool,
}

/// One step of a scalar linear map.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Negate,
    Times(Id),
    Over(Id),
    /// Times a factor whose 0 wins over a NaN.
    ScaledBy(Id),
    OnlyIf(Id),
}

pub fn slope_type(ty: Scalar) -> Scalar {
    if ty.is_float() && ty != Scalar::F64 { Scalar::F32 } else { Scalar::F64 }
}

impl Change {
    pub fn cast(self, graph: &mut Graph, ty: Scalar) -> Self {
        Change { value: graph.cast(self.value, slope_type(ty)), ..self }
    }

    pub fn at(self, graph: &mut Graph, indices: &[Id]) -> Self {
        Change { value: graph.index(self.value, indices), ..self }
    }

    pub fn plus(self, graph: &mut Graph, other: Self) -> Self {
        Change { value: graph.add(self.value, other.value), masked: self.masked && other.masked }
    }

    pub fn through(self, graph: &mut Graph, steps: &[Step]) -> Self {
        steps.iter().fold(self, |change, &step| change.step(graph, step))
    }

    fn step(self, graph: &mut Graph, step: Step) -> Self {
        let Change { value, masked } = self;
        let ty = graph[value].ty;
        let value = match step {
            Step::Negate => graph.unary(Unary::Neg, value),
            Step::Times(slope) => graph.binary(if masked { Binary::Scale } else { Binary::Mul }, value, slope),
            // Many changes are divided by one value, and so share its reciprocal.
            Step::Over(divisor) => {
                let one = graph.number(ty, 1.0);
                let slope = graph.div(one, divisor);
                return self.step(graph, Step::Times(slope));
            }
            Step::ScaledBy(factor) => graph.binary(Binary::Scale, factor, value),
            Step::OnlyIf(condition) => {
                let zero = graph.zero(ty);
                graph.select(condition, value, zero)
            }
        };
        Change { value, masked: masked || matches!(step, Step::ScaledBy(_) | Step::OnlyIf(_)) }
    }
}

/// The map from a change in one operand of a scalar node to the change in the node.
pub fn operand_steps(graph: &mut Graph, id: Id, position: usize) -> Vec<Step> {
    let node = graph[id].clone();
    let mut formula = Formula { ty: slope_type(node.ty), graph };
    match node.op {
        Op::Unary(op) => formula.unary(op, node.operands[0], id),
        Op::Binary(op) => formula.binary(op, [node.operands[0], node.operands[1]], position, id),
        Op::Select if position == 1 => vec![Step::OnlyIf(node.operands[0])],
        Op::Select => vec![Step::OnlyIf(graph.not(node.operands[0]))],
        Op::Pick => vec![Step::OnlyIf(graph.with(Binary::Eq, node.operands[0], position as i64 - 1))],
        _ => Vec::new(),
    }
}

/// The positions of the operands of a scalar node that [`operand_steps`] knows.
pub fn linear_operands(graph: &Graph, id: Id) -> std::ops::Range<usize> {
    match graph[id].op {
        Op::Select | Op::Pick => 1..graph[id].operands.len(),
        Op::Binary(_) => 0..2,
        _ => 0..1,
    }
}

/// A reduction taken apart: its change is the sum over `indices` of the term's change, passed through `steps`.
pub struct Terms {
    pub indices: Vec<Id>,
    pub term: Id,
    pub steps: Vec<Step>,
}

pub fn reduction_terms(graph: &mut Graph, id: Id, monoid: Monoid) -> Terms {
    let (mut indices, mut term) = (Vec::new(), id);
    // Ties share equally over all the axes of one `max`.
    while graph[term].op == graph[id].op
        && (indices.is_empty() || (monoid != Monoid::Mul && graph[term].depends_on_any(&indices)))
    {
        let opened = graph.open(term);
        indices.push(opened[0]);
        term = opened[1];
    }
    let mut formula = Formula { ty: slope_type(graph[id].ty), graph };
    let steps = match monoid {
        Monoid::Max => formula.winners(Reducer::ArgMax, monoid, &indices, term),
        Monoid::Min => formula.winners(Reducer::ArgMin, monoid, &indices, term),
        Monoid::Mul => vec![Step::Times(formula.other_factors(indices[0], term, id))],
        _ => Vec::new(),
    };
    Terms { indices, term, steps }
}

/// Writes slopes in one float type.
struct Formula<'a> {
    graph: &'a mut Graph,
    ty: Scalar,
}

impl Formula<'_> {
    fn number(&mut self, value: f64) -> Id {
        self.graph.number(self.ty, value)
    }

    fn real(&mut self, id: Id) -> Id {
        self.graph.cast(id, self.ty)
    }

    /// `scale × x + shift`
    fn affine(&mut self, scale: f64, x: Id, shift: f64) -> Id {
        let (scale, offset) = (self.number(scale), self.number(shift));
        let scaled = self.graph.mul(x, scale);
        if shift == 0.0 { scaled } else { self.graph.add(scaled, offset) }
    }

    /// `scale × x² + shift`
    fn quadratic(&mut self, scale: f64, x: Id, shift: f64) -> Id {
        let square = self.graph.mul(x, x);
        self.affine(scale, square, shift)
    }

    fn of_quadratic(&mut self, op: Unary, scale: f64, x: Id, shift: f64) -> Id {
        let inner = self.quadratic(scale, x, shift);
        self.graph.unary(op, inner)
    }

    fn unary(&mut self, op: Unary, x: Id, result: Id) -> Vec<Step> {
        use Step::*;
        let (x, y) = (self.real(x), self.real(result));
        match op {
            Unary::Neg => vec![Negate],
            Unary::Abs => {
                let (zero, one, minus_one) = (self.number(0.0), self.number(1.0), self.number(-1.0));
                let (is_negative, is_positive) = (self.graph.less(x, zero), self.graph.less(zero, x));
                let otherwise = self.graph.select(is_positive, one, zero);
                vec![ScaledBy(self.graph.select(is_negative, minus_one, otherwise))]
            }
            Unary::Sqrt => vec![Over(self.affine(2.0, y, 0.0))],
            Unary::Rsqrt => vec![Times(self.affine(-0.5, y, 0.0)), Over(x)],
            Unary::Cbrt => vec![Over(self.quadratic(3.0, y, 0.0))],
            Unary::Exp => vec![Times(y)],
            Unary::Exp2 => vec![Times(self.affine(LN_2, y, 0.0))],
            Unary::Expm1 => vec![Times(self.graph.unary(Unary::Exp, x))],
            Unary::Log => vec![Over(x)],
            Unary::Log2 => vec![Over(self.affine(LN_2, x, 0.0))],
            Unary::Log10 => vec![Over(self.affine(LN_10, x, 0.0))],
            Unary::Log1p => vec![Over(self.affine(1.0, x, 1.0))],
            Unary::Sin => vec![Times(self.graph.unary(Unary::Cos, x))],
            Unary::Cos => vec![Times(self.graph.unary(Unary::Sin, x)), Negate],
            Unary::Tan => vec![Times(self.quadratic(1.0, y, 1.0))],
            Unary::Asin => vec![Over(self.of_quadratic(Unary::Sqrt, -1.0, x, 1.0))],
            Unary::Acos => vec![Over(self.of_quadratic(Unary::Sqrt, -1.0, x, 1.0)), Negate],
            Unary::Atan => vec![Over(self.quadratic(1.0, x, 1.0))],
            Unary::Sinh => vec![Times(self.graph.unary(Unary::Cosh, x))],
            Unary::Cosh => vec![Times(self.graph.unary(Unary::Sinh, x))],
            Unary::Tanh => vec![Times(self.quadratic(-1.0, y, 1.0))],
            Unary::Asinh => vec![Over(self.of_quadratic(Unary::Sqrt, 1.0, x, 1.0))],
            Unary::Acosh => vec![Over(self.of_quadratic(Unary::Sqrt, 1.0, x, -1.0))],
            Unary::Atanh => vec![Over(self.quadratic(-1.0, x, 1.0))],
            Unary::Erf | Unary::Erfc => {
                let bell = self.of_quadratic(Unary::Exp, -1.0, x, 0.0);
                vec![Times(self.affine(if op == Unary::Erf { FRAC_2_SQRT_PI } else { -FRAC_2_SQRT_PI }, bell, 0.0))]
            }
            Unary::Gamma => vec![Times(y), Times(self.digamma(x))],
            Unary::Lgamma => vec![Times(self.digamma(x))],
            _ => unreachable!("{op:?} carries no change"),
        }
    }

    /// The slope of `lgamma`: reflected to the right of ½, stepped up, and then by its asymptotic series.
    fn digamma(&mut self, x: Id) -> Id {
        const STEPS: u32 = 12;
        /// `B₂ₖ / 2k`, from the highest power down.
        const SERIES: [f64; 6] = [-691.0 / 32760.0, 1.0 / 132.0, -1.0 / 240.0, 1.0 / 252.0, -1.0 / 120.0, 1.0 / 12.0];
        let (half, one, pi, mirrored) =
            (self.number(0.5), self.number(1.0), self.number(PI), self.affine(-1.0, x, 1.0));
        let is_left = self.graph.less(x, half);
        let right = self.graph.select(is_left, mirrored, x);
        let far = self.affine(1.0, right, STEPS.into());
        let inverse = self.graph.div(one, far);
        let (square, mut less) = (self.graph.mul(inverse, inverse), self.number(0.0));
        for coefficient in SERIES {
            let sum = self.affine(1.0, less, coefficient);
            less = self.graph.mul(sum, square);
        }
        let half_inverse = self.graph.mul(inverse, half);
        less = self.graph.add(less, half_inverse);
        for step in (0..STEPS).rev() {
            let stepped = self.affine(1.0, right, step.into());
            let term = self.graph.div(one, stepped);
            less = self.graph.add(less, term);
        }
        let (log, angle) = (self.graph.unary(Unary::Log, far), self.graph.mul(x, pi));
        let (value, tangent) = (self.graph.sub(log, less), self.graph.unary(Unary::Tan, angle));
        let correction = self.graph.div(pi, tangent);
        let reflected = self.graph.sub(value, correction);
        self.graph.select(is_left, reflected, value)
    }

    fn binary(&mut self, op: Binary, operands: [Id; 2], position: usize, result: Id) -> Vec<Step> {
        use Step::*;
        let ([a, b], y) = (operands.map(|operand| self.real(operand)), self.real(result));
        let (own, other) = if position == 0 { (a, b) } else { (b, a) };
        match (op, position) {
            (Binary::Add, _) | (Binary::Sub | Binary::Mod, 0) => vec![],
            (Binary::Sub, _) => vec![Negate],
            (Binary::Mul, _) | (Binary::Scale, 0) => vec![Times(other)],
            (Binary::Scale, _) => vec![ScaledBy(a)],
            (Binary::Div, 0) => vec![Over(b)],
            (Binary::Div, _) => vec![Times(y), Over(b), Negate],
            (Binary::Mod, _) => {
                let quotient = self.graph.div(a, b);
                vec![Times(self.graph.unary(Unary::Floor, quotient)), Negate]
            }
            (Binary::Pow, 0) => {
                let lower = self.affine(1.0, b, -1.0);
                let power = self.graph.binary(Binary::Pow, a, lower);
                let slope = self.graph.mul(b, power);
                let (is_constant, zero) = (self.graph.with(Binary::Eq, b, 0), self.number(0.0));
                vec![Times(self.graph.select(is_constant, zero, slope))]
            }
            (Binary::Pow, _) => {
                let log = self.graph.unary(Unary::Log, a);
                vec![Times(self.graph.binary(Binary::Scale, y, log))]
            }
            (Binary::Min | Binary::Max, _) => {
                let loses = if op == Binary::Max { self.graph.less(own, other) } else { self.graph.less(other, own) };
                let (ties, half, one) = (self.graph.equal(a, b), self.number(0.5), self.number(1.0));
                vec![Times(self.graph.select(ties, half, one)), OnlyIf(self.graph.not(loses))]
            }
            (Binary::Atan2, _) => {
                let radius = self.graph.binary(Binary::Hypot, a, b);
                let part = self.graph.div(other, radius);
                [Times(part), Over(radius), Negate][..2 + position].to_vec()
            }
            (Binary::Hypot, _) => {
                let (at_origin, zero, share) =
                    (self.graph.with(Binary::Eq, y, 0), self.number(0.0), self.graph.div(own, y));
                vec![Times(self.graph.select(at_origin, zero, share))]
            }
            _ => unreachable!("{op:?} carries no change"),
        }
    }

    /// Shares a change equally among the best terms. The first of them is found by position, since a value computed
    /// twice need not round alike.
    fn winners(&mut self, position_of: Reducer, monoid: Monoid, indices: &[Id], term: Id) -> Vec<Step> {
        let graph = &mut *self.graph;
        let mut first: Vec<Id> = Vec::new();
        for (axis, &index) in indices.iter().enumerate() {
            let best_within = graph.fold(monoid, &indices[axis + 1..], term);
            let position = graph.reduce(position_of, index, best_within);
            first.push(graph.substitute(position, &indices[..axis], &first));
        }
        let best = graph.substitute(term, indices, &first);
        let (is_first, ties) = (graph.same_place(indices, &first), graph.equal(term, best));
        let wins = graph.or(is_first, ties);
        let one_each = graph.cast(wins, Scalar::I64);
        let count = graph.fold(Monoid::Add, indices, one_each);
        vec![Step::Over(self.real(count)), Step::OnlyIf(wins)]
    }

    /// The product of every factor but the one at `index`. A zero factor cannot be divided out, so the others are
    /// multiplied again; with many zeros the answer and its first derivatives are 0, which bounds that work.
    fn other_factors(&mut self, index: Id, term: Id, product: Id) -> Id {
        const MAX_ZEROS: i64 = 8;
        let (factor, product, zero, one) = (self.real(term), self.real(product), self.number(0.0), self.number(1.0));
        let graph = &mut *self.graph;
        let other = graph.new_index(graph.extent(index));
        let (is_own, other_factor) = (graph.equal(other, index), graph.substitute(factor, &[index], &[other]));
        let other_factor = graph.select(is_own, one, other_factor);
        let others = graph.fold(Monoid::Mul, &[other], other_factor);
        let is_zero = graph.equal(factor, zero);
        let one_each = graph.cast(is_zero, Scalar::I64);
        let zeros = graph.fold(Monoid::Add, &[index], one_each);
        let few_zeros = graph.with(Binary::Le, zeros, MAX_ZEROS);
        let (at_zero, quotient) = (graph.select(few_zeros, others, zero), graph.div(product, factor));
        graph.select(is_zero, at_zero, quotient)
    }
}
