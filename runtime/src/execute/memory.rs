//! Buffers, each of which lies on the host, on the accelerator, on both, or nowhere yet.

use std::sync::Arc;

use super::hazards::Hazards;
use super::keep::{KeptBlock, Resident, Unkept};
use super::pool::{Pool, is_unshared};
use super::{Cause, RunError, Workspace};
use crate::bytes::Bytes;
use crate::cpu::Algebraist;
use crate::device::{Accelerator, Address, Brake, DeviceError, Failure, STOPPED};
use crate::plan::Origin;

/// What an empty buffer holds on either side, so that its element 0 reads as zero.
const NOTHING: [u8; 16] = [0; 16];
/// A loop that never looks at its results is asked for failures this often, so that one can still end it.
const MOST_QUEUED: u32 = 1 << 16;
/// A loop of fewer turns is submitted along with the steps around it.
const FEW_TURNS: u64 = 8;
/// The work that is worth submitting together, and the most that is held back for a round number of turns.
const SHORT_BATCH: u32 = 32;
const LONG_BATCH: u32 = 128;
/// Arrays that take each other's place in twos or threes are back where they were after this many turns.
const ROUND_TURNS: u64 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferId(u32);

#[derive(Clone, Copy)]
struct Block {
    address: Address,
    capacity: usize,
}

/// Every side that has memory is up to date: a write gives up the other side's.
#[derive(Default)]
struct Buffer {
    holders: u32,
    len: usize,
    host: Option<Arc<Bytes>>,
    device: Option<Block>,
    /// An input or a constant. The run itself is one of its holders.
    is_fixed: bool,
    /// Whether `host` is somebody else's, and not the pool's.
    is_lent: bool,
    /// Who owns `device`, if it outlives the run.
    kept: Option<Arc<KeptBlock>>,
    /// The fixed buffer that this is a copy of. The copy is made on the side that first needs it.
    original: Option<BufferId>,
    origin: Option<Origin>,
}

pub struct Memory<'a> {
    pool: &'a mut Pool,
    pub algebraist: &'a mut Algebraist,
    accelerator: Option<&'a mut (dyn Accelerator + 'static)>,
    unkept: &'a Unkept,
    /// What the accelerator has been given since it was last asked for failures.
    queued: u32,
    /// How much of that it has been told to start.
    submitted: u32,
    hazards: Hazards,
    buffers: Vec<Buffer>,
    vacant: Vec<BufferId>,
    live_bytes: usize,
    peak_bytes: usize,
    limit: usize,
}

impl<'a> Memory<'a> {
    pub fn new(workspace: &'a mut Workspace, limit: usize) -> Self {
        let (pool, accelerator) = (&mut workspace.pool, workspace.accelerator.as_deref_mut());
        let (buffers, vacant) = Default::default();
        Memory {
            pool,
            algebraist: &mut workspace.algebraist,
            accelerator,
            unkept: &workspace.unkept,
            queued: 0,
            submitted: 0,
            hazards: Hazards::default(),
            buffers,
            vacant,
            live_bytes: 0,
            peak_bytes: 0,
            limit,
        }
    }

    pub fn has_accelerator(&self) -> bool {
        self.accelerator.is_some()
    }

    pub fn brake(&self) -> Option<Brake> {
        self.accelerator.as_ref()?.brake()
    }

    /// The accelerator, for one piece of work to be queued on it.
    pub fn queue(&mut self) -> Result<&mut dyn Accelerator, RunError> {
        if self.queued == MOST_QUEUED {
            self.settle()?;
        }
        self.queued += 1;
        Ok(self.accelerator())
    }

    /// Waits for what is queued, if anything is, and gives its failure.
    pub fn settle(&mut self) -> Result<(), RunError> {
        if std::mem::take(&mut self.queued) == 0 {
            return Ok(());
        }
        self.submitted = 0;
        let failure = self.accelerator().finish()?;
        self.with_hazards(|hazards, accelerator| hazards.settle(accelerator));
        match failure {
            None => Ok(()),
            Some(Failure { fault: STOPPED, .. }) => Err(Cause::Stopped.into()),
            Some(failure) => Err(Cause::Failed(failure).into()),
        }
    }

