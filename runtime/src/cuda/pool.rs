//! The pool of device memory. A stream may take back at once a block that it has released, as its work is in order.
//! Other streams may take the block once all have been waited for.

use std::collections::BTreeMap;
use std::sync::Arc;

use cudarc::driver::sys::CUresult;
use rustc_hash::FxHashMap;

use super::driver::{calls, check};
use super::queue::Queue;
use crate::device::{Address, DeviceError};

/// Every block is a whole number of these bytes.
const GRAIN: usize = 256;

/// Where blocks come from.
pub trait Heap {
    /// Gives `None` when there is no room.
    fn take(&self, bytes: usize) -> Result<Option<Address>, DeviceError>;

    fn give_back(&self, blocks: Vec<Address>);
}

/// All the queues of one GPU.
impl Heap for Vec<Arc<Queue>> {
    fn take(&self, bytes: usize) -> Result<Option<Address>, DeviceError> {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        match self[0].enter(|| unsafe { calls::cuMemAlloc_v2(&mut address, bytes) }) {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Ok(None),
            result => check(result, "allocate memory").map(|()| Some(Address(address))),
        }
    }

    fn give_back(&self, blocks: Vec<Address>) {
        // Queued work may still use the blocks. If it has broken the context, the next call says so.
        self.iter().for_each(|queue| _ = queue.wait());
        for block in blocks {
            // SAFETY: the block came from `take`, and is given back once.
            self[0].enter(|| unsafe { calls::cuMemFree_v2(block.0) });
        }
    }
}

/// On which stream, and during which batch, a block was released.
#[derive(Clone, Copy)]
struct Release {
    stream: usize,
    batch: u64,
}

pub struct Pool<H: Heap> {
    heap: H,
    /// The size of each block that is handed out, by its address.
    in_use: FxHashMap<u64, usize>,
    /// The other blocks, by size and address. Taking the first that fits makes the turns of a loop take the same ones.
    spare: BTreeMap<(usize, u64), Release>,
    /// The batch that the driver has not been given yet, and the first that may not have run.
    open_batch: u64,
    unfinished_batch: u64,
}

/// A block just handed out.
pub struct Taken {
    pub address: Address,
    /// Whether no queued work uses it.
    pub is_idle: bool,
}

impl<H: Heap> Pool<H> {
    pub fn new(heap: H) -> Self {
        Pool { heap, in_use: FxHashMap::default(), spare: BTreeMap::new(), open_batch: 0, unfinished_batch: 0 }
    }

    pub fn allocate(&mut self, bytes: usize, stream: usize) -> Result<Taken, DeviceError> {
        let no_room = DeviceError::OutOfMemory { bytes };
        if bytes > isize::MAX as usize {
            return Err(no_room);
        }
        let least = bytes.max(1).next_multiple_of(GRAIN);
        let is_idle = |release: &Release| release.batch < self.unfinished_batch;
        let mut fitting = self.spare.range((least, 0)..=(least + least / 4, u64::MAX));
        let (size, address, is_idle) = match fitting.find(|(_, release)| release.stream == stream || is_idle(release)) {
            Some((&(size, address), release)) => (size, Address(address), is_idle(release)),
            None => self.grow(least)?.map(|(address, size)| (size, address, true)).ok_or(no_room)?,
        };
        self.spare.remove(&(size, address.0));
        self.in_use.insert(address.0, size);
        Ok(Taken { address, is_idle })
    }

    pub fn release(&mut self, block: Address, stream: usize) {
        if let Some(size) = self.in_use.remove(&block.0) {
            self.spare.insert((size, block.0), Release { stream, batch: self.open_batch });
        }
    }

    /// Notes that the driver has been given all work so far.
    pub fn end_batch(&mut self) {
        self.open_batch += 1;
    }

    /// Notes that all work so far has run.
    pub fn settle(&mut self) {
        self.end_batch();
        self.unfinished_batch = self.open_batch;
    }

