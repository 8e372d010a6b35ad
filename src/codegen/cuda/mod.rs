//! Kernels as CUDA C++.
