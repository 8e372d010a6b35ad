//! The GPU's memory. Each block is a buffer of its own, as wgpu lets no kernel read one part of a buffer and write another.

use rustc_hash::FxHashMap;
use wgpu::BufferUsages;

use super::queue::Queue;
use crate::device::{Address, DeviceError};

/// Spare blocks are given back to the driver when they come to this much, or to more than was ever in use.
const MOST_SPARE: u64 = 256 << 20;

pub struct Block {
    pub buffer: wgpu::Buffer,
    /// What was asked for, in whole packets.
    pub bytes: u64,
}

pub struct Pool {
    largest: u64,
    /// An address is never used for another buffer.
    blocks: FxHashMap<Address, Block>,
    made: u64,
    /// By the size of their buffers.
    spare: FxHashMap<u64, Vec<Address>>,
    spare_bytes: u64,
    used_bytes: u64,
    peak_bytes: u64,
}

impl Pool {
    pub fn new(largest: u64) -> Self {
        let (blocks, spare) = Default::default();
        Pool { largest, blocks, made: 0, spare, spare_bytes: 0, used_bytes: 0, peak_bytes: 0 }
    }

    pub fn block(&self, address: Address) -> &Block {
        &self.blocks[&address]
    }

    pub fn take(&mut self, queue: &mut Queue, wanted: usize) -> Result<Address, DeviceError> {
        if wanted as u64 > self.largest {
            return Err(DeviceError::TooLarge { bytes: wanted, most: self.largest });
        }
        let bytes = (wanted as u64).max(1).next_multiple_of(16);
        // There are eight sizes to each doubling.
        let size = bytes.next_multiple_of((bytes.next_power_of_two() / 16).max(256)).min(self.largest);
        let address = match self.spare.get_mut(&size).and_then(Vec::pop) {
            Some(address) => {
                self.spare_bytes -= size;
                address
            }
            None => self.make(queue, size)?,
        };
        self.blocks.entry(address).and_modify(|block| block.bytes = bytes);
        self.used_bytes += size;
        self.peak_bytes = self.peak_bytes.max(self.used_bytes);
        Ok(address)
    }

    pub fn give(&mut self, address: Address) {
        let size = self.block(address).buffer.size();
        self.spare.entry(size).or_default().push(address);
        self.spare_bytes += size;
        self.used_bytes -= size;
    }

    fn make(&mut self, queue: &mut Queue, size: u64) -> Result<Address, DeviceError> {
        if self.spare_bytes > self.peak_bytes.max(MOST_SPARE) {
            self.drop_spare(queue)?;
        }
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let buffer = match queue.buffer(size, usage) {
            Err(DeviceError::OutOfMemory { .. }) if self.spare_bytes > 0 => {
                self.drop_spare(queue)?;
                queue.buffer(size, usage)?
            }
            outcome => outcome?,
        };
        self.made += 1;
        self.blocks.insert(Address(self.made), Block { buffer, bytes: size });
        Ok(Address(self.made))
    }

    fn drop_spare(&mut self, queue: &mut Queue) -> Result<(), DeviceError> {
        self.spare.drain().flat_map(|(_, addresses)| addresses).for_each(|address| _ = self.blocks.remove(&address));
        self.spare_bytes = 0;
        queue.forget_bindings();
        queue.wait()
    }
}
