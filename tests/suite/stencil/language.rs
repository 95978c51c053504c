//! What a stencil's function can do with its windows, and what its arguments can be.

use Boundary::{Clamp, Fixed, MirrorAtCell, MirrorAtFace, Periodic, Value};
use tilefuse::prelude::*;
use tilefuse::{Boundaries, Result};

use crate::support::devices;

/// Numbers with no pattern for a wrong offset to hide in.
fn scattered(len: usize) -> Vec<i32> {
    (0..len as i32).map(|k| (k * k * 31 + k * 17) % 101 - 50).collect()
}

fn grid<T: Element, const D: usize>(device: &Device, cells: &[T], shape: [usize; D]) -> Array<T> {
    device.upload(cells).unwrap().reshape(shape).unwrap()
}

/// What `plain` gives for the window at each cell.
fn each_cell<T: Copy, R, const D: usize>(
    cells: &[T],
    shape: [usize; D],
    boundary: impl Boundaries<T> + Copy,
    plain: impl Fn(Window<T, D>) -> R,
) -> Vec<R> {
    let at = |index: usize| {
        std::array::from_fn(|axis| {
            index / shape[axis + 1..].iter().product::<usize>() % shape[axis]
        })
    };
    (0..cells.len()).map(|k| plain(Window::new(cells, shape, at(k), boundary).unwrap())).collect()
}

/// Compares `apply` of a stencil of one window with its plain function.
macro_rules! agrees {
    ($stencil:ident $(::<$generic:tt>)?, $shape:expr) => {{
        let cells = scattered($shape.iter().product());
        let array = grid(&Device::best()?, &cells, $shape);
        let found = $stencil::over$(::<$generic>)?(&array).boundary(MirrorAtFace).apply()?;
        assert_eq!(found.to_vec()?, each_cell(&cells, $shape, MirrorAtFace, $stencil));
    }};
}

#[test]
fn a_host_window_sees_each_boundary() -> Result<()> {
    let cases = [
        (Periodic, [3, 4]),
        (Clamp, [1, 1]),
        (MirrorAtFace, [2, 1]),
        (MirrorAtCell, [3, 2]),
        (Value(9), [9, 9]),
    ];
    for (boundary, left) in cases {
        let w = Window::new(&[1, 2, 3, 4], [4], [0], boundary)?.at_step(7);
        assert_eq!([w[[-2]], w[[-1]]], left);
        assert_eq!([-1, 0, 3, 4].map(|k| w.get([k])), [None, Some(1), Some(4), None]);
        assert_eq!((w.cell(), w.shape(), w.step()), ([0], [4], 7));
    }
    let far = |sides| Window::new(&[1, 2, 3, 4], [4], [0], [sides]);
    for (sides, ends) in [
        ((MirrorAtFace, MirrorAtFace), [1, 1]),
        ((MirrorAtCell, MirrorAtCell), [3, 2]),
        ((MirrorAtCell, Clamp), [4, 4]),
    ] {
        assert_eq!([far(sides)?[[isize::MIN]], far(sides)?[[isize::MAX]]], ends);
    }
    let corner = Window::new(&[0], [1, 1], [0, 0], [Value(1), Value(2)])?;
    assert_eq!([corner[[1, 1]], corner[[0, 1]]], [1, 2]);
    Ok(())
}

#[test]
fn nested_loops_unroll_past_the_usual_budget() -> Result<()> {
    #[stencil]
    fn ball(w: Window<i32, 3>) -> i32 {
        let mut total = 0;
        for i in -8..=8 {
            for j in -8..=8 {
                for k in -8..=8 {
                    if i * i + j * j + k * k > 64 || (i, j, k) == (0, 0, 0) {
                        continue;
                    }
                    total += w[[i, j, k]] * (i + 3 * j + 7 * k) as i32;
                }
            }
        }
        total
    }
    agrees!(ball, [2, 3, 4]);
    Ok(())
}

