//! Automatic differentiation, from IR to IR.
