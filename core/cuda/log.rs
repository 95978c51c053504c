//! Watches what one thread asks of a GPU in the steps of a loop, so that those can be replayed with no host.
//!
//! The work is queued as usual. Other threads are not watched, and cannot get the memory that it names.

use std::cell::RefCell;
use std::sync::Arc;

use super::Gpu;
use super::arena::Arena;
use super::graph::Node;
use super::parts::Part;
use super::pool::Block;
use crate::pool;

/// The most that a step may queue, write from the host at once, and take beside the memory that it starts with.
const MOST_COMMANDS: usize = 1024;
const MOST_WRITTEN: usize = 1 << 20;
const MOST_BYTES: usize = 192 << 20;

thread_local! {
    static OPEN: RefCell<Option<Box<Log>>> = const { RefCell::new(None) };
}

/// Why steps are not replayed, as the end of a sentence that begins "since".
pub(crate) type Obstacle = &'static str;

/// Something that a step has queued.
pub(crate) enum Command {
    Launch(Node, Option<Box<Part>>),
    Copy {
        to: u64,
        from: u64,
        bytes: usize,
    },
    /// In a step that reads nothing back, the host has nothing to make other bytes from.
    Write {
        to: u64,
        bytes: Vec<u8>,
    },
}

/// What the steps so far have done that bears on whether their traps can wait.
#[derive(Clone, Copy, Default)]
pub(crate) struct Seen {
    pub(crate) can_trap: bool,
    /// Whether the host has read anything but a trap word.
    pub(crate) reads: bool,
    /// Whether a kernel might not end, or not stay within its memory, on what a trap leaves behind.
    pub(crate) trusts_inputs: bool,
}

pub(crate) struct Log {
    gpu: Arc<Gpu>,
    /// The [`pool::waits`] of the loop. With more, the thread may be at another job.
    waits: usize,
    /// The commands of this step and the memory of all, while it keeps those.
    kept: Option<(Vec<Command>, Arena)>,
    pub(crate) obstacle: Option<Obstacle>,
    pub(crate) seen: Seen,
    /// The address of a trap word that all kernels share, and that no call reads.
    pub(crate) trap_word: Option<u64>,
    /// Whether nothing is queued, since the GPU has taken this step already.
    pub(crate) is_dry: bool,
}

/// What `work` gives, if this thread's work on the `gpu` is being watched.
pub(crate) fn with_log<R>(gpu: &Gpu, work: impl FnOnce(&mut Log) -> R) -> Option<R> {
    let is_own = |log: &&mut Log| *log.gpu == *gpu && log.waits == pool::waits();
    OPEN.try_with(|open| open.borrow_mut().as_deref_mut().filter(is_own).map(work)).ok().flatten()
}

/// Whether what this thread would queue on the `gpu` is to be left out.
pub(crate) fn is_dry(gpu: &Gpu) -> bool {
    with_log(gpu, |log| log.is_dry) == Some(true)
}

/// Runs `work` with no log.
pub(crate) fn unlogged<R>(work: impl FnOnce() -> R) -> R {
    let _outer = Outer(OPEN.try_with(RefCell::take).ok().flatten());
    work()
}

/// Opens the log that was open before, even after a panic.
struct Outer(Option<Box<Log>>);

impl Drop for Outer {
    fn drop(&mut self) {
        drop(OPEN.try_with(|open| open.replace(self.0.take())));
    }
}

impl Log {
    /// One that keeps nothing yet. Within the step of another loop, it has that one's trap word.
    pub(crate) fn new(gpu: &Arc<Gpu>) -> Self {
        Self {
            gpu: Arc::clone(gpu),
            waits: pool::waits(),
            kept: None,
            obstacle: None,
            seen: Seen::default(),
            trap_word: with_log(gpu, |outer| outer.trap_word).flatten(),
            is_dry: false,
        }
    }

    /// Watches a `step`, and gives its commands if they were kept.
    pub(crate) fn watch<R>(&mut self, step: impl FnOnce() -> R) -> (R, Vec<Command>) {
        self.kept.iter_mut().for_each(|(_, arena)| arena.begin_step());
        let (stand_in, uses) = (Self::new(&self.gpu), pool::uses());
        let outer = Outer(OPEN.replace(Some(std::mem::replace(self, stand_in).into())));
        let result = step();
        *self = *OPEN.take().expect("whoever takes a log away puts it back");
        drop(outer);
        if pool::uses() != uses {
            self.note_read();
        }
        with_log(&self.gpu, |Self { seen, .. }| {
            seen.can_trap |= self.seen.can_trap;
            seen.reads |= self.seen.reads;
            seen.trusts_inputs |= self.seen.trusts_inputs;
        });
        (result, self.kept.as_mut().map(|kept| std::mem::take(&mut kept.0)).unwrap_or_default())
    }

    /// From now on, it keeps the steps' commands and their memory.
    pub(crate) fn keep(&mut self) {
        self.kept.get_or_insert_default();
    }

    pub(crate) fn is_keeping(&self) -> bool {
        self.kept.is_some()
    }

    /// Undoes that.
    pub(crate) fn let_go(&mut self) {
        let idle = self.kept.take().into_iter().flat_map(|(_, arena)| arena.into_idle());
        idle.for_each(|block| self.gpu.give_back(block));
    }

    /// Notes that the steps cannot be replayed.
    pub(crate) fn give_up(&mut self, obstacle: Obstacle) {
        self.obstacle.get_or_insert(obstacle);
        self.let_go();
    }

    pub(crate) fn note_read(&mut self) {
        self.seen.reads = true;
        self.give_up("a call needs the host, to plan from its results");
    }

    /// Whether all the memory that the steps have taken is back, but that at these `addresses`.
    pub(crate) fn has_all_but(&self, addresses: &[u64]) -> bool {
        let is_named = |address| addresses.contains(&address);
        self.kept.as_ref().is_some_and(|(_, arena)| arena.lent().all(is_named))
    }

    pub(crate) fn push(&mut self, command: impl FnOnce() -> Command) {
        match &mut self.kept {
            Some((commands, _)) if commands.len() < MOST_COMMANDS => commands.push(command()),
            Some(_) => self.give_up("a step has too many launches"),
            None => {}
        }
    }

    pub(super) fn push_write(&mut self, to: u64, bytes: &[u8]) {
        if bytes.len() > MOST_WRITTEN {
            self.give_up("a call needs the host, to send it much data");
        }
        self.push(|| Command::Write { to, bytes: bytes.to_vec() });
    }

    pub(super) fn take(&mut self, bytes: usize) -> Option<Block> {
        let (_, arena) = self.kept.as_mut()?;
        let block = arena.take(bytes);
        if block.is_none() && arena.bytes.saturating_add(bytes) > MOST_BYTES {
            self.give_up(TOO_LARGE);
        }
        block
    }

    /// See [`Arena::add`].
    pub(super) fn add(&mut self, address: u64, bytes: usize) {
        self.kept.iter_mut().for_each(|(_, arena)| arena.add(address, bytes));
    }

    /// Takes the `block`, if it keeps memory.
    pub(super) fn give(&mut self, block: &mut Option<Block>, bytes: usize) {
        if let Some((_, arena)) = &mut self.kept
            && let Some(block) = block.take()
        {
            arena.give(block, bytes);
        }
    }
}

/// Such steps take far longer than their launches.
pub(crate) const TOO_LARGE: Obstacle = "its arrays are too large to gain from a graph";

impl Drop for Log {
    fn drop(&mut self) {
        self.let_go();
    }
}
