//! Blocks of host memory, kept for reuse so that a warm run faults in no fresh pages.

use std::sync::Arc;

use crate::bytes::{Bytes, OutOfMemory, machine_bytes};

const SMALLEST_BLOCK: usize = 64;
/// Each doubling of size has 2² classes, so a block is at most a quarter larger than what was asked.
const CLASS_BITS: u32 = 2;
/// What may lie idle, beyond as much as was ever in use at once.
const SPARE_BYTES: usize = 32 << 20;
/// Any machine has this much, so up to it nobody asks.
const SURE_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Pool {
    /// By class.
    idle: Vec<Vec<Arc<Bytes>>>,
    idle_bytes: usize,
    used_bytes: usize,
    most_used_bytes: usize,
    blocks_made: usize,
    machine_bytes: Option<usize>,
}

/// The class that serves a request, and the size of its blocks.
fn class_of(bytes: usize) -> (usize, usize) {
    let last = bytes.max(SMALLEST_BLOCK) - 1;
    let shift = last.ilog2() - CLASS_BITS;
    let steps = last >> shift;
    (((shift as usize) << CLASS_BITS) + steps, (steps + 1).saturating_mul(1 << shift))
}

impl Pool {
    /// A block of at least `bytes`, which holds anything and which nobody else has.
    pub fn take(&mut self, bytes: usize) -> Result<Arc<Bytes>, OutOfMemory> {
        let (class, size) = class_of(bytes);
        let block = match self.idle.get_mut(class).and_then(Vec::pop) {
            Some(block) => {
                self.idle_bytes -= size;
                block
            }
            None => self.fresh(size).ok_or(OutOfMemory { bytes })?,
        };
        self.used_bytes += size;
        self.most_used_bytes = self.most_used_bytes.max(self.used_bytes);
        Ok(block)
    }

    /// Takes back a block from [`Pool::take`]. One that a value still shares is left to that value.
    pub fn give(&mut self, block: Arc<Bytes>) {
        let (class, size) = class_of(block.len());
        self.used_bytes -= size;
        if is_unshared(&block) {
            if self.idle.len() <= class {
                self.idle.resize_with(class + 1, Vec::new);
            }
            self.idle[class].push(block);
            self.idle_bytes += size;
        }
    }

    #[cold]
    fn fresh(&mut self, size: usize) -> Option<Arc<Bytes>> {
        let used = self.used_bytes.checked_add(size)?;
        let mut allowed = self.most_used_bytes.max(used).saturating_mul(2).saturating_add(SPARE_BYTES);
        if used + self.idle_bytes.min(SURE_BYTES) > SURE_BYTES {
            // The system promises more than it has, and kills the process that believes it.
            let machine = *self.machine_bytes.get_or_insert_with(machine_bytes);
            // The rounding of a block's size is never touched.
            if used - used / 5 > machine {
                return None;
            }
            allowed = allowed.min(machine / 2);
        }
        self.trim(allowed.saturating_sub(used));
        self.blocks_made += 1;
        let block = Bytes::staggered(size, self.blocks_made).or_else(|_| {
            self.trim(0);
            Bytes::zeroed(size)
        });
        block.ok().map(Arc::new)
    }

    /// Frees idle blocks, largest first, until they hold no more than `bytes`.
    fn trim(&mut self, bytes: usize) {
        for class in self.idle.iter_mut().rev() {
            while self.idle_bytes > bytes
                && let Some(block) = class.pop()
            {
                self.idle_bytes -= block.len();
            }
        }
    }
}

/// Whether the block may be written. This is `Arc::get_mut` without its locked instruction: no block has a `Weak`.
pub fn is_unshared(block: &Arc<Bytes>) -> bool {
    let is_alone = Arc::strong_count(block) == 1;
    std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
    is_alone
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_fits_its_requests_closely() {
        for bytes in (0..5000).chain([1 << 30, (1 << 30) + 1]) {
            let (class, size) = class_of(bytes);
            assert!(size >= bytes && size <= SMALLEST_BLOCK.max(bytes + bytes / 4), "{bytes} got {size}");
            assert_eq!(class_of(size), (class, size));
            assert_eq!(class_of(size + 1).0, class + 1);
        }
    }

    #[test]
    fn reuses_a_block_unless_a_value_shares_it() {
        let mut pool = Pool::default();
        let block = pool.take(1000).unwrap();
        let address = block.address();
        pool.give(block);
        let kept = pool.take(990).unwrap();
        assert_eq!(kept.address(), address);
        pool.give(kept.clone());
        assert_ne!(pool.take(990).unwrap().address(), address);
    }

    #[test]
    fn idle_blocks_stay_bounded() {
        let mut pool = Pool::default();
        for megabytes in 1..=100 {
            let block = pool.take(megabytes << 20).unwrap();
            pool.give(block);
            assert!(pool.idle_bytes <= 2 * pool.most_used_bytes + SPARE_BYTES);
        }
    }
}
