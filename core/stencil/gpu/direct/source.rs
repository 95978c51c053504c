//! Writes the kernel of one step a pass, by `templates/direct/`.

use tera::context;

use super::reads::{Reads, beside};
use super::{Pencil, THREADS};
use crate::Result;
use crate::cuda::template;
use crate::cuda::writer::braced;
use crate::stencil::gpu::source::{Source, Watching};
use crate::stencil::wall::Wall;

/// The most loads in a pencil that is written twice. A larger one would take too long to compile.
const MOST_TWICE: usize = 320;

impl Pencil {
    pub(in crate::stencil::gpu) fn source(self, mut source: Source) -> Result<String> {
        let lowered = source.lowered;
        let reads = Reads::of(self, &mut source);
        let loaded = &reads.loaded;
        let has_fixed = lowered.is_stepping && lowered.walls.as_flattened().contains(&Wall::Fixed);
        let update = |cell: usize| {
            let along = |axis| if axis == self.axis { cell as i32 * self.stride() } else { 0 };
            let [z, y, x] = [0, 1, 2].map(|axis| beside(axis, along(axis)));
            let call = source.update([&z, &y, &x], |&tap| loaded[&self.shifted(tap, cell)].clone());
            // With loops a pencil is one cell, which is real, but they may never end if it is fixed.
            match has_fixed && lowered.update.cost().has_loops {
                true => format!("is_free(sweep, z, y, x) ? {call} : Outcome{{}}"),
                false => call,
            }
        };
        let item_at = |pointer: &dyn Fn(usize) -> String| {
            let members =
                (0..lowered.outputs.len()).map(|column| format!("{}[index]", pointer(column)));
            braced(&members.collect::<Vec<_>>())
        };
        let store = |(column, member)| {
            format!("{}[index] = outcome.item.{member};", source.output_pointer(column))
        };
        let checks = source.watching == Watching::Change;
        let has_inner =
            loaded.len() <= MOST_TWICE && lowered.update.cost().instructions() <= 2048.0;
        let stored = match has_fixed || checks {
            true => item_at(&|column| source.pointer(column)),
            false => braced(&[]),
        };
        let params = context! {
                    has_inner, has_fixed, stored,
        reads_uniform => &lowered.fields.iter().any(|field| field.outside.as_flattened().iter().any(Option::is_some)),
                    base => &super::Base::members(),
                    call => &super::Call::members(),
                    index => if self.is_vast { "i64" } else { "i32" },
                    threads => &THREADS,
                    least_blocks => &if self.cells > 1 { 4_u32 } else { 0 },
                    cells => &self.cells,
                    axis => &self.axis,
                    stride => &self.stride(),
                    reads => &reads.statements,
                    updates => &(0..self.cells).map(update).collect::<Vec<_>>(),
                    written => &item_at(&|column| source.output_pointer(column)),
                    stores => &source.item.iter().enumerate().map(store).collect::<Vec<_>>(),
                };
        let template = template::join![
            "direct/pencil.cu",
            "direct/find_image.cu" if reads.has_images(),
            "direct/fixed.cu" if has_fixed,
            "stencil/report_change.cu" if checks,
            "direct/record.cu" if source.watching == Watching::Cells,
            "direct/sweep.cu",
        ];
        source.finish(&template, params)
    }
}
