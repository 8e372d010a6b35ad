//! Kernels for GPUs, built directly. CUDA is compiled where NVRTC is installed and run where there is a GPU. WGSL is
//! always translated for Metal, and run where there is any driver.

mod builder;
mod harness;
mod operations;
mod portable;
mod reference;
mod spelling;
mod statements;
mod teamwork;
