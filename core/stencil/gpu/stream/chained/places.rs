//! Where each column of a chain's results lies from one pass to the next.
//!
//! A column has a *home* in its array, and another in that array's spare. No pass writes where it reads.

use super::pipeline::Pipeline;
use crate::exec::Executor;
use crate::stencil::chain::Traffic;
use crate::storage::Storage;
use crate::{Error, Result};

/// The room for one column, in the array or the spare of the result that has this column.
#[derive(Clone, Copy, PartialEq)]
struct Home {
    column: usize,
    is_spare: bool,
}

pub(super) struct Places<'a> {
    pipeline: &'a Pipeline,
    /// For each result, the array that it replaces if there is one, and its spare.
    arrays: Vec<[Option<&'a Storage>; 2]>,
    /// Where each column's items are.
    live: Vec<Home>,
    exec: Executor<'a>,
}

impl<'a> Places<'a> {
    /// Unless the spares `are_ready`, the columns that a pass does not write whole are copied to them.
    pub(super) fn new(
        pipeline: &'a Pipeline,
        inputs: &[&'a Storage],
        spares: &[&'a Storage],
        are_ready: bool,
        exec: Executor<'a>,
    ) -> Result<Self> {
        let arrays = pipeline.chain.arrays.iter().zip(spares);
        let arrays = arrays.map(|(array, &spare)| {
            [array.replaces.map(|buffer| inputs[buffer.0 as usize]), Some(spare)]
        });
        let live =
            (0..pipeline.traffic.len()).map(|column| Home { column, is_spare: false }).collect();
        let places = Self { pipeline, arrays: arrays.collect(), live, exec };
        for &home in places
            .live
            .iter()
            .filter(|home| !are_ready && pipeline.traffic[home.column].has_twins())
        {
            places.copy(home, home.twin())?;
        }
        Ok(places)
    }

    /// The address of the items of a column of the results.
    pub(super) fn address(&self, column: usize) -> u64 {
        self.address_of(self.live[column])
    }

    fn address_of(&self, home: Home) -> u64 {
        self.array_of(home).map_or(0, |(array, start)| array.pointer() + start as u64)
    }

    /// The array that a home is in, and the byte at which it starts.
    fn array_of(&self, Home { column, is_spare }: Home) -> Option<(&'a Storage, usize)> {
        let stored = &self.pipeline.chain.columns[column];
        let array = self.arrays[stored.array][usize::from(is_spare)]?;
        Some((array, stored.column.offset * array.column_stride()))
    }

    fn bytes(&self, column: usize) -> usize {
        self.pipeline.chain.columns[column].column.scalar.bytes()
    }

    fn copy(&self, from: Home, to: Home) -> Result<()> {
        let ((source, start), (target, offset)) =
            self.array_of(from).zip(self.array_of(to)).ok_or_else(no_room)?;
        let range = start..start + source.len() * self.bytes(from.column);
        self.exec.copy_range((target.memory()?, offset), source.memory()?, range)
    }

    /// A home for the items of a `column` that is not live or `taken`, and is one of its own if it can be.
    fn free(&self, column: usize, taken: &[Home]) -> Result<Home> {
        let columns = [column].into_iter().chain(0..self.live.len());
        let homes =
            columns.flat_map(|column| [false, true].map(|is_spare| Home { column, is_spare }));
        let is_shared = |home: &Home| match self.pipeline.traffic[home.column] {
            Traffic::Dense => true,
            // Its array's own has the items of the fixed cells.
            Traffic::Renamed { .. } => home.is_spare,
            _ => false,
        };
        let is_free = |home: &Home| !self.live.contains(home) && !taken.contains(home);
        let fits = |home: &Home| {
            self.bytes(home.column) == self.bytes(column) && self.array_of(*home).is_some()
        };
        homes.filter(is_shared).filter(is_free).find(fits).ok_or_else(no_room)
    }

    /// Moves whatever lives in a `home` to another that is not `taken`.
    fn clear(&mut self, home: Home, taken: &[Home]) -> Result<()> {
        if self.live.contains(&home) {
            let other = self.free(home.column, taken)?;
            self.copy(home, other)?;
            self.live.iter_mut().filter(|own| **own == home).for_each(|own| *own = other);
        }
        Ok(())
    }

    /// Finds room for what a pass writes. `read` then gets the places as the pass finds them.
    pub(super) fn advance<R>(&mut self, is_last: bool, read: impl FnOnce(&Self) -> R) -> Result<R> {
        let traffic = &self.pipeline.traffic;
        let own = |column| Home { column, is_spare: false };
        for column in (0..traffic.len())
            .filter(|&column| is_last && matches!(traffic[column], Traffic::Renamed { .. }))
        {
            self.clear(own(column), &[])?;
        }
        let mut next = Vec::new();
        for (column, traffic) in traffic.iter().enumerate() {
            next.push(match *traffic {
                Traffic::Dense => self.free(column, &next)?,
                Traffic::Renamed { .. } if is_last => own(column),
                Traffic::Renamed { from, .. } => self.live[from],
                Traffic::Unchanged | Traffic::Sparse { .. } => self.live[column].twin(),
            });
        }
        let result = read(self);
        self.live = next;
        Ok(result)
    }

    /// Brings the columns of each result together, and gives whether they are then in its spare.
    pub(super) fn settle(mut self) -> Result<Vec<bool>> {
        let (columns, traffic) = (&self.pipeline.chain.columns, &self.pipeline.traffic);
        let is_spare = |array: usize| {
            let own = || (0..columns.len()).filter(|&column| columns[column].array == array);
            let at_home = |is_spare| {
                own().filter(|&column| self.live[column] == Home { column, is_spare }).count()
            };
            let is_renamed = own().any(|column| matches!(traffic[column], Traffic::Renamed { .. }));
            !is_renamed && at_home(true) >= at_home(false) || self.arrays[array][0].is_none()
        };
        let are_spare: Vec<_> = (0..self.arrays.len()).map(is_spare).collect();
        let home = |column: usize| Home { column, is_spare: are_spare[columns[column].array] };
        let homes: Vec<_> = (0..columns.len()).map(home).collect();
        for &home in &homes {
            if self.live[home.column] != home {
                self.clear(home, &homes)?;
                self.copy(self.live[home.column], home)?;
                self.live[home.column] = home;
            }
        }
        Ok(are_spare)
    }
}

impl Home {
    fn twin(self) -> Self {
        Self { is_spare: !self.is_spare, ..self }
    }
}

fn no_room() -> Error {
    Error::internal("a column of a chain has no place")
}
