//! A GPU as the rest of the library sees it: pooled memory, cached modules and one queue of work.

use std::collections::HashMap;
use std::mem;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::cache::Key;
use super::driver::{Driver, LaunchConfig, Loaded, Rows, Streams};
use super::log::{Command, Log, is_dry, with_log};
use super::nvrtc::entries::{self, Entry};
use super::pool::{Block, Pool};
use super::staging::{PinnedPool, Staging};
use super::{Limits, dump};
use crate::hook::Hook;
use crate::sync::lock;
use crate::{Error, ErrorKind, KernelReport, Result, explain};

/// CUDA allows a thread 512 KiB of local memory, and keeps a little of that for itself.
const MOST_LOCAL_BYTES: usize = 511 << 10;

/// One open GPU. All its work is in one queue, so memory that is dropped can be handed out again
/// at once: its next use is queued after its last.
pub(crate) struct Gpu {
    id: u64,
    name: String,
    limits: Limits,
    pub(super) driver: Box<dyn Driver>,
    pool: Mutex<Pool>,
    pinned: PinnedPool,
    modules: Mutex<HashMap<Key, Arc<Slot>>>,
    pub(crate) compilations: Mutex<Hook<u64>>,
    /// The most that any kernel reserves for local arrays, which the driver does not give back.
    local_bytes: AtomicUsize,
}

/// Each module has a lock of its own, so that it is compiled once and holds up no other.
type Slot = Mutex<Option<Arc<Module>>>;

/// Compiled source, loaded on one GPU.
pub(crate) struct Module(Vec<Function>);

/// One kernel of a [`Module`]. Only the GPU that loaded it can launch it.
pub(crate) struct Function {
    pub(super) handle: u64,
    entry: Entry,
    compile_time: Option<Duration>,
}

/// Bytes on a GPU. The library's own return to the pool on drop, which is safe while queued work uses them.
pub(crate) struct Memory {
    gpu: Arc<Gpu>,
    hold: Hold,
    bytes: usize,
}

enum Hold {
    /// There are no bytes.
    Nothing,
    Pooled(Block),
    /// The user's, at this address.
    Borrowed(u64),
    /// At this address, for as long as the owner lives. It is written only if it `is_writable`.
    Kept {
        address: u64,
        is_writable: bool,
        _owner: Box<dyn Send + Sync>,
    },
}

