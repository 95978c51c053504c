//! The steps of a tree code on the host.

mod grid;
mod grow;
mod planes;
mod proxies;
mod sample;
#[cfg(test)]
mod tests;
mod tree;
mod walk;

pub(crate) use self::planes::{allocate, plane, plane_mut};
use self::tree::Tree;
pub(crate) use self::walk::{Lists, Receiver};
use super::{Engine, Grown, Growth, InteractionLists, Odds, Space, Totals};
use crate::Result;
use crate::exec::Executor;
use crate::ir::Scalar;
use crate::storage::Storage;

/// How many boxes the threads share out between two polls.
const BOXES_TO_A_POLL: usize = 1024;

pub(crate) struct Host<'a> {
    pub(crate) space: Space,
    pub(crate) exec: Executor<'a>,
}

impl Engine for Host<'_> {
    type Tree = Tree;

    fn grow(&self, places: &Storage, growth: Growth) -> Result<Grown<Tree>> {
        match self.space.real {
            Scalar::F32 => grow::grow::<f32>(self.space, places, growth, self.exec),
            _ => grow::grow::<f64>(self.space, places, growth, self.exec),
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

    fn walk(&self, targets: &Tree, sources: &Tree) -> Result<(InteractionLists, u64)> {
        let lists = walk::walk(targets, sources, self.exec)?;
        let pairs = lists.pairs();
        Ok((InteractionLists::Host(lists), pairs))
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
            Scalar::F32 => proxies::spread::<f32>(tree, records, weights, self.exec),
            _ => proxies::spread::<f64>(tree, records, weights, self.exec),
        }
    }

    fn interpolate(
        &self,
        tree: &Grown<Tree>,
        points: &Storage,
        channels: &mut Storage,
        scales: &[f64],
    ) -> Result<Storage> {
        match self.space.real {
            Scalar::F32 => proxies::interpolate::<f32>(tree, points, channels, scales, self.exec),
            _ => proxies::interpolate::<f64>(tree, points, channels, scales, self.exec),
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
