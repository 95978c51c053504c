//! The instructions that work on a function's local arrays.

use super::program::ArrayAction;
use super::rows::{Lane, row, row_mut, split};
use super::{first_lanes, lanes_of};

/// What an array instruction can touch.
pub(super) struct Memory<'a> {
    pub(super) arrays: &'a mut [u64],
    pub(super) rows: &'a mut [u64],
    pub(super) words: &'a [u64],
    /// The number of lanes that each item of an array has.
    pub(super) lanes: usize,
}

/// Runs one instruction on arrays of `len` items.
pub(super) fn run<T: Lane>(
    action: &ArrayAction,
    len: usize,
    output: usize,
    [a, b, c]: [usize; 3],
    Memory { arrays, rows, words, lanes }: Memory,
) {
    let arrays: &mut [T] = bytemuck::cast_slice_mut(arrays);
    let start = |array: usize| array * lanes * (8 / size_of::<T>());
    let span = |array| start(array)..start(array) + len * lanes;
    let clamp = |index: u64| index.min(len as u64 - 1) as usize;
    match *action {
        ArrayAction::LookUp(ref table) => {
            let (items, (output, others)) = (table.items(words), split::<T>(rows, output));
            for (output, &index) in output.iter_mut().zip(others.row(a)) {
                *output = T::from_word(items[clamp(index)]);
            }
        }
        ArrayAction::Spread(ref table) => {
            let items = arrays[span(output)].chunks_exact_mut(lanes);
            items.zip(table.items(words)).for_each(|(item, &word)| item.fill(T::from_word(word)));
        }
        ArrayAction::Fill => {
            let row = &row(rows, a)[..lanes];
            arrays[span(output)].chunks_exact_mut(lanes).for_each(|item| item.copy_from_slice(row));
        }
        ArrayAction::Copy => {
            let [to, from] = arrays
                .get_disjoint_mut([span(output), span(a)])
                .expect("arrays that are live at once lie apart");
            for (to, from) in to.chunks_exact_mut(lanes).zip(from.chunks_exact(lanes)) {
                copy_lanes(to, from, words[b]);
            }
        }
        ArrayAction::Get { index_varies: false } => {
            let item = &arrays[span(a)][clamp(words[b]) * lanes..][..lanes];
            row_mut(rows, output)[..lanes].copy_from_slice(item);
        }
        ArrayAction::Get { index_varies: true } => {
            let (array, (output, others)) = (&arrays[span(a)], split::<T>(rows, output));
            for (lane, &index) in others.row(b)[..lanes].iter().enumerate() {
                output[lane] = array[clamp(index) * lanes + lane];
            }
        }
        ArrayAction::Set { index_varies: false } => {
            if words[b] < len as u64 {
                let item = &mut arrays[span(output)][words[b] as usize * lanes..][..lanes];
                copy_lanes(item, &row(rows, a)[..lanes], words[c]);
            }
        }
        ArrayAction::Set { index_varies: true } => {
            let (array, items) = (&mut arrays[span(output)], row(rows, a));
            let indices = row::<u64>(rows, b);
            for lane in lanes_of(words[c] & first_lanes(lanes)) {
                if indices[lane] < len as u64 {
                    array[indices[lane] as usize * lanes + lane] = items[lane];
                }
            }
        }
    }
}

#[inline]
fn copy_lanes<T: Copy>(to: &mut [T], from: &[T], mask: u64) {
    let mask = mask & first_lanes(to.len());
    let count = mask.trailing_ones() as usize;
    to[..count].copy_from_slice(&from[..count]);
    lanes_of(mask & !first_lanes(count)).for_each(|lane| to[lane] = from[lane]);
}
