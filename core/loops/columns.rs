//! Reduces a very wide result a few columns at a time.
//!
//! The state of all its columns would not fit in registers, and the code would take minutes to compile.

use std::ops::Range;

use super::Pass;
use crate::Result;
use crate::element::Layout;
use crate::exec::Executor;
use crate::ir::Scalar;
use crate::ir::passes::{FloatMode, WIDE};
use crate::reduce::{Reducer, Request};
use crate::storage::Storage;
use crate::trace::Kernel;

/// The columns of one pass over the pairs.
pub(crate) const WIDTH: usize = 32;

/// The widest output that the CPU reduces in one pass. It has no registers to run out of, but each of its
/// threads holds several states.
pub(crate) const WIDEST_ON_CPU: usize = 4096 + 2 * WIDE;

/// The part of a kernel's output that is reduced by columns. The rest is reduced in every pass.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WideColumns {
    /// Which of the output's scalars they are.
    pub(crate) range: Range<usize>,
    scalar: Scalar,
    /// The output of one pass, with [`WIDTH`] columns in their place.
    pub(crate) narrowed: Layout,
}

impl WideColumns {
    /// The part of the output that is wide and all of one type, if there is one.
    pub(crate) fn of(kernel: Kernel, reducer: &Reducer) -> Option<Self> {
        Self::within(kernel.output(), reducer.shared_by_columns()?)
    }

    /// All of `layout`, or a part of its widest field after the `shared` ones. A field that leaves little
    /// else comes first, since a pass computes only its own columns of an array that a loop fills.
    fn within(layout: Layout, shared: usize) -> Option<Self> {
        let whole = wide(&layout).filter(|_| shared == 0).map(|(scalar, count)| Self {
            range: 0..count,
            scalar,
            narrowed: Layout::Scalar(scalar).repeated(WIDTH),
        });
        let Layout::Struct(mut fields) = layout else { return whole };
        let own = fields.iter().enumerate().skip(shared);
        let parts =
            own.filter_map(|(place, field)| Some((place, Self::within(field.layout.clone(), 0)?)));
        let widest = parts.max_by_key(|(_, part)| part.range.len());
        let is_most = |part: &Self| {
            whole.as_ref().is_none_or(|whole| whole.range.len() <= part.range.len() + WIDTH)
        };
        let Some((place, part)) = widest.filter(|(_, part)| is_most(part)) else { return whole };
        let start: usize = fields[..place].iter().map(|field| field.layout.width()).sum();
        fields[place].layout = part.narrowed;
        let range = start + part.range.start..start + part.range.end;
        Some(Self { range, scalar: part.scalar, narrowed: Layout::Struct(fields) })
    }
}

/// The type and the number of the scalars of `layout`, if they are many and all numbers of one type.
fn wide(layout: &Layout) -> Option<(Scalar, usize)> {
    if layout.bytes() <= WIDE {
        return None;
    }
    let columns = layout.columns();
    let is_uniform = columns.iter().all(|column| column.scalar == columns[0].scalar);
    (columns.len() > WIDE && is_uniform && layout.first_non_number().is_none())
        .then(|| (columns[0].scalar, columns.len()))
}

/// The result of `run`, or of a wide output, that of a pass for each [`WIDTH`] of its columns.
pub(crate) fn in_passes(
    kernel: Kernel,
    request: &Request,
    exec: Executor,
    run: impl Fn(Pass, Executor) -> Result<Storage>,
) -> Result<Storage> {
    let Some(wide) = WideColumns::of(kernel, &request.reducer) else {
        return run(request.into(), exec);
    };
    let (count, bytes) = (wide.range.len(), wide.scalar.bytes());
    let narrow = request.reducer.build(kernel.name(), &wide.narrowed, FloatMode::Fast)?.output;
    let (columns, passes) = (narrow.columns(), count.div_ceil(WIDTH));
    let end = columns.len() - (wide.narrowed.columns().len() - wide.range.start - WIDTH);
    let (before, part_columns, after) =
        (&columns[..end - WIDTH], &columns[end - WIDTH..end], &columns[end..]);
    // The last pass overlaps the one before, so that all have one width.
    let first_column = |pass: usize| (pass * WIDTH).min(count - WIDTH);
    let part = |number| {
        let pass = Pass { first_column: first_column(number), ..request.into() };
        run(pass, exec.part(number, passes))
    };
    let (first, added) = (part(0)?, (count - WIDTH) * bytes);
    let mut whole = Storage::allocate(first.device(), first.shape(), narrow.bytes() + added)?;
    whole.copy_from(0, &first, before)?;
    whole.copy_from(added, &first, after)?;
    whole.copy_from(0, &first, part_columns)?;
    drop(first);
    for pass in 1..passes {
        whole.copy_from(first_column(pass) * bytes, &part(pass)?, part_columns)?;
    }
    Ok(whole)
}
