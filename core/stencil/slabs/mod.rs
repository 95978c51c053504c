//! A stencil whose grid is spread over ranks, in slabs along its first axis.
//!
//! A rank widens its slab by `halos`, and runs a plain job on that, with fixed rows where the grid is
//! cut. Those go stale by one reach in each step, so a halo of several reaches lasts for one of the
//! `passes`. The update is that of the whole grid, so the bits are too.

mod halos;
mod passes;

use std::ops::Range;

use self::halos::Halos;
use super::check::{Checked, free_cells};
use super::conditions::Sides;
use super::job::{Job, Slab};
use super::lowered::axes_of;
use super::op::Op;
use super::run;
use super::wall::Wall;
use super::{cpu, gpu};
use crate::cluster::{Facts, Ranks, Shares, refusal};
use crate::exec::Executor;
use crate::ir::passes::FloatMode;
use crate::primitives::map::Parts;
use crate::storage::Storage;
use crate::view::{Kind, Node};
use crate::{Error, ErrorKind, Result, explain};

/// One rank's part of a call.
pub(super) struct Spread<'a> {
    ranks: &'a Ranks,
    shares: &'a Shares,
    halos: &'a Halos<'a>,
    /// Over the rows that are held.
    job: Job<'a>,
    /// The held rows that the whole grid's walls leave free.
    free: Range<usize>,
    /// How far a step reads along the first axis.
    reach: usize,
    /// The most steps between two exchanges.
    depth: u64,
    /// Whether a step can trap on any rank. A pass is then one step.
    can_trap: bool,
}

impl Op<'_> {
    /// Checks the call on all ranks, gives its arrays their halos, and hands it to `run`.
    pub(super) fn spread<R>(
        &self,
        ranks: &Ranks,
        method: &str,
        stepped: Option<usize>,
        run: impl FnOnce(Spread) -> Result<R>,
    ) -> Result<R> {
        if self.is_staggered {
            return Err(refusal("`staggered`", "pad the arrays to one shape"));
        }
        if self.is_batched {
            return Err(refusal("`batched`", "let each rank step its own grids, without `across`"));
        }
        let mut nodes = self.nodes();
        let (first, others) = nodes.split_at_mut(1);
        ranks.place(&mut first[0], others);
        let Checked { job: alone, shape, conditions, reach, thicknesses, .. } =
            self.check_share(&nodes, stepped, None)?;
        let (device, axis) = (alone.inputs.device().clone(), axes_of(shape.len())[0]);
        let sides = &conditions.grid;
        let wraps = |sides: &Sides| sides[0][0].wall() == Wall::Periodic;
        if conditions.windows.iter().flatten().any(|own| wraps(own) != wraps(sides)) {
            let what = "a first axis that is `Periodic` for only some windows";
            let remedy = "make it so for all or for none, or order the axes otherwise";
            return Err(refusal(what, remedy));
        }
        let mut facts = Facts::of_call(self.kernel, method)
            .shape("the grid", &shape)
            .hash("the boundary", format!("{conditions:?}"))
            .show("`starting_at`", self.first_step)
            .show("`exact`", self.mode == FloatMode::Exact);
        let (mut parts, mut frames) = (Parts::new(device.clone(), true), Vec::new());
        for (k, (node, parameter)) in nodes.iter().zip(self.kernel.parameters()).enumerate() {
            let frame = (stepped != Some(k)).then(|| parts.argument(node, &parameter.layout));
            let frame = frame.transpose()?;
            let digest = frame.as_ref().map(|frame| parts.digest(frame)).transpose()?;
            let about = format!("`{}`, or in what it has for every cell", parameter.name);
            facts = facts.hash(&about, digest);
            frames.push(frame);
        }
        ranks.compare(&facts)?;
        let shares = ranks.shares(&shape)?;
        self.check_thickness(thicknesses, &[&[shares.all_rows()], &shape[1..]].concat())?;

        let (reach, is_periodic) = (reach[axis][0].max(reach[axis][1]), wraps(sides));
        let (depth, can_trap) = match stepped {
            Some(_) => common_depth(ranks, &shares, alone, reach)?,
            None => (1, false),
        };
        let (own, halo) = (shares.rows(ranks.rank), depth as usize * reach);
        let halos = Halos::new(ranks, &shares, halo, is_periodic);
        explain::schedule(
            self.kernel.name(),
            format_args!("the slab of rows {own:?}, with halos of {halo} rows for {depth} steps"),
        );
        let mut arrays = Vec::new();
        for part in &parts.all {
            let mut wide = halos.widen(&part.items, &part.layout)?;
            halos.exchange(&mut wide, &part.layout)?;
            arrays.push(wide);
        }
        let (arrays, shape): (Vec<_>, _) = (arrays.iter().collect(), halos.widened_shape(&shape));
        let grid = Node::new(&shape, Kind::Indices).on(&device);
        let joined = |frame: &Option<_>| {
            frame.as_ref().map_or(grid.clone(), |frame| parts.join(frame, &shape, &arrays))
        };
        let nodes: Vec<_> = frames.iter().map(joined).collect();

        let (rows, held) = (shares.all_rows(), &halos.held);
        let local = |row: usize| (row as isize - held.start).clamp(0, held.len() as isize) as usize;
        let Range { start, end } = free_cells(&sides[0], rows);
        let free = if is_periodic { 0..held.len() } else { local(start)..local(end) };
        let is_cut = [is_periodic || held.start > 0, is_periodic || held.end < rows as isize];
        let first_row = held.start.rem_euclid(rows.max(1) as isize) as usize;
        let slab = Slab { first_row, rows, is_cut, free: overlap(&free, &halos.own) };
        let job = self.check_share(&nodes, stepped, Some(slab))?.job;
        run(Spread { ranks, shares: &shares, halos: &halos, job, free, reach, depth, can_trap })
    }
}

