//! Stencil calls that are refused, that have nothing to do, or that are cancelled.

use std::fmt::Debug;
use std::ops::ControlFlow;

use Boundary::{Clamp, Fixed, Periodic};
use tilefuse::ErrorKind::{self, Cancelled, InvalidArgument, Shape, Unsupported};
use tilefuse::Result;
use tilefuse::prelude::*;

use crate::support::gpus;

#[stencil]
fn blend(u: Window<i32, 2>, v: Window<i32, 2>, extra: i32) -> i32 {
    u[[-1, 0]] + v[[0, 2]] + extra
}

#[stencil]
fn halved(u: Window<i32, 2>) -> f32 {
    u[[0, 0]] as f32 / 2.0
}

fn ones(shape: impl AsRef<[usize]>) -> Array<i32> {
    Device::cpu().filled(shape, 1).unwrap()
}

#[track_caller]
pub fn fails<T: Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

#[test]
fn a_boundary_must_be_there_and_fit() {
    let u = ones([4, 5]);
    let call = || blend::over(&u, &u, 0);
    fails(call().apply(), InvalidArgument, "no boundary");
    fails(call().cuda_source(), InvalidArgument, "no boundary");
    fails(call().boundary([Clamp; 3]).apply(), Shape, "3 axes, but the grid has the rank 2");
    let lopsided = [(Clamp, Clamp), (Clamp, Periodic)];
    fails(call().boundary(lopsided).apply(), InvalidArgument, "axis 1 is `Periodic` on one side");
}

#[test]
fn no_window_may_reach_past_a_fixed_side() -> Result<()> {
    let (mut u, v) = (ones([4, 5]), ones([4, 5]));
    let words = "reach of 2 on the high side of axis 1, which is past `Fixed(1)`";
    fails(blend::over(&mut u, &v, 0).boundary(Fixed(1)).steps(0), InvalidArgument, words);
    let viewed = blend::over(&u, v.slice((.., ..)), 0);
    fails(viewed.boundary(Fixed(1)).apply(), InvalidArgument, words);
    let just_enough = [(Fixed(1), Fixed(0)), (Fixed(0), Fixed(2))];
    blend::over(&mut u, &v, 0).boundary(just_enough).steps(1)?;
    assert_eq!(u.to_vec()?[..10], [1, 1, 1, 1, 1, 2, 2, 2, 1, 1]);
    Ok(())
}

#[test]
fn ranks_shapes_and_devices_must_match() -> Result<()> {
    #[stencil]
    fn centre<const D: usize>(u: Window<i32, D>) -> i32 {
        u[[0; D]]
    }
    let (mut u, line, mut single) = (ones([4, 5]), ones([20]), ones([]));
    fails(
        blend::over(&u, &line, 0).boundary(Clamp).apply(),
        Shape,
        "`v` of `blend` is a window of rank 2",
    );
    fails(
        blend::over(1, &u, 0).boundary(Clamp).apply(),
        Shape,
        "`u` of `blend` is a window of rank 2",
    );
    fails(blend::over(&u, &ones([5, 4]), 0).boundary(Clamp).apply(), Shape, "[5, 4]");
    fails(blend::over(&u, &u, &line).boundary(Clamp).apply(), Shape, "`extra`");
    fails(blend::over(&u, &u, &mut single).boundary(Clamp).steps(1), Shape, "`extra`");
    fails(blend::over(&u, u.slice((..9, ..)), 0).boundary(Clamp).apply(), Shape, "`v` of `blend`");
    fails(centre::over::<4>(&ones([1; 4])).boundary(Clamp).apply(), Shape, "1, 2 or 3 axes");
    for gpu in gpus() {
        let mut far = gpu.filled([4, 5], 1)?;
        fails(
            blend::over(&mut u, &far, 0).boundary(Clamp).steps(1),
            ErrorKind::DeviceMismatch,
            "`v`",
        );
        fails(
            blend::over(&u, &mut far, 0).boundary(Clamp).steps(1),
            ErrorKind::DeviceMismatch,
            "`v`",
        );
    }
    Ok(())
}

#[test]
fn stepping_needs_one_grid_of_the_type_that_is_returned() {
    let (mut u, mut v) = (ones([4, 5]), ones([4, 5]));
    fails(blend::over(&u, &v, 0).boundary(Clamp).steps(1), InvalidArgument, "no grid to step");
    let part = blend::over(u.slice_mut((..9, ..)), &v, 0);
    fails(part.boundary(Clamp).steps(1), Shape, "`u` of `blend`");
    fails(
        blend::over(&mut u, &mut v, 0).boundary(Clamp).steps(1),
        InvalidArgument,
        "both `u` and `v`",
    );
    fails(halved::over(&mut u).boundary(Clamp).steps(1), InvalidArgument, "another type");
    fails(halved::over(&u).boundary(Fixed(1)).apply(), InvalidArgument, "another type");
}

