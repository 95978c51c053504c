//! Stencils that share a pass over memory give the bits of the plain loop.

use std::fmt::Debug;

use tilefuse::__testing::ScheduleOverride::{self, Chained, Resident, Single};
use tilefuse::__testing::with_schedule;
use tilefuse::prelude::*;
use tilefuse::{Result, State, explain};

use crate::support::{is_real, with_one_emulator};

const WALLS: [Boundary<Vec3>; 6] = [
    Boundary::Periodic,
    Boundary::Value(Vec3::new(0.5, -1.0, 2.0)),
    Boundary::Fixed(2),
    Boundary::MirrorAtCell,
    Boundary::Clamp,
    Boundary::MirrorAtFace,
];

fn noise<const D: usize>(seed: u64, cell: [usize; D]) -> f32 {
    let seed = cell.iter().fold(seed, |seed, &at| seed * 1021 + at as u64);
    fastrand::Rng::with_seed(seed).f32() - 0.5
}

fn vectors(device: &Device, shape: [usize; 3], seed: u64) -> Array<Vec3> {
    let vector = |cell| Vec3::from_array([0, 1, 2].map(|axis| noise(3 * seed + axis, cell)));
    device.from_fn(shape, vector).unwrap()
}

/// A state that can be compared.
trait Items: State {
    fn items(&self) -> String;
}

impl<T: Element + Debug> Items for Array<T> {
    fn items(&self) -> String {
        format!("{:?}", self.to_vec().unwrap())
    }
}

impl<A: Items, B: Items> Items for (A, B) {
    fn items(&self) -> String {
        self.0.items() + &self.1.items()
    }
}

/// Holds `repeat` to the plain loop, and gives what it explained. A GPU must explain these `words`.
#[track_caller]
fn check<S: Items>(
    (device, steps, words): (&Device, usize, &str),
    start: impl Fn() -> S,
    body: impl Fn(&mut S, &Array<usize>) -> Result<()>,
) -> String {
    let (mut looped, mut plain) = (start(), start());
    let (outcome, report) = explain(|| repeat(&mut looped, &body).starting_at(3).steps(steps));
    outcome.unwrap();
    (3..3 + steps).for_each(|step| body(&mut plain, &device.filled([], step).unwrap()).unwrap());
    let lines = report.schedules.join("\n");
    assert!(looped.items() == plain.items(), "on {device:?}:\n{lines}");
    assert!(!device.is_gpu() || lines.contains(words), "{lines}");
    lines
}

#[device]
fn curl(field: &Window<Vec3, 3>, side: isize) -> Vec3 {
    let slope = |offset: [isize; 3]| (field[offset] - field[[0; 3]]) * side as f32;
    let (x, y, z) = (slope([side, 0, 0]), slope([0, side, 0]), slope([0, 0, side]));
    Vec3::new(y.z - z.y, z.x - x.z, x.y - y.x)
}

#[stencil]
fn magnetic(h: Vec3, e: Window<Vec3, 3>) -> Vec3 {
    h - curl(&e, 1) * 0.5 + e[[1, -1, 2]] * 0.01
}

#[stencil]
fn electric(e: Vec3, h: Window<Vec3, 3>, medium: f32, step: usize) -> Vec3 {
    let source = if h.cell() == [2, 3, 4] { (step + 100 * h.step()) as f32 } else { 0.0 };
    e + curl(&h, -1) * medium + Vec3::Z * source
}

fn leapfrog(device: &Device, shape: [usize; 3], wall: Boundary<Vec3>, depth: u32) {
    let medium = device.from_fn(shape, |cell| noise(9, cell)).unwrap();
    let words = format!("2 stages streamed along the first axis, {depth} step");
    let start = || (vectors(device, shape, 0), vectors(device, shape, 1));
    check((device, 7, &words), start, |(e, h), step| {
        with_schedule(magnetic::over(&mut *h, &*e).boundary(wall), Chained(depth)).steps(1)?;
        electric::over(e, &*h, &medium, step).boundary(wall).starting_at(2).steps(1)
    });
}

#[test]
fn two_fields_take_turns_between_any_walls() {
    for device in with_one_emulator() {
        let walls = WALLS.into_iter().zip(0..).take(if is_real(&device) { 6 } else { 3 });
        for (wall, k) in walls {
            leapfrog(&device, [9, 19 + k, 68 + k % 2], wall, 2 - k as u32 % 2);
        }
    }
}

#[derive(Clone, Copy, Debug, Element)]
struct Layered {
    value: f64,
    memory: [f32; 2],
    kind: u8,
}

