//! Operations on values. Nothing here looks at syntax beyond the names of the operators.

mod arithmetic;
mod array;
mod axes;
mod describe;
mod kind;
mod merge;
mod product;
mod reduce;
mod scatter;
mod sizes;

pub use arithmetic::Arithmetic;
pub use kind::Kind;
pub use reduce::{Terms, reducer_name};
