//! Writes the kernel of one step a pass, by `templates/direct/`.

use serde::Serialize;

use super::reads::{Reads, beside};
use super::{Column, THREADS};
use crate::Result;
use crate::cuda::template;
use crate::cuda::writer::braced;
use crate::stencil::gpu::source::{Source, Watching};
use crate::stencil::wall::Wall;

/// The most loads in a column that is written twice. A larger one would take too long to compile.
const MOST_TWICE: usize = 320;

/// The placeholders of the template, which documents them.
#[derive(Serialize)]
struct Holes {
    base: String,
    call: String,
    entry: String,
    index: &'static str,
    threads: u32,
    least_blocks: u32,
    cells: usize,
    axis: usize,
    stride: i32,
    has_inner: bool,
    has_fixed: bool,
    reads: Vec<String>,
    updates: Vec<String>,
    stored: String,
    written: String,
    stores: Vec<String>,
}

impl Column {
    pub(in crate::stencil::gpu) fn source(self, mut source: Source) -> Result<String> {
        let lowered = source.lowered;
        let Reads { statements: reads, loaded, has_images } = Reads::of(self, &mut source);
        let has_fixed = lowered.is_stepping && lowered.walls.as_flattened().contains(&Wall::Fixed);
        let update = |cell: usize| {
            let along = |axis| if axis == self.axis { cell as i32 * self.stride() } else { 0 };
            let [z, y, x] = [0, 1, 2].map(|axis| beside(axis, along(axis)));
            let call = source.update([&z, &y, &x], |&tap| loaded[&self.shifted(tap, cell)].clone());
            // With loops a column is one cell, which is real, but they may never end if it is fixed.
            match has_fixed && lowered.update.cost().has_loops {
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
            base: super::Base::members(),
            call: super::Call::members(),
            entry: source.entry(),
            index: if self.is_vast { "i64" } else { "i32" },
            threads: THREADS,
            least_blocks: if self.cells > 1 { 4 } else { 0 },
            cells: self.cells,
            axis: self.axis,
            stride: self.stride(),
            has_inner: loaded.len() <= MOST_TWICE && lowered.update.cost().instructions() <= 2048.0,
            has_fixed,
            reads,
            updates: (0..self.cells).map(update).collect(),
            stored: match has_fixed || checks {
                true => item_at(&|plane| source.pointer(plane)),
                false => braced(&[]),
            },
            written: item_at(&|plane| source.output_pointer(plane)),
            stores: source.item.iter().enumerate().map(store).collect(),
        };
        let template = template::join![
            "direct/column.cu",
            "direct/find_image.cu" if has_images,
            "direct/fixed.cu" if has_fixed,
            "stencil/report_change.cu" if checks,
            "direct/record.cu" if source.watching == Watching::Cells,
            "direct/sweep.cu",
        ];
        source.finish(&template, &holes)
    }
}