#[stencil]
fn absorbed(
    own: Layered,
    other: Window<Layered, 2>,
    grades: &[f32],
    limit: f64,
    step: usize,
) -> Layered {
    let mut next = own;
    for axis in 0..2 {
        let ahead = if axis == 0 { other[[1, 0]] } else { other[[0, -1]] };
        let (slope, grade) = (ahead.value - other[[0, 0]].value, grades[other.cell()[axis]]);
        next.value += 0.1 * slope * f64::from(ahead.kind);
        if grade > 0.0 {
            next.memory[axis] = own.memory[axis] * grade + slope as f32;
            next.value += 0.1 * f64::from(next.memory[axis]);
        }
    }
    assert!(step as f64 + f64::from(own.kind) < limit);
    next
}

#[elementwise]
fn kicked(cell: Layered) -> Layered {
    Layered { memory: cell.memory.map(|memory| memory + 1.0), ..cell }
}

type Layers = (Array<Layered>, Array<Layered>);

fn layers(device: &Device, shape: [usize; 2]) -> Layers {
    let field = |seed: u64| {
        let cell = |cell: [usize; 2]| Layered {
            value: noise(seed, cell).into(),
            memory: [1, 2].map(|k| noise(seed + k, cell)),
            kind: (cell[0] * cell[1] % 3) as u8,
        };
        device.from_fn(shape, cell).unwrap()
    };
    (field(0), field(5))
}

fn absorb((e, h): &mut Layers, grades: &Array<f32>, limit: f64, step: &Array<usize>) -> Result<()> {
    let call = absorbed::over(&mut *h, &*e, grades, limit, step).boundary(Boundary::Clamp);
    with_schedule(call, Chained(2)).steps(1)?;
    absorbed::over(e, &*h, grades, limit, step).boundary(Boundary::MirrorAtFace).steps(1)
}

fn grades(device: &Device) -> Array<f32> {
    device.from_fn([300], |[k]| if k % 13 < 3 { 0.5 } else { 0.0 }).unwrap()
}

#[test]
fn a_field_moves_only_where_it_is_touched() {
    for device in with_one_emulator() {
        let (grades, start) = (grades(&device), || layers(&device, [17, 262]));
        let sparse = "2 columns left in place, 4 columns moved only where a condition holds";
        let step = |state: &mut Layers, step: &_| absorb(state, &grades, 1e9, step);
        check((&device, 9, sparse), start, step);
        check((&device, 6, sparse), start, |state, number| {
            step(state, number)?;
            state.0.slice((..2, 3..5)).to_array().map(drop)
        });
        // Another call writes to one of the arrays, so its two copies cannot be kept in step.
        let kick = |state: &mut Layers| kicked::over(state.0.slice_mut((4..9, 3..9))).update();
        check((&device, 6, "1 column left in place, 2 columns"), start, |state, number| {
            step(state, number).and_then(|()| kick(state))
        });
        check((&device, 4, sparse), start, |state, number| {
            repeat(state, |state, inner| step(state, inner)).steps(5)?;
            step(state, number).and_then(|()| kick(state))
        });
    }
}

#[test]
fn a_trap_in_a_chain_names_its_call_and_leaves_a_whole_step() {
    for device in with_one_emulator() {
        let (grades, start) = (grades(&device), || layers(&device, [17, 262]));
        let step = |state: &mut Layers, step: &_| absorb(state, &grades, 7.0, step);
        let (mut plain, number) = (start(), |k: usize| device.filled([], k).unwrap());
        (0..5).for_each(|k| step(&mut plain, &number(k)).unwrap());
        let (before, own) = (plain.items(), step(&mut plain, &number(5)).unwrap_err());
        let expected = format!("in step 5: {own}; the state is as it was before step 5");

        let (mut whole, mut recorded) = (start(), start());
        assert_eq!(repeat(&mut whole, step).steps(12).unwrap_err().to_string(), expected);
        let heard = |state: &mut Layers, k: &_| {
            step(state, k).and_then(|()| state.0.slice((..1, ..1)).to_array())
        };
        assert_eq!(repeat(&mut recorded, heard).record(12).unwrap_err().to_string(), expected);
        assert!(whole.items() == before && recorded.items() == before, "on {device:?}");
    }
}

#[stencil]
fn wave(w: Window<[f32; 3], 2>, speed: f32) -> [f32; 3] {
    let [now, before, earlier] = w[[0, 0]];
    let sides = w[[-2, 0]][0] + w[[1, 0]][0] + w[[0, -1]][0] + w[[0, 2]][0];
    [1.5 * now - before + 0.1 * earlier + speed * sides + w.step() as f32, now, before]
}

