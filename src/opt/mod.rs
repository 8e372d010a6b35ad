//! Optimization, from IR to IR.
