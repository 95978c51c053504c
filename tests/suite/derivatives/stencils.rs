//! The adjoint of a step: `w · J v` equals `(Jᵀ w) · v`.

use tilefuse::prelude::Boundary::{Clamp, Fixed, MirrorAtCell, MirrorAtFace, Periodic, Value};
use tilefuse::prelude::*;

use super::{assert_near, differences, noise, with_one_emulator};
use crate::support::cpu_and_gpu;

type Walls<T, const D: usize> = [(Boundary<T>, Boundary<T>); D];

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn grid(device: &Device, shape: &[usize], numbers: &[f64]) -> Array<f64> {
    device.upload(numbers).unwrap().reshape(shape).unwrap()
}

#[stencil]
fn lopsided(u: Window<f64, 2>, other: Window<f64, 2>) -> f64 {
    let near = 2.0 * u[[0, 0]] + u[[-1, 0]] - 3.0 * u[[2, 1]] + 5.0 * u[[0, -2]] + 7.0 * u[[-2, 2]];
    near + u.get([1, -1]).map_or(0.0, |seen| 11.0 * seen) + 13.0 * other[[1, 0]] + other[[-1, -2]]
}

fn check_linear(device: &Device, shape: [usize; 2], walls: Walls<f64, 2>, own: Walls<f64, 2>) {
    let len = shape[0] * shape[1];
    let (v, w) = (noise(len, 1), noise(len, 2));
    let [zeros, vs, weights] =
        [&vec![0.0; len], &v, &w].map(|numbers| grid(device, &shape, numbers));
    let call = |u, other| lopsided::over(u, other).boundary(walls).boundary_of(1, own);
    let weighed = |u, other| dot(&call(u, other).apply().unwrap().to_vec().unwrap(), &w);
    // A `Value` makes the step affine.
    let forward =
        [weighed(&vs, &zeros), weighed(&zeros, &vs)].map(|one| one - weighed(&zeros, &zeros));
    let backward = [0, 1].map(|position| {
        let adjoint = call(&zeros, &zeros).grad_argument::<f64>(position, &weights).unwrap();
        assert_eq!(adjoint.shape(), shape);
        dot(&adjoint.to_vec().unwrap(), &v)
    });
    assert_near(&backward, &forward, 1e-13, (shape, walls, own, device));
}

#[test]
fn the_adjoint_meets_every_boundary_on_wide_and_thin_grids() {
    let all: [Walls<f64, 2>; 5] = [
        [(Periodic, Periodic), (Clamp, MirrorAtFace)],
        [(MirrorAtCell, MirrorAtCell), (Periodic, Periodic)],
        [(Value(3.0), Clamp), (MirrorAtCell, Value(-1.0))],
        [(Fixed(2), Fixed(3)), (MirrorAtFace, Fixed(2))],
        [(MirrorAtFace, Value(2.0)), (Fixed(2), MirrorAtCell)],
    ];
    for device in cpu_and_gpu() {
        // The second window has those of the first, and then others.
        for (walls, own) in all.map(|walls| (walls, walls)).into_iter().chain([(all[1], all[2])]) {
            for shape in [[9, 12], [1, 7], [6, 2], [1, 1], [0, 3]] {
                check_linear(&device, shape, walls, own);
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Cell {
    u: f64,
    age: u8,
    v: f64,
}

/// It owes more than is kept at once, and would trap in a fixed cell.
#[stencil]
fn reacting(source: f64, w: Window<Cell, 3>, rate: f64) -> Cell {
    assert!(w.cell()[0] > 0);
    let mut sum = 0.0;
    for k in 0..27 {
        let seen = w[[k / 9 - 1, k / 3 % 3 - 1, k % 3 - 1]];
        sum += (seen.u * (k + 1) as f64 * 0.1).sin() * seen.v;
    }
    let Cell { u, age, v } = w[[0; 3]];
    Cell { u: u + rate * sum * w.step() as f64, age, v: v * u * source }
}

#[test]
fn a_step_that_is_not_linear_has_a_gradient_in_each_argument() {
    const SHAPE: [usize; 3] = [3, 2, 3];
    let walls = [(Fixed(1), Clamp), (Periodic, Periodic), (MirrorAtFace, MirrorAtCell)];
    let (numbers, w) = (noise(55, 3), noise(36, 4));
    let cells = |device: &Device, numbers: &[f64]| {
        let cell = |[k]: [usize; 1]| Cell { u: numbers[2 * k], age: 1, v: numbers[2 * k + 1] };
        device.from_fn([18], cell).unwrap().reshape(SHAPE).unwrap()
    };
    let flat = |cells: Array<Cell>| {
        cells.to_vec().unwrap().iter().flat_map(|cell| [cell.u, cell.v]).collect::<Vec<_>>()
    };
    let expected = differences(&numbers, |numbers| {
        let (sources, now) =
            (grid(&Device::cpu(), &SHAPE, &numbers[36..54]), cells(&Device::cpu(), numbers));
        dot(
            &flat(
                reacting::over(&sources, &now, numbers[54])
                    .boundary(walls)
                    .starting_at(2)
                    .apply()
                    .unwrap(),
            ),
            &w,
        )
    });
    for device in cpu_and_gpu() {
        let (sources, now, weights) =
            (grid(&device, &SHAPE, &numbers[36..54]), cells(&device, &numbers), cells(&device, &w));
        let call = || reacting::over(&sources, &now, numbers[54]).boundary(walls).starting_at(2);
        let mut found = flat(call().grad_argument(1, &weights).unwrap());
        for position in [0, 2] {
            found
                .extend(call().grad_argument::<f64>(position, &weights).unwrap().to_vec().unwrap());
        }
        assert_near(&found, &expected, 1e-8, &device);
    }
}

#[test]
fn fixed_cells_pass_their_weight_to_the_grid_that_is_stepped() {
    #[stencil]
    fn pushed(force: Window<f32, 1>, x: f32) -> f32 {
        0.5 * x + force[[1]]
    }
    for device in with_one_emulator() {
        let (force, mut x) = (device.filled([4], 0.0).unwrap(), device.filled([4], 0.0).unwrap());
        let slopes = [0, 1].map(|position| {
            let call = pushed::over(&force, &mut x).boundary(Fixed(1));
            call.grad_argument::<f32>(position, 2.0).unwrap().to_vec().unwrap()
        });
        assert_eq!(slopes, [[0.0, 0.0, 2.0, 2.0], [2.0, 1.0, 1.0, 2.0]]);
    }
}
