//! Launches the kernels of `templates/tree/sample.cu`.

use super::Card;
use super::kernels::Survey;
use crate::cuda::WARP;
use crate::spatial::tree::{Odds, Totals};
use crate::storage::Storage;
use crate::{Error, Result};

/// The targets that a warp adds up.
const SHARE: usize = 2048;

fn survey(energies: &Storage, tails: &Storage) -> Survey {
    Survey {
        energies: energies.pointer(),
        tails: tails.pointer(),
        len: tails.len(),
        share: SHARE,
        ..Survey::default()
    }
}

pub(super) fn totals(card: &Card, energies: &Storage, tails: &Storage) -> Result<Totals> {
    let warps = tails.len().div_ceil(SHARE);
    let parts = card.device.scratch(warps * size_of::<[f64; 3]>())?;
    card.blocks(
        "total",
        warps,
        WARP,
        &Survey { totals: parts.address(), ..survey(energies, tails) },
    )?;
    let parts = card.exec.read::<[f64; 3]>(&parts, warps)?;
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
    let (picks, count) =
        (card.device.scratch(room * size_of::<[u64; 2]>())?, card.device.scratch_of(&[0_u64])?);
    let Odds { uniform, energy, not_finite, tail } = *odds;
    let survey = Survey {
        uniform,
        energy,
        not_finite,
        tail,
        picks: picks.address(),
        room,
        count: count.address(),
        ..survey(energies, tails)
    };
    card.threads("pick", tails.len(), &survey)?;
    let count = card.exec.read::<u64>(&count, 1)?[0] as usize;
    if count > room {
        return Err(Error::internal("a tree sampled far more targets than it meant to"));
    }
    let mut picks = card.exec.read::<[u64; 2]>(&picks, count)?;
    picks.sort_unstable();
    Ok(picks.into_iter().map(|[index, chance]| (index as u32, f64::from_bits(chance))).collect())
}
