//! Which window a `Value` serves, and windows with boundaries of their own.

use tilefuse::__testing::ScheduleOverride::{Resident, Single, Stream};
use tilefuse::prelude::Boundary::{Clamp, Fixed, MirrorAtCell, MirrorAtFace, Periodic, Value};
use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

use super::PLANES;
use super::kernels::stir;
use super::reference::{Padded, Walls, cells};
use super::trial::{Trial, noise, stencils, take};

stencils! {
    fn three(mask: Window<u8, 2>, other: Window<u32, 2>, w: Window<u32, 2>) -> u32 {
        let state = stir(stir(stir(w[[-1, 1]], w[[1, 0]]), w[[0, -1]]), w[[0, 0]]);
        let state = stir(stir(state, u32::from(mask[[1, -1]])), u32::from(mask[[-2, 2]]));
        stir(stir(state, other[[-1, -2]]), other[[2, 1]])
    }
}

#[stencil]
fn digits(tens: Window<i32, 1>, ones: Window<i32, 1>) -> i32 {
    10 * tens[[-1]] + ones[[-1]]
}

/// Steps `three` between `walls`, with a boundary of its own for the mask, and perhaps for the other.
fn check_three(trial: Trial<u32, 2>, of_mask: Walls<u8, 2>, of_other: Option<Walls<u32, 2>>) {
    let mask = |[i, j]: [usize; 2]| noise([j, i]) as u8;
    let other = |[i, j]: [usize; 2]| noise([i, j, 1]);
    let padded = trial.grids.iter().map(|&(shape, _)| {
        let others = cells(shape).map(other).collect();
        let others = match of_other {
            Some(walls) => Padded::new(shape, walls, others),
            None => Padded::further(shape, trial.walls, others),
        };
        (shape, Padded::new(shape, of_mask, cells(shape).map(mask).collect()), others)
    });
    let padded: Vec<_> = padded.collect();
    trial.check(
        |bits| bits,
        |w| {
            let (_, masks, others) = padded.iter().find(|one| one.0 == w.shape()).unwrap();
            plain::three(masks.window(w.cell(), 0), others.window(w.cell(), 0), w)
        },
        |grid, run| {
            let shape = [grid.shape()[0], grid.shape()[1]];
            let masks = grid.device().from_fn(shape, mask).unwrap();
            let others = grid.device().from_fn(shape, other).unwrap();
            let call = three::over(&masks, &others, grid).boundary_of(0, of_mask);
            take!(run, of_other.into_iter().fold(call, |call, own| call.boundary_of(1, own)))
        },
    );
}

#[test]
fn the_last_window_is_stepped_and_the_first_has_values_of_its_own() {
    let walls = [(Value(1), MirrorAtFace), (Fixed(2), Value(2))];
    let trial = Trial { walls, grids: PLANES, emulated: &[Stream(2), Resident(2)] };
    check_three(trial, [(MirrorAtCell, Value(3)), (Value(4), Value(5))], None);
}

#[test]
fn an_axis_may_be_periodic_for_only_some_windows() {
    let walls = [(Periodic, Periodic), (Value(1), MirrorAtCell)];
    let trial = Trial { walls, grids: PLANES, emulated: &[Single, Stream(2), Resident(2)] };
    let of_other = [(Periodic, Periodic), (MirrorAtFace, Value(4))];
    check_three(trial, [(Value(2), MirrorAtCell), (Periodic, Periodic)], Some(of_other));
}

#[test]
fn a_value_serves_the_stepped_grid_in_every_method() -> Result<()> {
    let device = Device::cpu();
    let (other, fresh) = (device.upload(&[1, 2])?, || device.upload(&[3, 4]).unwrap());
    let mut grid = fresh();
    assert_eq!(digits::over(&other, &mut grid).boundary(Value(7)).apply()?.to_vec()?, [17, 13]);
    assert_eq!(digits::over(&mut grid, &other).boundary(Value(7)).apply()?.to_vec()?, [71, 31]);
    let seen = digits::over(&other, &mut grid).boundary(Value(7)).record(2, &[[1]])?;
    assert_eq!(seen.to_vec()?, [13, 27]);
    grid = fresh();
    assert!(digits::over(&other, &mut grid).boundary(Value(7)).until(0.5, 9)?.converged);
    assert_eq!(grid.to_vec()?, [17, 27]);
    // The grid's own boundary leaves the value to the other window, and says which cells are fixed.
    let call = digits::over(&other, &mut grid).boundary(Value(7)).boundary_of(1, Value(5));
    assert_eq!(call.apply()?.to_vec()?, [75, 27]);
    let call = digits::over(&other, &mut grid).boundary(Clamp);
    assert_eq!(call.boundary_of::<i32>(1, [(Fixed(1), Clamp)]).apply()?.to_vec()?, [17, 27]);
    Ok(())
}

