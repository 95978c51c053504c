//! The steps of a tree code on a GPU. The host only reads counts.

mod grow;
mod kernels;
mod walk;

use std::ops::Range;

pub(crate) use self::kernels::{Join, Kernels, LIST, THREADS, source};
use self::kernels::{Permutation, Survey, Transfer};
pub(crate) use self::walk::{List, Lists};
use super::{Engine, Grown, Growth, InteractionLists, Odds, Space, Totals};
use crate::cuda::{Memory, WARP};
use crate::exec::{Arg, Executor, Launch};
use crate::storage::Storage;
use crate::{Device, Error, Result};

/// The targets that a warp adds up for the totals.
const SHARE: usize = 2048;

pub(crate) struct GpuEngine<'a> {
    device: &'a Device,
    exec: Executor<'a>,
    kernels: Kernels,
}

pub(crate) struct Tree {
    boxes: Memory,
    /// Ranges of the boxes, each with all its parents in earlier ones.
    generations: Vec<Range<usize>>,
    /// The number of items.
    len: usize,
}

impl Tree {
    fn box_count(&self) -> usize {
        self.generations.last().map_or(0, |last| last.end)
    }

    fn generation(&self, boxes: &Range<usize>) -> kernels::Generation {
        kernels::Generation { boxes: self.boxes.address(), first: boxes.start, count: boxes.len() }
    }
}

impl<'a> GpuEngine<'a> {
    pub(crate) fn new(device: &'a Device, space: Space, exec: Executor<'a>) -> Result<Self> {
        Ok(Self { device, exec, kernels: Kernels::load(device, space)? })
    }

    /// Queues an entry with a thread for each of `count` things.
    fn threads(&self, entry: &'static str, count: usize, arguments: &impl Arg) -> Result<()> {
        self.blocks(entry, count.div_ceil(THREADS), THREADS, arguments)
    }

    /// Queues an entry with a block of `threads` for each of `count` things.
    fn blocks(
        &self,
        entry: &'static str,
        count: usize,
        threads: usize,
        arguments: &impl Arg,
    ) -> Result<()> {
        let entry = self.kernels.code.entry(entry);
        self.exec.launch(Launch::new(entry, count as u64, threads as u32, arguments))
    }

    /// Queues a [`Permutation`] of `len` numbers at these addresses.
    fn permute(&self, order: u64, from: u64, to: u64, len: usize) -> Result<()> {
        self.threads("permute", len, &Permutation { order, from, to, len })
    }

    /// The arguments for all boxes of a tree, with no values.
    fn transfer(&self, tree: &Tree, points: &Storage) -> Transfer {
        let generation = tree.generation(&(0..tree.box_count()));
        let points = self.kernels.columns(points, 0);
        Transfer { generation, points, len: tree.len, ..Transfer::default() }
    }
}

impl Engine for GpuEngine<'_> {
    type Tree = Tree;

    fn grow(&self, places: &Storage, growth: Growth) -> Result<Grown<Tree>> {
        grow::grow(self, places, growth)
    }

    fn invert(&self, order: &Storage) -> Result<Storage> {
        let places = Storage::allocate(self.device, order.shape(), size_of::<u32>())?;
        self.permute(order.pointer(), 0, places.pointer(), order.len()).map(|()| places)
    }

    fn walk(&self, targets: &Tree, sources: &Tree) -> Result<(InteractionLists, u64)> {
        walk::walk(self, targets, sources)
    }

    fn place_proxies(&self, tree: &Tree, points: &mut Storage) -> Result<()> {
        self.blocks("place_proxies", tree.box_count(), WARP, &self.transfer(tree, points))
    }

    fn spread(&self, tree: &Tree, records: &mut Storage, weights: usize) -> Result<()> {
        let values = self.kernels.columns(records, self.kernels.space.dimensions);
        let all = Transfer { values, columns: weights, ..self.transfer(tree, records) };
        tree.generations.iter().rev().try_for_each(|boxes| {
            let transfer = Transfer { generation: tree.generation(boxes), ..all };
            self.blocks("spread", boxes.len(), THREADS, &transfer)
        })
    }

    fn interpolate(
        &self,
        Grown { tree, order, .. }: &Grown<Tree>,
        points: &Storage,
        channels: &mut Storage,
        scales: &[f64],
    ) -> Result<Storage> {
        let tails = Storage::allocate(self.device, &[tree.len], size_of::<f32>())?;
        let (columns, scales) = (scales.len(), self.device.scratch_of(scales)?);
        let all = Transfer {
            values: self.kernels.columns(channels, 0),
            columns,
            order: order.pointer(),
            tails: tails.pointer(),
            scales: scales.address(),
            ..self.transfer(tree, points)
        };
        for boxes in &tree.generations {
            let transfer = Transfer { generation: tree.generation(boxes), ..all };
            self.blocks("descend", boxes.len(), THREADS, &transfer)?;
        }
        self.threads("deliver", tree.len, &all).map(|()| tails)
    }

    fn totals(&self, energies: &Storage, tails: &Storage) -> Result<Totals> {
        let warps = tails.len().div_ceil(SHARE);
        let parts = self.device.scratch(warps * size_of::<[f64; 3]>())?;
        let survey = Survey { totals: parts.address(), ..survey(energies, tails) };
        self.blocks("total", warps, WARP, &survey)?;
        let parts = self.exec.read::<[f64; 3]>(&parts, warps)?;
        let [energy, tail, not_finite] = [0, 1, 2].map(|k| parts.iter().map(|part| part[k]).sum());
        Ok(Totals { energy, tail, not_finite })
    }

    fn pick(&self, energies: &Storage, tails: &Storage, odds: &Odds) -> Result<Vec<(u32, f64)>> {
        let Odds { uniform, energy, not_finite, tail, expected } = *odds;
        let room = 2 * expected + 256;
        let picks = self.device.scratch(room * size_of::<[u64; 2]>())?;
        let count = self.device.scratch_of(&[0_u64])?;
        let survey = Survey { uniform, energy, not_finite, tail, room, ..survey(energies, tails) };
        let survey = Survey { picks: picks.address(), count: count.address(), ..survey };
        self.threads("pick", tails.len(), &survey)?;
        let count = self.exec.read::<u64>(&count, 1)?[0] as usize;
        if count > room {
            return Err(Error::internal("a tree sampled far more targets than it meant to"));
        }
        let mut picks = self.exec.read::<[u64; 2]>(&picks, count)?;
        picks.sort_unstable();
        Ok(picks.into_iter().map(|[index, bits]| (index as u32, f64::from_bits(bits))).collect())
    }
}

fn survey(energies: &Storage, tails: &Storage) -> Survey {
    let (len, energies, tails) = (tails.len(), energies.pointer(), tails.pointer());
    Survey { energies, tails, len, share: SHARE, ..Survey::default() }
}
