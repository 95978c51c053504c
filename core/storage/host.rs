//! Host allocations that fail with an error, never an abort.

use std::path::Path;

use bytemuck::Zeroable;

use super::available::available_bytes;
use crate::{Error, ErrorKind, Result};

/// From this size on, filling an allocation takes far longer than asking whether it fits.
const WORTH_CHECKING: usize = 256 << 20;

/// `len` zeros.
pub(crate) fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    allocate(len, || bytemuck::allocation::try_zeroed_vec(len).ok())
}

/// An empty vector with room for `len` items.
pub(crate) fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    allocate(len, || items.try_reserve_exact(len).ok().map(|()| items))
}

fn allocate<T>(len: usize, attempt: impl FnOnce() -> Option<Vec<T>>) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    // Linux grants more memory than it has, and kills the process that then touches it.
    let is_too_much = cfg!(target_os = "linux")
        && bytes >= WORTH_CHECKING
        && available_bytes(Path::new("/proc")).is_some_and(|available| bytes as u64 > available);
    let items = (!is_too_much).then(attempt).flatten().ok_or_else(|| out_of_memory::<T>(len))?;
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(items.as_ptr().cast(), bytes);
    Ok(items)
}

/// Faulting in fresh memory 4 KiB at a time takes several times as long as filling it.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(start: *const u8, bytes: usize) {
    use rustix::mm::{Advice, madvise};

    const HUGE_PAGE: usize = 2 << 20;
    if bytes >= 2 * HUGE_PAGE {
        let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
        let (first, len) = (start.wrapping_add(skipped), (bytes - skipped) / HUGE_PAGE * HUGE_PAGE);
        // SAFETY: the pages lie within one allocation, and this advice changes none of their bytes.
        let _ = unsafe { madvise(first.cast_mut().cast(), len, Advice::LinuxHugepage) };
    }
}

fn out_of_memory<T>(len: usize) -> Error {
    let bytes = len as u128 * size_of::<T>() as u128;
    let message = format!(
        "the host has no room for {bytes} more bytes; drop arrays that are no longer needed, or \
         work in smaller parts"
    );
    Error::new(ErrorKind::OutOfMemory, message)
}