impl Gpu {
    /// The pool keeps at most `pool_bytes` idle. With 0, every allocation has its exact size.
    pub(crate) fn new(
        name: String,
        limits: Limits,
        pool_bytes: usize,
        driver: Box<dyn Driver>,
    ) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            name,
            limits,
            driver,
            pool: Mutex::new(Pool::new(pool_bytes)),
            pinned: PinnedPool::default(),
            modules: Mutex::default(),
            compilations: Mutex::new(Hook::NONE),
            local_bytes: AtomicUsize::new(0),
        }
    }

    /// A number that no other `Gpu` of this process has had or will have.
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Memory with unspecified contents.
    pub(crate) fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Memory> {
        if bytes == 0 {
            return Ok(Memory { gpu: Arc::clone(self), hold: Hold::Nothing, bytes });
        }
        if let Some(block) = self.take(bytes)? {
            return Ok(Memory { gpu: Arc::clone(self), hold: Hold::Pooled(block), bytes });
        }
        let local = match self.local_bytes.load(Ordering::Relaxed) {
            0 => String::new(),
            local => format!(" and up to {local} that its kernels' local arrays reserve"),
        };
        let (name, held) = (&self.name, lock(&self.pool).usage().held_bytes);
        let message = format!(
            "{name} has no room for {bytes} more bytes, beside the {held} that this program's \
             arrays hold{local}; drop arrays that are no longer needed, or work in smaller parts"
        );
        Err(Error::new(ErrorKind::OutOfMemory, message))
    }

    /// A block from the loop that this thread is in, or else from the pool.
    fn take(&self, bytes: usize) -> Result<Option<Block>> {
        if let Some(block) = with_log(self, |log| log.take(bytes)).flatten() {
            return Ok(Some(block));
        }
        let from_pool = || lock(&self.pool).take(&*self.driver, bytes);
        let block = from_pool()?;
        match &block {
            Some(block) => drop(with_log(self, |log| log.add(block.address, bytes))),
            None if with_log(self, |log| log.is_keeping()) == Some(true) => {
                with_log(self, |log| log.give_up("the GPU has no room for a graph's memory"));
                return from_pool();
            }
            None => {}
        }
        Ok(block)
    }

    pub(super) fn give_back(&self, block: Block) {
        lock(&self.pool).give(&*self.driver, block);
    }

    /// Memory that the user holds, and keeps.
    pub(crate) fn borrow(self: &Arc<Self>, address: u64, bytes: usize) -> Result<Memory> {
        self.check_reach(address, bytes)?;
        Ok(Memory { gpu: Arc::clone(self), hold: Hold::Borrowed(address), bytes })
    }

    fn check_reach(&self, address: u64, bytes: usize) -> Result<()> {
        let ends = [address, address.saturating_add((bytes as u64).saturating_sub(1))];
        for end in ends.into_iter().filter(|_| bytes > 0) {
            if end == 0 || !self.driver.can_reach(end)? {
                let message = format!(
                    "the {bytes} bytes at {address:#x} are not memory that {} can use; allocate \
                     them on that GPU's primary context",
                    self.name
                );
                return Err(Error::new(ErrorKind::InvalidArgument, message));
            }
        }
        Ok(())
    }

    /// Gives the pool's idle memory back to the driver, which waits for queued work.
    pub(crate) fn release_idle(&self) {
        lock(&self.pool).release(&*self.driver);
    }

    /// A pinned staging buffer, if one is idle or can be made.
    pub(crate) fn pinned(&self) -> Option<Staging<'_>> {
        self.pinned.take(&*self.driver)
    }

    /// The module of `source`, compiled only if no cache has it. `name` is for people to read.
    pub(crate) fn load(&self, name: &str, source: &str, entries: &[&str]) -> Result<Arc<Module>> {
        let key = Key::new([source].iter().chain(entries));
        let slot = Arc::clone(lock(&self.modules).entry(key).or_default());
        let mut slot = lock(&slot);
        if let Some(module) = &*slot {
            return Ok(Arc::clone(module));
        }
        dump(name, source);
        let clock = Instant::now();
        let Loaded { functions, compiled, log } =
            self.with_room(|| self.driver.load(name, source, entries))?;
        let (time, known) = (clock.elapsed(), entries::parse(&log));
        lock(&self.compilations).record(|count| *count += u64::from(compiled));
        log::info!("{} `{name}` in {time:.0?}", if compiled { "compiled" } else { "loaded" });
        known.iter().try_for_each(|one| self.check_local_arrays(name, one.stack_bytes as usize))?;
        let describe = |(handle, &name): (u64, &&str)| {
            let found = known.iter().find(|entry| entry.name == name).cloned();
            let entry = found.unwrap_or(Entry { name: name.to_owned(), ..Entry::default() });
            let Entry { registers, spill_bytes, .. } = entry;
            log::debug!("{name}: {registers} registers, {spill_bytes} bytes of spills");
            Function { handle, entry, compile_time: compiled.then_some(time) }
        };
        let module = Module(functions.into_iter().zip(entries).map(describe).collect());
        Ok(Arc::clone(slot.insert(Arc::new(module))))
    }

    /// The driver reserves a kernel's local memory for every thread that the GPU can hold, however
    /// few are launched. An eighth of the GPU's memory is left for the context and for arrays.
    fn check_local_arrays(&self, name: &str, bytes: usize) -> Result<()> {
        let threads = (self.limits.sm_count * self.limits.threads_per_sm) as usize;
        let most = MOST_LOCAL_BYTES.min(self.driver.total_bytes() / 8 * 7 / threads);
        if bytes <= most {
            self.local_bytes.fetch_max(bytes * threads, Ordering::Relaxed);
            return Ok(());
        }
        let message = format!(
            "the local arrays of `{name}` take {bytes} bytes, and a thread has at most {most} on \
             {}, where the driver reserves them for each of {threads} resident threads; split the \
             work between items, or pass data as a table",
            self.name
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// Queues a kernel. `arguments` are the members of its one parameter.
    pub(crate) fn launch(
        &self,
        function: &Function,
        launch: LaunchConfig,
        arguments: &[u64],
    ) -> Result<()> {
        if launch.blocks == 0 {
            return Ok(());
        }
        function.explain(launch, 1);
        self.with_room(|| self.driver.launch(function.handle, launch, arguments))
    }

    /// How many blocks of such a launch the GPU can hold at once, whatever `launch.blocks` is.
    pub(crate) fn blocks_at_once(&self, function: &Function, launch: LaunchConfig) -> Result<u32> {
        if launch.shared_bytes > self.limits.most_shared_per_block {
            return Ok(0);
        }
        let each = self.driver.blocks_per_sm(function.handle, launch)?;
        Ok(each.saturating_mul(self.limits.sm_count))
    }

    /// Like [`launch`](Self::launch), for an entry that calls `grid_barrier`. If its blocks cannot
    /// all run together, it queues nothing and gives `false`. A GPU that is shared may refuse even
    /// fewer than [`blocks_at_once`](Self::blocks_at_once).
    pub(crate) fn launch_cooperative(
        &self,
        function: &Function,
        launch: LaunchConfig,
        arguments: &[u64],
    ) -> Result<bool> {
        if launch.blocks > self.blocks_at_once(function, launch)? {
            return Ok(false);
        } else if launch.blocks <= 1 {
            return self.launch(function, launch, arguments).map(|()| true);
        }
        let is_queued = self.limits.has_cooperative_launch
            && self
                .with_room(|| self.driver.launch_cooperative(function.handle, launch, arguments))?;
        if is_queued {
            function.explain(launch, 1);
        }
        Ok(is_queued)
    }

    /// Code and threads' local arrays take device memory too, which the pool may be keeping idle.
    fn with_room<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                self.release_idle();
                attempt()
            }
            outcome => outcome,
        }
    }

    /// See [`Driver::has_conditionals`].
    pub(crate) fn has_conditionals(&self) -> bool {
        self.driver.has_conditionals()
    }

    /// Waits for all queued work.
    pub(crate) fn synchronize(&self) -> Result<()> {
        with_log(self, |log| {
            log.give_up("a call is long, or of unknown length, and is waited for")
        });
        self.driver.synchronize()
    }
}

