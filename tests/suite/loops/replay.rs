//! Steps that a GPU replays with no host are those of the plain loop, and `explain` says when it does.

use tilefuse::prelude::*;
use tilefuse::{__testing, Result, explain};

use super::{counted, is_over};
use crate::support::{compile_or_skip, gpus, is_real, with_one_emulator};

/// Runs `calls`, whose loop a GPU must take in a way that `explain` gives in these `words`.
#[track_caller]
pub(super) fn explains<R>(device: &Device, words: &str, calls: impl FnOnce() -> R) -> R {
    let (result, report) = explain(calls);
    assert!(!device.is_gpu() || report.to_string().contains(words), "{words}:\n{report}");
    result
}

/// The same for a loop that it must replay. The emulator has no graphs.
#[track_caller]
pub(super) fn replays<R>(device: &Device, calls: impl FnOnce() -> R) -> R {
    explains(device, if is_real(device) { "as a CUDA graph" } else { "from a log" }, calls)
}

#[elementwise]
fn mixed(x: usize, y: usize, step: usize) -> usize {
    (3 * x + y + step) % 1009
}

#[stencil]
fn shifted(u: Window<usize, 1>) -> usize {
    (u[[-1]] + 2 * u[[1]]) % 1009
}

type Levels = [Array<usize>; 3];

fn levels(device: &Device, len: usize) -> Levels {
    [1, 2, 3].map(|rate| device.from_fn([len], |[k]| rate * k).unwrap())
}

fn items(levels: &Levels) -> Vec<Vec<usize>> {
    levels.iter().map(|level| level.to_vec().unwrap()).collect()
}

/// Its arrays take several steps to come back to their places.
fn leap(levels: &mut Levels, step: &Array<usize>) -> Result<()> {
    let [old, now, next] = levels;
    *next = mixed::over(&*old, &*now, step).apply()?;
    shifted::over(&mut *now).boundary(Boundary::Periodic).steps(1)?;
    mixed::over(&mut *old, &next.sum()?, 0).update()?;
    levels.rotate_left(1);
    Ok(())
}

fn plainly(device: &Device, len: usize, steps: impl Iterator<Item = usize>) -> Levels {
    let mut plain = levels(device, len);
    steps.for_each(|step| leap(&mut plain, &device.filled([], step).unwrap()).unwrap());
    plain
}

#[test]
fn any_number_of_steps_is_taken() -> Result<()> {
    for device in with_one_emulator() {
        let counts = if is_real(&device) { 30..300 } else { 30..34 };
        for count in counts {
            let mut looped = levels(&device, 40);
            replays(&device, || repeat(&mut looped, leap).starting_at(7).steps(count))?;
            assert_eq!(items(&looped), items(&plainly(&Device::cpu(), 40, 7..7 + count)));
        }
    }
    Ok(())
}

#[test]
fn until_ends_at_any_place_in_a_cycle() -> Result<()> {
    for device in with_one_emulator() {
        let lasts = if is_real(&device) { 0..100 } else { 24..31 };
        for (last, max) in
            lasts.flat_map(|last| [(last, 1000), (last + 5, last + 5), (last + 5, last + 6)])
        {
            let mut looped = levels(&device, 40);
            let body = |levels: &mut Levels, step: &Array<usize>| {
                leap(levels, step).and_then(|()| is_over::over(step, last).apply())
            };
            let mut run = || repeat(&mut looped, body).starting_at(1).until(max);
            let outcome = if last >= 24 { replays(&device, run)? } else { run()? };
            assert_eq!((outcome.converged, outcome.steps), (last < max, max.min(last + 1)));
            assert_eq!(items(&looped), items(&plainly(&Device::cpu(), 40, 1..=outcome.steps)));
        }
    }
    Ok(())
}

#[test]
fn short_and_long_rows_of_any_scalars_are_recorded() -> Result<()> {
    #[elementwise]
    fn widened(x: usize) -> (u8, f64, [u16; 2], f32) {
        (x as u8, x as f64, [x as u16, 7], 0.5 * x as f32)
    }

    for device in with_one_emulator() {
        for len in [1, 700] {
            let body = |levels: &mut Levels, step: &Array<usize>| {
                leap(levels, step).and_then(|()| widened::over(&levels[0]).apply())
            };
            let mut looped = levels(&device, len);
            let rows = replays(&device, || repeat(&mut looped, body).starting_at(9).record(31))?;
            let (cpu, mut expected) = (Device::cpu(), Vec::new());
            let mut plain = levels(&cpu, len);
            for step in 9..40 {
                expected.extend(body(&mut plain, &cpu.filled([], step)?)?.to_vec()?);
            }
            assert_eq!((rows.shape(), rows.to_vec()?), (&[31, len][..], expected));
        }
    }
    Ok(())
}

