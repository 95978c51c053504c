//! Walls that compute their ghost cells, and boxes that are stepped.

use Boundary::*;
use tilefuse::__testing::ScheduleOverride::{Resident, Stream};
use tilefuse::__testing::stencil_schedule;
use tilefuse::ErrorKind::{InvalidArgument, Shape, Trap, Unsupported};
use tilefuse::Result;
use tilefuse::prelude::*;

use super::errors::fails;
use super::ghosts::{Grid, slip_at_cell, slip_at_face, weighted};
use super::reference::Walls;
use super::trial::{assert_same, schedules, wishing};
use crate::support;

const A: Vec2 = Vec2::new(0.25, -0.5);
const B: Vec2 = Vec2::new(-0.125, 0.0625);

/// It reads past every side and two corners.
#[device]
pub fn mix(at: impl Fn([isize; 2]) -> Vec2) -> Vec2 {
    at([-2, 0]) * 0.25 + at([1, 1]) * 0.125 - at([-1, -1]) * 0.3
        + at([0, 2]) * 0.1
        + at([0, 0]) * 0.2
}

#[stencil]
fn flow(v: Window<Vec2, 2>) -> Vec2 {
    mix(|offset| v[offset])
}

#[stencil]
fn left<T: Element>(u: Window<T, 1>) -> T {
    u[[-1]]
}

fn after(grid: &Grid<2>, steps: usize) -> Grid<2> {
    (0..steps)
        .fold(grid.clone(), |grid, _| grid.stepped(|grid, cell| mix(|by| grid.read(cell, by))))
}

fn all_walls() -> [Walls<Vec2, 2>; 6] {
    [
        [(GradientAtFace(B), OddAtCell), (slip_at_face(), ValueAtFace(A))],
        [(slip_at_cell(), ValueAtFace(A)), (OddAtFace, GradientAtFace(B))],
        [(Value(B), MirrorAtFace), (ValueAtFace(A), slip_at_cell())],
        [(slip_at_face(), OddAtFace), (Value(A), Clamp)],
        [(Periodic, Periodic), (OddAtCell, GradientAtFace(A))],
        [(Fixed(2), GradientAtFace(A)), (MirrorAtCell, OddAtFace)],
    ]
}

#[test]
fn every_wall_gives_the_plain_loops_bits_on_every_schedule() -> Result<()> {
    for walls in all_walls() {
        for shape in [[3, 3], [4, 70], [45, 9]] {
            let start = Grid::new(shape, walls, 0);
            let (once, expected) = (after(&start, 1), after(&start, 7));
            for (device, forced) in schedules(&[]) {
                let mut grid = start.on(&device);
                let found = flow::over(&grid).boundary(walls).exact().apply()?;
                assert_same(shape, &found.to_vec()?, &once.items, walls);
                wishing!(forced, flow::over(&mut grid).boundary(walls).exact()).steps(7)?;
                assert_same(shape, &grid.to_vec()?, &expected.items, (walls, forced));
            }
        }
    }
    Ok(())
}

#[test]
fn a_gpu_still_fuses_steps() -> Result<()> {
    let (shape, walls) = ([21, 140], all_walls()[0]);
    let start = Grid::new(shape, walls, 1);
    for device in support::with_one_emulator().iter().filter(|device| device.is_gpu()) {
        for forced in [Stream(2), Resident(2)] {
            let mut grid = start.on(device);
            let call = wishing!(Some(forced), flow::over(&mut grid).boundary(walls).exact());
            assert_eq!(stencil_schedule(&call, 5)?, forced);
            call.steps(5)?;
            assert_same(shape, &grid.to_vec()?, &after(&start, 5).items, forced);
        }
    }
    Ok(())
}

#[test]
fn a_rod_settles_to_the_line_that_its_faces_give() -> Result<()> {
    #[stencil]
    fn heat(u: Window<f64, 1>) -> f64 {
        u[[0]] + 0.4 * (u[[-1]] + u[[1]] - 2.0 * u[[0]])
    }
    let mut rod = Device::cpu().filled([4], 0.0)?;
    let ends = [(ValueAtFace(1.0), GradientAtFace(2.0))];
    assert_eq!(heat::over(&mut rod).boundary(ends).record(1, &[[0], [3]])?.to_vec()?, [0.8, 0.8]);
    assert!(heat::over(&mut rod).boundary(ends).until(1e-13, 2000)?.converged);
    for (found, expected) in rod.to_vec()?.into_iter().zip([2.0, 4.0, 6.0, 8.0]) {
        assert!((found - expected).abs() < 1e-10, "{found}");
    }
    Ok(())
}

