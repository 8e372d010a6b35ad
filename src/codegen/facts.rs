//! What is known of a kernel before it runs, where that allows a cheaper spelling.

use shimmer_runtime::scalar::{Binary, Constant, Scalar, Unary};

use crate::kernel::{Block, Expr, Kernel, Reg, Stmt, walk};

/// Adding a number this large to any `f32`, or to the exact product of two, gives 0 or a normal number.
const LARGE: f64 = 1e-20;

/// Whether any statement of the block, at any depth, passes the test.
pub fn holds(block: &Block, test: impl Fn(&Stmt) -> bool) -> bool {
    let mut found = false;
    walk(block, &mut |statement| found = found || test(statement));
    found
}

/// Whether a loop of the block might never end, on the values that a failure leaves.
pub fn heeds_failure(block: &Block) -> bool {
    holds(block, |statement| matches!(statement, Stmt::While { is_brief: false, .. }))
}

/// Whether a branch or a loop holds something for which the lanes of a group wait for each other.
///
/// NVIDIA's assembler may join its condition with the same test in the divergent code before it, and then lets a warp
/// reach the barrier in two parts. So the emitters bring the lanes together first.
pub fn encloses_meeting(statement: &Stmt) -> bool {
    let is_meeting = |inner: &Stmt| matches!(inner, Stmt::Barrier | Stmt::Combine(..));
    !matches!(statement, Stmt::Across { .. }) && statement.blocks().into_iter().any(|block| holds(block, is_meeting))
}

pub fn can_fail(block: &Block) -> bool {
    holds(block, |statement| matches!(statement, Stmt::Fail { .. }))
}

/// Whether one lane can fail in the block while another does not.
pub fn can_fail_alone(block: &Block) -> bool {
    holds(block, |statement| matches!(statement, Stmt::Across { body, .. } if can_fail(body)))
}

/// Bounds on a number. One with no finite upper bound may be NaN too.
#[derive(Clone, Copy)]
struct Bounds {
    least: f64,
    most: f64,
}

impl Default for Bounds {
    fn default() -> Self {
        Bounds { least: f64::NEG_INFINITY, most: f64::INFINITY }
    }
}

#[derive(Clone, Copy, Default)]
struct Fact {
    constant: Option<Constant>,
    /// What defines it, if that still holds wherever it is read.
    definition: Option<Expr>,
    bounds: Bounds,
    never_subnormal: bool,
    variable: bool,
}

/// One fact for each register.
pub struct Facts(Vec<Fact>);

impl Facts {
    pub fn of(kernel: &Kernel) -> Self {
        let mut facts = Facts(vec![Fact::default(); kernel.registers.len()]);
        walk(&kernel.body, &mut |statement| match *statement {
            Stmt::Let(register, expr) => {
                let definition = Some(expr).filter(|expr| !expr.operands().iter().any(|&read| facts.is_variable(read)));
                facts.0[register.0 as usize] = Fact { definition, ..facts.infer(kernel, register, expr) };
            }
            Stmt::Var(register, _) => facts.0[register.0 as usize].variable = true,
            _ => {}
        });
        facts
    }

    /// The number of times that a loop runs, if `count` is a constant.
    pub fn count(&self, count: Reg) -> Option<u64> {
        self.about(count).constant.map(|constant| constant.to_int().max(0) as u64)
    }

    pub fn constant(&self, register: Reg) -> Option<Constant> {
        self.about(register).constant
    }

    pub fn definition(&self, register: Reg) -> Option<Expr> {
        self.about(register).definition
    }

    /// The index and the size, if two tests say that an integer is from 0 up to a constant.
    pub fn range_test(&self, kernel: &Kernel, first: Reg, second: Reg) -> Option<(Reg, Reg)> {
        let (Expr::Binary(Binary::Le, zero, index), Expr::Binary(Binary::Lt, same, size)) =
            (self.definition(first)?, self.definition(second)?)
        else {
            return None;
        };
        let is_range = self.constant(zero)?.to_int() == 0 && self.constant(size)?.to_int() >= 0;
        (is_range && index == same && kernel.type_of(index).is_integer()).then_some((index, size))
    }

