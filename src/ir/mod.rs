//! The array IR.
