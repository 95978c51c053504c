//! Where the items of a box lie in an array on the host, and how tasks share out its bytes.

use crate::element::Column;
use crate::storage::Storage;
use crate::view::Region;

/// Where each item lies in the output. A later item lies later.
pub(super) struct Places {
    first: usize,
    /// How many items lie side by side.
    pub(super) run: usize,
    /// The extent and the stride of each further axis, the innermost first.
    axes: Vec<(usize, usize)>,
}

impl Places {
    pub(super) fn new(whole: &[usize], part: Option<&Region>) -> Self {
        let Some(Region { starts, shape }) = part else {
            return Self { first: 0, run: whole.iter().product(), axes: Vec::new() };
        };
        let (mut places, mut stride) = (Self { first: 0, run: 1, axes: Vec::new() }, 1);
        for axis in (0..whole.len()).rev() {
            places.first += starts[axis] * stride;
            if places.run == stride {
                places.run *= shape[axis];
            } else {
                places.axes.push((shape[axis], stride));
            }
            stride *= whole[axis];
        }
        places
    }

    pub(super) fn of(&self, item: usize) -> usize {
        let (mut rest, mut place) = (item / self.run, self.first + item % self.run);
        for &(extent, stride) in &self.axes {
            place += rest % extent * stride;
            rest /= extent;
        }
        place
    }
}

/// Some columns of the output's items from `first` on.
pub(super) struct Stretch<'a> {
    pub(super) first: usize,
    pub(super) columns: Vec<&'a mut [u8]>,
}

impl<'a> Stretch<'a> {
    /// `array_at` gives the number of the output that has a column, and the offset at which that output starts.
    pub(super) fn whole(
        outputs: &'a mut [&mut Storage],
        columns: &[Column],
        array_at: impl Fn(usize) -> (usize, usize),
    ) -> Self {
        let unsplit = |output: &'a mut &mut Storage| {
            (output.column_stride(), 0, output.host_mut().unwrap_or_default())
        };
        let mut outputs: Vec<_> = outputs.iter_mut().map(unsplit).collect();
        let column = |column: &Column| {
            let (size, (array, start)) = (column.scalar.bytes(), array_at(column.offset));
            let (stride, passed, bytes) = &mut outputs[array];
            split(bytes, (column.offset - start - *passed) * *stride);
            *passed = column.offset - start + size;
            split(bytes, size * *stride)
        };
        Self { first: 0, columns: columns.iter().map(column).collect() }
    }

    /// Splits off the items before `end`. It has these `columns`.
    pub(super) fn take_until(&mut self, end: usize, columns: &[Column]) -> Self {
        let (first, each) =
            (std::mem::replace(&mut self.first, end), self.columns.iter_mut().zip(columns));
        let columns =
            each.map(|(bytes, column)| split(bytes, (end - first) * column.scalar.bytes()));
        Self { first, columns: columns.collect() }
    }
}

fn split<'a>(bytes: &mut &'a mut [u8], count: usize) -> &'a mut [u8] {
    bytes.split_off_mut(..count).unwrap_or_default()
}