    pub fn submit(&mut self) -> Result<(), RunError> {
        if std::mem::replace(&mut self.submitted, self.queued) == self.queued {
            return Ok(());
        }
        Ok(self.accelerator().submit()?)
    }

    /// Comes before and after a loop. With [`Memory::end_turn`], it cuts the loop's work into batches that are alike.
    pub fn border_loop(&mut self, turns: u64) -> Result<(), RunError> {
        if turns >= FEW_TURNS { self.submit() } else { Ok(()) }
    }

    pub fn end_turn(&mut self, count: u64) -> Result<(), RunError> {
        let enough = if count % ROUND_TURNS == ROUND_TURNS - 1 { SHORT_BATCH } else { LONG_BATCH };
        if self.queued - self.submitted >= enough { self.submit() } else { Ok(()) }
    }

    /// Comes before any work, if there is to be a [`Memory::switch`].
    pub fn use_streams(&mut self) {
        self.hazards.watch();
    }

    pub fn switch(&mut self, stream: usize) -> Result<(), RunError> {
        self.submitted = self.queued;
        Ok(self.with_hazards(|hazards, accelerator| hazards.switch(accelerator, stream))?)
    }

    pub fn peak_bytes(&self) -> usize {
        self.peak_bytes
    }

    pub fn forget_peak(&mut self) {
        self.peak_bytes = self.live_bytes;
    }

    pub fn len(&self, id: BufferId) -> usize {
        self.buffers[id.0 as usize].len
    }

