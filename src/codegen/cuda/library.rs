//! The hand-written device code that goes before a kernel.

use shimmer_runtime::scalar::Unary;

use super::expression::cast_needs_library;
use crate::codegen::facts::holds;
use crate::kernel::{Expr, Kernel, Stmt};

/// The parts that the kernel uses, each after those that it builds on.
pub fn parts(kernel: &Kernel) -> impl Iterator<Item = &'static str> {
    let casts = holds(&kernel.body, |statement| match *statement {
        Stmt::Let(to, Expr::Cast(from)) => cast_needs_library(kernel.type_of(from), kernel.type_of(to)),
        _ => false,
    });
    let combines = holds(&kernel.body, |statement| matches!(statement, Stmt::Combine(..)));
    let accumulates = holds(&kernel.body, |statement| matches!(statement, Stmt::Accumulate(..)));
    let loops = holds(&kernel.body, |statement| matches!(statement, Stmt::While { .. }));
    let fails = holds(&kernel.body, |statement| matches!(statement, Stmt::Fail { .. }));
    let calls = |function: Unary| {
        holds(&kernel.body, |statement| matches!(*statement, Stmt::Let(_, Expr::Unary(op, _)) if op == function))
    };

    let parts = [
        (true, include_str!("../../../cuda/types.cuh")),
        (true, include_str!("../../../cuda/arithmetic.cuh")),
        (calls(Unary::Expm1), include_str!("../../../cuda/exponential.cuh")),
        (calls(Unary::Log), include_str!("../../../cuda/logarithm.cuh")),
        (calls(Unary::Erf), include_str!("../../../cuda/erf.cuh")),
        (casts, include_str!("../../../cuda/casts.cuh")),
        (combines || accumulates || kernel.is_team(), include_str!("../../../cuda/monoids.cuh")),
        (combines || loops || kernel.is_team(), include_str!("../../../cuda/group.cuh")),
        (kernel.is_team(), include_str!("../../../cuda/team.cuh")),
        (accumulates, include_str!("../../../cuda/atomics.cuh")),
        (loops || fails || kernel.is_long, include_str!("../../../cuda/failure.cuh")),
    ];
    parts.into_iter().filter(|(used, _)| *used).map(|(_, part)| part)
}