/// Sharing with code that has streams of its own.
#[cfg_attr(not(feature = "python"), allow(dead_code, reason = "only Python names streams"))]
impl Gpu {
    /// Memory that is only read, and lasts until its `owner` is dropped. That must then see to it that
    /// queued work is not disturbed.
    pub(crate) fn read_only(
        self: &Arc<Self>,
        address: u64,
        bytes: usize,
        owner: Box<dyn Send + Sync>,
    ) -> Result<Memory> {
        self.check_reach(address, bytes)?;
        let hold = Hold::Kept { address, is_writable: false, _owner: owner };
        Ok(Memory { gpu: Arc::clone(self), hold, bytes })
    }

    /// See [`Driver::handles`].
    pub(crate) fn handles(&self) -> Option<(usize, u64)> {
        self.driver.handles()
    }

    /// See [`Driver::follow`].
    pub(crate) fn follow(&self, others: Streams) -> Result<()> {
        self.driver.follow(others)
    }

    /// See [`Driver::precede`].
    pub(crate) fn precede(&self, others: Streams) -> Result<()> {
        self.driver.precede(others)
    }
}

#[cfg(feature = "testing")]
impl Gpu {
    pub(crate) fn usage(&self) -> super::pool::Usage {
        lock(&self.pool).usage()
    }

    /// Gives idle memory back to the driver, and counts the peak anew.
    pub(crate) fn reset_peak(&self) {
        lock(&self.pool).reset_peak(&*self.driver);
    }

