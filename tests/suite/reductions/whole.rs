//! Reductions of whole arrays and views.

use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::{assert_refused, read};
use crate::support::devices;

#[test]
fn the_result_has_rank_0_and_indices_are_row_major() {
    for device in devices() {
        let grid = device
            .from_fn([70, 90], |[i, j]| (i as i32 - 60).pow(2) + (j as i32 - 7).pow(2))
            .unwrap();
        let (sum, items) = (grid.sum().unwrap(), grid.to_vec().unwrap());
        assert_eq!((sum.shape(), sum.item().unwrap()), (&[0; 0][..], items.iter().sum()));
        assert_eq!(read(grid.argmin()), [Some(60 * 90 + 7)]);
        assert_eq!(read(grid.slice((58.., 5..10)).argmin()), [Some(2 * 5 + 2)]);
        assert_eq!(read(grid.slice((0..0, ..)).argmin()), [None]);
        assert_eq!(read(grid.slice((0..0, ..)).sum()), [0]);
        assert_eq!(read(zip((&grid, indices([70, 90]))).max()), [(3600 + 82 * 82, [69, 89])]);
        assert_eq!(read(sum.sum()), [sum.item().unwrap()]);
    }
}

#[test]
fn a_mistake_in_the_view_is_the_error() {
    for device in devices() {
        let (values, picks) =
            (device.upload(&[1.0_f32, 2.0]).unwrap(), device.upload(&[0_u32, 1, 2, 9]).unwrap());
        assert_refused(values.gather(&picks).sum(), ErrorKind::Trap, "item 2: ");
        assert_refused(
            zip((&values, &picks)).sum(),
            ErrorKind::Shape,
            "`zip` needs views of one shape",
        );
    }
}
