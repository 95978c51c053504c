//! Binary search in slices and arrays.

use tilefuse::prelude::*;

use super::check::{agree, pairs};

const EDGES: [f32; 7] = [1.0, 2.0, 2.0, 2.0, 2.0, 5.0, 8.0];

#[pairwise]
fn searches((x, len): (f32, usize), _: u8, table: &[f32]) -> ([usize; 9], [usize; 2]) {
    let items = &table[..len];
    let found = items.binary_search_by(|item| item.total_cmp(&x));
    let (Ok(either) | Err(either)) = found;
    let mut probes = 0;
    let point = items.partition_point(|&item| {
        probes += 1;
        item <= x
    });
    let cell = match EDGES.binary_search_by(|edge| edge.partial_cmp(&x).unwrap()) {
        Ok(node) => node,
        Err(0) => 100,
        Err(after) => after - 1,
    };
    let numbers = [
        either,
        point,
        probes,
        cell,
        EDGES.partition_point(|&edge| edge < x),
        found.unwrap_or(50) + found.unwrap_or_else(|after| 10 * after),
        found.map_or(70, |k| 2 * k) + found.map_or_else(|k| 3 * k, |k| 5 * k),
        usize::from(found.is_ok()) + 2 * usize::from(found.is_err()),
        if x == 8.0 { found.expect("it is there") + found.unwrap() } else { 0 },
    ];
    (numbers, [found.ok(), found.err()].map(|index| index.unwrap_or(90)))
}

#[test]
fn searches_give_what_std_gives() {
    let wanted = [0.0, 1.0, 1.5, 2.0, 3.0, 5.0, 8.0, 9.0, f32::NAN];
    agree!(searches, pairs(&wanted, &[7, 6, 5, 4, 3, 2, 1, 0]), table = &EDGES);
}

#[elementwise]
fn probed(wanted: u32, table: &[u32]) -> (usize, u32) {
    let mut probes = 0;
    let point = table.partition_point(|&item| {
        probes += 1;
        item < wanted
    });
    (point, probes)
}

#[test]
fn a_search_takes_logarithmic_time() {
    let device = Device::cpu();
    let table = device.from_fn([100_000], |[k]| 3 * k as u32).unwrap();
    let found = probed::over(&device.upload(&[0, 1000, 400_000]).unwrap(), &table).apply().unwrap();
    assert_eq!(found.to_vec().unwrap(), [(0, 18), (334, 18), (100_000, 18)]);
}
