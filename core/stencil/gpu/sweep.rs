//! What each launch is told, whatever the schedule.

use std::ops::Range;

use crate::exec::{Bound, kernel_args};
use crate::stencil::job::Job;
use crate::storage::Storage;

kernel_args! {
    /// Some steps of a call, from one array to another.
    #[derive(Clone, Copy)]
    pub(super) struct Sweep<'a> {
        shape: [usize; 3] as "i64[3]",
        /// On each axis, the cells from `free[0]` up to `free[1]` are stepped. The others keep their values.
        free: [[usize; 2]; 3] as "i64[3][2]",
        /// What `w.step()` gives in the call's step 0.
        first_step: u64,
        start: u64,
        steps: u64,
        /// The step from which `trap` and `changes` count.
        origin: u64,
        trap: u64 as "u64*",
        /// For each check of `until`, 1 more than the largest change, or 0 if the run ended before it.
        changes: u64 as "u64*",
        total: u64,
        tolerance: f64,
        /// The keys of the cells of `record` in rising order, and the column of the record for each. A key
        /// is the cell's index, unless the schedule says otherwise.
        receivers: u64 as "const u64*",
        columns: u64 as "const u64*",
        receiver_count: usize,
        record: Option<&'a Storage>,
        inputs: Bound<'a>,
    }
}

impl<'a> Sweep<'a> {
    /// One that cannot trap, and watches nothing. `grid` is the one that is stepped, if there is one.
    pub(super) fn new(
        job: &'a Job,
        grid: Option<&'a Storage>,
        output: &'a Storage,
        steps: Range<u64>,
    ) -> Self {
        Self {
            shape: job.shape,
            free: job.free.each_ref().map(|free| [free.start, free.end]),
            first_step: job.first_step,
            start: steps.start,
            steps: steps.end - steps.start,
            origin: 0,
            trap: 0,
            changes: 0,
            total: 0,
            tolerance: 0.0,
            receivers: 0,
            columns: 0,
            receiver_count: 0,
            record: None,
            inputs: Bound { state: grid, ..Bound::new(output, &job.inputs) },
        }
    }
}
