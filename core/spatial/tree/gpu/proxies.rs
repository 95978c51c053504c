//! Launches the kernels of `templates/tree/proxies.cu`.

use std::ops::Range;

use super::kernels::{Entry, THREADS};
use super::{Card, Tree, address};
use crate::Result;
use crate::cuda::WARP;
use crate::pairwise::tree::engine::Grown;
use crate::storage::Storage;

/// The template's `Transfer`, but for its generation.
struct Transfer {
    points: [u64; 2],
    values: [u64; 2],
    planes: usize,
    /// The addresses of the order, of the tails and of the scales.
    delivery: [u64; 3],
}

impl Transfer {
    fn words(&self, tree: &Tree, boxes: &Range<usize>) -> Vec<u64> {
        let sizes = [self.planes as u64, tree.len as u64];
        [&tree.words(boxes)[..], &self.points, &self.values, &sizes, &self.delivery].concat()
    }
}

pub(super) fn place(card: &Card, tree: &Tree, points: &Storage) -> Result<()> {
    let transfer =
        Transfer { points: card.planes(points, 0), values: [0; 2], planes: 0, delivery: [0; 3] };
    let all = 0..tree.box_count();
    card.kernels.blocks(Entry::PlaceProxies, all.len(), WARP, &transfer.words(tree, &all))
}

pub(super) fn spread(card: &Card, tree: &Tree, records: &Storage, weights: usize) -> Result<()> {
    let transfer = Transfer {
        points: card.planes(records, 0),
        values: card.planes(records, card.space.dimensions),
        planes: weights,
        delivery: [0; 3],
    };
    tree.generations.iter().rev().try_for_each(|boxes| {
        card.kernels.blocks(Entry::Spread, boxes.len(), THREADS, &transfer.words(tree, boxes))
    })
}

pub(super) fn interpolate(
    card: &Card,
    Grown { tree, order, .. }: &Grown<Tree>,
    points: &Storage,
    channels: &Storage,
    scales: &[f64],
) -> Result<Storage> {
    let tails = Storage::allocate(&card.device, &[tree.len], size_of::<f32>())?;
    let (planes, scales) = (scales.len(), card.upload(scales)?);
    let transfer = Transfer {
        points: card.planes(points, 0),
        values: card.planes(channels, 0),
        planes,
        delivery: [address(order), address(&tails), scales.address()],
    };
    for boxes in &tree.generations {
        card.kernels.blocks(Entry::Descend, boxes.len(), THREADS, &transfer.words(tree, boxes))?;
    }
    card.kernels.threads(Entry::Deliver, tree.len, &transfer.words(tree, &(0..0))).map(|()| tails)
}
