//! The array IR: one graph of pure nodes, in which equal nodes are one node.
//!
//! - **Nothing is ordered or nested.** A node lists its operands and knows which [parameters](Op::Param) it depends on.
//!   The scheduler computes it once, in the outermost loop that binds those, and only if a root needs it.
//! - **Every node is total**, so it may be computed early or needlessly. What can fail is a [`Op::Check`] whose
//!   condition already says whether the program reached it, and what can run long has that in its loop condition.
//! - **Effects are data.** A *token* is a `bool` that is always true. Each effect takes one and gives the next.
//! - **Elements are scalars.** Records, tuples and complex numbers are several nodes by the time they get here.

mod algebra;
mod cost;
mod digits;
mod fold;
mod graph;
mod implicit;
mod implies;
mod integral;
mod interval;
mod linear;
mod node;
mod number;
mod polynomial;
mod print;
mod program;
mod remarks;
mod rewrite;
mod rounds;
mod structure;
mod verify;

pub use cost::Costs;
pub use fold::{binary as fold_binary, unary as fold_unary};
pub use graph::Graph;
pub use implicit::Implicit;
pub use integral::Integral;
pub use interval::{Interval, MAX_SIZE};
pub use linear::Factors;
pub use node::{Id, IdMap, IdSet, Library, Loop, Node, Op, ParamKind, Recursive, Reducer, Scatter};
pub use number::Number;
pub use polynomial::Polynomial;
pub use print::print;
pub use program::{Dim, Fault, FaultPiece, Input, InputLeaf, InputSource, Load, Output, Program};
pub use remarks::{LoopVerdict, Remarks};
pub use rewrite::{Rule, rewrite};
pub use shimmer_runtime::algebra::Algebra;
pub use shimmer_runtime::scalar::{Binary, Constant, Monoid, Scalar, Unary};
pub use verify::verify;
