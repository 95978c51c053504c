//! Many grids in one call, against each by itself.

use std::array::from_fn;

use Boundary::*;
use tilefuse::__testing::ScheduleOverride::{self, Resident, Stream};
use tilefuse::ErrorKind::{Shape, Trap};
use tilefuse::Result;
use tilefuse::prelude::*;

use super::errors::fails;
use super::ghosts::{Grid, slip_at_face, weighted};
use super::reference::Walls;
use super::trial::{assert_same, schedules, wishing};
use crate::support;

const A: Vec2 = Vec2::new(0.25, -0.5);

/// It reads both ways along every axis and across a corner, and knows where it is.
#[device]
fn rule<const D: usize>(
    at: impl Fn([isize; D]) -> Vec2,
    (cell, shape): ([usize; D], [usize; D]),
    rate: f32,
) -> Vec2 {
    let mut sum = at([-1; D]);
    for axis in 0..D {
        sum += at(std::array::from_fn(|k| if k == axis { 2 } else { 0 })) * 0.5;
        sum.x += (cell[axis] + 2 * shape[axis]) as f32 * 0.01;
    }
    at([0; D]) * 0.5 + sum * rate
}

#[stencil]
fn member<const D: usize>(u: Window<Vec2, D>, rate: f32) -> Vec2 {
    rule(|offset| u[offset], (u.cell(), u.shape()), rate)
}

#[stencil]
fn heat(u: Window<f64, 1>, rate: f64) -> f64 {
    u[[0]] + rate * (u[[-1]] + u[[1]] - 2.0 * u[[0]])
}

fn rate_of(number: usize) -> f32 {
    0.05 + 0.03 * number as f32
}

fn after<const D: usize>(grid: &Grid<D>, rate: f32, steps: usize) -> Grid<D> {
    let next = |grid: &Grid<D>, cell| rule(|by| grid.read(cell, by), (cell, grid.shape), rate);
    (0..steps).fold(grid.clone(), |grid, _| grid.stepped(next))
}

/// Six grids, as a batch of two axes.
struct Batch<const D: usize>([Grid<D>; 6]);

impl<const D: usize> Batch<D> {
    fn new(shape: [usize; D], walls: Walls<Vec2, D>) -> Self {
        Self(from_fn(|seed| Grid::new(shape, walls, seed)))
    }

    fn after(&self, steps: usize) -> Vec<Vec2> {
        (0..6).flat_map(|k| after(&self.0[k], rate_of(k), steps).items).collect()
    }

    /// The grids, and their rates in a shape that broadcasts to theirs.
    fn on(&self, device: &Device) -> Result<(Array<Vec2>, Array<f32>)> {
        let shape = |own: [usize; D]| [&[2, 3], &own[..]].concat();
        let rates = device.from_fn([6], |[k]| rate_of(k))?.reshape(shape([1; D]))?;
        Ok((device.upload(&self.after(0))?.reshape(shape(self.0[0].shape))?, rates))
    }

    fn check_steps(&self, device: &Device, forced: Option<ScheduleOverride>) -> Result<()> {
        let ((mut grids, rates), walls) = (self.on(device)?, self.0[0].walls);
        let rates = rates.broadcast(grids.shape());
        let call = member::over::<D>(&mut grids, &rates).batched().boundary(walls).exact();
        wishing!(forced, call).steps(5)?;
        assert_same([grids.len()], &grids.to_vec()?, &self.after(5), (walls, device, forced));
        Ok(())
    }

    fn check(&self) -> Result<()> {
        for (device, forced) in schedules(&[]) {
            self.check_steps(&device, forced)?;
        }
        let ((grids, rates), walls) = (self.on(&Device::cpu())?, self.0[0].walls);
        let call = member::over::<D>(&grids, rates.broadcast(grids.shape())).batched();
        let once = call.boundary(walls).exact().apply()?;
        assert_eq!(once.shape(), grids.shape());
        assert_same([once.len()], &once.to_vec()?, &self.after(1), walls);
        Ok(())
    }

    /// The gradient in the last grid, with the grids themselves as the weights.
    fn check_gradient(&self) -> Result<()> {
        let ((grids, rates), last) = (self.on(&Device::cpu())?, &self.0[5]);
        let call = member::over::<D>(&grids, rates.broadcast(grids.shape())).batched();
        let all = call.boundary(last.walls).grad_argument::<Vec2>(0, &grids)?.to_vec()?;
        let own = Grid { items: all[5 * last.items.len()..].to_vec(), ..*last }.on(&Device::cpu());
        last.check_gradient(&own, |grid| weighted(&after(grid, rate_of(5), 1).items, &last.items));
        Ok(())
    }
}

fn all_ends() -> [(Boundary<Vec2>, Boundary<Vec2>); 5] {
    [
        (Periodic, Periodic),
        (Value(A), MirrorAtCell),
        (Fixed(1), Fixed(2)),
        (slip_at_face(), GradientAtFace(A)),
        (Clamp, Value(-A)),
    ]
}

#[test]
fn each_grid_gets_the_bits_that_it_would_alone() -> Result<()> {
    let ends = all_ends();
    for k in 0..ends.len() {
        let along = |axis: usize| ends[(k + axis) % ends.len()];
        Batch::new([3], from_fn(along)).check()?;
        Batch::new([150], from_fn(along)).check()?;
        Batch::new([9, 13], from_fn(along)).check()?;
        Batch::new([5, 4, 7], from_fn(along)).check()?;
    }
    Ok(())
}