#[test]
fn an_offset_in_a_loop_may_come_from_an_earlier_loop() -> Result<()> {
    #[stencil]
    fn climbing(w: Window<i32, 1>) -> i32 {
        let mut count = 0;
        while count < 2 {
            count += 1;
        }
        let (reach, mut total) = (count, w[[0]].rem_euclid(60));
        while total < 50 {
            total += w[[reach]].rem_euclid(7) + 1;
        }
        total
    }
    agrees!(climbing, [9]);
    Ok(())
}

#[test]
fn offsets_come_from_any_loop_of_constant_length() -> Result<()> {
    const WEIGHTS: [i32; 3] = [5, -3, 2];
    const KNIGHT: [[isize; 2]; 2] = [[1, 2], [-2, 1]];

    #[stencil]
    fn star<const D: usize>(w: Window<i32, D>) -> i32 {
        let mut total = 0;
        for axis in 0..D {
            for (k, weight) in WEIGHTS.iter().enumerate() {
                let mut offset = [0; D];
                offset[axis] = k as isize + 1;
                total += weight * (w[offset] - 2 * w[offset.map(|along| -along)]);
            }
        }
        total
    }

    #[stencil]
    fn assorted(w: Window<i32, 2>) -> [i32; 5] {
        let long: i32 = (-40..=40).map(|k| w[[0, k]] * k as i32).sum();
        let (mut counted, mut k) = (0, -2);
        while k <= 2 {
            counted = 3 * counted + w[[k, 0]];
            k += 1;
        }
        let mut skipping = 0;
        while k > -3 {
            k -= 1;
            if k == 0 || w[[k, k]] < 0 {
                continue;
            }
            skipping += w[[k, 1]];
        }
        let listed: [isize; 70] = std::array::from_fn(|k| k as isize - 60);
        let later = w[[listed[58], listed[61]]];
        [long, counted, skipping, later, KNIGHT.iter().map(|&offset| w[offset]).sum()]
    }
    agrees!(star::<1>, [9]);
    agrees!(star::<3>, [3, 4, 5]);
    agrees!(assorted, [5, 6]);
    Ok(())
}

#[test]
fn a_loop_of_unknown_length_may_read_a_window() -> Result<()> {
    #[stencil]
    fn halvings(w: Window<i32, 1>) -> i32 {
        let (mut rest, mut total) = (w[[0]].abs(), 0);
        loop {
            for k in -35..35 {
                total += w[[k]] & rest;
            }
            if rest == 0 {
                break total;
            }
            rest /= 2;
        }
    }
    agrees!(halvings, [11]);
    Ok(())
}

#[test]
fn windows_pass_to_helpers_and_generic_kernels() -> Result<()> {
    #[device]
    fn rise<T: Real>(u: &Window<T, 1>) -> T {
        u[[1]] - u[[0]]
    }

    #[device]
    fn behind<T: Real>(u: Window<'_, T, 1>) -> T {
        u.get([-1]).unwrap_or(T::ONE)
    }

    #[derive(Clone, Copy, Element)]
    struct Scheme {
        weight: f64,
    }

    #[device]
    impl Scheme {
        fn ahead(&self, u: Window<f64, 1>) -> f64 {
            self.weight * u[[2]]
        }
    }

    #[stencil]
    fn generic<T: Real>(scale: T, u: &Window<T, 1>) -> T {
        scale * rise(u) + behind(*u)
    }

    #[stencil]
    fn either(scheme: Scheme, u: Window<f64, 1>, v: Window<f64, 1>) -> f64 {
        let chosen = if u[[0]] > 2.0 { u } else { v };
        let at = |k| chosen[[k]];
        scheme.ahead(chosen) + at(-1) + generic(1.0, &u)
    }

    let device = Device::best()?;
    let (us, vs) = ([1.0, 4.0, 9.0, 2.0], [10.0, 20.0, 30.0, 40.0]);
    let (u, v, scheme) = (device.upload(&us)?, device.upload(&vs)?, Scheme { weight: 0.5 });
    assert_eq!(generic::over(2.0, &u).boundary(Clamp).apply()?.to_vec()?, [7.0, 11.0, -10.0, 9.0]);
    let plain =
        |u: Window<f64, 1>| either(scheme, u, Window::new(&vs, [4], u.cell(), Clamp).unwrap());
    let found = either::over(scheme, &u, &v).boundary(Clamp).apply()?;
    assert_eq!(found.to_vec()?, each_cell(&us, [4], Clamp, plain));
    Ok(())
}

