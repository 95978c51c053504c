//! Adds up entries on the CPU. All threads work them out, and each column of the values is added by
//! one, in an order that the number of threads does not change.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::entries::{Entries, NO_CELL};
use crate::cpu::LANES;
use crate::exec::Executor;
use crate::primitives::map::{Job, plan_batches};
use crate::primitives::total::{Term, with_term};
use crate::storage::{Storage, host};
use crate::{Result, explain, pool};

/// Finding an entry's slot in a hash table takes as long as copying this many cells.
const LOOKUP_COST: usize = 16;

/// Fewer terms than this are added before another thread would wake.
const WORTH_SHARING: usize = 50_000;

pub(super) fn add(entries: Entries, target: &mut Storage, exec: Executor) -> Result<()> {
    let is_sparse = entries.len().saturating_mul(LOOKUP_COST) < target.len();
    let (offsets, slots) =
        (Vec::from_iter(entries.offsets()), if is_sparse { entries.len() } else { target.len() });
    let new = |column: &crate::element::Column| with_term!(column.scalar, T => Totals::<T>::boxed(column.offset, slots));
    let mut columns = entries.value.columns().iter().map(new).collect::<Result<Vec<_>>>()?;
    let (job, mut table) = (Job::of_view(entries.view)?, is_sparse.then(Table::default));
    explain::on_cpu(job.name());
    exec.run(plan_batches(&job, |batch, len| {
        let cells = offsets.iter().map(|&[cell, _]| &batch.host_column::<u64>(cell)[..len]);
        let found: Vec<_> = table
            .iter_mut()
            .flat_map(|table| Vec::from_iter(cells.clone().map(|cells| table.slots(cells))))
            .collect();
        let slots: Vec<_> =
            if is_sparse { found.iter().map(Vec::as_slice).collect() } else { cells.collect() };
        let opened = table.as_ref().map(|table| &table.cells[..]);
        let is_shared = columns.len() > 1 && len * slots.len() * columns.len() >= WORTH_SHARING;
        let add = |column: &mut Box<dyn Sums>| {
            column.open(target, opened);
            column.add(&slots, batch, &offsets);
        };
        match is_shared {
            true => pool::install(|| columns.par_iter_mut().for_each(add)),
            false => columns.iter_mut().for_each(add),
        }
        Ok(())
    })?)?;
    let opened = table.as_ref().map(|table| &table.cells[..]);
    columns.iter().for_each(|column| column.write(target, opened));
    Ok(())
}

/// The slots of the cells that have been hit.
#[derive(Default)]
struct Table {
    slots: FxHashMap<u64, u64>,
    /// That of each slot.
    cells: Vec<u64>,
}

impl Table {
    fn slots(&mut self, cells: &[u64]) -> Vec<u64> {
        let slot = |&cell: &u64| match cell {
            NO_CELL => NO_CELL,
            _ => *self.slots.entry(cell).or_insert_with(|| {
                self.cells.push(cell);
                self.cells.len() as u64 - 1
            }),
        };
        cells.iter().map(slot).collect()
    }
}

/// The sums of one column of the target. `cells` has that of each slot, unless each has its own.
trait Sums: Send {
    /// Starts each slot that is new at what the target holds.
    fn open(&mut self, target: &Storage, cells: Option<&[u64]>);

    /// Adds a `batch` of items. Each of an item's entries has a list of `slots`, and lies at its `offsets`.
    fn add(&mut self, slots: &[&[u64]], batch: &Storage, offsets: &[[usize; 2]]);

    fn write(&self, target: &mut Storage, cells: Option<&[u64]>);
}

struct Totals<T: Term> {
    /// That of the column, in a value.
    offset: usize,
    totals: Vec<T::Total>,
}

impl<T: Term> Totals<T> {
    fn boxed(offset: usize, slots: usize) -> Result<Box<dyn Sums>> {
        Ok(Box::new(Self { offset, totals: host::with_capacity(slots)? }))
    }
}

impl<T: Term> Sums for Totals<T> {
    fn open(&mut self, target: &Storage, cells: Option<&[u64]>) {
        let (old, first) = (target.host_column::<T>(self.offset), self.totals.len());
        match cells {
            Some(cells) => {
                self.totals.extend(cells[first..].iter().map(|&cell| old[cell as usize].total()))
            }
            None => self.totals.extend(old[first..].iter().map(|old| old.total())),
        }
    }

    fn add(&mut self, slots: &[&[u64]], batch: &Storage, offsets: &[[usize; 2]]) {
        let terms: Vec<&[T]> =
            offsets.iter().map(|&[_, value]| batch.host_column(value + self.offset)).collect();
        let (totals, len) = (&mut self.totals[..], slots[0].len());
        // A few items at a time, since the entries of one mostly hit the same cache lines.
        for first in (0..len).step_by(LANES) {
            for (slots, terms) in slots.iter().zip(&terms) {
                for (&slot, term) in
                    slots[first..len.min(first + LANES)].iter().zip(&terms[first..])
                {
                    if let Some(total) = totals.get_mut(slot as usize) {
                        *total = term.add_to(*total);
                    }
                }
            }
        }
    }

    fn write(&self, target: &mut Storage, cells: Option<&[u64]>) {
        let (new, sums) = (
            target.host_column_mut(self.offset),
            self.totals.iter().map(|&total| T::rounded(total)),
        );
        match cells {
            Some(cells) => cells.iter().zip(sums).for_each(|(&cell, sum)| new[cell as usize] = sum),
            None => new.iter_mut().zip(sums).for_each(|(new, sum)| *new = sum),
        }
    }
}
