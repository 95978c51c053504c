//! Writes the kernel of one step a pass, by `templates/direct.cu`.

use std::collections::HashMap;

use serde::Serialize;

use super::{Column, THREADS};
use crate::Result;
use crate::cuda::writer::{Names, braced};
use crate::stencil::gpu::source::{Source, Watching, tap_name};
use crate::stencil::lowered::{Tap, axes_of};
use crate::stencil::wall::Wall;

const TEMPLATE: &str = include_str!("../../../../templates/direct.cu");

/// The most loads in a column that is written twice. A larger one would take too long to compile.
const MOST_TWICE: usize = 320;

const AXES: [&str; 3] = ["z", "y", "x"];

/// The names that the template uses where the reads stand.
const TAKEN: &str = "sweep inputs uniform shape pitch z y x outcomes outcome checks largest index at k \
    update prepare change stored readable image find_image is_free is_checked plane_of report_trap";

/// The placeholders of the template, which documents them.
#[derive(Serialize)]
struct Holes {
    entry: String,
    index: &'static str,
    threads: u32,
    cells: usize,
    axis: usize,
    stride: i32,
    has_inner: bool,
    has_images: bool,
    has_values: bool,
    has_fixed: bool,
    reads: Vec<String>,
    updates: Vec<String>,
    stored: Option<String>,
    written: Option<String>,
    stores: Vec<String>,
    can_trap: bool,
    checks: bool,
}

/// The coordinates at which a column reads along one axis, between one pair of walls.
struct Ruler {
    axis: usize,
    walls: [Wall; 2],
    name: String,
    /// In rising order.
    offsets: Vec<i32>,
}

impl Column {
    pub(in crate::stencil::gpu) fn source(self, mut source: Source) -> Result<String> {
        let lowered = source.lowered;
        let mut names = Names::avoiding(TAKEN.split_whitespace());
        let rulers = self.rulers(&source, &mut names);
        let mut reads = Vec::new();
        for Ruler { axis, walls, name, offsets } in &rulers {
            let places: Vec<_> = offsets.iter().map(|&offset| beside(*axis, offset)).collect();
            let image = source.image(*walls);
            reads.push(format!("Index {name}[] = {{{}}};", places.join(", ")));
            reads.push(format!("if (!IS_INNER) find_{image}({name}, shape[{axis}]);"));
        }

        let (mut planes, mut loaded) = (HashMap::new(), HashMap::new());
        for tap in self.loads(lowered) {
            let ty = source.type_of(tap.field);
            let plane = planes.entry(tap.field).or_insert_with(|| {
                let name = names.claim(&source.fields[tap.field]);
                reads.push(format!("const {ty}* {name} = {};", source.pointer(tap.field)));
                name
            });
            loaded.entry(tap).or_insert_with(|| {
                let name = names.claim(&tap_name(lowered, &source.fields, &tap));
                let statements = load(&source, &rulers, tap, plane, &name);
                reads.push(format!(
                    "{}{ty} {}",
                    if statements.len() == 1 { "const " } else { "" },
                    statements[0]
                ));
                reads.extend(statements.into_iter().skip(1));
                name
            });
        }

        let has_fixed = lowered.is_stepping && lowered.walls.as_flattened().contains(&Wall::Fixed);
        let update = |cell: usize| {
            let along = |axis| if axis == self.axis { cell as i32 * self.stride() } else { 0 };
            let [z, y, x] = [0, 1, 2].map(|axis| beside(axis, along(axis)));
            let call = source.update([&z, &y, &x], |&tap| loaded[&self.shifted(tap, cell)].clone());
            // With loops a column is one cell, which is real, but they may never end if it is fixed.
            match has_fixed && lowered.update.cost(1.0).has_loops {
                true => format!("is_free(sweep, z, y, x) ? {call} : Outcome{{}}"),
                false => call,
            }
        };
        let item_at = |pointer: &dyn Fn(usize) -> String| {
            let members =
                (0..lowered.outputs.len()).map(|plane| format!("{}[index]", pointer(plane)));
            braced(&members.collect::<Vec<_>>())
        };
        let store = |(plane, member)| {
            format!("{}[index] = outcome.item.{member};", source.output_pointer(plane))
        };
        let checks = source.watching == Watching::Change;
        let holes = Holes {
            entry: source.entry(),
            index: if self.is_vast { "i64" } else { "i32" },
            threads: THREADS,
            cells: self.cells,
            axis: self.axis,
            stride: self.stride(),
            has_inner: loaded.len() <= MOST_TWICE
                && lowered.update.cost(1.0).instructions <= 2048.0,
            has_images: !rulers.is_empty(),
            has_values: rulers.iter().any(|ruler| ruler.walls.contains(&Wall::Value)),
            has_fixed,
            reads,
            updates: (0..self.cells).map(update).collect(),
            stored: (has_fixed || checks).then(|| item_at(&|plane| source.pointer(plane))),
            written: (source.watching == Watching::Cells)
                .then(|| item_at(&|plane| source.output_pointer(plane))),
            stores: source.item.iter().enumerate().map(store).collect(),
            can_trap: source.can_trap(),
            checks,
        };
        source.finish(TEMPLATE, &holes)
    }

