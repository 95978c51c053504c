//! The order in which tiles meet: a round-robin tournament. `symmetric.cu` pairs them by the same rule.
//!
//! The tiles stand in a circle. In round `r`, tile `r` meets itself, and the two tiles at each distance
//! from it meet each other. So every tile is in one *unit* of each round, and meets every tile once.
//!
//! Each item has several *slots* for its state, and round `r` goes on from what is in slot `r % slots`.
//! So that many rounds can run at once, as a *wave*, and the order of every sum is still fixed.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Tournament {
    /// Their number is odd, so the last may be empty. There are as many rounds.
    pub(super) tiles: u64,
    pub(super) slots: u64,
}

impl Tournament {
    /// For tiles of so many items, with at most so many slots.
    pub(super) fn new(items: u64, tile: u64, slots: u64) -> Self {
        let tiles = items.div_ceil(tile) | 1;
        Self { tiles, slots: slots.clamp(1, tiles) }
    }

    pub(super) fn round_units(self) -> u64 {
        self.tiles.div_ceil(2)
    }

    pub(super) fn units(self) -> u64 {
        self.tiles * self.round_units()
    }

    pub(super) fn waves(self) -> u64 {
        self.tiles.div_ceil(self.slots)
    }

    pub(super) fn rounds_of(self, wave: u64) -> Range<u64> {
        wave * self.slots..self.tiles.min((wave + 1) * self.slots)
    }

    /// The slot of a unit, and its tiles, the lower first. Units are numbered round by round.
    pub(super) fn unit(self, unit: u64) -> (u64, [u64; 2]) {
        let (round, distance) = (unit / self.round_units(), unit % self.round_units());
        let [a, b] = [distance, self.tiles - distance].map(|step| (round + step) % self.tiles);
        (round % self.slots, [a.min(b), a.max(b)])
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn all_tiles_meet_once_and_a_wave_has_each_state_once() {
        for (items, slots) in (1..12).flat_map(|items| (1..5).map(move |slots| (items, slots))) {
            let (tournament, mut met) = (Tournament::new(items, 1, slots), HashSet::new());
            for rounds in (0..tournament.waves()).map(|wave| tournament.rounds_of(wave)) {
                let (mut taken, each) = (HashSet::new(), tournament.round_units());
                for unit in rounds.start * each..rounds.end * each {
                    let (slot, [a, b]) = tournament.unit(unit);
                    assert!(met.insert([a, b]) && taken.insert((slot, a)));
                    assert!(a == b || taken.insert((slot, b)));
                }
            }
            assert_eq!(met.len() as u64, tournament.tiles * (tournament.tiles + 1) / 2);
        }
    }
}
