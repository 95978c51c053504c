//! Fills in `templates/stream/`.

use std::collections::BTreeSet;

use serde::Serialize;
use tera::context;

use super::Shape;
use super::footprint::{Footprint, Held, moved, past_wall};
use super::tiling::{Tiling, shared_rows};
use crate::Result;
use crate::cuda::template;
use crate::cuda::writer::Helper;
use crate::stencil::gpu::source::{Source, Watching, plus};
use crate::stencil::lowered::{Offset, reach};
use crate::stencil::wall::{Image, Wall};

#[derive(Serialize)]
struct FieldParams {
    name: String,
    r#type: String,
    ring: String,
    from: String,
    to: Option<String>,
}

/// Writes the statements that move one field's cells.
struct Mover<'a> {
    source: &'a Source<'a>,
    field: usize,
    offsets: &'a BTreeSet<Offset>,
    held: Held,
    register_tile: [i32; 2],
}

pub(in crate::stencil::gpu) fn source(shape: Shape, mut source: Source) -> Result<String> {
    let (Shape { tiling, is_aligned }, lowered) = (shape, source.lowered);
    let footprint = Footprint::of(lowered);
    let Tiling { depth, register_tile, threads, unroll, ahead, is_staged, resident, tile_halos } =
        tiling;
    let mover = |(field, offsets)| Mover {
        source: &source,
        field,
        offsets,
        held: footprint.held(field, register_tile),
        register_tile,
    };
    let movers: Vec<_> = footprint.fields.iter().enumerate().map(mover).collect();
    let lines =
        |write: &dyn Fn(&Mover) -> Vec<String>| Vec::from_iter(movers.iter().flat_map(write));
    let fields: Vec<_> = movers.iter().map(Mover::params).collect();
    let halos = lines(&|mover| mover.halos());
    let (has_halos, watching) = (!halos.is_empty(), source.watching);
    // A coordinate is never negative where it counts, and the compiler does better for knowing that.
    let cell = ["walk.plane(z)", "walk.rows[h]", "walk.column + walk.across(k)"]
        .map(|coordinate| format!("Offset({coordinate})"));
    let update = source.update(cell.each_ref().map(String::as_str), |tap| {
        let [z, y, x] = tap.offset;
        format!("level.{}({z}, {}, {})", source.fields[tap.field], plus("h", y), plus("k", x))
    });
    let params = context! {
        depth, register_tile, threads, unroll, ahead, is_staged, resident, tile_halos,
        is_aligned, fields, halos, update,
        partition => &super::plan::Partition::members(),
        call => &super::plan::Call::members(),
        lag => &footprint.lag,
        coordinate => if lowered.rank == 1 { "i64" } else { "int" },
        offset => if lowered.rank == 1 { "u64" } else { "u32" },
        reach => &footprint.reach,
        is_periodic => &lowered.is_periodic(),
        has_fixed_ends => &lowered.walls[0].contains(&Wall::Fixed),
        has_fixed_sides => &lowered.walls[1..].as_flattened().contains(&Wall::Fixed),
        stepped => &fields[..lowered.outputs.len()],
        stages_offset => if has_halos { "2 * DEPTH * sizeof(Halos)" } else { "0" },
        publish => &lines(&|mover| mover.publish()),
        gather => &lines(&|mover| mover.gather()),
        // The first axis goes last, so that its value wins at a corner.
        reflect_sides => &lines(&|mover| [mover.reflect_side(2), mover.reflect_side(1)].concat()),
        reflect_ends => &lines(&|mover| mover.reflect_ends()),
        shift => &lines(&|mover| mover.shift()),
    };
    if is_staged || has_halos {
        source.require(Helper::DynamicShared);
    }
    if is_staged {
        source.require(Helper::CopyAsync);
    }
    let template = template::join![
        "stream/tile.cu",
        "stream/shared.cu" if is_staged || has_halos,
        "stream/halos.cu" if has_halos,
        "stream/load_async.cu" if is_staged,
        "stream/load_registers.cu" if !is_staged,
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

impl Mover<'_> {
    fn name(&self) -> &str {
        &self.source.fields[self.field]
    }

    fn cell(&self, [z, y, x]: Offset) -> String {
        format!("level.{}({z}, {y}, {x})", self.name())
    }

    /// The member of `Halos` for the row `y` of a register tile in the plane `z`.
    fn halo(&self, [z, y]: [i32; 2]) -> String {
        format!("field{}_plane{}_row{y}", self.field, z.to_string().replace('-', "m"))
    }

    /// Each cell from outside the register tile, in the plane in which it arrives.
    fn arrivals(&self) -> impl Iterator<Item = Offset> {
        let is_own =
            |cell: [i32; 2]| (0..2).all(|axis| (0..self.register_tile[axis]).contains(&cell[axis]));
        let others = self.held.iter().filter(move |(cell, _)| !is_own(**cell));
        others.map(|(&[y, x], planes)| [*planes.end(), y, x])
    }

    fn params(&self) -> FieldParams {
        let Self { source, field, .. } = *self;
        let [[behind, _], [above, below], [left, right]] = reach(self.offsets.iter().copied());
        FieldParams {
            name: self.name().to_owned(),
            r#type: source.type_of(field),
            ring: format!("{behind}, {above}, {below}, {left}, {right}"),
            from: source.pointer(field),
            to: (field < source.lowered.outputs.len()).then(|| source.output_pointer(field)),
        }
    }

    fn halos(&self) -> Vec<String> {
        let ty = self.source.type_of(self.field);
        let declare = |row| format!("Row<{ty}> {}[ROWS * LANES];", self.halo(row));
        shared_rows(&self.held, self.register_tile[0]).into_iter().map(declare).collect()
    }

    fn publish(&self) -> Vec<String> {
        let publish = |[z, y]: [i32; 2]| {
            format!(
                "halos.{}[threadIdx.x] = level.{}.row({z}, {y});",
                self.halo([z, y]),
                self.name()
            )
        };
        shared_rows(&self.held, self.register_tile[0]).into_iter().map(publish).collect()
    }

    fn gather(&self) -> Vec<String> {
        let (name, [height, width]) = (self.name(), self.register_tile);
        let rows = self.arrivals().filter(|&[_, _, x]| x == 0).map(|[z, y, _]| {
            // A thread at the tile's side takes any row: what it makes of it is not kept.
            let rows = y.div_euclid(height);
            let thread = match rows < 0 {
                true => format!("max(int(threadIdx.x) - {} * LANES, 0)", -rows),
                false => format!("min(int(threadIdx.x) + {rows} * LANES, ROWS * LANES - 1)"),
            };
            let halo = self.halo([z, y.rem_euclid(height)]);
            format!("level.{name}.set_row({z}, {y}, halos_of(turn, number).{halo}[{thread}]);")
        });
        let beside = self.arrivals().filter(|[_, _, x]| !(0..width).contains(x));
        let beside = beside.map(|[z, y, x]| {
            let (way, lanes) = (if x < 0 { "up" } else { "down" }, x.div_euclid(width).abs());
            let (to, from) = (self.cell([z, y, x]), self.cell([z, y, x.rem_euclid(width)]));
            format!("{to} = __shfl_{way}_sync(~0u, {from}, {lanes});")
        });
        rows.chain(beside).collect()
    }

    /// Register tiles lie whole between a wall of y or x and any cell that is kept.
    fn reflect_side(&self, axis: usize) -> Vec<String> {
        let (size, first) = (self.register_tile[axis - 1], ["walk.y", "walk.x"][axis - 1]);
        let (cells, mut lines): (Vec<_>, _) = (self.arrivals().collect(), Vec::new());
        for (side, reach) in reach(self.offsets.iter().copied())[axis].into_iter().enumerate() {
            for gap in (0..reach as i32).step_by(size as usize) {
                let (distance, condition) = match side {
                    0 => (gap, format!("{first} == {gap}")),
                    _ => {
                        (gap + size - 1, format!("{first} == walk.shape[{axis}] - {}", gap + size))
                    }
                };
                let condition = format!("PATH >= SIDES && {condition}");
                lines.extend(self.reflect(&condition, &cells, (axis, side, distance)));
            }
        }
        lines
    }

    fn reflect_ends(&self) -> Vec<String> {
        let [height, width] = self.register_tile;
        let around = |[z, y, x]: Offset| {
            (0..height).flat_map(move |h| (0..width).map(move |k| [z, y + h, x + k]))
        };
        let read: BTreeSet<_> =
            self.source.lowered.footprint(self.field).flat_map(around).collect();
        let (cells, mut lines) = (Vec::from_iter(read), Vec::new());
        for (side, reach) in reach(cells.iter().copied())[0].into_iter().enumerate() {
            for distance in 0..reach as i32 {
                let condition = match side {
                    0 => format!("PATH == ENDS && z == {distance}"),
                    _ => format!("PATH == ENDS && z == walk.shape[0] - {}", distance + 1),
                };
                lines.extend(self.reflect(&condition, &cells, (0, side, distance)));
            }
        }
        lines
    }

    /// Replaces those of `cells` that lie past a wall, where `condition` says that the register tile's first
    /// cell is at this distance from it.
    fn reflect(
        &self,
        condition: &str,
        cells: &[Offset],
        (axis, side, distance): (usize, usize, i32),
    ) -> Vec<String> {
        let Source { lowered, uniforms, .. } = self.source;
        let field = &lowered.fields[self.field];
        let replace = |&cell: &Offset| {
            let from = match past_wall(field.walls[axis], side, distance, cell[axis])? {
                Image::Value(side) => uniforms[field.outside[axis][side]?].clone(),
                Image::Cell(along) => self.cell(moved(cell, axis, along as i32)),
            };
            Some(format!("    {} = {from};", self.cell(cell)))
        };
        let body: Vec<_> = cells.iter().filter_map(replace).collect();
        if body.is_empty() {
            return body;
        }
        [vec![format!("if ({condition}) {{")], body, vec!["}".to_owned()]].concat()
    }

    fn shift(&self) -> Vec<String> {
        let (name, mut lines) = (self.name(), Vec::new());
        for (&[y, x], planes) in &self.held {
            let moves = (*planes.start()..*planes.end()).map(|z| match x {
                0 => format!("level.{name}.set_row({z}, {y}, level.{name}.row({}, {y}));", z + 1),
                _ => format!("{} = {};", self.cell([z, y, x]), self.cell([z + 1, y, x])),
            });
            lines.extend(moves.filter(|_| !(1..self.register_tile[1]).contains(&x)));
        }
        lines
    }
}