#[test]
fn a_field_that_is_only_copied_is_renamed() {
    for device in with_one_emulator() {
        let speeds = device.from_fn([11, 140], |cell| noise(7, cell)).unwrap();
        for wall in [Boundary::Fixed(2), Boundary::Periodic] {
            for steps in 4..9 {
                let stepped = |forced: ScheduleOverride| {
                    let mut grid = device
                        .from_fn([11, 140], |cell| [0, 1, 2].map(|k| noise(k, cell)))
                        .unwrap();
                    let call = wave::over(&mut grid, &speeds).boundary(wall).starting_at(5);
                    let (outcome, report) = explain(|| with_schedule(call, forced).steps(steps));
                    (outcome.map(|()| grid.items()).unwrap(), report.to_string())
                };
                let ((found, report), (expected, _)) = (stepped(Chained(1)), stepped(Single));
                assert!(found == expected, "{steps} steps on {device:?}: {report}");
                assert!(!device.is_gpu() || report.contains("2 columns renamed"), "{report}");
            }
        }
    }
}

#[stencil]
fn flux(u: Window<f32, 1>) -> f32 {
    0.5 * u[[0]].max(u[[1]]).powi(2) + 0.1 * (u[[-1]] - u[[2]])
}

#[stencil]
fn outflow(flux: Window<f32, 1>) -> f32 {
    flux[[0]] - flux[[-1]]
}

#[elementwise]
fn mixed(u: f32, outflow: f32, start: f32, [cell]: [usize; 1], keep: f32) -> f32 {
    keep * start + (1.0 - keep) * (u - 0.1 * outflow) + 1e-3 * cell as f32
}

#[test]
fn runge_kutta_stages_and_swapped_arrays_share_a_pass() {
    for device in with_one_emulator() {
        let line = |seed| device.from_fn([1001], |cell| noise(seed, cell)).unwrap();
        let stage = |u: &Array<f32>, start: &Array<f32>, keep: f32| {
            let fluxes =
                with_schedule(flux::over(u).boundary(Boundary::Value(0.25)), Chained(1)).apply()?;
            let outflows = outflow::over(&fluxes).boundary(Boundary::MirrorAtFace).apply()?;
            mixed::over(u, &outflows, start, indices([1001]), keep).apply()
        };
        check(
            (&device, 6, "4 stages"),
            || line(0),
            |u, _| {
                *u = stage(&stage(u, u, 0.0)?, u, 0.5)?;
                Ok(())
            },
        );
        for steps in 5..8 {
            check(
                (&device, steps, "1 column renamed"),
                || (line(1), line(2)),
                |(now, before), _| {
                    *before = stage(now, before, 0.3)?;
                    std::mem::swap(now, before);
                    Ok(())
                },
            );
        }
    }
}

#[stencil]
fn leapt(before: f32, now: Window<f32, 1>) -> f32 {
    0.5 * (now[[-1]] + now[[1]]) + now[[0]] - before
}

#[test]
fn one_stencil_and_a_swap_take_several_steps_a_pass() {
    for device in with_one_emulator() {
        let line = |seed| device.from_fn([300], |cell| noise(seed, cell)).unwrap();
        for (wall, steps) in [(Boundary::Fixed(1), 7), (Boundary::Periodic, 8)] {
            let start = || (line(0), line(1));
            check((&device, steps, "2 steps at a time"), start, |(now, before), _| {
                with_schedule(leapt::over(&mut *before, &*now).boundary(wall), Chained(2))
                    .steps(1)?;
                std::mem::swap(now, before);
                Ok(())
            });
        }
    }
}

#[stencil]
fn ramp(u: Window<f32, 1>) -> f32 {
    u.cell()[0] as f32
}

#[stencil]
fn checked(u: Window<f32, 1>) -> f32 {
    assert!(u[[1]].is_finite());
    u[[0]] + 1.0
}

#[test]
fn a_stage_may_read_nothing_or_leave_nothing() {
    for device in with_one_emulator() {
        let start = || device.from_fn([140], |cell| noise(0, cell)).unwrap();
        check((&device, 4, "2 stages"), start, |u, _| {
            with_schedule(ramp::over(&mut *u).boundary(Boundary::Clamp), Chained(1)).steps(1)?;
            flux::over(u).boundary(Boundary::Clamp).steps(1)
        });
        check((&device, 4, "one is run only for its checks"), start, |u, _| {
            with_schedule(flux::over(&mut *u).boundary(Boundary::Clamp), Chained(1)).steps(1)?;
            checked::over(&*u).boundary(Boundary::Clamp).apply().map(drop)
        });
    }
}

