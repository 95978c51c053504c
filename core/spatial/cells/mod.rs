//! Cell lists: the sources, sorted by the slots of a [`Grid`].

mod grid;

use rayon::prelude::*;

pub(crate) use self::grid::Grid;
use super::collect_parallel;
use crate::cuda::Memory;
use crate::exec::Executor;
use crate::pool;
use crate::primitives::sort::{Sorted, sort};
use crate::storage::host;
use crate::{Device, Result};

/// On a GPU. Its arrays are those of `templates/cells/near.cu`.
pub(crate) struct CellList {
    /// `None` if it is that of the sources.
    pub(crate) target_order: Option<Memory>,
    pub(crate) sources: Sorted,
    pub(crate) windows: Memory,
    pub(crate) rows: Memory,
}

impl CellList {
    /// From each item's slot, and how many there are. Targets are sorted too, so that the threads of a warp
    /// read the same sources. They have no slots if theirs are the same as the sources'.
    pub(crate) fn new(
        (device, grid): (&Device, &Grid),
        targets: Option<(Memory, usize)>,
        sources: Memory,
        [windows, rows]: [Memory; 2],
        exec: Executor,
    ) -> Result<Self> {
        let sorted = |(slots, len)| sort(device, slots, len, grid.highest_slot().into(), exec);
        let target_order = targets.map(sorted).transpose()?.map(|sorted| sorted.order);
        Ok(Self { target_order, sources: sorted((sources, grid.sources as usize))?, windows, rows })
    }

    pub(crate) fn target_order(&self) -> &Memory {
        self.target_order.as_ref().unwrap_or(&self.sources.order)
    }
}

/// On the host: the sources in the order of their slots, and then of their indices.
pub(crate) struct HostCellList {
    grid: Grid,
    members: Vec<Member>,
    /// Where each slot's members start, and then where the last end.
    starts: Vec<u32>,
}

struct Member {
    reduced: [f64; 3],
    index: u32,
    row: u32,
}

/// Where an item lies along the axes of a grid, and its own radius.
pub(crate) type Site = ([f64; 3], f64);

impl HostCellList {
    pub(crate) fn new(grid: Grid, mut sites: Vec<Site>, exec: Executor) -> Result<Self> {
        pool::install(|| sites.par_iter_mut().for_each(|(at, _)| *at = grid.reduce(*at)));
        let mut places =
            collect_parallel(sites.par_iter().enumerate().map(|(index, &(at, _))| {
                let (slot, row) = grid.place(at);
                (slot, index as u32, row)
            }))?;
        places.retain(|&(_, index, _)| grid.takes(1, sites[index as usize].1));
        exec.poll()?;
        pool::install(|| places.par_sort_unstable());
        exec.poll()?;
        let mut starts = host::zeroed::<u32>(grid.slots as usize + 1)?;
        places.iter().for_each(|&(slot, ..)| starts[slot as usize + 1] += 1);
        (1..starts.len()).for_each(|slot| starts[slot] += starts[slot - 1]);
        let member = |&(_, index, row)| Member { reduced: sites[index as usize].0, index, row };
        Ok(Self { grid, members: collect_parallel(places.par_iter().map(member))?, starts })
    }

    /// The index of the source that has this `place` in the order.
    pub(crate) fn index_at(&self, place: u32) -> u32 {
        self.members[place as usize].index
    }

    /// Once each, the places of the sources that count for a target, and perhaps of some just beyond the cutoff.
    pub(crate) fn near(&self, (target, radius): Site) -> impl Iterator<Item = u32> {
        let may_count = self.grid.cutoff_predicate(target);
        let window = self.grid.takes(0, radius).then(|| self.grid.window(target));
        let runs = window.into_iter().flat_map(|window| self.grid.runs(window));
        runs.flat_map(move |(slots, row)| {
            let [start, end] = [slots.start, slots.end].map(|k| self.starts[k as usize]);
            (self.members[start as usize..end as usize].iter().zip(start..))
                .filter(move |(one, _)| {
                    row.is_none_or(|row| one.row == row) && may_count(one.reduced)
                })
                .map(|(_, place)| place)
        })
    }
}