#[test]
fn a_tolerance_and_recorded_cells_must_mean_something() -> Result<()> {
    let (mut u, v) = (ones([4, 5]), ones([4, 5]));
    for tolerance in [-1e-9, f64::NAN] {
        let outcome = blend::over(&mut u, &v, 0).boundary(Clamp).until(tolerance, 9);
        fails(outcome, InvalidArgument, "tolerance");
    }
    fails(blend::over(&mut u, &v, 0).boundary(Clamp).record(2, &[[0, 0], [0, 5]]), Shape, "[0, 5]");
    fails(blend::over(&mut u, &v, 0).boundary(Clamp).record(2, &[[3]]), Shape, "[3]");
    let endless = blend::over(&mut u, &v, 0).boundary(Clamp).record(usize::MAX, &[[0, 0]]);
    fails(endless, ErrorKind::OutOfMemory, "overflows");
    assert_eq!(u.to_vec()?, [1; 20]);
    Ok(())
}

#[test]
fn an_offset_that_is_not_constant_is_refused_with_its_line() {
    const LINE: u32 = line!();
    #[stencil]
    fn shifted(u: Window<i32, 1>, by: isize) -> i32 {
        (0..100).map(|k| u[[k + by]]).sum()
    }

    #[stencil]
    fn distant(u: Window<i32, 1>) -> i32 {
        u[[isize::MIN]]
    }
    let words = format!("{}:{}: the offset of a window must be a constant", file!(), LINE + 3);
    fails(shifted::over(&ones([3]), 1).boundary(Clamp).apply(), Unsupported, &words);
    fails(distant::over(&ones([3])).boundary(Clamp).apply(), Unsupported, "reaches at most");
}

#[test]
fn a_host_window_checks_what_it_is_given() {
    fails(Window::new(&[1, 2, 3], [2, 2], [0, 0], Clamp), Shape, "3 items");
    fails(Window::new(&[1, 2], [2], [2], Clamp), Shape, "the cell [2]");
    fails(Window::new(&[1, 2], [2], [0], [Clamp; 2]), Shape, "2 axes");
}

#[test]
fn no_steps_and_no_cells_are_no_work() -> Result<()> {
    let (mut u, v) = (ones([4, 5]), ones([4, 5]));
    blend::over(&mut u, &v, 0).boundary(Clamp).steps(0)?;
    let outcome = blend::over(&mut u, &v, 0).boundary(Clamp).until(f64::INFINITY, 0)?;
    assert_eq!((outcome.converged, outcome.steps), (false, 0));
    assert_eq!(blend::over(&mut u, &v, 0).boundary(Clamp).record(0, &[[1, 1]])?.shape(), [0, 1]);
    blend::over(&mut u, &v, 0).boundary(Fixed(usize::MAX)).steps(3)?;
    assert!(blend::over(&mut u, &v, 0).boundary(Fixed(2)).until(0.5, 99)?.converged);
    assert_eq!(u.to_vec()?, [1; 20]);
    assert_eq!(blend::over(&mut u, &v, 0).boundary(Clamp).record::<2>(3, &[])?.shape(), [3, 0]);
    assert_eq!(u.to_vec()?, [4; 20]);

    let (mut u, v) = (ones([0, 5]), ones([0, 5]));
    blend::over(&mut u, &v, 0).boundary(Periodic).steps(3)?;
    assert!(blend::over(&mut u, &v, 0).boundary(Periodic).until(1e-3, 9)?.converged);
    assert_eq!(blend::over(&u, &v, 0).boundary(Periodic).apply()?.shape(), [0, 5]);
    assert!(blend::over(&mut u, &v, 0).boundary(Periodic).cuda_source()?.contains("__global__"));
    Ok(())
}

#[test]
fn a_cancelled_call_stops_on_the_step_that_it_names() -> Result<()> {
    #[stencil]
    fn counter(u: Window<usize, 1>) -> usize {
        u[[1]] + 1
    }
    let mut u = Device::cpu().filled([5000], 0)?;
    let call = counter::over(&mut u).boundary(Periodic).starting_at(10);
    let result = call.progress(|_| ControlFlow::Break(())).steps(usize::MAX);
    let cells = u.to_vec()?;
    assert!(cells[0] > 0 && cells.iter().all(|&cell| cell == cells[0]));
    let words = format!("after {} steps; go on with `.starting_at({})`", cells[0], cells[0] + 10);
    fails(result, Cancelled, &words);
    Ok(())
}

#[test]
fn a_run_that_settles_early_still_reports_its_end() -> Result<()> {
    let (mut u, mut fractions) = (ones([4, 5]), Vec::new());
    let report = |fraction| {
        fractions.push(fraction);
        ControlFlow::Continue(())
    };
    let v = ones([4, 5]);
    let call = blend::over(&mut u, &v, -1).boundary(Clamp).progress(report);
    let outcome = call.until(0.5, usize::MAX)?;
    assert_eq!((outcome.converged, outcome.steps, outcome.change), (true, 24, 0.0));
    assert_eq!(fractions.last(), Some(&1.0));
    Ok(())
}
