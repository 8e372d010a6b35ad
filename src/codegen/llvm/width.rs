//! How many lanes of an `Across` run at once.

use shimmer_runtime::scalar::Unary;

use super::Processor;
use crate::kernel::{Block, Expr, Kernel, Stmt, walk};

/// A longer body is written once, with masks, and not also for whole vectors.
const SHORT_BODY: usize = 300;

pub struct Width {
    pub lanes: u32,
    /// Whether whole vectors get code of their own.
    pub has_unmasked_copy: bool,
}

/// One register's worth would wait on its own results, and too many would spill what a loop carries.
pub fn choose(kernel: &Kernel, processor: Processor, body: &Block) -> Width {
    let (mut wide, mut narrow, mut statements) = (0, 0, 0);
    let (mut has_loop, mut has_long_chain, mut has_angle) = (false, false, false);
    walk(body, &mut |statement| {
        statements += 1;
        match statement {
            Stmt::Let(_, Expr::Constant(_) | Expr::Cast(_)) => {}
            Stmt::Let(register, expr) => {
                *(if kernel.type_of(*register).bytes() == 8 { &mut wide } else { &mut narrow }) += 1;
                has_long_chain |= matches!(expr, Expr::Unary(Unary::Exp | Unary::Log | Unary::Erf | Unary::Tanh, _));
                // An angle is reduced in `f64`, which takes twice the registers already.
                has_angle |= matches!(expr, Expr::Unary(Unary::Sin | Unary::Cos | Unary::Tan, _));
            }
            Stmt::For { .. } | Stmt::While { .. } => has_loop = true,
            _ => {}
        }
    });
    let is_short = !has_loop && statements <= SHORT_BODY;
    let registers = if is_short && has_long_chain && !has_angle { 4 } else { 2 };
    let lanes = registers * processor.vector_bytes / if wide > narrow { 8 } else { 4 };
    Width { lanes: lanes.min(1 << kernel.lanes.trailing_zeros()), has_unmasked_copy: is_short }
}
