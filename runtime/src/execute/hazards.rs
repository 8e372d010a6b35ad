//! Keeps work on several streams in order wherever it touches the same buffer.
//!
//! A stream's work comes in numbered *stretches*, each ended by a mark. A buffer remembers the last stretch of each
//! stream that wrote it or used it, and a stream waits only for marks that it has not waited for already.

use crate::device::{Accelerator, Address, DeviceError, STREAMS};

/// A stretch of each stream, or 0 for none.
type Clock = [u64; STREAMS];

#[derive(Clone, Copy, Default)]
struct Uses {
    written: Clock,
    touched: Clock,
}

#[derive(Default)]
pub struct Hazards {
    /// Until a second stream is used, there is nothing to remember.
    is_watching: bool,
    current: usize,
    /// The stretches that have ended. Only the current stream has work beyond its own.
    ended: Clock,
    /// For each stream, the stretches that its further work is sure to follow.
    follows: [Clock; STREAMS],
    /// By buffer.
    uses: Vec<Uses>,
    /// Blocks that no buffer needs, but that another stream may still be using.
    lingering: Vec<Address>,
}

impl Hazards {
    /// Must be called while the accelerator is idle, before any [`Hazards::switch`].
    pub fn watch(&mut self) {
        self.is_watching = true;
    }

    /// Ends the current stretch. Further work goes to `stream`, which may be the same one.
    pub fn switch(&mut self, accelerator: &mut dyn Accelerator, stream: usize) -> Result<(), DeviceError> {
        accelerator.switch(self.ended[self.current] + 1, stream)?;
        self.ended[self.current] += 1;
        self.current = stream;
        Ok(())
    }

    /// Lets other streams use a buffer that has just been uploaded without waiting for the work that follows.
    pub fn publish(&mut self, accelerator: &mut dyn Accelerator, buffer: usize) -> Result<(), DeviceError> {
        if !self.is_watching {
            return Ok(());
        }
        // Other buffers may have been touched for work that is still to be queued.
        let (current, open) = (self.current, self.ended[self.current] + 1);
        for (_, Uses { written, touched }) in self.uses.iter_mut().enumerate().filter(|(other, _)| *other != buffer) {
            [written, touched].into_iter().for_each(|clock| clock[current] += u64::from(clock[current] == open));
        }
        self.switch(accelerator, current)
    }

    /// Comes before work that reads or writes the buffer.
    pub fn touch(&mut self, accelerator: &mut dyn Accelerator, buffer: usize, writes: bool) -> Result<(), DeviceError> {
        if !self.is_watching {
            return Ok(());
        }
        if self.uses.len() <= buffer {
            self.uses.resize(buffer + 1, Uses::default());
        }
        let (uses, current) = (self.uses[buffer], self.current);
        for (stream, stretch) in self.not_followed(if writes { uses.touched } else { uses.written }) {
            accelerator.wait_for(stream, stretch)?;
            self.follows[current][stream] = stretch;
        }
        let (uses, open) = (&mut self.uses[buffer], self.ended[current] + 1);
        uses.touched[current] = open;
        if writes {
            uses.written[current] = open;
        }
        Ok(())
    }

    /// Gives up the buffer's block, at once if only the current stream can still be using it.
    pub fn release(&mut self, accelerator: &mut dyn Accelerator, buffer: usize, block: Address) {
        let uses = self.uses.get_mut(buffer).map(std::mem::take);
        match uses.and_then(|uses| self.not_followed(uses.touched).next()) {
            Some(_) => self.lingering.push(block),
            None => accelerator.release(block),
        }
    }

    pub fn has_lingering(&self) -> bool {
        !self.lingering.is_empty()
    }

    /// Notes that every stream has finished. The current stretch stays open, as its buffers may be awaiting their work.
    pub fn settle(&mut self, accelerator: &mut dyn Accelerator) {
        if self.is_watching {
            self.follows = [self.ended; STREAMS];
            self.lingering.drain(..).for_each(|block| accelerator.release(block));
        }
    }

    /// The stretches of other streams that the current one might overtake.
    fn not_followed(&self, stretches: Clock) -> impl Iterator<Item = (usize, u64)> + use<> {
        let (current, follows) = (self.current, self.follows[self.current]);
        stretches
            .into_iter()
            .enumerate()
            .filter(move |&(stream, stretch)| stream != current && stretch > follows[stream])
    }
}
