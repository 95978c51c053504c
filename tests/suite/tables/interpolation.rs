//! `Table::linear`, against closed forms and against the host.

use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use crate::support::with_one_emulator;

const INFINITY: f64 = f64::INFINITY;

#[elementwise]
fn sample<T: Real, const D: usize>(position: [T; D], table: Table<T, D>) -> T {
    table.linear(position)
}

/// Holds the host and each device to the `expected` value at each position.
#[track_caller]
fn check<const D: usize>(
    devices: &[Device],
    items: &[f64],
    shape: [usize; D],
    cases: &[([f64; D], f64)],
) {
    let (positions, expected): (Vec<_>, Vec<_>) = cases.iter().copied().unzip();
    let (table, expected) = (Table::new(items, shape).unwrap(), format!("{expected:?}"));
    let on_host: Vec<_> = positions.iter().map(|&position| sample(position, table)).collect();
    assert_eq!(format!("{on_host:?}"), expected, "on the host");
    for device in devices {
        let table = device.upload(items).unwrap().reshape(shape).unwrap();
        let found = sample::over(&device.upload(&positions).unwrap(), &table).apply().unwrap();
        assert_eq!(format!("{:?}", found.to_vec().unwrap()), expected, "on {}", device.name());
    }
}

#[test]
fn edges_nodes_and_special_values_keep_their_rules() {
    let devices = with_one_emulator();
    let line = |items: &[f64], cases: &[(f64, f64)]| {
        let cases: Vec<_> = cases.iter().map(|&(x, value)| ([x], value)).collect();
        check(&devices, items, [items.len()], &cases);
    };
    line(&[1.0, 3.0, 7.0], &[(0.0, 1.0), (0.25, 1.5), (1.0, 3.0), (1.75, 6.0), (2.0, 7.0)]);
    line(&[1.0, 3.0, 7.0], &[(-0.5, 1.0), (-INFINITY, 1.0), (2.5, 7.0), (1e300, 7.0)]);
    line(&[1.0, 3.0, 7.0], &[(INFINITY, 7.0), (f64::NAN, f64::NAN), (-0.0, 1.0)]);
    line(&[5.0], &[(-1.0, 5.0), (0.0, 5.0), (0.5, 5.0), (f64::NAN, f64::NAN)]);
    line(&[2.0, INFINITY, 4.0], &[(-1.0, 2.0), (0.0, 2.0), (0.5, INFINITY), (1.0, INFINITY)]);
    line(&[2.0, INFINITY, 4.0], &[(1.5, INFINITY), (2.0, 4.0), (3.0, 4.0), (f64::NAN, f64::NAN)]);
    line(&[2.0, f64::NAN, 4.0], &[(0.0, 2.0), (0.5, f64::NAN), (2.0, 4.0)]);
    line(&[-f64::MAX, f64::MAX], &[(0.0, -f64::MAX), (0.5, 0.0), (1.0, f64::MAX)]);
    line(&[1e30, 0.1, 0.1], &[(1.0, 0.1), (1.3, 0.1), (1.7, 0.1)]);

    let items = [1.0, 2.0, INFINITY, 5.0, 8.0, INFINITY];
    let cases = [([0.5, 0.0, 0.5], 4.0), ([0.5, 7.0, 1.0], 5.0), ([0.0, f64::NAN, 0.0], f64::NAN)];
    check(&devices, &items, [2, 1, 3], &cases);

    // It is exact for a function that is linear along each axis.
    let product = |[x, y, z]: [f64; 3]| (1.0 + x) * (2.0 - y) * (3.0 + 2.0 * z) + x;
    let items: Vec<_> =
        (0..60).map(|k| product([k / 20, k / 5 % 4, k % 5].map(f64::from))).collect();
    let positions = [[0.5, 2.25, 3.75], [2.0, 0.125, 0.5], [1.75, 3.0, 4.0]];
    check(&devices, &items, [3, 4, 5], &positions.map(|at| (at, product(at))));

    for device in &devices {
        let empty = device.filled([0], 0.0).unwrap();
        let error = sample::over(&device.upload(&[[0.0]]).unwrap(), &empty).apply().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Trap);
        let message = error.to_string();
        assert!(message.contains(file!()) && message.contains("an empty table"), "{message}");
    }
}

#[elementwise]
fn spaced(x: f64, density: f64, table: Table<f64, 1>) -> [f64; 2] {
    [table.linear([x * density]), table.linear([x / density.recip()])]
}

