//! Launches the kernels of `templates/tree/proxies.cu`.

use super::kernels::{THREADS, Transfer};
use super::{Card, Tree};
use crate::Result;
use crate::cuda::WARP;
use crate::spatial::tree::Grown;
use crate::storage::Storage;

fn transfer(card: &Card, tree: &Tree, points: &Storage) -> Transfer {
    let generation = tree.generation(&(0..tree.box_count()));
    Transfer {
        generation,
        points: card.kernels.planes(points, 0),
        len: tree.len,
        ..Transfer::default()
    }
}

pub(super) fn place(card: &Card, tree: &Tree, points: &Storage) -> Result<()> {
    card.blocks("place_proxies", tree.box_count(), WARP, &transfer(card, tree, points))
}

pub(super) fn spread(card: &Card, tree: &Tree, records: &Storage, planes: usize) -> Result<()> {
    let values = card.kernels.planes(records, card.kernels.space.dimensions);
    let all = Transfer { values, planes, ..transfer(card, tree, records) };
    tree.generations.iter().rev().try_for_each(|boxes| {
        card.blocks(
            "spread",
            boxes.len(),
            THREADS,
            &Transfer { generation: tree.generation(boxes), ..all },
        )
    })
}

pub(super) fn interpolate(
    card: &Card,
    Grown { tree, order, .. }: &Grown<Tree>,
    points: &Storage,
    channels: &Storage,
    scales: &[f64],
) -> Result<Storage> {
    let tails = Storage::allocate(card.device, &[tree.len], size_of::<f32>())?;
    let (planes, scales) = (scales.len(), card.device.scratch_of(scales)?);
    let all = Transfer {
        values: card.kernels.planes(channels, 0),
        planes,
        order: order.pointer(),
        tails: tails.pointer(),
        scales: scales.address(),
        ..transfer(card, tree, points)
    };
    for boxes in &tree.generations {
        card.blocks(
            "descend",
            boxes.len(),
            THREADS,
            &Transfer { generation: tree.generation(boxes), ..all },
        )?;
    }
    card.threads("deliver", tree.len, &all).map(|()| tails)
}