impl Spread<'_> {
    pub(super) fn apply(self, exec: Executor) -> Result<Storage> {
        let (own, layout) = (self.shares.shape(self.ranks.rank), self.job.lowered.kernel.output());
        let wide = run::apply(&self.job, &self.halos.widened_shape(&own), exec)?;
        let mut output = Storage::allocate(wide.device(), &own, layout.bytes())?;
        self.halos.narrow(&wide, &mut output, &layout).map(|()| output)
    }

    /// The index among the held cells of one of the whole grid.
    pub(super) fn index_of(&self, cell: &[usize]) -> Result<usize> {
        let mut whole = self.shares.shape(self.ranks.rank);
        whole[0] = self.shares.all_rows();
        let (index, own) =
            (super::window::index_of(cell, &whole)?, self.shares.items(self.ranks.rank));
        if !own.contains(&index) {
            let message = format!(
                "the cell {cell:?} is not in this rank's rows, {:?}; let each rank `record` those in its own slab",
                self.shares.rows(self.ranks.rank),
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Ok(index - own.start + self.halos.own.start * self.shares.row_len())
    }
}

/// The number of steps that the rank with the thickest slab would fuse, unless its halo would be
/// thicker still, and whether any rank can trap.
fn common_depth(
    ranks: &Ranks,
    shares: &Shares,
    mut alone: Job,
    reach: usize,
) -> Result<(u64, bool)> {
    const CAN_TRAP: u64 = 0;
    alone.shape = alone.shape.map(|extent| extent.max(1));
    // A stale cell must not trap, nor loop for ever.
    let own = match alone.inputs.device() {
        _ if !alone.lowered.traps.is_empty() => CAN_TRAP,
        _ if alone.lowered.has_unknown_cost() => 1,
        device if device.is_gpu() => gpu::depth(&alone, run::MANY_STEPS),
        _ => cpu::depth(&alone, run::MANY_STEPS)?,
    };
    let all = ranks.gather_numbers(own)?;
    if all.contains(&CAN_TRAP) {
        return Ok((1, true));
    }
    let all = all.into_iter().enumerate().map(|(rank, depth)| (shares.rows(rank).len(), depth));
    let (rows, depth) = all.max().unwrap_or_default();
    Ok((depth.min((rows / reach.max(1)) as u64).max(1), false))
}

/// It is empty, but in order, if they have nothing in common.
fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}