#[test]
fn a_short_inner_loop_is_in_the_outer_graph_and_a_long_one_has_its_own() -> Result<()> {
    for device in with_one_emulator() {
        for (outer, inner, words) in [(22, 2, "is replayed"), (4, 90, "a long inner loop")] {
            let mut looped = levels(&device, 40);
            let body =
                |levels: &mut Levels, _: &_| repeat(levels, leap).starting_at(3).steps(inner);
            explains(&device, words, || repeat(&mut looped, body).steps(outer))?;
            let steps = (0..outer).flat_map(|_| 3..3 + inner);
            assert_eq!(items(&looped), items(&plainly(&Device::cpu(), 40, steps)));
        }
    }
    Ok(())
}

/// On a real GPU the stencil keeps its grid on the chip, by a cooperative launch.
#[test]
fn blocks_that_wait_for_each_other_are_replayed() -> Result<()> {
    #[stencil]
    fn spread(u: Window<u32, 2>) -> u32 {
        (u[[-1, 0]] + u[[1, 0]] + 3 * u[[0, -1]] + u[[0, 1]]) & 1023
    }

    for device in gpus().into_iter().filter(is_real) {
        let body = |u: &mut Array<u32>, step: &Array<usize>| {
            spread::over(&mut *u).boundary(Boundary::Periodic).steps(100)?;
            *u = (&*u + &u.max()?).to_array()?;
            is_over::over(step, 28).apply()
        };
        let start = || device.from_fn([400, 400], |[i, j]| (i * j % 1000) as u32);
        let [mut counted, mut ended, mut plain] = [start()?, start()?, start()?];
        (0..30).try_for_each(|step| body(&mut plain, &device.filled([], step)?).map(drop))?;
        replays(&device, || repeat(&mut ended, body).until(99))?;
        let steps = || replays(&device, || repeat(&mut counted, body).steps(30));
        explains(&device, "kept on the chip", steps)?;
        assert!(counted.to_vec()? == plain.to_vec()? && ended.to_vec()? == plain.to_vec()?);
    }
    Ok(())
}

#[test]
fn other_threads_may_use_the_gpu_meanwhile() {
    for device in with_one_emulator().into_iter().filter(Device::is_gpu) {
        let count = if is_real(&device) { 3000 } else { 30 };
        let expected = items(&plainly(&Device::cpu(), 40, 0..count));
        let run = |thread: usize| {
            if thread.is_multiple_of(2) {
                return plainly(&device, 40, 0..count);
            }
            let mut looped = levels(&device, 40);
            replays(&device, || repeat(&mut looped, leap).steps(count)).unwrap();
            looped
        };
        std::thread::scope(|scope| {
            let threads = [0, 1, 2, 3].map(|thread| scope.spawn(move || items(&run(thread))));
            threads.into_iter().for_each(|thread| assert_eq!(thread.join().unwrap(), expected));
        });
    }
}

#[test]
fn explain_says_why_a_body_is_not_replayed() -> Result<()> {
    #[integrand]
    fn power(t: f64, n: usize) -> f64 {
        t.powi(n as i32 % 3)
    }

    for device in with_one_emulator().into_iter().filter(Device::is_gpu) {
        let mut total = device.filled([], 0)?;
        let count = |total: &mut Array<usize>, _: &_| counted::over(total, 1).update();
        explains(&device, "too few steps", || repeat(&mut total, count).steps(9))?;
        let integrate = |total: &mut Array<usize>, step: &Array<usize>| {
            power::over(0.0, 1.0, step).integrate(&device).and_then(|_| count(total, step))
        };
        explains(&device, "needs the host", || repeat(&mut total, integrate).steps(40))?;
        let mut both = (total, Device::cpu().filled([], 0)?);
        let each = |(a, b): &mut (_, _), step: &_| count(a, step).and_then(|()| count(b, step));
        explains(&device, "on another device", || repeat(&mut both, each).steps(40))?;
        assert_eq!((both.0.item()?, both.1.item()?), (89, 40));
    }
    Ok(())
}

#[test]
fn nvrtc_knows_how_to_end_a_graph() -> Result<()> {
    compile_or_skip("repeat", &__testing::steps_source()?, 90);
    Ok(())
}

#[stencil]
fn minus_laplacian(u: Window<f64, 2>) -> f64 {
    4.0 * u[[0, 0]] - u[[-1, 0]] - u[[1, 0]] - u[[0, -1]] - u[[0, 1]]
}

#[elementwise]
fn is_under(x: f64, bar: f64) -> bool {
    x < bar
}

type Solver = [Array<f64>; 4];

fn unsolved(device: &Device) -> Result<Solver> {
    let load = device.from_fn([20, 27], |[i, j]| ((i * j) as f64).cos())?;
    Ok([
        device.filled([20, 27], 0.0)?,
        load.try_clone()?,
        load.try_clone()?,
        (&load * &load).sum()?,
    ])
}

