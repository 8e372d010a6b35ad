//! How many lanes of an `Across` run at once.

use shimmer_runtime::scalar::Unary;

use super::Processor;
use crate::kernel::{Block, Expr, Kernel, Memory, Place, Stmt, walk};

/// A longer body is written once, with masks, and not also for whole vectors.
const SHORT_BODY: usize = 300;

/// The most statements times registers in a loop that streams through memory, and the most registers.
const STREAM_CODE: u32 = 800;
const STREAM_REGISTERS: u32 = 16;

/// One copy of the body. With a mask it takes all the lanes that are left, and without one as many as fill its vectors.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub width: u32,
    pub is_masked: bool,
    /// Whether its vectors are more than registers hold, for the sake of memory.
    pub is_widened: bool,
}

struct Width {
    lanes: u32,
    /// The lanes of the code that runs first, with no mask, while that many are left.
    unmasked: Option<u32>,
}

/// The copies of the body that cover `count` lanes, the widest first.
pub fn stretches(kernel: &Kernel, processor: Processor, body: &Block, count: Option<u64>) -> Vec<Stretch> {
    let Width { lanes, unmasked } = choose(kernel, processor, body);
    let unmasked = unmasked.filter(|&width| count.is_none_or(|count| count >= width.into()));
    let left = count.map(|count| unmasked.map_or(count, |width| count % u64::from(width)));
    // Lanes that never run would still cost their instructions, and LLVM's time. A width of 1 would be a scalar.
    let width = left.map_or(lanes, |left| left.clamp(2, lanes.into()).next_power_of_two() as u32);
    let first = unmasked.map(|width| Stretch { width, is_masked: false, is_widened: width > lanes });
    let rest = Stretch { width, is_masked: left.is_none_or(|left| left % u64::from(width) != 0), is_widened: false };
    first.into_iter().chain((left != Some(0)).then_some(rest)).collect()
}

/// One register's worth would wait on its own results, and too many would spill what a loop carries.
fn choose(kernel: &Kernel, processor: Processor, body: &Block) -> Width {
    let (mut wide, mut narrow, mut statements) = (0, 0, 0);
    let (mut has_loop, mut has_stream, mut has_long_chain, mut has_angle) = (false, false, false, false);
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
            Stmt::For { body, .. } => (has_loop, has_stream) = (true, has_stream || is_stream(body)),
            Stmt::While { .. } => has_loop = true,
            _ => {}
        }
    });
    let is_short = !has_loop && statements <= SHORT_BODY;
    let registers = if is_short && has_long_chain && !has_angle { 4 } else { 2 };
    let lanes_of = |registers: u32| {
        let lanes = registers * processor.vector_bytes / if wide > narrow { 8 } else { 4 };
        lanes.min(1 << kernel.lanes.trailing_zeros())
    };
    // A loop that leaps from row to row has to take many cache lines of each, or memory runs at a fraction of its speed.
    let weight = statements as u32 * if has_long_chain || has_angle { 2 } else { 1 };
    let streaming = (STREAM_CODE / weight.max(1)).checked_ilog2().map(|power| STREAM_REGISTERS.min(1 << power));
    let unmasked = if is_short { Some(registers) } else { streaming.filter(|&many| has_stream && many > registers) };
    Width { lanes: lanes_of(registers), unmasked: unmasked.map(lanes_of) }
}

/// Whether each turn of a loop loads neighbours from a buffer.
fn is_stream(body: &Block) -> bool {
    body.iter().any(|statement| matches!(statement, Stmt::Load(_, Place { memory: Memory::Buffer(_), stride: 1, .. })))
}
