//! A copy of a loop's state, to go back to after a failure.

use std::iter::repeat;
use std::time::{Duration, Instant};

use super::State;
use super::state::{arrays, with_layouts};
use crate::cluster::{Ranks, least};
use crate::graph::{Memory, Program};
use crate::primitives::map::{copy, duplicate};
use crate::storage::Storage;
use crate::{ErrorKind, Result};

/// The state after so many steps were `taken`.
pub(super) struct Checkpoint {
    copies: Vec<Storage>,
    /// For each array that is borrowed, its memory, which must hold the items again.
    borrowed: Vec<Option<Storage>>,
    /// They can change the order of a sum.
    memories: Vec<Memory>,
    pub(super) taken: usize,
    time: Instant,
}

impl Checkpoint {
    pub(super) fn of(
        state: &mut impl State,
        program: &mut Option<Program>,
        taken: usize,
    ) -> Result<Self> {
        let state = with_layouts(state);
        let copies =
            state.iter().map(|(array, layout)| duplicate(array, layout)).collect::<Result<_>>()?;
        let borrowed = state.iter().map(|(array, _)| array.alias()).collect();
        let memories =
            program.iter_mut().flat_map(Program::memories).map(|one| one.clone()).collect();
        Ok(Self { copies, borrowed, memories, taken, time: Instant::now() })
    }

    /// All `ranks` renew theirs or none does. If there is no room for a second copy, the first serves on.
    pub(super) fn renew_after(
        &mut self,
        due: Duration,
        state: &mut impl State,
        program: &mut Option<Program>,
        taken: usize,
        ranks: Option<&Ranks>,
    ) -> Result<()> {
        let on_all = |holds: bool| least(ranks, holds.into()).map(|least| least == 1);
        if !on_all(self.time.elapsed() > due)? {
            return Ok(());
        }
        let renewed = match Self::of(state, program, taken) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => None,
            renewed => Some(renewed?),
        };
        match (on_all(renewed.is_some())?, renewed) {
            (true, Some(renewed)) => *self = renewed,
            _ => self.time = Instant::now(),
        }
        Ok(())
    }

    pub(super) fn restore_memories(&self, program: &mut Option<Program>) {
        let kept = self.memories.iter().cloned().chain(repeat(Memory::default()));
        let own = program.iter_mut().flat_map(Program::memories);
        own.zip(kept).for_each(|(memory, kept)| *memory = kept);
    }

    /// The state's own arrays go first, to make room.
    pub(super) fn restore(&self, state: &mut impl State) -> Result<()> {
        arrays(state).into_iter().for_each(|array| *array = Storage::empty());
        for (((array, layout), kept), borrowed) in
            with_layouts(state).into_iter().zip(&self.copies).zip(&self.borrowed)
        {
            *array = match borrowed.as_ref().and_then(Storage::alias) {
                Some(mut memory) => copy(kept, &mut memory, &layout).map(|()| memory)?,
                None => duplicate(kept, &layout)?,
            };
        }
        Ok(())
    }
}