    pub(crate) fn modules(&self) -> usize {
        lock(&self.modules).len()
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Gpu {}

impl Drop for Gpu {
    fn drop(&mut self) {
        self.release_idle();
    }
}

impl Module {
    pub(crate) fn function(&self, entry: usize) -> Result<&Function> {
        let missing = || Error::internal("a launch names an entry that this device has not loaded");
        self.0.get(entry).ok_or_else(missing)
    }
}

impl Function {
    pub(crate) fn spill_bytes(&self) -> u32 {
        self.entry.spill_bytes
    }

    pub(super) fn explain(&self, launch: LaunchConfig, launches: u64) {
        let entry = &self.entry;
        explain::launch(std::ptr::from_ref(self).addr(), || KernelReport {
            name: entry.name.clone(),
            launches,
            blocks: launch.blocks,
            threads: launch.threads,
            shared_bytes: entry.shared_bytes + launch.shared_bytes,
            registers: entry.registers,
            spill_bytes: entry.spill_bytes,
            compile_time: self.compile_time,
        });
    }
}

impl Memory {
    /// Where the bytes start, or 0 if there are none.
    pub(crate) fn address(&self) -> u64 {
        match self.hold {
            Hold::Nothing => 0,
            Hold::Pooled(Block { address, .. })
            | Hold::Borrowed(address)
            | Hold::Kept { address, .. } => address,
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn is_borrowed(&self) -> bool {
        matches!(self.hold, Hold::Borrowed(_) | Hold::Kept { .. })
    }

    pub(crate) fn is_read_only(&self) -> bool {
        matches!(self.hold, Hold::Kept { is_writable: false, .. })
    }

    /// The library's own memory, for an array that lies as a borrowed one does and is treated as one.
    pub(crate) fn into_borrowed(self) -> Self {
        let (gpu, address, bytes) = (Arc::clone(&self.gpu), self.address(), self.bytes);
        Self { gpu, hold: Hold::Kept { address, is_writable: true, _owner: Box::new(self) }, bytes }
    }

    /// Copies `bytes` to `offset`, after all queued work.
    pub(crate) fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.write_rows(one_row(offset, bytes.len()), bytes)
    }

    /// Waits for all queued work, and fills `bytes` from `offset`.
    pub(crate) fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.read_rows(one_row(offset, bytes.len()), bytes)
    }

    /// Like [`write`](Self::write), for rows that start at an offset.
    pub(crate) fn write_rows(&self, rows: Rows, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let rows = self.locate(&self.gpu, rows, bytes.len())?;
        with_log(&self.gpu, |log| {
            let each = rows.starts().zip(bytes.chunks(rows.width));
            each.for_each(|(start, row)| log.push_write(start, row));
        });
        if is_dry(&self.gpu) { Ok(()) } else { self.gpu.driver.write(rows, bytes) }
    }

    /// Like [`read`](Self::read), for rows that start at an offset.
    pub(crate) fn read_rows(&self, rows: Rows, bytes: &mut [u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        with_log(&self.gpu, Log::note_read);
        self.gpu.driver.read(self.locate(&self.gpu, rows, bytes.len())?, bytes)
    }

    /// Queues a copy of `range` in `from` to `offset`. The two must not overlap.
    pub(crate) fn copy_from(&self, offset: usize, from: &Self, range: Range<usize>) -> Result<()> {
        let bytes = range.len();
        if bytes == 0 {
            return Ok(());
        }
        let to = self.locate(&self.gpu, one_row(offset, bytes), bytes)?;
        let from = from.locate(&self.gpu, one_row(range.start, bytes), bytes)?;
        let (to, from) = (to.start, from.start);
        with_log(&self.gpu, |log| log.push(|| Command::Copy { to, from, bytes }));
        if is_dry(&self.gpu) { Ok(()) } else { self.gpu.driver.copy(to, from, bytes) }
    }

    /// Turns an offset into an address on `gpu`, having checked that `bytes` in such rows are in bounds.
    fn locate(&self, gpu: &Gpu, rows: Rows, bytes: usize) -> Result<Rows> {
        let whole = bytes.is_multiple_of(rows.width) && rows.width <= rows.pitch;
        let end = || {
            let last = (bytes / rows.width - 1) as u128;
            u128::from(rows.start) + last * rows.pitch as u128 + rows.width as u128
        };
        if *self.gpu != *gpu || !whole || end() > self.bytes as u128 {
            return Err(Error::internal("a copy reaches outside its allocation"));
        }
        Ok(Rows { start: self.address() + rows.start, ..rows })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        match mem::replace(&mut self.hold, Hold::Nothing) {
            Hold::Nothing | Hold::Kept { .. } => {}
            Hold::Pooled(block) => {
                let mut block = Some(block);
                with_log(&self.gpu, |log| log.give(&mut block, self.bytes));
                block.into_iter().for_each(|block| self.gpu.give_back(block));
            }
            // The user may free it next. A broken context is the next call's to report.
            Hold::Borrowed(_) => drop(self.gpu.synchronize()),
        }
    }
}

fn one_row(offset: usize, bytes: usize) -> Rows {
    Rows { start: offset as u64, width: bytes, pitch: bytes }
}
