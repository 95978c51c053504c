//! `scatter_add`.

use std::ops::ControlFlow;

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

use super::{assert_fails, size_for};
use crate::support::{cpu_and_gpu, devices, with_one_emulator};

/// A weight, and a count.
type Charge = (f32, u16);

/// The weights of the four corners, but for those past the grid's end.
#[elementwise]
pub(super) fn cloud_in_cell(at: Vec2, side: i32) -> [Option<([i32; 2], Charge)>; 4] {
    [[0, 0], [0, 1], [1, 0], [1, 1]].map(|[i, j]| {
        let cell = [at.x.floor() as i32 + i, at.y.floor() as i32 + j];
        let weight = (1.0 - (at.x - cell[0] as f32).abs()) * (1.0 - (at.y - cell[1] as f32).abs());
        (cell[0] < side && cell[1] < side).then_some((cell, (weight, 1)))
    })
}

/// Few cells, which all have copies in a GPU's cache; more than it holds; and more than are hit.
#[test]
fn a_deposit_is_that_of_a_plain_loop() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for device in devices() {
        let many = size_for(&device, 300_000, 1500);
        for (len, side) in [(0, 2), (many, 3), (many, 50), (40, 70)] {
            let mut place = || random.usize(..4 * side) as f32 / 4.0;
            let places: Vec<_> = (0..len).map(|_| Vec2::new(place(), place())).collect();
            let mut expected = vec![(1.0, 7_u16); side * side];
            for ([i, j], (weight, _)) in
                places.iter().flat_map(|&at| cloud_in_cell(at, side as i32)).flatten()
            {
                let cell = &mut expected[i as usize * side + j as usize];
                *cell = (cell.0 + weight, cell.1.wrapping_add(1));
            }
            let mut grid = device.filled([side, side], (1.0, 7))?;
            cloud_in_cell::over(&device.upload(&places)?, side as i32).scatter_add(&mut grid)?;
            assert!(grid.to_vec()? == expected, "{len} into {side}^2 on {device:?}");
        }
    }
    Ok(())
}

/// The sums of `terms` by their cells, which start at `start`. The target is padded to so many `cells`.
fn sums<T: Real>(device: &Device, start: T, terms: &[Vec<f64>], cells: usize) -> Result<Vec<f64>> {
    let entries = terms
        .iter()
        .zip(0_u32..)
        .flat_map(|(terms, cell)| terms.iter().map(move |&x| (cell, T::of(x))));
    let mut target = device.filled([cells], start)?;
    device.upload(&Vec::from_iter(entries))?.scatter_add(&mut target)?;
    Ok(target.to_vec()?[..terms.len()].iter().filter_map(|sum| sum.to_f64()).collect())
}

/// Whole numbers have exact sums, and powers of two move those over the whole range.
fn assert_each_cell_is_accurate<T: Real>(
    device: &Device,
    digits: u32,
    exponents: &[i32],
) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(2);
    let mut number =
        || (random.i64(-1 << digits..1 << digits) << 8 >> random.u32(..digits)) as i128;
    let lens = [1, 2, 50, size_for(device, 200_000, 600)];
    let cases = exponents.iter().flat_map(|&exponent| lens.map(|len| (exponent, len)));
    let cases: Vec<(_, Vec<_>)> =
        cases.map(|(exponent, len)| (exponent, (0..len).map(|_| number()).collect())).collect();
    let scaled = |n: i128, exponent: i32| {
        n as f64 * 2_f64.powi(exponent / 2) * 2_f64.powi(exponent - exponent / 2)
    };
    let terms: Vec<Vec<_>> = cases
        .iter()
        .map(|(exponent, all)| all.iter().map(|&n| scaled(n, *exponent)).collect())
        .collect();
    for cells in [terms.len(), 5000, size_for(device, 20_000_000, 40_000)] {
        for (found, (exponent, all)) in
            sums(device, T::ZERO, &terms, cells)?.into_iter().zip(&cases)
        {
            let [exact, size] =
                [all.iter().sum(), all.iter().map(|n| n.abs()).sum()].map(|n| scaled(n, *exponent));
            let bound = if all.len() == 1 { 0.0 } else { size * 0.5_f64.powi(digits as i32 - 1) };
            assert!((found - exact).abs() <= bound, "{found:e} for {exact:e} on {device:?}");
        }
    }
    Ok(())
}

#[test]
fn each_cell_is_accurate_whatever_the_others_hold() -> Result<()> {
    for device in with_one_emulator() {
        assert_each_cell_is_accurate::<f32>(&device, 24, &[-149, -60, 0, 80])?;
        assert_each_cell_is_accurate::<f64>(&device, 53, &[-1074, -300, 0, 940])?;
        let small = [vec![1e8], vec![1e-3; 3000]].concat();
        assert_eq!(sums(&device, 5.0_f32, &[small], 1)?, [100_000_008.0]);
    }
    Ok(())
}

#[test]
fn what_is_not_finite_spoils_only_its_own_cell() -> Result<()> {
    let (big, infinity) = (f64::MAX, f64::INFINITY);
    let terms = [
        vec![1.0, infinity],
        vec![-infinity, 2.0, -infinity],
        vec![infinity, -infinity],
        vec![1.0, f64::NAN],
        vec![2.0],
        vec![],
        vec![big, big],
    ];
    let shown = "[inf, -inf, NaN, NaN, 2.0, -0.0, inf]";
    for device in with_one_emulator() {
        assert_eq!(format!("{:?}", sums(&device, -0.0_f32, &terms, 7)?), shown);
        assert_eq!(format!("{:?}", sums(&device, -0.0_f64, &terms, 7)?), shown);
        assert_eq!(sums(&device, -big, &terms[6..], 1)?, [big]);
        assert_eq!(sums(&device, -infinity, &terms[6..], 1)?, [-infinity]);
    }
    Ok(())
}

