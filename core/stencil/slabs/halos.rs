//! Which rows a rank holds beside its own, and how it gets them.

use std::ops::Range;

use crate::Result;
use crate::cluster::{Parcel, Ranks, Shares};
use crate::element::Layout;
use crate::storage::{Storage, host};

/// A rank's own rows, with a halo on each side. A halo ends at a wall. It may come from several
/// ranks, and may go round a periodic grid many times.
pub(super) struct Halos<'a> {
    ranks: &'a Ranks,
    /// The rows that are held, as the whole grid counts them, before they are wrapped.
    pub(super) held: Range<isize>,
    /// Which of those are the rank's own.
    pub(super) own: Range<usize>,
    sent: Vec<Run>,
    received: Vec<Run>,
}

/// Held rows that go to one rank, or come from it.
struct Run {
    rank: usize,
    rows: Range<usize>,
}

impl<'a> Halos<'a> {
    pub(super) fn new(ranks: &'a Ranks, shares: &Shares, depth: usize, is_periodic: bool) -> Self {
        let all = shares.all_rows() as isize;
        let rows_of = |rank| {
            let Range { start, end } = shares.rows(rank);
            let (own, depth) = (start as isize..end as isize, depth as isize);
            let held = match is_periodic {
                _ if own.is_empty() => own.clone(),
                true => own.start - depth..own.end + depth,
                false => (own.start - depth).max(0)..(own.end + depth).min(all),
            };
            (own, held)
        };
        let (mine, held) = rows_of(ranks.rank);
        let run = |rank, first: isize, len: usize| {
            let first = (first - held.start) as usize;
            Run { rank, rows: first..first + len }
        };
        let (mut sent, mut received) = (Vec::new(), Vec::new());
        for taker in 0..ranks.size {
            let (own, held) = rows_of(taker);
            for mut wanted in [held.start..own.start, own.end..held.end] {
                while !wanted.is_empty() {
                    let row = wanted.start.rem_euclid(all) as usize;
                    let giver = shares.owner(row);
                    let len = wanted.len().min(shares.rows(giver).end - row);
                    sent.extend((giver == ranks.rank).then(|| run(taker, row as isize, len)));
                    received.extend((taker == ranks.rank).then(|| run(giver, wanted.start, len)));
                    wanted.start += len as isize;
                }
            }
        }
        Self { ranks, own: run(0, mine.start, mine.len()).rows, held, sent, received }
    }

    /// The shape of what is held of an array, from that of the rank's share.
    pub(super) fn widened_shape(&self, own: &[usize]) -> Vec<usize> {
        [&[self.held.len()], &own[1..]].concat()
    }

    /// A copy of the rank's share, with room for the halos.
    pub(super) fn widen(&self, own: &Storage, layout: &Layout) -> Result<Storage> {
        let mut wide =
            Storage::allocate(own.device(), &self.widened_shape(own.shape()), layout.bytes())?;
        wide.copy_items(items(own, &self.own).start, own, layout).map(|()| wide)
    }

    /// Copies the rank's share out of what it holds.
    pub(super) fn narrow(&self, wide: &Storage, own: &mut Storage, layout: &Layout) -> Result<()> {
        own.copy_range(0, wide, items(wide, &self.own), layout)
    }

    /// Fills the halos of `wide` from the other ranks' own rows.
    pub(super) fn exchange(&self, wide: &mut Storage, layout: &Layout) -> Result<()> {
        let (mut sent, mut received) = (Vec::new(), Vec::new());
        for &Run { rank, ref rows } in &self.sent {
            sent.push(Parcel { rank, bytes: wide.to_bytes(items(wide, rows), layout)? });
        }
        for &Run { rank, ref rows } in &self.received {
            let bytes = host::zeroed(items(wide, rows).len() * layout.bytes())?;
            received.push(Parcel { rank, bytes });
        }
        self.ranks.exchange(&sent, &mut received, |_| Ok(()))?;
        for (run, parcel) in self.received.iter().zip(received) {
            wide.write_bytes(items(wide, &run.rows), layout, &parcel.bytes)?;
        }
        Ok(())
    }
}

fn items(array: &Storage, rows: &Range<usize>) -> Range<usize> {
    let row_len: usize = array.shape()[1..].iter().product();
    rows.start * row_len..rows.end * row_len
}
