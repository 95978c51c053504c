//! The methods of a stencil's windows.

use super::table::methods;
use crate::trace::data::Data;
use crate::trace::staged::Raw;
use crate::trace::window;

/// The methods of windows.
pub struct Windows;

impl Windows {
    /// Records `window[offset]`.
    pub(crate) fn index(operands: &[Raw]) -> Raw {
        Raw::record(|| window::index(&operands[0].read()?, &operands[1].read()?))
    }
}

methods!(Windows {
    get: |this: Data, offset: Data| window::get(&this, &offset),
    cell: |_: Data| window::cell(),
    shape: |this: Data| window::shape(&this),
    step: |_: Data| window::step(),
});
