//! Device code that several of our own kernels begin with.

pub const BASICS: &str = include_str!("basics.cuh");
pub const HOPPER: &str = include_str!("hopper.cuh");
