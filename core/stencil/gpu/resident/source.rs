//! Writes the resident schedule's CUDA, by `templates/resident/`.

use serde::Serialize;
use tera::context;

use super::{Needs, Shape};
use crate::Result;
use crate::cuda::template;
use crate::cuda::writer::Helper;
use crate::stencil::gpu::source::{Source, Watching, plus};
use crate::stencil::lowered::{Tap, axes_of, reach};
use crate::stencil::wall::Wall;

#[derive(Serialize)]
struct Field {
    name: String,
    r#type: String,
    cells: &'static str,
    pointer: String,
    output: Option<String>,
    offset: usize,
    reach: [[usize; 2]; 3],
    images: Option<[String; 3]>,
    outside: String,
}

impl Shape {
    pub(in crate::stencil::gpu) fn source(self, mut source: Source) -> Result<String> {
        let lowered = source.lowered;
        let needs = Needs::of(lowered);
        source.require(Helper::DynamicShared);
        source.require(Helper::GridBarrier);
        source.require(Helper::Opaque);
        let fields: Vec<_> =
            (0..lowered.fields.len()).map(|field| Field::new(&mut source, field)).collect();
        let (stepped, given) = fields.split_at(lowered.outputs.len());
        let cell = ["at.z.cell(z)", "at.y.cell(y)", "at.x.cell(x)"].map(|at| format!("u32({at})"));
        // Two steps a trip save moving the new values into the registers of the old.
        let is_short = self.cells() as f64 * lowered.update.cost().instructions() < 600.0;
        let [moving, still] = [stepped, given]
            .map(|all| Vec::from_iter(all.iter().filter(|field| field.is_shared())));
        let update =
            source.update(cell.each_ref().map(String::as_str), |tap| fields[tap.field].read(tap));
        let params = context! {
            fields, stepped, given, moving, still, update,
            axis => &super::Axis::members(),
            call => &super::Call::members(),
            threads => &self.threads,
            register_tile => &self.register_tile,
            pad => &self.pad(&needs),
            has_axis => &[0, 1, 2].map(|axis| axes_of(lowered.rank).contains(&axis)),
            is_periodic => &needs.is_periodic,
            ghosts => &needs.ghosts,
            has_ghosts => &(needs.ghosts != [[0; 2]; 3]),
            has_fixed => &lowered.walls.as_flattened().contains(&Wall::Fixed),
            unrolled => &if is_short { 2_u32 } else { 1 },
            item_bytes => &needs.item_bytes,
        };
        let template = template::join![
            "resident/tile.cu",
            "resident/taps.cu" if fields.iter().any(Field::is_shared),
            "resident/moving.cu" if !moving.is_empty(),
            "resident/still.cu" if !still.is_empty(),
            "resident/until.cu" if source.watching == Watching::Change,
            "stencil/first_receiver.cu" if source.watching == Watching::Cells,
            "resident/record.cu" if source.watching == Watching::Cells,
            "resident/sweep.cu",
        ];
        source.finish(&template, params)
    }
}

impl Field {
    fn new(source: &mut Source, field: usize) -> Self {
        let lowered = source.lowered;
        let is_stepped = field < lowered.outputs.len();
        let value =
            |uniform: &Option<usize>| uniform.map_or("0", |number| &source.uniforms[number]);
        let values: Vec<_> =
            lowered.fields[field].outside.as_flattened().iter().map(value).collect();
        let reach = reach(lowered.footprint(field));
        Self {
            name: source.fields[field].clone(),
            r#type: source.type_of(field),
            cells: if is_stepped { "items" } else { "given" },
            pointer: source.pointer(field),
            output: is_stepped.then(|| source.output_pointer(field)),
            offset: lowered.fields[field].column.offset,
            reach,
            outside: values.join(", "),
            images: (reach != [[0; 2]; 3])
                .then(|| [0, 1, 2].map(|axis| source.image(lowered.walls_of(field, axis)))),
        }
    }

    fn is_shared(&self) -> bool {
        self.images.is_some()
    }

    /// An expression for a tap of this field.
    fn read(&self, tap: &Tap) -> String {
        let Self { name, cells, .. } = self;
        if tap.offset == [0; 3] {
            return format!("{cells}[k].{name}");
        }
        let (cell, slots) =
            if self.output.is_some() { ("Item", "level") } else { ("Given", "shared.still") };
        let [z, y, x] = [0, 1, 2].map(|axis| plus(["z", "y", "x"][axis], tap.offset[axis]));
        format!("tap({cells}, &{cell}::{name}, {slots}.{name}, at, {z}, {y}, {x})")
    }
}
