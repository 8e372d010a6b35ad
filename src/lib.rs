//! Shimmer: a compiler for a notation in which the formula is the program.

mod check;
mod codegen;
mod diagnostic;
mod diff;
mod ir;
mod kernel;
mod opt;
mod schedule;
mod source;
mod syntax;
