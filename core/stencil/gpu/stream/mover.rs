//! Writes the statements by which a thread gets the cells around its register tile.

use std::collections::BTreeSet;

use serde::Serialize;
use tera::{Context, context};

use super::footprint::{Held, moved, past_wall, shared_rows};
use crate::stencil::gpu::source::{Source, plus};
use crate::stencil::lowered::{Offset, reach};
use crate::stencil::wall::Image;

#[derive(Serialize)]
pub(super) struct FieldParams {
    name: String,
    r#type: String,
    ring: String,
    from: Option<String>,
    to: Option<String>,
}

/// Those for one field.
pub(super) struct Mover<'a> {
    pub(super) source: &'a Source<'a>,
    pub(super) field: usize,
    pub(super) offsets: &'a BTreeSet<Offset>,
    /// The cells that come from other threads.
    pub(super) arrivals: Vec<Offset>,
    pub(super) register_tile: [i32; 2],
    /// Whether the template has a path of its own near walls, and halos for each level.
    pub(super) has_paths: bool,
}

/// The template parameters by which one level takes its step.
pub(super) fn level_params(source: &Source, movers: &[Mover]) -> Context {
    let lines =
        |write: &dyn Fn(&Mover) -> Vec<String>| Vec::from_iter(movers.iter().flat_map(write));
    // A coordinate is never negative where it counts, and the compiler does better for knowing that.
    let cell = ["walk.plane(z)", "walk.rows[h]", "walk.column + walk.across(k)"]
        .map(|coordinate| format!("Offset({coordinate})"));
    let update = source.update(cell.each_ref().map(String::as_str), |tap| {
        let [z, y, x] = tap.offset;
        format!("level.{}({z}, {}, {})", source.fields[tap.field], plus("h", y), plus("k", x))
    });
    context! {
        update,
        halos => &lines(&|mover| mover.halos()),
        publish => &lines(&|mover| mover.publish()),
        gather => &lines(&|mover| mover.gather()),
        // The first axis goes last, so that its value wins at a corner.
        reflect_sides => &lines(&|mover| [mover.reflect_side(2), mover.reflect_side(1)].concat()),
        reflect_ends => &lines(&|mover| mover.reflect_ends()),
    }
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

    /// `condition`, which can hold only on this `path`.
    fn on_path(&self, path: &str, condition: String) -> String {
        if self.has_paths { format!("PATH {path} && {condition}") } else { condition }
    }

    /// For a field that is read `from` one pointer, and written `to` another.
    pub(super) fn params(&self, from: Option<String>, to: Option<String>) -> FieldParams {
        let Self { source, field, .. } = *self;
        let [[behind, _], [above, below], [left, right]] = reach(self.offsets.iter().copied());
        FieldParams {
            name: self.name().to_owned(),
            r#type: source.type_of(field),
            ring: format!("{behind}, {above}, {below}, {left}, {right}"),
            from,
            to,
        }
    }

    pub(super) fn halos(&self) -> Vec<String> {
        let ty = self.source.type_of(self.field);
        let declare = |row| format!("Row<{ty}> {}[ROWS * LANES];", self.halo(row));
        shared_rows(&self.arrivals, self.register_tile[0]).into_iter().map(declare).collect()
    }

    fn publish(&self) -> Vec<String> {
        let publish = |[z, y]: [i32; 2]| {
            format!(
                "halos.{}[threadIdx.x] = level.{}.row({z}, {y});",
                self.halo([z, y]),
                self.name()
            )
        };
        shared_rows(&self.arrivals, self.register_tile[0]).into_iter().map(publish).collect()
    }

    fn gather(&self) -> Vec<String> {
        let (name, [height, width]) = (self.name(), self.register_tile);
        let rows = self.arrivals.iter().copied().filter(|&[_, _, x]| x == 0).map(|[z, y, _]| {
            // A thread at the tile's side takes any row: what it makes of it is not kept.
            let rows = y.div_euclid(height);
            let thread = match rows < 0 {
                true => format!("max(int(threadIdx.x) - {} * LANES, 0)", -rows),
                false => format!("min(int(threadIdx.x) + {rows} * LANES, ROWS * LANES - 1)"),
            };
            let halo = self.halo([z, y.rem_euclid(height)]);
            let halos = if self.has_paths { "halos_of(turn, number)" } else { "halos" };
            format!("level.{name}.set_row({z}, {y}, {halos}.{halo}[{thread}]);")
        });
        let beside = self.arrivals.iter().copied().filter(|[_, _, x]| !(0..width).contains(x));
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
        let mut lines = Vec::new();
        for (side, reach) in reach(self.offsets.iter().copied())[axis].into_iter().enumerate() {
            for gap in (0..reach as i32).step_by(size as usize) {
                let (distance, condition) = match side {
                    0 => (gap, format!("{first} == {gap}")),
                    _ => {
                        (gap + size - 1, format!("{first} == walk.shape[{axis}] - {}", gap + size))
                    }
                };
                let condition = self.on_path(">= SIDES", condition);
                lines.extend(self.reflect(&condition, &self.arrivals, (axis, side, distance)));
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
                    0 => format!("z == {distance}"),
                    _ => format!("z == walk.shape[0] - {}", distance + 1),
                };
                let condition = self.on_path("== ENDS", condition);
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

    /// Moves the cells that are `held` back by a plane.
    pub(super) fn shift(&self, held: &Held) -> Vec<String> {
        let (name, mut lines) = (self.name(), Vec::new());
        for (&[y, x], planes) in held {
            let moves = (*planes.start()..*planes.end()).map(|z| match x {
                0 => format!("level.{name}.set_row({z}, {y}, level.{name}.row({}, {y}));", z + 1),
                _ => format!("{} = {};", self.cell([z, y, x]), self.cell([z + 1, y, x])),
            });
            lines.extend(moves.filter(|_| !(1..self.register_tile[1]).contains(&x)));
        }
        lines
    }
}
