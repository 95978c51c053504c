//! Reduces a very wide result a few columns at a time.
//!
//! The state of all its columns would not fit in registers, and the code would take minutes to compile.

use std::ops::Range;

use super::Call;
use crate::Result;
use crate::element::Layout;
use crate::ir::Scalar;
use crate::pace;
use crate::reduce::{Reducer, Request};
use crate::storage::Storage;
use crate::trace::Kernel;

/// The columns of one pass over the pairs.
pub(super) const WIDTH: usize = 32;

/// The most columns that are reduced in one pass.
const WIDEST: usize = 64;

/// The part of a kernel's output that is reduced by columns. The rest is reduced in every pass.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Columns {
    /// Which of the output's scalars they are.
    pub(super) range: Range<usize>,
    scalar: Scalar,
    /// The output of one pass, with [`WIDTH`] columns in their place.
    pub(super) narrowed: Layout,
}

impl Columns {
    /// The whole output or its widest field, if that is wide enough and all of one type.
    pub(super) fn of(kernel: Kernel, reducer: &Reducer) -> Option<Self> {
        let (shared, mut output) = (reducer.shared_by_columns()?, kernel.output());
        let narrow = |scalar| Layout::Array(Box::new(Layout::Scalar(scalar)), WIDTH);
        if let Some((scalar, count)) = wide(&output).filter(|_| shared == 0) {
            return Some(Self { range: 0..count, scalar, narrowed: narrow(scalar) });
        }
        let Layout::Struct(fields) = &mut output else { return None };
        let candidates = fields
            .iter()
            .enumerate()
            .skip(shared)
            .filter_map(|(place, field)| Some((place, wide(&field.layout)?)));
        let (place, (scalar, count)) = candidates.max_by_key(|(_, (_, count))| *count)?;
        let start = fields[..place].iter().map(|field| field.layout.planes().len()).sum();
        fields[place].layout = narrow(scalar);
        Some(Self { range: start..start + count, scalar, narrowed: output })
    }
}

/// The type and the number of the scalars of `layout`, if they are many and all numbers of one type.
fn wide(layout: &Layout) -> Option<(Scalar, usize)> {
    if layout.bytes() <= WIDEST {
        return None;
    }
    let planes = layout.planes();
    let is_uniform = planes.iter().all(|plane| plane.scalar == planes[0].scalar);
    (planes.len() > WIDEST && is_uniform && layout.first_non_number().is_none())
        .then(|| (planes[0].scalar, planes.len()))
}

impl Call<'_> {
    /// Runs a pass over the pairs for each [`WIDTH`] of the columns.
    pub(super) fn reduce_by_columns(
        mut self,
        request: &Request,
        columns: &Columns,
    ) -> Result<Storage> {
        let (count, bytes) = (columns.range.len(), columns.scalar.bytes());
        let (mut progress, passes) = (self.progress.take(), count.div_ceil(WIDTH));
        let narrow = self.job(request)?.compiled.stages.reduction.output.clone();
        let planes = narrow.planes();
        let end = planes.len() - (columns.narrowed.planes().len() - columns.range.start - WIDTH);
        let (before, part_planes, after) =
            (&planes[..end - WIDTH], &planes[end - WIDTH..end], &planes[end..]);
        let mut output = None;
        for pass in 0..passes {
            // The last pass overlaps the one before, so that all have one width.
            let first = (pass * WIDTH).min(count - WIDTH);
            let [start, end] = [pass, pass + 1].map(|pass| pass as f64 / passes as f64);
            let report = pace::within(&mut progress, start..end);
            let part = self.reduce_once(request, first, report)?;
            let whole = match &mut output {
                Some(whole) => whole,
                None => {
                    let added = (count - WIDTH) * bytes;
                    let mut whole =
                        Storage::allocate(part.device(), part.shape(), narrow.bytes() + added)?;
                    whole.copy_from(0, &part, before)?;
                    whole.copy_from(added, &part, after)?;
                    output.insert(whole)
                }
            };
            whole.copy_from(first * bytes, &part, part_planes)?;
        }
        output.ok_or_else(|| crate::Error::internal("a wide result has no columns"))
    }
}