#[test]
fn the_bits_do_not_depend_on_the_threads() -> Result<()> {
    #[elementwise]
    fn noise([item]: [usize; 1]) -> [(usize, f64); 2] {
        let mut random = Random::new(1, item as u64);
        [
            (item % 3, (40.0 * random.uniform::<f64>()).exp()),
            (item % 2, -(40.0 * random.uniform::<f64>()).exp()),
        ]
    }

    let run = |device: &Device| {
        let mut target = device.filled([3], 0.0)?;
        noise::over(indices([size_for(device, 200_000, 2000)])).scatter_add(&mut target)?;
        target.to_vec()
    };
    let on = |threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| run(&Device::cpu()))
    };
    assert_eq!(on(1)?, on(3)?);
    let gpus = crate::support::gpus();
    if let [forward, reverse, ..] = &gpus[..] {
        assert_eq!(run(forward)?, run(reverse)?);
    }
    Ok(())
}

#[test]
fn wide_values_are_added_by_label() -> Result<()> {
    type Cluster = (u32, [f32; 20]);

    #[elementwise]
    fn member(label: Option<usize>, features: [f32; 20]) -> Option<[(usize, Cluster); 2]> {
        label.map(|label| [(label, (1, features)), (0, (100, features))])
    }

    for device in with_one_emulator() {
        for (len, labels) in [(size_for(&device, 30_000, 300), 7), (5, 400)] {
            let item = |i: usize| {
                (
                    Some(i * i % labels).filter(|_| i != 3),
                    std::array::from_fn(|k| (i * k % 11) as f32),
                )
            };
            let mut expected = vec![(0, [0.0; 20]); labels];
            for (label, (count, features)) in
                (0..len).flat_map(|i| member(item(i).0, item(i).1)).flatten()
            {
                let (members, sums) = expected[label];
                expected[label] = (members + count, std::array::from_fn(|k| sums[k] + features[k]));
            }
            let (own, features) =
                (device.from_fn([len], |[i]| item(i).0)?, device.from_fn([len], |[i]| item(i).1)?);
            let mut sums = device.filled([labels], (0, [0.0; 20]))?;
            member::over(&own, &features).scatter_add(&mut sums)?;
            assert!(sums.to_vec()? == expected, "{len} on {device:?}");
        }
    }
    Ok(())
}

#[test]
fn a_bad_index_leaves_the_target_as_it_was() -> Result<()> {
    for device in with_one_emulator() {
        let mut grid = device.filled([2, 3], (1.0, 7))?;
        // The last would be in bounds if it were counted in row-major order.
        for (bad, side) in
            [(Vec2::new(-0.5, 0.0), 2), (Vec2::new(1.5, 0.0), 3), (Vec2::new(0.0, 2.5), 4)]
        {
            let places = device.from_fn([900], |[i]| if i < 700 { Vec2::ZERO } else { bad })?;
            let (outcome, line) =
                (cloud_in_cell::over(&places, side).scatter_add(&mut grid), line!());
            let place = format!("`cloud_in_cell` failed at {}:{line}, first for item 700", file!());
            assert_fails(outcome, ErrorKind::Trap, &place);
        }
        let places = device.filled([900], Vec2::ZERO)?;
        let cancelled = cloud_in_cell::over(&places, 2).progress(|done| {
            if done < 1.0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        assert_fails(cancelled.scatter_add(&mut grid), ErrorKind::Cancelled, "100%");
        assert_eq!(grid.to_vec()?, [(1.0, 7); 6]);
    }
    Ok(())
}

#[test]
fn an_index_may_be_an_option_and_traps_even_with_nothing_to_add() -> Result<()> {
    for device in with_one_emulator() {
        let (labels, mut sums) =
            (device.upload(&[Some(1_usize), None, Some(1)])?, device.filled([2], 0)?);
        zip((&labels, &device.upload(&[1, 10, 100])?)).scatter_add(&mut sums)?;
        assert_eq!(sums.to_vec()?, [0, 101]);
        let (entry, mut units) = (device.filled([1], (2, ()))?, device.filled([2], ())?);
        assert_fails(entry.scatter_add(&mut units), ErrorKind::Trap, "out of bounds");
    }
    Ok(())
}

#[test]
fn mistakes_are_refused_before_any_work() -> Result<()> {
    for device in cpu_and_gpu() {
        let (entry, mut line) = (device.filled([], ([0_u8, 0], 1))?, device.filled([4], 0)?);
        assert_fails(entry.scatter_add(&mut line), ErrorKind::Shape, "has 2 numbers");
        assert_fails(
            entry.broadcast([1 << 36]).scatter_add(&mut line.reshape([2, 2])?),
            ErrorKind::Unsupported,
            "2^35",
        );
        let flags = device.filled([1], (0, true))?;
        assert_fails(
            flags.scatter_add(&mut device.filled([1], false)?),
            ErrorKind::Unsupported,
            "is a `bool`",
        );
    }
    Ok(())
}
