//! `assign`, and updates of a tuple of arrays.

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

use super::{assert_fails, quotient};
use crate::support::{cpu_and_gpu, gpus, with_one_emulator};

#[elementwise]
fn moved((x, steps, v): (Vec2, u8, Vec2<f64>), dt: f32) -> (Vec2, u8, Vec2<f64>) {
    (x + Vec2::new(v.x as f32, v.y as f32) * dt, steps + 1, Vec2::new(v.x, -v.y))
}

#[test]
fn a_view_goes_into_an_array_or_a_box_of_one() -> Result<()> {
    for device in with_one_emulator() {
        let (mut grid, numbers) = (device.filled([2, 3], 0)?, device.upload(&[6, 0, 2])?);
        grid.assign(numbers.broadcast([2, 3]))?;
        grid.slice_mut((1.., ..2)).assign(7)?;
        assert_eq!(grid.to_vec()?, [6, 0, 2, 7, 7, 2]);
        assert_fails(
            grid.assign(quotient::over(6, numbers.broadcast([2, 3]))),
            ErrorKind::Trap,
            "item 1",
        );
        assert_fails(grid.assign(&numbers), ErrorKind::Shape, "has the shape [3]");
        assert_eq!(grid.to_vec()?, [6, 0, 2, 7, 7, 2]);
    }
    Ok(())
}

#[test]
fn an_update_writes_each_array_of_a_tuple() -> Result<()> {
    for device in with_one_emulator() {
        let start = |i: usize| (Vec2::splat(i as f32), i as u8 % 7, Vec2::new(1.0, i as f64));
        let len = 2500;
        let mut x = device.from_fn([len], |[i]| start(i).0)?;
        let mut steps = device.from_fn([len], |[i]| start(i).1)?;
        let mut v = device.from_fn([len], |[i]| start(i).2)?;
        moved::over((&mut x, &mut steps, &mut v), 0.5).update()?;
        let expected: Vec<_> = (0..len).map(|i| moved(start(i), 0.5)).collect();
        assert_eq!(zip((&x, &steps, &v)).to_vec()?, expected);

        let mut fewer = device.filled([3], 0)?;
        assert_fails(
            moved::over((&mut x, &mut fewer, &mut v), 0.5).update(),
            ErrorKind::Shape,
            "one shape",
        );
    }
    if let Some(gpu) = gpus().pop() {
        let (mut x, mut v) = (gpu.filled([1], Vec2::X)?, gpu.filled([1], Vec2::X)?);
        let mut steps = Device::cpu().filled([1], 0)?;
        assert_fails(
            moved::over((&mut x, &mut steps, &mut v), 0.5).update(),
            ErrorKind::DeviceMismatch,
            "CPU",
        );
    }
    Ok(())
}

/// One kernel is checked first, and the other is staged.
#[test]
fn a_trap_leaves_every_array_of_a_tuple_as_it_was() -> Result<()> {
    #[elementwise]
    fn cheap_check((a, b): (i32, f64), divisor: i32) -> (i32, f64) {
        assert!(divisor != 0);
        (a + divisor, b * 2.0)
    }

    #[elementwise]
    fn costly_check((a, b): (i32, f64), divisor: i32) -> (i32, f64) {
        let wave = (0..64).fold(b, |x, _| (x * x + b).sin() * x.cos());
        assert!(wave < 2.0 && divisor != 0);
        (a + divisor, b * wave.max(2.0))
    }

    for device in with_one_emulator() {
        let (mut a, mut b) = (device.upload(&[1, 2])?, device.upload(&[0.5, 1.5])?);
        let (good, bad) = (device.upload(&[10, 20])?, device.upload(&[10, 0])?);
        assert_fails(cheap_check::over((&mut a, &mut b), &bad).update(), ErrorKind::Trap, "item 1");
        assert_fails(
            costly_check::over((&mut a, &mut b), &bad).update(),
            ErrorKind::Trap,
            "item 1",
        );
        cheap_check::over((&mut a, &mut b), &good).update()?;
        let (staged, report) =
            tilefuse::explain(|| costly_check::over((&mut a, &mut b), &good).update());
        assert!(staged.is_ok() && report.to_string().contains("staged"), "{report}");
        assert_eq!((a.to_vec()?, b.to_vec()?), (vec![21, 42], vec![2.0, 6.0]));
    }
    Ok(())
}

/// On a GPU, one loop would store both members.
#[test]
fn a_wide_result_is_split_between_the_arrays_of_a_tuple() -> Result<()> {
    type Halves = ([f32; 200], [f32; 100]);

    #[elementwise]
    fn replaced(_old: Halves, new: Halves) -> Halves {
        new
    }

    for device in cpu_and_gpu().into_iter().take(1).chain(gpus().pop()) {
        let new = |i: usize| {
            (std::array::from_fn(|k| (i + k) as f32), std::array::from_fn(|k| (i * k) as f32))
        };
        let (mut a, mut b) = (device.filled([3], [0.0; 200])?, device.filled([3], [0.0; 100])?);
        replaced::over((&mut a, &mut b), &device.from_fn([3], |[i]| new(i))?).update()?;
        assert_eq!(
            a.to_vec()?.into_iter().zip(b.to_vec()?).collect::<Vec<_>>(),
            [0, 1, 2].map(new)
        );
    }
    Ok(())
}
