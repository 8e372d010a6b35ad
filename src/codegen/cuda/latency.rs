//! Ways to keep a multiprocessor busy while it waits for memory, or for long chains of dependent arithmetic.

use rustc_hash::FxHashSet;
use shimmer_runtime::scalar::{Binary, Scalar, Unary};

use crate::codegen::facts::{Facts, holds};
use crate::kernel::{Block, Expr, Kernel, Memory, Reg, Stmt, walk};

/// The most that a lane loads early.
const EARLY_BYTES: usize = 96;
/// Each operation that is put off keeps its operands in registers.
const MOST_PUT_OFF: usize = 4;
/// So many threads fit a multiprocessor if each has 80 registers.
const RESIDENT_THREADS: u32 = 768;
/// The bytes of variables that the innermost loops must leave idle, and the most that one of them may use.
const IDLE_BYTES: usize = 256;
const BUSY_BYTES: usize = 160;
/// A longer loop may want the registers for its own work.
const BUSY_STATEMENTS: usize = 400;

/// Divisions, roots and many functions branch, and the compiler moves no load across a branch. So the loads that follow
/// one, and need nothing of it, go before it, and wait for memory together with the earlier ones.
pub fn with_loads_first<'a>(kernel: &Kernel, facts: &Facts, block: &'a Block) -> Vec<&'a Stmt> {
    let (mut order, mut passed, mut unready, mut room) = (Vec::new(), Vec::new(), FxHashSet::default(), EARLY_BYTES);
    for statement in block {
        let is_ready = || statement.operands().iter().all(|operand| !unready.contains(operand));
        let (defined, goes_first) = match statement {
            Stmt::Let(result, expr) => {
                let is_float = kernel.type_of(*result).is_float();
                let branches = is_float && may_branch(facts, *expr);
                (std::slice::from_ref(result), (passed.is_empty() && !branches) || (!is_float && is_ready()))
            }
            Stmt::Load(results, place) => {
                let bytes = results.len() * kernel.element_of(place.memory).bytes().max(4);
                let is_input =
                    matches!(place.memory, Memory::Buffer(number) if !kernel.buffers[number as usize].written);
                let is_early = !passed.is_empty() && is_input && bytes <= room && is_ready();
                room -= if is_early { bytes } else { 0 };
                (&results[..], passed.is_empty() || is_early)
            }
            _ => {
                order.append(&mut passed);
                unready.clear();
                room = EARLY_BYTES;
                (&[][..], true)
            }
        };
        if goes_first {
            order.push(statement);
        } else {
            passed.push(statement);
            unready.extend(defined.iter().copied());
        }
    }
    // With no load to help, integers would only hold registers for longer.
    if order.iter().zip(block).all(|(&new, old)| !matches!(new, Stmt::Load(..)) || std::ptr::eq(new, old)) {
        return block.iter().collect();
    }
    order.extend(passed);
    order
}

fn may_branch(facts: &Facts, expr: Expr) -> bool {
    use Unary::*;
    match expr {
        Expr::Binary(Binary::Div, _, divisor) => facts.constant(divisor).is_none(),
        Expr::Binary(op, ..) => matches!(op, Binary::Mod | Binary::Pow | Binary::Atan2),
        Expr::Unary(op, _) => matches!(op, Sqrt | Sin | Cos | Tan | Log1p | Gamma | Lgamma),
        _ => false,
    }
}

/// A division or root in `f64` ends in a branch to a slow path, and the compiler interleaves nothing across that. So
/// each is put off until it is needed, behind any arithmetic that is not waiting for it.
pub fn with_branches_last<'a>(kernel: &Kernel, block: Vec<&'a Stmt>) -> Vec<&'a Stmt> {
    let (mut order, mut put_off, mut awaited) = (Vec::new(), Vec::new(), Vec::new());
    for statement in block {
        let is_pure = matches!(statement, Stmt::Let(..) | Stmt::Load(..));
        let is_waiting = || statement.operands().iter().any(|operand| awaited.contains(operand));
        if !put_off.is_empty() && (!is_pure || put_off.len() == MOST_PUT_OFF || is_waiting()) {
            order.append(&mut put_off);
            awaited.clear();
        }
        match *statement {
            Stmt::Let(result, Expr::Binary(Binary::Div, ..) | Expr::Unary(Unary::Sqrt, _))
                if kernel.type_of(result) == Scalar::F64 =>
            {
                put_off.push(statement);
                awaited.push(result);
            }
            _ => order.push(statement),
        }
    }
    order.extend(put_off);
    order
}

/// How many threads should fit a multiprocessor, if that is worth spilling for. It is where an outer loop has much
/// state that lies idle while the inner loops, which take the time, need little.
pub fn resident_threads(kernel: &Kernel) -> Option<u32> {
    let is_loop = |statement: &Stmt| matches!(statement, Stmt::For { .. } | Stmt::While { .. });
    let (mut variables, mut innermost) = (FxHashSet::default(), Vec::new());
    walk(&kernel.body, &mut |statement| match statement {
        Stmt::Var(variable, _) => _ = variables.insert(*variable),
        _ if is_loop(statement) && !statement.blocks().into_iter().any(|block| holds(block, is_loop)) => {
            innermost.push(statement)
        }
        _ => {}
    });
    let bytes = |registers: &FxHashSet<Reg>| registers.iter().map(|&each| kernel.type_of(each).bytes()).sum::<usize>();
    let mut idle = variables.clone();
    for repeat in &innermost {
        let (mut busy, mut statements) = (FxHashSet::default(), 0);
        for block in repeat.blocks() {
            walk(block, &mut |statement| {
                busy.extend(statement.operands().into_iter().filter(|operand| variables.contains(operand)));
                statements += 1;
            });
        }
        if bytes(&busy) > BUSY_BYTES || statements > BUSY_STATEMENTS {
            return None;
        }
        idle.retain(|variable| !busy.contains(variable));
    }
    let has_outer_while =
        holds(&kernel.body, |statement| matches!(statement, Stmt::While { body, .. } if holds(body, is_loop)));
    (has_outer_while && kernel.locals.is_empty() && bytes(&idle) >= IDLE_BYTES).then_some(RESIDENT_THREADS)
}