#[test]
fn an_array_that_joined_calls_replace_lives_until_a_fused_call_has_read_it() {
    for device in with_one_emulator() {
        let line = |seed| device.from_fn([140], |cell| noise(seed, cell)).unwrap();
        let start = || (line(0), device.filled([2], 0.0).unwrap());
        check((&device, 4, "`flux`, `outflow`: joined"), start, |(u, edge), _| {
            let before = (u.slice(..2) * 0.5).to_array()?;
            *u = with_schedule(flux::over(&*u).boundary(Boundary::Clamp), Chained(1)).apply()?;
            outflow::over(&mut *u).boundary(Boundary::Clamp).steps(1)?;
            *edge = (u.slice(..2) - &before).to_array()?;
            Ok(())
        });
    }
}

#[stencil]
fn spread(u: Window<Vec2, 2>, rate: f32, step: usize) -> Vec2 {
    u[[0, 0]]
        + (u[[-1, 0]] + u[[0, 1]] - u[[0, 0]] * 2.0) * rate
        + Vec2::X * (step + u.step()) as f32
}

#[elementwise]
fn reacted(u: Vec2, is_solid: bool) -> Vec2 {
    if is_solid { u } else { Vec2::new(u.y * 0.5, (u.x * u.y).sin()) }
}

#[test]
fn a_body_of_one_stage_is_one_stencil() {
    for device in with_one_emulator() {
        let shape = [5, 9, 10];
        let start =
            || device.from_fn(shape, |cell| Vec2::new(noise(0, cell), noise(1, cell))).unwrap();
        let rates = device.from_fn([5, 1, 1], |cell| noise(2, cell)).unwrap();
        let is_solid = device.from_fn(shape, |cell| noise(3, cell) > 0.2).unwrap();
        for wall in [Boundary::Fixed(1), Boundary::Periodic] {
            let step = |u: &mut Array<Vec2>, step: &Array<usize>| {
                let call = spread::over(u, rates.broadcast(shape), step).batched().boundary(wall);
                call.starting_at(1).steps(1)
            };
            let alone = check((&device, 30, "kept on the chip"), start, step);
            let both = check((&device, 30, ""), start, |u, number| {
                step(u, number).and_then(|()| reacted::over(u, &is_solid).update())
            });
            assert!(alone.contains("`spread`: joined, as one stencil"), "{alone}");
            assert!(both.contains("`spread`, `reacted`: joined, as one stencil"), "{both}");
        }
    }
}

#[test]
fn the_grids_of_a_large_batch_stay_on_the_chip() {
    for device in with_one_emulator().into_iter().filter(Device::is_gpu) {
        let shape = if is_real(&device) { [3001, 31, 30] } else { [41, 7, 6] };
        let stepped = |forced| {
            let mut grids = device.from_fn(shape, |cell| Vec2::new(noise(0, cell), 1.0)).unwrap();
            let call = spread::over(&mut grids, 0.1, 0).batched().boundary(Boundary::MirrorAtCell);
            let (outcome, report) = explain(|| with_schedule(call, forced).steps(9));
            outcome.unwrap();
            (grids.to_vec().unwrap(), report.to_string())
        };
        let (found, report) = stepped(Resident(1));
        assert!(found == stepped(Single).0 && report.contains("kept on the chip"), "{report}");
    }
}

mod hazards {
    use super::*;

    #[test]
    fn a_chain_with_aligned_rows_and_one_without() {
        for device in crate::support::real_devices() {
            leapfrog(&device, [5, 12, 36], WALLS[0], 2);
            leapfrog(&device, [5, 13, 37], WALLS[1], 1);
        }
    }
}

#[stencil]
fn bounced(f: Window<[f32; 9], 2>, is_solid: Window<bool, 2>) -> [f32; 9] {
    std::array::from_fn(|link| {
        let from = [link as isize / 3 - 1, link as isize % 3 - 1];
        if is_solid[from] { f[[0, 0]][8 - link] } else { f[from][link] }
    })
}

#[test]
fn what_a_mask_seldom_chooses_is_loaded_only_there() {
    let stepped = |device: &Device| {
        let mut f =
            device.from_fn([9, 70], |cell| std::array::from_fn(|k| noise(k as u64, cell))).unwrap();
        let is_solid = device.from_fn([9, 70], |cell| noise(20, cell) > 0.42).unwrap();
        let call =
            with_schedule(bounced::over(&mut f, &is_solid).boundary(Boundary::Periodic), Single);
        assert!(call.cuda_source().unwrap().contains("is_usual"));
        call.steps(3).map(|()| f.to_vec().unwrap()).unwrap()
    };
    with_one_emulator()
        .iter()
        .for_each(|device| assert_eq!(stepped(device), stepped(&Device::cpu())));
}
