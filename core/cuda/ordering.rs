//! Orders the library's stream and those of other code, on the GPU and with no wait on the host.

use std::ptr;

use cudarc::driver::sys::{CUcontext, CUevent, CUevent_flags, CUstream};

use super::driver::Streams;
use super::libcuda::{ContextEvent, Libcuda, Status};
use crate::Result;

/// A wait is for what the event held when the wait was queued, so one event serves for all.
/// The context must be current wherever this is used.
pub(super) struct Ordering {
    cuda: &'static Libcuda,
    context: CUcontext,
    own: CUstream,
    event: CUevent,
    /// Without these, only the host can wait for all streams, or hold them all back.
    context_events: Option<[ContextEvent; 2]>,
}

impl Ordering {
    /// The `context` and its stream `own` must outlive it.
    pub(super) fn new(cuda: &'static Libcuda, context: CUcontext, own: CUstream) -> Result<Self> {
        let (mut event, flags) = (ptr::null_mut(), CUevent_flags::CU_EVENT_DISABLE_TIMING as u32);
        // SAFETY: the context is current, and `event` outlives the call.
        cuda.check("create an event", unsafe { (cuda.cuEventCreate)(&mut event, flags) })?;
        Ok(Self { cuda, context, own, event, context_events: cuda.context_events() })
    }

    pub(super) fn follow(&self, others: Streams) -> Result<()> {
        match (others, self.context_events) {
            (Streams::One(other), _) => self.chain(stream(other), self.own),
            (Streams::All, Some([record, _])) => {
                // SAFETY: the context and the event are live.
                self.check(unsafe { record(self.context, self.event) })?;
                self.wait(self.own)
            }
            // SAFETY: the context is current.
            (Streams::All, None) => self.check(unsafe { (self.cuda.cuCtxSynchronize)() }),
        }
    }

    pub(super) fn precede(&self, others: Streams) -> Result<()> {
        match (others, self.context_events) {
            (Streams::One(other), _) => self.chain(self.own, stream(other)),
            (Streams::All, Some([_, wait])) => {
                self.record(self.own)?;
                // SAFETY: the context and the event are live.
                self.check(unsafe { wait(self.context, self.event) })
            }
            (Streams::All, None) => {
                // SAFETY: the stream is live.
                self.check(unsafe { (self.cuda.cuStreamSynchronize)(self.own) })
            }
        }
    }

    fn chain(&self, earlier: CUstream, later: CUstream) -> Result<()> {
        if earlier == later { Ok(()) } else { self.record(earlier).and_then(|()| self.wait(later)) }
    }

    fn record(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the event is live, and so is any stream that a driver is given.
        self.check(unsafe { (self.cuda.cuEventRecord)(self.event, stream) })
    }

    fn wait(&self, stream: CUstream) -> Result<()> {
        // SAFETY: as for `record`.
        self.check(unsafe { (self.cuda.cuStreamWaitEvent)(stream, self.event, 0) })
    }

    fn check(&self, status: Status) -> Result<()> {
        self.cuda.check("order its stream and another", status)
    }
}

impl Drop for Ordering {
    fn drop(&mut self) {
        // SAFETY: the event is this value's own, and is not used again.
        unsafe { (self.cuda.cuEventDestroy_v2)(self.event) };
    }
}

fn stream(handle: u64) -> CUstream {
    ptr::with_exposed_provenance_mut(handle as usize)
}