    /// Gives the heap the spare blocks that the open batch cannot need, and says whether there were any.
    pub fn free_spares(&mut self) -> bool {
        let unneeded = self.spare.extract_if(.., |_, release| release.batch < self.open_batch);
        let blocks: Vec<Address> = unneeded.map(|((_, address), _)| Address(address)).collect();
        let any = !blocks.is_empty();
        if any {
            self.heap.give_back(blocks);
        }
        any
    }

    fn grow(&mut self, least: usize) -> Result<Option<(Address, usize)>, DeviceError> {
        // Eight sizes to each doubling, so that an array that grows slowly does not leave a block behind at each step.
        let rounded = least.next_multiple_of(1 << (least.ilog2() - 3));
        if let Some(block) = self.heap.take(rounded)? {
            return Ok(Some((block, rounded)));
        }
        self.free_spares();
        Ok(self.heap.take(least)?.map(|block| (block, least)))
    }
}

impl<H: Heap> Drop for Pool<H> {
    fn drop(&mut self) {
        let blocks = self.spare.keys().map(|(_, address)| address).chain(self.in_use.keys());
        self.heap.give_back(blocks.copied().map(Address).collect());
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use super::*;

    const CAPACITY: usize = 1_000_192;

    #[derive(Default)]
    struct SmallHeap {
        blocks: RefCell<FxHashMap<u64, usize>>,
        calls: Cell<u64>,
    }

    impl Heap for &SmallHeap {
        fn take(&self, bytes: usize) -> Result<Option<Address>, DeviceError> {
            self.calls.set(self.calls.get() + 1);
            let mut blocks = self.blocks.borrow_mut();
            let fits = blocks.values().sum::<usize>() + bytes <= CAPACITY;
            Ok(fits.then(|| {
                blocks.insert(self.calls.get(), bytes);
                Address(self.calls.get())
            }))
        }

        fn give_back(&self, blocks: Vec<Address>) {
            blocks.iter().for_each(|block| assert!(self.blocks.borrow_mut().remove(&block.0).is_some()));
        }
    }

    #[test]
    fn a_warm_pool_leaves_the_heap_alone() {
        let heap = SmallHeap::default();
        let mut pool = Pool::new(&heap);
        let sizes = [0, 1, 257, 5000, 5000, 300_001];
        for _ in 0..3 {
            let blocks = sizes.map(|bytes| pool.allocate(bytes, 0).unwrap().address);
            for (number, (block, bytes)) in blocks.iter().zip(sizes).enumerate() {
                assert!(heap.blocks.borrow()[&block.0] >= bytes.max(16));
                assert!(!blocks[..number].contains(block));
            }
            blocks.into_iter().for_each(|block| pool.release(block, 0));
        }
        assert_eq!(heap.calls.get(), sizes.len() as u64);
    }

    #[test]
    fn another_stream_gets_a_block_only_once_all_have_finished() {
        let heap = SmallHeap::default();
        let mut pool = Pool::new(&heap);
        let first = pool.allocate(1000, 1).unwrap().address;
        pool.release(first, 1);
        pool.end_batch();
        assert_ne!(pool.allocate(1000, 2).unwrap().address, first);
        assert!(matches!(pool.allocate(1000, 1), Ok(Taken { address, is_idle: false }) if address == first));
        pool.release(first, 1);
        pool.settle();
        assert!(matches!(pool.allocate(1000, 2), Ok(Taken { address, is_idle: true }) if address == first));
    }

    #[test]
    fn neither_spares_nor_rounding_cause_a_refusal() {
        let heap = SmallHeap::default();
        let mut pool = Pool::new(&heap);
        let first = pool.allocate(600_000, 0).unwrap().address;
        assert!(matches!(pool.allocate(600_000, 0), Err(DeviceError::OutOfMemory { bytes: 600_000 })));
        pool.release(first, 0);
        assert!(pool.allocate(CAPACITY, 0).is_err(), "the open batch may need the block");
        pool.end_batch();
        pool.allocate(CAPACITY, 0).unwrap();
        assert!(matches!(pool.allocate(usize::MAX, 0), Err(DeviceError::OutOfMemory { bytes: usize::MAX })));
        drop(pool);
        assert!(heap.blocks.borrow().is_empty());
    }
}
