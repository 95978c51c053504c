//! How a kernel reports its lowest failing item.

use crate::cuda::Memory;
use crate::cuda::log::{unlogged, with_log};
use crate::ir::TrapSite;
use crate::{Device, Result};

const NO_TRAP: u64 = u64::MAX;

/// A word in device memory, which kernels lower by `atomicMin` to `item << TrapSite::BITS | site`.
pub(crate) struct TrapWord {
    address: u64,
    /// It has none if it is that of a loop, which reads it after many steps.
    own: Option<Memory>,
}

impl TrapWord {
    pub(super) const NONE: Self = Self { address: 0, own: None };

    /// For kernels that cannot trap, it takes no memory and reading it does not wait.
    pub(crate) fn new(device: &Device, can_trap: bool) -> Result<Self> {
        if !can_trap {
            return Ok(Self::NONE);
        }
        let of_loop = with_log(device.gpu()?, |log| {
            log.seen.can_trap = true;
            log.trap_word
        });
        of_loop
            .flatten()
            .map_or_else(|| Self::own(device), |address| Ok(Self { address, own: None }))
    }

    /// One that is never a loop's.
    pub(crate) fn own(device: &Device) -> Result<Self> {
        let memory = device.scratch(size_of::<u64>())?;
        let word = Self { address: memory.address(), own: Some(memory) };
        word.clear().map(|()| word)
    }

    /// Forgets any trap.
    pub(super) fn clear(&self) -> Result<()> {
        self.own.iter().try_for_each(|word| word.write(0, &NO_TRAP.to_le_bytes()))
    }

    pub(crate) fn address(&self) -> u64 {
        self.address
    }

    /// Waits for the queued kernels, and gives the lowest item that trapped and the site's number.
    pub(super) fn read(&self) -> Result<Option<(u64, u32)>> {
        let Some(memory) = &self.own else { return Ok(None) };
        let mut bytes = [0; size_of::<u64>()];
        unlogged(|| memory.read(0, &mut bytes))?;
        Ok(trap_in(u64::from_le_bytes(bytes)))
    }
}

/// The item and the site's number in such a word, unless it is still all ones.
pub(crate) fn trap_in(word: u64) -> Option<(u64, u32)> {
    let site = (word % (1 << TrapSite::BITS)) as u32;
    (word != NO_TRAP).then_some((word >> TrapSite::BITS, site))
}