#[test]
fn a_position_that_rounds_to_a_node_is_at_that_node() {
    for device in with_one_emulator() {
        let table = device.upload(&[INFINITY, 7.0, INFINITY]).unwrap();
        let found = spaced::over(&device.upload(&[0.1]).unwrap(), 10.0, &table).apply().unwrap();
        assert_eq!(found.item().unwrap(), [7.0; 2]);
    }
}

#[test]
fn an_f32_reaches_the_end_of_an_axis_that_it_cannot_count() {
    const EDGE: usize = 1 << 24;
    // As an `f32`, the last index rounds down on the first axis, and up on the second.
    let mut items = vec![0.0_f32; EDGE + 4];
    items[EDGE - 1..].copy_from_slice(&[1.0, 2.0, 3.0, 4.0, 5.0]);
    let positions = [-1.0, 0.0, 2.0, 4.0, f32::INFINITY].map(|past| [EDGE as f32 + past]);
    for (len, expected) in
        [(EDGE + 2, [1.0, 2.0, 3.0, 3.0, 3.0]), (EDGE + 4, [1.0, 2.0, 4.0, 5.0, 5.0])]
    {
        let (device, table) = (Device::cpu(), Table::new(&items[..len], [len]).unwrap());
        assert_eq!(positions.map(|at| sample(at, table)), expected);
        let (at, table) =
            (device.upload(&positions).unwrap(), device.upload(&items[..len]).unwrap());
        assert_eq!(sample::over(&at, &table).apply().unwrap().to_vec().unwrap(), expected);
    }
}

type Wave = Vec2<Complex<f32>>;

#[elementwise]
fn compound(at: Vec2, waves: Table<Wave, 2>, turns: Table<[Mat2; 2], 1>) -> (Wave, Mat2) {
    (waves.linear(at.to_array()), turns.linear([at.x])[1])
}

#[test]
fn compound_items_get_the_bits_of_the_host() {
    let mut random = Random::new(1, 0);
    let mut vector = || Vec2::new(random.normal(), random.normal());
    let waves: Vec<Wave> = (0..12).map(|_| vector() * Complex::new(0.6, 0.8)).collect();
    let turns: Vec<_> = (0..3).map(|_| [Mat2::IDENTITY, Mat2::outer(vector(), vector())]).collect();
    let places: Vec<_> = (0..100).map(|_| vector() + 1.0).collect();
    let plain =
        |at| compound(at, Table::new(&waves, [3, 4]).unwrap(), Table::new(&turns, [3]).unwrap());
    let (wave, turn) = plain(Vec2::new(1.5, 2.0));
    assert!((wave - (waves[6] + waves[10]).scale(0.5)).norm() < 1e-6);
    assert!((turn - (turns[1][1] + turns[2][1]) * 0.5).x_axis.length() < 1e-6);
    for device in with_one_emulator() {
        let (at, turns) = (device.upload(&places).unwrap(), device.upload(&turns).unwrap());
        let waves = device.upload(&waves).unwrap().reshape([3, 4]).unwrap();
        let found = compound::over(&at, &waves, &turns).exact().apply().unwrap().to_vec().unwrap();
        assert_eq!(found, Vec::from_iter(places.iter().copied().map(plain)));
    }
}

#[test]
fn the_gradient_in_the_position_is_the_slope_of_its_cell() {
    let cases = [
        ([0.5, 0.5], [15.0, 6.0]),
        // A node takes the cell after it, and the last the cell before.
        ([0.0, 0.0], [10.0, 1.0]),
        ([0.0, 1.0], [20.0, 3.0]),
        ([1.0, 2.0], [40.0, 23.0]),
        ([-0.5, 0.5], [0.0, 1.0]),
        ([1.0, INFINITY], [40.0, 0.0]),
    ];
    for device in with_one_emulator() {
        let table =
            device.upload(&[0.0, 1.0, 4.0, 10.0, 21.0, 44.0]).unwrap().reshape([2, 3]).unwrap();
        let positions = device.upload(&cases.map(|case| case.0)).unwrap();
        let slopes = sample::over(&positions, &table).grad_argument::<[f64; 2]>(0, 1.0).unwrap();
        assert_eq!(slopes.to_vec().unwrap(), cases.map(|case| case.1));
        let error = sample::over(&positions, &table).grad_argument::<f64>(1, 1.0).unwrap_err();
        assert!(error.to_string().contains("use `value_and_grad`"), "{error}");
    }
}
