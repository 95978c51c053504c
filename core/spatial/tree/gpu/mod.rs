//! The steps of a tree code on a GPU. The host only reads counts, and deals the lists out to warps.

mod grow;
mod kernels;
mod proxies;
mod sample;
mod sum;
mod walk;

use std::ops::Range;
use std::sync::Arc;

use self::kernels::Kernels;
pub(super) use self::sum::{Cache, cuda_source};
use super::engine::{Engine, Grown, Growth, Odds, Skipping, Space, Sums, Totals};
use crate::cuda::{Gpu, Memory};
use crate::pairwise::job::Job;
use crate::storage::Storage;
use crate::{Device, Result};

pub(super) struct Card {
    device: Device,
    gpu: Arc<Gpu>,
    kernels: Kernels,
    space: Space,
}

pub(super) struct Tree {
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

    /// The templates' `Generation`.
    fn words(&self, boxes: &Range<usize>) -> [u64; 3] {
        [self.boxes.address(), boxes.start as u64, boxes.len() as u64]
    }
}

impl Card {
    pub(super) fn new(device: &Device, gpu: &Arc<Gpu>, space: Space) -> Result<Self> {
        let kernels = Kernels::load(gpu, space)?;
        Ok(Self { device: device.clone(), gpu: Arc::clone(gpu), kernels, space })
    }

    /// The templates' `Planes`, from the plane `first` on.
    fn planes(&self, array: &Storage, first: usize) -> [u64; 2] {
        let offset = first * array.plane_stride() * self.space.real.bytes();
        [address(array) + offset as u64, array.plane_stride() as u64]
    }

    fn upload<T: bytemuck::Pod>(&self, items: &[T]) -> Result<Memory> {
        let memory = self.gpu.allocate(size_of_val(items))?;
        self.gpu.write(&memory, 0, bytemuck::cast_slice(items)).map(|()| memory)
    }

    fn download<T: bytemuck::Pod>(&self, memory: &Memory, len: usize) -> Result<Vec<T>> {
        let mut items = crate::storage::host::zeroed(len)?;
        self.gpu.read(memory, 0, bytemuck::cast_slice_mut(&mut items)).map(|()| items)
    }
}

fn address(array: &Storage) -> u64 {
    array.address().unwrap_or(0)
}

impl Engine for Card {
    type Tree = Tree;
    type Lists = walk::Lists;

    fn grow(&self, places: &Storage, growth: Growth) -> Result<Grown<Tree>> {
        grow::grow(self, places, growth)
    }

    fn invert(&self, order: &Storage) -> Result<Storage> {
        grow::invert(self, order)
    }

    fn walk(&self, targets: &Tree, sources: &Tree) -> Result<(Self::Lists, u64)> {
        walk::walk(self, targets, sources)
    }

    fn place_proxies(&self, tree: &Tree, points: &mut Storage) -> Result<()> {
        proxies::place(self, tree, points)
    }

    fn spread(&self, tree: &Tree, records: &mut Storage, weights: usize) -> Result<()> {
        proxies::spread(self, tree, records, weights)
    }

    fn sum(&self, job: Job, lists: &Self::Lists, skipping: Option<Skipping>) -> Result<Sums> {
        sum::sum(self, job, &lists.lists, skipping)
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