#[test]
fn a_window_knows_its_cell_its_grid_and_its_step() -> Result<()> {
    #[stencil]
    fn place(w: Window<i32, 2>) -> ([usize; 2], [usize; 2], usize, [Option<i32>; 3]) {
        (w.cell(), w.shape(), w.step(), [w.get([-1, 2]), w.get([2, 0]), w.get([0, 9])])
    }
    let cells = scattered(12);
    let expected = each_cell(&cells, [3, 4], Periodic, |w| place(w.at_step(5)));
    for device in devices() {
        let array = grid(&device, &cells, [3, 4]);
        assert_eq!(
            place::over(&array).boundary(Periodic).starting_at(5).apply()?.to_vec()?,
            expected
        );
    }
    Ok(())
}

#[test]
fn a_window_over_a_view_meets_the_walls_as_one_over_an_array() -> Result<()> {
    #[stencil]
    fn far(w: Window<(i32, i32), 2>, other: Window<i32, 2>) -> [i32; 5] {
        [w[[-4, 5]].0, w[[1, -1]].1, w[[0, 2]].1, w[[3, -7]].0, other[[-1, 1]]]
    }

    #[elementwise]
    fn negated(x: i32) -> i32 {
        -x
    }

    let (device, cells) = (Device::best()?, scattered(6));
    let array = grid(&device, &cells, [2, 3]);
    let pairs: Vec<_> = cells.iter().map(|&x| (x, -x)).collect();
    let boundaries = [
        [(Periodic, Periodic), (MirrorAtCell, MirrorAtFace)],
        [(Value((1, 2)), Value((3, 4))), (Value((5, 6)), Value((7, 8)))],
        [(MirrorAtFace, Value((1, 2))), (Clamp, MirrorAtCell)],
    ];
    for boundary in boundaries {
        let stored = grid(&device, &pairs, [2, 3]);
        let expected = far::over(&stored, &array).boundary(boundary).apply()?.to_vec()?;
        let first = |w: Window<_, 2>| [w[[-4, 5]], w[[1, -1]]];
        for ([(a, _), (_, b)], all) in
            each_cell(&pairs, [2, 3], boundary, first).iter().zip(&expected)
        {
            assert_eq!([*a, *b], all[..2]);
        }
        let viewed = far::over(zip((&array, negated::over(&array))), array.slice((.., ..)));
        assert_eq!(viewed.boundary(boundary).apply()?.to_vec()?, expected);
    }
    Ok(())
}

#[test]
fn the_grid_may_be_any_argument() -> Result<()> {
    #[stencil]
    fn gather(own: i32, first: Window<i32, 1>, second: Window<i32, 1>) -> i32 {
        own + 10 * first[[-1]] + 100 * second[[-1]]
    }
    for device in devices() {
        let (mut total, other) = (device.upload(&[0, 1])?, device.upload(&[2, 3])?);
        gather::over(&mut total, &other, &other)
            .boundary(Clamp)
            .boundary_of(1, Value(7))
            .steps(2)?;
        assert_eq!(total.to_vec()?, [540, 441]);
    }
    Ok(())
}

#[test]
fn fixed_cells_of_apply_keep_their_values_and_never_trap_or_loop() -> Result<()> {
    #[stencil]
    fn climbs(w: Window<u64, 1>) -> u64 {
        let (mut at, mut count) = (0, 12 / w[[0]]);
        while at != 2 * w[[1]] {
            at += w[[0]];
            count += 1;
        }
        count
    }

    #[elementwise]
    fn digits(mut x: u64) -> u64 {
        let mut count = 0;
        while x > 0 {
            (x, count) = (x / 10, count + 1);
        }
        count
    }

    for device in devices() {
        let cells = device.upload(&[0, 2, 4, 6])?;
        assert_eq!(climbs::over(&cells).boundary(Fixed(1)).apply()?.to_vec()?, [0, 10, 6, 6]);
        assert_eq!(climbs::over(&cells).boundary(Fixed(9)).apply()?.to_vec()?, [0, 2, 4, 6]);
        let cells = device.upload(&[0, 10, 1000, 100_000])?;
        let viewed = climbs::over(digits::over(&cells)).boundary(Fixed(1));
        assert_eq!(viewed.apply()?.to_vec()?, [0, 10, 6, 6]);
    }
    Ok(())
}

