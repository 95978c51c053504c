//! The steps of a tree code on the host.

mod grid;
mod grow;
mod planes;
mod proxies;
mod sample;
mod sum;
#[cfg(test)]
mod tests;
mod tree;
mod walk;

use std::sync::OnceLock;

use self::planes::{allocate, plane, plane_mut};
use self::tree::Tree;
use self::walk::Lists;
use super::engine::{Engine, Grown, Growth, Odds, Skipping, Space, Sums, Totals};
use crate::Result;
use crate::ir::Scalar;
use crate::pace::Beat;
use crate::pairwise::cpu::plan::Plan;
use crate::pairwise::job::Job;
use crate::storage::Storage;

/// How many boxes the threads share out between two beats.
const BOXES_TO_A_BEAT: usize = 1024;

/// What this module compiles for one kernel.
#[derive(Default)]
pub(super) struct Cache {
    plan: OnceLock<Result<Plan>>,
}

pub(super) struct Host<'a> {
    pub(super) space: Space,
    pub(super) beat: Beat<'a>,
}

impl Engine for Host<'_> {
    type Tree = Tree;
    type Lists = Lists;

    fn grow(&self, places: &Storage, growth: Growth) -> Result<Grown<Tree>> {
        match self.space.real {
            Scalar::F32 => grow::grow::<f32>(self.space, places, growth, self.beat),
            _ => grow::grow::<f64>(self.space, places, growth, self.beat),
        }
    }

    fn invert(&self, order: &Storage) -> Result<Storage> {
        let mut inverse = allocate::<u32>(order.len())?;
        let places = plane_mut::<u32>(&mut inverse);
        for (place, &index) in (0..).zip(plane::<u32>(order)) {
            places[index as usize] = place;
        }
        Ok(inverse)
    }

    fn walk(&self, targets: &Tree, sources: &Tree) -> Result<(Lists, u64)> {
        let lists = walk::walk(targets, sources, self.beat)?;
        let pairs = lists.pairs();
        Ok((lists, pairs))
    }

    fn place_proxies(&self, tree: &Tree, points: &mut Storage) -> Result<()> {
        match self.space.real {
            Scalar::F32 => proxies::place::<f32>(tree, points),
            _ => proxies::place::<f64>(tree, points),
        }
        Ok(())
    }

    fn spread(&self, tree: &Tree, records: &mut Storage, weights: usize) -> Result<()> {
        match self.space.real {
            Scalar::F32 => proxies::spread::<f32>(tree, records, weights, self.beat),
            _ => proxies::spread::<f64>(tree, records, weights, self.beat),
        }
    }

    fn sum(&self, job: Job, lists: &Lists, skipping: Option<Skipping>) -> Result<Sums> {
        sum::sum(job, lists, skipping)
    }

    fn interpolate(
        &self,
        tree: &Grown<Tree>,
        points: &Storage,
        channels: &mut Storage,
        scales: &[f64],
    ) -> Result<Storage> {
        match self.space.real {
            Scalar::F32 => proxies::interpolate::<f32>(tree, points, channels, scales, self.beat),
            _ => proxies::interpolate::<f64>(tree, points, channels, scales, self.beat),
        }
    }

    fn totals(&self, energies: &Storage, tails: &Storage) -> Result<Totals> {
        Ok(sample::totals(plane(energies), plane(tails)))
    }

    fn pick(
        &self,
        energies: &Storage,
        tails: &Storage,
        odds: &Odds,
        _expected: usize,
    ) -> Result<Vec<(u32, f64)>> {
        Ok(sample::pick(plane(energies), plane(tails), odds))
    }
}