#[test]
fn a_rule_serves_one_window_and_the_others_are_mirrored() -> Result<()> {
    #[stencil]
    fn both(k: Window<f32, 1>, u: Window<f32, 1>) -> f32 {
        100.0 * k[[-2]] + u[[-2]]
    }
    let (k, mut u) = (Device::cpu().upload(&[1.0, 2.0])?, Device::cpu().upload(&[3.0, 4.0])?);
    assert_eq!(both::over(&k, &mut u).boundary(OddAtFace).apply()?.to_vec()?, [196.0, 97.0]);
    let own = both::over(&k, &mut u).boundary(OddAtFace).boundary_of(0, ValueAtFace(5.0));
    assert_eq!(own.apply()?.to_vec()?, [796.0, 897.0]);
    let view = both::over(&k * 2.0, &u).boundary(Periodic).boundary_of::<f32>(0, OddAtFace);
    assert_eq!(view.apply()?.to_vec()?, [-397.0, -196.0]);
    fails(both::over(&k, &u).boundary(OddAtFace).apply(), InvalidArgument, "take the `OddAtFace`");
    Ok(())
}

#[test]
fn a_new_value_compiles_nothing() -> Result<()> {
    #[device]
    fn scaled(mirrored: i32, by: i8) -> i32 {
        mirrored * by as i32
    }
    #[stencil]
    fn sides(u: Window<i32, 1>) -> [i32; 2] {
        [u[[-1]], u[[1]]]
    }
    let u = Device::cpu().upload(&[7])?;
    let call = |number: i8| {
        let ends =
            (ValueAtFace(number.into()), Boundary::ghost_at_face(scaled::function(), number));
        sides::over(&u).boundary([ends])
    };
    assert_eq!(call(2).cuda_source()?, call(-3).cuda_source()?);
    assert_eq!(call(2).apply()?.item()?, [-3, 14]);
    assert_eq!(call(-3).apply()?.item()?, [-13, -21]);
    Ok(())
}

#[test]
fn gradients_go_through_the_walls() -> Result<()> {
    for walls in all_walls() {
        let (start, weights) = (Grid::new([4, 3], walls, 2), Grid::new([4, 3], walls, 3));
        let [grid, weight] = [&start, &weights].map(|grid| grid.on(&Device::cpu()));
        let gradient = flow::over(&grid).boundary(walls).grad_argument(0, &weight)?;
        start.check_gradient(&gradient, |grid| weighted(&after(grid, 1).items, &weights.items));
    }
    Ok(())
}

#[test]
fn a_walls_function_traps_only_for_a_ghost() -> Result<()> {
    #[device]
    fn shared(mirrored: i32, whole: i32) -> i32 {
        assert!(mirrored != 0, "nothing to share among");
        whole / mirrored
    }
    let mut u = Device::cpu().upload(&[2, 0, 0])?;
    let wall = Boundary::ghost_at_face(shared::function(), 1);
    fails(left::over(&mut u).boundary(wall).steps(3), Trap, "nothing to share among");
    assert_eq!(u.to_vec()?, [0, 2, 0]);
    Ok(())
}

#[test]
fn what_cannot_be_computed_is_refused() -> Result<()> {
    #[device]
    fn flipped<A: Element>(mirrored: f32, _: A) -> f32 {
        f32::from_bits(mirrored.to_bits() + 1)
    }
    let cpu = Device::cpu();
    let (one, flags) = (cpu.upload(&[1.0_f32])?, cpu.upload(&[(1.0_f32, true)])?);
    fails(left::over(&one).boundary(OddAtCell).apply(), Shape, "along axis 0, but needs 2");
    fails(left::over(&flags).boundary(OddAtFace).apply(), InvalidArgument, "`u.1` is a `bool`");
    fails(Window::new(&[1.0], [1], [0], ValueAtFace(0.0)), Unsupported, "`ValueAtFace`");
    let wide = Boundary::ghost_at_face(flipped::function(), [0.0; 13]);
    fails(left::over(&one).boundary(wide).apply(), Unsupported, "13 numbers");
    let bits = left::over(&one).boundary(Boundary::ghost_at_face(flipped::function(), 0));
    fails(bits.grad_argument::<f32>(0, 1.0), Unsupported, "from the bits of another");
    let other = left::over(&one).boundary_of(0, slip_at_face());
    fails(other.apply(), InvalidArgument, "the `ghost_at_face` for `u`");
    assert!(left::over(&cpu.filled([0], 1.0)?).boundary(OddAtCell).apply()?.is_empty());
    Ok(())
}

#[test]
fn a_box_is_stepped_as_a_grid_of_its_own() -> Result<()> {
    #[stencil]
    fn shift(u: Window<i32, 2>) -> i32 {
        assert!(u.step() < 3);
        u[[0, -1]] + 10 * u.cell()[0] as i32
    }
    for device in support::cpu_and_gpu() {
        let mut u = device.from_fn([3, 4], |[i, j]| (4 * i + j) as i32)?;
        let seen = shift::over(u.slice_mut((1.., 1..))).boundary(Periodic).record(2, &[[1, 0]])?;
        assert_eq!(seen.to_vec()?, [21, 30]);
        assert_eq!(u.to_vec()?, [0, 1, 2, 3, 4, 6, 7, 5, 8, 30, 31, 29]);
        let call = shift::over(u.slice_mut((..1, ..3))).boundary(Value(-1)).starting_at(2);
        fails(call.steps(5), Trap, "before step 3");
        assert_eq!(u.to_vec()?[..5], [-1, 0, 1, 3, 4]);
    }
    Ok(())
}
