//! One of a GPU's streams, with all that two streams must not share.

use std::sync::Arc;

use super::algebra::Libraries;
use super::batch::{Batch, Order};
use super::blas::Blas;
use super::graph::Graphs;
use super::kernels::Kernels;
use super::queue::{Event, Queue};
use super::transfer::Transfers;
use crate::device::DeviceError;

/// A mark takes the event of the one this long before it. To wait for a later point than asked is harmless.
const MARKS: u64 = 64;

pub struct Stream {
    pub graphs: Graphs,
    pub blas: Option<Blas>,
    /// Taken out while in use, as they allocate and launch through the device.
    pub algebra: Option<Libraries>,
    pub transfers: Transfers,
    marks: Vec<Event>,
    /// Whether it has been given work since it was last waited for.
    is_busy: bool,
    queue: Arc<Queue>,
}

impl Stream {
    pub fn new(queue: Arc<Queue>) -> Stream {
        let (graphs, transfers) = (Graphs::default(), Transfers::new(&queue));
        Stream { graphs, blas: None, algebra: None, transfers, marks: Vec::new(), is_busy: false, queue }
    }

    /// The queue, for work to be put on it.
    pub fn queue(&mut self) -> &Arc<Queue> {
        self.is_busy = true;
        &self.queue
    }

    pub fn wait(&mut self) -> Result<(), DeviceError> {
        if std::mem::take(&mut self.is_busy) { self.queue.wait() } else { Ok(()) }
    }

    pub fn mark(&mut self, number: u64) -> Result<(), DeviceError> {
        let position = (number % MARKS) as usize;
        while self.marks.len() <= position {
            self.marks.push(Event::new(&self.queue)?);
        }
        self.marks[position].record()
    }

    /// The event of a mark that has been made.
    pub fn marked(&self, number: u64) -> &Event {
        &self.marks[(number % MARKS) as usize]
    }

    /// Queues the batch as a graph if it can, and says whether it did.
    pub fn replay(&mut self, kernels: &Kernels, batch: &Batch) -> Result<bool, DeviceError> {
        self.is_busy = true;
        let Stream { graphs, queue, blas, .. } = self;
        graphs.replay(queue, kernels, batch, |order| issue(queue, blas.as_ref(), kernels, batch, order))
    }

    /// Queues one order of the batch.
    pub fn issue(&mut self, kernels: &Kernels, batch: &Batch, order: &Order) -> Result<(), DeviceError> {
        self.is_busy = true;
        issue(&self.queue, self.blas.as_ref(), kernels, batch, order)
    }
}

fn issue(
    queue: &Queue,
    blas: Option<&Blas>,
    kernels: &Kernels,
    batch: &Batch,
    order: &Order,
) -> Result<(), DeviceError> {
    match *order {
        Order::Launch { kernel, ref words } => {
            let (blocks, parameters) = batch.launch_at(words);
            kernels.get(kernel)?.launch(queue, blocks, parameters)
        }
        Order::Copy { from, to, bytes } => queue.copy(from, to, bytes),
        Order::Multiply { ref product, left, right, out } => {
            blas.expect("cuBLAS is opened before a product is ordered").multiply(product, left, right, out)
        }
    }
}
