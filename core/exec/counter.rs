//! Keeps a loop's books on a GPU, by `templates/steps.cu`: the step's number, the rows, and whether it is done.

use tera::context;

use super::{Code, Executor, Launch, Source, kernel_args};
use crate::cuda::{Memory, template, writer};
use crate::element::Layout;
use crate::ir::Scalar;
use crate::memo::memo;
use crate::storage::Storage;
use crate::{Device, Result};

const THREADS: u32 = 256;

/// The most scalars of a row that the block which ends a step copies too.
const SHORT_ROW: usize = 4 * THREADS as usize;

kernel_args! {
    #[derive(Clone, Copy, Default)]
    struct Close<'a> {
        number: u64 as "u64*",
        /// The number of the step that has the first row.
        first: usize,
        row: Option<&'a Storage>,
        rows: Option<&'a Storage>,
        /// So many columns from this offset on, whose scalars have this size.
        columns: usize,
        offset: usize,
        size: usize,
        ends_step: bool,
        flag: u64 as "const u8*",
        trap: u64 as "const u64*",
        /// The steps that are left, whether the flag was set, and whether the loop goes on.
        status: u64 as "u64*",
        /// The driver fills these in for a graph.
        condition_count: u64,
        conditions: [u64; 2] as "u64[2]",
    }

    struct Copy {
        to: u64 as "char*",
        from: u64 as "const char*",
        bytes: usize,
        /// What each thread takes.
        size: usize,
    }
}

/// The CUDA, which sets the conditions of a graph if it `is_conditional`.
pub(crate) fn steps_source(is_conditional: bool) -> Result<String> {
    let prelude =
        [writer::TYPES, template::text!("prelude/await_earlier.cu").trim_end()].join("\n");
    let (close, copy) = (Close::members(), Copy::members());
    template::render(
        template::text!("steps.cu"),
        &context! { prelude, close, copy, is_conditional },
    )
}

fn load(device: &Device, is_conditional: bool) -> Result<&'static Code> {
    Code::load(device, is_conditional, || {
        Ok(Source {
            name: "repeat",
            entries: &["close", "copy"],
            text: steps_source(is_conditional)?,
        })
    })
}

/// A kernel that copies between ranges that do not overlap.
pub(super) fn copy(device: &Device, to: u64, from: u64, bytes: usize) -> Result<Launch> {
    let size = 1 << (to | from | bytes as u64 | 8).trailing_zeros();
    let entry = load(device, false)?.entry("copy").awaiting();
    Ok(Launch::threads(entry, bytes / size, THREADS, &Copy { to, from, bytes, size }))
}

/// What is done with the array that a step returns.
pub(crate) enum Closing<'a> {
    Nothing,
    /// It ends the loop if it is true, as does a trap in this word.
    Flag(&'a Storage, Option<u64>),
    /// It goes to its place in `rows`, whose first is that of the step `first`.
    Row {
        row: &'a Storage,
        rows: &'a Storage,
        layout: &'a Layout,
        first: usize,
    },
}

/// How a loop with a flag stands.
pub(crate) struct Status {
    /// Of the steps that it was [allowed](Counter::allow).
    pub(crate) left: u64,
    pub(crate) is_done: bool,
    pub(crate) goes_on: bool,
}

pub(crate) struct Counter {
    /// That of the next step, in an array of rank 0.
    pub(crate) number: Storage,
    status: Memory,
    code: &'static Code,
    /// Whether it can end a graph's loop.
    pub(super) is_conditional: bool,
}

impl Counter {
    pub(crate) fn new(device: &Device, step: usize, has_flag: bool) -> Result<Self> {
        // An old NVRTC does not know the function that sets a condition.
        let can_set = || memo(device.gpu()?.id(), |_| Ok(load(device, true).is_ok())).copied();
        let is_conditional = has_flag && device.gpu()?.has_conditionals() && can_set()?;
        Ok(Self {
            number: Storage::filled(device, &[], &Layout::Scalar(Scalar::U64), &[step as u64])?,
            status: device.scratch_of(if has_flag { &[u64::MAX, 0, 0] } else { &[] })?,
            code: load(device, is_conditional)?,
            is_conditional,
        })
    }

    pub(crate) fn has_flag(&self) -> bool {
        self.status.bytes() > 0
    }

    /// Queues the end of a step.
    pub(crate) fn close(&self, closing: Closing) -> Result<()> {
        let launch = |call: Close| {
            let scalars = call.columns * call.row.map_or(0, Storage::len);
            let blocks = if call.ends_step { 1 } else { scalars.div_ceil(SHORT_ROW).min(1 << 20) };
            let threads = scalars.clamp(1, THREADS as usize).next_multiple_of(32) as u32;
            let entry = self.code.entry("close").bounded_if(true).awaiting();
            Executor::QUIET.launch(Launch::new(entry, blocks as u64, threads, &call))
        };
        let plain = Close { number: self.number.pointer(), ..Close::default() };
        let mut last = plain;
        match closing {
            Closing::Nothing => {}
            Closing::Flag(flag, trap) => {
                (last.flag, last.trap) = (flag.pointer(), trap.unwrap_or(0));
                last.status = self.status.address();
            }
            Closing::Row { row, rows, layout, first } => {
                for run in layout.runs() {
                    let (columns, offset, size) = (run.len(), run[0].offset, run[0].scalar.bytes());
                    let (row, rows, is_short) =
                        (Some(row), Some(rows), columns * row.len() <= SHORT_ROW);
                    let call = Close { first, row, rows, columns, offset, size, ..plain };
                    if is_short && last.row.is_none() { last = call } else { launch(call)? }
                }
            }
        }
        launch(Close { ends_step: true, ..last })
    }

    /// Lets a loop with a flag go on for so many steps.
    pub(super) fn allow(&self, steps: u64) -> Result<()> {
        Executor::QUIET.write(&self.status, &[steps])
    }

    /// Waits for the steps that are queued.
    pub(crate) fn status(&self) -> Result<Status> {
        let words = Executor::QUIET.read::<u64>(&self.status, 3)?;
        Ok(Status { left: words[0], is_done: words[1] != 0, goes_on: words[2] != 0 })
    }
}
