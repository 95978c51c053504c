//! What lets a tape keep an array as it was, and tell which arrays vary.

use std::sync::{Arc, OnceLock};

use super::{ArrayId, Place, Storage};
use crate::Result;

/// Says that an array's present items are this variable of a tape.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub(crate) tape: u64,
    pub(crate) variable: usize,
}

impl Storage {
    /// The size of its memory.
    pub(crate) fn bytes(&self) -> usize {
        match &self.place {
            Place::Host(words) => size_of_val::<[u64]>(words),
            Place::Gpu(memory) => memory.bytes(),
        }
    }

    /// The items as they are now. Whoever writes to this array or to that must [`unshare`](Self::unshare) it first.
    pub(crate) fn snapshot(&self) -> Result<Self> {
        if self.is_borrowed() { self.in_new_memory() } else { Ok(self.share()) }
    }

    /// The same as another array, for one that may come to differ.
    pub(crate) fn fork(&self) -> Result<Self> {
        Ok(Self { id: ArrayId::new(), changes: OnceLock::new(), ..self.snapshot()? })
    }

    /// Moves the items to memory of their own, if a snapshot has them too, or if they are another program's and read-only.
    pub(crate) fn unshare(&mut self) -> Result<()> {
        if let Place::Gpu(memory) = &mut self.place
            && memory.is_read_only()
        {
            let own = self.device.scratch(memory.bytes())?;
            own.copy_from(0, memory, 0..memory.bytes())?;
            *memory = own.into_borrowed().into();
        }
        let handles = match &self.place {
            Place::Host(words) => Arc::strong_count(words),
            Place::Gpu(memory) => Arc::strong_count(memory),
        };
        if handles > 1 && !self.is_borrowed() {
            *self = self.in_new_memory()?;
        }
        Ok(())
    }

    fn in_new_memory(&self) -> Result<Self> {
        let mut copy = Self { place: Place::new(&self.device, self.bytes())?, ..self.share() };
        copy.copy_bytes(0, self, 0..self.bytes()).map(|()| copy)
    }
}
