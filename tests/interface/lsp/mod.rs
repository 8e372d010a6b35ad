//! `shimmer lsp`, driven over standard input and output as an editor drives it.

mod client;
mod fixes;
mod navigation;
mod reading;
mod session;
