//! Adds up entries on the CPU. All threads work them out, and each group of the values' columns is
//! added by one, in an order that the number of threads does not change.

use std::array::from_fn;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::entries::{Entries, NO_CELL};
use crate::cpu::LANES;
use crate::element::{Column, Layout};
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
    let mut groups = groups(&entries.value, slots)?;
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
        let is_shared = groups.len() > 1 && len * slots.len() * groups.len() >= WORTH_SHARING;
        let add = |group: &mut Box<dyn Sums>| {
            group.open(target, opened);
            group.add(&slots, batch, &offsets);
        };
        match is_shared {
            true => pool::install(|| groups.par_iter_mut().for_each(add)),
            false => groups.iter_mut().for_each(add),
        }
        Ok(())
    })?)?;
    let opened = table.as_ref().map(|table| &table.cells[..]);
    groups.iter().for_each(|group| group.write(target, opened));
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

/// The sums of a group of columns of the target. `cells` has that of each slot, unless each has its own.
trait Sums: Send {
    /// Starts each slot that is new at what the target holds.
    fn open(&mut self, target: &Storage, cells: Option<&[u64]>);

    /// Adds a `batch` of items. Each of an item's entries has a list of `slots`, and lies at its `offsets`.
    fn add(&mut self, slots: &[&[u64]], batch: &Storage, offsets: &[[usize; 2]]);

    fn write(&self, target: &mut Storage, cells: Option<&[u64]>);
}

/// The columns of a `value` in groups of one type, whose sums lie side by side in each of so many `slots`.
fn groups(value: &Layout, slots: usize) -> Result<Vec<Box<dyn Sums>>> {
    let runs = value.runs();
    let groups = runs.iter().flat_map(|run| {
        let (widest, rest) = run.split_at(run.len() / 8 * 8);
        widest.chunks(8).chain(rest.chunks(3))
    });
    let new = |group: &[Column]| {
        with_term!(group[0].scalar, T => match group.len() {
            1 => Totals::<T, 1>::boxed(group[0].offset, slots),
            2 => Totals::<T, 2>::boxed(group[0].offset, slots),
            3 => Totals::<T, 3>::boxed(group[0].offset, slots),
            _ => Totals::<T, 8>::boxed(group[0].offset, slots),
        })
    };
    groups.map(new).collect()
}

struct Totals<T: Term, const WIDTH: usize> {
    /// That of each column, in a value.
    offsets: [usize; WIDTH],
    totals: Vec<[T::Total; WIDTH]>,
}

impl<T: Term, const WIDTH: usize> Totals<T, WIDTH> {
    fn boxed(first: usize, slots: usize) -> Result<Box<dyn Sums>> {
        let offsets = from_fn(|k| first + k * size_of::<T>());
        Ok(Box::new(Self { offsets, totals: host::with_capacity(slots)? }))
    }
}

impl<T: Term, const WIDTH: usize> Sums for Totals<T, WIDTH> {
    fn open(&mut self, target: &Storage, cells: Option<&[u64]>) {
        let (old, first) =
            (self.offsets.map(|offset| target.host_column::<T>(offset)), self.totals.len());
        let start = |cell: usize| old.map(|column| column[cell].total());
        match cells {
            Some(cells) => {
                self.totals.extend(cells[first..].iter().map(|&cell| start(cell as usize)))
            }
            None => self.totals.extend((first..target.len()).map(start)),
        }
    }

    fn add(&mut self, slots: &[&[u64]], batch: &Storage, offsets: &[[usize; 2]]) {
        let columns =
            |&[_, value]: &[usize; 2]| self.offsets.map(|own| batch.host_column::<T>(value + own));
        let terms: Vec<_> = offsets.iter().map(columns).collect();
        let (totals, len) = (&mut self.totals[..], slots[0].len());
        // A few items at a time, since the entries of one mostly hit the same cache lines.
        for first in (0..len).step_by(LANES) {
            let items = first..len.min(first + LANES);
            for (slots, terms) in slots.iter().zip(&terms) {
                let terms = terms.map(|column| &column[items.clone()]);
                for (item, &slot) in slots[items.clone()].iter().enumerate() {
                    if let Some(totals) = totals.get_mut(slot as usize) {
                        *totals = from_fn(|k| terms[k][item].add_to(totals[k]));
                    }
                }
            }
        }
    }

    fn write(&self, target: &mut Storage, cells: Option<&[u64]>) {
        for (k, &offset) in self.offsets.iter().enumerate() {
            let (new, sums) = (
                target.host_column_mut(offset),
                self.totals.iter().map(|totals| T::rounded(totals[k])),
            );
            match cells {
                Some(cells) => {
                    cells.iter().zip(sums).for_each(|(&cell, sum)| new[cell as usize] = sum)
                }
                None => new.iter_mut().zip(sums).for_each(|(new, sum)| *new = sum),
            }
        }
    }
}
