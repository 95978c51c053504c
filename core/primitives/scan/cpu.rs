//! Scans on the CPU.

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use crate::element::Layout;
use crate::ir::Scalar;
use crate::primitives::total::{Term, with_term};
use crate::storage::Storage;
use crate::{Result, pool};

/// The items of a segment. It takes longer to scan than another thread takes to wake.
const SEGMENT: usize = 1 << 17;

pub(super) fn cumulative_sum(terms: &Storage, sums: &mut Storage, layout: &Layout) {
    for column in layout.columns() {
        let offset = column.offset;
        with_term!(column.scalar, T => scan::<T>(terms.host_column(offset), sums.host_column_mut(offset)));
    }
}

fn scan<T: Term>(terms: &[T], sums: &mut [T]) {
    if terms.len() <= SEGMENT {
        return scan_from(T::Total::zeroed(), terms, sums);
    }
    pool::install(|| {
        let mut starts: Vec<_> = terms.par_chunks(SEGMENT).map(total).collect();
        starts.iter_mut().fold(T::Total::zeroed(), |before, own| {
            T::merged(before, std::mem::replace(own, before))
        });
        let segments =
            starts.into_par_iter().zip(terms.par_chunks(SEGMENT)).zip(sums.par_chunks_mut(SEGMENT));
        segments.for_each(|((start, terms), sums)| scan_from(start, terms, sums));
    });
}

/// Several sums side by side, which vectorise.
fn total<T: Term>(terms: &[T]) -> T::Total {
    let (mut lanes, (rows, rest)) = ([T::Total::zeroed(); 8], terms.as_chunks::<8>());
    for row in rows {
        lanes = std::array::from_fn(|lane| row[lane].add_to(lanes[lane]));
    }
    lanes
        .into_iter()
        .chain(rest.iter().map(|term| term.total()))
        .fold(T::Total::zeroed(), T::merged)
}

fn scan_from<T: Term>(mut total: T::Total, terms: &[T], sums: &mut [T]) {
    for (term, sum) in terms.iter().zip(sums) {
        total = term.add_to(total);
        *sum = T::rounded(total);
    }
}

/// The indices, of the type `index`, of the items that are true.
pub(super) fn indices(mask: &Storage, index: Scalar) -> Result<Storage> {
    let flags = mask.host_column::<u8>(0);
    let count = |flags: &[u8]| flags.iter().map(|&flag| u32::from(flag)).sum::<u32>() as usize;
    let counts: Vec<_> = flags.chunks(SEGMENT).map(count).collect();
    let mut kept = Storage::allocate(mask.device(), &[counts.iter().sum()], index.bytes())?;
    match index {
        Scalar::U32 => list(flags, &counts, kept.host_column_mut(0), |index| index as u32),
        _ => list(flags, &counts, kept.host_column_mut(0), |index| index as u64),
    }
    Ok(kept)
}

fn list<I: Pod + Send>(
    flags: &[u8],
    counts: &[usize],
    mut rest: &mut [I],
    index: impl Fn(usize) -> I + Sync,
) {
    let mut lists: Vec<_> =
        counts.iter().filter_map(|&count| rest.split_off_mut(..count)).collect();
    let fill = |(segment, list): (usize, &mut &mut [I])| {
        // Each index is written, and overwritten unless it is kept, since a branch could not be predicted.
        let (mut place, first) = (0, segment * SEGMENT);
        for (offset, &flag) in flags[first..].iter().enumerate() {
            let Some(slot) = list.get_mut(place) else { break };
            *slot = index(first + offset);
            place += usize::from(flag);
        }
    };
    match lists.len() {
        ..=1 => lists.iter_mut().enumerate().for_each(fill),
        _ => pool::install(|| lists.par_iter_mut().enumerate().for_each(fill)),
    }
}