/// An iteration of conjugate gradients.
fn iterate([x, r, d, norm]: &mut Solver, _: &Array<usize>) -> Result<Array<bool>> {
    let q = minus_laplacian::over(&*d).boundary(Boundary::Value(0.0)).apply()?;
    let alpha = (&*norm / &(&*d * &q).sum()?).to_array()?;
    *x = (&*x + &*d * &alpha).to_array()?;
    *r = (&*r - &q * &alpha).to_array()?;
    let next = (&*r * &*r).sum()?;
    *d = (&*r + &*d * (&next / &*norm)).to_array()?;
    *norm = next;
    is_under::over(&*norm, 1e-6).apply()
}

#[test]
fn conjugate_gradients_end_where_the_plain_loop_does() -> Result<()> {
    for device in gpus() {
        let (mut looped, mut plain) = (unsolved(&device)?, unsolved(&device)?);
        let outcome = replays(&device, || repeat(&mut looped, iterate).until(200))?;
        let (step, mut steps) = (device.filled([], 0)?, 1);
        while !iterate(&mut plain, &step)?.item()? {
            steps += 1;
        }
        assert_eq!((outcome.converged, outcome.steps), (true, steps));
        assert_eq!(looped[0].to_vec()?, plain[0].to_vec()?);
    }
    Ok(())
}

/// These are small enough for the sanitizers.
mod hazards {
    use super::*;

    #[test]
    fn conjugate_gradients_take_three_launches_an_iteration() -> Result<()> {
        for device in gpus() {
            let (mut looped, mut plain) = (unsolved(&device)?, unsolved(&device)?);
            let body = |state: &mut Solver, step: &_| iterate(state, step).map(drop);
            explains(&device, "with 3 launches", || repeat(&mut looped, body).steps(30))?;
            (0..30).try_for_each(|step| body(&mut plain, &device.filled([], step)?))?;
            assert_eq!(looped[0].to_vec()?, plain[0].to_vec()?);
        }
        Ok(())
    }

    /// It ends before it has a graph, since compute-sanitizer can fault on even the simplest `while` node.
    #[test]
    fn the_device_tests_the_flag_of_a_loop_that_counts_its_steps() -> Result<()> {
        for device in gpus() {
            let mut total = device.filled([], 0)?;
            let body = |total: &mut Array<usize>, step: &Array<usize>| {
                counted::over(&mut *total, step).update()?;
                is_over::over(&*total, 9).apply()
            };
            let outcome = explains(&device, "repeat_close", || repeat(&mut total, body).until(99))?;
            assert_eq!((outcome.steps, total.item()?), (5, 10));
        }
        Ok(())
    }

    #[test]
    fn a_small_reduction_is_one_launch_of_any_number_of_blocks() -> Result<()> {
        for device in gpus() {
            let most = if is_real(&device) { 70_000 } else { 8192 };
            for len in [1, 31, 256, 257, most - 1, most] {
                let xs = device.from_fn([len], |[k]| k)?;
                let (totals, report) = explain(|| [xs.sum(), xs.sum()]);
                assert!(matches!(&report.kernels[..], [one] if one.launches == 2), "{report}");
                for total in totals {
                    assert_eq!(total?.item()?, len * (len - 1) / 2);
                }
            }
        }
        Ok(())
    }

    /// Each call reads what the one before wrote: the same item, or one that another block has.
    #[test]
    fn calls_are_joined_only_where_each_thread_keeps_to_its_item() -> Result<()> {
        const LEN: usize = 600;
        let run = |device: &Device| -> Result<_> {
            let back = device.from_fn([LEN], |[k]| LEN - 1 - k)?;
            let body = |([a, b, c], total): &mut (Levels, Array<usize>), step: &Array<usize>| {
                mixed::over(&mut *a, &*b, step).update()?;
                mixed::over(&mut *b, &*a, &*total).update()?;
                mixed::over(&mut *c, b.gather(&back), 1).update()?;
                mixed::over(&mut *b, &*c, 2).update()?;
                mixed::over(&mut *total, &b.gather(&back).sum()?, 3).update()?;
                mixed::over(a.slice_mut(1..), c.slice(..LEN - 1), &*total).update()?;
                mixed::over(c.slice_mut(..LEN - 1), a.slice(..LEN - 1), 4).update()?;
                *a = c.try_clone()?;
                total.try_clone()
            };
            let mut state = (levels(device, LEN), device.filled([], 0)?);
            let totals = replays(device, || repeat(&mut state, body).record(20))?;
            Ok((totals.to_vec()?, items(&state.0)))
        };
        for device in gpus() {
            assert_eq!(run(&device)?, run(&Device::cpu())?);
        }
        Ok(())
    }
}
