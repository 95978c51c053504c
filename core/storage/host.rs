//! Host allocations that fail with an error, never an abort.

use bytemuck::Zeroable;
use sysinfo::System;

use crate::{Error, ErrorKind, Result};

/// From this size on, filling an allocation takes far longer than asking whether it fits.
const WORTH_CHECKING: usize = 256 << 20;

/// `len` zeros.
pub(crate) fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    check_available::<T>(len)?;
    bytemuck::allocation::try_zeroed_vec(len).map_err(|()| out_of_memory::<T>(len))
}

/// An empty vector with room for `len` items.
pub(crate) fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    check_available::<T>(len)?;
    let mut items = Vec::new();
    items.try_reserve_exact(len).map_err(|_| out_of_memory::<T>(len))?;
    Ok(items)
}

/// Linux grants more memory than it has, and kills the process that then touches it.
fn check_available<T>(len: usize) -> Result<()> {
    let bytes = len.saturating_mul(size_of::<T>());
    if cfg!(target_os = "linux")
        && bytes >= WORTH_CHECKING
        && available_bytes().is_some_and(|available| bytes as u64 > available)
    {
        return Err(out_of_memory::<T>(len));
    }
    Ok(())
}

fn available_bytes() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    if system.total_memory() == 0 {
        return None;
    }
    let in_container = system
        .cgroup_limits()
        .map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    Some(system.available_memory().min(in_container).saturating_add(system.free_swap()))
}

fn out_of_memory<T>(len: usize) -> Error {
    let bytes = len as u128 * size_of::<T>() as u128;
    let message = format!(
        "the host has no room for {bytes} more bytes; drop arrays that are no longer needed, or \
         work in smaller parts"
    );
    Error::new(ErrorKind::OutOfMemory, message)
}
