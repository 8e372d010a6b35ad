//! Hand-built kernels: compiled where NVRTC is installed, and run where there is a GPU.

mod builder;
mod harness;
mod operations;
mod reference;
mod spelling;
mod statements;
mod teamwork;
