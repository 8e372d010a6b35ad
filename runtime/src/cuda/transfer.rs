//! Copies between the host and the GPU, through pinned memory.
//!
//! The host fills or empties one slot while the bus carries another, and an upload waits only when all are in flight.

use std::slice;
use std::sync::Arc;

use rayon::prelude::*;

use super::queue::{Event, Pinned, Queue};
use crate::device::{Address, DeviceError};

const SLOTS: usize = 4;
/// Pinning takes time, so a run that moves little pins little.
const SMALL_SLOT: usize = 256 << 10;
pub const LARGE_SLOT: usize = 4 << 20;
/// What one thread copies at a time. One core alone is slower than the bus.
const PIECE: usize = 256 << 10;

/// Large transfers, on a queue of their own so that they overlap with kernels.
pub struct Bus {
    transfers: Transfers,
    /// Passes from one queue to the other.
    baton: Event,
}

impl Bus {
    pub fn new(queue: &Arc<Queue>) -> Result<Bus, DeviceError> {
        Ok(Bus { transfers: Transfers::new(queue), baton: Event::new(queue)? })
    }

    /// The further work of `user` waits for the upload. Unless the block `is_idle`, the upload waits for the earlier.
    pub fn upload(&mut self, from: &[u8], to: Address, user: &Queue, is_idle: bool) -> Result<(), DeviceError> {
        let own = self.transfers.queue.clone();
        if !is_idle {
            self.hand_over(user, &own)?;
        }
        let sent = self.transfers.upload(from, to);
        self.hand_over(&own, user).and(sent)
    }

    pub fn download(&mut self, from: Address, to: &mut [u8], user: &Queue) -> Result<(), DeviceError> {
        self.hand_over(user, &self.transfers.queue)?;
        self.transfers.download(from, to)
    }

    fn hand_over(&self, first: &Queue, second: &Queue) -> Result<(), DeviceError> {
        self.baton.record_on(first).and_then(|()| second.follow(&self.baton))
    }
}

pub struct Transfers {
    queue: Arc<Queue>,
    small: Option<Staging>,
    large: Option<Staging>,
}

impl Transfers {
    pub fn new(queue: &Arc<Queue>) -> Self {
        Transfers { queue: queue.clone(), small: None, large: None }
    }

    pub fn upload(&mut self, from: &[u8], to: Address) -> Result<(), DeviceError> {
        if from.is_empty() {
            return Ok(());
        }
        match self.staging(from.len()) {
            Some(staging) => staging.upload(from, to),
            // SAFETY: `from` stays borrowed until the copy has run.
            None => unsafe { self.queue.send(from.as_ptr(), to, from.len()) }.and_then(|()| self.queue.wait()),
        }
    }

    pub fn download(&mut self, from: Address, to: &mut [u8]) -> Result<(), DeviceError> {
        if to.is_empty() {
            return self.queue.wait();
        }
        match self.staging(to.len()) {
            Some(staging) => staging.download(from, to),
            None => self.queue.read(from, to),
        }
    }

    /// Gives `None` if the host will pin no more memory.
    fn staging(&mut self, bytes: usize) -> Option<&mut Staging> {
        let (staging, slot_bytes) =
            if bytes < LARGE_SLOT { (&mut self.small, SMALL_SLOT) } else { (&mut self.large, LARGE_SLOT) };
        if staging.is_none() {
            *staging = Staging::new(&self.queue, slot_bytes).ok();
        }
        staging.as_mut()
    }
}

/// A ring of slots.
struct Staging {
    queue: Arc<Queue>,
    memory: Pinned,
    slot_bytes: usize,
    /// For each slot but the current one, the point at which the GPU has done with it.
    done: Vec<Event>,
    current: usize,
    /// The bytes of the current slot that uploads have taken.
    taken: usize,
}

impl Staging {
    fn new(queue: &Arc<Queue>, slot_bytes: usize) -> Result<Staging, DeviceError> {
        let memory = Pinned::new(queue, SLOTS * slot_bytes)?;
        let done = (0..SLOTS).map(|_| Event::new(queue)).collect::<Result<_, _>>()?;
        Ok(Staging { queue: queue.clone(), memory, slot_bytes, done, current: 0, taken: 0 })
    }

    fn slot(&self, slot: usize) -> *mut u8 {
        self.memory.start().wrapping_add(slot * self.slot_bytes)
    }

    fn address_of_chunk(&self, start: Address, chunk: usize) -> Address {
        Address(start.0 + (chunk * self.slot_bytes) as u64)
    }

    fn upload(&mut self, from: &[u8], to: Address) -> Result<(), DeviceError> {
        for (number, chunk) in from.chunks(self.slot_bytes).enumerate() {
            let staged = self.reserve(chunk.len())?;
            // SAFETY: the reserved bytes are ours, and are not reserved again until this copy has run.
            unsafe {
                copy_on_host(chunk, slice::from_raw_parts_mut(staged, chunk.len()));
                self.queue.send(staged, self.address_of_chunk(to, number), chunk.len())?;
            }
        }
        Ok(())
    }

    /// Finds up to a slot's worth of bytes that no queued copy uses.
    fn reserve(&mut self, bytes: usize) -> Result<*mut u8, DeviceError> {
        if self.taken + bytes > self.slot_bytes {
            let next = (self.current + 1) % SLOTS;
            self.done[self.current].record()?;
            self.done[next].wait()?;
            (self.current, self.taken) = (next, 0);
        }
        let start = self.slot(self.current).wrapping_add(self.taken);
        self.taken += bytes.next_multiple_of(64);
        Ok(start)
    }

    fn download(&mut self, from: Address, to: &mut [u8]) -> Result<(), DeviceError> {
        let (len, chunks) = (to.len(), to.len().div_ceil(self.slot_bytes));
        let request = |number: usize| {
            let bytes = self.slot_bytes.min(len - number * self.slot_bytes);
            // SAFETY: the host has emptied the slot, and any upload from it is earlier in the queue.
            unsafe { self.queue.fetch(self.address_of_chunk(from, number), self.slot(number % SLOTS), bytes)? };
            self.done[number % SLOTS].record()
        };
        (0..chunks.min(SLOTS)).try_for_each(request)?;
        for (number, chunk) in to.chunks_mut(self.slot_bytes).enumerate() {
            self.done[number % SLOTS].wait()?;
            // SAFETY: the GPU has filled these bytes, and nothing is queued for this slot.
            copy_on_host(unsafe { slice::from_raw_parts(self.slot(number % SLOTS), chunk.len()) }, chunk);
            if number + SLOTS < chunks {
                request(number + SLOTS)?;
            }
        }
        self.taken = 0;
        Ok(())
    }
}

fn copy_on_host(from: &[u8], to: &mut [u8]) {
    if from.len() <= PIECE {
        to.copy_from_slice(from);
    } else {
        to.par_chunks_mut(PIECE).zip(from.par_chunks(PIECE)).for_each(|(to, from)| to.copy_from_slice(from));
    }
}
