//! The steps of a tree code on a GPU. The host only reads counts.

mod grow;
mod kernels;
mod proxies;
mod sample;
mod walk;

use std::ops::Range;

pub(crate) use self::kernels::{Join, Kernels, LIST, THREADS, source};
pub(crate) use self::walk::{List, Lists};
use super::{Engine, Grown, Growth, InteractionLists, Odds, Space, Totals};
use crate::cuda::Memory;
use crate::exec::{Arg, Executor, Launch};
use crate::storage::Storage;
use crate::{Device, Result};

pub(crate) struct Card<'a> {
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

impl<'a> Card<'a> {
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
        self.exec.launch(Launch::new(
            self.kernels.code.entry(entry),
            count as u64,
            threads as u32,
            arguments,
        ))
    }
}

impl Engine for Card<'_> {
    type Tree = Tree;

    fn grow(&self, places: &Storage, growth: Growth) -> Result<Grown<Tree>> {
        grow::grow(self, places, growth)
    }

    fn invert(&self, order: &Storage) -> Result<Storage> {
        grow::invert(self, order)
    }

    fn walk(&self, targets: &Tree, sources: &Tree) -> Result<(InteractionLists, u64)> {
        walk::walk(self, targets, sources)
    }

    fn place_proxies(&self, tree: &Tree, points: &mut Storage) -> Result<()> {
        proxies::place(self, tree, points)
    }

    fn spread(&self, tree: &Tree, records: &mut Storage, weights: usize) -> Result<()> {
        proxies::spread(self, tree, records, weights)
    }

    fn interpolate(
        &self,
        tree: &Grown<Tree>,
        points: &Storage,
        channels: &mut Storage,
        scales: &[f64],
    ) -> Result<Storage> {
        proxies::interpolate(self, tree, points, channels, scales)
    }

    fn totals(&self, energies: &Storage, tails: &Storage) -> Result<Totals> {
        sample::totals(self, energies, tails)
    }

    fn pick(
        &self,
        energies: &Storage,
        tails: &Storage,
        odds: &Odds,
        expected: usize,
    ) -> Result<Vec<(u32, f64)>> {
        sample::pick(self, energies, tails, odds, expected)
    }
}
