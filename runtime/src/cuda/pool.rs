//! The pool of device memory. There is one queue, so a released block can be handed out again at once.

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

impl Heap for Arc<Queue> {
    fn take(&self, bytes: usize) -> Result<Option<Address>, DeviceError> {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        match self.enter(|| unsafe { calls::cuMemAlloc_v2(&mut address, bytes) }) {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Ok(None),
            result => check(result, "allocate memory").map(|()| Some(Address(address))),
        }
    }

    fn give_back(&self, blocks: Vec<Address>) {
        // Queued work may still use the blocks. If it has broken the context, the next call says so.
        let _ = self.wait();
        for block in blocks {
            // SAFETY: the block came from `take`, and is given back once.
            self.enter(|| unsafe { calls::cuMemFree_v2(block.0) });
        }
    }
}

pub struct Pool<H: Heap> {
    heap: H,
    /// The size of each block that is handed out, by its address.
    in_use: FxHashMap<u64, usize>,
    /// The other blocks, by their size.
    spare: BTreeMap<usize, Vec<Address>>,
}

impl<H: Heap> Pool<H> {
    pub fn new(heap: H) -> Self {
        Pool { heap, in_use: FxHashMap::default(), spare: BTreeMap::new() }
    }

    pub fn allocate(&mut self, bytes: usize) -> Result<Address, DeviceError> {
        let no_room = DeviceError::OutOfMemory { bytes };
        if bytes > isize::MAX as usize {
            return Err(no_room);
        }
        let least = bytes.max(1).next_multiple_of(GRAIN);
        let mut fitting = self.spare.range_mut(least..=least + least / 4);
        let (block, size) = match fitting.find_map(|(&size, blocks)| Some((blocks.pop()?, size))) {
            Some(found) => found,
            None => self.grow(least)?.ok_or(no_room)?,
        };
        self.in_use.insert(block.0, size);
        Ok(block)
    }

    pub fn release(&mut self, block: Address) {
        if let Some(size) = self.in_use.remove(&block.0) {
            self.spare.entry(size).or_default().push(block);
        }
    }

    /// Gives the spare blocks back to the heap, and says whether there were any.
    pub fn free_spares(&mut self) -> bool {
        let blocks: Vec<Address> = std::mem::take(&mut self.spare).into_values().flatten().collect();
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
        self.spare.entry(0).or_default().extend(self.in_use.keys().copied().map(Address));
        self.free_spares();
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
            let blocks = sizes.map(|bytes| pool.allocate(bytes).unwrap());
            for (number, (block, bytes)) in blocks.iter().zip(sizes).enumerate() {
                assert!(heap.blocks.borrow()[&block.0] >= bytes.max(16));
                assert!(!blocks[..number].contains(block));
            }
            blocks.into_iter().for_each(|block| pool.release(block));
        }
        assert_eq!(heap.calls.get(), sizes.len() as u64);
    }

    #[test]
    fn neither_spares_nor_rounding_cause_a_refusal() {
        let heap = SmallHeap::default();
        let mut pool = Pool::new(&heap);
        let first = pool.allocate(600_000).unwrap();
        assert!(matches!(pool.allocate(600_000), Err(DeviceError::OutOfMemory { bytes: 600_000 })));
        pool.release(first);
        pool.allocate(CAPACITY).unwrap();
        assert!(matches!(pool.allocate(usize::MAX), Err(DeviceError::OutOfMemory { bytes: usize::MAX })));
        drop(pool);
        assert!(heap.blocks.borrow().is_empty());
    }
}
