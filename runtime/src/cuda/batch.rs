//! Work that has been asked for, but not yet given to the driver.

use std::ops::Range;

use crate::device::{Address, KernelHandle, Product};

/// A batch is issued once it is this long.
const MOST_ORDERS: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// `words` is its part of [`Batch::words`].
    Launch {
        kernel: KernelHandle,
        words: Range<usize>,
    },
    Copy {
        from: Address,
        to: Address,
        bytes: usize,
    },
    Multiply {
        product: Product,
        left: Address,
        right: Address,
        out: Address,
    },
}

/// Orders for one stream. The kernels' grids and parameters are kept apart, as two batches that differ only there
/// share a graph.
#[derive(Default)]
pub struct Batch {
    pub orders: Vec<Order>,
    pub words: Vec<u64>,
}

impl Batch {
    pub fn launch(&mut self, kernel: KernelHandle, blocks: u32, parameters: impl IntoIterator<Item = u64>) {
        let start = self.words.len();
        self.words.push(blocks.into());
        self.words.extend(parameters);
        self.orders.push(Order::Launch { kernel, words: start..self.words.len() });
    }

    /// The blocks and the parameters of a launch.
    pub fn launch_at(&self, words: &Range<usize>) -> (u32, &[u64]) {
        (self.words[words.start] as u32, &self.words[words.start + 1..words.end])
    }

    pub fn is_full(&self) -> bool {
        self.orders.len() >= MOST_ORDERS
    }

    pub fn clear(&mut self) {
        self.orders.clear();
        self.words.clear();
    }
}
