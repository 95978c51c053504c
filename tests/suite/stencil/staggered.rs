//! Windows whose arrays differ from the grid by one along an axis.

use Boundary::*;
use tilefuse::ErrorKind::{InvalidArgument, Shape};
use tilefuse::Result;
use tilefuse::prelude::*;

use super::errors::fails;
use super::ghosts::{Grid, slip_at_face, weighted};
use super::reference::Walls;
use super::trial::{assert_same, schedules, wishing};
use super::walls::mix;
use crate::support;

const A: Vec2 = Vec2::new(0.25, -0.5);

#[stencil]
fn coupled(u: Window<Vec2, 2>, v: Window<Vec2, 2>) -> Vec2 {
    u[[1, 0]] * 0.5 + mix(|offset| v[offset])
}

#[stencil]
fn divergence(u: Window<i32, 2>, v: Window<i32, 2>) -> i32 {
    u[[1, 0]] - u[[0, 0]] + v[[0, 1]] - v[[0, 0]]
}

fn step(u: &Grid<2>, v: &Grid<2>) -> Grid<2> {
    u.stepped(|u, cell| u.read(cell, [1, 0]) * 0.5 + mix(|offset| v.read(cell, offset)))
}

fn all_walls() -> [Walls<Vec2, 2>; 4] {
    [
        [(Value(A), Value(-A)), (slip_at_face(), GradientAtFace(A))],
        [(Periodic, Periodic), (Clamp, MirrorAtCell)],
        [(OddAtCell, GradientAtFace(A)), (Periodic, Periodic)],
        [(MirrorAtFace, ValueAtFace(A)), (Clamp, Value(A))],
    ]
}

#[test]
fn each_window_meets_its_boundary_where_its_own_array_ends() -> Result<()> {
    let u = Grid::new([5, 6], [(Clamp, OddAtFace), (Clamp, Clamp)], 0);
    let emulated = support::with_one_emulator().into_iter().filter(|one| !support::is_real(one));
    let emulated: Vec<_> = emulated.map(|device| (device, None)).collect();
    for (k, walls) in all_walls().into_iter().enumerate() {
        for (number, shape) in [[4, 7], [6, 5], [4, 5], [5, 7]].into_iter().enumerate() {
            let v = Grid::new(shape, walls, 1);
            let expected = step(&step(&step(&u, &v), &v), &v);
            let emulated = emulated.iter().filter(|_| k + number == 0).cloned();
            for (device, forced) in schedules(&[]).into_iter().chain(emulated) {
                let (mut grid, other) = (u.on(&device), v.on(&device));
                let call = coupled::over(&mut grid, &other).staggered().exact();
                wishing!(forced, call.boundary(u.walls).boundary_of(1, walls)).steps(3)?;
                assert_same(u.shape, &grid.to_vec()?, &expected.items, (shape, walls, forced));
            }
        }
    }
    Ok(())
}

#[test]
fn a_gradient_has_the_shape_of_its_own_window() -> Result<()> {
    let (cpu, sides) = (Device::cpu(), [(Clamp, OddAtFace), (Clamp, Clamp)]);
    let (u, weights) = (Grid::new([5, 6], sides, 0), Grid::new([5, 6], sides, 2));
    for (walls, shape) in all_walls().into_iter().zip([[4, 7], [4, 5], [6, 5], [6, 5]]) {
        let v = Grid::new(shape, walls, 1);
        let gradient = |position| {
            let (mut grid, other, weight) = (u.on(&cpu), v.on(&cpu), weights.on(&cpu));
            let call = coupled::over(&mut grid, &other).staggered().boundary(sides);
            call.boundary_of(1, walls).grad_argument(position, &weight)
        };
        u.check_gradient(&gradient(0)?, |u| weighted(&step(u, &v).items, &weights.items));
        v.check_gradient(&gradient(1)?, |v| weighted(&step(&u, v).items, &weights.items));
    }
    Ok(())
}

#[test]
fn without_a_leader_the_grid_is_the_least_of_the_windows() -> Result<()> {
    let cpu = Device::cpu();
    let u = cpu.from_fn([3, 2], |[i, _]| (i * i) as i32)?;
    let v = cpu.from_fn([2, 3], |[_, j]| (10 * j * j) as i32)?;
    let found = divergence::over(&u, &v).staggered().boundary(Clamp).apply()?;
    assert_eq!((found.shape(), found.to_vec()?), (&[2, 2][..], vec![11, 31, 13, 33]));
    Ok(())
}

#[test]
fn shape_and_get_are_those_of_the_windows_own_array() -> Result<()> {
    #[stencil]
    fn seen(_: u8, short: Window<u8, 1>, long: Window<u8, 1>) -> [usize; 4] {
        let got = |item: Option<u8>| item.unwrap_or(0) as usize;
        [short.shape()[0], long.shape()[0], got(short.get([0])), got(long.get([1]))]
    }
    let cpu = Device::cpu();
    let (grid, short, long) = (cpu.filled([2], 0)?, cpu.upload(&[9])?, cpu.upload(&[1, 2, 3])?);
    let found = seen::over(&grid, &short, &long).staggered().boundary(Clamp).apply()?;
    assert_eq!(found.to_vec()?, [[1, 3, 9, 2], [1, 3, 0, 3]]);
    Ok(())
}

#[test]
fn other_shapes_are_refused() -> Result<()> {
    let ones = |shape: [usize; 2]| Device::cpu().filled(shape, 1).unwrap();
    let (mut u, v) = (ones([3, 2]), ones([2, 3]));
    fails(divergence::over(&u, &v).boundary(Clamp).apply(), Shape, "or call `staggered`");
    for shape in [[3, 4], [1, 2]] {
        let other = ones(shape);
        let call = divergence::over(&mut u, &other).staggered().boundary(Clamp);
        fails(call.steps(1), Shape, "only a window may differ, by one");
    }
    // The grid's last row has no `v` of its own.
    let ends = [(Clamp, Fixed(1)), (Clamp, Clamp)];
    let call = divergence::over(&v, &mut u).staggered().boundary(ends);
    fails(call.steps(1), InvalidArgument, "a reach of 2");
    let call = divergence::over(&u, &v).staggered().boundary([Clamp, Fixed(1)]);
    fails(call.apply(), InvalidArgument, "returns another shape");
    Ok(())
}
