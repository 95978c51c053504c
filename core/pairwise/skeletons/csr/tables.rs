//! Deals lists out to the warps of a GPU, which fixes the order of every sum.
//!
//! A long list is cut into pieces. A piece gets more threads the longer it is, and shares its warp
//! with pieces of about its own length, so all threads of a warp make about as many trips.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use crate::cuda::{Memory, WARP};
use crate::spatial::lists::Csr;
use crate::storage::host;
use crate::{Device, Result};

/// The most sources for each thread of a piece that has less than a warp.
const SHARE: usize = 8;

/// The bounds on the length past which a list is cut. The upper one keeps the pairs of a block
/// within 32 bits.
const PIECE_LENS: (u64, u64) = (2048, 1 << 29);

/// Pieces are sorted this many at a time, so that neighbours in memory are read at about one time.
const WINDOW: usize = 2048;

/// More partial results than this are merged in two rounds, since one warp would hold up the call.
const GROUP: usize = 256;

/// About the most partial results, and the most memory that they may take.
const PARTIALS: usize = 1 << 20;
const SCRATCH_BYTES: usize = 128 << 20;

/// The `partial` of a piece that is a whole list.
const WHOLE: u32 = u32::MAX;

/// The tables of `templates/lists.cu`, on one GPU.
pub(super) struct Deal {
    device: Device,
    longest: usize,
    pub(super) task_count: u64,
    /// The merges of each launch.
    pub(super) rounds: [Range<u64>; 2],
    pub(super) partial_count: usize,
    /// The tasks, the pieces, the pairs before each piece, and the merges.
    pub(super) tables: [Memory; 4],
}

struct Piece {
    target: usize,
    start: usize,
    len: usize,
    partial: u32,
    pairs_before: u64,
}

/// The same tables on the host, as the words of the template's structs.
#[derive(Default)]
struct Tables {
    tasks: Vec<[u64; 2]>,
    pieces: Vec<[u64; 3]>,
    pairs_before: Vec<u64>,
    /// Those of the first round, and of the second.
    merges: [Vec<[u64; 3]>; 2],
    partials: usize,
}

impl Deal {
    /// That for states of this size. It is made on first use, and then kept with the lists.
    pub(super) fn get(device: &Device, csr: &Csr, state_bytes: usize) -> Result<Arc<Self>> {
        let longest = longest_piece(csr.pairs(), state_bytes);
        let fits = |known: &Self| known.longest == longest && known.device == *device;
        csr.kept(fits, || {
            let Tables { tasks, pieces, pairs_before, merges, partials } =
                Tables::new(csr, longest)?;
            let [early, late] = merges.each_ref().map(|round| round.len() as u64);
            Ok(Self {
                device: device.clone(),
                longest,
                task_count: tasks.len() as u64,
                rounds: [0..early, early..early + late],
                partial_count: partials,
                tables: [
                    device.scratch_of(&tasks)?,
                    device.scratch_of(&pieces)?,
                    device.scratch_of(&pairs_before)?,
                    device.scratch_of(&merges.concat())?,
                ],
            })
        })
    }
}

/// A list that is cut has fewer than twice as many pieces as it could fill.
fn longest_piece(pairs: u64, state_bytes: usize) -> usize {
    let partials = (SCRATCH_BYTES / state_bytes.max(1)).clamp(1, PARTIALS);
    let len = (2 * pairs).div_ceil(partials as u64).next_power_of_two();
    len.clamp(PIECE_LENS.0, PIECE_LENS.1) as usize
}

fn lanes(len: usize) -> usize {
    len.div_ceil(SHARE).next_power_of_two().min(WARP)
}

/// Two `u32` members as one word.
fn halves(first: usize, second: usize) -> u64 {
    first as u64 | (second as u64) << 32
}

impl Tables {
    fn new(csr: &Csr, longest: usize) -> Result<Self> {
        // A few offsets can give any number of lists.
        let pieces = csr.lists().saturating_add(2 * (csr.pairs() / longest as u64) as usize);
        let mut tables = Self {
            pieces: host::with_capacity(pieces)?,
            pairs_before: host::with_capacity(pieces)?,
            ..Self::default()
        };
        let (mut window, mut pairs_before) = (Vec::new(), 0);
        for (target, list) in csr.lists_from(0) {
            if list.len() <= longest {
                let (start, len) = (list.start, list.len());
                window.push(Piece { target, start, len, partial: WHOLE, pairs_before });
            } else {
                let even = list.len().div_ceil(list.len().div_ceil(longest)).next_multiple_of(WARP);
                let first_partial = tables.partials;
                for start in list.clone().step_by(even) {
                    let (len, partial) = (even.min(list.end - start), tables.partials as u32);
                    let pairs_before = pairs_before + (start - list.start) as u64;
                    window.push(Piece { target, start, len, partial, pairs_before });
                    tables.partials += 1;
                }
                tables.merge(target, first_partial..tables.partials);
            }
            pairs_before += list.len() as u64;
            if window.len() >= WINDOW {
                tables.deal(&mut window);
            }
        }
        tables.deal(&mut window);
        Ok(tables)
    }

    /// Adds the merges that turn these partial results into the target's.
    fn merge(&mut self, target: usize, mut partials: Range<usize>) {
        let target = target as u64;
        if partials.len() > GROUP {
            let first_merged = self.partials;
            for first in partials.clone().step_by(GROUP) {
                let count = GROUP.min(partials.end - first);
                self.merges[0].push([target, halves(first, count), self.partials as u64]);
                self.partials += 1;
            }
            partials = first_merged..self.partials;
        }
        self.merges[1].push([target, halves(partials.start, partials.len()), WHOLE.into()]);
    }

    /// Empties `window` into tasks.
    fn deal(&mut self, window: &mut Vec<Piece>) {
        window.sort_by_key(|piece| Reverse(piece.len));
        for alike in window.chunk_by(|a, b| lanes(a.len) == lanes(b.len)) {
            let lanes = lanes(alike[0].len);
            for task in alike.chunks(WARP / lanes) {
                self.tasks.push([self.pieces.len() as u64, halves(task.len(), lanes)]);
                for &Piece { target, start, len, partial, pairs_before } in task {
                    self.pieces.push([target as u64, start as u64, halves(len, partial as usize)]);
                    self.pairs_before.push(pairs_before);
                }
            }
        }
        window.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn zipf(lists: usize, longest: usize) -> Csr {
        let mut offsets = vec![0];
        for list in 0..lists {
            offsets.push(offsets[list] + longest / (1 + list * 7919 % lists));
        }
        Csr::of_lists(offsets).unwrap()
    }

    #[test]
    fn few_threads_idle_however_uneven_the_lists_are() {
        let csr = zipf(50_000, 400_000);
        let tables = Tables::new(&csr, longest_piece(csr.pairs(), 24)).unwrap();
        let trips = tables.tasks.iter().map(|&[first, counts]| {
            u64::from(tables.pieces[first as usize][2] as u32).div_ceil(counts >> 32)
        });
        assert_eq!(trips.clone().max(), Some(64));
        assert!(csr.pairs() as f64 > 0.9 * (trips.sum::<u64>() * WARP as u64) as f64);
    }

    #[test]
    fn partial_results_fit_the_scratch_however_wide_they_are() {
        let csr = zipf(1000, 1 << 26);
        for bytes in [24, 4096, 1 << 16] {
            let partials = Tables::new(&csr, longest_piece(csr.pairs(), bytes)).unwrap().partials;
            assert!(
                partials > 0 && partials * bytes <= SCRATCH_BYTES,
                "{partials} of {bytes} bytes"
            );
        }
    }
}
