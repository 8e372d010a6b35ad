//! Emitters. Each spells a scheduled kernel for one device, and decides nothing about the schedule.

pub mod bytecode;
pub mod cuda;
