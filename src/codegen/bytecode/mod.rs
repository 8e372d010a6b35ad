//! Kernels as bytecode for the lane interpreter.