#[test]
fn a_gpu_takes_batches_of_every_rank() -> Result<()> {
    let [periodic, value, fixed, slip, _] = all_ends();
    for device in support::with_one_emulator().iter().filter(|device| device.is_gpu()) {
        Batch::new([70], [value]).check_steps(device, Some(Resident(2)))?;
        Batch::new([19, 37], [slip, periodic]).check_steps(device, Some(Stream(2)))?;
        Batch::new([5, 4, 7], [periodic, slip, value]).check_steps(device, Some(Stream(2)))?;
        Batch::new([5, 4, 7], [fixed, fixed, periodic]).check_steps(device, None)?;
    }
    Ok(())
}

#[test]
fn a_gradient_stays_within_its_grid() -> Result<()> {
    let [periodic, value, fixed, slip, _] = all_ends();
    Batch::new([5], [fixed]).check_gradient()?;
    Batch::new([3, 4], [periodic, slip]).check_gradient()?;
    Batch::new([4, 3, 3], [fixed, value, periodic]).check_gradient()
}

#[test]
fn until_waits_for_the_slowest_and_record_names_the_grid() -> Result<()> {
    let cpu = Device::cpu();
    let rates = cpu.upload(&[0.25, 0.01])?.reshape([2, 1])?;
    let (mut rods, mut slow) = (cpu.filled([2, 5], 1.0)?, cpu.filled([5], 1.0)?);
    let call = heat::over(&mut rods, rates.broadcast([2, 5])).batched().boundary(OddAtFace);
    assert_eq!(call.record(1, &[[0, 4], [1, 0], [1, 1]])?.to_vec()?, [0.5, 0.98, 1.0]);
    heat::over(&mut slow, 0.01).boundary(OddAtFace).steps(1)?;
    let call = heat::over(&mut rods, rates.broadcast([2, 5])).batched().boundary(OddAtFace);
    let alone = heat::over(&mut slow, 0.01).boundary(OddAtFace).exact().until(1e-6, 9999)?;
    assert_eq!(call.exact().until(1e-6, 9999)?, alone);
    assert_eq!(rods.to_vec()?[5..], slow.to_vec()?);
    Ok(())
}

#[test]
fn a_stack_is_recorded_and_staggered_grid_by_grid() -> Result<()> {
    #[stencil]
    fn rise(u: Window<i32, 3>, faces: Window<i32, 3>) -> i32 {
        u[[-1, 0, 0]] + faces[[1, 0, 0]]
    }
    let mut sources = Vec::new();
    for device in support::with_one_emulator() {
        let mut u = device.from_fn([2, 3, 1, 2], |[k, z, _, x]| (100 * k + 10 * z + x) as i32)?;
        let faces = device.from_fn([2, 4, 1, 2], |[k, z, ..]| (1000 * (4 * k + z)) as i32)?;
        let call = rise::over(&mut u, &faces).batched().staggered().boundary(Value(-1));
        sources.push(call.cuda_source()?);
        let seen = call.record(2, &[[1, 0, 0, 1], [0, 2, 0, 1], [1, 2, 0, 0]])?;
        assert_eq!(seen.to_vec()?, [4999, 3011, 7110, 4999, 5001, 13100]);
    }
    // The CPU has a schedule of its own for these, but shows what a GPU would run.
    assert!(sources.iter().all(|source| *source == sources[0]));
    Ok(())
}

#[test]
fn a_trap_names_its_grid_and_leaves_all_at_one_step() -> Result<()> {
    #[stencil]
    fn count(u: Window<u32, 3>, most: u32) -> u32 {
        assert!(u.cell() != [1, 0, 1] || u[[0, 0, 0]] < most);
        u[[1, 0, 0]] + 1
    }
    let cpu = Device::cpu();
    let (mut u, most) =
        (cpu.filled([3, 2, 1, 2], 0)?, cpu.upload(&[9, 4, 9])?.reshape([3, 1, 1, 1])?);
    let call = count::over(&mut u, most.broadcast([3, 2, 1, 2])).batched().boundary(Periodic);
    fails(call.steps(7), Trap, "cell [1, 1, 0, 1] in step 4");
    assert_eq!(u.to_vec()?, [4; 12]);
    Ok(())
}

#[test]
fn a_batch_may_be_staggered_or_empty_but_not_ragged() -> Result<()> {
    #[stencil]
    fn advance(cell: i32, flux: Window<i32, 1>) -> i32 {
        cell + flux[[0]] - flux[[1]]
    }
    let cpu = Device::cpu();
    let (mut cells, faces) =
        (cpu.filled([2, 2], 0)?, cpu.from_fn([2, 3], |[k, i]| ((k + i) * i) as i32)?);
    advance::over(&mut cells, &faces).batched().staggered().boundary(Clamp).steps(2)?;
    assert_eq!(cells.to_vec()?, [-2, -6, -4, -8]);

    let more = cpu.filled([3, 3], 0)?;
    let call = advance::over(&mut cells, &more).batched().staggered().boundary(Clamp);
    fails(call.steps(1), Shape, "`flux`");
    fails(advance::over(0, &faces).boundary(Clamp).apply(), Shape, "or call `batched`");
    let none = cpu.filled([0, 3], 0)?;
    assert_eq!(advance::over(0, &none).batched().boundary(Clamp).apply()?.shape(), [0, 3]);
    Ok(())
}
