//! Hand-built kernels: compiled where NVRTC is installed, and run where there is a GPU.

mod builder;
#[cfg(feature = "cuda")]
mod harness;
#[cfg(feature = "cuda")]
mod operations;
#[cfg(feature = "cuda")]
mod reference;
mod spelling;
#[cfg(feature = "cuda")]
mod statements;
#[cfg(feature = "cuda")]
mod teamwork;