#[test]
fn a_value_has_the_type_of_the_window_that_it_serves() -> Result<()> {
    #[stencil]
    fn weighed(by: Window<f32, 1>, u: Window<f64, 1>) -> f64 {
        f64::from(by[[-1]]) * u[[-1]]
    }
    #[stencil]
    fn generic<T: Real>(by: Window<f32, 1>, u: Window<T, 1>) -> T {
        u[[-1]] * T::of(f64::from(by[[-1]]))
    }
    let (by, mut u) = (Device::cpu().upload(&[2.0])?, Device::cpu().upload(&[3.0])?);
    assert_eq!(weighed::over(&by, &mut u).boundary(Value(0.1)).apply()?.item()?, 0.2);
    assert_eq!(weighed::over(&by, &u).boundary(Value(0.5)).apply()?.item()?, 1.5);
    let own = weighed::over(&by, &u).boundary_of(0, Value(0.5)).boundary_of(1, Value(0.1));
    assert_eq!(own.apply()?.item()?, 0.05);
    refused(generic::over::<f64>(&by, &mut u).boundary(Value(0.5)).steps(1), "boundary_of(1,");
    generic::over::<f64>(&by, &mut u).boundary(Clamp).boundary_of(1, Value(0.5)).steps(1)?;
    assert_eq!(u.item()?, 1.0);
    Ok(())
}

#[test]
fn a_window_that_is_read_only_at_its_cell_takes_no_value() -> Result<()> {
    #[stencil]
    fn pushed(force: Window<i32, 1>, x: Window<i32, 1>) -> i32 {
        x[[0]] + force[[1]]
    }
    let (force, mut x) = (Device::cpu().upload(&[1, 2])?, Device::cpu().upload(&[10, 20])?);
    assert_eq!(pushed::over(&force, &x).boundary(Value(7)).apply()?.to_vec()?, [12, 27]);
    pushed::over(&force, &mut x).boundary(Value(7)).steps(1)?;
    assert_eq!(x.to_vec()?, [12, 27]);
    Ok(())
}

#[track_caller]
fn refused<T>(outcome: Result<T>, words: &str) {
    let Err(error) = outcome else { panic!("it should fail with: {words}") };
    let is_right = error.kind() == ErrorKind::InvalidArgument && error.to_string().contains(words);
    assert!(is_right, "{error:?}");
}

#[test]
fn what_is_ambiguous_or_means_nothing_is_refused() -> Result<()> {
    let (xs, mut grid) = (Device::cpu().upload(&[1, 2])?, Device::cpu().filled([2, 2], 0)?);
    let call = || digits::over(&xs, &xs);
    refused(call().boundary(Value(7)).apply(), "both `tens` and `ones`");
    refused(call().boundary(Value(7)).grad_argument::<i32>(0, 1), "boundary_of(0,");
    refused(call().boundary_of(0, Value(7)).apply(), "no boundary for `ones`");
    refused(call().boundary(Clamp).boundary_of(2, Value(7)).apply(), "position 2");
    refused(call().boundary(Clamp).boundary_of(1, Value(0.5)).apply(), "`f64`");
    refused(call().boundary(Clamp).boundary_of::<i32>(1, Fixed(1)).apply(), "whole grid");
    refused(call().boundary(Clamp).boundary_of(1, [(Periodic, Value(1))]).apply(), "one side");
    let (mask, other) = (Device::cpu().filled([2, 2], 0)?, grid.try_clone()?);
    let call = three::over(&mask, &other, &mut grid).boundary(Clamp);
    refused(call.boundary_of(0, Value(256)).steps(1), "`mask`");
    Ok(())
}