    /// The `x` of a product that is `exp2(x)²` in `f32`.
    pub fn squared_power(&self, kernel: &Kernel, a: Reg, b: Reg) -> Option<Reg> {
        let Expr::Unary(Unary::Exp2, x) = self.definition(a)? else { return None };
        (a == b && kernel.type_of(a) == Scalar::F32).then_some(x)
    }

    pub fn is_variable(&self, register: Reg) -> bool {
        self.about(register).variable
    }

    pub fn is_never_subnormal(&self, register: Reg) -> bool {
        let fact = self.about(register);
        fact.never_subnormal || fact.bounds.least >= LARGE
    }

    pub fn is_positive_and_normal(&self, register: Reg) -> bool {
        let Bounds { least, most } = self.about(register).bounds;
        least >= LARGE && most <= 1.0 / LARGE
    }

    fn about(&self, register: Reg) -> Fact {
        self.0[register.0 as usize]
    }

    /// Roundings are ignored, since [`LARGE`] is far from the ends of the range of `f32`.
    fn infer(&self, kernel: &Kernel, register: Reg, expr: Expr) -> Fact {
        let ty = kernel.type_of(register);
        let (least, most) = (|of| self.about(of).bounds.least, |of| self.about(of).bounds.most);
        let bounded = |least: f64, most: f64| {
            // What is near an end may have underflowed or overflowed.
            let least = if least >= LARGE { least.min(1.0 / LARGE) } else { least.min(0.0) };
            let most = if most <= 1.0 / LARGE { most } else { f64::INFINITY };
            Fact { bounds: Bounds { least, most }, ..Fact::default() }
        };
        match expr {
            Expr::Constant(constant) => Fact::exactly(constant),
            Expr::Copy(a) => Fact { variable: false, ..self.about(a) },
            Expr::Cast(a) if let Some(value) = self.constant(a) => Fact::exactly(value.cast(ty)),
            // Setting a bit of a number that has no sign leaves it at least that large.
            Expr::Binary(Binary::Or, a, b) if !ty.is_signed() => bounded(least(a).max(least(b)), f64::INFINITY),
            _ if !matches!(ty, Scalar::F32 | Scalar::F64) => Fact::default(),
            Expr::Cast(a) if kernel.type_of(a).is_integer() && !kernel.type_of(a).is_signed() => {
                bounded(least(a).max(0.0), kernel.type_of(a).limits().1 as f64)
            }
            Expr::Unary(Unary::Abs, _) => bounded(0.0, f64::INFINITY),
            Expr::Binary(Binary::Mul, a, b) if least(a) >= LARGE && least(b) >= LARGE => {
                bounded(least(a) * least(b), most(a) * most(b))
            }
            Expr::Binary(Binary::Mul, a, b) if a == b => bounded(0.0, f64::INFINITY),
            Expr::Binary(Binary::Max, a, b) => bounded(least(a).max(least(b)), most(a).max(most(b))),
            Expr::Binary(Binary::Add, a, b) => {
                let is_large_constant = |x| self.constant(x).is_some() && least(x) >= LARGE;
                let sum = if least(a).min(least(b)) >= 0.0 { least(a) + least(b) } else { f64::NEG_INFINITY };
                let never_subnormal = is_large_constant(a) || is_large_constant(b);
                Fact { never_subnormal, ..bounded(sum, if sum >= 0.0 { most(a) + most(b) } else { f64::INFINITY }) }
            }
            Expr::Select(_, a, b) => bounded(least(a).min(least(b)), most(a).max(most(b))),
            _ => Fact::default(),
        }
    }
}

impl Fact {
    fn exactly(constant: Constant) -> Self {
        let value = constant.to_float();
        let bounds = if value.is_finite() { Bounds { least: value, most: value } } else { Bounds::default() };
        Fact { constant: Some(constant), bounds, ..Fact::default() }
    }
}
