//! Fills in `templates/stream/`.

use tera::{Context, context};

use super::Shape;
use super::footprint::{Footprint, arrivals};
use super::mover::{Mover, level_params};
use super::tiling::Tiling;
use crate::Result;
use crate::cuda::template;
use crate::cuda::writer::Helper;
use crate::stencil::gpu::source::{Source, Watching};
use crate::stencil::lowered::Lowered;
use crate::stencil::wall::Wall;

/// The template parameters of `tile.cu`.
pub(super) fn tile_params(
    Shape { tiling, is_aligned }: Shape,
    lowered: &Lowered,
    lag: i32,
) -> Context {
    let Tiling { depth, register_tile, threads, ahead, tile_halos, .. } = tiling;
    context! {
        depth, register_tile, threads, ahead, tile_halos, is_aligned, lag,
        partition => &super::plan::Partition::members(),
        call => &super::plan::Call::members(),
        coordinate => if lowered.rank == 1 { "i64" } else { "int" },
        offset => if lowered.rank == 1 { "u64" } else { "u32" },
        is_periodic => &lowered.is_periodic(),
        has_fixed_sides => &(lowered.is_stepping && lowered.walls[1..].as_flattened().contains(&Wall::Fixed)),
    }
}

pub(in crate::stencil::gpu) fn source(shape: Shape, mut source: Source) -> Result<String> {
    let (Shape { tiling, is_aligned }, lowered) = (shape, source.lowered);
    let footprint = Footprint::of(lowered);
    let Tiling { register_tile, unroll, is_async, resident, .. } = tiling;
    let held = |field| footprint.held(field, register_tile);
    let mover = |(field, offsets)| {
        let arrivals = arrivals(&held(field), register_tile);
        Mover { source: &source, field, offsets, arrivals, register_tile, has_paths: true }
    };
    let movers: Vec<_> = footprint.fields.iter().enumerate().map(mover).collect();
    let (has_halos, watching) =
        (movers.iter().any(|mover| !mover.halos().is_empty()), source.watching);
    let column = |field: usize| {
        let to = (field < lowered.outputs.len()).then(|| source.output_pointer(field));
        movers[field].params(Some(source.pointer(field)), to)
    };
    let fields: Vec<_> = (0..movers.len()).map(column).collect();
    let mut params = tile_params(shape, lowered, footprint.lag);
    params.extend(level_params(&source, &movers));
    params.extend(context! {
        unroll, resident, fields,
splits_sectors => &false,
        reach => &footprint.reach,
        has_fixed_ends => &lowered.walls[0].contains(&Wall::Fixed),
        stepped => &fields[..lowered.outputs.len()],
        arrivals_offset => if has_halos { "2 * DEPTH * sizeof(Halos)" } else { "0" },
        shift => &Vec::from_iter(movers.iter().flat_map(|mover| mover.shift(&held(mover.field)))),
    });
    if is_async || has_halos {
        source.require(Helper::DynamicShared);
    }
    if is_async {
        source.require(Helper::CopyAsync);
    }
    let template = template::join![
        "stream/tile.cu",
    "stream/levels.cu",
        "stream/shared.cu" if is_async || has_halos,
        "stream/halos.cu" if has_halos,
        "stream/copy_row.cu" if is_async,
    "stream/load_async.cu" if is_async,
        "stream/load_registers.cu" if !is_async,
        "stream/store_aligned.cu" if is_aligned,
        "stream/store_unaligned.cu" if !is_aligned,
        "stream/item.cu" if watching != Watching::Nothing,
        "stream/until.cu" if watching == Watching::Change,
        "stencil/report_change.cu" if watching == Watching::Change,
        "stencil/first_receiver.cu" if watching == Watching::Cells,
        "stream/record.cu" if watching == Watching::Cells,
        "stream/sweep.cu",
    ];
    source.finish(&template, params)
}
