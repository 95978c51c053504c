//! The loop over all pairs when a side is a grid whose coordinates the kernel uses.
//!
//! The grid stays a loop nest. A thread holds targets that differ only along their first axis, so
//! they share the work on the others. The sources go by a row at a time, and what does not depend on
//! their last axis is done once for each row.

use std::ops::Range;

use serde::Serialize;

use super::launch::{self, Call, Loop};
use super::schedule::Schedule;
use super::source::{self, Stage, Template};
use super::workload::Shape;
use super::{Job, Skeleton};
use crate::Result;
use crate::cuda::template::text;
use crate::exec::Plan;
use crate::ir::{TrapSite, Value};
use crate::storage::Storage;
use crate::view::{Inputs, Position, Reader, ViewSignature};

const TEMPLATE: Template = Template {
    files: &[text!("grid_loop.cu"), text!("merge.cu")],
    call: Call::members,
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
pub(crate) struct GridLoop {
    targets: Option<Range<usize>>,
    sources: Option<Range<usize>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
struct Params {
    shape: Shape,
}

impl GridLoop {
    /// The grid loop for targets and sources of these shapes and signatures, if it is worth having.
    pub(crate) fn bind(
        [targets, sources]: [&[usize]; 2],
        views: &[ViewSignature],
        inputs: &mut Inputs,
    ) -> Option<Self> {
        let [n, m] = [targets, sources].map(|shape| shape.iter().product::<usize>());
        // A trap's word numbers the pairs of the whole call.
        if n < FEWEST_TARGETS || (n as u128 * m as u128) >> (64 - TrapSite::BITS) != 0 {
            return None;
        }
        let holds = matches!(*targets, [first, _, ..] if first >= SHORTEST_OUTER);
        let has_rows = matches!(*sources, [_, .., last] if last >= SHORTEST_ROW);
        let grid_loop = Self {
            targets: (holds && views[0].uses_coordinates()).then(|| inputs.push_sizes(targets)),
            sources: (has_rows && views[1].uses_coordinates()).then(|| inputs.push_sizes(sources)),
        };
        (grid_loop.targets.is_some() || grid_loop.sources.is_some()).then_some(grid_loop)
    }

    /// Where a pair is, from the target's place along its first axis and among the others, and the
    /// source's row and its place in that.
    pub(crate) fn positions(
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
        job.compiled.workload.grid_shape(self.targets.as_ref().map_or(HELD, outer))
    }
}

impl Skeleton for GridLoop {
    fn source(&self, job: &Job) -> Result<String> {
        source::write(job.compiled, TEMPLATE, &Params { shape: self.shape(job) })
    }

    /// It is for a GPU only.
    fn plan<'a>(&self, job: &'a Job, output: &'a mut Storage) -> Result<Plan<'a>> {
        let extent = |place: usize| job.inputs.scalars[place].bits();
        let (targets, sources, shape) = (job.targets as u64, job.sources as u64, self.shape(job));
        let outer = self.targets.as_ref().map_or(targets, |shape| extent(shape.start));
        let row_len = self.sources.as_ref().map_or(sources, |shape| extent(shape.end - 1));
        let padded = outer.next_multiple_of(shape.targets.into()) * (targets / outer);
        let places = padded.next_multiple_of(shape.block_targets());
        let schedule =
            Schedule::with_shape(shape, &job.compiled.workload, (places, sources), job.limits());
        let code = source::load(job, TEMPLATE, Params { shape }, launch::ENTRIES)?;
        let grid = Some([outer, targets / outer, row_len]);
        launch::plan(job, Loop { code, schedule, places, grid }, output)
    }
}
