//! Names, types and sizes: from a syntax tree to IR.
