//! The steps of a tree code on the host.

mod columns;
mod grid;
mod grow;
mod proxies;
#[cfg(test)]
mod tests;
mod tree;
mod walk;

use rayon::prelude::*;

pub(crate) use self::columns::{allocate, column, column_mut};
use self::tree::Tree;
pub(crate) use self::walk::Receiver;
use super::{Engine, Grown, Growth, InteractionLists, Odds, Space, Totals, draw};
use crate::exec::Executor;
use crate::ir::Scalar;
use crate::storage::Storage;
use crate::{Result, pool};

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
        let places = column_mut::<u32>(&mut inverse);
        for (place, &index) in (0..).zip(column::<u32>(order)) {
            places[index as usize] = place;
        }
        Ok(inverse)
    }

    fn walk(&self, targets: &Tree, sources: &Tree) -> Result<(InteractionLists, u64)> {
        let receivers = walk::walk(targets, sources, self.exec)?;
        let pairs = receivers.iter().map(|one| one.records * one.points.len() as u64);
        let pairs = pairs.fold(0, u64::saturating_add);
        Ok((InteractionLists::Host(receivers), pairs))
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
        let mut totals = Totals::default();
        for (&energy, &tail) in column::<f64>(energies).iter().zip(column(tails)) {
            if energy.is_finite() {
                totals.energy += energy;
            } else {
                totals.not_finite += 1.0;
            }
            totals.tail += square(tail).unwrap_or(0.0);
        }
        Ok(totals)
    }

    fn pick(&self, energies: &Storage, tails: &Storage, odds: &Odds) -> Result<Vec<(u32, f64)>> {
        let sampled = |(index, (&energy, &tail)): (usize, (&f64, &f32))| {
            let by_energy = if energy.is_finite() { odds.energy * energy } else { odds.not_finite };
            let by_tail = square(tail).map_or(0.0, |square| odds.tail * square);
            let (index, chance) = (index as u32, odds.uniform + by_energy + by_tail);
            (draw(index) < chance).then_some((index, chance))
        };
        let targets = column::<f64>(energies).par_iter().zip(column::<f32>(tails)).enumerate();
        Ok(pool::install(|| targets.filter_map(sampled).collect()))
    }
}

/// The square of a tail that is finite.
fn square(tail: f32) -> Option<f64> {
    tail.is_finite().then(|| f64::from(tail).powi(2))
}
