//! Launches the kernels of `templates/tree/sample.cu`.

use super::kernels::Entry;
use super::{Card, address};
use crate::cuda::WARP;
use crate::pairwise::tree::engine::{Odds, Totals};
use crate::storage::Storage;
use crate::{Error, Result};

/// The targets that a warp adds up.
const SHARE: usize = 2048;

/// The template's `Survey`. `rest` starts at its odds.
fn words(energies: &Storage, tails: &Storage, totals: u64, rest: [u64; 7]) -> Vec<u64> {
    let first = [address(energies), address(tails), tails.len() as u64, SHARE as u64, totals];
    [&first[..], &rest].concat()
}

pub(super) fn totals(card: &Card, energies: &Storage, tails: &Storage) -> Result<Totals> {
    let warps = tails.len().div_ceil(SHARE);
    let parts = card.gpu.allocate(warps * size_of::<[f64; 3]>())?;
    let words = words(energies, tails, parts.address(), [0; 7]);
    card.kernels.blocks(Entry::Total, warps, WARP, &words)?;
    let parts = card.download::<[f64; 3]>(&parts, warps)?;
    let [energy, tail, not_finite] = [0, 1, 2].map(|k| parts.iter().map(|part| part[k]).sum());
    Ok(Totals { energy, tail, not_finite })
}

pub(super) fn pick(
    card: &Card,
    energies: &Storage,
    tails: &Storage,
    odds: &Odds,
    expected: usize,
) -> Result<Vec<(u32, f64)>> {
    let room = 2 * expected + 256;
    let (picks, count) = (card.gpu.allocate(room * size_of::<[u64; 2]>())?, card.upload(&[0_u64])?);
    let [uniform, energy, not_finite, tail] =
        [odds.uniform, odds.energy, odds.not_finite, odds.tail].map(f64::to_bits);
    let (picks_at, count_at) = (picks.address(), count.address());
    let rest = [uniform, energy, not_finite, tail, picks_at, room as u64, count_at];
    card.kernels.threads(Entry::Pick, tails.len(), &words(energies, tails, 0, rest))?;
    let count = card.download::<u64>(&count, 1)?[0] as usize;
    if count > room {
        return Err(Error::internal("a tree sampled far more targets than it meant to"));
    }
    let mut picks = card.download::<[u64; 2]>(&picks, count)?;
    picks.sort_unstable();
    Ok(picks.into_iter().map(|[index, chance]| (index as u32, f64::from_bits(chance))).collect())
}
