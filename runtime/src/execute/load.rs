//! A file that is read while the program runs.

use super::{Leaf, Run, RunError, Sink};
use crate::plan::{Origin, Slot};
use crate::scalar::Scalar;

/// Room for any one element, a complex one included.
const ONE_ZERO: [u8; 16] = [0; 16];

/// A file's value, held to the type that its `load` declares.
#[derive(Clone, Debug, Default)]
pub struct Loaded {
    pub sizes: Vec<u64>,
    pub leaves: Vec<Leaf>,
}

impl Run<'_> {
    #[inline(never)]
    pub(super) fn load(
        &mut self,
        load: usize,
        [when, path]: [Slot; 2],
        (sizes, leaves): (&[Slot], &[Slot]),
        origin: Origin,
        sink: &mut dyn Sink,
    ) -> Result<(), RunError> {
        let loaded = if self.bits(when)? == 0 {
            Loaded { sizes: vec![0; sizes.len()], leaves: vec![Leaf::Absent; leaves.len()] }
        } else {
            let path = self.bits(path)?;
            self.memory.settle()?;
            sink.load(load, self.texts.get(path as u32))?
        };
        for (&slot, &size) in sizes.iter().zip(&loaded.sizes) {
            self.put_scalar(slot, size, Scalar::I64)?;
        }
        leaves.iter().zip(loaded.leaves).try_for_each(|(&slot, leaf)| match leaf {
            Leaf::Absent => self.put_copy(slot, &ONE_ZERO, origin),
            Leaf::Resident(_) => unreachable!("a file is read on the host"),
            Leaf::Numbers(array) => self.put_copy(slot, array.as_bytes(), origin),
            Leaf::Text(text) => {
                let codes = self.texts.encode(&text)?;
                self.put_copy(slot, &codes, origin)
            }
        })
    }

    fn put_copy(&mut self, slot: Slot, bytes: &[u8], origin: Origin) -> Result<(), RunError> {
        self.put(slot, None);
        let buffer = self.memory.allocate(bytes.len(), Some(origin))?;
        self.put(slot, Some(buffer));
        if !bytes.is_empty() {
            let address = self.memory.host_address(buffer, true)?;
            // SAFETY: the buffer is new, and has that length.
            unsafe { address.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        Ok(())
    }
}
