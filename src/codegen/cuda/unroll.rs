//! How far to unroll each loop.

use shimmer_runtime::scalar::{Binary, Unary};

use crate::codegen::facts::{Facts, holds};
use crate::kernel::{Block, Expr, Kernel, Memory, Stmt};

/// The most turns, and the most instructions in all, of a loop that is unrolled fully.
const FULL: (u64, u64) = (16, 2048);
/// The same for a loop over a private array, which stays in registers only if every index is a constant.
const FULL_OVER_PRIVATE: (u64, u64) = (64, 8192);
/// The most instructions in the body of a loop that is unrolled in part.
const PARTIAL_SIZE: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unroll {
    Fully,
    By(u64),
}

/// The code that a block becomes, once its own loops are unrolled.
#[derive(Clone, Copy, Default)]
struct Size {
    /// A rough count.
    instructions: u64,
    has_loop: bool,
}

pub struct Unroller<'a> {
    pub kernel: &'a Kernel,
    pub facts: &'a Facts,
}

impl Unroller<'_> {
    /// Decides for a `For` or an `Across`.
    pub fn decide(&self, statement: &Stmt) -> Unroll {
        self.plan(statement).0
    }

    pub fn factor_of_while(&self, head: &Block, body: &Block) -> u64 {
        let size = self.size(head).plus(self.size(body));
        if size.has_loop || size.instructions > PARTIAL_SIZE / 8 { 1 } else { 4 }
    }

    fn plan(&self, statement: &Stmt) -> (Unroll, Size) {
        match statement {
            Stmt::For { count, body, .. } => self.plan_loop(self.facts.count(*count), body, 8),
            Stmt::Across { count, body, .. } => {
                let turns = self.facts.count(*count).map(|count| count.div_ceil(self.kernel.lanes.into()));
                // The turns left over run one at a time, and a lane with an unknown number often has few.
                self.plan_loop(turns, body, if turns.is_some() { 8 } else { 4 })
            }
            _ => {
                let own =
                    Size { instructions: instructions(statement), has_loop: matches!(statement, Stmt::While { .. }) };
                (Unroll::By(1), statement.blocks().into_iter().fold(own, |sum, block| sum.plus(self.size(block))))
            }
        }
    }

    fn plan_loop(&self, turns: Option<u64>, body: &Block, greatest_factor: u64) -> (Unroll, Size) {
        let size = self.size(body);
        let (most_turns, most_instructions) = if self.uses_private_array(body) { FULL_OVER_PRIVATE } else { FULL };
        let gains = !size.has_loop || self.uses_private_array(body);
        let fits =
            |turns: u64| turns <= 1 || (gains && turns <= most_turns && turns * size.instructions <= most_instructions);
        if let Some(turns) = turns.filter(|&turns| fits(turns)) {
            return (Unroll::Fully, Size { instructions: turns * size.instructions, ..size });
        }
        let waits = holds(body, |statement| matches!(statement, Stmt::Barrier | Stmt::Combine(..)));
        let room = if size.has_loop || waits { 1 } else { PARTIAL_SIZE / size.instructions.max(1) };
        let factor = 1 << room.clamp(1, greatest_factor).ilog2();
        (Unroll::By(factor), Size { instructions: factor * size.instructions + 2, has_loop: true })
    }

    fn size(&self, block: &Block) -> Size {
        block.iter().fold(Size::default(), |sum, statement| sum.plus(self.plan(statement).1))
    }

    fn uses_private_array(&self, block: &Block) -> bool {
        holds(block, |statement| match statement {
            Stmt::Load(_, place) | Stmt::Store(place, _) => {
                matches!(place.memory, Memory::Local(local) if !self.kernel.locals[local as usize].shared)
            }
            _ => false,
        })
    }
}

impl Size {
    fn plus(self, other: Size) -> Size {
        Size { instructions: self.instructions + other.instructions, has_loop: self.has_loop || other.has_loop }
    }
}

/// Apart from those of the statement's blocks.
fn instructions(statement: &Stmt) -> u64 {
    use {Binary as B, Unary as U};
    match statement {
        Stmt::Let(_, Expr::Constant(_) | Expr::Scalar(_) | Expr::Copy(_)) | Stmt::Var(..) | Stmt::Set(..) => 0,
        Stmt::Let(_, Expr::Unary(op, _)) => match op {
            U::Neg | U::Abs | U::Not | U::Popcount | U::Floor | U::Ceil | U::Round | U::Trunc => 1,
            U::Rsqrt | U::Exp2 => 4,
            U::Sqrt | U::Exp => 8,
            _ => 32,
        },
        Stmt::Let(_, Expr::Binary(B::Div | B::Mod | B::Quot | B::Rem, ..)) => 8,
        Stmt::Let(_, Expr::Binary(B::Pow | B::Atan2 | B::Hypot, ..)) | Stmt::Combine(..) => 32,
        Stmt::Accumulate(..) => 8,
        _ => 1,
    }
}
