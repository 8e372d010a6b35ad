//! Batches that come again and again, replayed as CUDA graphs.
//!
//! Nothing is assumed about a loop: its steps are taken as ever, and only what they ask of the GPU is compared with
//! what was asked before.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{CUgraph, CUgraphExec, CUgraphNode, CUstreamCaptureMode};
use rustc_hash::FxHashMap;

use super::batch::{Batch, Order};
use super::driver::{calls, check, last_captured};
use super::kernels::Kernels;
use super::queue::Queue;
use crate::device::DeviceError;

/// A shorter batch starts sooner if it is launched kernel by kernel.
const FEWEST_ORDERS: usize = 4;
const MOST_KNOWN: usize = 128;

enum Known {
    /// It has run once, so its libraries have loaded all that they need.
    Seen,
    Captured(Graph),
    Refused,
}

/// The batches that one stream has run.
#[derive(Default)]
pub struct Graphs {
    known: FxHashMap<Vec<Order>, Known>,
}

impl Graphs {
    /// Queues the batch as a graph if it has come before, and says whether it did. `issue` queues one order.
    pub fn replay(
        &mut self,
        queue: &Arc<Queue>,
        kernels: &Kernels,
        batch: &Batch,
        issue: impl FnMut(&Order) -> Result<(), DeviceError>,
    ) -> Result<bool, DeviceError> {
        if batch.orders.len() < FEWEST_ORDERS {
            return Ok(false);
        }
        let Some(known) = self.known.get_mut(&batch.orders) else {
            self.make_room();
            self.known.insert(batch.orders.clone(), Known::Seen);
            return Ok(false);
        };
        if let Known::Seen = known {
            // Nothing runs during a capture, so after any refusal the orders can still be queued one by one.
            *known = Graph::capture(queue, batch, issue).map_or(Known::Refused, Known::Captured);
        }
        let Known::Captured(graph) = known else { return Ok(false) };
        graph.launch(kernels, batch).map(|()| true)
    }

    fn make_room(&mut self) {
        if self.known.len() == MOST_KNOWN {
            self.known.retain(|_, known| !matches!(known, Known::Seen));
            if self.known.len() > MOST_KNOWN / 2 {
                self.known.clear();
            }
        }
    }

    #[cfg(test)]
    pub fn captured(&self) -> usize {
        self.known.values().filter(|known| matches!(known, Known::Captured(_))).count()
    }
}

struct Graph {
    queue: Arc<Queue>,
    /// Kept for the sake of `nodes`.
    template: CUgraph,
    executable: CUgraphExec,
    /// The last node of each order.
    nodes: Vec<CUgraphNode>,
    /// The grids and parameters that the executable has now.
    words: Vec<u64>,
}

// SAFETY: as for `Queue`.
unsafe impl Send for Graph {}

impl Graph {
    fn capture(
        queue: &Arc<Queue>,
        batch: &Batch,
        mut issue: impl FnMut(&Order) -> Result<(), DeviceError>,
    ) -> Result<Graph, DeviceError> {
        let (stream, action) = (queue.stream(), "record a graph");
        let (mut template, mut executable) = (ptr::null_mut(), ptr::null_mut());
        // The relaxed mode leaves other threads free to allocate.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the stream is live, and only this thread uses it.
        queue.call(action, || unsafe { calls::cuStreamBeginCapture_v2(stream, mode) })?;
        let record = |order| issue(order).and_then(|()| queue.enter(|| last_captured(stream)));
        let nodes: Result<Vec<_>, _> = batch.orders.iter().map(record).collect();
        // SAFETY: the pointer is to a local.
        queue.call(action, || unsafe { calls::cuStreamEndCapture(stream, &mut template) })?;
        let mut graph =
            Graph { queue: queue.clone(), template, executable, nodes: Vec::new(), words: batch.words.clone() };
        graph.nodes = nodes?;
        // SAFETY: the graph is live, and the pointer is to a local.
        queue.call(action, || unsafe { calls::cuGraphInstantiateWithFlags(&mut executable, template, 0) })?;
        graph.executable = executable;
        Ok(graph)
    }

    /// `batch` has the orders that were captured. Launches that are under way keep the parameters that they had.
    fn launch(&mut self, kernels: &Kernels, batch: &Batch) -> Result<(), DeviceError> {
        self.queue.enter(|| {
            for (order, &node) in batch.orders.iter().zip(&self.nodes) {
                let Order::Launch { kernel, words } = order else { continue };
                let (held, wanted) = (&mut self.words[words.clone()], &batch.words[words.clone()]);
                if held != wanted {
                    let (blocks, parameters) = batch.launch_at(words);
                    // SAFETY: the node is a launch of this kernel, in the graph that the executable was made from.
                    unsafe { kernels.get(*kernel)?.update(self.executable, node, blocks, parameters)? };
                    held.copy_from_slice(wanted);
                }
            }
            // SAFETY: both handles are live.
            check(unsafe { calls::cuGraphLaunch(self.executable, self.queue.stream()) }, "launch a graph")
        })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: nothing uses the handles after this, and the driver lets a running graph finish first.
        self.queue.enter(|| unsafe {
            if !self.executable.is_null() {
                calls::cuGraphExecDestroy(self.executable);
            }
            calls::cuGraphDestroy(self.template)
        });
    }
}
