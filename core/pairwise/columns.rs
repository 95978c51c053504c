//! Reduces a very wide result a few columns at a time.
//!
//! The state of all its columns would not fit in registers, and the code would take minutes to compile.

use std::ops::ControlFlow;

use super::{Call, Request};
use crate::Result;
use crate::element::Layout;
use crate::ir::Scalar;
use crate::reduce::Reducer;
use crate::storage::Storage;
use crate::trace::Kernel;

/// The columns of one pass over the pairs.
pub(super) const WIDTH: usize = 32;

/// The most columns that are reduced in one pass.
const WIDEST: usize = 64;

/// The type and the number of the columns of the kernel's output, if it is to be reduced by columns.
pub(super) fn of(kernel: Kernel, reducer: &Reducer) -> Option<(Scalar, usize)> {
    let output = reducer.is_columnwise().then(|| kernel.output())?;
    let planes = output.planes();
    let scalar = planes.first()?.scalar;
    let is_uniform = planes.iter().all(|plane| plane.scalar == scalar);
    (planes.len() > WIDEST && is_uniform && only_numbers(&output)).then_some((scalar, planes.len()))
}

fn only_numbers(layout: &Layout) -> bool {
    match layout {
        Layout::Scalar(scalar) => *scalar != Scalar::Bool,
        Layout::Struct(fields) => fields.iter().all(|field| only_numbers(&field.layout)),
        Layout::Array(item, _) => only_numbers(item),
        _ => false,
    }
}

impl Call<'_> {
    /// Runs a reduction that treats each of `count` columns by itself.
    pub(super) fn reduce_by_columns(
        mut self,
        request: &Request,
        scalar: Scalar,
        count: usize,
    ) -> Result<Storage> {
        let (mut progress, passes) = (self.progress.take(), count.div_ceil(WIDTH));
        let mut output = None;
        for pass in 0..passes {
            // The last pass overlaps the one before, so that all have one width.
            let first = (pass * WIDTH).min(count - WIDTH);
            let report =
                progress.as_mut().map(|report| -> Box<dyn FnMut(f64) -> ControlFlow<()>> {
                    Box::new(move |fraction| report((pass as f64 + fraction) / passes as f64))
                });
            let part = self.reduce_once(request, first, report)?;
            let whole = match &mut output {
                Some(whole) => whole,
                None => output.insert(Storage::allocate(
                    part.device(),
                    part.shape(),
                    count * scalar.bytes(),
                )?),
            };
            whole.copy_from(
                first * scalar.bytes(),
                &part,
                &Layout::Array(Box::new(Layout::Scalar(scalar)), WIDTH),
            )?;
        }
        output.ok_or_else(|| crate::Error::internal("a wide result has no columns"))
    }
}
