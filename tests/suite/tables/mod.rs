//! `Table<T, D>`: its items, its interpolation, and its place in each pattern.

mod interpolation;
mod patterns;
mod spelling;

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, explain};

use crate::support::with_one_emulator;

const ITEM_LINE: u32 = line!() + 4;

#[elementwise]
fn item<const D: usize>(index: [usize; D], table: Table<(u8, f32), D>) -> (f32, [usize; D]) {
    (table[index].1 + f32::from(table[index].0), table.shape())
}

fn numbered<const D: usize>(device: &Device, shape: [usize; D]) -> Array<(u8, f32)> {
    let items: Vec<_> = (0..shape.iter().product()).map(|k: usize| (1, k as f32)).collect();
    device.upload(&items).unwrap().reshape(shape).unwrap()
}

#[test]
fn items_lie_in_row_major_order_and_a_new_shape_compiles_nothing() {
    for device in with_one_emulator() {
        let index = device.upload(&[[1, 2, 3]]).unwrap();
        let read = |shape| item::over(&index, &numbered(&device, shape)).apply()?.item();
        let (found, report) = explain(|| [[2, 3, 4], [3, 10, 7]].map(|shape| read(shape).unwrap()));
        assert_eq!(found, [(24.0, [2, 3, 4]), (88.0, [3, 10, 7])]);
        assert_eq!(report.kernels.len(), usize::from(device.is_gpu()), "{report}");
    }
    let one = numbered(&Device::cpu(), []);
    assert_eq!(item::over([], &one).apply().unwrap().item().unwrap(), (1.0, []));
}

#[test]
fn an_index_past_any_axis_traps_at_its_line() {
    for device in with_one_emulator() {
        let table = numbered(&device, [2, 3, 4]);
        // The last two are inside the array as a whole.
        for index in [[2, 0, 0], [usize::MAX / 4 + 1, 0, 0], [0, 3, 0], [0, 0, 4]] {
            let indices = device.upload(&[[0; 3], index]).unwrap();
            let error = item::over(&indices, &table).apply().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Trap);
            let place = format!("{}:{ITEM_LINE}, first for item 1: index out of bounds", file!());
            assert!(error.to_string().contains(&place), "{error}");
        }
    }
}

#[test]
#[should_panic(expected = "index out of bounds: [0, 2] in the shape [2, 2]")]
fn the_plain_function_panics_there() {
    item([0, 2], Table::new(&[(0, 0.0); 4], [2, 2]).unwrap());
}

#[test]
fn a_wrong_rank_or_size_is_an_error() {
    let error = item::over([0, 0], &numbered(&Device::cpu(), [6])).apply().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Shape);
    let message = error.to_string();
    assert!(message.contains("`table` of `item`"), "{message}");
    assert!(message.contains("the rank 2, but the array has the shape [6]"), "{message}");
    for shape in [[2, 2], [0, 6], [usize::MAX / 2 + 4, 2]] {
        assert_eq!(Table::new(&[0; 6], shape).unwrap_err().kind(), ErrorKind::Shape);
    }
}

#[elementwise]
fn trace(table: &Table<i32, 2>, scale: i32) -> i32 {
    let [rows, columns] = table.shape();
    let mut total = 0;
    for i in 0..rows {
        for j in 0..columns {
            total += if i == j { scale * table[[i, j]] } else { 0 };
        }
    }
    total
}

#[test]
fn loops_over_the_shape_need_no_check() {
    let device = Device::cpu();
    let table = device.from_fn([2, 3], |[i, j]| (3 * i + j + 1) as i32).unwrap();
    let scales = device.upload(&[1, -2]).unwrap();
    assert_eq!(trace::over(&table, &scales).apply().unwrap().to_vec().unwrap(), [6, -12]);
    let can_trap =
        |source: tilefuse::Result<String>| source.unwrap().contains("atomicMin(call.trap");
    assert!(!can_trap(trace::over(&table, &scales).cuda_source()));
    assert!(can_trap(item::over([0], &numbered(&device, [1])).cuda_source()));
}