#[stencil]
fn heat(u: Window<f32, 2>, rate: f32) -> f32 {
    u[[0, 0]] + rate * (u[[-1, 0]] + u[[1, 0]] + u[[0, -1]] + u[[0, 1]] - 4.0 * u[[0, 0]])
}

#[test]
fn apply_has_the_bits_of_a_step_and_no_boundary_changes_those_inside() -> Result<()> {
    let cells: Vec<_> = scattered(30).into_iter().map(|x| x as f32 / 7.0).collect();
    let (device, mut insides) = (Device::best()?, Vec::new());
    for boundary in [Fixed(1), Value(0.3), Periodic] {
        let mut u = grid(&device, &cells, [5, 6]);
        let applied = heat::over(&u, 0.13).boundary(boundary).apply()?;
        heat::over(&mut u, 0.13).boundary(boundary).steps(1)?;
        assert_eq!(applied.to_vec()?, u.to_vec()?);
        let rows = u.to_vec()?;
        insides.push([7, 13, 19].map(|start| rows[start..start + 4].to_vec()));
    }
    assert!(insides.iter().all(|inside| *inside == insides[0]));
    Ok(())
}

#[test]
fn what_is_not_used_is_not_read() -> Result<()> {
    #[stencil]
    fn picky(w: Window<(i32, i32), 1>) -> (i32, i32) {
        let _unused = w[[5]];
        (w[[1]].0, w[[0]].1)
    }
    let mut cells = Device::best()?.upload(&[(1, 5), (2, 6), (3, 7)])?;
    picky::over(&mut cells).boundary([(Fixed(0), Fixed(1))]).steps(1)?;
    assert_eq!(cells.to_vec()?, [(2, 5), (3, 6), (3, 7)]);
    Ok(())
}

/// The change that `until` sees when `old` becomes `new`.
fn change<T: Element>(old: T, new: T) -> Result<f64> {
    #[stencil]
    fn replaced<T: Element>(_old: Window<T, 1>, new: T) -> T {
        new
    }
    let mut cells = Device::best()?.upload(&[old])?;
    Ok(replaced::over(&mut cells, new).boundary(Clamp).until(0.0, 1)?.change)
}

#[test]
fn every_element_has_a_change() -> Result<()> {
    #[derive(Clone, Copy, Element)]
    enum Phase {
        Solid,
        Gas = 40,
    }
    assert_eq!(change([1.0f32, 5.0], [2.0, 2.5])?, 2.5);
    assert_eq!(change((1.0f32, 2u8, 0.5f64), (1.25, 2, 0.0))?, 0.5);
    assert_eq!(change(127i8, -128)?, 255.0);
    assert_eq!(change(u64::MAX, u64::MAX - 1)?, 1.0);
    assert_eq!(change(i64::MIN, i64::MAX)?, u64::MAX as f64);
    assert_eq!([change(true, false)?, change(true, true)?], [1.0, 0.0]);
    assert_eq!(change(Phase::Solid, Phase::Gas)?, 1.0);
    assert_eq!([change(Some(9.0f32), None)?, change(Some(9.0f32), Some(2.0))?], [1.0, 7.0]);
    assert_eq!(change(None::<f32>, None)?, 0.0);
    assert!(change([f32::INFINITY, 0.0], [f32::INFINITY, 1e30])?.is_nan());
    assert!(change((0.0f64, 0), (-f64::NAN, i32::MAX))?.is_nan());
    Ok(())
}
