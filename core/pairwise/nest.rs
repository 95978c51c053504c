//! The loop over all pairs when a side is a grid whose coordinates the kernel uses.
//!
//! The grid stays a loop nest. A thread holds targets that differ only along their first axis, so
//! they share the work on the others. The sources go by a row at a time, and what does not depend on
//! their last axis is done once for each row.

use std::ops::Range;

use serde::Serialize;

use super::gpu::{self, Places};
use super::job::Job;
use super::schedule::Schedule;
use super::source::{self, Stage, Template};
use super::stages::Trap;
use super::workload::Shape;
use crate::Result;
use crate::cuda::Module;
use crate::cuda::template::text;
use crate::device::Backend;
use crate::ir::{TrapSite, Value};
use crate::memo::Memo;
use crate::storage::Storage;
use crate::view::{Form, Inputs, Position, Reader};

const TEMPLATE: Template = Template {
    files: &[text!("nest.cu"), text!("merge.cu")],
    calls: &[Stage::Fast, Stage::AllOfBlock, Stage::Histogram, Stage::Merge],
};

/// Fewer targets need a shape whose lanes share out the sources.
const FEWEST_TARGETS: usize = 4096;

/// A shorter row does not repay the work at its start.
const SHORTEST_ROW: usize = 12;

/// A shorter first axis would leave much of what a thread holds as padding.
const SHORTEST_OUTER: usize = 6;

/// What a thread holds of targets that are no grid.
const HELD: u64 = 8;

/// The places of the extents of each side that is taken as a grid.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Nest {
    targets: Option<Range<usize>>,
    sources: Option<Range<usize>>,
}

/// The modules of one kernel, by the GPU's id and the shape.
pub(super) type Cache = Memo<(u64, Shape), Module>;

#[derive(Serialize)]
struct Holes {
    shape: Shape,
}

impl Nest {
    /// The nest for targets and sources of these shapes and forms, if it is worth having.
    pub(super) fn bind(
        [targets, sources]: [&[usize]; 2],
        forms: &[Form],
        inputs: &mut Inputs,
    ) -> Option<Self> {
        let [n, m] = [targets, sources].map(|shape| shape.iter().product::<usize>());
        // A trap's word numbers the pairs of the whole call.
        if n < FEWEST_TARGETS || (n as u128 * m as u128) >> (64 - TrapSite::BITS) != 0 {
            return None;
        }
        let holds = matches!(*targets, [first, _, ..] if first >= SHORTEST_OUTER);
        let has_rows = matches!(*sources, [_, .., last] if last >= SHORTEST_ROW);
        let nest = Self {
            targets: (holds && forms[0].uses_coordinates()).then(|| inputs.push_sizes(targets)),
            sources: (has_rows && forms[1].uses_coordinates()).then(|| inputs.push_sizes(sources)),
        };
        (nest.targets.is_some() || nest.sources.is_some()).then_some(nest)
    }

    /// Where a pair is, from the target's place along its first axis and among the others, and the
    /// source's row and its place in that.
    pub(super) fn positions(
        &self,
        reader: &mut Reader,
        [held, rest, row, column]: [Value; 4],
    ) -> [Position; 2] {
        let target = self.targets.as_ref().map_or(Position::at(held), |shape| {
            let others = reader.coordinates(&Position::at(rest), &(shape.start + 1..shape.end));
            reader.position([vec![held], others].concat(), shape)
        });
        let source = self.sources.as_ref().map_or(Position::at(column), |shape| {
            let others = reader.coordinates(&Position::at(row), &(shape.start..shape.end - 1));
            reader.position([others, vec![column]].concat(), shape)
        });
        [target, source]
    }

    fn shape(&self, job: &Job) -> Shape {
        let outer = |shape: &Range<usize>| job.inputs.scalars[shape.start].bits();
        job.compiled.workload.nest_shape(self.targets.as_ref().map_or(HELD, outer))
    }

    pub(super) fn cuda_source(&self, job: &Job) -> Result<String> {
        source::write(&job.compiled, TEMPLATE, &Holes { shape: self.shape(job) })
    }

    pub(super) fn run(&self, job: Job, output: &Storage) -> Result<Option<Trap>> {
        let Backend::Cuda(gpu) = job.inputs.device().backend().clone() else {
            return Err(crate::Error::internal("a loop nest was chosen for the CPU"));
        };
        let (compiled, extent) = (&job.compiled, |place: usize| job.inputs.scalars[place].bits());
        let (targets, sources) = (job.targets as u64, job.sources as u64);
        let outer = self.targets.as_ref().map_or(targets, |shape| extent(shape.start));
        let row_len = self.sources.as_ref().map_or(sources, |shape| extent(shape.end - 1));
        let shape = self.shape(&job);
        let padded = outer.next_multiple_of(shape.targets.into()) * (targets / outer);
        let count = padded.next_multiple_of(shape.block_targets());
        let schedule =
            Schedule::with_shape(shape, &compiled.workload, (count, sources), job.limits());
        let module = compiled.nest.get((gpu.id(), shape), |_| {
            source::load(&gpu, compiled, TEMPLATE, &Holes { shape }, &gpu::ENTRIES)
        })?;
        let places =
            Places { count, are_in_order: false, words: &[outer, targets / outer, row_len] };
        gpu::run(&gpu, &module, &schedule, &places, job, output)
    }
}