    /// An offset of 0 is in none of them, since a column starts inside the grid.
    fn rulers(self, source: &Source, names: &mut Names) -> Vec<Ruler> {
        let mut rulers: Vec<Ruler> = Vec::new();
        for tap in self.loads(source.lowered) {
            for axis in (0..3).filter(|&axis| tap.offset[axis] != 0) {
                let walls = source.lowered.walls_of(tap.field, axis);
                let known =
                    rulers.iter().position(|ruler| (ruler.axis, ruler.walls) == (axis, walls));
                let number = known.unwrap_or_else(|| {
                    let name = names.claim(&format!("{}s", AXES[axis]));
                    rulers.push(Ruler { axis, walls, name, offsets: Vec::new() });
                    rulers.len() - 1
                });
                let offsets = &mut rulers[number].offsets;
                if let Err(place) = offsets.binary_search(&tap.offset[axis]) {
                    offsets.insert(place, tap.offset[axis]);
                }
            }
        }
        rulers
    }
}

/// Such as `x - 1`.
fn beside(axis: usize, offset: i32) -> String {
    match offset {
        0 => AXES[axis].to_owned(),
        ..0 => format!("{} - {}", AXES[axis], offset.unsigned_abs()),
        _ => format!("{} + {offset}", AXES[axis]),
    }
}

/// The statements that set `name` to a tap: a load, and then the walls' values, the first axis last.
fn load(source: &Source, rulers: &[Ruler], tap: Tap, plane: &str, name: &str) -> Vec<String> {
    let lowered = source.lowered;
    let (mut terms, mut values) = (Vec::new(), Vec::new());
    for &axis in axes_of(lowered.rank) {
        let walls = lowered.walls_of(tap.field, axis);
        let ruler = rulers.iter().find(|ruler| (ruler.axis, ruler.walls) == (axis, walls));
        let mut at = AXES[axis].to_owned();
        if let Some(ruler) = ruler
            && let Ok(place) = ruler.offsets.binary_search(&tap.offset[axis])
        {
            at = format!("{}[{place}]", ruler.name);
            for (side, uniform) in lowered.fields[tap.field].outside[axis].into_iter().enumerate() {
                let value = uniform.map(|uniform| &source.uniforms[uniform]);
                values.extend(
                    value.map(|value| format!("if ({at} == -{}) {name} = {value};", side + 1)),
                );
            }
            if walls.contains(&Wall::Value) {
                at = format!("readable({at})");
            }
        }
        terms.push(if axis == 2 { at } else { format!("{at} * pitch[{axis}]") });
    }
    let load = format!("{name} = {plane}[{}];", terms.join(" + "));
    [load].into_iter().chain(values.into_iter().rev()).collect()
}
