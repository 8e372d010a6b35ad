//! From IR to kernels and a plan.
