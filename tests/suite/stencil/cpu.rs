//! What only the CPU has: the seams of its tiles, and their dependence on the number of threads.

use std::ops::ControlFlow;

use tilefuse::__testing::ScheduleOverride;
use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::reference::{self, Walls, cells};
use super::trial::{assert_same, noise, stencils, wishing};

stencils! {
    /// Plain arithmetic, which runs on a tile in place. It is exact on small whole numbers.
    fn lopsided(w: Window<f64, 3>) -> f64 {
        w[[-1, 0, 1]] - w[[0, 2, 0]] + w[[0, 0, -2]] - w[[1, -1, 0]] + w[[0, 0, 0]]
    }

    /// It needs the true coordinates of a halo, and goes block by block.
    fn marked(w: Window<i16, 2>) -> i16 {
        let [i, j] = w.cell();
        (w[[-2, 1]] >> 1) ^ w[[1, 0]].wrapping_add(w[[0, -1]]) ^ (3 * i + j + w.step()) as i16
    }
}

/// No halo could hold these.
#[stencil]
fn distant(w: Window<u32, 2>) -> u32 {
    w[[3000, -1]].wrapping_mul(3) ^ w[[1, -2000]].wrapping_add(w[[0, 0]])
}

#[stencil]
fn fails_at_zero(w: Window<u32, 2>) -> u32 {
    assert!(w[[0, 0]] != 0);
    w[[0, 0]] - 1 + (w[[1, 1]] & w[[-1, -1]] & 1 << 31)
}

const SCHEDULES: [Option<ScheduleOverride>; 3] =
    [None, Some(ScheduleOverride::Stream(4)), Some(ScheduleOverride::Resident(2))];

/// Runs a test in pools of several sizes, with each override.
fn on_each_pool(test: impl Fn(Option<ScheduleOverride>) + Sync) {
    for threads in [1, 3, 16] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| SCHEDULES.into_iter().for_each(&test));
    }
}

/// Takes five steps on every pool, and compares them with the plain loop.
macro_rules! check {
    ($stencil:ident, $shape:expr, $walls:expr, $start:expr) => {{
        let (shape, walls) = ($shape, $walls);
        let items: Vec<_> = cells(shape).map(noise).map($start).collect();
        let expected = (0..5).fold(items.clone(), |items, step| {
            reference::step(shape, walls, items, step, &plain::$stencil)
        });
        on_each_pool(|forced| {
            let mut grid = Device::cpu().upload(&items).unwrap().reshape(shape).unwrap();
            wishing!(forced, $stencil::over(&mut grid).boundary(walls)).steps(5).unwrap();
            assert_same(shape, &grid.to_vec().unwrap(), &expected, (forced, walls));
        });
    }};
}

#[test]
fn volumes_of_any_proportions_have_no_seams() {
    use Boundary::*;
    let walls: [Walls<f64, 3>; 2] = [
        [(Periodic, Periodic), (MirrorAtCell, Value(7.0)), (Value(-3.0), MirrorAtFace)],
        [(Fixed(1), Clamp), (MirrorAtFace, Fixed(2)), (Periodic, Periodic)],
    ];
    for shape in [[23, 29, 41], [90, 101, 2], [1, 3, 9001], [5003, 2, 3]] {
        for walls in walls {
            check!(lopsided, shape, walls, |bits| f64::from(bits % 100));
        }
    }
}

#[test]
fn a_halo_knows_its_cells() {
    use Boundary::*;
    for shape in [[131, 157], [3, 7001], [7001, 3]] {
        for walls in [[(Periodic, Periodic); 2], [(Value(-5), Fixed(1)), (MirrorAtCell, Clamp)]] {
            check!(marked, shape, walls, |bits| bits as i16);
        }
    }
}

#[test]
fn taps_may_lie_far_outside_any_tile() {
    use Boundary::*;
    let shape = [7, 2100];
    let items: Vec<_> = cells(shape).map(noise).collect();
    for walls in [[(Periodic, Periodic); 2], [(MirrorAtFace, MirrorAtCell), (Value(9), Clamp)]] {
        // The reference does not pad this far, so the plain function reads through a host window.
        let expected = (0..3).fold(items.clone(), |items, _| {
            let window = |cell| tilefuse::Window::new(&items, shape, cell, walls).unwrap();
            cells(shape).map(|cell| distant(window(cell))).collect()
        });
        on_each_pool(|forced| {
            let mut grid = Device::cpu().upload(&items).unwrap().reshape(shape).unwrap();
            wishing!(forced, distant::over(&mut grid).boundary(walls)).steps(3).unwrap();
            assert_same(shape, &grid.to_vec().unwrap(), &expected, (forced, walls));
        });
    }
}

#[test]
fn the_lowest_trap_wins_whichever_tile_meets_it() {
    let life = |cell: [usize; 2]| match cell {
        [0, 0] => 3,
        [1, 498] | [2, 1] | [99, 499] => 2,
        _ => 50,
    };
    on_each_pool(|forced| {
        let mut grid = Device::cpu().from_fn([100, 500], life).unwrap();
        let call = fails_at_zero::over(&mut grid).boundary(Boundary::Periodic);
        let error = wishing!(forced, call).steps(8).unwrap_err();
        assert!(error.to_string().contains("cell [1, 498] in step 2"), "{error}");
    });
}

#[test]
fn an_apply_of_many_tiles_names_its_lowest_trap_and_can_be_cancelled() {
    let shape = [4, 150_000];
    let holes = |cell: [usize; 2]| u32::from(cell != [3, 5] && cell != [0, 149_990]);
    let grid = Device::cpu().from_fn(shape, holes).unwrap();
    let error = fails_at_zero::over(&grid).boundary(Boundary::Clamp).apply().err().unwrap();
    assert!(error.to_string().contains("cell [0, 149990]"), "{error}");

    let grid = Device::cpu().filled(shape, 9_u32).unwrap();
    let call = fails_at_zero::over(&grid).boundary(Boundary::Clamp);
    let error = call.progress(|_| ControlFlow::Break(())).apply().err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
}