    /// A buffer with one holder and no memory yet.
    pub fn allocate(&mut self, len: usize, origin: Option<Origin>) -> Result<BufferId, RunError> {
        self.count(len).map_err(|error| RunError { origin, ..error })?;
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.buffers.push(Buffer::default());
            BufferId(self.buffers.len() as u32 - 1)
        });
        let buffer = self.buffer(id);
        (buffer.holders, buffer.len, buffer.origin, buffer.original) = (1, len, origin, None);
        Ok(id)
    }

    /// A buffer of the first `len` of somebody else's bytes, which lasts as long as the run.
    pub fn adopt(&mut self, bytes: Option<Arc<Bytes>>, len: usize) -> Result<BufferId, RunError> {
        let id = self.allocate(len, None)?;
        let buffer = self.buffer(id);
        buffer.host = bytes.filter(|_| len > 0);
        (buffer.is_fixed, buffer.is_lent) = (true, buffer.host.is_some());
        Ok(id)
    }

    /// The same for elements that an earlier run left on this accelerator.
    pub fn adopt_resident(&mut self, resident: &Resident) -> Result<BufferId, RunError> {
        let Resident { block, host, len, .. } = resident;
        assert!(Arc::ptr_eq(&block.home, self.unkept), "the array lies in another workspace");
        let id = self.adopt(host.clone(), *len)?;
        let buffer = self.buffer(id);
        (buffer.device, buffer.kept) = (Some(Block { address: block.address, capacity: *len }), Some(block.clone()));
        Ok(id)
    }

    /// Makes the buffer's memory on the accelerator, if it has any, outlive the run. Nothing may write it after this.
    pub fn keep(&mut self, id: BufferId) -> Option<(Arc<KeptBlock>, Option<Arc<Bytes>>)> {
        let home = self.unkept;
        let buffer = self.buffer(id);
        let address = buffer.device?.address;
        let block = buffer.kept.get_or_insert_with(|| Arc::new(KeptBlock { address, home: home.clone() }));
        Some((block.clone(), buffer.host.clone()))
    }

    /// A buffer of one element, on the host.
    pub fn scalar(&mut self, bits: u64, len: usize) -> Result<BufferId, RunError> {
        let block = self.pool.take(len)?;
        // SAFETY: the block is ours alone, and none is shorter than a word.
        unsafe { block.address().cast::<u64>().write(bits.to_le()) };
        match self.allocate(len, None) {
            Ok(id) => {
                self.buffer(id).host = Some(block);
                Ok(id)
            }
            Err(error) => {
                self.pool.give(block);
                Err(error)
            }
        }
    }

    /// Counts one more holder.
    pub fn retain(&mut self, id: Option<BufferId>) -> Option<BufferId> {
        id.inspect(|&id| self.buffer(id).holders += 1)
    }

    /// Counts one holder less.
    pub fn release(&mut self, id: Option<BufferId>) {
        let Some(id) = id else { return };
        let buffer = self.buffer(id);
        buffer.holders -= 1;
        if buffer.holders == 0 {
            self.live_bytes -= self.len(id);
            self.leave_host(id);
            self.leave_device(id);
            self.vacant.push(id);
        }
    }

    /// Makes the caller the only holder of the buffer, or else gives a copy of it. Either has at least `len` bytes.
    pub fn own(&mut self, id: BufferId, len: usize, origin: Origin) -> Result<Option<BufferId>, RunError> {
        let &mut Buffer { holders, len: old_len, is_fixed, original, device, .. } = self.buffer(id);
        if holders == 1 {
            return if len > old_len { self.lengthen(id, len).map(|()| None) } else { Ok(None) };
        }
        let copy = self.allocate(len.max(old_len), Some(origin))?;
        let filled = if is_fixed || original.is_some() {
            self.buffer(copy).original = original.or(Some(id));
            Ok(())
        } else if device.is_some() {
            self.copy_on_device(id, copy)
        } else {
            self.copy_on_host(id, copy)
        };
        filled.inspect_err(|_| self.release(Some(copy))).map(|()| Some(copy))
    }

    /// The bits of a scalar.
    pub fn bits(&mut self, id: BufferId) -> Result<u64, RunError> {
        let (address, len) = (self.on_host(id)?.address(), self.len(id));
        // SAFETY: the buffer has `len` bytes there, aligned for any element.
        Ok(unsafe {
            match len {
                0 => 0,
                1 => address.read().into(),
                2..4 => address.cast::<u16>().read().into(),
                4..8 => address.cast::<u32>().read().into(),
                _ => address.cast::<u64>().read(),
            }
        })
    }

    /// The buffer's memory on the host, which may be longer than the buffer.
    pub fn on_host(&mut self, id: BufferId) -> Result<&Arc<Bytes>, RunError> {
        if self.buffer(id).host.is_none() {
            self.bring_to_host(id).map_err(|error| self.blame(id, error))?;
        }
        Ok(self.buffer(id).host.as_ref().expect("the buffer was just brought to the host"))
    }

    pub fn host_address(&mut self, id: BufferId, is_written: bool) -> Result<*mut u8, RunError> {
        let block = self.on_host(id)?;
        let address = block.address();
        if !is_written {
            return Ok(address);
        }
        // A sink may have kept a value that shares the block.
        let is_ours = is_unshared(block);
        self.assert_writable(id);
        self.leave_device(id);
        if !is_ours {
            self.move_on_host(id, self.len(id))?;
            return self.on_host(id).map(|block| block.address());
        }
        Ok(address)
    }

    pub fn device_address(&mut self, id: BufferId, is_written: bool) -> Result<Address, RunError> {
        if self.buffer(id).device.is_none() {
            self.bring_to_device(id).map_err(|error| self.blame(id, error))?;
        }
        if is_written {
            self.assert_writable(id);
            self.leave_host(id);
        }
        self.touch(id, is_written)?;
        Ok(self.buffer(id).device.expect("the buffer was just brought to the accelerator").address)
    }

    fn buffer(&mut self, id: BufferId) -> &mut Buffer {
        &mut self.buffers[id.0 as usize]
    }

    fn accelerator(&mut self) -> &mut dyn Accelerator {
        self.accelerator.as_deref_mut().expect("the plan uses an accelerator, and the run has none")
    }

    fn with_hazards<T>(&mut self, work: impl FnOnce(&mut Hazards, &mut dyn Accelerator) -> T) -> T {
        work(&mut self.hazards, self.accelerator.as_deref_mut().expect("only an accelerator has streams"))
    }

    fn touch(&mut self, id: BufferId, is_written: bool) -> Result<(), DeviceError> {
        self.with_hazards(|hazards, accelerator| hazards.touch(accelerator, id.0 as usize, is_written))
    }

    fn assert_writable(&mut self, id: BufferId) {
        let &mut Buffer { holders, is_fixed, .. } = self.buffer(id);
        assert!(!is_fixed, "the plan writes an input or a constant");
        assert!(holders == 1, "the plan writes a buffer that {holders} slots hold");
    }

    /// Puts an error at the place that asked for the buffer.
    fn blame(&mut self, id: BufferId, error: RunError) -> RunError {
        RunError { origin: error.origin.or(self.buffer(id).origin), ..error }
    }

    fn count(&mut self, bytes: usize) -> Result<(), RunError> {
        match self.live_bytes.checked_add(bytes) {
            Some(total) if total <= self.limit => {
                (self.live_bytes, self.peak_bytes) = (total, self.peak_bytes.max(total));
                Ok(())
            }
            Some(_) => Err(Cause::OverLimit { bytes, held: self.live_bytes, limit: self.limit }.into()),
            None => Err(Cause::OutOfMemory { bytes }.into()),
        }
    }

    fn leave_host(&mut self, id: BufferId) {
        let buffer = self.buffer(id);
        if let Some(block) = buffer.host.take().filter(|_| !buffer.is_lent) {
            self.pool.give(block);
        }
    }

    fn leave_device(&mut self, id: BufferId) {
        let is_kept = self.buffer(id).kept.take().is_some();
        if let Some(block) = self.buffer(id).device.take().filter(|_| !is_kept) {
            self.with_hazards(|hazards, accelerator| hazards.release(accelerator, id.0 as usize, block.address));
        }
    }

    /// Gives the buffer a block of the pool, which nobody else has.
    fn place_on_host(&mut self, id: BufferId) -> Result<*mut u8, RunError> {
        let len = self.len(id);
        let address = self.buffers[id.0 as usize].host.insert(self.pool.take(len)?).address();
        if len == 0 {
            // SAFETY: the block is ours alone, and none is shorter than this.
            unsafe { address.cast::<[u8; 16]>().write(NOTHING) };
        }
        Ok(address)
    }

    fn place_on_device(&mut self, id: BufferId) -> Result<Address, RunError> {
        let capacity = self.len(id);
        let address = match self.accelerator().allocate(capacity) {
            Err(DeviceError::OutOfMemory { .. }) if self.hazards.has_lingering() => {
                self.settle()?;
                self.accelerator().allocate(capacity)?
            }
            outcome => outcome?,
        };
        self.buffer(id).device = Some(Block { address, capacity });
        self.touch(id, true)?;
        if capacity == 0 {
            self.queue()?.upload(&NOTHING, address)?;
        }
        Ok(address)
    }

    fn bring_to_host(&mut self, id: BufferId) -> Result<(), RunError> {
        let &mut Buffer { len, device, original, .. } = self.buffer(id);
        match (device, original) {
            (_, Some(original)) => self.copy_on_host(original, id),
            (Some(block), _) if len > 0 => {
                self.touch(id, false)?;
                // SAFETY: the new block is ours alone, and has `len` bytes.
                let target = unsafe { std::slice::from_raw_parts_mut(self.place_on_host(id)?, len) };
                // Asking for failures afterwards spares a second wait.
                let fetched = self.accelerator().download(block.address, target).map_err(RunError::from);
                // A fixed buffer outlives this execution, and must not be left half made.
                fetched.and_then(|()| self.settle()).inspect_err(|_| self.leave_host(id))
            }
            _ => self.place_on_host(id).map(drop),
        }
    }

    fn bring_to_device(&mut self, id: BufferId) -> Result<(), RunError> {
        if let Some(original) = self.buffer(id).original {
            return self.copy_on_device(original, id);
        }
        let (address, len) = (self.place_on_device(id)?, self.len(id));
        if let Some(source) = self.buffer(id).host.clone().filter(|_| len > 0) {
            // A fixed buffer outlives this execution, and must not be left half made.
            let sent = self.queue().and_then(|accelerator| Ok(accelerator.upload(&source[..len], address)?));
            sent.inspect_err(|_| self.leave_device(id))?;
            if self.buffer(id).is_fixed {
                self.with_hazards(|hazards, accelerator| hazards.publish(accelerator, id.0 as usize))?;
            }
        }
        Ok(())
    }

    /// `to` has no memory yet, and is at least as long as `from`.
    fn copy_on_host(&mut self, from: BufferId, to: BufferId) -> Result<(), RunError> {
        let (source, target) = (self.on_host(from)?.address(), self.place_on_host(to)?);
        // SAFETY: the new block is ours alone, and both are long enough.
        unsafe { target.copy_from_nonoverlapping(source, self.len(from)) };
        self.buffer(to).original = None;
        Ok(())
    }

    /// `to` has no memory yet, and is at least as long as `from`.
    fn copy_on_device(&mut self, from: BufferId, to: BufferId) -> Result<(), RunError> {
        let (source, target, len) = (self.device_address(from, false)?, self.place_on_device(to)?, self.len(from));
        if len > 0 {
            self.queue()?.copy(source, target, len)?;
        }
        self.buffer(to).original = None;
        Ok(())
    }

    /// A block that is outgrown at least doubles, so that growing a little at a time takes linear time in all.
    fn lengthen(&mut self, id: BufferId, len: usize) -> Result<(), RunError> {
        let old_len = self.len(id);
        let capacity = len.max(old_len.saturating_mul(2));
        if self.buffer(id).host.as_ref().is_some_and(|block| block.len() < len) {
            self.move_on_host(id, capacity).or_else(|_| self.move_on_host(id, len))?;
        }
        if self.buffer(id).device.is_some_and(|block| block.capacity < len) {
            self.move_on_device(id, capacity, len)?;
        }
        self.count(len - old_len)?;
        self.buffer(id).len = len;
        Ok(())
    }

    fn move_on_host(&mut self, id: BufferId, capacity: usize) -> Result<(), RunError> {
        let (source, block) = (self.on_host(id)?.address(), self.pool.take(capacity)?);
        // SAFETY: the new block is ours alone, and neither is shorter than this.
        unsafe { block.address().copy_from_nonoverlapping(source, self.len(id).max(NOTHING.len())) };
        self.leave_host(id);
        self.buffer(id).host = Some(block);
        Ok(())
    }

    fn move_on_device(&mut self, id: BufferId, wanted: usize, needed: usize) -> Result<(), RunError> {
        let (source, len) = (self.device_address(id, false)?, self.len(id));
        let accelerator = self.queue()?;
        let mut allocate = |capacity| accelerator.allocate(capacity).map(|address| Block { address, capacity });
        let block = allocate(wanted).or_else(|_| allocate(needed))?;
        let copied = if len > 0 { accelerator.copy(source, block.address, len) } else { Ok(()) };
        self.leave_device(id);
        self.buffer(id).device = Some(block);
        Ok(copied.and(self.touch(id, true))?)
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        for id in (0..self.buffers.len() as u32).map(BufferId) {
            self.leave_host(id);
            self.leave_device(id);
        }
        if self.hazards.has_lingering() {
            self.with_hazards(|hazards, accelerator| hazards.settle(accelerator));
        }
    }
}
