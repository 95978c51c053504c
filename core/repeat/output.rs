//! What a loop makes of the array that each step returns.

use std::ops::ControlFlow;

use crate::cluster::{Ranks, least};
use crate::element::Layout;
use crate::exec::{Closing, break_if};
use crate::storage::Storage;
use crate::{Array, Error, ErrorKind, Result};

pub(super) enum Output {
    Nothing,
    /// For `until`: whether the last step returned true.
    Flag(bool),
    /// For `record` of so many steps, whose items have this layout.
    Rows {
        count: usize,
        layout: Layout,
        rows: Option<Storage>,
    },
}

impl Output {
    /// Takes what the step after so many `returned`.
    pub(super) fn take(
        &mut self,
        taken: usize,
        returned: Option<Storage>,
        ranks: Option<&Ranks>,
    ) -> Result<ControlFlow<()>> {
        match self {
            Self::Nothing => Ok(ControlFlow::Continue(())),
            Self::Flag(is_done) => {
                let flag = returned.ok_or_else(lost)?;
                if flag.len() != 1 {
                    let message = format!(
                        "for `until`, the body must return one `bool`, not the shape {:?}; reduce it",
                        flag.shape()
                    );
                    return Err(Error::new(ErrorKind::Shape, message));
                }
                *is_done = least(ranks, Array::<bool>::from_storage(flag).item()?.into())? == 1;
                Ok(break_if(*is_done))
            }
            Self::Rows { count, layout, rows } => {
                let row = returned.ok_or_else(lost)?;
                let shape = || [&[*count], row.shape()].concat();
                let rows = match rows {
                    Some(rows) => rows,
                    None => rows.insert(Storage::allocate(row.device(), &shape(), layout.bytes())?),
                };
                rows.copy_items(taken * row.len(), &row, layout).map(ControlFlow::Continue)
            }
        }
    }

    /// How a GPU does that for a later step, in a loop whose `first` step has this number and whose kernels have this `trap` word.
    pub(super) fn closing<'a>(
        &'a self,
        returned: Option<&'a Storage>,
        first: usize,
        trap: Option<u64>,
    ) -> Result<Closing<'a>> {
        match (self, returned) {
            (Self::Nothing, _) => Ok(Closing::Nothing),
            (Self::Flag(_), Some(flag)) => Ok(Closing::Flag(flag, trap)),
            (Self::Rows { layout, rows: Some(rows), .. }, Some(row)) => {
                Ok(Closing::Row { row, rows, layout, first })
            }
            _ => Err(lost()),
        }
    }

    pub(super) fn is_flag(&self) -> bool {
        matches!(self, Self::Flag(_))
    }

    /// That of the rows' items.
    pub(super) fn layout(&self) -> Option<Layout> {
        if let Self::Rows { layout, .. } = self { Some(layout.clone()) } else { None }
    }
}

fn lost() -> Error {
    Error::internal("the body of a loop returned no array")
}
